#include "cage-warden/files/locks.h"

#include "cage-warden/files/place.h"
#include "cage-warden/workers.h"

#include <pthread.h>
#include <sys/queue.h>

struct folder_lock {
    const struct file_id *folders;
    size_t count;
    int unidentified; /* the one folder, while `folders` is NULL */
    struct file_id id;
    LIST_ENTRY(folder_lock) link;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t released = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, folder_lock) held;

/* Most locks meet no other, so a folder's identity is asked for only when one does. */
static bool identify(struct folder_lock *lock)
{
    struct statx st;
    if (lock->folders)
        return true;
    if (examine(lock->unidentified, "", &st))
        return false;
    lock->id = id_of(&st);
    lock->folders = &lock->id;
    return true;
}

static bool may_overlap(struct folder_lock *a, struct folder_lock *b)
{
    if (!identify(a) || !identify(b))
        return true;
    for (size_t i = 0; i < a->count; i++)
        for (size_t k = 0; k < b->count; k++)
            if (same_file(a->folders[i], b->folders[k]))
                return true;
    return false;
}

static bool is_free(struct folder_lock *wanted)
{
    struct folder_lock *other;
    LIST_FOREACH(other, &held, link)
    if (may_overlap(wanted, other))
        return false;
    return true;
}

static struct folder_lock *take(struct call *call, struct folder_lock wanted)
{
    struct folder_lock *lock = reserve(&call->cx, 1, sizeof *lock);
    *lock = wanted;
    pthread_mutex_lock(&mutex);
    if (!is_free(lock))
        expect_delay(call);
    while (!is_free(lock))
        pthread_cond_wait(&released, &mutex);
    LIST_INSERT_HEAD(&held, lock, link);
    pthread_mutex_unlock(&mutex);
    return lock;
}

struct folder_lock *lock_folders(struct call *call, const struct file_id *folders, size_t count)
{
    return take(call, (struct folder_lock){folders, count, .unidentified = -1});
}

struct folder_lock *lock_folder(struct call *call, int folder)
{
    return take(call, (struct folder_lock){.count = 1, .unidentified = folder});
}

void unlock_folders(struct folder_lock **lock)
{
    if (!*lock)
        return;
    pthread_mutex_lock(&mutex);
    LIST_REMOVE(*lock, link);
    pthread_mutex_unlock(&mutex);
    pthread_cond_broadcast(&released);
    *lock = NULL;
}

static pthread_rwlock_t trees = PTHREAD_RWLOCK_INITIALIZER;

bool lock_trees(struct call *call)
{
    enum { PATIENCE_SECONDS = 30 };
    if (call->trees == TREES_SHARED)
        return call->holds_trees = !pthread_rwlock_rdlock(&trees);
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += PATIENCE_SECONDS;
    call->holds_trees = !pthread_rwlock_clockwrlock(&trees, CLOCK_MONOTONIC, &deadline);
    if (call->holds_trees)
        call->trees = TREES_HELD_ALONE;
    return call->holds_trees;
}

void unlock_trees(struct call *call)
{
    if (call->holds_trees)
        pthread_rwlock_unlock(&trees);
    call->holds_trees = false;
    if (call->trees == TREES_HELD_ALONE)
        call->trees = TREES_WANTED_ALONE;
}

bool be_alone(struct call *call)
{
    if (call->trees == TREES_SHARED)
        call->trees = TREES_WANTED_ALONE;
    return call->trees == TREES_HELD_ALONE;
}
