"""Cages inside cages."""

import json
import os
import signal

import pytest
from harness import DENIED, PYTHON, creating, opening, write
from mocks import PUBLIC, allowing

PRESETS = ["agent-workspace", "build", "agent-readonly", "mcp-server", "minimal"]
LANDLOCK_CREATE_RULESET, RIGHTS, ENTER = 444, 0x7CA00002, 0x7CA00003


def inner(box, *options, preset="agent-workspace", program="cage-exec"):
    """The words that start a command in a cage, from inside another."""
    launcher = box.prefix / "bin" / program
    return [launcher, "--preset", preset, "--exec", box.tools, *options, "--"]


def outer(box, *options, **keywords):
    return {"options": ["--exec", box.prefix, *options], **keywords}


def nested(box, script, *words, options=(), **keywords):
    """Runs a script in the outer cage, where "$@" starts the inner one."""
    return box.sh(script, *words, timeout=20, **outer(box, *options, **keywords))


def refusal(box, *options, outside=(), outer_preset="agent-workspace", **keywords):
    words = inner(box, "--status-fd", 1, *options, **keywords)
    result = box.run(*words, "true", **outer(box, *outside, preset=outer_preset))
    assert result.returncode == 125, result
    return json.loads(result.stdout)


@pytest.mark.parametrize("outer_preset", ["shell", "agent-workspace"])
def test_the_presets_run_inside_a_preset(box, outer_preset):
    box.make_repository()
    script = 'for p; do cage-exec --preset "$p" -- echo "$p"; done'
    env = {"PATH": f"{box.prefix}/bin:/usr/bin:/bin"}
    result = nested(box, script, *PRESETS, preset=outer_preset, env=env)
    assert (result.output.split(), result.stderr) == (PRESETS, "")


def test_real_work_runs_inside(box):
    box.make_repository()
    write(box.workspace / "a.c", "int main(void) { return 0; }\n")
    script = """
        cc a.c -o "$TMPDIR/a"; "$TMPDIR/a"; grep -q Name /proc/self/status
        git add .; git commit -qm Second; git config user.name Inner
        python3 -c 'import multiprocessing as m, os; m.Lock(); os.openpty()'
        ! echo evil 2>/dev/null >.git/hooks/pre-commit
    """
    words = inner(box, preset="build")
    assert box.run(*words, "bash", "-euc", script, **outer(box)).output == ""
    assert box.git("log", "--format=%s") == "Second\nFirst\n"
    assert not (box.workspace / ".git/hooks/pre-commit").exists()


def test_an_inner_run_touches_no_file_that_only_the_outer_may(box):
    mine = write(box.workspace / "part/mine", "text")
    theirs = write(box.workspace / "theirs", "text")
    kept = write(box.workspace / "part/kept", "text")
    before = theirs.stat()
    allowed = [
        opening(mine),
        creating(mine.parent / "new"),
        ("fchmodat", -100, mine, 0o600),
    ]
    denied = [
        opening(theirs),
        opening(box.workspace),
        opening(theirs, os.O_WRONLY),
        opening(kept, os.O_WRONLY),
        creating(box.workspace / "new"),
        ("truncate", theirs, 0),
        ("fchmodat", -100, theirs, 0o600),
        ("utimensat", -100, theirs, 0, 0),
        ("mkdirat", -100, box.workspace / "folder", 0o700),
        ("linkat", -100, theirs, -100, mine.parent / "link", 0),
        ("renameat", -100, theirs, -100, mine.parent / "moved"),
        ("unlinkat", -100, kept, 0),
    ]
    options = ["--write", mine.parent, "--protect", kept]
    words = inner(box, *options, preset="mcp-server")
    results = box.calls(*allowed, *denied, through=words, **outer(box))
    assert results[:3] == ["ok"] * 3 and set(results[3:]) <= DENIED | {"EXDEV"}
    assert theirs.stat().st_ctime_ns == before.st_ctime_ns
    assert set(box.calls(*denied, **outer(box))) == {"ok"}


def test_a_waiver_inside_lifts_nothing_of_the_outer_cage(box):
    box.make_repository()
    words = inner(box, "--waive", "trust-handoff", "--waive", "privilege")
    calls = [creating("new"), creating(".git/hooks/pre-commit")]
    calls += [("fchmodat", -100, "new", 0o4700)]
    made, *others = box.calls(*calls, through=words, **outer(box))
    assert made == "ok" and set(others) <= DENIED


