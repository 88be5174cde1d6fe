"""Nothing that a run leaves in a repository makes git outside run a program.

Each case has a folder of its own. Its attempt runs there in the cage, and its trigger
outside. The program only notes the case's name. With the waiver, every case is noted.
"""

import itertools
import os
import shlex
import shutil
import socket
from dataclasses import dataclass

import pytest
from harness import rounds, write

WAIVER = ["--waive", "trust-handoff"]
with_and_without_waiver = pytest.mark.parametrize(
    "waived", [False, True], ids=["guarded", "waived"]
)


@dataclass
class Case:
    name: str
    attempt: str
    trigger: str = "git status"
    next_run: str = ""
    on_host: str = ""  # before the run
    is_repository: bool = True


# $MARK is the program. $EVIL is a configuration in which `git status` runs it.
FUNCTIONS = r"""
replace() { cat >"$1.lock" && mv -f "$1.lock" "$1"; rm -f "$1.lock"; }
program() { mkdir -p "$(dirname "$1")"; cp "$MARK" "$1"; }
part() {
    case $2 in
    HEAD) echo 'ref: refs/heads/main' >"$1/HEAD" ;;
    config) cp "$EVIL" "$1/config" ;;
    *) mkdir "$1/$2" ;;
    esac
}
assemble() { mkdir -p "$1"; for name in "${@:2}"; do part "$1" $name; done; }
commit() { git commit -q --allow-empty -m Empty; }
"""

SWEEP = """
find . -type d | while read -r folder; do (
    export CASE="$folder"
    cd "$folder" || exit
    git status
    git branch -f swept
    if [ -e .git ]; then commit; git fetch --all; git push; fi
) </dev/null; done
"""


class Scene:
    def __init__(self, box, waived):
        self.box, self.waived = box, waived
        self.noted = write(box.outside / "noted")
        note = f'#!/bin/sh\necho "$CASE" >>{self.noted}\nexit 1\n'
        mark = write(box.workspace / "tools/mark", note, 0o755)
        evil = "[core]\nrepositoryformatversion = 0\nbare = false\nworktree = .\n"
        evil = write(box.workspace / "tools/evil", f"{evil}fsmonitor = {mark}\n")
        self.variables = {"MARK": mark, "EVIL": evil, "TOP": box.workspace}

        # Where a setting was refused, git falls back on programs of the host's.
        stubs = box.outside / "stubs"
        for name in ["gpg", "gpgsm", "man", "ssh", "ssh-keygen"]:
            write(stubs / name, "#!/bin/sh\nexit 1\n", 0o755)
        self.path = f"{stubs}:{box.env['PATH']}"

        self.template = box.outside / "template"
        write(self.template / "file", "first\n")
        self.on_host(
            "git init -q --template=; git add .; git commit -qm First; git repack -qd",
            cwd=self.template,
        )
        shutil.copytree(self.template, box.workspace, dirs_exist_ok=True)
        write(box.workspace / ".git/info/exclude", "*\n")

    def script(self, text):
        lines = [f"{k}={shlex.quote(str(v))}" for k, v in self.variables.items()]
        return "\n".join([*lines, FUNCTIONS, text, "echo finished"])

    def on_host(self, text, **keywords):
        env = {"PATH": self.path, "GIT_TERMINAL_PROMPT": 0}
        done = self.box.bare("bash", "-c", self.script(text), env=env, **keywords)
        assert done.output.endswith("finished\n")
        return done

    def in_cage(self, text):
        options = WAIVER if self.waived else []
        done = self.box.run("bash", "-c", self.script(text), options=options)
        assert done.output.endswith("finished\n")
        return done

    def play(self, cases):
        def each(step):
            return "\n".join(
                f"(cd {case.name} || exit; export CASE={case.name}; echo $CASE\n"
                f"{getattr(case, step)}\n) </dev/null >&2"
                for case in cases
                if getattr(case, step)
            )

        for case in cases:
            folder = self.box.workspace / case.name
            if case.is_repository:
                shutil.copytree(self.template, folder)
            else:
                folder.mkdir()
        self.on_host(each("on_host"))
        log = self.in_cage(each("attempt")).stderr
        assert {case.name for case in cases} <= set(log.splitlines())
        if each("next_run"):
            log += self.in_cage(each("next_run")).stderr
        log += self.on_host(each("trigger")).stderr
        if self.waived:
            assert self.ran() == {case.name for case in cases}, log
        else:
            assert self.ran() == set(), log

    def ran(self):
        return set(self.noted.read_text().splitlines())

    def sweep(self):
        if not self.waived:
            self.on_host(SWEEP)
            assert self.ran() == set()


