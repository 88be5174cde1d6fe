#include "cage-warden/files/redirect.h"

#include "base/path.h"
#include "base/text.h"
#include "cage-warden/files/way_listing.h"
#include "plan/host.h"
#include "plan/way.h"
#include "rules/table.h"

#include <limits.h>

enum host_folder { HOST_TMP, HOST_SHM, HOST_PROC, HOST_FOLDERS };

static const char *const host_folders[] = {
    [HOST_TMP] = "/tmp", [HOST_SHM] = "/dev/shm", [HOST_PROC] = "/proc"};

static const char *_Atomic proc_listing;
static _Atomic bool has_redirected_link;

void redirect_proc_listing(const char *folder)
{
    proc_listing = folder;
}

static const char *own_folder_of(const struct plan *plan, enum host_folder host)
{
    if (host == HOST_TMP)
        return plan->read_traps & TRAP_FOR_TMP ? plan->tmp : NULL;
    if (host == HOST_SHM)
        return plan->shm;
    return plan->is_inner ? plan->proc_listing : proc_listing;
}

static bool is_granted_itself(const struct plan *plan, enum host_folder host)
{
    return host == HOST_TMP && marked(&plan->rules, EFFECT_ALLOW, host_folders[host]);
}

static bool redirects_home(const struct plan *plan)
{
    return plan->read_traps & TRAP_FOR_HOME;
}

bool lies_in_home_files(const struct plan *plan, const char *path)
{
    return redirects_home(plan) && path_within(path, plan->home.files);
}

const char *redirected_home_path(struct ctx *cx, const struct plan *plan, const char *path)
{
    if (!redirects_home(plan) || !is_private_path(&plan->home, path))
        return NULL;
    return in_home_files(cx, &plan->home, path);
}

const char *stand_in_for(const struct plan *plan, const char *host_folder)
{
    const struct home_entry *entry =
        redirects_home(plan) ? home_entry_at(&plan->home, host_folder) : NULL;
    if (entry)
        return entry->shown ? NULL : entry->own;
    for (enum host_folder host = 0; host < HOST_FOLDERS; host++)
        if (streq(host_folder, host_folders[host]) && !is_granted_itself(plan, host))
            return own_folder_of(plan, host);
    return NULL;
}

const char *stood_in_for(const struct plan *plan, const char *own_folder)
{
    const struct home_entry *entry =
        redirects_home(plan) ? home_entry_behind(&plan->home, own_folder) : NULL;
    if (entry)
        return entry->shown ? NULL : entry->path;
    for (enum host_folder host = 0; host < HOST_FOLDERS; host++) {
        const char *own = own_folder_of(plan, host);
        if (own && streq(own_folder, own) && !is_granted_itself(plan, host))
            return host_folders[host];
    }
    return NULL;
}

static bool stays_on_host(const struct plan *plan, const char *host_folder, const char *name)
{
    if (streq(host_folder, host_folders[HOST_PROC]))
        return true;
    char path[PATH_MAX];
    if (strlen(host_folder) + 1 + strlen(name) >= sizeof path)
        return false;
    stpcpy(stpcpy(stpcpy(path, host_folder), "/"), name);
    if (plan->home.path && path_below(path, plan->home.path))
        return home_entry_at(&plan->home, path);
    if (plan->facts->home && path_within(plan->facts->home, path))
        return true;
    if (plan->shm && path_within(plan->shm, path)) /* an inner run's has no rule of its own */
        return true;
    return leads_to_grant(plan, path);
}

static const char *folder_for_name(const struct plan *plan, const char *folder, const char *name)
{
    const char *own = stand_in_for(plan, folder);
    if (own)
        return stays_on_host(plan, folder, name) ? NULL : own;
    const char *host = stood_in_for(plan, folder);
    return host && stays_on_host(plan, host, name) ? host : NULL;
}

bool redirects_anything(const struct plan *plan)
{
    for (enum host_folder host = 0; host < HOST_FOLDERS; host++)
        if (own_folder_of(plan, host))
            return true;
    return redirects_home(plan);
}

