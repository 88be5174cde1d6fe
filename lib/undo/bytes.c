#include "undo/bytes.h"

#include <errno.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum { COPY_STEP = 16 << 20, COMPARE_STEP = 16 << 10 };

static long copy_range(int from, int to, off_t at, off_t end, struct pace pace)
{
    if (end < 0 || lseek(to, at, SEEK_SET) < 0)
        return -errno;
    while (at < end) {
        if (!pace.go_on(pace.argument))
            return -ECANCELED;
        ssize_t sent =
            sendfile(to, from, &at, end - at < COPY_STEP ? (size_t)(end - at) : COPY_STEP);
        if (sent == 0)
            break;
        if (sent < 0 && errno != EINTR)
            return -errno;
    }
    return 0;
}

long copy_bytes(int from, int to, struct pace pace)
{
    if (ioctl(to, FICLONE, from) == 0)
        return 0;
    for (off_t start, end = 0; (start = lseek(from, end, SEEK_DATA)) >= 0;) {
        end = lseek(from, start, SEEK_HOLE);
        long error = copy_range(from, to, start, end, pace);
        if (error)
            return error;
    }
    struct stat st;
    if (errno != ENXIO || fstat(from, &st) < 0)
        return -errno;
    bool ends_in_hole = lseek(to, 0, SEEK_END) != st.st_size;
    return ends_in_hole && ftruncate(to, st.st_size) < 0 ? -errno : 0;
}

bool same_bytes(int a, int b)
{
    char x[COMPARE_STEP], y[COMPARE_STEP];
    for (;;) {
        ssize_t got = read(a, x, sizeof x);
        if (got < 0 || read(b, y, sizeof y) != got || memcmp(x, y, (size_t)got) != 0)
            return false;
        if (!got)
            return true;
    }
}
