"""A policy that is wrong, or that the host cannot enforce, never runs its command."""

import json
import os
import re

import pytest
from harness import AT_FDCWD, DENIED, REPO, T1, T2, creating, opening, write

RUN = ["--", "echo", "ran"]
GOOD = '{\n"version": 1,\n"extends": "minimal"\n}\n'


def with_key(text):
    return '{"version": 1, "extends": "minimal",\n%s}' % text


# Each document, and a word that the message has to hold.
BAD = {
    "empty": ("", "empty"),
    "blank": (" \n", "empty"),
    "not-an-object": ("[]", "object"),
    "no-version": ('{"base": "system"}', "version"),
    "future-version": ('{"version": 2}', "version"),
    "unknown-key": (with_key('"colour": 1'), "colour"),
    "misspelt-key": (with_key('"fs": {"raed": []}'), "raed"),
    "key-in-upper-case": (with_key('"NET": "all"'), "net"),
    "duplicate-key": (with_key('"net": "none", "net": "all"'), "net"),
    "inner-duplicate": (with_key('"fs": {"hide": [], "hide": []}'), "hide"),
    "escaped-duplicate": (with_key(r'"net": "none", "\u006eet": "all"'), "net"),
    "string-for-list": (with_key('"fs": {"read": "/usr"}'), "fs.read"),
    "string-for-boolean": (with_key('"fs": {"tmp": "true"}'), "fs.tmp"),
    "null": (with_key('"net": null'), "net"),
    "unknown-value": (with_key('"net": "some"'), "net"),
    "negative-limit": (with_key('"limits": {"nofile": -1}'), "nofile"),
    "fractional-limit": (with_key('"limits": {"nofile": 9.5}'), "nofile"),
    "escaped-nul": (with_key(r'"fs": {"read": ["/usr\u0000/x"]}'), "u0000"),
    "raw-nul": (GOOD + "\0{}", "line"),
    "trailing-text": (GOOD + "{}", "after"),
    "line-comment": (with_key('// why\n"net": "none"'), "comment"),
    "block-comment": ("/* why */" + GOOD, "comment"),
    "trailing-comma": (with_key('"net": "none",'), "comma"),
    "cut-short": (GOOD[:-3], "line"),
    "unknown-preset": ('{"version": 1, "extends": "maximal"}', "maximal"),
    "unknown-class": (with_key('"waive": [{"class": "all-of-it"}]'), "all-of-it"),
    "unknown-acceptance": (with_key('"accept": ["whatever"]'), "whatever"),
    "too-large": (with_key('"description": "%s"' % ("x" * 2**20)), "mib"),
    "too-deep": (with_key('"fs": ' + "[" * 5000 + "]" * 5000), "16"),
    "too-many-rules": (
        with_key('"fs": ' + json.dumps({"read": [f"/{n}" for n in range(10_001)]})),
        "rules",
    ),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_policy_is_refused_with_its_cause(plain_box, name):
    text, cause = BAD[name]
    result = plain_box.launch(write(plain_box.root / "p.json", text), *RUN)
    message = result.refusal("bad-policy")["message"]
    assert "p.json" in message and cause in message.lower()
    assert cause in result.stderr.lower()


@pytest.mark.parametrize("path", ["absent.json", "/usr", "/dev/zero"])
def test_a_policy_that_cannot_be_read_is_named(plain_box, path):
    result = plain_box.launch(path, *RUN)
    assert (result.returncode, result.stdout) == (125, "")
    assert path in result.stderr


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + GOOD,
        GOOD.replace("\n", "\r\n"),
        GOOD.strip(),
        with_key('"$schema": "x", "description": "é"'),
    ],
    ids=["bom", "crlf", "no-final-newline", "ignored-keys"],
)
def test_the_way_a_policy_was_saved_changes_nothing(plain_box, text):
    def digest(text):
        result = plain_box.launch(write(plain_box.root / "p.json", text), *RUN)
        assert result.output == "ran\n"
        return result.caged["policy_digest"]

    assert digest(text) == digest(GOOD)


def test_control_characters_in_an_error_do_not_reach_the_terminal(plain_box):
    result = plain_box.attempt("true", options=["--read", "/no/\x1b[2J\udcff"])
    result.refusal("missing-path")
    assert "\x1b" not in result.stderr


def test_a_missing_path_is_an_error_unless_optional(box):
    result = box.attempt("echo", "ran", policy={"fs": {"read": ["/no/such"]}})
    assert "/no/such" in result.refusal("missing-path")["message"]
    policy = {"fs": {"read": [{"path": "/no/such", "optional": True}]}}
    assert box.run("echo", "ran", policy=policy).output == "ran\n"


def test_an_unbound_slot_is_an_error(plain_box):
    result = plain_box.attempt("echo", "ran", policy={"fs": {"write": ["${out}"]}})
    assert "--grant out" in result.refusal("unbound-slot")["message"]


