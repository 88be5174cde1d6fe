"""What links and git's settings lead to is protected, or the launch names a gap."""

import os
import shutil

import pytest
from harness import DENIED, creating, opening, write

HOOKS = "[core]\nhooksPath = {}\n"


def assert_protected(box, *names, **keywords):
    """None can be written in the cage, though a neighbour can; all can outside."""
    paths = [box.workspace / name for name in names]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
    calls = [*map(creating, paths), creating(box.workspace / "neighbour")]
    *denied, neighbour = box.calls(*calls, **keywords)
    assert set(denied) <= DENIED and neighbour == "ok", dict(zip(names, denied))
    assert set(box.calls(*calls, caged=False)) == {"ok"}


def only_gap(box, **keywords):
    (gap,) = box.attempt("true", **keywords).refusal("gaps")["gaps"]
    return gap


def fill(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        (folder / f"f{number}").touch()


def append(path, text):
    with path.open("ab") as file:
        file.write(text.encode())


def test_a_link_behind_many_files_is_followed(box):
    fill(box.workspace / ".claude", 3000)
    for place, target in ("a/b/c/hook", "deep.sh"), ("worktrees/hook", "named.sh"):
        link = box.workspace / ".claude" / place
        link.parent.mkdir(parents=True)
        link.symlink_to(box.workspace / target)
    assert_protected(box, "deep.sh", "named.sh")


def test_links_are_followed_through_linked_folders_and_loops(box):
    for folder in ".claude", "shared":
        (box.workspace / folder).mkdir()
    (box.workspace / ".claude/hooks").symlink_to("../shared")
    (box.workspace / "shared/back").symlink_to("../.claude")
    (box.workspace / "shared/hook").symlink_to("../real.sh")
    assert_protected(box, "shared/new", "real.sh")


def test_a_link_in_a_large_folder_of_the_home_is_followed(box):
    fill(box.home / ".claude/hooks", 3000)
    (box.home / ".claude/hooks/start").symlink_to(box.workspace / "start.sh")
    assert_protected(box, "start.sh")


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def test_links_at_any_depth_of_the_homes_settings_are_followed(box):
    places = [
        ".config/nvim/lua/plugins/lsp/init.lua",
        ".config/systemd/user/default.target.wants/sync.service",
        ".config/autostart/sync.desktop",
        ".claude/skills/review/scripts/run.sh",
        ".config/Code/User/snippets/c.json",
        ".oh-my-zsh/custom/plugins/mine/mine.plugin.zsh",
        ".local/bin/tool",
    ]
    names = [f"dotfiles/{os.path.basename(place)}" for place in places]
    for place, name in zip(places, names):
        link(box.home / place, box.workspace / name)
    assert_protected(box, *names)


def test_links_at_the_first_level_of_installed_programs_are_followed(box):
    places = [".pyenv/versions", ".nvm/x", ".vscode/extensions", ".rustup/toolchains"]
    names = [os.path.basename(place) for place in places]
    for place, name in zip(places, names):
        link(box.home / place, box.workspace / name)
    link(box.home / ".volta/tools/node", box.workspace / "node")
    link(box.home / ".volta/current", "tools/node")
    assert_protected(box, *(f"{name}/program" for name in [*names, "node"]))


def test_a_plain_link_to_a_program_protects_it_in_a_linked_project(box):
    link(box.home / ".local/lib/node_modules/mine", box.workspace)
    link(box.home / ".local/bin/tool", write(box.workspace / "tool.sh"))
    assert_protected(box, "tool.sh")


def test_a_project_that_is_linked_among_installed_programs_stays_writable(box):
    for place in [
        ".local/lib/node_modules/mine",
        ".npm-global/lib/node_modules/mine",
        ".nvm/versions/node/v22/lib/node_modules/mine",
        "prefix/lib/node_modules/mine",
        ".bun/install/global/node_modules/mine",
        ".config/opencode/node_modules/mine",
        ".config/yarn/link/mine",
        ".local/share/pipx/venvs/mine/src",
        ".local/share/gh/extensions/gh-mine",
        ".local/state/mise/trusted-configs/mine",
        ".rustup/toolchains/mine",
        ".vscode/extensions/mine",
        ".claude/projects/mine/folder",
    ]:
        link(box.home / place, box.workspace)
    for prefix in ".local", ".npm-global", "prefix":
        link(box.home / prefix / "bin/mine", "../lib/node_modules/mine/cli.js")
    link(box.home / ".bun/bin/mine", "../install/global/node_modules/mine/cli.js")
    link(box.home / ".yarn/bin/mine", "../../.config/yarn/link/mine/cli.js")
    paths = write(box.workspace / "cli.js"), box.workspace / "new"
    env = {"NPM_CONFIG_PREFIX": box.home / "prefix"}
    assert box.calls(*map(creating, paths), env=env) == ["ok", "ok"]


def test_a_closed_folder_of_settings_is_a_gap_only_if_something_is_writable(box):
    closed = write(box.home / ".config/nvim/lua/plugins/file").parent
    write(box.home / ".claude/projects/closed/file").parent.chmod(0o300)
    assert box.run("true").output == ""
    closed.chmod(0o300)
    gap = only_gap(box)
    assert gap["id"] == "protect-search" and str(closed) in gap["subject"]
    assert box.run("true", preset="agent-readonly").output == ""


def test_a_link_behind_many_credentials_is_followed(box):
    fill(box.home / ".ssh", 300)
    key = write(box.outside / "key", "made up")
    (box.home / ".ssh/more").mkdir()
    (box.home / ".ssh/more/key").symlink_to(key)
    reads = opening(key), opening(box.outside / "file")
    hidden, other = box.calls(*reads, options=["--read", box.outside])
    assert hidden in DENIED and other == "ok"


@pytest.mark.parametrize("folder", ["project/.idea", "project/kept", ".ssh"])
def test_a_hard_link_behind_many_files_is_found(box, folder):
    fill(box.home / folder, 2500)
    policy = {"fs": {"protect": ["kept"]}}
    file = write(box.home / folder / "below/file")
    os.link(file, box.workspace / "alias")
    calls = creating("alias"), creating("other")
    assert box.calls(*calls, policy=policy) == ["EACCES", "ok"]


def test_installed_packages_and_agents_worktrees_do_not_stop_a_launch(box):
    box.make_repository()
    box.git("worktree", "add", "-q", ".claude/worktrees/task")
    for name in ".direnv/lib/site-packages/a.py", ".claude/worktrees/task/cached":
        os.link(write(box.workspace / name), box.outside / os.path.basename(name))
    (box.workspace / ".claude/worktrees/task/up").symlink_to(box.workspace)
    assert box.call(creating("new")) == "ok"


@pytest.mark.parametrize(
    "folder, mode, id",
    [
        ("project/.claude/hooks", 0o300, "protect-search"),
        ("project/.claude/hooks", 0o600, "protect-search"),
        ("project/.git/modules", 0o300, "protect-search"),
        ("project/.config", 0o300, "protect-search"),
        ("notes/inner", 0o300, "hide-search"),
        (".ssh/inner", 0o300, "secrets-search"),
    ],
)
def test_a_folder_that_cannot_be_searched_is_a_gap(box, folder, mode, id):
    box.make_repository()
    policy = {"fs": {"hide": ["~/notes"]}}
    closed = write(box.home / folder / "file").parent
    assert box.run("true", policy=policy).output == ""
    closed.chmod(mode)
    gap = only_gap(box, policy=policy)
    assert gap["id"] == id and str(closed) in gap["subject"]


def test_a_large_git_config_is_read_to_its_end(box):
    box.make_repository()
    append(box.workspace / ".git/config", "# filler\n" * 150000 + HOOKS.format("hooks"))
    assert_protected(box, "hooks/pre-commit")


def test_any_number_of_includes_is_read_and_a_loop_ends(box):
    box.make_repository()
    text = "[include]\n" + "".join(f"path = ../{n}.cfg\n" for n in range(100))
    write(box.workspace / "99.cfg", HOOKS.format("hooks") + "[include]\npath=./99.cfg")
    append(box.workspace / ".git/config", text)
    assert_protected(box, "hooks/pre-commit", "98.cfg")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda config: append(config, "# \0\n"),
        lambda config: append(config, "[broken\n"),
        lambda config: append(config, HOOKS.format("~no-such-user/hooks")),
        lambda config: append(config, "#" * (17 << 20)),
        lambda config: config.chmod(0o200),
    ],
    ids=["nul", "syntax", "unknown-user", "huge", "closed"],
)
def test_a_git_config_that_cannot_be_read_in_full_is_a_gap(box, spoil):
    box.make_repository()
    config = box.workspace / ".git/config"
    spoil(config)
    gap = only_gap(box)
    assert gap["id"] == "protect-search" and str(config) in gap["subject"]
    words = "check", *box.host.options, "--preset", "agent-workspace"
    check = box.bare(box.prefix / "bin/cagectl", *words)
    assert check.returncode == 1 and "as written" not in check.stdout
    assert box.run("true", preset="agent-readonly").output == ""
    assert box.run("true", policy={"accept": ["drop-protect"]}).output == ""
    assert box.run("true", options=["--waive", f"trust-handoff={config}"]).output == ""


