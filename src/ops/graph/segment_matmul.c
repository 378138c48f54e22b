/* Runs of rows, each times a matrix of its own; and each run's sum of outer products, which is the
 * gradient in those matrices. The gradients of both are made of the two. */
#include "base/alloc.h"
#include "ops/graph/graph.h"
#include "tensor/fused.h"

enum { ROWS, PTR, OTHER };

extern const wh_prim wh_prim_segment_matmul, wh_prim_segment_outer;

static wh_status check_operands(const wh_call *call)
{
    const wh_tensor *x = call->in[ROWS];
    const wh_tensor *other = call->in[OTHER];
    WH_TRY(wh_need_index(call->in[PTR], 1, "ptr"));
    if (x->rank != 2)
        return wh_fail(WH_ERR_VALUE, "inputs must have shape [rows, features], not %s",
                       WH_SHAPE(x));
    if (call->in[PTR]->shape[0] == 0)
        return wh_fail(WH_ERR_VALUE, "ptr must begin with 0, but is empty");
    if (x->dtype != other->dtype || (x->dtype != WH_FLOAT32 && x->dtype != WH_FLOAT64))
        return wh_fail(WH_ERR_TYPE, "inputs and other must have one floating dtype, not %s and %s",
                       wh_dtype_name(x->dtype), wh_dtype_name(other->dtype));
    return WH_OK;
}

static int64_t segment_count(const wh_call *call)
{
    return call->in[PTR]->shape[0] < 0 ? WH_UNKNOWN : call->in[PTR]->shape[0] - 1;
}

static wh_status infer_matmul(wh_call *call)
{
    WH_TRY(check_operands(call));
    const wh_tensor *x = call->in[ROWS];
    const wh_tensor *other = call->in[OTHER];
    if (other->rank != 3 ||
        !wh_shapes_may_equal(2, other->shape, (int64_t[]){segment_count(call), x->shape[1]}))
        return wh_fail(WH_ERR_VALUE,
                       "other must have shape [segments, features, width] for ptr of shape %s and "
                       "inputs of shape %s, not %s",
                       WH_SHAPE(call->in[PTR]), WH_SHAPE(x), WH_SHAPE(other));
    wh_tensor_set_shape(call->out[0], x->dtype, 2, (int64_t[]){x->shape[0], other->shape[2]});
    return WH_OK;
}

static wh_status infer_outer(wh_call *call)
{
    WH_TRY(check_operands(call));
    const wh_tensor *x = call->in[ROWS];
    const wh_tensor *other = call->in[OTHER];
    if (other->rank != 2 || !wh_may_equal(other->shape[0], x->shape[0]))
        return wh_fail(WH_ERR_VALUE, "shapes %s and %s must have the same rows", WH_SHAPE(x),
                       WH_SHAPE(other));
    wh_tensor_set_shape(call->out[0], x->dtype, 3,
                        (int64_t[]){segment_count(call), x->shape[1], other->shape[1]});
    return WH_OK;
}

static int64_t bound(const wh_call *call, int64_t i)
{
    const wh_tensor *ptr = call->in[PTR];
    return wh_index_at(wh_data(ptr), ptr->dtype == WH_INT64, i * ptr->strides[0]);
}

/* The position of a bound that keeps `ptr`, which is fetched, from rising from 0 to the number of
 * rows; or -1. */
static int64_t wrong_bound(const wh_call *call)
{
    const int64_t rows = call->in[ROWS]->shape[0];
    const int64_t last = segment_count(call);
    if (bound(call, 0) != 0)
        return 0;
    for (int64_t i = 1; i <= last; i++)
        if (bound(call, i) < bound(call, i - 1) || bound(call, i) > rows)
            return i;
    return bound(call, last) == rows ? -1 : last;
}

/* The kernel trusts `ptr`. A wrong one is left to the composition, which reports it. */
static bool suits_kernel(const wh_call *call)
{
    const wh_tensor *x = call->in[ROWS];
    return wh_elements(x) > 0 && wh_elements(call->out[0]) > 0 &&
           x->shape[1] <= (int64_t)64 * WH_SHORT_SUM && !wh_fetch(call->in[PTR]) &&
           wrong_bound(call) < 0;
}

static wh_tensor *product_of_segment(const wh_call *call, int64_t i)
{
    wh_tensor *x = wh_narrow(call->in[ROWS], 0, bound(call, i), bound(call, i + 1));
    if (call->variant == WH_SEGMENT_ROWS)
        return wh_matmul(x, wh_item_at(call->in[OTHER], i));
    wh_tensor *y = wh_narrow(call->in[OTHER], 0, bound(call, i), bound(call, i + 1));
    return wh_unsqueeze(wh_matmul(wh_matrix_transpose(x), y), 0);
}

