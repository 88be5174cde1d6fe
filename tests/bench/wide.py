"""Every interface that users call, on inputs of growing size.

Each cell is the least of a few runs, in milliseconds. "Growth" is the last cell
against the one before it: above 10, the time grows faster than the input.
"""

import argparse
import json
import os
import shutil
import subprocess
import time
from collections import defaultdict

import common
import harness
from bench import DOWNLOADS
from harness import write
from permit import PRESET, approved

TRUE = ["--", "/bin/true"]
ENOUGH_SECONDS = 0.1
PYTHON_CLIENT = """
import json, sys, time
start = time.perf_counter()
import cage_exec
imported = time.perf_counter()
policy = json.load(open(sys.argv[1]))
def once():
    start = time.perf_counter()
    cage_exec.run(policy, ["/bin/true"], check=True, bindir=sys.argv[2])
    return time.perf_counter() - start
print((imported - start) * 1000, min(once() for _ in range(5)) * 1000)
"""
NODE_CLIENT = """
import { readFileSync } from "node:fs";
let start = performance.now();
const { run } = await import("./node/src/index.js");
const imported = performance.now() - start;
const policy = JSON.parse(readFileSync(process.argv[2], "utf8"));
const times = [];
while (times.length < 5) {
  start = performance.now();
  await run(policy, ["/bin/true"], { bindir: process.argv[3] });
  times.push(performance.now() - start);
}
console.log(imported, Math.min(...times));
"""


class Table:
    """The rows of one section. Each input size has a box of its own."""

    def __init__(self, seconds):
        self.rows, self.seconds, self.box = defaultdict(list), seconds, None

    def once(self, program, *words, status=(0,)):
        argv = [self.box.prefix / "bin" / program, *words]
        start = time.perf_counter()
        process = self.box.spawn(*argv, stdout=subprocess.DEVNULL)
        try:
            result = process.finish(timeout=self.seconds)
        except subprocess.TimeoutExpired:
            process.kill()
            return float("inf")
        assert result.returncode in status, (words[:8], result.stderr[-500:])
        return time.perf_counter() - start

    def time(self, title, *words, before=lambda: None, rounds=7, **keywords):
        times = []
        while len(times) < rounds and sum(times) < ENOUGH_SECONDS:
            before()
            times.append(self.once(*words, **keywords))
        self.rows[title].append(min(times) * 1000)

    def ctl(self, title, *words, **keywords):
        self.time(title, "cagectl", *words, **keywords)

    def print(self):
        for title, cells in self.rows.items():
            growth = f"{cells[-1] / cells[-2]:8.1f}" if len(cells) > 1 else ""
            line = "".join(f"{cell:10.1f}" for cell in cells)
            print(f"{title:36}{line}{growth}", flush=True)


def fixed(table, box, count):
    """What has no input to grow."""
    table.ctl("--version", "--version")
    table.ctl("presets", "presets")
    table.ctl("probe", "probe")
    outer = ["--preset", "shell", "--exec", box.prefix, "--"]
    for tier in common.tiers():
        cage = ["--tier", tier, *PRESET]
        for program in "cage-exec", "cage-exec-session", "cage-run":
            table.time(f"{program}, {tier}", program, *cage, *TRUE)
        table.time(f"--undo, {tier}", "cage-exec", *cage, "--undo", *TRUE)
        record = ["--violations", box.root / "violations"]
        table.time(f"--violations, {tier}", "cage-exec", *cage, *record, *TRUE)
        words = ["cage-exec", "--tier", tier, *outer]
        table.time(f"outer cage, {tier}", *words, "/bin/true")
        table.time(f"outer and inner, {tier}", *words, *box.launcher(), *PRESET, *TRUE)
    for folder in DOWNLOADS:
        write(box.home / folder / "package")
    for tier in common.tiers():
        table.time(f"five caches, {tier}", "cage-exec", "--tier", tier, *PRESET, *TRUE)


def folders(box, count):
    return [str(write(box.outside / f"{n}/file").parent) for n in range(count)]


