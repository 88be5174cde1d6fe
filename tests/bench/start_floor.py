"""Turns the trace of a launch into the input of tests/bench/starter.c."""

import os
import re
import struct
from pathlib import PurePosixPath

PATH = r'"([^"]+)"'
CWD = "-100"  # AT_FDCWD
STRACE = ["strace", "-v", "-X", "raw", "-s", "4096"]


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
    """A folder that is listed, or that lies on the way to another path, needs no look."""
    listed = re.findall(rf"^openat\({CWD}, {PATH}.*\ngetdents64", planning, re.M)
    looks = re.findall(rf"^(?:newfstatat\({CWD}, |readlink\(){PATH}", planning, re.M)
    passed = {str(above) for path in looks for above in PurePosixPath(path).parents}
    needed = set(looks) - passed - set(listed)
    steps = [("list", path) for path in sorted(set(listed))]
    return steps + [("look", path) for path in sorted(needed)]


def mounts_in(building):
    """By their places. Of those that hold others, only the innermost are kept."""
    mounts, opened = {}, None
    for line in building.splitlines():
        if found := re.match(rf"openat2\({CWD}, {PATH}", line):
            opened = found[1]
        elif found := re.match(rf'move_mount\(\d+, "", {CWD}, "([^"/][^"]*)"', line):
            is_of_proc = found[1].startswith("proc")
            mounts[found[1]] = ("bind", "/proc/version" if is_of_proc else opened)
        elif found := re.match(rf"mount\({PATH}, {PATH}, (NULL)?", line):
            mounts[found[2]] = ("bind" if found[3] else "mount", found[1])
        elif found := re.match(rf"symlink\({PATH}, {PATH}", line):
            mounts[found[2]] = ("link", found[1])
    above = {str(folder) for path in mounts for folder in PurePosixPath(path).parents}
    return {path: how for path, how in mounts.items() if path not in above}


def root_in(building):
    steps, made = [("enclose",)], {"."}
    for path, (kind, source) in mounts_in(building).items():
        for folder in map(str, reversed(PurePosixPath(path).parents)):
            if folder not in made:
                steps.append(("folder", folder))
                made.add(folder)
        if kind != "link":
            holds_folder = kind == "mount" or os.path.isdir(source)
            steps.append(("folder" if holds_folder else "file", path))
        steps.append((kind, source, path))
    return [*steps, ("enter",)]


def steps_in(trace):
    trace = trace[trace.index("\ngetppid(") : trace.rindex("\nexecve(")]
    rest, _, confining = trace.rpartition("\nlandlock_create_ruleset({")
    planning, is_t1, building = rest.partition("\nsetns(")
    if is_t1:
        steps = lookups_in(planning) + root_in(building)
    else:
        steps = [("scratch", "/tmp/starter"), *lookups_in(planning)]
    granted = re.findall(rf"^openat2\({CWD}, {PATH}.*\nlandlock_add", confining, re.M)
    return steps + [("grant", path) for path in granted]


def write_input(trace, steps_file, filter_file):
    steps = steps_in(trace)
    steps_file.write_text("".join(f"{word}\0" for step in steps for word in step))
    filter_file.write_bytes(filter_in(trace))
