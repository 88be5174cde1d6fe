"""cagectl probe, presets, check, lower, explain and diff."""

import json
import shlex
import shutil

import pytest
from ctl import answer, ctl, saved
from harness import DENIED, REPO, SECRET, as_root, opening, write

MINIMAL = ("--preset", "minimal")


def explained(box, policy, op, target, allowed):
    found = answer(box, "explain", *policy, op, target, status=0 if allowed else 1)
    assert found["allowed"] == allowed
    return found


def options_of(explanation):
    return [w for c in explanation["changes"] for w in shlex.split(c["option"])]


def test_probe_names_the_tier_that_a_launch_takes(box):
    found, launch = answer(box, "probe"), box.run("true").caged
    for key in ("tier", "landlock_abi", "kernel"):
        assert found[key] == launch[key]
    advised = any(line.startswith("namespaces:") for line in found["advice"])
    assert advised == (box.tier == "t2")


def test_probe_says_no_without_landlock(plain_box):
    assert answer(plain_box, "probe", "--landlock-abi", 0, status=1)["tier"] is None


def test_a_printed_preset_is_the_same_policy(plain_box):
    agent = write(plain_box.home / ".gnupg-caged/S.gpg-agent")
    grant = ["--grant", f"ssh_agent={agent}"]
    for preset in answer(plain_box, "presets")["presets"]:
        name = "{name}@{version}".format(**preset)
        file = saved(plain_box, **answer(plain_box, "presets", name))
        digest = answer(plain_box, "check", *grant, file)["policy_digest"]
        assert digest == preset["policy_digest"]


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["nothing"],
        ["presets", "nothing"],
        ["check"],
        ["check", "missing.json"],
        ["explain", *MINIMAL, "read"],
        ["explain", *MINIMAL, "eat", "/usr"],
        ["explain", *MINIMAL, "connect", "example.com"],
        ["diff", "preset:minimal"],
        ["suggest", *MINIMAL, "missing.jsonl"],
    ],
    ids=" ".join,
)
def test_bad_input_exits_2_with_a_message(plain_box, words):
    result = ctl(plain_box, *words)
    assert (result.returncode, result.stdout) == (2, "") and result.stderr
    assert answer(plain_box, *words, status=2)["error"]["message"]


def test_colour_is_for_terminals_and_a_target_stays_text(plain_box, terminal):
    words = ["explain", *MINIMAL, "read", "/a\x1b[2J"]
    assert "\x1b" not in ctl(plain_box, *words).stdout
    ctl(plain_box, *words, stdout=terminal.slave)
    terminal.expect("\x1b\\[31mdenied: read /a\\\\033")


def test_check_lists_the_gaps_and_the_accepts_that_let_it_run(box):
    policy = {"fs": {"hide": [".env"], "protect": [{"glob": "*.lock"}]}}
    file = saved(box, extends="agent-workspace", accept=["no-loopback"], **policy)
    assert answer(box, "check", file)["enforced_as_written"]
    bare = ["--no-notify"]
    found = answer(box, "check", *bare, file, status=1)
    assert (
        found["gaps"] == box.launch(*bare, file, "--", "true").refusal("gaps")["gaps"]
    )
    hiding = "start-snapshot" if box.tier == "t1" else "drop-hide"
    assert set(found["accept"]) - {"signals-same-user"} == {hiding, "drop-protect"}
    policy["accept"] = found["accept"]
    assert box.run("true", policy=policy, options=bare).returncode == 0


def test_check_says_when_no_accept_helps_and_what_is_stricter(plain_box):
    file = saved(plain_box, process={"map_exec": "granted"}, fs={"read": ["~"]})
    found = answer(plain_box, "check", "--tier", "t2", file, status=1)
    assert found["accept"] is None
    assert any("entry by entry" in line for line in found["stricter"])
    assert f"reads {plain_box.home}" in found["summary"]
    assert any("links in browsers' profiles" in line for line in found["summary"])


