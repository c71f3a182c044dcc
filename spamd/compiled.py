"""Whether the modules that every message runs through were compiled. All are, or none."""

from pathlib import Path

import cython

COMPILED = cython.compiled


def build_trouble() -> tuple[str, str] | None:
    """What is wrong with how this copy was built, and what to do about it."""
    if not COMPILED:
        return (
            "pyspamd was installed without a C compiler, and takes ten times the CPU.",
            "Install gcc and Python's headers (Debian: gcc python3-dev), then pyspamd again.",
        )
    package = Path(__file__).parent
    # Only in a checkout can a source change after it was compiled.
    for built in package.rglob("*.so") if (package.parent / "hatch_build.py").exists() else ():
        source = built.with_name(built.name.partition(".")[0] + ".py")
        if not source.exists() or built.stat().st_mtime < source.stat().st_mtime:
            return f"{source} has changed since it was compiled.", "Install pyspamd again."
    return None
