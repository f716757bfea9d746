"""Widgets for settings, made from `Config`."""

from functools import partial
from typing import Any, get_args, get_origin

import panel as pn

from spikeviz.analysis.ranking import short
from spikeviz.data.binning import DT_CHOICES_MS
from spikeviz.models.config import Config
from spikeviz.models.settings import OWN
from spikeviz.ui.parts import column, row, styled

_STEPS = {"duration_ms": 100, "learning_rate": 0.001, "input_delay_ms": 10, "count_until_ms": 10}


class Form:
    """Widgets for settings, each made when it is first shown. `on_change` gets a name and its new value."""

    def __init__(self, on_change: Any, own: dict[str, str] | None = None) -> None:
        self._own = own or {}
        self.widgets: dict[str, Any] = {}
        self._on_change, self._values, self._filling = on_change, Config().model_dump(), False

    def fill(self, values: dict[str, Any]) -> None:
        self._values, self._filling = self._values | values, True
        for name, widget in self.widgets.items():
            value = self._values[name]
            if name == "dt_ms" and value not in widget.values:
                widget.options = widget.options | {f"{value:g}": value}
            widget.value = short(value) if isinstance(value, tuple) else value
        self._filling = False

    def grid(self, names: list[str], columns: int = 2) -> pn.Column:
        for name in set(names) - set(self.widgets):
            self.widgets[name] = _widget(name)
            if choice := self._own.get(name):
                self.widgets[name].options |= {choice.removeprefix(OWN): choice}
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
    if get_origin(field.annotation) is tuple:
        return styled(pn.widgets.TextInput, **about)
    if int in kinds:
        return styled(pn.widgets.IntInput, placeholder="from the data", **about)
    step = _STEPS.get(name, 1 if (field.default or 0) >= 1 else 0.05)
    return styled(pn.widgets.FloatInput, placeholder="from the data", step=step, **about)
