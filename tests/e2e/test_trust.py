"""cagectl trust: what it finds, shows and records, and that git then works.

CAGE_TEST_GITS  folders with other versions of git to try, with colons between
"""

import fcntl
import hashlib
import json
import os
import re
import shutil
import termios

import harness
import pytest
from harness import write

FIXTURE = harness.REPO / "tests/fixtures/trust-1"
# `version BRANCH COMMAND` commits what COMMAND changes on a new branch of main.
FUNCTIONS = """
    commit() { git add -A; git commit -qm change --allow-empty; }
    version() { git switch -qc "$1" main; eval "$2"; commit; git switch -q main; }
"""


def host(box, script, **popen):
    return box.sh(FUNCTIONS + script, caged=False, **popen).output


@pytest.fixture
def repo(plain_box):
    return with_branch(plain_box)


def with_branch(box):
    host(box, "git init -q; echo one >.envrc; commit; version two 'echo two >.envrc'")
    return box


def trust(box, *words, **popen):
    program = box.prefix / "bin/cagectl"
    return box.bare(program, "trust", *words, start_new_session=True, **popen)


def offers(box, *words, **popen):
    """The sources of each version that is offered, by its file and its name."""
    result = trust(box, "--json", *words, **popen)
    assert result.returncode in (0, 1), result
    found = json.loads(result.stdout)
    return {
        (os.path.relpath(v["path"], found["repository"]), v["version"]): v["sources"]
        for v in found["versions"]
    }


def named(text, kind="file"):
    return f"{kind} sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def store(box):
    return box.home / ".local/state/cage-exec/trust"


def record(box, path, kind="versions"):
    return store(box) / kind / hashlib.sha256(bytes(path)).hexdigest()


def recorded(box, path):
    return set(record(box, path).read_text().splitlines()[1:])


ONE, TWO = named("one\n"), named("two\n")


def test_a_missing_file_that_fits_a_pattern_behind_a_link_is_offered(plain_box):
    script = """git init -q; mkdir shared; touch shared/other; ln -s shared .config
        commit; version new 'echo new >shared/mise.toml'"""
    host(plain_box, script)
    assert ("shared/mise.toml", named("new\n")) in offers(plain_box)


def test_without_a_terminal_it_only_shows_and_with_yes_it_records(repo):
    path = repo.workspace / ".envrc"
    result = trust(repo, input="y\n")
    assert result.returncode == 1 and "--yes" in result.stderr
    assert f"{path}\n  in two\n@@ -1 +1 @@\n-one\n+two\n" in result.stdout
    assert recorded(repo, path) == {ONE}
    assert "+two" in trust(repo, "--yes").output
    assert recorded(repo, path) == {ONE, TWO}
    assert trust(repo).output.startswith("Nothing new")
    assert store(repo).stat().st_mode & 0o777 == 0o700


def test_each_version_is_asked_about_on_the_terminal(repo, terminal):
    host(repo, "version zero 'echo zero >.envrc'")
    process = repo.spawn(
        *[repo.prefix / "bin/cagectl", "trust"],
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(terminal.slave, termios.TIOCSCTTY, 0),
    )
    for line, keys in ("two", "\n"), ("zero", "y\n"):
        assert f"+{line}" in terminal.expect(r"(?s).*\[y/N\]")[0]
        terminal.type(keys)
    assert process.finish().returncode == 1
    assert recorded(repo, repo.workspace / ".envrc") == {ONE, named("zero\n")}


def test_it_finds_every_kind_of_version_wherever_git_may_pass(repo):
    host(
        repo,
        """version gone 'rm .envrc'; version mode 'chmod +x .envrc'
        version link 'ln -sf README .envrc'
        version far 'echo between >.envrc; commit; echo one >.envrc'
        version plain 'mkdir sub; echo free | tee README sub/.envrc'
        version inert 'mkdir .vscode; echo {} >.vscode/extensions.json'
        version remote 'echo remote >.envrc'
        git update-ref refs/remotes/origin/x remote; git branch -qD remote
        version tagged 'echo tagged >.envrc'; git tag v1 tagged; git branch -qD tagged
        echo ours >.envrc; commit; echo one >.envrc; commit
        echo staged >.envrc; git add .envrc; echo stashed >.envrc; git stash -q
        echo untracked >.npmrc; git stash -qu""",
    )
    far, ours = repo.git("rev-parse", "--short=12", "far^"), repo.git("rev-parse", "@^")
    assert offers(repo) == {
        (".envrc", TWO): ["two"],
        (".envrc", "absent"): ["gone"],
        (".envrc", named("one\n", "program")): ["mode"],
        (".envrc", named("README", "link")): ["link"],
        (".envrc", named("between\n")): [far.strip()],
        (".envrc", named("ours\n")): [ours[:12]],
        (".envrc", named("remote\n")): ["origin/x"],
        (".envrc", named("staged\n")): ["stash@{1}"],
        (".envrc", named("stashed\n")): ["stash@{1}"],
        (".npmrc", named("untracked\n")): ["stash@{0}"],
    }
    assert offers(repo, "v1", "gone") == {
        (".envrc", named("tagged\n")): ["v1"],
        (".envrc", "absent"): ["gone"],
    }
    assert offers(repo, "far") == {}
    assert list(offers(repo, "main..far")) == [(".envrc", named("between\n"))]
    (repo.workspace / "sub").mkdir()
    below = offers(repo, "plain", cwd=repo.workspace / "sub")
    assert below == {("sub/.envrc", named("free\n")): ["plain"]}


