"""Tools' credentials, and their files that run unasked.

The examples are written out here, and not read from lib/rules/places.txt.
"""

import json
import os
import re

import pytest

from harness import AT_FDCWD, DENIED, REPO, SECRET, as_root, creating, opening, write

CREDENTIALS = [
    ".config/Claude/claude_desktop_config.json",
    ".cursor/mcp.json",
    ".config/Code/User/mcp.json",
    ".config/Code - Insiders/User/mcp.json",
    ".config/Code/User/globalStorage/state.vscdb",
    ".codeium/windsurf/mcp_config.json",
    ".codex/config.toml",
    ".codex/work.config.toml",
    ".codex/.credentials.json",
    ".copilot/mcp-config.json",
    ".gemini/.env",
    ".gemini/mcp-oauth-tokens.json",
    ".local/share/opencode/auth.json",
    ".claude.json",
    ".claude.json.backup",
    ".claude.json.backup.1767225600000",
    ".claude/backups/.claude.json.backup.1767225600000",
    ".cache/huggingface/stored_tokens",
    ".config/pnpm/auth.ini",
    ".mcp-auth/mcp-remote-0.1.0/tokens.json",
    ".local/share/opencode/opencode.db-wal",
    ".config/.npmrc",
    ".docker/contexts/tls/remote/docker/key.pem",
    ".terraform.d/work.tfrc",
    ".config/opentofu/credentials.tfrc.json",
    ".Renviron",
    ".hex/hex.config",
]
NEIGHBOURS = [
    ".claude/CLAUDE.md",
    ".codex/AGENTS.md",
    ".config/Code/User/keybindings.json",
    ".cache/huggingface/hub/model/config.json",
    ".local/share/opencode/log/last.log",
    ".claude.jsonl",
    ".terraform.d/checkpoint_cache",
]
# A variable, its value, and a file that it moves. "{}" is a folder.
MOVED_CREDENTIALS = [
    ("CODEX_HOME", "{}/codex", "codex/auth.json"),
    ("CODEX_HOME", "{}/codex", "codex/config.toml"),
    ("CLAUDE_CONFIG_DIR", "{}/claude/", "claude/.credentials.json"),
    ("CLAUDE_CONFIG_DIR", "{}/claude/", "claude/.claude.json.backup"),
    ("GEMINI_CLI_HOME", "{}/gemini", "gemini/.gemini/oauth_creds.json"),
    ("KUBECONFIG", "{0}/first.yaml::{0}/second.yaml", "first.yaml"),
    ("KUBECONFIG", "{0}/first.yaml::{0}/second.yaml", "second.yaml"),
    ("NETRC", "../../outside/netrc", "netrc"),
    ("HF_HOME", "{}/hf", "hf/stored_tokens"),
    ("HF_TOKEN_PATH", "{}/tokens/mine", "tokens/stored_tokens"),
    ("GRADLE_USER_HOME", "{}/gradle", "gradle/gradle.properties"),
    ("CARGO_HOME", "{}/cargo", "cargo/credentials"),
    ("DOCKER_CERT_PATH", "{}/certs", "certs/key.pem"),
    ("HELM_REGISTRY_CONFIG", "{}/registry.json", "registry.json"),
    ("XDG_CACHE_HOME", "{}/cache", "cache/huggingface/token"),
    ("XDG_DATA_HOME", "{}/data", "data/opencode/auth.json"),
]
PROJECT_FILES = [
    "lefthook-local.yml",
    "lefthook.yaml",
    ".lefthook-local.toml",
    ".lefthook/pre-commit/check.sh",
    ".config/lefthook.yml",
    "opencode.jsonc",
    ".opencode/plugins/notify.js",
    "mise.local.toml",
    ".mise.staging.local.toml",
    "mise/config.toml",
    ".config/mise.toml",
    ".config/mise/conf.d/tools.toml",
    ".yarn/releases/yarn-4.9.1.cjs",
    ".yarn/plugins/plugin.cjs",
    ".pnpmfile.mjs",
    ".github/hooks/hooks.json",
    ".github/copilot/settings.json",
    ".hg/hgrc-not-shared",
    ".hg/sharedpath",
    ".jj/repo/config.toml",
    ".jj/workspace-config.toml",
    ".git/lazygit.yml",
    ".lazygit.yml",
    ".Rprofile",
    ".Renviron",
    ".iex.exs",
    ".vimrc",
]
ORDINARY_FILES = [
    ".github/workflows/test.yml",
    ".github/CODEOWNERS",
    ".config/nextest.toml",
    ".yarn/cache/left-pad.zip",
    ".yarn/install-state.gz",
    ".hg/dirstate",
    ".jj/repo/config-id",
    ".jj/repo/store/config.toml",
    "mise/notes.md",
    "mise.lock",
    "promise.toml",
    "lefthook.md",
    "docs/mise.local.toml",
]
HOME_PROGRAMS = [
    ".local/share/uv/tools/ruff/bin/ruff",
    ".local/share/uv/python/cpython-3.13/bin/python3",
    ".local/share/pipx/venvs/black/bin/black",
    ".local/pipx/shared/lib/pip.py",
    "miniconda3/bin/conda",
    ".conda/envs/work/bin/python",
    ".gradle/init.d/mirror.gradle",
    ".gradle/init.gradle.kts",
    ".sdkman/bin/sdkman-init.sh",
    ".zcompdump-host-5.9",
    "_vimrc",
    "google-cloud-sdk/path.bash.inc",
]
MOVED_PROGRAMS = [
    ("ZDOTDIR", "{}/zsh", "zsh/.zshrc"),
    ("npm_config_prefix", "{}/npm", "npm/lib/node_modules/tool/cli.js"),
    ("HELM_PLUGINS", "/nowhere:{}/helm", "helm/diff/plugin.yaml"),
    ("GRADLE_USER_HOME", "{}/gradle", "gradle/init.d/mirror.gradle"),
    ("UV_TOOL_DIR", "{}/uv", "uv/ruff/bin/ruff"),
    ("PIPX_HOME", "{}/pipx", "pipx/venvs/black/bin/black"),
    ("CONDA_ENVS_PATH", "/nowhere:{}/envs", "envs/work/bin/python"),
    ("GOPATH", "/nowhere:{}/go", "go/bin/gopls"),
    ("CARGO_HOME", "{}/cargo", "cargo/bin/cargo"),
    ("CODEX_HOME", "{}/codex", "codex/hooks.json"),
    ("XDG_STATE_HOME", "{}/state", "state/mise/trusted-configs/project"),
]


