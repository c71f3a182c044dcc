"""Compiles the modules that import `cython`. Each then lies beside its source, and is used instead.

Installing runs this. After changing such a module, run it again: `python hatch_build.py`.
Without a C compiler the sources run as they are, with the same results.
"""

import os
import re
import sysconfig
from contextlib import chdir
from pathlib import Path

from Cython.Build import cythonize
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from setuptools import Distribution, Extension

ROOT = Path(__file__).parent
SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")

# Every index and every None is checked, as in Python: these modules read hostile mail.
_DIRECTIVES = {
    "language_level": 3,
    "infer_types": True,
    "nonecheck": True,
    "initializedcheck": False,
    "auto_pickle": False,
}
# Fused multiplication rounds otherwise than Python does, and hosts must agree on every step.
_FLAGS = ["-O3", "-finline-limit=1000", "-g0", "-ffp-contract=off"]


def compile_modules() -> list[Path]:
    """Returns those that are now compiled, relative to the project's folder."""
    with chdir(ROOT):
        sources = [
            path
            for path in sorted(Path("spamd").rglob("*.py"))
            if re.search(rb"(?m)^(import|from) cython\b", path.read_bytes())
        ]
        for built in Path("spamd").rglob(f"*{SUFFIX}"):
            source = built.with_name(built.name.removesuffix(SUFFIX) + ".py")
            if source not in sources or built.stat().st_mtime < source.stat().st_mtime:
                built.unlink()
        _build([path for path in sources if not path.with_suffix(SUFFIX).exists()])
        return [built for path in sources if (built := path.with_suffix(SUFFIX)).exists()]


def _build(sources: list[Path]) -> None:
    extensions = [
        Extension(".".join(path.with_suffix("").parts), [str(path)], extra_compile_args=_FLAGS)
        for path in sources
    ]
    extensions = cythonize(extensions, build_dir="build", compiler_directives=_DIRECTIVES)
    for extension in extensions:
        extension.optional = True
    command = Distribution({"ext_modules": extensions}).get_command_obj("build_ext")
    command.inplace, command.force, command.parallel = True, True, os.cpu_count()
    command.ensure_finalized()
    command.run()


class Hook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        if (built := compile_modules()) and version != "editable":
            build_data["artifacts"] += map(str, built)
            build_data.update(pure_python=False, infer_tag=True)


if __name__ == "__main__":
    compile_modules()
