import base64
import threading
import time
from urllib.parse import parse_qsl

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spikeviz as sv
from spikeviz import analysis
from spikeviz.progress import tracked
from spikeviz.ui import Explorer, link
from spikeviz.ui.catalog import Catalog
from spikeviz.ui.details import Details
from spikeviz.ui.lenses.deck import LENSES
from spikeviz.ui.state import State
from tests.files import write_camera
from tests.neurons import RisingThreshold
from tests.ui.driving import settle, shown, trained, visit


@pytest.fixture
def view(run):
    return shown(sv.ui.InspectView(run))


def opened(view, name):
    view.choose(lens=name)
    assert not settle(view).state.error
    return view.deck.lenses[name]


def test_a_bar_opens_its_neuron_and_that_can_be_silenced(view, run):
    why = opened(view, "why")
    top = int(why.shares.plot.get(0)["source"][0].split()[1])
    why.shares._on_tap(0, 0.2)
    lens, sample = settle(view).deck.lenses["neuron"], run.validation[0]
    np.testing.assert_array_equal(lens.detail.potential, run.model.record(sample).layers[0].membrane[:, top])
    np.testing.assert_array_equal(
        lens.rates.plot["rate_hz"], analysis.hidden_activity(run.model, run.validation).by_class()[top]
    )
    lens._silence()
    assert lens.detail.spikes.any() and not view.deck.lenses["what-if"].edited.layers[0].spikes[:, top].any()


def test_edits_show_beside_the_original_and_are_undone_one_by_one(view, run):
    lens, sample = opened(view, "what-if"), run.validation[0]
    lens.erase(0, 300, -0.5, 9.5)
    for value in (5, 10, 20):
        lens.controls["jitter_ms"].value = value
    expected = run.model.record(sample, analysis.Jitter(20), analysis.Erase(0, 300, -0.5, 9.5))
    np.testing.assert_array_equal(lens.edited.scores, expected.scores)
    assert "“zero”" in lens.before.text and "“zero”" not in lens.after.text
    lens.sweep.clicks += 1
    assert settle(view) and lens.curves.visible
    lens.undo.clicks += 1
    assert lens.controls["jitter_ms"].value == 0 and lens.edited.sample.channels.min() == 10 and not lens.curves.visible
    lens.undo.clicks += 1
    assert lens.edited is view.recording and lens.undo.disabled


def test_the_slider_shows_each_checkpoint_and_closing_returns_to_the_last(view, run):
    lens = opened(view, "learn")
    lens.slider.value = 0
    np.testing.assert_array_equal(view.recording.scores, run.model_at(0).record(run.validation[0]).scores)
    assert lens.moment.text == "Before training" and lens.curve.visible
    view.choose(lens="")
    np.testing.assert_array_equal(view.recording.scores, run.model.record(run.validation[0]).scores)


def test_a_dot_of_the_map_opens_its_sample(view, run):
    lens = opened(view, "map")
    lens.open_sample(*lens.found.xy[17])
    assert view.recording.sample.digest == run.validation[17].digest


def test_mistakes_are_listed_with_the_surest_first(run, toy):
    untrained = run.model_at(0)
    view = shown(sv.ui.InspectView(untrained, toy))
    view.board.mistakes.clicks += 1
    assert [card["key"] for card in view.chooser.gallery.cards] == untrained.evaluate(toy).mistakes().index[:8].tolist()
    assert view.verdict.text.startswith("Wrong")


@pytest.mark.parametrize("kind", ["two layers", "unlabelled", "camera"])
def test_every_lens_opens_on_other_networks_and_data(by_loss, toy, tmp_path, kind):
    model, data = by_loss["max"], toy[:12]
    if kind == "unlabelled":
        data = sv.load([(sample.times_ms, sample.channels) for sample in data], time_unit="ms", n_channels=40)
    elif kind == "camera":
        data = sv.load(write_camera(tmp_path))
        model = sv.train(data, hidden=8, epochs=1, progress=False).model
    view = shown(sv.ui.InspectView(model, data))
    view.choose(layer=1, unit=5000, silenced=[(1, 0, 5000), (7, 0, 0)], silence=0.5, color="speaker")
    for name in LENSES:
        assert opened(view, name).body in view.deck.sides[name]
    assert view.deck.lenses["neuron"].detail.index == 7 and view.deck.lenses["map"].found.xy.shape == (len(data), 2)


def test_a_long_task_is_listed_and_can_be_cancelled_and_started_again(toy):
    state, results, turns, free = State(toy), [], [], threading.Event()

    def work():
        for turn in tracked(range(10**6), 1000):
            turns.append(turn)
            if free.wait(0.005):
                return "done"

    state.later("long", work, results.append, label="Working")
    while not (state.progress and state.progress[0]["share"]):
        state.tick()
        time.sleep(0.02)
    state.order("cancel", "long")
    state._tasks["long"].future.exception(10)
    state.tick()
    assert state.progress[0]["cancelled"] and not state.poll_ms and not results and not state.error
    free.set()
    state.order("restart", "long")
    state._tasks["long"].future.result(10)
    state.tick()
    assert results == ["done"] and not state.progress


