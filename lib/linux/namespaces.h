/* The namespaces of a run. A user namespace cannot be left, and some hosts allow one but nothing in
 * it. So a child, the namespace helper, tries everything first while we plan, and if it succeeds we
 * join what it made. */
#pragma once

#include "base/ctx.h"
#include "linux/root.h"

#include <sys/types.h>

struct ns_helper {
    pid_t pid;
    int pidfd, channel;
    int kinds; /* CLONE_NEW* */
};
#define NO_NS_HELPER ((struct ns_helper){-1, -1, -1, 0})

/* It begins with what every run has, and then waits to hear which network this one has. */
struct ns_helper ns_helper_start(void);
void ns_helper_choose_network(struct ns_helper *helper, bool is_own, bool has_allowlist);

/* Waits for its answer, and so may be asked only once. */
bool ns_helper_succeeded(struct ns_helper *helper);
bool ns_helper_has_failed(const struct ns_helper *helper); /* already; it does not wait */

/* For one other child that borrows our memory: waits until the helper has answered or ended. The
 * plan needs that answer, so nothing that is needed later should take the helper's processor. */
void ns_helper_go_first(void);

int ns_helper_socket(const struct ns_helper *helper, int family); /* TCP, in the new network */
bool ns_helper_join(struct ctx *cx, struct ns_helper *helper);

/* Makes the working directory our root. While we go on, the helper makes it the root of every
 * process in the namespace, and detaches the host's. The warden loads its libraries from the host's
 * root, so the helper first reads a byte from `loading`, its channel, unless that is -1.
 * ns_helper_finish waits, and says whether it worked. */
bool ns_helper_enter_root(struct ctx *cx, const struct ns_helper *helper, int loading);
bool ns_helper_finish(struct ctx *cx, const struct ns_helper *helper);

/* Ends the helper, if there is one, and waits for it. */
void ns_helper_dismiss(struct ns_helper *helper);

/* Starts a helper only to learn whether it succeeds. */
bool namespaces_work(bool network);
