"""For random policies, cagectl explain and diff are held against a real cage."""

import contextlib
import copy
import json
import os
import random
import re
import shlex
import socket
from pathlib import Path

import pytest
from ctl import ctl, saved
from harness import PYTHON, rounds, scratch_folder, write

PAIRS_FOR_EACH_TIER = rounds(5000)
EXPLAINED_FOR_EACH_POLICY = 50
REMEDIES_FOR_EACH_TIER = rounds(400)
REMEDIES_FOR_EACH_POLICY = 12
SEED = os.environ.get("CAGE_TEST_SEED", "1")

# The files are no programs, so an execve that is allowed fails with ENOEXEC.
ASK_THE_KERNEL = """
import contextlib, errno, json, os, socket, sys

@contextlib.contextmanager
def folder_of(path):
    folder = os.path.dirname(path)
    missing = os.path.basename(folder) in (".claude", "missing")
    if missing:
        os.mkdir(folder)
    try:
        yield
    finally:
        if missing:
            os.rmdir(folder)

def read(path, kind):
    os.listdir(path) if kind == "folder" else os.close(os.open(path, os.O_RDONLY))

def write(path, kind):
    if kind == "file":
        return os.close(os.open(path, os.O_WRONLY))
    path += "/made" if kind == "folder" else ""
    with folder_of(path):
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL))
        os.unlink(path)

def replace(path, kind):
    path = os.path.realpath(path)
    with folder_of(path):
        with open(os.open(path + ".tmp", os.O_WRONLY | os.O_CREAT, 0o755), "w") as new:
            new.write("text")
        os.rename(path + ".tmp", path)
        if kind != "file":
            os.unlink(path)

def execute(path, kind):
    os.execv(path, [path])

def connect(target, kind):
    with socket.socket(socket.AF_UNIX if kind == "socket" else socket.AF_INET) as s:
        host, _, port = target.rpartition(":")
        s.connect(target if kind == "socket" else (host, int(port)))

acts = {"read": read, "write": write, "exec": execute, "connect": connect}
acts["replace"] = replace
for op, target, kind in json.load(sys.stdin):
    try:
        acts[op](target, kind)
        print("ok")
    except OSError as error:
        print("ok" if error.errno == errno.ENOEXEC else errno.errorcode[error.errno])
"""
OPERATIONS = {
    "file": ["read", "write", "exec"],
    "folder": ["read", "write"],
    "new": ["write"],
    "socket": ["connect"],
    "port": ["connect"],
}
PATTERNS = ["**/f", "**/B/**", "*/g", "a/*/f", "**/[d-f]", "?/.env*", "**/n*w", "*"]
REFUSALS = {"EACCES", "EPERM", "ENOENT", "EROFS", "ECONNREFUSED"}


class World:
    """Files, links and servers, and all that can be asked about them."""

    def __init__(self, box, stack):
        self.kinds, self.stack, self.root = {}, stack, box.root
        outside, work = box.outside, box.workspace
        in_tmp = stack.enter_context(scratch_folder("/tmp"))
        self.tops = (outside, work, in_tmp)
        for top in self.tops:
            for name in ("a/f", "a/g", "a/b/f", "a/b/c/f", "d/f", "d/.envrc", "f"):
                self.add_file(top / name, top)
            self.serve(top / "d/socket")
        for name in (".ssh/id_ed25519", ".bashrc", "notes/todo.txt"):
            self.add_file(box.home / name, box.home)
        for name in (".git/config", ".git/index", ".git/hooks/f", ".vscode/f"):
            self.add_file(work / name, work)
        for link, target, inner in [
            (outside / "a/to-work", work / "d", "f"),
            (outside / "d/up", "../a/b", "c/f"),
            (work / "a/to-tmp", in_tmp / "a", "g"),
            (work / "to-key", box.home / ".ssh/id_ed25519", ""),
            (in_tmp / "a/b/to-file", outside / "f", ""),
        ]:
            link.symlink_to(target)
            self.kinds[link] = "folder" if inner else "file"
            self.kinds[link / inner] = "file"
        self.places = sorted(map(str, self.kinds))
        for folder in [path for path, kind in self.kinds.items() if kind == "folder"]:
            self.kinds[folder / "new"] = self.kinds[folder / ".mcp.json"] = "new"
        for top in (outside, work, work / "d"):
            self.kinds[top / ".claude/settings.local.json"] = "new"
            self.kinds[top / "missing/new"] = "new"
        self.kinds[box.root] = "folder"
        self.port = self.serve(("127.0.0.1", 0)).getsockname()[1]
        self.kinds[f"127.0.0.1:{self.port}"] = "port"
        self.questions = [
            (op, str(target), kind)
            for target, kind in self.kinds.items()
            for op in OPERATIONS[kind]
        ]

    def add_file(self, path, top):
        self.kinds[write(path, "text", 0o755)] = "file"
        self.kinds.update({p: "folder" for p in path.parents if p.is_relative_to(top)})

    def serve(self, address):
        unix = isinstance(address, Path)
        server = socket.socket(socket.AF_UNIX if unix else socket.AF_INET)
        self.stack.enter_context(server)
        server.bind(str(address) if unix else address)
        server.listen(4096)
        if unix:
            self.kinds[address] = "socket"
        return server


