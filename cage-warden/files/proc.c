#include "cage-warden/files/proc.h"

long open_in_proc(struct call *call, struct place *place, int flags)
{
    (void)call, (void)place, (void)flags;
    return NOT_IN_PROC;
}