def test_lower_shows_grants_and_on_t1_mounts(box):
    plan = answer(box, "lower", "--preset", "agent-readonly")["plan"]
    assert {"rights": "read", "path": str(box.workspace)} in plan["grants"]
    assert bool(plan["mounts"]) == (box.tier == "t1")
    assert all(call["group"] for call in plan["calls"])


def test_lower_shows_that_a_launch_protects_the_permission_store(plain_box):
    state = plain_box.home / ".local/state"
    state.mkdir(parents=True)
    options = ["--write", state]
    rules = answer(plain_box, "lower", *MINIMAL, *options)["plan"]["rules"]
    assert ("deny", f"{state}/cage-exec") in [(r["effect"], r["path"]) for r in rules]


def test_an_unbound_workspace_names_the_preset_that_was_chosen(plain_box):
    box, words = plain_box, ["--preset", "shell", "--", "true"]
    message = box.launch(*words, cwd=box.home).refusal("unbound-slot")["message"]
    assert message.startswith("preset shell@2: ${workspace}")


@pytest.mark.parametrize("json_option", [[], ["--json"]], ids=["words", "json"])
def test_no_answer_holds_a_password_or_a_set_value(plain_box, json_option):
    net = {"allow": ["example.com"], "upstream": f"http://me:{SECRET}@proxy.example"}
    env = {"set": {"NAME": SECRET}}
    file = saved(plain_box, net=net, env=env, accept=["stay-parent"])
    for words in [
        ["check", file],
        ["lower", file],
        ["explain", file, "connect", "example.com:443"],
        ["diff", "preset:minimal", file],
        ["diff", file, "preset:minimal"],
    ]:
        result = ctl(plain_box, *json_option, *words)
        assert result.returncode < 2 and result.stdout, result
        assert SECRET not in result.stdout + result.stderr


def test_explain_names_the_rule_and_its_layer(box):
    file = saved(box, extends="agent-workspace", fs={"protect": ["Makefile"]})
    write(box.workspace / "Makefile")
    found = explained(box, [file], "write", "new", True)
    assert (found["rule"], found["layer"]) == (
        "fs.write[0]",
        "preset agent-workspace@1",
    )
    found = explained(box, [file], "write", "Makefile", False)
    assert (found["rule"], found["layer"]) == ("fs.protect[0]", str(file))
    assert [c["words"] for c in found["changes"]] == [
        f"remove fs.protect[0] from {file}"
    ]


def test_the_change_that_explain_names_allows_that_file_alone(box):
    key = box.home / ".ssh/id_ed25519"
    other = write(box.home / ".ssh/other")
    link = box.outside / "link"
    link.symlink_to(box.outside / "file")
    for target, rule in [(key, "secrets"), (link, "not-granted")]:
        found = explained(box, MINIMAL, "read", target, False)
        assert found["rule"] == rule
        assert box.call(opening(target), preset="minimal") in DENIED
        mended = {"preset": "minimal", "options": options_of(found)}
        wanted, unwanted = box.calls(opening(target), opening(other), **mended)
        assert wanted == "ok" and unwanted in DENIED


def test_explain_names_a_scripts_interpreter(box):
    interpreter = shutil.copy("/bin/sh", box.outside)
    script = write(box.workspace / "script", f"#!{interpreter}\necho ran", 0o755)
    found = explained(box, [*MINIMAL, "--exec", script], "exec", script, False)
    assert (found["path"], found["rule"]) == (interpreter, "not-granted")
    options = options_of(explained(box, MINIMAL, "exec", script, False))
    assert box.run(script, preset="minimal", options=options).output == "ran\n"


@pytest.mark.parametrize("target", ["linux", "macos"])
def test_explain_reads_the_first_line_of_a_script_of_any_size(box, target):
    if target == "macos" and box.host.options:
        pytest.skip("a Mac has no tiers")
    interpreter = shutil.copy("/bin/sh", box.outside)
    text = f"#!{interpreter}\necho ran; exit\n" + "#" * (2 << 20)
    script = write(box.workspace / "script", text, 0o755)
    policy = [*MINIMAL, "--target", target, "--exec", script]
    found = explained(box, policy, "exec", script, False)
    assert found["path"].endswith(interpreter)
    options = ["--exec", script, "--exec", interpreter]
    assert target == "macos" or options_of(found) == options[2:]
    assert box.run(script, preset="minimal", options=options).output == "ran\n"