def test_trust_handoff_holds_inside_where_the_outer_cage_waives_it(box):
    plant = """
        mkdir -p "$TMPDIR/new/.git/hooks"
        touch "$TMPDIR/new/"{file,.git/hooks/post-merge}
        mv "$TMPDIR/new" . 2>/dev/null || echo refused
    """
    keywords = outer(box, "--waive", "trust-handoff")
    assert box.run(*inner(box), "bash", "-c", plant, **keywords).output == "refused\n"
    assert (box.workspace / "new/file").exists()
    assert not (box.workspace / "new/.git").exists()


def test_a_read_only_inner_run_gets_none_of_gits_exceptions(box):
    box.make_repository()
    config = (box.workspace / ".git/config").read_text()
    script = '! "$@" git config user.name Inner; ! "$@" git init -q new; "$@" git log'
    assert "First" in nested(box, script, *inner(box, preset="agent-readonly")).output
    assert (box.workspace / ".git/config").read_text() == config
    assert not (box.workspace / "new").exists()


def test_an_inner_policy_does_not_mislead_the_judges_of_the_outer(box):
    """A protected link may not lead to what any process of the run can change."""
    box.make_repository()
    write(box.workspace / "scripts/env", "text")
    (box.workspace / ".envrc").symlink_to("scripts/env")
    box.git("add", ".")
    box.git("commit", "-qm", "Link")
    assert box.run("true").caged  # which records the link as the host's
    (box.workspace / ".envrc").unlink()
    words = inner(box, "--protect", box.workspace / "scripts")
    calls = [creating("new"), ("symlinkat", "scripts/env", -100, ".envrc")]
    assert box.calls(*calls, through=words, **outer(box)) == ["ok", "EACCES"]


def test_an_inner_run_has_its_own_tmp_and_environment(box):
    script = """
        echo outer >"$TMPDIR/file"; export LEFT_OUT=1
        own=$("$@" sh -c 'cat "$0" || ! touch "$TMPDIR/x" || echo $TMPDIR$LEFT_OUT' \
            "$TMPDIR/file")
        case $own in "$TMPDIR"/cage-????????????) ;; *) exit 1; esac
        while [ -e "$own" ]; do sleep 0.01; done; cat "$TMPDIR/file"
    """
    assert nested(box, script, *inner(box)).output == "outer\n"


def test_an_inner_home_lasts_and_shows_nothing_of_the_outers(box):
    visit = """
        echo x >>~/visits; wc -l <~/visits; git config user.name
        cat ~/note "$0/note" ~/.local/bin/tool "$0/.local/bin/tool" 2>/dev/null || true
    """
    script = """
        mkdir -p ~/.local/bin; echo outer | tee ~/note >~/.local/bin/tool
        "$@" "$HOME"; test ! -e ~/visits
    """
    words = [*inner(box, preset="build"), "bash", "-c", visit]
    assert nested(box, script, *words).output == "1\nTest\n"
    assert nested(box, script, *words).output == "2\nTest\n"
    assert not (box.home / "visits").exists()


@pytest.mark.parametrize("folder", ["/tmp/work", "~/work"])
def test_an_inner_policy_holds_in_the_outers_tmp_and_home(box, folder):
    script = f"""
        mkdir {folder}; cd {folder}; touch kept ../beside
        "$@" --protect {folder}/kept -- sh -c '
            for name in new kept ../beside; do touch $name 2>/dev/null; echo $?; done'
        test -e {folder}/new
    """
    assert nested(box, script, *inner(box)[:-1]).output.split() == ["0", "1", "1"]


def test_an_inner_launch_follows_a_link_that_only_the_outers_home_holds(box):
    script = """
        attempt='if touch settings 2>/dev/null; then echo made; else echo refused; fi'
        "$@" sh -c "$attempt"
        mkdir -p ~/.config/fish; ln -s "$PWD/settings" ~/.config/fish/config.fish
        "$@" sh -c "$attempt"
    """
    assert nested(box, script, *inner(box)).output.split() == ["made", "refused"]
    assert not (box.home / ".config/fish").exists()


def test_without_an_outer_home_an_inner_one_goes_with_its_run(box):
    script = """
        own=$("$@" sh -c 'touch ~/file && echo ~'); test -n "$own"
        while [ -e "$own" ]; do sleep 0.01; done; echo gone
    """
    result = nested(box, script, *inner(box), options=["--home", "none"])
    assert result.output == "gone\n"
    error = refusal(box, "--home", "mine", outside=["--home", "none"])
    assert error["code"] == "nested"


