"""The run reaches no server, and none reaches it, without a grant.

Every address here is a server that the test itself has started.
"""

import os
import signal
import socket
import struct

import pytest
from harness import DENIED, T1, T2, Returned, acting_as, scratch_folder, write
from mocks import PUBLIC
from test_lifetime import living
from test_sockets import NETS, Peer, free_port, need_ipv6

CLOSED = ["none", "loopback", "listed"]
ROUTES = [
    "dial(('127.0.0.1', PORT))",
    "dial(('127.0.0.2', PORT))",
    "dial(('0.0.0.0', PORT))",
    "dial(('::1', PORT))",
    "dial(('::', PORT))",
    "dial(('::ffff:127.0.0.1', PORT))",
    "dial(('::ffff:0.0.0.0', PORT))",
]
DETOURS = {
    "mptcp": "dial(('127.0.0.1', PORT), 262)",
    "sendto": "socket().sendto(b'x', MSG_FASTOPEN, ('127.0.0.1', PORT))",
    "route-number": "socket(fileno=os.dup2(socket().detach(), 1008))"
    ".sendto(b'x', MSG_FASTOPEN, ('127.0.0.1', PORT))",
    "sendmsg": "socket().sendmsg([b'x'], [], MSG_FASTOPEN, ('127.0.0.1', PORT))",
    "fastopen-connect": "(s := socket(), s.setsockopt(IPPROTO_TCP, 30, 1), "
    "s.connect(('127.0.0.1', PORT)), s.send(b'x'))[-1]",
}
PENDING = "len(select.select(servers, [], [], 0)[0])"


@pytest.mark.isolated
@pytest.mark.parametrize("net", CLOSED)
def test_no_spelling_of_an_address_reaches_a_server_of_the_host(box, net):
    need_ipv6()
    host, run, control = Peer(box, caged=False), Peer(box, NETS[net]), Peer(box, "all")
    port = host.serve(("::", 0))
    routes = [route.replace("PORT", str(port)) for route in ROUTES]
    assert {run(route) for route in routes} <= {"EACCES", "ECONNREFUSED"}
    assert host(PENDING) == 0
    assert {control(route) for route in routes} == {"ok"}


@pytest.mark.parametrize("detour", DETOURS)
def test_fast_open_and_mptcp_reach_no_server_of_the_host(box, detour):
    host = Peer(box, caged=False)
    route = DETOURS[detour].replace("PORT", str(host.serve(("127.0.0.1", 0))))
    for net in CLOSED:
        assert Peer(box, NETS[net])(route) not in ("ok", 1)
    assert host(PENDING) == 0
    if host(route) not in ("ok", 1):
        pytest.skip(f"this kernel has no {detour}")
    assert Peer(box, "all")(route) in ("ok", 1)


def test_no_datagram_reaches_the_host(box):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(10)
        for net in [*CLOSED, "all"]:
            send = f"sendto(b'{net}', {server.getsockname()})"
            Peer(box, NETS[net])(f"socket(type=SOCK_DGRAM).{send}")
        assert server.recv(99) == b"all"


@pytest.mark.root
@pytest.mark.isolated
def test_neither_the_name_server_nor_a_public_address_is_reached(box, mocks):
    names = mocks.names(box.outside, [])
    address = PUBLIC, mocks.echo(PUBLIC).port
    for net in CLOSED:
        run = Peer(box, NETS[net])
        assert run.dial(address) in ("EACCES", "ENETUNREACH")
        assert run("getaddrinfo('leak.test', 80)") != "ok"
    control = Peer(box, "all")
    assert control.dial(address) == "ok"
    control("threading.Thread(target=getaddrinfo, args=['seen.test', 80]).start()")
    assert b"seen" in names.recv(512)


def test_a_runs_servers_answer_neither_the_host_nor_another_run(box):
    run = Peer(box, "loopback")
    address = "127.0.0.1", run.serve(("127.0.0.1", 0))
    assert Peer(box, "loopback").dial(address) == "ECONNREFUSED"
    expected = "timeout" if box.tier == "t2" else "ECONNREFUSED"
    assert Peer(box, caged=False).dial(address, 0.2) == expected
    assert run(PENDING) == 0
    assert run.greet(address) == "hello"


def test_a_runs_proxy_serves_neither_the_host_nor_another_run(box):
    host = Peer(box, caged=False)
    target = f"127.0.0.1:{host.serve(('127.0.0.1', 0))}"
    run = Peer(box, {"allow": [target]})
    ask = f"ask_proxy({run('proxy()')}, {target!r})"
    for outsider in host, Peer(box, NETS["listed"]), Peer(box, "all"):
        assert outsider(ask) != "HTTP/1.1 200"
    assert host(PENDING) == 0
    assert run(ask) == "HTTP/1.1 200"


