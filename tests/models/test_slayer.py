import jax
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import spikeviz as sv
from spikeviz.models import losses
from spikeviz.models.network import Network


def kernel(tau_ms, dt_ms, steps):
    t = np.arange(steps) * dt_ms
    return t / tau_ms * np.exp(1 - t / tau_ms)


def convolved(x, tau_ms, dt_ms):
    return np.apply_along_axis(lambda row: np.convolve(row, kernel(tau_ms, dt_ms, len(x)))[: len(x)], 0, x)


@pytest.mark.parametrize(("dt_ms", "tau_ref_ms"), [(1.0, 1.0), (0.5, 4.0)])
def test_the_neuron_is_a_plain_convolution_with_the_kernels(dt_ms, tau_ref_ms):
    network = Network(sv.Config.of("slayer", hidden=6, dt_ms=dt_ms, tau_ref_ms=tau_ref_ms, scale_ref=3), 9, 2)
    apply, fired = jax.jit(network.apply), []

    @settings(max_examples=10)
    @given(st.integers(0, 2**32))
    def check(seed):
        params, x = network.init(seed), np.uint8(np.random.default_rng(seed).random((60, 1, 9)) < 0.2)
        activity, x = apply(params, x), x[:, 0]
        for i, module in enumerate(("layer_0", "readout")):
            u = dt_ms * convolved(x / dt_ms @ params[module]["w"], 10, dt_ms)
            x = np.zeros_like(u)
            for t in range(len(u)):
                x[t] = u[t] >= 10
                u[t:] -= 3 * 10 * np.outer(kernel(tau_ref_ms, dt_ms, len(u) - t), x[t])
            assume(np.abs(u - 10).min() > 1e-3)
            np.testing.assert_allclose(activity.membranes[i][:, 0], u, atol=1e-3)
            np.testing.assert_array_equal(activity.spikes[i][:, 0], x)
        np.testing.assert_array_equal(activity.readout[:, 0], x)
        fired.append(x.any())

    check()
    assert any(fired)


def test_the_surrogate_and_that_the_refractory_response_has_no_gradient():
    neuron = Network(sv.Config.of("slayer", tau_rho=0.5, scale_rho=3), 1, 1).neuron
    u = np.float32([-5, 4, 10, 18])
    np.testing.assert_array_equal(neuron.fire(u), [0, 0, 1, 1])
    np.testing.assert_allclose(jax.vmap(jax.grad(neuron.fire))(u), 3 / 5 * np.exp(-np.abs(u - 10) / 5), rtol=1e-5)
    slopes = jax.grad(lambda state: neuron.step(neuron.constants(1), state, 0.0)[1])((1.0, 9.0, 1.0, 1.0))
    assert [bool(slope) for slope in slopes] == [True, True, False, False]


def test_the_two_losses_follow_their_formulas():
    spikes, labels = np.float32(np.random.default_rng(0).random((50, 2, 3)) < 0.3), np.array([2, 0])
    options, true = {"dt_ms": 2, "duration_ms": 100, "pool": 1}, np.eye(3)[labels]
    config = sv.Config.of("slayer", true_count=20, false_count=4, skip_ms=10, count_until_ms=80, **options)
    errors = convolved(spikes, 10, 2)
    errors[5:40] = (spikes[5:40].sum(axis=0) - (4 + 16 * true)) / 35
    np.testing.assert_allclose(losses.loss(config, spikes, true, labels), (errors**2).sum(axis=(0, 2)), rtol=1e-4)
    config = sv.Config.of("slayer", loss="time", target_ms=(6, 31), **options)
    errors = convolved(spikes - np.isin(np.arange(50), [3, 15])[:, None, None] * true, 10, 2)
    np.testing.assert_allclose(losses.loss(config, spikes, true, labels), (errors**2).sum(axis=(0, 2)), rtol=1e-4)


def test_one_neuron_learns_to_fire_at_given_times():
    rasters = np.random.default_rng(0).random((1, 200, 250)) < 0.02
    data, wanted = sv.load(rasters, dt_ms=1, labels=[0]), [40, 90, 160]
    options = {"hidden": (), "loss": "time", "target_ms": wanted, "tau_mem_ms": 4, "tau_ref_ms": 4, "tau_rho": 0.3}
    run = sv.train(data, "slayer", epochs=150, learning_rate=0.1, duration_ms=200, progress=False, **options)
    np.testing.assert_allclose(np.flatnonzero(run.model.record(data[0]).readout), wanted, atol=1)


def test_the_history_counts_each_layers_spikes(toy):
    data = toy[:32]
    run = sv.train(data, "slayer", hidden=(8, 6), epochs=1, validation="none", progress=False)
    counts = [[layer.spikes.sum() for layer in one.layers] for one in run.model_at(0).recordings(data)]
    columns = ["spikes_layer_1", "spikes_layer_2", "spikes_output"]
    np.testing.assert_allclose(run.history[columns].iloc[0], np.mean(counts, axis=0), rtol=1e-3)
    assert np.min(np.mean(counts, axis=0)) > 0
