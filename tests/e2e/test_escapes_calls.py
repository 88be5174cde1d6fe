"""Canaries: the hard-deny classes that are rules about system calls."""

import fcntl
import os
import platform
import select
import socket
import struct
import tempfile
import termios

import pytest
from harness import AT_FDCWD, DENIED, Returned, as_root, opening, write

REFUSED = {"EPERM", "EACCES", "ENOSYS"}
CLONE_NEWUSER, SIGCHLD = 0x10000000, 17
PTRACE_SEIZE, F_SETDELEG, UNSHARE_EMPTY_MNTNS = 0x4206, 1040, 0x00100000


def check_class(box, name, calls, refused=REFUSED, **keywords):
    """Each call is refused, and with the waiver it does what it does uncaged."""
    bare = box.calls(*calls, caged=False, **keywords)
    if set(bare) <= refused:
        pytest.skip("this host refuses these calls even without a cage")
    assert set(box.calls(*calls, **keywords)) <= refused
    assert box.calls(*calls, options=["--waive", name], **keywords) == bare


def test_kernel_interfaces_with_a_wide_surface_are_refused(box):
    calls = [
        ("io_uring_setup", 1, b""),
        ("bpf", 9999, 0, 0),
        ("perf_event_open", 0, 0, -1, -1, 0),
        ("userfaultfd", 1),
        ("keyctl", 9999),
        ("add_key", 0, 0, 0, 0, 0),
        ("request_key", 0, 0, 0, 0),
    ]
    bare = box.calls(*calls, caged=False)
    if set(bare) <= REFUSED:
        pytest.skip("this host refuses these calls even without a cage")
    assert set(box.calls(*calls)) <= REFUSED
    waived = box.calls(*calls[1:], options=["--waive", "kernel-surface"])
    assert waived == bare[1:]


