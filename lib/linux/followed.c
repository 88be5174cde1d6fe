#include "linux/followed.h"

void flat_follower_setup(struct flat *flat, struct follower_setup *setup)
{
    FLAT(flat, setup->run);
    FLAT_VEC(flat, setup->files);
    EACH (file, setup->files) {
        flat_text(flat, &file->path);
        FLAT(flat, file->mount_flags);
        FLAT(flat, file->may_execute);
    }
}
