"""When the launched pid ends, the whole run ends, and nothing else does.

CAGE_TEST_EXECS  how many programs the longest run starts (default: 2,000)
"""

import contextlib
import os
import select
import shutil
import signal
from pathlib import Path

import pytest
from harness import PYTHON, rounds, wait_until

pytestmark = pytest.mark.isolated


def status_of(pid):
    """The fields of /proc/PID/status, or none."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return {k: v.strip() for k, _, v in (line.partition(":") for line in lines)}
    return {}


def living(name=None):
    """Processes in the suite's own PID namespace, which holds nobody else's."""
    found = {int(pid): status_of(pid) for pid in os.listdir("/proc") if pid.isdigit()}
    return {
        pid
        for pid, status in found.items()
        if status and status["State"][0] not in "ZX" and name in (None, status["Name"])
    }


def start_with_warden(box, *command, **keywords):
    """Starts a command that prints "ready". Returns it and its warden's pid."""
    before = living("cage-warden")
    process = box.start(*command, **keywords)
    assert process.line() == "ready"
    (warden,) = living("cage-warden") - before
    return process, warden


def remove_orphaned_tmp(tmp):
    """On T2 a killed warden leaves the run's folder behind."""
    tmp = Path(tmp)
    shutil.rmtree(next(p for p in (tmp, tmp.parent) if p.name.startswith("cage")))


@pytest.mark.parametrize("ending", ["pid", "group", "exit"])
def test_hidden_children_end_with_the_pid_and_the_pipes_close(box, ending):
    before = living()
    process = box.start("stragglers", process_group=0)
    assert process.line() == "ready"
    if ending != "exit":
        (os.kill if ending == "pid" else os.killpg)(process.pid, signal.SIGKILL)
    result = process.finish(timeout=5)
    assert result.caged and result.returncode == (0 if ending == "exit" else -9)
    wait_until(lambda: living() <= before)


def test_uncaged_a_child_outlives_the_pid(plain_box):
    process = plain_box.start(
        "sh", "-c", "setsid -f sh -c 'echo $$; sleep 1'", caged=False
    )
    child = int(process.line())
    process.wait()
    assert child in living()
    process.finish()


def test_a_bystander_and_a_second_run_outlive_a_killed_run(box):
    bystander = box.spawn("cat")
    script = "echo ready; read; (echo alive >file); cat file"
    second, _ = start_with_warden(box, "bash", "-c", script)
    first, warden = start_with_warden(box, "stragglers")
    first.kill()
    first.finish(timeout=5)
    wait_until(lambda: warden not in living())
    assert bystander.finish("alive").output == "alive"
    assert second.finish("\n").output == "alive\n"


@pytest.mark.parametrize("stopped", [False, True])
def test_children_get_sigterm_and_can_remove_their_lock_files(box, stopped):
    child = "trap 'rm lock; exit' TERM; : >lock; sleep 30 & echo $$; wait"
    process = box.start("bash", "-c", 'bash -c "$0" & read', child)
    pid = int(process.line())
    assert (box.workspace / "lock").exists()
    if stopped:
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: status_of(pid)["State"][0] == "T")
    process.kill()
    process.finish(timeout=5)
    assert not (box.workspace / "lock").exists()


def test_the_tmp_goes_after_sigkill_even_with_closed_folders_in_it(box):
    script = """cd $TMPDIR; mkdir -p a/b; ln -s "$0" a/link; : >a/b/file; chmod 0 a/b a
        echo ready; pwd; read"""
    process, warden = start_with_warden(box, "bash", "-ec", script, box.outside)
    tmp = Path(process.line())
    assert (tmp / "a").exists() == (box.tier == "t2")
    process.kill()
    wait_until(lambda: warden not in living())
    assert box.tier == "t1" or not tmp.exists()
    assert (box.outside / "file").read_text() == "outside"


@pytest.mark.hosts("t2")
def test_a_tmp_of_many_folders_goes_though_descriptors_are_few(box):
    script = "cd $TMPDIR; for n in {1..80}; do mkdir -p $n/a/b; : >$n/a/b/f; done; pwd"
    options = ["--no-notify", "--accept", "start-snapshot", "--accept", "drop-protect"]
    result = box.sh(script, options=options, before=["prlimit", "--nofile=40"])
    wait_until(lambda: not Path(result.output.strip()).exists())


