"""Runs cagectl in a box, as on that box's host."""

import json
import struct

# An access list: the owner and one more user may read and write, and nobody else.
RIGHTS = [(0x1, 6, -1), (0x2, 6, 4321), (0x4, 0, -1), (0x10, 6, -1), (0x20, 0, -1)]
SHARED_WITH_ONE_USER = struct.pack("<I" + "HHi" * len(RIGHTS), 2, *sum(RIGHTS, ()))


def ctl(box, *arguments, **popen):
    return box.bare(*box.launcher("cagectl"), *arguments, **popen)


def answer(box, *arguments, status=0):
    result = ctl(box, "--json", *arguments)
    assert result.returncode == status, result
    return json.loads(result.stdout)


def saved(box, **policy):
    path = box.root / f"saved-{len(list(box.root.glob('saved-*')))}.json"
    path.write_text(json.dumps({"version": 1, **policy}))
    return path
