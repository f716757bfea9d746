"""Serve a class, and see what it costs and what it leaves behind. It needs Linux.

python -m benchmarks.classroom DATA [--visitors 30] [--training 10] [--only load churn]
"""

import argparse
import subprocess
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, Page

from benchmarks.app import CLICK_TO_PAINT, DATA_PLOTS, INSPECT_PLOTS
from benchmarks.browser import chromium, go_to, new_page, panel_serve, press, wait_for_points
from benchmarks.report import report, scratch_home, train_file

SECONDS, EVERY_SECONDS, SESSION_SECONDS = 60, 10, 45
BROWSE = f"""([titles, seconds, every]) => {{
  const deep = (root) => [...root.querySelectorAll("*")].flatMap(
    (el) => [el, ...(el.shadowRoot ? deep(el.shadowRoot) : [])]);
  const gallery = deep(document).find((el) => el.matches(".gallery") && el.checkVisibility() && el.children.length > 4);
  const end = performance.now() + 1000 * seconds, times = [];
  window.browsed = (async () => {{
    for (;;) {{
      await new Promise((resolve) => setTimeout(resolve, 2000 * every * Math.random()));
      if (performance.now() > end) return times;
      const cards = gallery.querySelectorAll("button[aria-pressed=false]");
      times.push(await ({CLICK_TO_PAINT})(cards[times.length % cards.length], titles));
    }}
  }})();
}}"""


def usage(pid: int) -> tuple[float, int]:
    """Megabytes and threads."""
    status = dict(
        line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.count(":") == 1
    )
    return int(status["VmRSS"].split()[0]) * 1024 / 1e6, int(status["Threads"])


def arrive(browser: Browser, address: str, place: str = "Data") -> Page:
    page = new_page(browser)
    page.set_default_timeout(120_000)
    page.goto(address)
    wait_for_points(page, DATA_PLOTS[0])
    if place != "Data":
        go_to(page, place)
        wait_for_points(page, "click a cell" if place == "Inspect" else "Loss for each")
    return page


def start_and_stop(page: Page) -> None:
    press(page, "Train")
    page.get_by_text("Running:").wait_for()
    press(page, "Stop")
    page.get_by_text("Stopped:").wait_for()


def load(browser: Browser, address: str, pid: int, visitors: int, training: int) -> None:
    """Those who do not train choose a sample every `EVERY_SECONDS` on average: half in Data, and half in Inspect."""
    before, places = usage(pid)[0], ["Train"] * training + ["Data", "Inspect"] * visitors
    pages = [(place, arrive(browser, address, place)) for place in places[:visitors]]
    for _, page in pages[:training]:
        press(page, "Train")
    pages[0][1].get_by_text("Running:").wait_for()
    for place, page in pages[training:]:
        page.evaluate(BROWSE, [DATA_PLOTS if place == "Data" else INSPECT_PLOTS, SECONDS, EVERY_SECONDS])
    times = [ms for _, page in pages[training:] for ms in page.evaluate("browsed")]
    pages[training - 1][1].get_by_text("in line").wait_for(timeout=1000)  # fails if the queue ran dry
    report(f"Choosing a sample, the median of {len(times)}", np.median(times), "ms")
    report("  the 95th percentile", np.percentile(times, 95), "ms", at_most=1000)
    report("Memory for each further visitor", (usage(pid)[0] - before) / visitors, "MB", at_most=30)
    for _, page in reversed(pages):
        if page.get_by_role("button", name="Stop").is_enabled():
            press(page, "Stop")
        page.context.close()


def churn(browser: Browser, address: str, pid: int) -> None:
    time.sleep(SESSION_SECONDS)
    megabytes, threads = usage(pid)
    for i in range(100):
        page = arrive(browser, address, "Inspect" if i % 10 == 1 else "Data")
        for _ in range(5 * (i % 10 == 0)):
            start_and_stop(page)
        page.context.close()
    time.sleep(SESSION_SECONDS)
    for title, was, now, unit in zip(("Memory", "Threads"), (megabytes, threads), usage(pid), ("MB", ""), strict=True):
        report(f"{title} before", was, unit)
        report("  after 100 visits and 50 starts and stops", now, unit, at_most=round(1.2 * was))


def main(data: str, visitors: int, training: int, only: list[str]) -> None:
    data, pids = train_file(data), []
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        scratch_home(),
        chromium() as browser,
        panel_serve(data, started=lambda p: pids.append(p.pid), **quiet) as address,
    ):
        first = arrive(browser, address, "Inspect")  # the first visitor loads the data, JAX and the compiled code
        start_and_stop(first)
        first.context.close()
        if "churn" in only:
            churn(browser, address, pids[0])
        if "load" in only:
            load(browser, address, pids[0], visitors, training)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--visitors", type=int, default=30)
    parser.add_argument("--training", type=int, default=10)
    parser.add_argument("--only", nargs="+", choices=["load", "churn"], default=["load", "churn"])
    main(**vars(parser.parse_args()))
