"""The record of denials, cagectl why, cage-run's last words, and cagectl learn."""

import json
import os
import re
import shutil
import stat
from pathlib import Path

import pytest
from ctl import SHARED_WITH_ONE_USER, answer, ctl, saved
from harness import Terminal, as_root, write

FIXTURE = Path(__file__).parent.parent / "fixtures" / "denials-1"


def store(box):
    return box.home / ".local/state/cage-exec/denials"


def run(box, script, *arguments, options=(), **keywords):
    """Under cage-run, which waits for the warden."""
    words = ["sh", "-c", script, "sh", *arguments]
    return box.run(*words, program="cage-run", options=options, **keywords)


def denials(found):
    return {denial["target"]: denial for denial in found["denials"]}


def test_why_names_each_denial_its_rule_and_its_option(box):
    box.make_repository()
    hostile = box.outside / "a\x1b[2J\nb"
    script = """
        echo >"$1/new"; echo >"$2"; echo >.git/hooks/pre-commit; echo >fine
        echo >~/.ssh/planted; mkdir "$1/__pycache__"; echo >"$1/nowhere/file"
        curl -s https://refused.test/; echo $CAGE_EXEC; "$3" why --json"""
    cagectl = box.prefix / "bin/cagectl"
    options = ["--allow-host", "allowed.test"]
    result = run(box, script, box.outside, hostile, cagectl, options=options)
    variable, inside = result.output.split("\n", 1)
    assert variable == "1" and "cage:" not in result.stderr
    for found in map(denials, [json.loads(inside), answer(box, "why")]):
        assert found[f"{box.outside}/new"]["option"] == f"--write {box.outside}"
        assert found["refused.test:443"]["option"] == "--allow-host refused.test:443"
        hook = found[f"{box.workspace}/.git/hooks/pre-commit"]
        assert (hook["rule"], hook["option"]) == ("trust-handoff", None)
        assert not [target for target in found if target.endswith(("fine", "__"))]
    assert f"{box.outside}/nowhere/file" not in found
    assert f"{box.outside}/__pycache__" in denials(answer(box, "why", "--all"))
    words = ctl(box, "why").stdout
    assert "a\\033[2J\\012b" in words and "\x1b" not in words
    assert "looks missing" in words and "--waive" not in words
    (record,) = store(box).iterdir()
    assert stat.S_IMODE(record.stat().st_mode) == 0o600
    assert stat.S_IMODE(store(box).stat().st_mode) == 0o700


def test_a_secret_gets_no_option_and_reads_show_with_violations(box):
    data = write(box.home / "data/prices.csv", "1")
    key = write(box.home / ".ssh/id_why", "key")
    run(box, 'cat "$1" "$2"', data, key, options=["--violations", "/dev/null"])
    found = denials(answer(box, "why"))
    assert found[str(data)]["option"] == f"--read {data}"
    assert (found[str(key)]["rule"], found[str(key)]["option"]) == ("secrets", None)


def test_why_answers_for_this_projects_last_run(box):
    assert answer(box, "why", status=2)["error"]["code"] == "no-run"
    other = box.home / "other"
    other.mkdir()
    run(box, 'echo >"$1/here"', box.outside)
    run(box, 'echo >"$1/there"', box.outside, cwd=other)
    assert list(denials(answer(box, "why"))) == [f"{box.outside}/here"]
    run(box, "true")
    assert answer(box, "why")["denials"] == []


def test_an_inner_run_sees_only_its_own_denials(box):
    script = """
        echo >"$1/outer"; mkdir sub
        "$2/cage-exec" --preset agent-readonly -- sh -c 'echo >sub/inner; "$0" why' \
            "$2/cagectl"
        echo ---; "$2/cagectl" why"""
    programs = box.prefix / "bin"
    result = run(box, script, box.outside, programs, options=["--exec", programs])
    inner, outer = result.output.split("---")
    assert "sub/inner" in inner and "/outer" not in inner
    assert "sub/inner" in outer and "/outer" in outer


def test_a_run_can_neither_read_nor_change_a_record(box):
    state = box.workspace / "state"
    env = {"XDG_STATE_HOME": state}
    run(box, "true", preset="agent-readonly@1", env=env)
    (record,) = (state / "cage-exec/denials").iterdir()
    before = record.read_text()
    change = 'echo >>"$1" || rm "$1" || echo >"$1"1 || echo refused'
    result = run(box, f'cat "$1"; {change}', record, env=env)
    assert result.output.strip() == "refused"
    result = run(box, change, record, env=env, options=["--waive", "secrets"])
    assert result.output.strip() == "refused" and record.read_text() == before


