"""new_calls.py GROUP FOLDER

Makes one group of the calls that C libraries do not wrap yet, in a new folder below
FOLDER. Prints JSON: the outcome of each, and what it left behind.
"""

import ctypes
import errno
import fcntl
import json
import mmap
import os
import struct
import sys

LIBC = ctypes.CDLL(None, use_errno=True)
OPENAT2, CACHESTAT, FCHMODAT2, MSEAL = 437, 451, 452, 462
SETXATTRAT, GETXATTRAT, LISTXATTRAT, REMOVEXATTRAT = 463, 464, 465, 466
CWD, NOFOLLOW, EMPTY_PATH, CLOSED, UNMAPPED = -100, 0x100, 0x1000, 99, 8
NO_XDEV, NO_MAGICLINKS, NO_SYMLINKS, BENEATH, IN_ROOT, CACHED = 1, 2, 4, 8, 16, 32
CREATE, O_EMPTYPATH = os.O_WRONLY | os.O_CREAT, 1 << 26
OPENAT = {"x86_64": 257, "aarch64": 56}[os.uname().machine]


def call(number, *arguments):
    def to_c(argument):
        if isinstance(argument, int):
            return ctypes.c_long(argument)
        return argument.encode() if isinstance(argument, str) else argument

    result = LIBC.syscall(*map(to_c, (number, *arguments)))
    return errno.errorcode[ctypes.get_errno()] if result < 0 else result


def how(flags, mode=0, resolve=0):
    return struct.pack("3Q", flags, mode, resolve)


def name_of(fd):
    """Which of the files in the folder this is."""
    st = os.fstat(fd)
    for folder, folders, files in os.walk("."):
        for name in [".", *folders, *files]:
            if os.path.samestat(st, os.lstat(f"{folder}/{name}")):
                return os.path.normpath(f"{folder}/{name}")
    return "elsewhere"


def openat2(folder, path, arguments, size=None):
    size = len(arguments) if size is None else size
    # A scoped ".." gives EAGAIN if anything on the machine is renamed or mounted then.
    for _ in range(100):
        fd = call(OPENAT2, folder, path, arguments, size)
        if fd != "EAGAIN":
            break
    if isinstance(fd, str):
        return fd
    flags, st = fcntl.fcntl(fd, fcntl.F_GETFL), os.fstat(fd)
    seen = [fd, name_of(fd), oct(flags), oct(st.st_mode), os.get_inheritable(fd)]
    os.close(fd)
    return seen


def resolving(flags):
    top, folder = os.getcwd(), os.open("folder", os.O_RDONLY)
    held = os.open("file", os.O_RDONLY)
    paths = """inner new sub/../inner ../file ../new /inner /../inner near far dangling
        up/file rooted loop inner/ missing/new sub . .. /dev/null""".split()
    paths += [f"{top}/file", f"/proc/self/fd/{held}", ""]
    every = [0, NO_XDEV, NO_MAGICLINKS, NO_SYMLINKS, BENEATH, IN_ROOT]
    for resolve in [*every, BENEATH | NO_SYMLINKS, IN_ROOT | NO_XDEV]:
        for path in paths:
            if path in ("/inner", "/../inner", "rooted"):
                if not resolve & (BENEATH | IN_ROOT):
                    continue  # the real root differs in a cage
            if resolve == NO_XDEV and (path == "far" or path.startswith(top)):
                continue  # and so do the mounts on the way from it
            if resolve & IN_ROOT and path.startswith(top):
                continue
            arguments = how(flags, 0o666 if flags & os.O_CREAT else 0, resolve)
            label = f"{path.replace(top, 'TOP')} resolve={resolve}"
            yield label, openat2(folder, path, arguments)
            for made in "new", "folder/new", "folder/nowhere":
                if os.path.lexists(made):
                    yield f"{label} made", made
                    os.unlink(made)


def openat2_reading():
    yield from resolving(os.O_RDONLY)
    for flags in os.O_CLOEXEC, os.O_NONBLOCK, os.O_DIRECTORY, os.O_NOFOLLOW:
        for path in "file", "folder", "folder/near":
            yield f"{path} {flags:#o}", openat2(CWD, path, how(flags))
    # The kernel may always ask for a second try without the flag.
    cached = openat2(CWD, "file", how(0, 0, CACHED))
    yield "cached", openat2(CWD, "file", how(0)) if cached == "EAGAIN" else cached
    os.mkfifo("pipe")
    yield "pipe", openat2(CWD, "pipe", how(os.O_NONBLOCK))
    yield "system", openat2(CWD, "/bin/sh", how(0))


