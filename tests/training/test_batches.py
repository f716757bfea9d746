import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import spikeviz as sv
from spikeviz.training import learner
from spikeviz.training.batches import make_batch, warp

PLAIN = {"stretch": 0, "mask": 0, "dropout": 0, "hidden": 32}


@given(st.integers(0, 1000))
def test_a_warp_moves_all_spikes_alike_within_its_bounds(toy, seed):
    sample = toy[0]
    warped = warp(sample, sv.Config.of(shift_channels=3, stretch=0.2), np.random.default_rng(seed))
    (shift,), stretch = set(warped.channels - sample.channels), warped.times_ms[-1] / sample.times_ms[-1]
    assert abs(shift) <= 3 and 0.8 <= stretch <= 1.2
    np.testing.assert_allclose(warped.times_ms, stretch * sample.times_ms)


@given(st.integers(0, 1000))
def test_a_shift_drops_spikes_off_the_edge_and_does_not_wrap(toy, seed):
    config, sample = sv.Config.of(shift_channels=9, **PLAIN).fitted_to(toy), toy[3]
    channels = warp(sample, config, np.random.default_rng(seed)).channels
    raster = make_batch(toy[3:4], 1, 1, config, np.random.default_rng(seed)).rasters
    assert raster.sum(axis=(0, 1)).tolist() == [np.sum(channels == channel) for channel in range(40)]


def test_masks_only_silence_and_padding_has_no_weight(toy):
    config = sv.Config.of(**PLAIN | {"mask": 0.3, "dropout": 0.25}).fitted_to(toy)
    batch = make_batch(toy[:6], 8, 0.5, config, np.random.default_rng(0))
    masked, clean = batch.rasters.swapaxes(0, 1)[:6], sv.rasterize(toy[:6], dt_ms=10, duration_ms=300)
    assert ((masked == clean) | (masked == 0)).all()
    assert 0.4 * clean.sum() < masked.sum() < clean.sum()
    assert batch.weights.tolist() == [0.5] * 6 + [0, 0]
    assert abs(batch.kept[0].mean() - 0.75) < 0.02


def test_an_epoch_holds_every_sample_once(toy):
    student = learner.Learner(sv.Config.of(**PLAIN).fitted_to(toy), toy)
    batches = [batch for step in range(student.steps_per_epoch) for batch in student._batches(step)]
    np.testing.assert_array_equal(
        sum(batch.rasters.sum(axis=1) for batch in batches), sv.rasterize(toy, dt_ms=10, duration_ms=300).sum(axis=0)
    )


def test_a_batch_in_parts_gives_the_update_of_the_whole(toy, monkeypatch):
    results = []
    for parts in (1, 2):
        monkeypatch.setattr(learner, "count_parts", lambda *_, parts=parts: parts)
        student = learner.Learner(sv.Config.of(**PLAIN, batch_size=31).fitted_to(toy), toy)
        results.append((next(student.steps()), student._state.moments.mu))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-7), *results)
