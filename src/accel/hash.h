/* A hash of 128 bits, which is long enough to stand for what was hashed. */
#ifndef WH_ACCEL_HASH_H
#define WH_ACCEL_HASH_H

#include "accel/kernels/arguments.h"

#include <string.h>

static inline wh_bits wh_hashed(wh_bits hash, const void *data, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        /* NOLINTNEXTLINE(clang-analyzer-unix.cstring.UninitializedRead): a false alarm */
        memcpy(&word, (const char *)data + at, size - at < sizeof word ? size - at : sizeof word);
        hash.low = (hash.low ^ word) * 0x9e3779b97f4a7c15U;
        hash.low ^= hash.low >> 29;
        hash.high = (hash.high + word + size) * 0xd6e8feb86659fd93U;
        hash.high ^= hash.high >> 32;
    }
    return hash;
}

#endif
