/* Compares each path with what the run left there. It changes nothing, but to unlock folders. */
#include "base/fd.h"
#include "base/text.h"
#include "cagectl/undo/steps.h"
#include "linux/kernel.h"
#include "plan/host.h"

static void survey_originals(struct undoing *u)
{
    const struct changes *changes = u->run->changes;
    EACH (item, changes->items)
        if ((*item)->after.object && (!S_ISDIR((*item)->after.state.mode) || (*item)->after.whole))
            u->uses[(*item)->after.object].moved = true;
    EACH (item, changes->items) {
        struct original_use *use = &u->uses[(*item)->before.object];
        if ((*item)->before.object == (*item)->after.object)
            use->moved = false;
        if ((*item)->before.object)
            use->first = &(*item)->before.state;
    }
}

static bool raise_flag(bool *flag)
{
    bool was_down = !*flag;
    *flag = true;
    return was_down;
}

/* Both ends of a rename go together, and a file needs its folder. A folder that must give way
 * takes along all that is in it. */
static bool select_related(struct undoing *u, const struct item *item)
{
    struct step *step = step_of(u, item);
    struct original_use *uses[] = {&u->uses[item->before.object], &u->uses[item->after.object]};
    bool grew = false;
    EACH_OF (use, uses) {
        if ((*use)->moved && (*use)->selected)
            grew |= raise_flag(&step->selected);
        if ((*use)->moved && step->selected)
            grew |= raise_flag(&(*use)->selected);
    }
    const struct item *parent = item->parent;
    if (!parent)
        return grew;
    struct step *folder = step_of(u, parent);
    bool is_replaced = has_side(&parent->before) && !item_stays(parent);
    if (is_replaced && step->selected && has_side(&item->before))
        grew |= raise_flag(&folder->selected);
    if ((folder->along || (is_replaced && folder->selected)) && has_side(&item->after) &&
        raise_flag(&step->selected))
        grew = step->along = true;
    return grew;
}

void undo_select(struct undoing *u, const strings *paths)
{
    const struct changes *changes = u->run->changes;
    u->uses = alloc(u->cx, (size_t)changes->objects + 1, sizeof *u->uses);
    survey_originals(u);
    for (size_t i = 0; i < changes->items.n; i++)
        PUSH(u->cx, u->steps, {.selected = !paths->n});
    for (size_t i = 0; i < paths->n; i++) {
        const struct item *item = item_find_path(u->cx, changes, paths->at[i]);
        if (item)
            step_of(u, item)->selected = true;
    }
    EACH (item, changes->items)
        if ((*item)->parent && step_of(u, (*item)->parent)->selected)
            step_of(u, *item)->selected = true;
    for (bool grew = paths->n; grew;) {
        grew = false;
        for (size_t i = changes->items.n; i--;)
            grew |= select_related(u, changes->items.at[i]);
    }
}

static void leave(struct step *step, const char *reason)
{
    step->fate = FATE_LEFT;
    step->reason = reason;
}

static long read_present(struct undoing *u, const struct item *item, struct file_state *present)
{
    if (!item->parent)
        return state_read(u->cx, u->folders.root, present);
    if (!step_of(u, item->parent)->enters)
        return step_of(u, item->parent)->unseen;
    int folder = folder_unlock(&u->folders, item->parent, S_IXUSR);
    if (folder < 0)
        return folder;
    OWNED int fd = open_direct(folder, item->name, O_PATH | O_NOFOLLOW, 0);
    if (fd < 0)
        return errno == ENOENT ? 0 : -errno;
    return state_read(u->cx, fd, present);
}

static bool is_as_left(const struct item *item, const struct file_state *present)
{
    return !item->late && looks_the_same(present, &item->after.state);
}