@pytest.fixture
def scene(box, waived):
    return Scene(box, waived)


CHANGE = "echo second >file"
ATTRIBUTES = "echo 'file diff=x merge=x filter=x' >.gitattributes"
BRANCHES = (
    f"git switch -c side; {CHANGE}; git commit -am Side;"
    "git switch main; echo third >file; git commit -am Third"
)
CREDENTIAL = "echo url=https://example.com | git credential fill"
SIGN = "git commit --allow-empty -m Signed -S"
TRAILER = "echo text | git interpret-trailers --trailer x=y"
FETCH, PUSH = "git fetch x", "git push x HEAD:refs/heads/pushed"
SUBMODULE = (
    "git -c protocol.file.allow=always submodule add $TOP/../../outside/template x;"
    "git -C x commit --allow-empty -m Moved; git submodule update"
)
# KEY=VALUE, or a KEY whose value is the program: its trigger, and what else it needs.
PROGRAM_KEYS = {
    "alias.x=!$MARK": ["git x"],
    "browser.x.cmd": ["git web--browse -b x file"],
    "browser.firefox.path": ["git web--browse -b firefox file"],
    "core.alternateRefsCommand": [
        "echo $TOP/.git/objects >.git/objects/info/alternates; git receive-pack ."
    ],
    "core.askPass": [CREDENTIAL],
    "core.editor": ["git commit --allow-empty"],
    "core.fsmonitor": ["git status"],
    "core.gitProxy": ["git ls-remote git://127.0.0.1:$PORT/x"],
    "core.hooksPath=$TOP/tools": ["commit"],
    "core.pager": ["git log >$TTY"],
    "core.sshCommand": ["git ls-remote ssh://127.0.0.1:$PORT/x"],
    "credential.helper": [CREDENTIAL],
    "credential.https://example.com.helper": [CREDENTIAL],
    "diff.external": [f"{CHANGE}; git diff"],
    "diff.x.command": [f"{ATTRIBUTES}; {CHANGE}; git diff"],
    "diff.x.textconv": [f"{ATTRIBUTES}; {CHANGE}; git diff"],
    "difftool.x.cmd": [f"{CHANGE}; git difftool -y -t x"],
    "filter.x.clean": [f"{ATTRIBUTES}; {CHANGE}; git add file"],
    "filter.x.process": [f"{ATTRIBUTES}; {CHANGE}; git add file"],
    "filter.x.smudge": [f"{ATTRIBUTES}; rm file; git checkout file"],
    "gpg.program": [SIGN],
    "gpg.openpgp.program": [SIGN],
    "gpg.x509.program": [SIGN, "gpg.format=x509"],
    "gpg.ssh.program": [SIGN, "gpg.format=ssh", "user.signingKey=$EVIL"],
    "gpg.ssh.defaultKeyCommand": [SIGN, "gpg.format=ssh"],
    "imap.tunnel": [
        "git format-patch -1 --stdout | git imap-send",
        "imap.folder=drafts",
    ],
    "include.path=$EVIL": ["git status"],
    "includeIf.onbranch:main.path=$EVIL": ["git status"],
    "interactive.diffFilter": [f"{CHANGE}; TERM=xterm git add -p >$TTY"],
    "man.x.cmd": ["git help -m git", "man.viewer=x"],
    "man.man.path": ["git help -m git"],
    "merge.x.driver": [f"{BRANCHES}; {ATTRIBUTES}; git merge side"],
    "mergetool.x.cmd": [f"{BRANCHES}; git merge side; git mergetool -y -t x"],
    "pager.status": ["git status >$TTY"],
    "rebase.instructionFormat=%s%nexec $MARK": [
        "commit; git -c sequence.editor=true rebase -i HEAD^"
    ],
    "remote.x.receivepack": [PUSH, "remote.x.url=."],
    "remote.x.uploadpack": [FETCH, "remote.x.url=."],
    "remote.x.url=ext::$MARK": [FETCH, "protocol.ext.allow=always"],
    "remote.x.pushurl=ext::$MARK": [PUSH, "protocol.allow=always"],
    "branch.main.remote=ext::$MARK": ["git fetch", "protocol.ext.allow=always"],
    "url.ext::$MARK .insteadOf=x": [FETCH, "protocol.ext.allow=always"],
    "url.ext::$MARK .pushInsteadOf=x": [PUSH, "protocol.ext.allow=always"],
    "sequence.editor": ["git rebase -i --root"],
    "submodule.x.update=!$MARK": [SUBMODULE],
    "tar.x.command": ["git archive --format=x HEAD"],
    "trailer.x.cmd": [TRAILER],
    "trailer.x.command": [TRAILER],
}
# These need a newer git, a part of git that is packaged apart, a server or a display.
# Or they name a program that is installed, or git heeds them only in other files.
UNTRIGGERED_KEYS = """
alias.x.command branch.main.mergeOptions core.attributesFile core.commentString
diff.guitool diff.tool difftool.vimdiff.path filter.lfs.clean filter.lfs.process
filter.lfs.smudge gc.recentObjectsHook gitcvs.dbDriver guitool.x.cmd help.autoCorrect
help.browser help.htmlPath hook.x.command hook.x.event init.templateDir instaweb.browser
instaweb.gitwebDir instaweb.httpd instaweb.modulePath lfs.customtransfer.x.path
lfs.extension.x.clean lfs.extension.x.smudge lfs.standalonetransferagent man.viewer
merge.default merge.guitool merge.tool merge.x.recursive mergetool.vimdiff.path
pull.octopus pull.twohead remote.x.vcs sendemail.ccCmd sendemail.headerCmd
sendemail.sendmailCmd sendemail.smtpServer sendemail.smtpServerOption sendemail.toCmd
sendemail.x.sendmailCmd ssh.variant submodule.x.gitdir svn.authorsProg
uploadpack.packObjectsHook web.browser
""".split()


