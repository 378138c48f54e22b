/* Transposing, broadcasting and joining. */
#include "engine/launch.h"
#include "ops/sparse/sparse.h"
#include "tensor/fused.h"
#include "wherry/autograd.h"

static wh_status infer_transpose(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    int64_t named = 0;
    if (call->attr_count != x->rank)
        return wh_fail(WH_ERR_VALUE, "perm %s must name each axis of shape %s",
                       wh_numbers_text(call->attr_count, call->attr).text, WH_SHAPE(x));
    WH_TRY(wh_axis_mask(x->rank, call->attr, x->rank, &named));
    wh_infer_same(call);
    for (int d = 0; d < x->rank; d++)
        call->out[0]->shape[d] = x->shape[(call->attr[d] + x->rank) % x->rank];
    return WH_OK;
}

static wh_status run_transpose(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    for (int d = 0; d < x->rank; d++)
        call->out[0]->strides[d] = x->strides[(call->attr[d] + x->rank) % x->rank];
    wh_share_storage(call, 0);
    return WH_OK;
}

static wh_tensor *transpose_grad(const wh_call *call, wh_tensor *g, int arg)
{
    int rank = call->in[arg]->rank;
    int64_t inverse[WH_MAX_RANK];
    for (int d = 0; d < rank; d++)
        inverse[(call->attr[d] + rank) % rank] = d;
    return wh_transpose(g, rank, inverse);
}

/* Saved: `transpose` | x | the permutation | */
WH_PRIMITIVE(transpose, .inputs = 1, .attrs = WH_ANY, .strided = WH_0, .view = true,
             .infer = infer_transpose, .run = run_transpose, .grads = WH_0, .grad = transpose_grad);

static wh_tensor *transpose(wh_tensor *x, int rank, const int64_t *perm)
{
    if (!x || wh_need_list(rank, perm, "perm"))
        return NULL;
    return wh_is_sparse(x) ? wh_as_read_only_view(wh_sparse_transpose(x, rank, perm), x)
                           : WH_APPLY(transpose, WH_IN(x), perm, rank);
}

wh_tensor *wh_transpose(wh_tensor *x, int rank, const int64_t *perm)
{
    WH_OPERATION("transpose", transpose(x, rank, perm));
}

wh_tensor *wh_move_axis(wh_tensor *x, int from, int to)
{
    if (!x || from == to)
        return x;
    int64_t perm[WH_MAX_RANK];
    for (int d = 0, next = 0; d < x->rank; d++) {
        next += next == from;
        perm[d] = d == to ? from : next++;
    }
    return wh_transpose(x, x->rank, perm);
}

wh_tensor *wh_matrix_transpose(wh_tensor *x)
{
    return x ? wh_move_axis(x, x->rank - 1, x->rank - 2) : NULL;
}

bool wh_broadcasts_to(const wh_tensor *x, int rank, const int64_t *shape)
{
    for (int d = 1; d <= x->rank; d++)
        if (d > rank ||
            (x->shape[x->rank - d] != 1 && !wh_may_equal(x->shape[x->rank - d], shape[rank - d])))
            return false;
    return true;
}

/* The shape is that of operand 1, or else the attributes. */
static wh_status infer_broadcast(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    wh_tensor *out = call->out[0];
    if (call->in_count == 2) {
        wh_tensor_set_shape(out, x->dtype, call->in[1]->rank, call->in[1]->shape);
    } else {
        WH_TRY(wh_check_rank(call->attr_count));
        wh_tensor_set_shape(out, x->dtype, call->attr_count, call->attr);
        for (int d = 0, own = x->rank - out->rank; d < out->rank; d++, own++)
            if (out->shape[d] == -1 && own >= 0)
                out->shape[d] = x->shape[own];
            else if (out->shape[d] < 0)
                return wh_check_shape(out->rank, call->attr);
    }
    if (!wh_broadcasts_to(x, out->rank, out->shape))
        return wh_fail(WH_ERR_VALUE, "shape %s does not broadcast to %s", WH_SHAPE(x),
                       WH_SHAPE(out));
    return wh_check_view_size(out->rank, out->shape);
}

static wh_status run_broadcast(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    wh_tensor *out = call->out[0];
    for (int d = 0, own = x->rank - out->rank; d < out->rank; d++, own++)
        out->strides[d] = own >= 0 && x->shape[own] != 1 ? x->strides[own] : 0;
    wh_share_storage(call, 0);
    return WH_OK;
}

/* Saved: `broadcast` | x | the shape | as `expand` */
WH_PRIMITIVE(broadcast, .inputs = 1, .attrs = WH_ANY, .strided = WH_0, .infer = infer_broadcast,
             .run = run_broadcast, .grads = WH_0, .grad = wh_pass_grad);
/* Saved: `broadcast_like` | x, like | | */
WH_PRIMITIVE(broadcast_like, .inputs = 2, .strided = WH_0, .meta = WH_1, .infer = infer_broadcast,
             .run = run_broadcast, .grads = WH_0, .grad = wh_pass_grad);

