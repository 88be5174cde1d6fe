"""A call that the warden answers has the kernel's result and the kernel's effects.

Each test runs twice: in the cage, and uncaged as its control.
"""

import os
import shutil

import pytest
from harness import AT_FDCWD as CWD
from harness import Returned, canary_word, creating, opening, rounds, write

WITH_CONTROL = pytest.mark.parametrize("caged", [False, True], ids=["control", "caged"])
PRELUDE = """
import errno, fcntl, os, resource, signal, socket, struct, sys, threading, time

def outcome(call, *arguments, **keywords):
    try:
        call(*arguments, **keywords)
    except OSError as error:
        return errno.errorcode.get(error.errno, str(error.errno))
    return "ok"

def create(path, flags=0, **keywords):
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT | flags, 0o644, **keywords))

def together(function, count):
    threads = [threading.Thread(target=function, args=[n]) for n in range(count)]
    for thread in threads: thread.start()
    for thread in threads: thread.join()
"""


def words(box, script, *arguments, **keywords):
    """What a script prints, which may use the prelude and has to raise nothing."""
    result = box.python(PRELUDE + script, *arguments, **keywords)
    assert result.stderr == ""
    return result.output.split()


@WITH_CONTROL
def test_threads_that_make_the_same_parents_are_never_refused(box, caged):
    script = """
seen, start = set(), threading.Barrier(8)
def make(path):
    while (result := outcome(os.mkdir, path)) == "ENOENT":
        make(os.path.dirname(path))
    seen.add(result)
def work(n):
    for turn in range(300):
        start.wait()
        make(f"m/{turn}/a/b{n}")
together(work, 8)
print(*seen - {"EEXIST"})"""
    assert words(box, script, caged=caged) == ["ok"]
    assert len(list(box.workspace.glob("m/*/a/b*"))) == 2400


@WITH_CONTROL
def test_node_makes_folders_recursively_and_at_once(box, caged):
    if not shutil.which("node", path=box.env["PATH"]):
        pytest.skip("the unprivileged user can run no node")
    script = """(async () => {
        for (let turn = 0; turn < 300; turn++)
            await Promise.all([0, 1, 2, 3, 4, 5, 6, 7].map((n) =>
                fs.promises.mkdir(`m/${turn}/a/b${n}`, {recursive: true})));
    })()"""
    assert box.run("node", "-e", script, caged=caged).output == ""
    assert len(list(box.workspace.glob("m/*/a/b*"))) == 2400


@WITH_CONTROL
@pytest.mark.parametrize("mover", ["inside", "outside"])
def test_a_change_in_a_folder_that_comes_and_goes_is_never_refused(box, caged, mover):
    move = "while True: os.rename('away', 'here'); os.rename('here', 'away')"
    script = f"""
if sys.argv[1] == "inside" and not (child := os.fork()):
    {move}
seen = set()
for n in range(1 << 20):
    # On a busy machine the mover may be held up for all of the first rounds.
    if n >= 400 and len({{result for _, result in seen}}) > 1: break
    create("spare")
    seen |= {{
        ("open", outcome(create, "here/file")),
        ("truncate", outcome(os.truncate, "here/file", 0)),
        ("chmod", outcome(os.chmod, "here/file", 0o600)),
        ("mkdir", outcome(os.mkdir, f"here/d{{n}}")),
        ("rmdir", outcome(os.rmdir, f"here/d{{n}}")),
        ("mkfifo", outcome(os.mkfifo, f"here/p{{n}}")),
        ("symlink", outcome(os.symlink, "file", f"here/s{{n}}")),
        ("link", outcome(os.link, "spare", f"here/l{{n}}")),
        ("rename", outcome(os.rename, "spare", f"here/r{{n}}")),
        ("unlink", outcome(os.unlink, f"here/r{{n}}")),
    }}
if sys.argv[1] == "inside":
    os.kill(child, signal.SIGKILL)
print(*(f"{{call}}:{{result}}" for call, result in seen))"""
    (box.workspace / "away").mkdir()
    if mover == "outside":
        box.spawn("/usr/bin/python3", "-c", f"import os\n{move}")
    seen = words(box, script, mover, caged=caged)
    assert [word for word in seen if not word.endswith((":ok", ":ENOENT"))] == []
    assert {word.split(":")[1] for word in seen} == {"ok", "ENOENT"}


FILL = """
def fill():
    resource.setrlimit(resource.RLIMIT_NOFILE, (32, 64))
    while outcome(os.dup, 0) == "ok": pass
"""
# Without a tmp, the warden makes each memfd.
NO_TMP = {"fs": {"tmp": False}}


