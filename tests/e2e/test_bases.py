"""What a run finds of the system: its user's name, links and folders' modes."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import isolate
import pytest
from harness import as_root, write


@pytest.fixture
def directory_user(box, mocks, monkeypatch):
    """Moves the user from /etc/passwd to systemd's userdb."""
    (box.root / "layers").mkdir()
    if not mocks.own_etc(box.root / "layers"):
        pytest.skip("needs an overlay on /etc")
    tester = isolate.unprivileged_user()
    monkeypatch.setattr(isolate, "unprivileged_user", lambda: tester)
    uid, gid = tester.pw_uid, tester.pw_gid
    user = {"userName": "ada", "uid": uid, "gid": gid, "homeDirectory": str(box.home)}
    records = {
        ("ada", uid, "user"): user,
        ("ada", gid, "group"): {"groupName": "ada", "gid": gid},
        ("eve", uid + 1, "user"): {"userName": "eve", "uid": uid + 1, "gid": gid},
    }
    with as_root():
        for path, entry in isolate.ENTRIES.items():
            write(Path(path), Path(path).read_text().replace(entry, "").rstrip("\n"))
        write(
            Path("/etc/nsswitch.conf"), "passwd: files systemd\ngroup: files systemd\n"
        )
        for (name, id, kind), record in records.items():
            file = write(Path(f"/etc/userdb/{name}.{kind}"), json.dumps(record))
            file.with_name(f"{id}.{kind}").symlink_to(file.name)
    if box.bare("id", "-un").stdout != "ada\n":
        pytest.skip("needs libnss-systemd")


@pytest.mark.root
@pytest.mark.isolated
def test_a_user_of_a_directory_service_has_a_name(box, directory_user):
    script = "whoami; id -gn; echo ~ada; id -un 0; id -u eve || echo unknown"
    *known, other = box.sh(script, caged=False).output.split()
    assert known == ["ada", "ada", str(box.home), "root"] and other.isdigit()
    assert box.sh(script).output.split() == [*known, "unknown"]
    assert box.run("whoami", preset="minimal").output == "ada\n"
    assert box.sh("echo >>/etc/passwd").returncode == 1
    assert box.run("cat", "/etc/passwd", options=["--hide", "/etc/passwd"]).stdout == ""
    inside = [box.prefix / "bin/cage-exec", "--preset", "build"]
    keywords = {"options": ["--exec", box.prefix]}
    assert box.run(*inside, "--", "whoami", **keywords).output == "ada\n"
    hiding = [*inside, "--hide", "/etc/passwd", "--"]
    assert (
        box.sh('"$@" cat /etc/passwd || echo $?', *hiding, **keywords).output == "1\n"
    )


@pytest.mark.root
@pytest.mark.isolated
def test_a_link_in_the_root_leads_to_granted_files(box):
    """As where /home is a link to /var/home. The root is a copy with two more links."""
    write(box.workspace / "file", "granted\n")
    new_root = f"""
        cd {box.root}; mkdir root; mount -t tmpfs -o mode=755 tmpfs root; cd root
        for name in /*; do
            if [ -L $name ]; then cp -P $name .
            elif [ -d $name ]; then mkdir .$name; mount --rbind $name .$name; fi
        done
        ln -s {box.home} people; ln -s {box.outside} other
        pivot_root . .; umount -l .; cd {box.workspace}
        exec setpriv --reuid {os.getuid()} --regid {os.getgid()} --clear-groups "$@"
    """
    before = [shutil.which("unshare"), "-m", "sh", "-ec", new_root, "sh"]
    script = "cat /people/project/file; realpath /people/project; ls -d /other"
    with as_root():
        path = {"PATH": box.env["PATH"] + ":/usr/sbin:/sbin"}
        result = box.sh(script, before=before, env=path, stdin=subprocess.DEVNULL)
    assert result.stdout == f"granted\n{box.workspace}\n"
    assert "No such file" in result.stderr


def test_folders_on_the_way_have_their_real_modes(box):
    modes = {box.outside: 0o710, box.outside / "a": 0o700, box.outside / "a/b": 0o1775}
    file = write(box.outside / "a/b/file")
    for folder, mode in modes.items():
        folder.chmod(mode)
    result = box.run("stat", "-c", "%a", *modes, options=["--read", file])
    assert result.output.split() == ["710", "700", "1775"]


def test_a_ca_variable_cannot_be_turned_to_another_file(box):
    """Its file is refused now, but the next launch would grant the new one."""
    ends = {"SSL_CERT_FILE": "missing", "CURL_CA_BUNDLE": "no-certificate"}
    write(box.outside / "no-certificate", "text")
    for name, end in {**ends, "unnamed": "missing"}.items():
        (box.workspace / name).symlink_to(box.outside / end)
    script = "for name; do ln -sf other $name 2>/dev/null && echo $name; done; :"
    env = {name: box.workspace / name for name in ends}
    result = box.sh(script, "unnamed", *ends, env=env, preset="build")
    assert result.output == "unnamed\n"


def test_version_1_reads_the_settings_that_change_what_programs_do(box):
    names = "/etc/host.conf", "/etc/timezone", "/etc/perl/Net/libnet.cfg"
    present = [name for name in names if os.path.exists(name)]
    script = 'cat /etc/passwd "$@"'
    control = box.sh(script, *present, caged=False).output
    assert box.sh(script, *present, preset="build@1").output == control


def test_dpkg_knows_its_packages_and_its_vendor(box):
    if not shutil.which("dpkg-vendor"):
        pytest.skip("needs dpkg-dev")
    script = "dpkg-query -W bash; dpkg -S /usr/bin/env; dpkg-vendor --query vendor"
    assert box.sh(script).output == box.sh(script, caged=False).output


def test_dpkgs_locks_are_not_granted(box):
    """A run as root could open one, and hold it."""
    calls = [("access", f"/var/lib/dpkg/{n}", os.F_OK) for n in ("status", "lock")]
    if box.calls(*calls, caged=False) != ["ok", "ok"]:
        pytest.skip("needs dpkg")
    assert box.calls(*calls) == ["ok", "ENOENT"]
