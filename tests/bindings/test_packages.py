"""Installs each package outside the checkout, and runs its cases there as a user."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import harness
import pytest

HERE = Path(__file__).parent
pytestmark = [pytest.mark.isolated, pytest.mark.hosts("t1", "t2")]


def copy_to(folder, *files):
    with harness.as_root():
        copies = [shutil.copy(file, folder) for file in files]
        for copy in copies:
            os.chmod(copy, 0o644)
    return copies


def set_up(folder, *argv):
    env = {"HOME": str(folder), "PATH": os.environ["PATH"]}
    done = subprocess.run(argv, cwd=folder, env=env, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="session")
def python_site():
    with harness.scratch_folder() as site:
        wheel, _ = copy_to(site, os.environ["CAGE_TEST_WHEEL"], HERE / "cases.py")
        venv = ["-m", "venv", "--without-pip", "--system-site-packages", "venv"]
        set_up(site, harness.PYTHON[0], *venv)
        set_up(site, "venv/bin/python", "-m", "pip", "install", "--no-index", wheel)
        yield site


@pytest.fixture(scope="session")
def node_site():
    with harness.scratch_folder() as site:
        tarball, _ = copy_to(site, os.environ["CAGE_TEST_TARBALL"], HERE / "cases.mjs")
        harness.write(site / "package.json", "{}")
        set_up(site, "npm", "install", "--offline", "--no-audit", tarball)
        yield site


def run_cases(box, *argv):
    path = f"{box.prefix}/bin:{box.env['PATH']}"
    env = {"PATH": path, "TIER": box.tier, "TMPDIR": box.root}
    result = box.spawn(*argv, env=env).finish(timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_installed_python_package_passes_its_cases(box, python_site):
    pytest_ = [python_site / "venv/bin/python", "-I", "-X", "dev", "-m", "pytest"]
    options = ["-q", "--tb=short", "-Werror"]
    output = run_cases(box, *pytest_, *options, python_site / "cases.py")
    assert re.search(r"\b[1-9]\d* passed", output), output


def test_the_installed_node_package_passes_its_cases(box, node_site):
    output = run_cases(box, "node", node_site / "cases.mjs")
    assert re.search(r"\bpass [1-9]", output), output


@pytest.mark.hosts("t2")
def test_both_packages_install_their_types(host, python_site, node_site):
    assert list(python_site.glob("venv/lib/*/site-packages/cage_exec/py.typed"))
    assert (node_site / "node_modules/cage-exec/dist/index.d.ts").exists()
