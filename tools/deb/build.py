"""Make dist/pyspamd_VERSION_ARCH.deb: python -m tools.deb.build

Debian's own Python is too old, so the package carries a copy of the one that runs this.
"""

import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).parent
HOME = Path("opt/pyspamd")
PYTHON = HOME / f"bin/python{sysconfig.get_python_version()}"
_UNNEEDED = "site-packages", "test", "idlelib", "tkinter", "_tkinter*", "__pycache__", "*.a"
# The copy's OpenSSL would look for certificates where its original was installed.
_CERTIFICATES = (
    'import os\nos.environ.setdefault("SSL_CERT_FILE", "/etc/ssl/certs/ca-certificates.crt")\n'
)


def output(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def install_program(root):
    base, library = Path(sys.base_prefix).resolve(), Path(sysconfig.get_path("stdlib"))
    ignore = shutil.ignore_patterns(*_UNNEEDED)
    shutil.copytree(library, root / HOME / "lib" / library.name, ignore=ignore)
    (root / HOME / "bin").mkdir()
    shutil.copy(Path(sys.executable).resolve(), root / PYTHON)
    for needed in _libraries(Path(sys.executable), *library.glob("lib-dynload/*.so")):
        if needed.resolve().is_relative_to(base) and base != Path("/usr"):
            shutil.copy(needed, root / HOME / "lib")
    pip, wheels = (sys.executable, "-m", "pip", "--quiet"), root.with_name("wheels")
    subprocess.run([*pip, "wheel", "--wheel-dir", wheels, ".[postgresql]"], check=True)
    install = "--python", root / PYTHON, "install", "--no-index", "--no-compile"
    subprocess.run([*pip, *install, *wheels.iterdir()], check=True)
    (root / HOME / "lib" / library.name / "sitecustomize.py").write_text(_CERTIFICATES)
    if not any((root / HOME).glob("lib/*/site-packages/spamd/*.so")):
        sys.exit("pyspamd's modules were not compiled. Install gcc, and try again.")
    compile_all = root / PYTHON, "-m", "compileall", "-qq", "-j0", "-s", root, "-p", "/"
    subprocess.run([*compile_all, root / HOME / "lib"])
    script = (root / HOME / "bin/pyspamd").read_text()
    for path in (root / HOME / "bin").iterdir():
        if path != root / PYTHON:
            path.unlink()
    (root / HOME / "bin/pyspamd").write_text(re.sub(r"\A#!.*", f"#!/{PYTHON}", script))
    (root / HOME / "bin/pyspamd").chmod(0o755)
    (root / "usr/bin").mkdir(parents=True)
    (root / "usr/bin/pyspamd").symlink_to(f"/{HOME}/bin/pyspamd")
    shutil.copytree("systemd", root / "lib/systemd/system")


def depends(root):
    """The packages that hold the libraries which the program links to."""
    names = {
        one.name
        for one in _libraries(root / PYTHON, *root.rglob("*.so"))
        if root not in one.parents
    }
    owners = output("dpkg-query", "--search", *(f"*-linux-gnu/{name}" for name in names))
    packages = {line.partition(":")[0] for line in owners.splitlines()} - {"libc6"}
    glibc = output("getconf", "GNU_LIBC_VERSION").split()[-1]
    return ", ".join(
        [
            f"libc6 (>= {glibc})",
            "libarchive13 | libarchive13t64",
            "ca-certificates",
            "passwd",
            *sorted(packages),
        ]
    )


def _libraries(*programs):
    return {Path(path) for path in re.findall(r"=> (/\S+)", output("ldd", *programs))}


def main():
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    with TemporaryDirectory() as folder:
        (root := Path(folder, "root")).mkdir()
        install_program(root)
        (root / "DEBIAN").mkdir()
        for name in ("postinst", "prerm", "postrm"):
            shutil.copy(HERE / name, root / "DEBIAN")
        control = {
            "Package": "pyspamd",
            "Version": project["version"],
            "Architecture": output("dpkg", "--print-architecture"),
            "Section": "mail",
            "Maintainer": "The pyspamd project",
            "Depends": depends(root),
            "Description": project["description"],
        }
        (root / "DEBIAN/control").write_text("".join(f"{k}: {v}\n" for k, v in control.items()))
        subprocess.run(["chmod", "-R", "u=rwX,go=rX", root], check=True)
        Path("dist").mkdir(exist_ok=True)
        subprocess.run(
            ["dpkg-deb", "--root-owner-group", "-Zzstd", "--build", root, "dist"], check=True
        )


if __name__ == "__main__":
    main()
