"""The permission store: private, whole after a crash, and kept if it is unsound."""

import json
import os
import re
import resource
import shutil
import signal
import time

import pytest
from harness import REPO, as_root, scratch_folder, wait_until, write
from test_permit import (
    PRESET,
    approve,
    is_on_tmpfs,
    launch,
    permit,
    refusal,
    replace_through_mapping,
    store_of,
)

FIXTURE = (REPO / "tests/fixtures/permissions-v2.json").read_text()
TRUE = [*PRESET, "--", "true"]


def tools(box):
    grants = json.loads(store_of(box).read_text())["grants"]
    return sorted(record["tool_id"] for record in grants.values())


def test_reading_a_missing_store_creates_nothing(plain_box):
    box = plain_box
    assert permit(box, "list").output == ""
    assert permit(box, "request", *TRUE).output
    assert permit(box, "revoke-all").output
    assert permit(box, "revoke", "0" * 64).returncode == 1
    assert not (box.home / ".local/state").exists()


def test_the_store_is_private_and_keyed_by_the_digest_of_the_request(plain_box):
    box = plain_box
    approve(box, *TRUE, umask=0)
    request = json.loads(permit(box, "request", "--json", *TRUE).output)
    name = request.pop("request_digest")
    canonical = json.dumps(request, separators=(",", ":"))
    assert name[7:] == box.bare("sha256sum", input=canonical).output[:64]
    store = json.loads(store_of(box).read_text())
    assert (store["schema_version"], list(store["grants"])) == (2, [name])
    assert store["grants"][name]["approved"] == request["capabilities"]
    assert store_of(box).stat().st_mode & 0o777 == 0o600
    assert store_of(box).parent.stat().st_mode & 0o777 == 0o700


def assert_refused(box, cause):
    with as_root():
        before = store_of(box).read_bytes()
    assert cause in launch(box, *TRUE).refusal("bad-store")["message"]
    for words in ["list"], ["revoke-all"], ["approve", "--yes", *TRUE]:
        result = permit(box, *words)
        assert result.returncode == 2 and cause in result.stderr
    with as_root():
        assert store_of(box).read_bytes() == before


@pytest.mark.parametrize(
    "text, mode, cause",
    [
        ("", 0o600, "corrupt"),
        (FIXTURE[:200], 0o600, "corrupt"),
        ("[]", 0o600, "corrupt"),
        (FIXTURE.replace('"read"', '"raed"'), 0o600, ".approved is missing or wrong"),
        ('{"schema_version": 3, "grants": {}}', 0o600, "schema_version 3"),
        (FIXTURE, 0o640, "open to others"),
    ],
    ids=["empty", "cut", "list", "record", "version", "mode"],
)
def test_an_unsound_store_is_refused_with_the_cause_and_kept(
    plain_box, text, mode, cause
):
    write(store_of(plain_box), text, mode)
    assert_refused(plain_box, cause)


@pytest.mark.root
def test_another_users_store_is_refused_and_kept(plain_box):
    write(store_of(plain_box), FIXTURE, 0o600)
    with as_root():
        os.chown(store_of(plain_box), 0, 0)
    assert_refused(plain_box, "owned by another")


def test_64_writers_at_once_lose_no_grant(plain_box):
    box = plain_box
    approve(box, "--tool-id", "earlier", *TRUE)
    names = [f"tool-{number:02}" for number in range(64)]
    words = [
        box.prefix / "bin/cagectl",
        "permit",
        "approve",
        "--yes",
        "--policy-fd",
        "0",
    ]
    writers = [box.spawn(*words, "--tool-id", name, "--", "true") for name in names]
    for writer in writers:  # each waits for its policy, so they set off together
        writer.stdin.write('{"version": 1}')
        writer.stdin.close()
    assert [writer.wait(60) for writer in writers] == [0] * 64
    assert tools(box) == ["earlier", *names]


@pytest.mark.skipif(not shutil.which("strace"), reason="strace injects the faults")
@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC"])
def test_a_fault_at_any_step_of_a_write_leaves_the_old_store_or_the_new(
    plain_box, fault
):
    box = plain_box
    approve(box, "--tool-id", "old", *TRUE)
    old = store_of(box).read_bytes()

    def write_new(*options):
        store_of(box).write_bytes(old)
        words = [box.prefix / "bin/cagectl", "permit", "approve", "--yes", *TRUE]
        return box.bare("strace", "-qq", *options, *words)

    calls = re.findall(r"^(\w+)\(", write_new().stderr, re.M)
    steps = range(calls.index("flock"), len(calls))
    changing = [c for c in calls[steps[0] :] if re.match("write|fsync|rename", c)]
    assert [name[:5] for name in changing[:4]] == ["write", "fsync", "renam", "fsync"]
    outcomes = set()
    for step in steps:
        if calls[step] in ("brk", "exit_group"):
            continue
        when = calls[: step + 1].count(calls[step])
        result = write_new("-e", f"inject={calls[step]}:{fault}:when={when}")
        is_old = store_of(box).read_bytes() == old
        assert is_old or tools(box) == ["old", "true"]
        assert not (is_old and result.returncode == 0)
        outcomes.add(is_old)
    assert outcomes == {True, False}


def test_a_write_that_runs_out_of_room_halfway_leaves_the_old_store(plain_box):
    box = plain_box
    approve(box, "--tool-id", "old", *TRUE)

    def little_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    result = permit(box, "approve", "--yes", *TRUE, preexec_fn=little_room)
    assert result.returncode == 2 and "left as it was" in result.stderr
    assert tools(box) == ["old"] and not list(store_of(box).parent.glob("*.new"))


