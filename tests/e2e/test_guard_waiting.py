"""A call that waits delays only itself, and meets signals as it does uncaged."""

import contextlib
import os
import platform
import resource
import select
import signal
from pathlib import Path

import pytest
from harness import PYTHON, as_root, wait_until
from slow_mount import LOOKUP, MKDIR, OPENDIR, SlowMount
from test_guard_results import PRELUDE, WITH_CONTROL, words
from test_lifetime import living, start_with_warden, status_of

pytestmark = pytest.mark.isolated
PATIENCE = 10  # seconds after which a call counts as stuck
OPENAT = {"x86_64": "257", "aarch64": "56"}[platform.machine()]


def has_output(process, seconds=0):
    return bool(select.select([process.stdout], [], [], seconds)[0])


def next_line(process):
    assert has_output(process, PATIENCE), "the command is stuck"
    return process.line()


def tell(process, line=""):
    process.stdin.write(f"{line}\n")
    process.stdin.flush()


def start(box, script, *arguments, **keywords):
    """Starts a script that may use the prelude, and waits until it says "ready"."""
    process = box.start(*PYTHON, "-uc", PRELUDE + script, *arguments, **keywords)
    assert process.line() == "ready"
    return process


def is_opening(thread):
    with as_root():
        return Path(f"/proc/{thread}/syscall").read_text().split()[0] == OPENAT


@pytest.fixture
def slow(box):
    if not os.path.exists("/dev/fuse"):
        pytest.skip("this host has no /dev/fuse")
    with contextlib.closing(SlowMount(box.workspace / "tree/slow")) as mount:
        yield mount


# Each line of input is a statement. After "&" it runs in a child, which reports too.
OBEY = """
def others():
    os.makedirs("a/b"); create("a/b/file"); os.chmod("a/b/file", 0o600)
    os.rename("a/b/file", "a/file"); os.rename("a/b", "moved"); os.unlink("a/file")
    assert os.waitpid(os.posix_spawn("/bin/true", ["true"], {}), 0)[1] == 0
def kill():
    os.kill(child, signal.SIGKILL); os.waitpid(child, 0)
print("ready")
while line := sys.stdin.readline().strip():
    if not line.startswith("&"):
        os.write(1, f"{outcome(exec, line)}\\n".encode())
    elif not (child := os.fork()):
        os.write(1, f"child {outcome(exec, line[1:])}\\n".encode())
        os._exit(0)
"""
SLOW_CALLS = {
    "mkdir": (MKDIR, "os.mkdir('tree/slow/new')", "ok"),
    "lookup-mkdir": (LOOKUP, "os.mkdir('tree/slow/new')", "ok"),
    "lookup-open": (LOOKUP, "create('tree/slow/none/file')", "ENOENT"),
    "lookup-chmod": (LOOKUP, "os.chmod('tree/slow/none', 0o700)", "ENOENT"),
    "lookup-unlink": (LOOKUP, "os.unlink('tree/slow/none')", "ENOENT"),
    "lookup-rename": (LOOKUP, "os.rename('tree/slow/x/y', 'tree/slow/z')", "ENOENT"),
}


def begin_slow_call(process, slow, name):
    operation, statement, _ = SLOW_CALLS[name]
    slow.hold(operation)
    tell(process, f"&{statement}")
    wait_until(lambda: slow.held)


@pytest.mark.root
@WITH_CONTROL
@pytest.mark.parametrize("name", SLOW_CALLS)
def test_other_calls_go_on_while_one_waits_for_a_file_system(box, slow, caged, name):
    process = start(box, OBEY, caged=caged)
    begin_slow_call(process, slow, name)
    tell(process, "others()")
    assert next_line(process) == "ok"
    assert slow.held
    slow.release()
    assert next_line(process) == f"child {SLOW_CALLS[name][2]}"
    assert process.finish("\n").output == ""


@pytest.mark.root
@WITH_CONTROL
def test_other_calls_go_on_while_many_wait_for_a_file_system(box, slow, caged):
    process = start(box, OBEY, caged=caged)
    slow.hold(LOOKUP)
    for n in range(40):
        tell(process, f"&create('tree/slow/{n}/file')")
    wait_until(lambda: len(slow.held) == 40)
    tell(process, "others()")
    assert next_line(process) == "ok"
    slow.release()
    assert [next_line(process) for _ in range(40)] == ["child ENOENT"] * 40


@pytest.mark.root
@WITH_CONTROL
def test_a_caller_that_is_killed_during_a_slow_lookup_makes_nothing(box, slow, caged):
    process = start(box, OBEY, caged=caged)
    slow_folder = box.workspace / "tree/slow/folder"
    slow_folder.mkdir()
    slow.hold(LOOKUP)
    tell(process, "&os.mkdir('tree/slow/folder/late')")
    wait_until(lambda: slow.held)
    tell(process, "kill()")
    assert next_line(process) == "ok"
    slow.release()
    tell(process, "os.mkdir('tree/slow/folder/next'); others()")
    assert next_line(process) == "ok"
    assert process.finish("\n").output == ""
    assert slow.names() == ["folder", "next"]


