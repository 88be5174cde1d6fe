"""The resolver's files are replaced during a run, as network managers do."""

import contextlib
import socket
import threading
from pathlib import Path

import pytest
from harness import T1, as_root, wait_until, write
from mocks import allowing, answer_query
from test_sockets import Peer

pytestmark = [pytest.mark.root, pytest.mark.isolated]


def replace(name, text=None, link=None):
    with as_root():
        new = Path("/etc/new")
        if link:
            new.symlink_to(link)
        else:
            write(new, text, 0o644)
        new.rename(f"/etc/{name}")


@pytest.fixture
def name_server(box, mocks):
    """Starts one at an address. To it, every name means 127.0.0.1."""

    def serve(server):
        with contextlib.suppress(OSError, ValueError, TypeError):
            while True:
                answer_query(server, "127.0.0.1")

    def stop(server, thread):
        with contextlib.suppress(OSError):
            server.shutdown(socket.SHUT_RD)
        thread.join()

    def start(address):
        with as_root():
            server = mocks.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            server.bind((address, 53))
        thread = threading.Thread(target=serve, args=[server])
        thread.start()
        mocks.callback(stop, server, thread)

    (box.root / "layers").mkdir()
    if not mocks.own_etc(box.root / "layers"):
        pytest.skip("this host has no overlayfs")
    replace("hosts", "")
    replace("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n")
    replace("resolv.conf", "nameserver 127.0.0.1\n")
    return start


def test_the_proxy_follows_the_resolvers_files(box, mocks, name_server):
    server = mocks.echo()
    run = Peer(box, options=allowing(server, "*.example.test"))

    def reaches(name):
        answer = run(f"ask_proxy(proxy(), '{name}.example.test:{server.port}')")
        return answer == "HTTP/1.1 200"

    name_server("127.0.0.2")
    assert not reaches("a")
    replace("resolv.conf", "nameserver 127.0.0.2\n")
    assert reaches("a")
    replace("resolv.conf", link=write(box.outside / "one", "nameserver 127.0.0.3\n"))
    assert not reaches("a")
    replace("resolv.conf", link=write(box.outside / "two", "nameserver 127.0.0.2\n"))
    assert reaches("a")
    replace("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n")
    assert not reaches("a")
    replace("hosts", "127.0.0.1 b.example.test\n")
    assert (reaches("a"), reaches("b")) == (False, True)


@pytest.mark.hosts(*T1)
def test_a_run_with_all_of_the_network_follows_resolv_conf(box, name_server):
    run, lookup = Peer(box, "all"), "gethostbyname('a.example.test')"
    name_server("127.0.0.2")
    assert run(lookup) != "127.0.0.1"
    replace("resolv.conf", "nameserver 127.0.0.2\n")
    wait_until(lambda: run(lookup) == "127.0.0.1")