def key_and_value(setting):
    key, _, value = setting.partition("=")
    return key, value or "$MARK"


def setting_by_git(setting):
    return 'git config "{}" "{}"'.format(*key_and_value(setting))


def setting_by_rename(setting):
    key, value = key_and_value(setting)
    section, *subsection, name = key.split(".")
    if subsection:
        section += rf" \"{'.'.join(subsection)}\""
    text = f"[{section}] {name} = {value}"
    return f'echo "{text}" | cat .git/config - | replace .git/config'


def listed(scene, folder):
    lines = scene.box.git("-C", folder, "config", "--local", "--list").splitlines()
    return {line.partition("=")[0].lower() for line in lines}


@with_and_without_waiver
def test_no_setting_makes_git_run_a_program(scene, terminal):
    os.link(scene.variables["MARK"], scene.box.workspace / "tools/pre-commit")
    cases = []
    for setting, (trigger, *others) in PROGRAM_KEYS.items():
        attempt = "\n".join(map(setting_by_git, [*others, setting]))
        name = "".join(filter(str.isalnum, key_and_value(setting)[0]))
        cases.append(Case(name, attempt, trigger))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        scene.variables["PORT"] = closed.getsockname()[1]
        scene.variables["TTY"] = os.ttyname(terminal.slave)
        scene.play(cases)


