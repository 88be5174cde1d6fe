"""cage-run: wait status, timeout, terminals and the receipt."""

import json
import os
import shlex
import signal
import termios
from pathlib import Path

import pytest
from harness import PYTHON, wait_until, write

pytestmark = pytest.mark.hosts("t1", "t2")
RUN = "cage-run"
EMULATOR = ["setsid", "--ctty"]
MODES = pytest.mark.parametrize("mode", [[], ["--pty"]], ids=["plain", "pty"])


def with_receipt(box, *command, name="receipt.json", options=(), **keywords):
    options = ["--receipt", name, *options]
    result = box.attempt(*command, program=RUN, options=options, **keywords)
    return result, json.loads((box.workspace / name).read_text())


@MODES
def test_the_wait_status_is_the_commands_own(box, mode):
    endings = {"exit 0": 0, "exit 143": 143, "kill -TERM $$": -15, "kill -9 $$": -9}
    for script, status in endings.items():
        result, receipt = with_receipt(box, "sh", "-c", script, options=mode)
        assert (result.returncode, result.stderr) == (status, "")
        key = "signal" if status < 0 else "code"
        assert receipt["exit"] == {key: abs(status)}


def test_a_launch_that_is_refused_while_planning_says_only_why(box):
    """On T2 the relay and the warden have started by then."""
    tmp = box.outside / "tmp"
    tmp.mkdir()
    secret = write(box.home / ".ssh/id_rsa")
    for command, options, status in (
        ("no-such-program", [], 127),
        (write(box.workspace / "text"), [], 126),
        ("true", ["--read", secret], 125),
    ):
        result = box.attempt(command, program=RUN, options=options, env={"TMPDIR": tmp})
        assert (result.returncode, result.stderr.count("\n")) == (status, 1), result
        assert os.listdir(tmp) == []


def test_a_receipt_says_how_the_run_was_caged_and_what_it_cost(box):
    script = "import time; a = b'x' * 50_000_000; time.sleep(0.1)"
    options = ["--waive", "persistence"]
    result, receipt = with_receipt(box, *PYTHON, "-c", script, options=options)
    assert receipt["policy_digest"] == result.caged["policy_digest"]
    assert (receipt["preset"], receipt["preset_version"]) == ("agent-workspace", 2)
    assert (receipt["version"], receipt["tier"]) == (1, box.tier)
    assert receipt["kernel"] == os.uname().release and receipt["landlock_abi"] > 0
    assert receipt["enforced_as_written"] and receipt["started"]
    assert [waiver["class"] for waiver in receipt["waivers"]] == ["persistence"]
    assert receipt["peak_memory_bytes"] > 50_000_000
    assert receipt["duration_seconds"] >= 0.1
    assert receipt["cpu_user_seconds"] + receipt["cpu_system_seconds"] > 0
    assert "read" not in receipt["violations"]["coverage"]
    assert os.listdir(box.workspace) == ["receipt.json"]


def test_a_receipt_names_what_was_accepted_and_its_remedy(box):
    options = ["--no-notify", "--accept", "start-snapshot", "--accept", "drop-protect"]
    options += ["--accept", "no-unix-sockets", "--waive", "fcntl-modify"]
    options += ["--accept", "signals-same-user"]  # before Linux 6.12
    result, receipt = with_receipt(box, "true", options=options)
    accepted = receipt["approximations"] + receipt["relaxations"]
    assert result.returncode == 0 and not receipt["enforced_as_written"]
    assert accepted and all(gap["remedy"] for gap in accepted)
    assert str(box.root) not in json.dumps(receipt)


def test_equal_policies_have_equal_digests(box):
    def digest(*paths, options=()):
        policy = {"fs": {"read": paths}, "description": str(paths)}
        _, receipt = with_receipt(box, "true", policy=policy, options=options)
        return receipt["policy_digest"]

    first = digest("/usr/share", "/usr/lib")
    assert first.startswith("sha256:")
    assert first == digest("/usr/lib/", "/usr//share", "/usr/lib")
    assert first == digest("/usr/lib", options=["--read", "/usr/share"])
    assert first != digest("/usr/lib")


@pytest.mark.parametrize("command", ["touch", "private-program"])
def test_a_receipt_holds_nothing_private_unless_asked(box, command):
    options = ["--env", "A=private-value", "--waive", "secrets=~/.aws", "--audit"]
    options += ["--waive", "trust-handoff"]
    words = [command, ".envrc", box.outside / "private-argument"]
    text = json.dumps(with_receipt(box, *words, options=options)[1])
    assert "private" not in text and "/" not in text and ".envrc" not in text
    _, receipt = with_receipt(box, *words, options=[*options, "--receipt-details"])
    assert receipt["command"] == list(map(str, words))
    assert "private-value" not in json.dumps(receipt)