def test_each_of_many_versions_is_offered_once_with_its_own_difference(repo):
    script = """mkdir .vscode; for n in {1..70}; do echo old $n >.vscode/$n; done
        echo '.envrc eol=crlf' >.gitattributes; commit
        version many 'sed -i s/old/new/ .vscode/*'
        blob=$(printf 'two\\r\\n' | git hash-object -w --stdin)
        git update-index --cacheinfo 100644,$blob,.envrc
        git branch same $(git commit-tree -m same $(git write-tree)); git reset -q"""
    host(repo, script)
    found = json.loads(trust(repo, "--json", "--yes", "many", "same", "two").stdout)
    shown = [(os.path.basename(v["path"]), v["diff"][1:]) for v in found["versions"]]
    assert all((str(n), [f"-old {n}", f"+new {n}"]) in shown for n in range(1, 71))
    versions = [v["version"] for v in found["versions"]]
    assert versions.count(named("two\r\n")) == 1


def test_it_works_in_every_kind_of_repository(repo):
    host(
        repo,
        """git clone -q --no-checkout . ../clone; git worktree add -qd ../linked
        git init -q ../unborn; git -C ../unborn fetch -q "$PWD" two:two
        git init -q --object-format=sha256 ../wide; git init -q ../empty
        git init -q ../outer; cd ../outer
        git -c protocol.file.allow=always submodule -q add ../project inner
        cd ../wide; commit; version two 'echo two >.envrc'
        mkdir -p ../linked/.vscode""",
    )
    expected = dict.fromkeys(["linked", "unborn", "wide", "outer/inner"], {TWO})
    expected |= {"clone": {ONE, TWO}, "empty": set(), "outer": set()}
    for name in "linked/.vscode", "project/.git/hooks":
        assert list(offers(repo, cwd=repo.home / name)) == [(".envrc", TWO)]
    for name, versions in expected.items():
        found = offers(repo, "--yes", cwd=repo.home / name)
        assert {version for _, version in found} == versions, name
        assert not versions or recorded(repo, repo.home / name / ".envrc") >= versions


@pytest.mark.parametrize(
    "setting",
    ["git config core.autocrlf true", "echo '.envrc eol=crlf' >.git/info/attributes"],
)
def test_a_version_has_the_line_ends_of_a_checkout(repo, setting):
    host(repo, setting)
    found = offers(repo, "two")
    repo.git("switch", "-q", "two")
    assert (repo.workspace / ".envrc").read_bytes() == b"two\r\n"
    assert list(found) == [(".envrc", named("two\r\n"))]


def test_odd_names_and_bytes_stay_text_and_large_files_are_only_named(repo):
    host(
        repo,
        r"""version $'odd\xc2\x9b\xe2\x80\xae' "mkdir .vscode
            printf 'a\033[2J\rb\n' >.vscode/$'new\nline\033'
            printf 'dumped\0' >.vscode/binary
            yes dumped | head -c 300000 >.vscode/large
            head -c 17000000 /dev/zero >.vscode/huge; echo last >.vscode/last" """,
    )
    result = trust(repo, "--yes")
    assert result.returncode == 1
    for text in result.stdout, trust(repo, "--json").stdout:
        assert text.isascii() and re.sub("[\n\t]", "", text).isprintable()
    for part in r"+a\033[2J\015b", r"new\012line\033", r"odd\302\233", "+last":
        assert part in result.stdout
    assert result.stdout.count("NOT SHOWN") == 2 and "dumped" not in result.stdout
    assert list(offers(repo)) == [(".vscode/huge", None)]
    assert named("dumped\0") in recorded(repo, repo.workspace / ".vscode/binary")


