/* Views of part of a tensor (slices and diagonals), and copies with such a part replaced.
 * Each is the other's gradient. */

#include "engine/inplace.h"
#include "engine/launch.h"
#include "ops/math/number_range.h"
#include "ops/sparse/index.h"

enum { ITEM_ATTRS = 4 };

bool wh_is_whole_axis(const wh_subscript *item)
{
    return item->kind == WH_SLICE && (item->start == 0 || item->start == INT64_MIN) &&
           item->stop == INT64_MAX && item->step == 1;
}

int64_t wh_clamp_slice(int64_t size, int64_t *start, int64_t stop, int64_t step)
{
    int64_t ends[2] = {*start, stop};
    for (int i = 0; i < 2; i++)
        ends[i] = ends[i] < 0 ? wh_max64(ends[i] + size, step < 0 ? -1 : 0)
                              : wh_min64(ends[i], step < 0 ? size - 1 : size);
    *start = ends[0];
    int64_t span = step < 0 ? ends[0] - ends[1] : ends[1] - ends[0];
    return span <= 0 ? 0 : 1 + (step < 0 ? -((span - 1) / step) : (span - 1) / step);
}

static wh_status count_skipped(const wh_call *call, int *skipped)
{
    int counts[WH_ELLIPSIS + 1] = {0};
    if (call->attr_count % ITEM_ATTRS)
        return wh_fail(WH_ERR_VALUE, "a subscript is incomplete");
    for (int i = 0; i < call->attr_count; i += ITEM_ATTRS) {
        if (call->attr[i] < WH_SLICE || call->attr[i] > WH_ELLIPSIS)
            return wh_fail(WH_ERR_VALUE, "%" PRId64 " is not a kind of subscript", call->attr[i]);
        if (call->attr[i] == WH_SLICE && call->attr[i + 3] == 0)
            return wh_fail(WH_ERR_VALUE, "a slice's step must not be 0");
        counts[call->attr[i]]++;
    }
    const wh_tensor *x = call->in[0];
    *skipped = x->rank - counts[WH_SLICE] - counts[WH_AT];
    if (*skipped < 0)
        return wh_fail(WH_ERR_INDEX, "%d subscripts are too many for shape %s", x->rank - *skipped,
                       WH_SHAPE(x));
    if (counts[WH_ELLIPSIS] > 1)
        return wh_fail(WH_ERR_INDEX, "only one subscript may be an ellipsis");
    return wh_check_rank(x->rank - counts[WH_AT] + counts[WH_NEW_AXIS]);
}

static void add_axis(wh_tensor *out, int64_t size, int64_t stride)
{
    out->shape[out->rank] = size;
    out->strides[out->rank++] = stride;
}

static int64_t stride_of(const wh_tensor *x, int64_t axis)
{
    return x->storage ? x->strides[axis] : 0;
}

/* These shape rules also set the view's strides, and its offset within the operand. */
static wh_status infer_slice(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    wh_tensor *out = call->out[0];
    int skipped = 0;
    WH_TRY(count_skipped(call, &skipped));
    out->dtype = x->dtype;
    int d = 0;
    for (const int64_t *item = call->attr; item != call->attr + call->attr_count;
         item += ITEM_ATTRS) {
        int64_t start = item[1];
        if (item[0] == WH_NEW_AXIS) {
            add_axis(out, 1, 1);
        } else if (item[0] == WH_ELLIPSIS) {
            for (; skipped > 0; skipped--, d++)
                add_axis(out, x->shape[d], stride_of(x, d));
        } else if (x->shape[d] < 0) {
            bool whole = wh_is_whole_axis(&(wh_subscript){WH_SLICE, start, item[2], item[3], NULL});
            if (item[0] == WH_SLICE)
                add_axis(out, whole ? x->shape[d] : WH_UNKNOWN, 0);
            d++;
        } else if (item[0] == WH_AT) {
            if (start < -x->shape[d] || start >= x->shape[d])
                return wh_fail_index(start, d, x->shape[d]);
            out->offset += (start < 0 ? start + x->shape[d] : start) * stride_of(x, d);
            d++;
        } else {
            int64_t length = wh_clamp_slice(x->shape[d], &start, item[2], item[3]);
            out->offset += start * stride_of(x, d);
            add_axis(out, length, stride_of(x, d++) * (length > 1 ? item[3] : 1));
        }
    }
    for (; d < x->rank; d++)
        add_axis(out, x->shape[d], stride_of(x, d));
    return WH_OK;
}

