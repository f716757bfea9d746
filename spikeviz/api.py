"""Start runs, and open what they saved."""

import os
import sys
import zipfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spikeviz.data.dataset import Dataset
from spikeviz.errors import SettingsError
from spikeviz.models.config import Config
from spikeviz.models.own import KEYWORDS, Own, take_code
from spikeviz.notebook import kernel
from spikeviz.training.extras import Extras, weights_by_row
from spikeviz.training.folder import PRETRAINED, RunFolder
from spikeviz.training.run import Run

if TYPE_CHECKING:
    from spikeviz.models.model import Model


def train(
    data: Dataset | Iterable[Any],
    preset: str | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    background: bool = False,
    resume: bool = False,
    progress: bool = True,
    start: "Model | str | os.PathLike[str] | None" = None,
    sample_weights: Any = None,
    callbacks: Sequence[Callable[[Run, dict[str, float]], Any]] = (),
    log_every: int | None = None,
    class_names: Sequence[str] | None = None,
    **settings: Any,
) -> Run:
    """Train a network on `data`, less the samples held out for validation.

    Args:
        data: A dataset, or batches of (rasters, labels) or (rasters, labels, weights). Batches need `dt_ms` and
            `class_names`, and a generator of them needs `steps_per_epoch`.
        preset: "fast" (the default), "best", "lif", "spyx", "nmnist", "slayer" or "odesa".
        out: A new folder for the run. The default is one under `SPIKEVIZ_HOME`.
        background: Return at once. In a notebook, show live curves and controls.
        resume: Go on with the run in `out`, from its last checkpoint and with its settings.
        progress: Show the progress bar, or the live curves.
        start: A model, or its path, whose weights and network to begin with. The setting `frozen` holds some still.
        sample_weights: What each sample's loss is multiplied by.
        callbacks: Each is called with the run and its metrics after each epoch, and after each `log_every` batches.
        settings: Any setting of `Config`, such as `epochs`, `seed`, `hidden` or `dt_ms`. Some can be your own:
            `neuron` a subclass of `Neuron`, `network` a Haiku function of rasters, `optimizer` one of Optax's, `loss`
            a function of (output, labels), and `validation` a dataset. `metrics` names more such functions.

    Raises:
        TrainingError: If the loss became NaN. Its `run` has the last good weights.
    """
    path, before = None if out is None else as_path(out), None
    code = take_code(settings)
    validation = settings.pop("validation") if isinstance(settings.get("validation"), Dataset) else None
    first = None if start is None else _model_to_start(start, code)
    if resume and path is None:
        raise SettingsError("To resume, name the run's folder as out.")
    if resume and path and ((path / "run.json").exists() or not RunFolder(path).unborn):
        before = RunFolder(path).about()["config"]
        settings = before.model_dump(exclude={"preset", "passed"}) | settings
    elif first:
        before, code = first.config, {name: getattr(first.own, name, None) for name in ("neuron", "network")} | code
        settings = before.model_dump(include=set(before.of_network)) | settings
    stream = None
    if not isinstance(data, Dataset):
        from spikeviz.training.stream import Stream

        stream = Stream(data, class_names, validation, settings)
        data, settings = stream.first, settings | stream.settings
    elif class_names is not None or settings.get("steps_per_epoch"):
        raise SettingsError("class_names and steps_per_epoch are for batches. A dataset has its own.")
    if stream and sample_weights is not None:
        raise SettingsError("sample_weights are for a dataset. A batch has its weights as its third part.")
    weights = None if sample_weights is None else weights_by_row(data, sample_weights)
    own, extras = Own.of(**code), Extras(first, validation, stream, weights, callbacks, log_every)
    passed = {
        *extras.passed,
        *(own.passed if own else ()),
        *["start"] * bool(resume and before and before.was_passed("start")),
    }
    settings |= (
        {"passed": tuple(sorted(passed))}
        | (own.choices if own else {})
        | ({"validation": "none"} if validation else {})
    )
    config = Config.of(preset if preset is not None else before.preset if before else "fast", **settings)
    run = Run.start(data, config, path, resume=resume, own=own, extras=extras)
    if not background:
        _watch(run, progress)
    elif progress and kernel():
        from IPython.display import display

        from spikeviz.ui import RunView

        display(RunView(run))
    return run


def load_run(path: str | os.PathLike[str], **code: Any) -> Run:
    """Open a run's folder, or "pretrained". Its `model` needs the user's own code again, as `load_model` does."""
    return Run.load(_stored(path), Own.of(**code))


def load_model(path: str | os.PathLike[str], **options: Any) -> "Model":
    """Open a saved model, a checkpoint, the latest weights in a run's folder, or a .nir file.

    "pretrained" is the network that comes with spikeviz, for SHD's twenty words. See its `card`.

    Args:
        options: No code is stored, so a model needs the user's own `neuron` or `network` again, and may be given its
            `loss` and `metrics`. A NIR file that another tool wrote needs `dt_ms`, and takes `duration_ms`, `pool`,
            `binary`, `input_gain`, `loss`, `skip_ms` and `class_names`.
    """
    from spikeviz.models.model import Model

    if (path := _stored(path)).suffix.lower() == ".nir" and not zipfile.is_zipfile(path):
        from spikeviz.models.nir.reading import read_nir

        return read_nir(path, **options)
    if strangers := options.keys() - set(KEYWORDS):
        raise SettingsError(f"{min(strangers)} is for NIR files. A model that spikeviz saved has its own settings.")
    return Model.load(RunFolder(path).latest()[0] if path.is_dir() else path, Own.of(**options))


def _model_to_start(start: Any, code: dict[str, Any]) -> "Model":
    from spikeviz.models.model import Model

    return start if isinstance(start, Model) else load_model(start, **code)


def _stored(path: str | os.PathLike[str]) -> Path:
    return PRETRAINED if path == PRETRAINED.name and not as_path(path).exists() else as_path(path)


def as_path(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise SettingsError(f"Expected a path, not {type(path).__name__}.")
    return Path(path).expanduser().absolute()


def _watch(run: Run, progress: bool) -> None:
    from tqdm import tqdm

    redraws = kernel() or sys.stderr.isatty()
    form = "{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
    with tqdm(total=1, bar_format=form, disable=not progress, delay=0.5, mininterval=0.1 if redraws else 5) as bar:
        try:
            while run.wait(0.25).active:
                _show(bar, run)
            _show(bar, run.wait())
        except KeyboardInterrupt:
            run.stop()
            if run.wait().has_model:
                bar.write(f"Stopped. The run so far is saved in {run.path}", file=sys.stderr)
            raise


def _show(bar: Any, run: Run) -> None:
    bar.set_description_str(run.status.capitalize(), refresh=False)
    bar.set_postfix_str(run.describe(), refresh=False)
    bar.miniters = 0
    bar.update(run.steps / run.total_steps - bar.n)
