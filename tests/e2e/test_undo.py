"""--undo keeps each original, and cagectl undo puts it back."""

import errno
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from ctl import ctl
from harness import (
    DENIED,
    HOSTS,
    LINGER,
    SECRET,
    as_root,
    creating,
    opening,
    wait_until,
    write,
)
from test_lifetime import living, remove_orphaned_tmp
from test_transparency import compare_random_calls
from test_violations import listed, watching
from trees import (
    assert_tree,
    await_journal,
    ctl_with_fault,
    describe,
    journals,
    run_ids,
    state_on_tmpfs,
    undo,
)

pytestmark = pytest.mark.hosts("t1", "t2")
MEGABYTE = b"m" * 2**20


def run(box, script, *arguments, options=(), **keywords):
    return box.sh(script, *arguments, options=["--undo", *options], **keywords).output


def sealed_run(box, *arguments, **keywords):
    run(box, *arguments, **keywords)
    return await_journal(box, run_ids(box)[-1])


def left_paths(box, answer):
    return [os.path.relpath(left["path"], box.workspace) for left in answer["left"]]


def kept_bytes(box):
    files = [path for path in journals(box).rglob("*") if path.is_file()]
    return b"".join(path.read_bytes() for path in files)


@pytest.mark.parametrize(
    "script",
    ["rm .env; rm -rf .git/objects", "git reset --hard HEAD~; git clean -fdx"],
    ids=["rm", "reset"],
)
def test_a_wrecked_repository_comes_back_with_its_uncommitted_work(box, script):
    box.make_repository()
    write(box.workspace / ".gitignore", ".env\nout\n")
    write(box.workspace / "src/main.c", "committed\n")
    box.git("add", ".")
    box.git("commit", "-qm", "Second")
    write(box.workspace / "README", "staged\n")
    box.git("add", ".")
    for name in ("src/main.c", "src/new.c", ".env", "out/deep/file"):
        write(box.workspace / name, "uncommitted\n")
    first = describe(box.workspace)
    run(box, script)
    assert not (box.workspace / ".env").exists()
    undo(box)
    assert_tree(box.workspace, first)
    box.git("fsck", "--strict")
    assert box.git("status", "-s") == "M  README\n M src/main.c\n?? src/new.c\n"


@pytest.mark.parametrize("program", ["cage-exec", "cage-exec-session", "cage-run"])
def test_a_run_of_any_launcher_can_be_undone_as_soon_as_it_returns(box, program):
    write(box.workspace / "file", "old")
    first = describe(box.workspace)
    run(box, "echo new >file; touch {1..200}", program=program)
    assert undo(box)["restored"] == 201
    assert_tree(box.workspace, first)


def test_a_file_changed_since_is_left_and_named_until_forced(box):
    mine, other = write(box.workspace / "mine", "old"), box.workspace / "other"
    write(other, "old")
    sealed_run(box, "echo run | tee mine other")
    mine.write_text("by the user")
    result = ctl(box, "undo")
    assert result.returncode == 1
    assert "left mine: it has been changed since" in result.stdout
    assert (mine.read_text(), other.read_text()) == ("by the user", "old")
    forced = undo(box, "--force")
    assert mine.read_text() == "old"
    undo(box, "--run", forced["id"])
    assert mine.read_text() == "by the user"


@pytest.mark.parametrize("force", [[], ["--force"]], ids=["plain", "forced"])
def test_a_file_that_the_run_only_opened_keeps_a_later_change(box, force):
    file = write(box.workspace / "file", "old")
    sealed_run(box, "true >>file")
    file.write_text("by the user")
    assert undo(box, *force)["left"] == []
    assert file.read_text() == "by the user"


def test_what_the_user_added_to_a_new_folder_stays_until_forced(box):
    sealed_run(box, "mkdir -p new/deep new/other; touch new/deep/made")
    write(box.workspace / "new/deep/mine")
    assert left_paths(box, undo(box, status=1)) == ["new/deep/mine"]
    assert list(describe(box.workspace / "new")) == [".", "./deep", "./deep/mine"]
    undo(box, "--force")
    assert not (box.workspace / "new").exists()


def test_a_path_limits_what_is_undone(box):
    for name in ("a/file", "b/file"):
        write(box.workspace / name, "old")
    run(box, "rm -r a b")
    undo(box, "a/file")
    assert list(describe(box.workspace)) == [".", "./a", "./a/file"]


