#include "linux/run.h"

#include "plan/host.h"
#include "plan/sockets.h"

#include "policy/flat.h"

#include <errno.h>
#include <linux/capability.h>
#include <unistd.h>

static void flat_rule(struct flat *flat, struct rule *rule)
{
    flat_text(flat, &rule->path);
    flat_text(flat, &rule->origin.key);
    FLAT(flat, rule->origin.kind);
    FLAT(flat, rule->effect);
    FLAT(flat, rule->rights);
    FLAT(flat, rule->literal);
    FLAT(flat, rule->direct);
    FLAT(flat, rule->in_home);
    FLAT(flat, rule->type);
    FLAT(flat, rule->class);
    FLAT(flat, rule->length);
    FLAT(flat, rule->next);
}

static void flat_rules(struct flat *flat, struct rules *rules)
{
    FLAT_VEC(flat, rules->table);
    EACH (rule, rules->table)
        flat_rule(flat, rule);
    FLAT_VEC(flat, rules->socket_patterns);
    EACH (rule, rules->socket_patterns)
        flat_rule(flat, rule);
    FLAT_VEC(flat, rules->globs);
    EACH (glob, rules->globs) {
        flat_rule(flat, &glob->rule);
        flat_text(flat, &glob->root);
        FLAT_VEC(flat, glob->names);
        EACH (name, glob->names) {
            flat_text(flat, &name->text);
            FLAT(flat, name->length);
            FLAT(flat, name->prefix);
            FLAT(flat, name->suffix);
        }
        FLAT(flat, glob->any_depth);
        FLAT(flat, glob->ends);
        FLAT(flat, glob->sound);
    }
    FLAT_VEC(flat, rules->denied_files);
    EACH (file, rules->denied_files) {
        FLAT(flat, file->device);
        FLAT(flat, file->inode);
        FLAT(flat, file->rights);
        FLAT(flat, file->class);
        flat_text(flat, &file->path);
    }
    FLAT_VEC(flat, rules->links);
    EACH (link, rules->links) {
        flat_text(flat, &link->path);
        flat_text(flat, &link->target);
    }
    flat_strings(flat, &rules->top_paths);
    FLAT(flat, rules->uses_lfs);
    FLAT(flat, rules->waived);
}

static void flat_settings(struct flat *flat, struct policy *policy)
{
    FLAT(flat, policy->exec);
    FLAT(flat, policy->map_exec);
    FLAT(flat, policy->pty);
    FLAT(flat, policy->net.mode);
    flat_hosts(flat, policy);
    flat_ports(flat, &policy->net.host_ports);
    flat_ports(flat, &policy->net.listen);
}

static void flat_facts(struct flat *flat, struct facts *facts)
{
    FLAT(flat, facts->features);
    FLAT(flat, facts->landlock_abi);
    FLAT(flat, facts->uid);
    flat_text(flat, &facts->cwd);
    flat_text(flat, &facts->home);
    flat_text(flat, &facts->private_home.id);
    flat_text(flat, &facts->private_home.store);
    flat_text(flat, &facts->unique_name);
    flat_text(flat, &facts->terminal);
    FLAT(flat, facts->watch);
    FLAT(flat, facts->watch_reads);
    FLAT_VEC(flat, facts->copies);
    EACH (copy, facts->copies) {
        flat_text(flat, &copy->path);
        flat_text(flat, &copy->text);
    }
    FLAT_VEC(flat, facts->inherited);
    EACH (file, facts->inherited) {
        FLAT(flat, file->node);
        FLAT(flat, file->readable);
    }
    FLAT(flat, facts->inherits_folder);
    if (flat->reading)
        facts->view = &host_view;
}

static void flat_home(struct flat *flat, struct private_home *home)
{
    FLAT(flat, home->use);
    flat_text(flat, &home->path);
    flat_text(flat, &home->files);
    FLAT_VEC(flat, home->downloads);
    EACH (download, home->downloads) {
        flat_text(flat, &download->name);
        flat_text(flat, &download->source);
        FLAT(flat, download->exists);
    }
    FLAT_VEC(flat, home->entries);
    EACH (entry, home->entries) {
        flat_text(flat, &entry->path);
        flat_text(flat, &entry->own);
        flat_text(flat, &entry->target);
        FLAT(flat, entry->type);
        FLAT(flat, entry->shown);
        FLAT(flat, entry->unlisted);
    }
}

