"""What a built program holds, from its symbols and debugging information."""

import os
import subprocess
from pathlib import Path

from harness import BUILD, REPO, as_root, scratch_folder


def output(*argv):
    with as_root():
        return subprocess.check_output(argv, text=True)


def programs():
    with as_root():
        return [*sorted(BUILD.glob("bin/*")), *sorted(BUILD.glob("libexec/*/cage-*"))]


def stripped_bytes(program):
    with scratch_folder() as folder:
        output("strip", "-o", folder / "stripped", program)
        return (folder / "stripped").stat().st_size


def symbols_by_source(program):
    """For each file of the checkout, the symbols of it that the linker kept.

    Generated files and libraries are left out. Empty for a build without -g.
    """
    found = {}
    for line in output("nm", "--defined-only", "--line-numbers", program).splitlines():
        symbol, _, place = line.partition("\t")
        path = Path(os.path.normpath(place.rpartition(":")[0]))
        if path.is_relative_to(REPO) and not path.is_relative_to(BUILD):
            found.setdefault(path.relative_to(REPO), []).append(symbol.split()[-1])
    return found


def headers_of(source):
    """The headers of the checkout that the compiler read for a C file."""
    with as_root():
        words = (BUILD / "obj" / source.with_suffix(".d")).read_text().split()
    return {Path(os.path.normpath(word)) for word in words if word.endswith(".h")}


def count_lines(files):
    with as_root():
        return sum((REPO / file).read_bytes().count(b"\n") for file in files)
