import itertools
import json

import h5py
import nir
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import spikeviz as sv
from spikeviz.cli import main


def written(path, nodes, edges=None):
    edges = list(itertools.pairwise(nodes)) if edges is None else edges
    nir.write(path, nir.NIRGraph(nodes, edges, {}, type_check=False))
    return path


def ends(inputs, outputs, **nodes):
    return {"in": nir.Input(np.array([inputs])), **nodes, "out": nir.Output(np.array([outputs]))}


def lif(size, tau=0.005):
    return nir.LIF(*(np.full(size, value) for value in (tau, 5.0, 0.0, 1.0)))


def sample_of(counts, dt_ms=1):
    return sv.load(counts, dt_ms=dt_ms)[0]


def plain(node, state, x, dt):
    """One Euler step of NIR's equations. `state` is changed in place."""
    kind = type(node).__name__
    if kind in ("Affine", "Linear"):
        return node.weight @ x + getattr(node, "bias", 0)
    if kind == "Delay":
        state.setdefault("past", []).insert(0, x)
        steps = np.round(node.delay / dt).astype(int)
        return np.array([state["past"][d][i] if d < len(state["past"]) else 0 for i, d in enumerate(steps)])
    v = state.get("v", getattr(node, "v_leak", 0))
    if kind.startswith("Cuba"):
        x = state["i"] = state.get("i", 0) + dt / node.tau_syn * (node.w_in * x - state.get("i", 0))
    if kind == "IF":
        v = v + node.r * x
    else:
        v = v + dt / (node.tau_mem if kind.startswith("Cuba") else node.tau) * (node.v_leak - v + node.r * x)
    if not hasattr(node, "v_threshold"):
        state["v"] = v
        return v
    state["nearest"] = min(state.get("nearest", 1), np.abs(v - node.v_threshold).min())
    state["v"] = np.where(v > node.v_threshold, node.v_reset, v)
    return 1.0 * (v > node.v_threshold)


@pytest.mark.parametrize("loop", ["none", "own", "delayed", "nested"])
def test_graphs_follow_nirs_equations(tmp_path, loop):
    @settings(max_examples=8)
    @given(st.integers(0, 2**32), st.sampled_from(["LIF", "CubaLIF", "IF"]))
    def check(seed, kind):
        rng = np.random.default_rng(seed)
        taus, (r, leak, threshold, reset) = (
            rng.uniform(0.002, 0.02, (2, 5)),
            rng.uniform([[1], [-0.2], [0.5], [-0.3]], [[3], [0.2], [1], [0.1]], (4, 5)),
        )
        layer = {
            "LIF": nir.LIF(taus[0], r, leak, threshold, reset),
            "CubaLIF": nir.CubaLIF(*taus, r, leak, threshold, reset, 2 * r),
            "IF": nir.IF(r, threshold, reset),
        }[kind]
        parts = {
            "wait": nir.Delay(np.array([0, 0.004, 0.001])),
            "w": nir.Affine(rng.normal(1, 1, (5, 3)), rng.normal(size=5)),
        }
        parts |= {"layer": layer, "v": nir.Linear(rng.normal(size=(2, 5))), "li": nir.LI(taus[0, :2], r[:2], leak[:2])}
        edges, nodes = list(itertools.pairwise(ends(3, 2, **parts))), ends(3, 2, **parts)
        back, lag = nir.Affine(rng.normal(size=(5, 5)), rng.normal(size=5)), np.array([1, 3, 2, 1, 5])
        if loop == "own":
            nodes, edges = nodes | {"back": back}, [*edges, ("layer", "back"), ("back", "layer")]
        elif loop == "delayed":
            nodes |= {"back": back, "lag": nir.Delay(lag / 1000)}
            edges += [("layer", "lag"), ("lag", "back"), ("back", "layer")]
        elif loop == "nested":
            inner = [("in", "cell"), ("cell", "back"), ("back", "cell"), ("cell", "out")]
            nodes["layer"] = nir.NIRGraph(ends(5, 5, cell=layer, back=back), inner, {}, type_check=False)
        model = sv.load_model(written(tmp_path / "a.nir", nodes, edges), dt_ms=1, duration_ms=40)
        recording = model.record(sample_of(counts := rng.poisson(0.4, (40, 3))))
        states, spikes, outputs = {name: {} for name in parts}, [np.zeros(5)] * 5, []
        for x in counts:
            for name, node in parts.items():
                if name == "layer" and loop != "none":
                    x = x + plain(back, {}, np.array(spikes)[-lag if loop == "delayed" else -1, range(5)], 0.001)
                x = plain(node, states[name], x, 0.001)
                spikes += [x] * (name == "layer")
            outputs.append(x)
        assume(states["layer"]["nearest"] > 1e-4 and np.any(spikes))
        np.testing.assert_array_equal(recording.layers[0].spikes, spikes[5:])
        np.testing.assert_allclose(recording.readout, outputs, atol=1e-4)

    check()


