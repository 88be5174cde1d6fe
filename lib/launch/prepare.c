#include "launch/prepare.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "launch/helper.h"
#include "launch/state_folder.h"
#include "rules/homes.h"
#include "rules/repository.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

static const char *const programs[] = {"cage-exec", "cage-exec-session", "cage-run", "cagectl"};

/* NULL unless it is a plain file with a name. */
static const char *file_behind(struct ctx *cx, int fd)
{
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) || !st.st_nlink)
        return NULL;
    return descriptor_path(cx, fd);
}

void protect_descriptor(struct ctx *cx, struct facts *facts, int fd)
{
    const char *path = file_behind(cx, fd);
    if (path)
        PUSH(cx, facts->own_files, path);
}

static void protect_programs(struct ctx *cx, struct facts *facts)
{
    const char *self = own_program(cx);
    if (!self)
        return;
    PUSH(cx, facts->own_files, self);
    protect_helpers(cx, facts);
    EACH_OF (name, programs) {
        const char *sibling = path_join(cx, path_parent(cx, self), *name);
        if (host_view.look(sibling).type == NODE_MISSING)
            continue;
        PUSH(cx, facts->programs, sibling);
        if (!streq(sibling, self))
            PUSH(cx, facts->own_files, sibling);
        if (streq(*name, "cagectl"))
            facts->connector = sibling;
    }
}

/* The class secrets covers the trusted versions, and no waiver of it may let a run add to them. */
static void protect_trust_folder(struct ctx *cx, const struct policy *policy, struct facts *facts)
{
    const char *folder = trust_folder(cx, facts->home);
    EACH (waiver, policy->waivers)
        if (folder && waiver->class == CLASS_SECRETS && !strings_have(&facts->own_files, folder))
            PUSH(cx, facts->own_files, folder);
}

static bool read_policy(struct ctx *cx, const struct options *options, struct source *source)
{
    const char *file = options->policy_file;
    const char *name = file ? file : format(cx, "descriptor %d", options->policy_fd);
    OWNED int fd = file ? open(file, O_RDONLY | O_CLOEXEC | O_NOCTTY) : options->policy_fd;
    size_t length = 0;
    const char *text = fd < 0 ? NULL : fd_read_all(cx, fd, POLICY_MAX_BYTES, &length);
    if (!text && errno == EFBIG)
        return fail(cx, "bad-policy", "%s: larger than the limit of 1 MiB; shorten it", name);
    if (!text)
        return fail(cx, "bad-policy",
                    "%s: cannot read the policy: %s; give a JSON file, or "
                    "--preset NAME",
                    name, strerror(errno));
    source->text = text;
    source->name = source->file = file_behind(cx, fd);
    /* The name that was given, or a link on the way could be turned to another policy. */
    if (file && source->file && !after(file, "/dev/") && !after(file, "/proc/"))
        source->name = path_join(cx, options->cwd, file);
    return policy_add_text(cx, &source->policy, name, text, length);
}

bool source_read(struct ctx *cx, const struct options *options, struct source *source)
{
    *source = (struct source){0};
    if (!load_data(cx))
        return false;
    bool read = options->preset ? policy_add_preset(cx, &source->policy, options->preset)
                                : read_policy(cx, options, source);
    if (!read || !reserve_standard_streams(cx)) /* --policy-fd may have been one */
        return false;
    return policy_add_json(cx, &source->policy, "command line", options->layer);
}

static void find_repository(struct ctx *cx, struct prepared *p)
{
    const char *workspace = slot_binding(&p->bindings, "workspace");
    if (!workspace || !policy_uses_repository(&p->policy))
        return;
    if (p->facts.macos || !streq(workspace, p->options->cwd))
        workspace = real_path(cx, p->facts.view, workspace);
    const char *top = repository_of(cx, &p->facts, workspace);
    if (!streq(top, workspace))
        p->bindings.default_repository = top;
}

/* Nobody means to hand over a whole home by standing in it. */
static bool find_bindings(struct ctx *cx, struct prepared *p)
{
    const struct facts *facts = &p->facts;
    const char *cwd = p->options->cwd;
    p->bindings.home = facts->home;
    const char *real = facts->macos ? real_path(cx, facts->view, cwd) : cwd;
    p->bindings.default_workspace = holds_a_home(cx, facts, real) ? NULL : cwd;
    EACH (slot, p->options->slots) {
        if (*slot->value == '~' && !facts->home)
            return fail(cx, "unbound-slot", "--grant %s: \"~\" has no meaning; set HOME",
                        slot->name);
        const char *path = path_expand(cx, facts->home, slot->value);
        PUSH(cx, p->bindings.slots, {slot->name, path_clean(cx, path)});
    }
    find_repository(cx, p);
    return true;
}

static bool find_cwd(struct ctx *cx, struct prepared *p)
{
    const struct options *options = p->options;
    const char *logical = getenv("PWD");
    p->facts.cwd = options->cwd;
    if (logical && *logical == '/' && !streq(logical, options->cwd))
        PUSH(cx, p->facts.passages, logical);
    if (!options->chdir)
        return true;
    const char *given = path_expand(cx, p->facts.home, options->chdir);
    const char *written = path_join(cx, options->cwd, given);
    PUSH(cx, p->facts.passages, written);
    p->facts.cwd = real_path(cx, &host_view, written);
    return host_view.look(p->facts.cwd).type == NODE_FOLDER ||
           fail(cx, "missing-path", "--chdir %s: no such folder; make it first", options->chdir);
}

bool prepare_unbound(struct ctx *cx, const struct options *options, const struct source *source,
                     const struct facts *user, struct prepared *p)
{
    *p = (struct prepared){.options = options, .policy = source->policy, .facts = *user};
    p->facts.needs_t1 = options->needs_t1;
    p->facts.policy_file = source->file;
    if (source->name)
        PUSH(cx, p->facts.own_files, source->name);
    protect_programs(cx, &p->facts);
    protect_trust_folder(cx, &p->policy, &p->facts);
    return find_cwd(cx, p) && find_bindings(cx, p);
}

bool prepare_bound(struct ctx *cx, const struct options *options, const struct source *source,
                   const struct facts *user, struct prepared *p)
{
    return prepare_unbound(cx, options, source, user, p) &&
           policy_bind(cx, &p->policy, &p->bindings, &p->bound);
}

bool prepare_policy(struct ctx *cx, const struct options *options, struct prepared *p)
{
    struct source source;
    if (!source_read(cx, options, &source))
        return false;
    struct facts user = {0};
    probe_user(cx, &user);
    return prepare_bound(cx, options, &source, &user, p);
}

bool wants_own_network(const struct policy *policy)
{
    return policy->net.mode != NET_ALL;
}

bool wants_servers(const struct policy *policy)
{
    return policy->net.mode == NET_LOOPBACK || policy->net.mode == NET_LISTED;
}

struct rules rules_with_kernel(struct ctx *cx, const struct rules *gathered, struct kernel kernel)
{
    struct facts *facts = alloc(cx, 1, sizeof *facts);
    *facts = facts_with_kernel(gathered->facts, kernel);
    struct rules rules = *gathered;
    rules.facts = facts;
    return rules;
}
