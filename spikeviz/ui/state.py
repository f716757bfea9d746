"""What one user has chosen. Views read it and write it, and it needs no Panel."""

import logging
import secrets
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import param

from spikeviz.data.dataset import Dataset
from spikeviz.data.download import download
from spikeviz.data.origin import Origin, locate
from spikeviz.errors import SpikevizError, TimeUnitError
from spikeviz.models.config import Config
from spikeviz.models.own import OwnNeuron
from spikeviz.training.manager import RunManager
from spikeviz.training.run import ACTIVE, Run
from spikeviz.ui.catalog import Catalog, open_shared
from spikeviz.ui.pretrained import pretrained
from spikeviz.ui.uploads import Inbox, Upload

PLACES = ("Data", "Train", "Inspect", "Speak")
RUNS = RunManager()
SOON_MS, STEADY_MS = 150, 400


class Choice(NamedTuple):
    """One sample of a dataset."""

    data: Dataset
    position: int

    @classmethod
    def first_of(cls, data: Dataset | None) -> "Choice | None":
        return cls(data, int(data.labels.argmin())) if data else None

    def position_in(self, other: Dataset) -> int:
        """Where the same sample is in `other`, or -1."""
        if other.source is not self.data.source:
            return -1
        return next(iter((other.rows == self.data.rows[self.position]).nonzero()[0].tolist()), -1)


