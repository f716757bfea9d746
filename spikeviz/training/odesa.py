"""ODESA's learning, as a generator of its outcomes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from spikeviz.engine.device import side_by_side
from spikeviz.models.odesa import OUTCOMES, outcomes_of
from spikeviz.training.augmentation import Augmentation
from spikeviz.training.learner import Learner


class OdesaLearner(Learner):
    """It learns from one event after another. A batch only says how often its metrics are reported.

    A sample's first labels steer its later answers. So `accuracy` comes from the weights before the batch.
    """

    def compile(self) -> None:
        self.model.scores(self.data[:1])

    def steps(self) -> Iterator[dict[str, float]]:
        network: Any = self.model.network
        augmentation = Augmentation(self.data, self.config)
        names = [*OUTCOMES, *(layer.count_name for layer in network.layers), "events"]
        while self.step < self.config.epochs * self.steps_per_epoch:
            params = {
                module: {name: x.copy() for name, x in values.items()} for module, values in self.model.params.items()
            }
            layers, (chosen, rng) = network.build(params, network.thresholds(params)), self._draw(self.step)
            rows, batch, before = [], self.data[chosen], self.model.params
            scoring = side_by_side(partial(network.answer, before, network.thresholds(before), batch), [batch.labels])
            for label, (times_ms, columns) in zip(batch.labels, augmentation.events(chosen, rng), strict=True):
                winners, answers, _ = network.present(layers, times_ms, columns, int(label))
                rows.append([*outcomes_of(answers, label), *(winners >= 0).sum(axis=1), len(times_ms)])
            self.model, self.step = self.model.with_params(params), self.step + 1
            means = dict(zip(names, np.mean(rows, axis=0).tolist(), strict=True))
            yield {
                "samples": len(chosen),
                **means,
                "accuracy": float(np.mean(next(scoring)[0].argmax(axis=1) == batch.labels)),
            }
