import logging
from dataclasses import replace

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import spikeviz as sv
from tests import networks

QUICK = {"progress": False, "epochs": 2}
PLAIN = {"network": networks.bare, "stretch": 0, "mask": 0, "input_gain": 1, "validation": "none", "progress": False}

NOISY = optax.chain(optax.add_noise(1e-4, 0.5, key=0), optax.adamw(optax.cosine_decay_schedule(0.01, 14)))


def hinge(output, labels):
    return optax.losses.multiclass_hinge_loss(output.readout.mean(axis=1), labels)


def right(output, labels):
    return output.scores.argmax(axis=1) == labels


def same(a, b):
    jax.tree.map(np.testing.assert_array_equal, a.params, b.params)


@pytest.mark.parametrize("name", ["gru", "spyx", "normalised"])
def test_a_haiku_function_learns_and_is_saved_without_its_code(methods, toy, tmp_path, name):
    model, test = methods[name].model, toy.sibling("test")
    assert model.evaluate(test).accuracy > 0.9
    model.save(path := tmp_path / "a.npz")
    with pytest.raises(sv.SettingsError, match=f"pass network={model.own.network.__name__}"):
        sv.load_model(path)
    with pytest.raises(sv.SettingsError, match="not bare"):
        sv.load_model(path, network=networks.bare)
    np.testing.assert_array_equal(sv.load_model(path, network=model.own.network).scores(test), model.scores(test))
    with np.load(path, allow_pickle=False) as stored:
        assert all("/" in key or key in ("header", "trained_on") for key in stored)
    np.testing.assert_allclose(model.probabilities(test).sum(axis=1), 1)
    np.testing.assert_array_equal(model.probabilities(test).argmax(axis=1), model.predict(test))
    spikes = model.record(test[3]).layers[0].spikes
    np.testing.assert_allclose(
        model.embeddings(test)[3], spikes.mean(axis=0) * (100 if name == "spyx" else 1), atol=1e-4
    )


def test_a_function_may_call_back_into_python_and_use_half_floats(toy):
    calls = []

    def odd(rasters):
        jax.debug.callback(calls.append, rasters.sum())
        return hk.Linear(4)(rasters.astype(jnp.bfloat16))

    run = sv.train(toy, network=odd, **QUICK)
    np.testing.assert_array_equal(sv.load_model(run.path, network=odd).scores(toy), run.model.scores(toy))
    assert max(calls) > 0


def test_traces_have_their_own_names_and_times(methods, toy):
    trace = methods["normalised"].model.record(toy[0]).trace("spikes", 0)
    assert (trace.name, trace.values.shape, trace.times_ms[1], trace.spiking) == ("convolved", (15, 6), 20, False)
    layer = methods["spyx"].model.record(toy[0]).layers[0]
    np.testing.assert_array_equal(layer.spikes, layer.membrane > 1)
    assert methods["spyx"].history["spikes_LIF"].min() > 0
    assert any(
        np.any(values["hidden"]) for module, values in methods["normalised"].model.params.items() if "hidden" in values
    )


def test_an_own_loss_and_optimiser_make_the_step_that_plain_jax_makes(toy):
    data, optimizer = toy[:32], optax.sgd(0.1)
    weights = np.linspace(0, 2, 32)
    run = sv.train(
        data, loss=hinge, optimizer=optimizer, sample_weights=weights, metrics={"right": right}, epochs=1, **PLAIN
    )
    before, x = run.model_at(0).params["linear"], np.float32(sv.rasterize(data, 10, 300))

    def loss(p):
        return jnp.mean(weights * optax.losses.multiclass_hinge_loss((x @ p["w"] + p["b"]).mean(axis=1), data.labels))

    value, slope = jax.value_and_grad(loss)(before)
    np.testing.assert_allclose(run.model.params["linear"]["w"], before["w"] - 0.1 * slope["w"], atol=1e-5)
    row = run.history.iloc[0]
    assert row["loss"] == pytest.approx(float(value), rel=1e-4) and row["right"] == row["accuracy"]
    evaluation = run.model.evaluate(toy)
    assert evaluation.metrics["right"] == pytest.approx(evaluation.accuracy)
    assert sv.load_model(run.path, network=networks.bare).evaluate(toy).loss is None