def mutate(policy, world, dice):
    fs, place = policy["fs"], dice.choice(world.places)
    lists = [rules for rules in fs.values() if isinstance(rules, list) and rules]
    roll = dice.random()
    if roll < 0.1:
        pattern = f"{dice.choice([*world.tops, world.root])}/{dice.choice(PATTERNS)}"
        fs.setdefault(dice.choice(["hide", "protect"]), []).append({"glob": pattern})
    elif roll < 0.6 or not lists:
        key = dice.choice(["read", "read", "write", "write", "exec", "protect", "hide"])
        fs.setdefault(key, []).append(place)
    elif roll < 0.68:
        dice.choice(lists).pop()
    elif roll < 0.8:
        rules = dice.choice(lists)
        last = rules[-1]["glob"] if isinstance(rules[-1], dict) else rules[-1]
        near = [p for p in world.places if p.startswith(last + "/")]
        near += [p for p in world.places if last.startswith(p + "/")]
        rules[-1] = dice.choice(near or [place])
    else:
        waiver = {"class": dice.choice(["secrets", "trust-handoff"]), "path": place}
        sockets = [str(p) for p, kind in world.kinds.items() if kind == "socket"]
        section, key, values = dice.choice(
            [
                (fs, "tmp", [True, False]),
                (policy["process"], "exec", ["granted", "any", "never"]),
                (policy["ipc"], "unix_sockets", [[dice.choice(sockets)], []]),
                (policy, "net", ["loopback", "all", {"host_ports": [world.port]}]),
                (policy, "waive", [[waiver], [waiver["class"]], []]),
            ]
        )
        section[key] = dice.choice(values)


def random_policy(world, dice):
    policy = {"extends": "minimal", "ipc": {}}
    policy["fs"] = {"tmp": dice.random() < 0.5}
    policy["process"] = {"fork": dice.random() < 0.5}
    for _ in range(dice.randint(3, 12)):
        mutate(policy, world, dice)
    return policy


def ask_the_kernel(box, world, file):
    """Whether each question succeeds; or None, if the cage is rightly refused."""
    command = [file, "--", *PYTHON, "-c", ASK_THE_KERNEL]
    result = box.launch(*command, input=json.dumps(world.questions))
    if result.returncode == 125:
        code = result.event("error")["code"]
        assert code != "system" or "cannot start in" in result.stderr, result
        status = {"gaps": 1, "system": 1, "hard-deny": 2}[code]
        assert ctl(box, "explain", file, "read", "/usr").returncode == status
        return None
    assert result.caged["tier"] == box.tier
    outcomes = result.output.split()
    assert set(outcomes) <= {"ok"} | REFUSALS
    return dict(zip(world.questions, [o == "ok" for o in outcomes], strict=True))