class State(param.Parameterized):
    place = param.String("Data", doc="One of PLACES.")
    offer = param.String(doc="The catalog's name for the chosen dataset.")
    split = param.String()
    dataset = param.Parameter(doc="The split that is being browsed. None until it is open.")
    training_data = param.Parameter(doc="What Train trains on. Browsing the test split does not change it.")
    choice = param.Parameter(doc="The selected sample.")
    preset = param.String("fast")
    settings = param.Dict({}, doc="Changes to the preset.")
    own = param.Parameter(doc="The user's own neuron, which the settings can choose.")
    run = param.Parameter()
    error = param.String()
    question = param.String(doc="Why the chosen data cannot open until the user gives its time unit.")
    downloaded = param.Parameter(doc="While a download is going: bytes received, and bytes expected.")
    ticked = param.Event(doc="A run or a task may have moved on.")
    poll_ms = param.Integer(SOON_MS, doc="How soon `tick` is worth calling. 0 if there is nothing to look for.")

    def __init__(self, data: Dataset | None = None, catalog: Catalog | None = None, **params: Any) -> None:
        super().__init__(**params)
        if data is not None and not isinstance(data, Dataset):
            raise SpikevizError(f"Expected a dataset, not {type(data).__name__}. Open one with spikeviz.load.")
        self.catalog = catalog or Catalog([] if data is None else [data.origin], trusted=True)
        self.owner = secrets.token_hex()
        self._given, self._bytes = data, None
        self._tasks: dict[str, tuple[Future[Any], Callable[[Any], object]]] = {}
        self.inboxes: list[Inbox] = []
        self._trained_on: Upload | None = None
        self._seen: Any = None
        self._turn = threading.Lock()
        self.offer = next(iter(self.catalog.origins))
        if data is not None:
            self.split = data.file_split
            self._opened(data, trains=True)

    @property
    def shown_run(self) -> Run | None:
        """The user's run. Until there is one, the pretrained run stands in for data that it knows."""
        if self.run is None and self.choice is not None and pretrained().fits(self.choice.data):
            return pretrained()
        return self.run

    def open(self, offer: str, split: str | None = None) -> None:
        """Browse a split. One that is not on disk waits for `download`."""
        with self.reporting():
            origin = self.catalog.origin(offer)
            split = split or origin.own_split or (origin.on_disk or origin.splits)[0]
            training_data = self.training_data if offer == self.offer else None
            self.drop("open")
            self.param.update(offer=offer, split=split, dataset=None, training_data=training_data, question="")
            given = self._given
            if given is not None and (given.origin, given.file_split) == (origin, split):
                self._opened(given, trains=True)
            elif origin.files.get(split, True):
                trains = split == "train" or origin.splits == (split,)
                work = partial(open_shared, origin, split, self.note_bytes)
                self.later("open", work, partial(self._opened, trains=trains))

    def download(self, offer: str, splits: list[str]) -> None:
        """Fetch these splits, and then open them, unless the user has moved on to other data."""
        with self.reporting():
            name = self.catalog.origin(offer).name

            def work() -> list[Any]:
                return [download(name, split, self.note_bytes) for split in splits]

            def then(paths: Any, before: str = self.offer) -> None:
                if self.offer in (before, offer):
                    self.open(offer, self.split if offer == self.offer else None)

            self.later("download", work, then)

    def open_path(self, path: str) -> None:
        with self.reporting():
            if not self.catalog.trusted:
                raise SpikevizError("This server opens only the datasets that its host offers.")
            self._find(partial(locate, path))

    def open_upload(self, upload: Upload) -> None:
        self._find(lambda: replace(locate(upload.path, upload.options), keeper=upload))

    def answer(self, time_unit: str) -> None:
        """Reply to `question`."""
        with self.reporting():
            self.open(self.catalog.with_unit(self.offer, time_unit), self.split)

    def offer_neuron(self, kind: Any) -> None:
        """Add a user's neuron class, if there is one, to the choices, and choose it."""
        if own := OwnNeuron.of(kind):
            self.param.update(own=own, settings=self.settings | {"neuron": own.name})

    def start(self, *, paused: bool = False) -> None:
        with self.reporting():
            if self.training_data is None:
                raise SpikevizError("Open a dataset's train split in the Data view first.")
            config = Config.of(self.preset, **self.settings)
            own = replace(self.own) if self.own and self.own.name == config.neuron else None
            self.run = RUNS.start(self.owner, self.training_data, config, paused=paused, own=own)
            self._trained_on = self.training_data.origin.keeper
            if self.place in ("Data", "Speak"):
                self.place = "Train"

    def close(self) -> None:
        """The page has gone, and its uploads go too. The one that its run uses goes with the run."""
        for upload in [upload for inbox in self.inboxes for upload in inbox.uploads if upload is not self._trained_on]:
            upload.delete()

    def identify(self, owner: Any) -> None:
        """Take the browser's token, and with it the run that its last page started."""
        if isinstance(owner, str) and 16 <= len(owner) <= 128 and self.run is None:
            self.owner = owner
            self.run = RUNS.latest(owner)

    def later(
        self, name: str, work: Callable[[], Any], then: Callable[[Any], object], *, in_turn: bool = False
    ) -> None:
        """Do `work` on a thread, and give its result to `then` in a later `tick`.

        It replaces any task of its name. With `in_turn` it waits for other such tasks, and is dropped if
        it is replaced meanwhile, so that quick clicks cannot pile work up.
        """
        future: Future[Any] = Future()
        self.drop(name)

        def run() -> None:
            with self._turn if in_turn else nullcontext():
                if future.set_running_or_notify_cancel():
                    try:
                        future.set_result(work())
                    except Exception as error:
                        future.set_exception(error)

        self._tasks[name] = future, then
        threading.Thread(target=run, name=f"spikeviz-{name}", daemon=True).start()
        self.poll_ms = SOON_MS

    def drop(self, name: str) -> None:
        """Forget a task, whether or not it has begun."""
        if name in self._tasks:
            self._tasks.pop(name)[0].cancel()

    def busy_with(self, name: str) -> bool:
        return name in self._tasks

    def note_bytes(self, received: int, expected: int) -> None:
        """For worker threads, which must not touch parameters."""
        self._bytes = received, expected  # type: ignore[assignment]

    def tick(self) -> None:
        """Deliver finished tasks, and tell the views if the run has moved on."""
        finished = [name for name, (future, _) in self._tasks.items() if future.done()]
        for future, then in [self._tasks.pop(name) for name in finished]:
            self._bytes = None
            with self.reporting(clear=False):
                then(future.result())
        self.downloaded = self._bytes
        run, seen = self.run, self._seen
        self._seen = (run, run.status, run.paused, run.steps) if run else None
        active = run is not None and self._seen[1] in ACTIVE
        if finished or seen != self._seen:
            if run and run.error and seen != self._seen:
                self.error = self.catalog.public(str(run.error))
            with self.reporting(clear=False):
                self.param.trigger("ticked")
        self.poll_ms = SOON_MS if self._tasks or (active and run.status == "compiling") else STEADY_MS if active else 0

    @contextmanager
    def reporting(self, *, clear: bool = True) -> Iterator[None]:
        """Show an error, and carry on."""
        if clear:
            self.error = ""
        try:
            yield
        except SpikevizError as error:
            if isinstance(error, TimeUnitError) and self.dataset is None:
                self.question = self.catalog.public(error.cause)
            else:
                self.error = self.catalog.public(str(error))
        except Exception as error:
            logging.getLogger(__name__).exception("The explorer met an unexpected error.")
            self.error = f"Something went wrong ({type(error).__name__}). The server's log has the details."

    @param.depends("run", watch=True)
    def _expect_news(self) -> None:
        self.poll_ms = SOON_MS

    def _find(self, work: Callable[[], Origin]) -> None:
        """Finding the splits of a zip means unpacking it, which takes time."""
        self.later("open", work, lambda origin: self.open(self.catalog.add(origin)))

    def _opened(self, data: Dataset, trains: bool = False) -> None:
        if trains and self.preset in ("fast", "nmnist"):
            self.preset = "nmnist" if data.sensor_shape else "fast"
        self.param.update(
            dataset=data,
            choice=Choice.first_of(data),
            training_data=data if trains else self.training_data,
        )
