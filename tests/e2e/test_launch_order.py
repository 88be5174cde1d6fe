"""A launch's processes work side by side. Whichever is late, the cage is the same."""

import contextlib
import os
import re
import select
import shutil
import signal
from pathlib import Path

import pytest
from harness import PYTHON, wait_until, write
from test_lifetime import living, status_of

pytestmark = [pytest.mark.hosts("t1"), pytest.mark.isolated]


def stopping(box, **nth_calls):
    """Words that stop each of a launch's processes after its nth call of a name."""
    words = ["strace", "-D", "-f", "-qq", "-b", "execve", "-o", box.root / "stops"]
    words += ["-e", "trace=" + ",".join(nth_calls)]
    for name, nth in nth_calls.items():
        words += ["-e", f"inject={name}:signal=STOP:when={nth}"]
    return words


def stopped(box):
    log = box.root / "stops"
    text = log.read_text() if log.exists() else ""
    return {int(pid) for pid in re.findall(r"^(\d+) +--- stopped by", text, re.M)}


def has_output(stream):
    return bool(select.select([stream], [], [], 0)[0])


def test_a_link_in_the_place_of_the_first_folder_does_not_lead_to_the_host(box):
    """Until the host's root is detached, "/.." leads there."""
    folder = box.workspace / "folder"
    folder.mkdir()
    process = box.start(
        "test",
        "-e",
        "file",
        options=["--chdir", folder],
        before=stopping(box, pivot_root=2, landlock_restrict_self=1),
    )
    wait_until(lambda: len(stopped(box)) == 2)
    (helper,) = stopped(box) - {process.pid}
    folder.rmdir()
    folder.symlink_to(f"/..{box.outside}")
    os.kill(process.pid, signal.SIGCONT)
    wait_until(
        lambda: status_of(process.pid)["Seccomp"] == "2"
        or Path(f"/proc/{process.pid}/wchan").read_text() == "do_wait"
    )
    os.kill(helper, signal.SIGCONT)
    assert "cannot start in" in process.finish().refusal("system")["message"]


def test_exec_never_holds_while_the_namespace_helper_lingers(box):
    """Under a relay, the launcher cannot wait for that helper's end."""
    script = "import os\ntry: os.execv('/bin/echo', ['echo', 'ran'])\n"
    script += "except OSError: print('refused')"
    strace = ["strace", "-D", "-f", "-qq", "-b", "execve", "-o", "/dev/null"]
    process = box.start(
        *PYTHON,
        "-c",
        script,
        program="cage-run",
        policy={"process": {"exec": "never"}},
        before=[*strace, "-e", "trace=exit", "-e", "inject=exit:delay_enter=500ms"],
    )
    assert process.finish().output == "refused\n"


@pytest.mark.hosts("t1", "t2")
def test_every_thread_of_a_helper_gets_all_processors_back(box):
    """The launcher may have widened them again, so the test narrows them."""
    processors = os.sched_getaffinity(0)
    if len(processors) < 2:
        pytest.skip("needs two processors")
    others = living()
    late = ["-e", "trace=close_range,sched_setaffinity"]
    late += ["-e", "inject=sched_setaffinity:delay_enter=100ms"]
    process = box.start(
        "sh",
        "-c",
        "echo ready; read line",
        policy={"net": {"allow": ["never-asked.test:443"]}},
        before=[*stopping(box, close_range=1), *late],
    )
    continued = set()

    def has_started():
        for pid in stopped(box) - continued:
            if pid != process.pid:
                os.sched_setaffinity(pid, {min(processors)})
            os.kill(pid, signal.SIGCONT)
            continued.add(pid)
        return has_output(process.stdout)

    def narrowed_threads(pid):
        threads = map(int, os.listdir(f"/proc/{pid}/task"))
        with contextlib.suppress(ProcessLookupError):
            return [t for t in threads if os.sched_getaffinity(t) != processors]

    wait_until(has_started)
    helpers = (living("cage-warden") | living("cage-proxy")) - others
    assert len(helpers & continued) == 2
    wait_until(lambda: not any(map(narrowed_threads, helpers)), 3)
    assert process.finish("\n").output == "ready\n"


def test_the_launch_goes_on_if_the_namespace_helper_pauses_after_its_answer(box):
    """The proxy waits for that answer. The warden may start before the proxy does."""
    process = box.start(
        "echo",
        "ran",
        policy={"net": {"allow": ["never-asked.test:443"]}},
        before=stopping(box, sendto=1),
    )
    wait_until(lambda: len(stopped(box)) == 2)
    (helper,) = stopped(box) - {process.pid}
    os.kill(process.pid, signal.SIGCONT)
    wait_until(lambda: status_of(process.pid)["Seccomp"] == "2")
    os.kill(helper, signal.SIGCONT)
    assert process.finish().output == "ran\n"


