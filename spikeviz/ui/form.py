"""Widgets for settings, made from `Config`."""

from typing import Any, get_args

import panel as pn

from spikeviz.data.binning import DT_CHOICES_MS
from spikeviz.models.config import Config
from spikeviz.ui.parts import column, row, styled


class Form:
    """One widget for each named setting. `on_change` gets a setting's name and its new value."""

    def __init__(self, names: list[str], on_change: Any) -> None:
        self.widgets = {name: _widget(name) for name in names}
        self._filling = False
        for name, widget in self.widgets.items():
            widget.param.watch(lambda event, name=name: None if self._filling else on_change(name, event.new), "value")

    def fill(self, values: dict[str, Any]) -> None:
        self._filling = True
        for name, widget in self.widgets.items():
            value = values[name]
            widget.value = ",".join(map(str, value)) if isinstance(value, tuple) else value
        self._filling = False

    def grid(self, *names: str, columns: int = 2) -> pn.Column:
        widgets = [self.widgets[name] for name in names or self.widgets]
        return column(*(row(*widgets[i : i + columns]) for i in range(0, len(widgets), columns)))


def _widget(name: str) -> Any:
    field = Config.model_fields[name]
    about = {"label": field.title, "description": field.description}
    kinds = get_args(field.annotation) or (field.annotation,)
    if choices := DT_CHOICES_MS if name == "dt_ms" else Config.choices(name):
        options = {f"{choice:g}" if name == "dt_ms" else choice: choice for choice in choices}
        return styled(pn.widgets.Select, options=options, **about)
    if bool in kinds:
        return styled(pn.widgets.Select, options={"no": False, "yes": True}, **about)
    if int in kinds:
        return styled(pn.widgets.IntInput, placeholder="from the data", **about)
    if float in kinds:
        step = (
            100
            if name == "duration_ms"
            else 1
            if (field.default or 0) >= 1
            else 0.001
            if name == "learning_rate"
            else 0.05
        )
        return styled(pn.widgets.FloatInput, placeholder="from the data", step=step, **about)
    return styled(pn.widgets.TextInput, **about)