SETTINGS = ".claude/settings.local.json"
SAVE_IN_PLACE = f"mkdir -p .claude && echo a >{SETTINGS}"
SAVE_BY_RENAME = (
    f"mkdir -p .claude && echo a >{SETTINGS}.1 && mv {SETTINGS}.1 {SETTINGS}"
)


def test_the_waiver_for_a_new_file_covers_its_missing_folder(box):
    found = explained(box, ["--preset", "agent-workspace"], "write", SETTINGS, False)
    assert options_of(found) == ["--waive", f"trust-handoff={box.workspace}/.claude"]
    assert "make it first" in found["caveat"] and not found["to_replace"]["changes"]
    assert box.sh(SAVE_IN_PLACE).returncode != 0
    assert box.sh(SAVE_BY_RENAME, options=options_of(found)).returncode == 0


def test_explain_tells_writing_in_place_from_replacing(box):
    (box.workspace / ".claude").mkdir()
    policy = ["--preset", "agent-workspace"]
    found = explained(box, policy, "write", SETTINGS, False)
    narrow, wide = options_of(found), options_of(found["to_replace"])
    assert box.sh(SAVE_IN_PLACE, options=narrow).returncode == 0
    assert box.sh(SAVE_BY_RENAME, options=narrow).returncode != 0
    assert box.sh(SAVE_BY_RENAME, options=wide).returncode == 0
    assert box.sh("echo a >.envrc", options=wide).returncode != 0
    again = explained(box, [*policy, *narrow], "write", SETTINGS, True)
    assert options_of(again["to_replace"]) == wide
    words = ctl(box, "explain", *policy, "write", SETTINGS).stdout
    assert "to allow writing it in place" in words and "to allow replacing it" in words


def test_explain_knows_whether_a_command_starts_in_a_hidden_folder(box):
    (box.workspace / "private").mkdir()
    policy = {"fs": {"hide": ["private"]}, "accept": ["start-snapshot", "drop-hide"]}
    policy["accept"] += ["drop-protect", "signals-same-user"]
    options = ["--no-notify", "--chdir", "private"]
    starts = box.attempt("true", policy=policy, options=options).returncode == 0
    assert starts == (box.tier == "t2")
    file = saved(box, extends="agent-workspace", **policy)
    explained(box, [*options, file], "read", "/usr", starts)
    explained(box, [file], "read", "/usr", True)


def test_explain_offers_no_grant_of_a_home(box):
    found = explained(box, MINIMAL, "write", "~/new", False)
    assert not found["changes"] and str(box.home) in found["no_change"]


def test_explain_names_the_waiver_for_proc_only_where_a_descendant_needs_it(box):
    found = explained(box, ["--preset", "build"], "read", "/proc/self/maps", True)
    assert found["caveat"] is None
    found = explained(box, ["--no-notify", *MINIMAL], "read", "/proc/self/maps", True)
    assert ("--waive process-access=/proc" in str(found["caveat"])) == (
        box.tier == "t2"
    )


@pytest.mark.parametrize(
    "device, op, key",
    [("/dev/ptmx", "write", "ipc.pty"), ("/dev/shm/x", "write", "ipc.shm")],
)
def test_explain_names_the_switch_for_a_device(box, device, op, key):
    assert explained(box, MINIMAL, op, device, False)["changes"][0]["key"] == key
    explained(box, ["--preset", "build"], op, device, True)


def test_explain_points_to_the_private_tmp(box):
    found = explained(box, MINIMAL, "write", "/tmp/made-by-the-run", False)
    assert found["changes"][0]["key"] == "fs.tmp"
    found = explained(box, ["--preset", "build"], "write", "/tmp/made-by-the-run", True)
    assert "the run's own" in found["reason"]


