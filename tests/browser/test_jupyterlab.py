import os
import sys

import nbformat
import pandas as pd
import pytest
from playwright.sync_api import expect

from benchmarks.browser import drag, press, server, spot, wait_for_points
from tests.browser.journeys import saved
from tests.files import write_camera

KERNEL_READY = "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus === 'idle'"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    private = {
        f"JUPYTER{name}_DIR": str(folder / name) for name in ("_CONFIG", "_RUNTIME", "LAB_SETTINGS", "LAB_WORKSPACES")
    }
    flags = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--IdentityProvider.token=test",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
        "--LabApp.expose_app_in_browser=True",
        "--log-level=ERROR",
    ]
    with server([sys.executable, "-m", "jupyterlab", *flags], cwd=folder, env=os.environ | private) as address:
        yield folder, address


@pytest.fixture
def notebook(lab, visit, toy_folder, request):
    """Open a new notebook, and give a function that runs code in its next cell."""
    folder, address = lab
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(metadata=kernel), folder / f"{request.node.name}.ipynb")
    page = visit(f"{address}/doc/tree/{request.node.name}.ipynb?token=test&reset")
    page.set_viewport_size({"width": 1600, "height": 1000})
    page.wait_for_function(KERNEL_READY)

    def execute(code):
        script = """async (code) => {
          const notebook = jupyterapp.shell.currentWidget.content;
          notebook.activeCellIndex = notebook.widgets.length - 1;
          notebook.activeCell.model.sharedModel.setSource(code);
          await jupyterapp.commands.execute("notebook:run-cell-and-insert-below");
        }"""
        page.evaluate(script, code)

    execute(f"import spikeviz as sv; data = sv.load({str(toy_folder)!r})")
    yield page, execute
    assert not page.get_by_text("Traceback").count()


def test_train_and_inspect(notebook):
    page, execute = notebook
    execute("run = sv.train(data, epochs=5000, background=True)")
    wait_for_points(page, "Loss for each batch", 300)
    execute("print('still', run.status)")
    expect(page.get_by_text("still running")).to_be_visible()
    press(page, "Stop")
    expect(page.get_by_text("Stopped:")).to_be_visible()

    execute("sv.ui.InspectView(run.model, data.sibling('test'))")
    expect(page.get_by_text("70 samples of the 'test' split")).to_be_visible()
    wait_for_points(page, "Integral:")
    page.locator(".gallery button").nth(2).click()
    expect(page.get_by_text("it answers “seven”")).to_be_visible()
    page.wait_for_function("figure('Integral:').model.renderers.at(-1).data_source.data.text[0] === 'seven'")

    page.get_by_role("button", name="What if?").scroll_into_view_if_needed()
    press(page, "What if?")
    wait_for_points(page, "Edited input: 300 spikes", 300)
    drag(page, "Edited input", (1, 29.4), (320, 19.6))
    expect(page.get_by_text("Edits: erase")).to_be_visible()
    assert len(pd.read_csv(saved(page, "Edited input", "CSV"))) < 150
    press(page, "Close")
    wait_for_points(page, "Hidden spikes:")
    page.mouse.click(*spot(page, "Hidden spikes:", 100, 20))
    wait_for_points(page, "Neuron 20: its potential")


def test_plots_and_the_explorer_show_with_no_network(notebook):
    page, execute = notebook
    execute("sv.plots.raster(data[1])")
    wait_for_points(page, "“one”: one dot", 300)
    execute("sv.explore(data)")
    wait_for_points(page, "“zero”: one dot", 300)
    press(page, "Train")
    expect(page.get_by_text("Done:")).to_be_visible()
    press(page, "Look inside")
    wait_for_points(page, "Integral:")


def test_a_panel_shows_after_outputs_are_cleared_and_the_page_is_reloaded(notebook):
    page, execute = notebook
    execute("sv.ui.TrainView(data)")
    expect(page.get_by_text("Press Train to learn")).to_be_visible()
    for command in ("notebook:clear-all-cell-outputs", "docmanager:save"):
        page.evaluate("async (command) => { await jupyterapp.commands.execute(command); }", command)
    page.reload()
    page.wait_for_function(KERNEL_READY)
    execute("sv.ui.DataView(data)")
    wait_for_points(page, "one dot for each", 300)


def test_the_microphone_and_a_cameras_slider(notebook, tmp_path):
    page, execute = notebook
    page.context.grant_permissions(["microphone"])
    execute("sv.ui.SpeakView()")
    expect(page.get_by_text("a synthetic voice")).to_be_visible()
    press(page, "Record a word")
    expect(page.get_by_text("of recording.wav")).to_be_visible()
    expect(page.get_by_text("It hears “seven”")).to_be_visible()

    execute(f"sv.plots.camera(sv.load({str(write_camera(tmp_path))!r})[0])")
    wait_for_points(page, "0 to 7 ms: ON orange")
    page.locator(".noUi-handle").press("ArrowRight")
    wait_for_points(page, "7 to 14 ms: ON orange")
