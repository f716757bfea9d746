"""Neurons, networks, losses, and the settings that describe them."""
