"""What the cage costs, as an unprivileged user under agent-workspace.

Each line holds medians of interleaved runs, and their ratio to its first column.
"""

import json
import os
import shutil
import statistics
import subprocess
import time
from collections import defaultdict
from pathlib import Path

import common
import harness
import linked
import start_floor
import trees

TRUE = ["/bin/true"]
FILES = 10_000
HIDDEN = """.env .env.* *.pem *.key *.p12 *.pfx *.kdbx *.tfstate *.tfvars
    id_rsa* id_ed25519* secrets credentials.json .secret* *.keystore""".split()
SEARCHES = [
    "grep -r TODO",
    "grep -rniE 'todo|fixme'",
    "rg -uu -j1 TODO",
    "rg -uu -j2 TODO",
]
DOWNLOADS = ".cargo/registry go/pkg/mod .m2/repository .npm/_cacache .cache/pip".split()
# A made-up home that has been used for a year: files, and the folders that they lie in.
LIVED_IN = {
    ".ssh": (10, 1),
    ".gnupg": (12, 3),
    ".aws": (14, 3),
    ".kube/cache": (200, 80),
    ".config": (100, 50),
    ".config/gcloud/logs": (300, 30),
    ".config/nvim": (40, 4),
    ".oh-my-zsh/plugins": (300, 300),
    ".oh-my-zsh/custom": (500, 50),
    ".claude/commands": (10, 1),
    **dict.fromkeys(".local/bin .local/lib .nvm .pyenv .rustup".split(), (10, 5)),
    **dict.fromkeys([".cargo/bin", "go/bin", *DOWNLOADS], (10, 1)),
}
UNDO = ["--preset", "agent-workspace", "--undo"]
CONNECT = """
import os, socket, sys
server = socket.socket(getattr(socket, sys.argv[1]))
server.bind("socket" if server.family == socket.AF_UNIX else ("127.0.0.1", 0))
server.listen()
for _ in range(3000):
    with socket.socket(server.family) as client:
        client.connect(server.getsockname())
        server.accept()[0].close()
if server.family == socket.AF_UNIX:
    os.unlink("socket")
"""


class Bench:
    def __init__(self, box, rounds):
        self.box, self.rounds = box, rounds

    def cages(self, policy=("--preset", "agent-workspace"), program="cage-exec"):
        launcher = self.box.launcher(program)
        return {
            tier: [*launcher, "--tier", tier, *policy, "--"] for tier in common.tiers()
        }

    def hiding_cages(self):
        """With 15 patterns, under which the warden answers every open."""
        hide = [{"glob": f"${{workspace}}/**/{name}"} for name in HIDDEN]
        policy = {"extends": "agent-workspace", "fs": {"hide": hide}}
        cages = self.cages([self.box.policy_file(policy)])
        return {f"{tier} hiding": cage for tier, cage in cages.items()}

    def compare(self, title, rounds, prefixes, command):
        commands = [[*prefix, *command] for prefix in prefixes.values()]
        times = common.medians(self.box, self.rounds or rounds, commands)
        common.print_times(title, prefixes, times)

    def start_up(self, title, cages, rounds=300, shown=("--ro-bind", "/", "/")):
        """Against bubblewrap, where the host can run it."""
        bwrap = common.bubblewrap(self.box, shown)
        first = {"bwrap": bwrap} if bwrap else {}
        self.compare(title, rounds, {**first, "bare": [], **cages}, TRUE)

    def start_floors(self, cages):
        """For each cage, a program that has the kernel do only what that cage needs."""
        floors = {}
        for name, cage in cages.items():
            trace, steps, program = (self.box.root / f"{name}.{n}" for n in range(3))
            self.box.bare(*start_floor.STRACE, "-o", trace, *cage, *TRUE)
            view = (
                self.box.bare(*cage, *start_floor.VIEW).output if name == "t1" else ""
            )
            start_floor.write_input(trace.read_text(), view, steps, program)
            floors[f"{name} floor"] = [self.box.tools / "starter", steps, program]
        return floors

    def floor(self):
        """A supervisor that checks nothing: the least that a guard costs."""
        return {"floor": [self.box.tools / "supervisor", "changes"]}

    def t1_floor(self):
        """The same with Landlock, and with a mount for each process."""
        if "t1" not in common.tiers():
            return {}
        return {"t1 floor": [self.box.tools / "supervisor", "t1"]}

    def reading_floors(self):
        """The same where reads are trapped. All but the first use one processor."""
        modes = {
            "t2 floor": "paths",
            "t1 hiding floor": "opens",
            "t2 hiding floor": "both",
            "floor with names": "names",
        }
        supervisor = self.box.tools / "supervisor"
        return {title: [supervisor, mode] for title, mode in modes.items()}

    def workload(self, title, rounds, script, **more):
        prefixes = {"bare": [], **self.cages(), **more}
        self.compare(title, rounds, prefixes, ["/bin/sh", "-ec", script])

    def use_private_home(self):
        """An empty one is made by each launch, and removed when the run ends."""
        self.box.bare(*self.cages()["t2"], "sh", "-c", "echo true >~/.history").output

    def make_large_tree(self):
        """Most names are hard links, which are quicker to make."""
        for folder in range(1000):
            first = harness.write(self.box.workspace / f"tree/{folder}/0")
            for name in range(1, 1000):
                os.link(first, f"{first.parent}/{name}")
        os.sync()


