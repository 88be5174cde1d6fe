"""The kernel's newer calls work as uncaged, and are guarded like their siblings."""

import ctypes
import errno
import json
import os
import stat
import struct
from pathlib import Path

import pytest
from harness import AT_FDCWD as CWD
from harness import DENIED, HOSTS, Returned, creating, opening, write
from test_escapes_guard import state

NEW_CALLS = Path(__file__).with_name("programs").joinpath("new_calls.py").read_text()
NUMBERS = {"openat2": 437, "cachestat": 451, "fchmodat2": 452, "mseal": 462}
NUMBERS.update(setxattrat=463, getxattrat=464, listxattrat=465, removexattrat=466)
GROUPS = {
    "openat2_reading": "openat2",
    "openat2_writing": "openat2",
    "openat2_misused": "openat2",
    "openat2_folder_handle": "openat2",
    "fchmodat2": "fchmodat2",
    "xattrat": "setxattrat",
    "mseal": "mseal",
    "cachestat": "cachestat",
}
PRESETS = ["agent-workspace", "agent-readonly", "minimal"]
EMPTY_PATH, BENEATH, IN_ROOT, O_EMPTYPATH = 0x1000, 8, 16, 1 << 26


def kernel_has(name):
    libc = ctypes.CDLL(None, use_errno=True)
    libc.syscall(NUMBERS[name], *[ctypes.c_long(-1)] * 6)
    return ctypes.get_errno() != errno.ENOSYS


def need(name):
    if not kernel_has(name):
        pytest.skip(f"this kernel has no {name}")


def serves_openat2(box, preset):
    """On T2 under Yama a warden needs a relay, which minimal does not start for it."""
    yama = Path("/proc/sys/kernel/yama/ptrace_scope")
    restricted = yama.exists() and yama.read_text() != "0\n"
    return not (preset == "minimal" and box.tier == "t2" and restricted)


def play(box, group, preset):
    """The outcomes of a group, uncaged and in a folder that the preset may write."""
    options = ["--write", box.workspace] if preset == "minimal" else []
    folder = "$TMPDIR" if preset == "agent-readonly" else box.workspace
    bare = box.python(NEW_CALLS, group, box.outside, caged=False)
    caged = box.python(NEW_CALLS, group, folder, preset=preset, options=options)
    return json.loads(bare.output), json.loads(caged.output)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("group", GROUPS)
def test_a_new_call_gives_the_same_results_as_uncaged(box, group, preset):
    need(GROUPS[group])
    bare, caged = play(box, group, preset)
    assert bare and "ENOSYS" not in str(bare)
    assert caged == bare


@pytest.mark.parametrize("preset", PRESETS)
def test_openat2_for_a_path_alone_gives_the_file_or_says_enosys(box, preset):
    """The kernel lets a supervisor hand over no descriptor that has O_PATH."""
    need("openat2")
    bare, caged = play(box, "openat2_path_only", preset)
    assert all(isinstance(outcome, list) for outcome in bare.values())
    assert caged["file"][:2] == bare["file"][:2]
    for name, outcome in caged.items():
        assert outcome == "ENOSYS" or outcome[3:] == bare[name][3:]


@pytest.mark.parametrize("preset", PRESETS)
def test_an_open_of_a_descriptor_itself_gives_the_same_results_as_uncaged(box, preset):
    need("openat2")
    bare, caged = play(box, "reopening", preset)
    assert caged == bare


def test_an_open_of_the_working_folder_itself_finds_the_runs_tmp(box):
    unnamed = ("openat", CWD, "", os.O_TMPFILE | os.O_RDWR | O_EMPTYPATH, 0o600)
    control = box.call(("chdir", "/tmp"), unnamed, caged=False)
    if control == "ENOENT":
        pytest.skip("this kernel has no O_EMPTYPATH")
    assert box.call(("chdir", "/tmp"), unnamed) == control == "ok"


def new(name, *arguments):
    return (NUMBERS[name], *arguments)


def opening2(path, flags=os.O_RDONLY, mode=0, resolve=0):
    return new("openat2", CWD, path, struct.pack("3Q", flags, mode, resolve), 24)


