import json
import re
import socket
import subprocess
import sys

import numpy as np
import pytest
import soundfile

import spikeviz as sv
from spikeviz.cli import main
from spikeviz.ui.speak_view import EXAMPLE
from tests.files import vowel, write_h5, write_sound


@pytest.fixture
def cli(capsys):
    def call(*arguments):
        code = main([str(argument) for argument in arguments])
        return code, *capsys.readouterr()

    return call


def test_info(cli, toy_folder):
    summary = json.loads(cli("info", toy_folder, "--split", "test", "--json")[1])
    assert [summary[key] for key in ("samples", "spikes", "channels", "classes", "speakers")] == [70, 21_000, 40, 4, 6]
    assert "72,000 on 40 channels" in cli("info", toy_folder)[1]


def test_info_counts_empty_samples_and_keeps_names_as_text(cli, tmp_path):
    out = cli("info", write_h5(tmp_path / "x.h5", [[], [0.5]], [[], [1]], names=["\x1b[2Jfünf"]))[1]
    assert "of which 1 are empty" in out and "median 500 ms" in out
    assert "\x1b" not in out and "fünf" in out


def test_train_then_evaluate(cli, toy_folder, tmp_path):
    flags = ["--epochs", 2, "--hidden", "16,8", "--dt-ms", 20, "--validation", "none", "--no-recurrent"]
    code, out, _ = cli("train", toy_folder, "--preset", "lif", "--out", tmp_path / "run", "--json", *flags)
    config = sv.load_run(tmp_path / "run").config
    assert (code, len(json.loads(out)["epoch_seconds"])) == (0, 2)
    assert (config.neuron, config.hidden, config.dt_ms, config.recurrent) == ("cuba", (16, 8), 20, False)
    score = json.loads(cli("evaluate", tmp_path / "run", toy_folder, "--json")[1])
    expected = sv.load_model(tmp_path / "run").evaluate(sv.load(toy_folder, "test")).accuracy
    assert (score["split"], score["samples"], score["accuracy"]) == ("test", 70, expected)
    assert "trained on all of them" in cli("evaluate", tmp_path / "run", toy_folder, "--split", "train")[1]
    assert "Saved in" in cli("train", toy_folder, "--out", tmp_path / "run", "--resume")[1]


def test_bad_input_prints_one_message_and_fails(cli, toy_folder, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, message in [
            (["info", tmp_path / "gone.h5", "--json"], "no file or folder"),
            (["train", toy_folder, "--epochs", "many", "--out", tmp_path / "run"], "epochs='many'"),
            (["train", toy_folder, "--dt-ms", "0.001", "--out", tmp_path / "run"], "milliseconds"),
            (["evaluate", tmp_path, toy_folder], "not a run"),
            (["explore", tmp_path / "gone"], "no file or folder"),
            (["explore", toy_folder, "--port", taken.getsockname()[1]], "Cannot listen"),
        ]:
            code, out, err = cli(*arguments)
            assert (code, out, err.count("\n")) == (1, "", 1)
            assert message in err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("", {"jax", "panel", "numpy"}),
        ("sv.rasterize(data := sv.load(path)); sv.analysis.summarize(data)", {"jax", "panel"}),
        ("sv.plots.raster(sv.load(path)[0]); sv.explore(sv.load(path)).__panel__().get_root()", {"jax"}),
    ],
)
def test_nothing_heavy_loads_before_it_is_needed(toy_folder, code, absent):
    script = f"import sys, spikeviz as sv\npath = {str(toy_folder)!r}\n{code}\nprint(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not absent & set(loaded.split())


def test_a_nan_says_where_the_last_good_weights_are(cli, toy_folder, tmp_path):
    code, out, err = cli("train", toy_folder, "--hidden", 32, "--learning-rate", 1e38, "--out", tmp_path, "--json")
    assert (code, out) == (1, "")
    assert "last good weights" in err and f"The run is in {tmp_path}" in err


def test_encode_then_predict(cli, tmp_path):
    for word in ("one", "two"):
        write_sound(tmp_path / "audio" / word / "a.wav", vowel())
    summary = json.loads(cli("encode", tmp_path / "audio", "--out", tmp_path / "x.h5", "--seed", 3, "--json")[1])
    assert [summary[key] for key in ("samples", "channels", "classes")] == [2, 700, 2]
    assert sv.load(tmp_path / "x.h5").fingerprint == sv.encode(tmp_path / "audio", seed=3).fingerprint
    assert "exists" in cli("encode", tmp_path / "audio", "--out", tmp_path / "x.h5")[2]
    late = write_sound(tmp_path / "late.wav", np.pad(soundfile.read(EXAMPLE)[0], (40_000, 0)), 22_050)
    result = json.loads(cli("predict", "pretrained", late, "--json")[1])
    assert (result["ids"], result["answers"], result["spikes"]["cropped"]) == (["late.wav"], ["seven"], 0)
    sv.load_model("pretrained").save(tmp_path / "mine.npz")
    whole, trimmed = (
        json.loads(cli("predict", tmp_path / "mine.npz", late, "--json", *flag)[1]) for flag in ([], ["--trim"])
    )
    assert whole["spikes"]["cropped"] > 1000 and trimmed == result
    assert "is unlabelled" in cli("evaluate", "pretrained", late)[2]


def test_a_table_needs_its_time_unit_and_its_run_remembers_it(cli, tmp_path):
    rows = [f"{t},{i % 2},{i},{i % 2}" for i in range(20) for t in range(0, 90, 9)]
    (table := tmp_path / "x.csv").write_text("\n".join(["time,channel,sample,label", *rows]))
    code, _, err = cli("info", table)
    assert code == 1 and "--time-unit" in err
    flags = ["--time-unit", "ms", "--n-channels", 4, "--hidden", 2, "--epochs", 1, "--out", tmp_path / "run"]
    assert cli("train", table, *flags)[0] == 0
    assert (sv.load_run(tmp_path / "run").validation[0].duration_ms, sv.load_model(tmp_path / "run").n_channels) == (
        81,
        4,
    )


def test_a_lone_test_split_is_not_trained_on_unasked(cli, tmp_path):
    write_h5(tmp_path / "x_test.h5", [[0]], [[0]])
    assert "'test' split" in cli("info", tmp_path)[1] and "no 'train' split" in cli("train", tmp_path)[2]


def test_a_report_is_one_file_that_keeps_names_as_text_and_never_scores_the_test_split_unasked(cli, toy, tmp_path):
    run, out = sv.train(toy, hidden=32, epochs=1, learning_rate=1e-6, progress=False), tmp_path / "run.html"
    assert cli("report", run.path, "--out", out)[0] == 0
    html = out.read_text()
    assert "40 samples of the &#39;validation&#39; split" in html and "test&#39; split" not in html
    assert "&lt;img src=x" in html and "<img src=x" not in html and "<script" not in html
    assert {link[:5] for link in re.findall(r'(?:src|href)="(.*?)"', html)} == {"data:"}
    assert "exists" in cli("report", run.path, "--out", out)[2] and out.read_text() == html
