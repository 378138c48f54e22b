/* All of the library's memory. Large blocks are cached, because touching fresh pages
 * costs more than most kernels do. */
#ifndef WH_BASE_ALLOC_H
#define WH_BASE_ALLOC_H

#include "wherry/base.h"

/* `count` items of `size` bytes, or NULL with WH_ERR_MEMORY. Blocks of 512 bytes or more
 * start on a cache line. */
void *wh_alloc(int64_t count, size_t size) __attribute__((malloc));
void *wh_alloc_zero(int64_t count, size_t size) __attribute__((malloc));
void wh_free(void *memory);

/* Makes the array at `*array_address` hold at least `needed` items, keeping its content.
 * A failure leaves it as it was. */
wh_status wh_reserve(void *array_address, int64_t *capacity, int64_t needed, size_t size);

/* Fails with WH_ERR_MEMORY if there is no room for `bytes` that another allocator will provide. */
wh_status wh_need_room(size_t bytes);

char *wh_copy_text(const char *text);

/* The machine's memory, or the limit of the process's control group if that is less. */
size_t wh_physical_bytes(void);

/* Fault injection, for tests. It counts every thread's allocations, grants the first `granted`,
 * refuses the next `refused`, and grants the rest. */
typedef struct {
    int64_t requests, bytes;
    int64_t blocks; /* counted blocks not yet freed, from this or any earlier injection */
} wh_alloc_counts;

void wh_begin_fault_injection(int64_t granted, int64_t refused);
wh_alloc_counts wh_end_fault_injection(void);

/* The most bytes in large blocks that were in use at once since the last call. */
size_t wh_take_peak_bytes(void);

#endif