def test_the_users_git_settings_hold_outside_a_repository(box):
    append(box.home / ".gitconfig", "[include]\npath = project/extra.cfg\n")
    text = HOOKS.format("~/project/hooks") + "[init]\ntemplateDir = ~/project/template"
    write(box.workspace / "extra.cfg", text)
    assert_protected(box, "extra.cfg", "hooks/pre-commit", "template/hooks/pre-commit")


@pytest.mark.parametrize(
    "env, names",
    [
        ({"GIT_CONFIG_GLOBAL": "@/git/config"}, ["git/config", "hooks/x"]),
        ({"GIT_CONFIG_SYSTEM": "git/config"}, ["git/config", "hooks/x"]),
        ({"GIT_DIR": "@/git"}, ["git/config", "git/hooks/x", "hooks/x"]),
        ({"GIT_DIR": "git", "GIT_WORK_TREE": "@/tree"}, ["tree/hooks/x"]),
        ({"GIT_COMMON_DIR": "@/git"}, ["git/config", "git/hooks/x"]),
        ({"GIT_TEMPLATE_DIR": "@/template"}, ["template/config"]),
        ({"GIT_EXEC_PATH": "@/core"}, ["core/git-remote-https"]),
        ({"GIT_SSH_COMMAND": "'@/my ssh' -v"}, ["my ssh"]),
        (
            {"GIT_CONFIG_PARAMETERS": "'a.b'='c' 'core.hooksPath'='it'\\''s'"},
            ["it's/x"],
        ),
        ({"GIT_CONFIG_PARAMETERS": "'include.path=@/git/config'"}, ["hooks/x"]),
        (
            {
                "GIT_CONFIG_COUNT": "1",
                "GIT_CONFIG_KEY_0": "Core.HooksPath",
                "GIT_CONFIG_VALUE_0": "@/counted",
            },
            ["counted/x"],
        ),
    ],
)
def test_what_gits_variables_name_is_protected(box, env, names):
    write(box.workspace / "git/config", HOOKS.format("hooks"))
    env = {name: value.replace("@", str(box.workspace)) for name, value in env.items()}
    assert_protected(box, *names, env=env)