@pytest.mark.parametrize(
    "options",
    [
        {"dt_ms": 1},
        {"dt_ms": 5},
        {
            "dt_ms": 5,
            "neuron": "lif",
            "hidden": (9, 7),
            "pool": 3,
            "binary": True,
            "delay_ms": 30,
            "input_delay_ms": 20,
        },
    ],
    ids=["1 ms", "5 ms", "delays"],
)
def test_a_round_trip_keeps_the_spikes(toy, tmp_path, capsys, options):
    run = sv.train(toy, "lif", epochs=2, progress=False, **{"hidden": 16} | options)
    path = tmp_path / "a.nir"
    assert main(["export", str(run.path), "--out", str(path)]) == 0
    graph, again, dt = nir.read(path), sv.load_model(path), options["dt_ms"] / 1000
    tau = getattr(graph.nodes["layer_0"], "tau_mem", None) if "neuron" not in options else graph.nodes["layer_0"].tau
    assert graph.edges[-1] == ("readout", "output")
    np.testing.assert_allclose(tau, 0.020 + dt / 2, rtol=0.01)
    for ours, theirs in zip(run.model.recordings(toy[:16]), again.recordings(toy[:16]), strict=True):
        for a, b in zip(ours.layers, theirs.layers, strict=True):
            np.testing.assert_array_equal(a.spikes, b.spikes)
        assert ours.layers[0].spikes.any()
        np.testing.assert_allclose(ours.scores, theirs.scores, atol=1e-3)
    assert repr(again.evaluate(toy)) == repr(run.model.evaluate(toy)) and again.class_names == toy.class_names
    again.save(tmp_path / "kept.npz")
    np.testing.assert_array_equal(sv.load_model(tmp_path / "kept.npz").scores(toy), again.scores(toy))
    assert main(["export", str(run.path), "--out", str(path)]) == 1 and "exists" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "reason"),
    [("delays", "adaptation"), ("slayer", "refractory"), ("odesa", "compete"), ("gru", "code of your own")],
)
def test_what_nir_cannot_express_is_refused_with_the_reason(methods, tmp_path, name, reason):
    with pytest.raises(sv.SettingsError, match=reason):
        methods[name].model.export(tmp_path / "a.nir")
    assert not list(tmp_path.iterdir())


def test_faulty_files_and_steps_are_named(tmp_path, toy):
    good = written(tmp_path / "good.nir", ends(40, 4, w=nir.Linear(np.ones((4, 40))), cell=lif(4)))
    (tmp_path / "cut.nir").write_bytes(good.read_bytes()[:3000])
    written(tmp_path / "sizes.nir", ends(40, 4, w=nir.Linear(np.ones((3, 40))), cell=lif(4)))
    written(tmp_path / "nan.nir", ends(40, 4, w=nir.Linear(np.full((4, 40), np.nan))))
    written(tmp_path / "stray.nir", ends(4, 4, cell=lif(4)), [("in", "out")])
    for name, change in (
        ("link", lambda f: f.__setitem__("node/x", h5py.ExternalLink("good.nir", "node"))),
        ("huge", lambda f: f.create_dataset("node/x", (10**11,), "f4", chunks=True)),
    ):
        with h5py.File(written(tmp_path / f"{name}.nir", ends(4, 4)), "a") as file:
            change(file)
    faults = {"cut": "damaged", "sizes": "'w' sends 3 values to 'cell'", "nan": "not finite", "stray": "no path"}
    for name, message in (faults | {"link": "links", "huge": "limit", "absent": "There is no"}).items():
        with pytest.raises(sv.StorageError, match=message):
            sv.load_model(tmp_path / f"{name}.nir", dt_ms=1)
    for options, message in (({}, "Pass dt_ms"), ({"dt_ms": 10}, "time constant of 5 ms"), ({"hidden": 3}, "takes no")):
        with pytest.raises(sv.SettingsError, match=message):
            sv.load_model(good, **options)
    with pytest.raises(sv.DataError, match="duration_ms"):
        sv.load_model(good, dt_ms=0.1).evaluate(toy)


def test_the_command_scores_a_strangers_graph(tmp_path, toy_folder, capsys):
    path = written(tmp_path / "a.nir", ends(40, 4, w=nir.Linear(np.eye(4).repeat(10, axis=1)), cell=lif(4)))
    assert main(["evaluate", str(path), str(toy_folder), "--dt-ms", "2", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["accuracy"] == 1


def test_norses_neuron_spikes_when_it_does_in_norse(real):
    given, voltage, spikes = np.loadtxt(real / "nir" / "lif_norse.csv", delimiter=",").T
    layer = sv.load_model(real / "nir" / "lif_norse.nir", dt_ms=0.1).record(sample_of(given[:, None], 0.1)).layers[0]
    assert np.flatnonzero(layer.spikes).tolist() == [460, 510, 710, 760]
    np.testing.assert_allclose((layer.membrane * (1 - layer.spikes))[:, 0], voltage * (1 - spikes), atol=1e-5)


@pytest.mark.parametrize("name", ["bias_zero", "noBias_subtract"])
def test_the_braille_graphs_run(real, name):
    model = sv.load_model(real / "nir" / f"braille_noDelay_{name}.nir", dt_ms=0.1, duration_ms=25.6)
    recording = model.record(sample_of(np.random.default_rng(0).random((256, 12)) < 0.1, 0.1))
    assert [layer.name for layer in model.layers] == ["lif1.lif", "lif2"] and recording.readout.shape == (256, 7)
    assert all(0 < layer.spikes.mean() < 0.6 for layer in recording.layers)


def test_a_convolution_is_refused_by_name(real):
    with pytest.raises(sv.StorageError, match=r"Conv2d '0'.*SumPool2d '4'"):
        sv.load_model(real / "nir" / "cnn_sinabs.nir", dt_ms=1)
