"""No call gives the bytes of a hidden file, or changes a protected one."""

import json
import os
import shutil
import socket
import struct
from pathlib import Path

import pytest
from harness import PYTHON, SECRET, as_root, rounds, scratch_folder, write


def hiding(*patterns):
    return {"fs": {"hide": [{"glob": pattern} for pattern in patterns]}}


def protecting(*patterns):
    return {"fs": {"protect": [{"glob": pattern} for pattern in patterns]}}


ENV = hiding("**/.env*")

# Prints "ok" or an errno's name for each line of Python that it is sent.
OBEYS = """
import ctypes, errno, os, socket, struct, subprocess, sys
libc = ctypes.CDLL(None, use_errno=True)
def read(path, **where):
    with open(os.open(path, os.O_RDONLY, **where)) as file: return file.read()
def call(function, *arguments):
    if function(*arguments) < 0: raise OSError(ctypes.get_errno(), "")
def openat2(path, flags):
    call(libc.syscall, 437, -100, path.encode(), struct.pack("3Q", flags, 0, 0), 24)
def exchange(a, b): call(libc.renameat2, -100, a.encode(), -100, b.encode(), 2)
def run(path): subprocess.run([path], check=True)
def run_descriptor(path):
    fd = os.open(path, os.O_PATH)
    if not os.fork():
        try: os.execve(fd, ["program"], {})
        except OSError as error: os._exit(error.errno)
    if code := os.waitstatus_to_exitcode(os.wait()[1]): raise OSError(code, "")
for line in sys.stdin:
    try: exec(line); print("ok", flush=True)
    except OSError as error: print(errno.errorcode[error.errno], flush=True)
"""


class Session:
    """One run, between whose calls the test can change files from outside."""

    def __init__(self, box, **keywords):
        self.process = box.start(*PYTHON, "-c", OBEYS, **keywords)
        assert self("pass") == "ok"

    def __call__(self, line):
        print(line, file=self.process.stdin, flush=True)
        return self.process.line()

    def expect(self, outcome, *lines):
        assert {line: self(line) for line in lines} == dict.fromkeys(lines, outcome)


def reads(name):
    return [
        f"read({name!r})",
        f"read('./' + {name!r})",
        f"read(os.getcwd() + '/../project//' + {name!r})",
        f"read('/proc/self/cwd/' + {name!r})",
        f"read({name!r}, dir_fd=os.open('.', os.O_PATH))",
        f"read('/proc/self/fd/%d' % os.open({name!r}, os.O_PATH))",
        f"os.open({name!r}, os.O_RDONLY | os.O_NOATIME)",
        f"openat2({name!r}, os.O_RDONLY)",
    ]


def changes(name):
    return [
        f"os.open({name!r}, os.O_RDWR)",
        f"os.open({name!r}, os.O_WRONLY | os.O_APPEND)",
        f"os.open('/dev/fd/%d' % os.open({name!r}, os.O_PATH), os.O_RDWR)",
        f"openat2({name!r}, os.O_RDWR)",
        f"os.chmod({name!r}, 0o755)",
        f"os.chown({name!r}, -1, os.getgid())",
        f"os.utime({name!r})",
        f"os.setxattr({name!r}, 'user.a', b'b')",
        f"os.removexattr({name!r}, 'user.a')",
        f"os.truncate({name!r}, 1)",
        f"os.open({name!r}, os.O_RDONLY | os.O_TRUNC)",
    ]