def test_ctrl_z_does_not_stop_the_namespace_helper(box):
    """A launcher that holds its signals would wait for it, and keep the terminal."""
    arguments = "--policy-fd", 0, "--", "echo", "ran"
    process = box.start_launcher(*arguments, preexec_fn=os.setpgrp)
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    wait_until(children.read_text)
    os.kill(int(children.read_text()), signal.SIGTSTP)
    policy = '{"version": 1, "extends": "agent-workspace"}'
    assert process.finish(policy, 10).output == "ran\n"


def start_until_planned(box, *command, **keywords):
    """Returns cage-run, and the process that is about to instruct the warden."""
    before = stopping(box, **{"?getpgrp,getpgid": 1})
    tmp = {"TMPDIR": box.outside}
    process = box.start(
        *command, program="cage-run", before=before, env=tmp, **keywords
    )
    wait_until(lambda: stopped(box) - {process.pid})
    (planner,) = stopped(box) - {process.pid}
    return process, planner


@pytest.mark.hosts("t2")
def test_the_command_does_not_start_once_its_relay_has_been_killed(box):
    process, planner = start_until_planned(
        box,
        "echo",
        "ran",
        preexec_fn=lambda: signal.signal(signal.SIGTERM, signal.SIG_IGN),
    )
    process.kill()
    process.wait()
    wait_until(lambda: not living("cage-monitor"))
    os.kill(planner, signal.SIGCONT)
    assert process.finish().stdout == ""
    wait_until(lambda: os.listdir(box.outside) == ["file"])


@pytest.mark.hosts("t2")
def test_a_launch_that_is_killed_while_planning_does_not_fail_silently(box):
    process, planner = start_until_planned(box, "true")
    os.kill(planner, signal.SIGKILL)

    def has_ended():
        process.send_signal(signal.SIGCONT)  # the relay may make the same call
        return process.poll() is not None

    wait_until(has_ended)
    result = process.finish()
    assert result.returncode == 125 and "killed" in result.stderr


@pytest.mark.hosts("t2")
def test_the_status_of_a_warden_that_cannot_load_is_not_the_launchs(box):
    """The dynamic loader exits with 127, which would mean "command not found"."""
    copy = box.root / "copy"
    for part in "bin", "libexec":
        shutil.copytree(box.prefix / part, copy / part)
    write(copy / "libexec/cage-exec/cage-warden", "#!/bin/sh\nexit 127\n")
    box.prefix = copy
    text = write(box.workspace / "text")
    for command, status in ("true", 125), (text, 126):
        assert box.attempt(command, program="cage-run").returncode == status


def test_a_root_that_two_threads_build_is_the_same(box):
    """Each tenth folder has a writable one inside, so it must be mounted first."""
    options = []
    for n in range(250):
        write(box.outside / f"{n}/granted/file", "text")
        write(box.outside / f"{n}/other")
        options += ["--read", box.outside / f"{n}/granted"]
        if n % 10 == 0:
            write(box.outside / f"{n}/granted/inner/file")
            options += ["--write", box.outside / f"{n}/granted/inner"]
    script = """
import os, sys
for n in range(250):
    os.chdir(f"{sys.argv[1]}/{n}")
    assert os.listdir() == ["granted"] and open("granted/file").read() == "text"
    wanted = os.ST_RDONLY | os.ST_NOSUID | os.ST_NODEV
    assert os.statvfs("granted").f_flag & wanted == wanted
    if n % 10 == 0:
        open("granted/inner/new", "x").close()
try:
    os.waitpid(-1, os.WNOHANG | 0x40000000)  # __WALL
except ChildProcessError:
    print("no child")
"""
    assert box.python(script, box.outside, options=options).output == "no child\n"


def test_a_bind_that_fails_is_named_whichever_thread_made_it(box):
    folders = [write(box.outside / f"{n:03}/granted/file").parent for n in range(250)]
    options = [word for folder in folders for word in ("--read", folder)]
    assert box.run("true", options=options).returncode == 0
    for folder in folders[10:170:20]:
        strace = ["strace", "-D", "-f", "-qq", "-b", "execve", "-o", "/dev/null"]
        strace += ["-P", folder.parent, "-e", "inject=open_tree:error=EIO"]
        result = box.attempt("echo", "ran", options=options, before=strace)
        assert f"cannot place {folder} " in result.refusal("system")["message"]
