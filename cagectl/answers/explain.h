/* Foretells what a run meets: the evaluator's verdict, and what the lowering makes of it. Modes,
 * owners and a program's loader are not looked at. */
#pragma once

#include "plan/plan.h"

/* The interpreter on a script's first line, or NULL. A view reads only whole files. */
typedef const char *script_reader(struct ctx *cx, const char *path);

/* To read a folder is to list it, and to write one is to make a file in it. */
struct query {
    enum right right;
    const char *path; /* absolute, and it may hold links; NULL for a host */
    struct host_entry host;
    bool entry;   /* the write makes, removes or moves the name */
    bool replace; /* the write makes a new file beside it, and renames that over it */
    script_reader *interpreter_of; /* needed for MAY_EXEC */
    const char *program;           /* the one that was denied, or NULL */
    /* To share work among many queries to one plan. Either may be NULL. */
    struct resolver *resolver;
    const struct plan *without_home;
};

const struct plan *without_private_home(struct ctx *cx, const struct plan *plan);

/* The right that "read", "write", "exec" or "connect" names, else 0; and the way back. */
enum right right_named(const char *name);
const char *right_name(enum right right);

enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_GRANT, /* a rule that allows it would do */
    OBSTACLE_RULE,  /* hidden or protected */
    OBSTACLE_CLASS,
    OBSTACLE_EXEC_NEVER,
    OBSTACLE_GAPS,
    OBSTACLE_HOST, /* the policy allows it, and this host enforces less */
};

struct decision {
    enum obstacle obstacle;
    struct query query;    /* as asked, or about a script's interpreter or a file's folder */
    const char *real;      /* where that path leads */
    const char *denied_at; /* `real`, or a missing folder above it that cannot be made */
    struct origin origin;  /* with no layer where no written rule decides */
    enum deny_class class;
    const char *reason;
    const char *caveat; /* or NULL */
    bool accepted;      /* allowed only because the policy accepts that a rule is not enforced */
};

struct decision explain(struct ctx *cx, const struct plan *plan, struct query query);

/* About that path or host alone, wherever the command starts: no interpreter, no replacing. */
struct decision explain_one(struct ctx *cx, const struct plan *plan, struct query query);