def test_the_lab_places_spikes_and_switches_models():
    lab = shown(sv.ui.NeuronLab(neuron=RisingThreshold))
    assert lab.trial.name == "RisingThreshold" and "tau_rise" in lab.knobs
    lab.controls["lab_neuron"].value = "cuba"
    lab.toggle(31.2), lab.toggle(150.4)
    lab.knobs["tau_syn"].value, lab.controls["lab_threshold"].value = 9, 0.7
    expected = sv.simulate([100, 130, 150, 200, 206, 240], "cuba", tau_syn=9, threshold=0.7, duration_ms=300)
    np.testing.assert_array_equal(lab.trial.potential, expected.potential)
    assert not lab.state.error


def test_earlier_runs_stay_and_the_last_is_diagnosed_copied_and_reported(toy_folder):
    explorer = shown(Explorer(Catalog([str(toy_folder)])))
    first, second = trained(explorer), trained(explorer, learning_rate=50)
    train = explorer.views["Train"]
    assert train.compared.rows[::2] == [["", "run 1", "this run"], ["learning_rate", "0.01", "50"]]
    np.testing.assert_allclose(train.curves.loss.plot.get(0)["loss"][:-1], first.batches["loss"])
    train.tools.diagnose.clicks += 1
    assert "Lower learning_rate" in settle(train.tools).findings.text
    train.tools.report.clicks += 1
    report = base64.b64decode(settle(train.tools).report.tags[1]).decode()
    assert "Lower learning_rate" in report and "learning_rate=50.0" in train.tools.copy.tags[0]
    assert not any(str(path) in text for path in (toy_folder, second.path) for text in (report, train.tools.code.text))


def test_a_link_brings_back_the_view_and_the_settings(toy_folder):
    first = shown(Explorer(Catalog([str(toy_folder)]), query={}))
    first.state.open(first.state.offer, "test")
    data = settle(first).views["Data"]
    data.chooser.gallery._handle_msg(6)
    data.form.widgets["pool"].value = 4
    first.state.param.update(preset="lif", settings={"hidden": "32,8", "duration_ms": None, "dt_ms": 3.0})
    first.choose(lens="what-if", erased=[(1, 2, 3, 4)], thin=0.5, lab_constants={"tau_mem": 7})
    visit(first, "Train")
    second = shown(Explorer(Catalog([str(toy_folder)]), query=dict(parse_qsl(first.beat.query))))
    a, b = first.state, second.state
    assert (b.place, b.split, b.choice, b.details, b.error) == ("Train", "test", a.choice, a.details, "")
    assert sv.Config.of(b.preset, **b.settings) == sv.Config.of(a.preset, **a.settings)
    assert str(toy_folder.parent) not in first.beat.query and a.owner not in first.beat.query
    assert not Details.model_fields.keys() & {*sv.Config.model_fields, "view", "data", "split", "sample"}


def test_a_link_opens_no_path_and_starts_no_download(toy_folder, home, mirrors):
    explorer = shown(Explorer(Catalog(), query={"data": str(toy_folder), "epochs": "-1", "sample": "train:1"}))
    assert "does not offer" in explorer.state.error and "epochs=-1" in explorer.state.error
    assert explorer.state.dataset.name == "demo" and not explorer.state.settings
    explorer = shown(
        Explorer(Catalog(), query={"data": "shd", "view": "Inspect", "samples": "test", "sample": "test:1"})
    )
    assert not mirrors.asked and explorer.run is None


def test_a_link_does_not_download_the_test_split_of_a_visitors_run(home, mirrors, shd_zip):
    mirrors.answers["/a/shd_train.h5.zip"] = shd_zip
    sv.load("shd")
    explorer = shown(Explorer(Catalog(), query={}))
    trained(explorer)
    linked = shown(Explorer(Catalog(), query={"view": "Inspect", "samples": "test (choose to score it)"}))
    linked.state.identify(explorer.state.owner)
    assert settle(linked).views["Inspect"].evaluation.split == "validation" and len(mirrors.asked) == 1


values = st.sampled_from(
    ["", "null", "-1", "1e999", "NaN", "true", "[]", "[[1]]", "{}", '{"a":1}', "[" * 5000, "9" * 5000]
)
names = st.sampled_from([*Details.model_fields, *sv.Config.model_fields, "view", "data", "split", "sample"])


@settings(max_examples=200)
@given(st.dictionaries(names, values | st.text(max_size=6) | st.integers(0, 300).map(str), max_size=4))
def test_any_link_leaves_a_state_that_can_be_used(toy, query):
    link.follow(state := State(toy), query)
    assert "went wrong" not in state.error and state.dataset is toy and state.run is None
    sv.Config.of(state.preset, **state.settings), state.details.edits((32,)), link.query_of(state)
