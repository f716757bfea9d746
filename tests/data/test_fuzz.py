"""Whatever a file holds, it reads as valid spikes or raises one of spikeviz's own errors."""

import gzip
import io
import os
import zipfile

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import spikeviz as sv
from tests.data.test_tables import CLEAN, SEMICOLONS
from tests.files import vowel, write_camera, write_sound, write_zip

pytestmark = pytest.mark.filterwarnings("error")
fuzz = settings(max_examples=int(os.environ.get("SPIKEVIZ_FUZZ_EXAMPLES", 100)))

TOKENS = [*',;\t| "#\n\r.-+e0', "\0", "\ufeff", "nan", "inf", "1e999", "9" * 25, "time", "_s", "x", "y", "p", "²", "٣"]
TOKENS += ["True", "sample", "label", "channel", "1,000", "\x85", "\x1c"]
PIECES = st.binary(max_size=4) | st.sampled_from([token.encode() for token in TOKENS] + [b"\xff" * 4])
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 6) | st.none(), PIECES), min_size=1, max_size=5)


def mutated(content, edits):
    """Each edit replaces some bytes with others, or overwrites as many as it has."""
    for where, dropped, piece in edits:
        at = int(where * len(content))
        content = content[:at] + piece + content[at + (len(piece) if dropped is None else dropped) :]
    return content


def read(path, content, **options):
    path.write_bytes(content)
    try:
        data = sv.load(path, **options)
        samples = list(data)
    except sv.SpikevizError as error:
        assert path.stem in str(error)
        return
    assert sv.analysis.summarize(data).spikes == sum(len(sample.channels) for sample in samples)
    for sample in samples:
        assert np.isfinite(sample.times_ms).all() and (np.diff(sample.times_ms, prepend=0) >= 0).all()
        assert ((sample.channels >= 0) & (sample.channels < data.n_channels)).all()


@fuzz
@given(st.sampled_from([CLEAN, SEMICOLONS, "0 1\n2 3\n", "t,x,y,p\n1,2,3,1\n4,5,6,0\n"]), EDITS)
def test_tables(tmp_path, text, edits):
    read(tmp_path / "fuzzed.csv", mutated(text.encode(), edits), time_unit="ms")


@fuzz
@given(st.lists(st.binary(min_size=5, max_size=5)), st.binary(max_size=1))
def test_camera_events(tmp_path, events, rest):
    read(tmp_path / "fuzzed.bs2", b"".join(events) + rest)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    return {
        "fuzzed.zip": write_zip(folder / "x.zip", write_camera(folder / "camera", 1, ["Train"])).read_bytes(),
        "fuzzed.csv.gz": gzip.compress(CLEAN.encode(), mtime=0),
        "fuzzed.wav": write_sound(folder / "x.wav", vowel(seconds=0.002)).read_bytes(),
    }


@fuzz
@given(st.sampled_from(["fuzzed.zip", "fuzzed.csv.gz", "fuzzed.wav"]), EDITS)
def test_archives_and_sound(tmp_path, originals, name, edits):
    read(tmp_path / name, mutated(originals[name], edits))


PARTS = ["Train", "test", "0", "a.bin", "b.csv", "c.zip", "d.h5", ".", "..", "", "C:", "\\", "é" * 200, "__MACOSX"]


@fuzz
@given(st.lists(st.lists(st.sampled_from(PARTS), min_size=1, max_size=4).map("/".join), max_size=4, unique=True))
@example(["a.bin", "Train/a.bin"])
def test_the_names_in_a_zip(home, tmp_path, names):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(zipfile.ZipInfo(name), b"12345")
    read(tmp_path / "fuzzed.zip", content.getvalue())
    assert {path.name for path in tmp_path.iterdir()} <= {"fuzzed.zip", "home"}
    assert all(path.is_dir() for path in home.glob("cache/unpacked/*"))