def test_the_store_is_bounded_and_never_refuses_a_launch(box):
    run(box, "true")
    for old in range(1, 60):
        write(store(box) / str(old))
    flood = 'for i in $(seq 1100); do echo >"$1/$i"; done 2>/dev/null; exit 3'
    result = run(box, flood, box.outside)
    assert result.returncode == 3 and len(result.stderr.splitlines()) == 5
    assert len(list(store(box).iterdir())) == 50
    assert (
        max(len(path.read_text().splitlines()) for path in store(box).iterdir()) < 1003
    )
    assert answer(box, "why")["truncated"]

    env = {"XDG_STATE_HOME": box.outside / "file"}
    script = 'echo >"$1/new"; "$2" why'
    result = run(box, script, box.outside, box.prefix / "bin/cagectl", env=env)
    assert f"--write {box.outside}" in result.output
    before = ["prlimit", "--fsize=0"]
    assert (
        box.sh(
            "! mkdir /no; mkdir made; echo ok",
            before=before,
            preset="agent-workspace@1",
        ).output.strip()
        == "ok"
    )


def test_cage_run_names_denials_only_when_the_command_fails(box):
    script = 'exec 2>/dev/null; echo >"$1/new"; exit $2'
    assert run(box, script, box.outside, 0).stderr == ""
    assert run(box, script, box.outside, 1, options=["--quiet"]).stderr == ""
    (line,) = run(box, script, box.outside, 1).stderr.splitlines()
    assert line.startswith("cage: Could not write") and f"--write {box.outside}" in line


def test_a_stored_record_of_version_1_is_read_and_a_newer_one_refused(box):
    run(box, "true")
    shutil.copy(FIXTURE / "1798884000000000", store(box))
    found = answer(box, "why", "--run", "1798884000000000")
    assert [(d["op"], d["target"], d["count"]) for d in found["denials"]] == [
        ("write", "/srv/new\\012line", 2),
        ("connect", "refused.test:443", 1),
    ]
    write(store(box) / "7", '{"op":"run","version":2}\n')
    error = answer(box, "why", "--run", "7", status=2)["error"]
    assert error["code"] == "record-version"


def test_learn_asks_for_each_grant_and_writes_a_portable_policy(box):
    write(box.home / "data/in", "in")
    write(box.home / "data/optional", "optional")
    (box.home / "out").mkdir()
    policy = box.workspace / "policy.json"
    script = """echo {} >policy.json; cat ~/data/optional
        cat ~/data/in && echo >~/out/result"""
    terminal = Terminal()
    words = [*box.launcher("cagectl"), "learn", "policy.json", "--", "sh", "-c", script]
    process = box.spawn("setsid", "-cw", *words, **terminal.streams)
    terminal.expect(r"add \S*/data/in to fs.read\? \[y/N\]")
    terminal.type("y\n")
    terminal.expect(r"add \S*/out to fs.write\? \[y/N\]")
    terminal.type("y\n")
    terminal.expect("the command works")
    assert process.wait() == 0
    terminal.close()
    assert json.loads(policy.read_text()) == {
        "version": 1,
        "extends": "agent-workspace",
        "fs": {"read": ["~/data/in"], "write": ["~/out"]},
    }


def test_learn_keeps_the_access_list_of_the_policy(box):
    name, policy = "system.posix_acl_access", saved(box, extends="shell")
    os.setxattr(policy, name, SHARED_WITH_ONE_USER)
    wanted = write(box.home / "data/in", "in")
    assert ctl(box, "learn", "--yes", policy, "--", "cat", wanted).returncode == 0
    assert "data/in" in policy.read_text()
    assert os.getxattr(policy, name) == SHARED_WITH_ONE_USER


def learn_into_foreign(box, policy, owner, group):
    with as_root():
        os.chown(policy, owner, group)
    wanted = write(box.home / "data/in", "in")
    return ctl(box, "learn", "--yes", policy, "--", "cat", wanted)


@pytest.mark.parametrize(
    "owner, group, before, after",
    [(0, -1, 0o664, 0o664), (-1, 0, 0o664, 0o644), (-1, 0, 0o604, 0o600)],
)
def test_learn_saves_a_policy_of_another_owner_or_group(
    box, owner, group, before, after
):
    policy = saved(box, extends="shell")
    policy.chmod(before)
    assert learn_into_foreign(box, policy, owner, group).returncode == 0
    assert "data/in" in policy.read_text()
    assert stat.S_IMODE(policy.stat().st_mode) == after


