"""The launched process is the command, as a bare exec would have left it."""

import os
import resource
import signal

import pytest
from harness import PYTHON, write


def test_the_launched_pid_is_the_commands(box):
    result = box.sh("echo $$ $PPID")
    pid, parent = map(int, result.output.split())
    assert result.caged["pid"] == pid
    if "stay-parent" in str(result.caged["approximations"]):
        pytest.skip("this host needs the launcher to stay as a relay")
    assert (pid, parent) == (result.pid, os.getpid())


def test_the_command_stays_in_the_callers_session_and_group(box):
    result = box.python("import os; print(os.getsid(0), os.getpgrp())")
    assert result.output == f"{os.getsid(0)} {os.getpgrp()}\n"


def test_the_command_starts_with_no_children(box):
    assert box.call(("wait4", -1, 0, os.WNOHANG | 0x40000000)) == "ECHILD"


def test_arguments_arrive_byte_for_byte(box):
    words = ["", " ", "a b", "$HOME", "${workspace}", "~", "*", "--", "--help", "'\"\\"]
    words += ["two\nlines", "é", os.fsdecode(b"\xff\xfe"), "x" * 100_000]
    result = box.run("printf", r"%s\0", *words)
    assert result.output.split("\0")[:-1] == words


def test_argument_zero_is_as_typed(box):
    assert box.run("sh", "-c", "echo $0").output == "sh\n"


def test_exit_codes_are_the_commands(box):
    for code in (0, 1, 42, 125, 255):
        result = box.sh(f"exit {code}")
        assert (result.returncode, result.stderr) == (code, "")


def test_death_by_signal_is_the_commands(box):
    for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV, signal.SIGPIPE):
        assert box.sh(f"kill -{number} $$; sleep 9").returncode == -number


@pytest.mark.parametrize("trap, status", [("'exit 0'", 0), ("-", -signal.SIGTERM)])
def test_sigterm_reaches_the_command(box, trap, status):
    script = f"trap {trap} TERM; echo ready; while :; do read -t 0.05; done"
    process = box.start("bash", "-c", script)
    assert process.line() == "ready"
    process.terminate()
    assert process.wait(20) == status


def test_streams_pass_through_with_nothing_added(box):
    text = "line\n" * 50_000
    result = box.sh("cat; echo problem >&2", input=text)
    assert (result.output, result.stderr) == (text, "problem\n")


@pytest.mark.parametrize("closed", [[0], [1], [2], [0, 1, 2]], ids=str)
def test_a_closed_standard_stream_stays_closed(box, closed):
    redirect = " ".join(f"{fd}>&-" for fd in closed)
    script = "s=0; for n in 0 1 2; do [ -e /proc/$$/fd/$n ] || ((s |= 1 << n)); done"
    before = ["sh", "-c", f'exec "$@" {redirect}', "sh"]
    result = box.run("bash", "-c", script + "; exit $s", before=before)
    assert result.returncode == sum(1 << fd for fd in closed)


def test_an_error_is_not_written_to_whatever_replaced_a_closed_stderr(plain_box):
    before = ["sh", "-c", 'exec "$@" 2>&-', "sh"]
    result = plain_box.attempt("no-such-command", before=before)
    assert (result.returncode, result.stdout) == (127, "")
    assert result.events[-1]["code"] == "not-found"


@pytest.mark.parametrize("unusual", [False, True])
def test_blocked_and_ignored_signals_are_those_of_a_bare_exec(box, unusual):
    def prepare():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGTERM])
        for number in (signal.SIGHUP, signal.SIGPIPE, signal.SIGCHLD):
            signal.signal(number, signal.SIG_IGN)

    command = ["grep", "-E", "^(Sig(Blk|Ign|Pnd)|ShdPnd)", "/proc/self/status"]
    preexec = prepare if unusual else None
    bare = box.run(*command, preexec_fn=preexec, caged=False).output
    assert box.run(*command, preexec_fn=preexec).output == bare


@pytest.mark.parametrize("mask", [0o002, 0o077, 0o277], ids=oct)
def test_the_umask_is_kept_and_applied(box, mask):
    assert box.sh("umask; : >made", umask=mask).output == f"{mask:04o}\n"
    assert (box.workspace / "made").stat().st_mode & 0o777 == 0o666 & ~mask


def test_the_working_directory_is_kept(box):
    folder = write(box.workspace / "deep/er/file", "here").parent
    options = ["--grant", f"workspace={box.workspace}"]
    result = box.sh("pwd -P; cat file", cwd=folder, options=options)
    assert result.output == f"{folder}\nhere"


def test_an_ungranted_working_directory_is_kept_but_not_readable(box):
    script = "pwd -P; cat file"
    result = box.sh(script, cwd=box.outside, preset="mcp-server")
    assert (result.returncode, result.stdout) == (1, f"{box.outside}\n")
    assert box.sh(script, cwd=box.outside, caged=False).returncode == 0


def test_the_user_and_group_are_the_callers(box):
    script = "id -u; id -g; id -un"
    assert box.sh(script).output == box.sh(script, caged=False).output


LIMITS = {
    "cpu_seconds": ("RLIMIT_CPU", 600),
    "memory_bytes": ("RLIMIT_AS", 4 << 30),
    "fsize_bytes": ("RLIMIT_FSIZE", 1 << 20),
    "nofile": ("RLIMIT_NOFILE", 64),
    "nproc": ("RLIMIT_NPROC", 2000),
    "core_bytes": ("RLIMIT_CORE", 0),
}
SHOW_LIMITS = """
import resource, sys
for name in sys.argv[1:]:
    print(*resource.getrlimit(getattr(resource, name)))
"""


def test_limits_are_set_and_cannot_be_raised(box):
    policy = {"limits": {key: value for key, (_, value) in LIMITS.items()}}
    names = [name for name, _ in LIMITS.values()]
    lines = box.python(SHOW_LIMITS, *names, policy=policy).output.splitlines()
    assert lines == [f"{value} {value}" for _, value in LIMITS.values()]
    assert box.sh("ulimit -Hn 65", policy=policy).returncode == 1


def test_unnamed_limits_are_the_callers_except_for_core_dumps(box):
    names = ["RLIMIT_NOFILE", "RLIMIT_STACK", "RLIMIT_AS", "RLIMIT_CORE"]
    lines = box.python(SHOW_LIMITS, *names).output.splitlines()
    ours = ["%d %d" % resource.getrlimit(getattr(resource, n)) for n in names[:-1]]
    assert lines == [*ours, "0 0"]


def test_a_file_stops_growing_at_its_limit(box):
    policy = {"limits": {"fsize_bytes": 4096}}
    result = box.sh("exec head -c 9000 /dev/zero >big", policy=policy)
    assert result.returncode == -signal.SIGXFSZ
    assert (box.workspace / "big").stat().st_size == 4096


def test_tight_limits_bind_the_command_and_not_the_launch(box):
    policy = {"limits": {"nofile": 4, "nproc": 1, "fsize_bytes": 0}}
    assert box.run("echo", "ran", policy=policy).output == "ran\n"


def test_forking_needs_a_grant_and_threads_do_not(box):
    fork = ("clone", signal.SIGCHLD)
    assert box.call(fork, preset="minimal") == "EPERM"
    assert box.call(fork, preset="minimal", policy={"process": {"fork": True}}) == "ok"
    script = "import threading; threading.Thread(target=print, args=['ran']).start()"
    assert box.run(*PYTHON, "-c", script, preset="minimal").output == "ran\n"
