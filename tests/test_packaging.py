import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from spamd.config import places

ROOT = Path(__file__).parents[1]
UNIT = (ROOT / "systemd/pyspamd.service").read_text()


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("compiler", ["cc", "false"])
def test_a_wheel_runs_without_the_checkout(tmp_path, compiler):
    if not shutil.which(compiler):
        pytest.skip("there is no C compiler")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    run(*build, cwd=ROOT, env=os.environ | {"CC": compiler})
    (wheel,) = tmp_path.glob("*.whl")
    assert "spamd/cli/samples/ham.mbox" in zipfile.ZipFile(wheel).namelist()
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    run(*pip, "install", "--no-index", "--no-deps", wheel)
    # This lends the dependencies, but not the checkout: a plain path's own .pth files are not read.
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    out = run(venv / "bin/pyspamd", "--config", "p.yaml", "init", cwd=tmp_path, env=environment)
    asking = "from spamd.compiled import build_trouble; print(build_trouble())"
    trouble = run(venv / "bin/python", "-c", asking, cwd=tmp_path, env=environment)
    assert ("None" if compiler == "cc" else "without a C compiler") in trouble
    shipped = venv / "share/pyspamd"
    assert str(shipped / "config") in out
    assert (tmp_path / "pyspamd.db").exists()
    for path in (*(ROOT / "config").rglob("*"), *(ROOT / "systemd").iterdir()):
        assert (shipped / path.relative_to(ROOT)).exists()


def test_every_library_that_the_program_imports_is_installed_with_it():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = project["dependencies"] + project["optional-dependencies"]["postgresql"]
    declared = {canonicalize_name(Requirement(line).name) for line in wanted}
    source = "".join(path.read_text() for path in (ROOT / "spamd").rglob("*.py"))
    imported = set(re.findall(r"(?m)^ *(?:import|from(?= \S+ import)) (\w+)", source))
    imported -= {"spamd", "cython", *sys.stdlib_module_names}  # the build adds Cython if need be
    owners = packages_distributions()
    missing = {
        n for n in imported if declared.isdisjoint(map(canonicalize_name, owners.get(n, ())))
    }
    assert not missing


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "pyspamd.service"
    unit.write_text(UNIT.replace("/opt/pyspamd/bin/pyspamd", sys.executable))  # it must exist
    # An unknown key or a bad value is only a warning, so the status alone proves little.
    assert "pyspamd.service" not in run("systemd-analyze", "verify", unit)


def test_the_unit_agrees_with_init():
    keys = dict(re.findall(r"(?m)^(\w+)=(.*)", UNIT))
    assert keys["ExecStart"].endswith(f" --config {places.SYSTEM_CONFIG} serve")
    assert keys["User"] == places.SYSTEM_USER
    assert Path("/var/lib", keys["StateDirectory"]) == places.SYSTEM_DATABASE.parent


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_in_the_manual_lead_somewhere_and_the_readme_lists_every_page():
    pages = list((ROOT / "docs").glob("*.md"))
    for page in (ROOT / "README.md", *pages):
        for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (name or page.name)
            assert target.exists(), f"{page.name} links to {name}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {name}#{anchor}"
    for page in pages:
        assert f"](docs/{page.name})" in (ROOT / "README.md").read_text()
