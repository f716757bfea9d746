import re
import sys

import pytest
from playwright.sync_api import expect

from benchmarks.browser import go_to, new_page, panel_serve, press, server, wait_for_points

pytestmark = pytest.mark.slow
KEEP_SOCKET = "window.WebSocket = class extends WebSocket { constructor(...a) { super(...a); window.socket = this; } }"


def test_two_visitors_take_turns_and_each_returns_to_their_own_run(visit, toy_folder, monkeypatch):
    monkeypatch.setenv("SPIKEVIZ_RUNS_AT_ONCE", "1")
    with panel_serve(str(toy_folder)) as address:
        ada = visit(f"{address}/explorer?view=Train&epochs=9000&hidden=32", KEEP_SOCKET)
        bob = visit(f"{address}/explorer?view=Train&epochs=10000&hidden=4000")
        expect(bob.get_by_text("this server's limit is 15")).to_be_visible()
        bob.goto(f"{address}/explorer?view=Train&epochs=3&hidden=32")
        for page in (ada, bob):
            expect(page.get_by_text("Press Train to learn")).to_be_visible()
        press(ada, "Train")
        expect(ada.get_by_text("Running:")).to_be_visible()
        expect(bob.get_by_role("button", name="Stop")).to_be_disabled()
        press(bob, "Train")
        expect(bob.get_by_text("Queued: next in line")).to_be_visible()
        press(ada, "Pause")
        expect(bob.get_by_text("Done: epoch 3 of 3")).to_be_visible()

        with ada.expect_navigation(url=re.compile("epochs=9000")), ada.expect_event("load"):
            ada.evaluate("socket.close()")
        expect(ada.get_by_text(re.compile("Paused: epoch .* of 9000"))).to_be_visible()
        press(ada, "Stop")
        expect(ada.get_by_text("Stopped:")).to_be_visible()

        press(bob, "Train")
        runs = bob.locator("select:visible", has_text="fast · toy")
        expect(runs.locator("option")).to_have_text([re.compile(r"^\d+% · fast · toy")] * 2)
        go_to(bob, "Inspect")
        runs.select_option(index=1)
        wait_for_points(bob, "click a cell")
        expect(bob.get_by_text("Done: epoch 3 of 3")).to_be_visible()


def test_another_name_for_this_machine_does_not_get_the_hosts_page(browser, toy_folder):
    with server([sys.executable, "-m", "spikeviz", "explore", str(toy_folder), "--no-browser"]) as address:
        stranger, host = new_page(browser), new_page(browser)
        stranger.goto(address.replace("localhost", "rebound.localhost"))
        host.goto(address)
        expect(host.get_by_placeholder("Or type a path")).to_be_visible()
        wait_for_points(host, "one dot for each")
        expect(stranger.get_by_placeholder("Or type a path")).to_have_count(0)
        stranger.context.close(), host.context.close()