static wh_tensor *compose_segments(const wh_call *call)
{
    if (wh_fetch(call->in[PTR]))
        return NULL;
    const int64_t wrong = wrong_bound(call);
    if (wrong >= 0)
        return wh_fail_null(WH_ERR_VALUE,
                            "ptr must rise from 0 to the %" PRId64
                            " rows of inputs, but ptr[%" PRId64 "] is %" PRId64,
                            call->in[ROWS]->shape[0], wrong, bound(call, wrong));
    const int64_t count = segment_count(call);
    if (count == 0)
        return wh_full_like(call->out[0], wh_scalar_int(0), WH_AUTO);
    if (count > INT32_MAX)
        return wh_fail_null(WH_ERR_VALUE, "%" PRId64 " segments are too many", count);
    wh_tensor **parts = (wh_tensor **)wh_alloc(count, sizeof(wh_tensor *));
    bool made = parts != NULL;
    for (int64_t i = 0; made && i < count; i++) {
        parts[i] = product_of_segment(call, i);
        made = parts[i] != NULL;
    }
    wh_tensor *out = made ? wh_concat((int)count, parts, 0) : NULL;
    wh_free((void *)parts);
    return out;
}

static wh_tensor *matmul_grad(const wh_call *call, wh_tensor *g, int arg)
{
    if (arg == OTHER)
        return WH_MAP(segment_outer, call->in[ROWS], call->in[PTR], g);
    return WH_MAP(segment_matmul, g, call->in[PTR], wh_matrix_transpose(call->in[OTHER]));
}

static wh_tensor *outer_grad(const wh_call *call, wh_tensor *g, int arg)
{
    if (arg == OTHER)
        return WH_MAP(segment_matmul, call->in[ROWS], call->in[PTR], g);
    return WH_MAP(segment_matmul, call->in[OTHER], call->in[PTR], wh_matrix_transpose(g));
}

#define SEGMENTS(id, which, rule, gradient)                                                        \
    WH_PRIMITIVE(id, .inputs = 3, .variant = (which), .infer = (rule),                             \
                 .kernel = WH_KERNEL_segment_matmul, .accepts = suits_kernel,                      \
                 .compose = compose_segments, .grads = WH_0 | WH_2,                                \
                 .saves = {WH_1 | WH_2, 0, WH_0 | WH_1}, .grad = (gradient))
/* Saved: `segment_matmul` | x, ptr, matrices | none | the rows of x from ptr[i] to below
 * ptr[i + 1], times matrix i */
SEGMENTS(segment_matmul, WH_SEGMENT_ROWS, infer_matmul, matmul_grad);
/* Saved: `segment_outer` | x, ptr, y | none | for each i, the rows of x from ptr[i] to below
 * ptr[i + 1], transposed, times those of y */
SEGMENTS(segment_outer, WH_SEGMENT_OUTER, infer_outer, outer_grad);

static wh_tensor *segment_matmul(wh_tensor *inputs, wh_tensor *ptr, wh_tensor *other,
                                 wh_tensor *bias)
{
    if (wh_need_dense(inputs, "inputs") || wh_need_index(ptr, 1, "ptr") ||
        wh_need_dense(other, "other") || wh_need_same_dtype(inputs, "inputs", other, "other"))
        return NULL;
    wh_tensor *out = WH_MAP(segment_matmul, wh_widen_half(inputs), ptr, wh_widen_half(other));
    if (out && bias) {
        if (wh_need_dense(bias, "bias") || wh_need_same_dtype(inputs, "inputs", bias, "bias"))
            return NULL;
        if (bias->rank != 2 ||
            !wh_shapes_may_equal(2, bias->shape, (int64_t[]){other->shape[0], other->shape[2]}))
            return wh_fail_null(WH_ERR_VALUE,
                                "bias must have shape [segments, width] for other of shape %s, "
                                "not %s",
                                WH_SHAPE(other), WH_SHAPE(bias));
        wh_tensor *lengths =
            WH_MAP(subtract, wh_narrow(ptr, 0, 1, INT64_MAX), wh_narrow(ptr, 0, 0, -1));
        out = WH_MAP(add, out, wh_repeat_interleave(wh_widen_half(bias), lengths, 0));
    }
    return wh_as_dtype(out, inputs->dtype);
}

wh_tensor *wh_segment_matmul(wh_tensor *inputs, wh_tensor *ptr, wh_tensor *other, wh_tensor *bias)
{
    WH_OPERATION("segment_matmul", segment_matmul(inputs, ptr, other, bias));
}
