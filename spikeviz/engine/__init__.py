"""Running a layer of neurons over time."""