def openat2_writing():
    yield from resolving(CREATE)
    os.umask(0o027)
    for label, path, arguments in [
        ("exclusive", "made", how(CREATE | os.O_EXCL | os.O_CLOEXEC, 0o777)),
        ("exclusive again", "made", how(CREATE | os.O_EXCL, 0o777)),
        ("exclusive link", "folder/dangling", how(CREATE | os.O_EXCL, 0o777)),
        ("no follow", "folder/near", how(os.O_WRONLY | os.O_NOFOLLOW)),
        ("append", "file", how(os.O_RDWR | os.O_APPEND | os.O_SYNC)),
        ("unnamed", "folder", how(os.O_TMPFILE | os.O_RDWR, 0o600, BENEATH)),
        ("cached create", "other", how(CREATE, 0o600, CACHED)),
        ("cached truncate", "file", how(os.O_WRONLY | os.O_TRUNC, 0, CACHED)),
        ("truncate", "file", how(os.O_WRONLY | os.O_TRUNC)),
    ]:
        yield label, [openat2(CWD, path, arguments), os.stat("file").st_size]


def openat2_misused():
    for kind, flags, mode in ("read", 0, 0), ("write", CREATE | os.O_TRUNC, 0o600):
        good = how(flags, mode)
        for label, folder, path, arguments, size in [
            ("size 0", CWD, "file", good, 0),
            ("size 23", CWD, "file", good, 23),
            ("size past a page", CWD, "file", good + bytes(1 << 17), None),
            ("size with upper bits", CWD, "file", good, 1 << 32 | 24),
            ("unknown field", CWD, "file", good + b"\0\0\0\1", None),
            ("unknown flag", CWD, "file", how(flags | 1 << 30, mode), None),
            ("upper flag", CWD, "file", how(flags | 1 << 62, mode), None),
            ("unknown mode", CWD, "file", how(flags, 0o10600), None),
            ("unknown resolve", CWD, "file", how(flags, mode, 1 << 20), None),
            ("two scopes", CWD, "file", how(flags, mode, BENEATH | IN_ROOT), None),
            ("path and more", CWD, "file", how(flags | os.O_PATH | os.O_RDWR), None),
            ("needless mode", CWD, "file", how(flags & ~os.O_CREAT, 0o600), None),
            ("flags before path", CWD, "none/x", how(flags | 1 << 30, mode), None),
            ("no struct", CWD, "file", UNMAPPED, 24),
            ("no path", CWD, UNMAPPED, good, None),
            ("long path", CWD, "a/" * 2048, good, None),
            ("closed folder", CLOSED, "file", good, None),
            ("zeroed field", CWD, "file", good + bytes(40), None),
        ]:
            outcome = openat2(folder, path, arguments, size)
            yield f"{kind}: {label}", [outcome, os.stat("file").st_size]


def openat2_folder_handle():
    """How tar walks the tree that it unpacks into."""
    for path in ".", "folder", "folder/sub/..", "folder/up", "..", "file", "missing":
        arguments = how(os.O_PATH | os.O_DIRECTORY | os.O_CLOEXEC, 0, BENEATH)
        fd = call(OPENAT2, CWD, path, arguments, len(arguments))
        if isinstance(fd, str):
            yield path, fd
        else:
            os.mkdir(f"made{fd}", dir_fd=fd)
            yield path, [fd, name_of(fd), sorted(os.listdir(path))]


def openat2_path_only():
    os.mkfifo("pipe")
    os.chmod("folder/inner", 0)
    for path in "file", "folder/inner", "folder/near", "pipe":
        yield path, openat2(CWD, path, how(os.O_PATH | os.O_NOFOLLOW))


def places():
    folder, file = os.open("folder", os.O_RDONLY), os.open("file", os.O_RDONLY)
    return {
        "plain": (CWD, "file", 0),
        "in a folder": (folder, "inner", 0),
        "through a link": (folder, "near", 0),
        "no follow": (CWD, "file", NOFOLLOW),
        "the link itself": (folder, "near", NOFOLLOW),
        "descriptor": (file, "", EMPTY_PATH),
        "path descriptor": (os.open("file", os.O_PATH), "", EMPTY_PATH),
        "working folder": (CWD, "", EMPTY_PATH),
        "null path": (file, None, EMPTY_PATH),
        "empty path": (file, "", 0),
        "missing": (CWD, "missing", 0),
        "closed": (CLOSED, "file", 0),
        "unknown flag": (CWD, "file", 1 << 20),
        "unmapped": (CWD, UNMAPPED, 0),
    }


def fchmodat2():
    for n, (label, (folder, path, flags)) in enumerate(places().items()):
        outcome = call(FCHMODAT2, folder, path, 0o700 + n, flags)
        modes = [oct(os.stat(name).st_mode) for name in (".", "file", "folder/inner")]
        yield label, [outcome, *modes]


