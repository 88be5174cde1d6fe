"""The run sees, signals and starts only what its policy allows."""

import os
import shutil
import signal

import pytest
from harness import DENIED, PYTHON, T1, T2, opening, wait_until
from test_lifetime import living, start_with_warden

NEVER = {"process": {"exec": "never"}}
MAP_GRANTED = {"process": {"map_exec": "granted"}}
ATTEMPTS = """
import os, sys
def attempt(*actions):
    for action in actions:
        try: action(); print("done")
        except OSError: print("refused")
"""
REACH = f"""{ATTEMPTS}
import fcntl, resource, signal
print("ready", flush=True)
pid = int(input())
if not pid and not (pid := os.fork()):
    signal.pause()
attempt(
    lambda: os.kill(pid, signal.SIGCONT),
    lambda: signal.pidfd_send_signal(os.pidfd_open(pid), signal.SIGCONT),
    lambda: resource.prlimit(pid, resource.RLIMIT_NOFILE, (9, 9)),
    lambda: os.setpriority(os.PRIO_PROCESS, pid, 19),
    lambda: os.sched_setaffinity(pid, os.sched_getaffinity(0)),
)
"""


def test_calls_that_name_a_pid_work_on_the_runs_own_processes(box):
    by_kill, _, *others = box.python(REACH, input="0\n").output.split()[1:]
    assert [by_kill, *others] == ["done"] * 4


@pytest.mark.isolated
def test_the_warden_cannot_be_signalled_or_starved_from_inside(box):
    process, warden = start_with_warden(box, *PYTHON, "-c", REACH)
    assert process.finish(f"{warden}\n").output == "refused\n" * 5


@pytest.mark.isolated
@pytest.mark.parametrize("kind", ["warden", "proxy", "resolver", "linker"])
def test_signals_same_user_reaches_no_helper(box, kind):
    if (kind, box.tier) == ("linker", "t2"):
        pytest.skip("only T1 has a linker")
    name, options = f"cage-{kind}", ["--undo"] * (kind == "linker")
    script = f"""{ATTEMPTS}
print("ready", flush=True)
attempt(*(lambda pid=int(word): os.kill(pid, 0) for word in input().split()))"""
    policy = {"process": {"signals": "same-user"}, "net": {"allow": ["example.com"]}}
    bystander, before = box.spawn("cat"), living(name)
    process = box.start(*PYTHON, "-c", script, policy=policy, options=options)
    assert process.line() == "ready"
    wait_until(lambda: living(name) - before)
    (helper,) = living(name) - before
    assert process.finish(f"{bystander.pid} {helper}\n").output == "done\nrefused\n"


@pytest.mark.isolated
def test_the_wardens_memory_and_descriptors_are_out_of_reach(box):
    script = f"""{ATTEMPTS}
print("ready", flush=True); pid = input()
attempt(*(
    lambda name=name, flags=flags: os.open(f"/proc/{{pid}}/{{name}}", flags)
    for name in ("mem", "environ", "oom_score_adj", *(f"fd/{{n}}" for n in range(12)))
    for flags in (os.O_RDONLY, os.O_WRONLY)
))"""
    process, warden = start_with_warden(box, *PYTHON, "-c", script)
    assert set(process.finish(f"{warden}\n").output.split()) == {"refused"}


def test_a_second_run_cannot_be_signalled_or_starved(box):
    other = box.start("sh", "-c", "echo ready; read x")
    assert other.line() == "ready"
    assert (
        box.python(REACH, input=f"{other.pid}\n").output.split()[1:] == ["refused"] * 5
    )
    assert other.finish("\n").returncode == 0


def test_a_signal_to_the_shared_group_reaches_only_the_run(box):
    bystander = box.spawn("cat", process_group=0)
    script = "sleep 30 & trap 'echo caught' USR1; kill -USR1 0; wait $! || echo $?"
    result = box.sh(script, process_group=bystander.pid)
    assert result.output == f"caught\n{128 + signal.SIGUSR1}\n"
    assert bystander.finish("alive").output == "alive"


def test_sigio_cannot_be_aimed_at_an_outside_process(box):
    bystander = box.spawn("cat")
    script = """import fcntl, os, sys
reader, writer = os.pipe()
for request in (fcntl.F_SETOWN, int(sys.argv[1])), (fcntl.F_SETFL, os.O_ASYNC):
    try: fcntl.fcntl(reader, *request)
    except PermissionError: pass
os.write(writer, b"x")"""
    assert box.python(script, bystander.pid).output == ""
    assert bystander.finish("alive").output == "alive"
    control = box.spawn("cat")
    box.python(script, control.pid, caged=False)
    assert control.wait(5) == -signal.SIGIO


