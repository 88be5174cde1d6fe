"""cagectl mcp: how it edits a client's file, and what an entry earns."""

import json
import os
import tomllib
from pathlib import Path

import pytest
from ctl import SHARED_WITH_ONE_USER, answer, ctl
from harness import SECRET, Terminal, as_root, write

tiers = pytest.mark.hosts("t1", "t2")
DESKTOP = ".config/Claude/claude_desktop_config.json"

# Answers with its variables, and with the first line of each file that it may read.
SERVER = r"""#!/bin/sh
read -r request
for path; do read -r line <"$path" && seen="$seen $line"; done 2>/dev/null
printf 'noise\n{"id": 1, "result": {"env": "%s", "read": "%s"}}\n' "$A$B" "$seen"
"""

KEPT_BY_HAND = """\ufeff// my servers
{
  "inputs": [{"id": "x", "odd": "\\ud800 \\u0000"}], /* "servers": {} */
  "servers": {
    "lines": {
      "args": [ // why
        "${input:x}",
        "caf\\u00e9 é", // trailing
      ],
      "unknown": 1e400,
      "command" : "SERVER",
    },
    "bare": {"command": "SERVER", "env": {"A": "${env:A}"}},
    "empty": {"command": "SERVER", "args": [ /* none */ ]},
    "open": {"command": "SERVER", "args": ["${workspaceFolder}/file"]},
    "remote": {"type": "http", "url": "https://mcp.example/"},
    "boxed": {"command": "docker", "args": ["run", "-i", "image"]},
  },
}""".replace(
    "\n", "\r\n"
)


def mcp(box, *arguments, status=0, **popen):
    result = ctl(box, "mcp", *arguments, start_new_session=True, **popen)
    assert result.returncode == status, result
    return result.stdout + result.stderr


def server(folder):
    return str(write(folder / "server", SERVER, 0o755))


def configure(path, **servers):
    return write(path, json.dumps({"mcpServers": servers}, default=str))


def entries(path):
    return json.loads(path.read_text())["mcpServers"]


def start(box, entry, **env):
    """What the server says when a client starts it."""
    words = entry["command"], *entry["args"]
    output = box.bare(*words, input="\n", env={**entry.get("env", {}), **env}).output
    return json.loads(output.splitlines()[-1])["result"]


def policies(box):
    found = answer(box, "mcp", "list")["servers"]
    caged = [entry for entry in found if entry["caged"]]
    return {entry["name"]: json.load(open(entry["policy"])) for entry in caged}


def test_a_file_keeps_its_form_and_unwrap_restores_every_byte(plain_box):
    box = plain_box
    original = KEPT_BY_HAND.replace("SERVER", server(box.outside)).encode()
    real = write(box.home / "dotfiles/mcp.json", original, 0o640)
    link = write(box.home / ".config/Code/User/mcp.json")
    link.unlink()
    link.symlink_to(real)

    assert "add --yes" in mcp(box, "wrap", status=2)
    assert "cage-exec" in mcp(box, "wrap", "--dry-run")
    assert real.read_bytes() == original
    assert not (box.home / ".local/state/cage-exec/mcp-1").exists()

    said = mcp(box, "wrap", "--yes")
    assert "remote server" in said and "starts a container" in said
    wrapped = real.read_bytes()
    assert wrapped.count(b"\n") == wrapped.count(b"\r\n")
    assert set(policies(box)) == {"lines", "bare", "empty", "open"}
    assert policies(box)["open"]["fs"]["read"][0]["path"] == "${workspace}"
    assert b'"--grant=workspace=${workspaceFolder}"' in wrapped
    mcp(box, "allow", "open", "--net", "public")
    assert mcp(box, "wrap", "--yes").count("already caged") == 4
    assert real.read_bytes() == wrapped

    mcp(box, "unwrap", "--yes", "--server", "bare")
    assert set(policies(box)) == {"lines", "empty", "open"}
    mcp(box, "unwrap", "--yes", link)
    assert real.read_bytes() == original
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert list(real.parent.iterdir()) == [real]


def test_a_file_is_parted_from_its_hard_links_only_if_the_user_agrees(plain_box):
    box, terminal = plain_box, Terminal()
    path = configure(box.home / DESKTOP, mine={"command": server(box.outside)})
    original, other = path.read_text(), box.home / "other"
    os.link(path, other)
    assert "other hard links" in mcp(box, "wrap", "--yes", status=1)
    assert path.samefile(other) and path.read_text() == original

    words = "setsid", "-cw", *box.launcher("cagectl"), "mcp", "wrap"
    process = box.spawn(*words, **terminal.streams)
    for question in "other hard links", "Cage it":
        terminal.expect(question + r".*\[y/N\] ")
        terminal.type("y\n")
    assert process.finish().returncode == 0
    terminal.close()
    assert other.read_text() == original

    os.link(path, box.home / "third")
    assert "other hard links" in mcp(box, "unwrap", "--yes", status=1)
    assert set(policies(box)) == {"mine"}