@pytest.mark.root
@pytest.mark.parametrize("program", ["cage-exec", "cage-run"])
@pytest.mark.parametrize("name", ["mkdir", "lookup-mkdir"])
def test_a_run_ends_while_a_call_waits_for_a_file_system(box, slow, program, name):
    before = living()
    process = start(box, OBEY, program=program)
    begin_slow_call(process, slow, name)
    assert process.finish("\n", timeout=PATIENCE).returncode == 0
    wait_until(lambda: living() <= before and not slow.held)
    assert slow.names() == []


@pytest.mark.root
@WITH_CONTROL
def test_other_calls_go_on_while_a_renamed_tree_is_slow_to_list(box, slow, caged):
    process = start(box, OBEY, caged=caged)
    slow.hold(OPENDIR)
    tell(process, "&os.rename('tree', 'renamed')")
    try:
        wait_until(lambda: slow.held or has_output(process))
        lines = [] if slow.held else [process.line()]
        tell(process, "others()")
        assert next_line(process) == "ok"
        slow.release()
        assert (lines or [next_line(process)]) == ["child ok"]
    finally:
        slow.release()
        process.finish("\n")
        with contextlib.suppress(FileNotFoundError):
            (box.workspace / "renamed").rename(box.workspace / "tree")


# Whoever checks a tree before it moves has to open its folders, which inotify shows.
LARGE_RENAME = """
import ctypes, select
libc, IN_OPEN = ctypes.CDLL(None), 0x20
def write_comes_first(old, new):
    watcher, (done, finish) = libc.inotify_init1(0), os.pipe()
    assert libc.inotify_add_watch(watcher, f"{old}/0".encode(), IN_OPEN) > 0
    assert libc.inotify_add_watch(watcher, f"{old}/149".encode(), IN_OPEN) > 0
    def rename(): os.rename(old, new); os.write(finish, b"x")
    thread = threading.Thread(target=rename)
    thread.start()
    checked = watcher in select.select([watcher, done], [], [])[0]
    create("other/file"); os.rename("other/file", "other/moved")
    first = os.path.exists(old)
    thread.join()
    return first or not checked
print(any(write_comes_first(f"tree{n}", f"tree{n + 1}") for n in range(5)))
"""


@pytest.mark.stress
@WITH_CONTROL
def test_other_writes_go_on_while_a_large_tree_is_renamed(box, caged):
    (box.workspace / "other").mkdir()
    for n in range(30_000):
        os.makedirs(f"{box.workspace}/tree0/{n // 200}/{n}")
    assert words(box, LARGE_RENAME, caged=caged) == ["True"]


# Two threads open a FIFO each. ctypes, unlike os.open, does not retry after EINTR.
TWO_OPENS = """
import ctypes, queue
libc, results = ctypes.CDLL(None, use_errno=True), queue.Queue()
taker, restart, interruptions = sys.argv[1], sys.argv[2] == "True", int(sys.argv[3])
handled, wakeup = os.pipe2(0)
os.set_blocking(wakeup, False); signal.set_wakeup_fd(wakeup)
signal.signal(signal.SIGCHLD, lambda *_: None)
signal.siginterrupt(signal.SIGCHLD, not restart)
def mask(): signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
def wait(name):
    if taker == "unmasked" and name == "first": mask()
    failed = libc.open(name.encode(), os.O_WRONLY) < 0
    error = ctypes.get_errno()
    results.put(f"{name}:{errno.errorcode.get(error, error) if failed else 'ok'}")
names = ["first", "second"]
threads = [threading.Thread(target=wait, args=[name], daemon=True) for name in names]
for name, thread in zip(names, threads): os.mkfifo(name); thread.start()
if taker not in ("main", "sender"): mask()
print("ready"); print(*(thread.native_id for thread in threads))
while input():
    if taker == "named": signal.pthread_kill(threads[1].ident, signal.SIGCHLD)
    elif taker == "sender": os.kill(os.getpid(), signal.SIGCHLD)
    else: os.waitpid(os.posix_spawn("/bin/true", ["true"], {}), 0)
    os.read(handled, 1); print("handled")
found = [results.get(timeout=10) for _ in range(interruptions)]
readers = [os.open(name, os.O_RDONLY | os.O_NONBLOCK) for name in names]
found += [results.get(timeout=10) for _ in range(2 - interruptions)]
print(*sorted(found))
"""
UNDISTURBED = "first:ok second:ok\n"


