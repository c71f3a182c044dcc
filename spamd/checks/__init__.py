"""One check a file. Each is a pure function that returns the stable codes of its signals."""