wh_tensor *wh_broadcast(wh_tensor *x, int rank, const int64_t *shape)
{
    return wh_need_list(rank, shape, "shape") ? NULL : WH_APPLY(broadcast, WH_IN(x), shape, rank);
}

wh_tensor *wh_broadcast_like(wh_tensor *x, wh_tensor *like)
{
    return WH_APPLY(broadcast_like, WH_IN(x, like), WH_NO_ATTR);
}

wh_tensor *wh_zeros_view(wh_tensor *like, wh_dtype dtype)
{
    return wh_broadcast_like(wh_as_dtype(wh_scalar_int(0), dtype), like);
}

wh_tensor *wh_expanded(wh_tensor *x, wh_tensor *view)
{
    return wh_clone(view && wh_is_sparse(x) ? wh_sparse_expand(wh_all_sparse(x), view) : view);
}

wh_tensor *wh_expand(wh_tensor *x, int rank, const int64_t *shape)
{
    WH_OPERATION("expand", wh_expanded(x, wh_broadcast(wh_shape_view(x), rank, shape)));
}

wh_status wh_join_shapes(const wh_call *call, int i)
{
    const wh_tensor *x = call->in[i];
    wh_tensor *out = call->out[0];
    int64_t axis = call->attr[0];
    bool fits = x->rank == out->rank;
    for (int d = 0; fits && d < x->rank; d++) {
        fits = d == axis || wh_may_equal(x->shape[d], out->shape[d]);
        if (d != axis)
            out->shape[d] = wh_max64(out->shape[d], x->shape[d]);
        else if (x->shape[d] < 0 || out->shape[d] < 0)
            out->shape[d] = WH_UNKNOWN;
        else
            fits = !__builtin_add_overflow(out->shape[d], x->shape[d], &out->shape[d]);
    }
    if (!fits)
        return wh_fail(WH_ERR_VALUE,
                       "tensor %d has shape %s, which does not join %s along axis %" PRId64, i,
                       WH_SHAPE(x), WH_SHAPE(call->in[0]), axis);
    return WH_OK;
}

static wh_status infer_concat(wh_call *call)
{
    wh_infer_same(call);
    WH_TRY(wh_need_axis(call->in[0], call->attr[0]));
    for (int i = 1; i < call->in_count; i++) {
        WH_TRY(wh_need_same_dtype(call->in[0], "the first tensor", call->in[i], "another"));
        WH_TRY(wh_join_shapes(call, i));
    }
    return WH_OK;
}

static wh_tensor *compose_concat(const wh_call *call)
{
    int axis = (int)call->attr[0];
    wh_tensor *out = wh_adopt(wh_tensor_new_on(call->place, call->out[0]->dtype, call->out[0]->rank,
                                               call->out[0]->shape));
    wh_tensor *window = out ? wh_adopt(wh_tensor_alias(out)) : NULL;
    for (int i = 0; window && wh_elements(out) > 0 && i < call->in_count; i++) {
        window->shape[axis] = call->in[i]->shape[axis];
        if (wh_copy_into(window, call->in[i]))
            return NULL;
        window->offset += window->shape[axis] * window->strides[axis];
    }
    return window ? out : NULL;
}

/* Whether axes [first, end) of `x` are evenly spaced, like one axis. */
static bool axes_merge(const wh_tensor *x, int64_t first, int64_t end)
{
    for (int64_t d = end - 1, inner = -1; d >= first; d--) {
        if (x->shape[d] == 1)
            continue;
        if (inner >= 0 && x->strides[d] != x->strides[inner] * x->shape[inner])
            return false;
        inner = d;
    }
    return true;
}

/* A large transposed part is left to the tiles of a copy. */
static bool parts_are_matrices(const wh_call *call)
{
    for (int i = 0; i < call->in_count; i++) {
        const wh_tensor *x = call->in[i];
        const int64_t axis = call->attr[0];
        if (!x->storage || !axes_merge(x, 0, axis) || !axes_merge(x, axis, x->rank) ||
            (axis > 0 && x->shape[x->rank - 1] > 16 && x->strides[x->rank - 1] > 16))
            return false;
    }
    return true;
}

/* The gradient of concat: the part of operand 0 that belongs to the last operand. The operands in
 * between are the parts before it. */
static wh_status infer_concat_part(wh_call *call)
{
    int64_t axis = call->attr[0];
    if (call->in_count < 2)
        return wh_fail(WH_ERR_VALUE, "it needs two operands or more, not %d", call->in_count);
    for (int i = 0; i < call->in_count; i++)
        WH_TRY(wh_need_axis(call->in[i], axis));
    wh_infer_same(call);
    call->out[0]->shape[axis] = call->in[call->in_count - 1]->shape[axis];
    return WH_OK;
}

