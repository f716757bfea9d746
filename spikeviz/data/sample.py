"""One recording's spikes."""

from dataclasses import dataclass

import numpy as np
import xxhash


def title_of(class_name: str | None, synthetic: bool) -> str:
    """How plots and captions name a sample or a class."""
    return ("Unlabelled" if class_name is None else f"“{class_name}”") + " (synthetic)" * synthetic


@dataclass(frozen=True, eq=False)
class Sample:
    """Spikes in order of time, and what is known about them.

    Attributes:
        times_ms: float64, from the start of the recording.
        channels: int32, one for each time.
        label: The class's index in its dataset, or -1 if the data is unlabelled.
        sensor_shape: A camera's width, height and polarities.
    """

    times_ms: np.ndarray
    channels: np.ndarray
    n_channels: int
    label: int
    class_name: str
    speaker: int | str | None = None
    named: bool = True
    """False if the data names no classes, so that `class_name` is only the label as text."""
    sensor_shape: tuple[int, ...] | None = None
    synthetic: bool = False

    @property
    def title(self) -> str:
        return title_of(self.class_name if self.label >= 0 else None, self.synthetic)

    @property
    def duration_ms(self) -> float:
        """The time of the last spike."""
        return float(self.times_ms.max(initial=0))

    @property
    def digest(self) -> int:
        """A hash of the spikes, the same in whichever file they are stored.

        Saved models hold these, so the definition is part of their format.
        """
        state = xxhash.xxh3_64(np.ascontiguousarray(self.times_ms, "<f8").data)
        state.update(np.ascontiguousarray(self.channels, "<i4").data)
        return state.intdigest()

    def __repr__(self) -> str:
        return f"<Sample {self.title}: {len(self.times_ms):,} spikes in {self.duration_ms:.0f} ms>"
