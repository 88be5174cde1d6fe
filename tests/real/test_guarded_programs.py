"""Real tools that lean on the write guard, or on the warden being out of sight."""

import io
import tarfile

from harness import write


def test_git_stashes_rebases_and_collects_garbage(box):
    box.make_repository()
    result = box.sh(
        """git switch -qc topic; echo a >a; git add -A; git commit -qm Topic
        git switch -q main; echo b >b; git add -A; git commit -qm Main
        echo changed >README; echo c >c; git stash -qu
        git switch -q topic; git rebase -q main; git gc -q --prune=now
        git stash pop -q; git status --porcelain"""
    )
    assert (result.output, result.stderr) == (" M README\n?? c\n", "")
    assert box.git("log", "--format=%s") == "Topic\nMain\nFirst\n"
    assert box.git("fsck", "--strict", "--no-dangling") == ""


def test_git_add_sees_only_the_users_files_during_a_run_and_after_sigkill(box):
    box.make_repository()
    process = box.start("sh", "-c", "echo >new; git add -A; echo ready; read x")
    assert process.line() == "ready"
    assert box.git("status", "--porcelain", "--ignored") == "A  new\n"
    process.kill()
    process.finish()
    box.git("add", "-A")
    assert box.git("status", "--porcelain", "--ignored") == "A  new\n"


def test_npm_installs_and_removes_a_package_that_holds_protected_names(box, need):
    need("npm")
    box.make_repository()
    files = {
        "package.json": b'{"name": "dep", "version": "1.0.0"}',
        ".vscode/settings.json": b"{}",
        ".npmrc": b"fund=false\n",
    }
    with tarfile.open(box.workspace / "dep.tgz", "w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    write(box.workspace / "package.json", "{}")
    npm = ["npm", "--silent", "--offline", "--no-audit"]
    assert box.run(*npm, "install", "./dep.tgz").output == ""
    installed = box.workspace / "node_modules/dep"
    assert {name: (installed / name).read_bytes() for name in files} == files
    assert box.run(*npm, "uninstall", "dep").output == ""
    assert not installed.exists()


def test_parallel_make_builds_through_a_protected_makefile(box):
    rules = "all: $(addsuffix .out,$(shell seq 40))\n\t@cat $^ | wc -l\n"
    rules += "%.out:\n\t@echo $* >$@.new && mv $@.new $@\n"
    write(box.workspace / "Makefile", rules)
    result = box.run("make", "-j8", policy={"fs": {"protect": ["Makefile"]}})
    assert (result.output, result.stderr) == ("40\n", "")


TRACED = ["sh", "-c", "mkdir made; echo done"]


def test_strace_follows_children_inside_the_cage(box, need):
    need("strace")
    assert box.run("strace", "-f", "-o", "trace", *TRACED).output == "done\n"
    assert '"made", 0777' in (box.workspace / "trace").read_text()


def test_strace_follows_a_launch_from_outside_to_its_end(box, need):
    need("strace")
    trace = box.root / "trace"
    assert box.run(*TRACED, before=["strace", "-f", "-o", trace]).output == "done\n"
    assert '"made", 0777' in trace.read_text()