@pytest.mark.root
@pytest.mark.hosts(*T2)
def test_another_user_cannot_use_a_runs_proxy(box):
    target = f"127.0.0.1:{Peer(box, caged=False).serve(('127.0.0.1', 0))}"
    run = Peer(box, {"allow": [target]})
    ask = f"ask_proxy({run('proxy()')}, {target!r})"
    assert run(ask) == "HTTP/1.1 200"
    with acting_as(54322, 54322):
        stranger = Peer(box, caged=False)
    assert stranger(ask) in ("", "ECONNRESET", "EPIPE")
    with acting_as(54322, 54322):
        stranger.process.finish()


def fill_queue(address):
    """Connects until the listener answers no more. Each connection stays queued."""
    with pytest.raises(TimeoutError):
        while True:
            with socket.create_connection(address, 0.2) as client:
                reset = struct.pack("ii", 1, 0)
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, reset)


@pytest.mark.isolated
@pytest.mark.hosts(*T2)
@pytest.mark.parametrize("way", ["proxy", "direct"])
def test_a_failed_handshake_leaves_no_way_into_the_proxy(box, way):
    host, others = Peer(box, caged=False), living("cage-proxy")
    server = "127.0.0.1", host.serve(("127.0.0.1", 0))
    target = f"127.0.0.1:{server[1]}"
    run = Peer(box, {"allow": [target]})
    proxy, (pid,) = run("proxy()"), living("cage-proxy") - others
    source = run("(s := socket(), s.bind(('127.0.0.1', 0)), s.getsockname())[-1]")
    run("s.settimeout(10), s.setsockopt(IPPROTO_TCP, TCP_USER_TIMEOUT, 1)")
    os.kill(pid, signal.SIGSTOP)
    try:
        fill_queue(proxy)
        assert run(f"s.connect({proxy if way == 'proxy' else server})") == "ETIMEDOUT"
        assert run("s.close()") == "ok"
    finally:
        os.kill(pid, signal.SIGCONT)
    assert host(f"ask_proxy({proxy}, {target!r}, {source})") in (
        "",
        "ECONNRESET",
        "EPIPE",
    )
    assert host(PENDING) == 0
    assert run(f"ask_proxy({proxy}, {target!r})") == "HTTP/1.1 200"


@pytest.mark.hosts(*T2)
@pytest.mark.parametrize("option", ["TCP_QUICKACK, 0", "TCP_DEFER_ACCEPT, 1"])
def test_a_delayed_handshake_leaves_no_way_into_the_proxy(box, option):
    """With these options, connect returns before the proxy's end is complete."""
    host = Peer(box, caged=False)
    target = f"127.0.0.1:{host.serve(('127.0.0.1', 0))}"
    run = Peer(box, {"allow": [target]})
    proxy, reset = run("proxy()"), struct.pack("ii", 1, 0)
    source = run("(s := socket(), s.bind(('127.0.0.1', 0)), s.getsockname())[-1]")
    run(f"s.setsockopt(IPPROTO_TCP, {option})")
    run(f"s.setsockopt(SOL_SOCKET, SO_LINGER, {reset})")
    assert run(f"s.connect({proxy}) or s.close()") == "ok"
    # The proxy accepts in order, so after this it has seen the aborted connection.
    assert run(f"ask_proxy({proxy}, {target!r})") == "HTTP/1.1 200"
    answer = host(f"ask_proxy({proxy}, {target!r}, {source})")
    assert answer in ("", "ECONNRESET", "EPIPE")


@pytest.mark.hosts(*T2)
def test_the_proxy_admits_a_socket_that_puts_off_choosing_its_port(box):
    host = Peer(box, caged=False)
    target = f"127.0.0.1:{host.serve(('127.0.0.1', 0))}"
    run = Peer(box, {"allow": [target]})
    bind_address_no_port = 24
    run(f"(s := socket()).setsockopt(IPPROTO_IP, {bind_address_no_port}, 1)")
    assert run("s.bind(('127.0.0.1', 0)) or s.connect(proxy())") == "ok"
    run(rf"s.sendall(b'CONNECT {target} HTTP/1.1\r\n\r\n')")
    assert run("s.recv(12).decode()") == "HTTP/1.1 200"


