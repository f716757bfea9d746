"""Every way to learn goes through the same views."""

import pytest

import spikeviz as sv
from spikeviz.plots.saving import export, title_of
from spikeviz.reporting import report_html
from spikeviz.ui.lenses.deck import LENSES
from tests import networks
from tests.ui.driving import settle, shown, trained, visit


@pytest.mark.parametrize("name", ["delays", "slayer", "odesa", "gru", "normalised", "spyx", "nir"])
def test_every_lens_opens_on_every_layer(methods, toy, tmp_path, name):
    if name == "nir":
        sv.train(toy, "lif", hidden=16, epochs=1, progress=False).model.export(tmp_path / "a.nir")
    model = sv.load_model(tmp_path / "a.nir") if name == "nir" else methods[name].model
    view = shown(sv.ui.InspectView(methods.get(name, model), toy[:24]))
    for layer, info in enumerate(model.layers):
        view.choose(layer=layer, lens="", jitter_ms=5, threshold=2)
        assert view.traces[1].plot.data.shape[0] == info.size
        for lens in LENSES:
            view.choose(lens=lens)
            assert not settle(view).state.error, lens
    assert all(export(live.plot, "csv") for live in view.traces)
    what_if = view.deck.lenses["what-if"]
    assert what_if.controls["threshold"].disabled == (name in ("gru", "normalised", "spyx"))
    assert view.deck.lenses["why"].shares.visible == (name == "delays") and what_if.edited is not view.recording


@pytest.mark.parametrize(
    ("name", "lead", "others"),
    [
        ("delays", "Loss", ["Delays", "Firing rate", "Spikes a sample"]),
        ("odesa", "What the classifier does", ["Spikes a sample", "Events a sample"]),
        ("gru", "Loss", []),
    ],
)
def test_the_curves_and_the_report_are_of_what_a_run_measures(methods, name, lead, others):
    view = shown(sv.ui.RunView(run := methods[name]))
    assert title_of(view.loss.plot).startswith(lead) and list(view.choice.options) == others
    titles = set()
    for metric in view.choice.options.values():
        view.choice.value = metric
        titles.add(title_of(settle(view).other.plot))
    assert len(titles) == len(others) and not view.state.error
    assert lead in report_html(run) and not sv.analysis.diagnose(run).findings


def test_the_train_view_offers_only_the_settings_that_apply(toy):
    explorer = shown(sv.explore(toy, network=networks.bare))
    view = visit(explorer, "Train")
    view.group.value = "Network"
    assert "neuron" not in view.form.widgets and "ODESA" not in view.group.options
    assert trained(explorer, network="own:bare", learning_rate=0.02).model.own.network is networks.bare
    view.preset.value = "odesa"
    assert "ODESA" in view.group.options and "Loss" not in view.group.options
    explorer.controls.train.clicks += 1
    run = settle(explorer).run
    assert (run.status, run.config.network, explorer.state.error) == ("done", "odesa", "")
    assert ["network", "own:bare", "odesa"] in view.compared.rows and "learning_rate" not in str(view.compared.rows)
    exec(run.as_python(), names := {})
    assert names["run"].config == run.config
