/* A policy's paths, its base and the hard-deny classes as one table of rules, and the one evaluator
 * that says what those allow. Paths here are absolute, clean and free of links. */
#pragma once

#include "base/tasks.h"
#include "policy/policy.h"
#include "rules/facts.h"

enum right { MAY_READ = 1, MAY_WRITE = 2, MAY_EXEC = 4, MAY_CONNECT = 8, MAY_ALL = 15 };

enum effect {
    EFFECT_ALLOW,
    EFFECT_DENY,
    EFFECT_WAIVE,
    EFFECT_SCRATCH, /* the run's own: allowed, and nothing in it is protected */
    EFFECT_BARRIER, /* allow rules above it do not reach in */
    EFFECT_ANCHOR,  /* an allow rule leads or will lead through here: no link may be put here */
    EFFECT_WAIVED,  /* a class would protect it; only with facts->explains */
    EFFECT_GITDIR,  /* guarded like ".git", whatever its name */
};

struct rule {
    const char *path;
    enum effect effect;
    unsigned rights; /* given or taken */
    bool literal;
    bool optional;
    bool direct; /* a device or the like: the kernel grants writing, and it is no writable tree */
    bool fixed_path; /* the system's, with no folder of ours on the way: no run can redirect it */
    bool in_home;    /* scratch space of the private home, where no pattern holds */
    enum node_type type;
    enum deny_class class;
    struct origin origin;
    unsigned length, next; /* once sorted: of the path, and where next_over leads, from 1 */
};

struct name_pattern {
    const char *text;
    size_t length, prefix, suffix; /* so many characters at its start and its end are plain */
};

/* The characters, and the pairs of them, with which names start and end, as lossy sets. */
struct name_ends {
    uint64_t first, last, first_two, last_two;
};

/* A rule by pattern. `rule.path` is as written. */
struct glob {
    struct rule rule;
    const char *root;               /* the folder before the first wildcard */
    VEC(struct name_pattern) names; /* one for each name after it */
    uint64_t any_depth;             /* a bit for each of them that is "**" */
    struct name_ends ends;          /* that every match has */
    bool sound;
};

/* A denied file that has a name which no rule covers. */
struct denied_file {
    uint64_t device, inode;
    unsigned rights;
    enum deny_class class;
    const char *path; /* a name that a rule covers */
};

struct link {
    const char *path, *target;
};
typedef VEC(struct link) links;

/* A folder of fs.downloads. */
struct download {
    const char *name;   /* its usual path, from the home */
    const char *source; /* where the host has it */
    bool exists;
};
typedef VEC(struct download) downloads;

/* Where a rule may hold less than it says, whatever the host. */
struct doubt {
    enum { UNSEARCHED_PROTECT, UNSEARCHED_HIDE, UNSEARCHED_SECRETS, LATE_TOKEN } kind;
    const char *subject;
};

/* What the trust-handoff class says of a path, from its names alone. */
enum handoff {
    HANDOFF_NONE,
    HANDOFF_NEAR,   /* protected names can lie below it, yet it may be an ordinary file */
    HANDOFF_PREFIX, /* a folder on the way to a protected name */
    HANDOFF_INSIDE,
};

/* Denials by name that only some systems have. NULL on Linux. */
struct rules;
struct name_checks {
    enum handoff (*handoff_at_any_depth)(struct ctx *cx, const struct rules *rules,
                                         const char *path);
};

struct rules {
    const struct policy *policy;
    const struct facts *facts;
    VEC(struct rule) table; /* sorted for the evaluator */
    VEC(struct rule) socket_patterns;
    VEC(struct glob) globs;
    VEC(struct denied_file) denied_files; /* sorted by device and inode */
    struct name_checks name_checks;
    /* What git's settings name by a relative path, and so from the top of any repository. */
    strings top_paths;
    bool uses_lfs;            /* the system's or the user's settings run git-lfs */
    bool waived[CLASSES + 1]; /* as a whole */
    links links;
    downloads downloads;
    VEC(struct doubt) doubts;
};

/* Does not read facts->features, so the kernel can be probed meanwhile. Errors are "missing-path"
 * and "hard-deny". */
bool rules_gather(struct ctx *cx, const struct policy *bound, const struct facts *facts,
                  struct rules *rules);

/* The same in two steps. The second grants no writing. Large folders are searched through
 * `run_tasks`, so the view's `list` and `look` must be safe in its threads. */
struct gatherer *rules_gather_writable(struct ctx *cx, const struct policy *bound,
                                       const struct facts *facts, task_runner *run_tasks,
                                       struct rules *rules);
bool rules_gather_rest(struct gatherer *g);

/* Fails with "hard-link" if there are denied_files: for a host that cannot guard them. */
bool rules_refuse_other_names(struct ctx *cx, const struct rules *rules);

/* A copy to which rules can be added. */
struct rules rules_copy(struct ctx *cx, const struct rules *rules);

struct verdict {
    bool allowed;
    const struct rule *rule; /* NULL: nothing grants it, or `class` denies it by name */
    enum deny_class class;
    /* A folder such as ".github" may not be moved only because protected names could be in it. */
    bool by_prefix;
};

struct verdict rules_may(struct ctx *cx, const struct rules *rules, enum right right,
                         const char *path);

/* What a call does to one name in a folder. */
enum change {
    CHANGE_MAKE_FOLDER,
    CHANGE_REMOVE_FOLDER,
    CHANGE_PLACE_FILE, /* makes it, or moves or links it there */
    CHANGE_REMOVE_FILE,
    CHANGE_PLACE_FOLDER_OR_LINK, /* a folder with its contents, or a symbolic link */
    CHANGE_MOVE_FOLDER_OR_LINK,
};

struct verdict rules_may_change(struct ctx *cx, const struct rules *rules, enum change change,
                                const char *path);

/* Whether `class` is waived at `path`, by name or as a whole. */
bool rules_waive(const struct rules *rules, enum deny_class class, const char *path);

/* Whether trust-handoff or persistence covers `path`, or would but for a waiver. */
bool rules_hand_off(struct ctx *cx, const struct rules *rules, const char *path);

static inline bool in_scratch(struct verdict verdict)
{
    return verdict.rule && verdict.rule->effect == EFFECT_SCRATCH;
}

/* Whether trust-handoff holds there: it is neither the run's own space nor waived. */
bool rules_guard(struct ctx *cx, const struct rules *rules, const char *path);

/* Where a path leads on the host. A missing tail is kept as written. */
const char *real_path(struct ctx *cx, const struct view *view, const char *path);

/* `path`, or the nearest thing above it that exists. */
const char *nearest_existing(struct ctx *cx, const struct view *view, const char *path);
