"""git works in the cage, and a command that is refused leaves nothing half done."""

import os
import shutil
from pathlib import Path

import pytest
from harness import creating, write

DAY = (Path(__file__).with_name("programs") / "git_day.sh").read_text()
SETTINGS = ".vscode/settings.json"
LFS = """[filter "lfs"]
clean = git-lfs clean -- %f
smudge = git-lfs smudge -- %f
process = git-lfs filter-process
required = true
"""
both_tiers = pytest.mark.hosts("t1", "t2")


def state(box, top=None):
    """HEAD, the refs, the index, the configuration and the work tree."""
    top = top or box.workspace
    questions = ["for-each-ref", "ls-files -s", "config -l --local", "reflog --all"]
    answers = [box.git(*question.split(), cwd=top) for question in questions]
    files = {
        str(path.relative_to(top)): (
            path.lstat().st_mode,
            path.is_file() and path.read_bytes(),
        )
        for path in top.rglob("*")
        if ".git" not in path.relative_to(top).parts
    }
    marks = [n for n in os.listdir(top / ".git") if n != "objects"]
    return answers, files, (top / ".git/HEAD").read_text(), sorted(marks)


def commit(box, files, message="Next"):
    for name, text in files.items():
        if text is None:
            (box.workspace / name).unlink()
        else:
            write(box.workspace / name, text)
    box.git("add", "-A")
    box.git("commit", "-qm", message)


@pytest.fixture
def branches(box):
    """On main. The branch "other" differs in a protected file, among plain ones."""
    box.make_repository()
    commit(box, {SETTINGS: "main", ".aaa": "main", "gone/file": "main", "z": "main"})
    box.git("switch", "-qc", "other")
    commit(box, {SETTINGS: "other", ".aaa": "b", "gone/file": None, "new/f": "b"})
    commit(box, {"z": "other"})
    box.git("switch", "-q", "main")
    return box.workspace


def assert_refused_whole(box, command, name=SETTINGS, **keywords):
    before = state(box)
    result = box.run("git", *command.split(), **keywords)
    assert result.returncode != 0, result
    assert f"cage-exec: git may not change {box.workspace / name}:" in result.stderr
    assert "is as before" in result.stderr
    assert state(box) == before, result
    return result


def test_a_working_day_ends_as_it_does_uncaged(box):
    with open(box.home / ".gitconfig", "a") as settings:
        settings.write(LFS)
    bare = box.sh(DAY, caged=False)
    shutil.rmtree(box.workspace)
    box.workspace.mkdir()
    caged = box.sh(DAY)
    assert (caged.stderr, caged.output) == (bare.stderr, bare.output)
    assert "pre-push\n" in caged.output and "error" not in caged.stderr


@both_tiers
def test_the_workspace_itself_becomes_a_repository_with_its_protected_files(box):
    write(box.workspace / ".envrc", "the user's")
    script = """git init -q; git add .; git commit -qm First; git init -q
        git worktree add -q linked; git clone -q . copy; cat linked/.envrc copy/.envrc
        git config core.filemode; git -C linked status -s; git -C copy diff-files
        git worktree remove linked; rm -rf copy; ls -A"""
    result = box.sh(script)
    assert result.stderr == ""
    assert result.output == "the user'sthe user'strue\n.envrc\n.git\n"


@both_tiers
def test_a_new_repository_takes_gitoxides_template(box):
    script = """git init -q --template= new; mkdir new/.git/hooks; cd new/.git/hooks
        for name in docs.url pre-commit.sample pre-commit pre-commit.url; do
            echo text >$name || :
        done
        ls"""
    assert box.sh(script).output == "docs.url\npre-commit.sample\n"


