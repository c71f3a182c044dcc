"""Replays labelled mail through an empty pipeline, to measure it and to choose costs."""
