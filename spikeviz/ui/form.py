"""Widgets for settings, made from `Config`."""

from functools import partial
from typing import Any, get_args

import panel as pn

from spikeviz.data.binning import DT_CHOICES_MS
from spikeviz.models.config import OWN, Config
from spikeviz.ui.parts import column, row, styled


class Form:
    """Widgets for settings, each made when it is first shown. `on_change` gets a name and its new value."""

    def __init__(self, on_change: Any, own_neuron: str | None = None) -> None:
        self._own_neuron = own_neuron
        self.widgets: dict[str, Any] = {}
        self._on_change, self._values, self._filling = on_change, Config().model_dump(), False

    def fill(self, values: dict[str, Any]) -> None:
        self._values, self._filling = self._values | values, True
        for name, widget in self.widgets.items():
            value = self._values[name]
            if name == "dt_ms" and value not in widget.values:
                widget.options = widget.options | {f"{value:g}": value}
            widget.value = ",".join(map(str, value)) if isinstance(value, tuple) else value
        self._filling = False

    def grid(self, names: list[str], columns: int = 2) -> pn.Column:
        for name in set(names) - set(self.widgets):
            self.widgets[name] = _widget(name)
            if name == "neuron" and self._own_neuron:
                self.widgets[name].options |= {self._own_neuron.removeprefix(OWN): self._own_neuron}
            self.widgets[name].param.watch(partial(self._changed, name), "value")
        self.fill({})
        widgets = [self.widgets[name] for name in names]
        return column(*(row(*widgets[i : i + columns]) for i in range(0, len(widgets), columns)))

    def _changed(self, name: str, event: Any) -> None:
        if not self._filling:
            self._values[name] = event.new
            self._on_change(name, event.new)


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
