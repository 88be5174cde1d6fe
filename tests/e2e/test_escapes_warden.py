"""What the warden does for the run is never more than the run may do itself."""

import os
import socket
import stat

import pytest
from harness import PYTHON, T1, as_root, write
from test_guard_results import PRELUDE, WITH_CONTROL, words
from test_new_calls import serves_openat2

OPENAT2 = """
import ctypes
libc = ctypes.CDLL(None, use_errno=True)
def openat2(path, flags=0):
    how = struct.pack("3Q", flags, 0, 0)
    fd = libc.syscall(437, -100, path.encode(), how, ctypes.c_size_t(24))
    if fd < 0: raise OSError(ctypes.get_errno(), path)
    return fd
def connect(path):
    with socket.socket(socket.AF_UNIX) as client: return outcome(client.connect, path)
"""
WAIVED = ["--waive", "trust-handoff"]


@pytest.fixture
def serve():
    """Listens on a Unix socket outside the cage."""
    servers = []

    def start(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        servers.append(socket.socket(socket.AF_UNIX))
        servers[-1].bind(str(path))
        servers[-1].listen(128)

    yield start
    for server in servers:
        server.close()


@WITH_CONTROL
def test_moving_a_folder_during_a_walk_through_dot_dot_reaches_no_more(box, caged):
    script = """
os.makedirs("a/b/c"); os.symlink("./" * 2000 + ".", "a/b/c/slow")
def move():
    while True:
        os.rename("a/b/c", "c"); time.sleep(0.003)
        os.rename("c", "a/b/c"); time.sleep(0.003)
threading.Thread(target=move, daemon=True).start()
for _ in range(1500):
    outcome(create, "a/b/c/slow/slow/slow/../.envrc")
    if os.path.exists(".envrc"): break
print(os.path.exists("a/b/.envrc"), os.path.exists(".envrc"))
if len(sys.argv) > 1: create("a/b/../../.envrc")"""
    found = words(box, script, *([] if caged else ["directly"]), caged=caged)
    assert (box.workspace / ".envrc").exists() != caged
    assert not caged or found == ["True", "False"]


@pytest.mark.parametrize("name", ["docker.sock", "plain.sock"])
def test_a_services_socket_keeps_its_name_below_a_closed_folder(box, serve, name):
    serve(box.workspace / "a/b" / name)
    script = f"""
top = os.path.abspath("a"); os.chdir("a/b"); os.chmod(top, 0)
print(outcome(os.link, {name!r}, "x"), outcome(os.rename, {name!r}, "y"))
os.chmod(top, 0o755)"""
    refused = name == "docker.sock"
    assert words(box, script) == (["EXDEV", "EACCES"] if refused else ["ok", "ok"])


@pytest.mark.hosts("t2")
def test_a_services_socket_does_not_move_into_the_tmp_with_its_folder(box, serve):
    serve(box.workspace / "a/b/docker.sock")
    serve(box.workspace / "c/d/plain.sock")
    script = """for name in "ac":
    print(outcome(os.rename, name, os.environ["TMPDIR"] + "/" + name))"""
    assert words(box, script) == ["EACCES", "ok"]


@pytest.mark.hosts("t1")
@pytest.mark.parametrize("name", ["docker.sock", "plain.sock"])
def test_without_the_guard_a_renamed_socket_is_judged_by_its_first_name(
    box, serve, name
):
    serve(box.workspace / name)
    script = f"""{OPENAT2}
os.rename({name!r}, "moved"); seen = {{connect("moved")}}
def replace(path):
    while not os.path.exists(path): pass
    os.rename("second", path)
for n in range(20):
    os.link("moved", "second")
    thread = threading.Thread(target=replace, args=[f"own{{n}}"]); thread.start()
    socket.socket(socket.AF_UNIX).bind(f"own{{n}}"); thread.join()
    seen.add(connect("moved"))
print(*seen)"""
    expected = "EACCES" if name == "docker.sock" else "ok"
    assert words(box, script, options=[*WAIVED, "--home", "none"]) == [expected]


def test_the_warden_reads_nothing_new_in_a_folder_granted_entry_by_entry(box):
    script = f"""{PRELUDE}{OPENAT2}
print("ready", flush=True); input()
for path in sys.argv[1:]:
    print(outcome(openat2, path) == "ok", outcome(os.open, path, os.O_CREAT) == "ok")"""
    paths = box.home / ".ssh.old/id_ed25519", box.home / "notes/todo.txt"
    process = box.start(*PYTHON, "-c", script, *paths, options=["--read", box.home])
    assert process.line() == "ready"
    (box.home / ".ssh").rename(box.home / ".ssh.old")
    assert process.finish("\n").output == "False False\nTrue True\n"


def test_openat2_does_not_pass_by_a_ruleset_made_inside(box):
    write(box.workspace / "file")
    script = f"""{OPENAT2}
print(outcome(openat2, "file"))
ruleset = libc.syscall(444, struct.pack("Q", 4), ctypes.c_size_t(8), 0)
print(libc.syscall(446, ruleset, 0), outcome(openat2, "file") == "ok")"""
    found = words(box, script, preset="minimal", options=["--read", box.workspace])
    assert found == ["ok" if serves_openat2(box, "minimal") else "ENOSYS", "0", "False"]


def test_a_file_granted_by_name_does_not_pass_by_a_ruleset_made_inside(box):
    file = write(box.outside / "named")
    script = f"""{OPENAT2}
def reads(): return outcome(os.open, sys.argv[1], 0), outcome(os.open, sys.argv[2], 0)
print(*reads())
ruleset = libc.syscall(444, struct.pack("Q", 4), ctypes.c_size_t(8), 0)
print(libc.syscall(446, ruleset, 0), *reads())"""
    paths = file, f"{box.outside}/../outside/named"
    found = words(box, script, *paths, preset="minimal", options=["--read", file])
    assert found == ["ok", "ok", "0", "EACCES", "EACCES"]


def test_a_trapped_read_does_not_pass_by_a_ruleset_made_inside(box):
    script = f"""{OPENAT2}
def reads(): return {{outcome(os.open, path, os.O_RDONLY) for path in sys.argv[1:]}}
print(*reads())
ruleset = libc.syscall(444, struct.pack("Q", 4), ctypes.c_size_t(8), 0)
print(libc.syscall(446, ruleset, 0), *reads())"""
    paths = box.outside / "file", "/proc/self/status"
    found = words(box, script, *paths, preset="minimal", options=["--read", paths[0]])
    assert found == ["ok", "0", "EACCES"]


@pytest.mark.root
@pytest.mark.hosts("t1", "t2")
def test_a_device_that_is_only_readable_takes_no_ioctl_after_openat2(box):
    device = box.outside / "zero"
    with as_root():
        os.mknod(device, stat.S_IFCHR, os.makedev(1, 5))
        device.chmod(0o666)
    script = f"""{OPENAT2}
print(outcome(lambda: fcntl.ioctl(openat2(sys.argv[1]), 0x5401, bytes(64))))"""
    if words(box, script, device, caged=False) != ["ENOTTY"]:
        pytest.skip("the scratch folder's mount allows no devices")
    assert words(box, script, device, options=["--write", device]) == ["ENOTTY"]
    assert words(box, script, device, options=["--read", device]) != ["ENOTTY"]


@WITH_CONTROL
def test_a_descriptor_in_access_mode_3_sets_no_times(box, caged):
    """The descriptor comes over a socket, so the launcher does not know of it."""
    protected = write(box.workspace / ".envrc")
    ours, theirs = socket.socketpair()
    with ours, theirs, open(os.open(protected, 3), "rb") as file:
        socket.send_fds(ours, [b"x"], [file.fileno()])
        script = """
fd = socket.recv_fds(socket.socket(fileno=0), 1, 1)[1][0]
print(outcome(os.utime, fd, (1, 1)))"""
        found = words(box, script, caged=caged, stdin=theirs)
    refusal = "EBADF" if box.host.profile == "docker" else "EACCES"  # no pidfd_getfd
    assert found == [refusal if caged else "ok"]


CHMOD_INPUT = """
print(outcome(os.fchmod, 0, 0o666), outcome(os.chmod, "/dev/stdin", 0o666))"""


@pytest.mark.hosts(*T1)
@pytest.mark.parametrize("preset", ["agent-readonly", "mcp-server", "agent-workspace"])
@pytest.mark.parametrize("kind", ["file", "terminal"])
def test_without_the_guard_what_is_inherited_keeps_its_mode(
    box, terminal, preset, kind
):
    with open(box.outside / "file") as file:
        fd = terminal.slave if kind == "terminal" else file.fileno()
        before = os.fstat(fd).st_mode
        found = words(box, CHMOD_INPUT, preset=preset, options=WAIVED, stdin=fd)
        assert set(found) <= {"EACCES", "EROFS"} and os.fstat(fd).st_mode == before
        assert words(box, CHMOD_INPUT, caged=False, stdin=fd) == ["ok", "ok"]


def test_a_folder_that_could_hold_protected_names_moves_only_without_them(box):
    write(box.workspace / ".github/workflows/ci.yml")
    script = "mv .github aside; mv aside .github; ls .github/workflows"
    assert box.sh(script).output == "ci.yml\n"
    write(box.workspace / ".github/hooks/start.json")
    write(box.workspace / "ready/releases/yarn.cjs")
    script = """
print(outcome(os.rename, ".github", "aside"), outcome(os.rename, "ready", ".yarn"))"""
    assert words(box, script) == ["EACCES", "EACCES"]
