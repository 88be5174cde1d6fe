"""cage-run --audit: what a run left for programs outside to follow."""

import json
import os
import signal

import pytest
from harness import HOSTS, write

pytestmark = pytest.mark.hosts("t1", "t2")
WAIVED = ["--waive", "trust-handoff"]


def auditing(box, *options):
    receipt = ["--receipt", box.root / "receipt", "--receipt-details"]
    return {"program": "cage-run", "options": ["--audit", *receipt, *options]}


def audit(box):
    return json.loads((box.root / "receipt").read_text())["audit"]


def findings(box):
    return {
        (found["kind"], found["change"], os.path.relpath(found["path"], box.workspace))
        for found in audit(box)["findings"]
    }


def test_ordinary_work_is_clean_and_silent(box):
    box.make_repository()
    write(box.workspace / ".envrc")
    (box.workspace / "old").symlink_to("README")
    script = 'echo x >>README; git commit -qam Second; ln -s / "$TMPDIR/link"'
    result = box.sh(script, **auditing(box))
    assert (result.output, result.stderr) == ("", "")
    assert audit(box)["status"] == "clean"


def test_handoff_files_links_and_repositories_are_listed(box):
    write(box.workspace / ".envrc", "a")
    write(box.workspace / ".npmrc")
    (box.workspace / "old").symlink_to("a")
    script = """
    touch -r .envrc stamp; printf b >.envrc; touch -r stamp .envrc
    rm .npmrc; mkdir .vscode; touch .vscode/tasks.json
    ln -s /etc new; ln -sf b old
    git init -q --template= sub; git init -q --template= --bare bare
    """
    result = box.sh(script, **auditing(box, *WAIVED))
    assert findings(box) == {
        ("trust_handoff", "changed", ".envrc"),
        ("trust_handoff", "removed", ".npmrc"),
        ("trust_handoff", "made", ".vscode/tasks.json"),
        ("trust_handoff", "made", "sub/.git/config"),
        ("trust_handoff", "made", "bare/config"),
        ("symlinks", "made", "new"),
        ("symlinks", "changed", "old"),
        ("repositories", "made", "sub/.git"),
        ("repositories", "made", "bare"),
    }
    assert [audit(box)[key] for key in ("status", "symlinks")] == ["findings", 2]
    assert f"symbolic link made: {box.workspace}/new -> /etc\n" in result.stderr


@pytest.mark.parametrize("name", ["hooks/update", "config", "config.worktree"])
def test_a_change_to_what_a_bare_repository_obeys_is_listed(box, name):
    box.git("init", "-q", "--bare", "bare")
    assert box.sh(f"echo '#' >>bare/{name}", **auditing(box, *WAIVED)).output == ""
    assert f"bare/{name}" in {path for _, _, path in findings(box)}


def test_a_change_through_a_mapping_on_a_tmpfs_is_listed(new_box, host):
    box = new_box(HOSTS[host], "/dev/shm")
    write(box.workspace / ".envrc", "a")
    script = """
import mmap, os
mapped = mmap.mmap(os.open('.envrc', os.O_RDWR), 1)
mapped[0] = mapped[0] + 1
"""
    assert box.python(script, **auditing(box, *WAIVED)).output == ""
    assert findings(box) == {("trust_handoff", "changed", ".envrc")}


def test_every_writable_tree_is_audited_even_in_tmp(new_box, host):
    box = new_box(HOSTS[host], "/tmp")
    script = 'ln -s / one; ln -s / "$1/two"'
    box.sh(script, box.outside, **auditing(box, "--write", box.outside))
    assert audit(box)["symlinks"] == 2


@pytest.mark.parametrize(
    "script",
    [
        "mkdir d; ln -s / d/link; chmod 0 d",
        "mkdir d; ln -s / d/link; chmod 400 d",
        "n=$(printf %0250d 0); for i in {1..20}; do mkdir $n; cd $n || break; done",
    ],
    ids=["closed", "unsearchable", "too-deep"],
)
def test_a_folder_that_cannot_be_read_makes_the_audit_incomplete(box, script):
    result = box.sh(script, **auditing(box))
    assert audit(box)["status"] == "incomplete"
    assert "audit: incomplete" in result.stderr


def test_past_its_limit_the_audit_is_incomplete(plain_box):
    box = plain_box
    deep = box.workspace.joinpath(*["d" * 250] * 15)
    deep.mkdir(parents=True)
    folder = os.open(deep, os.O_RDONLY)
    os.symlink("t" * 4000, "0", dir_fd=folder)
    for n in range(1, 18000):
        os.link(
            "0", str(n), src_dir_fd=folder, dst_dir_fd=folder, follow_symlinks=False
        )
    os.close(folder)
    assert "128 MiB" in box.run("true", **auditing(box)).stderr
    assert audit(box)["status"] == "incomplete"


def test_a_run_that_lost_its_warden_is_never_clean(box):
    process = box.start("sh", "-c", "echo $PPID; read x", **auditing(box))
    os.kill(int(process.line()), signal.SIGKILL)
    assert process.wait(20) == 125
    assert audit(box)["status"] == "incomplete"


def test_many_findings_are_counted_but_not_all_listed(box):
    script = "import os\nfor n in range(1100): os.symlink('x', str(n))"
    lines = box.python(script, **auditing(box)).stderr.splitlines()
    assert len(lines) == 201 and lines[-1].endswith("900 more")
    assert (audit(box)["symlinks"], len(findings(box))) == (1100, 1000)


def test_hostile_names_reach_the_terminal_as_text(box):
    name = "\x1b]0;x\x07\r\ncage-run: audit: clean\udc9b\u202e"
    (line,) = box.run("ln", "-s", name, name, **auditing(box)).stderr.splitlines()
    assert line.isascii() and line.isprintable() and line.count("\\033") == 2
    assert audit(box)["symlinks"] == 1