def test_pages_hold_only_metadata_and_a_change_invalidates_their_cursor(plain_box):
    box = plain_box
    names = [approve(box, "--tool-id", name, *TRUE)["request_digest"] for name in "abc"]
    first = permit(box, "list", "--json", "--limit", "2").output
    assert str(box.workspace) not in first
    cursor = json.loads(first)["next_cursor"]
    second = json.loads(permit(box, "list", "--json", "--cursor", cursor).output)
    listed = json.loads(first)["grants"] + second["grants"]
    assert [record["request_digest"] for record in listed] == names
    assert second["next_cursor"] is None
    assert permit(box, "revoke", names[0][7:19]).output
    assert "has changed" in permit(box, "list", "--cursor", cursor).stderr
    assert tools(box) == ["b", "c"]
    assert permit(box, "revoke-all").output and tools(box) == []


def test_a_store_of_the_first_release_opens_and_keeps_its_records(plain_box):
    box = plain_box
    write(store_of(box), FIXTURE, 0o600)
    assert "notes-server 1.2.0" in permit(box, "list").output
    approve(box, *TRUE)
    assert launch(box, *TRUE).output == ""
    grants = json.loads(store_of(box).read_text())["grants"]
    assert json.loads(FIXTURE)["grants"].items() < grants.items()


def large_store(box):
    """Returns its document, once a launch has noted where its record is."""
    if is_on_tmpfs(box, box.home):
        pytest.skip("a store on a tmpfs is always read whole")
    record = approve(box, *TRUE)
    document = json.loads(store_of(box).read_text())
    for name in (f"sha256:{number:064x}" for number in range(50)):
        document["grants"][name] = {**record, "request_digest": name}
    store_of(box).write_text(json.dumps(document))
    wait_until(lambda: launch(box, *TRUE).output == "" and cache_of(box).exists())
    return document


def cache_of(box):
    return store_of(box).with_name("permissions.json.digests")


def rewrite_in_place(box, text):
    """Keeps the inode and the mtime, and waits until the cache would be used."""
    before = store_of(box).stat()
    store_of(box).write_text(text)
    os.utime(store_of(box), ns=(before.st_atime_ns, before.st_mtime_ns))
    wait_until(lambda: time.time() > store_of(box).stat().st_ctime + 0.1)


def test_a_large_store_is_judged_anew_when_it_changes(plain_box):
    box = plain_box
    text = json.dumps(large_store(box))
    noted = cache_of(box).stat().st_ino
    assert launch(box, *TRUE).output == ""
    assert cache_of(box).stat().st_ino == noted, "the cache is not used"
    store_of(box).chmod(0o640)
    assert_refused(box, "open to others")
    store_of(box).chmod(0o600)
    rewrite_in_place(box, text)
    assert launch(box, *TRUE).output == ""
    rewrite_in_place(box, '"raed"'.join(text.rsplit('"read"', 1)))
    assert_refused(box, ".approved is missing or wrong")


def test_a_large_store_is_refused_for_a_fault_outside_its_records(plain_box):
    box = plain_box
    document = large_store(box)
    text = json.dumps(document)
    other = json.dumps(dict([document["grants"].popitem()]))[1:-1]
    for corrupt, cause in (
        (text.replace(other, f"{other}, {other}"), "duplicate key"),
        (text.replace(other, f"{other},"), "trailing comma"),
        (text.replace('"grants"', '"grunts"'), "no grants"),
        (text.replace('"schema_version": 2', '"schema_version": 3'), "knows only"),
        (text + "\0", "NUL"),
        (text + "{}", "text after"),
        (text[:-1], "ends early"),
    ):
        store_of(box).write_text(corrupt)
        assert_refused(box, cause)


def test_only_a_record_among_the_grants_of_a_large_store_counts(plain_box):
    box = plain_box
    document = large_store(box)
    name, record = next(iter(document["grants"].items()))
    document["grants"][name] = {**record, "expires_at": 1}
    for cause in "has expired", "is not approved":
        rewrite_in_place(box, json.dumps({"old": {name: record}, **document}))
        for _ in "first", "second":
            assert cause in refusal(box, *TRUE)
        document["grants"].pop(name, None)


def test_a_wrong_place_in_the_cache_changes_no_answer(plain_box):
    box = plain_box
    large_store(box)
    key, start, length = cache_of(box).read_text().split()
    next_record = f"{int(start) + int(length) + 2} {length}"
    for place in next_record, f"{start} 10", "0 0", f"{start} {1 << 40}", "-1", "":
        cache_of(box).write_text(f"\n{key} {place}")
        assert launch(box, *TRUE).output == ""


def test_a_large_store_on_a_tmpfs_is_checked_whole_at_each_launch(plain_box):
    box = plain_box
    approve(box, *TRUE)
    document = {"note": "x" * 20000, **json.loads(store_of(box).read_text())}
    with scratch_folder("/dev/shm") as folder:
        store = write(folder / "store", json.dumps(document))
        store.chmod(0o600)
        words = ["--permission-store", store, *TRUE]
        wait_until(lambda: time.time() > store.stat().st_ctime + 0.1)
        assert launch(box, *words).output == ""
        replace_through_mapping(store, b'"grants"', b'"former"')
        assert "no grants" in launch(box, *words).refusal("bad-store")["message"]
