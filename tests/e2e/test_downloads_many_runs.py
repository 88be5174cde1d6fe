"""Any number of runs can use the host's downloads in one home at once."""

import os
import random

import pytest
from harness import LINGER, wait_until, write

pytestmark = pytest.mark.hosts("t1", "t2")

FOLDERS = ".npm/_cacache .cargo/registry .m2/repository go/pkg/mod .cache/pip".split()


def test_each_of_twelve_runs_has_the_downloads_and_keeps_what_it_fetches(box):
    folders = [write(box.home / name / "host", "x").parent for name in FOLDERS]
    fetch = 'for f; do cat "$f/host"; echo $0 >"$f/run-$0"; done; echo; read || :'
    runs = [box.start("bash", "-ec", fetch, str(n), *folders) for n in range(12)]
    assert [run.line() for run in runs] == ["x" * len(folders)] * len(runs)
    assert all(run.finish().caged for run in runs)
    count = 'for f; do cat "$f"/run-* | sort -u | wc -l; done'
    assert box.sh(count, *folders).output.split() == ["12"] * len(folders)


@pytest.fixture
def cache(box):
    return write(box.home / ".m2/repository/host", "x").parent


def start_waiting(box, cache, before, after=":"):
    """Runs two scripts in the cache, the second when the run is finished."""
    script = f'cd "$1"; {before}; echo ready; read || :; {after}'
    run = box.start("bash", "-c", script, "-", cache, program="cage-run")
    assert run.line() == "ready"
    return run


def in_cache(box, cache, script):
    return start_waiting(box, cache, ":", script).finish().output


def sets(box):
    return list(box.home.glob(".local/state/cage-exec/homes*/*/files/.downloads-*"))


def test_a_run_sees_what_the_one_before_it_wrote_while_that_is_still_ending(box, cache):
    for version in range(4):
        script = f'cat "$1/jar" || :; echo {version} >"$1/jar"; {LINGER}'
        assert box.sh(script, cache).output == (f"{version - 1}\n" if version else "")


def test_the_newer_file_stays_after_runs_that_overlapped(box, cache):
    first = start_waiting(box, cache, "echo 1 | tee a b >/dev/null", "echo 3 >b")
    in_cache(box, cache, "echo 2 >new; touch -d 2001-01-01 new; mv new a; echo 2 >b")
    wait_until(lambda: write(box.root / "now").stat().st_mtime > newest(box))
    assert first.finish().output == ""
    assert in_cache(box, cache, "cat a b") == "2\n3\n"
    assert len(sets(box)) == (box.tier == "t1")


def newest(box):
    """Some kernels give the same time to all files that change within a tick."""
    return max(path.lstat().st_ctime for path in (box.home / ".local").rglob("*"))


def test_a_file_dated_in_the_future_does_not_undo_later_changes(box, cache):
    first = start_waiting(box, cache, "touch -d tomorrow changed removed")
    in_cache(box, cache, "echo new >changed; rm removed")
    assert first.finish().output == ""
    assert in_cache(box, cache, "cat changed; ls") == "new\nchanged\nhost\n"


def test_a_removed_name_stays_out_of_a_folder_that_two_runs_made(box, cache):
    first = start_waiting(box, cache, "touch other", "mkdir -p d; touch d/x")
    second = start_waiting(box, cache, ":", "rm d/x")
    third = start_waiting(box, cache, "mkdir d")
    assert [run.finish().output for run in (first, second, third)] == [""] * 3
    assert in_cache(box, cache, "ls -A d; rmdir d") == ""


@pytest.mark.parametrize("before", [":", "touch passing"])
def test_a_run_still_lists_its_downloads_when_another_has_ended(box, cache, before):
    first = start_waiting(box, cache, before, "rm -f passing")
    second = start_waiting(box, cache, ":", "ls")
    assert first.finish().output == ""
    assert second.finish().output == "host\n"


def test_a_long_chain_of_overlapping_runs_loses_nothing(box, cache):
    runs = []
    for n in range(60):
        runs.append(start_waiting(box, cache, f"touch run-{n}", "ls | grep -c run-"))
        if n >= 2:
            assert int(runs[n - 2].finish().output) >= n - 1
    assert len(sets(box)) <= 48


@pytest.mark.hosts("t1")
def test_sets_that_a_run_made_up_cost_no_download(box, cache):
    plant = 'mkdir -p ~/.downloads-{00,1,2}/deep/"$(printf "d/%.0s" {1..100})"'
    in_cache(box, cache, f"echo kept >jar; {plant}")
    for _ in range(2):
        assert in_cache(box, cache, "cat jar") == "kept\n"


def random_changes(chance):
    def change():
        path = "/".join(chance.choices("abc", k=chance.randint(1, 3)))
        return chance.choice(
            [
                f"rm -rf {path}",
                f"rm -rf {path}; mkdir -p {path}",
                f"mkdir -p {path}",
                f"echo {chance.random()} >>{path}",
                f"rm -rf {path}; echo {chance.random()} >{path}",
                f"ln -s nowhere/else {path}",
                f"chmod {chance.choice([555, 700, 755])} {path}",
            ]
        )

    return f"{{ {'; '.join(change() for _ in range(12))}; }} 2>/dev/null"


@pytest.mark.hosts("t1")
@pytest.mark.parametrize("seed", range(int(os.environ.get("CAGE_TEST_SEEDS", 12))))
def test_merged_layers_show_what_the_same_changes_give_without_a_cage(box, cache, seed):
    chance, plain = random.Random(seed), write(box.root / "plain/host", "x").parent
    for top in cache, plain:
        for name in "a/a/a a/a/b a/b b/a/c b/c/a c".split():
            write(top / name, name)
    show = "find -mindepth 1 -printf '%p %y %m\\n' | sort; grep -r '' | sort"
    for _ in range(2):
        changes = [random_changes(chance) for _ in range(3)]
        runs = [start_waiting(box, cache, script) for script in changes]
        wanted = box.bare("bash", "-c", "; ".join([*changes, show]), cwd=plain).output
        assert in_cache(box, cache, show) == wanted
        assert all(run.finish().output == "" for run in runs)
        assert in_cache(box, cache, show) == wanted
        assert len(sets(box)) <= 1