static wh_status infer_diagonal(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    wh_tensor *out = call->out[0];
    int64_t offset = call->attr[0];
    int64_t rows = call->attr[1];
    int64_t columns = call->attr[2];
    if (x->rank < 2)
        return wh_fail(WH_ERR_VALUE, "x must have at least 2 axes, but has shape %s", WH_SHAPE(x));
    WH_TRY(wh_wrap_axis(&rows, x->rank, "axis1"));
    WH_TRY(wh_wrap_axis(&columns, x->rank, "axis2"));
    if (rows == columns)
        return wh_fail(WH_ERR_VALUE, "axis1 and axis2 must differ, but both are %" PRId64, rows);
    out->dtype = x->dtype;
    for (int d = 0; d < x->rank; d++)
        if (d != rows && d != columns)
            add_axis(out, x->shape[d], stride_of(x, d));
    int64_t length = WH_UNKNOWN;
    if (x->shape[rows] >= 0 && x->shape[columns] >= 0)
        length = wh_max64(0, wh_min64(x->shape[rows] + wh_min64(offset, 0),
                                      x->shape[columns] - wh_max64(offset, 0)));
    add_axis(out, length, stride_of(x, rows) + stride_of(x, columns));
    if (length > 0)
        out->offset = offset > 0 ? offset * stride_of(x, columns) : -offset * stride_of(x, rows);
    return WH_OK;
}

static wh_status run_window(const wh_call *call)
{
    wh_share_storage(call, call->out[0]->offset);
    return WH_OK;
}

enum { SLICE, DIAGONAL };
extern const wh_prim wh_prim_slice_scatter, wh_prim_diagonal_scatter;
static const wh_prim *const windows[] = {&wh_prim_slice, &wh_prim_diagonal};
static const wh_prim *const replacements[] = {&wh_prim_slice_scatter, &wh_prim_diagonal_scatter};

static wh_tensor *window_of(const wh_call *call, wh_tensor *x)
{
    return wh_apply(&(wh_op){windows[call->variant], WH_IN(x), call->attr, call->attr_count});
}

static wh_tensor *replace_window(const wh_call *call, wh_tensor *x, wh_tensor *part)
{
    return wh_apply(
        &(wh_op){replacements[call->variant], WH_IN(x, part), call->attr, call->attr_count});
}

/* Whether a slice, whose sizes are known, has every element in its order. */
static bool keeps_all(const wh_call *call, const wh_tensor *g)
{
    for (int i = 0; call->variant == SLICE && i < call->attr_count; i += ITEM_ATTRS)
        if (call->attr[i] == WH_SLICE && call->attr[i + 3] < 0)
            return false;
    return call->variant == SLICE && g->storage && wh_elements(g) == wh_elements(call->in[0]);
}

static wh_tensor *window_grad(const wh_call *call, wh_tensor *g, int arg)
{
    if (keeps_all(call, g))
        return wh_reshape_like(g, call->in[arg], 0);
    return replace_window(call, wh_zeros_view(call->in[arg], g->dtype), g);
}

static wh_status add_window_grad(const wh_call *call, wh_tensor *g, wh_tensor *total)
{
    wh_tensor *window = window_of(call, total);
    wh_tensor *sum = WH_MAP(add, window, g);
    return sum ? wh_copy_into(window, sum) : wh_failure();
}

