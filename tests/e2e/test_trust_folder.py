"""The warden gets the folder of trusted versions, and no run can write it."""

import os
import stat
from pathlib import Path

import pytest
from harness import DENIED, as_root, creating
from test_lifetime import start_with_warden

STATE = ".local/state/cage-exec"


def wardens_folders(box, **keywords):
    """The inodes of the folders that the warden of a new run holds."""
    _, warden = start_with_warden(box, "sh", "-c", "echo ready; sleep 60", **keywords)
    with as_root():
        held = [fd for fd in Path(f"/proc/{warden}/fd").iterdir() if fd.is_dir()]
        return {os.stat(fd).st_ino for fd in held}


@pytest.mark.isolated
def test_a_run_that_writes_makes_the_folder_and_its_warden_holds_it(box):
    box.run("true", preset="agent-readonly")
    box.run("true", options=["--waive", "trust-handoff", "--home", "none"])
    assert not (box.home / STATE / "trust").exists()
    held = wardens_folders(box)
    made = (box.home / STATE / "trust").stat()
    assert stat.S_IMODE(made.st_mode) == 0o700 and made.st_ino in held


@pytest.mark.isolated
@pytest.mark.parametrize("fault", ["shared", "a link"])
def test_an_unfit_folder_is_not_used(box, fault):
    trust = box.home / STATE / "trust"
    trust.parent.mkdir(parents=True)
    if fault == "a link":
        (box.workspace / "store").mkdir(0o700)
        trust.symlink_to(box.workspace / "store")
    else:
        trust.mkdir()
        trust.chmod(0o770)
    assert trust.stat().st_ino not in wardens_folders(box)


@pytest.mark.parametrize("waivers", [[], ["secrets"], ["secrets", "trust-handoff"]])
def test_no_run_writes_the_folder_in_its_workspace(box, waivers):
    env = {"XDG_STATE_HOME": box.workspace / "state"}
    box.run("true", env=env)
    options = [word for name in waivers for word in ("--waive", name)]
    calls = creating("state/other"), creating("state/cage-exec/trust/planted")
    control, planted = box.calls(*calls, env=env, options=options)
    assert control == "ok" and planted in DENIED
