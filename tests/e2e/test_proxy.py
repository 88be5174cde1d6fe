"""The run's proxy, as a caged client sees it."""

import base64
import hashlib
import os
import select
import socket
import struct

import pytest
from harness import PYTHON, wait_until
from mocks import PUBLIC, allowing, answer_query, read_all, read_head

pytestmark = pytest.mark.hosts("t1", "t2")

CLIENT = r"""
import hashlib, os, socket, sys, time

def proxy():
    port = int(os.environ["https_proxy"].rsplit(":", 1)[1])
    return socket.create_connection(("127.0.0.1", port), timeout=20)

def head(stream):
    text = b""
    while not text.endswith(b"\r\n\r\n") and (byte := stream.recv(1)):
        text += byte
    return text.decode()

def rest(stream):
    return b"".join(iter(lambda: stream.recv(65536), b""))

def ask(text):
    stream = proxy()
    stream.sendall(text.encode())
    return stream

def tunnel(target):
    stream = ask(f"CONNECT {target} HTTP/1.1\r\n\r\n")
    assert (answer := head(stream)).startswith("HTTP/1.1 200 "), answer
    return stream

target = sys.argv[1]
"""
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: keep-alive\r\n\r\nok"
PROTOCOLS = {
    "plain": 'curl -sS --fail-with-body "$@"',
    "connect": 'curl -sS --proxytunnel "$@"',
    "socks": 'curl -sS --proxy "socks5h${http_proxy#http}" "$@"',
}


def client(box, script, server, **keywords):
    options = allowing(server)
    return box.python(CLIENT + script, server.target, options=options, **keywords)


def answer(box, request, *allowed, **keywords):
    """All that comes back for a request."""
    script = CLIENT + "s = ask(target); s.shutdown(1); print(rest(s).decode())"
    return box.python(script, request, options=allowing(*allowed), **keywords).output


def recorder(stream):
    """Answers one request, but keeps all that it is sent."""
    head = read_head(stream)
    stream.sendall(OK)
    return head, read_all(stream)


def first_seen(server):
    wait_until(lambda: server.seen)
    return server.seen[0]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_curl_reaches_an_allowed_server_and_no_other(box, mocks, site, protocol):
    allowed, other = mocks.web(site), mocks.web(site)
    curl, options = PROTOCOLS[protocol], allowing(allowed)
    assert box.sh(curl, f"{allowed.url}/page", options=options).output == "served"
    refused = box.sh(curl, f"{other.url}/page", options=options)
    assert refused.returncode != 0 and other.connections == 0
    assert ("(2)" if protocol == "socks" else "403") in refused.stderr


@pytest.mark.parametrize("line", ["CONNECT Other.test.:80", "GET http://other.test/"])
def test_a_refusal_names_the_host_and_the_option(box, line):
    text = answer(box, f"{line} HTTP/1.1\r\n\r\n", "allowed.test")
    status, *_, body = text.strip().splitlines()
    assert status.startswith("HTTP/1.1 403 ")
    assert "--allow-host other.test:80" in status and body in status


def test_every_spelling_of_an_address_is_that_address(box, mocks):
    server = mocks.echo()
    script = """
for host in "127.1", "0x7f.0.0.1", "2130706433", "127.0.0.1.", "[::ffff:7f00:1]":
    stream = tunnel(host + target[target.index(":"):])
    stream.sendall(b"x")
    print(stream.recv(1).decode(), end="")
"""
    assert client(box, script, server).output == "xxxxx"


def test_a_closed_port_is_reported_in_each_protocol(box):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        target = f"127.0.0.1:{closed.getsockname()[1]}"
        text = answer(box, f"CONNECT {target} HTTP/1.1\r\n\r\n", target)
        socks = box.sh(PROTOCOLS["socks"], target, options=allowing(target))
    assert text.startswith("HTTP/1.1 502 ") and "Connection refused" in text
    assert "(5)" in socks.stderr


@pytest.mark.parametrize(
    "status, text",
    [
        (400, "GET http://{0}/ HTTP/1.1\r\nHost: other.test\r\n\r\n"),
        (400, "GET http://user@{0}/ HTTP/1.1\r\n\r\n"),
        (400, "GET http://{0}/\x01 HTTP/1.1\r\n\r\n"),
        (400, "GET / HTTP/1.1\r\nHost: {0}\r\n\r\n"),
        (431, "GET http://{0}/ HTTP/1.1\r\nLong: {1}\r\n\r\n"),
    ],
    ids=["other host", "user info", "control byte", "no URL", "long head"],
)
def test_a_bad_request_is_answered_and_never_sent_on(box, mocks, status, text):
    server = mocks.tcp(recorder)
    got = answer(box, text.format(server.target, "x" * 70_000), server)
    assert got.startswith(f"HTTP/1.1 {status} cage-exec: ") and not server.connections