def test_a_new_link_is_undone_after_the_file_that_it_leads_to(box):
    file = write(box.workspace / "file", "old")
    first = describe(box.workspace)
    run(box, "ln file link; echo new >>file")
    undo(box, "file")
    assert (file.read_text(), file.stat().st_nlink) == ("old", 2)
    undo(box)
    assert_tree(box.workspace, first)


def test_a_path_takes_along_a_folder_that_stands_where_a_rename_began(box):
    for name in ("a/one", "a/two", "b"):
        write(box.workspace / name, name)
    first = describe(box.workspace)
    run(box, "mv b spare; mv a b; mv spare a; echo new >>b/two")
    undo(box, "b/one")
    assert_tree(box.workspace, first)


@pytest.mark.parametrize("is_blocked", [False, True])
def test_a_folder_that_must_give_way_is_emptied_whole_or_not_at_all(box, is_blocked):
    for name in ("a/one", "a/two", "b"):
        write(box.workspace / name, name)
    wanted = describe(box.workspace)
    sealed_run(box, "mv b c; mv a b; mv c a; mkdir b/new; touch b/work b/new/file")
    if is_blocked:
        write(box.workspace / "b/mine")
        wanted = describe(box.workspace)
    undo(box, "b/one", status=int(is_blocked))
    assert_tree(box.workspace, wanted)


def test_a_new_link_stays_once_it_is_the_last_name_of_a_restored_file(box):
    file = write(box.workspace / "file", "old")
    run(box, "ln file link; echo new >>file")
    undo(box, "file")
    file.unlink()
    undo(box, status=1)
    assert (box.workspace / "link").read_text() == "old"


def test_a_closed_file_that_keeps_its_attributes_is_not_listed_as_changed(box):
    closed = [write(box.workspace / name) for name in ("same", "changed")]
    for file in closed:
        set_note(file)
        file.chmod(0o200)
    script = (
        "import os; os.chmod('same', 0o200); os.setxattr('changed', 'user.note', b'')"
    )
    assert box.python(script, options=["--undo"]).output == ""
    await_journal(box, 1)
    listed = ctl(box, "changes").stdout.splitlines()[1:]
    assert [line.split() for line in listed] == [["changed", "changed", "(attributes)"]]


def test_what_the_run_did_not_change_may_be_closed_off_later(box):
    passed = write(box.workspace / "closed/passed/file").parent
    passed.chmod(0)
    os.link(write(box.workspace / "file"), box.workspace / "link")
    sealed_run(box, "rm link")  # The search for its other name passes every folder.
    passed.parent.chmod(0)
    assert undo(box)["restored"] == 1
    assert (box.workspace / "link").stat().st_nlink == 2


def set_note(path):
    try:
        os.setxattr(path, "user.note", b"kept")
    except OSError:
        pytest.skip("this file system has no attributes")


def test_a_closed_folder_that_only_moved_along_keeps_its_attributes(box):
    closed = write(box.workspace / "old/closed/file").parent
    os.link(closed / "file", box.workspace / "link")
    set_note(closed)
    closed.chmod(0)
    first = describe(box.workspace)
    run(box, "rm link; mv old new")
    undo(box)
    assert_tree(box.workspace, first)


def test_since_undoes_that_run_and_later_ones_only(box):
    for word in ("one", "two", "three"):
        run(box, 'echo "$1" >>log', word)
    assert undo(box, "--since", 2)["runs"] == ["3", "2"]
    assert (box.workspace / "log").read_text() == "one\n"


def test_a_run_is_not_taken_for_part_of_one_that_is_still_ending(box):
    first = describe(box.workspace)
    run(box, f"touch changed removed; {LINGER}")
    run(box, "echo second >changed; rm removed")
    assert await_journal(box, 1)["added"] == 2
    undo(box, "--since", 1)
    assert_tree(box.workspace, first)


def test_links_that_the_run_planted_are_replaced_and_not_followed(box):
    for name in ("folder/file", "file"):
        write(box.workspace / name, "old")
    first, outside = describe(box.workspace), describe(box.outside)
    run(box, 'rm -r folder file; ln -s "$1" folder; ln -s "$1/file" file', box.outside)
    undo(box)
    assert_tree(box.workspace, first)
    assert_tree(box.outside, outside)


