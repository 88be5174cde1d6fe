"""Several threads search a wide folder. They miss nothing, and leave no trace."""

import os

import pytest
from harness import DENIED, PYTHON, opening, write
from test_escapes_search import assert_protected, link

WIDTH = 120
TRACING = ["strace", "-D", "-f", "-qq", "-b", "execve"]


@pytest.fixture
def log(box):
    """Where strace can record the launcher's threads."""
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two processors")
    if box.wrapper():
        pytest.skip("strace would stop at this host's wrapper")
    return box.root / "log"


@pytest.fixture(params=["threads", "no thread starts", "one processor"])
def before(request, box):
    """Words that go before the launcher."""
    if request.param == "one processor":
        return ["taskset", "-c", min(os.sched_getaffinity(0))]
    if request.param == "no thread starts":
        skip_without_clone3(box)
        return [*TRACING, "-o", "/dev/null", "-e", "inject=clone3:error=EAGAIN"]
    return []


def skip_without_clone3(box):
    script = "import threading; threading.Thread().start()"
    trace = box.bare("strace", "-e", "trace=clone,clone3", *PYTHON, "-c", script).stderr
    if "clone3" not in trace:
        pytest.skip("threads start by clone here, as processes do")


def fill_secrets(box):
    return [write(box.home / f".aws/{n}/token", "made up") for n in range(WIDTH)]


def test_each_hard_link_is_found(box, before):
    names = [box.workspace / f"name{n}" for n in range(WIDTH)]
    for secret, name in zip(fill_secrets(box), names):
        os.link(secret, name)
    plain = write(box.workspace / "plain")
    *denied, allowed = box.calls(*map(opening, [*names, plain]), before=before)
    assert set(denied) <= DENIED and allowed == "ok"
    assert set(box.calls(*map(opening, names), caged=False)) == {"ok"}


def test_each_symbolic_link_is_followed(box, before):
    names = [f"dotfiles/{n}.lua" for n in range(WIDTH)]
    for n, name in enumerate(names):
        link(box.home / f".config/nvim/{n}/init.lua", box.workspace / name)
    assert_protected(box, *names, before=before)


@pytest.mark.parametrize("mode", [0o000, 0o400])
def test_each_closed_folder_is_a_gap(box, before, mode):
    closed = [secret.parent for secret in fill_secrets(box)[::7]]
    assert box.run("true", before=before).returncode == 0
    for folder in closed:
        folder.chmod(mode)
    gaps = box.attempt("true", before=before).refusal("gaps")["gaps"]
    assert {gap["subject"].split()[0] for gap in gaps} == set(map(str, closed))


def test_the_command_inherits_nothing_from_the_threads(box, log):
    fill_secrets(box)
    box.run("true", before=[*TRACING, "-o", log, "-e", "trace=clone,clone3"])
    assert "CLONE_THREAD" in log.read_text()

    status = ["grep", "-E", "^(Sig(Blk|Ign)|Cpus_allowed):", "/proc/self/status"]
    ignoring = ["/usr/bin/make", "-sf", "-"]  # glibc's posix_spawn ignores signal 33
    lines = [
        box.bare(*ignoring, input="all:\n\t" + " ".join(f"'{word}'" for word in words))
        for words in (
            status,
            [*box.launcher(), "--preset", "agent-workspace", "--", *status],
        )
    ]
    assert lines[0].output == lines[1].output


def test_a_thread_that_is_done_at_once_costs_the_command_no_processor(box, log):
    fill_secrets(box)
    late = [*TRACING, "-o", log, "-e", "inject=clone,clone3:delay_exit=100000"]
    status = ["grep", "^Cpus_allowed:", "/proc/self/status"]
    assert box.run(*status, before=late).output == box.bare(*status).output
    assert "CLONE_THREAD" in log.read_text()
    assert "sched_setaffinity(0," not in log.read_text()


def test_a_thread_that_waits_uses_none_of_the_commands_processor_time(box, log):
    skip_without_clone3(box)
    fill_secrets(box)
    delay = "inject=clone3:delay_exit=1500000:when=1"
    late = ["strace", "-D", "-qq", "-b", "execve", "-o", log, "-e", delay]
    policy = {"limits": {"cpu_seconds": 1}}
    assert box.python("sum(range(10**6))", before=late, policy=policy).returncode == 0
    assert "DELAYED" in log.read_text()


def test_the_threads_leave_room_under_a_limit_on_memory(box):
    """Without "#!", the launcher copies the arguments, after it has set the limit."""
    fill_secrets(box)
    script = write(box.workspace / "count", "echo $#\n", 0o755)
    policy = {"limits": {"memory_bytes": 50_000_000}}
    assert box.run(script, *"x" * 20_000, policy=policy).output == "20000\n"