@pytest.mark.parametrize(
    "framing, body",
    [
        ("", ""),
        ("Content-Length: 4\r\n", "body"),
        ("Transfer-Encoding: chunked\r\n", "4;a=b\r\nbody\r\n0\r\nSum: 1\r\n\r\n"),
        ("Connection: Upgrade\r\nUpgrade: declined\r\n", ""),
    ],
    ids=["none", "counted", "chunked", "declined upgrade"],
)
def test_no_byte_after_a_request_reaches_the_origin(box, mocks, framing, body):
    server = mocks.tcp(recorder)
    first = f"POST http://{server.target}/a HTTP/1.1\r\n{framing}\r\n{body}"
    text = answer(box, first + "GET /b HTTP/1.1\r\nHost: other.test\r\n\r\n", server)
    assert text == "HTTP/1.1 200 OK\nContent-Length: 2\nConnection: close\n\nok\n"
    head, rest = first_seen(server)
    assert head.startswith(f"POST /a HTTP/1.1\r\nHost: {server.target}\r\n")
    assert rest == body.encode()


def test_malformed_chunks_end_the_request(box, mocks):
    server = mocks.tcp(read_all)
    head = f"PUT http://{server.target}/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
    assert answer(box, head + "1\r\nxsurplus", server).startswith("HTTP/1.1 400 ")
    assert first_seen(server).endswith(b"\r\n\r\n1\r\nx")


def test_a_client_that_reuses_connections_is_checked_each_time(box, mocks, site):
    allowed, other = mocks.web(site), mocks.web(site)
    urls = [f"{server.url}/page" for server in (allowed, allowed, other)]
    result = box.run("curl", "-s", *urls, options=allowing(allowed))
    assert result.output.startswith(f"servedservedcage-exec: {other.target} is not")
    assert other.connections == 0


def test_a_body_follows_the_origins_100_continue(box, mocks):
    def serve(stream):
        read_head(stream)
        stream.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = stream.recv(4)
        stream.sendall(OK)
        return body

    script = r"""
stream = ask(f"PUT http://{target}/ HTTP/1.1\r\n"
             "Expect: 100-continue\r\nContent-Length: 4\r\n\r\n")
print(head(stream).split()[1])
stream.sendall(b"body")
print(head(stream).split()[1])
"""
    server = mocks.tcp(serve)
    assert client(box, script, server).output == "100\n200\n"
    assert first_seen(server) == b"body"


def test_an_accepted_upgrade_carries_both_directions(box, mocks):
    agreed = "HTTP/1.1 101 Yes\r\nConnection: Upgrade\r\nUpgrade: shout\r\n\r\n"

    def serve(stream):
        assert "\r\nUpgrade: shout\r\n" in read_head(stream)
        stream.sendall(agreed.encode())
        stream.sendall(read_all(stream).upper())

    server = mocks.tcp(serve)
    fields = "Connection: Upgrade\r\nUpgrade: shout\r\n"
    text = answer(box, f"GET http://{server.target} HTTP/1.1\r\n{fields}\r\nhi", server)
    assert text == agreed.replace("\r", "") + "HI\n"


SLOW_READER = """
digest = hashlib.sha256()
while data := stream.recv(16384):
    digest.update(data)
    time.sleep(0.002)
print(digest.hexdigest())
"""


@pytest.mark.parametrize("half_close", [False, True])
def test_a_slow_reader_gets_all_that_a_closed_origin_sent(box, mocks, half_close):
    data = os.urandom(1 << 20)

    def serve(stream):
        assert not half_close or read_all(stream) == b""
        stream.sendall(data)

    script = "stream = tunnel(target)\n" + "stream.shutdown(1)" * half_close
    result = client(box, script + SLOW_READER, mocks.tcp(serve))
    assert result.output.strip() == hashlib.sha256(data).hexdigest()


def test_an_origin_that_half_closes_still_receives(box, mocks):
    def serve(stream):
        stream.shutdown(socket.SHUT_WR)
        return len(read_all(stream))

    server = mocks.tcp(serve)
    script = "s = tunnel(target); print(rest(s)); s.sendall(bytes(8 << 20))"
    assert client(box, script, server).output == "b''\n"
    assert first_seen(server) == 8 << 20


def reset(stream):
    stream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    stream.close()


def test_a_reset_does_not_look_like_a_complete_stream(box, mocks):
    def serve(stream):
        stream.recv(1)
        stream.sendall(b"part")
        reset(stream)

    script = "s = tunnel(target); s.send(b'x'); print(s.recv(4)); s.recv(1)"
    result = client(box, script, mocks.tcp(serve))
    assert result.stdout == "b'part'\n" and "ConnectionResetError" in result.stderr


