"""Input at a stated limit works, and input past it gets a refusal that names the limit.

Each launch has a cap on its memory and on its processor time.
"""

import json
import os
import resource

import pytest
from harness import write
from mocks import allowing
from test_proxy import CLIENT, recorder

MIB = 1 << 20
CAPS = ["prlimit", f"--as={256 * MIB}", "--cpu=10", f"--stack={8 * MIB}"]
both_tiers = pytest.mark.hosts("t1", "t2")


def launch(box, policy, *options, command=("echo", "ran")):
    """The policy is a file's text, or keys to add to the preset minimal."""
    if isinstance(policy, dict):
        policy = json.dumps({"version": 1, "extends": "minimal", **policy})
    file = write(box.root / "policy.json", policy)
    # To a file, as a status line that names thousands of paths would fill a pipe.
    with open(box.root / "status", "w+") as status:
        words = ["--status-fd", status.fileno(), *options, file, "--", *command]
        result = box.bare(*CAPS, *box.launcher(), *words, pass_fds=[status.fileno()])
        status.seek(0)
        result.events = [json.loads(line) for line in status]
    return result


def refusal(result, code="bad-policy"):
    return result.refusal(code)["message"]


def test_a_policy_has_at_most_1_mib(plain_box):
    text = '{"version": 1, "extends": "minimal"}'
    assert launch(plain_box, text.ljust(MIB)).output == "ran\n"
    assert "1 MiB" in refusal(launch(plain_box, text.ljust(MIB + 1)))


def test_a_path_has_at_most_4095_bytes(plain_box):
    def policy(length):
        rule = {"path": ("/a" * length)[:length], "optional": True}
        return json.dumps({"version": 1, "extends": "minimal", "fs": {"read": [rule]}})

    assert launch(plain_box, policy(4095)).output == "ran\n"
    assert "4,095 bytes" in refusal(launch(plain_box, policy(4096)))


def test_an_endless_policy_is_refused(plain_box):
    assert "1 MiB" in refusal(plain_box.launch("/dev/zero", "--", "true", before=CAPS))


def test_a_policy_has_a_depth_of_at_most_16(plain_box):
    def message(depth):
        value = "[" * (depth - 1) + "]" * (depth - 1)
        return refusal(launch(plain_box, f'{{"version": 1, "base": {value}}}'))

    # No key takes a value that deep, so at the limit the refusal is about its type.
    assert "base" in message(16) and "16 levels" not in message(16)
    assert "16 levels" in message(17) and "16 levels" in message(500_000)


CROWDS = {
    "keys": lambda: {f"k{n}": 0 for n in range(75_000)},
    "names": lambda: {"env": {"set": {f"K{n}": "" for n in range(70_000)}}},
    "numbers": lambda: {"net": {"host_ports": [1] * 340_000}},
    "parts": lambda: {"fs": {"read": ["/a" * 500_000]}},
}


@pytest.mark.parametrize("crowd", CROWDS)
def test_a_policy_packed_with_small_things_is_refused_within_the_caps(plain_box, crowd):
    result = launch(plain_box, CROWDS[crowd]())
    assert result.returncode == 125 and "1 MiB" not in result.event("error")["message"]


def files(box, count):
    folder = box.outside / "many"
    folder.mkdir(exist_ok=True)
    for n in range(len(os.listdir(folder)), count):
        os.mknod(folder / str(n))
    return [f"${{many}}/{n}" for n in range(count)]


def variables(count):
    return [f"V{n}" for n in range(count)]


RULES = {
    "read": lambda box, n: {"fs": {"read": files(box, n)}},
    "hosts": lambda box, n: {"net": {"allow": [f"h{i}.test:443" for i in range(n)]}},
    "set": lambda box, n: {"env": {"set": dict.fromkeys(variables(n), "x")}},
    "pass": lambda box, n: {"env": {"pass": variables(n)}},
    "waivers": lambda box, n: {
        "waive": [{"class": "secrets", "path": f"~/.aws/{i}"} for i in range(n)]
    },
}


@both_tiers
@pytest.mark.parametrize("kind", RULES)
def test_all_layers_together_have_at_most_10000_rules(box, kind):
    def attempt(count, *options):
        policy = {"version": 1, "base": "system", "accept": ["stay-parent"]}
        policy.update(RULES[kind](box, count))
        slot = ["--grant", f"many={box.outside}/many"] if kind == "read" else []
        return launch(box, json.dumps(policy), *slot, *options)

    assert attempt(10_000).output == "ran\n"
    assert "10000 rules" in refusal(attempt(10_001))
    assert "10000 rules" in refusal(attempt(10_000, "--env", "ONE=more"))


