import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spikeviz as sv
from spikeviz.models import network
from spikeviz.training import descent
from spikeviz.training.augmentation import Augmentation
from spikeviz.training.batches import Feed
from spikeviz.training.extras import Extras
from spikeviz.training.resident import ResidentFeed
from tests.files import write_h5

PLAIN = dict.fromkeys(sv.Config.names("Augmentation"), 0) | {"dropout": 0, "hidden": 32, "dt_ms": 10}
SEEDS = st.integers(0, 1000).map(np.random.default_rng)


def plain(data, **changes):
    return sv.Config.of(**PLAIN | changes).fitted_to(data)


def rasters(feed, chosen, changes, size):
    feed.augmentation.draw = lambda *_: changes
    return feed.plan(chosen, 1, size, np.random.default_rng(0))[0]().rasters


@given(SEEDS, st.sampled_from([1, 3]))
def test_spikes_move_as_drawn_and_those_off_the_edge_are_lost(toy, rng, pool):
    feed = Feed(toy, plain(toy, shift_channels=9, stretch=0.2, splice=0.5, pool=pool))
    changes = feed.augmentation.draw(chosen := np.array([3]), rng)
    partner, joint, stretches, columns, _ = (column[0] for column in changes)
    shifts = {s: [c // pool if 0 <= c < 40 else -1 for c in range(s, s + 40)] for s in range(-9, 10)}
    (shift,) = [s for s in shifts if shifts[s] == columns.tolist()]
    assert np.abs(stretches - 1).max() <= 0.2 and toy[partner].label == toy[3].label
    times, channels = toy[3].times_ms * stretches[0], toy[3].channels
    if joint < 1:
        end, start = int(joint * len(times)), int(joint * len(toy[partner].times_ms))
        tail = toy[partner].times_ms[start:] * stretches[1]
        times = np.r_[times[:end], tail - tail[0] + times[end]]
        channels = np.r_[channels[:end], toy[partner].channels[start:]]
    expected = np.histogram2d(times, channels + shift, (np.arange(0, 301, 10), np.r_[0:40:pool, 40] - 0.5))[0]
    np.testing.assert_array_equal(rasters(feed, chosen, changes, 1)[:, 0], expected)


@pytest.mark.parametrize("kind", [Feed, ResidentFeed])
def test_a_silent_sample_is_not_spliced(kind, tmp_path):
    data = sv.load(write_h5(tmp_path / "x.h5", [[], [0.001, 0.002, 0.003]], [[], [0, 1, 2]], labels=[0, 0]))
    feed = kind(data, plain(data, splice=1))
    changes = feed.augmentation.draw(np.arange(2), np.random.default_rng(0))._replace(partners=np.array([1, 0]))
    assert rasters(feed, np.arange(2), changes, 2).sum(axis=(0, 2)).tolist() == [0, 3]


def test_masks_only_silence_and_padding_has_no_weight(toy):
    config = plain(toy, mask=0.3)
    (make,) = Feed(toy, config).plan(np.arange(200), 1, 202, np.random.default_rng(0))
    batch, clean = make(), sv.rasterize(toy[:200], dt_ms=10, duration_ms=300)
    masked = batch.rasters.swapaxes(0, 1)
    assert ((masked[:200] == clean) | (masked[:200] == 0)).all() and not masked[200:].any()
    assert masked.sum() / clean.sum() == pytest.approx(0.85**2, abs=0.05)
    assert batch.weights.tolist() == pytest.approx([1 / 200] * 200 + [0, 0])


def test_dropout_takes_its_share_independently_everywhere():
    kept = np.asarray(network._dropped(np.ones((100, 8, 128)), 0.25, np.uint32(np.arange(8) * 10**6)))
    for axis in range(3):
        assert np.abs(kept.mean(axis=tuple({0, 1, 2} - {axis})) - 0.75).max() < 0.06
        assert (kept * np.roll(kept, 1, axis)).mean() == pytest.approx(0.75**2, abs=0.01)


def learner_of(config, data):
    return descent.Descent(config, data, sv.Model.untrained(config, data), Extras())


def test_an_epoch_holds_every_sample_once(toy):
    student = learner_of(plain(toy), toy)
    batches = [make() for step in range(student.steps_per_epoch) for make in student._batches(step)[0]]
    np.testing.assert_array_equal(
        sum(batch.rasters.sum(axis=1) for batch in batches), sv.rasterize(toy, dt_ms=10, duration_ms=300).sum(axis=0)
    )


@pytest.mark.parametrize("rate_penalty", [0, 0.01])
def test_a_batch_in_parts_gives_the_update_of_the_whole(toy, monkeypatch, rate_penalty):
    results, config = [], sv.Config.of(hidden=32, batch_size=31, rate_penalty=rate_penalty, rate_min_hz=15)
    for parts in (1, 3):
        monkeypatch.setattr(descent, "count_parts", lambda *_, parts=parts: parts)
        student = learner_of(config.fitted_to(toy), toy)
        results.append((next(student.steps()), student._moments.mu))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-7), *results)


