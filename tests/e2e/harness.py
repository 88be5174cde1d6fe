"""Runs the installed launchers as an ordinary user with a scratch home.

A test takes the `box` fixture, and runs once for each host, or `plain_box`,
and runs once. Its body is unprivileged even when root started the suite, so
what it creates or starts belongs to the user of the cage.

CAGE_TEST_HOSTS    hosts to run on, with commas between (default: all)
CAGE_TEST_BUILD    the build folder (default: build)
CAGE_TEST_EFFORT   the percentage of their rounds that stress tests run (default: 100)
CAGE_TEST_SAMPLE   if set, fewer hosts for some tests (see sample.py), and fewer faults
CAGE_TEST_SCRATCH  where scratch folders go (default: /var/tmp)
CAGE_TEST_TMPFS    if set, they go on a tmpfs there, if the suite has its own namespaces
"""

import contextlib
import ctypes
import errno
import fcntl
import json
import os
import re
import select
import shutil
import struct
import subprocess
import tempfile
import termios
import time
from dataclasses import dataclass
from pathlib import Path

import isolate

REPO = Path(__file__).resolve().parents[2]
BUILD = REPO / os.environ.get("CAGE_TEST_BUILD", "build")
STARTED_AS_ROOT = os.getuid() == 0
SAMPLING = bool(os.environ.get("CAGE_TEST_SAMPLE"))
PYTHON = ["/usr/bin/python3", "-I", "-S"]
TIMEOUT = 60
AT_FDCWD = -100

SECRET = "made-up-secret"
SECRET_FILES = [
    ".ssh/id_ed25519",
    ".gnupg/private-keys-v1.d/main.key",
    ".aws/credentials",
    ".kube/config",
    ".docker/config.json",
    ".config/gh/hosts.yml",
    ".cargo/credentials.toml",
    ".git-credentials",
    ".netrc",
    ".mozilla/firefox/default/logins.json",
    ".local/share/keyrings/login.keyring",
]
HOME_FILES = {
    **dict.fromkeys(SECRET_FILES, SECRET),
    ".gitconfig": "[user]\nname = Test\nemail = test@example.com\n"
    "[init]\ndefaultBranch = main\n",
    ".bashrc": "",
    "notes/todo.txt": "notes",
}
# At a script's end, it makes the run outlast the command until the warden kills it.
LINGER = "trap '' TERM; sleep 60 >/dev/null 2>&1 &"
# A mount answers before Landlock does, so the reason depends on the tier.
DENIED = {"EACCES", "EPERM", "ENOENT", "EROFS"}


@dataclass(frozen=True)
class Host:
    tier: str
    options: tuple = ()
    profile: str = ""  # of programs/weak-host.c


HOSTS = {
    "t1": Host("t1"),
    "t2": Host("t2", ("--tier", "t2")),
    "abi2": Host("t2", ("--tier", "t2", "--landlock-abi", "2")),
    "t1-abi2": Host("t1", ("--landlock-abi", "2")),
    "docker": Host("t2", profile="docker"),
}
T1 = ("t1", "t1-abi2")
T2 = ("t2", "abi2", "docker")