@both_tiers
def test_a_folder_granted_entry_by_entry_has_at_most_10000(box):
    folder = box.outside / "many"
    policy = {"fs": {"read": [str(folder)], "hide": [f"{folder}/0"]}}
    files(box, 10_000)
    result = launch(box, policy, command=["cat", folder / "9999", folder / "0"])
    assert result.caged and result.stderr.count("cat:") == 1 and "/0:" in result.stderr
    files(box, 10_001)
    assert "10000 entries" in refusal(launch(box, policy), "too-large")


def test_expanded_variables_have_at_most_2_mib(plain_box):
    slot = "/" + "x" * 127
    values = dict.fromkeys(variables(32), "${slot}" * 512)

    def check(values):
        policy = plain_box.policy_file({"env": {"set": values}})
        words = [*plain_box.launcher("cagectl"), "check", "--grant", f"slot={slot}"]
        return plain_box.bare(*CAPS, *words, policy)

    # The kernel would not pass that much to a command, so this only checks.
    assert check(values).returncode == 0
    assert "2 MiB" in check({**values, "MORE": "x"}).stderr
    assert "2 MiB" in check({"BOMB": "${slot}" * 140_000}).stderr


def test_a_resource_limit_has_at_most_15_digits(plain_box):
    def attempt(value):
        command = ["grep", "file size", "/proc/self/limits"]
        return launch(plain_box, {"limits": {"fsize_bytes": value}}, command=command)

    assert "999999999999999" in attempt(10**15 - 1).output
    for value in 10**15, 2**64, -1, 0.5:
        assert "fsize_bytes" in refusal(attempt(value))


@pytest.mark.parametrize(
    "most, past",
    [
        ("a.test:65535", "a.test:65536"),
        ("a.test:1", "a.test:0"),
        ("a" * 63 + ".test", "a" * 64 + ".test"),
        ("a." * 124 + "b.net", "a." * 124 + "b.test"),
    ],
    ids=["highest-port", "lowest-port", "label", "name"],
)
def test_a_host_keeps_to_the_limits_of_dns_and_tcp(plain_box, most, past):
    assert launch(plain_box, {"net": {"allow": [most]}}).output == "ran\n"
    assert "net.allow" in refusal(launch(plain_box, {"net": {"allow": [past]}}))


@both_tiers
def test_a_requests_head_has_at_most_64_kib(box, mocks):
    script = r"""
start, end = f"GET http://{target}/ HTTP/1.1\r\nLong: ", "\r\n\r\n"
for size in 65536, 65537:
    print(head(ask(start.ljust(size - len(end), "x") + end)).split()[1])
"""
    server = mocks.tcp(recorder)
    options = allowing(server)
    result = box.python(CLIENT + script, server.target, options=options, before=CAPS)
    assert (result.output.split(), server.connections) == (["200", "431"], 1)


@both_tiers
def test_the_proxy_serves_at_most_4096_connections(box, mocks):
    script = r"""
def ask_directly():
    stream = socket.create_connection(tuple(target.rsplit(":", 1)), timeout=20)
    stream.sendall(b"GET / HTTP/1.1\r\n\r\n")
    print(head(stream).split()[1])
    return stream

waiting = [ask_directly(), *(proxy() for _ in range(4095))]
print(head(proxy()).split()[1])
try:
    ask_directly()
except (ConnectionResetError, BrokenPipeError):
    print("reset")
waiting[-1].sendall(f"CONNECT {target} HTTP/1.1\r\n\r\n".encode())
print(head(waiting[-1]).split()[1])
"""
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 4200:
        pytest.skip("the hard limit on open files is too low")
    server = mocks.tcp(recorder)
    # Each connection has a thread, whose stack takes address space but little memory.
    caps = ["prlimit", f"--as={4096 * MIB}", "--cpu=20", "--nofile=4200:"]
    options = allowing(server)
    result = box.python(CLIENT + script, server.target, options=options, before=caps)
    assert result.output.split() == ["200", "503", "reset", "200"]


RECORD = '{"op": "syscall", "target": "bpf", "rule": "kernel-surface"}'


@pytest.mark.parametrize(
    "lines, width, more, limit",
    [
        (20_000, 100, "\n", "20000 lines"),
        (1, 65_536, " ", "64 KiB"),
        (256, 65_535, "\n", "16 MiB"),
    ],
)
def test_suggest_reads_a_record_up_to_its_limits(plain_box, lines, width, more, limit):
    def suggest(text):
        log = write(plain_box.root / "log", text)
        words = [*plain_box.launcher("cagectl"), "suggest", "--preset", "minimal", log]
        return plain_box.bare(*CAPS, *words)

    text = (RECORD.ljust(width) + "\n") * lines
    assert "left denied" in suggest(text).stderr
    past = suggest(more + text)
    assert past.returncode == 2 and limit in past.stderr