def test_a_file_keeps_its_access_list(plain_box):
    box, name = plain_box, "system.posix_acl_access"
    path = configure(box.home / DESKTOP, mine={"command": server(box.outside)})
    os.setxattr(path, name, SHARED_WITH_ONE_USER)
    mcp(box, "wrap", "--yes")
    assert set(policies(box)) == {"mine"}
    assert os.getxattr(path, name) == SHARED_WITH_ONE_USER


@tiers
def test_a_server_that_store_version_1_holds_starts_and_unwraps(box):
    fixtures, launcher = (
        Path(__file__).parents[1] / "fixtures",
        box.prefix / "bin/cage-exec",
    )
    with as_root():
        stored = {p: p.read_text() for p in fixtures.glob("mcp-1/*/*")}
    for path, text in stored.items():
        text = text.replace("/home/user", str(box.home))
        text = text.replace("/usr/bin/cage-exec", str(launcher))
        write(box.home / ".local/state/cage-exec" / path.relative_to(fixtures), text)
    (record,) = box.home.glob(".local/state/cage-exec/mcp-1/*/record.json")
    for folder in record.parents[:3]:
        folder.chmod(0o700)
    command, *arguments = json.loads(record.read_text())["prefix"]
    entry = {"command": command, "args": [*arguments, "/bin/cat"]}
    path = configure(box.home / "mcp.json", echo=entry)
    assert box.bare(command, *entry["args"], input="hello").output == "hello"
    mcp(box, "unwrap", "--yes", path)
    assert entries(path) == {"echo": {"command": "/bin/cat"}} and not record.exists()


@tiers
def test_a_server_has_its_arguments_and_variables_and_then_what_is_allowed(box):
    notes, secret = box.home / "notes/todo.txt", box.home / ".netrc"
    write(notes, "notes\n"), write(secret, f"{SECRET}\n")
    other = write(box.home / "other", "other\n")
    entry = {"command": server(box.home / "bin"), "args": [notes, secret]}
    path = configure(box.home / DESKTOP, mine={**entry, "env": {"A": "a"}})
    state = {"XDG_STATE_HOME": box.home / "state"}
    said = mcp(box, "wrap", "--yes", env=state)
    assert "it answers initialize" in said and "class secrets" in said

    wrapped = entries(path)["mine"]
    wrapped["args"].append(other)
    assert start(box, wrapped, B="b") == {"env": "a", "read": " notes"}
    assert "no-such" in mcp(
        box, "allow", "mine", "--read", "/no-such", status=2, env=state
    )
    options = "--read", other, "--env", "B", "--net", "public", "--host-port", "1"
    mcp(box, "allow", "mine", *options, env=state)
    assert start(box, wrapped, B="b") == {"env": "ab", "read": " notes other"}
    assert "net.public: true" in mcp(box, "list", env=state)


@tiers
def test_a_project_earns_nothing_outside_itself(box):
    outer = write(box.home / "notes/todo.txt", "notes\n")
    write(box.workspace / "inner", "inner\n")
    (box.workspace / "link").symlink_to(outer)
    server(box.workspace)
    env = {"A": "a", "B": "${TOKEN}"}
    path = configure(
        box.workspace / ".mcp.json",
        reader={"command": "./server", "args": ["inner", "link", outer], "env": env},
    )
    said = mcp(box, "wrap", "--yes", env={"TOKEN": SECRET})
    assert said.count("withheld") == 2 and SECRET not in said
    wrapped = entries(path)["reader"]
    assert start(box, wrapped, B=SECRET) == {"env": "a", "read": " inner"}

    (box.workspace / "inner").unlink()
    (box.workspace / "inner").symlink_to(outer)
    assert start(box, wrapped)["read"] == ""


def test_what_would_act_outside_the_cage_is_left_alone(plain_box):
    box = plain_box
    command = server(box.workspace)
    own = configure(box.home / DESKTOP, mine={"command": command})
    mcp(box, "wrap", "--yes")
    names = "LD_PRELOAD", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "AWS_*"
    path = configure(
        box.workspace / ".cursor/mcp.json",
        **{name: {"command": command, "env": {name: "/x"}} for name in names},
        file={"command": command, "envFile": ".env"},
        argument={"command": command, "args": ["${env:TOKEN}"]},
        option={"command": "npx", "args": ["--userconfig", ".npmrc", "x"]},
        mine=entries(own)["mine"],
    )
    before = path.read_bytes()
    assert mcp(box, "wrap", "--yes", path, status=1).count("left alone") == 9
    assert path.read_bytes() == before
    listed = answer(box, "mcp", "list", path)["servers"]
    assert [entry["caged"] for entry in listed] == [False] * 9
    mcp(box, "unwrap", "--yes", path)
    assert set(policies(box)) == {"mine"}

    (box.workspace / ".mcp.json").symlink_to(configure(box.outside / "x.json"))
    assert "link out of its project" in mcp(box, "wrap", ".mcp.json", status=2)


