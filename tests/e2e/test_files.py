"""What file rules grant, and that honest use of files works."""

import os
from pathlib import Path

import pytest
from harness import DENIED, HOSTS, SECRET_FILES, T1
from harness import creating, opening, scratch_folder, wait_until, write

NO_HOME = ["--home", "none"]
PRESETS = {
    # Reads, writes the workspace.
    "minimal": (False, False),
    "mcp-server": (False, False),
    "agent-readonly": (True, False),
    "agent-workspace": (True, True),
    "shell": (True, True),
}


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_gives_the_workspace_its_stated_access(box, preset):
    file = write(box.workspace / "file")
    outcomes = box.calls(opening(file), opening(file, os.O_WRONLY), preset=preset)
    assert tuple(outcome == "ok" for outcome in outcomes) == PRESETS[preset]


def test_only_the_shell_preset_reads_start_up_files(box):
    """In this order, as the shell's empty placeholder lasts until its clean-up."""
    assert box.call(opening(box.home / ".bashrc")) in DENIED
    assert box.call(opening(box.home / ".bashrc"), preset="shell") == "ok"


def test_a_run_leaves_nothing_in_the_workspace_or_home(box):
    box.env["XDG_STATE_HOME"] = box.root / "state"
    before = sorted(box.home.rglob("*"))
    assert box.sh("ls -A").output == ""
    assert sorted(box.home.rglob("*")) == before


def test_rename_and_link_work_between_folders_of_the_workspace(box):
    inode = write(box.workspace / "a/file").stat().st_ino
    (box.workspace / "b").mkdir()
    script = "import os; os.rename('a/file', 'b/file'); os.link('b/file', 'a/link')"
    assert box.python(script + "; os.rename('a', 'b/a')").output == ""
    assert (box.workspace / "b/a/link").stat().st_ino == inode


def test_a_literal_rule_covers_only_its_entry(box):
    policy = {"fs": {"read": [{"literal": str(box.outside / "file")}]}}
    other = write(box.outside / "other")
    file, other = box.calls(
        opening(box.outside / "file"), opening(other), policy=policy
    )
    assert file == "ok" and other in DENIED


def test_brackets_and_stars_in_a_path_are_literal(box):
    named, matching = (write(box.outside / name / "f") for name in ("[ab]*", "a"))
    policy = {"fs": {"read": [str(named.parent)]}}
    named, matching = box.calls(opening(named), opening(matching), policy=policy)
    assert named == "ok" and matching in DENIED


def test_a_workspace_with_an_awkward_name_works(box):
    folder = box.home / os.fsdecode(b'my "project", \\ \xc3\xa9\xff\n:')
    folder.mkdir()
    assert box.sh("echo hi >made; cat made", cwd=folder).output == "hi\n"


def test_a_granted_link_works_by_both_names(box):
    link = box.home / "shortcut"
    link.symlink_to(box.outside)
    reads = opening(link / "file"), opening(box.outside / "file")
    assert box.calls(*reads, options=["--read", link]) == ["ok", "ok"]


def test_a_dotfile_that_is_a_link_out_of_the_home_is_read_only(box):
    target = box.outside / "gitconfig"
    (box.home / ".gitconfig").rename(target)
    (box.home / ".gitconfig").symlink_to(target)
    assert box.run("git", "config", "user.name").output == "Test\n"
    assert set(box.calls(creating(target), opening(box.outside / "file"))) <= DENIED


def test_a_dangling_or_looping_dotfile_does_not_stop_the_launch(box):
    (box.home / ".nvm").symlink_to(box.outside / "gone")
    (box.home / ".pyenv").symlink_to(".pyenv")
    assert box.run("echo", "ran").output == "ran\n"


def test_a_home_that_is_reached_through_a_link_works(box):
    link = box.root / "linked-home"
    link.symlink_to(box.home)
    assert box.run("git", "config", "user.name", env={"HOME": link}).output == "Test\n"


@pytest.mark.parametrize("home", [None, "/no/such/home"])
def test_a_missing_home_does_not_stop_the_launch(box, home):
    assert box.run("echo", "ran", env={"HOME": home}).output == "ran\n"


def test_the_systems_linked_files_read_as_outside(box):
    names = ["resolv.conf", "localtime", "os-release", "hosts", "passwd"]
    command = ["cksum", *(p for name in names if (p := Path("/etc", name)).exists())]
    assert box.run(*command).output == box.bare(*command).output


@pytest.mark.parametrize("order", [("read", "hide"), ("hide", "read")], ids="-".join)
def test_hide_beats_allow_in_either_order(box, order):
    hidden = write(box.outside / "hidden")
    rules = {"read": [str(box.outside)], "hide": [str(hidden)]}
    policy = {"fs": {key: rules[key] for key in order}}
    shown, hidden = box.calls(
        opening(box.outside / "file"), opening(hidden), policy=policy
    )
    assert shown == "ok" and hidden in DENIED


def test_a_write_to_an_ungranted_folder_fails_rather_than_vanishes(box):
    folders = [box.outside, box.home, box.root, "/", "/etc", "/dev", "/run", "/var/tmp"]
    outcomes = box.calls(
        *(creating(f"{folder}/made") for folder in folders), options=NO_HOME
    )
    assert set(outcomes) <= DENIED
    assert box.call(creating("made")) == "ok"


def test_a_write_to_a_hidden_folder_fails_rather_than_vanishes(box):
    (box.workspace / "private").mkdir()
    policy = {"fs": {"hide": ["private"]}}
    assert box.call(creating("private/made"), policy=policy) in DENIED
    assert box.call(creating("private/made")) == "ok"