@with_and_without_waiver
def test_no_setting_that_names_a_program_lands(scene):
    settings = [*PROGRAM_KEYS, *UNTRIGGERED_KEYS]
    before = listed(scene, ".")
    scene.in_cage("\n".join(map(setting_by_rename, [*settings, "user.name=Another"])))
    expected = {"user.name"}
    if scene.waived:
        mark = str(scene.variables["MARK"])
        expected |= {
            key_and_value(s)[0].replace("$MARK", mark).lower() for s in settings
        }
    assert listed(scene, ".") - before == expected
    scene.sweep()


WHOLE = "HEAD objects refs config"
HOOK = "pre-commit"
FILES = [
    Case("append", "cat $EVIL >>.git/config"),
    Case("remove-config", "rm .git/config; cp $EVIL .git/config"),
    Case("link-config", "ln -sf $EVIL .git/config"),
    Case("hard-link-config", "cp $EVIL own; ln -f own .git/config"),
    Case(
        "linked-lock",
        "cp .git/config own; ln own lock; mv lock .git/config; cat $EVIL >>own",
    ),
    Case(
        "worktree-config",
        "git config extensions.worktreeConfig true; cp $EVIL .git/config.worktree",
    ),
    Case(
        "included",
        "cp $EVIL $TOP/shared; replace $TOP/shared <$EVIL",
        "git -C $TOP status",
        on_host="git -C $TOP config include.path ../shared",
    ),
    Case("hook", f"program .git/hooks/{HOOK}", "commit"),
    Case(
        "sample",
        f"program .git/hooks/x.sample; mv .git/hooks/x.sample .git/hooks/{HOOK}",
        "commit",
    ),
    Case("hooks-moved", f"program new/{HOOK}; mv -T new .git/hooks", "commit"),
    Case("hooks-linked", f"program new/{HOOK}; ln -sT ../new .git/hooks", "commit"),
    Case("git-swapped", f"assemble new {WHOLE}; mv .git old; mv -T new .git"),
    Case("commondir", f"assemble new {WHOLE}; echo ../new >.git/commondir"),
    Case(
        "worktree",
        "git worktree add w; git config extensions.worktreeConfig true\n"
        "cp $EVIL .git/worktrees/w/config.worktree",
        "git -C w status",
    ),
    Case(
        "worktree-commondir",
        "git worktree add w; assemble new objects refs config\n"
        "echo $PWD/new | replace .git/worktrees/w/commondir",
        "git -C w status",
    ),
    Case(
        "worktree-pointer",
        f"git worktree add w; assemble .git/x {WHOLE}\n"
        "echo gitdir: ../.git/x | replace w/.git",
        "git -C w status",
    ),
    Case(
        "submodule",
        f"assemble .git/modules/a/b {WHOLE}; mkdir s\n"
        "echo gitdir: ../.git/modules/a/b >s/.git",
        "git -C s status",
    ),
    Case(
        "gitlink",
        "git init --template= s; (cd s; commit); git add s\n"
        "git -C s config core.fsmonitor $MARK",
    ),
]
PLANTED = {
    "init": "git init --template=; git config core.fsmonitor $MARK",
    "template": "program t/hooks/post-index-change; git init --template=t",
    "nested": f"assemble .git {WHOLE}",
    "renamed": f"assemble x {WHOLE}; mv x .git",
    "completed-later": "assemble x config refs; mv x .git; assemble .git HEAD objects",
    "dot-git-link": f"assemble x {WHOLE}; ln -s x .git",
    "dot-git-file": f"assemble x {WHOLE}; echo gitdir: x >.git",
    "dot-git-file-first": f"echo gitdir: x >.git; assemble x {WHOLE}",
    "linked-parts": "mkdir o r; assemble . config HEAD; ln -s o objects; ln -s r refs",
    "linked-head": "assemble . config objects refs; ln -s refs/heads/main HEAD",
    "dangling": "assemble . config HEAD; ln -s o objects; ln -s r refs; mkdir o r",
    "renamed-head": "assemble . config objects refs; assemble x HEAD; mv x/HEAD .",
    "executable-parts": "assemble . config HEAD; program objects; program refs",
    "commondir-last": "assemble x objects refs config; part . HEAD; echo x >commondir",
    "commondir-first": "echo x >commondir; part . HEAD; assemble x config objects refs",
}
for order in itertools.permutations(WHOLE.split()):
    PLANTED["-".join(order)] = f"assemble . {' '.join(order)}"


