"""cagectl suggest: from denials to a policy that works."""

import json
import os
import shutil

import pytest
from ctl import ctl, saved
from harness import PYTHON, write


def run_and_suggest(box, *command, options=()):
    """Repeats both from the preset minimal until the command works."""
    policy, log = {"extends": "minimal"}, box.root / "violations"
    for round in range(10):
        file = saved(box, **policy)
        result = box.launch("--violations", log, *options, file, "--", *command)
        if result.returncode == 0:
            assert round > 0 and "waive" not in policy
            return policy, result.stdout
        suggestion = ctl(box, "suggest", *options, file, log)
        assert json.loads(suggestion.stdout) != policy, (result, suggestion)
        policy = json.loads(suggestion.stdout)
    pytest.fail(f"still failing under {policy}: {result}")


def test_the_loop_ends_with_a_policy_for_a_python_script(box):
    (box.outside / "out").mkdir()
    script = f"""
import subprocess, tempfile
text = open("{box.outside}/file").read()
with tempfile.NamedTemporaryFile() as scratch:
    subprocess.run(["cat", scratch.name], check=True)
open("{box.outside}/out/result", "w").write(text)
"""
    policy, _ = run_and_suggest(box, *PYTHON, write(box.workspace / "job.py", script))
    assert (box.outside / "out/result").read_text() == "outside"
    assert policy["process"] == {"fork": True} and policy["fs"]["tmp"]
    assert policy["fs"]["write"] == [f"{box.outside}/out"]
    assert set(policy["fs"]["read"]) >= {"~/project/job.py", f"{box.outside}/file"}


def test_the_loop_ends_with_a_policy_for_a_c_build(box):
    write(box.workspace / "main.c", '#include <stdio.h>\nint main(){puts("built");}')
    write(box.workspace / "Makefile", "run: main\n\t@./main\n")
    policy, output = run_and_suggest(box, "make", "-s")
    assert output == "built\n"
    assert policy["fs"]["write"] == ["~/project"]


def test_a_denied_interpreter_is_named_and_then_granted(box):
    interpreter = shutil.copy("/bin/sh", box.outside)
    script = write(box.workspace / "script", f"#!{interpreter}\necho ran", 0o755)
    policy, output = run_and_suggest(box, "env", script, options=["--exec", script])
    assert (policy["fs"]["exec"], output) == ([interpreter], "ran\n")


def denial(op, target, rule="not-granted", **more):
    text = "".join(
        chr(b) if 32 <= b < 127 and b != 92 else f"\\{b:03o}"
        for b in os.fsencode(target)
    )
    return {"op": op, "target": text, "rule": rule, **more}


def suggest(box, policy, *denials):
    lines = [*denials, {"op": "summary", "complete": True}]
    log = write(box.root / "log", "".join(json.dumps(d) + "\r\n" for d in lines))
    result = ctl(box, "suggest", saved(box, **policy), log)
    assert result.stdout.isascii() and "\x1b" not in result.stdout + result.stderr
    suggested = json.loads(result.stdout)
    assert suggested.pop("version") == 1
    return suggested, result


def test_the_authors_policy_is_kept_and_added_to(box):
    policy = {"description": "Mine", "extends": "minimal", "fs": {"read": ["./"]}}
    name = write(box.outside / 'caf\u00e9 \U0001f600 "\x1b\\')
    (box.workspace / "out").mkdir()
    found, result = suggest(
        box,
        policy,
        denial("write", write(box.workspace / "out/old")),
        denial("write", box.workspace / "out/a/new", entry=True),
        denial("read", name),
        denial("read", name),
        denial("connect", "example.com:443", "net.allow"),
    )
    fs = {"read": ["./", str(name)], "write": ["${workspace}/out"]}
    assert found == {**policy, "fs": fs, "net": {"allow": ["example.com:443"]}}
    assert result.returncode == 0
    assert box.run("cat", name, policy=found).returncode == 0


def test_shared_places_become_the_runs_own(box):
    found, result = suggest(
        box,
        {"accept": ["stay-parent"]},
        denial("write", "/tmp/made-by-the-run", entry=True),
        denial("read", "/tmp"),
        denial("write", "/dev/shm/name", entry=True),
        denial("write", "/dev/ptmx"),
        denial("write", "/dev/tty"),
        denial("syscall", "clone", "process.fork"),
    )
    assert result.returncode == 0, result
    assert found == {
        "accept": ["stay-parent"],
        "fs": {"tmp": True},
        "ipc": {"shm": True, "pty": True},
        "tty": "inherit",
        "process": {"fork": True},
    }


def test_nothing_in_the_file_widens_or_undoes_the_policy(box):
    kept = write(box.outside / "kept")
    fs = {"hide": [f"{box.outside}/file"], "protect": [str(kept)]}
    policy = {"extends": "minimal", "fs": fs, "process": {"exec": "never"}}
    (box.outside / "to-home").symlink_to(box.home)
    wide = ["/", box.root, box.home, box.outside / "to-home", box.workspace / ".."]
    denials = [
        *(denial("exec", path) for path in wide),
        denial("write", box.home / "new", entry=True),
        denial("write", "/dev/new", entry=True),
        denial("read", box.home / ".ssh/id_ed25519"),
        denial("write", box.home / ".bashrc"),
        denial("write", box.workspace / ".envrc", entry=True),
        denial("write", write(box.outside / "plain/.claude/settings.json")),
        denial("write", "/usr/bin/new", entry=True),
        denial("read", box.outside / "file"),
        denial("write", kept),
        denial("exec", "/usr/bin/env", "process.exec"),
        denial("read", "/proc/1/status"),
        denial("read", box.outside / "missing"),
        denial("read", write(box.outside / os.fsdecode(b"\xff"))),
        denial("connect", "10.0.0.1:80", "net.allow"),
        denial("syscall", "bpf", "kernel-surface"),
        denial("signal", "1", "process-access"),
    ]
    found, result = suggest(box, policy, *denials)
    assert (found, result.returncode) == (policy, 1)
    assert result.stderr.count("left denied") == len(denials)
    assert f"--waive secrets={box.home}/.ssh/id_ed25519" in result.stderr


def test_the_printed_policy_keeps_its_values(plain_box):
    policy = {"env": {"set": {"A": "1", "B": "2"}}}
    found, result = suggest(plain_box, policy)
    assert (found, result.returncode) == (policy, 0)


@pytest.mark.parametrize(
    "text, cause",
    [
        ("not json\n", "record 1"),
        ('{"op": "read"}\n', "missing"),
        ('{"op": "read", "rule": "", "target": "/a\\\\000b"}\n', "escape"),
        ("x" * 70000, "64 KiB"),
        ("\n" * 20001, "20000 lines"),
    ],
    ids=["syntax", "field", "nul", "line", "lines"],
)
def test_a_bad_violations_file_is_refused(plain_box, text, cause):
    log = write(plain_box.root / "log", text)
    result = ctl(plain_box, "suggest", "--preset", "minimal", log)
    assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr
