/* Files are read, never mapped: a mapped file that another process shortens kills the reader. */
#include "io/bytes.h"

#include "base/alloc.h"
#include "base/error.h"
#include "base/parallel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIPE_BYTES = 64 << 10, PART_BYTES = 2 << 20, LONGEST_READ = 1 << 30 };

typedef struct {
    int file;
    char *data;
    atomic_bool failed;
} shared_read;

static void read_part(void *args, int64_t begin, int64_t end)
{
    shared_read *r = args;
    for (; begin < end && !r->failed; begin += PART_BYTES) {
        int64_t size = wh_min64(end - begin, PART_BYTES);
        if (pread(r->file, r->data + begin, (size_t)size, begin) != size)
            r->failed = true;
    }
}

/* A fast path. After any error here, read_all starts over and reports it. */
static void read_in_parallel(int file, int64_t size, wh_bytes *bytes)
{
    shared_read r = {.file = file, .data = bytes->data};
    wh_parallel_for(size, PART_BYTES, read_part, &r);
    if (!r.failed && lseek(file, size, SEEK_SET) == size)
        bytes->size = size;
}

wh_status wh_read_more(int file, const char *path, wh_bytes *bytes, int64_t size)
{
    WH_TRY(wh_reserve(&bytes->data, &bytes->capacity, size, 1));
    while (bytes->size < size) {
        int64_t room = wh_min64(size - bytes->size, LONGEST_READ);
        ssize_t got = read(file, bytes->data + bytes->size, (size_t)room);
        if (got == 0)
            break;
        if (got > 0)
            bytes->size += got;
        else if (errno != EINTR)
            return wh_fail_errno("read", path);
    }
    return WH_OK;
}

static wh_status read_all(int file, const char *path, wh_bytes *bytes)
{
    struct stat info;
    if (fstat(file, &info) != 0)
        return wh_fail_errno("read", path);
    int64_t expected = S_ISREG(info.st_mode) ? info.st_size : PIPE_BYTES;
    WH_TRY(wh_reserve(&bytes->data, &bytes->capacity, expected + WH_SPARE_BYTES, 1));
    if (expected > PART_BYTES)
        read_in_parallel(file, expected, bytes);
    for (int64_t size = bytes->capacity;; size += size / 2) {
        WH_TRY(wh_read_more(file, path, bytes, size));
        if (bytes->size < size)
            return WH_OK;
    }
}

wh_status wh_open_file(const char *path, int *file)
{
    *file = open(path, O_RDONLY | O_CLOEXEC);
    return *file < 0 ? wh_fail_errno("open", path) : WH_OK;
}

wh_status wh_read_file(const char *path, wh_bytes *bytes)
{
    int file = -1;
    wh_status status = wh_open_file(path, &file);
    if (file < 0)
        return status;
    status = read_all(file, path, bytes);
    close(file);
    return status;
}