def test_explain_follows_the_list_of_hosts(plain_box):
    policy = [*MINIMAL, "--allow-host", "*.example.com:443"]
    explained(plain_box, policy, "connect", "a.example.com:443", True)
    found = explained(plain_box, policy, "connect", "example.com:443", False)
    assert options_of(found) == ["--allow-host", "example.com:443"]


def reads(*paths):
    return {"fs": {"read": list(paths)}}


def hosts(*entries, **more):
    return {"net": {"allow": list(entries), **more}}


# The second of each pair allows more, and nothing less.
LOOSER = [
    ({}, {"base": "system"}),
    ({}, {"fs": {"tmp": True}}),
    (reads("${data}/a"), reads("${data}")),
    (reads("${data}"), reads("${data}", "${other}/a")),
    (reads("${data}"), reads("${data}", "${data}/../a")),
    (reads("/"), reads("/", "/dev/null")),
    (reads("${data}"), {"fs": {"exec": ["${data}"]}}),
    ({"fs": {"read": ["${data}"], "hide": ["${other}/a"]}}, reads("${data}")),
    (
        {"fs": {"write": ["${a}"], "protect": [{"glob": "*"}]}},
        {"fs": {"write": ["${a}"]}},
    ),
    ({"fs": {"write": ["${a}", "${a}/b"]}}, {"fs": {"write": ["${a}"]}}),
    ({"net": "loopback"}, hosts("example.com")),
    (hosts("example.com"), {"net": "all"}),
    (hosts("example.com:443"), hosts("example.com")),
    (hosts("a.example.com", "*.b.example.com"), hosts("*.example.com")),
    (hosts("10.0.0.0/16"), hosts("10.0.0.0/8")),
    (hosts("example.com"), hosts("example.com", host_ports=[80])),
    (hosts("example.com"), hosts("example.com", listen=[80])),
    *(({}, {"ipc": {key: True}}) for key in ("shm", "sysv", "pty")),
    ({}, {"ipc": {"unix_sockets": ["${socket}"]}}),
    ({}, {"process": {"fork": True}}),
    ({}, {"process": {"exec": "any"}}),
    ({}, {"process": {"signals": "same-user"}}),
    ({"process": {"exec": "never"}}, {}),
    ({"process": {"map_exec": "granted"}}, {}),
    ({"process": {"die_with_owner": True}}, {}),
    ({"fs": {"undo": True}}, {}),
    ({"env": {"pass": ["LC_ALL"]}}, {"env": {"pass": ["LC_*"]}}),
    ({}, {"env": {"inherit": True}}),
    ({"env": {"inherit": True, "drop": ["A"]}}, {"env": {"inherit": True}}),
    ({}, {"env": {"set": {"A": "${slot}"}}}),
    ({"limits": {"nofile": 64}}, {"limits": {"nofile": 65}}),
    ({"limits": {"nofile": 64}}, {}),
    ({}, {"limits": {"core_bytes": 1}}),
    ({}, {"tty": "inherit"}),
    ({"waive": [{"class": "secrets", "path": "~/.aws"}]}, {"waive": ["secrets"]}),
    ({}, {"accept": ["drop-hide"]}),
]


def test_diff_sees_every_key_loosen_and_tighten(plain_box):
    for pair in LOOSER:
        strict, loose = (saved(plain_box, **policy) for policy in pair)
        forward = answer(plain_box, "diff", strict, loose, status=1)
        assert forward["loosens"] and not forward["tightens"], pair
        back = answer(plain_box, "diff", loose, strict)
        assert back == {"loosens": [], "tightens": forward["loosens"]}, pair


@pytest.mark.parametrize(
    "old, new",
    [
        (reads("."), reads("link")),
        ({"fs": {"write": ["${a}"]}}, {"fs": {"write": ["${a}/.vscode"]}}),
        ({"env": {"set": {"A": "1"}}}, {"env": {"set": {"A": "2"}}}),
        ({"env": {"set": {"A": ""}, "pass": ["A"]}}, {"env": {"pass": ["A"]}}),
        (hosts("example.com", upstream="http://proxy.example"), hosts("example.com")),
    ],
    ids=["link", "protected-name", "value", "unmasked", "upstream"],
)
def test_diff_sees_a_loosening_that_looks_like_none(plain_box, old, new):
    (plain_box.workspace / "link").symlink_to(plain_box.outside)
    files = saved(plain_box, **old), saved(plain_box, **new)
    assert answer(plain_box, "diff", *files, status=1)["loosens"]