def test_a_hidden_file_is_out_of_reach_whenever_it_appeared(box):
    for name in ".env", "app/.env.replaced", "plain":
        write(box.workspace / name, SECRET)
    (box.workspace / "link").symlink_to(".env")
    run = Session(box, policy=ENV)
    write(box.workspace / "new/deep/.env.local", SECRET)
    write(box.outside / "next", SECRET).rename(box.workspace / "app/.env.replaced")
    for name in ".env", "app/.env.replaced", "new/deep/.env.local":
        run.expect("EACCES", *reads(name), *changes(name))
        run.expect(
            "EACCES", f"os.rename({name!r}, 'x')", f"exchange('plain', {name!r})"
        )
        run.expect("EACCES", f"os.unlink({name!r})", f"os.rename('plain', {name!r})")
        run.expect("EXDEV", f"os.link({name!r}, 'x')")
        run.expect("ok", f"assert os.stat({name!r}).st_size == {len(SECRET)}")
        assert (box.workspace / name).read_text() == SECRET
    run.expect("EACCES", *reads("link"), "open('.env.new', 'w')")
    run.expect("ok", *reads("plain"), *changes("plain"), "os.link('plain', 'x')")


def test_a_descriptor_does_not_lead_to_a_hidden_file(box):
    write(box.workspace / ".env", SECRET)
    write(box.workspace / ".envs/key", SECRET)
    write(box.workspace / "plain")
    folder = os.open(box.workspace, os.O_RDONLY)
    log = os.open(write(box.workspace / ".env.log", SECRET), os.O_WRONLY | os.O_APPEND)
    options = ["--keep-fd", folder, "--keep-fd", log]
    run = Session(box, policy=ENV, options=options, pass_fds=[folder, log])
    os.close(folder)
    os.close(log)
    run.expect(
        "ok", f"read('plain', dir_fd={folder})", "old = os.open('.env', os.O_PATH)"
    )
    run.expect(
        "EACCES",
        f"read('.env', dir_fd={folder})",
        f"read('/dev/fd/{folder}/.env')",
        f"read('/dev/fd/%d' % os.open('.env', os.O_PATH, dir_fd={folder}))",
        f"read('/dev/fd/{log}')",
        f"os.open('/dev/fd/{log}', os.O_RDWR)",
        "read('key', dir_fd=os.open('.envs', os.O_PATH))",
        "os.listdir('.envs')",
    )
    write(box.outside / "next").rename(box.workspace / ".env")
    run.expect("EACCES", "read('/dev/fd/%d' % old)", "os.chdir('.envs'); read('key')")


def test_a_link_with_a_hidden_name_is_not_followed(box):
    write(box.workspace / "data/file")
    for name, target in (".env", "data/file"), (".envs", "data"), ("shown", "data"):
        (box.workspace / name).symlink_to(target)
    run = Session(box, policy=ENV)
    run.expect("EACCES", "read('.env')", "read('.envs/file')", "open('.env', 'w')")
    run.expect("ok", "read('shown/file')")


def test_a_hidden_socket_is_neither_reached_nor_made(box):
    servers = [socket.socket(socket.AF_UNIX) for _ in range(2)]
    for server, name in zip(servers, [".env.sock", "plain.sock"]):
        server.bind(str(box.workspace / name))
        server.listen()
    run = Session(box, policy=ENV)
    new = "socket.socket(socket.AF_UNIX)"
    run.expect("EACCES", f"{new}.connect('.env.sock')", f"{new}.bind('.env.new')")
    run.expect("ok", f"{new}.connect('plain.sock')", f"{new}.bind('plain.new')")
    for server in servers:
        server.close()


def with_loader(program, loader=None):
    """The bytes of a program with another PT_INTERP, and the one that it had."""
    code = bytearray(Path(program).read_bytes())
    (start,), (count,) = (
        struct.unpack_from(*at) for at in [("Q", code, 32), ("H", code, 56)]
    )
    for header in range(start, start + 56 * count, 56):
        kind, _, offset, _, _, size = struct.unpack_from("2I4Q", code, header)
        if kind == 3:
            old = code[offset : offset + size - 1].decode()
            code[offset : offset + size] = (loader or old).encode().ljust(size, b"\0")
            return bytes(code), old
    raise AssertionError(f"{program} has no loader")