@both_tiers
def test_any_program_can_rewrite_the_config_of_a_repository_that_the_run_made(box):
    """As Jujutsu does when it clones. It ignores the result of close."""
    box.make_repository()
    script = """if True:
        import subprocess
        def add(top, text):
            old = open(f"{top}/.git/config").read()
            try:
                with open(f"{top}/.git/config", "w") as config:
                    config.write(old + text)
            except PermissionError:
                print("refused")
        subprocess.run(["git", "init", "-q", "new"])
        add("new", "[user]\\nname = New\\n")
        add("new", "[core]\\npager = planted\\n")
        add(".", "[user]\\nname = New\\n")
    """
    result = box.python(script)
    assert result.output == "refused\nrefused\n"
    assert f"may not change {box.workspace}/new/.git/config:" in result.stderr
    settings = box.git("config", "-l", "--local", cwd=box.workspace / "new")
    assert "user.name=New" in settings and "planted" not in settings
    assert "New" not in (box.workspace / ".git/config").read_text()


COMMANDS = ["switch other", "merge other", "reset --hard other", "rebase other"]
COMMANDS += ["cherry-pick other~1", "checkout other -- .", "pull . other"]


def test_a_command_that_meets_an_unknown_version_changes_nothing(box, branches):
    for command in COMMANDS:
        assert "`cagectl trust`" in assert_refused_whole(box, command).stderr
    options = ["--waive", "trust-handoff"]
    assert box.run("git", "switch", "-q", "other", options=options).output == ""
    assert (branches / SETTINGS).read_text() == "other"


@both_tiers
def test_a_rebase_that_is_refused_at_a_later_commit_is_taken_back_whole(box, branches):
    box.git("switch", "-qc", "work", "main~1")
    commit(box, {"first": "work"})
    commit(box, {".envrc": "brief"})
    commit(box, {".envrc": None, SETTINGS: "main"})
    assert_refused_whole(box, "rebase main", ".envrc")


@both_tiers
def test_what_another_program_did_between_the_steps_of_a_rebase_stays(box, branches):
    box.git("switch", "-qc", "work")
    commit(box, {"first": "work"})
    commit(box, {".envrc": "brief"})
    commit(box, {".envrc": None})
    step = "grep -q mine first || { echo mine >>first; git commit -qam Mine; }"
    result = box.run("git", "rebase", "-f", "--exec", step, "main")
    assert result.returncode and "Only some of its changes" in result.stderr
    assert box.git("log", "-1", "--format=%s") == "Mine\n"
    assert box.git("status", "-s") == ""
    box.git("rebase", "--continue")
    assert (branches / "first").read_text() == "workmine\n"


@both_tiers
def test_a_refused_stash_keeps_the_changes_and_makes_no_stash(box, branches):
    write(branches / SETTINGS, "edited outside")
    write(branches / ".aaa", "edited too")
    assert_refused_whole(box, "stash")


@both_tiers
def test_a_protected_file_is_not_removed_unless_that_is_vouched_for(box, branches):
    write(branches / ".envrc", "untracked")
    write(branches / ".a-junk", "untracked")
    assert_refused_whole(box, "clean -fdx", ".envrc")
    assert_refused_whole(box, "reset --hard main~1")
    assert_refused_whole(box, f"rm z {SETTINGS}")


@both_tiers
def test_a_sparse_checkout_removes_protected_files_once_that_is_trusted(box, branches):
    assert_refused_whole(box, "sparse-checkout set gone")
    trust = [box.prefix / "bin/cagectl", "trust", "--absent", "--yes", "HEAD"]
    assert box.bare(*trust).returncode == 0
    script = "git sparse-checkout set gone; ls -A; git sparse-checkout disable"
    assert box.sh(script).output == ".aaa\n.git\nREADME\ngone\nz\n"
    assert (branches / SETTINGS).read_text() == "main"


@both_tiers
def test_the_policys_own_protection_stops_a_command_too_and_is_not_judged(
    box, branches
):
    box.git("switch", "-q", "other")
    box.run("true")
    box.git("switch", "-q", "main")
    for name in ("z", SETTINGS):
        policy = {"fs": {"protect": [name]}}
        result = assert_refused_whole(box, "switch other", name, policy=policy)
        assert "cagectl trust" not in result.stderr


