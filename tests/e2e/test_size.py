"""cage-exec stays small, and holds no other program's job."""

import re

import linked
import pytest
from harness import BUILD, REPO, as_root

PROGRAM = BUILD / "bin/cage-exec"
OTHER_JOBS = {
    "the proxy": ("cage-proxy/", "cage-proxy"),
    "approvals": ("cage-permit/|lib/permit/", "cagectl"),
    "receipts": (r"cage-run/|.*/(receipt|audit)\.c", "cage-run"),
    "explain": (r"cagectl/|.*/explain\.c", "cagectl"),
    "macOS": ("lib/darwin/", "cagectl"),
}


def symbols(program, pattern):
    sources = linked.symbols_by_source(program)
    return {str(k): names for k, names in sources.items() if re.match(pattern, str(k))}


@pytest.fixture(scope="module")
def flags(prefix):
    """Those that the compiler recorded. The fixture prefix builds the programs."""
    dump = linked.output("readelf", "--debug-dump=info", "--dwarf-depth=1", PROGRAM)
    producers = re.findall("DW_AT_producer.*", dump)
    if not producers:
        pytest.skip("the build has no debugging information")
    return set(" ".join(producers).split())


def test_stripped_cage_exec_has_at_most_200_kb(flags):
    with as_root():
        default = re.search(
            r"^CFLAGS \?= ([^$]*)", (REPO / "Makefile").read_text(), re.M
        )[1]
    if not flags >= {flag.partition("=")[0] for flag in default.split()}:
        pytest.skip(f"the build does not record the default flags, {default}")
    assert linked.stripped_bytes(PROGRAM) <= 200_000


@pytest.mark.usefixtures("flags")
@pytest.mark.parametrize("job", OTHER_JOBS)
def test_cage_exec_has_no_symbol_of_another_programs_job(job):
    pattern, owner = OTHER_JOBS[job]
    assert symbols(PROGRAM, "cage-exec/main.c")
    assert symbols(PROGRAM, pattern) == {}
    [control] = [program for program in linked.programs() if program.name == owner]
    assert symbols(control, pattern)
