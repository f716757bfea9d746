import threading
import time
from types import SimpleNamespace

import pytest

import spikeviz as sv
from spikeviz.training import gate, manager
from spikeviz.training.folder import RunFolder
from spikeviz.training.gate import Line
from spikeviz.training.limits import Limits, estimated_seconds

ENDLESS = sv.Config.of(hidden=32, epochs=10_000)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def runs(toy):
    runs = manager.RunManager()
    runs.line, started = Line(1), []

    def begin(owner, config=ENDLESS, paused=False, **limits):
        folder = RunFolder.named_for("fast", owner)
        started.append(runs.start(owner, toy, config, folder, Limits(at_once=1, **limits), paused=paused))
        return started[-1]

    runs.begin = begin
    yield runs
    for run in started:
        run.stop()
    assert all(run.ended(60) for run in started) and not runs.line.gates


def test_runs_wait_in_the_order_of_asking_and_know_their_place(runs, monkeypatch):
    monkeypatch.setattr(manager, "MAX_ACTIVE", 4)
    ada, bob, cem, dee = map(runs.begin, ("ada", "bob", "cem", "dee"))
    until(lambda: ada.steps)
    assert [(run.status, run.describe()) for run in (bob, dee)] == [
        ("queued", "next in line"),
        ("queued", "number 3 in line"),
    ]
    for owner, message in (("bob", "already have a run"), ("eve", "queue is full")):
        with pytest.raises(sv.TrainingError, match=message):
            runs.begin(owner)
    cem.stop()
    assert (cem.wait().status, cem.has_model, cem.path.exists(), dee.place) == ("stopped", False, False, 2)
    ada.pause()
    until(lambda: bob.steps)
    steps = ada.steps
    ada.step()
    until(lambda: ada.steps > steps)
    ada.resume()
    until(lambda: ada.status == "queued")
    assert (ada.place, dee.place, dee.steps, runs.latest("ada"), runs.latest("eve")) == (2, 1, 0, ada, None)


def test_a_long_run_cannot_keep_a_short_one_waiting(runs):
    runs.line.turn_seconds = 0.05
    long, short = runs.begin("ada"), runs.begin("bob", sv.Config.of(hidden=32, epochs=2))
    assert short.wait(60).status == "done" and long.active


@pytest.mark.parametrize("paused", [False, True])
def test_an_abandoned_run_ends_and_is_then_forgotten(runs, paused):
    before, run = set(threading.enumerate()), runs.begin("ada", idle_minutes=0.02, paused=paused)
    runs.count_page("ada", 1)
    assert run.ended(60)
    assert run.status == "stopped" and "gone for 0.02 min" in run.notice
    runs.forget_idle()
    assert runs.latest("ada") is run
    runs.count_page("ada", -1)
    assert runs.latest("ada") is None
    until(lambda: not [one for one in set(threading.enumerate()) - before if one.name == "spikeviz-run"])


def test_a_run_whose_page_is_there_goes_on(runs, monkeypatch):
    now = [0]
    monkeypatch.setattr(gate, "time", SimpleNamespace(monotonic=lambda: now[0]))
    run = runs.begin("ada")
    for _ in range(3):
        now[0] += 200
        runs.touch("ada")
        until(lambda steps=run.steps: run.steps > steps + 1)
    now[0] += 301
    assert run.wait(60).status == "stopped"


def test_a_run_that_takes_twice_its_limit_is_stopped(runs):
    run = runs.begin("ada", minutes=0.005)
    assert run.wait(60).status == "stopped" and "this server's limit" in run.notice


def test_settings_past_a_limit_are_refused_with_the_estimate(monkeypatch):
    data = sv.load("demo")
    for preset in ("fast", "best", "lif", "spyx", "slayer", "odesa"):
        Limits().check(sv.Config.of(preset), data)
    for settings, message in (
        ({"epochs": 10_000}, r"about [\d,]+ min, and this server's limit is 15"),
        ({"preset": "odesa", "hidden": 500, "epochs": 100}, "min"),
        ({"hidden": 8192, "epochs": 1}, r"about [\d.]+ GiB, and the limit is 1\."),
    ):
        with pytest.raises(sv.SettingsError, match=message):
            Limits().check(sv.Config.of(**settings), data)
    short, long = (estimated_seconds(sv.Config.of(epochs=n).fitted_to(data), data) for n in (1, 7))
    assert long == pytest.approx(7 * short)
    monkeypatch.setenv("SPIKEVIZ_RUN_MINUTES", "2.5")
    assert Limits.of_server() == Limits(minutes=2.5)
    monkeypatch.setenv("SPIKEVIZ_RUN_GIB", "nan")
    with pytest.raises(sv.SettingsError, match="SPIKEVIZ_RUN_GIB"):
        Limits.of_server()
