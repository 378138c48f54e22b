/* The values of the sum or the difference of two sparse tensors. */
#include "base/parallel.h"
#include "ops/pattern/steps.h"
#include "pattern/merge.h"

/* The operands are two tensors of values, their patterns, and the pattern of the result. */
static wh_status infer_sum(wh_call *call)
{
    wh_tensor *const *in = call->in;
    wh_tensor second = {0};
    WH_TRY(wh_need_same_dtype(in[0], "x", in[1], "y"));
    if (wh_kind_of(in[0]->dtype) != WH_KIND_FLOAT || in[0]->rank != 1 || in[1]->rank != 1)
        return wh_fail(WH_ERR_TYPE, "the values must be real and 1-D, not %s of shapes %s and %s",
                       wh_dtype_name(in[0]->dtype), WH_SHAPE(in[0]), WH_SHAPE(in[1]));
    WH_TRY(wh_infer(WH_OP(project, WH_IN(in[1], in[3], in[4]), WH_NO_ATTR), &second));
    return wh_infer(WH_OP(project, WH_IN(in[0], in[2], in[4]), WH_NO_ATTR), call->out[0]);
}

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

/* On the host, the values follow the merge that made the result's pattern, in one pass. */
static wh_tensor *compose_sum(const wh_call *call)
{
    wh_tensor *const *in = call->in;
    wh_dtype dtype = in[0]->dtype;
    const wh_merge *merge = in[4]->pattern->caches[WH_CACHE_ORIGIN];
    if (wh_is_accelerator(call->place) || (dtype != WH_FLOAT32 && dtype != WH_FLOAT64) || !merge ||
        merge->serials[0] != in[2]->pattern->serial || merge->serials[1] != in[3]->pattern->serial)
        return wh_apply(&(wh_op){
            call->attr[0] ? &wh_prim_subtract : &wh_prim_add,
            WH_IN(wh_project(in[0], in[2], in[4]), wh_project(in[1], in[3], in[4])), WH_NO_ATTR});
    wh_tensor *out = wh_adopt(wh_tensor_new(dtype, 1, &in[4]->nnz));
    if (!out || wh_fetch(in[0]) || wh_fetch(in[1]))
        return NULL;
    wh_parallel_for(merge->parts, 2, sum_parts,
                    &(summing){merge, in[0], in[1], out, call->attr[0] != 0});
    return out;
}

static wh_tensor *sum_grad(const wh_call *call, wh_tensor *g, int arg)
{
    g = wh_project(g, call->in[4], call->in[2 + arg]);
    return arg == 1 && call->attr[0] ? WH_MAP(neg, g) : g;
}

WH_PRIMITIVE(project_sum, .inputs = 5, .attrs = 1, .patterns = WH_2 | WH_3 | WH_4,
             .infer = infer_sum, .compose = compose_sum, .grads = WH_0 | WH_1, .grad = sum_grad);