def startup(bench):
    cages = bench.cages()
    more = {**bench.start_floors(cages), **bench.hiding_cages()}
    bench.start_up("start /bin/true", {**cages, **more})
    relayed = bench.cages(program="cage-run")
    both = {**cages, **{f"{tier} cage-run": cage for tier, cage in relayed.items()}}
    bench.start_up("start under cage-run", both)
    bench.use_private_home()
    bench.start_up("the same, a home in use", both)


def same_files(bench):
    """Against a bubblewrap that shows no more of the system than T1 does."""
    box, cages = bench.box, bench.cages()
    if "t1" not in cages:
        return
    shown = []
    for line in box.bare(*cages["t1"], "cat", "/proc/self/mounts").output.splitlines():
        if (path := line.split()[1]).startswith(("/etc/", "/sys/", "/usr")):
            shown += ["--ro-bind", path, path]
    for link in filter(Path.is_symlink, Path("/").iterdir()):
        shown += ["--symlink", link.readlink(), link]
    bench.start_up("start, bwrap with T1's files", cages, shown=shown)


def peer(bench):
    box = bench.box
    with harness.as_root():
        shutil.copytree(harness.BUILD / "peers", box.root / "peers", symlinks=True)
    settings = {
        "network": {"allowedDomains": [], "deniedDomains": []},
        "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
    }
    harness.write(box.home / ".srt-settings.json", json.dumps(settings))
    srt = [box.root / "peers/node_modules/.bin/srt"]
    bench.start_up("start, sandbox-runtime", {"srt": srt}, rounds=15)


def large_workspace(bench):
    bench.make_large_tree()
    cages = {**bench.cages(), **bench.hiding_cages()}
    bench.start_up("start, 1,000,000 files", cages)


def rules(bench):
    for count in (100, 1000):
        files = [harness.write(bench.box.outside / f"{n}/file") for n in range(count)]
        grants = {"read": [str(file.parent) for file in files]}
        policy = bench.box.policy_file({"extends": "agent-workspace", "fs": grants})
        cages = bench.cages([policy])
        floors = bench.start_floors(cages)
        bench.start_up(f"start, {count:,} rules", {**cages, **floors}, rounds=100)


def rules_in_home(bench):
    """Each needs a placeholder, which the private home keeps for the next run."""
    box = bench.box
    files = [harness.write(box.home / f"data/{n}/file") for n in range(1000)]
    grants = {"read": [str(file.parent) for file in files]}
    policy = box.policy_file({"extends": "agent-workspace", "fs": grants})
    cages = bench.cages([policy])
    bench.start_up("start, 1,000 rules under ~", cages, rounds=30)


