"""Start runs, and open what they saved."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spikeviz.data.dataset import Dataset
from spikeviz.errors import SettingsError
from spikeviz.models.config import Config
from spikeviz.models.own import OwnNeuron
from spikeviz.notebook import kernel
from spikeviz.training.folder import PRETRAINED, RunFolder
from spikeviz.training.run import Run

if TYPE_CHECKING:
    from spikeviz.models.model import Model
    from spikeviz.models.neurons import Neuron


def train(
    data: Dataset,
    preset: str | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    background: bool = False,
    resume: bool = False,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Train a spiking network on `data`, less the samples held out for validation.

    Args:
        preset: "fast" (the default), "best", "lif", "spyx" or "nmnist".
        out: A new folder for the run. The default is one under `SPIKEVIZ_HOME`.
        background: Return at once. In a notebook, show live curves and controls.
        resume: Go on with the run in `out`, from its last checkpoint and with its settings.
        progress: Show the progress bar, or the live curves.
        settings: Any setting of `Config`, such as `epochs`, `seed`, `hidden` or `dt_ms`.
            `neuron` can also be a subclass of `Neuron`.

    Raises:
        TrainingError: If the loss became NaN. Its `run` has the last good weights.
    """
    if not isinstance(data, Dataset):
        raise SettingsError(f"train takes a dataset, not {type(data).__name__}. Open one with spikeviz.load.")
    path = None if out is None else _path(out)
    own = None if isinstance(settings.get("neuron"), str) else OwnNeuron.of(settings.get("neuron"))
    if own:
        settings["neuron"] = own.name
    if resume:
        if path is None:
            raise SettingsError("To resume, name the run's folder as out.")
        stored = RunFolder(path).about()["config"].model_dump()
        stored_preset = stored.pop("preset")
        preset, settings = preset or stored_preset, stored | settings
    run = Run.start(data, Config.of("fast" if preset is None else preset, **settings), path, resume=resume, own=own)
    if not background:
        _watch(run, progress)
    elif progress and kernel():
        from IPython.display import display

        from spikeviz.ui import RunView

        display(RunView(run))
    return run


def load_run(path: str | os.PathLike[str], *, neuron: "type[Neuron] | None" = None) -> Run:
    """Open a run's folder, or "pretrained". Its `model` needs the `neuron` class, if that was the user's own."""
    return Run.load(_stored(path), OwnNeuron.of(neuron))


def load_model(path: str | os.PathLike[str], *, neuron: "type[Neuron] | None" = None) -> "Model":
    """Open a saved model, a checkpoint, or the latest weights in a run's folder.

    "pretrained" is the network that comes with spikeviz, for SHD's twenty words. See its `card`.
    A model that was trained with the user's own `neuron` class needs it again.
    """
    from spikeviz.models.model import Model

    path = _stored(path)
    return Model.load(RunFolder(path).latest() if path.is_dir() else path, OwnNeuron.of(neuron))


def _stored(path: str | os.PathLike[str]) -> Path:
    return PRETRAINED if path == PRETRAINED.name and not _path(path).exists() else _path(path)


def _path(path: str | os.PathLike[str]) -> Path:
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