@WITH_CONTROL
def test_an_open_with_a_full_descriptor_table_changes_nothing(box, caged):
    keep = write(box.workspace / "keep", "kept")
    os.mkfifo(box.workspace / "pipe")
    before = keep.stat().st_ctime_ns, box.workspace.stat().st_mtime_ns
    script = """
fill()
signal.alarm(10)
print(outcome(open, "keep", "w"), outcome(open, "lock", "x"), outcome(open, "log", "a"))
print(outcome(os.open, "keep", os.O_RDONLY | os.O_TRUNC))
print(outcome(os.open, ".", os.O_TMPFILE | os.O_RDWR))
print(outcome(create, "missing/file"), outcome(create, "keep", os.O_EXCL))"""
    assert words(box, FILL + script, caged=caged) == ["EMFILE"] * 7
    assert sorted(os.listdir(box.workspace)) == ["keep", "pipe"]
    assert keep.read_text() == "kept"
    assert (keep.stat().st_ctime_ns, box.workspace.stat().st_mtime_ns) == before


@pytest.mark.parametrize(
    "options", [[], ["--hide", "**/.env"]], ids=["plain", "hiding"]
)
def test_a_bad_path_and_a_full_descriptor_table_are_named_in_the_kernels_order(
    box, options
):
    script = """
import ctypes
libc = ctypes.CDLL(None, use_errno=True)
def try_all():
    for path in b"", b"a/" * 3000, None:
        for flags in os.O_RDONLY, os.O_WRONLY:
            libc.open(path, flags)
            print(errno.errorcode[ctypes.get_errno()])
try_all()
fill()
try_all()"""
    bare = words(box, FILL + script, caged=False)
    assert bare[:6:2] == ["ENOENT", "ENAMETOOLONG", "EFAULT"]
    assert words(box, FILL + script, options=options) == bare


@WITH_CONTROL
def test_a_fifo_open_with_a_full_descriptor_table_does_not_wait(box, caged):
    script = """
os.mkfifo("pipe")
fill()
signal.alarm(10)
print(outcome(os.open, "pipe", os.O_WRONLY))"""
    assert words(box, FILL + script, caged=caged) == ["EMFILE"]


@WITH_CONTROL
def test_a_free_descriptor_above_the_limit_is_no_room(box, caged):
    script = """
os.dup2(0, 40); os.dup2(0, 41); os.close(40)
fill()
print(outcome(create, "early"))
os.close(31); os.close(41)
print(os.open("late", os.O_WRONLY | os.O_CREAT))"""
    assert words(box, FILL + script, caged=caged) == ["EMFILE", "31"]
    assert os.listdir(box.workspace) == ["late"]


@WITH_CONTROL
def test_a_pair_or_a_memfd_that_does_not_fit_takes_no_descriptor(box, caged):
    script = """
pair = socket.AF_UNIX, socket.SOCK_DGRAM
fill()
print(outcome(socket.socketpair, *pair), outcome(os.memfd_create, "name"))
os.close(20)
print(outcome(socket.socketpair, *pair), outcome(os.fstat, 20))"""
    found = words(box, FILL + script, caged=caged, policy=NO_TMP)
    assert found == ["EMFILE", "EMFILE", "EMFILE", "EBADF"]


@WITH_CONTROL
def test_each_new_descriptor_is_the_lowest_that_is_free(box, caged):
    script = """
fill()
for fd in 31, 0, 9, 17, 5, 23: os.close(fd)
print(os.open("new", os.O_WRONLY | os.O_CREAT), os.memfd_create("name"))
print(*(end.detach() for end in socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)))
print(os.open("new", os.O_RDWR), os.open(".", os.O_TMPFILE | os.O_RDWR))"""
    found = words(box, FILL + script, caged=caged, policy=NO_TMP)
    assert found == ["0", "5", "9", "17", "23", "31"]


@WITH_CONTROL
@pytest.mark.parametrize("kind", ["flock", "ofd"])
def test_a_lock_ends_with_the_close_of_its_descriptor(box, caged, kind):
    script = """
def flock(fd): fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
def ofd(kind):
    return lambda fd: fcntl.fcntl(fd, fcntl.F_OFD_SETLK, struct.pack("h30x", kind))
first, second = ofd(fcntl.F_WRLCK), ofd(fcntl.F_RDLCK)
if sys.argv[1] == "flock": first = second = flock
seen = set()
for _ in range(3000):
    fd = os.open("lock", os.O_RDWR | os.O_CREAT, 0o644)
    seen.add(outcome(first, fd)); os.close(fd)
    fd = os.open("lock", os.O_RDONLY)
    seen.add(outcome(second, fd)); os.close(fd)
print(*seen)"""
    assert words(box, script, kind, caged=caged) == ["ok"]


