import numpy as np
import pytest

import spikeviz as sv
from tests.files import spikes

TIMES, CHANNELS = [[0.004, 0.001], [0.002]], [[5, 1], [0]]
EXPECTED = [([1, 4], [1, 5]), ([2], [0])]


class Tonic:
    """What spikeviz relies on in a tonic dataset."""

    sensor_size, classes, train = (4, 3, 2), (b"a", b"b"), False

    def __init__(self, targets=()):
        self.targets, self.asked = targets, []

    def __len__(self):
        return 2

    def __getitem__(self, i):
        self.asked.append(i)
        return np.array([(3, 2, 1500 + i, True)], [("x", "i2"), ("y", "i2"), ("t", "i8"), ("p", "?")]), 1 - i


def test_arrays_in_every_form():
    arrays = [np.array(row) for row in TIMES]
    data = sv.load((arrays, CHANNELS), "test", time_unit="s", labels=["no", "ja"], speakers=[4, 2])
    assert arrays[0].tolist() == TIMES[0]
    arrays[1][:] = 9
    assert (spikes(data), data.split, data.n_channels) == (EXPECTED, "test", 6)
    assert (data.class_names, data.labels.tolist(), data.speakers.tolist()) == (["ja", "no"], [1, 0], [4, 2])
    assert spikes(sv.load({"times_s": TIMES, "units": CHANNELS})) == EXPECTED
    assert spikes(sv.load(list(zip(TIMES, CHANNELS, strict=True)), time_unit="s")) == EXPECTED
    structured = np.array([(4, 5), (1, 1)], [("t", "u4"), ("x", "u1")])
    for one in (([4, 1], [5.0, 1.0]), np.array([[4, 5], [1, 1]]), {"time": [4, 1], "channel": [5, 1]}, structured):
        assert spikes(sv.load(one, time_unit="ms")) == EXPECTED[:1]
        with pytest.raises(sv.TimeUnitError):
            sv.load(one)


def test_class_names_give_the_order():
    for labels in ([0, 2], ["z", "x"]):
        data = sv.load((TIMES, CHANNELS), time_unit="s", labels=labels, class_names=["z", "y", "x"])
        assert (data.labels.tolist(), data[1].class_name) == ([0, 2], "x")


def test_rasters_come_back_from_rasterize(toy):
    counts = sv.rasterize(toy[:9], dt_ms=0.3)
    data = sv.load(counts, dt_ms=0.3, labels=toy.labels[:9])
    np.testing.assert_array_equal(sv.rasterize(data, dt_ms=0.3), counts)


def test_samples_can_be_joined(toy):
    assert sv.load(list(toy)).fingerprint == toy.fingerprint
    assert [sample.class_name for sample in sv.load([toy[2], toy[0]])] == ["seven", "zero"]
    with pytest.raises(sv.DataError, match="channels are the same"):
        sv.load([toy[0], sv.load("demo")[0]])


@pytest.mark.parametrize("targets", [(), (1, 0)])
def test_a_tonic_dataset_is_asked_for_each_sample_once(targets):
    data = sv.load(tonic := Tonic(targets))
    assert tonic.asked == ([] if targets else [0, 1])
    assert spikes(data) == spikes(data) == [([1.5], [23]), ([1.501], [23])] and tonic.asked == [0, 1]
    assert (data.split, data.sensor_shape, [sample.class_name for sample in data]) == ("test", (4, 3, 2), ["b", "a"])


def test_a_tonic_dataset_whose_targets_are_transformed_loses_its_class_names():
    (tonic := Tonic((0, 0))).target_transform = abs
    assert (sv.load(tonic).labels.tolist(), sv.load(tonic).named) == ([1, 0], False)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (([1, 2], [1]), {}, "2 times but 1 units"),
        ((TIMES, CHANNELS[:1]), {}, "2 samples have times, and 1"),
        (([np.nan], [1]), {}, "NaN"),
        (([1], [0.5]), {}, "whole channels"),
        (([1], [9]), {"n_channels": 4}, "outside 0 to 3"),
        ((TIMES, CHANNELS), {"labels": [0]}, "differ in length"),
        ((TIMES, CHANNELS), {"labels": [0, None]}, "None or NaN"),
        ((TIMES, CHANNELS), {"labels": [0, 1], "class_names": ["a"]}, "label 1 has no class"),
        (np.ones((4, 9)), {}, "give their dt_ms"),
        (np.full((4, 9), 0.5), {"dt_ms": 1}, "counts of spikes"),
        ({"time": [1, 2], "channel": [1]}, {}, "differ in length"),
        ({"a": [1]}, {}, "needs a time and a channel"),
        (None, {}, "not NoneType"),
        ([], {}, "not list"),
        ("demo", {"labels": [1]}, "for data in memory"),
    ],
)
def test_bad_input_is_explained(data, options, message):
    with pytest.raises(sv.SpikevizError, match=message):
        sv.load(data, time_unit="ms", **options)


def test_a_run_on_data_in_memory_opens_without_it(toy):
    run = sv.train(sv.load(list(toy)), hidden=32, epochs=1, progress=False)
    saved = sv.load_run(run.path)
    assert saved.model.evaluate(toy).trained_on == 200
    with pytest.raises(sv.DataError, match="in memory only"):
        len(saved.validation)
