"""Installing, uninstalling and the set-up scripts."""

import shutil

from harness import REPO, as_root, make, write


def files_under(folder):
    return {str(p.relative_to(folder)) for p in folder.rglob("*") if not p.is_dir()}


def test_install_honours_destdir_and_uninstall_removes_only_its_own(plain_box):
    stage = plain_box.outside / "a stage"
    write(stage / "opt/cage/bin/other")
    make("install", f"DESTDIR={stage}", "PREFIX=/opt/cage")
    assert files_under(stage / "opt/cage") >= {
        "bin/cage-exec",
        "bin/cage-exec-session",
        "share/man/man1/cage-exec.1",
        "share/man/man1/cage-exec-session.1",
        "share/man/man5/cage-policy.5",
    }
    make("uninstall", f"DESTDIR={stage}", "PREFIX=/opt/cage")
    assert files_under(stage) == {"opt/cage/bin/other"}


def test_a_launcher_copied_by_itself_works(plain_box):
    copy = shutil.copy(plain_box.prefix / "bin/cage-exec", plain_box.outside)
    result = plain_box.bare(copy, "--preset", "agent-workspace", "--", "echo", "ran")
    assert result.output == "ran\n"


def script(box, name):
    """A copy of one of the checkout's scripts, which the user may be unable to read."""
    with as_root():
        text = (REPO / "tools" / name).read_text()
    return write(box.outside / name, text, 0o755)


def test_the_demonstration_shows_an_allowed_and_a_denied_command(plain_box):
    launcher = plain_box.prefix / "bin/cage-exec"
    output = plain_box.bare(script(plain_box, "demo.sh"), launcher).output
    assert "allowed" in output and "denied" in output


def fake_system(box):
    """A PATH on which libmd is missing, and apt-get only logs its arguments."""
    log = box.outside / "apt.log"
    write(box.outside / "apt-get", f'#!/bin/sh\necho "$@" >>{log}\n', 0o755)
    write(box.outside / "sudo", '#!/bin/sh\nexec "$@"\n', 0o755)
    write(box.outside / "pkg-config", '#!/bin/sh\n[ "$2" != libmd ]\n', 0o755)
    return log, {"PATH": f"{box.outside}:{box.env['PATH']}"}


def test_the_dependency_check_names_what_is_missing_and_installs_nothing(plain_box):
    log, env = fake_system(plain_box)
    result = plain_box.bare(script(plain_box, "deps.sh"), "check", env=env)
    assert result.returncode == 1 and "libmd-dev" in result.stderr
    assert not log.exists()


def test_only_missing_packages_are_installed(plain_box):
    log, env = fake_system(plain_box)
    assert plain_box.bare(script(plain_box, "deps.sh"), "install", env=env).output
    assert log.read_text().endswith(" install libmd-dev\n")
