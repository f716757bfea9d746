"""What a user does with a run besides watching it: diagnose it, copy it as code, and save its report."""

import base64
from functools import partial

from spikeviz import analysis, plots
from spikeviz.reporting import report_html
from spikeviz.ui.live_plot import LivePlot
from spikeviz.ui.parts import DOWNLOAD, Table, Text, button, column, mark_open, row
from spikeviz.ui.state import State
from spikeviz.ui.view import View


class RunTools(View):
    """`buttons` open a drawer, which is the `body`."""

    place = "Train"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.diagnose = button("Diagnose", partial(self._toggle, "diagnosis"), link=True, width=84)
        self.copy = button("Copy as Python", partial(self._toggle, "code"), link=True, width=124)
        self.report = button("Save report", self._report, link=True, width=100)
        self.copy.js_on_click(code="navigator.clipboard?.writeText(source.tags[0]).catch(() => {})")
        self.report.jscallback(tags=DOWNLOAD)
        self.findings, self.table, self.firing, self.measured = Text(), Table(), LivePlot(), Text(look="note")
        self.code, copied = Text(look="code"), Text("This code trains the same network again.", "note")
        self._drawers = {
            "diagnosis": row(column(self.findings, self.table, self.measured), column(self.firing, width=400)),
            "code": column(copied, self.code),
        }
        self.buttons, self.body = [self.diagnose, self.copy, self.report], column(*self._drawers.values())
        self.follow("run", "ticked", "details")

    @property
    def drawer(self) -> str:
        return self.state.details.drawer if (run := self.state.run) and run.has_model and run.has_data else ""

    def refresh(self) -> None:
        run = self.state.run
        ready = run is not None and run.has_model and run.has_data
        for widget in self.buttons:
            widget.disabled = not ready
        for name, widget in (("diagnosis", self.diagnose), ("code", self.copy)):
            self._drawers[name].visible = mark_open(widget, self.drawer == name)
        if self.changed("code", run, ready) and ready:
            self.code.text = run.as_python(paths=self.state.catalog.trusted)
            self.copy.tags = [self.code.text]
        if self.drawer != "diagnosis":
            return
        if other := self.changed("diagnosed", run):
            self.findings.param.update(text="Measuring…", look="note")
            self.table.rows, self.measured.text, self.firing.visible = [], "", False
        moment = len(run.log.epochs) if run.status == "running" else (run.status, run.steps)
        if (other or not self.state.busy_with("diagnosis")) and self.changed("diagnosis", run, moment):
            then = partial(self._show, run, run.steps)
            self.state.later("diagnosis", partial(analysis.diagnose, run), then, label="Diagnosing")

    def _show(self, run: object, steps: int, found: analysis.Diagnosis) -> None:
        if run is self.state.run:
            self.findings.param.update(
                text="\n".join(found.sentences), look="finding" + " healthy" * (not found.findings)
            )
            self.table.fill(found.readable())
            self.measured.text = (
                f"After {steps:,} batches, on {found.samples} training samples. Counts are for one sample."
            )
            self.firing.draw(plots.diagnosis(found, height=270))
            self.firing.visible = bool(found.firing)

    def _toggle(self, drawer: str) -> None:
        self.choose(drawer="" if self.drawer == drawer else drawer)

    def _report(self) -> None:
        def send(html: str) -> None:
            self.report.tags = ["spikeviz-report.html", base64.b64encode(html.encode()).decode()]

        self.report.tags = []
        self.state.later("report", partial(report_html, self.state.run), send, label="Writing the report")