def test_the_programs_that_gits_settings_name_are_protected(box):
    box.make_repository()
    settings = {
        "core.fsmonitor": ("tools/watch", "tools/watch"),
        "core.hooksPath": (":(optional)hooks", "hooks/pre-commit"),
        "filter.a.b.clean": ("python3 clean.py %f", "clean.py"),
        "diff.x.textconv": ('LANG=C "./my tools/show" README', "my tools/show"),
        "credential.helper": ("!$HOME/project/helper get", "helper"),
        "gpg.ssh.program": (f"{box.workspace}/my signer", "my signer"),
        "alias.go": ("!./go.sh", "go.sh"),
    }
    for key, (value, _) in settings.items():
        box.git("config", key, value)
    box.git("config", "alias.show-it", "log docs/a")
    box.git("config", "alias.start", "!node .")
    assert_protected(box, *(name for _, name in settings.values()))
    assert box.sh("echo >README; mkdir docs; echo >docs/a").output == ""


def test_settings_under_gits_own_prefix_are_followed(box):
    prefix = box.workspace / "env"
    (prefix / "bin").mkdir(parents=True)
    shutil.copy(shutil.which("git"), prefix / "bin")
    write(prefix / "etc/gitconfig", HOOKS.format("%(prefix)/hooks"))
    env = {"PATH": f"{prefix}/bin:{box.env['PATH']}"}
    assert_protected(box, "env/etc/gitconfig", "env/hooks/pre-commit", env=env)


