"""A pytest plugin: which tests run on which guest.

Emulation is too slow for all of them on all eight, unless CAGE_TEST_CHOICE is "all".
"""

import os
from fnmatch import fnmatch

HOSTS = ["t1-yama0", "t1-yama1", "t2-yama0", "t2-yama1"]

# The guests, and the files that they run.
FILES = {
    "*": ["host", "escapes_processes"],
    "*-yama1": ["escapes_*"],
    "6.1-*-yama1": ["lifetime", "sockets"],
    "*-t2-yama1": ["relay"],
}

LEFT_OUT = {
    "*_during_a_call_never_reaches_*": "races for 100,000 rounds",
    "*a_thousand_runs*": "starts 1,000 runs",
    "*stay_flat_over_many_execs*": "starts 2,200 programs",
}


def matches(name, patterns):
    return any(fnmatch(name, pattern) for pattern in patterns)


def choosing():
    return os.environ["CAGE_TEST_CHOICE"] != "all"


def pytest_ignore_collect(collection_path):
    guest = os.environ["CAGE_TEST_GUEST"]
    files = [f for guests in FILES if fnmatch(guest, guests) for f in FILES[guests]]
    if choosing() and collection_path.match("test_*.py"):
        return not matches(collection_path.stem.removeprefix("test_"), files) or None


def pytest_collection_modifyitems(config, items):
    heavy = [item for item in items if choosing() and matches(item.name, LEFT_OUT)]
    config.hook.pytest_deselected(items=heavy)
    items[:] = [item for item in items if item not in heavy]


def pytest_runtest_logreport(report):
    """At once, as a guest that hangs prints no summary."""
    if report.failed:
        print(f"\n== {report.nodeid}\n{report.longreprtext}", flush=True)
