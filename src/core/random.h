/* Counter-based random numbers: each draw of a tensor takes a key, and element i depends only
 * on the key and i, so neither threads nor devices change the result. */
#ifndef WH_CORE_RANDOM_H
#define WH_CORE_RANDOM_H

#include "core/util.h"

uint64_t wh_next_random_key(void);

/* Threefry-2x32 with 20 rounds (Salmon, Moraes, Dror and Shaw, 2011), in place on two words. */
WH_INLINE void wh_threefry(uint64_t key, uint32_t *low, uint32_t *high)
{
    static const int turns[8] = {13, 15, 26, 6, 17, 29, 16, 24};
    const uint32_t keys[3] = {(uint32_t)key, (uint32_t)(key >> 32),
                              0x1BD11BDAU ^ (uint32_t)key ^ (uint32_t)(key >> 32)};
    uint32_t a = *low + keys[0];
    uint32_t b = *high + keys[1];
#pragma GCC unroll 20
    for (unsigned round = 0; round < 20; round++) {
        a += b;
        b = (b << turns[round % 8] | b >> (32 - turns[round % 8])) ^ a;
        if (round % 4 == 3) {
            unsigned injection = round / 4 + 1;
            a += keys[injection % 3];
            b += keys[(injection + 1) % 3] + injection;
        }
    }
    *low = a;
    *high = b;
}

#endif