def questions(table, box, kind, policy, other, query):
    start = {"version": 1, "extends": "agent-workspace"}
    policy = write(box.root / "policy.json", json.dumps({**start, **policy}))
    other = write(box.root / "other.json", json.dumps({**start, **other}))
    table.ctl(f"check, {kind}", "check", policy)
    table.ctl(f"lower, {kind}", "lower", policy)
    table.ctl(f"explain, {kind}", "explain", policy, *query)
    table.ctl(f"diff, {kind}", "diff", policy, other, status=(0, 1))
    table.ctl(f"permit request, {kind}", "permit", "request", policy, *TRUE)
    table.ctl(f"permit approve, {kind}", "permit", "approve", "--yes", policy, *TRUE)
    table.time(f"launch, {kind}", "cage-exec", policy, *TRUE)
    words = ["cage-exec", "--require-approval"]
    table.time(f"approved launch, {kind}", *words, policy, *TRUE)
    table.time(f"refused launch, {kind}", *words, other, *TRUE, status=(125,))
    if kind == "requests":  # only the outermost cage can have those
        return
    outer = ["--exec", box.prefix, "--read", box.root, "--read", box.outside, policy]
    inner = [*box.launcher(), policy, *TRUE]
    table.time(f"outer and inner, {kind}", "cage-exec", *outer, "--", *inner)