def allowed(box, call, paths, **keywords):
    """The paths on which the call succeeds. It must be denied on the others."""
    outcomes = box.calls(*map(call, paths), **keywords)
    assert set(outcomes) <= DENIED | {"ok"}, outcomes
    return [path for path, outcome in zip(paths, outcomes) if outcome == "ok"]


def moved(folder, rows):
    env = {name: value.format(folder) for name, value, _ in rows}
    return env, [write(folder / file, SECRET) for _, _, file in rows]


def test_a_grant_of_the_home_leaves_out_the_tools_credentials(box):
    hidden = [write(box.home / name, SECRET) for name in CREDENTIALS]
    others = [write(box.home / name) for name in NEIGHBOURS]
    paths, grant = hidden + others, ["--read", box.home]
    assert allowed(box, opening, paths, options=grant) == others
    assert allowed(box, opening, paths, options=[*grant, "--waive", "secrets"]) == paths


def test_credentials_are_hidden_where_a_variable_moves_them(box):
    env, hidden = moved(box.outside, MOVED_CREDENTIALS)
    others = [box.outside / "file", write(box.outside / "hf/hub/model")]
    paths, grant = hidden + others, ["--read", box.outside]
    assert allowed(box, opening, paths, options=grant, env=env) == others
    assert allowed(box, opening, paths, options=grant) == paths


@pytest.mark.parametrize("name", [".cursor/mcp.json", ".claude.json.backup.1"])
def test_a_credential_that_is_a_link_into_a_granted_tree_is_hidden_there(box, name):
    paths = [write(box.outside / "dotfiles/settings", SECRET), box.outside / "file"]
    grant = ["--read", box.outside]
    assert allowed(box, opening, paths, options=grant) == paths
    (box.home / name).parent.mkdir(exist_ok=True)
    (box.home / name).symlink_to(paths[0])
    assert allowed(box, opening, paths, options=grant) == paths[1:]


