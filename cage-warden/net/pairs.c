/* Before Landlock ABI 9, one end of a datagram pair can send to any socket on the host, by an
 * address that no filter sees. A SOCK_SEQPACKET pair keeps the bounds of messages too, and ignores
 * addresses. */
#include "cage-warden/net/sockets.h"

long on_datagram_pair(struct call *call)
{
    int flags = int_argument(call, 1) & ~0xf, ours[2], theirs[2] = {-1, -1};
    if (!has_free_descriptors(call, 2))
        return -EMFILE;
    long error = write_bytes(call, call->data.args[3], theirs, sizeof theirs);
    if (error)
        return error;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, int_argument(call, 2), ours) < 0)
        return -errno;
    hold(call, ours[0]);
    hold(call, ours[1]);
    for (int i = 0; i < 2; i++)
        if ((theirs[i] = (int)add_descriptor(call, ours[i], flags & SOCK_CLOEXEC)) < 0)
            return theirs[i];
    return write_bytes(call, call->data.args[3], theirs, sizeof theirs);
}