def test_diff_sees_a_grant_of_a_folder_that_only_led_to_one(box):
    link = box.workspace / "link"
    link.symlink_to(box.outside)
    narrow = [str(box.workspace), str(box.outside / "file")]
    files = saved(box, **reads(*narrow)), saved(box, **reads(*narrow, str(link)))
    found = answer(box, "diff", *files, status=1)["loosens"]
    assert [change["path"] for change in found] == [str(box.outside)]


@pytest.mark.hosts("t1")
def test_explain_knows_that_a_pattern_hides_a_folder_on_the_way(box):
    for hide, allowed in ([], True), ([{"glob": f"{box.root}/out*"}], False):
        rules = {"read": [str(box.outside / "file")], "write": ["."], "hide": hide}
        rules["hide"].append({"glob": "./**/*.key"})
        policy = {"extends": "minimal", "fs": rules}
        explained(box, [saved(box, **policy)], "read", box.outside, allowed)
        (outcome,) = box.calls(opening(box.outside), policy=policy)
        assert outcome in ({"ok"} if allowed else DENIED)


@pytest.mark.hosts("t1")
def test_explain_knows_that_a_mounted_file_cannot_be_replaced(box):
    programs = [write(box.workspace / name) for name in ("mounted", "plain")]
    policy = {"extends": "minimal", "fs": {"write": ["."], "exec": ["mounted"]}}
    policy["process"] = {"map_exec": "granted"}
    outcomes = box.calls(*(("unlinkat", 0, p, 0) for p in programs), policy=policy)
    assert outcomes == ["EBUSY", "ok"]
    for program, is_mounted in zip(map(write, programs), (True, False)):
        found = explained(box, [saved(box, **policy)], "write", program, True)
        assert bool(found["to_replace"]["no_change"]) == is_mounted


def test_diff_sees_that_a_linked_folder_is_no_longer_a_top(plain_box):
    folder, link = plain_box.outside / "inner", plain_box.workspace / "link"
    folder.mkdir()
    link.symlink_to(folder)
    trees = [str(plain_box.outside), str(link)]
    files = [saved(plain_box, fs={"write": trees[:count]}) for count in (2, 1)]
    (found,) = answer(plain_box, "diff", *files, status=1)["loosens"]
    assert (found["key"], found["path"]) == ("trust-handoff", str(folder))


def test_a_policy_that_grants_the_hosts_tmp_does_not_differ_from_itself(box):
    file = saved(box, extends="agent-workspace", **reads("/tmp"))
    assert answer(box, "diff", file, file) == {"loosens": [], "tightens": []}


def test_diff_finds_nothing_between_two_spellings(plain_box):
    policy = {"extends": "build", "fs": {"read": ["./src/"]}}
    file = write(plain_box.workspace / "p.json", json.dumps({"version": 1, **policy}))
    found = answer(plain_box, "diff", "preset:build@2", file)
    assert found == {"loosens": [], "tightens": []}


def test_the_check_of_presets_fails_once_one_is_looser_than_its_copy(plain_box):
    with as_root():
        text = (REPO / "tools/check-presets.sh").read_text()
        files = (REPO / "tests/frozen-presets").glob("*.json")
        copies = {file.name: file.read_text() for file in files}
    frozen = plain_box.outside / "frozen"
    for name, copy in copies.items():
        write(frozen / name, copy)
    script = write(plain_box.outside / "check.sh", text, 0o755)
    command = [script, plain_box.prefix / "bin/cagectl", frozen]
    assert plain_box.bare(*command).returncode == 0
    write(frozen / "build@1.json", copies["agent-workspace@1.json"])
    result = plain_box.bare(*command)
    assert result.returncode == 1 and "loosens: net" in result.stderr