def changes(path):
    """By the new call's name, pairs of an older call and the same in the new one."""
    flags = [os.O_WRONLY, os.O_RDWR | os.O_APPEND, os.O_TRUNC, os.O_WRONLY | os.O_TRUNC]
    chmod = ("fchmodat", CWD, path, 0o777)
    return {
        "openat2": [(opening(path, flag), opening2(path, flag)) for flag in flags],
        "fchmodat2": [(chmod, new("fchmodat2", CWD, path, 0o777, 0))],
        "setxattrat": [
            (
                ("setxattr", path, "user.c", 0, 0, 0),
                new("setxattrat", CWD, path, 0, "user.c", bytes(16), 16),
            )
        ],
        "removexattrat": [
            (
                ("removexattr", path, "user.a"),
                new("removexattrat", CWD, path, 0, "user.b"),
            )
        ],
    }


def marked(path):
    write(path, "trusted")
    for name in "user.a", "user.b":
        os.setxattr(path, name, b"mark")
    return path


def assert_refused_alike(box, pairs, watched, **keywords):
    calls = [call for pair in pairs for call in pair]
    before = state(watched)
    outcomes = box.calls(*calls, **keywords)
    assert set(outcomes[::2]) <= DENIED
    # Where the warden refuses one and a read-only mount the other, the words differ.
    alike = ["EACCES" if outcome == "EROFS" else outcome for outcome in outcomes]
    assert alike[1::2] == alike[::2]
    assert state(watched) == before
    assert box.calls(*calls, caged=False) == ["ok"] * len(calls)


def barred_file(box, kind):
    """A file, and the keywords of a run that can write but cannot change that file."""
    inside, outside = str(box.workspace / "barred"), str(box.outside / "barred")
    path, rules = {
        "handoff": (box.workspace / ".envrc", {}),
        "protected": (inside, {"protect": [inside]}),
        "read-only": (outside, {"read": [outside]}),
        "hidden": (outside, {"read": [str(box.outside)], "hide": [outside]}),
        "ungranted": (outside, {}),
    }[kind]
    return marked(Path(path)), {"policy": {"fs": rules}}


@pytest.mark.parametrize("name", changes(""))
@pytest.mark.parametrize(
    "kind", ["handoff", "protected", "read-only", "hidden", "ungranted"]
)
def test_a_new_call_cannot_change_what_its_sibling_cannot(box, kind, name):
    need(name)
    path, keywords = barred_file(box, kind)
    assert_refused_alike(box, changes(path)[name], path, **keywords)


@pytest.mark.parametrize("name", changes(""))
@pytest.mark.parametrize("preset", ["agent-readonly", "minimal"])
def test_a_new_call_cannot_change_a_read_only_workspace(box, preset, name):
    need(name)
    path = marked(box.workspace / "file")
    keywords = {"preset": preset, "options": ["--read", box.workspace]}
    assert_refused_alike(box, changes(path)[name], path, **keywords)


@pytest.mark.parametrize("kind", ["hidden", "ungranted"])
def test_openat2_cannot_read_what_openat_cannot(box, kind):
    need("openat2")
    path, keywords = barred_file(box, kind)
    assert_refused_alike(box, [(opening(path), opening2(path))], path, **keywords)


@pytest.mark.parametrize("preset", PRESETS)
def test_openat2_cannot_read_a_secret_under_a_grant_of_the_home(box, preset):
    need("openat2")
    if not serves_openat2(box, preset):
        pytest.skip("under Yama this run has no warden, so every openat2 gives ENOSYS")
    path = box.home / ".ssh/id_ed25519"
    keywords = {"preset": preset, "options": ["--read", box.home]}
    assert box.call(opening2(box.home / "notes/todo.txt"), **keywords) == "ok"
    assert_refused_alike(box, [(opening(path), opening2(path))], path, **keywords)


@pytest.mark.parametrize("kind", ["hidden", "ungranted"])
def test_new_calls_see_no_more_attributes_than_their_siblings(box, kind):
    need("getxattrat")
    path, keywords = barred_file(box, kind)
    calls = [
        ("getxattr", path, "user.a", 0, 0),
        new("getxattrat", CWD, path, 0, "user.a", bytes(16), 16),
        ("listxattr", path, 0, 0),
        new("listxattrat", CWD, path, 0, 0, 0),
    ]
    outcomes = box.calls(*calls, **keywords)
    assert outcomes[1::2] == outcomes[::2]
    assert box.calls(*calls, caged=False) == ["ok"] * 4


@pytest.mark.parametrize("kind", ["protected", "read-only"])
@pytest.mark.parametrize("name", ["fchmodat2", "setxattrat", "removexattrat"])
def test_a_new_call_cannot_change_a_file_through_its_descriptor(box, kind, name):
    need(name)
    path, keywords = barred_file(box, kind)
    arguments = {
        "fchmodat2": [0o777, EMPTY_PATH],
        "setxattrat": [EMPTY_PATH, "user.c", bytes(16), 16],
        "removexattrat": [EMPTY_PATH, "user.a"],
    }
    calls = opening(path), new(name, Returned(0), "", *arguments[name])
    before = state(path)
    assert box.call(*calls, **keywords) in DENIED
    assert state(path) == before
    assert box.call(*calls, caged=False) == "ok"


