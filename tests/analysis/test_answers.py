from dataclasses import replace

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

import spikeviz as sv
from spikeviz import analysis
from spikeviz.analysis.embedding import embed
from tests.files import write_toy

LOSSES = ["softmax", "integral", "max"]
pytestmark = pytest.mark.filterwarnings("ignore:Generating overly large repr")


@pytest.mark.parametrize("loss", LOSSES)
@given(steps=st.integers(1, 80), position=st.integers(0, 20))
def test_a_sliding_window_holds_what_the_loss_makes_of_those_steps(by_loss, toy, loss, steps, position):
    model = by_loss[loss]
    recording = model.record(toy[position])
    leader, first = analysis.decision(recording, window_ms=steps * model.config.dt_ms).leader, recording.skipped
    assert (leader[:first] == -1).all()
    for t in range(first, len(leader)):
        window = recording.readout[max(first, t + 1 - steps) : t + 1].astype(float)
        scores = {"softmax": softmax(window, axis=1).sum(0), "integral": window.sum(0), "max": window.max(0)}[loss]
        assert scores[leader[t]] == pytest.approx(scores.max(), abs=1e-5 * np.abs(recording.integral).max().item())


def test_the_decision_is_when_the_last_leader_takes_over():
    decision = analysis.Decision(np.array([10.0, 20, 30, 40, 50]), np.array([-1, 1, 0, 1, 1]), ["a", "b"], None)
    assert decision.decided_ms == 40 and replace(decision, leader=np.ones(5, int)).decided_ms == 10


@pytest.mark.parametrize("count", [0, 1, 15, 16, 17, 33])
def test_predictions_over_time_are_the_same_for_any_number_of_samples(run, toy, count):
    alone = [analysis.decision(run.model.record(sample), window_ms=50).leader for sample in toy[:count]]
    found = analysis.predictions_over_time(run.model, toy[:count], window_ms=50)
    np.testing.assert_array_equal(found, np.reshape(alone, (count, 30)))


def test_accuracy_over_time_ends_at_the_evaluation_in_any_order_of_classes(run, tmp_path):
    data = sv.load(write_toy(tmp_path / "x.h5", 40, seed=2, order=(2, 0, 1)))
    leaders, table = analysis.predictions_over_time(run.model, data), analysis.accuracy_over_time(run.model, data).table
    np.testing.assert_array_equal(leaders[:, -1], run.model.predict(data))
    np.testing.assert_allclose(table["all so far"], (leaders == data.labels[:, None]).mean(axis=0))
    assert table["all so far"][300] == run.model.evaluate(data).accuracy and table["all so far"][10] == 0


@pytest.mark.parametrize("loss", LOSSES)
@given(position=st.integers(0, 50), classes=st.permutations(range(4)))
def test_shares_add_up_to_the_gap(by_loss, toy, loss, position, classes):
    shares = analysis.neuron_shares(by_loss[loss], toy[position], *classes[:2])
    scores = shares.recording.scores
    gap = scores[classes[0]] - scores[classes[1]]
    assert shares.values.sum() + shares.bias == pytest.approx(gap, abs=1e-4 * np.abs(scores).max().item())
    assert not shares.values[~shares.recording.layers[-1].spikes.any(axis=0)].any()
    assert ("not linear" in shares.method) == (loss != "integral")


def test_with_a_linear_readout_a_share_is_what_goes_with_the_neurons_weights(by_loss, toy):
    model = by_loss["integral"]
    shares = analysis.neuron_shares(model, toy[0])
    for neuron in np.argsort(-np.abs(shares.values))[:4]:
        params = jax.tree.map(np.array, model.params)
        params["readout"]["w"][neuron] = 0
        without = shares.gap_in(replace(model, params=params).record(toy[0]))
        assert shares.gap - without == pytest.approx(shares.values[neuron], rel=1e-3)


def test_a_wrong_answer_is_compared_with_the_true_class_and_a_right_one_with_the_runner_up(run, toy):
    order = np.argsort(-run.model.record(toy[0]).scores)
    assert run.model.record(toy[0]).pair() == (0, order[1])
    mislabelled = replace(toy[0], class_name=toy.class_names[order[3]])
    assert analysis.neuron_shares(run.model, mislabelled).rival == order[3]
    with pytest.raises(sv.SettingsError, match="no class 'ten'"):
        analysis.spike_importance(run.model, toy[0], "ten")