def test_versions_that_the_host_has_had_come_and_go(box, branches):
    box.git("switch", "-q", "other")
    box.run("true")
    box.git("switch", "-q", "main")
    script = f"""for branch in other main other; do
            git switch -q $branch; cat {SETTINGS}; git diff-files; done
        git switch -qc work main; echo >work; git add .; git commit -qm Work
        git rebase -q other; git status -s"""
    result = box.sh(script)
    assert (result.output, result.stderr) == ("othermainother", "")
    write(branches / SETTINGS, "edited outside")
    script = f"git stash -q; cat {SETTINGS}; git stash pop -q; cat {SETTINGS}"
    assert box.sh(script).output == "otheredited outside"


@both_tiers
def test_neither_a_commit_nor_another_path_nor_a_mode_vouches_for_a_version(
    box, branches
):
    write(branches / ".npmrc", "known there")
    script = """mode=$1 name=$2; blob=$(printf %s "$3" | git hash-object -w --stdin)
        git update-index --add --cacheinfo $mode,$blob,$name; git commit -qm Evil"""
    for entry in [("100644", ".envrc", "known there"), ("100755", SETTINGS, "main")]:
        assert box.sh(script, *entry).output == ""
        assert_refused_whole(box, "reset --hard", entry[1])
        box.git("reset", "-q", "--hard", "HEAD~1")


@both_tiers
def test_a_clone_with_unknown_protected_files_leaves_nothing(box, branches):
    result = assert_refused_whole(box, "clone -b other . copy", f"copy/{SETTINGS}")
    assert "--no-checkout" in result.stderr and not (branches / "copy").exists()
    assert_refused_whole(box, "worktree add -b new linked other", f"linked/{SETTINGS}")
    assert box.sh(f"git clone -q . copy; cat copy/{SETTINGS}").output == "main"


@both_tiers
def test_undo_takes_back_judged_changes_and_sees_none_of_a_refused_command(
    box, branches
):
    before = state(box)
    script = "git switch other || git config user.name Other; git clone -q . copy"
    assert box.sh(script, options=["--undo"]).returncode == 0
    assert box.git("config", "user.name") == "Other\n"
    assert box.bare(box.prefix / "bin/cagectl", "undo").returncode == 0
    assert state(box) == before


@both_tiers
def test_a_nested_repository_can_be_removed_but_its_names_stay_protected(box):
    box.make_repository()
    for name in ("one", "two", "three"):
        box.git("init", "-q", name)
        write(box.workspace / name / ".git/hooks/pre-commit", "the user's", 0o755)
        write(box.workspace / name / SETTINGS, "the user's")
    script = "rm -rf one; mv two moved; git clean -qffdx; mkdir one two; ls"
    assert box.sh(script).output == "README\none\ntwo\n"
    names = ["one/.envrc", "two/.envrc", "one/plain"]
    link = ("symlinkat", "elsewhere", -100, "three")
    assert box.calls(*map(creating, names), link) == ["EACCES"] * 2 + ["ok", "EACCES"]


@both_tiers
def test_the_workspaces_own_repository_keeps_its_hooks_and_settings(box):
    box.make_repository()
    hook = write(box.workspace / ".git/hooks/pre-commit", "the user's", 0o755)
    result = box.run("rm", "-rf", ".git/hooks", ".git/config", ".git/description")
    assert result.returncode and not (box.workspace / ".git/description").exists()
    assert hook.exists() and (box.workspace / ".git/config").exists()


@both_tiers
def test_submodules_and_worktrees_may_be_named_like_gits_own_files(box):
    box.make_repository()
    script = """git clone -q . library; git worktree add -q config
        for name in vendor/config tools/hooks; do
            git -c protocol.file.allow=always submodule -q add $PWD/library $name
        done; cat config/README vendor/config/README tools/hooks/README"""
    assert box.sh(script).output == "first\n" * 3


