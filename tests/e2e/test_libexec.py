"""A launcher runs the helpers that were installed with it, or nothing."""

import os
import shutil
from pathlib import Path

import pytest
from harness import as_root, write
from test_lifetime import start_with_warden

NEEDS = {"cage-warden": [], "cage-proxy": ["--allow-host", "example.com"]}
PROGRAMS = pytest.mark.parametrize("program", ["cage-exec", "cage-run"])


def move_prefix(box, to):
    for folder in "bin", "libexec":
        shutil.copytree(box.prefix / folder, to / folder)
    box.prefix = to
    return to / "libexec/cage-exec"


def replace(program, code):
    program.unlink()  # the control's helper may still be running
    write(program, code, 0o755)


def of_another_build(program):
    """The build's stamp is the version, a checksum and a size."""
    code = program.read_bytes()
    assert code.count(b"0.1.0 ") >= 1
    replace(program, code.replace(b"0.1.0 ", b"9.9.9 "))


SPOILERS = {
    "missing": lambda program: program.unlink(),
    "another build": of_another_build,
    "another program": lambda program: replace(program, Path("/bin/true").read_bytes()),
}


@PROGRAMS
@pytest.mark.parametrize("helper", NEEDS)
@pytest.mark.parametrize("fault", SPOILERS)
def test_a_spoilt_helper_refuses_the_launch(box, program, helper, fault):
    helpers = move_prefix(box, box.root / "moved")
    tmp = box.root / "tmp"
    tmp.mkdir()
    keywords = {"program": program, "options": NEEDS[helper], "env": {"TMPDIR": tmp}}
    assert box.run("echo", "ran", **keywords).output == "ran\n"
    SPOILERS[fault](helpers / helper)
    box.attempt("touch", "ran", **keywords).refusal("system")
    assert not (box.workspace / "ran").exists()


@pytest.mark.parametrize("fault", [*SPOILERS, "cut short"])
def test_spoilt_places_refuse_the_launch(box, fault):
    places = move_prefix(box, box.root / "moved") / "data"
    assert box.run("echo", "ran").output == "ran\n"
    if fault == "cut short":
        whole = places.read_bytes()
        places.write_bytes(whole[: whole.index(0, len(whole) // 2) + 1])
    else:
        SPOILERS[fault](places)
    assert "cage-exec/data" in box.attempt("touch", "ran").refusal("system")["message"]
    assert not (box.workspace / "ran").exists()


def test_a_run_without_an_allowlist_needs_no_proxy(box):
    (move_prefix(box, box.root / "moved") / "cage-proxy").unlink()
    assert box.run("echo", "ran").output == "ran\n"


def test_helpers_in_the_workspace_cannot_be_changed(box):
    move_prefix(box, box.workspace)
    script = """for name in libexec/cage-exec/*; do rm -f $name && echo $name; done
        mv libexec aside && echo moved; touch libexec/other && echo control"""
    assert box.run("bash", "-c", script).output == "control\n"


@pytest.mark.parametrize("helper", NEEDS)
def test_a_helper_that_is_run_by_hand_says_so(plain_box, helper):
    result = plain_box.bare(plain_box.prefix / "libexec/cage-exec" / helper)
    assert result.returncode == 125 and "launchers" in result.stderr


@pytest.mark.parametrize("folder", ["libexec", "libexec/cage-exec"])
def test_helpers_in_a_strangers_folder_are_not_run(box, folder):
    move_prefix(box, box.root / "moved")
    assert box.run("echo", "ran").output == "ran\n"
    with as_root():
        if os.geteuid() != 0:
            pytest.skip("giving a folder to another user needs root")
        os.chown(box.prefix / folder, os.stat(box.workspace).st_uid + 1, -1)
    refused = box.attempt("touch", "ran")
    refused.refusal("system")
    assert "another user" in refused.stderr
    assert not (box.workspace / "ran").exists()


@pytest.mark.isolated
def test_the_wardens_standard_streams_lead_to_no_folder(box):
    _, warden = start_with_warden(box, "sh", "-c", "echo ready; sleep 60")
    with as_root():
        assert all(Path(f"/proc/{warden}/fd/{fd}").is_char_device() for fd in range(3))


def test_a_soft_limit_on_file_sizes_reaches_the_command_and_refuses_nothing(box):
    options = NEEDS["cage-proxy"]
    before = ["sh", "-c", 'ulimit -Sf 0; exec "$@"', "sh"]
    result = box.sh("ulimit -Sf", program="cage-run", options=options, before=before)
    assert result.output == "0\n"
