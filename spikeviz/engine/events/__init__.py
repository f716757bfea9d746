"""The event-driven CPU engine. It has the functions of `scan`, and pays only for values that are not zero."""

from spikeviz.engine.events.layer import run_layer
from spikeviz.engine.events.projection import project

__all__ = ["project", "run_layer"]
