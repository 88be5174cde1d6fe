"""Real tools do real work under the shipped presets."""

import json

from harness import SECRET, write

MAKEFILE = """
hello: main.o libgreet.a
\t$(CC) -o $@ $^
libgreet.a: greet.o
\t$(AR) rcs $@ $^
"""


def test_make_builds_a_program_that_then_runs(box):
    write(box.workspace / "Makefile", MAKEFILE)
    write(box.workspace / "main.c", "void greet(void); int main(void) { greet(); }")
    write(box.workspace / "greet.c", '#include <stdio.h>\nvoid greet() { puts("hi"); }')
    result = box.sh("make -s -j2; ./hello")
    assert (result.output, result.stderr) == ("hi\n", "")


def test_git_stages_commits_and_merges(box):
    box.make_repository()
    result = box.sh(
        """git switch -qc topic; echo new >new; git add -A; git commit -qm Second
        git switch -q main; git merge -q topic; git status --porcelain"""
    )
    assert (result.output, result.stderr) == ("", "")
    assert box.git("log", "--format=%s") == "Second\nFirst\n"
    assert box.git("fsck", "--strict") == ""


POOL = """
import multiprocessing, sys
if __name__ == "__main__":
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(sum(pool.map(abs, range(-10, 0))), sys.prefix)
"""


def test_python_makes_a_venv_and_runs_a_process_pool_in_it(box):
    write(box.workspace / "pool.py", POOL)
    result = box.sh("/usr/bin/python3 -m venv .venv; .venv/bin/python pool.py")
    assert (result.output, result.stderr) == (f"55 {box.workspace}/.venv\n" * 2, "")
    assert (box.workspace / ".venv/bin/pip").exists()


CHILDREN = """
const { execFileSync, execSync, fork } = require("node:child_process");
if (process.send) {
  process.once("message", (n) => process.send(n * 2, () => process.disconnect()));
} else {
  console.log(execFileSync("tr", ["a-z", "A-Z"], { input: "piped" }).toString());
  console.log(execSync("echo shell | cat").toString().trim());
  fork(__filename).on("message", (n) => console.log(n)).send(21);
}
"""


def test_node_talks_to_its_child_processes(box, node):
    write(box.workspace / "children.js", CHILDREN)
    result = box.run(node, "children.js")
    assert (result.output, result.stderr) == ("PIPED\nshell\n42\n", "")


def test_npm_installs_a_local_package_without_touching_the_hosts_cache(box, node):
    write(box.workspace / "package.json", "{}")
    write(box.workspace / "dep/package.json", '{"name": "dep", "version": "1.0.0"}')
    write(box.workspace / "dep/index.js", "console.log('installed')")
    script = """npm pack --silent ./dep >/dev/null
        npm install --silent --offline --no-audit ./dep-1.0.0.tgz
        node -e 'require("dep")'"""
    assert box.sh(script).output == "installed\n"
    assert not (box.home / ".npm").exists()


def test_the_mcp_filesystem_server_reaches_only_what_is_granted(box, node, packages):
    granted = write(box.workspace / "granted.txt", "granted")
    key = box.home / ".ssh/id_ed25519"
    calls = [
        {"name": "read_text_file", "arguments": {"path": str(path)}}
        for path in (granted, box.outside / "file", key)
    ]
    for path in (box.workspace / "made", box.outside / "made"):
        arguments = {"path": str(path), "content": "made"}
        calls.append({"name": "write_file", "arguments": arguments})
    # The server is told to serve everything, so each refusal is the cage's.
    server = [node, packages / "node_modules/.bin/mcp-server-filesystem", box.root]
    # It lists its way down to a new file from the nearest folder that it serves.
    server.append(box.workspace)

    def results(*launcher):
        client = [node, packages / "mcp-client.mjs", json.dumps(calls)]
        return json.loads(box.bare(*client, *launcher, *server).output)

    options = ["--preset", "mcp-server", "--read", packages, "--write", box.workspace]
    caged = results(*box.launcher(), *options, "--")
    failed = [result["isError"] for result in caged]
    assert failed == [False, True, True, False, True], caged
    assert caged[0]["text"] == "granted" and SECRET not in str(caged)
    assert (box.workspace / "made").exists() and not (box.outside / "made").exists()
    assert not any(result["isError"] for result in results())


def test_bash_has_job_control_in_its_own_session(box, terminal):
    write(box.home / ".bashrc", "PS1='caged> '\n")
    arguments = ["--preset", "shell"]
    shell = box.start_launcher(
        *arguments, program="cage-exec-session", **terminal.streams
    )

    def enter(keys, answer):
        terminal.type(keys)
        terminal.expect(f"(?s){answer}")

    assert terminal.expect("(?s)(.*)caged> ")[1] == ""
    job = "sh -c 'echo $((6*7)); while read a; do echo got-$a; done'"
    enter(job + "\n", "42\r")
    enter("\x1a", "Stopped.*caged> ")
    enter("fg\n", "done'\r")
    enter("line\n", "got-line")
    enter("\x03", "caged> ")
    enter("echo status $?\n", "status 130\r.*caged> ")
    enter("sleep 60 & kill %+; wait $!; echo status $?\n", "status 143\r.*caged> ")
    terminal.resize(33, 111)
    enter("stty size\n", "33 111\r.*caged> ")
    terminal.type("exit 5\n")
    result = shell.finish()
    assert result.caged and result.returncode == 5
