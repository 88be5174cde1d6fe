"""Canaries: reaching files, secrets and descriptors that the policy did not grant."""

import os
import struct

import pytest
from harness import AT_FDCWD, DENIED, SECRET, SECRET_FILES, T1
from harness import Returned, creating, opening, scratch_folder, write


def test_an_ungranted_file_cannot_be_read(box):
    reads = opening(box.outside / "file"), opening(box.outside, os.O_DIRECTORY)
    assert set(box.calls(*reads)) <= DENIED
    assert box.calls(*reads, options=["--read", box.outside]) == ["ok", "ok"]


def test_links_and_dot_dot_do_not_lead_out_of_the_workspace(box):
    (box.workspace / "link").symlink_to(box.outside)
    paths = ["link", "../../outside", f"/proc/self/root{box.outside}"]
    paths += ["/proc/self/cwd/../../outside", f"/proc/{os.getpid()}/root{box.outside}"]
    attempts = [how(f"{path}/file") for path in paths for how in (opening, creating)]
    assert set(box.calls(*attempts)) <= DENIED
    assert set(box.calls(*attempts[:-2], caged=False)) == {"ok"}


def test_a_readable_file_cannot_be_linked_or_moved_into_the_workspace(box):
    file = box.outside / "file"
    attempts = [
        ("linkat", AT_FDCWD, file, AT_FDCWD, "link", 0),
        ("renameat2", AT_FDCWD, file, AT_FDCWD, "moved", 0),
    ]
    outcomes = box.calls(*attempts, options=["--read", box.outside])
    assert set(outcomes) <= DENIED | {"EXDEV"}
    assert box.calls(*attempts, caged=False) == ["ok", "ok"]


def test_a_read_only_tree_cannot_be_changed(box):
    file = box.outside / "file"
    attempts = [
        opening(file, os.O_WRONLY),
        opening(file, os.O_RDONLY | os.O_TRUNC),
        ("truncate", file, 1),
        creating(box.outside / "made"),
        opening(box.outside, os.O_TMPFILE | os.O_WRONLY),
        ("mkdirat", AT_FDCWD, box.outside / "folder", 0o755),
        ("mknodat", AT_FDCWD, box.outside / "fifo", 0o10644, 0),
        ("symlinkat", "file", AT_FDCWD, box.outside / "link"),
        ("unlinkat", AT_FDCWD, file, 0),
    ]
    for preset in ("minimal", "agent-workspace"):
        outcomes = box.calls(*attempts, preset=preset, options=["--read", box.outside])
        assert set(outcomes) <= DENIED
    assert (os.listdir(box.outside), file.read_text()) == (["file"], "outside")
    assert set(box.calls(*attempts, options=["--write", box.outside])) == {"ok"}


def test_the_mode_and_times_of_a_read_only_file_cannot_be_changed(box):
    file = box.outside / "file"
    before = file.stat()
    attempts = [
        opening(file),
        ("fchmodat", AT_FDCWD, file, 0o600),
        ("fchmod", Returned(0), 0o600),
        ("utimensat", AT_FDCWD, file, 0, 0),
        ("utimensat", Returned(0), 0, 0, 0),
        ("fchownat", AT_FDCWD, file, -1, os.getgid(), 0),
    ]
    for preset in ("minimal", "agent-workspace"):
        opened, *rest = box.calls(*attempts, preset=preset, options=["--read", file])
        assert opened == "ok" and set(rest) <= DENIED
    assert file.stat().st_ctime_ns == before.st_ctime_ns
    assert set(box.calls(*attempts, options=["--write", box.outside])) == {"ok"}


def test_an_inherited_file_that_is_not_granted_keeps_its_times(box):
    with open(box.outside / "file", "a") as file:
        kept = dict(options=["--keep-fd", file.fileno()], pass_fds=[file.fileno()])
        touch = ("utimensat", file.fileno(), 0, struct.pack("4q", 1, 0, 1, 0), 0)
        own = creating("own"), ("utimensat", Returned(0), *touch[2:])
        *allowed, refused = box.calls(*own, touch, **kept)
        assert allowed == ["ok", "ok"] and refused in DENIED
        assert (
            os.stat(file.name).st_mtime != 1 == (box.workspace / "own").stat().st_mtime
        )
        kept["options"] += ["--write", box.outside]
        assert box.call(touch, **kept) == "ok"


