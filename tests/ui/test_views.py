"""The views, rendered to Bokeh's models and driven through their widgets and state."""

import time

import numpy as np
import pytest

import spikeviz as sv
from spikeviz.models.settings import GROUPS
from spikeviz.ui.catalog import Catalog
from spikeviz.ui.explorer import Explorer
from tests.files import NAMES, write_h5, write_toy
from tests.ui.driving import settle, shown, trained, visit


def test_filters_and_pages_reach_every_sample(toy):
    view = shown(sv.ui.DataView(toy))
    chooser, seen = view.chooser, []
    assert [card["title"] for card in chooser.gallery.cards[:4]] == NAMES
    for _ in range(12):
        seen += [card["key"] for card in chooser.gallery.cards]
        chooser.next.clicks += 1
    assert sorted(seen) == list(range(240)) and chooser.next.disabled
    chooser.label.value, chooser.speaker.value = 2, 3
    sevens = toy.select(label="seven", speaker=3)
    assert [card["key"] for card in chooser.gallery.cards] == sevens.rows.tolist()
    np.testing.assert_array_equal(view.raw.plot.dimension_values("time"), sevens[0].times_ms)


def test_binning_shows_its_losses_and_is_carried_into_train(toy):
    explorer = shown(sv.explore(toy))
    view = explorer.views["Data"]
    for name, value in {"dt_ms": 20.0, "duration_ms": 200.0, "pool": 2, "binary": True}.items():
        view.form.widgets[name].value = value
    counts = sv.rasterize(toy, dt_ms=20, duration_ms=200, pool=2).astype(int)
    text = settle(view).total_cost.text
    assert f"Merged: {counts.sum() - np.count_nonzero(counts):,}" in text
    assert f"Cropped: {72_000 - counts.sum():,}" in text and "48.0 kB" in text
    view.carry.clicks += 1
    assert explorer.state.place == "Train"
    explorer.views["Train"].preset.value = "lif"
    explorer.controls.step.clicks += 1
    explorer.controls.stop.clicks += 1
    config = settle(explorer).run.config
    assert (config.dt_ms, config.duration_ms, config.pool, config.binary) == (20, 200, 2, True)


def test_averages_and_summary(toy):
    view = shown(sv.ui.DataView(toy))
    view.mode.value = "Class averages"
    assert settle(view).average.plot.dimension_values("count").sum() == pytest.approx(300, abs=0.2)
    view.mode.value = "Summary"
    assert settle(view).counts.plot.dimension_values("samples").sum() == 240
    assert not view.state.error


def test_odd_data_can_be_browsed(tmp_path, toy):
    for data in (sv.load(write_h5(tmp_path / "x.h5", [[], []], [[], []])), toy[:0]):
        view = shown(sv.ui.DataView(data))
        for mode in view.mode.options:
            view.mode.value = mode
            assert not settle(view).state.error


def test_a_bad_setting_is_shown_and_the_app_carries_on(toy):
    explorer = shown(sv.explore(toy))
    explorer.views["Data"].form.widgets["pool"].value = 0
    assert "pool=0" in explorer.state.error
    assert trained(explorer, hidden="lots") is None and "hidden='lots'" in explorer.state.error
    assert trained(explorer, learning_rate=1e38, schedule="constant").status == "failed"
    assert "last good weights" in explorer.state.error
    assert trained(explorer).status == "done" and not explorer.state.error


def test_the_form_offers_every_setting_of_every_preset(toy):
    view = shown(sv.ui.TrainView(toy))
    for preset in view.preset.options:
        view.preset.value = preset
        for group in view.group.options.values():
            view.group.value = group
        values = {name: widget.value for name, widget in view.form.widgets.items()}
        assert sv.Config.of(preset, **values) == sv.Config.of(preset)
    assert set(sv.Config.names(*GROUPS)) - set(values) == {"target_ms"}
    view.preset.value, view.group.value = "slayer", "Loss"
    view.form.widgets["loss"].value = "time"
    assert "needs target_ms" in view.state.error
    view.form.widgets["target_ms"].value = "10, 20"
    assert view.state.config().target_ms == (10, 20) and not view.state.error


def test_browsing_the_test_split_neither_trains_on_it_nor_scores_it(toy_folder):
    explorer = shown(Explorer(Catalog([str(toy_folder)])))
    explorer.views["Data"].loader.split.value = "test"
    assert len(settle(explorer).state.dataset) == 70
    assert trained(explorer).parts.train.split == "train"
    train, inspect = explorer.views["Train"], visit(explorer, "Inspect")
    assert (inspect.evaluation.split, inspect.state.choice.data.split, train.score.text) == (
        "validation",
        "validation",
        "",
    )
    inspect.source.value = inspect.source.values[-1]
    assert settle(inspect).evaluation.split == "test"
    visit(explorer, "Train").test.clicks += 1
    assert "70 samples of the 'test' split" in settle(train).score.text


def test_places_share_the_selection_and_hidden_ones_do_no_work(toy):
    explorer = shown(sv.explore(toy))
    trained(explorer)
    inspect = visit(explorer, "Inspect")
    before = inspect.recording
    visit(explorer, "Data").chooser.gallery._handle_msg(6)
    assert inspect.recording is before
    assert visit(explorer, "Inspect").recording.sample.digest == toy[6].digest
    assert "trained on" in inspect.caption.text


