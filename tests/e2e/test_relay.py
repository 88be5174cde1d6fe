"""A launcher that stays as a parent acts as the command would."""

import fcntl
import functools
import os
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    PYTHON,
    STARTED_AS_ROOT,
    T2,
    as_root,
    has_user_namespaces,
    wait_until,
    write,
)
from test_helpers import stopped
from test_lifetime import living, remove_orphaned_tmp, start_with_warden, status_of
from test_secrets import check_holders

pytestmark = [pytest.mark.hosts(*T2), pytest.mark.isolated]
DIRECT = "cage-run"
ONLY_EXEC = pytest.mark.parametrize("relay", ["cage-exec yama"], indirect=True)
ONLY_DIRECT = pytest.mark.parametrize("relay", [DIRECT], indirect=True)
KERNEL = Path("/proc/sys/kernel")
SCOPE = KERNEL / "yama/ptrace_scope"


@pytest.fixture(autouse=True, params=["cage-exec yama", DIRECT, "cage-run yama"])
def relay(request, box):
    """With Yama, cage-run's direct relay stands above one like cage-exec's."""
    program, *yama = request.param.split()
    if yama:
        request.getfixturevalue("yama_at_one")
    elif box.tier == "t2" and SCOPE.exists() and SCOPE.read_text() != "0\n":
        pytest.skip("Yama keeps the warden above the command")
    box.start = functools.partial(box.start, program=program)
    return program


@pytest.fixture
def yama_at_one(box):
    """The real setting, or a stand-in in the suite's own mount namespace."""
    if SCOPE.exists() and SCOPE.read_text() == "1\n":
        yield
        return
    if not STARTED_AS_ROOT or "CAGE_TEST_ISOLATED" not in os.environ:
        pytest.skip("Yama is not at 1, and only root can stand in for the setting")
    with as_root():
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", KERNEL], check=True)
        write(SCOPE, "1\n")
    yield
    with as_root():
        subprocess.run(["umount", "--lazy", KERNEL], check=True)


@ONLY_EXEC
def test_the_relay_stays_above_the_warden_and_reports_the_commands_pid(box):
    process, warden = start_with_warden(box, "sh", "-c", "echo ready; echo $$; read x")
    command = int(process.line())
    assert status_of(command)["PPid"] == str(warden)
    assert status_of(warden)["PPid"] == str(process.pid)
    assert os.getpgid(command) == os.getpgid(process.pid)
    caged = process.finish("\n").caged
    assert caged["pid"] == command and "stay-parent" in str(caged)


@ONLY_DIRECT
@pytest.mark.hosts("t1", "t2")
def test_a_direct_relay_returns_once_the_run_is_over_and_counts_its_time(box):
    script = """
import os, signal, time
print(os.getppid(), flush=True)
signal.signal(signal.SIGTERM, signal.SIG_IGN)
reader, writer = os.pipe()
while time.process_time() < 0.2:
    pass
if not os.fork():
    print(os.getpid(), flush=True)
    os.close(writer)
    signal.pause()
os.close(writer)
os.read(reader, 1)
"""
    before = os.times()
    process = box.start(*PYTHON, "-c", script, env={"TMPDIR": box.outside})
    assert process.line() == str(process.pid)
    orphan = int(process.line())
    assert process.wait() == 0
    assert orphan not in living() and os.listdir(box.outside) == ["file"]
    after = os.times()
    assert sum(after[2:4]) - sum(before[2:4]) > 0.15


@pytest.mark.parametrize("relay", [DIRECT, "cage-run yama"], indirect=True)
@pytest.mark.hosts("t1", "t2")
def test_the_relay_waits_for_a_process_that_is_already_dying(box):
    """The kernel frees a process's memory before it closes its files."""
    script = """
import contextlib, fcntl, mmap, os, signal, time
reader, writer = os.pipe()
child = os.fork()
if not child:
    fcntl.flock(os.open("lock", os.O_RDONLY), fcntl.LOCK_EX)
    memory = mmap.mmap(-1, 400 << 20, flags=mmap.MAP_PRIVATE)
    with contextlib.suppress(OSError):  # huge pages are freed at once
        memory.madvise(mmap.MADV_NOHUGEPAGE)
    for page in range(0, len(memory), mmap.PAGESIZE):
        memory[page] = 1
    os.close(writer)
    signal.pause()
os.close(writer)
os.read(reader, 1)
os.kill(child, signal.SIGKILL)
time.sleep(0.001)
os._exit(0)
"""
    with open(write(box.workspace / "lock")) as lock:
        assert box.start(*PYTHON, "-c", script).wait() == 0
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_the_relay_holds_no_credential(box, relay):
    caged = check_holders(box, relay).caged
    assert ("stay-parent" in str(caged)) == (relay == "cage-exec")