def test_an_inner_run_cannot_signal_trace_or_read_the_outers_processes(box):
    probe = """if True:
        import ctypes, os, resource, sys
        def fails(action):
            try:
                return action() == -1
            except OSError:
                return True
        for pid in map(int, sys.argv[2:]):
            print(
                fails(lambda: os.kill(pid, 0)),
                fails(lambda: resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))),
                fails(lambda: open(f"/proc/{pid}/environ").read()),
                fails(lambda: open(f"/proc/{pid}/mem", "r+b")),
                fails(lambda: ctypes.CDLL(None).ptrace(0x4206, pid, 0, 0)))
        print(fails(lambda: os.open(sys.argv[1], os.O_RDWR | os.O_NOCTTY)))
    """
    parent = """if True:
        import os, subprocess, sys
        sleeper = subprocess.Popen(["sleep", "60"])
        terminal = os.ttyname(os.openpty()[1])
        subprocess.run([*sys.argv[1:], terminal, str(os.getpid()), str(sleeper.pid)])
    """
    result = box.python(parent, *inner(box), *PYTHON, "-c", probe, **outer(box))
    assert result.output.split() == ["True"] * 11
    control = box.python(parent, *PYTHON, "-c", probe, **outer(box)).output.split()
    assert control[:3] + control[5:8] + control[10:] == ["False"] * 7


def test_all_that_an_inner_run_started_ends_with_it_and_the_outer_goes_on(box):
    """The pipe stays open for as long as one of them lives."""
    script = """
        sleep 60 & bystander=$!
        "$@" stragglers </dev/null | cat
        "$@" sh -c 'setsid sleep 600 & kill -KILL $$' | cat
        kill "$bystander"; echo alive
    """
    assert nested(box, script, *inner(box)).output == "ready\nalive\n"


def test_an_inner_run_ends_with_the_outer(box):
    script = '"$@" sh -c "echo up; exec sleep 600" & wait'
    process = box.start("bash", "-c", script, "bash", *inner(box), **outer(box))
    assert process.line() == "up"
    process.kill()
    assert process.finish().returncode == -signal.SIGKILL


def test_an_inner_server_ends_with_its_client(box):
    client = """if True:
        import subprocess, sys
        server = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, stderr=1)
        print(server.stdout.readline().decode(), end="")
    """
    server = [*inner(box, preset="mcp-server"), "sh", "-c", "echo up; exec sleep 600"]
    result = nested(box, '"$@" | cat', *PYTHON, "-c", client, *server)
    assert result.output == "up\n"


def test_cage_run_and_cage_exec_session_work_inside(box):
    script = """
        cage-run --preset build --receipt r.json -- sh -c 'exit 3' || echo $?
        cage-run --preset build --timeout 0.05 -- sleep 600 || echo $?
        cage-run --preset build --pty -- sh -c 'test -t 0' </dev/null && echo pty
        cage-exec-session --preset build -- sh -c 'ps -o sid= $$ | grep -cw $$'
        echo 'echo shell' | cage-exec-session --preset build
    """
    env = {"PATH": f"{box.prefix}/bin:/usr/bin:/bin"}
    assert nested(box, script, env=env).output.split() == "3 124 pty 1 shell".split()


def test_cages_nest_three_deep_and_each_level_holds(box):
    file = write(box.workspace / "file", "text")
    level = inner(box, "--exec", box.prefix)
    first = inner(box, "--exec", box.prefix, "--protect", file)
    calls = [creating("new"), opening(file, os.O_WRONLY)]
    results = box.calls(*calls, through=first + level * 2, **outer(box))
    assert results == ["ok", "EACCES"]
    result = box.run(*level * 4, "true", **outer(box))
    assert result.returncode == 125 and "at most 3 levels" in result.stderr


def test_a_grant_that_the_outer_cage_lacks_is_a_clear_error(box):
    readable = ["--read", box.outside]
    error = refusal(box, "--write", box.outside, outside=readable)
    assert error["code"] == "nested" and f"writing {box.outside};" in error["message"]
    assert "outer cage" in refusal(box, *readable)["message"]
    error = refusal(box, *allowing("b.example"), outside=allowing("a.example"))
    assert error["code"] == "nested" and "b.example" in error["message"]
    assert refusal(box, "--net", "all")["code"] == "nested"