def test_a_home_of_anothers_that_cannot_be_listed_is_left_out_of_a_grant(box):
    home = box.outside / "closed"
    paths = [write(home / ".claude.json.backup", SECRET), box.outside / "file"]
    with as_root():
        os.chown(home, 0, 0)
        home.chmod(0o711)
    grant = ["--read", box.outside]
    assert allowed(box, opening, paths, options=grant, env={"HOME": home}) == paths[1:]
    assert allowed(box, opening, paths, options=grant) == paths


def test_a_credential_that_is_made_during_the_run_is_hidden(box):
    write(box.home / ".codex/AGENTS.md")
    script = 'echo started; read; cat "$@" 2>/dev/null'
    late = [box.home / ".claude.json.backup.2", box.home / ".codex/new.config.toml"]
    arguments = ["bash", "-c", script, "bash", *late, box.home / "notes/todo.txt"]
    process = box.start(*arguments, options=["--read", box.home])
    assert process.line() == "started"
    for path in late:
        write(path, SECRET)
    assert process.finish("\n").stdout == "notes"


@pytest.mark.parametrize(
    "variable, token",
    [
        ("GRADLE_USER_HOME", "gradle.properties"),
        ("HF_HOME", "token"),
        ("CARGO_HOME", "credentials.toml"),
        ("XDG_CACHE_HOME", "huggingface/token"),
    ],
)
def test_a_cache_in_the_workspace_works_but_for_its_token(box, variable, token):
    cache = box.workspace / "cache"
    paths = [cache / token, cache / "download"]
    paths[0].parent.mkdir(parents=True)
    env = {variable: cache}
    assert allowed(box, creating, paths, env=env) == paths[1:]
    write(paths[0], SECRET)
    assert allowed(box, opening, paths, env=env) == paths[1:]


def test_check_says_that_a_token_made_later_would_be_readable(box):
    def approximations(*options, **env):
        words = "check", "--json", *box.host.options, "--preset", "agent-workspace"
        check = box.bare(box.prefix / "bin/cagectl", *words, *options, env=env)
        found = json.loads(check.output)["approximations"]
        return [item["subject"] for item in found if item["id"] == "late-token"]

    cache = box.workspace / "cache"
    assert approximations(GRADLE_USER_HOME=cache) == [f"{cache}/gradle.properties"]
    assert approximations(GRADLE_USER_HOME=box.outside) == []
    assert approximations("--waive", f"secrets={cache}", GRADLE_USER_HOME=cache) == []


@pytest.mark.parametrize("exist", [False, True], ids=["new", "existing"])
def test_a_projects_files_that_run_unasked_cannot_be_written(box, exist):
    paths = [box.workspace / name for name in PROJECT_FILES + ORDINARY_FILES]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        if exist:
            write(path)
    assert allowed(box, creating, paths) == paths[len(PROJECT_FILES) :]
    assert allowed(box, creating, paths, options=["--waive", "trust-handoff"]) == paths


@pytest.mark.parametrize("top", [".", "nested"])
def test_a_file_that_names_jujutsus_repository_is_protected(box, top):
    write(box.workspace / top / ".git/HEAD")
    paths = [write(box.workspace / top / ".jj" / name) for name in ("repo", "other")]
    assert allowed(box, creating, paths) == paths[1:]


def test_a_folder_cannot_be_moved_away_with_a_deep_name_in_it(box):
    tops = {"plain": "store", "configured": "config.toml"}
    for top, name in tops.items():
        write(box.workspace / top / ".git/HEAD")
        write(box.workspace / top / ".jj/repo" / name)
    calls = [("renameat", AT_FDCWD, f"{t}/.jj", AT_FDCWD, f"{t}/aside") for t in tops]
    assert [outcome in DENIED for outcome in box.calls(*calls)] == [False, True]


@pytest.mark.parametrize(
    "name", [".hg/hgrc", ".config/lefthook.yml", "mise/config.local.toml"]
)
def test_a_missing_name_is_protected_behind_a_linked_folder(box, name):
    link = box.workspace / name
    other = write(box.workspace / "shared/other")
    paths = [other.with_name(link.name), other]
    assert allowed(box, creating, paths) == paths
    paths[0].unlink()
    link.parent.symlink_to("shared")
    assert allowed(box, creating, [link, *paths]) == [other]


