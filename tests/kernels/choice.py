"""A pytest plugin: which tests run on which guest.

Emulation is too slow for all of them on every guest. CAGE_TEST_CHOICE is "usual" for
FILES without LEFT_OUT, "brief" for those of them that BRIEF names, or "all".
"""

import os
from fnmatch import fnmatch

HOSTS = ["t1-yama0", "t1-yama1", "t2-yama0", "t2-yama1"]

# The guests, and the files that they run.
FILES = {
    "*": ["host", "escapes_processes"],
    "*-yama1": ["escapes_*", "guard_results", "guard_waiting", "new_calls"],
    "6.1-*-yama1": ["lifetime", "sockets"],
    "*-t2-yama1": ["relay"],
    "newest-*-yama1": ["sockets", "transparency"],
}

LEFT_OUT = {
    "*_during_a_call_never_reaches_*": "races for 100,000 rounds",
    "*a_thousand_runs*": "starts 1,000 runs",
    "*a_large_tree_is_renamed*": "makes a large tree",
    "*killed_and_reaped*": "kills 400 writers on long paths",
    "*a_walk_through_dot_dot*": "races for 1,500 rounds on long paths",
    "*make_the_same_parents*": "makes 2,400 folders",
    "*makes_folders_recursively*": "makes 2,400 folders",
    "*folder_that_comes_and_goes*": "races for thousands of rounds",
    "*few_descriptors*": "starts a run for each limit",
    "*match_nothing*many*": "makes 100,000 random calls",
    "*100_000_random*": "makes 100,000 random calls",
    "*calls_at_once*": "makes thousands of calls in threads",
    "*stay_flat_over_many_execs*": "starts 2,200 programs",
}

# What depends most on the kernel's version. Patterns are matched against FILE::TEST.
BRIEF = [
    "*/test_host.py::test_the_*",
    "*/test_host.py::*[[]agent-workspace@2]",
    "*/test_host.py::*[[]mcp-server@2]",
    "*/test_host.py::*[[]shell@2]",
    "*/test_escapes_processes.py::*warden*",
    "*/test_escapes_processes.py::*signal*",
    "*/test_escapes_guard.py::*protected_files_cannot_be_changed*",
    "*/test_escapes_guard.py::*once_the_warden_is_killed*",
    "*/test_escapes_warden.py::*openat2*",
    "*/test_escapes_warden.py::*closed_folder*",
    "*/test_guard_waiting.py::*fifo*caged*",
    "*/test_guard_results.py::*descriptor_table*caged*",
    "*/test_guard_results.py::*size_limit*caged*",
    "*/test_new_calls.py::*same_results*agent-workspace*",
    "*/test_new_calls.py::*openat2_cannot*",
    "*/test_relay.py::*",
]


def matches(name, patterns):
    return any(fnmatch(name, pattern) for pattern in patterns)


def choosing():
    return os.environ["CAGE_TEST_CHOICE"] != "all"


def pytest_ignore_collect(collection_path):
    guest = os.environ["CAGE_TEST_GUEST"]
    files = [f for guests in FILES if fnmatch(guest, guests) for f in FILES[guests]]
    if not choosing() or not collection_path.match("test_*.py"):
        return None
    if os.environ["CAGE_TEST_CHOICE"] == "brief":
        if not matches(collection_path, [test.split("::")[0] for test in BRIEF]):
            return True
    return not matches(collection_path.stem.removeprefix("test_"), files) or None


def wanted(item):
    if choosing() and matches(item.name, LEFT_OUT):
        return False
    return os.environ["CAGE_TEST_CHOICE"] != "brief" or matches(item.nodeid, BRIEF)


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
    items[:] = filter(wanted, items)


def pytest_runtest_logreport(report):
    """At once, as a guest that hangs prints no summary."""
    if report.failed:
        print(f"\n== {report.nodeid}\n{report.longreprtext}", flush=True)