@pytest.mark.parametrize("place", ["/", "..", "../.."], ids=["root", "home", "above"])
def test_the_workspace_never_defaults_to_a_home_or_above(plain_box, place):
    result = plain_box.attempt("echo", "ran", cwd=plain_box.workspace / place)
    assert "workspace" in result.refusal("unbound-slot")["message"]


def test_a_rule_inside_a_hard_deny_class_names_the_waiver(box):
    result = box.attempt("echo", "ran", policy={"fs": {"read": ["~/.ssh"]}})
    message = result.refusal("hard-deny")["message"]
    assert "secrets" in message and "waive" in message


@pytest.mark.hosts(*T2)
def test_a_refusal_lists_every_gap(box):
    write(box.workspace / "one")
    write(box.workspace / "two")
    policy = {"fs": {"hide": ["one", "two", {"glob": "*.pem"}]}}
    result = box.attempt("echo", "ran", policy=policy, options=["--no-notify"])
    gaps = result.refusal("gaps")["gaps"]
    assert all(gap["id"] and gap["remedy"] and "accept" in gap for gap in gaps)
    for name in ("/one", "/two", "*.pem"):
        assert any(name in gap["subject"] for gap in gaps) and name in result.stderr


@pytest.mark.hosts(*T2)
def test_an_accepted_relaxation_runs_and_is_recorded(box):
    policy = {"fs": {"hide": [write(box.workspace / "key").name]}}
    policy["accept"] = ["drop-protect", "signals-same-user"]
    options = ["--no-notify"]
    (gap,) = box.attempt("true", policy=policy, options=options).refusal("gaps")["gaps"]
    assert gap["accept"] == "drop-hide"
    options += ["--accept", "drop-hide"]
    line = box.run("true", policy=policy, options=options).caged
    assert "drop-hide" in str(line["relaxations"])
    assert line["enforced_as_written"] is False


def test_protection_without_a_guard_is_a_gap(box):
    gaps = box.attempt("echo", "ran", options=["--no-notify"]).refusal("gaps")["gaps"]
    remedy = {"t1": "start-snapshot", "t2": "drop-protect"}[box.tier]
    assert remedy in [gap["accept"] for gap in gaps]


@pytest.mark.hosts("t1")
def test_start_snapshot_protects_what_exists_at_start(box):
    box.make_repository()
    write(box.workspace / "Makefile", "all:\n")
    keywords = {
        "options": ["--no-notify", "--accept", "start-snapshot"],
        "policy": {"fs": {"protect": ["Makefile"]}, "accept": ["signals-same-user"]},
    }
    made, *refused = box.calls(
        creating("made"),
        creating("Makefile"),
        creating(".git/config"),
        creating(".git/hooks/pre-commit"),
        ("unlinkat", AT_FDCWD, "Makefile", 0),
        ("renameat2", AT_FDCWD, ".git", AT_FDCWD, "moved", 0),
        **keywords,
    )
    assert made == "ok" and set(refused) <= DENIED | {"EBUSY"}
    result = box.sh("git add -A; git commit -qm Second", **keywords)
    assert result.output == ""
    assert "start-snapshot" in str(result.caged["approximations"])


@pytest.mark.hosts(*T1)
def test_without_a_guard_hiding_inside_a_writable_tree_needs_start_snapshot(box):
    write(box.workspace / "key", "private")
    policy = {"fs": {"hide": ["key"]}, "accept": ["drop-protect", "signals-same-user"]}
    keywords = {"policy": policy, "options": ["--no-notify"]}
    (gap,) = box.attempt("true", **keywords).refusal("gaps")["gaps"]
    assert gap["accept"] == "start-snapshot"
    policy["accept"].append("start-snapshot")
    assert set(box.calls(opening("key"), creating("key"), **keywords)) <= DENIED
    assert box.call(opening("key")) == "ok"


def test_without_a_guard_a_credential_with_a_second_name_refuses_the_launch(box):
    keywords = {"preset": "minimal", "options": ["--no-notify", "--read", "."]}
    assert box.run("true", **keywords).output == ""
    os.link(box.home / ".netrc", box.workspace / "innocent")
    result = box.attempt("cat", "innocent", **keywords)
    assert ".netrc" in result.refusal("hard-link")["message"]


@pytest.mark.parametrize("name", sorted(p.name for p in REPO.glob("policies/*.json")))
def test_an_installed_example_is_a_valid_policy(plain_box, name):
    path = plain_box.prefix / "share/cage-exec/policies" / name
    assert json.loads(path.read_text())["description"]
    slots = set(re.findall(r"\$\{(\w+)\}", path.read_text())) - {"workspace"}
    grants = [w for slot in slots for w in ("--grant", f"{slot}={plain_box.outside}")]
    result = plain_box.launch(*grants, path, *RUN)
    if result.returncode:  # An example may ask for more than this host can enforce.
        result.refusal("gaps")
    else:
        assert result.output == "ran\n"