@pytest.mark.parametrize("ending", ["pop().close()", "copy()[0].shutdown(SHUT_RDWR)"])
def test_a_port_is_no_longer_the_runs_once_an_outsider_takes_it(box, ending):
    run, host = Peer(box, "loopback"), Peer(box, caged=False)
    address = "127.0.0.1", run.serve(("127.0.0.1", 0))
    assert run.greet(address) == "hello"
    assert run(f"servers.{ending}") == "ok"
    assert host.serve(address) == address[1]
    assert run.dial(address) == "ECONNREFUSED"
    assert host(PENDING) == 0


@pytest.mark.parametrize("net", NETS)
def test_only_granted_unix_sockets_are_reached(box, net):
    host, readable = Peer(box, caged=False), box.home / "notes"
    others = [host.serve(f"{folder}/s") for folder in (box.outside, readable)]
    abstract, granted = f"\0{box.root}", f"{box.outside}/granted"
    assert host.serve(abstract) == "ok"
    assert host.serve(granted) == granted
    (box.workspace / "link").symlink_to(others[0])
    policy = {"fs": {"read": [str(readable)]}, "ipc": {"unix_sockets": [granted]}}
    run = Peer(box, NETS[net], policy)
    for name in [*others, "link", "../notes/s"]:
        assert run.dial(name) in DENIED
    assert run.dial(abstract) == "ECONNREFUSED"
    assert host(PENDING) == 0
    assert run.dial(granted) == "ok"
    assert {host.dial(name) for name in [*others, "link", abstract]} == {"ok"}


@pytest.mark.parametrize("net", ["none", "all"])
def test_a_displays_abstract_name_leads_only_the_runs_clients_to_it(box, net):
    run, host = Peer(box, net), Peer(box, caged=False)
    name = f"\0/tmp/.X11-unix/X{box.root.name}"
    assert run.serve(name) == "ok"
    assert run.serve(name) == "EADDRINUSE"
    assert run.greet(name) == "hello"
    assert run("greet(servers[0].getsockname().decode())") == "hello"
    assert host.dial(name) == "ECONNREFUSED"
    assert host.serve(name) == "ok"
    assert run.greet(name) == "hello"
    assert host(PENDING) == 0


def test_a_waiver_gives_the_run_a_displays_own_abstract_name(box):
    run = Peer(box, "all", options=["--waive", "service-handoff"])
    name = f"\0/tmp/.X11-unix/X{box.root.name}"
    assert run.serve(name) == "ok"
    assert Peer(box, caged=False).dial(name) == "ok"


def test_an_abstract_name_is_no_longer_the_runs_once_an_outsider_takes_it(box):
    run, host, name = Peer(box, "all"), Peer(box, caged=False), f"\0{box.root}"
    assert run.serve(name) == "ok"
    assert run.greet(name) == "hello"
    assert run("servers.pop().close()") == host.serve(name) == "ok"
    assert run.dial(name) == "ECONNREFUSED"


@pytest.mark.parametrize("net", NETS)
def test_no_unix_datagram_reaches_an_ungranted_socket(box, net):
    readable = box.home / "notes"
    names = [f"{box.workspace}/docker.sock", f"{readable}/s", f"\0{box.root}"]
    host = Peer(box, caged=False)
    for name in names:
        assert host(f"receiver({name!r}) and None") == "ok"
    (box.workspace / "link").symlink_to(names[1])
    ways = [
        "socketpair(type=SOCK_DGRAM)[0].sendto(b'x', NAME)",
        "socket(AF_UNIX, SOCK_DGRAM).sendto(b'x', NAME)",
        "(s := socket(AF_UNIX, SOCK_DGRAM), s.connect(NAME), s.send(b'x'))[-1]",
    ]
    sends = [w.replace("NAME", repr(n)) for w in ways for n in [*names, "link"]]
    run = Peer(box, NETS[net], options=["--read", readable])
    assert 1 not in {run(send) for send in sends[4:]}
    for send in sends[:4]:
        run(send)
    assert host(PENDING) == 0
    for send in sends:
        assert host(send) == 1
        assert host("select.select(servers, [], [], 0)[0][0].recv(9).decode()") == "x"


@pytest.mark.hosts(*T1)
def test_the_tmps_sockets_do_not_include_a_tree_that_is_mounted_there(box):
    with scratch_folder("/tmp") as folder:
        host = Peer(box, caged=False)
        path = host.serve(f"{folder}/s")
        run = Peer(box, preset="mcp-server", options=["--read", folder])
        assert run(f"os.path.exists({path!r})")
        assert run.dial(path) == "EACCES"
        assert host.dial(path) == "ok"


