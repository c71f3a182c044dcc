"""Real programs and scriptable peers, each private to one test and on loopback."""