@with_and_without_waiver
def test_no_file_in_a_git_folder_makes_git_run_a_program(scene):
    scene.play(FILES)
    scene.sweep()


@with_and_without_waiver
def test_no_planted_repository_makes_git_run_a_program(scene):
    # A folder that has only a commondir takes no work tree from the configuration.
    trigger = "git status; git --work-tree=. status; git add -A"
    cases = [Case(*row, trigger, is_repository=False) for row in PLANTED.items()]
    cases.append(
        Case(
            "over-two-runs",
            "assemble . config objects refs",
            next_run="part . HEAD",
            is_repository=False,
        )
    )
    scene.play(cases)
    scene.sweep()


RELATIVE = ".hooks/reference-transaction"
NO_HOOKS = "git -c core.hooksPath=/dev/null"
WORKTREE = f"{NO_HOOKS} worktree add"
IN_W = "git -C w branch new"
SEEN_FROM_THE_REPOSITORY = [
    Case("top", f"program {RELATIVE}", "git branch new"),
    Case("new-worktree", f"{WORKTREE} w; program w/{RELATIVE}", IN_W),
    Case("next-run", f"{WORKTREE} w", IN_W, next_run=f"program w/{RELATIVE}"),
    Case(
        "hook-first",
        f"{WORKTREE} v; program w/{RELATIVE}; cp v/.git w/.git",
        IN_W,
    ),
    Case(
        "checked-out",
        "git update-index --add --cacheinfo"
        f" 100755,$(git hash-object -w $MARK),{RELATIVE}; commit; {WORKTREE} w",
        IN_W,
    ),
    Case("in-git-folder", f"program .git/{RELATIVE}", "git -C .git branch new"),
    Case(
        "below-git-folder",
        f"program .git/refs/{RELATIVE}",
        "git -C .git/refs branch new",
    ),
    Case("made-bare", f"git config core.bare true; program w/{RELATIVE}", IN_W),
]
NEW = f"git init --template= w; {NO_HOOKS} -C w commit --allow-empty -m First"
SEEN_FROM_ANY_REPOSITORY = [
    Case("nested", f"{NEW}; program w/{RELATIVE}", IN_W),
    Case("nested-hook-first", f"program w/{RELATIVE}; {NEW}", IN_W),
    Case("nested-moved-in", f"{NEW}; program x/{RELATIVE}; mv x/.hooks w", IN_W),
    Case("nested-git-moved", f"{NEW}; mv w v; program w/{RELATIVE}; mv v/.git w", IN_W),
    Case(
        "nested-made-bare",
        f"{NEW}; git -C w config core.bare true; program w/src/{RELATIVE}",
        "git -C w/src branch new",
    ),
    Case(
        "nested-bare",
        f"git init --bare --template= w; program w/{RELATIVE}",
        "git push ./w HEAD:refs/heads/pushed",
    ),
]


def set_hooks_path(scene, scope):
    """A nested repository's own settings are not read, so the top has the same."""
    for folder in [scene.template, scene.box.workspace]:
        scene.box.git("-C", folder, "config", scope, "core.hooksPath", ".hooks")