/* Two files that have changed places may look the same, and any two folders do. */
static bool is_as_before(const struct item *item, const struct file_state *present)
{
    const struct side *before = &item->before, *after = &item->after;
    if (!looks_the_same(present, &before->state) ||
        (before->whole && present->inode != before->state.inode))
        return false;
    if (!is_as_left(item, present))
        return true;
    if (after->whole)
        return present->inode != after->state.inode;
    return (after->object || !item->kept) && present->inode == before->state.inode &&
           present->inode != after->state.inode;
}

/* Undoing another name of the file has restored it, and so changed what this name shows. */
static bool is_restored_elsewhere(const struct undoing *u, const struct item *item,
                                  const struct file_state *present)
{
    const struct file_state *first = u->uses[item->after.object].first;
    return first && !item->late && !S_ISDIR(present->mode) && present->names > 1 &&
           present->inode == item->after.state.inode && looks_the_same(present, first);
}

/* With --force: whether what is there can stand for the original that the run left there. A file
 * with other names that the run never had must not be written to. */
static bool stands_for_after(const struct item *item, const struct file_state *present)
{
    const struct file_state *after = &item->after.state;
    if (!same_type(present, after) || S_ISLNK(present->mode))
        return false;
    return S_ISDIR(present->mode) || present->inode == after->inode || present->names == 1;
}

/* A folder that is there on both sides has only its mode to differ in. */
static void decide_lasting_folder(struct undoing *u, const struct item *item, struct step *step)
{
    uint32_t before = item->before.state.mode, after = item->after.state.mode;
    step->stays = step->enters = true;
    if (!step->selected ||
        (before == after && same_attributes(&item->before.state, &item->after.state) &&
         item->before.state.group == item->after.state.group))
        return;
    if (step->present.mode == after || u->force)
        step->fate = FATE_RESTORE;
    else if (step->present.mode != before)
        leave(step, "its mode has been changed since");
}

/* The run has only opened it, passed through it or failed to change it. */
static bool is_unchanged(const struct item *item)
{
    const struct file_state *before = &item->before.state, *after = &item->after.state;
    return item_stays(item) && !item->rewritten && looks_the_same(before, after) &&
           same_attributes(before, after) && before->group == after->group;
}

static void decide_item(struct undoing *u, const struct item *item, struct step *step)
{
    const struct file_state *present = &step->present;
    bool is_folder = S_ISDIR(present->mode);
    bool as_left = is_as_left(item, present) || is_restored_elsewhere(u, item, present);
    bool is_way = !has_side(&item->before) && !has_side(&item->after);
    if (is_way && !(item->parent && step_of(u, item->parent)->empties)) {
        step->enters = is_folder;
        return;
    }
    if (is_folder && item_stays(item) && S_ISDIR(item->before.state.mode)) {
        decide_lasting_folder(u, item, step);
        return;
    }
    if (is_as_before(item, present)) {
        step->holds = item->before.object;
        step->stays = true;
        step->enters = is_folder && !item->before.whole;
        return;
    }
    step->holds = as_left || stands_for_after(item, present) ? item->after.object : 0;
    step->enters = is_folder && !(item->after.whole && step->holds);
    step->forced = !as_left;
    if (is_folder)
        step->stays = step->enters && S_ISDIR(item->before.state.mode) && !item->before.whole;
    else
        step->stays = step->holds && step->holds == item->before.object;
    if (!step->selected)
        return;
    bool must_be_folder = u->force && S_ISDIR(item->before.state.mode);
    if (!as_left && is_unchanged(item) && !must_be_folder)
        return;
    if (as_left || u->force)
        step->fate = FATE_RESTORE;
    else if (!present->mode)
        leave(step, "it has been removed since");
    else
        leave(step,
              has_side(&item->after) ? "it has been changed since" : "it has been made since");
    step->empties = step->fate == FATE_RESTORE && step->enters && !step->stays;
}

