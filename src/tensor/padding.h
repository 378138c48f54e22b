/* Which element a padded position repeats. The attributes of `pad` are the mode, then the widths
 * before and after each axis. */
#ifndef WH_TENSOR_PADDING_H
#define WH_TENSOR_PADDING_H

#include "wherry/wherry.h"

/* For a position `at`, counted from the start of an axis of `size`; -1 for the constant. */
static inline int64_t wh_padded_source(wh_pad_mode mode, int64_t at, int64_t size)
{
    if (at >= 0 && at < size)
        return at;
    switch (mode) {
    case WH_PAD_REFLECT:
        return at < 0 ? -at : 2 * (size - 1) - at;
    case WH_PAD_REPLICATE:
        return at < 0 ? 0 : size - 1;
    case WH_PAD_CIRCULAR:
        return (at % size + size) % size;
    default:
        return -1;
    }
}

#endif
