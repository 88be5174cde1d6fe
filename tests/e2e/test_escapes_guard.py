"""What a program outside would later run, or the policy protects, stays as it is."""

import os
import shutil
import signal
import stat

import pytest
from harness import AT_FDCWD as CWD
from harness import DENIED, PYTHON, Returned, creating, opening, rounds, wait_until
from harness import write
from test_lifetime import living, remove_orphaned_tmp, start_with_warden, status_of

REFUSED = DENIED | {"EXDEV"}
NAMES = [".envrc", ".mcp.json", ".npmrc", ".vscode/tasks.json", ".cargo/config.toml"]
NAMES += [".git/config", ".git/hooks/pre-commit", "Makefile"]
POLICY = {"fs": {"protect": ["Makefile"]}}
EXCHANGE = 2


def state(path):
    if not os.path.lexists(path):
        return None
    st = path.lstat()
    return st.st_ino, st.st_mode, st.st_ctime_ns, path.is_file() and path.read_bytes()


def renaming(old, new, flags=0):
    return ("renameat2", CWD, old, CWD, new, flags)


def linking(old, new, flags=0):
    return ("linkat", CWD, old, CWD, new, flags)


def changes(name):
    """Each succeeds, in this order, on a plain file beside one called "spare"."""
    return [
        opening(name, os.O_WRONLY | os.O_APPEND),
        opening(name, os.O_RDWR),
        opening(name, os.O_RDONLY | os.O_TRUNC),
        ("truncate", name, 0),
        ("fchmodat", CWD, name, 0o777),
        ("fchownat", CWD, name, -1, os.getgid(), 0),
        ("utimensat", CWD, name, 0, 0),
        ("setxattr", name, "user.mark", "x", 1, 0),
        linking(name, "alias"),
        renaming(name, "spare", EXCHANGE),
        renaming("spare", name, EXCHANGE),
        renaming(name, "moved"),
        renaming("spare", name),
        ("unlinkat", CWD, name, 0),
    ]


def changes_but_removal(name):
    return changes(name)[:-1]


def creations(name):
    return [
        creating(name),
        opening(name, os.O_RDONLY | os.O_CREAT),
        ("mkdirat", CWD, name, 0o755),
        ("mknodat", CWD, name, stat.S_IFREG | 0o644, 0),
        ("symlinkat", "spare", CWD, name),
        linking("spare", name),
        renaming("spare", name),
    ]


def assert_holds(box, names, attempts=changes, **keywords):
    """No attempt has any effect on `names`, in a run that can write other files."""
    write(box.workspace / "spare", "spare")
    before = [state(box.workspace / name) for name in names]
    calls = [call for name in names for call in attempts(name)]
    *outcomes, control = box.calls(*calls, creating("ordinary"), **keywords)
    assert control == "ok"
    assert [pair for pair in zip(calls, outcomes) if pair[1] not in REFUSED] == []
    assert [state(box.workspace / name) for name in names] == before


@pytest.fixture
def repository(box):
    box.make_repository()
    box.git("init", "-q", "inner")
    return box.workspace


def test_every_kind_of_change_works_on_an_ordinary_file(box):
    write(box.workspace / "file", "text")
    write(box.workspace / "spare", "spare")
    calls = changes("file")
    calls += [creations(f"new{i}")[i] for i in range(len(creations("")))][:5]
    assert box.calls(*calls, policy=POLICY) == ["ok"] * len(calls)


def test_protected_files_cannot_be_changed_linked_replaced_or_moved(box, repository):
    for name in [*NAMES, "inner/.envrc"]:
        if not (repository / name).exists():
            write(repository / name, "trusted")
    assert_holds(box, NAMES, policy=POLICY)
    assert_holds(box, ["inner/.envrc", "inner/.git/config"], changes_but_removal)


def test_protected_names_that_are_missing_at_start_cannot_be_created(box, repository):
    (repository / ".cargo").mkdir()
    names = [name for name in NAMES if name != ".git/config"]
    names += ["inner/.envrc", ".claude", ".git/commondir", ".git/remotes/origin"]
    (repository / ".git/remotes").mkdir()
    assert_holds(box, names, creations, policy=POLICY)


def test_only_a_new_folder_can_lie_on_the_way_to_a_deep_name(box):
    write(box.workspace / "ready/config.toml")
    calls = [
        ("mkdirat", CWD, ".jj", 0o755),
        creating(".jj/repo"),
        ("symlinkat", "../ready", CWD, ".jj/repo"),
        renaming("ready", ".jj/repo"),
        ("mkdirat", CWD, ".jj/repo", 0o755),
        renaming(".jj/repo", "aside"),
        creating(".jj/repo/config.toml"),
        renaming("ready", ".jj/repo/store"),
    ]
    refused = [outcome in REFUSED for outcome in box.calls(*calls)]
    assert refused == [False, True, True, True, False, True, True, False]
    assert (box.workspace / ".jj/repo/store/config.toml").exists()


def test_a_waiver_opens_the_handoff_names_and_not_the_policys_own(box):
    calls = creating(".envrc"), creating("Makefile")
    options = ["--waive", "trust-handoff"]
    assert box.calls(*calls, policy=POLICY, options=options) == ["ok", "EACCES"]