def lived_in(bench):
    """With tools, credentials and settings, and a private home that holds something."""
    box, cages = bench.box, bench.cages()
    for name, (files, folders) in LIVED_IN.items():
        for n in range(files):
            harness.write(box.home / name / f"{n % folders}/{n}")
    bench.use_private_home()
    bench.start_up("start, a lived-in home", cages, rounds=100)


def search(bench):
    """Folders in which the launcher looks for links, filled one at a time."""
    box = bench.box
    bench.start_up("start, nothing to search", bench.cages(), rounds=100)
    for name, count in [
        ("project/.idea", 1000),
        (".claude/skills", 5000),
        (".aws/cli", 5000),
        ("project/.direnv/lib/site-packages", 20_000),
    ]:
        for n in range(count):
            harness.write(box.home / name / f"{n // 100}/{n}")
        title = next(part for part in name.split("/") if part.startswith("."))
        bench.start_up(f"start, {count:,} files in {title}", bench.cages(), rounds=100)
        shutil.rmtree(box.home / name)


def compile_sources(bench):
    headers = "".join(f"#include <{name}.h>\n" for name in ("stdio", "stdlib", "math"))
    body = '{ double s = 0; while (n--) s += sqrt(n * %d); return printf("%%f", s); }'
    for unit in range(10):
        functions = [f"int f{unit}_{n}(int n) {body % n}\n" for n in range(10)]
        harness.write(bench.box.workspace / f"{unit}.c", headers + "".join(functions))
    script = "cc -O2 -fPIC -shared -o out.so *.c"
    more = {**bench.hiding_cages(), **bench.reading_floors()}
    bench.workload("compile 10 files", 11, script, **more)


def compile_project(bench):
    """Real sources: our own planner's."""
    source = Path(__file__).resolve().parents[2] / "lib"
    with harness.as_root():
        files = {p.relative_to(source): p.read_text() for p in source.rglob("*.[ch]")}
    for path, text in files.items():
        harness.write(bench.box.workspace / path, text)
    script = "cc -O2 -g -D_GNU_SOURCE -I. -I/usr/include/cjson -c plan/*.c"
    bench.workload("compile lib/plan", 7, script, **bench.hiding_cages())


def read(bench):
    common.make_tree(bench.box, FILES)
    script = "grep -rc line tree"
    bench.workload(f"read {FILES:,} small files", 21, script, **bench.hiding_cages())


def search_sources(bench):
    """The system's headers. grep would stop early if it wrote to /dev/null."""
    tree = shutil.copytree("/usr/include", bench.box.workspace / "tree", symlinks=True)
    print(f"{sum(len(names) for _, _, names in os.walk(tree)):,} files")
    os.sync()
    for search in SEARCHES:
        script = f"{search} tree >found"
        floors = {} if "-j2" in search else bench.reading_floors()
        more = {**bench.hiding_cages(), **bench.t1_floor(), **floors}
        bench.workload(search, 21, script, **more)


def spawn(bench):
    script = "for n in $(seq 200); do /bin/true; done"
    bench.workload("200 spawns", 41, script, **bench.t1_floor())


def connections(bench):
    """With blocking sockets. The time includes starting Python."""
    python = ["/usr/bin/python3", "-I", "-S", "-c", CONNECT]
    prefixes = {"bare": [], **bench.cages(["--preset", "build"])}
    for family in "AF_INET", "AF_UNIX":
        bench.compare(f"3,000 connections, {family}", 15, prefixes, [*python, family])


def writers(bench):
    common.make_archive(bench.box, FILES)
    script = "w() { mkdir $1; tar -C $1 -xf tree.tar; rm -r $1; }; w a %s w b; wait"
    for tier, cage in bench.cages().items():
        ways = {"in turn": script % ";", "at once": script % "&"}
        prefixes = {name: [*cage, "/bin/sh", "-ec", way] for name, way in ways.items()}
        bench.compare(f"two writers, {tier}", 7, prefixes, [])


