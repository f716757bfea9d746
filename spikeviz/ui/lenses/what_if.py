"""What if the spikes or the neurons were different?"""

import math
from functools import partial
from typing import Any

import panel as pn

from spikeviz import analysis, plots
from spikeviz.plots.traces import on_one_axis, what_if_rows
from spikeviz.ui.details import EDITS, Details
from spikeviz.ui.lenses.lens import Lens
from spikeviz.ui.live_plot import LivePlot, Stack
from spikeviz.ui.parts import Text, button, column, round_step, row, slider, styled
from spikeviz.ui.view import View

HOW = "Drag a box to erase them", "Drag a box to silence its neurons"


class WhatIfLens(Lens):
    title = "What if?"

    def __init__(self, deck: View) -> None:
        super().__init__(deck)
        self.edited: analysis.Recording | None = None
        self.stack, self.curves = Stack(LivePlot(on_box=self.erase), LivePlot(on_box=self.silence)), LivePlot()
        self.before, self.after, self.listed = Text(look="lead line"), Text(look="lead line"), Text(look="note")
        self.controls = {
            "jitter_ms": slider("Jitter (ms)", 0, 100, 1),
            "shift_ms": slider("Shift (ms)", -500, 500, 10),
            "thin": slider("Thin the spikes", 0, 1, 0.05, format="0%"),
            "pitch": slider("Shift (channels)", -100, 100, 1),
            "silence": slider("Silence at random", 0, 1, 0.05, format="0%"),
            "threshold": slider("Threshold ×", 0.25, 4, 0.05),
            "reverse": styled(pn.widgets.Checkbox, label="Reverse time", align="center", width=110),
        }
        self.undo, self.reset = button("Undo", self._undo), button("Undo all", self._reset)
        self.sweep = button("", self._sweep)
        self._past: list[tuple[str, dict[str, Any]]] = []
        self._swept: Any = None
        for name, widget in self.controls.items():
            self.bind(widget, name, partial(self._edit, name))
        *sliders, reverse = self.controls.values()
        pairs = [row(*sliders[i : i + 2]) for i in range(0, len(sliders), 2)]
        self.centre = self.stack.body
        self.body = column(
            self.before, self.after, *pairs, row(reverse, self.undo, self.reset), self.listed, self.sweep, self.curves
        )

    def refresh(self) -> None:
        model, _, data, original, layer, limits = self.subject
        edits, inside = self._edits(), model.offers("thresholds")
        self.controls["silence"].disabled = self.controls["threshold"].disabled = not inside
        if self.changed("ranges", end_ms := original.duration_ms, n_channels := model.n_channels):
            self.controls["jitter_ms"].param.update(end=100 * round_step(end_ms / 1000), step=round_step(end_ms / 1000))
            for name, step in (("shift_ms", round_step(end_ms / 100)), ("pitch", math.ceil(n_channels / 350))):
                self.controls[name].param.update(start=-50 * step, end=50 * step, step=step)
            self.controls["pitch"].disabled = original.sample.sensor_shape is not None
        self.fill()
        if self.changed("edited", original, edits, layer):
            self.edited = model.record(original.sample, *edits) if edits else original
            rows = what_if_rows(original, self.edited, layer, limits)
            rows[: 1 + inside] = [
                (plot, height, f"{title}. {how}")
                for (plot, height, title), how in zip(rows, HOW[: 1 + inside], strict=False)
            ]
            self.stack.draw(on_one_axis(rows, end_ms, model.class_names), self.subject.key)
            for text, name, one in ((self.before, "Original", original), (self.after, "Edited", self.edited)):
                text.text = f"{name}: “{one.class_names[one.prediction]}”, {one.probabilities.max():.0%} sure"
                text.look = "lead line" if one.label < 0 else "right" if one.prediction == one.label else "wrong"
            self.listed.text = (
                f"Edits: {', '.join(edit.title for edit in edits) or 'none yet'}. Nothing stored changes."
            )
        self.undo.disabled = self.reset.disabled = not edits
        self.sweep.label = f"Try these edits on all {len(data):,} samples"
        self.sweep.disabled = not (edits and data.labelled)
        curves = None
        if self._swept == (asked := (model, data, edits)):
            curves = self.computed("robustness", asked, partial(analysis.robustness, model, data, *edits), "Robustness")
        else:
            self.rest()
        self.offer(self.curves, plots.score_curves, curves)

    def erase(self, start_ms: float, end_ms: float, low: float, high: float) -> None:
        box = tuple(float(f"{side:.4g}") for side in (start_ms, end_ms, low, high))
        self._edit("erased", (*self.state.details.erased, box))

    def silence(self, start_ms: float, end_ms: float, low: float, high: float) -> None:
        neurons = self.subject.layer, max(round(low), 0), max(round(high), 0)
        self._edit("silenced", (*self.state.details.silenced, neurons))

    def _edits(self) -> list[analysis.Edit]:
        model = self.subject.model
        edits = self.state.details.edits(tuple(layer.size for layer in model.layers))
        return [
            e for e in edits if model.offers("thresholds") or not isinstance(e, analysis.Silence | analysis.Threshold)
        ]

    def _edit(self, name: str, value: Any) -> None:
        """All moves of one slider are one step to undo."""
        if not (self._past and self._past[-1][0] == name and name not in ("erased", "silenced", "reverse")):
            self._past.append((name, self.state.details.model_dump(include=set(EDITS))))
        self.choose(**{name: value})

    def _undo(self) -> None:
        self.choose(**self._past.pop()[1]) if self._past else self._reset()

    def _reset(self) -> None:
        self._past.clear()
        self.choose(**Details().model_dump(include=set(EDITS)))

    def _sweep(self) -> None:
        model, _, data, *_ = self.subject
        self._swept = model, data, self._edits()
        self.rest()
        self.redraw()