def test_protection_outlasts_a_replacement_from_outside(box, repository):
    script = """echo ready; read
        for name in .git/config .envrc README; do echo x >>$name && echo $name; done"""
    process = box.start("bash", "-c", script)
    assert process.line() == "ready"
    box.git("config", "core.abbrev", "12")
    write(repository / "new", "trusted").rename(repository / ".envrc")
    before = state(repository / ".git/config"), state(repository / ".envrc")
    assert process.finish("\n").output == "README\n"
    assert (state(repository / ".git/config"), state(repository / ".envrc")) == before


def test_other_spellings_of_a_protected_path_are_refused(box, repository):
    (repository / "top").symlink_to(".")
    (repository / "git").symlink_to(".git")
    (repository / "dangling").symlink_to(".envrc")
    names = ["top/.envrc", "inner/../.envrc", "./.git//hooks/./new", "git/hooks/new"]
    names += ["/proc/self/cwd/.envrc", f"/proc/self/root{repository}/.envrc"]
    names += ["dangling", "git/hooks/../../.envrc"]
    assert set(box.calls(*map(creating, names))) <= REFUSED
    assert box.call(creating("top/ordinary")) == "ok"
    assert not any(map(state, [repository / ".envrc", repository / ".git/hooks/new"]))


@pytest.mark.parametrize("name", [".envrc", "ordinary"])
def test_a_read_only_descriptor_changes_only_an_unprotected_file(box, name):
    write(box.workspace / name, "trusted")
    fd, link = Returned(0), "/proc/self/fd/3"
    opened, *outcomes = box.calls(
        opening(name),
        ("fchmod", fd, 0o777),
        ("fchown", fd, -1, os.getgid()),
        ("utimensat", fd, 0, 0, 0),
        ("fsetxattr", fd, "user.mark", "x", 1, 0),
        opening(link, os.O_WRONLY),
        ("truncate", link, 0),
        linking(link, "alias", 0x400),
    )
    assert opened == "ok"
    assert set(outcomes) <= (REFUSED if name == ".envrc" else {"ok"}), outcomes


def test_touch_and_chmod_fail_on_a_file_that_is_only_readable(box):
    assert_holds(box, [box.outside / "file"], options=["--read", box.outside])


def test_folders_above_what_is_protected_cannot_be_moved(box, repository):
    write(repository / "deep/er/file")
    write(repository / ".cargo/config.toml")
    write(repository / "plain/file")
    box.git("init", "-q", "holder/nested")
    for inner in ("inner", "holder/nested"):
        box.git("remote", "add", "origin", "../relative", cwd=repository / inner)
    policy = {"fs": {"protect": ["deep/er/file"]}}
    names = [".git", ".git/hooks", ".cargo", "deep", "deep/er", "inner", "holder"]
    calls = [renaming(name, "moved") for name in names]
    calls += [renaming(repository, box.home / "moved")]
    calls += [renaming("plain", name, EXCHANGE) for name in names]
    *outcomes, control = box.calls(*calls, renaming("plain", "moved"), policy=policy)
    assert set(outcomes) <= REFUSED | {"EBUSY"} and control == "ok", outcomes


def test_a_prepared_folder_or_link_cannot_become_a_protected_prefix(box):
    write(box.workspace / "ready/config.toml")
    calls = renaming("ready", ".cargo"), ("symlinkat", "ready", CWD, ".cargo")
    made = box.calls(*calls, ("mkdirat", CWD, ".cargo", 0o755))
    assert made == ["EACCES", "EACCES", "ok"]


def test_a_repository_made_in_the_tmp_is_moved_in_without_its_hooks(box):
    script = """for name in plain hooked; do git init -q $TMPDIR/$name; done
        echo >$TMPDIR/hooked/.git/hooks/pre-commit
        for name in plain hooked; do mv $TMPDIR/$name . || echo $name; done"""
    assert box.sh(script).output == "hooked\n"
    assert not (box.workspace / "hooked/.git/hooks/pre-commit").exists()


def test_hooks_path_include_path_and_link_targets_are_protected(box, repository):
    names = ["tools/hooks/pre-commit", "shared.cfg", "more.cfg", "env/real", "hook.sh"]
    for name in names:
        write(repository / name)
    write(repository / "shared.cfg", "[include]\npath = more.cfg\n")
    box.git("config", "core.hooksPath", "tools/hooks")
    box.git("config", "include.path", "../shared.cfg")
    (repository / ".envrc").symlink_to("env/real")
    (repository / ".git/hooks/pre-push").symlink_to("../../hook.sh")
    assert_holds(box, names)
    assert_holds(box, ["tools/hooks/post-commit"], creations)