def test_the_relay_ends_with_the_commands_own_wait_status(box):
    endings = {"exit 0": 0, "exit 143": 143, "kill -TERM $$": -15}
    endings.update({"kill -KILL $$": -9, "kill -SEGV $$": -11, "kill -PIPE $$": -13})
    assert {end: box.run("sh", "-c", end).returncode for end in endings} == endings
    assert box.attempt("no-such-program").returncode == 127


# SIGRTMAX is taken last, so a signal that came twice shows up before it.
COUNTER = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
print("ready", flush=True)
while True:
    print(signal.sigwaitinfo(signal.valid_signals()).si_signo, flush=True)
"""
SIGNALS = "HUP INT QUIT TERM USR1 WINCH ALRM CHLD PIPE TSTP CONT RTMIN".split()


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_each_signal_reaches_the_command_once(box, send):
    process = box.start(*PYTHON, "-c", COUNTER, process_group=0)
    assert process.line() == "ready"
    for name in SIGNALS:
        number = signal.Signals[f"SIG{name}"]
        send(process.pid, number)
        assert process.line() == str(number.value)
        os.kill(process.pid, signal.SIGRTMAX)
        assert process.line() == str(signal.SIGRTMAX.value), name


def test_ctrl_c_reaches_a_relayed_command_once(box, terminal):
    keywords = dict(before=["setsid", "--ctty"], **terminal.streams)
    process = box.start(*PYTHON, "-c", COUNTER, **keywords)
    terminal.expect("ready")
    for _ in range(3):
        terminal.type("\3")
        assert terminal.expect(r"(\d+)\r")[1] == "2"
        process.send_signal(signal.SIGRTMAX)
        assert terminal.expect(r"(\d+)\r")[1] == str(signal.SIGRTMAX.value)


@pytest.mark.parametrize("woken", ["relay", "group", "command"])
def test_the_relay_stops_and_continues_with_the_command(box, woken):
    process = box.start("sh", "-c", "echo $$; exec cat", process_group=0)
    command = int(process.line())
    process.send_signal(signal.SIGTSTP)
    wait_until(lambda: status_of(process.pid)["State"][0] == "T")
    assert os.WSTOPSIG(os.waitpid(process.pid, os.WUNTRACED)[1]) == signal.SIGTSTP
    assert status_of(command)["State"][0] == "T"
    target = {"relay": process.pid, "group": -process.pid, "command": command}[woken]
    os.kill(target, signal.SIGCONT)
    assert process.finish("awake", timeout=5).output == "awake"


@ONLY_DIRECT
@pytest.mark.hosts("t1", "t2")
def test_a_relay_that_is_pid_1_leaves_a_stopped_command_stopped(box):
    if not has_user_namespaces():
        pytest.skip("this host gives users no namespaces")
    as_init = ["unshare", "--map-current-user", "--pid", "--fork", "--mount-proc"]
    script = "echo ready; exec env --block-signal=USR1,USR2 cat"
    before = living("cat")
    process = box.start("sh", "-c", script, before=as_init)
    assert process.line() == "ready"
    wait_until(lambda: living("cat") - before)
    (command,) = living("cat") - before
    os.kill(command, signal.SIGSTOP)
    wait_until(lambda: status_of(command)["State"][0] == "T")
    # Between forwarding these two, the relay has seen the stop.
    for number in signal.SIGUSR1, signal.SIGUSR2:
        os.kill(int(status_of(command)["PPid"]), number)
        wait_until(lambda: int(status_of(command)["ShdPnd"], 16) >> number - 1 & 1)
    assert status_of(command)["State"][0] == "T"
    os.kill(command, signal.SIGCONT)
    assert process.finish("awake").output == "awake"


@pytest.mark.hosts("t1", "t2")
def test_a_stopped_job_is_hung_up_when_its_parent_ends(box):
    """setpgid(2): not if it is adopted by a process of its own session."""
    script = """
