/* See tensor/gates.h. Bit b of a word is for the element b vectors further on, in the word's lane,
 * so no step works across lanes. */
#include "cpu/kernels/math/generate.h"
#include "cpu/kernels/streaming.h"
#include "tensor/gates.h"
#include "tensor/operands.h"
#include "tensor/random.h"

#define T float
#define FN(name) name##_f32
#include "cpu/kernels/vector.inc"

#include "cpu/kernels/lanes.inc"

enum { BLOCK = WH_GATE_BLOCK, BITS = 32, AHEAD = 2 * BLOCK };

typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));

typedef struct {
    const float *x;
    float *out;
    uint32_t *bits;
    int64_t count;
    int variant;
    float scale;
    uint32_t threshold;
    uint64_t key;
    bool stream;
} plan;

WH_INLINE void gate_block(const plan *p, int64_t first, const float *x, float *out, bool streams,
                          const int variant)
{
    uint32_t draws[BLOCK];
    if (variant == WH_GATE_AT_RANDOM)
        K(mask_words)(p->key, first, draws);
    const float scale = p->scale;
    const uint32_t threshold = p->threshold;
    words *bits = (words *)(p->bits + first / BITS);
    for (int64_t at = 0; at < BLOCK; bits++) {
        words noted = variant == WH_GATE_AS_NOTED ? *bits : (words){0};
#pragma GCC unroll 8
        for (uint32_t bit = 1; bit; bit <<= 1, at += LANES) {
            __builtin_prefetch(x + at + AHEAD, 0, 2);
            const VEC v = FN(load)(x + at);
            const MASK passes = variant == WH_GATE_POSITIVE ? v > 0
                                : variant == WH_GATE_AT_RANDOM
                                    ? *(const words *)(draws + at) >= threshold
                                    : (noted & bit) != 0;
            const VEC y = variant == WH_GATE_POSITIVE ? FN(choose)(v < 0, (VEC){0}, v)
                                                      : FN(choose)(passes, v * scale, (VEC){0});
            if (streams)
                FN(stream)(out + at, y);
            else
                *(UNALIGNED *)(out + at) = y;
            if (variant != WH_GATE_AS_NOTED)
                noted |= (words)passes & bit;
        }
        if (variant != WH_GATE_AS_NOTED)
            *bits = noted;
    }
}

static void gate_any(const plan *p, int64_t first, const float *x, float *out, bool streams)
{
    p->variant == WH_GATE_POSITIVE    ? gate_block(p, first, x, out, streams, WH_GATE_POSITIVE)
    : p->variant == WH_GATE_AT_RANDOM ? gate_block(p, first, x, out, streams, WH_GATE_AT_RANDOM)
                                      : gate_block(p, first, x, out, streams, WH_GATE_AS_NOTED);
}

static void gate_range(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    for (; begin + BLOCK <= end; begin += BLOCK)
        gate_any(p, begin, p->x + begin, p->out + begin, p->stream);
    if (begin < end) {
        float last[BLOCK + AHEAD] = {0};
        memcpy(last, p->x + begin, (size_t)(end - begin) * sizeof(float));
        gate_any(p, begin, last, last, false);
        memcpy(p->out + begin, last, (size_t)(end - begin) * sizeof(float));
    }
    end_streaming();
}

wh_status K(gate)(const wh_call *call)
{
    plan p = {.x = wh_data(call->in[0]),
              .out = wh_data(call->out[0]),
              .bits = wh_data(call->variant == WH_GATE_AS_NOTED ? call->in[1] : call->out[1]),
              .count = wh_elements(call->out[0]),
              .variant = call->variant,
              .scale = (float)wh_real_attr(call->attr, WH_GATE_SCALE),
              .threshold = wh_mask_threshold(wh_real_attr(call->attr, WH_GATE_P)),
              .key = call->variant == WH_GATE_AT_RANDOM ? wh_next_random_key() : 0};
    p.stream = p.x != p.out && p.count * (int64_t)sizeof(float) > STREAMED_BYTES &&
               (uintptr_t)p.out % VECTOR_BYTES == 0;
    wh_parallel_for(p.count, WH_GRAIN, gate_range, &p);
    return WH_OK;
}