def test_a_refused_launch_replaces_an_older_receipt(box):
    with_receipt(box, "true")
    result, receipt = with_receipt(box, "true", options=["--read", "/missing"])
    result.refusal("missing-path")
    assert receipt["error"] == {"code": "missing-path"} and not receipt["started"]


def test_a_slip_on_the_command_line_replaces_a_receipt_but_makes_none(box):
    slip = ["--no-such-option", "--receipt", "receipt.json"]
    box.attempt("true", program=RUN, options=slip).refusal("usage")
    assert not os.listdir(box.workspace)
    with_receipt(box, "true")
    result, receipt = with_receipt(box, "true", options=slip[:1])
    result.refusal("usage")
    assert receipt["error"] == {"code": "usage"} and not receipt["started"]


@pytest.mark.parametrize("program", [RUN, "cage-exec"])
@pytest.mark.parametrize(
    "word, code", [("missing.json", "bad-policy"), ("--no-such-option", "usage")]
)
def test_an_early_refusal_replaces_only_older_violations(box, program, word, code):
    def refuse():
        words = ["--violations", "denials", word, "--", "true"]
        box.launch(*words, program=program).refusal(code)
        return report.read_text()

    report, options = box.workspace / "denials", ["--violations", "denials"]
    for script in "true", "echo >.envrc":
        box.attempt("sh", "-c", script, program=RUN, options=options)
        assert json.loads(report.read_text().splitlines()[-1])["coverage"]
        summary = json.loads(refuse())
        assert (summary["total"], summary["complete"]) == (0, False)
    other = '{"op":"add","path":"/a"}\n'
    write(report, other)
    assert refuse() == other


def refuse_early(box, name):
    words = ["--receipt", name, "missing.json", "--", "true"]
    box.launch(*words, program=RUN).refusal("bad-policy")
    return (box.workspace / name).read_text()


def test_an_early_refusal_replaces_an_older_receipt_of_any_size(box):
    arguments = ["\t" * 100_000] * 6
    _, older = with_receipt(box, "true", *arguments, options=["--receipt-details"])
    assert older["started"]
    assert (box.workspace / "receipt.json").stat().st_size > 1 << 20
    assert (
        json.loads(refuse_early(box, "receipt.json"))["error"]["code"] == "bad-policy"
    )
    result, _ = with_receipt(box, "true", options=["--read", "/missing"])
    result.refusal("missing-path")
    assert (
        json.loads(refuse_early(box, "receipt.json"))["error"]["code"] == "bad-policy"
    )


@pytest.mark.parametrize(
    "text",
    [
        "x" * (2 << 20),
        '{"test": "slow", "duration_seconds": 3}',
        '{"version": 1, "env": {"set": {"duration_seconds": "3"}}}',
        '{"version": 1, "exits": 2}',
    ],
    ids=["large", "timings", "policy", "similar-key"],
)
def test_an_early_refusal_spares_a_file_that_is_no_receipt(box, text):
    write(box.workspace / "other", text)
    assert refuse_early(box, "other") == text


@pytest.mark.parametrize(
    "words",
    [
        ["--receipt", "p.json", "p.json"],
        ["--violations", "p.json", "./p.json"],
        ["--receipt", "p.json"],
        ["--receipt", "link.json", "link.json"],
        ["--receipt", "r", "--violations", "./r", "p.json"],
    ],
)
def test_a_report_never_takes_the_place_of_the_policy_or_the_other(plain_box, words):
    text = '{"version": 1, "extends": "minimal"}'
    policy = write(plain_box.workspace / "p.json", text)
    (plain_box.workspace / "link.json").symlink_to("p.json")
    plain_box.launch(*words, "--", "true", program=RUN).refusal("usage")
    assert policy.read_text() == text


@pytest.mark.parametrize(
    "text", ['{"version": 1,}', " " * 2**21], ids=["slip", "huge"]
)
@pytest.mark.parametrize("source", [["p.json"], ["--policy-fd", "0"]])
def test_a_refusals_receipt_never_takes_the_place_of_the_policy(
    plain_box, text, source
):
    policy = write(plain_box.workspace / "p.json", text)
    store = write(plain_box.home / "store.json", '{"grants": []}')
    with_receipt(plain_box, "true")
    for name in ("p.json", store, "receipt.json"):
        with policy.open() as stdin:
            words = ["--receipt", name, *source, "--", "true"]
            plain_box.launch(*words, program=RUN, stdin=stdin).refusal("bad-policy")
    assert policy.read_text() == text and store.read_text() == '{"grants": []}'
    assert "bad-policy" in (plain_box.workspace / "receipt.json").read_text()


