from dataclasses import replace

import jax
import numpy as np
import pytest

import spikeviz as sv
from spikeviz.analysis import diagnose
from spikeviz.training.batches import Batch
from spikeviz.training.step import gradients


@pytest.fixture(scope="module")
def demo():
    return sv.load("demo")


def causes(diagnosis):
    assert all(finding.setting in finding.text for finding in diagnosis.findings)
    return [(finding.cause, finding.setting) for finding in diagnosis.findings]


def test_a_healthy_run_raises_nothing_at_any_checkpoint(demo_run, run, demo):
    assert diagnose(demo_run).sentences == diagnose(run).sentences == ["Nothing looks wrong."]
    for step in demo_run.checkpoints[:4]:
        assert not diagnose(demo_run.model_at(step), demo).findings


def test_a_healthy_run_raises_nothing_while_it_warms_up(demo):
    run = sv.Run.start(demo, sv.Config.of(epochs=5000))
    while run.steps < 80:
        run.wait(0.02)
    run.stop()
    assert not diagnose(run.wait()).findings


@pytest.mark.parametrize(("gain", "expected"), [(None, []), (0.001, [("silent", "input_gain")])])
def test_a_run_that_has_just_begun_may_be_silent_if_its_neurons_are_near_waking(toy, gain, expected):
    run = sv.Run.start(toy, sv.Config.of(hidden=32, input_gain=gain), paused=True)
    diagnosis = diagnose(run)
    run.stop()
    assert diagnosis.layers["silent"]["layer 1"] > 0.9 and causes(diagnosis) == expected


def test_input_weights_a_thousand_times_smaller_are_silent(demo_run, demo):
    for model in (demo_run.model_at(0), demo_run.model):
        params = jax.tree.map(np.array, model.params)
        params["layer_0"]["w"] *= 0.001
        assert causes(diagnose(replace(model, params=params), demo)) == [("silent", "input_gain")]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"input_gain": 0.001}, ("silent", "input_gain")),
        ({"preset": "spyx", "epochs": 1}, ("saturated", "recurrent")),
        ({"learning_rate": 1}, ("diverged", "learning_rate")),
        ({"learning_rate": 30}, ("diverged", "learning_rate")),
        ({"learning_rate": 1e-6}, ("stalled", "learning_rate")),
        ({"duration_ms": 60}, ("cropped", "duration_ms")),
    ],
)
def test_a_bad_setting_is_named(demo, settings, expected):
    assert causes(diagnose(sv.train(demo, progress=False, **{"epochs": 2} | settings))) == [expected]


def test_a_neuron_with_no_surrogate_gets_no_gradient(toy):
    class Hard(sv.Neuron):
        n_states = 1

        def step(self, constants, state, current):
            u = 0.6 * state[0] + current
            return (self.reset(u, u > 1.0),), (u > 1).astype(u.dtype), u

    run = sv.train(toy, neuron=Hard, hidden=32, epochs=1, progress=False)
    assert causes(diagnose(run)) == [("no gradient", "surrogate")]
    with pytest.raises(sv.SettingsError, match=r"does not call Neuron\.fire"):
        run.model.record(toy[0], sv.analysis.Threshold(2))


def test_a_run_that_met_nan_is_told_to_lower_its_learning_rate(toy):
    with pytest.raises(sv.TrainingError) as failure:
        sv.train(toy, hidden=32, learning_rate=1e38, schedule="constant", progress=False)
    assert causes(diagnose(failure.value.run)) == [("diverged", "learning_rate")]


def test_the_table_holds_plain_counts(by_loss, toy):
    model, data = by_loss["max"], toy[:20]
    table, recordings = diagnose(model, data).layers, [model.record(sample) for sample in data]
    first, second = (np.array([one.layers[i].spikes for one in recordings]) for i in (0, 1))
    events = np.mean([np.count_nonzero(one.trace("counts").values) for one in recordings])
    a, b = first.sum() / 20, second.sum() / 20
    np.testing.assert_allclose(table["spikes"][:2], [a, b])
    np.testing.assert_allclose(table["synaptic_ops"], [32 * (events + a), 8 * (a + b), 4 * b])
    assert table["silent"]["layer 1"] == np.mean(first.sum(axis=(0, 1)) == 0)
    assert table["rate_hz"]["layer 2"] == pytest.approx(100 * second.mean())


def test_gradient_norms_are_those_of_the_training_step(run, toy):
    model, data = run.model_at(0), toy[:20]
    rasters = model.config.binning().apply(data, 20, 40).swapaxes(0, 1)
    batch = Batch(
        rasters=rasters, labels=data.labels.astype(np.int32), weights=np.full(20, 0.05, np.float32), noise=None
    )
    expected = np.linalg.norm(gradients(model.network, model.params, batch)[0])
    assert np.linalg.norm(diagnose(model, data).layers["gradient_norm"]) == pytest.approx(expected, rel=1e-3)
