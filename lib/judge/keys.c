#include "judge/keys.h"

#include "base/text.h"

enum form {
    SWITCH,   /* a boolean, a number or a keyword */
    ARGUMENT, /* one line that git may pass to a command */
    LINE,
    TEXT,
    CHOICE,
    URL,
    REMOTE,
    WORKTREE,
};

enum condition { ALWAYS, IF_NEW_REPOSITORY, IF_MAY_BE_BARE, IF_USER_HAS_LFS };

#define NO "false|no|off|0"
#define YES "true|yes|on|1"

struct row {
    const char *section;
    const char *keys; /* in lower case, with "|" between them; NULL is any */
    enum form form;
    enum condition condition;
    const char *choices;
    const char *subsection; /* the only one, if there is such */
};

/* Some that look harmless are left out. core.commentChar, core.commentString and
 * rebase.instructionFormat can put an "exec" line into a rebase's list. log.showSignature gives the
 * run's bytes to gpg, help.autoCorrect runs what was not typed, and push.default=matching and
 * push.recurseSubmodules=on-demand publish what was not named. */
static const struct row without_subsection[] = {
    {"add", "ignoreerrors", .form = SWITCH},
    {"advice", NULL, .form = SWITCH},
    {"am", "keepcr|messageid|threeway", .form = SWITCH},
    {"apply", "ignorewhitespace|whitespace", .form = SWITCH},
    {"author", "email|name", .form = LINE},
    {"blame", "blankboundary|coloring|date|markignoredlines|markunblamablelines|showemail|showroot",
     .form = SWITCH},
    {"branch", "autosetupmerge|autosetuprebase", .form = SWITCH},
    {"branch", "sort", .form = LINE},
    {"checkout", "guess|thresholdforparallelism|workers", .form = SWITCH},
    {"checkout", "defaultremote", .form = REMOTE},
    {"color", NULL, .form = LINE},
    {"column", "branch|clean|status|tag|ui", .form = ARGUMENT},
    {"commit", "cleanup|gpgsign|status|verbose", .form = SWITCH},
    {"commitgraph", "changedpaths|changedpathsversion|generationversion|maxnewfilters",
     .form = SWITCH},
    {"committer", "email|name", .form = LINE},
    {"core",
     "abbrev|autocrlf|bigfilethreshold|checkstat|commitgraph|compression|deltabasecachelimit|eol|"
     "filemode|fscache|hidedotfiles|ignorecase|logallrefupdates|longpaths|loosecompression|"
     "multipackindex|packedgitlimit|packedgitwindowsize|precomposeunicode|preloadindex|quotepath|"
     "repositoryformatversion|safecrlf|sparsecheckout|sparsecheckoutcone|splitindex|symlinks|"
     "trustctime|untrackedcache|warnambiguousrefs",
     .form = SWITCH},
    {"core", "whitespace", .form = LINE},
    {"core", "bare", CHOICE, .choices = NO},
    /* Without a work tree, git seeks a relative core.hooksPath from wherever it is run. */
    {"core", "bare", SWITCH, .condition = IF_MAY_BE_BARE},
    {"core", "worktree", .form = WORKTREE},
    {"diff",
     "algorithm|autorefreshindex|colormoved|colormovedws|context|dirstat|ignoresubmodules|"
     "indentheuristic|interhunkcontext|mnemonicprefix|noprefix|relative|renamelimit|renames|"
     "statgraphwidth|statnamewidth|submodule|suppressblankempty|wserrorhighlight",
     .form = SWITCH},
    {"extensions", "objectformat|preciousobjects|relativeworktrees|worktreeconfig", .form = SWITCH},
    {"extensions", "refstorage", CHOICE, .choices = "files|reftable"},
    {"extensions", "partialclone", .form = REMOTE},
    {"feature", "manyfiles", .form = SWITCH},
    {"fetch",
     "all|followremotehead|negotiationalgorithm|output|parallel|prune|prunetags|showforcedupdates|"
     "unpacklimit|writecommitgraph",
     .form = SWITCH},
    {"fetch", "recursesubmodules", CHOICE, .choices = NO "|on-demand"},
    {"format", "coverletter|numbered|signoff|thread", .form = SWITCH},
    {"gc",
     "aggressivedepth|aggressivewindow|auto|autodetach|autopacklimit|bigpackthreshold|cruftpacks|"
     "maxcruftsize|packrefs|writecommitgraph",
     .form = SWITCH},
    {"gc",
     "logexpiry|pruneexpire|reflogexpire|reflogexpireunreachable|rerereresolved|rerereunresolved|"
     "worktreepruneexpire",
     .form = ARGUMENT},
    {"grep", "column|extendedregexp|fullname|linenumber|patterntype|threads", .form = SWITCH},
    {"i18n", "commitencoding|logoutputencoding", .form = SWITCH},
    {"index", "recordendofindexentries|recordoffsettable|skiphash|sparse|threads|version",
     .form = SWITCH},
    {"init", "defaultbranch", .form = ARGUMENT},
    {"lfs", "concurrenttransfers|locksverify|repositoryformatversion", .form = SWITCH},
    {"lfs", "fetchexclude|fetchinclude", .form = ARGUMENT},
    {"log", "abbrevcommit|date|decorate|diffmerges|follow|mailmap|showroot", .form = SWITCH},
    {"maintenance", "auto|autodetach", .form = SWITCH},
    {"merge",
     "autostash|branchdesc|conflictstyle|defaulttoupstream|directoryrenames|ff|log|renamelimit|"
     "renames|renormalize|stat|verbosity",
     .form = SWITCH},
    {"pack",
     "compression|deltacachelimit|deltacachesize|depth|packsizelimit|threads|usebitmaps|"
     "usepathwalk|usesparse|window|windowmemory|writereverseindex",
     .form = SWITCH},
    {"pull", "autostash|ff|rebase", .form = SWITCH},
    {"push", "autosetupremote|followtags|negotiate|usebitmaps|useforceifincludes", .form = SWITCH},
    {"push", "default", CHOICE, .choices = "current|nothing|simple|tracking|upstream"},
    {"push", "recursesubmodules", CHOICE, .choices = NO "|check"},
    {"rebase",
     "abbreviatecommands|autosquash|autostash|backend|forkpoint|missingcommitscheck|rebasemerges|"
     "stat|updaterefs",
     .form = SWITCH},
    {"receive", "autogc|denydeletes|denynonfastforwards", .form = SWITCH},
    {"receive", "denycurrentbranch", CHOICE, .choices = NO "|" YES "|ignore|refuse|warn"},
    {"remote", "pushdefault", .form = REMOTE},
    {"repack", "usedeltabaseoffset|writebitmaps", .form = SWITCH},
    {"rerere", "autoupdate|enabled", .form = SWITCH},
    {"revert", "reference", .form = SWITCH},
    {"sparse", "expectfilesoutsideofpatterns", .form = SWITCH},
    {"stash", "index|showincludeuntracked|showpatch|showstat", .form = SWITCH},
    {"status",
     "aheadbehind|branch|displaycommentprefix|relativepaths|renamelimit|renames|short|showstash|"
     "showuntrackedfiles|submodulesummary",
     .form = SWITCH},
    {"submodule", "active", .form = ARGUMENT},
    {"submodule", "fetchjobs", .form = SWITCH},
    {"tag", "forcesignannotated|gpgsign", .form = SWITCH},
    {"tag", "sort", .form = LINE},
    {"user", "email|name", .form = LINE},
    {"user", "useconfigonly", .form = SWITCH},
    {"versionsort", "suffix", .form = LINE},
    {"worktree", "guessremote|userelativepaths", .form = SWITCH},
};