def test_no_tree_or_link_leads_to_a_record_for_another_path(repo):
    write(repo.home / "other/tasks.json", "other")
    host(
        repo,
        r"""tree() { printf "$@" | git mktree; }
        blob=$(echo odd | git hash-object -w --stdin)
        inner=$(tree "100644 blob $blob\t%s\n" .envrc config tasks.json)
        odd=$(tree "040000 tree $inner\t%s\n" .. . .git .GIT)
        top=$( (git ls-tree $odd; printf "040000 tree $inner\t.zed\n") | git mktree)
        git branch odd $(git commit-tree -m odd $top); ln -s ../other .zed""",
    )
    trust(repo, "--yes").output
    files = (store(repo) / "versions").iterdir()
    paths = {file.read_text().splitlines()[0] for file in files}
    names = ".envrc", ".zed/.envrc", ".zed/config", ".zed/tasks.json"
    assert paths == {str(repo.workspace / name) for name in names}
    assert named("other") not in recorded(repo, repo.workspace / ".zed/tasks.json")


def test_a_replacement_does_not_change_what_is_shown(repo):
    host(repo, "git replace two:.envrc $(echo other | git hash-object -w --stdin)")
    assert repo.git("show", "two:.envrc") == "other\n"
    assert list(offers(repo)) == [(".envrc", TWO)]


GITS = [path for path in os.environ.get("CAGE_TEST_GITS", "").split(":") if path]
CONTROLS = {
    "core.fsmonitor": "git status",
    "core.pager": "script -qec 'git log -1' /dev/null",
    "diff.external": "git diff main two",
    "diff.x.textconv": "git show two",
    "filter.x.smudge": "git cat-file --filters two:.envrc",
    "filter.x.clean": "git hash-object .envrc",
    "gpg.program": "git log -1 signed",
    "remote.origin.uploadpack": "git cat-file -p lacking:.npmrc",
    "core.sshCommand": "git cat-file -p lacking:.npmrc",
    "hook": "git update-ref refs/tags/x HEAD",
}


@pytest.mark.parametrize("folder", ["/usr/bin", *GITS])
def test_the_repositorys_settings_run_nothing(repo, folder):
    log = write(repo.outside / "log")
    env = {"PATH": f"{folder}:/usr/bin:/bin"}
    host(
        repo,
        r"""version lacking 'echo lacking >.npmrc'; echo x >.envrc; git stash -q
        blob=$(git rev-parse lacking:.npmrc); rm -f .git/objects/${blob::2}/${blob:2}
        git branch signed $(git cat-file commit two |
            sed '/^committer/a gpgsig -----BEGIN PGP SIGNATURE-----\n x' |
            git hash-object -wt commit --stdin)
        echo '* diff=x filter=x' >.git/info/attributes
        git config log.showSignature true; git config protocol.allow always
        git config remote.origin.url "$PWD"; git config remote.origin.promisor true
        git config remote.far.url far.invalid:x; git config remote.far.promisor true""",
    )
    for key in CONTROLS:
        script = f"#!/bin/sh\necho {key} >>{log}\n"
        program = write(repo.outside / key, script, 0o755)
        if key == "hook":
            shutil.copy(program, repo.workspace / ".git/hooks/reference-transaction")
        else:
            repo.git("config", key, program)
    for words in [], ["main..signed", "lacking"]:
        found = offers(repo, *words, env=env)
        assert {(".envrc", TWO), (".npmrc", None)} <= set(found)
    assert trust(repo, ":.envrc", env=env).returncode == 0
    assert log.read_text() == ""
    repo.bare("sh", "-c", "; ".join(CONTROLS.values()), env=env)
    assert set(log.read_text().split()) == set(CONTROLS)


def test_git_is_not_taken_from_the_project(repo):
    log = write(repo.outside / "log")
    script = f'#!/bin/sh\necho ran >>{log}\nexec /usr/bin/git "$@"\n'
    for folder in repo.workspace, repo.workspace / "bin", repo.outside / "bin":
        write(folder / "git", script, 0o755)
    (repo.outside / "link").symlink_to(repo.workspace / "bin")
    (repo.workspace / "out").symlink_to(repo.outside / "bin")
    host(repo, "git clone -q . nested")
    inside = f":.:bin:{repo.workspace}/bin:{repo.outside}/link:{repo.workspace}/out"
    for cwd in repo.workspace, repo.workspace / "nested":
        assert offers(repo, env={"PATH": inside, "GIT_DIR": "/missing"}, cwd=cwd)
    assert log.read_text() == ""
    assert offers(repo, env={"PATH": repo.outside / "bin"}) and log.read_text()