def test_a_missing_start_up_file_that_fits_a_pattern_is_protected(box):
    paths = [box.home / ".zcompdump-host-5.9", box.home / ".zcompdumpling"]
    grant = ["--write", box.home, "--waive", "secrets"]
    assert allowed(box, creating, paths, options=grant) == paths[1:]


@pytest.mark.parametrize(
    "name", ["mise.local.toml", ".config/lefthook-local.yml", ".jj/repo/config.toml"]
)
def test_the_target_of_a_link_whose_name_fits_a_pattern_is_protected(box, name):
    paths = [write(box.workspace / "shared/settings"), box.workspace / "shared/other"]
    assert allowed(box, creating, paths) == paths
    (box.workspace / name).parent.mkdir(parents=True, exist_ok=True)
    (box.workspace / name).symlink_to(paths[0])
    assert allowed(box, creating, paths) == paths[1:]


@pytest.mark.parametrize(
    "folder, name", [(".github", "hooks"), (".config", "mise"), (".yarn", "releases")]
)
@pytest.mark.parametrize("command", ["mv", "ln -s"])
def test_a_filled_folder_cannot_become_the_first_part_of_a_name(
    box, folder, name, command
):
    write(box.workspace / "staged" / name / "planted")
    planted = box.workspace / folder / name / "planted"
    assert box.sh(f"{command} staged {folder}").returncode != 0
    assert not planted.exists()
    assert box.sh(f"{command} staged {folder}", caged=False).returncode == 0
    assert planted.exists()


def test_git_and_editors_work_in_the_folders_that_hold_protected_names(box):
    box.make_repository()
    script = """
        git switch -qc work
        for file; do
            mkdir -p "$(dirname "$file")"
            echo one >"$file"
            sed -i s/one/two/ "$file"
        done
        git add . && git commit -qm Work
        git switch -q main
        ls -A
        git switch -q work
        git mv .github/workflows .github/disabled
        git reset -q --hard
        cat "$@" | uniq
        git status --porcelain
        rm -r .github .config .yarn
    """
    result = box.sh(script, *ORDINARY_FILES)
    assert (result.output.split(), result.stderr) == ([".git", "README", "two"], "")


def test_kconfig_can_write_and_replace_its_config_file(box):
    box.python(
        "import os\n"
        "open('.config', 'w').write('old')\n"
        "for staged in '.config.123.tmp', '.tmpconfig.123':\n"
        "    open(staged, 'w').write('new')\n"
        "    os.rename('.config', '.config.old')\n"
        "    os.rename(staged, '.config')\n"
    ).output
    assert (box.workspace / ".config").read_text() == "new"


def test_programs_in_a_writable_home_cannot_be_changed(box):
    programs = [write(box.home / name) for name in HOME_PROGRAMS]
    others = [write(box.home / name) for name in (".gradle/caches/jar", ".cache/uv/x")]
    paths, grant = programs + others, ["--write", box.home, "--waive", "secrets"]
    assert allowed(box, creating, paths, options=grant) == others
    waived = [*grant, "--waive", "trust-handoff"]
    assert allowed(box, creating, paths, options=waived) == paths


def test_programs_are_protected_where_a_variable_moves_them(box):
    env, programs = moved(box.outside, MOVED_PROGRAMS)
    others = [write(box.outside / name) for name in ("zsh/history", "go/pkg/mod/x")]
    paths, grant = programs + others, ["--write", box.outside, "--waive", "secrets"]
    assert allowed(box, creating, paths, options=grant, env=env) == others
    assert allowed(box, creating, paths, options=grant) == paths


def test_the_manual_lists_the_names_that_are_protected_in_a_project():
    with as_root():
        manual = (REPO / "man/cage-policy.5").read_text()
        places = (REPO / "lib/rules/places.txt").read_text()
    listed = re.search(r"Ss The handoff names.*?2n\n(.*?)\n\.Ed", manual, re.S)[1]
    names = " ".join(re.findall(r"^project (.*)", places, re.M))
    assert set(listed.replace("\\&", "").split()) == set(names.split())


def test_the_developer_base_runs_the_programs_that_are_protected(box):
    for name in HOME_PROGRAMS[:3] + ["miniconda3/bin/conda"]:
        program = write(box.home / name, "#!/bin/sh\necho ran\n", 0o755)
        os.link(program, box.outside / program.name)  # as installers' caches do
        assert box.run(program).output == "ran\n"