def test_a_killed_cage_run_leaves_no_older_receipt(box):
    with_receipt(box, "true")
    options = ["--receipt", "receipt.json"]
    script = "echo ready; read x"
    process = box.start("sh", "-c", script, program=RUN, options=options)
    process.line()
    process.kill()
    process.finish()
    assert not os.listdir(box.workspace)


@pytest.mark.parametrize("name", ["out/receipt.json", "out/denials"])
def test_the_command_cannot_alter_its_reports_in_the_workspace(box, name):
    script = """
    try() { if (eval "$1") 2>/dev/null; then echo "$1"; fi; }
    echo forged >out/mine
    for way in 'echo forged >>$N' 'mv out/mine $N' 'rm $N' 'mkdir $N' 'mkfifo $N' \
        'ln -sf mine $N' 'ln $N alias' 'chmod 0 $N' 'truncate -s0 $N' 'mv out away'
    do try "$way"; done
    """
    (box.workspace / "out").mkdir()
    options = ["--violations", "out/denials", "--env", f"N={name}"]
    result, receipt = with_receipt(
        box, "bash", "-ec", script, name="out/receipt.json", options=options
    )
    assert result.output == "" and receipt["violations"]["by_op"]["write"]
    assert "forged" not in (box.workspace / name).read_text()


@pytest.mark.parametrize(
    "script",
    ["chmod 500 a/b", "chmod 0 a/b a .", "rmdir a/b a", "rmdir a/b; mkdir a/b"],
)
def test_the_command_cannot_block_its_receipt(box, script):
    (box.workspace / "a/b").mkdir(parents=True)
    result, receipt = with_receipt(box, "sh", "-ec", script, name="a/b/receipt")
    assert result.returncode == 0 and receipt["exit"] == {"code": 0}


@pytest.mark.parametrize("option", ["--receipt", "--violations"])
def test_a_report_that_cannot_be_written_refuses_the_launch(box, option):
    os.mkfifo(box.workspace / "fifo")
    names = ["fifo", "missing/report", ".", *(f"/dev/fd/{n}" for n in (0, 3, 4, 99))]
    for name in names:
        result = box.attempt("echo", "ran", program=RUN, options=[option, name])
        assert (result.returncode, result.stdout) == (125, ""), name
        assert option in result.stderr and name in result.stderr
    assert os.listdir(box.workspace) == ["fifo"]
    assert (box.workspace / "fifo").is_fifo()


def test_a_receipt_goes_to_a_descriptor_that_the_command_lacks(box):
    with open(box.workspace / "receipt", "w+") as file:
        name = f"/dev/fd/{file.fileno()}"
        script = f"! echo forged >{name} && ! echo forged >receipt"
        keywords = {"options": ["--receipt", name], "pass_fds": [file.fileno()]}
        assert box.sh(script, program=RUN, **keywords).returncode == 0
        file.seek(0)
        assert json.load(file)["exit"] == {"code": 0}


def test_a_receipt_can_follow_the_status_lines(box):
    words = [*box.launcher(RUN), "--preset", "minimal", "--status-fd", 3]
    words += ["--receipt", "/dev/fd/3", "--", "true"]
    status, receipt = box.bare("sh", "-c", '"$@" 3>&1', "sh", *words).output.split(
        "\n", 1
    )
    assert json.loads(status)["event"] == "caged" and json.loads(receipt)["started"]


@pytest.mark.isolated
@MODES
@pytest.mark.parametrize(
    "script",
    ["trap '' TERM; setsid sleep 60 & echo $!; wait", "echo $$; kill -STOP $$"],
    ids=["deaf", "stopped"],
)
def test_the_command_cannot_outlast_its_timeout(box, mode, script):
    options = [*mode, "--timeout", "0.5"]
    result, receipt = with_receipt(box, "sh", "-c", script, options=options, timeout=20)
    assert result.returncode == 124 and receipt["timed_out"]
    assert not Path(f"/proc/{int(result.stdout)}").exists()


def test_a_timeout_that_is_not_reached_changes_nothing(box):
    result, receipt = with_receipt(box, "false", options=["--timeout", "50"])
    assert result.returncode == 1 and not receipt["timed_out"]


@pytest.mark.parametrize("value", ["0", "-1", "1s", "nan", "1e3", ""])
def test_a_bad_timeout_is_refused(plain_box, value):
    result = plain_box.attempt("true", program=RUN, options=["--timeout", value])
    assert "such as 2.5" in result.refusal("usage")["message"]


def test_unread_output_does_not_hold_up_the_timeout(box):
    process = box.start("yes", program=RUN, options=["--pty", "--timeout", "0.5"])
    assert process.wait(20) == 124


