"""Turns the trace of a launch into the input of tests/bench/starter.c."""

import os
import re
import struct
from pathlib import PurePosixPath

PATH = r'"([^"]+)"'
CWD = "-100"  # AT_FDCWD
STRACE = ["strace", "-v", "-X", "raw", "-s", "4096"]
# In a T1 cage, prints its links and mounts.
VIEW = ["sh", "-c", r"find / -xdev -type l -printf '%l %p link\n'; exec cat /etc/mtab"]


def filter_in(trace):
    line = re.search(r"^seccomp\(.*BPF_STMT.*", trace, re.M)[0]
    program = b""
    for arguments in re.findall(r"BPF_(?:STMT|JUMP)\(([^)]*)\)", line):
        numbers = [0] * 4
        for index, text in enumerate(arguments.split(",")):
            for part in text.split("|"):
                numbers[index] |= int(part, 0)
        code, constant, if_true, if_false = numbers
        program += struct.pack("HBBI", code, if_true, if_false, constant)
    return program


def lookups_in(planning):
    """A folder that is listed, or on the way to another path, needs no look."""
    listed = re.findall(rf"^openat\({CWD}, {PATH}.*\ngetdents64", planning, re.M)
    looks = re.findall(rf"^(?:newfstatat\({CWD}, |readlink\(){PATH}", planning, re.M)
    passed = {str(above) for path in looks for above in PurePosixPath(path).parents}
    needed = set(looks) - passed - set(listed)
    steps = [("list", path) for path in sorted(set(listed))]
    return steps + [("look", path) for path in sorted(needed)]


def mounts_in(view):
    """By their places. Of those that hold others, only the innermost are kept."""
    mounts = {}
    for source, path, kind, *_ in map(str.split, view.splitlines()):
        if kind == "link":
            how = ("link", source)
        elif kind in ("tmpfs", "devpts") and os.path.isdir(path):
            how = ("mount", kind)
        elif re.match(r"/proc/(\d|self|thread-self)", path):
            how = ("bind", "/proc/version")
        else:
            how = ("bind", path)
        mounts[path[1:] or "."] = how
    above = {str(folder) for path in mounts for folder in PurePosixPath(path).parents}
    return {path: how for path, how in mounts.items() if path not in above}


def root_in(view):
    steps, made = [("enclose",)], {"."}
    for path, (kind, source) in mounts_in(view).items():
        for folder in map(str, reversed(PurePosixPath(path).parents)):
            if folder not in made:
                steps.append(("folder", folder))
                made.add(folder)
        if kind != "link":
            holds_folder = kind == "mount" or os.path.isdir(source)
            steps.append(("folder" if holds_folder else "file", path))
        steps.append((kind, source, path))
    return [*steps, ("enter",)]


def steps_in(trace, view):
    trace = trace[trace.index("\ngetppid(") : trace.rindex("\nexecve(")]
    rest, _, confining = trace.rpartition("\nlandlock_create_ruleset({")
    planning, is_t1, _ = rest.partition("\nsetns(")
    if is_t1:
        steps = lookups_in(planning) + root_in(view)
    else:
        steps = [("scratch", "/tmp/starter"), *lookups_in(planning)]
    granted = re.findall(rf"^openat2\({CWD}, {PATH}.*\nlandlock_add", confining, re.M)
    return steps + [("grant", path) for path in granted]


def write_input(trace, view, steps_file, filter_file):
    steps = steps_in(trace, view)
    steps_file.write_text("".join(f"{word}\0" for step in steps for word in step))
    filter_file.write_bytes(filter_in(trace))