/* A slice's new content broadcasts; a diagonal's must have exactly its shape. */
static wh_status infer_replacement(wh_call *call)
{
    const wh_tensor *part = call->in[1];
    wh_tensor window = {0};
    WH_TRY(wh_infer(&(wh_op){windows[call->variant], call->in, 1, call->attr, call->attr_count},
                    &window));
    bool fits = call->variant == SLICE ? wh_broadcasts_to(part, window.rank, window.shape)
                                       : wh_may_be_same_shape(part, &window);
    if (!fits)
        return wh_fail(WH_ERR_VALUE, "the new values have shape %s, but their place has shape %s",
                       WH_SHAPE(part), WH_SHAPE(&window));
    WH_TRY(wh_need_same_dtype(call->in[0], "x", part, "y"));
    return wh_infer_same(call);
}

/* The axis of which a slice takes a run, if it takes all of the others; or -1. */
static int narrowed_axis(const wh_call *call)
{
    int axis = -1;
    for (int i = 0; call->variant == SLICE && i < call->attr_count; i += ITEM_ATTRS) {
        const int64_t *item = call->attr + i;
        if (item[0] != WH_SLICE || item[3] != 1)
            return -1;
        if (wh_is_whole_axis(&(wh_subscript){WH_SLICE, item[1], item[2], 1, NULL}))
            continue;
        if (axis >= 0)
            return -1;
        axis = i / ITEM_ATTRS;
    }
    return axis;
}

/* Joining the part to what lies on either side of it writes each element once. */
static wh_tensor *join_replacement(const wh_call *call, int axis)
{
    wh_tensor *x = call->in[0];
    const int64_t *item = call->attr + (ptrdiff_t)axis * ITEM_ATTRS;
    int64_t start = item[1];
    int64_t length = wh_clamp_slice(x->shape[axis], &start, item[2], 1);
    wh_tensor *parts[] = {wh_narrow(x, axis, 0, start),
                          wh_broadcast_like(call->in[1], window_of(call, x)),
                          wh_narrow(x, axis, start + length, INT64_MAX)};
    return wh_concat(WH_COUNT(parts), parts, axis);
}

/* Whether the diagonals are those of small matrices in the last two axes. */
static bool in_small_matrices(const wh_call *call)
{
    enum { SMALL = 4096 };
    const wh_tensor *x = call->in[0];
    return call->variant == DIAGONAL && (call->attr[1] + x->rank) % x->rank == x->rank - 2 &&
           (call->attr[2] + x->rank) % x->rank == x->rank - 1 &&
           wh_extent(x, x->rank - 2, x->rank) <= SMALL;
}

/* Such diagonals touch most cache lines, which a scatter writes while it copies them. */
static wh_tensor *scatter_diagonals(const wh_call *call)
{
    wh_tensor *x = call->in[0];
    const int axis = x->rank - 2;
    wh_tensor *places = wh_iota(wh_scalar_int(wh_extent(x, axis, x->rank)), x);
    places = wh_diagonal(wh_reshape(places, 2, x->shape + axis), call->attr[0], 0, 1);
    return wh_reshape_like(wh_put(wh_flatten(x, axis, -1), places, call->in[1],
                                  (wh_addressing){.axis = axis}, WH_REPLACE),
                           x, 0);
}

static wh_tensor *compose_replacement(const wh_call *call)
{
    if (wh_elements(call->in[0]) >= wh_chunk_elements(call->place)) {
        if (in_small_matrices(call))
            return scatter_diagonals(call);
        if (narrowed_axis(call) >= 0)
            return join_replacement(call, narrowed_axis(call));
    }
    wh_tensor *out = wh_adopt(wh_converted(call->in[0], call->in[0]->dtype));
    wh_tensor *window = window_of(call, out);
    return window && wh_copy_into(window, call->in[1]) == WH_OK ? out : NULL;
}

/* A small part is copied, so that `g` has no view and can then be cleared there in place. */
static wh_tensor *replacement_grad(const wh_call *call, wh_tensor *g, int arg)
{
    if (arg == 1) {
        wh_tensor *part = window_of(call, g);
        return part && part->storage && 2 * wh_elements(part) < wh_elements(g) ? wh_clone(part)
                                                                               : part;
    }
    wh_tensor *zeros = wh_zeros_view(call->in[1], g->dtype);
    if (!zeros || !(g->flags & WH_IS_DONATED) || !wh_is_contiguous(g))
        return replace_window(call, g, zeros);
    wh_tensor *part = window_of(call, g);
    return part && wh_copy_into(part, zeros) == WH_OK ? g : NULL;
}