def test_signals_same_user_reaches_a_bystander(box):
    bystander = box.spawn("cat")
    policy = {"process": {"signals": "same-user"}}
    assert box.call(("kill", bystander.pid, signal.SIGTERM), policy=policy) == "ok"
    assert bystander.wait(5) == -signal.SIGTERM


@pytest.mark.isolated
def test_a_process_cannot_shed_the_mark_that_ties_it_to_the_run(box):
    script = """import os, resource, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
try: resource.setrlimit(10, (0, 0))  # RLIMIT_LOCKS
except (OSError, ValueError): pass
if not (pid := os.fork()): os.setsid(); time.sleep(30)
print(pid)"""
    child = int(box.python(script, timeout=5).output)
    wait_until(lambda: child not in living())


def test_proc_lists_the_runs_processes_and_no_others(box):
    bystander = box.spawn("cat")
    script = "sleep 30 & cat < <(echo $$ $!); echo /proc/[0-9]*"
    own, listed = box.sh(script).output.replace("/proc/", "").splitlines()
    assert own.split()[0] in listed.split()
    assert not {"1", str(os.getpid()), str(bystander.pid)} & set(listed.split())


def test_an_outside_process_has_no_readable_proc_entry(box):
    pid = box.spawn("cat").pid
    calls = [opening(f"/proc/{pid}/{name}") for name in ("environ", "cmdline")]
    assert set(box.calls(*calls)) <= DENIED
    assert box.calls(*calls, caged=False) == ["ok", "ok"]


EXECS = f"""{ATTEMPTS}
def in_child(start):
    if not os.fork():
        try: start()
        finally: os._exit(1)
    if os.wait()[1]: raise OSError
attempt(
    lambda: in_child(lambda: os.execv("/bin/true", ["true"])),
    lambda: in_child(lambda: os.execv(sys.executable, ["python", "-c", ""])),
    lambda: in_child(lambda: os.execve(os.open("/bin/true", 0), ["true"], {{}})),
)
"""


def test_exec_never_starts_the_command_and_nothing_after_it(box):
    assert box.python(EXECS, policy=NEVER).output == "refused\n" * 3
    assert box.python(EXECS).output == "done\n" * 3
    assert box.sh("exec true", policy=NEVER).returncode == 126


def test_a_program_in_a_memfd_runs_only_where_a_tmp_is_granted(box):
    script = f"""{ATTEMPTS}
fd = os.memfd_create("code"); os.write(fd, open("/bin/echo", "rb").read())
try: os.fchmod(fd, 0o755)
except OSError: pass
attempt(lambda: os.execve(fd, ["echo", "ran"], {{}}))"""
    assert box.python(script, policy={"fs": {"tmp": False}}).output == "refused\n"
    assert box.python(script).output == "ran\n"


MAPPINGS = f"""{ATTEMPTS}
import mmap
def run(fd): mmap.mmap(fd, 1, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC)
def filled(fd): os.write(fd, b"x"); return fd
def new(path): return filled(os.open(path, os.O_RDWR | os.O_CREAT))
attempt(
    lambda: run(os.open("/bin/true", 0)),
    lambda: run(os.open(sys.argv[1], 0)),
    lambda: run(filled(os.memfd_create("code"))),
    lambda: run(new("/dev/shm/code")),
)
"""


@pytest.mark.hosts(*T1)
def test_map_exec_granted_maps_code_only_from_exec_trees(box):
    program = shutil.copy("/bin/true", box.outside)
    options = ["--read", box.outside]
    strict = box.python(MAPPINGS, program, options=options, policy=MAP_GRANTED)
    assert strict.output.split() == ["done", "refused", "refused", "refused"]
    assert (
        box.python(MAPPINGS, program, options=options).output.split()[:3]
        == ["done"] * 3
    )


@pytest.mark.hosts(*T2)
def test_map_exec_granted_is_a_gap_on_t2(box):
    error = box.attempt("true", policy=MAP_GRANTED).refusal("gaps")
    assert [gap["id"] for gap in error["gaps"]] == ["map-exec"]


def test_no_landlock_ruleset_can_be_made_that_the_warden_would_bypass(box):
    call = ("landlock_create_ruleset", b"\2", 8, 0)
    assert box.call(call) == "EOPNOTSUPP"
    assert box.call(call, caged=False) == "ok"
