"""The networks against their equations, written again as plain loops."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import spikeviz as sv
from spikeviz.data.binning import DT_CHOICES_MS
from spikeviz.models import losses
from spikeviz.models.network import Network
from spikeviz.models.surrogates import spike
from spikeviz.training.batches import Batch
from spikeviz.training.step import objective


def plain_layer(config, p, x):
    dt = config.dt_ms
    u = i = w = z = np.zeros((x.shape[1], len(p["bias"])))
    spikes, potentials = [], []
    for row in x:
        current = row @ p["w"] + p["bias"] + (z @ p["w_rec"] if config.recurrent else 0)
        if config.neuron == "adlif":
            alpha, beta = np.exp(-dt / (20 + 80 * p["tau_u_unit"])), np.exp(-dt / (240 + 960 * p["tau_w_unit"]))
            potential = alpha * u + (1 - alpha) * (current - w)
        else:
            i = (np.exp(-dt / 5) if config.neuron == "cuba" else 0) * i + current
            potential = np.exp(-dt / 20) * u + (1 - np.exp(-dt / 20)) * i
        z = (potential > 1).astype(float)
        u = potential * (1 - z)
        if config.neuron == "adlif":
            w = beta * w + (1 - beta) * (480 / dt * p["a_unit"] * u + 960 / dt * p["b_unit"] * z)
        spikes.append(z)
        potentials.append(potential)
    return np.array(spikes), np.array(potentials)


@pytest.mark.parametrize("neuron", ["lif", "cuba", "adlif"])
@pytest.mark.parametrize(("hidden", "recurrent"), [((12,), True), ((12, 7), False)])
def test_networks_follow_their_equations(neuron, hidden, recurrent):
    config = sv.Config.of(neuron=neuron, hidden=hidden, recurrent=recurrent, input_gain=2)
    network, x = Network(config, 9, 3), np.random.default_rng(0).poisson(1.0, (40, 2, 9))
    params = jax.tree.map(lambda p: 6 * p if p.ndim == 2 else p, network.init(1))
    activity, x = network.apply(params, x), 2.0 * x
    for i in range(len(hidden)):
        x, potentials = plain_layer(config, params[f"layer_{i}"], x)
        assert 0 < x.mean() < 1
        np.testing.assert_array_equal(activity.spikes[i], x)
        np.testing.assert_allclose(activity.membranes[i], potentials, atol=1e-3)
    k, y = np.exp(-10 / 60), 0
    for step, row in enumerate(x):
        y = k * y + (1 - k) * (row @ params["readout"]["w"] + params["readout"]["bias"])
        np.testing.assert_allclose(activity.readout[step], y, atol=1e-4)


@pytest.mark.parametrize(
    ("surrogate", "slope"),
    [
        ("arctan", 1 / (np.pi * (1 + 0.04 * 4 * np.pi**2))),
        ("boxcar", 1),
        ("exponential", np.exp(-1)),
        ("superspike", 1 / 9),
    ],
)
def test_surrogates(surrogate, slope):
    assert spike(surrogate, jnp.array([-0.2, 0.0, 0.2])).tolist() == [0, 0, 1]
    for x in jnp.array([-0.2, 0.2]):
        assert jax.grad(lambda x: spike(surrogate, x))(x) == pytest.approx(slope, rel=1e-5)
    assert jax.grad(lambda x: spike(surrogate, x))(jnp.array(5.0)) < 1e-3


@pytest.mark.parametrize("loss", ["integral", "softmax", "max"])
def test_logits_and_the_running_integral(loss):
    config, y = sv.Config.of(loss=loss), np.random.default_rng(0).normal(size=(30, 2, 3))
    counted = y[4:]
    softmax = np.exp(counted) / np.exp(counted).sum(axis=-1, keepdims=True)
    running = {"integral": counted.cumsum(0), "softmax": softmax.cumsum(0), "max": np.maximum.accumulate(counted)}[loss]
    np.testing.assert_allclose(losses.integral(config, y), np.r_[np.zeros((4, 2, 3)), running], atol=1e-5)
    np.testing.assert_allclose(losses.logits(config, y), running[-1], atol=1e-5)


def test_the_rate_penalty_is_the_squared_distance_from_the_band():
    config = sv.Config.of(rate_penalty=0.5, rate_min_hz=5, rate_max_hz=20)
    assert losses.rate_penalty(config, jnp.array([2.0, 10.0, 24.0])) == pytest.approx(0.5 * (9 + 0 + 16) / 3)


@pytest.mark.parametrize("dt_ms", [*DT_CHOICES_MS, 200.0])
def test_adaptive_neurons_settle_at_every_corner_of_their_ranges(dt_ms):
    network = Network(sv.Config.of(dt_ms=dt_ms, tau_mem_ms=5, hidden=16, recurrent=False), 1, 2)
    params = network.init(0)
    for bit, name in enumerate(("tau_u", "tau_w", "a", "b")):
        params["layer_0"][f"{name}_unit"] = np.float32(np.arange(16) >> bit & 1)
    params["layer_0"]["w"][:] = -0.01
    membrane = np.abs(network.apply(params, (np.arange(3000) == 0)[:, None, None]).membranes[0])
    assert membrane[-50:].max() < 1e-3 * membrane.max()


def test_the_spyx_preset_matches_spyx():
    import haiku as hk

    spyx = pytest.importorskip("spyx")
    rng = np.random.default_rng(0)
    x, labels = np.uint8(rng.random((4, 200, 700)) < 0.05), np.int32([3, 19, 0, 7])
    network = Network(sv.Config.of("spyx"), 700, 20)
    # On this grid every sum is exact, so that rounding cannot tip a neuron of this chaotic network.
    params = jax.tree.map(lambda p: np.round(p * 1024) / 1024 if p.ndim else p, network.init(0))

    @hk.without_apply_rng
    @hk.transform
    def peer(x):
        neurons = spyx.nn.RCuBaLIF((256,), np.exp(-1), np.exp(-0.25), activation=spyx.axn.arctan())
        into, out = hk.Linear(256, with_bias=False), hk.Linear(20, with_bias=False)
        core = hk.DeepRNN([into, neurons, out, spyx.nn.LI((20,), np.exp(-0.25))])
        return hk.dynamic_unroll(core, x, core.initial_state(len(x)), time_major=False)[0]

    def as_spyx(p):
        layer, readout = p["layer_0"], p["readout"]
        neurons = {"w": layer["w_rec"], "alpha": layer["alpha"], "beta": layer["beta"]}
        return {
            "linear": {"w": layer["w"]},
            "RCuBaLIF": neurons,
            "linear_1": {"w": readout["w"]},
            "LI": {"beta": readout["beta"]},
        }

    def peer_loss(p):
        return spyx.fn.integral_crossentropy()(peer.apply(p, jnp.float32(x)), labels)

    def close(ours, theirs):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3 * np.abs(theirs).max())

    batch = Batch(x.swapaxes(0, 1), labels, np.full(4, 0.25, np.float32), None)
    loss, grads = jax.value_and_grad(lambda p: objective(network, p, batch)[0])(params)
    expected_loss, expected_grads = jax.value_and_grad(peer_loss)(as_spyx(params))
    close(network.apply(params, batch.rasters).readout.swapaxes(0, 1), peer.apply(as_spyx(params), jnp.float32(x)))
    close(loss, expected_loss)
    jax.tree.map(close, as_spyx(grads), expected_grads)
    fresh = peer.init(jax.random.key(0), jnp.float32(x))
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(np.abs(a).mean(), np.abs(b).mean(), rtol=0.05), as_spyx(params), fresh
    )