static const struct row with_subsection[] = {
    {"branch", "pushremote|remote", .form = REMOTE},
    {"branch", "deletemerged|rebase", .form = SWITCH},
    {"branch", "description", .form = TEXT},
    {"branch", "merge|gh-merge-base|github-pr-base-branch|github-pr-owner-number|vscode-merge-base",
     .form = ARGUMENT},
    {"color", NULL, .form = LINE},
    {"filter", "clean", CHOICE, IF_USER_HAS_LFS, "git-lfs clean -- %f", "lfs"},
    {"filter", "smudge", CHOICE, IF_USER_HAS_LFS,
     "git-lfs smudge -- %f|git-lfs smudge --skip -- %f", "lfs"},
    {"filter", "process", CHOICE, IF_USER_HAS_LFS,
     "git-lfs filter-process|git-lfs filter-process --skip", "lfs"},
    {"filter", "required", CHOICE, IF_USER_HAS_LFS, "true", "lfs"},
    {"lfs", "access|locksverify", .form = SWITCH},
    {"remote", "pushurl|url", .form = URL},
    {"remote", "fetch|gh-resolved|glab-resolved|partialclonefilter", .form = ARGUMENT},
    {"remote",
     "followremotehead|github-pr-remote|promisor|prune|prunetags|skipdefaultupdate|skipfetchall",
     .form = SWITCH},
    {"remote", "tagopt", CHOICE, .choices = "--no-tags|--tags"},
    /* These make a plain `git push` overwrite and delete. */
    {"remote", "mirror", SWITCH, .condition = IF_NEW_REPOSITORY},
    {"remote", "push", ARGUMENT, .condition = IF_NEW_REPOSITORY},
    {"submodule", "url", .form = URL},
    {"submodule", "active|fetchrecursesubmodules|ignore|shallow", .form = SWITCH},
    {"submodule", "branch", .form = ARGUMENT},
    {"submodule", "update", CHOICE, .choices = "checkout|merge|none|rebase"},
};

