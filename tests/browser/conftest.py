import os
from urllib.parse import urlparse

import numpy as np
import pytest
import soundfile
from playwright.sync_api import Error, expect

from benchmarks.browser import chromium, new_page
from spikeviz.ui.speak_view import EXAMPLE
from tests.files import write_sound

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """Its microphone hears "seven" again and again."""
    wave, rate = soundfile.read(EXAMPLE)
    spoken = write_sound(tmp_path_factory.mktemp("microphone") / "seven.wav", np.pad(wave, rate // 4), rate)
    try:
        with chromium("--use-fake-device-for-media-stream", f"--use-file-for-fake-audio-capture={spoken}") as browser:
            yield browser
    except Error as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"Chromium did not start: {error.message.splitlines()[0]}")


@pytest.fixture
def visit(browser):
    """Open a page as a new visitor. A console error, a dialog or an outside request fails the test."""
    pages, faults = [], []

    def refuse(route):
        faults.append(f"outside request: {route.request.url}")
        route.abort()

    def open_page(address, script=""):
        pages.append(page := new_page(browser))
        page.add_init_script(script)
        page.set_default_timeout(60_000)
        page.route(lambda url: url.startswith("http") and urlparse(url).hostname != "localhost", refuse)
        page.on("console", lambda line: line.type == "error" and faults.append(f"{line.text} {line.location['url']}"))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append("a name ran as a script"), dialog.dismiss()))
        page.goto(address)
        return page

    yield open_page
    found = faults[:]  # the server is gone by now, and closing the page may add complaints about that
    for page in pages:
        page.context.close()
    assert found == []
