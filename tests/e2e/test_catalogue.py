"""The check that ties the threat model's claims to tests that passed."""

import subprocess
import sys

import pytest
from harness import REPO, as_root, scratch_folder, write

REPORT = """<testsuites><testsuite>
<testcase name="test_good[t1]"/><testcase name="test_good[t2]"><skipped/></testcase>
<testcase name="test_bad[t1]"/><testcase name="test_bad[t2]"><failure/></testcase>
<testcase name="test_broken"><error/></testcase>
<testcase name="test_skipped"><skipped/></testcase>
</testsuite></testsuites>"""


def row(canaries):
    return f"| E-one | Uses `a \\| b` | denied | {canaries} |\n"


@pytest.mark.parametrize(
    "model, status, message",
    [
        (row("`test_good`"), 0, "1 escape classes"),
        (row("`test_good`, `test_absent`"), 1, "test_absent does not exist"),
        (row("`test_bad`"), 1, "test_bad failed"),
        (row("`test_broken`"), 1, "test_broken failed"),
        (row("`test_skipped`"), 1, "skipped on every host"),
        (row("test_good"), 1, "backquotes"),
        (row("`test_good`") * 2, 1, "earlier row"),
        ("| E-one | denied |\n", 1, "2 cells"),
        ("No table\n", 1, "no row"),
    ],
)
def test_only_a_catalogue_whose_canaries_passed_is_accepted(model, status, message):
    with scratch_folder() as folder, as_root():
        files = write(folder / "model.md", model), write(folder / "e2e.xml", REPORT)
        command = [sys.executable, REPO / "tools/check_catalogue.py", *files]
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status and message in done.stdout
