/* What a base grants, of the things that this host has. */
#include "rules/base.h"

#include "base/data.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/compare.h"
#include "rules/gather.h"
#include "rules/resolve.h"
#include "rules/system.h"

void allow_if_there(struct gatherer *g, const char *path, struct offer offer)
{
    struct rule rule = {.path = path,
                        .rights = offer.rights,
                        .optional = true,
                        .fixed_path = offer.system,
                        .origin = {"base", offer.key, ORIGIN_BASE}};
    (void)add_allow(g, rule); /* if it fails, it has granted nothing */
}

/* Runtimes size their heaps and pools by these. */
static void gather_cgroup(struct gatherer *g)
{
    static const char *const limits[] = {"cpu.max", "memory.max", "memory.high",
                                         "cpuset.cpus.effective", "cgroup.controllers"};
    const char *groups = g->view->read_file(g->cx, "/proc/self/cgroup");
    const char *own = groups ? after(groups, "0::/") : NULL;
    if (!own)
        return;
    const char *folder = format(g->cx, "/sys/fs/cgroup/%.*s", (int)strcspn(own, "\n"), own);
    EACH_OF (name, limits)
        allow_if_there(g, path_join(g->cx, folder, *name),
                       (struct offer){MAY_READ, "system", true});
}

static folder_entries list_folder(struct gatherer *g, const char *path)
{
    struct resolved folder = resolve(g, path);
    return entries_of(&g->resolver, &folder);
}

static void allow_listed(struct gatherer *g, const char *listed, struct offer offer)
{
    const char *home = g->rules->facts->home;
    if (strchr(listed, '*')) {
        const char *name = path_name(listed);
        size_t length = strcspn(name, "*");
        folder_entries etc = list_folder(g, "/etc");
        EACH (entry, etc)
            if (*entry->name == *name && !strncmp(entry->name, name, length))
                allow_if_there(g, path_join(g->cx, "/etc", entry->name), offer);
    } else if (*listed != '~') {
        allow_if_there(g, listed, offer);
    } else if (home) {
        allow_if_there(g, path_join(g->cx, home, listed + strlen("~/")), offer);
    }
}

/* The patterns and the classes need these listings anyway. Made first, they save a lookup for each
 * tool that is not installed. */
static void list_ahead(struct gatherer *g)
{
    static const char *const in_home[] = {".", ".config", ".local/share"};
    const char *home = g->rules->facts->home;
    if (g->rules->policy->base == BASE_NONE)
        return;
    list_folder(g, "/");
    list_folder(g, "/etc");
    if (g->rules->policy->base != BASE_DEVELOPER || !home)
        return;
    EACH_OF (folder, in_home)
        list_folder(g, path_join(g->cx, home, *folder));
}

static void allow_lists(struct gatherer *g, bool writable)
{
    const struct policy *policy = g->rules->policy;
    for (const struct base_list *list = system_of(g->rules->facts)->bases; list->paths; list++) {
        if (list->base > policy->base || ((list->rights & MAY_WRITE) != 0) != writable)
            continue;
        const char *key = list->base == BASE_SYSTEM ? "system" : "developer";
        struct offer offer = {list->rights, key, list->system};
        EACH_IN_DATA (path, list->paths)
            allow_listed(g, path, offer);
    }
}

static bool is_granted(const struct gatherer *g, enum right right, const char *path)
{
    EACH (rule, g->rules->table)
        if (rule->effect == EFFECT_ALLOW && rule->rights & right && path_within(path, rule->path))
            return true;
    return false;
}

/* The helpers and the data file are parts of our programs, so whoever may run one has them too. */
static void gather_helpers(struct gatherer *g)
{
    const struct facts *facts = g->rules->facts;
    /* For cagectl why. */
    bool offers_cagectl = g->rules->policy->base == BASE_DEVELOPER && !facts->macos;
    if (offers_cagectl && facts->connector && !is_granted(g, MAY_EXEC, facts->connector))
        allow_if_there(g, facts->connector,
                       (struct offer){MAY_READ | MAY_EXEC, "developer", false});
    EACH (program, facts->programs)
        if (is_granted(g, MAY_EXEC, *program) && !is_granted(g, MAY_EXEC, facts->data_file))
            allow_if_there(g, path_parent(g->cx, facts->data_file),
                           (struct offer){MAY_READ | MAY_EXEC, "launcher-files", false});
}

static bool is_public_pem(const char *text)
{
    return text && strstr(text, "-----BEGIN CERTIFICATE-----") && !strstr(text, "PRIVATE KEY");
}

/* The variable is no part of the policy, so it gains the run nothing but certificates. */
static void allow_certificates(struct gatherer *g, const char *variable)
{
    const struct policy *policy = g->rules->policy;
    const char *path = environment_value(g->rules->facts->environment, variable);
    if (!path || *path != '/')
        return;
    if (!names_cover(&policy->env.pass, variable) || names_cover(&policy->env.drop, variable))
        return;
    struct resolved file = resolve(g, path);
    if (is_granted(g, MAY_READ, file.path) || is_public_pem(text_of(&g->resolver, &file)))
        allow_if_there(g, path, (struct offer){MAY_READ, "developer", false});
    else
        add_anchor(g, &file);
}

void gather_base_files(struct gatherer *g)
{
    list_ahead(g);
    allow_lists(g, false);
    if (g->rules->policy->base != BASE_NONE)
        gather_cgroup(g);
    if (g->rules->policy->base == BASE_DEVELOPER)
        EACH_IN_DATA (variable, "developer.certificates")
            allow_certificates(g, variable);
    gather_helpers(g);
}

void gather_base_devices(struct gatherer *g)
{
    const struct policy *policy = g->rules->policy;
    allow_lists(g, true);
    if (policy->tty == TTY_INHERIT)
        allow_if_there(g, "/dev/tty", (struct offer){MAY_READ | MAY_WRITE, "tty", true});
}
