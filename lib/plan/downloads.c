/* Turns the grants of fs.downloads into folders of the private home that start from the host's. */
#include "rules/downloads.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/lower.h"
#include "rules/globs.h"
#include "rules/may.h"
#include "rules/table.h"

static bool has_rule_below(const struct rules *rules, const char *path, enum effect effect,
                           unsigned rights)
{
    struct rule_range below = rules_below(rules, path);
    EACH (rule, below)
        if (rule->effect == effect && rule->rights & rights)
            return true;
    return false;
}

/* No rule is asked about the single files, so none may be hidden, or be the run's to move. */
static bool is_readable_whole(struct ctx *cx, const struct rules *rules, const char *source)
{
    if ((rights_at(cx, rules, source) & (MAY_READ | MAY_WRITE)) != MAY_READ)
        return false;
    if (has_rule_below(rules, source, EFFECT_DENY, MAY_READ) ||
        has_rule_below(rules, source, EFFECT_ALLOW, MAY_WRITE))
        return false;
    EACH (glob, rules->globs)
        if (glob->rule.rights & MAY_READ && glob_may_match_below(glob, source))
            return false;
    EACH (file, rules->denied_files)
        if (file->rights & MAY_READ)
            return false;
    return true;
}

static bool is_private_whole(const struct plan *plan, const char *path)
{
    const struct rules *rules = &plan->rules;
    if (allow_over(rules, path, MAY_ALL) || has_rule_below(rules, path, EFFECT_ALLOW, MAY_ALL))
        return false;
    EACH (link, rules->links)
        if (paths_overlap(path, link->path))
            return false;
    return !path_within(plan->facts->cwd, path);
}

void lower_downloads(struct ctx *cx, struct plan *plan)
{
    struct private_home *home = &plan->home;
    if (!home->path)
        return;
    downloads wanted = {0};
    EACH (download, plan->rules.downloads) {
        /* On T2, copies from a folder that has gone must go too. */
        if (download->exists ? is_readable_whole(cx, &plan->rules, download->source) : !plan->t1)
            PUSH(cx, wanted, *download);
    }
    /* A source may lie in a writable tree, where a link would give the next run another folder. */
    bool has_changed = false;
    EACH (rule, plan->rules.table) {
        if (rule->effect != EFFECT_ALLOW || rule->origin.key != downloads_key)
            continue;
        rule->effect = EFFECT_ANCHOR;
        rule->rights = 0;
        has_changed = true;
    }
    if (has_changed)
        sort_rules(&plan->rules);
    EACH (download, wanted) {
        const char *path = path_join(cx, home->path, download->name);
        if (!home->files || !is_private_whole(plan, path))
            continue;
        PUSH(cx, home->downloads, *download);
        if (plan->t1) /* the mount point */
            PUSH(cx, home->entries, {path, NODE_FOLDER, .shown = false});
    }
}