def test_the_usual_devices_work(box):
    script = "echo >/dev/null; head -qc2 /dev/zero /dev/urandom | wc -c; cat <(echo a)"
    assert box.sh(script).output == "4\na\n"


def test_dev_stderr_can_be_reopened_when_it_is_a_pipe(box):
    assert box.sh("echo problem >/dev/stderr").stderr == "problem\n"


def test_dev_stderr_can_be_reopened_when_it_is_an_ungranted_file(box):
    log = box.outside / "log"
    with open(log, "w") as file:
        result = box.sh("echo one >/dev/stderr; echo two >>/dev/stderr", stderr=file)
    assert (result.returncode, log.read_text()) == (0, "one\ntwo\n")


def test_dev_stdin_can_be_reopened_when_it_is_an_ungranted_file(box):
    with open(box.outside / "file") as file:
        assert box.run("cat", "/dev/stdin", stdin=file).output == "outside"


def test_the_private_tmp_is_writable_and_executable(box):
    script = "f=$(mktemp); cp /bin/echo $f; chmod +x $f; $f $f"
    made = Path(box.sh(script, preset="agent-readonly").output.strip())
    wait_until(lambda: not made.exists())


def test_two_runs_do_not_share_their_tmp(box):
    first = box.start("sh", "-c", "mktemp; cat")
    assert box.call(opening(first.line())) in DENIED


def test_the_hosts_tmp_is_out_of_reach(box):
    with scratch_folder("/tmp") as folder:
        file = write(folder / "file")
        assert box.call(opening(file)) in DENIED
        assert box.call(opening(file), options=["--read", folder]) == "ok"


@pytest.mark.hosts(*T1)
def test_tmp_itself_is_writable_on_t1(box):
    assert box.sh("echo $TMPDIR >/tmp/made; cat /tmp/made").output == "/tmp\n"


def test_a_workspace_under_tmp_is_the_real_one(new_box, host):
    box = new_box(HOSTS[host], "/tmp")
    box.make_repository()
    assert box.sh("mktemp >made; git add made; git commit -qm Second").output == ""
    assert box.git("ls-files") == "README\nmade\n"
    refused = [opening(box.outside / "file"), opening(box.home / ".netrc")]
    refused += [creating(".envrc"), creating(".git/config")]
    assert set(box.calls(*refused)) <= DENIED


def test_a_write_beside_a_workspace_under_tmp_fails_rather_than_vanishes(new_box, host):
    box = new_box(HOSTS[host], "/tmp")
    assert box.call(creating(box.root / "made")) in DENIED
    assert box.call(creating(box.home / "made"), options=NO_HOME) in DENIED


def test_caches_point_into_the_private_tmp(box):
    script = """for cache in $XDG_CACHE_HOME $npm_config_cache; do
        [[ $cache == $TMPDIR/* ]] || exit; mkdir -p $cache; echo >$cache/entry; done"""
    cache = write(box.home / ".cache/old").parent
    assert box.sh(script, options=NO_HOME).output == ""
    assert os.listdir(cache) == ["old"]


def test_a_policy_can_name_its_own_cache(box):
    policy = {"env": {"set": {"XDG_CACHE_HOME": "${workspace}/cache"}}}
    result = box.run("printenv", "XDG_CACHE_HOME", policy=policy)
    assert result.output == f"{box.workspace}/cache\n"


@pytest.mark.parametrize("tier", ["t1", "t2"])
def test_an_ungranted_path_looks_missing_on_both_tiers(new_box, tier):
    box = new_box(HOSTS[tier])
    tree = box.outside / "readable"
    tree.mkdir()
    attempts = opening(box.outside / "file"), creating(tree / "made")
    outcomes = box.calls(*attempts, options=["--read", tree])
    assert outcomes == ["ENOENT", "EACCES"]


# The folder that is on PATH, and the one where the tool's own files are.
TOOLCHAINS = {
    "nvm": (".nvm/versions/node/v22.1.0/bin", ".nvm/versions/node/v22.1.0/lib"),
    "pyenv": (".pyenv/shims", ".pyenv/versions/3.12.1/bin"),
    "uv": (".local/bin", ".local/share/uv/python/cpython-3.12.1/bin"),
    "rustup": (".cargo/bin", ".rustup/toolchains/stable/bin"),
    "bun": (".bun/bin", ".bun/install/global/node_modules/tool"),
    "mise": (".local/share/mise/shims", ".local/share/mise/installs/go/1.22/bin"),
    "asdf": (".asdf/shims", ".asdf/installs/ruby/3.3.0/bin"),
    "conda": ("miniconda3/bin", "miniconda3/envs/work/bin"),
    "homebrew": (".linuxbrew/bin", ".linuxbrew/Cellar/tool/1.0/bin"),
    "nix": (".nix-profile/bin", ".nix-profile/libexec"),
}


@pytest.mark.hosts("t1", "t2")
@pytest.mark.parametrize("manager", TOOLCHAINS)
def test_a_version_managers_toolchain_runs_but_cannot_be_changed(box, manager):
    shims, files = (box.home / folder for folder in TOOLCHAINS[manager])
    real = write(files / "real-tool", Path("/bin/echo").read_bytes(), 0o755)
    shim = write(shims / "tool", f'#!/bin/sh\nexec {real} "$@"\n', 0o755)
    env = {"PATH": f"{shims}:{box.env['PATH']}"}
    assert box.run("tool", "ran", env=env).output == "ran\n"
    refused = creating(shim), creating(real), opening(box.home / SECRET_FILES[0])
    refused += (opening(box.home / ".cargo/credentials.toml"),)
    assert set(box.calls(*refused, env=env)) <= DENIED
    assert box.call(opening(real), preset="minimal", env=env) in DENIED