def test_a_setting_switched_off_with_dev_null_leaves_it_writable(box):
    box.make_repository()
    box.git("config", "core.hooksPath", "/dev/null")
    env = {"GIT_CONFIG_GLOBAL": "/dev/null"}
    assert box.call(opening("/dev/null", os.O_WRONLY), env=env) == "ok"


def test_the_hooks_path_holds_from_each_worktree_and_the_git_folder(box):
    box.make_repository()
    box.git("config", "core.hooksPath", "shared")
    box.git("config", "extensions.worktreeConfig", "true")
    box.git("worktree", "add", "-q", "trees/one")
    box.git("-C", "trees/one", "config", "--worktree", "core.hooksPath", "own")
    names = "shared/x", ".git/shared/x", "trees/one/shared/x", "trees/one/own/x"
    assert_protected(box, *names)


def test_the_settings_and_linked_hooks_of_a_submodule_are_followed(box):
    box.make_repository()
    box.git("clone", "-q", ".", box.outside / "library")
    add = "submodule", "add", "-q", box.outside / "library", "libs/one"
    box.git("-c", "protocol.file.allow=always", *add)
    box.git("-C", "libs/one", "config", "core.hooksPath", "checks")
    hook = box.workspace / ".git/modules/libs/one/hooks/pre-push"
    hook.symlink_to(box.workspace / "push.sh")
    assert_protected(box, "libs/one/checks/pre-commit", "push.sh")


def test_the_settings_of_every_enclosing_repository_are_followed(box):
    box.make_repository()
    box.git("init", "-q", box.home)
    box.git("-C", box.home, "config", "core.hooksPath", "project/outer")
    assert_protected(box, "outer/pre-commit")


@pytest.mark.parametrize("kind", ["hide", "protect"])
@pytest.mark.parametrize("path", ["**/.env", "key?", "app/[id]/page"])
def test_a_pattern_written_as_a_plain_path_is_refused(box, kind, path):
    policy = {"fs": {kind: [f"{box.outside}/{path}"], "read": [str(box.outside)]}}
    assert (
        '{"glob": '
        in box.attempt("true", policy=policy).refusal("bad-policy")["message"]
    )
    file = write(box.outside / path)
    assert (box.call(opening(file), policy=policy) in DENIED) == (kind == "hide")


def test_a_missing_path_may_lie_in_a_folder_whose_name_looks_like_a_pattern(box):
    folder = box.workspace / "[id]"
    folder.mkdir()
    policy = {"fs": {"protect": ["new"]}}
    new, other = box.calls(creating("new"), creating("x"), policy=policy, cwd=folder)
    assert new in DENIED and other == "ok"