def test_bad_input_is_an_error(repo):
    for word in f"--output={repo.outside}/made", "--all", "missing", "":
        result = trust(repo, "--", word)
        assert result.returncode == 2 and word in result.stderr
    assert not (repo.outside / "made").exists()
    assert "no git repository" in trust(repo, "main", cwd=repo.outside).stderr
    (store(repo) / "format").symlink_to("2")
    assert "later format" in trust(repo).stderr
    store(repo).chmod(0o750)
    assert "chmod 700" in trust(repo).stderr


def test_a_run_cannot_use_it(box):
    with_branch(box)
    program = box.prefix / "bin/cagectl"
    result = box.run(program, "trust", "--yes", options=["--exec", box.prefix])
    assert result.returncode == 2 and "outside the cage" in result.stderr
    assert (".envrc", TWO) in offers(box)


def test_a_store_of_format_1_is_read(plain_box):
    """The fixture is for paths that no test has, so each record is moved first."""
    box = with_branch(plain_box)
    with harness.as_root():
        records = [(f.parent.name, f.name, f.read_text()) for f in FIXTURE.glob("*/*")]
        link = os.readlink(FIXTURE / "format")
    store(box).mkdir(0o700, parents=True)
    (store(box) / "format").symlink_to(link)
    for kind, name, text in records:
        assert name == hashlib.sha256(text.split("\n")[0].encode()).hexdigest()
        text = text.replace("/project", str(box.workspace))
        digest = hashlib.sha256(text.split("\n")[0].encode()).hexdigest()
        write(store(box) / kind / digest, text)
    host(
        box,
        """version gone 'rm .envrc'; version mode 'chmod +x .envrc'
        version link 'ln -sf README .envrc'""",
    )
    found = json.loads(trust(box, "--json").stdout)
    assert found["versions"] == []
    assert found["former_tops"] == [{"path": f"{box.workspace}/old", "released": False}]


def test_a_former_top_is_released_unless_it_is_a_repository_again(plain_box):
    box = plain_box
    assert "no git repository" in trust(box).output
    tops = [box.workspace / "gone", box.workspace / "again", box.home / "elsewhere"]
    for top in tops:
        write(record(box, top, "tops"), f"{top}\n\n")
    box.git("init", "-q", "again")
    result = trust(box)
    assert result.returncode == 1 and f"{tops[0]}\n" in result.stdout
    assert all(record(box, top, "tops").exists() for top in tops)
    assert "released: 1" in trust(box, "--yes").output
    assert [record(box, top, "tops").exists() for top in tops] == [False, True, True]


def assert_refused(box, *words, **popen):
    result = box.run("git", *words, **popen)
    assert result.returncode != 0, result
    assert ".envrc" in result.stderr and "cagectl trust" in result.stderr


def test_a_switch_is_refused_until_its_version_is_trusted(box):
    path = with_branch(box).workspace / ".envrc"
    host(box, "version gone 'rm .envrc'; version mode 'chmod +x .envrc'")
    assert_refused(box, "switch", "two")
    assert trust(box).returncode == 1
    assert_refused(box, "switch", "two")
    assert path.read_text() == "one\n"
    assert box.git("status", "-sb") == "## main\n"
    trust(box, "--yes").output
    result = box.sh(
        """git switch -q two; cat .envrc; git switch -q gone; test ! -e .envrc
        git switch -q mode; test -x .envrc; git switch -q main; git status -sb"""
    )
    assert (result.output, result.stderr) == ("two\n## main\n", "")


def test_a_clone_without_a_checkout_can_be_trusted_and_checked_out(box):
    with_branch(box)
    host(box, "git clone -q --bare . sub/origin.git")
    clone = box.workspace / "sub/clone"
    run = {"cwd": clone.parent}
    box.sh("git clone -q --no-checkout origin.git clone", **run).output
    assert_refused(box, "-C", "clone", "checkout", **run)
    trust(box, "--yes", cwd=clone).output
    result = box.sh("cd clone; git checkout -q; git status -s; cat .envrc", **run)
    assert (result.output, result.stderr) == ("one\n", "")


def test_a_released_folder_is_an_ordinary_one(box):
    box.git("init", "-q", "old")
    box.sh("rm -rf old/.git").output
    assert box.call(harness.creating("old/.envrc")) in harness.DENIED
    assert "released: 1" in trust(box, "--yes").output
    assert box.call(harness.creating("old/.envrc")) == "ok"
