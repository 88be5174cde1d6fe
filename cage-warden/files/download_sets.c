#include "cage-warden/files/download_sets.h"

#include "base/fd.h"
#include "base/text.h"
#include "cage-warden/files/layer_merge.h"
#include "linux/home.h"
#include "linux/kernel.h"
#include "linux/scratch.h"
#include "plan/host.h"

#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>

typedef VEC(long long) numbers;

static const char *name_of(struct ctx *cx, long long number)
{
    return format(cx, SET_PREFIX "%lld", number);
}

/* Earlier runs could write here, so no link is followed. */
static int open_set(int files, long long number)
{
    CTX(cx);
    return open_direct(files, name_of(&cx, number), O_RDONLY | O_DIRECTORY, 0);
}

static int number_order(const void *left, const void *right)
{
    const long long *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

/* From the bottom up. */
static numbers list_sets(struct ctx *cx, int files)
{
    numbers sets = {0};
    folder_entries entries = host_view.list(cx, format(cx, "%d", files), SIZE_MAX);
    EACH (entry, entries) {
        const char *digits = after(entry->name, SET_PREFIX);
        long long number;
        /* Two spellings of one number would have a set merged with itself, and so removed. */
        if (digits && entry->type == NODE_FOLDER && parse_number(digits, 0, INT32_MAX, &number) &&
            streq(entry->name, name_of(cx, number)))
            PUSH(cx, sets, number);
    }
    if (sets.n)
        qsort(sets.at, sets.n, sizeof *sets.at, number_order);
    return sets;
}

static void merge_sets(struct ctx *cx, int files)
{
    numbers sets = list_sets(cx, files);
    OWNED int top = sets.n ? open_set(files, sets.at[--sets.n]) : -1;
    while (top >= 0 && sets.n--) {
        OWNED int below = open_set(files, sets.at[sets.n]);
        if (below < 0 || !merge_layers(top, below))
            return;
        remove_tree_at("/proc", files, name_of(cx, sets.at[sets.n]));
    }
}

/* Makes it if need be. Returns its folder, -EBUSY if another set may do, or another -errno. */
static long lock_set(int files, long long number)
{
    CTX(cx);
    if (mkdirat(files, name_of(&cx, number), S_IRWXU) < 0 && errno != EEXIST)
        return -errno;
    OWNED int set = open_set(files, number);
    if (set < 0)
        return errno == EMFILE || errno == ENFILE || errno == ENOMEM ? -errno : -EBUSY;
    if (flock(set, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK ? -EBUSY : -errno;
    struct stat st;
    /* The run that had it may have removed it since we opened it. */
    return fstat(set, &st) == 0 && st.st_nlink ? fd_take(&set) : -EBUSY;
}

bool take_download_set(struct ctx *cx, int files, int home_lock, struct download_sets *sets)
{
    numbers read = list_sets(cx, files);
    if (read.n > 1 && home_take(home_lock)) {
        merge_sets(cx, files);
        home_share(home_lock);
        read = list_sets(cx, files);
    }
    if (read.n > READ_SETS)
        read.n = READ_SETS;

    long long own = read.n ? read.at[read.n - 1] : 0, fresh = own + 1;
    long lock = lock_set(files, own);
    /* No run would read one more set, so a lower one is better. */
    for (size_t i = read.n == READ_SETS ? read.n - 1 : 0; lock == -EBUSY && i--;)
        lock = lock_set(files, own = read.at[i]);
    while (lock == -EBUSY)
        lock = lock_set(files, own = fresh++);

    *sets = (struct download_sets){name_of(cx, own), (int)lock, {0}};
    for (size_t i = read.n; i--;)
        if (read.at[i] != own)
            PUSH(cx, sets->others, name_of(cx, read.at[i]));
    return lock >= 0;
}
