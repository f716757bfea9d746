"""Choose the samples that a run is checked on. The test split is never among them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from spikeviz.data.dataset import Dataset, rank_in_class
from spikeviz.errors import DataError
from spikeviz.models.config import Config

HELD_OUT = "validation"
SPEAKER_SHARE, RANDOM_SHARE = 0.05, 0.1


class Partition(NamedTuple):
    train: Dataset
    validation: Dataset | None
    description: str


def partition(data: Dataset, config: Config) -> Partition:
    """Split `data`. No seed enters, so runs with different seeds are checked on the same samples."""
    method = "speakers" if config.validation_speakers else config.validation
    if method == "none":
        return Partition(data, None, "no validation")
    if method == "auto" and data.split == "train" and "valid" in data.splits:
        own, names = data.sibling("valid"), data.class_names
        if own.named and data.named:
            own = own.select(label=[names[i] for i in np.unique(data.labels) if names[i] in own.class_names])
        else:
            own = own[np.isin(own.labels, data.labels)]
        if len(own):
            return Partition(data, own, "the data's own validation split")
    speakers = [] if method == "random" else list(config.validation_speakers) or _speakers_to_hold_out(data)
    if config.validation_speakers and not 0 < len(data.select(speaker=speakers)) < len(data):
        raise DataError("validation_speakers must leave some samples to train on, and some to validate on.")
    if speakers and data.speakers is not None:
        held = np.isin(data.speakers, speakers)
        who = f"speaker{'s' * (len(speakers) > 1)} {', '.join(map(str, speakers))}"
        description = f"{who if len(speakers) <= 5 else f'{len(speakers)} speakers'}, held out"
    elif method == "speakers":
        raise DataError("No speaker can be held out and still leave every class to train on. Use validation='random'.")
    else:
        held, description = _stratified(data.labels), "a random tenth of each class"
    if not held.any():
        return Partition(data, None, "no validation, because no class has a sample to spare")
    return Partition(data[~held], replace(data[held], role=HELD_OUT), description)


def _speakers_to_hold_out(data: Dataset) -> list[Any]:
    """Those with the fewest samples, so that the most are left to train on. No class may go with them."""
    if data.speakers is None:
        return []
    speakers, which, sizes = np.unique(data.speakers, return_inverse=True, return_counts=True)
    left, chosen = np.bincount(data.labels), []
    for i in np.argsort(sizes, kind="stable"):
        if len(data) - left.sum() >= SPEAKER_SHARE * len(data):
            break
        after = left - np.bincount(data.labels[which == i], minlength=len(left))
        if np.count_nonzero(after) == np.count_nonzero(left) and after.sum() >= len(data) / 3:
            chosen.append(speakers[i].item())
            left = after
    return sorted(chosen)


def _stratified(labels: np.ndarray) -> np.ndarray:
    sizes = np.bincount(labels)
    quota = np.minimum(np.maximum(np.round(RANDOM_SHARE * sizes), 1), sizes - 1)
    order = np.random.default_rng(0).permutation(len(labels))
    held = np.empty(len(labels), bool)
    held[order] = rank_in_class(labels[order]) < quota[labels[order]]
    return held