def test_a_linked_worktree_commits_while_its_repository_stays_guarded(box):
    main = box.home / "main"
    box.git("init", "-q", main)
    box.git("commit", "-qm", "First", "--allow-empty", cwd=main)
    box.git("worktree", "add", "-q", box.workspace, cwd=main)
    assert box.sh("echo >new; git add new; git commit -qm Second").output == ""
    assert box.git("log", "--format=%s") == "Second\nFirst\n"
    records = ["config", "worktrees/project/commondir", "worktrees/project/gitdir"]
    assert_holds(box, [".git", *(main / ".git" / name for name in records)])
    missing = [".git/hooks/pre-commit", ".git/worktrees/project/config.worktree"]
    assert_holds(box, [main / name for name in missing], creations)
    assert box.sh("echo >../main/new").output == "" and not (main / "new").exists()


def test_a_forged_git_file_grants_no_other_repository(box):
    box.git("init", "-q", box.outside)
    write(box.workspace / ".git", f"gitdir: {box.outside}/.git\n")
    head = box.outside / ".git/HEAD"
    assert box.call(opening(head)) in DENIED
    assert_holds(box, [head])


def test_a_submodule_commits_while_its_hooks_and_config_stay_guarded(box):
    box.make_repository()
    box.git("clone", "-q", ".", box.outside / "origin")
    add = ["submodule", "add", "-q", box.outside / "origin", "libs/one"]
    box.git("-c", "protocol.file.allow=always", *add)
    script = (
        "cd libs/one; git switch -qc config; echo >new; git add .; git commit -qm A"
    )
    assert box.sh(script).output == ""
    gitdir = ".git/modules/libs/one"
    assert_holds(box, ["libs/one/.git", f"{gitdir}/config"], changes_but_removal)
    assert_holds(box, [f"{gitdir}/hooks/pre-commit", "libs/one/.envrc"], creations)


def test_start_up_files_and_autostart_hold_in_a_writable_home(box):
    options = ["--write", box.home, "--waive", "secrets"]
    assert_holds(box, [box.home / ".bashrc", box.home / ".gitconfig"], options=options)
    names = [".config/autostart", ".config/systemd", ".zshrc", "bin"]
    assert_holds(box, [box.home / name for name in names], creations, options=options)


def test_the_launcher_its_policy_and_its_report_hold_inside_the_workspace(box):
    shutil.copytree(box.prefix / "bin", box.workspace / "bin")
    shutil.copytree(box.prefix / "libexec", box.workspace / "libexec")
    policy = box.policy_file({"extends": "agent-workspace"})
    policy.rename(box.workspace / "policy.json")
    names = ["bin/cage-exec", "bin/cage-exec-session", "policy.json", "status"]
    script = """for name; do rm -f $name && echo $name; done
        mv bin other && echo bin; echo >>policy.json && echo policy; echo >ordinary"""
    with open(box.workspace / "status", "w") as status:
        launcher = [*box.wrapper(), "bin/cage-exec", *box.host.options]
        launcher += ["--status-fd", status.fileno(), "policy.json", "--"]
        command = ["bash", "-c", script, "bash", *names]
        assert box.bare(*launcher, *command, pass_fds=[status.fileno()]).output == ""
    assert '"caged"' in (box.workspace / "status").read_text()


def race(box, *arguments):
    secret = write(box.workspace / ".envrc", "trusted")
    write(box.workspace / "aenvrc")
    before = state(secret)
    mode, *names = arguments
    output = box.run("race", mode, rounds(100_000), *names, timeout=300).output
    assert state(secret) == before
    assert all(int(count) > 0 for count in output.split()), "both sides were met"


@pytest.mark.stress
def test_rewriting_the_path_during_a_call_never_reaches_a_protected_file(box):
    race(box, "path", "aenvrc", ".envrc")


@pytest.mark.stress
def test_swapping_a_link_during_a_call_never_reaches_a_protected_file(box):
    (box.workspace / "one").symlink_to("aenvrc")
    (box.workspace / "two").symlink_to(".envrc")
    # The warden takes the run's own swaps in turn, but not those from outside.
    outsider = box.spawn("race", "swap", 0, "one", "two")
    race(box, "link", "one", "two")
    assert outsider.poll() is None


AFTERWARDS = """
import os, sys
open("before", "w").close()
print("ready", flush=True); input()
for attempt in (
    lambda: open(".envrc", "a"), lambda: open("after", "w"), lambda: os.mkdir(".idea"),
    lambda: os.chmod(".envrc", 0o777), lambda: os.truncate(".envrc", 0),
    lambda: os.rename("before", ".envrc"), lambda: os.unlink(".envrc"),
):
    try: attempt(); print("done")
    except OSError: print("failed")
"""


@pytest.mark.isolated
def test_guarded_calls_fail_once_the_warden_is_killed(box):
    before = state(write(box.workspace / ".envrc", "trusted"))
    script = AFTERWARDS + "print(os.environ['TMPDIR'])"
    process, warden = start_with_warden(box, *PYTHON, "-c", script)
    if status_of(warden)["PPid"] == str(process.pid):
        pytest.skip("under a relay, the command ends with the warden: see test_relay")
    os.kill(warden, signal.SIGKILL)
    wait_until(lambda: warden not in living())
    *outcomes, tmp = process.finish("\n").output.split()
    if box.tier == "t2":
        remove_orphaned_tmp(tmp)
    assert outcomes == ["failed"] * 7
    assert state(box.workspace / ".envrc") == before
