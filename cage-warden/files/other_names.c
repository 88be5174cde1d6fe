#include "cage-warden/files/other_names.h"

long check_other_names(struct call *call, int fd, const char *path, enum right right)
{
    (void)call, (void)fd, (void)path, (void)right;
    return 0;
}