#define WINDOW(id, which, count)                                                                   \
    WH_PRIMITIVE(id, .inputs = 1, .attrs = (count), .variant = (which), .strided = WH_0,           \
                 .view = true, .infer = infer_##id, .run = run_window, .grads = WH_0,              \
                 .grad = window_grad, .add_grad = add_window_grad);                                \
    WH_PRIMITIVE(id##_scatter, .inputs = 2, .attrs = (count), .variant = (which),                  \
                 .strided = WH_ALL, .infer = infer_replacement, .compose = compose_replacement,    \
                 .grads = WH_ALL, .overwrites = true, .grad = replacement_grad)
/* Saved: `slice`; `slice_scatter` | x; x, part | kind, start, stop, step for each subscript |
 * the part; x with it replaced. Kinds: 0 slice, 1 position, 2 new axis, 3 ellipsis */
WINDOW(slice, SLICE, WH_ANY);
/* Saved: `diagonal`; `diagonal_scatter` | x; x, part | offset, axis1, axis2 | the diagonal; x
 * with it replaced */
WINDOW(diagonal, DIAGONAL, 3);

static wh_status encode(int count, const wh_subscript *items, int64_t *attr)
{
    WH_TRY(wh_need_list(count, items, "the subscript"));
    if (count > WH_MAX_SUBSCRIPTS)
        return wh_fail(WH_ERR_INDEX, "%d subscripts are too many", count);
    for (int i = 0; i < count; i++, attr += ITEM_ATTRS)
        memcpy(attr, (int64_t[]){items[i].kind, items[i].start, items[i].stop, items[i].step},
               ITEM_ATTRS * sizeof *attr);
    return WH_OK;
}

wh_status wh_count_skipped(const wh_tensor *x, int count, const wh_subscript *items, int *skipped)
{
    int64_t attr[WH_MAX_SUBSCRIPTS * ITEM_ATTRS];
    WH_TRY(encode(count, items, attr));
    return count_skipped(&(wh_call){.in = (wh_tensor *[]){(wh_tensor *)x},
                                    .attr = attr,
                                    .attr_count = count * ITEM_ATTRS},
                         skipped);
}

wh_tensor *wh_basic_slice(wh_tensor *x, int count, const wh_subscript *items)
{
    int64_t attr[WH_MAX_SUBSCRIPTS * ITEM_ATTRS];
    if (x && wh_is_sparse(x))
        return wh_sparse_slice(x, count, items);
    return !x || encode(count, items, attr) ? NULL
                                            : WH_APPLY(slice, WH_IN(x), attr, count * ITEM_ATTRS);
}

wh_tensor *wh_slice_axis(wh_tensor *x, int axis, wh_subscript item)
{
    wh_subscript items[WH_MAX_RANK];
    for (int d = 0; d <= axis; d++)
        items[d] = d == axis ? item : WH_WHOLE_AXIS;
    return wh_basic_slice(x, axis + 1, items);
}

wh_tensor *wh_item_at(wh_tensor *x, int64_t position)
{
    return wh_slice_axis(x, 0, (wh_subscript){.kind = WH_AT, .start = position});
}

wh_tensor *wh_narrow(wh_tensor *x, int axis, int64_t start, int64_t stop)
{
    return wh_slice_axis(x, axis, (wh_subscript){WH_SLICE, start, stop, 1, NULL});
}

wh_tensor *wh_flip_axis(wh_tensor *x, int axis)
{
    return wh_slice_axis(x, axis, (wh_subscript){WH_SLICE, INT64_MAX, INT64_MIN, -1, NULL});
}

wh_tensor *wh_without_leading_ones(wh_tensor *x)
{
    int ones = 0;
    while (x && ones < x->rank && x->shape[ones] == 1)
        ones++;
    return ones ? wh_drop_axes(x, (1 << ones) - 1) : x;
}

