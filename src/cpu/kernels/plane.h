/* Copying a run of bytes, and a matrix with any strides. Every copy is made of these. */
#ifndef WH_CPU_PLANE_H
#define WH_CPU_PLANE_H

#include "cpu/kernels/streaming.h"

#define T float
#define FN(name) name##_bits
#include "cpu/kernels/vector.inc"
#undef T
#undef FN

/* Memory is kept busiest by prefetching this far ahead, into the second-level cache. */
enum { LINE = 64, FAR_AHEAD = 8192 };

/* A tile of this size is written while the reads for the next are still under way. */
enum { SMALL_TILE = 4096 };

WH_INLINE void fetch_far(const char *from, int64_t bytes)
{
    for (int64_t at = 0; at < bytes; at += LINE)
        __builtin_prefetch(from + at, 0, 2);
}

WH_INLINE void copy_ends(char *to, const char *from, int64_t bytes, const int64_t piece)
{
    memcpy(to, from, (size_t)piece);
    memcpy(to + bytes - piece, from + bytes - piece, (size_t)piece);
}

/* memcpy, without the cost of a call if the run is short. */
WH_INLINE void copy_bytes(char *to, const char *from, int64_t bytes)
{
    if (bytes > 64)
        memcpy(to, from, (size_t)bytes);
    else if (bytes > 32)
        copy_ends(to, from, bytes, 32);
    else if (bytes >= 16)
        copy_ends(to, from, bytes, 16);
    else if (bytes >= 8)
        copy_ends(to, from, bytes, 8);
    else if (bytes >= 4)
        copy_ends(to, from, bytes, 4);
    else if (bytes >= 2)
        copy_ends(to, from, bytes, 2);
    else if (bytes == 1)
        *to = *from;
}

/* K(stream_out), which meanwhile prefetches as many bytes from `next`. */
WH_INLINE void stream_bytes(char *to, const char *from, int64_t bytes, const char *next)
{
    int64_t at = wh_min64(bytes, (int64_t)(-(uintptr_t)to % LINE));
    if (at)
        copy_bytes(to, from, at);
    for (; at + LINE <= bytes; at += LINE) {
        fetch_far(next + at, LINE);
        for (int part = 0; part < LINE; part += VECTOR_BYTES) {
            vector_bits v;
            memcpy(&v, from + at + part, sizeof v);
            stream_bits((float *)(to + at + part), v);
        }
    }
    if (at < bytes)
        copy_bytes(to + at, from + at, bytes - at);
}

/* Whether runs that start `step` bytes apart leave few lines partly written. Others are collected
 * in a tile before they are streamed. */
static inline bool can_stream(const char *to, int64_t bytes, int64_t step)
{
    return bytes >= 4096 || ((uintptr_t)to | (uintptr_t)bytes | (uintptr_t)step) % LINE == 0;
}

/* An axis, and the bytes that a step along it moves in the target and in the source. */
typedef struct {
    int64_t count, to, from;
} wh_steps;

/* Whether the two can be walked as one axis. */
static inline bool steps_merge(wh_steps outer, wh_steps inner)
{
    return outer.to == inner.count * inner.to && outer.from == inner.count * inner.from;
}

typedef struct {
    char *to;
    const char *from;
    int64_t size; /* of an element */
    wh_steps rows, columns;
    bool fetched;  /* the source is out of cache, and its next rows will be wanted */
    bool streamed; /* contiguous runs bypass the cache; the caller calls end_streaming */
} wh_plane;

void K(copy_plane)(const wh_plane *plane);

#endif
