"""--violations: what is listed, its bounds, and that watching grants nothing."""

import codecs
import json
import os
import signal

import pytest
from harness import (
    AT_FDCWD,
    DENIED,
    LINGER,
    creating,
    opening,
    scratch_folder,
    wait_until,
    write,
)
from mocks import Mocks, allowing
from test_lifetime import living

pytestmark = pytest.mark.hosts("t1", "t2")
FLOOD = """
import os, sys
for n in range(int(sys.argv[2])):
    try: os.mkdir(f"{sys.argv[1]}/{n}")
    except OSError: pass
"""


def watching(box, *options, program="cage-run"):
    options = ["--violations", box.root / "denials", *options]
    return {"program": program, "options": options}


def record(box):
    """The denials and the summary."""
    *denials, summary = map(json.loads, (box.root / "denials").read_text().splitlines())
    assert summary["op"] == "summary"
    return denials, summary


def listed(box):
    return {(line["op"], line["target"], line["rule"]) for line in record(box)[0]}


@pytest.mark.parametrize("program", ["cage-exec", "cage-exec-session", "cage-run"])
def test_every_launcher_lists_a_denial_and_counts_its_repeats(box, program):
    target = box.outside / "file"
    script = 'echo $$; exec cat "$1" "$1" "$1"'
    result = box.sh(script, target, **watching(box, program=program))
    wait_until(lambda: "summary" in (box.root / "denials").read_text())
    denials, summary = record(box)
    (line,) = [line for line in denials if line["target"] == str(target)]
    assert (line["op"], line["rule"], line["count"]) == ("read", "not-granted", 3)
    assert line["pid"] == int(result.stdout) and line["program"].endswith("/cat")
    assert summary["complete"]
    assert summary["total"] == sum(line["count"] for line in denials)


def test_denials_of_files_signals_and_calls_name_their_rules(box):
    key, tool = box.home / ".ssh/id_ed25519", write(box.outside / "tool", "", 0o755)
    other = box.spawn("cat")
    calls = [opening(key), creating(box.outside / "new"), creating(".envrc")]
    calls += [("execve", tool, 0, 0), ("kill", other.pid, signal.SIGCONT)]
    calls += [("bpf", 0, 0, 0), ("socket", 2, 1, 0)]
    assert set(box.calls(*calls, **watching(box))) <= DENIED
    assert listed(box) >= {
        ("read", str(key), "secrets"),
        ("write", str(box.outside / "new"), "not-granted"),
        ("write", str(box.workspace / ".envrc"), "trust-handoff"),
        ("exec", str(tool), "not-granted"),
        ("signal", str(other.pid), "process-access"),
        ("syscall", "bpf", "kernel-surface"),
        ("connect", "socket", "net"),
    }


def test_what_is_allowed_or_merely_missing_is_not_listed(box):
    calls = [creating("new"), opening("new"), opening(box.outside / "missing")]
    assert box.calls(*calls, **watching(box)) == ["ok", "ok", "ENOENT"]
    assert not [line for line in listed(box) if str(box.root) in line[1]]


def test_a_command_that_may_not_start_is_listed(box):
    tool = write(box.outside / "tool", "", 0o755)
    box.attempt(tool, **watching(box)).refusal("not-executable", 126)
    assert listed(box) == {("exec", str(tool), "not-granted")}


def test_a_refusal_by_the_proxy_is_listed(box):
    site = write(box.outside / "site/page", "served").parent
    with Mocks() as mocks:
        allowed, other = mocks.web(site), mocks.web(site)
        script = 'curl -sf --noproxy "" "$1/page"; ! curl -sf --noproxy "" "$2/page"'
        keywords = watching(box, *allowing(allowed))
        assert box.sh(script, allowed.url, other.url, **keywords).output == "served"
    refused = {line for line in listed(box) if line[2] == "net.allow"}
    assert refused == {("connect", other.target, "net.allow")}
    assert other.connections == 0


def test_any_bytes_in_a_target_give_plain_json_that_gives_them_back(box):
    name = bytes(byte for byte in range(1, 256) if byte != ord("/"))
    targets = {bytes(box.outside) + b"/" + end for end in (name, b"\\033")}
    assert set(box.calls(*map(creating, targets), **watching(box))) <= DENIED
    assert set((box.root / "denials").read_bytes()) <= {10, *range(32, 127)}
    texts = [target for op, target, _ in listed(box) if op == "write"]
    assert all(text.isascii() and text.isprintable() for text in texts)
    assert {codecs.escape_decode(text)[0] for text in texts} == targets


