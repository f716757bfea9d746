import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spikeviz as sv
from tests.files import spikes, write_camera

TIME = st.floats(0, 1e9) | st.integers(0, 400_000).map(lambda us: us / 1000)
ROWS = st.lists(st.lists(st.tuples(TIME, st.integers(0, 70_000)), max_size=4), min_size=1, max_size=4)
NAME = st.text(st.characters(categories=["L", "P"]), min_size=1, max_size=5)


def facts(data):
    arrays = [None if values is None else values.tolist() for values in (data.labels, data.speakers, data.ids)]
    return spikes(data), arrays, data.class_names, data.named, data.n_channels, data.sensor_shape, data.synthetic


@given(ROWS, st.data())
def test_anything_comes_back_bit_for_bit(tmp_path, rows, choose):
    def column(values):
        return st.lists(values, min_size=len(rows), max_size=len(rows))

    times, channels = ([[spike[i] for spike in row] for row in rows] for i in range(2))
    labels = choose.draw(st.none() | column(st.integers(0, 9)) | column(NAME))
    speakers = choose.draw(st.none() | column(st.integers(-5, 10**6)) | column(NAME))
    data = sv.load((times, channels), time_unit="ms", labels=labels, speakers=speakers)
    data.save(tmp_path / "x.h5", overwrite=True)
    assert facts(sv.load(tmp_path / "x.h5")) == facts(data)
    assert sv.load(tmp_path / "x.h5").fingerprint == data.fingerprint
    with h5py.File(tmp_path / "x.h5") as file:  # what tonic reads
        assert len(file["labels"]) == len(file["extra/speaker"]) == len(rows) and len(file["extra/keys"])
        np.testing.assert_allclose(file["spikes/times"][0].astype(float) * 1000, data[0].times_ms, 1e-3, 1e-300)


def test_selections_of_each_kind_of_data_come_back(toy, tmp_path):
    camera = sv.load(write_camera(tmp_path / "camera"))
    for i, data in enumerate([toy[::-7], camera.select(label=[0, 1]), sv.load("demo", "test", limit=3)]):
        data.save(tmp_path / f"{i}.h5")
        assert facts(sv.load(tmp_path / f"{i}.h5")) == facts(data)
    with h5py.File(tmp_path / "0.h5") as file:
        assert (file["spikes/times"][0].dtype, file["spikes/units"][0].dtype) == (np.float16, np.uint16)


def test_saving_loses_nothing_that_was_there(toy, tmp_path):
    toy[:4].save(tmp_path / "x.h5")
    with pytest.raises(sv.StorageError, match="exists"):
        toy.save(tmp_path / "x.h5")
    with pytest.raises(sv.SettingsError, match=r"end in \.h5"):
        toy.save(tmp_path / "x.csv")
    sv.load(tmp_path / "x.h5")[1:].save(tmp_path / "x.h5", overwrite=True)
    assert spikes(sv.load(tmp_path / "x.h5")) == spikes(toy[1:4])
    assert [path.name for path in tmp_path.iterdir()] == ["x.h5"]


def test_a_newer_format_is_refused_by_name(toy, tmp_path):
    toy[:1].save(tmp_path / "x.h5")
    with h5py.File(tmp_path / "x.h5", "a") as file:
        file.attrs["spikeviz_version"] = 2
    with pytest.raises(sv.DataError, match="format version 2"):
        sv.load(tmp_path / "x.h5")
