/* The values of the sum or the difference of two sparse tensors. */
#include "core/parallel.h"
#include "core/pattern_merge.h"
#include "ops/pattern_steps.h"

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

/* Element `i` if `stored`, else zero; without a branch, and without reading past `last`. */
WH_INLINE uint64_t bits_at(const void *values, int64_t i, int64_t last, uint64_t stored,
                           const size_t size)
{
    uint64_t bits = 0;
    memcpy(&bits, (const char *)values + (size_t)wh_min64(i, last) * size, size);
    return bits & -stored;
}

WH_INLINE void sum_part(const summing *s, int64_t part, const size_t size, const bool subtracts)
{
    const wh_merge_mark *mark = s->merge->marks + part;
    const uint8_t *sides = s->merge->sides + mark->a + mark->b;
    const void *a = wh_data(s->a);
    const void *b = wh_data(s->b);
    void *out = wh_data(s->out);
    int64_t a_last = s->a->shape[0] - 1;
    int64_t b_last = s->b->shape[0] - 1;
    for (int64_t i = mark->a, j = mark->b, k = mark->either, end = mark[1].either; k < end; k++) {
        uint64_t in_a = *sides & WH_IN_A;
        uint64_t in_b = *sides++ / WH_IN_B;
        union {
            uint64_t bits;
            float f32;
            double f64;
        } x = {bits_at(a, i, a_last, in_a, size)}, y = {bits_at(b, j, b_last, in_b, size)};
        if (size == sizeof(float))
            ((float *)out)[k] = subtracts ? x.f32 - y.f32 : x.f32 + y.f32;
        else
            ((double *)out)[k] = subtracts ? x.f64 - y.f64 : x.f64 + y.f64;
        i += (int64_t)in_a;
        j += (int64_t)in_b;
    }
}

static void sum_parts(void *args, int64_t begin, int64_t end)
{
    const summing *s = args;
    for (int64_t part = begin; part < end; part++)
        if (s->out->dtype == WH_FLOAT32)
            sum_part(s, part, sizeof(float), s->subtracts);
        else
            sum_part(s, part, sizeof(double), s->subtracts);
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
    wh_tensor *out = wh_adopt(wh_tensor_new(dtype, 1, &in[4]->entries));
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