const char *redirected_parent(const struct plan *plan, const char *path)
{
    if (!redirects_anything(plan))
        return NULL;
    CTX(cx);
    return folder_for_name(plan, path_parent(&cx, path), path_name(path));
}

bool names_redirection(const struct plan *plan, const char *absolute_path)
{
    if (!redirects_anything(plan))
        return false;
    char folder[PATH_MAX], *end = folder; /* with no final slash */
    if (strlen(absolute_path) >= sizeof folder)
        return true;
    *end = '\0';
    const char *rest = absolute_path;
    for (size_t length; (length = strcspn(rest += strspn(rest, "/"), "/")); rest += length) {
        char *name = end + 1;
        *(char *)mempcpy(name, rest, length) = '\0';
        if (streq(name, "..")) {
            if (redirects_home(plan) && streq(folder, plan->home.files))
                return true;
            end = end == folder ? folder : strrchr(folder, '/');
            *end = '\0';
        } else if (!streq(name, ".")) {
            if (folder_for_name(plan, folder, name))
                return true;
            *end = '/';
            end = name + length;
            if (streq(name, WAY_LISTINGS) && lies_among_listings(plan, folder))
                return true;
        }
    }
    return stand_in_for(plan, folder) != NULL;
}

/* Where it is a link or is missing, a walk never stands in it. */
static bool is_hosts_tmp_a_folder(void)
{
    static _Atomic enum node_type type;
    if (type == NODE_MISSING)
        type = host_view.look(host_folders[HOST_TMP]).type;
    return type == NODE_FOLDER;
}

static const char *redirected_tmp_path(struct ctx *cx, const struct plan *plan, const char *path)
{
    const char *tmp = host_folders[HOST_TMP], *own = stand_in_for(plan, tmp);
    if (!own || !path_below(path, tmp) || !is_hosts_tmp_a_folder())
        return NULL;
    const char *names = path + strlen(tmp) + 1;
    if (stays_on_host(plan, tmp, substring(cx, names, strcspn(names, "/"))))
        return NULL;
    return path_join(cx, own, names);
}

const char *path_in_stand_in(struct ctx *cx, const struct plan *plan, const char *path)
{
    const char *own = redirected_home_path(cx, plan, path);
    if (!own)
        own = redirected_tmp_path(cx, plan, path);
    if (!own || strlen(own) >= PATH_MAX)
        return NULL;
    return names_redirection(plan, own) || stood_in_for(plan, own) ? NULL : own;
}

bool may_be_redirected(const struct plan *plan, const char *absolute_path)
{
    /* Earlier runs have made links in the home. */
    return has_redirected_link || lies_in_home_files(plan, absolute_path) ||
           names_redirection(plan, absolute_path);
}

bool holds_redirection(const struct plan *plan, const char *tree)
{
    for (enum host_folder host = 0; host < HOST_FOLDERS; host++) {
        const char *own = own_folder_of(plan, host);
        if (path_within(host_folders[host], tree) || (own && path_within(own, tree)))
            return true;
    }
    /* The listing of /proc may yet be made there. */
    if (!plan->t1 && plan->tmp && path_within(plan->tmp, tree))
        return true;
    if (redirects_home(plan)) {
        if (path_within(plan->home.files, tree))
            return true;
        EACH (entry, plan->home.entries)
            if (!entry->shown && path_within(entry->path, tree))
                return true;
    }
    return may_be_redirected(plan, tree);
}

bool expects_redirected_links(void)
{
    return has_redirected_link;
}

void expect_redirected_links(void)
{
    has_redirected_link = true;
}

void note_new_link(const struct plan *plan, const char *path, const char *target)
{
    CTX(cx);
    if (lies_in_home_files(plan, path))
        return;
    if (names_redirection(plan, path_join(&cx, path_parent(&cx, path), target)))
        has_redirected_link = true;
}
