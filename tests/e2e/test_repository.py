"""${repository}, and what the presets do with the repository around the workspace."""

import json
import re

import pytest
from ctl import answer, ctl
from harness import DENIED, creating, opening, write

COMMIT = "echo >new; git add new; git commit -qm Second; git status --short"


def enclosing(box, kind):
    """The top of a repository that holds apps/web, and its git folder."""
    top, gitdir = box.workspace, box.workspace / ".git"
    write(top / "apps/web/index.html")
    box.make_repository()
    if kind == "linked worktree":
        top = box.home / "linked"
        box.git("worktree", "add", "-q", top)
    if kind == "submodule":
        outer = box.home / "outer"
        box.git("init", "-q", outer)
        add = "submodule", "add", "-q", top, "inner"
        box.git("-c", "protocol.file.allow=always", *add, cwd=outer)
        top, gitdir = outer / "inner", outer / ".git/modules/inner"
    return top, gitdir


@pytest.mark.parametrize("kind", ["plain", "linked worktree", "submodule"])
def test_a_commit_works_from_below_the_top_and_nothing_else_is_written(box, kind):
    top, gitdir = enclosing(box, kind)
    web = top / "apps/web"
    write(gitdir / "hooks/post-commit", "#!/bin/sh\necho hook >&2\n", 0o755)
    result = box.sh(COMMIT, cwd=web)
    assert (result.output, result.stderr) == ("", "hook\n")
    assert box.git("log", "--format=%s", cwd=top) == "Second\nFirst\n"

    kept = [top / "README", top / "new", top / "apps/new", top / ".git"]
    kept += [gitdir / "hooks/post-commit", gitdir / "hooks/pre-commit"]
    calls = [creating(path) for path in [web / "control", *kept] if not path.is_dir()]
    control, *others = box.calls(*calls, cwd=web)
    assert control == "ok" and set(others) <= DENIED
    assert box.run("git", "config", "core.pager", "evil", cwd=web).returncode != 0
    assert "evil" not in (gitdir / "config").read_text()

    reader = {"preset": "agent-readonly", "cwd": web}
    assert box.run("git", "log", "-1", "--format=%s", **reader).output == "Second\n"
    assert box.call(creating(gitdir / "new"), **reader) in DENIED


def test_the_first_version_does_not_reach_the_repository(box):
    top, _ = enclosing(box, "plain")
    call, web = opening(top / "README"), top / "apps/web"
    assert box.call(call, cwd=web) == "ok"
    assert box.call(call, cwd=web, preset="agent-workspace@1") in DENIED


def test_a_git_link_in_the_workspace_grants_nothing(box):
    (box.workspace / ".git").symlink_to(box.outside)
    calls = creating("control"), opening(".git/file"), creating(".git/new")
    control, *others = box.calls(*calls)
    assert control == "ok" and set(others) <= DENIED


def test_the_slot_follows_the_real_workspace_and_can_be_granted(box):
    top, _ = enclosing(box, "plain")
    (box.outside / "link").symlink_to(top / "apps/web")
    box.git("init", "-q", box.home)

    def value(*options, **keywords):
        options = [*options, "--env", "TOP=${repository}"]
        return box.sh('printf %s "$TOP"', options=options, **keywords).output

    assert value("--grant", f"workspace={box.outside}/link") == str(top)
    assert value("--grant", f"repository={box.outside}") == str(box.outside)
    assert value(cwd=box.home / "notes") == str(box.home / "notes")


def test_the_flat_form_of_a_preset_works_in_a_linked_worktree(box):
    top, _ = enclosing(box, "linked worktree")
    flat = write(box.root / "flat.json", ctl(box, "presets", "agent-workspace").output)
    result = box.launch(flat, "--", "sh", "-ec", COMMIT, cwd=top / "apps/web")
    assert result.caged and result.output == ""


def test_diff_names_the_repository(plain_box):
    presets = "preset:agent-workspace@1", "preset:agent-workspace@2"
    found = answer(plain_box, "diff", *presets, status=1)
    assert "${repository}/.git" in json.dumps(found["loosens"])


def test_build_variables_pass_and_secrets_do_not(box):
    env = {
        "CC": "cc",
        "GIT_AUTHOR_NAME": "A",
        "GIT_AUTHOR_TOKEN": "x",
        "NPM_TOKEN": "x",
    }
    lines = box.run("env", env=env).output.split()
    assert {line.split("=")[0] for line in lines} & set(env) == {
        "CC",
        "GIT_AUTHOR_NAME",
    }


def test_git_reads_its_settings_under_a_moved_config_home(box):
    box.make_repository()
    moved = box.outside / "settings"
    (box.home / ".gitconfig").unlink()
    write(moved / "git/config", "[user]\nname = Moved\n[include]\npath = more\n")
    write(moved / "git/more", "[user]\nemail = moved@example.com\n")
    write(moved / "git/ignore", "*.log\n")
    write(moved / "git/attributes", "new marked\n")
    write(box.workspace / "ignored.log")
    env = {"XDG_CONFIG_HOME": moved}
    script = f"{COMMIT}; git log -1 --format='%an %ae'; git check-attr marked new"
    assert (
        box.sh(script, env=env).output == "Moved moved@example.com\nnew: marked: set\n"
    )
    assert box.call(opening(write(moved / "git/credentials")), env=env) in DENIED


def test_the_grant_that_a_shared_clone_needs_is_named(box):
    box.make_repository()
    clone, record = box.home / "clone", box.root / "violations"
    box.git("clone", "-q", "--shared", ".", clone)
    log = "git", "log", "--format=%s"
    assert box.run(*log, cwd=clone, options=["--violations", record]).returncode != 0
    assert str(box.workspace) in record.read_text()
    advice = ctl(
        box, "suggest", "--preset", "agent-workspace", record, cwd=clone
    ).stderr
    named = re.findall(r"add (?:--read )?(/\S+)", advice)
    options = [f"--read={path}" for path in named]
    assert box.run(*log, cwd=clone, options=options).output == "First\n"