def check_explain(box, file, truth, dice):
    """As many allowed as denied, where there are that many."""
    allowed = [q for q in truth if truth[q]]
    asked = dice.sample(allowed, min(len(allowed), EXPLAINED_FOR_EACH_POLICY // 2))
    denied = [q for q in truth if not truth[q]]
    asked += dice.sample(denied, EXPLAINED_FOR_EACH_POLICY - len(asked))
    words = [word for question in asked for word in question[:2]]
    lines = ctl(box, "explain", "--json", file, *words).stdout.splitlines()
    for question, line in zip(asked, lines, strict=True):
        assert json.loads(line)["allowed"] == truth[question], file.read_text() + line
    return len(asked)


def covers(change, op, target, kind):
    if kind == "port":
        return change["key"].startswith("net")
    if change["path"] is None and change["key"] in ("fs.hide", "fs.protect"):
        root = re.split(r"/[^/]*[*?[]", change["subject"])[0]
        return Path(target).resolve().is_relative_to(root)
    if change["path"] is None:
        everywhere = {"process.exec": op == "exec", "waive": True}
        return everywhere.get(change["key"], False)
    place, asked = Path(change["path"]), Path(target)
    on_the_way = [p.resolve() for p in (asked, *asked.parents)]
    named = Path(change["subject"].split()[-1])
    # Listing a folder depends on what is granted or hidden below it.
    below = any(
        way.is_relative_to(asked.resolve())
        for way in (place, *(p.resolve() for p in named.parents))
    )
    # On T1 a rule brings along the links that it leads through.
    shares_a_link = any(
        p.is_symlink() and asked.is_relative_to(p) for p in (named, *named.parents)
    )
    # On T2 a grant brings along all the links of its folder in /tmp.
    if asked.is_relative_to("/tmp") and asked != asked.resolve():
        shares_a_link |= asked.parts[:3] in (place.parts[:3], named.parts[:3])
    return (
        any(p.is_relative_to(place) for p in on_the_way)
        or ((op, kind) == ("read", "folder") and below)
        or shares_a_link
    )


def is_only_a_way(box, narrower, wider, question):
    """The read guard decides on the way to a grant, and that leads to nothing new."""

    def reason(file):
        answer = ctl(box, "explain", "--json", file, *question[:2])
        return json.loads(answer.stdout)["reason"]

    if reason(wider) == "the way to a grant can be listed":
        return True
    if box.tier == "t2" and reason(narrower).startswith("the run lacks the link /tmp/"):
        return True
    return reason(narrower).startswith("it leads through the link")


def check_diff(box, files, before, after):
    result = ctl(box, "diff", "--json", *files)
    report = json.loads(result.stdout)
    assert result.returncode == bool(report["loosens"]), result
    differing = [question for question in before if before[question] != after[question]]
    for question in differing:
        changes = report["loosens" if after[question] else "tightens"]
        texts = [file.read_text() for file in files]
        is_covered = any(covers(c, *question) for c in changes)
        by_width = files if after[question] else files[::-1]
        evidence = json.dumps([question, report, texts])
        assert is_covered or is_only_a_way(box, *by_width, question), evidence
    return len(differing)


@pytest.mark.hosts("t1", "t2")
@pytest.mark.stress
def test_explain_and_diff_agree_with_the_kernel(box):
    dice = random.Random(f"{SEED} {box.tier}")
    pairs = differing = 0
    with contextlib.ExitStack() as stack:
        world = World(box, stack)
        while pairs < PAIRS_FOR_EACH_TIER * (1 if differing > rounds(100) else 3):
            policy, last = random_policy(world, dice), None
            for _ in range(4):
                file = saved(box, **policy)
                truth = ask_the_kernel(box, world, file)
                if truth is None:
                    break
                pairs += check_explain(box, file, truth, dice)
                if last:
                    differing += check_diff(box, (last[0], file), last[1], truth)
                policy, last = copy.deepcopy(policy), (file, truth)
                mutate(policy, world, dice)
    assert differing > rounds(100)


def apply_changes(policy, changes):
    """The policy and the options, after doing what the words of each change say."""
    policy, options, removed = copy.deepcopy(policy), [], []
    for change in changes:
        if change["option"]:
            options += shlex.split(change["option"])
        elif found := re.fullmatch(r"remove fs.(\w+)\[(\d+)] from .*", change["words"]):
            removed.append((int(found[2]), found[1]))
        else:
            section, key = change["key"].split(".")
            if not isinstance(policy.get(section), dict):
                policy[section] = {}
            if found := re.fullmatch(r"set \S+ to (.*)", change["words"]):
                policy[section][key] = json.loads(found[1])
            else:
                item = re.fullmatch(r"add (.*) to \S+", change["words"])[1]
                item = int(item) if item.isdigit() else item
                policy[section].setdefault(key, []).append(item)
    for index, key in sorted(removed, reverse=True):
        del policy["fs"][key][index]
    return policy, options


def outcome(box, policy, changes, question):
    policy, options = apply_changes(policy, changes)
    command = [*options, box.policy_file(policy), "--", *PYTHON, "-c", ASK_THE_KERNEL]
    result = box.launch(*command, input=json.dumps([question]))
    assert result.returncode == 0, f"{result.stderr} {policy} {options}"
    return result.stdout.strip()


def check_remedies(box, policy, question, answer):
    """Tries what the answer offers, and returns how many remedies that was."""
    op, target, kind = question
    if answer["no_change"]:
        return 0
    changes, replacing = answer["changes"], answer["to_replace"]
    assert outcome(box, policy, changes, question) == "ok", (policy, answer)
    if op == "write" and kind != "folder" and not replacing["no_change"]:
        to_replace = replacing["changes"] or changes
        result = outcome(box, policy, to_replace, ("replace", target, kind))
        assert result == "ok", json.dumps([policy, answer])
    return bool(changes) + bool(replacing["changes"])


@pytest.mark.hosts("t1", "t2")
@pytest.mark.stress
def test_each_remedy_that_explain_offers_works(box):
    dice = random.Random(f"{SEED} {box.tier} remedies")
    proven = 0
    with contextlib.ExitStack() as stack:
        world = World(box, stack)
        while proven < REMEDIES_FOR_EACH_TIER:
            policy = random_policy(world, dice)
            asked = dice.sample(world.questions, REMEDIES_FOR_EACH_POLICY)
            words = [word for question in asked for word in question[:2]]
            result = ctl(box, "explain", "--json", box.policy_file(policy), *words)
            if result.returncode == 2:
                assert json.loads(result.stdout)["error"]["code"] == "hard-deny"
                continue
            answers = [json.loads(line) for line in result.stdout.splitlines()]
            for question, answer in zip(asked, answers, strict=True):
                proven += check_remedies(box, policy, question, answer)
