/* Files are read, never mapped: a mapped file that another process shortens kills the reader. */
#include "io/bytes.h"

#include "core/alloc.h"
#include "core/error.h"
#include "core/util.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIPE_BYTES = 64 << 10, LONGEST_READ = 1 << 30 };

static wh_status read_all(int file, const char *path, wh_bytes *bytes)
{
    struct stat facts;
    if (fstat(file, &facts) != 0)
        return wh_fail_errno("read", path);
    int64_t expected = S_ISREG(facts.st_mode) ? facts.st_size : PIPE_BYTES;
    for (;;) {
        int64_t needed = wh_max64(expected, bytes->size) + WH_SPARE_BYTES;
        WH_TRY(wh_reserve(&bytes->data, &bytes->capacity, needed, 1));
        int64_t room = wh_min64(bytes->capacity - bytes->size, LONGEST_READ);
        ssize_t got = read(file, bytes->data + bytes->size, (size_t)room);
        if (got == 0)
            return WH_OK;
        if (got > 0)
            bytes->size += got;
        else if (errno != EINTR)
            return wh_fail_errno("read", path);
    }
}

wh_status wh_read_file(const char *path, wh_bytes *bytes)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return wh_fail_errno("open", path);
    wh_status status = read_all(file, path, bytes);
    close(file);
    return status;
}