def homes(bench):
    """What a private home, the host's downloads and an outer cage add."""
    box = bench.box
    without = bench.cages(["--preset", "agent-workspace@1"])
    outer = bench.cages(["--preset", "shell", "--exec", box.prefix])
    inner = [*box.launcher(), "--preset", "agent-workspace", "--"]
    for tier, cage in bench.cages().items():
        ways = {"no home": without[tier], "home": cage}
        bench.compare(f"start, {tier}", 300, ways, TRUE)
        ways = {"outer": outer[tier], "both": [*outer[tier], *inner]}
        bench.compare(f"start inside a cage, {tier}", 300, ways, TRUE)
    for folder in DOWNLOADS:
        harness.write(box.home / folder / "package")
    for tier, cage in bench.cages().items():
        ways = {"no home": without[tier], "home": cage}
        bench.compare(f"start, five caches, {tier}", 300, ways, TRUE)


def undo_start_up(bench):
    plain, keeping = bench.cages(), bench.cages(UNDO)
    cages = {**plain, **{f"{tier} undo": cage for tier, cage in keeping.items()}}
    bench.compare("start, tiny workspace", 300, cages, TRUE)
    bench.make_large_tree()
    bench.compare("start, 1,000,000 files", 300, cages, TRUE)


def seconds_of(box, *command):
    start = time.perf_counter()
    result = box.spawn(*command, stdout=subprocess.DEVNULL).finish(timeout=None)
    if result.returncode:
        raise SystemExit(f"{command}: {result.stderr}")
    return time.perf_counter() - start


def print_medians(title, seconds):
    medians = [1000 * statistics.median(times) for times in seconds.values()]
    common.print_times(title, seconds, medians)


def undo_deleting(bench, tier, plain, keeping):
    """A tree that was there before the run. Sealing counts towards `changes`."""
    box, cagectl = bench.box, bench.box.prefix / "bin/cagectl"
    deleting, afterwards = defaultdict(list), defaultdict(list)
    for _ in range(bench.rounds or 5):
        seconds_of(box, "tar", "-xf", "tree.tar")
        deleting["plain"].append(seconds_of(box, *plain, "rm", "-r", "tree"))
        seconds_of(box, "tar", "-xf", "tree.tar")
        deleting["undo"].append(seconds_of(box, *keeping, "rm", "-r", "tree"))
        for verb in ("changes", "undo"):
            afterwards[verb].append(seconds_of(box, cagectl, verb))
        shutil.rmtree(box.workspace / "tree")
    print_medians(f"delete {FILES:,} old files, {tier}", deleting)
    print_medians(f"cagectl, {FILES:,} files, {tier}", afterwards)


def undo_large_file(bench, tier, keeping):
    """Bytes are those of the journal's own files, without the original's inode."""
    box, large = bench.box, bench.box.workspace / "large"
    with large.open("wb") as file:
        for _ in range(1024):
            file.write(b"x" * 2**20)
        os.fsync(file.fileno())
    inode = large.stat().st_ino
    seconds = seconds_of(box, *keeping, "rm", large)
    run = trees.run_ids(box)[-1]
    trees.await_journal(box, run)
    files = [path.stat() for path in (trees.journals(box) / str(run)).iterdir()]
    written = sum(st.st_size for st in files if st.st_ino != inode)
    title = f"remove 1 GB, {tier}"
    print(f"{title:32} {seconds * 1000:.2f} ms, {written:,} bytes written", flush=True)


def undo(bench):
    common.make_archive(bench.box, FILES)
    unpacking = ["/bin/sh", "-ec", "tar -xf tree.tar; rm -r tree"]
    for tier, plain in bench.cages().items():
        keeping = bench.cages(UNDO)[tier]
        prefixes = {"plain": plain, "undo": keeping}
        bench.compare(f"unpack and delete, {tier}", 11, prefixes, unpacking)
        undo_deleting(bench, tier, plain, keeping)
        undo_large_file(bench, tier, keeping)


