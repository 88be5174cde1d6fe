"""What the benchmarks share: their set-up, and the form of a line of results."""

import contextlib
import os

import harness
import isolate


@contextlib.contextmanager
def installed():
    """Isolates this program, which may start it again, and acts as the user."""
    isolate.enter()
    os.umask(0o022)
    with harness.as_user(), harness.scratch_folder() as prefix:
        harness.install(prefix)
        yield prefix


@contextlib.contextmanager
def new_box(prefix):
    with harness.scratch_folder() as root:
        with contextlib.closing(harness.Box(root, prefix, harness.Host("t1"))) as box:
            yield box


def tiers():
    return ["t1", "t2"] if harness.has_user_namespaces() else ["t2"]


def print_times(title, names, times):
    """In milliseconds, each with its ratio to the first."""
    cells = [f"{n} {ms:8.2f} ms ({ms / times[0]:.2f})" for n, ms in zip(names, times)]
    print(f"{title:32}", "   ".join(cells), flush=True)
