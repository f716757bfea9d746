"""The one description of a run. Python options, command flags, the form and saved runs all come from it."""

import difflib
import math
import re
from typing import Annotated, Any, Literal, get_args, get_origin

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    WrapValidator,
    model_validator,
)

from spikeviz.data import ear
from spikeviz.data.binning import Binning
from spikeviz.data.dataset import Dataset
from spikeviz.errors import SettingsError
from spikeviz.models.presets import PRESETS

MAX_STEP_BYTES = 4 * 2**30
OWN = "own:"
"""Before the class name of a user's own neuron."""
GROUPS = ("Run", "Input", "Network", "Loss", "Optimiser", "Augmentation")


def _setting(group: str, title: str, default: Any, description: str, **bounds: Any) -> Any:
    return Field(default, title=title, description=description, json_schema_extra={"group": group}, **bounds)


def _sizes(value: Any) -> Any:
    if isinstance(value, str):
        return re.split(r"[,\s]+", value.strip())
    return value if np.ndim(value) else (value,)


_Sizes = Annotated[tuple[Annotated[int, Field(ge=1, le=8192)], ...], BeforeValidator(_sizes)]
_Validation = Annotated[
    Literal["auto", "speakers", "random", "none"], BeforeValidator(lambda value: "none" if value is None else value)
]
_Neuron = Annotated[
    Literal["adlif", "cuba", "lif", "spyx"],
    WrapValidator(lambda value, check: value if isinstance(value, str) and value.startswith(OWN) else check(value)),
    PlainSerializer(str),
]


