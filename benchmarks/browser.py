"""Start servers and drive Chromium. The browser tests use this too.

Run by itself, it downloads a Chromium if the machine has none.
"""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Page, sync_playwright

APP = str(Path(__file__).parents[1] / "apps" / "explorer.py")

FIGURES = """
window.figures = () => [...Bokeh.index.all_views()].filter(
  (view) => view.model.type === "Figure" && view.el.checkVisibility({ visibilityProperty: true }));
window.figure = (text) => window.Bokeh?.index && figures().find((view) => view.model.title?.text.includes(text));
"""


def system_chromium() -> str | None:
    names = ("chromium", "chromium-browser", "google-chrome")
    return os.environ.get("SPIKEVIZ_CHROMIUM") or next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium(*flags: str) -> Iterator[Browser]:
    """The Chromium in SPIKEVIZ_CHROMIUM or on the PATH, or else Playwright's own."""
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=system_chromium(), args=flags) as browser,
    ):
        yield browser


def new_page(browser: Browser) -> Page:
    """A new visitor, with a laptop's screen. In its scripts, figure(text) finds a plot by its title."""
    page = browser.new_context(viewport={"width": 1366, "height": 768}).new_page()
    page.add_init_script(FIGURES)
    return page


@contextmanager
def server(command: Sequence[str], rest: Sequence[str] = (), started: Any = None, **options: Any) -> Iterator[str]:
    """Run `command --port N rest`, and give its address once it listens. `started` is called with the process."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([*command, "--port", str(port), *rest], **options) as process:
        try:
            if started:
                started(process)
            deadline = time.monotonic() + 120
            while not _listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command} did not start")
                time.sleep(0.02)
            yield f"http://localhost:{port}"
        finally:
            process.terminate()


def panel_serve(*data: str, **options: Any) -> Any:
    command = [sys.executable, "-m", "panel", "serve", APP, "--address", "127.0.0.1"]
    return server(command, ["--args", *data] if data else [], **options)


def press(page: Page, name: str) -> None:
    page.get_by_role("button", name=name, exact=True).last.click()


def go_to(page: Page, place: str) -> None:
    page.locator(".tabs").get_by_role("button", name=place).click()


def spot(page: Page, title: str, x: Any, y: Any) -> list[float]:
    """Where on the page a plot draws the point (x, y)."""
    script = """([title, x, y]) => {
      const view = figure(title), box = view.el.getBoundingClientRect();
      return [box.x + view.frame.x_scale.compute(x), box.y + view.frame.y_scale.compute(y)];
    }"""
    return page.evaluate(script, [title, x, y])


def drag(page: Page, title: str, start: tuple[float, float], end: tuple[float, float]) -> None:
    page.mouse.move(*spot(page, title, *start))
    page.mouse.down()
    page.mouse.move(*spot(page, title, *end), steps=4)
    page.mouse.up()


def nudge(page: Page, slider: str, key: str = "ArrowRight") -> None:
    """Press a key on the slider with this label."""
    page.locator(".bk-input-group:visible", has_text=slider).locator(".noUi-handle").press(key)


def wait_for_points(page: Page, title: str, least: int = 1) -> None:
    """Wait until the plot with this title has drawn at least `least` points."""
    script = """([title, least]) => {
      const view = figure(title);
      return view?.has_finished() && view.model.renderers.some((r) => r.data_source?.get_length() >= least);
    }"""
    page.wait_for_function(script, arg=[title, least], polling=50, timeout=60_000)


def _listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


if __name__ == "__main__" and not system_chromium():
    subprocess.run([sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"])