def signal_two_opens(box, caged, taker, restart, interruptions):
    process = start(box, TWO_OPENS, taker, restart, interruptions, caged=caged)
    threads = process.line().split()
    for _ in range(1 if interruptions else 10):
        wait_until(lambda: all(is_waiting_or_gone(thread) for thread in threads))
        if not all(map(status_of, threads)):
            break  # an open has ended, and the output says how
        tell(process, "signal")
        assert next_line(process) == "handled"
    return process.finish("\n").output


def is_waiting_or_gone(thread):
    try:
        return is_opening(thread)
    except (FileNotFoundError, ProcessLookupError):
        return True


@WITH_CONTROL
@pytest.mark.parametrize("taker", ["main", "either", "unmasked", "named"])
def test_fifo_opens_go_on_waiting_after_a_handler_that_restarts(box, caged, taker):
    assert signal_two_opens(box, caged, taker, True, 0) == UNDISTURBED


@WITH_CONTROL
@pytest.mark.parametrize("taker", ["either", "unmasked", "named"])
def test_only_the_fifo_open_whose_thread_takes_a_signal_is_interrupted(
    box, caged, taker
):
    possible = ["first:ok second:EINTR\n"]
    if taker == "either":
        possible.append("first:EINTR second:ok\n")
    assert signal_two_opens(box, caged, taker, False, 1) in possible


@WITH_CONTROL
def test_fifo_opens_go_on_waiting_when_a_third_thread_takes_a_signal(box, caged):
    assert signal_two_opens(box, caged, "sender", False, 0) == UNDISTURBED


@WITH_CONTROL
def test_fifo_opens_go_on_waiting_after_a_stop(box, caged):
    process = start(box, TWO_OPENS, "main", False, 0, caged=caged)
    threads = process.line().split()
    pid = int(status_of(threads[0])["Tgid"])
    wait_until(lambda: all(map(is_opening, threads)))
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: all(status_of(t)["State"][0] == "T" for t in threads))
    os.kill(pid, signal.SIGCONT)
    assert process.finish("\n").output == UNDISTURBED


FULL_QUEUE = """
def dial():
    socket.socket(socket.AF_UNIX).connect("full")
server = socket.socket(socket.AF_UNIX); server.bind("full"); server.listen(0)
for _ in range(500):
    dial(); server.accept()[0].close()
dial()
"""


@WITH_CONTROL
def test_other_calls_go_on_while_many_connects_wait_after_quick_ones(box, caged):
    process = start(box, FULL_QUEUE + OBEY, caged=caged)
    for _ in range(100):
        tell(process, "&dial()")
    tell(process, "others()")
    assert next_line(process) == "ok"
    tell(process, "[server.accept() for _ in range(101)]")
    assert sorted(process.line() for _ in range(101)) == ["child ok"] * 100 + ["ok"]


def test_a_connect_that_waits_is_given_up_if_the_warden_can_start_no_thread(box):
    script = PRELUDE + FULL_QUEUE + OBEY
    process, warden = start_with_warden(box, *PYTHON, "-uc", script)
    resource.prlimit(warden, resource.RLIMIT_NPROC, (1, 1))
    tell(process, "dial()")
    assert next_line(process) == "ENOMEM"
    tell(process, "create('file')")
    assert next_line(process) == "ok"


FULL_TCP_QUEUE = """
import select
server = socket.create_server(("127.0.0.1", 0), backlog=0); at = server.getsockname()
for _ in range(500):
    socket.create_connection(at).close(); server.accept()[0].close()
first, late = socket.create_connection(at), socket.socket()
def await_next():
    server.accept()
    select.select([server], [], [], 3)  # the kernel tries again after 1 s
    assert not late.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
    late.getpeername()
"""


def test_a_tcp_connect_that_waits_arrives_once_there_is_room(box):
    script = PRELUDE + FULL_TCP_QUEUE + OBEY
    options = ["--net", "loopback"]
    process, _ = start_with_warden(box, *PYTHON, "-uc", script, options=options)
    tell(process, "&late.connect(at)")
    assert not has_output(process, 0.5)
    tell(process, "await_next()")
    assert sorted(process.line() for _ in range(2)) == ["child ok", "ok"]


def test_a_tcp_connect_that_was_given_up_does_not_go_on(box):
    script = PRELUDE + FULL_TCP_QUEUE + OBEY
    options = ["--net", "loopback"]
    process, warden = start_with_warden(box, *PYTHON, "-uc", script, options=options)
    resource.prlimit(warden, resource.RLIMIT_NPROC, (1, 1))
    tell(process, "late.connect(at)")
    assert next_line(process) == "ENOMEM"
    tell(process, "await_next()")
    assert next_line(process) == "ENOTCONN"
