"""Sound from a file or an array, as blocks of mono at the ear's rate."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr

from spikeviz.data.ear import SOUND_HZ
from spikeviz.errors import DataError, SettingsError

MAX_SECONDS = 3600
RATES_HZ = (1000, 768_000)
MAX_TRACKS = 64


class SilenceError(DataError):
    """There is nothing to hear."""


@dataclass(frozen=True, eq=False)
class Sound:
    """A file that is read on demand, or an array of shape (time, track)."""

    name: str
    content: Path | np.ndarray
    rate_hz: float
    frames: int

    def __post_init__(self) -> None:
        if not RATES_HZ[0] <= self.rate_hz <= RATES_HZ[1]:
            raise self._error(f"its rate of {self.rate_hz:g} Hz is not from {RATES_HZ[0]:,} to {RATES_HZ[1]:,} Hz")
        if self.seconds > MAX_SECONDS:
            raise self._error(f"it declares {self.seconds:,.0f} s of sound, past the limit of {MAX_SECONDS:,} s")

    @classmethod
    def from_file(cls, path: Path, name: str | None = None) -> "Sound":
        name = name or path.name
        with _opened(path, name) as file:
            # libsndfile reads a cut-off file without complaint, and says so only in its log.
            # A program that writes to a pipe cannot know the size, and declares one near 2 or 4 GiB.
            sizes = re.findall(r"(?:data|SSND|Data Size) *: (\d+) \(should be (\d+)\)", file.extra_info)
            short = any(int(found) < int(declared) < 0x7FFF0000 for declared, found in sizes)
            if short or "lacks an end-of-stream" in file.extra_info:
                raise DataError(f"Cannot read {name}: it is cut off.")
            return cls(name, path, file.samplerate, file.frames)

    @classmethod
    def from_array(cls, wave: Any, rate_hz: float | None, name: str = "the sound") -> "Sound":
        if not isinstance(rate_hz, Real):
            raise SettingsError("An array of sound needs its rate, such as rate_hz=16_000.")
        wave = np.asarray(wave)
        if wave.dtype.kind not in "fi" or wave.ndim not in (1, 2) or wave[:1].size > MAX_TRACKS:
            raise SettingsError(
                f"Sound is floats or signed integers of shape (time,) or (time, track), not {wave.dtype} {wave.shape}."
            )
        scale = np.iinfo(wave.dtype).max + 1 if wave.dtype.kind == "i" else 1
        return cls(name, (wave if wave.ndim == 2 else wave[:, None]) / scale, float(rate_hz), len(wave))

    @property
    def seconds(self) -> float:
        return self.frames / self.rate_hz

    def blocks(self) -> Iterator[np.ndarray]:
        """The mean of the tracks, as float32 at `SOUND_HZ`."""
        resampler = soxr.ResampleStream(self.rate_hz, SOUND_HZ, 1)
        for block in self._stored(int(self.rate_hz // 2)):
            if not np.abs(block).max(initial=0) < 1e15:
                raise self._error("it holds a value that is NaN or infinite")
            yield resampler.resample_chunk(block.mean(axis=1, dtype=np.float32))
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)

    def _stored(self, size: int) -> Iterator[np.ndarray]:
        if isinstance(self.content, np.ndarray):
            yield from np.split(self.content, range(size, self.frames, size))
            return
        with _opened(self.content, self.name) as file:
            while len(block := file.read(size, "float32", always_2d=True)):
                yield block
            if file.tell() < 0.95 * self.frames:  # an MP3's length is an estimate
                raise self._error("it is cut off")

    def _error(self, cause: str) -> DataError:
        return DataError(f"Cannot read {self.name}: {cause}.")


@contextmanager
def _opened(path: Path, name: str) -> Iterator[soundfile.SoundFile]:
    try:
        with soundfile.SoundFile(path) as file:
            yield file
    except (soundfile.SoundFileError, TypeError, ValueError) as error:
        cause = getattr(error, "error_string", str(error)).rstrip(".")
        raise DataError(f"Cannot read {name}: it is cut off, or not WAV, FLAC, Ogg, MP3 or AIFF ({cause}).") from error