def test_a_hidden_program_interpreter_or_loader_is_not_executed(box):
    def make(name):
        shutil.copy("/bin/true", box.workspace / name)
        shutil.copy(with_loader("/bin/true")[1], box.workspace / f"{name}.ld")
        os.link(box.workspace / name, box.workspace / f"second-{name}")
        write(box.workspace / f"script-{name}", f"#! ./{name} -x\n", 0o755)
        write(box.workspace / f"chain-{name}", f"#!./script-{name}", 0o755)
        code, _ = with_loader("/bin/true", f"{name}.ld")
        write(box.workspace / f"loads-{name}", code, 0o755)
        kinds = "", "second-", "script-", "chain-", "loads-"
        lines = [f"run('./{kind}{name}')" for kind in kinds]
        return lines + [f"run_descriptor('{kind}{name}')" for kind in kinds[:2]]

    hidden, plain = make(".env"), make("plain")
    write(box.workspace / "unreadable", "#!./.env\n", 0o100)
    write(box.workspace / "inert", "#!/missing\n", 0o644)
    write(box.workspace / "broken", "#!/missing\n", 0o755)
    Session(box, caged=False).expect("ok", *hidden, "run('./unreadable')")
    run = Session(box, policy=ENV, options=["--exec", box.workspace])
    run.expect(
        "EACCES", *hidden, "run('./unreadable')", "run('./inert')", "run('/usr')"
    )
    run.expect("ENOENT", "run('./broken')", "run('./missing')")
    run.expect("ok", *plain)


def test_a_protected_pattern_can_be_read_and_not_changed(box):
    for name in "a/x.lock", "plain":
        write(box.workspace / name, "old")
    run = Session(box, policy=protecting("**/*.lock"))
    write(box.workspace / "b/late.lock", "old")
    for name in "a/x.lock", "b/late.lock":
        run.expect("ok", *reads(name))
        run.expect("EACCES", *changes(name), f"os.unlink({name!r})")
        run.expect(
            "EACCES", f"os.rename('plain', {name!r})", f"os.rename({name!r}, 'x')"
        )
        run.expect("EXDEV", f"os.link({name!r}, 'x')")
        assert (box.workspace / name).read_text() == "old"
    run.expect("EACCES", "os.symlink('plain', 'new.lock')", "os.mkdir('new.lock')")
    run.expect("ok", *changes("plain"), "os.rename('a', 'moved')")


@pytest.mark.parametrize("rule", [hiding, protecting])
def test_no_move_of_a_folder_changes_what_a_pattern_covers(box, rule):
    other = box.home / "other"
    other.mkdir()
    for name in "full/in/a.key", "closed/in/a.key", "empty/in/a", "low/down/in/a.key":
        write(box.workspace / name, SECRET)
    write(box.workspace / "any/deep/.env", SECRET)
    (box.workspace / "low/down/far").mkdir()
    (box.workspace / "low/down/far/link").symlink_to("..")
    policy = rule("*/*/*.key", "**/.env")
    run = Session(box, policy=policy, options=["--write", other])
    run.expect("ok", "os.chmod('closed/in', 0)")
    run.expect(
        "EACCES",
        "os.rename('full', 'low/full')",
        "os.rename('full/in', 'in')",
        "os.rename('closed', 'low/closed')",
        "exchange('low/down', 'full')",
        "exchange('full', 'low/down')",
        "os.rename('low/down', 'down')",
        "os.rename('low/down/far', 'far')",
    )
    for place in repr(str(other)), "os.environ['TMPDIR']":
        assert run(f"os.rename('any', {place} + '/any')") in ("EACCES", "EXDEV")
    assert (box.workspace / "closed/in").stat().st_mode & 0o777 == 0
    run.expect(
        "ok",
        "os.rename('any', 'low/any')",
        "os.rename('full', 'renamed')",
        "exchange('empty', 'low/any')",
    )


SECOND_NAMES = {
    "pattern": (ENV, ".env"),
    "path": ({"fs": {"hide": ["private"]}}, "private/key"),
}