def xattrat():
    value = ctypes.create_string_buffer(b"value", 64)
    found = ctypes.create_string_buffer(64)

    def holding(buffer, size, flags=0):
        return struct.pack("QII", ctypes.addressof(buffer), size, flags)

    def names():
        return [os.listxattr(name) for name in (".", "file", "folder/inner")]

    for label, place in places().items():
        found.raw = bytes(64)
        yield f"set {label}", [
            call(SETXATTRAT, *place, "user.a", holding(value, 5), 16),
            names(),
        ]
        yield f"get {label}", [
            call(GETXATTRAT, *place, "user.a", holding(found, 64), 16),
            found.value.decode(),
        ]
        yield f"list {label}", [call(LISTXATTRAT, *place, found, 64), found.raw.hex()]
        yield f"remove {label}", [call(REMOVEXATTRAT, *place, "user.a"), names()]
    for label, name, arguments, size in [
        ("replace none", "user.b", holding(value, 5, os.XATTR_REPLACE), 16),
        ("create", "user.b", holding(value, 5, os.XATTR_CREATE), 16),
        ("create again", "user.b", holding(value, 5, os.XATTR_CREATE), 16),
        ("unknown flag", "user.c", holding(value, 5, 4), 16),
        ("size 15", "user.c", holding(value, 5), 15),
        ("size past a page", "user.c", holding(value, 5) + bytes(1 << 17), 1 << 17),
        ("unknown field", "user.c", holding(value, 5) + b"\1", 17),
        ("zeroed field", "user.d", holding(value, 5) + bytes(8), 24),
        ("no struct", "user.c", UNMAPPED, 16),
        ("no value", "user.c", struct.pack("QII", UNMAPPED, 5, 0), 16),
        ("empty value", "user.e", bytes(16), 16),
        ("large value", "user.c", holding(value, 1 << 20), 16),
        ("empty name", "", holding(value, 5), 16),
        ("long name", "user." + "n" * 300, holding(value, 5), 16),
        ("trusted", "trusted.c", holding(value, 5), 16),
    ]:
        outcome = call(SETXATTRAT, CWD, "file", 0, name, arguments, size)
        yield label, [outcome, sorted(os.listxattr("file"))]


def mseal():
    LIBC.mmap.restype = ctypes.c_long
    private = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    page = LIBC.mmap(None, mmap.PAGESIZE, mmap.PROT_READ, private, -1, None)
    yield "unknown flag", call(MSEAL, page, mmap.PAGESIZE, 1)
    yield "seal", call(MSEAL, page, mmap.PAGESIZE, 0)
    yield "unmap", LIBC.munmap(ctypes.c_long(page), mmap.PAGESIZE)


def cachestat():
    counts, whole = ctypes.create_string_buffer(40), bytes(16)
    yield "file", call(CACHESTAT, os.open("file", os.O_RDWR), whole, counts, 0)
    yield "closed", call(CACHESTAT, CLOSED, whole, counts, 0)


def reopen(number, fd, *arguments):
    new = call(number, fd, "", *arguments)
    if isinstance(new, str):
        return new
    st, access = os.fstat(new), fcntl.fcntl(new, fcntl.F_GETFL) & os.O_ACCMODE
    seen = [name_of(new), access, oct(st.st_mode), st.st_size == 0]
    os.close(new)
    return seen


def reopening():
    """A kernel without O_EMPTYPATH gives ENOENT, and from openat2 EINVAL."""
    os.link("file", "removed")
    starts = {
        name: os.open(name, os.O_PATH | os.O_NOFOLLOW)
        for name in ("file", "removed", "folder", "folder/near")
    }
    os.unlink("removed")
    starts.update(cwd=CWD, closed=CLOSED, pipe=os.pipe()[0])
    kinds = [os.O_RDONLY, os.O_WRONLY, os.O_RDWR | os.O_NOFOLLOW, os.O_DIRECTORY]
    kinds += [CREATE, CREATE | os.O_EXCL, os.O_TMPFILE | os.O_RDWR, os.O_PATH]
    for flags in [*kinds, os.O_WRONLY | os.O_TRUNC]:
        for name, fd in starts.items():
            yield f"{name} {flags:o}", reopen(OPENAT, fd, flags | O_EMPTYPATH, 0o600)
    for flags in os.O_RDONLY, os.O_WRONLY:
        arguments = how(flags | O_EMPTYPATH, resolve=BENEATH)
        yield f"openat2 {flags}", reopen(OPENAT2, starts["file"], arguments, 24)


def main(group, parent):
    top = os.path.join(os.path.expandvars(parent), "top")
    os.makedirs(f"{top}/folder/sub")
    os.chdir(top)
    for name in "file", "folder/inner":
        with open(name, "w") as file:
            file.write(name)
    links = {"near": "inner", "far": f"{top}/file", "dangling": "nowhere"}
    links.update(up="..", rooted="/inner", loop="loop")
    for name, target in links.items():
        os.symlink(target, f"folder/{name}")
    print(json.dumps(dict(globals()[group]())))


if __name__ == "__main__":
    main(*sys.argv[1:])
