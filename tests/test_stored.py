"""What released versions stored still opens. The files in tests/stored are never written again."""

import shutil
from pathlib import Path

import pytest

import spikeviz as sv
from tests.files import spikes, write_awkward, write_camera
from tests.neurons import RisingThreshold

STORED = Path(__file__).parent / "stored"


def test_a_run_of_format_1_still_opens(toy):
    saved = sv.load_run(STORED / "run-v1")
    assert (saved.status, len(saved.history), saved.config.hidden) == ("done", 1, (8,))
    evaluation = saved.model.evaluate(toy.select(speaker=0))
    assert evaluation.loss == pytest.approx(saved.history["val_loss"].iloc[-1], rel=1e-3)
    assert saved.model.evaluate(toy).trained_on == 200


def test_a_run_of_format_1_finds_its_data_though_that_is_now_read_differently(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = sv.load(write_awkward(tmp_path / "awkward.h5"), time_unit="s")
    saved = sv.load_run(shutil.copytree(STORED / "run-v1-awkward", tmp_path / "run"))
    assert (data[0].channels.tolist(), saved.validation[0].channels.tolist()) == ([1, 2, 3, 0], [3, 2, 1, 0])
    assert saved.model.evaluate(saved.parts.train).trained_on == 6
    assert sv.train(data, out=saved.path, resume=True, progress=False).status == "done"


def test_a_run_of_format_2_still_opens(tmp_path, monkeypatch):
    monkeypatch.chdir(write_camera(tmp_path / "camera").parent)
    saved = sv.load_run(STORED / "run-v2")
    assert (saved.status, saved.config.shift_pixels) == ("done", 2)
    assert saved.model.evaluate(saved.validation).loss == pytest.approx(saved.history["val_loss"].iloc[-1], rel=1e-3)


def test_a_run_of_format_3_still_opens_with_its_own_neuron(toy):
    saved = sv.load_run(STORED / "run-v3", neuron=RisingThreshold)
    assert (saved.status, saved.config.sqrt_counts, saved.config.splice) == ("done", True, 0.5)
    evaluation = saved.model.evaluate(toy.select(speaker=0))
    assert evaluation.loss == pytest.approx(saved.history["val_loss"].iloc[-1], rel=1e-3)


@pytest.mark.parametrize("name", ["slayer", "odesa"])
def test_a_run_of_format_4_still_opens_and_resumes(toy, tmp_path, name):
    saved = sv.load_run(shutil.copytree(STORED / f"run-v4-{name}", tmp_path / "run"))
    for metric, value in saved.model.evaluate(toy.select(speaker=0)).metrics.items():
        assert value == pytest.approx(saved.history[f"val_{metric}"].iloc[-1], rel=0.02)
    assert (saved.status, sv.train(toy, out=saved.path, resume=True, progress=False).status) == ("stopped", "done")


def test_a_sweep_of_format_1_still_opens_and_resumes(toy, tmp_path):
    saved = sv.load_sweep(shutil.copytree(STORED / "sweep-v1", tmp_path / "sweep"))
    assert saved.trials["status"].tolist() == ["done", "failed"] and saved.best.config.validation_speakers == (2,)
    again = sv.sweep(
        toy, {"frozen": ["", "x"]}, folds=[2], hidden=4, epochs=1, out=saved.path, resume=True, progress=False
    )
    assert again.trials.equals(saved.trials)


def test_a_nir_export_of_format_1_still_opens(toy):
    evaluation = sv.load_model(STORED / "export-v1.nir").evaluate(toy)
    assert (evaluation.class_names, evaluation.trained_on) == (toy.class_names, 200) and evaluation.accuracy > 0.9


def test_a_dataset_of_format_1_still_opens():
    data = sv.load(STORED / "dataset-v1.h5")
    assert spikes(data) == [([0.1, 1 / 3, 1000.001, 1019.3], [5, 0, 7, 2]), ([], [])]
    assert (data[0].class_name, data[0].speaker, data.sensor_shape) == ("fünf", "Zoë", (2, 3, 2))
