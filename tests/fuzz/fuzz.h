/* What the libFuzzer targets share. */
#ifndef WH_FUZZ_H
#define WH_FUZZ_H

#include "base/alloc.h"
#include "base/error.h"
#include "io/bytes.h"
#include "wherry/wherry.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) require(condition, #condition, __LINE__)

static inline void require(bool holds, const char *condition, int line)
{
    if (holds)
        return;
    (void)fprintf(stderr, "line %d: %s fails; the last error is: %s\n", line, condition,
                  wh_error_message());
    abort();
}

/* The path of a file in memory that holds `data` until the next call. */
static inline const char *as_file(const void *data, size_t size)
{
    static int file = -1;
    static char path[32];
    if (file < 0) {
        file = memfd_create("input", 0);
        (void)snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    }
    REQUIRE(ftruncate(file, 0) == 0 && pwrite(file, data, size, 0) == (ssize_t)size);
    return path;
}

/* Whether the last error blames the file at `path`, or is for want of memory. */
static inline bool is_refused(const char *path)
{
    return wh_error_status() == WH_ERR_MEMORY ||
           (wh_error_status() == WH_ERR_VALUE && strstr(wh_error_message(), path));
}

#endif
