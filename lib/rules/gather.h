/* The state of rules_gather, and the ways to add a rule to its table. */
#pragma once

#include "base/path.h"
#include "base/text.h"
#include "rules/resolve.h"
#include "rules/rules.h"

struct linked_file {
    const char *path;
    struct node node;
    unsigned rights; /* that are denied */
    enum deny_class class;
};

/* What a rule depends on, and could not be read or searched in full. */
struct unread {
    const char *path, *why;
    unsigned rights; /* that the rule denies */
    enum deny_class class;
};

struct gatherer {
    struct ctx *cx;
    struct rules *rules;
    const struct view *view;
    task_runner *run_tasks;
    VEC(struct linked_file) linked; /* denied files with more than one name */
    VEC(struct unread) unread;
    VEC(struct unread) closed;        /* others' folders in which names were sought in vain */
    strings skipped;                  /* the real paths of the folders marked "skip" or "store" */
    strings programs;                 /* ...and of those marked "programs" */
    struct git_handoff *git;          /* once git's settings are being protected */
    VEC(struct git_key) git_keys;     /* once they are needed */
    strings glob_roots[ORIGIN_KINDS]; /* as written */
    strings left_folders;             /* anchored, as a ".." follows them */
    struct resolver resolver;
    const struct rules *allows; /* once they are all known, unreachable rules are left out */
};

static inline struct resolved resolve(struct gatherer *g, const char *path)
{
    return resolve_with(&g->resolver, path);
}

/* `rule.path` is as written; these resolve it. */
bool add_allow(struct gatherer *g, struct rule rule);
struct rule add_deny(struct gatherer *g, struct rule rule);
/* For a path that a later launch may grant. */
void add_anchor(struct gatherer *g, const struct resolved *to);
void add_marker(struct ctx *cx, struct rules *rules, enum effect effect, const char *path);
