"""The programs and packages that the real-program suite runs."""

import shutil
from pathlib import Path

import pytest
from harness import BUILD, REPO, as_root, scratch_folder


@pytest.fixture
def need(box):
    """Finds a program where the user can run it. Root's may be in a private home."""

    def find(program):
        found = shutil.which(program, path=box.env["PATH"]) or shutil.which(program)
        if not found:
            pytest.skip(f"the unprivileged user can run no {program}")
        box.env["PATH"] += f":{Path(found).parent}"
        return found

    return find


@pytest.fixture
def node(need):
    return need("node")


@pytest.fixture(scope="session")
def packages():
    with scratch_folder() as folder:
        with as_root():
            modules = "node_modules"
            shutil.copytree(BUILD / "real" / modules, folder / modules, symlinks=True)
            for script in REPO.glob("tests/real/*.mjs"):
                shutil.copy(script, folder)
        yield folder
