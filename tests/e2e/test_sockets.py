"""Honest programs get the sockets that their policy grants."""

import json
import shutil
import socket

import pytest
from harness import LINGER, PYTHON, T1, T2, Host, landlock_abi

NETS = {
    "none": "none",
    "loopback": "loopback",
    "listed": {"allow": ["allowed.test"]},
    "all": "all",
}
PEER = r"""
import errno, os, select, sys, threading, time
from socket import *

servers = []

def family(address):
    if isinstance(address, str):
        return AF_UNIX
    return AF_INET6 if ":" in address[0] else AF_INET

def serve(address, shared=False):
    server = socket(family(address))
    server.setsockopt(SOL_SOCKET, SO_REUSEADDR, 1)
    if shared:
        server.setsockopt(SOL_SOCKET, SO_REUSEPORT, 1)
    server.bind(address)
    server.listen()
    servers.append(server)
    name = server.getsockname()
    return name[1] if isinstance(name, tuple) else name

def receiver(name):
    server = socket(AF_UNIX, SOCK_DGRAM)
    server.settimeout(5)
    server.bind(name)
    servers.append(server)
    return server

def dial(address, protocol=0, seconds=5):
    client = socket(family(address), SOCK_STREAM, protocol)
    client.settimeout(seconds)
    client.connect(address)
    return client

def greet(address):
    with dial(address) as client, servers[-1].accept()[0] as served:
        client.sendall(b"hello")
        return served.recv(5).decode()

def proxy():
    return "127.0.0.1", int(os.environ["https_proxy"].rsplit(":", 1)[1])

def ask_proxy(address, target, source=None):
    with create_connection(address, 5, source) as client:
        client.sendall(f"CONNECT {target} HTTP/1.1\r\n\r\n".encode())
        return client.recv(12).decode()

for line in sys.stdin:
    try:
        value = eval(line)
    except OSError as error:
        value = errno.errorcode.get(error.errno, "timeout")
    print(ascii(value if isinstance(value, (str, int, tuple)) else "ok"), flush=True)
"""


class Peer:
    """A process that evaluates expressions: to a value, "ok" or an errno's name."""

    def __init__(self, box, net=None, policy=None, **keywords):
        policy = {**(policy or {}), **({"net": net} if net else {})}
        self.process = box.start(*PYTHON, "-c", PEER, policy=policy, **keywords)
        assert self("1") == 1

    def __call__(self, expression):
        print(expression, file=self.process.stdin, flush=True)
        return eval(self.process.line())

    def dial(self, address, seconds=5):
        return self(f"dial({address!r}, seconds={seconds})")

    def serve(self, address):
        return self(f"serve({address!r})")

    def greet(self, address):
        return self(f"greet({address!r})")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def need_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this host has no IPv6")


@pytest.mark.parametrize("net", ["loopback", "listed"])
def test_the_run_reaches_its_own_servers_by_each_address(box, net):
    need_ipv6()
    run = Peer(box, NETS[net])
    for bound, dialled in [
        ("127.0.0.1", ["127.0.0.1", "0.0.0.0", "::ffff:127.0.0.1"]),
        ("0.0.0.0", ["127.0.0.1", "127.0.0.2"]),
        ("::1", ["::1", "::"]),
        ("::", ["::1", "127.0.0.1", "::ffff:127.0.0.1"]),
    ]:
        port = run.serve((bound, 0))
        for address in dialled:
            assert run.greet((address, port)) == "hello", (bound, address)


def test_a_closed_servers_port_can_be_used_again(box):
    run = Peer(box, "loopback")
    address = "127.0.0.1", run.serve(("127.0.0.1", 0))
    assert run("servers.pop().close()") == "ok"
    assert run.dial(address) == "ECONNREFUSED"
    assert run(f"socket().bind({address})") == "ok"
    assert run.serve(address) == address[1]
    assert run.greet(address) == "hello"


def test_host_ports_lead_out_and_not_in(box):
    host = Peer(box, caged=False)
    port, other, unused = *(host.serve(("127.0.0.1", 0)) for _ in "ab"), free_port()
    run = Peer(box, {"host_ports": [port, unused]})
    assert run(f"dial(('127.0.0.1', {port})).send(b'out')") == 3
    assert host("servers[0].accept()[0].recv(3).decode()") == "out"
    assert run.dial(("127.0.0.1", other)) == "ECONNREFUSED"
    run.serve(("127.0.0.1", unused))
    assert host.dial(("127.0.0.1", unused), 0.2) != "ok"