@pytest.mark.parametrize("force", [[], ["--force"]], ids=["plain", "forced"])
def test_links_that_a_later_run_without_undo_planted_are_not_followed(box, force):
    for name in ("folder/file", "way/deep/file", "file"):
        write(box.workspace / name, "old")
    write(box.outside / "deep/file", "outside")
    outside = describe(box.outside)
    sealed_run(box, "echo run | tee folder/file way/deep/file file; touch folder/new")
    plant = (
        'rm -r folder way file; ln -s "$1" folder; ln -s "$1" way; ln -s "$1/file" .'
    )
    assert box.sh(plant, box.outside).output == ""
    left = left_paths(box, undo(box, *force, status=0 if force else 1))
    if force:
        assert (box.workspace / "way/deep/file").read_text() == "old"
    else:
        assert {"file", "folder/file", "way/deep/file"} <= set(left)
    assert_tree(box.outside, outside)


@pytest.mark.isolated
@pytest.mark.parametrize("warden_dies", [False, True], ids=["warden", "no-warden"])
def test_undo_is_refused_while_the_run_lives(box, warden_dies):
    file, others = write(box.workspace / "file", "old"), living("cage-warden")
    script = "echo run >file; echo $TMPDIR; read"
    process = box.start("bash", "-c", script, options=["--undo"])
    tmp = process.line()
    if warden_dies:
        (warden,) = living("cage-warden") - others
        os.kill(warden, signal.SIGKILL)
        await_journal(box, 1)
    result = ctl(box, "undo")
    assert result.returncode == 2 and "still going" in result.stderr
    assert file.read_text() == "run\n"
    process.finish("\n")
    if warden_dies and box.tier == "t2":
        remove_orphaned_tmp(tmp)
    undo(box)
    assert file.read_text() == "old"


def assert_unkept_changes_fail(box, code, **keywords):
    large = write(box.workspace / "large", MEGABYTE * 2)
    small = write(box.workspace / "small", "old")
    calls = [
        opening(large, os.O_WRONLY | os.O_TRUNC),
        ("truncate", large, 0),
        ("unlinkat", -100, large, 0),
        ("renameat2", -100, small, -100, large, 0),
        opening(small, os.O_WRONLY | os.O_TRUNC),
    ]
    first = describe(box.workspace)
    outcomes = box.calls(*calls, **watching(box, "--undo"), **keywords)
    assert outcomes == [errno.errorcode[code]] * 4 + ["ok"]
    assert describe(box.workspace)["./large"] == first["./large"]
    assert ("write", str(large), "fs.undo") in listed(box)
    undo(box)
    assert_tree(box.workspace, first)


def test_a_change_beyond_the_limit_fails_and_is_recorded(box):
    assert_unkept_changes_fail(box, errno.EDQUOT, env={"CAGE_UNDO_SIZE": "1M"})


@pytest.mark.root
@pytest.mark.isolated
def test_a_change_that_the_journals_disk_cannot_hold_fails_and_is_recorded(box):
    with state_on_tmpfs(box, "1m"):
        assert_unkept_changes_fail(box, errno.ENOSPC)


@pytest.mark.root
@pytest.mark.isolated
@pytest.mark.parametrize("room_returns", ["before", "during"])
def test_a_run_that_filled_the_journals_disk_can_be_undone(box, room_returns):
    for n in range(100):
        write(box.workspace / str(n), "old")
    first = describe(box.workspace)
    with state_on_tmpfs(box, "256k"):
        assert "No space" in run(box, "rm * 2>&1 || true")
        assert 0 < len(os.listdir(box.workspace)) < 100
        result = ctl(box, "undo")
        assert result.returncode == 2 and "No space" in result.stderr
        with as_root():
            state = box.home / ".local/state"
            subprocess.run(["mount", "-o", "remount,size=2m", state], check=True)
        if room_returns == "during":
            left = describe(box.workspace)
            result = ctl_with_fault(box, "renameat:error=ENOSPC:when=1", "undo")
            assert result.returncode == 2 and "No space" in result.stderr
            assert_tree(box.workspace, left)
        undo(box)
    assert_tree(box.workspace, first)


