#include "cage-warden/git/drafts.h"

#include "base/path.h"
#include "base/text.h"
#include "cage-warden/files/request.h"
#include "cage-warden/git/changes.h"
#include "cage-warden/git/commands.h"
#include "cage-warden/git/rollback.h"
#include "cage-warden/watch.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { MOST_DRAFTS = 64 };

struct draft {
    char *path; /* NULL if the slot is free */
    int fd;
    struct file_id id;
    pid_t process; /* to which it was handed, and under which number */
    int number;
    bool spoilt;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct draft drafts[MOST_DRAFTS];

bool takes_draft(struct call *call, const struct place *place)
{
    if (place->folder < 0 || (place->exists && !S_ISREG(place->st.stx_mode)))
        return false;
    enum protected_kind kind = exception_for(call, place->path).kind;
    if (kind == NOT_JUDGED || kind == GIT_SUBFOLDER || kind == GIT_SAMPLE || kind == GIT_OTHER)
        return false;
    bool is_config = kind == GIT_CONFIG && streq(path_name(place->path), "config");
    if (is_config && (!place->exists || was_made(place->path)))
        return true;
    return is_git(call);
}

static bool identify(pid_t thread, int number, struct file_id *id)
{
    CTX(cx);
    struct statx st;
    if (statx(AT_FDCWD, format(&cx, "%d/fd/%d", thread, number), AT_STATX_DONT_SYNC, STATX_INO,
              &st) < 0)
        return false;
    *id = id_of(&st);
    return true;
}

static void discard(struct draft *draft)
{
    free(draft->path);
    draft->path = NULL;
    close(draft->fd);
}

/* The draft of a process that has ended without closing it is dropped. */
static struct draft *free_slot(void)
{
    struct file_id id;
    EACH_OF (draft, drafts) {
        if (draft->path &&
            !(identify(draft->process, draft->number, &id) && same_file(id, draft->id)))
            discard(draft);
        if (!draft->path)
            return draft;
    }
    return NULL;
}

static int free_number(struct call *call)
{
    struct file_id id;
    for (int number = FIRST_DRAFT; number < FIRST_DRAFT + DRAFTS; number++)
        if (!identify(call->thread, number, &id))
            return number;
    return -1;
}

long open_draft(struct call *call, const struct place *place, int flags, mode_t mode)
{
    long given =
        place->exists ? place->st.stx_mode & ACCESSPERMS : creation_mode(call, place->folder, mode);
    if (given < 0 || is_stopped(call))
        return given < 0 ? given : -EACCES;
    struct statx st;
    OWNED int fd = memfd_create("cage-draft", MFD_CLOEXEC);
    if (fd < 0 || fchmod(fd, (mode_t)given) < 0 || examine(fd, "", &st))
        return -errno;
    pthread_mutex_lock(&mutex);
    struct draft *draft = free_slot();
    int number = free_number(call);
    long result =
        draft && number >= 0 ? add_descriptor_as(call, fd, flags & O_CLOEXEC, number) : -EMFILE;
    if (result >= 0)
        *draft = (struct draft){strdup(place->path),  fd_take(&fd), id_of(&st),
                                caller_process(call), number,       false};
    pthread_mutex_unlock(&mutex);
    if (result == -EBADF)
        return deny_content(call, place->path,
                            "judging it needs a limit of at least 1,024 descriptors");
    return result;
}

/* `r->dir` is the draft. */
static long place_draft(struct call *call, const struct file_request *r)
{
    if (!be_alone(call))
        return LOOK_AGAIN;
    struct place place;
    struct content content;
    long error = content_of(&call->cx, r->dir, &content);
    if (error)
        return deny_content(call, r->path, strerror((int)-error));
    error =
        locate(call, (struct lookup){AT_FDCWD, r->path, LAST_ENTRY, .right = MAY_WRITE}, &place);
    return error ? error : replace_judged(call, &place, content);
}

static long close_draft(struct call *call, struct draft draft)
{
    struct file_request request = {.dir = hold(call, draft.fd),
                                   .path = own(&call->cx, draft.path, free)};
    long error = draft.spoilt ? 0 : run_guard(call, place_draft, &request);
    if (error == -EACCES && is_git(call))
        stop_command(call);
    else if (error == -EACCES && call->denial.target) /* many programs ignore what close returns */
        tell_refusal(call, "The file is as before. If you want this change, make it outside.");
    return error ? error : CONTINUE;
}

long on_draft_call(struct call *call)
{
    int number = call->data.nr;
    bool closes = number == SYS_close, looks = number == SYS_fstat || number == SYS_newfstatat;
    struct file_id id;
    struct draft found = {0};
    if (!identify(call->thread, int_argument(call, 0), &id))
        return CONTINUE;
    pthread_mutex_lock(&mutex);
    EACH_OF (draft, drafts) {
        if (!draft->path || !same_file(draft->id, id))
            continue;
        if (closes && draft->process != caller_process(call))
            break; /* a child, which inherited it */
        draft->spoilt |= !closes && !looks;
        found = *draft;
        if (closes)
            draft->path = NULL;
    }
    pthread_mutex_unlock(&mutex);
    if (!found.path)
        return CONTINUE;
    if (closes)
        return close_draft(call, found);
    /* git then looks at the file that has the name, which is the one that its index must know. */
    if (looks)
        return is_git(call) ? -ESTALE : CONTINUE;
    return -EACCES; /* we would not see a copy being closed */
}