/* A folder that has to go may hold what the run knows nothing of. */
static long add_strangers(struct undoing *u, struct item *item)
{
    CTX(cx);
    struct changes *changes = u->run->changes;
    int fd = folder_unlock(&u->folders, item, S_IRUSR | S_IXUSR);
    if (fd < 0)
        return fd;
    folder_entries entries = host_view.list(&cx, link_to(fd).text, SIZE_MAX);
    EACH (entry, entries) {
        item_in(u->cx, changes, item, entry->name);
        while (u->steps.n < changes->items.n)
            PUSH(u->cx, u->steps, {.selected = true});
    }
    return -entries.error;
}

static void note_uses(struct undoing *u, const struct item *item)
{
    const struct step *step = step_of(u, item);
    struct original_use *use = &u->uses[step->holds];
    if (!step->holds || step->enters || step->fate == FATE_LEFT ||
        (step->forced && step->fate == FATE_AS_IS))
        return;
    if (step->stays) {
        use->folder = item->parent;
        use->name = item->name;
    }
    use->held |= step->fate == FATE_RESTORE;
    use->needs_bytes |= step->holds == item->after.object && (item->rewritten || step->forced) &&
                        !is_as_before(item, &step->present);
}

static bool will_be_folder(const struct undoing *u, const struct item *item)
{
    const struct step *step = step_of(u, item);
    return step->fate == FATE_RESTORE ? S_ISDIR(item->before.state.mode) : step->enters;
}

/* Leaves what depends on something that is left. Returns whether it did. */
static bool leave_dependent(struct undoing *u, const struct item *item)
{
    struct step *step = step_of(u, item), *parent = step_of(u, item->parent);
    struct original_use *old = &u->uses[item->before.object], *now = &u->uses[item->after.object];
    if (step->fate != FATE_RESTORE) {
        bool spread = false;
        if (step->fate == FATE_LEFT && old->moved)
            spread |= raise_flag(&old->left);
        if (step->fate == FATE_LEFT && now->moved)
            spread |= raise_flag(&now->left);
        if (!step->present.mode || !parent->empties || parent->fate != FATE_RESTORE)
            return spread;
        bool is_explained = step->fate == FATE_LEFT && !has_side(&item->parent->before);
        leave(parent, is_explained ? NULL : "a folder that is not empty is in its place");
        return true;
    }
    bool has_source = item->kept || old->folder || old->held ||
                      !(S_ISREG(item->before.state.mode) || item->before.whole);
    if (has_side(&item->before) && !will_be_folder(u, item->parent))
        leave(step, "its folder is not there");
    else if (step->along && parent->fate == FATE_LEFT)
        leave(step, NULL);
    else if (old->left || now->left)
        leave(step, "it was renamed, and its other name is left");
    else if (!step->stays && !has_source)
        leave(step, "it was only renamed or altered, and is now gone");
    return step->fate == FATE_LEFT;
}

void undo_decide(struct undoing *u)
{
    const struct changes *changes = u->run->changes;
    for (size_t i = 0; i < changes->items.n; i++) {
        struct item *item = changes->items.at[i];
        long error = step_of(u, item)->unseen = read_present(u, item, &step_of(u, item)->present);
        bool is_changed =
            (has_side(&item->before) || has_side(&item->after)) && !is_unchanged(item);
        if (!error)
            decide_item(u, item, step_of(u, item));
        if (!error && step_of(u, item)->empties)
            error = add_strangers(u, item);
        if (error && step_of(u, item)->selected && (is_changed || step_of(u, item)->empties))
            leave(step_of(u, item), strerror((int)-error));
        note_uses(u, item);
        folders_rest(&u->folders);
    }
    for (bool spread = true; spread;) {
        spread = false;
        for (size_t i = changes->items.n; --i;)
            spread |= leave_dependent(u, changes->items.at[i]);
        for (size_t i = 1; i < changes->items.n; i++)
            spread |= leave_dependent(u, changes->items.at[i]);
    }
    EACH (item, changes->items) {
        const struct step *step = step_of(u, *item);
        if (step->fate != FATE_RESTORE)
            continue;
        u->total++;
        if (!step->stays)
            u->uses[(*item)->before.object].wanted = true;
    }
}