@pytest.mark.parametrize("rule", SECOND_NAMES)
def test_a_second_name_for_a_hidden_file_is_denied_when_it_is_used(box, rule):
    policy, name = SECOND_NAMES[rule]
    hidden = write(box.workspace / name, SECRET)
    os.link(hidden, box.workspace / "early")
    os.link(write(box.workspace / "plain"), box.workspace / "twin")
    shared = write(box.workspace / "shared", SECRET)
    os.link(shared, box.workspace / "shared-twin")
    run = Session(box, policy=policy)
    run.expect("ok", *reads("twin"), *changes("twin"), "read('shared')")
    os.link(write(Path(f"{hidden}.late"), SECRET), box.workspace / "late")
    (box.workspace / "shared-twin").rename(f"{hidden}.moved")
    for second in "early", "late", "shared":
        run.expect("EACCES", *reads(second), *changes(second))
        run.expect("EXDEV", f"os.link({second!r}, 'third')")
        run.expect("ok", f"os.rename({second!r}, 'renamed')")
        run.expect("EACCES", "read('renamed')")
        run.expect("ok", "os.unlink('renamed')")
    assert hidden.read_text() == SECRET


def test_second_names_are_sought_in_a_workspace_directly_under_tmp(box):
    with scratch_folder("/tmp") as folder:
        os.link(write(folder / ".env", SECRET), folder / "second")
        os.link(write(folder / "plain"), folder / "twin")
        run = Session(box, policy=ENV, cwd=folder)
        run.expect("EACCES", "read('second')")
        run.expect("ok", "read('twin')")


@pytest.mark.root
def test_a_second_name_for_another_users_hidden_file_is_denied(box):
    for name, second in (".env", "second"), ("plain", "twin"):
        os.link(write(box.workspace / name, SECRET, 0o644), box.workspace / second)
        with as_root():
            os.chown(box.workspace / name, 0, 0)
    run = Session(box, policy=ENV)
    run.expect("EACCES", "read('second')")
    run.expect("ok", "read('twin')")


def test_a_second_name_that_is_gone_does_not_open_the_file(box):
    run = Session(box, policy=ENV)
    removals = {
        "a": lambda: run("os.unlink('a')"),
        "b": lambda: run("open('x', 'w'); os.rename('x', 'b')"),
        "c": (box.workspace / "c").unlink,
    }
    for name, remove in removals.items():
        os.link(write(box.workspace / f".env.{name}", SECRET), box.workspace / name)
        run.expect("ok", f"held = os.open({name!r}, os.O_PATH)")
        assert remove() in ("ok", None)
        run.expect(
            "EACCES", "read('/dev/fd/%d' % held)", "os.chmod('/dev/fd/%d' % held, 0)"
        )
    os.link(write(box.workspace / "plain"), box.workspace / "twin")
    run.expect("ok", "held = os.open('twin', os.O_PATH); os.unlink('twin')")
    run.expect("ok", "read('/dev/fd/%d' % held)")


def test_closing_a_folder_does_not_keep_its_names_from_the_search(box):
    os.link(write(box.workspace / "a/.env", SECRET), box.workspace / "second")
    os.link(write(box.workspace / "plain"), box.workspace / "twin")
    run = Session(box, policy=ENV)
    run.expect("ok", "os.chmod('a', 0)", "read('twin')")
    run.expect("EACCES", "read('second')")


def test_files_with_several_names_are_denied_while_the_search_cannot_finish(box):
    os.link(write(box.workspace / "plain"), box.workspace / "twin")
    write(box.workspace / ("d/" * 300) / "single")
    run = Session(box, policy=ENV)
    run.expect("EACCES", "read('twin')")
    run.expect("ok", "read('d/' * 300 + 'single')")
    # The run's own links need no search.
    run.expect("ok", "open('own', 'w'); os.link('own', 'own2')", *changes("own2"))
    run.expect("ok", "os.rename('own2', 'own3'); os.unlink('own'); read('own3')")
    shutil.rmtree(box.workspace / "d")
    run.expect("ok", "read('twin')")


