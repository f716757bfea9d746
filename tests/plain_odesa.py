"""ODESA in plain NumPy, rule by rule."""

import math

import numpy as np


def unit(x):
    return x / np.linalg.norm(x)


class Plain:
    """One layer, as the rules are written."""

    def __init__(self, layer):
        self.shape, self.rates, self.w, self.theta = (
            layer.shape,
            layer.rates,
            layer.weights.copy(),
            layer.thresholds.copy(),
        )

    def begin(self):
        self.p, self.at = np.zeros(self.shape[:3]), np.zeros(self.shape[:3])
        self.won_at, self.kept, self.missed_at = [[] for _ in self.w], {}, -math.inf

    def take(self, t, place):
        tau, (_, _, _, rows, columns, stride) = self.rates.tau_ms, self.shape
        self.p[place], self.at[place] = self.p[place] * math.exp((self.at[place] - t) / tau) + 1, t
        context, (_, y, x) = self.p * np.exp((self.at - t) / tau), place
        if rows:
            context = np.pad(context, ((0, 0), (rows // 2, rows), (columns // 2, columns)))
            context = context[:, y : y + rows, x : x + columns]
        self.context = unit(context.ravel())
        self.matches = self.w @ self.context
        able = np.flatnonzero(self.matches >= self.theta)
        self.winner = able[self.matches[able].argmax()] if len(able) else -1
        if self.winner < 0:
            self.missed_at = t
            return None
        self.kept[self.winner] = self.context, self.matches[self.winner]
        self.won_at[self.winner].append(t)
        return (self.winner, y // stride, x // stride) if rows else (self.winner, 0, 0)

    def reward(self, neuron, context, match):
        self.w[neuron] = unit(self.w[neuron] + self.rates.eta * (context - self.w[neuron]))
        self.theta[neuron] = max(self.theta[neuron] + self.rates.eta_threshold * (match - self.theta[neuron]), 0)

    def lower(self, neurons):
        self.theta[neurons] = np.maximum(self.theta[neurons] - self.rates.opening, 0)

    def attend(self, t):
        for neuron, times in enumerate(self.won_at):
            if sum(math.exp((then - t) / self.rates.trace_ms) for then in times) >= 0.1:
                self.reward(neuron, *self.kept[neuron])
            elif math.exp((self.missed_at - t) / self.rates.trace_ms) >= 0.1:
                self.lower(neuron)

    def teach(self, own):
        if self.winner in own:
            return self.reward(self.winner, *self.kept[self.winner])
        if self.winner >= 0:
            w = self.w[self.winner]
            self.w[self.winner] = unit(w - self.rates.eta * (self.context - w))
        self.lower(own)
        closest = own[self.matches[own].argmax()]
        self.reward(closest, self.context, self.matches[closest])


def plain_loop(layers, times, channels, asked, per_class, label):
    winners = np.full((len(layers), len(times)), -1)
    for layer in layers:
        layer.begin()
    for event, (t, channel) in enumerate(zip(times, channels, strict=True)):
        place = np.unravel_index(channel, layers[0].shape[:3])
        for i, layer in enumerate(layers):
            if (place := layer.take(t, place)) is None:
                break
            winners[i, event] = layer.winner
            if i and label >= 0:
                layers[i - 1].attend(t)
        if asked[event] and label >= 0:
            for layer in layers[:-1]:
                if layer.winner < 0:
                    layer.lower(slice(None))
                    break
                layer.reward(layer.winner, *layer.kept[layer.winner])
            else:
                layers[-1].teach(list(range(per_class * label, per_class * (label + 1))))
    return winners
