"""Check that no dependency needs a compiler, on x86-64 or arm64: python -m tools.check_wheels"""

import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

PIP = sys.executable, "-m", "pip", "--quiet"
_GLIBCS = range(17, 37)  # up to that of Debian 12


def main():
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    wanted = project["dependencies"] + project["optional-dependencies"]["postgresql"]
    with TemporaryDirectory() as folder:
        # Some are published only as source. They pass if they build to pure Python.
        subprocess.run([*PIP, "wheel", "--wheel-dir", folder, *wanted], check=True)
        for wheel in Path(folder).iterdir():
            if not wheel.name.endswith("-none-any.whl"):
                wheel.unlink()
        for machine in ("x86_64", "aarch64"):
            platforms = [f"--platform=manylinux_2_{minor}_{machine}" for minor in _GLIBCS]
            platforms.append(f"--platform=manylinux2014_{machine}")
            options = "--dry-run", "--only-binary=:all:", f"--find-links={folder}", *platforms
            subprocess.run(
                [*PIP, "install", f"--target={folder}/none", *options, *wanted], check=True
            )
            print(f"Every dependency installs on {machine} without a compiler.")


if __name__ == "__main__":
    main()