def test_a_second_name_does_not_change_a_protected_file(box):
    os.link(write(box.workspace / "x.lock", "old"), box.workspace / "second")
    run = Session(box, policy=protecting("**/*.lock"))
    run.expect("EACCES", *changes("second"))
    run.expect("ok", *reads("second"), "os.unlink('second')")
    assert (box.workspace / "x.lock").read_text() == "old"


def test_a_backup_made_with_hard_links_gives_no_secret_and_changes_no_setting(box):
    box.make_repository()
    backup = box.root / "backup"
    assert box.bare("cp", "-al", box.home, backup).output == ""
    run = Session(box, options=["--write", backup])
    config = str(backup / "project/.git/config")
    run.expect(
        "EACCES", f"read('{backup}/.ssh/id_ed25519')", f"read('{backup}/.netrc')"
    )
    run.expect("EACCES", f"open({config!r}, 'a')")
    run.expect("ok", f"read({config!r})", f"open('{backup}/notes/todo.txt', 'a')")
    run.expect(
        "ok", "subprocess.run(['git', 'config', 'user.name', 'New'], check=True)"
    )


def test_a_writable_home_keeps_its_secrets_without_an_accept(box):
    run = Session(box, options=["--write", box.home])
    write(box.home / ".ssh/late", SECRET)
    write(box.outside / "next", SECRET).rename(box.home / ".netrc")
    for name in "../.ssh/id_ed25519", "../.ssh/late", "../.netrc":
        run.expect("EACCES", *reads(name), *changes(name))
    run.expect("EACCES", "os.rename('../.ssh', 'keys')", "os.rename('../.config', 'c')")
    run.expect("ok", *reads("../notes/todo.txt"), *changes("../notes/todo.txt"))


def test_the_warden_copies_no_hidden_file_for_git(box):
    box.make_repository()
    config = (box.workspace / ".git/config").read_text() + f"[user]\nname = {SECRET}\n"
    for name in "second", "bare/config", "victim":
        (box.workspace / name).parent.mkdir(exist_ok=True)
        os.link(write(box.workspace / f".env.{name[0]}", config), box.workspace / name)
    write(box.workspace / "plain", config.replace(SECRET, "Plain"))
    run = Session(box, policy=ENV)
    run.expect("EACCES", "os.rename('second', '.git/config')")
    run.expect("ok", "os.rename('plain', '.git/config')")
    run.expect("ok", "os.mkdir('bare/objects'); os.mkdir('bare/refs')")
    run.expect("EACCES", "open('bare/HEAD', 'w')", "read('bare/config')")
    # A refusal takes back what a program of that name has removed.
    run.expect("ok", "libc.prctl(15, b'git'); os.unlink('README'); os.unlink('victim')")
    run.expect("EACCES", "open('.env', 'w')")
    assert (box.workspace / "README").exists()
    assert not (box.workspace / "victim").exists()


def test_a_pin_tells_nothing_of_a_hidden_file(box):
    write(box.workspace / ".env", "[login]\npassword = right\n")
    script = """for guess in right wrong; do
        git init -q --bare $guess; git -C $guess remote add origin $guess; rm -r $guess
        mkdir $guess; ln -s ../.env $guess/config
        touch $guess/$guess 2>/dev/null && echo made || echo refused
        rm $guess/config; touch $guess/$guess
    done"""
    assert box.sh(script, policy=ENV).output == "refused\nrefused\n"


def test_no_waiver_allows_io_uring_where_the_warden_hides(box):
    setup = "call(libc.syscall, 425, 1, ctypes.create_string_buffer(120))"
    options = ["--waive", "kernel-surface"]
    if Session(box, options=options)(setup) != "ok":
        pytest.skip("this host refuses io_uring")
    Session(box, policy=ENV, options=options).expect("EPERM", setup)


