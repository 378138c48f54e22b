/* A scatter by rows whose updates come a block of the index at a time. The kernel sees one block,
 * and so cannot keep a long sum accurate by itself. On the CPU a block fits the cache, and the
 * partial sums of hubs (cpu/hubs.h) are spilled between blocks. An accelerator's blocks are few. */
#ifndef WH_ENGINE_BLOCKED_SCATTER_H
#define WH_ENGINE_BLOCKED_SCATTER_H

#include "cpu/hubs.h"

typedef struct {
    int64_t length; /* of a block, in indices */
    bool apart;     /* the caller sums each later block from zero, then adds it to `out` */
    wh_tensor *out;
    wh_hubs hubs;
    int64_t spilled;
} wh_blocked_scatter;

/* Plans for updates of `width` elements each. `sums` is false for a reduction that does not round,
 * such as max. Call wh_end_blocks even after a failure. */
wh_status wh_begin_blocks(wh_blocked_scatter *s, const wh_device *place, wh_tensor *out,
                          const wh_tensor *index, int64_t width, bool sums);

/* Call after each block; `end` is where it ends in the index. */
wh_status wh_end_block(wh_blocked_scatter *s, int64_t end);
wh_status wh_end_blocks(wh_blocked_scatter *s, wh_status status);

#endif
