"""Closer looks that open inside the Inspect view, from the answer, a neuron or the score."""
