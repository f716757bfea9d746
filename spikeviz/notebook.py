"""Make plots and panels show in a notebook, with or without a network."""

import sys
from typing import Any

_loaded_in: dict[str, str | None] = {}


def kernel() -> Any:
    """The running Jupyter kernel's shell, or None."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell if hasattr(shell, "kernel") else None


def load_scripts() -> None:
    """Put Bokeh's and Panel's scripts into the page itself, where by default they come from a CDN.

    They are several megabytes, so they go into one cell's output. Running that cell again
    clears its output, so they are then put back.
    """
    if (shell := kernel()) is None:
        return
    request = shell.kernel.get_parent()
    cell, run = request.get("metadata", {}).get("cellId"), request.get("header", {}).get("msg_id")
    if request.get("header", {}).get("msg_type") != "execute_request":
        return
    if not _loaded_in or (cell is not None and cell == _loaded_in["cell"] and run != _loaded_in["run"]):
        import holoviews.plotting.bokeh  # noqa: F401
        import panel as pn

        pn.extension(inline=True)
        _loaded_in.update(cell=cell, run=run)
