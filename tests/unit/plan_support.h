/* What the tests of lib/plan share: a file system in memory, and the kinds of host. */
#pragma once

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "darwin/macos.h"
#include "plan/plan.h"
#include "policy_support.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#define HOME "/home/me"
#define WORK "/home/me/work"
#define WRITES "'fs':{'write':['.']}"
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

enum host {
    T2_BARE = HAS_LANDLOCK | HAS_NPROC,
    T1_BARE = T2_BARE | HAS_NAMESPACES,
    T2_YAMA = T2_BARE | HAS_LISTENER | HAS_SIGNAL_SCOPE,
    T2 = T2_YAMA | HAS_SIDECAR | HAS_GETFD,
    T1 = T2 | HAS_NAMESPACES,
};

struct fake_file {
    const char *path;
    const char *text; /* a file's contents, or a link's target */
    enum node_type type;
    bool foreign; /* someone else's, and readable by all */
};

/* A view has no state of its own, and Criterion gives each test a process. */
static struct {
    VEC(struct fake_file) files;
    bool folds_case;
} disk;

static inline struct fake_file *fake_find(const char *path)
{
    EACH (file, disk.files)
        if (streq(file->path, path))
            return file;
    return NULL;
}

/* Makes the folders on the way too. */
static inline void put(struct ctx *cx, enum node_type type, const char *path, const char *text)
{
    if (fake_find(path))
        return;
    PUSH(cx, disk.files, {path, text, type, false});
    put(cx, NODE_FOLDER, path_parent(cx, path), NULL);
}

static inline struct node fake_look(const char *path)
{
    const struct fake_file *file = fake_find(path);
    if (!file)
        return (struct node){.type = NODE_MISSING};
    return (struct node){
        file->type,    1, (uint64_t)(file - disk.files.at), 1, !file->foreign, file->foreign,
        !file->foreign};
}

static inline const char *fake_text(const char *path, enum node_type type)
{
    const struct fake_file *file = fake_find(path);
    return file && file->type == type ? file->text : NULL;
}

static inline const char *fake_read_link(struct ctx *cx, const char *path)
{
    (void)cx;
    return fake_text(path, NODE_LINK);
}

static inline const char *fake_read_file(struct ctx *cx, const char *path)
{
    const struct view links_only = {.look = fake_look, .read_link = fake_read_link};
    errno = ENOENT;
    return fake_text(real_path(cx, &links_only, path), NODE_FILE);
}

static inline const char *fake_home_of(struct ctx *cx, const char *user)
{
    (void)cx;
    return streq(user, "me") ? HOME : NULL;
}

static inline folder_entries fake_list(struct ctx *cx, const char *path, size_t most)
{
    folder_entries entries = {0};
    EACH (file, disk.files)
        if (entries.n < most && path_below(file->path, path) &&
            streq(path_parent(cx, file->path), path))
            PUSH(cx, entries, {path_name(file->path), file->type});
    return entries;
}

static inline bool fake_folds_case(struct ctx *cx, const char *path)
{
    (void)cx, (void)path;
    return disk.folds_case;
}

/* Also lays out a small system, with a home that holds a key and a workspace. */
static inline struct facts *host(struct ctx *cx, unsigned features)
{
    static const struct view view = {fake_look, fake_read_link,  fake_read_file,
                                     fake_list, fake_folds_case, fake_home_of};
    static const struct fake_file usual[] = {
        {"/usr/bin/sh", "", NODE_FILE, false},     {"/bin", "usr/bin", NODE_LINK, false},
        {"/etc/passwd", "", NODE_FILE, false},     {"/etc/shadow", "", NODE_FILE, false},
        {"/dev/null", "", NODE_DEVICE, false},     {"/dev/shm", "", NODE_FOLDER, false},
        {"/proc/1/environ", "", NODE_FILE, false}, {"/tmp", "", NODE_FOLDER, false},
        {HOME "/.ssh/id", "", NODE_FILE, false},   {HOME "/notes/todo", "", NODE_FILE, false},
        {WORK "/src/main.c", "", NODE_FILE, false}};
    EACH_OF (file, usual)
        put(cx, file->type, file->path, file->text);
    struct facts *facts = alloc(cx, 1, sizeof *facts);
    *facts = (struct facts){.features = features,
                            .landlock_abi = features & HAS_SIGNAL_SCOPE ? 6 : 3,
                            .uid = 1000,
                            .home = HOME,
                            .cwd = WORK,
                            .environment = alloc(cx, 1, sizeof(char *)),
                            .host_tmp = "/tmp",
                            .unique_name = "cage-1",
                            .view = &view};
    PUSH(cx, facts->homes, HOME);
    return facts;
}

/* NULL where planning fails. */
static inline struct plan *try_plan(struct ctx *cx, const struct facts *facts, const char *members)
{
    struct policy policy = parsed(cx, members), *bound = alloc(cx, 1, sizeof *bound);
    struct bindings bindings = {.home = facts->home, .default_workspace = facts->cwd};
    cr_assert(policy_bind(cx, &policy, &bindings, bound), "%s", cx->error.message);
    struct plan *plan = alloc(cx, 1, sizeof *plan);
    struct rules rules;
    return rules_gather(cx, bound, facts, &rules) &&
                   (facts->macos ? lower_macos : plan_lower)(cx, &rules, plan)
               ? plan
               : NULL;
}

static inline struct plan *plan_with(struct ctx *cx, const struct facts *facts, const char *members)
{
    struct plan *plan = try_plan(cx, facts, members);
    cr_assert_not_null(plan, "%s: %s", members, cx->error.message);
    return plan;
}

static inline struct plan *plan_on(struct ctx *cx, unsigned features, const char *members)
{
    return plan_with(cx, host(cx, features), members);
}

/* `wanted` holds letters of "rwx". */
static inline void expect_rights(const struct plan *plan, const char *path, const char *wanted)
{
    CTX(cx);
    const char *found =
        format(&cx, "%s%s%s", rules_may(&cx, &plan->rules, MAY_READ, path).allowed ? "r" : "",
               rules_may(&cx, &plan->rules, MAY_WRITE, path).allowed ? "w" : "",
               rules_may(&cx, &plan->rules, MAY_EXEC, path).allowed ? "x" : "");
    cr_expect(streq(found, wanted), "%s: found <%s>, wanted <%s>", path, found, wanted);
}

static inline void expect_class(struct verdict verdict, enum deny_class class, const char *path)
{
    cr_expect(!verdict.allowed && verdict.class == class, "%s: allowed %d, class %d, wanted %d",
              path, verdict.allowed, verdict.class, class);
}

static inline bool is_stricter(const struct plan *plan, const char *part)
{
    CTX(cx);
    strings notes = plan_stricter(&cx, plan);
    EACH (note, notes)
        if (strstr(*note, part))
            return true;
    return false;
}