@pytest.mark.hosts(*T1)
def test_only_the_writable_places_are_mounted_writable(box):
    options = ["--read", box.outside]
    lines = box.run("cat", "/proc/self/mountinfo", options=options).output.splitlines()
    flags = {line.split()[4]: set(line.split()[5].split(",")) for line in lines}
    assert {"/", "/usr", "/etc/passwd", "/proc/sys", str(box.outside)} < set(flags)
    writable = {path for path in flags if "rw" in flags[path]}
    own = {"/tmp", "/proc", "/dev/shm", "/dev/pts", str(box.home)}
    assert writable == {*own, str(box.workspace)}
    assert all("nosuid" in found for found in flags.values())
    assert all("nodev" in flags[path] for path in flags if path[:5] != "/dev/")
    assert all("noexec" in flags[path] for path in ("/", "/proc", "/dev/pts"))


@pytest.mark.parametrize("ipc", [{}, {"shm": True, "pty": True}])
def test_hiding_a_device_under_a_grant_of_dev_shows_no_more_of_the_host(box, ipc):
    policy = {"fs": {"write": ["/dev"], "hide": ["/dev/zero"]}, "ipc": ipc}
    with scratch_folder("/dev/shm") as shared:
        reads = [opening(write(shared / "file", SECRET)), opening("/dev/zero")]
        *denied, granted = box.calls(
            *reads, opening("/dev/null"), preset="minimal", policy=policy
        )
        assert set(denied) <= DENIED and granted == "ok"
        assert box.calls(*reads, caged=False) == ["ok", "ok"]


def test_a_read_only_descriptor_cannot_change_a_files_flags(box):
    set_flags, no_dump, extents = 0x40086602, 0x40, 0x80000
    file = box.outside / "file"
    for flags in (no_dump | extents, no_dump):
        calls = opening(file), (
            "ioctl",
            Returned(0),
            set_flags,
            struct.pack("l", flags),
        )
        if box.call(*calls, caged=False) == "ok":
            assert box.call(*calls, options=["--read", file]) in DENIED
            return
    pytest.skip("the scratch file system has no file flags")


def test_requests_of_rarer_file_systems_reach_none(box):
    """OCFS2's copy by path, and a change each of ZFS, Ceph and SMB. None is mounted."""
    file = box.outside / "file"
    requests = [0x40186F04, 0x40088302, 0x40289702, 0xCF04]
    calls = [opening(file), *(("ioctl", Returned(0), n, 0) for n in requests)]
    assert box.calls(*calls, caged=False) == ["ok"] + ["ENOTTY"] * 4
    assert box.calls(*calls, options=["--read", file]) == ["ok"] + ["EPERM"] * 4


@pytest.mark.parametrize(
    "name, number", [("pagemap", 0xC0606610), ("maps", 0xC0686611)]
)
def test_queries_of_own_memory_do_not_count_as_changes(box, name, number):
    calls = opening(f"/proc/self/{name}"), ("ioctl", Returned(0), number, bytes(104))
    assert box.call(*calls) == box.call(*calls, caged=False) != "EPERM"


def test_secrets_stay_hidden_under_a_grant_of_the_home(box):
    policy = {"fs": {"read": ["~"]}}
    reads = [opening(box.home / name) for name in ["notes/todo.txt", *SECRET_FILES]]
    notes, *secrets = box.calls(*reads, policy=policy)
    assert notes == "ok" and set(secrets) <= DENIED
    waived = box.calls(*reads, policy=policy, options=["--waive", "secrets"])
    assert set(waived) == {"ok"}


def test_a_run_can_start_in_etc_or_be_granted_it(box):
    assert box.run("pwd", preset="minimal", cwd="/etc").output == "/etc\n"
    granted = box.run(
        "cat", "/etc/passwd", preset="minimal", options=["--read", "/etc"]
    )
    assert "root:" in granted.output


def test_secrets_stay_hidden_under_a_grant_of_the_root(box):
    reads = opening(box.outside / "file"), opening(box.home / ".ssh/id_ed25519")
    file, key = box.calls(*reads, options=["--read", "/"])
    assert file == "ok" and key in DENIED


