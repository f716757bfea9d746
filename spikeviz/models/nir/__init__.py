"""NIR, the field's exchange format: reading it, running what was read, and writing it."""