def test_no_spelling_of_env_passes_a_secret_unasked(plain_box):
    server(plain_box.workspace)
    spellings = '"A": "a", "A": "${T}"', '"A": true', '"A": "x$T"', '"A": "${T:-a}"'
    entry = '"%d": {"command": "./server", "env": {%s}}'
    listed = ", ".join(entry % numbered for numbered in enumerate(spellings))
    write(plain_box.workspace / ".mcp.json", '{"mcpServers": {%s}}' % listed)
    assert "has A twice" in mcp(plain_box, "wrap", "--yes", status=1)
    assert ["env" in policy for policy in policies(plain_box).values()] == [False] * 3


def test_names_are_text_and_share_nothing(plain_box):
    box = plain_box
    entry = {"command": server(box.workspace)}
    names = "a", "A", "../\x1b[2J" + "x" * 300
    configure(box.workspace / ".mcp.json", **dict.fromkeys(names, entry))
    scoped = {"projects": {str(box.workspace): {"mcpServers": {"a": entry}}}}
    own = write(box.home / ".claude.json", json.dumps(scoped))
    assert "\x1b" not in mcp(box, "wrap", "--yes")
    listed = answer(box, "mcp", "list")["servers"]
    assert len({entry["home"] for entry in listed if entry["caged"]}) == 4
    assert "several servers" in mcp(box, "allow", "a", "--net", "all", status=2)
    mcp(box, "allow", "a", own, "--net", "all")
    assert mcp(box, "list").count("net: all") == 1


def test_writing_and_leaving_the_project_take_the_users_word(plain_box):
    box, terminal = plain_box, Terminal()
    notes = box.home / "notes"
    entry = {"command": server(box.workspace), "args": [notes, box.outside]}
    configure(box.workspace / ".mcp.json", asked=entry)
    words = "setsid", "-cw", *box.launcher("cagectl"), "mcp", "wrap"
    process = box.spawn(*words, **terminal.streams)
    replies = ("read .*notes", "y"), ("change", "y"), ("read .*outside", "n")
    for question, reply in *replies, ("Cage it", "y"):
        terminal.expect(question + r".*\[y/N\] ")
        terminal.type(reply + "\n")
    assert process.finish().returncode == 0
    terminal.close()
    granted = policies(box)["asked"]["fs"]
    assert granted["write"][0]["path"] == str(notes) and "read" not in granted


@tiers
def test_a_failed_check_says_what_was_denied(box):
    script = f"printf '\\033[2Jsorry' >&2; cat {box.outside}/file"
    path = configure(
        box.home / DESKTOP,
        denied={"command": "sh", "args": ["-c", script]},
        silent={"command": "sh", "args": ["-c", "exec sleep 600"]},
    )
    said = mcp(box, "wrap", "--yes", "--server", "denied", status=1)
    assert f"denied: read {box.outside}/file" in said
    assert "sorry" in said and "\x1b" not in said
    assert "within 1 s" in mcp(box, "wrap", "--yes", "--timeout", "1", path, status=1)
    assert set(policies(box)) == {"denied", "silent"}


def test_for_codex_it_prints_what_to_paste(plain_box):
    box = plain_box
    head = 'notes = """\n[mcp_servers.no]\n"""\n[mcp_servers."my one"] # mine\n'
    lines = f'command = \'{server(box.outside)}\'\nargs = [\n  "\U0001f600\\"x",\n]\n'
    tail = '[mcp_servers."my one".env]\nA = "a"\n'
    path = write(box.home / ".codex/config.toml", head + lines + tail)
    said = mcp(box, "wrap", "--yes").splitlines(keepends=True)
    assert path.read_text() == head + lines + tail
    pasted = "".join(line for line in said if line.startswith(("command", "args")))
    write(path, head + pasted + tail)
    entry = tomllib.loads(path.read_text())["mcp_servers"]["my one"]
    assert entry["args"][-1] == '\U0001f600"x' and start(box, entry)["env"] == "a"
    assert set(policies(box)) == {"my one"}


def test_a_broken_file_is_refused_and_not_quoted(plain_box):
    for text, reason in [
        (f'{{\n"servers": {{"a": {SECRET}}}}}', "line 2"),
        ('{"servers": {}, "servers": {}}', "twice"),
        ("{}".encode("utf-16"), "UTF-16"),
        ("[" * 1000, "too deeply"),
        ("{}\0", "text after"),
    ]:
        path = write(plain_box.workspace / ".mcp.json", text)
        said = mcp(plain_box, "wrap", "--yes", path, status=2)
        assert reason in said and SECRET not in said