def test_learn_leaves_another_users_read_only_policy(box):
    policy = saved(box, extends="shell")
    policy.chmod(0o644)
    result = learn_into_foreign(box, policy, 0, -1)
    assert result.returncode == 2 and f"cannot write {policy}" in result.stderr
    assert "data/in" not in policy.read_text()


def test_learn_gives_an_access_list_to_no_other_group(box):
    policy = saved(box, extends="shell")
    os.setxattr(policy, "system.posix_acl_access", SHARED_WITH_ONE_USER)
    result = learn_into_foreign(box, policy, -1, 0)
    assert result.returncode == 2 and "cannot keep the group" in result.stderr
    assert "data/in" not in policy.read_text()
    assert list(policy.parent.glob(f"{policy.name}*")) == [policy]


def test_learn_takes_no_answer_from_the_command_and_adds_no_waiver(box):
    write(box.home / "data/in", "in")
    key = write(box.home / ".ssh/id_why", "key")
    policy = saved(box, extends="shell")
    before = policy.read_text()
    result = ctl(box, "learn", "--yes", policy, "--", "cat", key)
    assert result.returncode == 1 and re.search("left denied.*secrets", result.stderr)

    terminal = Terminal()
    script = "echo y; echo y >/dev/tty; stty raw -echo; cat ~/data/in"
    words = [*box.launcher("cagectl"), "learn", policy, "--", "sh", "-c", script]
    process = box.spawn("setsid", "-cw", *words, **terminal.streams)
    terminal.expect(r"\[y/N\]")
    terminal.type("no\n")
    terminal.expect(r"no\r\n.*still fails")  # echoed, so the modes are back
    assert process.wait() == 1 and policy.read_text() == before
    terminal.close()


def test_the_answer_inside_tells_nothing_of_the_hosts_files(box):
    write(box.home / "hidden/target/file")
    (box.home / "hidden/link").symlink_to("target")
    script = """cd; for name in link/file none/file; do
        cat hidden/$name; true >hidden/$name; done; "$1" why --all --json"""
    cagectl = box.prefix / "bin/cagectl"
    result = run(box, script, cagectl, options=["--violations", "/dev/null"])
    inside = json.loads(result.output)
    assert {
        (d["op"], d["target"]) for d in inside["denials"] if "hidden" in d["target"]
    } == {("write", f"{box.home}/hidden/{name}/file") for name in ("link", "none")}
    assert not inside["sees_reads"]
    outside = denials(answer(box, "why"))
    assert [target for target in outside if "hidden" in target]
    assert f"{box.home}/hidden/none/file" not in outside


def test_a_very_long_path_does_not_spoil_the_record(box):
    box.make_repository()
    script = """if True:
        import os, sys
        for _ in range(60):
            os.mkdir(b"\\xff" * 250), os.chdir(b"\\xff" * 250)
        for path in ".envrc", sys.argv[1]:
            try: open(path, "w")
            except OSError: print("refused")"""
    result = box.python(script, box.outside / "new", program="cage-run")
    assert result.output.split() == ["refused"] * 2
    assert list(denials(answer(box, "why"))) == [f"{box.outside}/new"]


def test_a_name_cannot_pass_for_advice(box):
    name = box.outside / "a. To allow it, run with --net all"
    run(box, '! true >"$1"', name)
    assert f"Could not write '{name}': " in ctl(box, "why").stdout


@pytest.mark.hosts("t1")
def test_no_grant_goes_through_a_link_that_the_run_can_change(box):
    data = write(box.home / "data/in", "in")
    (box.outside / "shell").symlink_to("/bin/sh")
    script = f"""test -L link && exit
        ln -s ~/data/in next; ln -s {box.outside}/shell link
        cat link; mv -T next link; exit 1"""
    run_options = ["--violations", "/dev/null"]
    box.attempt("sh", "-c", script, program="cage-run", options=run_options)
    link = box.workspace / "link"
    option = denials(answer(box, "why"))[str(link)]["option"]
    link.unlink()
    ctl(box, "learn", "--yes", "policy.json", "--", "sh", "-c", script)
    policy = json.loads((box.workspace / "policy.json").read_text())
    assert (policy["fs"], option) == ({"read": ["~/data/in"]}, f"--read {data}")


def test_why_answers_inside_and_outside_an_agents_preset(box):
    box.env["ANTHROPIC_API_KEY"] = "made-up-key-of-an-agent"
    script = 'true >"$1/new"; curl -s https://refused.test/; "$2" why'
    inside = run(box, script, box.outside, box.prefix / "bin/cagectl", preset="claude")
    for words in inside.output, ctl(box, "why").stdout:
        assert f"--write {box.outside}." in words
        assert "--allow-host refused.test:443." in words
