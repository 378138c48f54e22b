/* The values of A + B, or with attr[0] of A - B, in one pass that follows the merge which made the
 * result's pattern. The operands are those of the primitive `project_sum`. */
#include "cpu/kernels/kernels.h"
#include "pattern/merge.h"

typedef struct {
    const wh_merge *merge;
    const wh_tensor *a, *b, *out;
    bool subtracts;
} summing;

enum { BLOCK = 256 };

typedef union {
    uint32_t u32[BLOCK];
    uint64_t u64[BLOCK];
    float f32[BLOCK];
    double f64[BLOCK];
} block;

/* Each position takes the next value of both operands, stored there or not, so that there is no
 * branch. Near an operand's end, that is its last. */
WH_INLINE void spread(const summing *s, const uint8_t *sides, int64_t count, int64_t *at, block *x,
                      block *y, const size_t size, const bool near_end)
{
    const char *a = wh_data(s->a);
    const char *b = wh_data(s->b);
    int64_t a_last = s->a->shape[0] - 1;
    int64_t b_last = s->b->shape[0] - 1;
    int64_t i = at[0];
    int64_t j = at[1];
#pragma GCC unroll 2
    for (int64_t k = 0; k < count; k++) {
        int64_t side = sides[k];
        memcpy((char *)x + (size_t)k * size,
               a + (size_t)(near_end ? wh_min64(i, a_last) : i) * size, size);
        memcpy((char *)y + (size_t)k * size,
               b + (size_t)(near_end ? wh_min64(j, b_last) : j) * size, size);
        i += side & WH_IN_A;
        j += side / WH_IN_B;
    }
    at[0] = i;
    at[1] = j;
}

WH_INLINE void sum_part(const summing *s, int64_t part, const size_t size)
{
    const wh_merge_mark *mark = s->merge->marks + part;
    const uint8_t *sides = s->merge->sides + wh_part_offset(s->merge, part);
    int64_t at[] = {mark->a, mark->b};
    block x;
    block y;
    for (int64_t first = mark->either, count = 0; first < mark[1].either;
         first += count, sides += count) {
        count = wh_min64(BLOCK, mark[1].either - first);
        if (at[0] + count > s->a->shape[0] || at[1] + count > s->b->shape[0])
            spread(s, sides, count, at, &x, &y, size, true);
        else
            spread(s, sides, count, at, &x, &y, size, false);
        void *out = (char *)wh_data(s->out) + (size_t)first * size;
        bool subtracts = s->subtracts;
        for (int64_t k = 0; k < count; k++) {
            int8_t in_a = (int8_t) - (sides[k] & WH_IN_A);
            int8_t in_b = (int8_t) - (sides[k] / WH_IN_B);
            if (size == sizeof(float)) {
                x.u32[k] &= (uint32_t)in_a;
                y.u32[k] &= (uint32_t)in_b;
            } else {
                x.u64[k] &= (uint64_t)in_a;
                y.u64[k] &= (uint64_t)in_b;
            }
        }
        for (int64_t k = 0; k < count; k++)
            if (size == sizeof(float))
                ((float *)out)[k] = subtracts ? x.f32[k] - y.f32[k] : x.f32[k] + y.f32[k];
            else
                ((double *)out)[k] = subtracts ? x.f64[k] - y.f64[k] : x.f64[k] + y.f64[k];
    }
}

static void sum_parts(void *args, int64_t begin, int64_t end)
{
    const summing *s = args;
    for (int64_t part = begin; part < end; part++)
        if (s->out->dtype == WH_FLOAT32)
            sum_part(s, part, sizeof(float));
        else
            sum_part(s, part, sizeof(double));
}

wh_status K(sparse_add)(const wh_call *call)
{
    const wh_merge *merge = wh_pattern_find(call->in[4]->pattern, &wh_union_origin);
    wh_parallel_for(merge->parts, 2, sum_parts,
                    &(summing){merge, call->in[0], call->in[1], call->out[0], call->attr[0] != 0});
    return WH_OK;
}