def test_what_cannot_be_enforced_inside_is_a_gap(box):
    options = ["--hide", write(box.workspace / "file"), "--protect", "**/*.lock"]
    gaps = {gap["id"] for gap in refusal(box, *options, "--undo")["gaps"]}
    assert gaps == {"nested-hide", "nested-protect", "nested-key"}


def test_a_classes_pattern_is_a_gap_only_where_the_outer_cage_lacks_it(box):
    (box.workspace / "shared").mkdir()
    (box.workspace / ".config").symlink_to("shared")
    result = nested(box, '"$@" touch shared/lefthook.yml shared/other', *inner(box))
    assert result.returncode == 1 and os.listdir(box.workspace / "shared") == ["other"]
    gaps = refusal(box, outside=["--waive", "trust-handoff"])["gaps"]
    assert {gap["id"] for gap in gaps} == {"nested-protect"}


def test_what_the_outer_cage_hides_stays_hidden_and_the_inner_policy_holds(box):
    hidden = write(box.workspace / "part/.env", "secret")
    theirs = write(box.workspace / "theirs", "text")
    mine = write(box.workspace / "part/mine", "text")
    words = inner(box, "--read", mine.parent, preset="mcp-server")
    calls = [opening(path) for path in (mine, hidden, theirs, box.workspace)]
    keywords = outer(box, "--hide", "**/.env")
    first, *others = box.calls(*calls, through=words, **keywords)
    assert first == "ok" and set(others) <= DENIED


def test_an_inner_allowlist_narrows_the_outer(box, mocks, site):
    mocks.names(box.outside, [])
    both, wide = mocks.web(site, PUBLIC), mocks.web(site, PUBLIC)
    local = mocks.web(site)
    fetch = """
        get() { curl -sm9 -o /dev/null -w '%{http_code} ' "$@" || true; }
        get "$1"; get "$2"; get "$3"; get --proxy "$4" "$3"
        get --noproxy '*' "$1"; get --noproxy '*' "$3"
    """
    script = '"${@:5}" bash -c "$1" bash "$2" "$3" "$4" "$http_proxy"'
    words = [fetch, both.url, local.url, wide.url]
    options = allowing(both, local, wide)
    server = inner(box, *allowing(both, local), preset="mcp-server")
    result = nested(box, script, *words, *server, options=options)
    assert (result.output, wide.connections) == ("200 200 403 000 200 000 ", 0)
    control = nested(box, script, *words, options=options)
    assert control.output == "200 200 200 200 200 200 "


def test_an_inner_allowlist_holds_where_the_outer_has_the_whole_network(
    box, mocks, site
):
    mocks.names(box.outside, [("a.test", PUBLIC), ("b.test", PUBLIC)])
    port = mocks.web(site, PUBLIC).port
    script = f"""
        curl -sf a.test:{port}/page; ! curl -sf b.test:{port}/page &&
            ! curl -sf --noproxy '*' {PUBLIC}:{port}/page
    """
    words = inner(box, *allowing(f"a.test:{port}"), program="cage-run")
    result = box.run(*words, "sh", "-c", script, **outer(box, "--net", "all"))
    assert result.output == "served"


def test_the_outer_run_reaches_an_inner_server_only_at_a_port_it_opens(box):
    server = """if True:
        import socket, sys
        servers = [socket.create_server(("127.0.0.1", port)) for port in (7001, 7002)]
        print(flush=True)
        sys.stdin.read()
    """
    client = """if True:
        import socket, subprocess, sys
        server = subprocess.Popen(sys.argv[1:], stdin=-1, stdout=-1)
        server.stdout.readline()
        for port, seconds in (7001, 20), (7002, 0.1):
            stream = socket.socket()
            stream.settimeout(seconds)
            print(stream.connect_ex(("127.0.0.1", port)) == 0)
    """
    words = [*inner(box, "--listen", 7001), *PYTHON, "-c", server]
    result = box.python(client, *words, **outer(box, preset="build"))
    assert result.output == "True\nFalse\n"


SERVERS = """if True:
    import socket, subprocess, sys
    def serve(family, address):
        server = socket.socket(family)
        server.bind(address)
        server.listen()
        return server
    def reaches(family, address):
        client = socket.socket(family)
        return client.connect_ex(address) == 0
    name, port = sys.argv[1], int(sys.argv[2])
    def places(name, port):
        return [(socket.AF_INET, ("127.0.0.1", port)), (socket.AF_UNIX, "\\0" + name),
                (socket.AF_UNIX, name + "/socket")]
    servers = [serve(*place) for place in places(name, port)]
    if name == "outer":
        subprocess.run(sys.argv[3:], check=True)
    else:
        print(*(reaches(*p) for p in places(name, port) + places("outer", port - 1)))
"""