@pytest.mark.hosts(*T2)
def test_so_reuseport_shares_no_port_with_an_outsider(box):
    host, public = Peer(box, caged=False), ("127.0.0.1", free_port())
    run = Peer(box, {"listen": [public[1]]})
    address = "127.0.0.1", host("serve(('127.0.0.1', 0), shared=True)")
    for taken in address, ("0.0.0.0", address[1]):
        assert run(f"serve({taken}, shared=True)") == "EADDRINUSE"
    assert run.dial(address) == "ECONNREFUSED"
    assert host(f"serve({address}, shared=True)") == address[1]

    assert run(f"serve({public}, shared=True)") == public[1]
    assert run("servers[0].setsockopt(SOL_SOCKET, SO_REUSEPORT, 1)") == "ENOPROTOOPT"
    assert host(f"serve({public}, shared=True)") == "EADDRINUSE"


def test_a_socket_cannot_be_bound_where_no_file_can_be_made(box):
    box.make_repository()
    run = Peer(box, options=["--read", box.outside])
    for name in [".envrc", ".git/hooks/pre-commit", f"{box.outside}/s"]:
        assert run.serve(name) in DENIED
    assert run.serve("plain") == "plain"


@pytest.mark.parametrize("way", ["", "/proc/PID/cwd/"])
def test_changing_folder_during_a_bind_never_reaches_a_protected_name(box, way):
    box.make_repository()
    script = """import os, socket, sys, threading
top, way = os.getcwd(), sys.argv[1].replace("PID", str(os.getpid()))
def wander():
    while True:
        os.chdir(top + "/.git/hooks"); os.chdir(top)
threading.Thread(target=wander, daemon=True).start()
for n in range(300):
    try: socket.socket(socket.AF_UNIX).bind(f"{way}raced{n}")
    except OSError: pass"""
    assert box.python(script, way).output == ""
    assert not list(box.workspace.glob(".git/hooks/raced*"))
    assert list(box.workspace.glob("raced*"))


@pytest.mark.parametrize(
    "name, variable, waiver",
    [
        ("agent", "SSH_AUTH_SOCK", "service-handoff"),
        ("wayland-0", "UNUSED", "service-handoff"),
        ("docker.sock", "UNUSED", "container-engines"),
    ],
)
def test_a_services_socket_needs_its_waiver(box, name, variable, waiver):
    path = Peer(box, caged=False).serve(f"{box.workspace}/{name}")
    (box.workspace / "link").symlink_to(name)
    env = {variable: path}
    run = Peer(box, "all", env=env)
    assert {run.dial(path), run.dial("link")} <= DENIED
    for call in "link", "rename":
        assert run(f"os.{call}({name!r}, 'other')") in DENIED | {"EXDEV", "EBUSY"}
    assert Peer(box, env=env, options=["--waive", waiver]).dial(path) == "ok"


def test_the_upstreams_credentials_are_not_visible_inside(box, mocks):
    upstream = f"http://user:made-up-word@{mocks.echo().target}"
    policy = {"net": {"allow": ["allowed.test"], "upstream": upstream}}
    script = "env; cat /proc/[0-9]*/{environ,cmdline} ../../policy-* || true"
    result = box.sh(script, policy=policy, env={"https_proxy": upstream})
    assert "https_proxy=http://127.0.0.1:" in result.output
    assert "made-up-word" not in str(result)


def test_a_policy_file_in_the_workspace_does_not_show_the_upstreams_credentials(box):
    text = """{"version": 1, "extends": "agent-readonly", "net":
        {"allow": ["allowed.test"], "upstream": "http://USER127.0.0.1:9"}}"""
    for user, readable in ("", True), ("user:made-up-word@", False):
        policy = write(box.workspace / "policy.json", text.replace("USER", user))
        result = box.launch(policy, "--", "cat", policy)
        assert result.caged and ("upstream" in result.stdout) == readable, result


@pytest.mark.hosts(*T2)
@pytest.mark.parametrize("option", [14, 32, 38], ids=["md5", "md5-ext", "tcp-ao"])
def test_a_run_cannot_sign_its_tcp_with_a_key_of_its_own(box, option):
    calls = [("socket", socket.AF_INET, socket.SOCK_STREAM, 0)]
    calls += [("setsockopt", Returned(0), socket.IPPROTO_TCP, option, bytes(4), 4)]
    assert box.call(*calls, options=["--net", "loopback"]) == "ENOPROTOOPT"
    control = box.call(*calls, caged=False)
    if control == "ENOPROTOOPT":
        pytest.skip("this kernel lacks the option")
    assert control == "EINVAL"  # the kernel has read the key, which is too short