@pytest.mark.parametrize(("cores", "parts"), [(1, 2), (2, 2), (3, 3), (8, 8), (64, 8)])
def test_every_core_gets_a_part(monkeypatch, cores, parts):
    monkeypatch.setattr(descent, "cores", lambda: cores)
    config = sv.Config.of("spyx")
    assert descent.count_parts(config, network.Network(config, 700, 20)) == parts


def test_weight_decay_shrinks_weights_alone(toy):
    def after_one_step(decay):
        student = learner_of(plain(toy, weight_decay=decay, schedule="constant", learning_rate=0.01), toy)
        before = student.model.params["layer_0"]
        next(student.steps())
        return before, student.model.params["layer_0"]

    (before, free), (_, decayed) = after_one_step(0), after_one_step(2)
    for name, value in before.items():
        np.testing.assert_allclose(free[name] - decayed[name], 0.02 * value * name.startswith("w"), atol=1e-7)


@settings(max_examples=20)
@given(SEEDS, st.booleans(), st.booleans())
def test_spikes_kept_on_the_device_are_binned_as_on_the_host(toy, rng, binary, moved):
    config = plain(
        toy,
        binary=binary,
        pool=3,
        shift_channels=4,
        mask=0.2,
        stretch=0.3 * moved,
        splice=0.6 * moved,
    )
    changes = Augmentation(toy, config).draw(chosen := rng.integers(len(toy), size=5), rng)
    host, device = (rasters(kind(toy, config), chosen, changes, 6) for kind in (Feed, ResidentFeed))
    assert isinstance(device, jax.Array) and host.any()
    assert np.count_nonzero(host != device) <= 2 * moved  # a stretched spike can lie within rounding of an edge


def test_the_path_for_a_gpu_trains_as_that_for_a_cpu(toy, monkeypatch):
    options = {"hidden": 32, "epochs": 1, "progress": False}
    on_cpu = sv.train(toy, **options)
    assert (on_cpu.device, on_cpu.model.network.engine) == ("CPU", "events")
    for module in ("spikeviz.engine.device", "spikeviz.training.descent"):
        monkeypatch.setattr(f"{module}.device_name", lambda: "GPU")
    on_gpu = sv.train(toy, **options)
    assert (on_gpu.device, on_gpu.model.network.engine, type(learner_of(on_gpu.config, toy)._feed)) == (
        "GPU",
        "scan",
        ResidentFeed,
    )
    np.testing.assert_allclose(on_gpu.batches["loss"][:4], on_cpu.batches["loss"][:4], rtol=0.02)


def test_counts_past_a_byte_do_not_wrap_in_training():
    data = sv.load(([[1.0] * 300, [2.0]], [[0] * 300, [1]]), time_unit="ms", labels=[0, 1])
    (make,) = Feed(data, plain(data)).plan(np.arange(2), 1, 2, np.random.default_rng(0))
    assert make().rasters.sum(axis=0).tolist() == [[300, 0], [0, 1]]