def test_a_reset_that_the_upload_meets_first_still_breaks_the_download(box, mocks):
    def serve(stream):
        while select.select([], [stream], [], 0.2)[1]:
            stream.send(bytes(1 << 16))
        reset(stream)

    # The download is stalled at the reset, so only the upload can learn of it.
    script = "s = tunnel(target); input(); s.send(b'x'); time.sleep(0.1); rest(s)"
    server = mocks.tcp(serve)
    command = [*PYTHON, "-c", CLIENT + script, server.target]
    process = box.start(*command, options=allowing(server))
    first_seen(server)
    assert "ConnectionResetError" in process.finish("\n").stderr


def test_an_upload_that_the_runs_end_cuts_short_ends_in_a_reset(box, mocks):
    def serve(stream):
        hangup = select.poll()
        hangup.register(stream, select.POLLHUP)
        hangup.poll(5000)
        try:
            return len(read_all(stream))
        except ConnectionResetError:
            return "reset"

    script = """import select
stream = tunnel(target)
while select.select([], [stream], [], 0.2)[1]:
    stream.send(bytes(1 << 16))
"""
    server = mocks.tcp(serve)
    assert client(box, script, server).output == ""
    assert first_seen(server) == "reset"


def test_the_proxy_is_ready_for_the_commands_first_action(box, mocks):
    server = mocks.tcp(lambda stream: stream.sendall(b"hello\n"))
    script = r"""exec 3<>"/dev/tcp/127.0.0.1/${http_proxy##*:}"
        printf 'CONNECT %s HTTP/1.1\r\n\r\n' "$1" >&3
        read -ru3; read -ru3; read -ru3; echo "$REPLY" """
    for _ in range(200):
        result = box.sh(script, server.target, options=allowing(server))
        box.processes.clear()
        assert result.output == "hello\n"


def test_1100_tunnels_work_at_once_beside_clients_that_stall(box, mocks):
    def serve(stream):
        stream.sendall(stream.recv(1))

    script = """
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
stalled = [proxy(), ask("CONN"), ask("\\5")]
streams = [tunnel(target) for _ in range(1100)]
for stream in streams:
    stream.sendall(b"x")
print(sum(stream.recv(1) == b"x" for stream in streams))
"""
    mocks.allow_many_connections()
    server = mocks.tcp(serve)
    usual_limit = ["prlimit", "--nofile=1024:4096"]
    assert client(box, script, server, before=usual_limit).output == "1100\n"


def test_localhost_reaches_a_server_that_has_only_ipv6(box, mocks, site):
    try:
        server = mocks.web(site, "::1")
    except OSError:
        pytest.skip("this host has no ::1")
    for target in f"localhost:{server.port}", server.target:
        result = box.run("curl", "-sS", f"{target}/page", options=allowing(target))
        assert result.output == "served"


@pytest.mark.root
@pytest.mark.isolated
class TestNames:
    @pytest.fixture(autouse=True)
    def name_server(self, box, mocks):
        hosts = [("public.test", PUBLIC), ("a.public.test", PUBLIC)]
        hosts += [("inner.test", "127.0.0.1")]
        hosts += [("both.test", "::1"), ("both.test", "127.0.0.1")]
        return mocks.names(box.outside, hosts)

    @pytest.mark.parametrize("protocol", PROTOCOLS)
    def test_a_domain_covers_only_the_names_under_it(self, box, mocks, site, protocol):
        port, options = mocks.web(site, PUBLIC).port, allowing("*.public.test")

        def fetch(host):
            return box.sh(PROTOCOLS[protocol], f"{host}:{port}/page", options=options)

        assert fetch("A.Public.test.").output == "served"
        assert fetch("public.test").returncode and fetch(PUBLIC).returncode

    def test_a_name_for_loopback_needs_an_address_entry(self, box, mocks, site):
        server = mocks.web(site)
        request = f"GET http://inner.test:{server.port}/page HTTP/1.1\r\n\r\n"
        text = answer(box, request, "inner.test")
        assert text.startswith("HTTP/1.1 403 ") and not server.connections
        assert f"--allow-host {server.target}" in text
        assert answer(box, request, "inner.test", server).endswith("served\n")

    def test_the_next_address_is_tried_on_a_host_without_ipv6(self, box, mocks, site):
        mocks.disable_ipv6()
        request = f"GET http://both.test:{mocks.web(site).port}/page HTTP/1.1\r\n\r\n"
        text = answer(box, request, "both.test", "127.0.0.1", "[::1]")
        assert text.endswith("served\n")

    def test_an_address_that_never_answers_is_overtaken(self, box, mocks, site):
        port = mocks.web(site).port
        full = socket.create_server(("::1", port), family=socket.AF_INET6, backlog=0)
        with full, socket.create_connection(("::1", port)):
            request = f"GET http://both.test:{port}/page HTTP/1.1\r\n\r\n"
            text = answer(box, request, "both.test", "127.0.0.1", "[::1]")
        assert text.endswith("served\n")

    def test_each_answer_of_a_name_server_is_checked(self, box, mocks, name_server):
        script = r"""
for _ in range(2):
    print(head(ask(f"CONNECT {target} HTTP/1.1\r\n\r\n")).split()[1])
"""
        target = f"moving.test:{mocks.echo(PUBLIC).port}"
        command = [*PYTHON, "-c", CLIENT + script, target]
        process = box.start(*command, options=allowing(target))
        for address in PUBLIC, PUBLIC, "127.0.0.1", "127.0.0.1":
            answer_query(name_server, address)
        assert process.finish().output == "200\n403\n"

    def test_only_allowed_names_are_looked_up_and_a_slow_one_stalls_no_other(
        self, box, mocks, name_server
    ):
        server = mocks.echo(PUBLIC)
        script = r"""
print(head(ask("CONNECT refused.test:80 HTTP/1.1\r\n\r\n")).split()[1], flush=True)
waiting = ask("CONNECT slow.test:80 HTTP/1.1\r\n\r\n")
input()
tunnel(target)
print("passed")
"""
        command = [*PYTHON, "-c", CLIENT + script, f"public.test:{server.port}"]
        process = box.start(*command, options=allowing("slow.test", "public.test"))
        assert process.line() == "403"
        assert b"\4slow\4test" in name_server.recv(512)
        assert process.finish("\n").output == "passed\n"


