import hashlib
import pickle
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spikeviz as sv
from spikeviz.data import keep
from spikeviz.data.download import CHECKSUMS
from spikeviz.training.augmentation import Augmentation
from tests.files import spikes, write_camera, write_events, write_zip

ROWS = st.integers(0, 33) | st.just(240)
EVENTS = st.lists(st.tuples(st.integers(0, 33), ROWS, st.integers(0, 1), st.integers(0, 2**23 - 1)), max_size=30)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_camera(tmp_path_factory.mktemp("camera") / "digits")


@given(EVENTS)
def test_events_are_what_a_plain_loop_decodes(tmp_path, events):
    expected, delay = [], 0
    for x, y, polarity, time in events:
        if y == 240:
            delay += 8192
        else:
            expected.append(((time + delay) / 1000, polarity * 34 * 34 + y * 34 + x))
    data = sv.load(write_events(tmp_path / "x.BIN", events))
    assert sorted(zip(data[0].times_ms, data[0].channels, strict=True)) == sorted(expected)
    assert (data.n_channels, data.sensor_shape, data.labelled) == (2312, (34, 34, 2), False)


def test_a_folder_has_splits_and_a_limit_draws_from_every_class(folder):
    data = sv.load(folder)
    assert (len(data), data.splits, data.class_names, data.ids[7]) == (
        18,
        ("train", "test"),
        list("012"),
        "1/00001.bin",
    )
    assert sv.load(folder, limit=6).labels.tolist() == [0, 0, 1, 1, 2, 2]
    assert sv.load(folder / "Test").fingerprint == data.sibling("test").fingerprint != data.fingerprint
    assert sv.load(folder / "Test").sibling("train").fingerprint == data.fingerprint


def test_zips_litter_and_single_splits_give_the_same_data(folder, tmp_path):
    clean, messy = sv.load(folder, "test").fingerprint, shutil.copytree(folder, tmp_path / "messy")
    for place in (messy, messy / "Test", messy / "Test" / "1"):
        (place / ".DS_Store").write_text("junk")
        (place / "ReadMe.txt").write_text("junk")
    (messy / "Test" / "1" / "._00001.bin").write_text("junk")
    (messy / "Test" / "2" / "00001.bin").rename(messy / "Test" / "2" / "00001.BIN")
    (tmp_path / "pair").mkdir()
    write_zip(tmp_path / "pair" / "Train.zip", folder / "Train", "Train/")
    places = [
        messy,
        write_zip(tmp_path / "whole.ZIP", messy),
        write_zip(tmp_path / "wrapped.zip", messy, "N-MNIST/"),
        write_zip(tmp_path / "digits.zip", messy / "Test", "Test/"),
        write_zip(tmp_path / "pair" / "test.zip", messy / "Test"),
        tmp_path / "pair",
        write_zip(tmp_path / "nested.zip", tmp_path / "pair"),
    ]
    assert [sv.load(place, "test").fingerprint for place in places] == [clean] * len(places)
    shutil.rmtree(messy / "Train")
    assert (sv.load(messy).split, sv.load(messy).fingerprint) == ("test", clean)
    with pytest.raises(sv.DataError, match="no 'train' split"):
        sv.load(messy, "train")


def test_the_name_downloads_once(home, mirrors, folder, tmp_path, monkeypatch):
    mirrors.answers["/a/test.zip"] = body = write_zip(tmp_path / "x.zip", folder / "Test", "Test/").read_bytes()
    monkeypatch.setitem(CHECKSUMS["nmnist"], "test", hashlib.md5(body).hexdigest())
    for _ in range(2):
        assert sv.load("nmnist", "test").fingerprint == sv.load(folder, "test").fingerprint
    assert mirrors.asked == ["/a/test.zip"]


