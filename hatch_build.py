"""Compiles the modules that import `cython`. Each then lies beside its source, and is used instead.

Installing runs this. Without a C compiler the sources run as they are, with the same results.
After changing such a module in an editable install, run it again: `python hatch_build.py`.
"""

import os
import re
import shutil
import sysconfig
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from Cython.Build import cythonize
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from setuptools import Distribution, Extension

ROOT = Path(__file__).parent
SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")

_SHADOW = "cython>=3.3"  # only sources that run uncompiled need it, for its type names
_DIRECTIVES = {
    "language_level": 3,
    "infer_types": True,
    "nonecheck": True,  # bounds checks stay on too: these modules read hostile mail
    "initializedcheck": False,  # an array that was never set has no item within bounds
    "auto_pickle": False,
}
# Fused multiplication rounds otherwise than Python does, and hosts must agree on every step.
_FLAGS = ["-O3", "-finline-limit=1000", "-g0", "-ffp-contract=off"]


def compile_in_place() -> None:
    with chdir(ROOT), TemporaryDirectory() as folder:
        sources = _sources()
        for built in Path("spamd").rglob(f"*{SUFFIX}"):
            source = built.with_name(built.name.removesuffix(SUFFIX) + ".py")
            if source not in sources or _changed(built) < max(map(_changed, (source, __file__))):
                built.unlink()
        missing = [path for path in sources if not path.with_suffix(SUFFIX).exists()]
        for built, place in _build(missing, folder).items():
            shutil.copy(built, place)


def _changed(path: Path | str) -> float:
    return Path(path).stat().st_ctime  # tar and rsync give a new file an old time of modification


def _sources() -> list[Path]:
    paths = sorted(Path("spamd").rglob("*.py"))
    return [path for path in paths if re.search(rb"(?m)^(import|from) cython\b", path.read_bytes())]


def _build(sources: list[Path], folder: str) -> dict[str, str]:
    """From each file that was built to its place in the package. All of them, or none."""
    extensions = [
        Extension(".".join(path.with_suffix("").parts), [str(path)], extra_compile_args=_FLAGS)
        for path in sources
    ]
    extensions = cythonize(extensions, build_dir=folder, compiler_directives=_DIRECTIVES)
    for extension in extensions:
        extension.optional = True
    command = Distribution({"ext_modules": extensions}).get_command_obj("build_ext")
    command.build_lib, command.build_temp, command.parallel = folder, folder, os.cpu_count()
    command.ensure_finalized()
    command.run()
    built = {f"{folder}/{place}": str(place) for place in (s.with_suffix(SUFFIX) for s in sources)}
    return built if all(Path(file).exists() for file in built) else {}


class Hook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        if version == "editable":
            compile_in_place()
            build_data["dependencies"].append(_SHADOW)
            return
        # Always afresh, so that no earlier build can pass for this one. It goes with the hook.
        self._folder = TemporaryDirectory()
        with chdir(ROOT):
            if built := _build(_sources(), self._folder.name):
                build_data["force_include"] |= built
                build_data.update(pure_python=False, infer_tag=True)
            else:
                build_data["dependencies"].append(_SHADOW)


if __name__ == "__main__":
    compile_in_place()
