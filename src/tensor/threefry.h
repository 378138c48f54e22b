/* Threefry-2x32 with 20 rounds (Salmon, Moraes, Dror and Shaw, 2011), in the C that every device
 * compiles. */
#ifndef WH_TENSOR_THREEFRY_H
#define WH_TENSOR_THREEFRY_H

#ifndef WH_ON_DEVICE
#include "base/util.h"
#define WH_UNROLL _Pragma("GCC unroll 21")
#endif

/* In place on `count` pairs of words. Their rounds are interleaved, since each waits for the last.
 */
WH_INLINE void wh_threefry(uint64_t key, uint32_t *low, uint32_t *high, const int count)
{
    const uint64_t turns = 0x18101d11061a0f0dU; /* a byte for each of eight rounds */
    const uint32_t keys[3] = {(uint32_t)key, (uint32_t)(key >> 32),
                              0x1BD11BDAU ^ (uint32_t)key ^ (uint32_t)(key >> 32)};
    WH_UNROLL
    for (unsigned step = 0; step <= 20; step++) {
        unsigned turn = (unsigned)(turns >> step % 8 * 8) & 31;
        WH_UNROLL
        for (int i = 0; i < count; i++) {
            if (step % 4 == 0) {
                low[i] += keys[step / 4 % 3];
                high[i] += keys[(step / 4 + 1) % 3] + step / 4;
            }
            if (step < 20) {
                low[i] += high[i];
                high[i] = (high[i] << turn | high[i] >> (32 - turn)) ^ low[i];
            }
        }
    }
}

#endif
