import base64
import os

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.browser import go_to, panel_serve, press, wait_for_points
from tests.files import write_camera, write_sound, write_zip

DROP = """(zone, [name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))], name));
  zone.dispatchEvent(new DragEvent("drop", { dataTransfer }));
}"""


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    bare = {"SPIKEVIZ_HOME": str(tmp_path_factory.mktemp("bare")), "SPIKEVIZ_UPLOAD_MB": "6"}
    with panel_serve(env=os.environ | bare) as address:
        yield address


def drop(page, name, content):
    page.locator(".zone:visible").evaluate(DROP, [name, base64.b64encode(content).decode()])


def test_a_first_visit_is_complete_and_the_microphone_is_heard(visit, address, tmp_path):
    page = visit(address)
    wait_for_points(page, "“zero” (synthetic): one dot")
    go_to(page, "Train")
    wait_for_points(page, "Loss for each batch", 1000)
    go_to(page, "Inspect")
    wait_for_points(page, "Integral:")
    go_to(page, "Speak")
    expect(page.get_by_text("a synthetic voice")).to_be_visible()

    press(page, "Record a word")
    expect(page.get_by_role("alert").filter(has_text="The microphone was refused")).to_be_visible()
    drop(page, "quiet.wav", write_sound(tmp_path / "quiet.wav", np.zeros(9000)).read_bytes())
    expect(page.get_by_text("No word can be heard in quiet.wav")).to_be_visible()
    expect(page.get_by_text("It hears “")).to_have_count(0)

    page.context.grant_permissions(["microphone"])
    press(page, "Record a word")
    expect(page.get_by_role("button", name="Listening")).to_be_visible()
    expect(page.get_by_text("of recording.wav")).to_be_visible()
    expect(page.get_by_text("It hears “seven”")).to_be_visible()
    wait_for_points(page, "Waveform", 1000)
    wait_for_points(page, "What the ear makes", 3000)
    press(page, "Look inside")
    expect(page.get_by_text("Unlabelled · recording.wav")).to_be_visible()


def test_uploads(visit, address, tmp_path):
    page = visit(address)
    picker = page.locator(".dropper input")
    (tmp_path / "big.csv").write_bytes(bytes(6_100_000))
    picker.set_input_files(tmp_path / "big.csv")
    expect(page.get_by_text("big.csv has 6.1 MB, and the limit for an upload is 6 MB")).to_be_visible()

    (tmp_path / "pieces.csv").write_text("".join(f"{i / 1000}, {i % 50}\n" for i in range(300_000)))
    picker.set_input_files(tmp_path / "pieces.csv")
    expect(page.get_by_text("In what unit are the times of pieces.csv?")).to_be_visible()
    press(page, "milliseconds")
    wait_for_points(page, "300,000 spikes")

    drop(page, "<b>digits.zip", write_zip(tmp_path / "x.zip", write_camera(tmp_path / "camera")).read_bytes())
    wait_for_points(page, "ON orange, OFF blue")
    # A message that overtakes a slider's change makes Panel handle both without the document's lock.
    page.locator(".noUi-handle").evaluate(
        """(handle, card) => {
          handle.dispatchEvent(new KeyboardEvent("keydown", { key: "Home" }));
          card.click();
        }""",
        page.locator(".gallery button").first.element_handle(),
    )
    wait_for_points(page, "0 to 7 ms: ON orange")