def test_the_spikes_that_matter_are_those_that_make_the_class(run, toy):
    for sample in toy[:4]:
        late = replace(sample, times_ms=np.append(sample.times_ms, 300), channels=np.append(sample.channels, 0))
        values = analysis.spike_importance(run.model, late).values
        assert np.mean(late.channels[np.argsort(-values)[:30]] // 10 == sample.label) > 0.9 and values[-1] == 0


def test_removing_the_top_ranked_spikes_hurts_far_more_than_removing_any(demo_run):
    table = analysis.removal_curves(demo_run.model, demo_run.validation).table
    plain = demo_run.model.evaluate(demo_run.validation).accuracy
    assert table.loc[0].tolist() == [plain, plain]
    assert table["top-ranked"][0.1] < plain / 2 and table["at random"][0.1] > plain - 0.1


def test_a_sample_with_no_spikes_can_be_explained(run, toy):
    empty = replace(toy[0], times_ms=np.zeros(0), channels=np.zeros(0, np.int32))
    assert analysis.removal_curves(run.model, empty).table.stack().nunique() == 1
    assert sv.plots.numbers(sv.plots.spike_importance(analysis.spike_importance(run.model, empty))).empty


def test_a_neurons_traces_obey_its_equations_with_its_constants_and_weights(run, toy):
    model, recording = run.model, run.model.record(toy[0])
    detail = analysis.neuron_detail(model, toy[0], neuron := recording.typical(count=1)[0])
    layer, spikes = jax.tree.map(np.array, model.params["layer_0"]), recording.layers[0].spikes
    current = recording.trace("counts").values @ detail.weights + layer["bias"][neuron]
    current[1:] += spikes[:-1] @ layer["w_rec"][:, neuron]
    np.testing.assert_allclose(detail.currents["input current"], current, atol=1e-4)
    (alpha, beta), u, w = (np.exp(-10 / detail.constants[name]) for name in ("tau_u", "tau_w")), 0, 0
    for t, z in enumerate(detail.spikes):
        u = alpha * u + (1 - alpha) * (current[t] - w)
        assert detail.potential[t] == pytest.approx(u, abs=1e-3)
        u *= 1 - z
        w = beta * w + (1 - beta) * (detail.constants["a"] * u + detail.constants["b"] * z)
        assert detail.currents["adaptation"][t] == pytest.approx(w, abs=1e-3)
    assert detail.spikes.any()


def test_rates_for_each_class_are_counted_spikes(by_loss, toy):
    model = by_loss["max"]
    counts = [model.record(sample).layers[1].spikes.sum(axis=0) for sample in toy[:40].select(label="one")]
    rates = analysis.hidden_activity(model, toy[:40]).by_class(1)
    np.testing.assert_allclose(rates.loc["one"], np.mean(counts, axis=0) / 0.3, rtol=1e-5)


def test_the_map_puts_a_sample_beside_one_of_its_class(run, toy):
    found = analysis.activity_map(analysis.hidden_activity(run.model, toy, limit=120))
    distances = np.linalg.norm(found.xy[:, None] - found.xy, axis=2) + np.diag([np.inf] * 120)
    assert np.mean(found.data.labels[distances.argmin(axis=1)] == found.data.labels) > 0.95


@pytest.mark.parametrize("count", [20, 60, 200, 600])
def test_the_embedding_spreads_points_that_have_no_groups_over_the_plane(count):
    xy = embed(np.random.default_rng(0).normal(size=(count, 50)))
    assert np.linalg.svd(xy - xy.mean(axis=0))[1].min() / np.sqrt(count) > 1


@pytest.mark.parametrize("count", [72, 600])
def test_the_embedding_parts_groups_that_no_plane_does(count):
    groups = np.arange(count) % 12
    xy = embed(5 * np.eye(12)[groups] + np.random.default_rng(0).normal(0, 0.5, (count, 12)))
    distances = np.linalg.norm(xy[:, None] - xy, axis=2)
    assert (groups[np.argsort(distances, axis=1)[:, 1:6]] == groups[:, None]).all()


@given(st.integers(1, 12), st.integers(1, 4), st.integers(0, 3), st.integers(0, 99))
def test_any_few_or_equal_points_get_finite_places(count, features, spread, seed):
    xy = embed(np.random.default_rng(seed).integers(0, spread + 1, (count, features)).astype(np.float32))
    assert xy.shape == (count, 2) and np.isfinite(xy).all()


def test_mistakes_are_the_wrong_answers_with_the_surest_first(run, toy):
    evaluation = run.model.evaluate(toy, analysis.Thin(0.97))
    table = evaluation.mistakes()
    assert sorted(table.index) == np.flatnonzero(evaluation.predictions != toy.labels).tolist() != []
    np.testing.assert_allclose(
        table["confidence"], np.sort(softmax(evaluation.scores[table.index], 1).max(1))[::-1], 1e-5
    )
    np.testing.assert_array_equal(sv.plots.mistakes(evaluation, toy)[0]["time"], toy[table.index[0]].times_ms)


def test_a_sample_goes_through_each_checkpoint(run, toy):
    for one in (run, sv.load_run(run.path)):
        found = analysis.through_training(one, toy[1])
        assert found.epochs.tolist() == list(range(9))
        np.testing.assert_array_equal(found.scores[3], sv.load_model(run.folder.checkpoints()[3]).record(toy[1]).scores)
        assert found.probabilities[0, 1] < 0.5 < found.probabilities[-1, 1]
    with pytest.raises(sv.SettingsError, match="no checkpoint after 1 "):
        run.model_at(1)


def test_runs_are_compared_by_what_differs(run, toy):
    other = sv.train(toy, hidden=32, epochs=1, learning_rate=0.02, progress=False)
    table = analysis.compare_runs([run, other])
    assert table[:-1].to_dict("index") == {
        "epochs": {"run 1": 8, "run 2": 1},
        "learning_rate": {"run 1": 0.01, "run 2": 0.02},
    }
    assert table.loc["val_accuracy", "run 2"] == other.history["val_accuracy"].iloc[-1]
