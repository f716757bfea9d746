import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spikeviz as sv
from tests.neurons import RisingThreshold


@given(st.lists(st.integers(0, 199), max_size=20), st.floats(1, 100), st.floats(0.2, 3), st.floats(-1, 2))
def test_a_lif_neuron_is_a_plain_loop(inputs, tau, threshold, weight):
    trial, u = sv.simulate(inputs, tau_mem=tau, threshold=threshold, weight=weight), 0
    for t, spiked in enumerate(trial.spikes):
        u = np.exp(-1 / tau) * u + weight * inputs.count(t)
        assert trial.potential[t] == pytest.approx(u, abs=1e-3)
        assert spiked == (u > threshold) or abs(u - threshold) < 1e-3
        u *= 1 - spiked
    np.testing.assert_allclose(trial.gradient, np.exp(-5 * np.abs(trial.potential - threshold)), atol=1e-5)


@pytest.mark.parametrize("neuron", ["lif", "cuba", "adlif", "spyx", RisingThreshold])
def test_one_input_lifts_any_neuron_by_the_weight_and_enough_fire_it(neuron):
    trial = sv.simulate([5, 150, 150, 151, 151, 152], neuron, weight=0.4)
    assert trial.potential[:150].max() == pytest.approx(0.4, rel=1e-3)
    assert len(trial.spike_times_ms) and trial.spike_times_ms.min() >= 150


def test_it_is_the_neuron_of_a_trained_network(run, toy):
    """With the first step's current, both give the same potential, spike and adaptation."""
    for index in range(0, 32, 5):
        detail = sv.analysis.neuron_detail(run.model, toy[0], index)
        gain = 1 - np.exp(-10 / detail.constants["tau_u"])
        weight = float(gain * detail.currents["input current"][0])
        trial = sv.simulate([0], "adlif", weight=weight, dt_ms=10, duration_ms=10, **detail.constants)
        assert trial.potential[0] == pytest.approx(detail.potential[0], abs=1e-4)
        assert trial.currents["adaptation"][0] == pytest.approx(detail.currents["adaptation"][0], abs=1e-4)


def test_a_users_neuron_offers_its_constants():
    assert sv.simulate([], RisingThreshold, tau_rise=123).constants == {"tau_1": 20, "tau_rise": 123}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tau_syn": 3}, "It has: tau_mem"),
        ({"tau_mem": 0}, "positive"),
        ({"neuron": "izhikevich"}, "neuron="),
        ({"neuron": None}, "subclass"),
        ({"duration_ms": 5}, "inputs_ms"),
        ({"surrogate": "none"}, "surrogate="),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(sv.SettingsError, match=message):
        sv.simulate([10], **arguments)
