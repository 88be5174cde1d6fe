"""Runs first on each guest: is it the host that it is meant to be, and what runs?"""

import os
from pathlib import Path

import pytest
from harness import DENIED, REPO, landlock_abi, opening

FILES = sorted((REPO / "presets").glob("*.json"))
PRESETS = [path.stem for path in FILES if "To add to another" not in path.read_text()]
ABI = {"6.1": 2, "6.12": 6}
NEWEST_USED_ABI = 9


def yama():
    return Path("/proc/sys/kernel/yama/ptrace_scope").read_text().strip()


def test_the_guest_is_the_host_that_was_asked_for(best_tier):
    kernel, host = os.environ["CAGE_TEST_GUEST"].split("-", 1)
    assert host == f"{best_tier}-yama{yama()}"
    if kernel == "newest":
        assert landlock_abi() >= NEWEST_USED_ABI
    else:
        assert os.uname().release.startswith(f"{kernel}.")
        assert landlock_abi() == ABI[kernel]


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_confines_on_the_best_tier(plain_box, preset, record_property):
    secret = opening(plain_box.home / ".netrc")
    assert plain_box.call(secret, caged=False) == "ok"
    assert plain_box.call(secret, preset=preset, cwd=plain_box.workspace) in DENIED
    caged = plain_box.run("true", preset=preset).caged
    assert caged["tier"] == plain_box.tier and caged["enforced_as_written"]
    accepted = [found["accept"] for found in caged["approximations"]]
    record_property(preset, ", ".join(accepted) or "exact")


def test_the_launcher_stays_as_a_parent_only_on_t2_under_yama(plain_box):
    result = plain_box.sh("echo $$; echo guarded >file")
    relayed = int(result.output) != result.pid
    assert relayed == (plain_box.tier == "t2" and yama() == "1")
    assert (plain_box.workspace / "file").read_text() == "guarded\n"