@WITH_CONTROL
@pytest.mark.parametrize("made_executable", ["open", "fchmod", "chmod"])
def test_a_program_is_not_busy_once_its_writer_has_closed_it(
    box, caged, made_executable
):
    # A file of no known format gets as far as the check for writers, and no further.
    script = """
how, seen = sys.argv[1], set()
for _ in range(1000):
    fd = os.open("new", os.O_WRONLY | os.O_CREAT, 0o755 if how == "open" else 0o644)
    os.write(fd, b"no program")
    if how == "fchmod": os.fchmod(fd, 0o755)
    os.close(fd)
    if how == "chmod": os.chmod("new", 0o755)
    seen.add(outcome(os.execv, "new", ["new"]))
    os.unlink("new")
print(*seen)"""
    assert words(box, script, made_executable, caged=caged) == ["ENOEXEC"]


@WITH_CONTROL
@pytest.mark.parametrize("flags", [0, os.O_NONBLOCK], ids=["blocking", "nonblocking"])
def test_a_fifo_ends_with_the_close_of_its_last_writer(box, caged, flags):
    script = """
os.mkfifo("pipe")
reader, seen = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), set()
for _ in range(2000):
    os.close(os.open("pipe", os.O_WRONLY | int(sys.argv[1])))
    seen.add(outcome(os.read, reader, 1))
print(*seen)"""
    assert words(box, script, flags, caged=caged) == ["ok"]


@WITH_CONTROL
def test_inotify_has_reported_a_write_when_its_close_returns(box, caged):
    script = """
import ctypes
NAMES = {2: "MODIFY", 4: "ATTRIB", 8: "CLOSE_WRITE", 0x100: "CREATE", 0x200: "DELETE"}
libc, seen = ctypes.CDLL(None), set()
watcher = libc.inotify_init1(os.O_NONBLOCK)
assert libc.inotify_add_watch(watcher, b".", sum(NAMES)) > 0
def events():
    found = struct.iter_unpack("4xI24x", os.read(watcher, 4096))
    return ",".join(NAMES[mask] for (mask,) in found)
for _ in range(2000):
    fd = os.open("new", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
    os.write(fd, b"x"); os.close(fd)
    seen.add(events())
    os.unlink("new"); events()
print(*seen)"""
    assert words(box, script, caged=caged) == ["CREATE,MODIFY,CLOSE_WRITE"]


@WITH_CONTROL
@pytest.mark.parametrize(
    "turns", [400, pytest.param(rounds(5000), marks=pytest.mark.stress)]
)
def test_a_writer_that_was_killed_and_reaped_leaves_no_late_name(box, caged, turns):
    script = """
CHANGES = [create, os.mkdir, os.mkfifo, lambda name: os.symlink("target", name)]
# A long way to the folder, so that most kills come in the middle of a call.
os.mkdir("x"); os.symlink("x/../" * 800 + ".", "detour")
way = "detour/" * 8 + "folder"
for turn in range(int(sys.argv[1])):
    os.mkdir("folder")
    reader, writer = os.pipe()
    if not (child := os.fork()):
        os.write(writer, b"x")
        for n in range(1 << 30): CHANGES[turn % 4](f"{way}/{n}")
    os.read(reader, 1); os.close(reader); os.close(writer)
    time.sleep(turn % 7 * 2e-4)
    os.kill(child, signal.SIGKILL); os.waitpid(child, 0)
    for name in os.listdir("folder"):
        outcome(os.rmdir if turn % 4 == 1 else os.unlink, f"folder/{name}")
    create("after-earlier-calls")
    # A warden that was held up after its check takes the name away again.
    deadline = time.monotonic() + 10
    while outcome(os.rmdir, "folder") != "ok":
        assert time.monotonic() < deadline, os.listdir("folder")
        time.sleep(0.01)
print("none stayed")"""
    assert words(box, script, turns, caged=caged, timeout=300) == ["none", "stayed"]


@WITH_CONTROL
def test_truncate_follows_the_size_limit_that_the_caller_has_now(box, caged):
    script = """
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGXFSZ])
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
def grow(size):
    result = outcome(os.truncate, "file", size)
    signalled = signal.sigtimedwait([signal.SIGXFSZ], 0) is not None
    print(result, signalled, os.stat("file").st_size)
create("file")
grow(8192)
resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 30))
grow(1 << 20); grow(1 << 21)"""
    found = words(box, script, caged=caged, before=["prlimit", "--fsize=4096:"])
    assert " ".join(found) == "EFBIG True 0 ok False 1048576 EFBIG True 1048576"


