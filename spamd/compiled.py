"""Whether the modules that every message runs through were compiled. This one is, if they are."""

import cython

COMPILED = cython.compiled
NOT_COMPILED = "pyspamd was installed without a C compiler, and takes ten times the CPU."
HOW_TO_COMPILE = "Install gcc and Python's headers (Debian: gcc python3-dev), then pyspamd again."