def interruptions(bench):
    tools = bench.box.tools
    cages = bench.cages(["--preset", "agent-workspace", "--exec", tools])
    for tier, cage in {**cages, **bench.floor()}.items():
        share, twice = bench.box.bare(
            *cage, tools / "interrupted", 100_000
        ).output.split()
        print(
            f"{'EINTR at 1 kHz, ' + tier:32} {share}% of calls, {twice} performed twice"
        )


def lost_lines(bench):
    """The shell does not retry an open that the end of a child interrupts."""
    box, turns, rounds = bench.box, 5000, bench.rounds or 3
    loop = f"for n in $(seq {turns}); do /bin/true & echo y >>log; done; wait"
    prefixes = {"bare": [], **bench.cages()}
    waived = bench.cages(["--preset", "agent-workspace", "--waive", "trust-handoff"])
    if "t1" in waived:
        prefixes["t1 waived"] = waived["t1"]
    lost = dict.fromkeys(prefixes, 0)
    for _ in range(rounds):
        for name, prefix in prefixes.items():
            log = harness.write(box.workspace / "log")
            result = box.spawn(*prefix, "busybox", "sh", "-c", loop).finish(
                timeout=None
            )
            if result.returncode:
                raise SystemExit(f"{name}: {result.stderr}")
            lost[name] += turns - len(log.read_text().splitlines())
    total = rounds * turns
    cells = [f"{name} {n / total:.2%} ({n})" for name, n in lost.items()]
    print(f"{f'lines lost of {total:,}':32}", "   ".join(cells), flush=True)


def status_numbers(path):
    fields = (line.split() for line in path.read_text().splitlines())
    return {f[0].rstrip(":"): int(f[1]) for f in fields if f[1:] and f[1].isdigit()}


def footprint(bench):
    box = bench.box
    for tier, cage in bench.cages().items():
        command = box.spawn(
            *cage, "/bin/sh", "-c", "echo ready >file; cat file; read x"
        )
        command.line()
        time.sleep(0.5)  # until earlier wardens have gone, and this one is idle
        names = Path("/proc").glob("[0-9]*/comm")
        (warden,) = [n.parent for n in names if n.read_text() == "cage-warden\n"]

        def switches():
            threads = map(status_numbers, warden.glob("task/*/status"))
            return sum(thread["voluntary_ctxt_switches"] for thread in threads)

        before = switches()
        time.sleep(2)
        private = status_numbers(warden / "status")["RssAnon"]
        woken = switches() - before
        print(
            f"{'idle warden, ' + tier:32} {private} KB private, {woken} wake-ups in 2 s"
        )
        command.finish("\n")


def size(_):
    """A C file counts, whole, if the linker kept any symbol of it."""
    for program in linked.programs():
        sources = [f for f in linked.symbols_by_source(program) if f.suffix == ".c"]
        if not sources:
            raise SystemExit(f"{program} has no debugging information; build with -g")
        headers = set().union(*map(linked.headers_of, sources))
        print(
            f"{'size of ' + program.name:32}",
            f"{linked.stripped_bytes(program) / 1000:4.0f} KB stripped,",
            f"{linked.count_lines(sources):6,} lines in {len(sources):3} C files,",
            f"{linked.count_lines(headers):5,} in their headers",
        )


SECTIONS = {
    "startup": startup,
    "same-files": same_files,
    "peer": peer,
    "large-workspace": large_workspace,
    "rules": rules,
    "rules-in-home": rules_in_home,
    "lived-in": lived_in,
    "search": search,
    "compile": compile_sources,
    "compile-project": compile_project,
    "read": read,
    "grep": search_sources,
    "spawn": spawn,
    "connections": connections,
    "writers": writers,
    "homes": homes,
    "undo-startup": undo_start_up,
    "undo": undo,
    "interruptions": interruptions,
    "eintr": lost_lines,
    "footprint": footprint,
    "size": size,
}


if __name__ == "__main__":
    common.run_sections(__doc__, SECTIONS, lambda run, *place: run(Bench(*place)))
