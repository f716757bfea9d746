import subprocess
import sys
import time

import jax
import numpy as np
import pytest

import spikeviz as sv
from spikeviz.data.binning import DT_CHOICES_MS
from tests.files import write_toy

SMALL = {"hidden": 32, "progress": False}


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def same_weights(a, b):
    return jax.tree.all(jax.tree.map(np.array_equal, a.params, b.params))


def test_a_run_learns_and_reports_each_epoch(run):
    history = run.history
    assert (run.status, history["epoch"].tolist(), len(run.batches)) == ("done", list(range(1, 9)), 8 * 7)
    assert history["loss"].iloc[-1] < history["loss"].iloc[0] / 2
    assert history["val_accuracy"].iloc[-1] == run.model.evaluate(run.validation).accuracy > 0.9
    assert (history[["seconds", "rate_hz"]] > 0).all().all()


def test_the_same_seed_gives_the_same_run(run, toy):
    assert same_weights(sv.train(toy, epochs=8, **SMALL).model, run.model)
    assert not same_weights(sv.train(toy, epochs=8, seed=1, **SMALL).model, run.model)


def test_the_test_split_is_not_needed(tmp_path):
    write_toy(tmp_path / "x_train.h5", 48)
    (tmp_path / "x_test.h5").write_text("not even HDF5")
    assert sv.train(sv.load(tmp_path, n_channels=40), epochs=1, **SMALL).status == "done"


def test_pause_step_resume_and_stop(toy):
    run = sv.train(toy, epochs=10_000, background=True, **SMALL)
    until(lambda: run.steps)
    run.pause()
    until(lambda: run.status == "paused")
    steps, snapshot = run.steps, run.model
    run.step()
    until(lambda: run.steps > steps and run.status == "paused")
    assert run.wait(0.2).steps == steps + 1
    assert not same_weights(run.model, snapshot)
    with pytest.raises(sv.TrainingError, match="paused"):
        run.wait()
    run.resume()
    until(lambda: run.steps > steps + 3)
    run.stop()
    saved = sv.load_run(run.wait().path)
    assert (run.status, saved.status, saved.steps) == ("stopped", "stopped", run.steps)
    assert same_weights(saved.model, run.model)


def test_a_saved_run_opens_whole(run):
    saved = sv.load_run(run.path)
    assert saved.history.equals(run.history) and saved.batches.equals(run.batches)
    assert (saved.config, saved.status, saved.validation.fingerprint) == (
        run.config,
        "done",
        run.validation.fingerprint,
    )
    assert same_weights(saved.model, run.model)


def test_a_resumed_run_ends_where_an_unbroken_one_does(run, toy, tmp_path):
    broken = sv.Run.start(toy, sv.Config.of(hidden=32, epochs=8), tmp_path / "run", paused=True)
    for _ in range(10):
        broken.step()
    until(lambda: broken.steps == 10)
    with pytest.raises(sv.StorageError, match="Another run"):
        sv.train(toy, out=broken.path, resume=True, progress=False)
    broken.stop()
    broken.wait()
    with pytest.raises(sv.SettingsError, match="seed was 0, not 1"):
        sv.train(toy, out=broken.path, resume=True, seed=1, progress=False)
    with pytest.raises(sv.DataError, match="other samples"):
        sv.train(toy[:100], out=broken.path, resume=True, progress=False)
    resumed = sv.train(toy, out=broken.path, resume=True, progress=False)
    assert same_weights(resumed.model, run.model)
    assert resumed.history.drop(columns="seconds").equals(run.history.drop(columns="seconds"))


def test_a_run_never_overwrites(run, toy):
    before = (run.path / "history.json").read_bytes()
    with pytest.raises(sv.StorageError, match="never overwrites"):
        sv.train(toy, out=run.path, **SMALL)
    assert (run.path / "history.json").read_bytes() == before


@pytest.mark.parametrize("size", [240, 20])
def test_a_nan_stops_the_run_and_keeps_the_last_good_weights(toy, size):
    with pytest.raises(sv.TrainingError, match="learning_rate") as error:
        sv.train(toy[:size], learning_rate=1e38, schedule="constant", epochs=1, **SMALL)
    run = error.value.run
    saved = sv.load_run(run.path)
    assert (run.status, saved.status, saved.steps) == ("failed", "failed", run.steps)
    assert same_weights(saved.model, run.model)
    assert np.isfinite(saved.model.evaluate(toy).loss)


def test_python_exits_cleanly_with_a_run_going(toy_folder, tmp_path):
    code = f"""
import time, spikeviz as sv
run = sv.train(sv.load({str(toy_folder)!r}), epochs=10000, background=True, out={str(tmp_path / "run")!r})
while run.steps < 3: time.sleep(0.01)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    assert sv.load_run(tmp_path / "run").status == "stopped"


def test_the_rate_penalty_moves_firing_into_its_band(run, toy):
    quiet = sv.train(toy, epochs=8, rate_penalty=0.1, rate_min_hz=0, rate_max_hz=1, **SMALL)
    assert quiet.history["rate_hz"].iloc[-1] < run.history["rate_hz"].iloc[-1] / 2


@pytest.mark.parametrize(
    "settings",
    [
        {"neuron": "lif", "surrogate": "superspike", "loss": "max", "recurrent": False},
        {"neuron": "cuba", "surrogate": "boxcar", "loss": "integral", "hidden": (24, 16)},
        {"hidden": (24, 24, 24)},
    ],
)
def test_other_networks_learn(toy, settings):
    assert sv.train(toy, epochs=20, **SMALL | settings).history["val_accuracy"].iloc[-1] > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["fast", "lif", "spyx"])
@pytest.mark.parametrize("dt_ms", DT_CHOICES_MS)
def test_every_preset_is_stable_at_every_step_that_the_form_offers(toy, preset, dt_ms):
    run = sv.train(toy, preset, dt_ms=dt_ms, epochs=1, progress=False)
    assert np.isfinite(run.history.to_numpy(float)).all()
    assert np.abs(run.model.record(toy[0]).layers[0].membrane).max() < 1e5
