"""The private home, and cagectl home."""

import fcntl
import json
import os
import shutil
from pathlib import Path

import pytest
from ctl import answer, ctl
from harness import as_root, creating, opening, wait_until, write

pytestmark = pytest.mark.hosts("t1", "t2")
FIXTURE = Path(__file__).parents[1] / "fixtures/homes-1"
NAMED = ["--home", "mine"]


def store(box):
    return box.home / ".local/state/cage-exec/homes-1"


def homes(box):
    return answer(box, "home", "list")["homes"]


def settle(box):
    wait_until(lambda: not any(home["in_use"] for home in homes(box)))


def paths(folder):
    """A warden may be removing them meanwhile."""
    return [Path(top, name) for top, a, b in os.walk(folder) for name in a + b]


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in paths(folder))


def own_names(box, home):
    """Those in a private home that its lock does not list as placeholders."""
    settle(box)
    records = (store(box) / home / "lock").read_text().split("\0")
    placed = {record[1:].removeprefix(f"{home}/files/") for record in records}
    return [name for name in names(store(box) / home / "files") if name not in placed]


def real_home(box):
    state = box.home / ".local"
    return {
        path: (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in paths(box.home)
        if not path.is_relative_to(state)
    }


def deep_grant(box):
    write(box.home / ".tool/registry/crate", "host\n")
    write(box.home / ".tool/login", "secret\n")
    return ["--read", box.home / ".tool/registry"]


def start_waiting(box, script="", **keywords):
    """A run that goes on with `script` once its input ends."""
    run = box.start("bash", "-uc", f"echo ready; read; {script}", **keywords)
    assert run.line().strip() == "ready"
    return run


def test_writes_last_and_the_real_home_does_not_change(box):
    options = deep_grant(box)
    before = real_home(box)
    first = """
        mkdir -p ~/.ssh ~/.tool/bin ~/.cache/a ~/repo/.git/hooks
        for f in .bashrc .ssh/known_hosts .tool/login repo/.git/hooks/pre-commit; do
            echo private >~/$f
        done
        cp /bin/echo ~/.tool/bin/say
        printf '#!%s\\n' ~/.tool/bin/say >~/script; chmod +x ~/script
        if echo x >~/.tool/registry/new || mv ~/.tool ~/moved; then exit 1; fi
    """
    result = box.sh(first, options=options)
    assert (result.output, result.caged["home_use"]) == ("", "kept")
    second = """
        cat ~/.bashrc ~/.tool/login ~/.tool/registry/crate
        ls ~/.tool ~/.ssh | grep -v : | xargs
        ~/script | grep -c script
        cd ~/.cache/a; /bin/pwd -P; realpath ../../.tool/registry
        find ~ -name crate
    """
    assert box.sh(second, options=options, preset="build").output.splitlines() == [
        "private",
        "private",
        "host",
        "known_hosts bin login registry",
        "1",
        f"{box.home}/.cache/a",
        f"{box.home}/.tool/registry",
        f"{box.home}/.tool/registry/crate",
    ]
    assert box.run(box.home / ".tool/bin/say", "hello").output == "hello\n"
    assert real_home(box) == before


def test_sockets_locks_renames_and_links_work(box):
    script = """if True:
        import errno, fcntl, os, socket, sys
        workspace, home = os.getcwd(), os.environ["HOME"]
        server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
        server.bind(home + "/socket"); server.listen(); client.connect(home + "/socket")
        os.makedirs(home + "/a/b"); os.chdir(home + "/a")
        held = open("b/file", "w"); fcntl.flock(held, fcntl.LOCK_EX)
        os.rename("b", home + "/c"); os.link("../c/file", "hard")
        os.symlink(home + "/c/file", "soft")
        assert os.path.samefile("soft", "hard")
        assert os.path.realpath("soft") == home + "/c/file"
        os.symlink(home + "/c", workspace + "/venv")
        open(workspace + "/file", "w")
        for call, *paths in (
            (fcntl.flock, open("soft"), fcntl.LOCK_EX | fcntl.LOCK_NB),
            (os.link, workspace + "/file", "second"),
        ):
            try:
                call(*paths)
            except OSError as error:
                print(errno.errorcode[error.errno])
    """
    assert box.python(script).output.split() == ["EAGAIN", "EXDEV"]
    assert box.sh("test -f venv/file; cd ~/a; test -f soft").output == ""


def test_a_run_that_writes_nothing_leaves_nothing(box):
    options = deep_grant(box)
    assert "project" in box.sh("ls ~ ~/.tool", options=options).output
    wait_until(lambda: names(store(box)) == [])
    box.attempt("no-such-command").refusal("not-found", 127)
    wait_until(lambda: names(store(box)) == [])
    assert box.sh("echo >~/one", options=options).output == ""
    settle(box)
    assert "one" in names(Path(answer(box, "home", "path")["path"]))
    assert box.sh("rm ~/one", options=options).output == ""
    wait_until(lambda: names(store(box)) == [])


def test_the_home_is_tidy_when_cage_run_returns(box):
    grants = [write(box.home / f"many/{n}/file") for n in range(100)]
    options = [word for path in grants for word in ("--read", path)]
    assert box.start("true", options=options, program="cage-run").wait() == 0
    assert os.listdir(store(box)) == []


def test_an_empty_home_with_many_placeholders_stays_until_a_run_needs_few(box):
    grants = [write(box.home / f"many/{n}") for n in range(300)]
    options = [word for path in grants for word in ("--read", path)]
    assert box.run("true", options=[*NAMED, *options], program="cage-run").output == ""
    assert len(os.listdir(store(box) / "named-mine/files/many")) == 300
    assert "many" not in box.sh("ls ~", options=NAMED, program="cage-run").output
    assert os.listdir(store(box)) == []


def test_placeholders_stay_only_for_a_launch_that_needs_them(box):
    many = box.home / "many"
    for n in range(7):
        write(many / f"{n}/file", f"{n}\n")
    (many / "link").symlink_to("1")

    def listing(*granted, script=""):
        options = [word for name in granted for word in ("--read", many / str(name))]
        output = box.sh(f"{script}\nls -A ~/many", options=options).output.split()
        settle(box)
        return sorted(output)

    every = sorted([*map(str, range(7)), "link"])
    assert listing(*every, script="mkdir ~/own ~/many/own") == [*every, "own"]
    files = Path(answer(box, "home", "path")["path"]) / "many"
    assert names(files) == [*every, "own"]

    shutil.rmtree(many / "0")
    write(many / "0", "now a file\n")
    (many / "link").unlink()
    (many / "link").symlink_to("2")
    every.remove("6")
    script = "grep -q now ~/many/0; grep -qx 2 ~/many/link/file"
    assert listing(*every, script=script) == [*every, "own"]

    assert listing(3) == ["3", "own"]
    assert names(files) == ["3", "own"]


def test_a_launch_that_has_only_begun_keeps_no_stale_placeholder(box):
    assert box.sh("echo >~/own", options=[*NAMED, *deep_grant(box)]).output == ""
    settle(box)
    assert ".tool/registry" in names(store(box) / "named-mine/files")
    with open(store(box) / "named-mine/lock") as lock:
        fcntl.lockf(lock, fcntl.LOCK_SH, 1)  # as a launch does first
        seen = box.sh("ls -A ~", options=NAMED).output.split()
    assert "own" in seen and ".tool" not in seen


def test_prune_counts_a_run_that_makes_no_placeholder(box):
    def make_old():
        (lock,) = store(box).glob("*/lock")
        os.utime(lock, (0, 0))
        return lock

    assert box.sh("echo >~/own").output == ""
    settle(box)
    lock = make_old()
    run = start_waiting(box)
    assert lock.stat().st_mtime > 0, "in case its warden is killed"
    make_old()
    assert run.finish("\n").output == ""
    settle(box)
    assert answer(box, "home", "prune", "30")["removed"] == []
    make_old()
    assert len(answer(box, "home", "prune", "30")["removed"]) == 1


def test_homes_are_out_of_each_others_reach_under_read_home(box):
    write(box.home / "notes/real", "real\n")
    assert box.sh("echo mine >~/token", options=NAMED).output == ""
    token = store(box) / "named-mine/files/token"
    assert token.read_text() == "mine\n"
    before = real_home(box)
    script = """
        cat ~/notes/real; echo new >~/new; cat ~/new
        mkdir -p "$XDG_CACHE_HOME"; ln -s "$1" ~/link
        for f in "$1" ~/token ~/link ~/.ssh/id_*; do if cat "$f"; then exit 1; fi; done
        if echo x >~/notes/real; then exit 1; fi
    """
    assert box.sh(script, token, options=["--read", "~"]).output == "real\nnew\n"
    assert real_home(box) == before


def test_each_command_line_has_its_own(box):
    def visit(word):
        script = "echo >>~/visits; wc -l <~/visits"
        return int(box.sh(script, word, preset="mcp-server").output)

    assert [visit("a"), visit("a\n\x1b[31m"), visit("a")] == [1, 1, 2]
    listing = ctl(box, "home", "list").output
    assert listing.count("\n") == 2 and "\x1b" not in listing and "~/visits" in listing


def test_what_is_planted_at_mount_points_is_set_aside(box):
    options = [*deep_grant(box), *NAMED]
    write(box.home / "single", "file\n")
    options += ["--read", box.home / "single"]
    plant = """
        ln -s "$1" ~/.tool; mkdir ~/single; echo mine >~/single/x; chmod 0 ~
    """
    assert box.sh(plant, box.outside, options=NAMED).output == ""
    script = "cat ~/.tool/registry/crate ~/single ~/single.*/x; ls ~/.tool"
    assert box.sh(script, options=options).output == "host\nfile\nmine\nregistry\n"
    assert names(box.outside) == ["file"]


def test_a_run_cannot_move_the_mount_points_of_another(box):
    script = "cat ~/.tool/registry/crate ~/shared"
    first = start_waiting(box, script, options=[*deep_grant(box), *NAMED])
    tool = box.home / ".tool"
    moves = [("renameat", -100, tool, -100, box.home / "moved")]
    moves.append(("unlinkat", -100, tool / "registry", 0x200))
    assert box.calls(*moves, options=NAMED) == ["EBUSY", "EBUSY"]
    assert box.sh("echo both >~/shared", options=NAMED).output == ""
    refused = ctl(box, "home", "remove", "mine")
    assert refused.returncode == 1 and "in use" in refused.stderr
    assert first.finish("\n").output == "host\nboth\n"
    assert own_names(box, "named-mine") == ["shared"]


def test_many_runs_start_and_end_in_one_home_at_once(box):
    options = deep_grant(box)
    command = ["cat", box.home / ".tool/registry/crate"]
    runs = [box.start(*command, options=options) for _ in range(12)]
    assert {run.finish().output for run in runs} == {"host\n"}
    wait_until(lambda: names(store(box)) == [])


def test_without_a_state_folder_a_home_goes_with_the_run(box):
    (box.root / "closed").mkdir(0o500)
    (box.root / "tmp").mkdir()
    env = {"XDG_STATE_HOME": str(box.root / "closed"), "TMPDIR": str(box.root / "tmp")}
    script = "test ! -e ~/file; echo x >~/file; cat ~/file; echo >made"
    for _ in range(2):
        result = box.sh(script, env=env)
        assert (result.output, result.caged["home_use"]) == ("x\n", "temporary")
    wait_until(lambda: names(box.root / "tmp") == [])
    said = ctl(box, "check", "--preset", "agent-workspace", env=env).output
    assert "lasts only for the run" in said
    error = box.attempt("true", options=NAMED, env=env).refusal("system")
    assert "XDG_STATE_HOME" in error["message"]


def test_a_writable_real_home_is_used(box):
    result = box.sh("echo x >~/file", options=["--write", "~"])
    assert (result.output, result.caged["home_use"]) == ("", "real")
    assert (box.home / "file").read_text() == "x\n"


def test_patterns_and_undo_leave_it_alone(box):
    write(box.workspace / "a.key", "host")
    options = ["--undo", "--hide", "~/**/*.key"]
    script = "echo mine >~/b.key; cat ~/b.key; echo >made; ! cat a.key"
    assert box.sh(script, options=options).output == "mine\n"
    changes = answer(box, "changes")["changes"]
    assert [change["path"] for change in changes] == [str(box.workspace / "made")]


def test_a_folder_for_sockets_in_the_home_is_not_readable(box):
    write(box.home / "sockets/file", "secret")
    reading = ("openat", -100, box.home / "sockets/file", os.O_RDONLY)
    assert box.call(reading, options=["--read", "~/sockets"]) == "ok"
    assert box.call(reading, options=["--socket", "~/sockets"]) in ("EACCES", "ENOENT")


def test_violations_name_the_hosts_files_and_no_private_write(box):
    log, data = box.root / "violations", write(box.home / "data/file")
    calls = [opening(data), creating(data.parent / "new")]
    calls += [creating(box.home / "mine"), opening(box.home / "nowhere")]
    outcomes = box.calls(*calls, options=["--violations", log])
    assert outcomes == ["ENOENT", "ENOENT", "ok", "ENOENT"]
    found = [json.loads(line) for line in log.read_text().splitlines()]
    found = {(d["op"], d["target"]) for d in found if str(box.home) in str(d)}
    assert found == {("read", str(data)), ("write", str(data.parent / "new"))}


def test_explain_tells_private_from_real(box):
    def explain(*words):
        return ctl(box, "explain", "--preset", "agent-workspace", *words)

    assert "private home" in explain("write", box.home / "new").output
    result = explain("write", box.home / ".bashrc")
    assert result.returncode == 1 and "the host's file" in result.stdout
    said = ctl(box, "check", "--preset", "agent-workspace").output
    assert answer(box, "home", "path", status=1)["path"] in said


def test_remove_and_prune_take_hostile_trees(box):
    script = """if True:
        import os, sys
        os.chdir(os.environ["HOME"]); os.symlink(sys.argv[1], "link")
        os.mkdir("closed"); open("closed/file", "w"); os.chmod("closed", 0)
        for _ in range(30):
            os.mkdir("d" * 200); os.chdir("d" * 200)
        os.chmod(os.environ["HOME"], 0)
    """
    for options in (NAMED, []):
        assert box.python(script, box.outside, options=options).output == ""
    settle(box)
    assert answer(box, "home", "prune")["removed"] == []
    box.workspace.rmdir()
    assert ctl(box, "home", "prune", cwd="/").output.startswith("removed project-")
    assert ctl(box, "home", "remove", "../x", cwd="/").returncode == 2
    assert ctl(box, "home", "remove", "mine", cwd="/").output == "removed named-mine\n"
    assert (names(store(box)), names(box.outside)) == ([], ["file"])


def test_a_home_of_format_1_opens(box):
    uid, gid = os.geteuid(), os.getegid()
    store(box).parent.mkdir(0o700, parents=True)
    with as_root():
        shutil.copytree(FIXTURE, store(box))
        for path in [store(box), *store(box).rglob("*")]:
            os.chown(path, uid, gid)
    store(box).chmod(0o700)
    assert [(h["kind"], h["owner"]) for h in homes(box)] == [("named", ["agent"])]
    assert box.sh("cat ~/.config/note", options=["--home", "agent"]).output == "kept\n"
    assert own_names(box, "named-agent") == [".config", ".config/note"]
    # A later release must look for a command's home under the same name.
    found = answer(box, "home", "path", "command", "--", "npx", "a b", status=1)
    assert found["path"].endswith("/command-bf6c46455d31eede9fbdb56fc080af3d/files")


def test_what_the_policy_denies_gets_no_private_copy(box):
    hidden, kept = write(box.home / "secret"), write(box.home / "notes/todo")
    nested = write(box.home / "other/secret")
    inside = write(box.workspace / "secret")
    options = [*NAMED, "--read", "~", "--protect", "~/absent", "--hide", "~/unmade"]
    options += ["--hide", hidden, "--hide", nested, "--hide", inside]
    denied = [hidden, nested, inside, kept, kept.parent / "new", box.workspace / "new"]
    denied += [box.home / "absent", box.home / "unmade"]
    calls = [creating(path) for path in (*denied, box.home / "new")]
    outcomes = box.calls(*calls, preset="agent-readonly", options=options)
    assert [outcome == "ok" for outcome in outcomes] == [False] * len(denied) + [True]
    assert own_names(box, "named-mine") == ["new"]


def test_a_placeholder_shows_nothing_of_the_hosts_file(box):
    todo = write(box.home / "notes/todo.txt", "real\n")
    first = start_waiting(box, f"cat {todo}", options=["--read", todo])
    assert box.run("cat", todo).output == ""
    hiding = ["--read", todo, "--hide", f"{todo}*"]
    assert box.run("cat", todo, options=hiding).output == ""
    assert first.finish("\n").output == "real\n"


@pytest.mark.parametrize("program", ["cage-exec", "cage-run"])
def test_a_placeholder_that_cannot_be_made_refuses_the_launch(box, program):
    """Another run relies on a file where this one needs a folder."""
    os.mkfifo(box.workspace / "loadavg")  # a warden reads that name in /proc
    box.sh("touch ~/kept").output
    (lock,) = store(box).glob("*/lock")
    place = lock.with_name("files") / box.workspace.name
    place.rmdir()
    with open(lock) as pins:
        fcntl.lockf(pins, fcntl.LOCK_SH, 1, 2 + write(place).stat().st_ino)
        result = box.attempt("touch", "started", program=program)
    assert result.returncode == 125 and "cannot place" in result.stderr, result
    assert not (box.workspace / "started").exists()
    assert box.run("touch", "started", program=program).returncode == 0
