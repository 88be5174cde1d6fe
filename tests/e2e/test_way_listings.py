"""A folder that only leads to grants can be listed, and shows nothing but that way.

T1 has this from its mounts, and so is the reference for what the warden does on T2.
"""

import os

import pytest
from harness import write

PRESETS = ["agent-workspace", "agent-readonly"]  # with a private home, and without
each_preset = pytest.mark.parametrize("preset", PRESETS)
# As Bun does before it runs a script, and whoever must follow no link.
DESCEND = """if True:
    import os
    folder = os.open("/", os.O_DIRECTORY)
    for name in os.getcwd().split("/")[1:]:
        assert {e.name: e.is_dir() for e in os.scandir(folder)}[name]
        folder = os.open(name, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
    print(os.read(os.open("file", os.O_RDONLY, dir_fd=folder), 9).decode())
"""
CAREFUL_CLEANER = """if True:
    import contextlib, os, sys
    def empty(parent, name):
        with contextlib.suppress(OSError):
            place = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=parent)
            os.chmod(f"/proc/self/fd/{place}", 0o700)
        with contextlib.suppress(OSError):
            folder = os.open(".", os.O_RDONLY, dir_fd=place)
            for entry in os.listdir(folder):
                empty(folder, entry)
        for remove in os.unlink, os.rmdir:
            with contextlib.suppress(OSError):
                remove(name, dir_fd=parent)
    top = os.open(sys.argv[1], os.O_RDONLY)
    for name in os.listdir(top):
        empty(top, name)
"""


@pytest.fixture
def granted(box):
    """The options that grant two of the three names in `box.outside`."""
    for name in "file", "folder/file", "withheld":
        write(box.outside / name, name)
    return ["--read", box.outside / "file", "--read", box.outside / "folder"]


@each_preset
def test_a_program_opens_each_folder_above_its_own(box, preset):
    write(box.workspace / "file", "reached")
    assert box.python(DESCEND, preset=preset).output == "reached\n"


@each_preset
def test_only_what_leads_to_a_grant_is_listed(box, granted, preset):
    script = "cd $1; ls -AF; grep -r . . | sort; find $1 -type f -printf '%P\\n' | sort"
    assert "withheld" in box.sh(script, box.outside, caged=False).output
    result = box.sh(script, box.outside, options=granted, preset=preset)
    assert result.stderr == ""
    assert result.output.split() == [
        *["file", "folder/", "./file:file", "./folder/file:folder/file"],
        *["file", "folder/file"],
    ]


@pytest.mark.parametrize("hidden", ["file", "fi*"])
def test_a_hidden_name_is_not_listed_for_its_grant(box, granted, hidden):
    options = [*granted, "--hide", box.outside / hidden]
    assert box.run("ls", box.outside, options=options).output == "folder\n"


def test_a_hidden_folder_is_not_listed_for_a_grant_in_it(box):
    write(box.home / ".cargo/bin/tool")
    command, preset = ["ls", box.home / ".cargo"], "agent-readonly"
    assert box.run(*command, preset=preset).output == "bin\n"
    result = box.run(*command, preset=preset, options=["--hide", command[1]])
    assert result.stdout == "" and result.returncode == 2


def test_the_home_lists_no_secret(box):
    assert ".ssh" in box.run("ls", "-A", box.home, caged=False).output
    names = box.run("ls", "-A", box.home, preset="agent-readonly").output.split()
    assert box.workspace.name in names and not {".ssh", ".aws", ".netrc"} & set(names)


def test_a_granted_file_is_listed_with_its_size_and_time(box, granted):
    find = ["find", box.outside, "-maxdepth", "1", "-name", "file", "-printf", "%s %T@"]
    assert box.run(*find, options=granted).output == box.bare(*find).output


def test_the_hosts_terminals_are_not_listed(box, terminal):
    name = os.path.basename(os.ttyname(terminal.slave))
    assert name in box.bare("ls", "/dev/pts").output.split()
    assert name not in box.run("ls", "/dev/pts").stdout.split()


@each_preset
def test_a_call_from_a_listing_means_the_hosts_folder(box, granted, preset):
    script = """if True:
        import errno, os, sys
        folder = os.open(sys.argv[1], os.O_DIRECTORY)
        def outcome(call, *arguments, **keywords):
            try:
                call(*arguments, **keywords)
            except OSError as error:
                return errno.errorcode[error.errno]
        print(outcome(os.open, "withheld", os.O_RDONLY, dir_fd=folder))
        print(outcome(os.open, "file", os.O_WRONLY, dir_fd=folder))
        print(outcome(os.mkdir, "new", dir_fd=folder))
        print(outcome(os.unlink, "file", dir_fd=folder))
        print(outcome(os.fchmod, folder, 0o777))
        os.fchdir(folder)
        for link in f"fd/{folder}", "cwd":
            assert os.readlink(f"/proc/self/{link}") == sys.argv[1]
        print(os.getcwd(), os.path.getsize("file"), open("../outside/file").read())
    """
    before = box.outside.stat().st_mode
    result = box.python(script, box.outside, options=granted, preset=preset)
    output = result.output.replace("EROFS", "EACCES").split()
    assert output == ["ENOENT", *["EACCES"] * 4, str(box.outside), "4", "file"]
    assert sorted(os.listdir(box.outside)) == ["file", "folder", "withheld"]
    assert box.outside.stat().st_mode == before
    # Uncaged, the five calls succeed. The rest then fails, as the file is gone.
    control = box.python(script, box.outside, caged=False)
    assert control.stdout.split()[:5] == ["None"] * 5


@pytest.mark.parametrize(
    "cleaner",
    [
        "find /dev/shm /tmp -mindepth 1 -delete",
        "rm -rf /dev/shm/* /dev/shm/.[a-z]* /dev/shm/.[a-z]*/*",
        'for d in /dev/shm/.[a-z]* /dev/shm/d; do (cd $d && rm -rf "./$1"); done',
        "cd /dev/shm; chmod -R u+rwx .[a-z]*; rm -rf {d,.cage-listings{,/root}}/$1",
        'python3 -c "$2" /dev/shm',
    ],
)
def test_emptying_the_scratch_space_does_not_reach_the_workspace(box, cleaner):
    kept = write(box.workspace / "file", "kept")
    script = f"""ls / ${{PWD%/*/*}} >/dev/null; mkdir -p /dev/shm/d/$1
        ({cleaner}) || :; test ! -e /dev/shm/d/$1"""
    assert box.sh(script, box.workspace, CAREFUL_CLEANER).returncode == 0
    assert kept.read_text() == "kept"


def test_an_inner_run_does_not_list_the_outers_way(box, granted):
    inner = [box.prefix / "bin/cage-exec", "--preset", "agent-workspace", *granted[:2]]
    options = [*granted, "--exec", box.prefix]
    assert box.run("ls", box.outside, options=options).output == "file\nfolder\n"
    result = box.run(*inner, "--", "ls", box.outside, options=options)
    assert result.stdout == "" and result.stderr.startswith("ls: cannot open")