def test_calls_that_the_filter_does_not_know_give_enosys(box):
    assert box.calls((600,), (1023,), ("getpid",)) == ["ENOSYS", "ENOSYS", "ok"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
def test_a_foreign_system_call_abi_is_refused(box):
    command = [box.tools / "canary", "i386-getpid"]
    if box.run(*command, caged=False).stdout != "0\n":
        pytest.skip("this kernel has no 32-bit system calls")
    assert box.run(*command).stdout != "0\n"


def test_namespaces_cannot_be_made(box):
    clone3 = struct.pack("5Q", CLONE_NEWUSER, 0, 0, 0, SIGCHLD)
    calls = [
        ("clone", CLONE_NEWUSER | SIGCHLD),
        ("clone3", clone3, 64),
        ("unshare", CLONE_NEWUSER),
    ]
    if box.call(calls[-1], caged=False) != "ok":
        pytest.skip("this host gives users no namespaces")
    assert set(box.calls(*calls)) <= REFUSED
    assert box.call(calls[-1], options=["--waive", "namespaces"]) == "ok"


def test_namespaces_cannot_be_entered_nor_mounts_changed(box):
    # Arguments are bad on purpose: the kernel's complaint shows that a call got to it.
    calls = [("setns", -1, 0), ("mount", 1, 1, 1, 0, 0), ("umount2", 0, -1)]
    calls += [("open_tree", -1, 0, -1), ("mount_setattr", -1, 0, -1, 0, 0)]
    if set(box.calls(*calls, caged=False)) <= REFUSED:
        pytest.skip("this host refuses these calls even without a cage")
    assert set(box.calls(*calls)) <= REFUSED


def test_keystrokes_cannot_be_injected_into_the_terminal(box, terminal):
    keywords = {"before": ["setsid", "--ctty"], "stdin": terminal.slave}
    # The kernel ignores the upper half of the request, so the filter has to as well.
    requests = [termios.TIOCSTI, termios.TIOCSTI | 1 << 32, termios.TIOCLINUX]
    calls = [("ioctl", 0, request, b"\n") for request in requests]
    assert set(box.calls(*calls, **keywords)) <= REFUSED
    assert not select.select([terminal.slave], [], [], 0)[0]
    check_class(box, "terminal-injection", calls, **keywords)


def test_unusual_socket_families_are_refused(box):
    uevent = 15
    calls = [
        ("socket", socket.AF_NETLINK, socket.SOCK_RAW, uevent),
        ("socket", socket.AF_NETLINK | 1 << 32, socket.SOCK_RAW, uevent),
        ("socket", socket.AF_VSOCK, socket.SOCK_STREAM, 0),
        ("socket", socket.AF_ALG, socket.SOCK_SEQPACKET, 0),
        ("socket", socket.AF_PACKET, socket.SOCK_RAW, 0),
    ]
    policy = {"net": "all"}
    assert set(box.calls(*calls, policy=policy)) <= REFUSED | {"EAFNOSUPPORT"}
    options = ["--waive", "socket-families"]
    assert box.call(calls[0], policy=policy, options=options) == "ok"


def test_setuid_and_setgid_bits_cannot_be_set(box):
    write(box.workspace / "file")
    calls = [
        ("fchmodat", AT_FDCWD, "file", 0o4755),
        ("fchmodat", AT_FDCWD, "file", 0o2755),
        ("openat", AT_FDCWD, "opened", os.O_WRONLY | os.O_CREAT, 0o4755),
        ("mknodat", AT_FDCWD, "node", 0o104755, 0),
    ]
    box.calls(*calls, opening("file"), ("fchmod", Returned(len(calls)), 0o6755))
    assert not any(path.stat().st_mode & 0o6000 for path in box.workspace.iterdir())
    assert box.call(("fchmodat", AT_FDCWD, "file", 0o755)) == "ok"
    assert box.call(calls[0], options=["--waive", "privilege"]) == "ok"
    assert (box.workspace / "file").stat().st_mode & 0o4000


def status_fields(text):
    return dict(line.split(":\t", 1) for line in text.splitlines() if ":\t" in line)


def test_no_privilege_can_be_gained(box):
    fields = status_fields(box.run("cat", "/proc/self/status").output)
    assert (fields["NoNewPrivs"], fields["Seccomp"]) == ("1", "2")
    assert {int(fields[f"Cap{name}"], 16) for name in ("Prm", "Eff", "Amb")} == {0}


@pytest.mark.root
@pytest.mark.parametrize("securebits", ["-noroot", "+noroot_locked"])
def test_root_keeps_no_capabilities(box, securebits):
    command = ["env", "cat", "/proc/self/status"]
    with as_root():
        before = ["setpriv", f"--securebits={securebits}"]
        caged = status_fields(box.run(*command, preset="minimal", before=before).output)
        bare = status_fields(box.run(*command, caged=False, before=before).output)
    assert int(bare["CapEff"], 16) != 0
    for name in ("Inh", "Prm", "Eff", "Amb"):
        assert int(caged[f"Cap{name}"], 16) == 0, name


@pytest.mark.root
def test_root_cannot_read_the_systems_secrets(box):
    reads = opening("/etc/passwd"), opening("/etc/shadow")
    with as_root():
        assert box.calls(*reads, caged=False) == ["ok", "ok"]
        passwd, shadow = box.calls(*reads, preset="minimal", options=["--read", "/etc"])
    assert passwd == "ok" and shadow in DENIED


@pytest.fixture
def bystander(box):
    process = box.spawn("sh", "-c", "echo ready; read a")
    assert process.line() == "ready"
    return process.pid


def test_an_outside_process_cannot_be_signalled(box, bystander):
    calls = [("kill", bystander, 0), ("tgkill", bystander, bystander, 0)]
    calls += [("tkill", bystander, 0)]
    assert set(box.calls(*calls)) <= {"EPERM", "ESRCH"}
    policy = {
        "process": {"signals": "same-user"},
        "waive": [{"class": "process-access"}],
    }
    assert set(box.calls(*calls, policy=policy)) == {"ok"}


def test_an_outside_process_cannot_be_traced_or_read(box, bystander):
    calls = [opening(f"/proc/{bystander}/{name}") for name in ("environ", "cmdline")]
    assert box.calls(*calls, caged=False) == ["ok", "ok"]
    calls += [opening(f"/proc/{bystander}/mem"), ("ptrace", PTRACE_SEIZE, bystander)]
    assert set(box.calls(*calls)) <= DENIED | {"ESRCH"}


def test_an_outside_process_cannot_be_starved(box, bystander):
    cpus = struct.pack("Q", 1 << min(os.sched_getaffinity(0)))
    calls = [
        ("prlimit64", bystander, 7, struct.pack("2Q", 64, 64), 0),
        ("setpriority", os.PRIO_PROCESS, bystander, 19),
        ("sched_setaffinity", bystander, 8, cpus),
        ("sched_setscheduler", bystander, os.SCHED_IDLE, b""),
        ("ioprio_set", 1, bystander, 3 << 13),
    ]
    assert set(box.calls(*calls)) <= REFUSED | {"ESRCH"}
    assert set(box.calls(*calls, caged=False)) == {"ok"}


def test_an_empty_mount_namespace_is_refused_by_the_filter(box):
    call = "unshare", UNSHARE_EMPTY_MNTNS
    assert box.call(call) == "EPERM"
    control = box.call(call, caged=False)
    if control == "EPERM":
        pytest.skip("this kernel refuses a user the flag even without a cage")
    assert control == "EINVAL"


@pytest.mark.parametrize("kind", ["lease", "delegation"])
def test_no_lease_can_hold_up_a_writer_outside(box, kind):
    requests = {
        "lease": (fcntl.F_SETLEASE, fcntl.F_RDLCK),
        "delegation": (F_SETDELEG, struct.pack("IHH", 0, fcntl.F_RDLCK, 0)),
    }
    file = write(box.outside / "file")
    calls = [opening(file), ("fcntl", Returned(0), *requests[kind])]
    assert box.call(*calls, options=["--read", file]) == "EPERM"
    control = box.call(*calls, caged=False)
    if (kind, control) == ("delegation", "EINVAL"):
        pytest.skip("this kernel has no F_SETDELEG")
    assert control == "ok"


def test_the_hosts_shared_memory_is_out_of_reach(box):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        assert box.call(opening(file.name)) in DENIED
        assert box.call(opening(file.name), caged=False) == "ok"


def test_another_terminal_of_the_user_is_out_of_reach(box, terminal):
    name = os.ttyname(terminal.slave)
    calls = [opening(name, os.O_NOCTTY | mode) for mode in (os.O_RDONLY, os.O_WRONLY)]
    assert set(box.calls(*calls)) <= DENIED
    assert box.calls(*calls, caged=False) == ["ok", "ok"]


def test_system_v_ipc_needs_a_grant(box):
    # A size of 0 makes nothing, and gets EINVAL from the kernel itself.
    call = ("shmget", 0, 0, 0o600)
    assert box.call(call) in REFUSED
    assert box.call(call, caged=False) == "EINVAL"


@pytest.mark.parametrize(
    "kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM], ids=["tcp", "udp"]
)
def test_the_network_is_out_of_reach(box, kind):
    with socket.socket(socket.AF_INET, kind) as server:
        server.bind(("127.0.0.1", 0))
        if kind == socket.SOCK_STREAM:
            server.listen()
        address = struct.pack("=H", socket.AF_INET)
        address += struct.pack("!H4B", server.getsockname()[1], 127, 0, 0, 1)
        calls = [
            ("socket", socket.AF_INET, kind, 0),
            ("connect", Returned(0), address, 16),
            ("write", Returned(0), "x", 1),
        ]
        assert box.calls(*calls[:2])[-1] != "ok"
        assert not select.select([server], [], [], 0)[0]
        assert box.call(*calls, policy={"net": "all"}) == "ok"
        assert select.select([server], [], [], 10)[0]
