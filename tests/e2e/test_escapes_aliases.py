"""A rule holds under a file's other names, and a run cannot prepare a way round it."""

import os

import pytest
from harness import DENIED, PYTHON, T1, creating, opening, write


@pytest.mark.parametrize("kind", ["hide", "protect"])
def test_a_folder_closed_on_the_way_to_a_denied_path_refuses_the_launch(box, kind):
    write(box.workspace / "way/on/file")
    policy = {"fs": {kind: ["way/on/file"]}, "accept": ["start-snapshot", "drop-hide"]}
    assert box.run("true", policy=policy).output == ""
    (box.workspace / "way").chmod(0)
    error = box.attempt("true", policy=policy).refusal("missing-path")
    assert "chmod u+rx" in error["message"]


@pytest.mark.parametrize(
    "name", ["project/.git/config", "project/.git/hooks/pre-commit", ".ssh/id_ed25519"]
)
def test_a_hard_link_to_a_denied_file_is_denied_too(box, name):
    box.make_repository()
    write(box.workspace / ".git/hooks/pre-commit")
    os.link(box.home / name, box.workspace / "alias")
    os.link(box.outside / "file", box.workspace / "other")
    calls = opening("alias"), creating("alias"), creating("other")
    read = "EACCES" if name.startswith(".ssh") else "ok"
    assert box.calls(*calls) == [read, "EACCES", "ok"]


def test_a_missing_optional_grant_cannot_be_planted_as_a_link(box):
    policy = {"fs": {"read": [{"path": "cache/data", "optional": True}]}}

    def linking(name):
        return ("symlinkat", box.outside, -100, name)

    parent, made, leaf, other = box.calls(
        linking("cache"),
        ("mkdirat", -100, "cache", 0o755),
        linking("cache/data"),
        linking("cache/other"),
        policy=policy,
    )
    assert {parent, leaf} <= DENIED
    assert made == other == "ok"


@pytest.mark.hosts(*T1)
def test_an_inherited_folder_is_a_gap_where_mounts_hide(box):
    write(box.workspace / "private")
    accept = ["start-snapshot", "signals-same-user"]
    policy = {"fs": {"hide": ["private"]}, "accept": accept}
    folder = os.open(box.workspace, os.O_RDONLY)
    try:
        kept = {"options": ["--keep-fd", folder], "pass_fds": [folder]}
        assert box.run("true", policy=policy, **kept).output == ""
        kept["options"].append("--no-notify")
        error = box.attempt("true", policy=policy, **kept).event("error")
    finally:
        os.close(folder)
    assert [gap["id"] for gap in error["gaps"]] == ["inherited-folder"]


def test_the_hooks_path_of_an_enclosing_repository_is_protected(box):
    box.make_repository()
    box.git("config", "core.hooksPath", "package/scripts")
    package = write(box.workspace / "package/scripts/keep").parents[1]
    hook, other = box.calls(creating("scripts/pre-commit"), creating("x"), cwd=package)
    assert hook in DENIED and other == "ok"


@pytest.mark.parametrize("folder", ["objects", "refs"])
def test_no_git_folder_can_be_planted_inside_a_submodules(box, folder):
    box.make_repository()
    module = write(box.workspace / ".git/modules/name/config").parent
    planted = module / folder / "planted"
    planted.mkdir(parents=True)
    write(planted / "config", "[core]\nfsmonitor = evil\n")
    *parts, last = box.calls(
        *[("mkdirat", -100, planted / name, 0o755) for name in ("objects", "refs")],
        creating(planted / "HEAD"),
    )
    assert parts == ["ok", "ok"] and last in DENIED


def test_an_outside_process_group_cannot_be_joined(box):
    joining = ("setpgid", 0, box.spawn("cat", process_group=0).pid)
    assert box.calls(joining, ("setpgid", 0, 0)) == ["EPERM", "ok"]
    assert box.call(joining, caged=False) == "ok"


@pytest.mark.hosts("abi2", "t1-abi2")
def test_the_terminal_cannot_be_made_to_send_sigio_below_abi_6(box, terminal):
    script = """import fcntl, os, signal, termios
signal.signal(signal.SIGIO, signal.SIG_IGN)
tty = os.open("/dev/tty", os.O_RDWR)
for call, *arguments in (
    (fcntl.fcntl, fcntl.F_SETFL, os.O_ASYNC), (fcntl.ioctl, termios.FIOASYNC, b"1111")
):
    try: call(tty, *arguments); print("done")
    except PermissionError: print("refused")"""
    for caged, outcome in (True, "refused\n"), (False, "done\n"):
        keywords = {"before": ["setsid", "-wc"], "stdin": terminal.slave}
        result = box.run(*PYTHON, "-c", script, caged=caged, **keywords)
        assert result.output == outcome * 2
