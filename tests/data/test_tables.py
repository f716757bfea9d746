import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spikeviz as sv
from tests.files import spikes

CLEAN = "time_ms,channel,sample,label,speaker\n0.5,3,0,fünf,Zoë\n1250.25,1200,0,fünf,Zoë\n7,0,1,eins,Bo\n,,2,eins,Bo\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAME = {
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "excel": ("sep=;\n" + SEMICOLONS.replace("1250", "1.250")).encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r").replace("ü", "u\u0308").encode(),
    "titles": ("Spikes by time and channel,,\nExported,2026\n\n" + CLEAN.replace("\n", "\n,,,,\n\n")).encode(),
    "headings": CLEAN.replace("time_ms,channel,sample,label", 'Spike Time (ms), "Neuron ID" ,TRIAL,Class').encode(),
    "savetxt": ("# " + CLEAN.replace("\n7,0,1", "\n7.000e+00,0.0,1.0")).encode(),
    "units row": CLEAN.replace("_ms", "").replace("speaker\n", "speaker\n[ms],,,,\n").encode(),
    "thousands": CLEAN.replace("1250.25", '"1,250.25"').encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "trailing": CLEAN.replace("Bo\n", "Bo,\n").encode(),
    "shuffled": "\n".join(CLEAN.splitlines()[i] for i in (0, 4, 2, 3, 1)).encode(),
    "label once": CLEAN.replace("1200,0,fünf,Zoë", "1200,0").encode(),
    "seconds": CLEAN.replace("_ms", " [s]")
    .replace("0.5,", "5e-4,")
    .replace("1250.", "1.250")
    .replace("7,", ".007,")
    .encode(),
}


def load(tmp_path, content, name="spikes.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return sv.load(tmp_path / name, **options)


@pytest.mark.parametrize("saved", ["clean", *SAME])
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, saved):
    data = load(tmp_path, SAME.get(saved, CLEAN), "spikes.CSV")
    assert spikes(data) == [([0.5, 1250.25], [3, 1200]), ([7], [0]), ([], [])]
    assert [(sample.class_name, sample.speaker) for sample in data] == [("fünf", "Zoë"), ("eins", "Bo"), ("eins", "Bo")]
    assert len(data.select(speaker="Bo")) == 2


def test_the_time_unit_is_never_guessed(tmp_path):
    for content in (
        "0, 209\n1500, 22\n",
        "time,channel\n0,209\n1500,22",
        "sep=,\nA report,\n0,209\n1500,22",
        "0 209\n  1500\t 22\n",
    ):
        with pytest.raises(sv.TimeUnitError, match=r"spikes\.csv.*1,500.*time_unit="):
            load(tmp_path, content)
        for unit, last in (("s", 1.5e6), ("ms", 1500), ("µs", 1.5)):
            data = load(tmp_path, content, time_unit=unit)
            assert (spikes(data), data.labelled) == ([([0, last], [209, 22])], False)
    with pytest.raises(sv.DataError, match="header says that times are in ms, not s"):
        load(tmp_path, CLEAN, time_unit="s")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("time_ms,channel\n1,2\n\nNaN,3\n", "time in line 4 is 'NaN'"),
        ("time_ms,channel\n1,2\n-1,3\n", "time in line 3 is '-1.*not negative"),
        ("time_ms,channel\n1,2\n2,", "channel in line 3 is blank"),
        ("time_ms,channel\n1,2.5\n", "channel in line 2 is '2.5'; it must be a whole number"),
        ("time_ms,channel\n1,99999999999999999999999\n", "channel in line 2"),
        ("time_ms,channel\n1,2\nTotal,2\n", "line 3 is 'Total'"),
        ("time_ms,channel\n1,5,2\n", "line 2 has more than 2 values"),
        ("title\ntime_ms,channel\n1,2\n1,5,2,8\n", "line 4 has more than 2 values"),
        ("time_ms;channel\n1.250;2\n", "line 2 is '1.250'; that could mark decimals or thousands"),
        ("time_ms,channel,label\n1,2,a\n3,4,b\n", "label in line 3.*no sample column"),
        ("time_ms,channel,sample,label\n1,2,0,a\n3,4,0,b\n", "label in line 3.*its sample has another"),
        ("time_ms,channel,sample,label\n1,2,0,a\n3,4,1,\n", "label in line 3 is blank"),
        ("time_ms,channel,sample\n1,2,0\n3,4,\n", "sample in line 3 is blank"),
        pytest.param("time_ms,channel,label\n1,2," + "a" * 256, "label in line 2.*at most 255", id="long name"),
        ("time_ms,time_s,channel\n1,2,3\n", "both 'time_ms' and 'time_s'"),
        ("time_ms,channel\n1.7e12,3\n", "count from the start"),
        ("time_ms,channel\n", "no spikes"),
        ("when,where\n1,2\n", "header 'when,where' names no time"),
        ("# who when\n1 2\n", "header '# who when' names no time"),
        ("#DIV/0!, 209\n1, 22\n", "time in line 1 is '#DIV/0!'"),
        ("A title\n, 209\n1, 22\n", "time in line 2 is blank"),
        ("1,2,3\n", "3 columns of numbers"),
        ("", "no rows of numbers"),
        ("PK\3\4\0\0\0", "not text"),
    ],
)
def test_a_bad_table_names_the_file_the_line_and_the_cause(tmp_path, content, message):
    with pytest.raises(sv.DataError, match=rf"spikes\.csv.*{message}"):
        load(tmp_path, content)