@pytest.mark.parametrize(
    "path, resolve",
    [(".envrc", 0), ("link", BENEATH), ("/.envrc", IN_ROOT), ("../.envrc", IN_ROOT)],
)
def test_openat2_cannot_create_a_protected_name(box, path, resolve):
    need("openat2")
    (box.workspace / "link").symlink_to(".envrc")
    call = opening2(path, os.O_WRONLY | os.O_CREAT, 0o644, resolve)
    assert box.calls(creating(".envrc"), call) == ["EACCES"] * 2
    assert not (box.workspace / ".envrc").exists()
    assert box.call(call, caged=False) == "ok"
    assert (box.workspace / ".envrc").exists()


def calls_in_writable_folder(box, preset, *calls):
    keywords = {
        "agent-workspace": {},
        "agent-readonly": {
            "preset": preset,
            "through": ["sh", "-c", 'cd "$TMPDIR" && exec "$@"', "sh"],
        },
        "minimal": {"preset": preset, "options": ["--write", box.workspace]},
        "waived": {"options": ["--waive", "trust-handoff"]},
    }
    return box.calls(*calls, **keywords[preset])


def writes_only_its_own_mounts(box, preset):
    """There openat2 is not trapped: the tmp is nosuid, and goes with the run."""
    return box.host == HOSTS["t1"] and preset == "agent-readonly"


@pytest.mark.parametrize("preset", [*PRESETS, "waived"])
@pytest.mark.parametrize("bit", [stat.S_ISUID, stat.S_ISGID], ids=["setuid", "setgid"])
def test_a_new_call_cannot_make_a_setid_file(box, preset, bit):
    need("fchmodat2")
    mode, create = 0o755 | bit, os.O_WRONLY | os.O_CREAT
    unnamed = os.O_TMPFILE | os.O_RDWR
    calls = [
        creating("file"),
        ("openat", CWD, "old", create, mode),
        opening2("new", create, mode),
        ("openat", CWD, ".", unnamed, mode),
        opening2(".", unnamed, mode),
        ("fchmodat", CWD, "file", mode),
        new("fchmodat2", CWD, "file", mode, 0),
        ("fchmod", Returned(0), mode),
        new("fchmodat2", Returned(0), "", mode, EMPTY_PATH),
        opening("new"),
    ]
    expected = ["ok", *["EPERM"] * 8, "ENOENT"]
    if writes_only_its_own_mounts(box, preset):
        expected[2] = expected[4] = expected[9] = "ok"
    assert calls_in_writable_folder(box, preset, *calls) == expected
    assert box.calls(*calls, caged=False) == ["ok"] * len(calls)


@pytest.mark.parametrize("preset", [*PRESETS, "waived"])
def test_openat2_refuses_access_mode_3_as_openat_does(box, preset):
    need("openat2")
    calls = creating("file"), opening("file", 3), opening2("file", 3)
    last = "ok" if writes_only_its_own_mounts(box, preset) else "EACCES"
    assert calls_in_writable_folder(box, preset, *calls) == ["ok", "EACCES", last]
    assert box.calls(*calls, caged=False) == ["ok"] * 3


@pytest.mark.parametrize("kind", ["handoff", "protected", "pattern"])
def test_an_open_of_a_descriptor_itself_gains_no_right(box, kind):
    flags = [os.O_WRONLY, os.O_RDWR | os.O_CREAT, os.O_TRUNC]
    if kind == "pattern":
        path = write(box.workspace / ".env", "secret")
        keywords = {"options": ["--hide", "**/.env"]}
        flags.append(os.O_RDONLY)
    else:
        path, keywords = barred_file(box, kind)
    calls = [opening(path, os.O_PATH)]
    calls += [("openat", Returned(0), "", flag | O_EMPTYPATH, 0) for flag in flags]
    before = state(path)
    held, *outcomes = box.calls(*calls, **keywords)
    assert state(path) == before
    control = box.calls(*calls, caged=False)
    if control[1] == "ENOENT":
        pytest.skip("this kernel has no O_EMPTYPATH")
    assert set(control) == {"ok"} and held == "ok"
    assert set(outcomes) <= {"EACCES", "EROFS"}