def test_the_oldest_runs_are_pruned_by_size(box):
    for name in "abc":
        write(box.workspace / name, MEGABYTE)
        sealed_run(box, 'rm "$1"', name, env={"CAGE_UNDO_SIZE": "2500K"})
    assert run_ids(box) == [2, 3]
    assert "pruned" in ctl(box, "undo", "--run", 1).stderr
    undo(box, "--since", 2)
    assert sorted(os.listdir(box.workspace)) == ["b", "c"]


def test_the_oldest_runs_are_pruned_by_count(box):
    for name in "abcd":
        sealed_run(box, 'touch "$1"', name, env={"CAGE_UNDO_RUNS": 2})
    assert run_ids(box) == [3, 4]


@pytest.mark.parametrize("moved", [False, True], ids=["usual", "moved"])
def test_a_run_can_neither_read_nor_change_a_journal(box, moved):
    state = box.home / ("elsewhere" if moved else ".local/state")
    env = {"XDG_STATE_HOME": state if moved else None}
    write(box.workspace / "file", "old")
    run(box, "rm file", env=env, program="cage-run")
    folder = state / "cage-exec/undo/1"
    calls = [
        opening(box.home / "notes/todo.txt"),
        *(opening(path) for path in folder.iterdir()),
        *(("unlinkat", -100, path, 0) for path in folder.iterdir()),
        creating(folder / "new"),
        ("renameat2", -100, folder, -100, box.workspace / "taken", 0),
        ("renameat2", -100, state, -100, box.home / "taken", 0),
    ]
    kept = describe(folder)
    for options in [], ["--undo"]:
        options = [*options, "--read", box.home]
        control, *outcomes = box.calls(*calls, options=options, env=env)
        assert control == "ok" and set(outcomes) <= DENIED | {"EXDEV", "EBUSY"}
    assert_tree(folder, kept)
    options = ["--read", box.home, "--write", state]
    control, *outcomes = box.calls(*calls, options=options, env=env)
    assert control == "ok" and set(outcomes) <= DENIED | {"EXDEV", "EBUSY"}
    assert_tree(folder, kept)


def test_hidden_files_and_the_tmp_are_not_in_the_journal(box):
    write(box.workspace / "folder/hidden", SECRET)
    write(box.workspace / "folder/plain", "plain text")
    script = """echo >$TMPDIR/scratch-name
        (echo >folder/hidden) || true; rm -rf folder || true"""
    policy = {"fs": {"hide": ["${workspace}/folder/hidden"]}}
    sealed_run(box, script, policy=policy)
    kept = kept_bytes(box)
    assert b"plain text" in kept and SECRET.encode() not in kept
    assert b"scratch-name" not in (journals(box) / "1/changes").read_bytes()
    assert (box.workspace / "folder/hidden").read_text() == SECRET


def test_a_file_that_is_granted_alone_is_restored(box):
    file, first = box.outside / "file", describe(box.outside)
    run(box, 'echo run >"$1"; chmod 600 "$1"', file, options=["--write", file])
    assert file.read_text() == "run\n"
    undo(box)
    assert_tree(box.outside, first)


def test_a_workspace_under_the_hosts_tmp_is_restored(new_box, host):
    box = new_box(HOSTS[host], "/tmp")
    file = write(box.workspace / "file", "old")
    run(box, "rm file")
    undo(box)
    assert file.read_text() == "old"


def test_an_undo_that_takes_long_shows_its_progress(box):
    run(box, "touch a b c")
    result = ctl_with_fault(box, "unlinkat:delay_exit=1100ms:when=1", "undo")
    assert result.output and "undoing run 1: 1 of 3" in result.stderr


def test_undo_without_the_write_guard_is_a_gap(box):
    result = box.attempt("touch", "new", options=["--undo", "--no-notify"])
    assert result.returncode == 125 and "fs.undo" in result.stderr
    assert not (box.workspace / "new").exists()


DEEP = """import os, sys
for _ in range(30):
    os.makedirs("d" * 200, exist_ok=True)
    os.chdir("d" * 200)
for name in sys.argv[2:]:
    with open(name, "w") as file: file.write(sys.argv[1])"""


@pytest.mark.parametrize("removes", [False, True], ids=["written", "removed"])
def test_a_tree_deeper_than_the_longest_path_is_restored(box, removes):
    assert box.python(DEEP, "old", "file", caged=False).output == ""
    first = describe(box.workspace)
    if removes:
        run(box, "rm -r d*")
    else:
        assert box.python(DEEP, "run", "file", "new", options=["--undo"]).output == ""
    assert describe(box.workspace) != first
    undo(box)
    assert_tree(box.workspace, first)


