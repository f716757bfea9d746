import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spikeviz as sv
from spikeviz.models.delays import delayed
from spikeviz.models.losses import _filtered

STEPS = 20


def drawn(seed, dt_ms):
    rng = np.random.default_rng(seed)
    spikes, g = np.float32(rng.random((STEPS, 2, 5)) < 0.3), np.float32(rng.normal(size=(STEPS, 2, 5)))
    return spikes, np.float32(rng.integers(0, 4 * (STEPS + 3), 5) / 4 * dt_ms), g


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.sampled_from([0.1, 1.0, 5.0]))
def test_spikes_move_by_whole_steps_and_the_gradient_is_slayers(seed, dt_ms):
    x, delays_ms, g = drawn(seed, dt_ms)
    y, back = np.zeros_like(x), np.zeros_like(x)
    for neuron, steps in enumerate(np.floor(delays_ms / dt_ms + 1e-3).astype(int)):
        for t in range(STEPS - steps):
            y[t + steps, :, neuron], back[t, :, neuron] = x[t, :, neuron], g[t + steps, :, neuron]
    found, pull_back = jax.vjp(lambda x, d: delayed(x, d, dt_ms), x, delays_ms)
    np.testing.assert_array_equal(found, y)
    np.testing.assert_array_equal(pull_back(g)[0], back)
    formula = -(g * np.diff(y, axis=0, prepend=0)).sum(axis=(0, 1)) / dt_ms  # a spike is 1 / dt high
    np.testing.assert_allclose(pull_back(g)[1], formula, atol=1e-4)


def test_delay_then_kernel_has_the_gradient_of_kernel_then_delay():
    config = sv.Config.of("slayer", dt_ms=2)
    orders = [lambda x, d: _filtered(config, delayed(x, d, 2)), lambda x, d: delayed(_filtered(config, x), d, 2)]
    slopes = [jax.jit(jax.grad(lambda x, d, g, f=f: jnp.sum(g * f(x, d)), (0, 1))) for f in orders]
    for seed in range(10):
        first, second = (slope(*drawn(seed, 2)) for slope in slopes)
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), first, second)
        assert np.any(first[1])


@pytest.fixture(scope="module")
def run(toy):
    return sv.train(toy, hidden=(12, 8), delay_ms=(0, 80), input_delay_ms=40, epochs=3, progress=False)


def test_delays_are_learnt_where_they_are_asked_for_and_stay_in_range(run):
    found = sv.analysis.delays(run)
    assert {name: ms.shape for name, ms in found.delays_ms.items()} == {"input": (4, 40), "layer 2": (4, 8)}
    for ms, longest in zip(found.delays_ms.values(), (40, 80), strict=True):
        assert ms.min() >= 0 and longest / 2 < ms.max() <= longest and np.abs(ms[-1] - ms[0]).mean() > 0.5
    np.testing.assert_array_equal(sv.load_model(run.path).delays_ms["input"], found.delays_ms["input"][-1])


def test_shares_of_the_answer_add_up_through_the_delays(run, toy):
    shares = sv.analysis.neuron_shares(run.model, toy[0])
    assert shares.values.sum() + shares.bias == pytest.approx(shares.gap, rel=1e-3)
    assert sv.analysis.neuron_detail(run.model, toy[0], 3, layer=1).constants["delay"] == pytest.approx(
        run.model.delays_ms["layer 2"][3]
    )


def test_a_delay_for_a_layer_that_is_not_there_is_refused():
    with pytest.raises(sv.SettingsError, match="one for each of the 1"):
        sv.Config.of(delay_ms="10,20")