CHANGE_ALL = """
def change_all(folder):
    at = {"dir_fd": folder}
    both = {"src_dir_fd": folder, "dst_dir_fd": folder}
    print(
        outcome(create, "file", **at),
        outcome(create, "file", os.O_TRUNC, **at),
        outcome(os.chmod, "file", 0o600, **at),
        outcome(os.utime, "file", (1, 1), **at),
        outcome(os.link, "file", "linked", **both),
        outcome(os.symlink, "file", "symbolic", **at),
        outcome(create, "symbolic", **at),
        outcome(os.mkdir, "folder", **at),
        outcome(os.rename, "linked", "folder/moved", **both),
        outcome(os.rename, "folder", "renamed", **both),
        outcome(os.unlink, "renamed/moved", **at),
        outcome(os.rmdir, "renamed", **at),
        outcome(os.fchmod, os.open("file", os.O_RDONLY | os.O_CREAT, **at), 0o640),
    )
"""
ALL_CHANGED = ["ok"] * 13
DESCEND = """
for _ in range(25): os.mkdir("d" * 200); os.chdir("d" * 200)
"""
STARTS = {"cwd": "None", "descriptor": "os.open('.', os.O_RDONLY)"}


@WITH_CONTROL
@pytest.mark.parametrize("start", STARTS)
def test_changes_work_below_a_path_longer_than_path_max(box, caged, start):
    script = f"{CHANGE_ALL}{DESCEND}change_all({STARTS[start]})"
    assert words(box, script, caged=caged) == ALL_CHANGED


@WITH_CONTROL
def test_protection_reaches_below_a_path_longer_than_path_max(box, caged):
    (box.workspace / "kept").mkdir()
    assert words(box, f"os.chdir('kept'){DESCEND}", caged=False) == []
    script = """
os.chdir("kept")
for _ in range(25): os.chdir("d" * 200)
print(outcome(create, "file"), outcome(os.mkdir, "new"), outcome(os.chmod, ".", 0o700))
"""
    # The launcher cannot search so deep for hard links.
    policy = {"fs": {"protect": ["kept"]}, "accept": ["drop-protect"]}
    found = words(box, script, caged=caged, policy=policy)
    assert set(found) <= ({"EACCES", "EROFS"} if caged else {"ok"}) and len(found) == 3


@WITH_CONTROL
@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize("closed", ["..", "../.."], ids=["parent", "grandparent"])
def test_changes_work_below_a_closed_folder(box, caged, start, closed):
    script = f"""{CHANGE_ALL}
os.makedirs("a/b/c"); os.chdir("a/b/c")
folder = {STARTS[start]}
os.chmod("{closed}", 0)
change_all(folder)
print(outcome(create, sys.argv[1] + "/a/b/c/by-its-whole-path"))"""
    assert words(box, script, box.workspace, caged=caged) == [*ALL_CHANGED, "EACCES"]


@WITH_CONTROL
def test_protection_reaches_below_a_closed_folder(box, caged):
    (box.workspace / "a/kept/c").mkdir(parents=True)
    script = """
os.chdir("a/kept/c"); print("ready", flush=True); input()
print(outcome(create, "file"), outcome(os.mkdir, "new"))"""
    keywords = {"caged": caged, "policy": {"fs": {"protect": ["a/kept"]}}}
    process = box.start("/usr/bin/python3", "-c", PRELUDE + script, **keywords)
    assert process.line() == "ready"
    (box.workspace / "a").chmod(0)
    found = process.finish("\n").output.split()
    assert set(found) <= ({"EACCES", "EROFS"} if caged else {"ok"}) and len(found) == 2


@pytest.mark.parametrize("program", ["cage-exec", "cage-run"])
@pytest.mark.parametrize("limit", ["{0}:{0}", "{0}:"], ids=["hard", "soft"])
def test_a_launch_with_few_descriptors_is_refused_or_exact(box, program, limit):
    calls = [
        ("mkdirat", CWD, "a", 0o755),
        ("mkdirat", CWD, "a/b", 0o755),
        creating("a/b/file"),
        ("fchmod", Returned(2), 0o600),
        ("close", Returned(2)),
        ("linkat", CWD, "a/b/file", CWD, "a/linked", 0),
        ("renameat2", CWD, "a/b", CWD, "moved", 0),
        ("truncate", "moved/file", 5),
        ("unlinkat", CWD, "a/linked", 0),
        *[opening("moved/file", os.O_RDWR)] * 16,
    ]
    command = ["canary"]
    for name, *arguments in calls:
        command += [name, *map(canary_word, arguments), ","]

    def attempt(count, **keywords):
        before = ["prlimit", "--nofile=" + limit.format(count)]
        result = box.attempt(*command, before=before, timeout=20, **keywords)
        made = sorted(str(path) for path in box.workspace.rglob("*"))
        for folder in box.workspace.iterdir():
            shutil.rmtree(folder)
        return result.returncode, result.stdout.split(), made, result.stderr

    for count in [*range(4, 17), 64]:
        control, found = attempt(count, caged=False), attempt(count, program=program)
        assert control[0] == 0 and control[1][:9] == ["0"] * 9
        if found[0] == 125 and count < 64:
            assert found[1:3] == ([], []) and found[3], f"{count} descriptors"
        else:
            assert found == control, f"{count} descriptors"