class TestUpstream:
    LOGIN = base64.b64encode(b"me@corp:made-up p:ss\\").decode()

    @pytest.fixture
    def company(self, mocks, site):
        return mocks.upstream(mocks.web(site), f"Basic {self.LOGIN}")

    def policy(self, company, login="me%40corp:made-up%20p%3Ass\\"):
        upstream = f"http://{login}@{company.target}"
        return {"net": {"allow": ["*.corp.test"], "upstream": upstream}}

    @pytest.mark.parametrize("protocol", PROTOCOLS)
    def test_the_allowlist_comes_first_and_then_the_chain(self, box, company, protocol):
        curl, policy = PROTOCOLS[protocol], self.policy(company)
        assert box.sh(curl, "other.test/page", policy=policy).returncode != 0
        assert company.connections == 0
        assert box.sh(curl, "www.corp.test/page", policy=policy).output == "served"
        assert "www.corp.test:80" in first_seen(company).splitlines()[0]

    @pytest.mark.parametrize(
        "line, status",
        [
            ("CONNECT blocked.corp.test:443", 502),
            ("GET http://blocked.corp.test/", 403),
            ("TRACE http://www.corp.test/", 400),
        ],
    )
    def test_no_answer_shows_the_credentials(self, box, company, line, status):
        text = answer(box, f"{line} HTTP/1.1\r\n\r\n", policy=self.policy(company))
        assert text.startswith(f"HTTP/1.1 {status} ") and self.LOGIN not in text

    @pytest.mark.parametrize(
        "line", ["CONNECT a.corp.test:1", "GET http://a.corp.test"]
    )
    def test_wrong_credentials_are_named_as_the_cause(self, box, company, line):
        policy = self.policy(company, "me:wrong")
        text = answer(box, f"{line} HTTP/1.1\r\n\r\n", policy=policy)
        assert text.startswith("HTTP/1.1 502 ") and "net.upstream" in text
        assert "Basic" not in text

    def test_the_environment_does_not_show_the_credentials(self, box, company):
        text = box.run("env", policy=self.policy(company)).output
        assert "https_proxy=" in text and "made-up" not in text


class TestConnect:
    def connect(self, box, host, port, *allowed, **keywords):
        tool = box.prefix / "bin/cagectl"
        options = ["--exec", tool, *allowing(*allowed)]
        return box.run(tool, "connect", host, port, options=options, **keywords)

    def test_it_copies_both_streams_to_their_ends(self, box, mocks):
        server, text = mocks.echo(), "line\n" * 200_000
        result = self.connect(box, "127.0.0.1", server.port, server, input=text)
        assert result.output == text

    @pytest.mark.parametrize(
        "name, port, allowed, status, message",
        [
            ("other.test", "22", ["a.test"], 1, "--allow-host other.test:22"),
            ("a.test", "22", [], 1, "https_proxy is not set"),
            ("a.test", "ssh", ["a.test"], 2, "1 to 65535"),
            ("git@a.test", "22", ["a.test"], 2, "user info"),
        ],
    )
    def test_it_says_why_it_failed(self, box, name, port, allowed, status, message):
        result = self.connect(box, name, port, *allowed)
        assert (result.returncode, result.stdout) == (status, "")
        assert message in result.stderr
