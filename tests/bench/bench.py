"""What the cage costs, as an unprivileged user under agent-workspace.

Each line holds medians of interleaved runs, and their ratio to its first column.
"""

import argparse
import os
import shutil
import subprocess

import harness
import isolate

TRUE = ["/bin/true"]
FILES = 10_000


class Bench:
    def __init__(self, box, rounds):
        self.box, self.rounds = box, rounds
        self.tiers = ["t1", "t2"] if harness.has_user_namespaces() else ["t2"]

    def cages(self, policy=("--preset", "agent-workspace")):
        launcher = self.box.launcher()
        return {tier: [*launcher, "--tier", tier, *policy, "--"] for tier in self.tiers}

    def compare(self, title, rounds, prefixes, command):
        words = []
        for prefix in prefixes.values():
            words += [":::", *prefix, *command]
        timer = [self.box.tools / "timer", self.rounds or rounds, *words[1:]]
        result = self.box.spawn(*timer).finish(timeout=None)
        if result.returncode:
            raise SystemExit(f"{title}: {result.stderr}")
        times = [float(word) for word in result.stdout.split()]
        cells = [
            f"{name} {time:8.2f} ms ({time / times[0]:.2f})"
            for name, time in zip(prefixes, times)
        ]
        print(f"{title:32}", "   ".join(cells), flush=True)

    def start_up(self, title, cages):
        """Against bubblewrap, where the host can run it."""
        workspace = self.box.workspace
        bwrap = [shutil.which("bwrap"), "--unshare-all", "--ro-bind", "/", "/"]
        bwrap += ["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]
        bwrap += ["--bind", workspace, workspace, "--"]
        works = bwrap[0] and self.box.bare(*bwrap, *TRUE).returncode == 0
        first = {"bwrap": bwrap} if works else {}
        self.compare(title, 300, {**first, "bare": [], **cages}, TRUE)

    def workload(self, title, rounds, script):
        prefixes = {"bare": [], **self.cages()}
        self.compare(title, rounds, prefixes, ["/bin/sh", "-ec", script])

    def make_tree(self, name="tree"):
        for n in range(FILES):
            path = self.box.workspace / name / f"{n // 500}/{n // 20}/{n}.txt"
            harness.write(path, f"line {n}\n" * 100)


def startup(bench):
    bench.start_up("start /bin/true", bench.cages())


def large_workspace(bench):
    bench.make_tree()
    bench.start_up(f"start, {FILES:,} files", bench.cages())


def rules(bench):
    for count in (100, 1000):
        files = [harness.write(bench.box.outside / f"{n}/file") for n in range(count)]
        grants = {"read": [str(file.parent) for file in files]}
        policy = bench.box.policy_file({"extends": "agent-workspace", "fs": grants})
        bench.start_up(f"start, {count:,} rules", bench.cages([policy]))


def compile_sources(bench):
    headers = "".join(f"#include <{name}.h>\n" for name in ("stdio", "stdlib", "math"))
    body = '{ double s = 0; while (n--) s += sqrt(n * %d); return printf("%%f", s); }'
    for unit in range(10):
        functions = [f"int f{unit}_{n}(int n) {body % n}\n" for n in range(10)]
        harness.write(bench.box.workspace / f"{unit}.c", headers + "".join(functions))
    bench.workload("compile 10 files", 11, "cc -O2 -fPIC -shared -o out.so *.c")


def read(bench):
    bench.make_tree()
    bench.workload(f"read {FILES:,} files", 21, "grep -rc line tree")


def spawn(bench):
    bench.workload("200 spawns", 21, "for n in $(seq 200); do /bin/true; done")


def unpack(bench):
    bench.make_tree()
    tar = ["tar", "--remove-files", "-cf", "tree.tar", "tree"]
    subprocess.run(tar, cwd=bench.box.workspace, check=True)
    script = "tar -xf tree.tar; rm -r tree"
    bench.workload(f"unpack and delete {FILES:,} files", 7, script)


SECTIONS = {
    "startup": startup,
    "large-workspace": large_workspace,
    "rules": rules,
    "compile": compile_sources,
    "read": read,
    "spawn": spawn,
    "unpack": unpack,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of: {' '.join(SECTIONS)}")
    parser.add_argument("--rounds", type=int, help="instead of each section's own")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section {min(unknown)}; choose from: {' '.join(SECTIONS)}")
    isolate.enter()
    os.umask(0o022)
    print(f"Linux {os.uname().release}, {os.uname().machine}, {os.cpu_count()} cores")
    with harness.as_user(), harness.scratch_folder() as prefix:
        harness.install(prefix)
        for name in arguments.sections or SECTIONS:
            with harness.scratch_folder() as root:
                box = harness.Box(root, prefix, harness.Host("t1"))
                box.make_repository()
                SECTIONS[name](Bench(box, arguments.rounds))


if __name__ == "__main__":
    main()