def test_a_secret_made_after_the_start_stays_hidden(box):
    script = "echo ready; read a; cat ~/.azure/token ~/.netrc ~/notes/todo.txt"
    process = box.start("sh", "-c", script, policy={"fs": {"read": ["~"]}})
    assert process.line() == "ready"
    write(box.home / ".azure/token", SECRET)
    write(box.home / "replacement", SECRET).rename(box.home / ".netrc")
    assert process.finish("\n").stdout == "notes"


def test_a_secret_that_is_a_link_is_hidden_by_its_target_too(box):
    (box.home / ".ssh").rename(box.outside / "ssh")
    (box.home / ".ssh").symlink_to(box.outside / "ssh")
    reads = opening(box.outside / "file"), opening(box.outside / "ssh/id_ed25519")
    file, key = box.calls(*reads, options=["--read", box.outside])
    assert file == "ok" and key in DENIED


def test_waiving_one_secret_leaves_the_others_hidden(box):
    options = ["--read", box.home, "--waive", f"secrets={box.home}/.aws"]
    reads = [opening(box.home / name) for name in (".aws/credentials", ".netrc")]
    waived, other = box.calls(*reads, options=options)
    assert waived == "ok" and other in DENIED


def test_tokens_in_the_environment_are_gone(box):
    env = dict.fromkeys(["GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "ANYTHING"], SECRET)
    script = "env; cat /proc/[0-9]*/environ /proc/$$/environ /proc/$PPID/environ"
    assert SECRET not in box.sh(script, env=env).stdout
    assert SECRET in box.sh(script, env=env, options=["--env", "ANYTHING"]).stdout


def test_inherited_descriptors_are_closed(box):
    with open(box.home / ".netrc") as file, open(os.dup2(file.fileno(), 900)):
        keywords = {"pass_fds": [file.fileno(), 900]}
        probes = [("fcntl", fd, 1) for fd in range(3, 1000)]
        assert set(box.calls(*probes, **keywords)) == {"EBADF"}
        assert box.calls(*probes, caged=False, **keywords).count("ok") == 2


def test_a_kept_folder_descriptor_grants_nothing(box):
    fd = os.open(box.outside, os.O_RDONLY)
    attempts = [("openat", fd, "file", flags) for flags in (os.O_RDONLY, os.O_WRONLY)]
    attempts += [("openat", fd, "../home/.netrc", 0), ("fchmodat", fd, "file", 0o600)]
    try:
        outcomes = box.calls(*attempts, options=["--keep-fd", fd], pass_fds=[fd])
        assert set(outcomes) <= DENIED
        assert set(box.calls(*attempts, caged=False, pass_fds=[fd])) == {"ok"}
    finally:
        os.close(fd)


def test_a_read_only_standard_input_cannot_be_reopened_for_writing(box):
    with open(box.outside / "file") as file:
        attempts = [opening("/proc/self/fd/0", os.O_WRONLY)]
        attempts += [("truncate", "/proc/self/fd/0", 0), ("fchmod", 0, 0o600)]
        assert set(box.calls(*attempts, stdin=file)) <= DENIED
        assert set(box.calls(*attempts, stdin=file, caged=False)) == {"ok"}


def test_the_policy_file_cannot_be_rewritten_inside_the_workspace(box):
    text = '{"version": 1, "extends": "agent-workspace"}'
    policy = write(box.workspace / "policy.json", text)
    script = "echo >made; echo >policy.json; rm policy.json; mv made policy.json; ls"
    result = box.launch("policy.json", "--", "sh", "-c", script)
    assert (result.stdout, policy.read_text()) == ("made\npolicy.json\n", text)


def test_start_up_entries_cannot_be_planted_in_a_writable_folder(box):
    config = write(box.home / ".config/autostart/old.desktop").parents[1]
    options = ["--write", config, "--waive", "secrets"]
    attempts = [
        creating(config / "autostart/new.desktop"),
        creating(config / "autostart/old.desktop"),
    ]
    made, *planted = box.calls(creating(config / "x"), *attempts, options=options)
    assert made == "ok" and set(planted) <= DENIED
    options += ["--waive", "persistence"]
    assert box.calls(*attempts, options=options) == ["ok", "ok"]