def test_listen_leads_in_and_not_out(box):
    address = "127.0.0.1", free_port()
    host, run = Peer(box, caged=False), Peer(box, {"listen": [address[1]]})
    assert run.serve(address) == address[1]
    assert host(f"dial({address}).send(b'in')") == 2
    assert run("servers[0].accept()[0].recv(2).decode()") == "in"
    assert run.greet(address) == "hello"
    assert run("servers.pop().close()") == "ok"
    host.serve(address)
    assert run.dial(address) == "ECONNREFUSED"


def test_a_server_can_be_restarted_while_its_last_run_is_still_ending(box):
    address = "127.0.0.1", free_port()
    net = {"listen": [address[1]]}
    host = Peer(box, caged=False)
    assert box.sh(LINGER, policy={"net": net}).output == ""
    run = Peer(box, net)
    assert run.serve(address) == address[1]
    assert host(f"dial({address}).send(b'in')") == 2
    assert run("servers[0].accept()[0].recv(2).decode()") == "in"


@pytest.mark.hosts("t1")
def test_a_port_that_stays_in_use_refuses_the_launch(box):
    with socket.create_server(("127.0.0.1", 0)) as server:
        options = ["--listen", server.getsockname()[1]]
        refused = box.attempt("touch", "ran", options=options)
    refused.refusal("system")
    assert "already in use" in refused.stderr
    assert not (box.workspace / "ran").exists()
    assert box.run("echo", "ran", options=options).output == "ran\n"


@pytest.mark.root
@pytest.mark.isolated
def test_ports_work_on_a_host_without_ipv6(box, mocks):
    need_ipv6()
    try:
        mocks.disable_ipv6()
    except OSError:
        pytest.skip("the network's settings are read-only here")
    host = Peer(box, caged=False)
    assert host.serve(("::1", 0)) == "EADDRNOTAVAIL"
    out, into = host.serve(("127.0.0.1", 0)), free_port()
    run = Peer(box, {"host_ports": [out], "listen": [into]})
    assert run(f"dial(('127.0.0.1', {out})).send(b'x')") == 1
    assert host("servers[0].accept()[0].recv(1).decode()") == "x"
    assert run.serve(("127.0.0.1", into)) == into
    assert host(f"dial(('127.0.0.1', {into})).send(b'y')") == 1
    assert run("servers[0].accept()[0].recv(1).decode()") == "y"


@pytest.mark.parametrize("net", NETS)
def test_the_run_reaches_the_unix_sockets_that_it_makes(box, net):
    run = Peer(box, NETS[net])
    (box.workspace / "sub").mkdir()
    (box.workspace / "link").symlink_to("relative")
    in_tmp = run("os.environ['TMPDIR']") + "/s"
    for name in [in_tmp, f"{box.workspace}/absolute", "sub/../up", "relative"]:
        assert run.serve(name) == name
        assert run.greet(name) == "hello"
    assert run.greet("link") == "hello"
    assert run.serve("relative") == "EADDRINUSE"
    assert run.serve("/proc/self/cwd/by-proc") not in ("EACCES", "ENOENT")
    assert run.greet("by-proc") == "hello"
    assert run.serve(f"\0{box.root}") == "ok"
    assert run.greet(f"\0{box.root}") == "hello"


def test_a_datagram_pair_keeps_the_bounds_of_messages(box):
    script = """import socket
a, b = socket.socketpair(type=socket.SOCK_DGRAM)
a.send(b"one"); a.send(b"two"); print(b.recv(9).decode(), b.recv(9).decode())"""
    assert box.python(script).output == "one two\n"


needs_abi_9 = pytest.mark.skipif(landlock_abi() < 9, reason="needs Landlock ABI 9")


@needs_abi_9
@pytest.mark.hosts("t1", "t2", "docker")
@pytest.mark.parametrize("preset", ["agent-workspace", "mcp-server"])
def test_named_datagram_sockets_work(box, preset):
    host, named = Peer(box, caged=False), f"{box.outside}/log"
    host(f"receiver({named!r})")
    run = Peer(box, policy={"ipc": {"unix_sockets": [named]}}, preset=preset)
    run("servers.append(socket(AF_UNIX, SOCK_DGRAM))")
    assert run(f"servers[0].sendto(b'out', {named!r})") == 3
    assert host("servers[0].recv(9).decode()") == "out"
    names = [run("os.environ['TMPDIR']") + "/s", f"\0{box.root}"]
    for name in names + ["relative"] * (preset == "agent-workspace"):
        assert run(f"receiver({name!r})") == "ok"
        # Under Docker's filter the warden makes the socket, outside the ruleset.
        if box.host.profile != "docker" or name == names[0]:
            assert run(f"servers[0].sendto(b'one', {name!r})") == 3
            assert run("servers[-1].recv(9).decode()") == "one"
        assert run(f"servers[0].connect({name!r}) or servers[0].send(b'two')") == 3
        assert run("servers[-1].recv(9).decode()") == "two"
    kind = "socketpair(type=SOCK_DGRAM)[0].getsockopt(SOL_SOCKET, SO_TYPE)"
    assert run(kind) == socket.SOCK_DGRAM