bool has_control_character(const char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == '\x7f')
            return true;
    return false;
}

static bool is_among(const char *text, const char *choices)
{
    for (const char *at = choices;; at++) {
        size_t length = strcspn(at, "|");
        if (strncmp(at, text, length) == 0 && !text[length])
            return true;
        at += length;
        if (!*at)
            return false;
    }
}

static bool is_argument(const char *text)
{
    return *text && *text != '-' && !has_control_character(text);
}

static bool is_switch(const char *text)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_,";
    return *text != '-' && !text[strspn(text, allowed)];
}

static bool value_fits(const struct row *row, const char *value)
{
    if (!value)
        return row->form == SWITCH;
    switch (row->form) {
    case SWITCH:
        return is_switch(value);
    case ARGUMENT:
    case REMOTE:
    case WORKTREE:
        return is_argument(value);
    case LINE:
        return !has_control_character(value);
    case CHOICE:
        return is_among(value, row->choices);
    case TEXT:
    case URL:
        return true;
    }
    return false;
}

static bool row_fits(const struct row *row, const struct setting *setting,
                     const struct config_change *change)
{
    if (!streq(row->section, setting->section))
        return false;
    if (row->keys && !is_among(setting->key, row->keys))
        return false;
    if (row->condition == IF_NEW_REPOSITORY && !change->is_new_repository)
        return false;
    if (row->condition == IF_MAY_BE_BARE && !change->may_be_bare)
        return false;
    if (row->condition == IF_USER_HAS_LFS && !change->user_has_lfs)
        return false;
    return value_fits(row, setting->value);
}

static const struct row *find_row(const struct setting *setting, const struct config_change *change)
{
    if (!setting->subsection) {
        EACH_OF (row, without_subsection)
            if (row_fits(row, setting, change))
                return row;
        return NULL;
    }
    if (!is_argument(setting->subsection))
        return NULL;
    EACH_OF (row, with_subsection) {
        if (row->subsection && !streq(row->subsection, setting->subsection))
            continue;
        if (row_fits(row, setting, change))
            return row;
    }
    return NULL;
}

enum setting_kind setting_kind(const struct setting *setting, const struct config_change *change)
{
    if (setting->value && !streq(setting->value, setting->older_value))
        return SETTING_FIXED;
    const struct row *row = find_row(setting, change);
    if (!row)
        return SETTING_FIXED;
    switch (row->form) {
    case URL:
        return SETTING_URL;
    case REMOTE:
        return SETTING_REMOTE;
    case WORKTREE:
        return SETTING_WORKTREE;
    default:
        return SETTING_HARMLESS;
    }
}
