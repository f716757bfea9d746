import secrets

import spikeviz as sv
from spikeviz.ui import Explorer
from spikeviz.ui.catalog import Catalog
from spikeviz.ui.runs import RUNS
from tests.ui.driving import settle, shown, trained, upload, visit


def visitor(folder, token=None, *, trusted=False, **query):
    explorer = shown(Explorer(Catalog([str(folder)], trusted=trusted), query=query))
    explorer.state.identify(token or secrets.token_hex())
    return settle(explorer)


def test_a_visitor_sees_only_their_own_runs_and_the_host_also_those_from_python(home, toy, toy_folder):
    from_python = sv.train(toy, hidden=32, epochs=1, progress=False)
    ada, bob = visitor(toy_folder), visitor(toy_folder)
    first, second = trained(ada), trained(ada)
    assert len(ada.views["Train"].compared.rows) == 2 and not ada.state.error
    assert [one.path for one in ada.state.past] == [second.path, first.path]
    assert ada.state.owner not in str(first.path)
    bob.state.open_run(first.path)
    assert (settle(bob).run, bob.state.past, visit(bob, "Train").past.body.visible) == (None, [], False)
    assert [one.path for one in visitor(toy_folder, trusted=True).state.past] == [from_python.path]

    choice = ada.views["Train"].past.body
    assert str(home) not in str(choice.options)
    choice.value = 1
    inspect = visit(ada, "Inspect")
    assert ada.run.path == first.path and ada.run.parts.train.source is ada.state.dataset.source
    assert repr(inspect.evaluation) == repr(first.model.evaluate(first.validation))


def test_after_a_restart_a_stopped_run_is_back_and_resumes(home, run, toy_folder):
    ada = visitor(toy_folder, epochs="8", hidden="32")
    ada.controls.step.clicks += 1
    while not ada.run.steps:
        ada.run.ended(0.02)
    ada.controls.stop.clicks += 1
    del RUNS._owners[settle(ada).state.owner]
    again = visitor(toy_folder, ada.state.owner)
    assert (again.run.path, again.run.steps, again.controls.pause.label) == (ada.run.path, 1, "Resume")
    again.controls.pause.clicks += 1
    assert settle(again).run.history["loss"].tolist() == run.history["loss"].tolist() and again.controls.pause.disabled


def test_a_run_whose_upload_is_gone_opens_on_other_data(home, toy_folder):
    ada = visitor(toy_folder)
    upload(ada.views["Data"].loader.dropper, "mine.h5", (toy_folder / "toy_train.h5").read_bytes())
    trained(settle(ada)).parts.train.origin.keeper.delete()
    del RUNS._owners[ada.state.owner]
    again = visitor(toy_folder, ada.state.owner)
    assert "no longer there" in visit(again, "Train").about.text and again.views["Train"].tools.diagnose.disabled
    assert visit(again, "Inspect").evaluation.trained_on == 200 and not again.state.error


def test_settings_from_a_link_or_the_form_that_pass_a_limit_are_refused_at_once(home, toy_folder):
    ada = visitor(toy_folder, view="Train", epochs="10000", hidden="2000")
    assert "this server's limit" in ada.state.error
    ada.controls.train.clicks += 1
    assert ada.run is None and "would train for about" in ada.state.error
    ada.views["Train"].form.widgets["epochs"].value = 1
    assert not ada.state.error
    assert not visitor(toy_folder, trusted=True, epochs="10000", hidden="2000").state.error
