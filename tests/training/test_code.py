import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spikeviz as sv
from spikeviz.training.code import code_for
from tests.neurons import RisingThreshold


def rehearsed(code, **names):
    """The data and the settings that the code would train with."""
    calls = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sv, "train", lambda data, **settings: calls.append((data, settings)), raising=False)
        exec(code, names)
    return calls[0]


def test_the_copied_code_trains_the_same_weights(toy):
    run = sv.train(toy.select(label=["zero", "one"], limit=90), hidden=32, epochs=2, seed=7, progress=False)
    for code in {run.as_python(), sv.load_run(run.path).as_python()}:
        exec(code, names := {})
        assert names["run"].config == run.config and ".select(label=[0, 1], limit=90)" in code
        jax.tree.map(np.testing.assert_array_equal, names["run"].model.params, run.model.params)


@given(
    st.lists(st.integers(0, 239), min_size=1, max_size=9) | st.builds(slice, st.integers(0, 9), st.integers(10, 240))
)
def test_any_subset_comes_back(toy, index):
    data, _ = rehearsed(code_for(toy[index], sv.Config.of(), paths=True))
    assert data.fingerprint == toy[index].fingerprint


@pytest.mark.parametrize("preset", ["fast", "best", "spyx"])
@pytest.mark.parametrize(
    "settings", [{}, {"dt_ms": 5}, {"dt_ms": 5, "input_gain": 1}, {"hidden": "8,4", "validation": None}]
)
def test_any_settings_come_back(preset, settings):
    demo = sv.load("demo", limit=20)
    config = sv.Config.of(preset, **settings).fitted_to(demo)
    data, given = rehearsed(code_for(demo, config, paths=False))
    assert sv.Config.of(**given).fitted_to(data).model_dump() == config.model_dump()


def test_a_table_keeps_its_time_unit_and_any_name(tmp_path):
    (path := tmp_path / "it's \\n {x}.csv").write_text("0.5, 3\n0.7, 1\n")
    data, _ = rehearsed(code_for(sv.load(path, time_unit="s"), sv.Config.of(), paths=True))
    assert data[0].times_ms.tolist() == [500, 700]


def test_it_says_what_it_cannot_hold(toy):
    assert str(toy.source.path.parent.parent) not in code_for(toy, sv.Config.of(), paths=False)
    code = code_for(memory := sv.load(list(toy[:4])), sv.Config.of(neuron="own:RisingThreshold"), paths=True)
    data, given = rehearsed(code, data=memory, RisingThreshold=RisingThreshold)
    assert "were in memory" in code and (data, given["neuron"]) == (memory, RisingThreshold)
    assert "print" not in code_for(toy, sv.Config.of(neuron="own:x\nprint(1)"), paths=True)