def test_inspect_follows_the_weights_of_a_run(toy):
    run = sv.Run.start(toy, sv.Config.of(hidden="32,8"), paused=True)
    view = sv.ui.InspectView(run)
    view.__panel__().get_root()
    while view.recording is None:
        view.state.tick()
        time.sleep(0.02)
    untrained = view.recording
    run.resume()
    view.layer.value = 1
    np.testing.assert_array_equal(settle(view).recording.scores, run.model.record(run.validation[0]).scores)
    assert not np.array_equal(view.recording.scores, untrained.scores)
    assert view.traces[1].plot.data.shape == (8, 30) and not view.state.error


def test_a_confusion_cell_opens_its_samples(run, tmp_path):
    data = sv.load(write_toy(tmp_path / "x.h5", 40, seed=2, order=(2, 0, 1), speakers=False))
    view = shown(sv.ui.InspectView(run.model, data))
    view.board.open_cell(1.2, 0.9)
    right = np.flatnonzero((data.labels == 2) & (run.model.predict(data) == 2))
    assert [card["key"] for card in view.chooser.gallery.cards] == right[:8].tolist()
    assert view.verdict.text == "Right: it answers “one”"
    view.board.open_cell(0, 1)
    assert not view.chooser.gallery.cards
    view.board.narrowed.clicks += 1
    assert len(view.chooser.gallery.cards) == 8 and not view.state.error


def test_a_visitor_opens_only_what_the_host_offers(toy_folder, tmp_path):
    secret = str(write_toy(tmp_path / "secret.h5", 8))
    explorer = shown(Explorer(Catalog([str(toy_folder)])))
    assert not hasattr(explorer.views["Data"].loader, "path")
    for attempt in (
        lambda: explorer.state.open_path(secret),
        lambda: explorer.state.open(secret),
        lambda: explorer.state.open("shd"),
    ):
        attempt()
        assert "server" in settle(explorer).state.error and explorer.state.dataset.name == "toy"


def test_the_host_opens_any_path(toy, tmp_path):
    view = shown(sv.ui.DataView(toy))
    view.loader.path.value = str(write_toy(tmp_path / "mine.h5", 8))
    assert (len(settle(view).state.dataset), view.loader.offer.value) == (8, "mine")


def test_visitors_share_data_and_nothing_else(toy_folder):
    first, second = (shown(Explorer(Catalog([str(toy_folder)]))) for _ in range(2))
    first.state.identify("a" * 20)
    trained(first)
    second.state.identify("b" * 20)
    assert first.state.dataset is second.state.dataset
    assert (second.run, second.state.settings, second.state.place) == (None, {}, "Data")
    assert str(first.run.path) not in first.views["Train"].about.text
    reloaded = shown(Explorer(Catalog([str(toy_folder)])))
    reloaded.state.identify("a" * 20)
    assert reloaded.run is first.run


def test_a_download_waits_for_its_button_and_a_failure_shows_no_host_path(home, mirrors, shd_zip):
    explorer = shown(Explorer(Catalog()))
    loader = explorer.views["Data"].loader
    loader.offer.value = "shd"
    assert loader.download.visible and not mirrors.asked
    loader.download.clicks += 1
    assert "404" in settle(explorer).state.error and str(home) not in explorer.state.error
    mirrors.answers["/a/shd_train.h5.zip"] = shd_zip
    mirrors.flowing.clear()
    loader.download.clicks += 1
    for _ in range(500):
        explorer.state.tick()
        if loader.progress.progress:
            break
        time.sleep(0.02)
    assert loader.progress.text.startswith("Downloading") and 0 < loader.progress.progress < 1
    mirrors.flowing.set()
    assert len(settle(explorer).state.dataset) == 240
    assert not loader.download.visible and not explorer.controls.train.disabled


def test_a_test_score_is_never_shown_beside_a_later_run(toy):
    explorer = shown(sv.explore(toy))
    trained(explorer)
    train = explorer.views["Train"]
    train.test.clicks += 1
    explorer.controls.step.clicks += 1  # a new run, before the score has been delivered
    while not explorer.run.has_model:
        time.sleep(0.02)
    train.redraw()
    explorer.controls.stop.clicks += 1
    assert settle(train).score.text == ""


def test_a_failed_download_leaves_inspect_with_the_score_that_it_shows(home, mirrors, shd_zip):
    mirrors.answers["/a/shd_train.h5.zip"] = shd_zip
    explorer = shown(sv.explore(sv.load("shd")))
    trained(explorer)
    inspect = visit(explorer, "Inspect")
    inspect.source.value = inspect.source.values[-1]
    assert "404" in settle(inspect).state.error
    assert "'validation' split" in inspect.board.score.text


def test_binning_figures_return_with_their_dataset(toy):
    view = shown(sv.ui.DataView(toy))
    view.loader.offer.value = "ssc"
    assert not settle(view).total_cost.visible
    view.loader.offer.value = "toy"
    assert "72,000 spikes" in settle(view).total_cost.text and view.total_cost.visible
    assert "300 spikes" in view.sample_cost.text