def rules(table, box, count):
    paths = folders(box, count + count // 2)
    policy, other = ({"fs": {"read": p}} for p in (paths[:count], paths[-count:]))
    questions(table, box, "rules", policy, other, ["read", paths[0]])


def hosts(table, box, count):
    names = [f"host-{n}.example.com:443" for n in range(count + count // 2)]
    policy, other = ({"net": {"allow": n}} for n in (names[:count], names[-count:]))
    questions(table, box, "hosts", policy, other, ["connect", names[0]])


def requests(table, box, count):
    """Each host has a port of its own, and takes one method."""
    names = [f"host-{n}.example.com:{n + 1}" for n in range(count + count // 2)]
    entries = [{"host": name, "methods": ["GET"]} for name in names]
    policy, other = ({"net": {"allow": e}} for e in (entries[:count], entries[-count:]))
    questions(table, box, "requests", policy, other, ["connect", names[0]])


def grants(table, box, count):
    launch = approved(box, "store", "/bin/true", count)
    store = box.root / "store"
    text, where = store.read_text(), ["--permission-store", store]
    last = list(json.loads(text)["grants"])[-1]
    with store.open() as file:
        os.fsync(file)  # as cagectl does
    table.ctl("permit list", "permit", "list", *where)
    harness.wait_until(lambda: time.time() > store.stat().st_ctime + 0.1)
    table.time("first approved launch, grants", "cage-exec", *launch, rounds=1)
    table.time("approved launch, grants", "cage-exec", *launch)
    table.time("refused launch, grants", "cage-exec", *launch, "new", status=(125,))
    for action, *words in (
        ["approve", "--yes", *PRESET, *TRUE],
        ["revoke", last],
        ["revoke-all"],
    ):
        words = ["permit", action, *where, *words]
        table.ctl(f"permit {action}", *words, before=lambda: store.write_text(text))


def violations(table, box, count):
    folders(box, count)
    policy = box.policy_file({"extends": "agent-workspace"})
    script = f"for n in $(seq 0 {count - 1}); do read x <$0/$n/file; done 2>&-; exit 1"
    command = ["--", "bash", "-c", script, box.outside]
    record = box.root / "violations"
    words = ["cage-exec", "--violations", record, policy, *command]
    table.time("denied run", *words, status=(1,), before=lambda: write(record))
    harness.wait_until(lambda: "summary" in record.read_text())
    table.ctl("why", "why", "--all", status=(0, 1))
    table.ctl("suggest", "suggest", policy, record, status=(0, 1))
    words = ["learn", "--yes", "--all", policy, *command]
    table.ctl("learn", *words, status=(0, 1), rounds=1)


def changes(table, box, count):
    for n in range(count):
        write(box.workspace / f"{'ab'[n % 2]}/{n // 50}/{n}", f"line {n}\n" * 20)
    script = "for f in a/*/*; do echo more >>$f; done; cp -r a c; rm -r b"
    words = ["cage-run", *PRESET, "--undo", "--", "sh", "-ec", script]
    table.time("run with --undo", *words, rounds=1)
    table.ctl("changes", "changes")
    table.ctl("changes --patch", "changes", "--patch")
    table.ctl("changes --list", "changes", "--list")
    table.ctl("undo", "undo", rounds=1)


def homes(table, box, count):
    table.once("cage-run", *PRESET, "--home", "first", "--", "sh", "-c", ": >~/file")
    answer = box.bare(box.prefix / "bin/cagectl", "home", "--json", "list").output
    [first] = json.loads(answer)["homes"]
    folder = (box.root / first["path"]).parent
    for n in range(count - 1):
        (folder.with_name(f"named-{n}") / "files").mkdir(parents=True)
        write(folder.with_name(f"named-{n}") / "owner", f"{n}\n")
        write(folder.with_name(f"named-{n}") / "lock")
    table.time("launch, homes", "cage-exec", *PRESET, "--home", "first", *TRUE)
    table.ctl("home list", "home", "list")
    table.ctl("home path", "home", "path", "first")
    table.ctl("home prune", "home", "prune", "30", status=(0, 1))
    table.ctl("home remove", "home", "remove", "first", rounds=1)


def tracked(table, box, count):
    """One file in fifty is protected, and a branch changes those."""
    for n in range(count):
        write(box.workspace / f"{n // 50}/{n % 50 or '.envrc'}", f"{n % 50}\n")
    script = """git init -q; git add .; git commit -qm one; git checkout -qb other
        for f in */.envrc; do echo $f >>$f; done; git commit -qam two
        git checkout -q main"""
    assert box.bare("sh", "-ec", script).returncode == 0
    table.ctl("trust", "trust", status=(0, 1))
    table.ctl("trust --yes", "trust", "--yes", rounds=1)
    table.time("launch, tracked files", "cage-exec", *PRESET, *TRUE)


def servers(table, box, count):
    """A tenth as many, as each is started."""
    answer = '#!/bin/sh\nread -r line\necho \'{"id": 1, "result": {}}\'\n'
    server = str(write(box.outside / "server", answer, 0o755))
    entries = {
        f"s{n}": {"command": server, "args": [str(n)]} for n in range(count // 10)
    }
    file = write(box.home / ".cursor/mcp.json", json.dumps({"mcpServers": entries}))
    table.ctl("mcp wrap --dry-run", "mcp", "wrap", "--dry-run", file)
    table.ctl("mcp wrap", "mcp", "wrap", "--yes", file, rounds=1)
    table.ctl("mcp list", "mcp", "list", file)
    words = ["mcp", "allow", "s0", file, "--read", box.outside]
    table.ctl("mcp allow", *words, rounds=1)
    table.ctl("mcp unwrap", "mcp", "unwrap", "--yes", file, rounds=1)


def bindings(table, box, count):
    keys = {"extends": "agent-workspace", "fs": {"read": folders(box, count)}}
    words = [box.policy_file(keys), box.prefix / "bin"]
    with harness.as_root():
        for name in "python", "node":
            shutil.copytree(harness.REPO / "bindings" / name, box.root / name)
    python = ["python3", "-c", PYTHON_CLIENT]
    env = {"PYTHONPATH": box.root / "python", "PYTHONPYCACHEPREFIX": box.root / "cache"}
    box.bare("python3", "-c", "import cage_exec", env=env)
    clients = {"Python": python}
    if node := shutil.which("node"):
        clients["Node"] = [node, write(box.root / "client.mjs", NODE_CLIENT)]
    for name, client in clients.items():
        imported, ran = map(float, box.bare(*client, *words, env=env).output.split())
        table.rows[f"{name}: import"].append(imported)
        table.rows[f"{name}: run, rules"].append(ran)


SECTIONS = [fixed, rules, hosts, requests, grants, violations, changes, homes]
SECTIONS += [tracked, servers, bindings]


def main():
    names = [section.__name__ for section in SECTIONS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=" ".join(names))
    parser.add_argument("--sizes", default="10,300,3000")
    parser.add_argument("--seconds", type=float, default=30, help="for one run")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(names):
        parser.error(f"no such section: {' '.join(unknown)}")
    sizes = [int(size) for size in arguments.sizes.split(",")]
    with common.installed() as prefix:
        print(f"{'Size':36}{''.join(f'{size:10,}' for size in sizes)}  Growth")
        for section in SECTIONS:
            if section.__name__ not in (arguments.sections or names):
                continue
            table = Table(arguments.seconds)
            for count in sizes[:1] if section is fixed else sizes:
                with common.new_box(prefix) as table.box:
                    write(table.box.workspace / "README")
                    section(table, table.box, count)
            table.print()


if __name__ == "__main__":
    main()
