"""A run outlives a kill, Ctrl-C, a full disk and a damaged checkpoint."""

import errno
import os
import shutil
import signal
import subprocess
import sys

import jax
import numpy as np
import pytest

import spikeviz as sv
from spikeviz.training import folder, worker
from spikeviz.training.past import past_runs
from tests.files import write_toy

SETTINGS = {"hidden": 32, "epochs": 8, "progress": False}
DOOMED = """
import glob, os, signal, sys, time, spikeviz as sv
from spikeviz.training import worker
data, out, how = sys.argv[1:]
worker.SAVE_SECONDS, fsync = 0, os.fsync

def die_in_a_save(descriptor):
    if glob.glob(f"{out}/checkpoints/000000017.npz") and glob.glob(f"{out}/checkpoints/.*"):
        os.truncate(descriptor, 1000)
        os.kill(os.getpid(), signal.SIGKILL)
    fsync(descriptor)

def die(run, metrics):
    if metrics["step"] == 24 and how != "save":
        os.kill(os.getpid(), getattr(signal, how))
        while not run._gate.stopped: time.sleep(0.01)

os.fsync = die_in_a_save if how == "save" else fsync
signal.signal(signal.SIGINT, signal.default_int_handler)
sv.train(sv.load(data), out=out, hidden=32, epochs=8, callbacks=[die], log_every=1, progress=False)
"""


def ends_as(run, path, toy):
    resumed = sv.train(toy, out=path, resume=True, progress=False)
    jax.tree.map(np.testing.assert_array_equal, sv.load_model(path).params, run.model.params)
    assert resumed.history.drop(columns="seconds").equals(run.history.drop(columns="seconds"))
    assert sv.load_run(path).status == "done" and not list(path.rglob("*.partial"))
    return resumed


def test_killed_and_interrupted_runs_that_share_a_new_cache_resume_exactly(run, toy, toy_folder, tmp_path):
    expected = {"SIGKILL": ("unfinished", 23), "save": ("unfinished", 17), "SIGINT": ("stopped", 24)}
    env = os.environ | {"SPIKEVIZ_HOME": str(tmp_path / "home")}
    doomed = {
        how: subprocess.Popen(
            [sys.executable, "-c", DOOMED, toy_folder, tmp_path / how, how], env=env, stderr=subprocess.PIPE
        )
        for how in expected
    }
    for how, process in doomed.items():
        said = process.communicate(timeout=300)[1].decode()
        assert process.returncode == -(signal.SIGINT if how == "SIGINT" else signal.SIGKILL), said
        saved = sv.load_run(tmp_path / how)
        assert (saved.status, saved.steps, saved.notice) == (*expected[how], "")
        assert bool(list(saved.path.rglob("*.partial"))) == (how == "save")
        ends_as(run, saved.path, toy)


@pytest.mark.parametrize("room", [0, 1, 2, 3, 6, 7, 20, 21, 22])
def test_a_full_disk_fails_the_run_and_loses_nothing_that_was_saved(run, toy, tmp_path, monkeypatch, room):
    writes, fsync = iter(range(room)), os.fsync

    def full(descriptor):
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(descriptor)

    with monkeypatch.context() as patch, pytest.raises(sv.StorageError, match="No space left"):
        patch.setattr(os, "fsync", full)
        sv.train(toy, out=tmp_path / "run", **SETTINGS)
    assert not list(tmp_path.rglob("*.partial"))
    sv.train(toy, out=tmp_path / "run", resume=True, **SETTINGS)
    ends_as(run, tmp_path / "run", toy)


@pytest.mark.parametrize("damage", ["cut", "flipped", "empty"])
def test_a_damaged_checkpoint_falls_back_to_the_one_before_and_says_so(run, toy, tmp_path, caplog, damage):
    path = shutil.copytree(run.path, tmp_path / "run")
    content = bytearray((last := sorted(path.glob("checkpoints/*"))[-1]).read_bytes())
    content[len(content) // 2] ^= 1
    last.write_bytes({"cut": content[:-100], "flipped": content, "empty": b""}[damage])
    saved = sv.load_run(path)
    assert (saved.status, saved.steps, len(saved.history)) == (
        "unfinished",
        49,
        7,
    ) and "after 49 batches" in saved.notice
    jax.tree.map(np.testing.assert_array_equal, sv.load_model(path).params, run.model_at(49).params)
    assert caplog.messages == [saved.notice] * 2 and last.name in saved.notice
    assert sv.analysis.through_training(saved, toy[0]).steps[-1] == 49
    assert ends_as(run, path, toy).notice == saved.notice


def test_a_long_run_keeps_a_bounded_spread_of_checkpoints(toy, monkeypatch):
    monkeypatch.setattr(worker, "SAVE_SECONDS", 0)
    most = []
    run = sv.train(toy[:80], callbacks=[lambda run, _: most.append(len(run.checkpoints))], **SETTINGS | {"epochs": 60})
    steps = run.checkpoints
    assert max(most) == len(steps) == folder.MOST_CHECKPOINTS and (steps[0], steps[-2:]) == (
        0,
        [run.steps - 1, run.steps],
    )
    assert np.diff(steps).max() <= run.steps / 6 and not any(step % run.log.steps_per_epoch for step in steps[:-2])


def test_a_run_from_before_pruning_keeps_all_its_checkpoints(toy, tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "MOST_CHECKPOINTS", None)
    first = sv.train(toy[:40], callbacks=[lambda run, _: run.stop()], **SETTINGS | {"epochs": 20})
    monkeypatch.undo()
    assert len(sv.train(toy[:40], out=first.path, resume=True, progress=False).checkpoints) == 21


def test_resuming_with_other_data_says_what_differs(run, toy, tmp_path):
    path = shutil.copytree(run.path, tmp_path / "run")
    with pytest.raises(sv.DataError, match="for training: their number was 200, not 100"):
        sv.train(toy[:120], out=path, resume=True, progress=False)
    with pytest.raises(sv.DataError, match=r"the data was .*toy.*, not .*other\.h5"):
        sv.train(sv.load(write_toy(tmp_path / "other.h5", seed=5)), out=path, resume=True, progress=False)
    shutil.rmtree(path / "checkpoints")
    with pytest.raises(sv.StorageError, match="no checkpoint"):
        sv.train(toy, out=path, resume=True, progress=False)
    with pytest.raises(sv.StorageError, match="There is no"):
        sv.train(toy, out=tmp_path / "mistyped", resume=True, progress=False)


def test_runs_are_listed_wherever_they_were_saved(home, toy, tmp_path):
    paths = [sv.train(toy, out=out, **SETTINGS | {"epochs": 1}).path for out in (None, tmp_path / "a", tmp_path / "b")]
    shutil.rmtree(paths.pop())
    (home / "runs" / "junk").mkdir()
    assert {one.path for one in past_runs(None)} == set(paths) and not past_runs("someone's token")