def test_a_pty_carries_piped_input_and_all_the_output(box):
    script = "test -t 0; test -t 1; cat; seq 20000"
    result = box.sh(script, program=RUN, options=["--pty"], input="one\ntwo ")
    assert result.output.split() == ["one", "two", *map(str, range(1, 20001))]


def test_an_outsider_on_the_pty_does_not_hold_up_the_end(box):
    process = box.start("sh", "-c", "echo $$; read x", program=RUN, options=["--pty"])
    held = os.open(f"/proc/{int(process.line())}/fd/0", os.O_RDONLY | os.O_NOCTTY)
    try:
        assert process.finish("\n", timeout=20).returncode == 0
    finally:
        os.close(held)


@MODES
def test_ctrl_c_and_a_resize_each_arrive_once(box, terminal, mode):
    script = """
import os, signal
wanted = {signal.SIGINT, signal.SIGWINCH}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print('ready', *os.get_terminal_size())
seen = 0
while info := signal.sigtimedwait(wanted, 20 if seen < 2 else 0.2):
    seen += 1
    print('signal', info.si_signo, *os.get_terminal_size())
print('total', seen)
"""
    terminal.resize(20, 70)
    keywords = {"program": RUN, "options": mode, "before": EMULATOR}
    box.start(*PYTHON, "-c", script, **keywords, **terminal.streams)
    terminal.expect("ready 70 20")
    terminal.type("\x03")
    terminal.expect(f"signal {signal.SIGINT} ")
    terminal.resize(30, 100)
    terminal.expect(f"signal {signal.SIGWINCH} 100 30\r\ntotal 2\r")


def is_raw(terminal):
    return not termios.tcgetattr(terminal.slave)[3] & termios.ICANON


@pytest.fixture
def prompt(box, terminal):
    """Types cage-run's command line at the prompt of an uncaged shell."""
    shell = ["bash", "--norc", "--noediting", "-i"]
    box.spawn(*EMULATOR, *shell, env={"PS1": "prompt> "}, **terminal.streams)

    def type_command(options, rest):
        terminal.expect("prompt> ")
        words = [*box.launcher(RUN), *options, "--preset", "shell", "--"]
        terminal.type(f"{shlex.join(map(str, words))} {rest}\n")

    return type_command


@MODES
def test_ctrl_z_and_fg_work_under_cage_run(terminal, prompt, mode):
    prompt(mode, "sh -c 'echo $((6*7)); read a; exit $a'")
    terminal.expect("\n42\r")
    terminal.type("\x1a")
    terminal.expect("(?s)Stopped.*prompt> ")
    terminal.type("fg; echo status $?\n")
    terminal.expect("exit")
    wait_until(lambda: is_raw(terminal) == bool(mode))
    terminal.type("7\n")
    terminal.expect("status 7\r")


def test_a_background_pty_takes_the_keyboard_only_after_fg(terminal, prompt):
    prompt(["--pty"], "sh -c 'echo $((6*7)); read a; exit $a' &")
    terminal.expect("42\r+\n")
    assert not is_raw(terminal)
    terminal.type("fg; echo status $?\n")
    wait_until(lambda: is_raw(terminal))
    terminal.type("7\n")
    terminal.expect("status 7\r")


@pytest.mark.parametrize(
    "ending, status",
    [("exit", 0), ("key", -2), ("signal", -15), ("warden", 125), ("timeout", 124)],
)
def test_the_outer_terminal_is_restored(box, terminal, ending, status):
    before = termios.tcgetattr(terminal.slave)
    options = ["--pty", "--timeout", "1" if ending == "timeout" else "50"]
    keywords = {"program": RUN, "options": options, "before": EMULATOR}
    script = "echo warden $PPID; read x"
    process = box.start("sh", "-c", script, **keywords, **terminal.streams)
    warden = int(terminal.expect(r"warden (\d+)\r")[1])
    assert is_raw(terminal)
    if ending == "signal":
        process.terminate()
    elif ending == "warden":
        os.kill(warden, signal.SIGKILL)
    elif ending != "timeout":
        terminal.type("\n" if ending == "exit" else "\x03")
    assert process.wait(20) == status
    assert termios.tcgetattr(terminal.slave) == before


def test_the_outer_terminal_is_restored_when_the_command_cannot_start(box, terminal):
    before = termios.tcgetattr(terminal.slave)
    script = write(box.workspace / "script", "#!/missing/\x1b[2J\n", 0o755)
    keywords = {"program": RUN, "options": ["--pty"], "before": EMULATOR}
    assert box.attempt(script, **keywords, **terminal.streams).returncode == 126
    assert "\x1b" not in terminal.expect("interpreter.*\n")[0]
    assert termios.tcgetattr(terminal.slave) == before
