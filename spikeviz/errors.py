"""The errors that bad input raises. Their messages are written for the user."""

from typing import Any


class SpikevizError(Exception):
    """The base of every error that spikeviz raises on purpose."""


class DataError(SpikevizError):
    """Spike data is missing, damaged, or does not fit what was asked of it."""


class TimeUnitError(DataError):
    """The data does not say in what unit its times are. `cause` is the message without the way to say it."""

    @property
    def cause(self) -> str:
        return self.args[0]

    def __str__(self) -> str:
        return f"{self.cause} Give the time unit: time_unit='s', 'ms', 'us' or 'ns' (--time-unit in a command)."


class DownloadError(DataError):
    """No mirror gave an intact file."""


class SettingsError(SpikevizError, ValueError):
    """An option has a value that cannot be used."""


class StorageError(SpikevizError):
    """A run, a model or a cache cannot be read or written."""


class TrainingError(SpikevizError):
    """A run could not go on. `run` is that run, with its last good weights."""

    run: Any = None
