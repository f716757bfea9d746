"""On all of SHD, from the folder in SPIKEVIZ_TEST_DATA."""

import re
from pathlib import Path

import h5py
import nbclient
import nbformat
import numpy as np
import pytest

import spikeviz as sv

ROOT = Path(__file__).parents[1]


@pytest.fixture
def shd_by_name(home, shd_folder):
    (home / "datasets").mkdir(parents=True)
    (home / "datasets" / "shd").symlink_to(shd_folder, target_is_directory=True)


def test_every_spike_is_binned_where_plain_numpy_puts_it(shd_folder):
    data = sv.load(shd_folder, "test")
    rasters = sv.rasterize(data, dt_ms=10, pool=5)
    with h5py.File(data.source.path) as file:
        for raster, seconds, units in zip(rasters, file["spikes/times"][:], file["spikes/units"][:], strict=True):
            cells = (seconds.astype(float) * 100).astype(int) * 140 + units // 5
            np.testing.assert_array_equal(raster.ravel(), np.bincount(cells, minlength=raster.size))


@pytest.mark.slow
def test_the_default_recipe_learns_shd(shd_folder):
    run = sv.train(sv.load(shd_folder), progress=False)
    assert run.model.evaluate(sv.load(shd_folder, "test")).accuracy > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_run(shd_by_name, path, tmp_path):
    notebook = nbformat.read(path, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    nbclient.execute(notebook, cwd=tmp_path, timeout=300)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("application/vnd.holoviews_exec.v0+json" in output.get("data", {}) for output in outputs)
    assert not [output.text for output in outputs if re.search("warning|error", output.get("text", ""), re.IGNORECASE)]


@pytest.mark.slow
@pytest.mark.parametrize("page", ["data", "training", "inspecting"])
def test_the_manuals_examples_run(shd_by_name, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text(), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})