@pytest.mark.parametrize("tier", ["t1", "t2"])
def test_there_are_no_named_datagram_sockets_before_abi_9(new_box, tier):
    run = Peer(new_box(Host(tier, ("--tier", tier, "--landlock-abi", "8"))))
    assert run("socket(AF_UNIX, SOCK_DGRAM)") == "EACCES"
    assert run("socket(AF_UNIX, SOCK_STREAM)") == "ok"


@needs_abi_9
@pytest.mark.hosts("t1")
def test_without_a_writable_tree_the_kernel_makes_the_connections(box):
    host, readable = Peer(box, caged=False), box.home / "notes"
    named, other = host.serve(f"{box.outside}/named"), host.serve(f"{readable}/other")
    policy = {"fs": {"read": [str(readable)]}, "ipc": {"unix_sockets": [named]}}
    run = Peer(box, policy=policy, preset="agent-readonly@1")
    assert (run.dial(named), run.dial(other)) == ("ok", "EACCES")
    ask = "servers[0].accept()[0].getsockopt(SOL_SOCKET, SO_PEERCRED, 12)"
    assert host(f"memoryview({ask}).cast('i')[0]") == run.process.pid
    assert run.greet(run.serve("/tmp/s")) == "hello"


def test_a_named_socket_in_a_readable_folder_outlasts_its_servers_restart(box):
    host, readable = Peer(box, caged=False), box.home / "notes"
    named, other = host.serve(f"{readable}/named"), host.serve(f"{readable}/other")
    policy = {"fs": {"read": [str(readable)]}, "ipc": {"unix_sockets": [named]}}
    run = Peer(box, policy=policy, preset="agent-readonly@1")
    host(f"os.unlink({named!r})")
    host.serve(named)
    assert (run.dial(named), run.dial(other)) == ("ok", "EACCES")


def test_the_runs_servers_share_a_port(box):
    run = Peer(box, "loopback")
    address = "127.0.0.1", run("serve(('127.0.0.1', 0), shared=True)")
    assert run(f"serve({address}, shared=True)") == address[1]
    assert run.serve(address) == "EADDRINUSE"
    assert run(f"len([dial({address}) for _ in range(40)])") == 40
    assert run("len(select.select(servers, [], [], 0)[0])") == 2


def test_a_blocking_connect_stalls_neither_other_calls_nor_the_end(box):
    script = """import os, socket, threading
server = socket.socket(socket.AF_UNIX); server.bind("full"); server.listen(0)
def dial(): socket.socket(socket.AF_UNIX).connect("full")
dial()
for n in range(2):
    thread = threading.Thread(target=dial, daemon=True); thread.start()
    thread.join(0.1); open("written", "w").close(); print(thread.is_alive())
    if n == 0:
        server.accept(); thread.join()"""
    assert box.python(script, timeout=20).output == "True\nTrue\n"


def test_a_blocking_connect_gives_up_at_its_send_timeout(box):
    script = """import errno, socket, struct
server = socket.socket(socket.AF_UNIX); server.bind("full"); server.listen(0)
for client in [socket.socket(socket.AF_UNIX) for _ in range(2)]:
    limit = struct.pack("ll", 0, 100_000)
    client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, limit)
    print(errno.errorcode.get(client.connect_ex("full"), "ok"))"""
    assert box.python(script, timeout=10).output == "ok\nEAGAIN\n"


def test_pythons_multiprocessing_manager_works(box):
    script = """import multiprocessing as m
with m.Manager() as manager:
    shared = manager.list()
    child = m.Process(target=shared.append, args=[7]); child.start(); child.join()
    print(shared)"""
    assert box.python(script).output == "[7]\n"


@pytest.mark.hosts(*T1)
@pytest.mark.parametrize("net", NETS)
def test_getifaddrs_works_on_t1(box, net):
    script = """import ctypes, socket
print(ctypes.CDLL(None).getifaddrs(ctypes.byref(ctypes.c_void_p())))
print(socket.if_nameindex()[0][1])"""
    assert box.python(script, policy={"net": NETS[net]}).output == "0\nlo\n"


INTERFACES = """import ctypes, socket, struct
class Entry(ctypes.Structure): pass
Entry._fields_ = [("next", ctypes.POINTER(Entry)), ("name", ctypes.c_char_p),
    ("flags", ctypes.c_uint), ("address", ctypes.c_void_p), ("mask", ctypes.c_void_p)]
libc, entry = ctypes.CDLL(None), ctypes.POINTER(Entry)()
for _ in range(100):
    assert libc.getifaddrs(ctypes.byref(entry)) == 0
while entry:
    at = entry.contents
    addresses = [ctypes.string_at(p, 16) for p in (at.address, at.mask) if p]
    print(at.name, at.flags, addresses)
    entry = at.next
print(socket.if_nameindex())
route = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW); route.bind((0, 0))
route.sendto(struct.pack("IHHIIB3x", 17, 18, 0x301, 7, 0, 0), (0, 0))
answer = struct.unpack_from("4xH2xII", route.recv(9999))
assert answer == (16, 7, route.getsockname()[0])"""


