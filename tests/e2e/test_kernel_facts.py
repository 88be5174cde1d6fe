"""Kernel behaviour that the design relies on, checked without the product."""

import ctypes
import errno
import functools
import os
import resource
import socket
import struct
import subprocess
import traceback
from pathlib import Path

import pytest
from harness import has_user_namespaces, landlock_abi, scratch_folder, write

libc = ctypes.CDLL(None, use_errno=True)
WRITE_FILE, READ_FILE, TRUNCATE = 1 << 1, 1 << 2, 1 << 14
ABI_1_RIGHTS = (1 << 13) - 1
MS_RDONLY, MS_REMOUNT, MS_BIND = 1, 32, 4096
CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
PR_SET_DUMPABLE, PR_SET_NO_NEW_PRIVS = 4, 38
PTRACE_SEIZE, RLIMIT_LOCKS = 0x4206, 10


def checked(result):
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def syscall(*words):
    words = [ctypes.c_long(w) if isinstance(w, int) else w for w in words]
    return checked(libc.syscall(*words))


def number_of(name):
    return ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(name.encode())


def error_of(function, *arguments):
    with pytest.raises(OSError) as caught:
        function(*arguments)
    return errno.errorcode[caught.value.errno]


def in_child(function):
    """Runs a function in a process of its own, since confinement is for good."""

    @functools.wraps(function)
    def wrapper(*arguments, **keywords):
        if (pid := os.fork()) == 0:
            try:
                os.setresgid(*[os.getgid()] * 3)
                os.setresuid(*[os.getuid()] * 3)
                checked(libc.prctl(PR_SET_DUMPABLE, 1, 0, 0, 0))
                checked(libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
                function(*arguments, **keywords)
                os._exit(0)
            except BaseException:
                os.write(2, traceback.format_exc().encode())
            finally:
                os._exit(1)
        assert os.waitpid(pid, 0)[1] == 0, "see the child's standard error"

    return wrapper


def landlock(handled, rules=()):
    ruleset = syscall(444, struct.pack("Q", handled), 8, 0)
    for path, rights in rules:
        syscall(
            445, ruleset, 1, struct.pack("=Qi", rights, os.open(path, os.O_PATH)), 0
        )
    syscall(446, ruleset, 0)


def own_mounts():
    uid, gid = os.getuid(), os.getgid()
    checked(libc.unshare(CLONE_NEWUSER | CLONE_NEWNS))
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
    Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")


def bind(source, target, read_only=False):
    checked(libc.mount(bytes(source), bytes(target), None, MS_BIND, None))
    if read_only:
        locked = os.statvfs(target).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)
        flags = MS_REMOUNT | MS_BIND | MS_RDONLY | locked
        checked(libc.mount(None, bytes(target), None, flags, None))


def listen_for(name):
    """Installs a filter that sends one call to a listener, and returns that."""
    load_number, jump_if_equal, give = 0x20, 0x15, 0x06
    notify, allow, set_filter, new_listener = 0x7FC00000, 0x7FFF0000, 1, 8
    program = [
        (load_number, 0, 0, 0),
        (jump_if_equal, 0, 1, number_of(name)),
        (give, 0, 0, notify),
        (give, 0, 0, allow),
    ]
    code = ctypes.create_string_buffer(
        b"".join(struct.pack("HBBI", *i) for i in program)
    )
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    return syscall(number_of("seccomp"), set_filter, new_listener, header)


def unix_server(path, kind=socket.SOCK_STREAM):
    server = socket.socket(socket.AF_UNIX, kind)
    server.bind(str(path))
    if kind == socket.SOCK_STREAM:
        server.listen()
    return server


@pytest.fixture
def folder():
    with scratch_folder() as made:
        write(made / "file", "text")
        yield made


@pytest.fixture
def mounts():
    if not has_user_namespaces():
        pytest.skip("this host gives users no namespaces")


needs_landlock = pytest.mark.skipif(not landlock_abi(), reason="no Landlock here")


@needs_landlock
@in_child
def test_landlock_rights_are_inherited_across_mounts(folder, mounts):
    source = write(folder / "source/file", "text").parent
    target = write(folder / "granted/target/placeholder").parent
    own_mounts()
    bind(source, target)
    landlock(ABI_1_RIGHTS, [(folder / "granted", READ_FILE)])
    assert (target / "file").read_text() == "text"
    assert error_of(open, source / "file") == "EACCES"


@needs_landlock
@in_child
def test_landlock_does_not_see_changes_of_mode_or_times(folder):
    landlock(ABI_1_RIGHTS)
    assert error_of(open, folder / "file") == "EACCES"
    os.chmod(folder / "file", 0o600)
    os.utime(folder / "file", (1, 1))
    status = os.stat(folder / "file")
    assert (status.st_mode & 0o777, status.st_mtime) == (0o600, 1)


