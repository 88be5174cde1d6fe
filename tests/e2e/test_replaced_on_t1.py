"""On T1, a file that is granted by name is replaced from outside."""

import os
from pathlib import Path

import pytest
from harness import DENIED, SECRET, T1, as_root, wait_until, write
from test_lifetime import living, status_of
from test_sockets import Peer

pytestmark = pytest.mark.hosts(*T1)


def replace(path, text, mode=0o644):
    write(path.with_name("new"), text, mode).rename(path)


def text(run, path):
    return run(f"open('{path}').read()")


def await_text(run, path, expected):
    wait_until(lambda: text(run, path) == expected)


def mounts(run):
    return len(text(run, "/proc/self/mountinfo").splitlines())


@pytest.mark.parametrize("program", ["cage-exec", "cage-run"])
def test_a_replaced_file_stays_granted_for_what_it_was(box, program):
    read, written = (write(box.outside / name, "old") for name in ("read", "written"))
    nested = box.home / "notes/todo.txt"
    options = ["--read", read, "--write", written]
    options += ["--read", nested.parent, "--write", nested]
    run = Peer(box, options=options, program=program)
    before = mounts(run)
    for turn in "abc":  # the first comes before the watching begins
        for path in read, written, nested, box.home / ".gitconfig":
            replace(path, turn)
            await_text(run, path, turn)
        for path in written, nested:
            wait_until(lambda: run(f"open('{path}', 'ab', 0).write(b'+')") == 1)
            assert path.read_text() == turn + "+"
        assert run(f"open('{read}', 'a')") in DENIED
        assert run(f"os.chmod('{read}', 0o600)") in DENIED
    assert mounts(run) == before
    assert text(run, box.outside / "file") in DENIED


def test_an_entry_of_a_split_folder_is_followed_without_a_listener(box):
    path = write(box.home / "entry", "old")
    options = ["--read", box.home, "--no-notify"]
    run = Peer(box, preset="minimal", options=options, cwd="/")
    assert text(run, path) == "old"
    path.rename(box.home / "entry~")
    write(path, "new")
    await_text(run, path, "new")


def test_no_link_in_a_granted_files_place_leads_to_a_secret(box):
    secret = box.home / ".netrc"
    names = "hard", "soft", "fifo", "folder/.netrc", "program", "z-control"
    hard, soft, fifo, below, program, control = paths = [
        write(box.outside / name, "#!/bin/true", 0o755) for name in names
    ]
    options = [word for path in paths for word in ("--read", path)]
    run = Peer(box, options=[*options, "--exec", program])
    for path in hard, soft, fifo:
        path.unlink()
    os.link(secret, hard)
    soft.symlink_to(secret)
    os.mkfifo(fifo)
    below.parent.rename(box.outside / "aside")
    below.parent.symlink_to(box.home)
    replace(program, "#!/bin/false", 0o755)
    for turn in "ab":  # a whole pass lies between the two
        replace(control, turn)
        await_text(run, control, turn)
    assert {text(run, path) for path in paths[:-1]} == {"#!/bin/true"}
    assert run(f"os.system('{program}')") == 0
    assert {path.read_text() for path in (hard, soft, below)} == {SECRET}


@pytest.mark.isolated
@pytest.mark.root
def test_the_follower_is_confined_and_ends_with_the_run(box):
    before, path = living(), box.outside / "file"
    run = Peer(box, options=["--read", path])
    replace(path, "new")
    await_text(run, path, "new")
    helpers = {status_of(pid).get("Name"): pid for pid in living() - before}
    follower = helpers["cage-follower"]
    status = status_of(follower)
    assert os.sched_getaffinity(follower) == os.sched_getaffinity(0)
    assert (status["Seccomp"], int(status["CapEff"], 16)) == ("2", 1 << 21 | 1 << 18)
    assert status["PPid"] != str(run.process.pid)
    with as_root():
        assert Path(f"/proc/{follower}/environ").read_bytes() == b""
    # All capabilities in the run's user namespace are more than the warden has.
    script = """import ctypes, os, sys
assert ctypes.CDLL(None).setns(os.pidfd_open(int(sys.argv[1])), 0x10000000) == 0
print(*(os.path.isdir(f"/proc/{pid}/root") for pid in sys.argv[1:]))"""
    found = box.python(script, run.process.pid, follower, caged=False)
    assert found.output == "True False\n"
    run.process.finish()
    wait_until(lambda: living() <= before)
