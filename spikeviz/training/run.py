"""A run: training on its own thread, or what an earlier one left on disk."""

import atexit
import logging
import math
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from spikeviz.data.dataset import Dataset
from spikeviz.data.origin import IN_MEMORY
from spikeviz.errors import DataError, SettingsError, SpikevizError, TrainingError
from spikeviz.models.config import Config
from spikeviz.models.container import read_container, reading
from spikeviz.models.own import Own, check_own
from spikeviz.models.settings import NIR
from spikeviz.training.callbacks import call_back
from spikeviz.training.code import code_for
from spikeviz.training.extras import Extras
from spikeviz.training.folder import RunFolder
from spikeviz.training.gate import Gate
from spikeviz.training.history import History
from spikeviz.training.validation import Partition, partition

if TYPE_CHECKING:
    import pandas as pd

    from spikeviz.models.model import Model
    from spikeviz.training.learner import Learner

ACTIVE = ("preparing", "compiling", "running", "paused")


class Run:
    """Controls return at once, and take effect after the batch in hand.

    Attributes:
        status: One of `ACTIVE`, then "done", "stopped" or "failed". A saved run whose process
            died, or is still at work, is "unfinished".
        config: The settings. Those that come from the data are filled in once the run is prepared.
        error: Why the run failed.
    """

    def __init__(self, folder: RunFolder, config: Config, own: Own | None = None) -> None:
        self.folder, self.config, self._own = folder, config, own
        self.status, self.device, self.validation_description = "preparing", "", ""
        self.error: SpikevizError | None = None
        self.log = History()
        self._parts: Partition | None = None
        self._learner: Learner | None = None
        self._loaded: Model | None = None
        self._given: Dataset | None = None
        self._gate, self._extras = Gate(), Extras()
        self._prepared, self._ended = threading.Event(), threading.Event()

    @classmethod
    def start(
        cls,
        data: Dataset,
        config: Config,
        out: Path | None = None,
        *,
        resume: bool = False,
        paused: bool = False,
        own: Own | None = None,
        extras: Extras = Extras(),  # noqa: B008
    ) -> "Run":
        check_own(config, own)
        _check_usable(config, own, extras)
        if not len(data):
            raise DataError("There are no samples to train on.")
        if not data.labelled:
            raise DataError(
                f"{data.name} is unlabelled, so there is nothing to learn. It can be browsed and classified."
            )
        run = cls(RunFolder(out) if out else RunFolder.named_for(config.preset), config, own)
        run._given, run._extras = data, extras
        if not resume:
            run.folder.check_unused()
        if paused:
            run.pause()
        atexit.register(run._end_now)
        threading.Thread(target=run._work, args=(data, resume), name="spikeviz-run", daemon=True).start()
        return run

    @classmethod
    def load(cls, path: Path, own: Own | None = None) -> "Run":
        folder = RunFolder(path)
        about = folder.about()
        run = cls(folder, about["config"], own)
        run.log, run.status, message = folder.load_history()
        run.validation_description, run.error = about["validation"], TrainingError(message) if message else None
        run._prepared.set()
        run._ended.set()
        return run

    @property
    def path(self) -> Path:
        return self.folder.path

    @property
    def active(self) -> bool:
        return self.status in ACTIVE

    @property
    def paused(self) -> bool:
        """Whether a pause has been asked for."""
        return self.active and self._gate.paused

    @property
    def has_model(self) -> bool:
        """Whether `model` answers at once."""
        return self._learner is not None or (self._ended.is_set() and bool(self.folder.checkpoints()))

    @property
    def steps(self) -> int:
        """The number of updates so far."""
        return len(self.log.batches)

    @property
    def total_steps(self) -> int:
        return self.config.epochs * self.log.steps_per_epoch

    @property
    def history(self) -> "pd.DataFrame":
        """A row for each finished epoch. `loss` and `accuracy` are means over its augmented batches."""
        return self.log.epoch_table()

    @property
    def batches(self) -> "pd.DataFrame":
        """A row for each batch."""
        return self.log.batch_table()

    @property
    def model(self) -> "Model":
        """The current weights. Further training does not change the model that this returns."""
        from spikeviz.models.model import Model

        self._prepared.wait()
        if self._learner is None and self.error and not self.folder.checkpoints():
            raise self.error
        if self._learner:
            return self._learner.model
        latest, known = self.folder.latest(), self._loaded
        self._loaded = known.with_weights_from(latest) if known else Model.load(latest, self._own)
        return self._loaded

    @property
    def checkpoints(self) -> list[int]:
        """The numbers of updates after which the weights were saved: before training, and after each epoch."""
        return [int(path.stem) for path in self.folder.checkpoints()]

    def model_at(self, step: int) -> "Model":
        """The weights at one of `checkpoints`."""
        model = self._loaded or self.model
        if step not in (steps := self.checkpoints):
            raise SettingsError(f"This run has no checkpoint after {step!r} updates. It has: {steps}.")
        return model.with_weights_from(self.folder.checkpoint(int(step)))

    @property
    def data_title(self) -> str:
        """What it learns from, in a few words."""
        self._prepared.wait()
        data = self.folder.about()["data"]["train"]
        name = "in memory" if data["address"].startswith(IN_MEMORY) else Path(data["address"]).name
        return f"{name}, {data['samples']:,} samples #{data['fingerprint'][:4]}"

    @property
    def parts(self) -> Partition:
        self._prepared.wait()
        if self._parts is None:
            train: Any = self.folder.reopen("train")
            self._parts = Partition(train, self.folder.reopen("validation"), self.validation_description)
        return self._parts

    @property
    def validation(self) -> Dataset | None:
        """The samples that `val_loss` and `val_accuracy` are measured on."""
        return self.parts.validation

    def describe(self) -> str:
        """How far the run is, how it is doing and how long it has left, in one line."""
        epochs, facts = self.log.epochs[-1:], []
        if batches := self.log.batches[-20:]:
            facts.append(f"epoch {math.ceil(self.steps / self.log.steps_per_epoch)} of {self.config.epochs}")
            name = self.log.metrics[0]
            value = np.mean([row[name] for row in batches])
            facts.append(f"{name} {value:.3g}" if name == "loss" else f"{name} {value:.0%}")
        if epochs and "val_accuracy" in epochs[0]:
            facts.append(f"validation {epochs[0]['val_accuracy']:.1%}")
        if self.active and (seconds := self.log.seconds_left(self.config.epochs)) is not None:
            facts.append(f"{seconds:.0f} s left" if seconds < 120 else f"{seconds / 60:.0f} min left")
        return ", ".join(facts)

    def as_python(self, *, paths: bool = True) -> str:
        """Code that trains the same network again. Without `paths`, it names the data's file but not its folder."""
        train, validation, _ = self.parts
        if (data := self._given) is None:
            data = train
            if validation and validation.file_split == train.file_split and not self.config.was_passed("validation"):
                data = replace(train, subset=np.sort(np.append(train.rows, validation.rows)))
            if partition(data, self.config.validation).train.fingerprint != train.fingerprint:
                raise DataError("This run's samples were in an order of their own, which a saved run does not keep.")
        return code_for(data, self.config, paths=paths)

    def pause(self) -> None:
        self._gate.allow(0)

    def resume(self) -> None:
        self._gate.allow(math.inf)

    def step(self) -> None:
        """Train on one batch, then pause."""
        self._gate.allow_one_more()

    def stop(self) -> None:
        """End the run, and save the weights that it has reached."""
        self._gate.stop()

    def wait(self, timeout: float | None = None) -> "Run":
        """Return when the run has ended, or after `timeout` seconds. If it failed, raise its error."""
        if timeout is None and self.paused:
            raise TrainingError("The run is paused, so it would never end. Call resume() or stop() first.")
        if self._ended.wait(timeout) and self.error:
            raise self.error
        return self

    def __repr__(self) -> str:
        return f"<Run {self.config.preset}, {self.status}, {len(self.log.epochs)} of {self.config.epochs} epochs>"

    def _work(self, data: Dataset, resume: bool) -> None:
        status = "failed"
        try:
            parts = partition(self.folder.as_it_was_read(data) if resume else data, self.config.validation)
            if given := self._extras.validation:
                parts = Partition(parts.train, given, f"the given samples of the {given.split!r} split")
            _ = parts.train.digests  # one pass over a large file then serves the settings too
            self.config = self.config.fitted_to(parts.train)
            with self.folder.held():
                status = self._train(self._prepare(parts, resume), parts.validation)
        except Exception as error:
            self._fail(error)
        finally:
            self.status = status
            self._prepared.set()
            self._ended.set()
            atexit.unregister(self._end_now)

    def _prepare(self, parts: Partition, resume: bool) -> "Learner":
        from spikeviz.models.model import Model  # JAX loads here, and not on the caller's thread
        from spikeviz.training.learner import Learner

        config, data, own, extras = self.config, parts.train, self._own, self._extras
        if resume:
            _check_same(self.folder.about(), config, data)
        model = Model.load(self.folder.latest(), own) if resume else extras.first_model(config, data, own)
        learner = Learner.of(config, data, model, extras)
        if parts.validation:
            model.align(parts.validation)
        if resume:
            with reading(latest := self.folder.latest(), "spikeviz checkpoint"):
                header, arrays = read_container(latest)
                learner.restore(header["step"], arrays)
            self.log = self.folder.load_history()[0]
        else:
            self.folder.create(self.config, parts)
            self.log = History(
                learner.steps_per_epoch, 1 / len(data.class_names if extras.stream else np.unique(data.labels))
            )
            self._save(learner, "unfinished")
        self._parts, self.validation_description, self.device = parts, parts.description, learner.device
        self._learner, self.status = learner, "compiling"
        self._prepared.set()
        return learner

    def _train(self, learner: "Learner", validation: Dataset | None) -> str:
        try:
            learner.compile()
            steps = learner.steps()
            while self.steps == self.total_steps or self._gate.enter(lambda: setattr(self, "status", "paused")):
                self.status, started = "running", time.perf_counter()
                if (metrics := next(steps, None)) is None:
                    break
                self.log.batches.append(metrics | {"seconds": time.perf_counter() - started})
                call_back(self, self._extras, epoch_ended=False)
                if self.steps % learner.steps_per_epoch == 0:
                    started, scores = time.perf_counter(), learner.validate(validation)
                    self.log.close_epoch(scores, time.perf_counter() - started)
                    self._save(learner, "unfinished")
                    call_back(self, self._extras, epoch_ended=True)
        except Exception as error:
            # When Python exits it closes thread pools first, and that is a stop and not a failure.
            if not (isinstance(error, RuntimeError) and "cannot schedule new futures" in str(error)):
                self._fail(error)
        status = "failed" if self.error else "done" if len(self.log.epochs) == self.config.epochs else "stopped"
        self.log.rewind(learner.step)
        self._save(learner, status)
        for path in self.folder.checkpoints():
            if path > self.folder.checkpoint(learner.step):  # its weights turned out to give NaN
                path.unlink()
        return status

    def _save(self, learner: "Learner", status: str) -> None:
        # The history goes first: one that runs ahead of the checkpoints is cut back when it is read.
        self.folder.save_history(self.log, status, str(self.error) if self.error else None)
        learner.save(self.folder.checkpoint(learner.step))

    def _fail(self, error: Exception) -> None:
        if not isinstance(error, SpikevizError):
            logging.getLogger(__name__).error("A run failed.", exc_info=error)
            error = TrainingError(f"Training failed with {type(error).__name__}: {error}")
        if isinstance(error, TrainingError):
            error.run = self
        self.error = error

    def _end_now(self) -> None:
        self.stop()
        self._ended.wait(30)


def _check_usable(config: Config, own: Own | None, extras: Extras) -> None:
    if config.network == NIR or (extras.start and extras.start.config.network == NIR):
        raise SettingsError("A network from a NIR file can be run and inspected, but not trained.")
    code = own.code if own else {}
    given = [*code.keys() - {"neuron", "network"}, *["sample_weights"] * (extras.weights is not None)]
    if "binned" not in config.traits and (given or extras.stream):
        raise SettingsError(
            f"ODESA learns from events with no gradient, so it takes no {min(given, default='rasters')}."
        )


def _check_same(about: dict[str, Any], config: Config, data: Dataset) -> None:
    if about["data"]["train"]["fingerprint"] != data.fingerprint and not config.steps_per_epoch:
        raise DataError(f"Cannot resume: the run was trained on other samples, of {about['data']['train']['address']}.")
    given = config.model_dump()
    changes = [f"{name} was {was!r}, not {given[name]!r}" for name, was in about["config"] if was != given[name]]
    if changes:
        raise SettingsError(f"Cannot resume with other settings: {'; '.join(changes)}.")
