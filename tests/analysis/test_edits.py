from dataclasses import replace

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spikeviz as sv
from spikeviz.analysis import Erase, Jitter, Reverse, Shift, ShiftChannels, Silence, Thin, Threshold, robustness
from spikeviz.analysis.edits import edited
from spikeviz.progress import watching

spikes = st.lists(st.tuples(st.floats(0, 300), st.integers(0, 39)), max_size=40).map(sorted)
moves = st.one_of(
    st.builds(Jitter, st.floats(0, 500), seed=st.integers(0, 9)),
    st.builds(Shift, st.floats(-400, 400)),
    st.builds(ShiftChannels, st.integers(-50, 50)),
    st.builds(Thin, st.floats(0, 1)),
    st.builds(Reverse, st.floats(0, 1)),
    st.builds(Erase, st.floats(0, 100), st.floats(100, 300), st.floats(0, 20), st.floats(20, 40)),
)


def sample_of(pairs):
    times, channels = np.reshape(pairs, (-1, 2)).T
    return sv.Sample(times.astype(float), channels.astype(np.int32), 40, 0, "zero")


def pairs_of(sample):
    return sorted(zip(sample.times_ms.tolist(), sample.channels.tolist(), strict=True))


@given(spikes, st.lists(moves, max_size=4))
def test_edits_give_a_valid_sample_the_same_each_time_and_leave_the_original(pairs, edits):
    sample = sample_of(pairs)
    after = edited(sample, edits)
    assert pairs_of(sample) == pairs and after.digest == edited(sample, edits).digest
    assert np.all(np.diff(after.times_ms) >= 0) and len(after.times_ms) <= len(pairs)
    assert all(time >= 0 and 0 <= channel < 40 for time, channel in pairs_of(after))


@given(spikes, moves)
def test_an_edit_of_no_strength_changes_nothing(pairs, edit):
    assert pairs_of(edited(sample_of(pairs), [edit.scaled(0)])) == pairs


@given(spikes)
def test_each_edit_does_what_a_plain_loop_does(pairs):
    ends = pairs[0][0] + pairs[-1][0] if pairs else 0
    for edit, expected in {
        Erase(50, 200, 10, 20): [(t, c) for t, c in pairs if not (50 <= t < 200 and 10 <= c <= 20)],
        Shift(-30): [(t - 30, c) for t, c in pairs if t >= 30],
        ShiftChannels(5): [(t, c + 5) for t, c in pairs if c < 35],
        Reverse(): [(ends - t, c) for t, c in pairs],
        Thin(1): [],
    }.items():
        assert pairs_of(edited(sample_of(pairs), [edit])) == sorted(expected)


def test_random_edits_have_the_stated_size():
    sample = sample_of([(1000, 0)] * 20_000)
    assert edited(sample, [Jitter(20)]).times_ms.std() == pytest.approx(20, rel=0.02)
    assert len(edited(sample, [Thin(0.3)]).times_ms) == pytest.approx(14_000, rel=0.02)
    assert edited(sample, [Jitter(20)]).digest != edited(sample, [Jitter(20, seed=1)]).digest


@pytest.mark.parametrize("loss", ["softmax", "integral", "max"])
def test_thresholds_and_silence_act_on_every_kind_of_neuron(by_loss, toy, loss):
    model, plain = by_loss[loss], by_loss[loss].record(toy[0]).layers[0]
    busy = np.argsort(-plain.spikes.sum(axis=0))[:3]
    layer = model.record(toy[0], Threshold(1.5), Silence(busy)).layers[0]
    expected = layer.membrane > 1.5
    expected[:, busy] = False
    assert plain.spikes[:, busy].any(axis=0).all() and expected.any()
    np.testing.assert_array_equal(layer.spikes, expected)


def test_a_silenced_neuron_is_one_whose_outgoing_weights_are_zero(run, toy):
    params = jax.tree.map(np.array, run.model.params)
    params["layer_0"]["w_rec"][:9] = params["readout"]["w"][:9] = 0
    cut = replace(run.model, params=params).scores(toy[:20])
    np.testing.assert_allclose(run.model.evaluate(toy[:20], Silence(range(9))).scores, cut, atol=1e-4)


def test_a_dataset_is_edited_as_each_of_its_samples_is_and_nothing_stored_changes(run, toy):
    model, edits = run.model, (Jitter(30), Thin(0.5), Threshold(0.8), Silence(share=0.2))
    stored, before = {path: path.read_bytes() for path in run.path.rglob("*.npz")}, model.scores(toy[:35])
    evaluation = model.evaluate(toy[:35], *edits)
    np.testing.assert_array_equal(evaluation.scores, [model.record(sample, *edits).scores for sample in toy[:35]])
    assert "after: jitter 30 ms, thin by 50%" in repr(evaluation) and not np.array_equal(evaluation.scores, before)
    np.testing.assert_array_equal(model.scores(toy[:35]), before)
    assert stored == {path: path.read_bytes() for path in stored}


def test_robustness_runs_from_the_plain_score_to_that_of_the_whole_edit(run, toy):
    model, test = run.model, toy.sibling("test")
    curves = robustness(model, test, Thin(1), points=3)
    expected = [model.evaluate(test, Thin(share)).accuracy for share in (0, 0.5, 1)]
    assert curves.table.to_dict() == {"thin by 100%": dict(zip((0, 0.5, 1), expected, strict=True))}
    assert expected[0] > 0.9 and expected[2] < 0.3 and "70 samples of the 'test' split" in repr(curves)
    several = robustness(model, test, Thin(0.9), Threshold(3), points=2).table
    assert several["all together"][1] == model.evaluate(test, Thin(0.9), Threshold(3)).accuracy


def test_work_over_a_dataset_reports_progress_and_can_be_cancelled(run, toy):
    shares = []

    def watcher(share):
        shares.append(share)
        if share > 0.5:
            raise KeyboardInterrupt

    with watching(watcher), pytest.raises(KeyboardInterrupt):
        robustness(run.model, toy, Jitter(50))
    assert shares == sorted(shares) and len(set(shares)) > 20 and shares[-1] < 0.55


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: [Thin(2)], "from 0 to 1"),
        (lambda: [Jitter(float("nan"))], "ms=nan"),
        (lambda: [Erase(200, 100)], "end_ms=100"),
        (lambda: [Silence([32])], "no neuron 32"),
        (lambda: [Silence(0.5)], "pass share="),
        (lambda: [Silence([0], layer=1)], "layer=1"),
        (lambda: ["jitter"], "Expected an edit"),
    ],
)
def test_a_bad_edit_is_named(run, toy, attempt, message):
    with pytest.raises(sv.SettingsError, match=message):
        run.model.record(toy[0], *attempt())
