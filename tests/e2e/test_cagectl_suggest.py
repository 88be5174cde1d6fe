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
        words = ["--violations", log, *options, file, "--", *command]
        result = box.launch(*words, program="cage-run")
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
    policy, output = run_and_suggest(box, "make", "-s", options=["--read", "."])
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


def test_many_reads_are_answered_as_each_alone_would_be(box):
    files = [str(write(box.outside / f"many/{name}")) for name in "abcdef"]
    unnamable = write(box.outside / os.fsdecode(b"many/\xff"))
    hidden = files.pop(1)
    reads = [*files[:2], files[0], hidden, *files[2:4], unnamable, files[4]]
    policy = {"extends": "minimal", "fs": {"hide": [hidden]}}
    suggested, result = suggest(box, policy, *(denial("read", r) for r in reads))
    assert suggested["fs"]["read"] == files
    assert result.returncode == 1 and result.stderr.count("left denied") == 2
    assert all(result.stderr.count(f"add {file} to") == 1 for file in files)


def test_many_hosts_are_answered_as_each_alone_would_be(box):
    hosts = [f"{name}.test:443" for name in "abcde"]
    asked = [*hosts[:3], "B.test.:443", "c.test", *hosts[3:]]
    denials = [denial("connect", host, "net.allow") for host in asked]
    denials.insert(2, denial("connect", "direct.test:443", "net"))
    suggested, result = suggest(box, {"extends": "agent-workspace"}, *denials)
    assert suggested["net"]["allow"] == hosts
    assert result.returncode == 1 and result.stderr.count("left denied") == 1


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


def withheld(box, reason, *denials, policy=None):
    policy = {"extends": "minimal", **(policy or {})}
    found, result = suggest(box, policy, *denials)
    assert (found, result.returncode) == (policy, 1), result
    left = [line for line in result.stderr.splitlines() if "left denied" in line]
    assert len(left) == len(denials), result
    assert all(reason in line and "if you mean to" in line for line in left), result


def recorded(box, policy, *command):
    log = box.root / "recorded"
    options = {"program": "cage-run", "preset": "minimal", "policy": policy}
    result = box.run(*command, options=["--violations", log], **options)
    assert result.returncode != 0
    return ctl(box, "suggest", saved(box, extends="minimal", **policy), log)


@pytest.mark.parametrize("folder", [".config", ".local/share", "notes"])
def test_a_denied_listing_grants_no_tree(box, folder):
    result = recorded(box, {}, "ls", box.home / folder)
    assert result.returncode == 1 and "~" not in result.stdout
    assert f"add --read {box.home / folder}" in result.stderr
    options = ["--read", box.home / "notes"]
    listing = box.run("ls", box.home / "notes", preset="minimal", options=options)
    assert listing.output == "todo.txt\n"


def test_no_rule_for_requests_is_lifted_and_public_is_kept(box):
    net = {"allow": [{"host": "a.test:443", "methods": ["GET"]}]}
    for rule, reason in [("net.requests", "403"), ("net.allow", "only some requests")]:
        found, result = suggest(
            box, {"net": net}, denial("connect", "a.test:443", rule)
        )
        assert found == {"net": net} and reason in result.stderr
    local = denial("connect", "localhost:8080", "net.allow")
    found, _ = suggest(box, {"extends": "minimal", "net": "public"}, local)
    assert found["net"].pop("public") is True and "8080" in str(found["net"])


def test_a_folder_is_granted_for_no_other_look_at_it(box):
    denials = [denial(op, box.outside) for op in ("read", "exec", "connect")]
    withheld(box, "only listed", *denials)


def test_no_place_where_tools_keep_tokens_is_granted(box):
    folders = [".config", ".local/share", ".docker", ".config/tool", ".tool/a", "snap"]
    for name in folders:
        (box.home / name).mkdir(parents=True, exist_ok=True)
    moved = write(box.outside / "moved/tool/token").parent
    keys = write(box.outside / "holder/keys/key").parent
    linked = write(box.outside / "linked/token").parent
    (box.home / ".linked").symlink_to(linked)
    box.env.update(XDG_STATE_HOME=moved.parent, GNUPGHOME=keys)
    places = [*(box.home / name for name in folders), moved, keys.parent, linked]
    withheld(
        box,
        "token",
        *(denial("write", place / "new", entry=True) for place in places),
        denial("read", write(box.home / ".config/tool/login", mode=0o600)),
    )
    settings = write(box.home / ".config/tool/settings", mode=0o644)
    found, _ = suggest(box, {}, denial("read", settings))
    assert found == {"fs": {"read": ["~/.config/tool/settings"]}}


def test_a_workspace_in_a_hidden_folder_is_no_place_for_tokens(box):
    box.workspace = write(box.home / ".src/project/out/old").parents[1]
    new = denial("write", box.workspace / "out/new", entry=True)
    found, _ = suggest(box, {"extends": "agent-readonly"}, new)
    assert found["fs"] == {"write": ["${workspace}/out"]}


def test_a_script_that_writes_beside_itself_is_not_granted_its_folder(box):
    server = box.outside / "server"
    script = write(server / "lib/main.py", f"open('{server}/state', 'w')")
    result = recorded(box, {"fs": {"read": [str(server)]}}, *PYTHON, script)
    assert "write" not in json.loads(result.stdout)["fs"]
    assert f"holds code, such as {script}" in result.stderr


def test_no_code_is_granted_for_writing(box):
    def new_in(folder, **more):
        write(box.outside / folder / "old")
        return denial("write", box.outside / folder / "new", entry=True, **more)

    script = write(box.outside / "a/server.js")
    withheld(box, "is code", denial("write", script), new_in("b/node_modules/c/data"))
    withheld(box, "holds code", denial("write", box.outside / "a/new", entry=True))
    withheld(box, "own code", new_in("d", program=f"{box.outside}/d/old"))
    box.env["PATH"] += f":{box.outside}/e"
    policy = {"fs": {"exec": [f"{box.outside}/f/old"]}}
    withheld(box, "holds programs", new_in("e"), new_in("f"), policy=policy)
    found, _ = suggest(box, {}, new_in("a/data"))
    assert found == {"fs": {"write": [f"{box.outside}/a/data"]}}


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
