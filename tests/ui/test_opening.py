"""What the explorer shows before anything is asked of it, and what it does with the user's own files."""

import hashlib
import shutil
import weakref

import numpy as np
import pytest

import spikeviz as sv
from spikeviz.data import vetting
from spikeviz.data.download import CHECKSUMS
from spikeviz.ui import uploads
from spikeviz.ui.catalog import Catalog
from spikeviz.ui.explorer import Explorer
from spikeviz.ui.speak_view import EXAMPLE
from tests.files import vowel, write_camera, write_h5, write_sound, write_zip
from tests.ui.driving import settle, shown, trained, upload, visit


@pytest.fixture
def page(toy_folder):
    """A visitor's Data view."""
    return shown(Explorer(Catalog([str(toy_folder)]))).views["Data"]


@pytest.mark.parametrize("name", ["demo", "shd"])
def test_with_no_arguments_every_view_is_filled(home, mirrors, name):
    if name == "shd":
        sv.load("demo", limit=40).save(home / "datasets" / "shd" / "shd_train.h5")
    explorer = shown(Explorer(Catalog()))
    data = explorer.views["Data"]
    assert (explorer.state.dataset.name, data.loader.download.visible) == (name, name == "demo")
    assert len(data.chooser.gallery.cards) == 20 and len(data.raw.plot)
    train = visit(explorer, "Train")
    assert "pretrained" in train.about.text and len(train.curves.loss.plot.get(0)) > 1000
    inspect = visit(explorer, "Inspect")
    assert inspect.recording and inspect.board.whose.visible
    assert inspect.evaluation.split == ("test" if name == "demo" else "train")
    assert visit(explorer, "Speak").verdict.text == "It hears “seven”"
    assert not explorer.state.error and not mirrors.asked


def test_the_users_own_run_takes_over_from_the_pretrained_one(home):
    explorer = shown(sv.explore(sv.load("demo", limit=60)))
    explorer.views["Data"].chooser.gallery._handle_msg(5)
    inspect = visit(explorer, "Inspect")
    assert inspect.recording.sample.digest == explorer.state.dataset[5].digest
    run = trained(explorer, epochs=1, hidden="4")
    assert (inspect.evaluation.split, inspect.board.whose.visible) == ("validation", False)
    assert len(visit(explorer, "Train").curves.loss.plot.get(0)) == run.steps
    speak = visit(explorer, "Speak")
    speak.network.value = "your run"
    assert run.model.class_names[run.model.predict(speak.word.data)[0]] in settle(speak).verdict.text
    speak.look.clicks += 1
    assert settle(inspect).recording.sample.digest == speak.word.data[0].digest
    assert inspect.verdict.text.startswith("It answers")


def test_one_button_downloads_all_of_shd_and_a_failure_leaves_the_demo(home, mirrors, shd_zip, monkeypatch):
    monkeypatch.setitem(CHECKSUMS["shd"], "test", hashlib.md5(shd_zip).hexdigest())
    explorer = shown(Explorer(Catalog()))
    loader = explorer.views["Data"].loader
    loader.download.clicks += 1
    assert "404" in settle(explorer).state.error and explorer.state.dataset.name == "demo"
    mirrors.answers.update({"/a/shd_train.h5.zip": shd_zip, "/a/shd_test.h5.zip": shd_zip})
    loader.download.clicks += 1
    data = settle(explorer).state.dataset
    assert (data.name, data.split, data.origin.on_disk) == ("shd", "train", ("train", "test"))
    assert not loader.download.visible


def test_an_upload_is_private_and_goes_with_its_page_unless_a_run_needs_it(home, toy_folder, tmp_path):
    first, second = (shown(Explorer(Catalog([str(toy_folder)]))) for _ in range(2))
    upload(first.views["Data"].loader.dropper, "../../mine.ZIP", write_zip(tmp_path / "x.zip", toy_folder).read_bytes())
    data = settle(first).state.dataset
    assert (data.fingerprint, data.splits) == (second.state.dataset.fingerprint, ("train", "test"))
    assert list(second.state.catalog.origins) == ["toy"] and not list(home.rglob("*.h5"))
    folder = data.origin.keeper.path.parents[1]
    assert data.source.path.is_relative_to(folder) and folder.name.startswith("spikeviz-upload-")
    trained(first)
    upload(first.views["Data"].loader.dropper, "other.csv", b"time_ms,channel\n1,2")
    other = settle(first).state.dataset.origin.keeper.path
    first.state.close()
    assert folder.exists() and not other.exists()


def test_the_server_enforces_the_limits_whatever_the_browser_says(page, monkeypatch, tmp_path):
    monkeypatch.setenv("SPIKEVIZ_UPLOAD_MB", "0.001")
    monkeypatch.setattr(uploads, "_LIVE", weakref.WeakSet())
    dropper, state = page.loader.dropper, page.state
    piece = {"name": "x.csv", "size": 1000, "offset": 0, "data": "AAAA" * 300}
    for pieces, message in [
        ([piece | {"size": 1001}], "limit for an upload is 0.001 MB"),
        ([piece, piece | {"offset": 900, "size": 10**9}], "longer than the browser said"),
        ([piece | {"size": -1}], "longer than the browser said"),
        ([piece, piece | {"offset": 5}], "interrupted"),
        ([piece | {"data": "?"}], "garbled"),
        ([None], "garbled"),
    ]:
        for one in pieces:
            dropper._handle_msg(one)
        assert message in state.error and not dropper.reply[1]
    (tmp_path / "big").mkdir()
    (tmp_path / "big" / "a.bin").write_bytes(bytes(5000))
    upload(dropper, "bomb.zip", write_zip(tmp_path / "x.zip", tmp_path / "big").read_bytes())
    assert "bomb.zip unpacks to more than" in settle(page).state.error
    monkeypatch.setattr(uploads, "SERVER_LIMITS", 0.5)
    upload(dropper, "x.csv", bytes(900))
    assert "as many uploads" in state.error and state.dataset.name == "toy"


def test_a_bad_upload_is_named_without_the_servers_folders(page, tmp_path, monkeypatch):
    for name, content, message in [
        ("cut.h5", write_h5(tmp_path / "x.h5", [[1]], [[1]]).read_bytes()[:900], "Cannot read cut.h5: it is cut off"),
        ("empty.zip", b"PK\5\6" + bytes(18), "empty.zip holds no spike data"),
    ]:
        upload(page.loader.dropper, name, content)
        assert settle(page).state.error.startswith(message)
    monkeypatch.setattr(vetting, "TIMEOUT_S", 0.01)
    upload(page.loader.dropper, "hangs.h5", (tmp_path / "x.h5").read_bytes())
    assert "hangs.h5: it is damaged, or too slow" in settle(page).state.error


def test_the_app_asks_for_a_time_unit(page, tmp_path):
    files = {"x.csv": b"700, 3\n", "x.h5": write_h5(tmp_path / "x.h5", [[700]], [[3]]).read_bytes()}
    for name, content in files.items():
        upload(page.loader.dropper, name, content)
        assert name in settle(page).empty.text and page.state.dataset is None and not page.state.error
        page.units["milliseconds"].clicks += 1
        assert settle(page).raw.plot.dimension_values("time").tolist() == [700] and not page.empty.text


def test_unlabelled_data_is_browsed_and_classified_by_the_users_run(toy, tmp_path):
    explorer = shown(sv.explore(toy))
    run = trained(explorer, epochs=8)
    rows = [sample.times_ms for sample in toy[:8]], [sample.channels for sample in toy[:8]]
    sv.load(rows, time_unit="ms").save(tmp_path / "bare.h5")
    view = visit(explorer, "Data")
    view.loader.path.value = str(tmp_path / "bare.h5")
    for mode in view.mode.options:
        settle(view).mode.value = mode
    inspect, answers = visit(explorer, "Inspect"), run.model.predict(toy[:8])
    assert [card["title"] for card in inspect.chooser.gallery.cards] == [f"{toy.class_names[i]}?" for i in answers]
    assert inspect.board.score.text.startswith("Unlabelled") and not explorer.state.error


def test_a_camera_gets_a_picture_that_follows_its_slider(tmp_path):
    explorer = shown(sv.explore(data := sv.load(write_camera(tmp_path))))
    camera = explorer.views["Data"].camera
    camera.slider.value = 14
    polarity, y, x = np.unravel_index(data[0].channels[(data[0].times_ms >= 14) & (data[0].times_ms < 21)], (2, 34, 34))
    codes = np.zeros((34, 34))
    np.add.at(codes, (y, x), 1 + 3 * polarity)
    np.testing.assert_array_equal(camera.picture.plot.dimension_values("events", flat=False), codes)
    assert camera.body.visible and visit(explorer, "Train").preset.value == "nmnist"
    assert sv.plots.camera(data[0], window_ms=25).kdims[0].values == [0, 25, 50, 75]


def test_a_recording_too_long_to_bin_is_still_shown_whole():
    times = np.linspace(0, 3e6, 200_000)
    view = shown(sv.ui.DataView(sv.load((times, np.arange(200_000) % 300), time_unit="ms")))
    assert view.raw.plot.dimension_values("count").sum() == 200_000
    assert view.unbinned.visible and not view.state.error
    view.form.widgets["duration_ms"].value = 500
    assert settle(view).binned.visible and not view.unbinned.visible


def test_silence_gets_a_plain_message_and_no_answer(tmp_path):
    view = shown(sv.ui.SpeakView())
    upload(view.dropper, "quiet.wav", write_sound(tmp_path / "x.wav", vowel() * 1e-4).read_bytes())
    assert settle(view).state.error.startswith("No word can be heard in quiet.wav") and not view.verdict.text
    upload(view.dropper, "mine.flac", shutil.copy(EXAMPLE, tmp_path / "x.flac").read_bytes())
    assert settle(view).verdict.text == "It hears “seven”" and "mine.flac" in view.caption.text
    assert not view.state.error


def test_the_pretrained_network_returns_with_data_that_it_knows(home, toy_folder):
    explorer = shown(sv.explore())
    inspect = visit(explorer, "Inspect")
    explorer.state.open_path(str(toy_folder))
    assert settle(inspect).empty.text.startswith("Press Train")
    explorer.state.open("demo (synthetic)")
    assert settle(inspect).model and not inspect.empty.text and inspect.state.choice.data.split == "test"
    inspect.source.value = "train"
    assert "trained on 940" in settle(inspect).board.score.text and inspect.state.choice.data.split == "train"
