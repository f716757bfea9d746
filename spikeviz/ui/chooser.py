"""Choose a sample from thumbnails, by class and speaker."""

import math
from typing import Any

import numpy as np
import panel as pn

from spikeviz.data.binning import Binning
from spikeviz.data.dataset import Dataset, rank_in_class
from spikeviz.plots.events import snapshot
from spikeviz.plots.spikes import thumbnail
from spikeviz.plots.style import class_color
from spikeviz.ui.parts import Gallery, Text, button, offer, row, styled
from spikeviz.ui.state import Choice, State

ALL = "\0all"  # no speaker has this name


def overview_binning(data: Dataset, steps: int = 100, rows: int = 70) -> Binning:
    """Bins for a picture of this size, into which 19 samples in 20 fit."""
    duration_ms = data.glimpse.typical_ms or 1
    return Binning(dt_ms=duration_ms / steps, duration_ms=duration_ms, pool=math.ceil(data.n_channels / rows))


def card(key: int, image: str, label: int, title: str, note: str, *, square: bool = False) -> dict[str, Any]:
    return {"key": key, "image": image, "title": title, "note": note, "color": class_color(label), "square": square}


class Chooser:
    """A gallery, its filters and its pager, for a view to place. A click sets the state's choice."""

    def __init__(self, state: State, *, columns: int, rows: int) -> None:
        self.state, self._page_size = state, columns * rows
        self.gallery = Gallery(self._pick, columns=columns)
        self.label = styled(pn.widgets.Select, label="Class", options={"All": ALL})
        self.speaker = styled(pn.widgets.Select, label="Speaker", options={"All": ALL})
        self._count = Text(look="note line", align="center", styles={"text-align": "center"})
        self.previous = button("‹", lambda: self.turn(-1), width=36)
        self.next = button("›", lambda: self.turn(1), width=36)
        self.pager = row(self.previous, self._count, self.next, width=230, align="end")
        self._data: Dataset | None = None
        self._among: np.ndarray | None = None
        self._notes: dict[int, str] = {}
        self.answers: list[str] = []
        """A network's answer for each sample, to stand in for a class on the cards of unlabelled data."""
        self._matching, self._page = np.zeros(0, int), 0
        for widget in (self.label, self.speaker):
            widget.param.watch(lambda event: self._filter(pick=True), "value")

    @property
    def wanted_speaker(self) -> int | str | None:
        return None if self.speaker.value == ALL else self.speaker.value

    def show(
        self, data: Dataset, among: np.ndarray | None = None, *, pick: bool = False, notes: dict[int, str] | None = None
    ) -> None:
        """List `data`, or only the positions `among`. With `pick`, choose the first.

        Cards with `notes`, by position, keep the order of `among`.
        """
        self._data = None  # the filters call back as they are reset
        names, labels = data.class_names, np.unique(data.labels).tolist() if data.labelled else []
        speakers = [] if data.speakers is None else np.unique(data.speakers).tolist()
        offer(self.label, {"All": ALL} | {names[i]: i for i in labels}, ALL)
        offer(self.speaker, {"All": ALL} | {str(i): i for i in speakers}, ALL)
        self.speaker.disabled, self.label.visible = not speakers, data.labelled
        self._data, self._among, self._notes = data, among, notes or {}
        self._filter(pick=pick)

    def mark(self) -> None:
        """Outline the state's choice."""
        choice = self.state.choice
        self.gallery.selected = -1 if choice is None or self._data is None else choice.position_in(self._data)

    def _filter(self, *, pick: bool) -> None:
        if (data := self._data) is None:
            return
        wanted = data.select(label=None if self.label.value == ALL else self.label.value, speaker=self.wanted_speaker)
        matching = np.arange(len(data)) if self._among is None else self._among
        matching = matching[np.isin(data.rows[matching], wanted.rows)]
        labels = data.labels[matching]
        in_turns = np.lexsort((labels, rank_in_class(labels)))
        self._matching = matching if self._notes else matching[in_turns]
        self._page = 0
        with pn.io.hold():
            self.turn(0)
            if pick and len(matching):
                self._pick(int(self._matching[0]))

    def turn(self, pages: int) -> None:
        if (data := self._data) is None:
            return
        total = len(self._matching)
        self._page = max(0, min(self._page + pages, (total - 1) // self._page_size))
        start = self._page * self._page_size
        positions, binning = self._matching[start : start + self._page_size], overview_binning(data)
        cards, ids = [], data.ids
        with self.state.reporting(clear=False):
            for position, sample in zip(positions.tolist(), data[positions], strict=True):
                square, title = sample.sensor_shape is not None, sample.class_name
                note = "" if sample.speaker is None else f"{'voice' if sample.synthetic else 'spk'} {sample.speaker}"
                if not data.labelled:
                    name = f"#{data.rows[position]}" if ids is None else str(ids[position])
                    title, note = (f"{self.answers[position]}?", name) if self.answers else (name, note)
                if square:
                    image = snapshot(sample)
                else:
                    image = thumbnail(binning.apply([sample], 1, data.n_channels)[0], sample.label)
                cards.append(card(position, image, sample.label, title, self._notes.get(position, note), square=square))
        self.gallery.cards = cards
        self._count.text = f"{start + 1:,}–{start + len(positions):,} of {total:,}" if total else "No samples"
        self.previous.disabled, self.next.disabled = start == 0, start + self._page_size >= total
        self.mark()

    def _pick(self, position: int) -> None:
        if self._data is not None:
            self.state.choice = Choice(self._data, position)
