/* Threefry-2x32 with 20 rounds (Salmon, Moraes, Dror and Shaw, 2011), in the C that every device
 * compiles. */
#ifndef WH_CORE_THREEFRY_H
#define WH_CORE_THREEFRY_H

#ifndef WH_ON_DEVICE
#include "core/util.h"
#define WH_UNROLL _Pragma("GCC unroll 20")
#endif

/* In place on two words. */
WH_INLINE void wh_threefry(uint64_t key, uint32_t *low, uint32_t *high)
{
    const uint64_t turns = 0x18101d11061a0f0dU; /* a byte for each of eight rounds */
    const uint32_t keys[3] = {(uint32_t)key, (uint32_t)(key >> 32),
                              0x1BD11BDAU ^ (uint32_t)key ^ (uint32_t)(key >> 32)};
    uint32_t a = *low + keys[0];
    uint32_t b = *high + keys[1];
    WH_UNROLL
    for (unsigned step = 0; step < 20; step++) {
        unsigned turn = (unsigned)(turns >> step % 8 * 8) & 31;
        a += b;
        b = (b << turn | b >> (32 - turn)) ^ a;
        if (step % 4 == 3) {
            unsigned injection = step / 4 + 1;
            a += keys[injection % 3];
            b += keys[(injection + 1) % 3] + injection;
        }
    }
    *low = a;
    *high = b;
}

#endif