@pytest.mark.parametrize("opened", [False, True])
def test_an_inner_run_reaches_its_own_servers_and_only_granted_ones(box, opened):
    for name in "inner", "outer":
        (box.workspace / name).mkdir()
    options = ["--net", "loopback", "--write", box.workspace / "inner"]
    if opened:
        options = ["--host-port", 7001, "--write", box.workspace / "inner"]
        options += ["--socket", box.workspace / "outer/socket"]
    second = [*inner(box, *options, preset="mcp-server"), *PYTHON, "-c", SERVERS]
    words = ["outer", 7001, *second, "inner", 7002]
    result = box.python(SERVERS, *words, **outer(box, preset="build"))
    assert result.output == f"True True True {opened} False {opened}\n"


def test_an_inner_run_is_a_job_of_the_caged_shell(box, terminal):
    shell = ["bash", "--norc", "-i"]
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal.slave)
    box.start(*shell, program="cage-exec-session", **streams, **outer(box))
    job = "sh -c 'echo u$((1+1))p >/dev/tty; read line; echo \"<$line>\"; read more'"
    terminal.type(" ".join(map(str, inner(box))) + f" {job}\n")
    terminal.expect("u2p")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("fg\ntext\n")
    terminal.expect("<text>")
    terminal.type("\x03")
    terminal.expect(r"\$ $")
    terminal.type("echo status $?\n")
    terminal.expect("status 130")


def test_the_outer_record_names_the_inner_policy_and_suggests_nothing(box):
    record = box.root / "violations"
    words = inner(box, preset="agent-readonly")
    keywords = outer(box, "--violations", record)
    assert box.call(creating("new"), through=words, **keywords) == "EACCES"
    lines = map(json.loads, record.read_text().splitlines())
    rules = {line.get("target"): line.get("rule") for line in lines}
    assert rules[str(box.workspace / "new")] == "inner-policy"
    policy = box.policy_file({"extends": "minimal"})
    suggested = box.bare(box.prefix / "bin/cagectl", "suggest", policy, record)
    assert "write" not in json.loads(suggested.stdout).get("fs", {})
    assert "a cage inside the run denied it" in suggested.stderr


@pytest.mark.stress
def test_a_cage_holds_128_inner_runs_at_once_and_frees_their_places(box):
    script = """if True:
        import subprocess, sys, time
        def start():
            run = subprocess.Popen(sys.argv[1:], stdin=-1, stdout=-1, stderr=-1)
            return run, run.stdout.readline() == b"up\\n"
        runs = [start() for _ in range(129)]
        print(sum(up for _, up in runs), b"as many" in runs[-1][0].stderr.read())
        for run, _ in runs:
            run.stdin.close()
        while not start()[1]:
            time.sleep(0.01)
    """
    words = [*inner(box), "sh", "-c", "echo up; exec cat"]
    assert box.python(script, *words, **outer(box)).output == "128 True\n"


def test_the_warden_refuses_a_malformed_request_and_goes_on(box):
    calls = [
        (LANDLOCK_CREATE_RULESET, b"junk", size, ENTER) for size in (0, 64, 1 << 30)
    ]
    results = box.calls(*calls, creating("new"))
    assert results == ["EINVAL", "EINVAL", "E2BIG", "ok"]


def test_the_warden_bounds_a_question_for_rights(box):
    questions = [(b"/usr", 4), (b"junk", 0), (b"junk", 64), (0, 64), (b"/", 16385)]
    calls = [(LANDLOCK_CREATE_RULESET, *question, RIGHTS) for question in questions]
    results = box.calls(*calls, creating("new"))
    assert results == ["ok", "ok", "ok", "EFAULT", "E2BIG", "ok"]


def test_each_of_many_grants_is_checked_against_the_outer_cage(box):
    """Their paths fill several questions to the warden."""
    files = [write(box.workspace / f"{'x' * 200}/{n}") for n in range(200)]
    options = [word for file in files for word in ("--write", file)]
    words = inner(box, *options, preset="minimal")
    assert box.run(*words, "echo", "ran", **outer(box)).output == "ran\n"
    result = box.run(*words, "echo", "ran", **outer(box, "--protect", files[150]))
    assert result.returncode == 125
    assert f"does not allow writing {files[150]};" in result.stderr
