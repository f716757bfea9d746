"""A network with its weights, and what it knows about the data that it learnt from."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

import jax
import numpy as np

from spikeviz.analysis.edits import SILENCING, Edit, edited, thresholds_after
from spikeviz.analysis.evaluation import Evaluation
from spikeviz.analysis.recording import Recording, Trace
from spikeviz.data.dataset import Dataset
from spikeviz.data.sample import Sample
from spikeviz.engine.device import ahead
from spikeviz.engine.programs import Program
from spikeviz.errors import DataError, SettingsError
from spikeviz.models import losses
from spikeviz.models.config import OWN, Config
from spikeviz.models.container import check_format, read_container, reading, write_container
from spikeviz.models.network import Network, Taps
from spikeviz.models.neurons import THRESHOLD
from spikeviz.models.own import OwnNeuron, check_own
from spikeviz.models.probe import Probe
from spikeviz.models.weights import Params
from spikeviz.progress import tracked

FORMAT, VERSION = "spikeviz model", 3
WAKING_HZ = 5


@partial(Program, static=1)
def _forward(network: Network, params: Params, rasters: jax.Array, labels: jax.Array, taps: Taps) -> Any:
    activity = network.apply(params, rasters, taps=taps)
    integral = losses.integral(network.config, activity.readout)
    return activity, integral, losses.cross_entropy(network.config, integral[-1], labels)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A trained network. It bins its own input, with the settings that it was trained with.

    Attributes:
        named: Whether `class_names` came from the data. If not, classes match by index.
        trained_on: The digests of its training samples.
        card: What its makers say about it, such as what it was trained on.
    """

    config: Config
    params: Params
    n_channels: int
    class_names: list[str]
    named: bool
    trained_on: np.ndarray
    card: str = ""
    sensor_shape: tuple[int, ...] | None = None
    own: OwnNeuron | None = None

    @classmethod
    def untrained(cls, config: Config, data: Dataset, own: OwnNeuron | None = None) -> "Model":
        """A new network for `data`. `config` must have been `fitted_to` it."""
        params = Network.of(config, data.n_channels, len(data.class_names), own).init(config.seed)
        about = data.n_channels, data.class_names, data.named, np.unique(data.digests)
        model = cls(config, params, *about, sensor_shape=data.sensor_shape, own=own)
        if len(config.hidden) > 1 or config.surrogate == "boxcar" or own:
            model._wake(data.select(limit=model._batch_size))
        return model

    @cached_property
    def network(self) -> Network:
        return Network.of(self.config, self.n_channels, len(self.class_names), self.own)

    @property
    def probe(self) -> Probe:
        """What analyses need beyond recordings."""
        return Probe(self)

    def predict(self, data: Dataset) -> np.ndarray:
        """Each sample's class, numbered as `data.labels` is. A class that only the model has comes after those.

        For unlabelled data, they are numbered as the model's `class_names`.
        """
        predictions = self.scores(data).argmax(axis=1)
        return self.numbering(data)[predictions]

    def numbering(self, data: Dataset) -> np.ndarray:
        """The number that `predict` gives to each of the model's classes."""
        by_name = data.named and self.named
        names = list(dict.fromkeys([*data.class_names * by_name, *self.class_names]))
        return np.array([names.index(name) for name in self.class_names])

    def scores(self, data: Dataset) -> np.ndarray:
        """The logits, as (sample, class), with classes numbered as the model's. The data need not be labelled."""
        data = self.align(data)
        return self._score(data)[0] if len(data) else np.zeros((0, len(self.class_names)), np.float32)

    def evaluate(self, data: Dataset, *edits: Edit) -> Evaluation:
        """Score every sample of `data`, as if `edits` had been made."""
        data = self.scorable(data)
        scores, loss = self._score(data, edits)
        return Evaluation(
            split=data.split,
            class_names=self.class_names,
            labels=data.labels,
            speakers=data.speakers,
            scores=scores,
            loss=float(loss.mean(dtype=np.float64)),
            trained_on=self.count_trained_on(data),
            synthetic=data.synthetic,
            edits=edits,
        )

    def record(self, sample: Sample, *edits: Edit) -> Recording:
        """Run one sample, as if `edits` had been made, and keep everything that happens inside."""
        if not isinstance(sample, Sample):
            raise DataError(f"record takes one sample, such as data[0], not {type(sample).__name__}.")
        return self._record([edited(sample, edits)], self._taps(edits), copy=True)[0]

    def recordings(self, samples: Dataset | Sequence[Sample]) -> Iterator[Recording]:
        """Each sample's recording, in turn. It is quicker than `record`, and holds only a few at a time."""
        taps, size = self._taps(), self._batch_size
        batches = ahead(
            lambda start: self._record(list(samples[start : start + size]), taps), range(0, len(samples), size)
        )
        return tracked(chain.from_iterable(batches), len(samples))

    def align(self, data: Dataset) -> Dataset:
        """The same samples, with their classes numbered as the model's. Refuses data that does not fit."""
        if not isinstance(data, Dataset):
            raise DataError(f"Expected a dataset, such as data[:1], not {type(data).__name__}.")
        self._check_channels(data, data.source.name)
        names = data.class_names
        for label in np.unique(data.labels) if data.labelled else ():
            self._class_index(label, names[label], data.named, data.source.name)
        differs = self.named and data.named and names != self.class_names
        return replace(data, renamed=tuple(self.class_names)) if differs else data

    def scorable(self, data: Dataset) -> Dataset:
        """`align`, for data whose answers are to be right or wrong."""
        if not len(data := self.align(data)):
            raise DataError("There are no samples to evaluate.")
        if not data.labelled:
            raise DataError(f"{data.name} is unlabelled, so no answer is right or wrong. Use predict to classify it.")
        return data

    def count_trained_on(self, data: Dataset) -> int:
        return int(np.isin(data.digests, self.trained_on).sum())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, which `load_model` opens."""
        write_container(Path(path).expanduser(), *self.stored())

    def stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The header and the arrays of the model's file."""
        header = {"format": FORMAT, "version": VERSION, "config": self.config.model_dump()}
        header |= {"n_channels": self.n_channels, "class_names": self.class_names, "named": self.named}
        header |= {"card": self.card, "sensor_shape": self.sensor_shape}
        weights = {
            f"{module}/{name}": self.params[module][name] for module in self.params for name in self.params[module]
        }
        return header, {"trained_on": self.trained_on, **weights}

    @classmethod
    def load(cls, path: Path, own: OwnNeuron | None = None) -> "Model":
        with reading(path, FORMAT):
            header, arrays = read_container(path)
            check_format(path, header, FORMAT, VERSION)
            about = header["n_channels"], header["class_names"], header["named"], arrays["trained_on"]
            card, sensor = str(header.get("card", "")), tuple(header.get("sensor_shape") or ()) or None
            model = cls(Config(**header["config"]), {}, *about, card, sensor, own)
        check_own(model.config.neuron, own)
        with nullcontext() if own else reading(path, FORMAT):
            return replace(model, params=_weights_like(model.network.init(0), arrays, path))

    def with_weights_from(self, path: Path) -> "Model":
        """Another checkpoint of the same run. It opens much sooner than by `load`."""
        with reading(path, FORMAT):
            return replace(self, params=_weights_like(self.params, read_container(path)[1], path))

    def __repr__(self) -> str:
        sizes = "-".join(map(str, (self.network.n_inputs, *self.config.hidden, len(self.class_names))))
        return f"<Model {sizes}, {self.config.neuron.removeprefix(OWN)} neurons, dt {self.config.dt_ms:g} ms>"

    @cached_property
    def _batch_size(self) -> int:
        """Fixed by the network's size alone.

        Rounding differs between batch sizes, and can tip a neuron over its threshold. With one
        size, a sample gets the very same answer alone, in any dataset, and in a recording.
        """
        sizes = self.config.hidden
        work = self.config.binning().n_steps * sum(sizes) * (self.network.n_inputs + max(sizes))
        return 16 if work < 1e8 else 4

    def _wake(self, probe: Dataset) -> None:
        """Scale each layer's first input weights up until it fires.

        One nearly silent layer learns to fire through its surrogate's tails. A boxcar has none,
        and the layers after a silent one get neither input nor gradient.
        """
        rasters, taps = self._bin(probe), self._taps()
        for i in range(len(self.config.hidden)):
            for _ in range(12):
                spikes = np.asarray(self._run(rasters, taps)[0].spikes[i])[:, : len(probe)]
                if spikes.mean() * 1000 / self.config.dt_ms >= WAKING_HZ:
                    break
                self.params[f"layer_{i}"]["w"] = self.params[f"layer_{i}"]["w"] * np.float32(1.5)

    def _score(self, data: Dataset, edits: Sequence[Edit] = ()) -> tuple[np.ndarray, np.ndarray]:
        taps, starts = self._taps(edits), range(0, len(data), self._batch_size)

        def score(start: int) -> tuple[np.ndarray, np.ndarray]:
            batch = data[start : start + self._batch_size]
            samples = [edited(sample, edits, in_order=False) for sample in batch] if edits else batch
            _, integral, loss = self._run(self._bin(samples), taps, batch.labels)
            return np.asarray(integral)[-1, : len(batch)].copy(), np.asarray(loss)[: len(batch)]

        scores, loss = zip(*tracked(ahead(score, starts), len(starts)), strict=True)
        return np.concatenate(scores), np.concatenate(loss)

    def _record(self, samples: list[Sample], taps: Taps, copy: bool = False) -> list[Recording]:
        """Without `copy`, a recording keeps its whole batch in memory."""
        for sample in samples:
            self._check_channels(sample, "the sample")
        config, rasters = self.config, self._bin(samples)
        activity, integral, _ = jax.tree.map(np.asarray, self._run(rasters, taps))
        times_ms, skipped = np.arange(len(rasters)) * config.dt_ms, losses.skipped(config, len(rasters))

        def recording(row: int, sample: Sample) -> Recording:
            def trace(name: str, kind: Any, values: np.ndarray, **about: Any) -> Trace:
                return Trace(name, kind, np.array(values[:, row], copy=copy), times_ms, **about)

            traces = [trace("Input", "counts", rasters)]
            for i, (spikes, membrane) in enumerate(zip(activity.spikes, activity.membranes, strict=True)):
                traces.append(trace("Hidden spikes", "spikes", spikes, layer=i))
                traces.append(trace("Potential", "membrane", membrane, layer=i, threshold=thresholds[i]))
            traces.append(trace("Readout", "readout", activity.readout))
            traces.append(trace(losses.ACCUMULATORS[config.loss].label, "integral", integral))
            label = self._class_index(sample.label, sample.class_name, sample.named, "the sample")
            scores, end_ms = traces[-1].values[-1], len(rasters) * config.dt_ms
            return Recording(sample, label, self.class_names, scores, end_ms, traces, config.loss, skipped)

        thresholds = [float(layer.min()) if layer.min() < SILENCING else None for layer in taps.thresholds]
        return [recording(row, sample) for row, sample in enumerate(samples)]

    def _bin(self, samples: Iterable[Sample]) -> np.ndarray:
        """One batch, as (time, sample, channel)."""
        return self.config.binning().apply(samples, self._batch_size, self.n_channels).swapaxes(0, 1).copy()

    def _taps(self, edits: Sequence[Edit] = (), choice: int = 0) -> Taps:
        plain = [np.full(size, THRESHOLD, np.float32) for size in self.config.hidden]
        thresholds = thresholds_after(plain, edits)
        if self.own and not all(map(np.array_equal, plain, thresholds)) and not self.network.uses_threshold:
            raise SettingsError(
                f"{self.own.kind.__name__}.step does not call Neuron.fire, so its threshold cannot be changed "
                "and its neurons cannot be silenced."
            )
        return Taps(thresholds, np.float32(choice))

    def _run(self, rasters: np.ndarray, taps: Taps, labels: Any = ()) -> Any:
        padded = np.zeros(self._batch_size, np.int32)
        padded[: len(labels)] = labels
        return _forward(self.network, self.params, rasters, padded, taps)

    def _check_channels(self, data: Dataset | Sample, what: str) -> None:
        if self.sensor_shape and data.sensor_shape not in (None, self.sensor_shape):
            raise DataError(
                f"The model takes the channels of a {self.sensor_shape} sensor, and {what} has {data.sensor_shape}. "
                f"If it is from the same camera, load it with sensor_shape={self.sensor_shape}."
            )
        if (n_channels := data.n_channels) != self.n_channels:
            hint = f" If its highest channels are only silent, load it with n_channels={self.n_channels}."
            raise DataError(
                f"The model takes {self.n_channels} channels, and {what} has {n_channels}."
                + hint * (n_channels < self.n_channels)
            )

    def _class_index(self, label: int, name: str, named: bool, what: str) -> int:
        if self.named and named:
            label = self.class_names.index(name) if name in self.class_names else len(self.class_names)
        if label >= len(self.class_names):
            known = ", ".join(self.class_names)
            raise DataError(f"The model does not know the class {name!r} of {what}. It knows: {known}.")
        return label


def _weights_like(like: Params, arrays: dict[str, np.ndarray], path: Path) -> Params:
    shapes = {f"{module}/{name}": value.shape for module in like for name, value in like[module].items()}
    if shapes != {name: value.shape for name, value in arrays.items() if "/" in name}:
        raise SettingsError(f"The weights in {path.name} do not fit the parameters of its neurons and settings.")
    return {module: {name: arrays[f"{module}/{name}"] for name in like[module]} for module in like}
