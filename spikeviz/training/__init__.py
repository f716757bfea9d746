"""The training step, its loop, runs in the background, and their folders."""