def test_a_folder_is_decoded_once_and_again_only_if_it_changes(folder, tmp_path, monkeypatch):
    copy = shutil.copytree(folder, tmp_path / "copy")
    one_by_one = [spikes(sv.load(path))[0] for path in sorted(copy.glob("Train/*/*"))]
    assert spikes(data := sv.load(copy)) == one_by_one
    with monkeypatch.context() as patch:
        patch.setattr("spikeviz.data.formats.camera.channels_of", None)
        assert spikes(sv.load(copy)[3:4]) == one_by_one[3:4]
        assert spikes(pickle.loads(pickle.dumps(data))) == one_by_one
        assert sv.load(copy).spike_counts.tolist() == [300] * 18
    write_events(copy / "Train" / "0" / "00000.bin", [(0, 0, 0, 0)] * 300)
    assert spikes(sv.load(copy))[0] == ([0] * 300, [0] * 300)


@pytest.mark.parametrize("memory", [keep.KEEP_BYTES, 5000])
def test_a_few_samples_are_decoded_alone_and_kept_even_past_the_memory_budget(
    home, folder, tmp_path, monkeypatch, memory
):
    monkeypatch.setattr(keep, "KEEP_BYTES", memory)
    monkeypatch.setattr("spikeviz.data.formats.camera.SMALL_BYTES", 0)
    data = sv.load(shutil.copytree(folder, tmp_path / "copy"), limit=8)
    first = spikes(data)
    shutil.rmtree(tmp_path / "copy")
    assert spikes(data[::-1]) == first[::-1] and not list(home.glob("cache/unpacked/*"))


def test_another_sensor_is_as_large_as_all_splits_need(tmp_path):
    write_events(tmp_path / "train" / "wave" / "a.bs2", [(127, 3, 1, 5)])
    write_events(tmp_path / "test" / "wave" / "a.bs2", [(50, 95, 0, 5)])
    assert sv.load(tmp_path).sensor_shape == sv.load(tmp_path, "test").sensor_shape == (128, 96, 2)
    assert sv.load(tmp_path, sensor_shape=(128, 128))[0].channels.tolist() == [128 * 128 + 3 * 128 + 127]
    with pytest.raises(sv.DataError, match=r"wave/a\.bs2 has an event outside 64 × 64"):
        sv.load(tmp_path, sensor_shape=(64, 64))[0]


def test_a_cut_off_sample_is_named_at_once(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / "Train" / "2" / "00004.bin").write_bytes(b"1234567")
    for place in (copy, copy / "Train" / "2" / "00004.bin"):
        with pytest.raises(sv.DataError, match=r"00004\.bin.* 7 bytes, which is no multiple of 5"):
            sv.load(place)


def test_a_sample_beside_the_class_folders_is_not_guessed_at(folder, tmp_path):
    copy = shutil.copytree(folder / "Train", tmp_path / "copy")
    write_events(copy / "stray.bin", [])
    with pytest.raises(sv.DataError, match=r"stray\.bin lies beside"):
        sv.load(copy)


def test_the_preset_learns_and_its_model_refuses_another_sensor(folder):
    data = sv.load(folder)
    run = sv.train(data, "nmnist", hidden=16, epochs=40, progress=False)
    assert run.model.evaluate(data.sibling("test")).accuracy > 0.9
    with pytest.raises(sv.DataError, match=r"load it with sensor_shape=\(34, 34, 2\)"):
        sv.load_model(run.path).predict(sv.load({"t_us": [0], "x": [67], "y": [16], "p": [1]}))


def test_augmentation_moves_a_cameras_sample_as_a_picture(folder):
    data = sv.load(folder)
    config, shifts = sv.Config.of("nmnist", distort=0, shift_pixels=3).fitted_to(data), set()
    for seed in range(60):
        moved = Augmentation(data, config).draw([0], np.random.default_rng(seed)).columns[0, data[0].channels]
        before, after = (np.unravel_index(one[moved >= 0], (2, 34, 34)) for one in (data[0].channels, moved))
        ((polarity, y, x),) = set(map(tuple, np.subtract(after, before).T.tolist()))
        assert polarity == 0 and (moved >= 0).mean() > 0.8
        shifts |= {x, y}
    assert shifts == set(range(-3, 4))