static int64_t length_of(wh_tensor *const *parts, int count, int axis)
{
    int64_t length = 0;
    for (int i = 0; i < count; i++)
        if (parts[i]->shape[axis] < 0 ||
            __builtin_add_overflow(length, parts[i]->shape[axis], &length))
            return WH_UNKNOWN;
    return length;
}

static wh_tensor *compose_concat_part(const wh_call *call)
{
    int axis = (int)call->attr[0];
    return wh_narrow(call->in[0], axis, length_of(call->in + 1, call->in_count - 2, axis),
                     length_of(call->in + 1, call->in_count - 1, axis));
}

static wh_tensor *concat_part_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_tensor *whole = call->in[arg];
    int axis = (int)call->attr[0];
    wh_tensor *start = wh_scalar_int(0);
    for (int i = 1; i < call->in_count - 1; i++)
        start = WH_MAP(add, start, wh_axes_size(call->in[i], WH_AXIS(axis)));
    wh_tensor *index = wh_arange(start, WH_MAP(add, start, wh_axes_size(g, WH_AXIS(axis))),
                                 wh_scalar_int(1), WH_INT64);
    return wh_put(wh_zeros_view(whole, whole->dtype), index, g, (wh_addressing){.axis = axis},
                  WH_SUM);
}

/* Saved: `concat_part` | x, like... | axis | the part of x that the last operand would fill,
 * after the others */
WH_PRIMITIVE(concat_part, .inputs = WH_ANY, .attrs = 1, .strided = WH_0, .meta = WH_ALL - WH_0,
             .infer = infer_concat_part, .compose = compose_concat_part, .grads = WH_0,
             .grad = concat_part_grad);

static wh_tensor *concat_grad(const wh_call *call, wh_tensor *g, int arg)
{
    int axis = (int)call->attr[0];
    int64_t stop = length_of(call->in, arg + 1, axis);
    if (stop >= 0)
        return wh_narrow(g, axis, stop - call->in[arg]->shape[axis], stop);
    wh_tensor **in = wh_scratch(arg + 2, sizeof(wh_tensor *));
    if (!in)
        return NULL;
    in[0] = g;
    memcpy(in + 1, call->in, (size_t)(arg + 1) * sizeof(wh_tensor *));
    return WH_APPLY(concat_part, in, arg + 2, WH_ATTR(axis));
}

/* Saved: `concat` | any number | axis | */
WH_PRIMITIVE(concat, .inputs = WH_ANY, .attrs = 1, .strided = WH_ALL, .infer = infer_concat,
             .kernel = WH_KERNEL_join, .accepts = parts_are_matrices, .compose = compose_concat,
             .grads = WH_ALL, .grad = concat_grad);

static wh_status check_parts(int count, wh_tensor *const *parts)
{
    if (count < 1 || !parts)
        return wh_fail(WH_ERR_VALUE, "x must list at least one tensor");
    return parts[0] ? WH_OK : wh_failure();
}

/* Each part's gradient costs as much as the number of parts, so a long list is joined in groups. */
static wh_tensor *concat_dense(int count, wh_tensor *const *parts, int64_t axis)
{
    enum { GROUP = 128 };
    const wh_op *whole = WH_OP(concat, parts, count, WH_ATTR(axis));
    bool recorded = false;
    for (int i = 0; count > GROUP && wh_is_grad_enabled() && i < count; i++)
        recorded |= wh_requires_grad(parts[i]);
    if (!recorded)
        return wh_apply(whole);
    int group_count = (int)wh_ceil_div(count, GROUP);
    wh_tensor **groups =
        wh_infer(whole, &(wh_tensor){0}) ? NULL : wh_scratch(group_count, sizeof(wh_tensor *));
    for (int i = 0, first = 0; groups && i < group_count; i++, first += GROUP)
        groups[i] = concat_dense((int)wh_min64(GROUP, count - first), parts + first, axis);
    return groups ? concat_dense(group_count, groups, axis) : NULL;
}

static wh_tensor *concat(int count, wh_tensor *const *parts, int64_t axis)
{
    if (check_parts(count, parts) || wh_wrap_axis(&axis, parts[0]->rank, "axis"))
        return NULL;
    return wh_is_sparse(parts[0]) ? wh_sparse_concat(count, parts, axis)
                                  : concat_dense(count, parts, axis);
}

wh_tensor *wh_concat(int count, wh_tensor *const *parts, int64_t axis)
{
    WH_OPERATION("concat", concat(count, parts, axis));
}

static wh_tensor *stack(int count, wh_tensor *const *parts, int64_t axis)
{
    wh_tensor **raised = check_parts(count, parts) ? NULL : wh_scratch(count, sizeof(wh_tensor *));
    for (int i = 0; raised && i < count; i++)
        raised[i] = wh_unsqueeze(parts[i], axis);
    return raised ? concat(count, raised, axis) : NULL;
}

wh_tensor *wh_stack(int count, wh_tensor *const *parts, int64_t axis)
{
    WH_OPERATION("stack", stack(count, parts, axis));
}