import os, select, signal
reader, writer = os.pipe()
if not os.fork():
    job = os.fork()
    if job:
        os.waitpid(job, os.WUNTRACED)
    else:
        os.setpgid(0, 0)
        os.kill(os.getpid(), signal.SIGSTOP)
    os._exit(0)
os.close(writer)
print("ended" if select.select([reader], [], [], 5)[0] else "stopped")
"""
    assert box.python(script, start_new_session=True).output == "ended\n"


@pytest.mark.parametrize("relay", [DIRECT, "cage-run yama"], indirect=True)
def test_the_timeout_ends_a_stopped_run(box):
    assert box.sh("kill -STOP $$", options=["--timeout", "0.1"]).returncode == 124


@ONLY_DIRECT
def test_stops_that_the_warden_has_not_heard_of_change_nothing(box):
    process, warden = start_with_warden(
        box, "sh", "-c", "echo ready; echo $$; exec cat", process_group=0
    )
    command = int(process.line())
    # While cat loads, it could wait for the stopped warden, and so not stop.
    print("loaded", file=process.stdin, flush=True)
    assert process.line() == "loaded"

    def stop(pid):
        os.kill(pid, signal.SIGSTOP)
        deadline = time.monotonic() + 10
        while not os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WNOHANG):
            assert time.monotonic() < deadline
            time.sleep(0.0001)

    with stopped(warden):
        for _ in range(400):  # more than the relay's socket holds
            stop(command)
            os.killpg(process.pid, signal.SIGCONT)
        os.kill(command, signal.SIGKILL)
        wait_until(lambda: not status_of(command))
        stop(process.pid)
    wait_until(lambda: warden not in living())
    process.send_signal(signal.SIGCONT)
    assert process.wait(5) == -signal.SIGKILL


@ONLY_DIRECT
def test_a_relay_that_fails_returns_only_once_the_run_is_over(box):
    no_timers = ["prlimit", "--sigpending=0"]
    keywords = dict(before=no_timers, env={"TMPDIR": box.outside})
    process = box.start("stragglers", options=["--timeout", "60"], **keywords)
    assert process.wait(5) == 125
    assert os.listdir(box.outside) == ["file"]
    assert all(status_of(pid).get("Name") != "stragglers" for pid in living())
    assert "cannot time the run" in process.finish().stderr


def test_a_stopped_relay_ends_when_the_command_is_killed(box):
    process = box.start("sh", "-c", "echo $$; exec cat", process_group=0)
    command = int(process.line())
    process.send_signal(signal.SIGTSTP)
    wait_until(lambda: status_of(process.pid)["State"][0] == "T")
    os.kill(command, signal.SIGKILL)
    assert process.wait(5) == -signal.SIGKILL


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_killing_the_relay_ends_the_whole_run(box, send):
    before = living()
    process = box.start("stragglers", process_group=0)
    assert process.line() == "ready"
    send(process.pid, signal.SIGKILL)
    process.wait()
    assert select.select([process.stdout], [], [], 5)[0] and not process.stdout.read()
    wait_until(lambda: living() <= before)


def test_killing_the_warden_under_a_relay_ends_the_command(box, relay):
    script = "echo ready; echo $$ $TMPDIR; read x"
    process, warden = start_with_warden(box, "sh", "-c", script)
    command, tmp = process.line().split()
    os.kill(warden, signal.SIGKILL)
    assert process.wait(5) == 125
    remove_orphaned_tmp(tmp)
    wait_until(lambda: int(command) not in living())
    if relay == "cage-run":
        assert process.finish().stderr.count("the warden was killed") == 1


def test_the_relay_holds_none_of_the_commands_streams(box):
    process = box.start("sh", "-c", "exec >&-; read x")
    assert select.select([process.stdout], [], [], 5)[0] and not process.stdout.read()
    assert process.poll() is None


def test_the_guard_serves_and_refuses_an_orphan_under_the_relay(box):
    script = "setsid -f sh -c 'sleep 0.05; touch .envrc ordinary; ls -A' | cat"
    assert box.sh(script).output == "ordinary\n"


def test_the_relay_cannot_be_signalled_from_inside(box):
    process = box.start("sh", "-c", "read pid; kill -KILL $pid || echo refused")
    assert process.finish(f"{process.pid}\n").output == "refused\n"
