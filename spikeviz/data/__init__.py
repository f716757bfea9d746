"""Spike datasets: reading, downloading, selecting and binning."""