@needs_landlock
def test_landlock_does_not_see_changes_of_attributes(folder):
    try:
        os.setxattr(folder / "file", "user.note", b"before")
    except OSError:
        pytest.skip("the scratch file system has no extended attributes")

    @in_child
    def change():
        landlock(ABI_1_RIGHTS)
        os.setxattr(folder / "file", "user.note", b"after")

    change()
    assert os.getxattr(folder / "file", "user.note") == b"after"


@needs_landlock
@in_child
def test_landlock_does_not_see_a_connection_to_a_socket_path(folder):
    with unix_server(folder / "socket"), socket.socket(socket.AF_UNIX) as client:
        landlock(ABI_1_RIGHTS)
        assert client.connect_ex(str(folder / "socket")) == 0


@needs_landlock
@in_child
def test_a_read_only_open_truncates_where_truncation_is_unhandled(folder):
    landlock(ABI_1_RIGHTS, [(folder, READ_FILE)])
    assert error_of(os.open, folder / "file", os.O_WRONLY) == "EACCES"
    os.open(folder / "file", os.O_RDONLY | os.O_TRUNC)
    assert (folder / "file").read_text() == ""


@pytest.mark.skipif(landlock_abi() < 3, reason="needs Landlock ABI 3")
@in_child
def test_a_read_only_open_cannot_truncate_where_truncation_is_handled(folder):
    landlock(ABI_1_RIGHTS | TRUNCATE, [(folder, READ_FILE)])
    assert error_of(os.open, folder / "file", os.O_RDONLY | os.O_TRUNC) == "EACCES"
    assert (folder / "file").read_text() == "text"


@needs_landlock
@in_child
def test_landlock_forbids_mounting(folder, mounts):
    own_mounts()
    bind(folder, folder)
    landlock(WRITE_FILE, [("/", WRITE_FILE)])
    assert error_of(bind, folder, folder) == "EPERM"


@needs_landlock
@in_child
def test_landlock_stops_tracing_of_outside_processes():
    def child():
        reader, writer = os.pipe()
        if (pid := os.fork()) == 0:
            os.close(writer)
            os._exit(len(os.read(reader, 1)))
        return pid

    outside = child()
    landlock(WRITE_FILE)
    inside = child()
    assert (
        error_of(syscall, number_of("ptrace"), PTRACE_SEIZE, outside, 0, 0) == "EPERM"
    )
    assert syscall(number_of("ptrace"), PTRACE_SEIZE, inside, 0, 0) == 0


@in_child
def test_a_read_only_mount_stops_neither_connections_nor_fifo_writes(folder, mounts):
    os.mkfifo(folder / "fifo")
    with unix_server(folder / "socket"), socket.socket(socket.AF_UNIX) as client:
        own_mounts()
        bind(folder, folder, read_only=True)
        assert error_of(os.open, folder / "file", os.O_WRONLY) == "EROFS"
        assert client.connect_ex(str(folder / "socket")) == 0
        assert os.write(os.open(folder / "fifo", os.O_RDWR), b"x") == 1


@in_child
def test_a_mount_on_a_file_vanishes_when_the_file_is_replaced(folder, mounts):
    reader, writer = os.pipe()
    if (outside := os.fork()) == 0:
        os.close(writer)
        os.read(reader, 1)
        os._exit(libc.rename(bytes(write(folder / "new")), bytes(folder / "file")))
    own_mounts()
    bind(folder / "file", folder / "file", read_only=True)
    assert error_of(os.open, folder / "file", os.O_WRONLY) == "EROFS"
    os.close(writer)
    assert os.waitpid(outside, 0)[1] == 0
    assert (folder / "file").write_text("changed")


@in_child
def test_a_process_has_only_one_seccomp_listener():
    listen_for("getppid")
    assert error_of(listen_for, "getsid") == "EBUSY"


@in_child
def test_notified_calls_give_enosys_once_the_listener_is_closed():
    os.close(listen_for("getsid"))
    assert error_of(os.getsid, 0) == "ENOSYS"


@in_child
def test_a_new_listener_can_be_made_once_the_first_is_closed():
    os.close(listen_for("getsid"))
    assert listen_for("getsid") >= 0


def test_a_datagram_socket_pair_can_send_to_any_path(folder):
    one, other = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
    with one, other, unix_server(folder / "socket", socket.SOCK_DGRAM) as server:
        one.sendto(b"hello", str(folder / "socket"))
        assert server.recv(5) == b"hello"


@in_child
def test_rlimit_locks_is_inherited_and_readable_from_outside():
    mark = 0x1234_5678_9ABC

    def start():
        os.setsid()
        resource.setrlimit(RLIMIT_LOCKS, (mark, mark))

    script = "exec 3<&0; (sh -c 'echo $$; read a' <&3 &)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(script, shell=True, preexec_fn=start, **pipes) as process:
        orphan = int(process.stdout.readline())
        assert resource.prlimit(orphan, RLIMIT_LOCKS) == (mark, mark)
        assert resource.getrlimit(RLIMIT_LOCKS)[1] != mark