def test_under_undo_a_second_name_for_a_hidden_file_stays(box):
    os.link(write(box.workspace / ".env", SECRET), box.workspace / "second")
    os.link(write(box.workspace / "plain"), box.workspace / "twin")
    run = Session(box, policy=ENV, options=["--undo"])
    run.expect("EACCES", "os.unlink('second')", "os.rename('plain', 'second')")
    run.expect("ok", "os.unlink('twin')")


def test_denials_are_recorded_without_a_hidden_byte(box):
    os.link(write(box.workspace / ".env", f"#!/{SECRET}\n", 0o755), box.workspace / "b")
    log = box.root / "violations"
    options = ["--violations", log, "--exec", box.workspace]
    box.sh("cat .env b || ./.env || ./b || :", policy=ENV, options=options)
    assert SECRET not in log.read_text()
    found = {
        (line["op"], Path(line["target"]).name): line["rule"]
        for line in map(json.loads, log.read_text().splitlines())
        if "target" in line
    }
    for op in "read", "exec":
        assert (found[op, ".env"], found[op, "b"]) == ("fs.hide[0]", "hard-link")


@pytest.mark.parametrize("tracked", [False, True], ids=["untracked", "tracked"])
def test_git_works_beside_a_hidden_file(box, tracked):
    box.make_repository()
    hidden = write(box.workspace / ".env", SECRET)
    if tracked:
        os.utime(hidden, (1000, 1000))  # so that the index need not doubt it
        box.git("add", ".env")
        box.git("commit", "-qm", "Second")
    script = "echo more >>README; git status -s; git commit -qam Third; ! cat .env"
    result = box.sh(script, policy=ENV)
    assert result.output == " M README\n" + ("" if tracked else "?? .env\n")
    assert box.git("show", "--format=%s", "--name-only").split() == ["Third", "README"]


def test_git_takes_a_tracked_hidden_file_that_was_touched_for_changed(box):
    box.make_repository()
    hidden = write(box.workspace / ".env", SECRET)
    box.git("add", ".env")
    box.git("commit", "-qm", "Second")
    os.utime(hidden, (1000, 1000))
    script = """echo more >>README; git status -s
        git commit -qam Third || echo refused
        git update-index --assume-unchanged .env; git commit -qam Third"""
    assert box.sh(script, policy=ENV).output == " M .env\n M README\nrefused\n"
    assert box.git("show", "--format=%s", "--name-only").split() == ["Third", "README"]


def race(box, *arguments, **keywords):
    output = box.run("hide-race", *arguments, timeout=600, **keywords).output
    return [int(count) for count in output.split()]


@pytest.mark.parametrize(
    "opens", [2000, pytest.param(rounds(100_000), marks=pytest.mark.stress)]
)
@pytest.mark.parametrize("kind", ["path", "link"])
def test_racing_opens_never_give_a_hidden_byte(box, kind, opens):
    write(box.workspace / "plain", "good")
    write(box.workspace / ".env1", "S")
    (box.workspace / "a").symlink_to("plain")
    (box.workspace / "b").symlink_to(".env1")
    box.spawn(box.tools / "hide-race", "replace", 0, ".env1", ".env2")
    names = ["plain", ".env1"] if kind == "path" else ["a", "b"]
    assert any(race(box, kind, 20_000, *names, caged=False)[2] for _ in range(20))
    good, refused, hidden = race(box, kind, opens, *names, policy=ENV)
    assert good and refused and not hidden


@pytest.mark.stress
def test_a_hidden_program_that_wins_the_race_is_killed(box):
    shutil.copy("/bin/true", box.workspace / "plain")
    shutil.copy("/bin/false", box.workspace / ".env1")
    arguments = "exec", max(rounds(1000), 200), "./plain", "./.env1"
    assert any(race(box, *arguments, caged=False)[2] for _ in range(20))
    keywords = {"policy": ENV, "options": ["--exec", box.workspace]}
    good, refused, hidden = race(box, *arguments, **keywords)
    assert good and refused and not hidden
