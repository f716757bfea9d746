"""Where a user drops a file, or records one."""

from collections.abc import Callable
from typing import Any

import param
from panel.custom import JSComponent

from spikeviz.ui.parts import WEB, in_style
from spikeviz.ui.state import State
from spikeviz.ui.uploads import Inbox, Upload, limit_bytes


class Dropper(JSComponent):
    """Calls `on_file` with each whole upload. Panel's own dropper leaves its size limit to the browser."""

    label = param.String()
    sound = param.Boolean(doc="Offer the microphone, and have the browser decode sound that the server cannot.")
    reply = param.List(doc="How many pieces have come, and whether the last one was taken.")

    _esm = (WEB / "dropper.js").read_text()

    def __init__(self, state: State, on_file: Callable[[Upload], None], label: str, **params: Any) -> None:
        limit = limit_bytes()
        super().__init__(label=f"{label}\n(up to {limit / 1e6:,g} MB)", visible=limit > 0, **in_style(params))
        self._state, self._on_file, self._inbox, self._pieces = state, on_file, Inbox(), 0
        state.inboxes.append(self._inbox)

    def _handle_msg(self, piece: Any) -> None:
        taken = False
        with self._state.reporting():
            if upload := self._inbox.receive(piece):
                self._on_file(upload)
            taken = True
        self._pieces += 1
        self.reply = [self._pieces, taken]