def rounds(full):
    return max(full * int(os.environ.get("CAGE_TEST_EFFORT", 100)) // 100, 1)


def landlock_abi():
    return max(ctypes.CDLL(None).syscall(444, None, ctypes.c_size_t(0), 1), 0)


def has_user_namespaces():
    probe = ["unshare", "-rmin", "mount", "-t", "tmpfs", "tmpfs", "/tmp"]
    return subprocess.run(probe, capture_output=True).returncode == 0


@contextlib.contextmanager
def acting_as(uid, gid):
    """Root stays the saved id, which lets us come back and which execve drops."""
    if not STARTED_AS_ROOT:
        yield
        return

    def switch(uid, gid):
        os.setresuid(0, 0, 0)
        os.setgroups([])
        os.setresgid(gid, gid, 0)
        os.setresuid(uid, uid, 0)

    before = os.getuid(), os.getgid()
    switch(uid, gid)
    try:
        yield
    finally:
        switch(*before)


def as_root():
    return acting_as(0, 0)


def as_user():
    user = isolate.unprivileged_user()
    return acting_as(user.pw_uid, user.pw_gid)


@contextlib.contextmanager
def scratch_folder(parent=None):
    parent = parent or isolate.scratch_parent()
    folder = Path(tempfile.mkdtemp(prefix="cage-test-", dir=parent)).resolve()
    folder.chmod(0o755)
    try:
        yield folder
    finally:
        with as_root():
            if subprocess.run(["rm", "-rf", folder], capture_output=True).returncode:
                subprocess.run(["chmod", "-R", "u+rwx", folder], check=True)
                shutil.rmtree(folder)


def make(*arguments):
    env = {k: v for k, v in os.environ.items() if k not in ("MAKEFLAGS", "DESTDIR")}
    folder = os.environ.get("CAGE_TEST_BUILD", "build")
    with as_root():
        done = subprocess.run(
            ["make", "-s", "-C", REPO, f"B={folder}", *arguments],
            env=env,
            text=True,
            capture_output=True,
        )
    assert done.returncode == 0, done.stdout + done.stderr


def install(prefix):
    """Puts the product in prefix/bin, and the tests' programs in prefix/tools."""
    make("install", "test-programs", f"PREFIX={prefix}")
    with as_root():
        shutil.copytree(BUILD / "test-programs", prefix / "tools")
        subprocess.run(["chmod", "-R", "a+rX", prefix], check=True)


def write(path, text="", mode=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    if mode is not None:
        path.chmod(mode)
    return path


def wait_until(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.005)


@dataclass
class Result:
    returncode: int
    stdout: str
    stderr: str
    pid: int
    events: list

    def event(self, name):
        found = [event for event in self.events if event["event"] == name]
        assert found, f"no {name} event: {self}"
        return found[0]

    @property
    def caged(self):
        """The status line of a cage that started. Fails the test if none did."""
        return self.event("caged")

    @property
    def output(self):
        """What a command printed. Fails the test unless it succeeded."""
        assert self.returncode == 0, self
        return self.stdout

    def refusal(self, code, status=125):
        """The status line of a launch that was refused for this reason."""
        assert (self.returncode, self.stdout) == (status, ""), self
        assert self.event("error")["code"] == code, self
        assert self.stderr, self
        return self.event("error")


class Process(subprocess.Popen):
    status = None  # the reading end of --status-fd

    def finish(self, input=None, timeout=TIMEOUT):
        stdout, stderr = self.communicate(input, timeout)
        lines = []
        if self.status:
            os.set_blocking(self.status.fileno(), False)
            with self.status:
                lines = (self.status.read() or b"").splitlines()
        events = [json.loads(line) for line in lines]
        return Result(self.returncode, stdout, stderr, self.pid, events)

    def line(self):
        """The next line of output. Reads no further, so finish() gets the rest."""
        line = b""
        while not line.endswith(b"\n"):
            assert select.select([self.stdout], [], [], TIMEOUT)[0], "no output"
            byte = os.read(self.stdout.fileno(), 1)
            assert byte, self.finish()
            line += byte
        return line.decode().rstrip("\n")


class Terminal:
    """A pseudo-terminal, seen from the keyboard."""

    def __init__(self):
        self.master, self.slave = os.openpty()
        self.streams = dict.fromkeys(["stdin", "stdout", "stderr"], self.slave)
        self.unread = ""

    def type(self, keys):
        os.write(self.master, keys.encode())

    def resize(self, rows, columns):
        size = struct.pack("4H", rows, columns, 0, 0)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, size)

    def expect(self, pattern, seconds=20):
        deadline = time.monotonic() + seconds
        while not (match := re.search(pattern, self.unread)):
            left = deadline - time.monotonic()
            ready = left > 0 and select.select([self.master], [], [], left)[0]
            assert ready, f"no {pattern!r} in {self.unread!r}"
            self.unread += os.read(self.master, 4096).decode(errors="replace")
        self.unread = self.unread[match.end() :]
        return match

    def close(self):
        os.close(self.master)
        os.close(self.slave)


@dataclass
class Returned:
    """As an argument of Box.call: the value of the call with this index."""

    index: int


def canary_word(argument):
    if isinstance(argument, Returned):
        return f"r{argument.index}"
    if isinstance(argument, bytes):
        return f"x{argument.hex()}"
    return f"i{int(argument)}" if isinstance(argument, int) else f"s{argument}"


def opening(path, flags=os.O_RDONLY):
    return ("openat", AT_FDCWD, path, flags, 0o644)


def creating(path):
    return opening(path, os.O_WRONLY | os.O_CREAT)


class Box:
    """A home with made-up secrets, a workspace in it, and an ungranted folder.

    Keywords of the methods that start a command:
      preset   its name (default: agent-workspace)
      policy   a dict, saved as a file; "version" is added, and "extends": preset
      options  more options of the launcher
      program  another launcher
      caged    False for a control: the same command on the same host, bare
      before   words in front of the launcher, such as ["setsid"]
      env      variables to add; None as a value removes one
    Others go to subprocess.Popen.
    """

    def __init__(self, root, prefix, host):
        self.root, self.prefix, self.host = root, prefix, host
        self.tier = host.tier
        self.tools = prefix / "tools"
        self.home = root / "home"
        self.workspace = self.home / "project"
        self.outside = root / "outside"
        self.processes = []
        for name, text in HOME_FILES.items():
            write(self.home / name, text)
        self.workspace.mkdir()
        write(self.outside / "file", "outside")
        name = isolate.unprivileged_user().pw_name
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{self.tools}:/usr/local/bin:/usr/bin:/bin",
            "USER": name,
            "LOGNAME": name,
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TERM": "dumb",
        }

    def spawn(self, *argv, env=None, **popen):
        """Starts any program as the user, in the workspace."""
        env = {**self.env, **(env or {})}
        defaults = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        defaults.update(cwd=self.workspace, encoding="utf-8", errors="surrogateescape")
        process = Process(
            [str(word) for word in argv],
            env={name: str(value) for name, value in env.items() if value is not None},
            **{**defaults, **popen},
        )
        self.processes.append(process)
        return process

    def bare(self, *argv, input=None, **popen):
        return self.spawn(*argv, **popen).finish(input)

    def wrapper(self):
        profile = self.host.profile
        return [self.tools / "weak-host", profile] if profile else []

    def launcher(self, program="cage-exec"):
        """The words that start a launcher on this host."""
        return [*self.wrapper(), self.prefix / "bin" / program, *self.host.options]

    def start_launcher(
        self, *arguments, program="cage-exec", before=(), pass_fds=(), **popen
    ):
        reader, writer = os.pipe()
        argv = [*before, *self.launcher(program), "--status-fd", writer, *arguments]
        try:
            process = self.spawn(*argv, pass_fds=[writer, *pass_fds], **popen)
        finally:
            os.close(writer)
        process.status = open(reader, "rb")
        return process

    def launch(self, *arguments, input=None, **keywords):
        """Runs a launcher with these arguments and --status-fd, and no others."""
        return self.start_launcher(*arguments, **keywords).finish(input)

    def policy_file(self, policy):
        path = self.root / f"policy-{len(self.processes)}.json"
        return write(path, json.dumps({"version": 1, **policy}))

    def start(
        self,
        *command,
        preset="agent-workspace",
        policy=None,
        options=(),
        caged=True,
        before=(),
        **keywords,
    ):
        if not caged:
            return self.spawn(*before, *self.wrapper(), *command, **keywords)
        source = ["--preset", preset]
        if policy is not None:
            source = [self.policy_file({"extends": preset, **policy})]
        arguments = ["--exec", self.tools, *options, *source, "--", *command]
        return self.start_launcher(*arguments, before=before, **keywords)

    def attempt(self, *command, input=None, timeout=TIMEOUT, **keywords):
        """Like run(), for a launch that may be refused."""
        return self.start(*command, **keywords).finish(input, timeout)

    def run(self, *command, **keywords):
        """Runs a command to its end. Fails the test unless the cage started."""
        result = self.attempt(*command, **keywords)
        assert not keywords.get("caged", True) or result.caged
        return result

    def sh(self, script, *arguments, **keywords):
        return self.run("bash", "-euc", script, "bash", *arguments, **keywords)

    def python(self, script, *arguments, **keywords):
        return self.run(*PYTHON, "-c", script, *arguments, **keywords)

    def calls(self, *calls, through=(), **keywords):
        """Makes raw system calls in one process: "ok" or an errno's name for each.

        A call is (name or number, argument...). An argument is an int, a path,
        a Returned, or bytes, which are passed at the start of a zeroed page.
        `through` is a command that runs in the cage first, and executes that process.
        """
        words = [*through, self.tools / "canary"]
        for name, *arguments in calls:
            words += [name, *map(canary_word, arguments), ","]
        codes = self.run(*words, **keywords).output.split()
        names = {**errno.errorcode, 0: "ok", errno.EOPNOTSUPP: "EOPNOTSUPP"}
        return [names[int(code)] for code in codes]

    def call(self, *calls, **keywords):
        """The outcome of the last call. Those before it have to succeed."""
        *earlier, last = self.calls(*calls, **keywords)
        assert set(earlier) <= {"ok"}, earlier
        return last

    def git(self, *arguments, **popen):
        """Runs git outside the cage."""
        return self.bare("git", *arguments, **popen).output

    def make_repository(self):
        write(self.workspace / "README", "first\n")
        self.git("init", "-q")
        self.git("add", ".")
        self.git("commit", "-qm", "First")

    def close(self):
        for process in self.processes:
            with process:
                process.kill()
            if process.status:
                process.status.close()
