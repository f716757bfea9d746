import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spikeviz as sv
from spikeviz.engine import odesa
from tests.plain_odesa import Plain, plain_loop, unit


@settings(max_examples=40)
@given(
    st.integers(0, 2**32),
    st.lists(st.sampled_from([(0, 0, 1), (3, 3, 2), (2, 4, 1), (1, 3, 3)]), max_size=3),
    st.sampled_from([0.05, 3.0, 100.0]),
)
def test_every_event_goes_as_in_a_plain_loop(seed, windows, tau_ms):
    rng, layers, room = np.random.default_rng(seed), [], (2, 5, 4)
    for window, size in zip([*windows, (0, 0, 1)], [*rng.integers(2, 6, len(windows)), 6], strict=True):
        shape, rates = odesa.Shape(*room, *window), odesa.Rates(tau_ms, *rng.uniform(0, [3, 0.2, 0.2, 0.1]).tolist())
        weights = np.array([unit(row) for row in rng.random((size, math.prod(shape.context)))])
        layers.append(odesa.Layer.of(shape, rates, weights, rng.random(size) * 0.7))
        room = shape.output(int(size))
    plain, answered = list(map(Plain, layers)), False
    for label in (0, 2, 1, 0, -1):
        times, channels, asked = (
            np.sort(rng.uniform(0, 50, 60)).round(1),
            rng.integers(40, size=60),
            rng.random(60) < 0.4,
        )
        winners, _ = odesa.run(layers, times, channels, asked, 2, label)
        np.testing.assert_array_equal(winners, plain_loop(plain, times, channels, asked, 2, label))
        answered |= (winners[0] >= 0).any()
    for ours, theirs in zip(layers, plain, strict=True):
        np.testing.assert_allclose(ours.weights, theirs.w, atol=1e-9)
        np.testing.assert_allclose(ours.thresholds, theirs.theta, atol=1e-9)
    assert answered


def orders(count, seed):
    """Four channels spike once each. Only their order tells the 24 classes apart."""
    rng, kinds = np.random.default_rng(seed), list(itertools.permutations(range(4)))
    labels = np.arange(count) % len(kinds)
    times = [rng.uniform(0, 20) + np.cumsum(rng.uniform(7, 13, 4)) for _ in labels]
    return sv.load((times, [kinds[label] for label in labels]), time_unit="ms", labels=labels)


@pytest.mark.parametrize("hidden", [(), (40,)])
def test_it_solves_a_task_that_only_spike_order_can(hidden):
    rates = {"eta": 0.02, "eta_threshold": 0.02, "threshold_open": 0.02, "context_ms": 20, "per_class": 2}
    options = {"hidden": hidden, "window": 0, "label_ms": 0, "duration_ms": 80, "epochs": 10, "progress": False}
    run = sv.train(orders(1200, 0), "odesa", **rates, **options)
    evaluation = run.model.evaluate(orders(480, 1))
    assert evaluation.accuracy >= 0.95 and evaluation.metrics["correct"] >= 0.9 and evaluation.loss is None
    np.testing.assert_allclose(run.batches[["correct", "wrong", "no_spike"]].sum(axis=1), 1)


def test_the_training_accuracy_is_not_helped_by_a_samples_own_labels(toy):
    shuffled = sv.load(list(toy), labels=np.random.default_rng(0).integers(4, size=len(toy)))
    row = sv.train(shuffled, "odesa", hidden=(), eta=0.2, epochs=1, progress=False).history.iloc[0]
    assert row["correct"] > 0.6 and row["accuracy"] < 0.4


def test_a_recording_has_each_event_and_gives_the_scores(methods, toy):
    model, sample = methods["odesa"].model, toy[5]
    recording = model.record(sample)
    np.testing.assert_array_equal(recording.scores, model.scores(toy[5:6])[0])
    first, second = recording.trace("membrane", 0), recording.trace("membrane", 1)
    np.testing.assert_array_equal(first.times_ms, sample.times_ms)
    np.testing.assert_array_equal(second.times_ms, first.times_ms[recording.layers[0].spikes.any(axis=1)])
    able = np.where(first.values >= first.thresholds, first.values, 0)
    np.testing.assert_array_equal((able * recording.layers[0].spikes).sum(axis=1), able.max(axis=1))
    np.testing.assert_array_equal(recording.readout.sum(axis=0), recording.scores.astype(int))


def test_a_sample_with_no_event_gets_no_spike(methods):
    data = sv.load(([[], [500.0]], [[], [3]]), time_unit="ms", labels=[0, 1], n_channels=40)
    model = methods["odesa"].model
    assert model.evaluate(data).metrics == {"correct": 0, "wrong": 0, "no_spike": 1}
    assert len(sv.plots.recording(model.record(data[0]), layer=1)) == 5