class Config(BaseModel):
    """Every setting of a run. Build one with `Config.of`. A setting that is None comes from the data."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    preset: str = "fast"

    epochs: int = _setting("Run", "Epochs", 12, "Passes over the training samples.", ge=1, le=10_000)
    seed: int = _setting("Run", "Seed", 0, "The same seed gives the same run.", ge=0, lt=2**32)
    validation: _Validation = _setting(
        "Run",
        "Validation",
        "auto",
        "auto takes the data's own validation split, else whole speakers, else a random tenth of each class. "
        "none trains on everything.",
    )

    dt_ms: float = _setting("Input", "Time step (ms)", 10.0, "The width of a bin, and the network's step.", gt=0)
    duration_ms: float | None = _setting(
        "Input", "Duration (ms)", None, "Later spikes are cropped. From the data: 19 in 20 samples fit.", gt=0
    )
    pool: int | None = _setting(
        "Input", "Pooling", None, "Neighbouring channels to add up. From the data: 5 for the ear's 700, else 1.", ge=1
    )
    binary: bool = _setting("Input", "Binary input", False, "Clip each bin's count to 0 or 1.")
    sqrt_counts: bool = _setting("Input", "Square root", False, "Give the network the square root of each count.")
    input_gain: float | None = _setting(
        "Input", "Input gain", None, "Multiplies the counts. From the data: their mean becomes 0.25.", gt=0
    )

    neuron: _Neuron = _setting(
        "Network", "Neuron", "adlif", "Adaptive LIF, current-based LIF, plain LIF, or Spyx's current-based LIF."
    )
    hidden: _Sizes = _setting(
        "Network", "Hidden neurons", (128,), "One number for each layer, such as 128,64.", min_length=1, max_length=8
    )
    recurrent: bool = _setting("Network", "Recurrent", True, "Connect each layer to itself.")
    tau_mem_ms: float = _setting(
        "Network", "Membrane tau (ms)", 20.0, "adlif learns each neuron's own, from 1 to 5 times this.", gt=0
    )
    tau_syn_ms: float = _setting("Network", "Synapse tau (ms)", 5.0, "For cuba and spyx neurons.", gt=0)
    tau_out_ms: float = _setting("Network", "Readout tau (ms)", 60.0, "How slowly the readout leaks.", gt=0)
    surrogate: Literal["exponential", "arctan", "superspike", "boxcar"] = _setting(
        "Network", "Surrogate", "exponential", "Stands in for the gradient of a spike."
    )
    dropout: float = _setting(
        "Network", "Dropout", 0.15, "The share of spikes lost on the way to the next layer, in training.", ge=0, lt=1
    )

    loss: Literal["softmax", "integral", "max"] = _setting(
        "Loss", "Loss", "softmax", "Cross-entropy on the readout's summed softmax, its sum or its maximum."
    )
    skip_ms: float = _setting(
        "Loss", "Skip first (ms)", 40.0, "Readout that the loss leaves out: at most a quarter of it.", ge=0
    )
    label_smoothing: float = _setting(
        "Loss", "Label smoothing", 0.0, "The share of each target that is spread over all classes.", ge=0, lt=1
    )
    rate_penalty: float = _setting(
        "Loss", "Rate penalty", 0.0, "The weight of neurons' mean squared distance in Hz from the band.", ge=0
    )
    rate_min_hz: float = _setting("Loss", "Lowest rate (Hz)", 1.0, "The bottom of the penalty's band.", ge=0)
    rate_max_hz: float = _setting("Loss", "Highest rate (Hz)", 20.0, "The top of the penalty's band.", ge=0)

    learning_rate: float = _setting("Optimiser", "Learning rate", 0.01, "Adam's step size.", gt=0, le=1e38)
    batch_size: int = _setting("Optimiser", "Batch size", 32, "Samples for each update.", ge=1, le=4096)
    schedule: Literal["cosine", "constant"] = _setting(
        "Optimiser", "Schedule", "cosine", "cosine warms the learning rate up, then lowers it to zero."
    )
    weight_decay: float = _setting(
        "Optimiser",
        "Weight decay",
        0.0,
        "Each update shrinks the weights by this times the learning rate.",
        ge=0,
        le=1e3,
    )
    clip_norm: float = _setting("Optimiser", "Gradient clip", 1.5, "The gradient's largest norm. 0 is no limit.", ge=0)

    shift_channels: int | None = _setting(
        "Augmentation",
        "Channel shift",
        None,
        "Move each sample by up to this many channels. From the data: 30 for the ear's 700, else 0.",
        ge=0,
        le=2**20,
    )
    splice: float = _setting(
        "Augmentation", "Splice", 0.0, "The share of samples that end as another of their class does.", ge=0, le=1
    )
    shift_pixels: float = _setting(
        "Augmentation", "Pixel shift", 0.0, "For cameras: move each sample by up to this many pixels.", ge=0, le=2**20
    )
    distort: float = _setting(
        "Augmentation",
        "Distortion",
        0.0,
        "For cameras: turn, shear and scale each sample by up to this share.",
        ge=0,
        le=0.5,
    )
    stretch: float = _setting(
        "Augmentation", "Time stretch", 0.25, "Slow or speed each sample by up to this share.", ge=0, lt=1
    )
    mask: float = _setting(
        "Augmentation",
        "Mask",
        0.05,
        "Silence a stretch of time and a band of channels, each up to this share.",
        ge=0,
        lt=1,
    )

    @model_validator(mode="after")
    def _check_band(self) -> "Config":
        if self.rate_min_hz > self.rate_max_hz:
            raise ValueError("rate_min_hz must not be above rate_max_hz")
        return self

    @classmethod
    def of(cls, preset: str = "fast", **settings: Any) -> "Config":
        """A preset, with some settings changed."""
        if not isinstance(preset, str) or preset not in PRESETS:
            raise SettingsError(f"There is no preset {preset!r}. Choose from: {', '.join(PRESETS)}.")
        try:
            return cls(preset=preset, **(PRESETS[preset].settings | settings))
        except ValidationError as error:
            raise SettingsError(" ".join(_explain(problem) for problem in error.errors()[:1])) from None

    @classmethod
    def names(cls, *groups: str) -> list[str]:
        """The settings in these groups."""
        extras: dict[str, Any] = {name: field.json_schema_extra for name, field in cls.model_fields.items()}
        return [name for name, extra in extras.items() if extra and extra["group"] in groups]

    @classmethod
    def choices(cls, name: str) -> tuple[str, ...]:
        """A setting's possible values, if it has a list of them."""
        annotation = cls.model_fields[name].annotation
        return get_args(annotation) if get_origin(annotation) is Literal else ()

    @property
    def structure(self) -> "Config":
        """Only the settings that compiled code depends on."""
        return Config(**{name: getattr(self, name) for name in self.names("Input", "Network", "Loss")})

    def binning(self, data: Dataset | None = None) -> Binning:
        """How the input is binned. `data` fills in what is None."""
        duration_ms, pool = self.duration_ms, self.pool
        if data is not None:
            duration_ms = duration_ms or typical_duration_ms(data, self.dt_ms)
            pool = pool or (5 if data.n_channels == ear.CHANNELS else 1)
        return Binning(dt_ms=self.dt_ms, duration_ms=duration_ms or 0, pool=pool or 0, binary=self.binary)

    def suited_to(self, data: Dataset) -> "Config":
        """With the preset's settings for speech, if `data` is from the ear. What was set already stays."""
        speech = PRESETS[self.preset].for_speech if self.preset in PRESETS and data.n_channels == ear.CHANNELS else {}
        update = {name: speech[name] for name in speech.keys() - self.model_fields_set}
        if "input_gain" in update and "dt_ms" not in update:  # a shorter step holds fewer spikes, which fire no neuron
            update["input_gain"] *= max(speech.get("dt_ms", Config().dt_ms) / self.dt_ms, 1)
        return self.model_copy(update=update)

    def fitted_to(self, data: Dataset) -> "Config":
        """Fill in every setting that comes from the data, and refuse a run too large for memory."""
        return self.suited_to(data)._filled(data)

    def _filled(self, data: Dataset) -> "Config":
        binning = self.binning(data)
        steps, inputs = binning.shape(data.n_channels)
        sizes = [inputs, *self.hidden, len(data.class_names)]
        weights = sum(a * b + self.recurrent * b * b for a, b in zip(sizes, self.hidden, strict=False))
        needed = 4 * (steps * self.batch_size * (3 * inputs + 10 * sum(sizes[1:])) + 10 * weights)
        if needed > MAX_STEP_BYTES:
            raise SettingsError(
                f"One training step would need about {needed / 2**30:,.1f} GiB, and the limit is "
                f"{MAX_STEP_BYTES / 2**30:g}. Lower batch_size, hidden or duration_ms, or raise dt_ms or pool."
            )
        filled: dict[str, Any] = {"duration_ms": binning.duration_ms, "pool": binning.pool}
        if self.shift_channels is None:
            filled["shift_channels"] = 30 if data.n_channels == ear.CHANNELS else 0
        if self.input_gain is None:
            some = data.select(limit=256)
            rasters = (binning.apply(some[i : i + 1], 1, data.n_channels) for i in range(len(some)))
            mean = np.mean([(np.sqrt(raster, dtype="f4") if self.sqrt_counts else raster).mean() for raster in rasters])
            filled["input_gain"] = float(f"{0.25 / mean:.2g}") if mean else 1.0
        return self.model_copy(update=filled)


def typical_duration_ms(data: Dataset, dt_ms: float) -> float:
    """A round duration that holds all of 19 samples in 20, and at least one step."""
    last_ms = max(data.typical_ms, dt_ms)
    unit = 10.0 ** math.floor(math.log10(last_ms))
    unit /= 1 if last_ms / unit >= 5 else 10
    return round((last_ms // unit + 1) * unit, 9)


def _explain(problem: Any) -> str:
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "It must")
    if not problem["loc"]:
        return f"{message}."
    name = problem["loc"][0]
    if problem["type"] == "extra_forbidden":
        close = difflib.get_close_matches(name, Config.model_fields, cutoff=0.5)
        return f"There is no setting {name!r}. " + (
            f"Did you mean {' or '.join(close)}?" if close else f"The settings are: {', '.join(Config.names(*GROUPS))}."
        )
    return f"{name}={problem['input']!r} cannot be used. {message}."
