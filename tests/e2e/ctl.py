"""Runs cagectl in a box, as on that box's host."""

import json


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
