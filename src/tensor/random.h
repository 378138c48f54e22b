/* Counter-based random numbers: each draw of a tensor takes a key, and element i depends only
 * on the key and i, so neither threads nor devices change the result. */
#ifndef WH_TENSOR_RANDOM_H
#define WH_TENSOR_RANDOM_H

#include "tensor/threefry.h"

uint64_t wh_next_random_key(void);

/* Dropout's mask needs only 32 bits an element, which is kept if they are at least this. */
static inline uint32_t wh_mask_threshold(double p)
{
    return p >= 1 ? UINT32_MAX : p > 0 ? (uint32_t)(p * 0x1p32) : 0;
}

#endif
