#include "cpu/kernels/streaming.h"

#define T float
#define FN(name) name
#include "cpu/kernels/vector.inc"

enum { LINE = 64, BLOCK_BYTES = 4096, AHEAD = 1024 };

void K(stream_out)(char *to, const char *from, int64_t bytes)
{
    int64_t at = wh_min64(bytes, (int64_t)(-(uintptr_t)to % LINE));
    memcpy(to, from, (size_t)at);
    for (; at + LINE <= bytes; at += LINE) {
        __builtin_prefetch(from + at + AHEAD);
        for (int part = 0; part < LINE; part += VECTOR_BYTES) {
            VEC v;
            memcpy(&v, from + at + part, sizeof v);
            stream((T *)(to + at + part), v);
        }
    }
    memcpy(to + at, from + at, (size_t)(bytes - at));
}

void K(stream_walk)(const wh_walk *w, int64_t begin, int64_t count, char *to)
{
    if (wh_walk_is_contiguous(w)) {
        K(stream_out)(to, w->data + begin * w->size, count * w->size);
        return;
    }
    _Alignas(LINE) char block[BLOCK_BYTES];
    int64_t length = BLOCK_BYTES / w->size;
    for (int64_t at = 0; at < count; at += length) {
        if (at == 0 || !wh_walk_is_uniform(w))
            wh_walk_read(w, begin + at, wh_min64(length, count - at), block);
        K(stream_out)(to + at * w->size, block, wh_min64(length, count - at) * w->size);
    }
}