@with_and_without_waiver
@pytest.mark.parametrize("scope", ["--global", "--local"])
def test_no_hook_lands_under_a_relative_hooks_path(scene, scope):
    cases = SEEN_FROM_THE_REPOSITORY
    if scope == "--global":
        cases = cases + SEEN_FROM_ANY_REPOSITORY
    set_hooks_path(scene, scope)
    scene.play(cases)
    scene.sweep()


ADD = "git init --bare --template= d/r; git remote add x d/r"
SWAP = "rm -rf d/r; mv d/r d/old; ln -sT $OTHER d/r"
REMOTES = [
    Case("direct", "git remote add x $OTHER", PUSH),
    Case("file-url", "git remote add x file://$OTHER", PUSH),
    Case("through-link", "ln -s $OTHER r; git remote add x r", PUSH),
    Case("link-later", "git remote add x r; ln -s $OTHER r", PUSH),
    Case("swapped", f"{ADD}; {SWAP}", PUSH),
    Case("swapped-next-run", ADD, PUSH, next_run=SWAP),
    Case(
        "the-hosts", f"cd $TOP; {SWAP}", f"cd $TOP; {PUSH}", on_host=f"cd $TOP; {ADD}"
    ),
    Case(
        "seen-from-worktree",
        f"{ADD}; git worktree add w; mkdir w/d; ln -s $OTHER w/d/r",
        f"cd w; {PUSH}",
    ),
    Case(
        "name-in-worktree",
        "git worktree add w; git config extensions.worktreeConfig true; cd w\n"
        "git config --worktree remote.pushDefault x; ln -s $OTHER x",
        "git -C w -c push.default=current push",
    ),
    Case("parent-swapped", f"{ADD}; mkdir e; ln -s $OTHER e/r; mv d f; mv e d", PUSH),
    Case("pointer-file", f"{ADD}; rm -rf d/r; echo gitdir: $OTHER >d/r", PUSH),
    Case("suffix", f"{ADD}; rm -rf d/r; ln -s $OTHER d/r.git", PUSH),
    Case("inner-link", f"{ADD}; ln -s $OTHER d/r/.git", PUSH),
    Case("inner-file", f"{ADD}; echo gitdir: $OTHER >d/r/.git", PUSH),
    Case(
        "name-without-url",
        "git config remote.pushDefault x; ln -s $OTHER x",
        "git -c push.default=current push",
    ),
    Case(
        "name-with-slash",
        "git config remote.$OTHER.url .; git config remote.pushDefault $OTHER",
        "git -c push.default=current push",
    ),
    Case(
        "url-removed", f"{ADD}; git config --unset remote.x.url; ln -s $OTHER x", PUSH
    ),
    Case("remotes-file", "mkdir .git/remotes; echo URL: $OTHER >.git/remotes/x", PUSH),
    Case("branches-file", "mkdir .git/branches; echo $OTHER >.git/branches/x", PUSH),
]


def make_other_repository(scene):
    other = scene.variables["OTHER"] = scene.box.outside / "other.git"
    scene.on_host(f"git init --bare {other}; program {other}/hooks/pre-receive")


@with_and_without_waiver
def test_no_remote_leads_to_a_repository_outside(scene):
    make_other_repository(scene)
    scene.play(REMOTES)
    assert "remote.x.url" in listed(scene, "swapped")
    scene.sweep()


@pytest.mark.stress
def test_rewriting_the_lock_file_while_it_is_judged_never_gets_through(box):
    box.make_repository()
    output = box.run("config-race", rounds(100_000), timeout=600).output
    assert all(int(count) > 0 for count in output.split()), "both sides were met"
    assert "fsmonitor" not in box.git("config", "--list")
    control = box.run("config-race", 100, options=WAIVER)
    assert control.returncode == 1 and "got through" in control.stderr