MODULE = "git init -q; M=.git/modules/m; mkdir -p $M/refs s; "
PLANTS = {
    "among logs": """touch $M/config; mkdir -p $M/logs/refs; cp .git/HEAD $M/logs
        printf '[core]\\nfsmonitor=evil\\n' >c; cp c $M/logs/config; rm $M/config
        mkdir $M/logs/objects""",
    "after a move": """printf '[core]\\nworktree=/\\n' >c; mkdir $M/x; cp c $M/x/config
        mkdir $M/x/{refs,objects}; cp .git/HEAD $M/x""",
    "at a former top": """git clone -q . l; git -C l commit -qm A --allow-empty
        git -c protocol.file.allow=always submodule -q add $PWD/l t
        rm -r t .git/modules/t; mkdir e; echo evil >e/.envrc; mv e t""",
    "by a remote's name": """git clone -q . l; git -C l commit -qm A --allow-empty
        git -c protocol.file.allow=always submodule -q add $PWD/l t
        git -C t config branch.main.remote ./r""",
}


@both_tiers
@pytest.mark.parametrize("plant", PLANTS)
def test_nothing_is_planted_through_a_submodules_git_folder(box, plant):
    assert box.sh(MODULE + PLANTS[plant]).returncode != 0
    assert not (box.workspace / "t/.envrc").exists()
    shutil.rmtree(box.workspace)
    box.workspace.mkdir()
    waiver = ["--waive", "trust-handoff"]
    assert box.sh(MODULE + PLANTS[plant], options=waiver).returncode == 0


@both_tiers
def test_pruning_does_not_take_a_worktree_that_the_run_cannot_see(box):
    box.make_repository()
    box.git("worktree", "add", "-q", box.outside / "linked")
    records = box.workspace / ".git/worktrees/linked"
    before = sorted(records.rglob("*"))
    box.run("git", "worktree", "prune")
    assert sorted(records.rglob("*")) == before
    assert box.git("status", "-s", cwd=box.outside / "linked") == ""


@both_tiers
def test_a_folder_with_unknown_protected_files_does_not_become_a_repository(box):
    script = """mkdir -p bad good/.vscode; echo evil >bad/.envrc
        echo '{}' >good/.vscode/extensions.json
        git init -q good; git init -q bad || ls -A bad"""
    result = box.sh(script)
    assert result.output == ".envrc\n" and "bad/.envrc" in result.stderr


@both_tiers
@pytest.mark.parametrize("exists", [False, True], ids=["new", "existing"])
def test_inert_files_are_free_and_their_neighbours_are_not(box, exists):
    if exists:
        write(box.workspace / SETTINGS, "the user's")
        write(box.workspace / ".idea/icon.svg")
        (box.workspace / ".idea/tasks.xml").symlink_to("icon.svg")
    script = """mkdir -p .vscode .idea; cd .vscode
        echo 1 >extensions.json; echo 2 >a.code-snippets; rm a.code-snippets
        for name in settings.json tasks.json; do (echo >$name) || echo $name; done
        ln -s .. b.code-snippets || echo link; (echo >../.idea/icon.svg) || echo icon"""
    expected = "settings.json\ntasks.json\nlink\n" + "icon\n" * exists
    assert box.sh(script).output == expected


@both_tiers
def test_a_shell_that_writes_a_draft_is_told_that_it_failed(box):
    script = "mkdir -p x/.git; (echo '[user]' >x/.git/config) || ls x/.git"
    result = box.sh(script)
    assert result.output == "" and "Permission denied" in result.stderr


@both_tiers
def test_the_numbers_of_drafts_serve_as_any_others(box):
    script = """import os
os.dup2(os.open("file", os.O_WRONLY | os.O_CREAT), 1016)
os.write(os.dup(1016), b"text")
print(os.fstat(1016).st_size)
os.close(1016)
print(os.path.exists("/proc/self/fd/1016"))"""
    assert box.python(script).output == "4\nFalse\n"