/* Writing 0 adds no entry, and writing a sparse value adds only its own. */
static wh_tensor *sparse_scatter(wh_tensor *x, const wh_op *window, wh_tensor *value, bool clears,
                                 int count, const wh_subscript *items)
{
    wh_tensor *like = wh_apply(window);
    if (!like || !value)
        return NULL;
    if (like->rank == 0 || (!clears && !wh_is_sparse(value)))
        return wh_sparse_fill_window(
            x, window, wh_broadcast_like(wh_without_leading_ones(wh_to_dense(value)), like));
    wh_tensor *old = wh_sparse_slice(x, count, items);
    return wh_sparse_swap_window(x, window, old,
                                 clears ? wh_sparse_full_like(old, value, WH_AUTO)
                                        : wh_sparse_fit(value, like));
}

wh_tensor *wh_basic_scatter(wh_tensor *x, int count, const wh_subscript *items, wh_tensor *value)
{
    int64_t attr[WH_MAX_SUBSCRIPTS * ITEM_ATTRS];
    if (!x || !value || encode(count, items, attr) || wh_need_fit(value, x->dtype))
        return NULL;
    bool clears = wh_is_zero(value);
    value = value->dtype == x->dtype && !(value->flags & WH_IS_NUMBER) ? value
                                                                       : wh_cast(value, x->dtype);
    if (wh_is_sparse(x))
        return sparse_scatter(x, WH_OP(slice, WH_IN(wh_shape_view(x)), attr, count * ITEM_ATTRS),
                              value, clears, count, items);
    return WH_APPLY(slice_scatter, WH_IN(x, wh_without_leading_ones(wh_to_dense(value))), attr,
                    count * ITEM_ATTRS);
}

wh_status wh_basic_assign(wh_tensor *x, int count, const wh_subscript *items, wh_tensor *value)
{
    if (!wh_write_is_recorded(x, value))
        return wh_assign(wh_basic_slice(x, count, items), wh_without_leading_ones(value));
    int64_t attr[WH_MAX_SUBSCRIPTS * ITEM_ATTRS];
    WH_TRY(encode(count, items, attr));
    value = wh_without_leading_ones(wh_as_element(value, x->dtype));
    const wh_tensor *result =
        wh_record_write(x, WH_OP(slice_scatter, WH_IN(x, value), attr, count * ITEM_ATTRS));
    if (!result)
        return wh_failure();
    wh_set_grad_enabled(false);
    wh_status status = wh_assign(wh_basic_slice(x, count, items), value);
    wh_set_grad_enabled(true);
    if (status == WH_OK)
        wh_take_history(x, result);
    return status;
}

static wh_tensor *diagonal(wh_tensor *x, const int64_t *attr)
{
    const wh_op *window = WH_OP(diagonal, WH_IN(wh_shape_view(x)), attr, 3);
    return x && wh_is_sparse(x) ? wh_sparse_read_window(x, window) : wh_apply(window);
}

wh_tensor *wh_diagonal(wh_tensor *x, int64_t offset, int64_t axis1, int64_t axis2)
{
    WH_OPERATION("diagonal", diagonal(x, (int64_t[]){offset, axis1, axis2}));
}

static wh_tensor *diagonal_scatter(wh_tensor *x, wh_tensor *y, const int64_t *attr)
{
    wh_tensor *whole = wh_shape_view(x);
    y = wh_to_dense(y);
    if (!whole || !y)
        return NULL;
    const wh_op *replacement = WH_OP(diagonal_scatter, WH_IN(whole, y), attr, 3);
    if (!wh_is_sparse(x))
        return wh_apply(replacement);
    return wh_infer(replacement, &(wh_tensor){0})
               ? NULL
               : wh_sparse_fill_window(x, WH_OP(diagonal, WH_IN(whole), attr, 3), y);
}

wh_tensor *wh_diagonal_scatter(wh_tensor *x, wh_tensor *y, int64_t offset, int64_t axis1,
                               int64_t axis2)
{
    WH_OPERATION("diagonal_scatter", diagonal_scatter(x, y, (int64_t[]){offset, axis1, axis2}));
}
