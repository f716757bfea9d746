"""Choose a dataset and a split, download it, upload a file, or open a path."""

import panel as pn

from spikeviz.data.origin import DEMO
from spikeviz.ui.dropper import Dropper
from spikeviz.ui.parts import Text, button, column, heading, offer, row, styled
from spikeviz.ui.state import State
from spikeviz.ui.view import View


class Loader(View):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.offer = styled(pn.widgets.Select, label="Dataset")
        self.split = styled(pn.widgets.Select, label="Split", width=90)
        self.download = button("Download", self._download, color="primary")
        self.progress = Text(look="status running")
        self.dropper = Dropper(state, state.open_upload, "Drop or choose a file or a zip")
        self.body = column(heading("Data"), row(self.offer, self.split), self.download, self.progress, self.dropper)
        self._wanted: tuple[str, list[str]] = "", []
        self.on(self.offer, state.open)
        self.on(self.split, lambda split: state.open(state.offer, split))
        if state.catalog.trusted:
            self.path = styled(pn.widgets.TextInput, placeholder="Or type a path, then Enter")
            self.on(self.path, lambda path: state.open_path(path.strip()) if path.strip() else None)
            self.body.append(self.path)
        self.follow("offer", "split", "dataset", "downloaded", "poll_ms", "ticked")

    def refresh(self) -> None:
        state = self.state
        busy = state.busy_with("open") or state.busy_with("download")
        if self.changed("offer", state.offer, state.split, state.dataset, busy):
            origin = state.catalog.origin(state.offer)
            offer(self.offer, {name: name for name in state.catalog.origins}, state.offer)
            offer(self.split, {split: split for split in origin.splits}, state.split)
            self._wanted = state.offer, [state.split] * (state.split not in origin.on_disk)
            self.download.label = f"Download {origin.name.upper()}'s {state.split} split"
            if origin.address == DEMO and "shd" in state.catalog.origins:
                shd = state.catalog.origin("shd")
                self._wanted = "shd", [split for split in shd.splits if split not in shd.on_disk]
                self.download.label = "Download SHD: real voices, 170 MB"
            self.download.visible = bool(self._wanted[1]) and not busy
        self.progress.param.update(text=download_text(state.downloaded) if busy else "", progress=0)
        if busy and state.downloaded and state.downloaded[1]:
            self.progress.progress = state.downloaded[0] / state.downloaded[1]

    def _download(self) -> None:
        self.state.download(*self._wanted)
        self.redraw()


def scoring_text(downloaded: tuple[int, int] | None) -> str:
    """Scoring a split may have to download it first."""
    return download_text(downloaded) if downloaded else "Scoring…"


def download_text(downloaded: tuple[int, int] | None) -> str:
    if downloaded is None or downloaded[0] == downloaded[1]:
        return "Opening…"
    return f"Downloading: {downloaded[0] / 1e6:,.0f}" + (
        f" of {downloaded[1] / 1e6:,.0f} MB" if downloaded[1] else " MB"
    )
