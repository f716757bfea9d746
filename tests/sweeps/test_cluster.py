"""With a real scheduler and two worker processes, which have homes of their own and cannot open the data."""

import os
import signal
import subprocess
import sys
import time

import pytest
from distributed import Client, LocalCluster

import spikeviz as sv
from spikeviz.sweeps.shipping import Address, with_spikes
from tests.files import write_camera, write_toy

pytestmark = pytest.mark.slow


def until(condition):
    deadline = time.monotonic() + 180
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@pytest.fixture
def cluster(tmp_path):
    quiet = {"dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with LocalCluster(n_workers=0, **quiet) as scheduler, Client(scheduler, set_as_default=False) as client:
        flags = [scheduler.scheduler_address, "--nthreads", "1", "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
        workers = [
            subprocess.Popen(
                [sys.executable, "-m", "distributed.cli.dask_worker", *flags, "--local-directory", tmp_path / name],
                env=os.environ | {"SPIKEVIZ_HOME": str(tmp_path / name)},
                stderr=subprocess.DEVNULL,
            )
            for name in "ab"
        ]
        try:
            client.wait_for_workers(2, timeout=120)
            yield client
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_killed_workers_trial_runs_again_and_an_interrupted_sweep_resumes(cluster, tmp_path):
    data = sv.load(path := write_toy(tmp_path / "gone" / "toy.h5"))
    assert data.fingerprint and data.n_channels  # it is in memory from here on
    path.rename(moved := tmp_path / "elsewhere")
    options = {"seeds": 6, "hidden": 32, "epochs": 60, "out": tmp_path / "sweep", "progress": False}
    space = {"frozen": ["", "no such layer"]}

    def at_work(dask_worker):
        import os
        import threading

        training = any(thread.name == "spikeviz-run" for thread in threading.enumerate())
        return [(os.getpid(), int(task.key.split("-")[1])) for task in dask_worker.state.executing if training]

    sweep = sv.sweep(data, space, client=cluster, background=True, **options)
    until(lambda: (sweep.trials["status"] == "done").any())
    sweep.stop()
    assert sweep.wait().finished < 12
    until(lambda: not any(cluster.run(at_work).values()))
    before = {file: file.stat().st_mtime_ns for file in sweep.path.glob("trials/*/*")}

    again = sv.sweep(data, space, client=cluster.scheduler.address, resume=True, background=True, **options)
    busy = until(lambda: [one for each in cluster.run(at_work).values() for one in each if one[1] % 2 == 0])
    os.kill(busy[0][0], signal.SIGKILL)
    assert not again.wait(300).active and len(cluster.nthreads()) == 1
    assert (
        again.trials["status"].tolist() == ["done", "failed"] * 6 and "matches no parameter" in again.trials["error"][1]
    )
    assert before == {file: file.stat().st_mtime_ns for file in before}
    assert not any(cluster.run(lambda dask_worker: [n for n in dask_worker.plugins if "spikeviz" in n]).values())
    moved.rename(path)
    assert again.best.model.evaluate(again.best.validation).accuracy == again.ranking.trials["val_accuracy"][0] > 0.9


def test_a_worker_opens_the_very_same_samples_or_is_sent_them(tmp_path):
    write_toy(tmp_path / "x_valid.h5", 24, seed=2)
    for data in (
        sv.load(write_toy(tmp_path / "x_train.h5"))[[9, 2, 2]],
        sv.load(write_camera(tmp_path / "camera"))[3:],
    ):
        for found in (Address.of(data).open(), with_spikes(data)):
            assert (found.fingerprint, found.rows.tolist(), found.sensor_shape) == (
                data.fingerprint,
                data.rows.tolist(),
                data.sensor_shape,
            )
    data = sv.load(tmp_path / "x_train.h5")
    address, sent = Address.of(data), with_spikes(data)
    write_toy(tmp_path / "x_valid.h5", 20, seed=3)
    assert address.open() is None and len(sent.sibling("valid")) == 24