@pytest.mark.parametrize(
    "options",
    [
        {
            "network": networks.normalised,
            "optimizer": NOISY,
            "loss": hinge,
        },
        {"preset": "odesa", "hidden": 4},
        {"preset": "slayer", "hidden": 8, "dt_ms": 5},
    ],
    ids=["own", "odesa", "slayer"],
)
def test_callbacks_follow_a_run_and_can_stop_it_and_it_resumes_exactly(toy, caplog, options):
    seen = []

    def note(run, metrics):
        seen.append(metrics)
        if metrics["step"] == 9:
            run.stop()

    with caplog.at_level(logging.INFO, "spikeviz"):
        run = sv.train(toy, callbacks=[note], log_every=3, **QUICK, **options)
    assert run.status == "stopped" and [row["step"] for row in seen] == [3, 6, 7, 9] and len(caplog.messages) == 4
    assert seen[1]["accuracy"] == pytest.approx(run.batches["accuracy"][3:6].mean())
    assert seen[2]["val_accuracy"] == run.history["val_accuracy"][0]
    if "loss" in options:
        with pytest.raises(sv.SettingsError, match="loss:hinge"):
            sv.train(toy, out=run.path, resume=True, **QUICK, **options | {"loss": "softmax"})
    same(sv.train(toy, out=run.path, resume=True, **QUICK, **options).model, sv.train(toy, **QUICK, **options).model)


def test_fine_tuning_starts_from_a_model_and_holds_frozen_parameters_still(run, toy, tmp_path):
    tuned = sv.train(toy.sibling("test"), start=run.path, frozen=["layer_0", "*/bias"], weight_decay=1, **QUICK)
    same(tuned.model_at(0), run.model)
    before, after = run.model.params, tuned.model.params
    moved = [
        f"{module}/{name}"
        for module in before
        for name in before[module]
        if np.any(before[module][name] != after[module][name])
    ]
    assert moved == ["readout/w"] and tuned.config.hidden == (32,) and tuned.model.evaluate(toy).trained_on == 200
    assert "start=start" in tuned.as_python()

    renamed = sv.load([replace(sample, class_name=f"new {sample.label}") for sample in toy[:64]])
    first = sv.train(renamed, start=run.model, **QUICK).model_at(0).params
    assert np.array_equal(first["layer_0"]["w"], before["layer_0"]["w"]) and np.any(
        first["readout"]["w"] != before["readout"]["w"]
    )
    reordered = sv.load(list(toy[:64]), class_names=toy.class_names[::-1])
    assert sv.train(reordered, start=run.model, **QUICK).batches["accuracy"][0] > 0.9


def batches(toy, count):
    rasters, rng = sv.rasterize(toy, 10, 300, pool=2), np.random.default_rng(0)
    for _ in range(count):
        chosen = rng.choice(len(toy), 24)
        yield rasters[chosen], toy.labels[chosen]


def test_a_generator_or_a_list_of_batches_trains(toy):
    options = {
        "dt_ms": 10,
        "pool": 2,
        "input_gain": 4,
        "epochs": 3,
        "validation": toy.sibling("test"),
        "progress": False,
    }
    run = sv.train(source := batches(toy, 40), steps_per_epoch=12, **options)
    assert (run.status, run.steps, len(list(source))) == ("done", 36, 4) and run.history["val_accuracy"].iloc[-1] > 0.9
    listed = sv.train(list(batches(toy, 12)), **options)
    np.testing.assert_array_equal(listed.batches["loss"][:12], run.batches["loss"][:12])
    with pytest.raises(sv.TrainingError, match="ran out") as caught:
        sv.train(batches(toy, 15), steps_per_epoch=12, **options)
    assert sv.load_run(caught.value.run.path).steps == 15


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"network": lambda x: x}, "with 4 classes"),
        ({"network": lambda x: 1 / 0}, "ZeroDivisionError"),
        ({"network": lambda x: (x[..., :4], {"mean": x.mean()})}, "trace 'mean'"),
        ({"network": lambda x: x[..., :4]}, "no parameters"),
        ({"network": networks.bare, "hidden": 3}, "hidden would do nothing"),
        ({"network": networks.bare, "loss": lambda output, labels: output.scores.sum()}, "one value for each sample"),
        ({"optimizer": optax.adam}, "Optax optimiser"),
        ({"optimizer": optax.adam(0.1), "learning_rate": 0.5}, "learning_rate would do nothing"),
        ({"metrics": {"loss": right}}, "cannot be named"),
        ({"frozen": "layer_7"}, "layer_0/w"),
        ({"sample_weights": [1, 2]}, "240 finite numbers"),
        ({"log_every": 0}, "log_every"),
        ({"preset": "odesa", "learning_rate": 0.5}, "would do nothing"),
        ({"preset": "odesa", "loss": hinge}, "takes no loss"),
    ],
)
def test_a_mistake_is_named(toy, options, message):
    with pytest.raises(sv.SettingsError, match=message):
        sv.train(toy, **QUICK, **options)


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ((np.ones((2, 5, 3)), [0, 2]), "from 0 to 1"),
        ((np.ones((2, 5)), [0, 1]), "sample, time, channel"),
        (7, "not int"),
    ],
)
def test_a_faulty_batch_is_named(batch, message):
    with pytest.raises(sv.DataError, match=message):
        sv.train([batch], dt_ms=1, class_names=["a", "b"], **QUICK)