@pytest.mark.stress
def test_a_thousand_runs_fifty_at_a_time_leave_no_process_mount_or_file(box):
    box.make_repository()
    mounts, before = Path("/proc/self/mounts").read_text(), living()
    script = "true >$TMPDIR/file; sleep 60 & echo $TMPDIR; read x"
    tmps = set()
    for _ in range(rounds(20)):
        batch = [box.start("sh", "-c", script) for _ in range(50)]
        tmps |= {process.line() for process in batch}
        assert box.git("status", "--porcelain", "--ignored") == ""
        for process in batch[::2]:
            process.kill()
        assert [p.finish("\n").returncode for p in batch] == [-9, 0] * 25
    wait_until(lambda: living() <= before)
    assert Path("/proc/self/mounts").read_text() == mounts
    assert box.git("status", "--porcelain", "--ignored") == ""
    assert [tmp for tmp in tmps - {"/tmp"} if os.path.exists(tmp)] == []


SPAWNER = """
import os, sys
print("ready", flush=True)
for line in sys.stdin:
    for _ in range(int(line)):
        os.close(os.open("file", os.O_WRONLY | os.O_CREAT))
        assert os.waitpid(os.posix_spawn("/bin/true", ["true"], {}), 0)[1] == 0
    print("done", flush=True)
"""


def test_the_wardens_memory_and_mounts_stay_flat_over_many_execs(box):
    process, warden = start_with_warden(box, *PYTHON, "-c", SPAWNER)

    def size_after(execs):
        for _ in range(execs // 200):
            print(200, file=process.stdin, flush=True)
            assert process.line() == "done"
        status = status_of(warden)
        mounts = Path(f"/proc/{process.pid}/mounts").read_text().count("\n")
        return int(status["RssAnon"].split()[0]), int(status["FDSize"]), mounts

    kilobytes, descriptors, mounts = size_after(200)
    later = size_after(int(os.environ.get("CAGE_TEST_EXECS", 2000)))
    assert later[0] <= kilobytes + 64
    assert later[1] <= max(descriptors, 256) and later[2] <= mounts + 64


OWNER = """
import subprocess, sys, threading
def launch():
    global child
    child = subprocess.Popen(sys.argv[1:], stdin=-1, stdout=-1, stderr=1, text=True)
    assert child.stdout.readline() == "ready\\n"
thread = threading.Thread(target=launch)
thread.start(); thread.join()
print(child.pid, flush=True)
input()
print("ping", file=child.stdin, flush=True)
print(child.stdout.readline(), end="", flush=True)
input()
"""


@pytest.mark.parametrize("dies", [True, False])
def test_die_with_owner_follows_the_process_and_not_its_thread(box, dies):
    policy = {"extends": "mcp-server", "process": {"die_with_owner": dies}}
    command = ["sh", "-c", "echo ready; head -1; exec sleep 30"]
    launch = [*box.launcher(), box.policy_file(policy), "--", *command]
    owner = box.spawn(*PYTHON, "-c", OWNER, *launch)
    pid = int(owner.line())
    handle = os.pidfd_open(pid)
    try:
        wait_until(lambda: status_of(owner.pid)["Threads"] == "1")
        print(file=owner.stdin, flush=True)
        assert owner.line() == "ping"
        owner.kill()
        assert bool(select.select([handle], [], [], 5 if dies else 0.2)[0]) == dies
    finally:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(handle, signal.SIGKILL)
        os.close(handle)


def test_sessions_groups_and_job_control_work_inside(box):
    script = """setsid -w sh -c 'echo session'; set -m
        sleep 30 & kill -STOP %1; kill -CONT %1; kill -KILL -- -$!
        wait -f $! || echo $?"""
    assert box.sh(script).output == "session\n137\n"


def test_the_warden_holds_no_stream_and_is_outside_the_commands_group(box):
    script = "echo ready; exec >&- 2>&-; read x"
    process, warden = start_with_warden(box, "sh", "-c", script)
    assert select.select([process.stdout], [], [], 5)[0] and not process.stdout.read()
    assert os.getpgid(warden) != os.getpgid(process.pid)
    status = status_of(warden)
    assert (status["Seccomp"], status["NoNewPrivs"]) == ("2", "1")
    assert process.poll() is None
    assert status["PPid"] != str(process.finish("\n").caged["pid"])