def test_tables_can_be_splits_and_be_compressed(tmp_path):
    load(tmp_path, gzip.compress(b"t_us,unit,label\n5,9,3\n"), "mine_test.csv.gz")
    train = load(tmp_path, "t_us,unit,label\n5,2,1\n", "mine_train.csv")
    assert (train.splits, train.n_channels, train.sibling("test").labels.tolist()) == (("train", "test"), 10, [3])
    assert sv.load(tmp_path).fingerprint == train.fingerprint


def test_a_table_of_camera_events(tmp_path):
    data = load(tmp_path, "t (µs),x,y,p\n1,3,0,-1\n2,0,1,1\n")
    assert (data.sensor_shape, spikes(data)) == ((4, 2, 2), [([0.001, 0.002], [3, 8 + 4])])


ROW = st.tuples(st.floats(0, 1e6), st.integers(0, 99), st.integers(0, 12))


@given(st.lists(ROW, min_size=1, max_size=20), st.sampled_from(",;\t"))
def test_a_frame_and_its_csv_hold_exactly_the_rows(tmp_path, rows, delimiter):
    frame = pd.DataFrame(rows, columns=["time_ms", "channel", "sample"]).assign(label=lambda f: f["sample"] % 3)
    ids = sorted(set(frame["sample"]))
    text = frame.to_csv(sep=delimiter, float_format="%.17e" if delimiter == ";" else None)
    for data in (sv.load(frame), sv.load(frame.set_index("sample")), load(tmp_path, text)):
        found = [(t, c, i) for i, row in zip(ids, spikes(data), strict=True) for t, c in zip(*row, strict=True)]
        assert (sorted(found), data.labels.tolist()) == (sorted(rows), [i % 3 for i in ids])


def test_pandas_own_types():
    times = pd.to_timedelta([1.5, 0.25], unit="ms")
    frame = pd.DataFrame({"time": times, "unit": pd.array([1, 2], "Int64"), "label": pd.Categorical(["NA", "NA"])})
    assert (spikes(sv.load(frame)), sv.load(frame).class_names) == ([([0.25, 1.5], [2, 1])], ["NA"])
    with pytest.raises(sv.DataError, match="time in row 0"):
        sv.load(frame.assign(time=np.datetime64("2026-01-01")), time_unit="s")


def test_names_that_look_like_one_number_stay_apart(tmp_path):
    data = load(tmp_path, "t_ms,channel,sample,label\n1,0,1.1,True\n1,0,1.10,NA\n")
    assert (data.ids.tolist(), data.class_names) == (["1.1", "1.10"], ["NA", "True"])