static void flat_plan(struct flat *flat, struct plan *plan)
{
    struct policy *policy = flat_object(flat, plan->policy, sizeof *policy);
    struct facts *facts = flat_object(flat, plan->facts, sizeof *facts);
    flat_settings(flat, policy);
    flat_facts(flat, facts);
    plan->policy = plan->rules.policy = policy;
    plan->facts = plan->rules.facts = facts;
    flat_rules(flat, &plan->rules);

    FLAT_VEC(flat, plan->grants);
    EACH (grant, plan->grants) {
        flat_text(flat, &grant->path);
        FLAT(flat, grant->rights);
        FLAT(flat, grant->type);
        FLAT(flat, grant->direct);
        FLAT(flat, grant->fixed_path);
    }
    flat_strings(flat, &plan->split);
    flat_text(flat, &plan->tmp);
    flat_text(flat, &plan->shm);
    flat_text(flat, &plan->tls);
    flat_home(flat, &plan->home);
    EACH_OF (rule, plan->calls) {
        FLAT(flat, rule->action);
        FLAT(flat, rule->error);
        flat_text(flat, &rule->rule);
    }
    FLAT(flat, plan->t1);
    FLAT(flat, plan->net);
    FLAT(flat, plan->own_network);
    FLAT(flat, plan->shared_network);
    FLAT(flat, plan->listener);
    FLAT(flat, plan->guard);
    FLAT(flat, plan->kernel_writes_tmp);
    FLAT(flat, plan->kernel_writes_trees);
    FLAT(flat, plan->read_traps);
    FLAT(flat, plan->any_open_is_safe);
    FLAT(flat, plan->any_signal);
}

void flat_run(struct flat *flat, struct run *run)
{
    struct plan *plan = flat_object(flat, run->plan, sizeof *plan);
    flat_plan(flat, plan);
    run->plan = plan;
    run->record = flat_object(flat, run->record, sizeof *run->record);
    FLAT(flat, run->record->fd);
    FLAT(flat, run->record->tally_fd);
    FLAT(flat, run->record->rewritable);
    FLAT(flat, run->tag);
    FLAT(flat, run->command);
    FLAT(flat, run->first_group);
    FLAT(flat, run->command_fd);
    FLAT(flat, run->readable);
    FLAT(flat, run->proc);
    FLAT(flat, run->writable_proc);
    FLAT(flat, run->owner);
    FLAT(flat, run->host);
    FLAT(flat, run->timeout_ms);
    FLAT(flat, run->reports);
    FLAT(flat, run->direct_relay);
    FLAT(flat, run->undo.journals);
    FLAT(flat, run->undo.linker);
    FLAT(flat, run->undo.linker_pid);
    FLAT(flat, run->undo.host_journals);
    FLAT(flat, run->undo.for_linker);
    FLAT(flat, run->undo.limits);
    flat_text(flat, &run->undo.workspace);
    flat_strings(flat, &run->undo.command);
    FLAT(flat, run->trust);
    FLAT(flat, run->denials);
    flat_text(flat, &run->command_name);
    FLAT(flat, run->home);
    FLAT(flat, run->proxy);
    FLAT(flat, run->proxy_port);
    FLAT(flat, run->proxy_ports);
}

uint64_t warden_capabilities(const struct plan *plan)
{
    if (!plan->t1)
        return 0;
    bool mounts = plan->calls[CALLS_NEW_PROCESS].action == CALL_ASK || plan->home.use == HOME_KEPT;
    return 1U << CAP_SYS_PTRACE | (mounts ? 1U << CAP_SYS_ADMIN : 0);
}

uint64_t warden_first_capabilities(const struct plan *plan)
{
    bool makes_overlays = plan->t1 && plan->home.downloads.n;
    uint64_t capabilities = warden_capabilities(plan);
    if (makes_overlays)
        capabilities |= 1U << CAP_DAC_OVERRIDE;
    if (plan->t1 && has_stand_ins(plan))
        capabilities |= 1U << CAP_NET_BIND_SERVICE;
    return capabilities;
}

bool warden_may_write_proc(void)
{
    if (geteuid() != 0)
        return true;
    return access("/proc/sys/kernel/hostname", W_OK) < 0 && errno == EROFS;
}