@pytest.mark.parametrize("name, count", [("a", 10100), ("\x01" * 250, 3500)], ids="ab")
def test_a_flood_of_denials_is_bounded_and_says_so(box, name, count):
    (box.outside / name).mkdir()
    assert box.python(FLOOD, box.outside / name, count, **watching(box)).output == ""
    denials, summary = record(box)
    assert len(denials) <= 10000
    assert (box.root / "denials").stat().st_size < (4 << 20) + 1024
    assert summary["truncated"] and not summary["complete"]
    assert summary["by_op"]["write"] == count


def test_a_pipe_that_nobody_reads_does_not_stall_the_run(box):
    reader, writer = os.pipe()
    options = ["--violations", f"/dev/fd/{writer}", "--receipt", "receipt"]
    keywords = {"program": "cage-run", "options": options, "pass_fds": [writer]}
    result = box.python(FLOOD, box.outside, 1000, timeout=20, **keywords)
    os.close(writer)
    with open(reader) as pipe:
        assert len([json.loads(line) for line in pipe]) > 10
    summary = json.loads((box.workspace / "receipt").read_text())["violations"]
    assert result.returncode == 0 and summary["truncated"] and not summary["complete"]


def test_denials_go_to_a_descriptor_that_the_command_lacks(box):
    with open(box.root / "denials", "w") as file:
        fd = file.fileno()
        calls = [("write", fd, b"forged", 6), creating(".envrc"), creating(".envrc")]
        keywords = {"options": ["--violations", f"/dev/fd/{fd}"], "pass_fds": [fd]}
        assert box.calls(*calls, program="cage-run", **keywords)[0] == "EBADF"
    assert ("write", str(box.workspace / ".envrc"), "trust-handoff") in listed(box)
    assert record(box)[1]["by_op"]["write"] == 2


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_in_the_records_place_is_refused(box, link):
    link(box.outside / "file", box.root / "denials")
    box.attempt("true", **watching(box)).refusal("usage")
    assert (box.outside / "file").read_text() == "outside"


@pytest.mark.isolated
def test_a_run_that_is_still_ending_does_not_write_to_the_next_ones_record(box):
    before, target = living(), box.outside / "new"
    assert box.sh(LINGER, **watching(box, program="cage-exec")).output == ""
    assert box.run("mkdir", target, **watching(box)).caged
    denials, summary = record(box)
    assert str(target) in [denial["target"] for denial in denials]
    wait_until(lambda: living() <= before)
    assert record(box) == (denials, summary)


@pytest.mark.parametrize("program", ["cage-exec", "cage-exec-session", "cage-run"])
def test_every_launcher_denies_second_names(box, program):
    os.link(box.home / ".ssh/id_ed25519", box.workspace / "key")
    os.link(box.outside / "file", box.workspace / "plain")
    calls = opening("key"), opening("plain")
    assert box.calls(*calls, program=program) == ["EACCES", "ok"]


def test_without_a_listener_the_record_claims_no_coverage(box):
    keywords = watching(box, "--no-notify")
    outcome = box.call(opening(box.outside / "file"), preset="minimal", **keywords)
    denials, summary = record(box)
    assert outcome in DENIED and not denials
    assert summary["coverage"] == [] and not summary["complete"]


@pytest.mark.hosts("t1", "t2", "abi2", "t1-abi2", "docker")
@pytest.mark.parametrize("preset", ["minimal", "agent-readonly", "agent-workspace"])
def test_watching_grants_nothing(box, preset):
    file, notes = box.outside / "file", box.home / "notes/todo.txt"
    calls = [opening(box.home / ".netrc"), opening(notes, os.O_WRONLY)]
    calls += [opening(notes, os.O_TRUNC), ("truncate", notes, 0), opening(file)]
    calls += [("fchmodat", AT_FDCWD, notes, 0), ("unlinkat", AT_FDCWD, notes, 0)]
    calls += [("utimensat", AT_FDCWD, notes, 0, 0), creating(".envrc")]
    calls += [("kill", box.spawn("cat").pid, signal.SIGCONT), ("socket", 2, 1, 0)]
    calls += [("unshare", 0x10000000), opening(f"/proc/{os.getpid()}/cmdline")]
    keywords = watching(box, "--read", notes.parent)
    control, *outcomes = box.calls(opening(notes), *calls, preset=preset, **keywords)
    assert control == "ok" and set(outcomes) <= DENIED
    assert notes.read_text() == "notes"


@pytest.mark.hosts("t1")
def test_a_write_through_a_link_in_the_hosts_tmp_is_listed(box):
    with scratch_folder("/tmp") as folder:
        (folder / "link").symlink_to(box.outside)
        box.sh('mkdir "$1/folder" || echo >"$1/file"', folder / "link", **watching(box))
    for name in "file", "folder":
        assert ("write", str(box.outside / name), "not-granted") in listed(box)