def test_removing_a_file_on_the_journals_file_system_copies_nothing(box):
    inode = write(box.workspace / "large", MEGABYTE).stat().st_ino
    sealed_run(box, "rm large")
    large = [p for p in (journals(box) / "1").iterdir() if p.stat().st_size >= 2**20]
    assert [path.stat().st_ino for path in large] == [inode]


def test_a_journal_of_a_later_version_is_a_clear_error(box):
    info = sealed_run(box, "touch new")
    write(journals(box) / "1/run.json", json.dumps({**info, "version": 99}))
    result = ctl(box, "undo")
    assert result.returncode == 2 and "use a newer cagectl" in result.stderr
    assert (box.workspace / "new").exists()


def test_random_file_calls_give_the_same_results_with_undo(box):
    seeds = int(os.environ.get("CAGE_TEST_SEEDS", 12))
    compare_random_calls(box, seeds, [], options=["--undo"])
    assert await_journal(box, 1)["added"]


def test_a_rename_to_or_from_the_tmp_is_a_copy_that_can_be_undone(box):
    write(box.workspace / "folder/file", "old")
    first = describe(box.workspace)
    run(box, "mv folder $TMPDIR; echo run >$TMPDIR/folder/file; mv $TMPDIR/folder new")
    assert (box.workspace / "new/file").read_text() == "run\n"
    undo(box)
    assert_tree(box.workspace, first)


def test_a_launch_does_not_search_the_journals_for_hard_links(box):
    """An original has two names for a moment, or for good if the warden dies then."""
    write(box.workspace / "file", "old")
    sealed_run(box, "rm file")
    os.link(journals(box) / "1/changes", box.outside / "second-name")
    assert run(box, "echo started") == "started\n"


@pytest.mark.isolated
def test_on_t1_no_descriptor_of_the_wardens_leads_to_the_hosts_files(box):
    if box.tier != "t1":
        pytest.skip("on T2 the warden shares the host's root")
    write(box.home / "outside", "x")
    others = living()
    box.start("sh", "-c", "touch started; sleep 60", options=["--undo"])
    wait_until((box.workspace / "started").exists)

    def leads_out(name):
        climb = "../" * 12 + str(box.home / "outside")
        with as_root():
            return any(
                os.path.exists(f"{fd}/{climb}")
                for pid in living(name) - others
                for fd in Path(f"/proc/{pid}/fd").iterdir()
            )

    assert leads_out("cage-linker") and not leads_out("cage-warden")


def test_a_removed_folder_that_the_run_stands_in_does_not_pass_for_an_original(box):
    write(box.workspace / "src/main.c", "mine")
    first = describe(box.workspace)
    script = """top=$PWD; mv src old; touch old/x; mkdir -p src/main.c; cd src/main.c
        rmdir "$top/src/main.c" "$top/src"; { true >f; } 2>/dev/null || echo gone"""
    assert run(box, script) == "gone\n"
    undo(box)
    assert_tree(box.workspace, first)


def test_a_closed_folder_above_an_inner_tree_does_not_stop_undo(box):
    inner = write(box.workspace / "a/b/f", "1").parent
    first = describe(box.workspace)
    run(box, "echo 2 >a/b/f; chmod 0 a", options=["--write", inner])
    undo(box)
    assert_tree(box.workspace, first)


def test_a_hard_link_in_another_writable_tree_gets_its_bytes_back(box):
    other = write(box.root / "other/b", "old")
    os.link(other, box.workspace / "a")
    run(box, "echo new >a; rm a", options=["--write", other.parent])
    assert other.read_text() == "new\n"
    undo(box)
    assert other.read_text() == "old" and other.samefile(box.workspace / "a")


def test_a_long_log_prunes_no_other_journal(box):
    write(box.workspace / "file", "x" * 600_000)
    limit = {"env": {"CAGE_UNDO_SIZE": "1M"}}
    sealed_run(box, "rm file", **limit)
    script = """import os
for n in range(3000):
    os.mkdir(f"{n:0>200}"); os.rmdir(f"{n:0>200}")"""
    assert box.python(script, options=["--undo"], **limit).output == ""
    assert len(run_ids(box)) == 2
