import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spikeviz as sv
from spikeviz.training.validation import partition
from tests.files import write_h5, write_toy


def test_the_datas_own_split_comes_first(tmp_path):
    write_toy(tmp_path / "x_train.h5", 40)
    write_toy(tmp_path / "x_valid.h5", 12, seed=1)
    train, validation, _ = partition(sv.load(tmp_path).select(label=["zero", "one"]), sv.Config.of(validation="auto"))
    assert (len(train), len(validation), validation.split) == (20, 6, "valid")


def test_then_whole_speakers(toy):
    train, validation, description = partition(toy, sv.Config.of(validation="auto"))
    assert set(validation.speakers) == {0} and 0 not in train.speakers
    assert (validation.split, description) == ("validation", "speaker 0, held out")


def test_then_a_tenth_of_each_class(tmp_path):
    data = sv.load(write_toy(tmp_path / "x.h5", speakers=False))
    assert np.bincount(partition(data, sv.Config.of(validation="auto")).validation.labels).tolist() == [6] * 4
    with pytest.raises(sv.DataError, match="No speaker"):
        partition(data, sv.Config.of(validation="speakers"))


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=1, max_size=50),
    st.sampled_from(["auto", "random", "none"]),
)
def test_each_sample_is_on_one_side_and_each_class_is_trained_on(tmp_path, rows, method):
    labels, speakers = zip(*rows, strict=True)
    data = sv.load(write_h5(tmp_path / "x.h5", [[]] * len(rows), [[]] * len(rows), labels, speakers=speakers))
    train, validation, _ = partition(data, sv.Config.of(validation=method))
    assert sorted([*train.rows, *(validation.rows if validation else [])]) == list(range(len(rows)))
    assert set(train.labels) == set(labels)