@pytest.mark.hosts(*T2)
def test_getifaddrs_shows_on_t2_what_it_shows_on_t1(box, new_box):
    need_ipv6()
    on_t1 = new_box(Host("t1", ("--tier", "t1"))).python(INTERFACES, preset="build")
    assert "[(1, 'lo')]" in on_t1.output
    assert box.python(INTERFACES, preset="build").output == on_t1.output


def test_an_asyncio_server_works_under_the_build_preset(box):
    script = """import asyncio
async def main():
    server = await asyncio.start_server(lambda _, w: w.write(b"hi"), "127.0.0.1", 0)
    port = server.sockets[0].getsockname()[1]
    reader, writer = await asyncio.open_connection("localhost", port)
    print((await reader.read(2)).decode())
asyncio.run(main())"""
    assert box.python(script, preset="build").output == "hi\n"


@pytest.mark.skipif(not shutil.which("node", path="/usr/bin"), reason="needs Node")
def test_a_node_server_works_under_the_build_preset(box):
    script = """const http = require("http");
const server = http.createServer((_, out) => out.end("hi")).listen(0, () =>
  http.get(`http://localhost:${server.address().port}`, {agent: false}, (answer) =>
    answer.on("end", () => server.close()).pipe(process.stdout)));"""
    assert box.run("node", "-e", script, preset="build").output == "hi"


def gaps(box, policy):
    result = box.attempt(
        "true", preset="minimal", policy=policy, options=["--no-notify"]
    )
    assert result.returncode == 125, result
    return [gap["id"] for gap in result.event("error")["gaps"]]


def test_a_named_socket_is_a_gap_without_a_listener(box):
    path = Peer(box, caged=False).serve(f"{box.outside}/s")
    policy = {"ipc": {"unix_sockets": [path]}}
    assert gaps(box, policy) == ["unix-sockets"]
    policy["accept"] = ["no-unix-sockets"]
    run = Peer(box, policy=policy, preset="minimal", options=["--no-notify"])
    assert run.dial(path) == "EACCES"
    assert "no-unix-sockets" in json.dumps(run.process.finish().caged)


@pytest.mark.hosts(*T2)
def test_loopback_and_allowlists_are_gaps_on_t2_without_a_listener(box):
    assert gaps(box, {"net": "loopback"}) == ["loopback"]
    assert gaps(box, {"net": NETS["listed"]}) == ["net-allow"]
    policy = {"accept": ["no-loopback"]}
    run = Peer(box, "loopback", policy, preset="minimal", options=["--no-notify"])
    assert run("socket()") == "EACCES"


@pytest.mark.hosts(*T1)
def test_loopback_and_allowlists_need_no_listener_on_t1(box):
    target = f"127.0.0.1:{Peer(box, caged=False).serve(('127.0.0.1', 0))}"
    run = Peer(box, {"allow": [target]}, preset="minimal", options=["--no-notify"])
    assert run(f"ask_proxy(proxy(), {target!r})") == "HTTP/1.1 200"
    assert run.greet(("127.0.0.1", run.serve(("127.0.0.1", 0)))) == "hello"


def test_a_unix_peer_has_the_users_ids_and_the_wardens_pid(box):
    run = Peer(box)
    assert run.serve("s") == "s"
    assert run.dial("s") == "ok"
    ask = "servers[0].accept()[0].getsockopt(SOL_SOCKET, SO_PEERCRED, 12)"
    pid, uid, gid = run(f"tuple(memoryview({ask}).cast('i'))")
    assert (uid, gid) == run("os.getuid(), os.getgid()")
    assert pid != run("os.getpid()")


@pytest.mark.hosts("docker")
def test_without_pidfd_getfd_a_socket_that_began_to_connect_is_not_used_again(box):
    run, address = Peer(box, "all"), ("127.0.0.1", free_port())
    run("servers.append(socket()) or servers[0].settimeout(5)")
    assert run(f"servers[0].connect({address})") == "ECONNREFUSED"
    assert run(f"servers[0].connect({address})") == "ECONNREFUSED"
    assert run(f"servers[0].bind({address})") == "EINVAL"
    assert run("servers[0].listen()") == "EINVAL"
    assert run("servers[0].getsockopt(SOL_SOCKET, SO_ACCEPTCONN)") == 0
