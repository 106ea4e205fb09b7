"""The classifier that learns a row at a time."""
