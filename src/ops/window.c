/* Views of part of a tensor (slices and diagonals), and copies with such a part replaced.
 * Each is the other's gradient. */

#include "engine/launch.h"
#include "ops/pattern_steps.h"

enum { ITEM_ATTRS = 4, MAX_ITEMS = 2 * WH_MAX_RANK + 1 };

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

/* A window's shape rule also leaves its strides, and its offset within the operand. */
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
extern const wh_prim wh_prim_slice, wh_prim_diagonal, wh_prim_slice_scatter,
    wh_prim_diagonal_scatter;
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

static wh_tensor *window_grad(const wh_call *call, wh_tensor *g, int arg)
{
    return replace_window(call, wh_zeros_view(call->in[arg], g->dtype), g);
}

/* A slice's new content broadcasts; a diagonal's has its very shape. */
static wh_status infer_replacement(wh_call *call)
{
    const wh_tensor *part = call->in[1];
    wh_tensor window = {0};
    WH_TRY(wh_infer(&(wh_op){windows[call->variant], call->in, 1, call->attr, call->attr_count},
                    &window));
    bool fits = call->variant == SLICE
                    ? wh_broadcasts_to(part, window.rank, window.shape)
                    : part->rank == window.rank &&
                          wh_shapes_may_equal(part->rank, part->shape, window.shape);
    if (!fits)
        return wh_fail(WH_ERR_VALUE, "the new values have shape %s, but their place has shape %s",
                       WH_SHAPE(part), WH_SHAPE(&window));
    WH_TRY(wh_need_same_dtype(call->in[0], "x", part, "y"));
    return wh_infer_same(call);
}

static wh_tensor *compose_replacement(const wh_call *call)
{
    wh_tensor *out = wh_adopt(wh_converted(call->in[0], call->in[0]->dtype));
    wh_tensor *window = window_of(call, out);
    return window && wh_copy_into(window, call->in[1]) == WH_OK ? out : NULL;
}

static wh_tensor *replacement_grad(const wh_call *call, wh_tensor *g, int arg)
{
    return arg == 0 ? replace_window(call, g, wh_zeros_view(call->in[1], g->dtype))
                    : window_of(call, g);
}

#define WINDOW(id, which, count)                                                                   \
    WH_PRIMITIVE(id, .inputs = 1, .attrs = (count), .variant = (which), .strided = WH_0,           \
                 .view = true, .infer = infer_##id, .run = run_window, .grads = WH_0,              \
                 .grad = window_grad);                                                             \
    WH_PRIMITIVE(id##_scatter, .inputs = 2, .attrs = (count), .variant = (which),                  \
                 .strided = WH_ALL, .infer = infer_replacement, .compose = compose_replacement,    \
                 .grads = WH_ALL, .grad = replacement_grad)
WINDOW(slice, SLICE, WH_ANY);
WINDOW(diagonal, DIAGONAL, 3);

static wh_status encode(int count, const wh_subscript *items, int64_t *attr)
{
    WH_TRY(wh_need_list(count, items, "the subscript"));
    if (count > MAX_ITEMS)
        return wh_fail(WH_ERR_INDEX, "%d subscripts are too many", count);
    for (int i = 0; i < count; i++, attr += ITEM_ATTRS)
        memcpy(attr, (int64_t[]){items[i].kind, items[i].start, items[i].stop, items[i].step},
               ITEM_ATTRS * sizeof *attr);
    return WH_OK;
}

wh_status wh_count_skipped(const wh_tensor *x, int count, const wh_subscript *items, int *skipped)
{
    int64_t attr[MAX_ITEMS * ITEM_ATTRS];
    WH_TRY(encode(count, items, attr));
    return count_skipped(&(wh_call){.in = (wh_tensor *[]){(wh_tensor *)x},
                                    .attr = attr,
                                    .attr_count = count * ITEM_ATTRS},
                         skipped);
}

wh_tensor *wh_basic_slice(wh_tensor *x, int count, const wh_subscript *items)
{
    int64_t attr[MAX_ITEMS * ITEM_ATTRS];
    if (x && wh_is_sparse(x))
        return wh_sparse_slice(x, count, items);
    return !x || encode(count, items, attr) ? NULL
                                            : WH_APPLY(slice, WH_IN(x), attr, count * ITEM_ATTRS);
}

wh_tensor *wh_narrow(wh_tensor *x, int axis, int64_t start, int64_t stop)
{
    wh_subscript items[WH_MAX_RANK];
    for (int d = 0; d <= axis; d++)
        items[d] = d == axis ? (wh_subscript){WH_SLICE, start, stop, 1, NULL} : WH_WHOLE_AXIS;
    return wh_basic_slice(x, axis + 1, items);
}

wh_tensor *wh_without_leading_ones(wh_tensor *x)
{
    int ones = 0;
    while (x && ones < x->rank && x->shape[ones] == 1)
        ones++;
    return ones ? wh_drop_axes(x, (1 << ones) - 1) : x;
}

/* A 1-D pattern over a window's elements, as one over those of operand 1. */
static wh_status infer_place(wh_call *call)
{
    const wh_tensor *whole = call->in[1];
    wh_tensor window = {0};
    WH_TRY(wh_infer(&(wh_op){windows[call->variant], call->in + 1, 1, call->attr, call->attr_count},
                    &window));
    if (whole->rank == 0 || call->in[0]->rank != 1 ||
        !wh_may_equal(call->in[0]->shape[0], wh_elements(&window)))
        return wh_fail(WH_ERR_VALUE, "%s new values do not fit their place of shape %s",
                       WH_SHAPE(call->in[0]), WH_SHAPE(&window));
    wh_infer_pattern(call, whole->rank, whole->shape, call->in[0]->entries, false);
    return WH_OK;
}

static wh_status run_place(const wh_call *call)
{
    const wh_pattern *p = call->in[0]->pattern;
    wh_tensor packed = {.storage = &(wh_storage){.data = NULL}};
    wh_tensor window = {0};
    wh_tensor_set_shape(&packed, WH_BOOL, call->in[1]->rank, call->in[1]->shape);
    wh_tensor_pack_strides(&packed);
    WH_TRY(wh_infer(&(wh_op){windows[call->variant], WH_IN(&packed), call->attr, call->attr_count},
                    &window));
    wh_pattern *q = wh_pattern_new(packed.rank, packed.shape, p->entries);
    for (int64_t k = 0; q && k < p->entries; k++) {
        int64_t offset = window.offset;
        for (int64_t d = window.rank - 1, rest = p->axes[0][k]; d >= 0; rest /= window.shape[d--])
            offset += rest % window.shape[d] * window.strides[d];
        wh_set_entry(q, k, offset);
    }
    if (q)
        wh_pattern_seal(q);
    return wh_pattern_bind(call->out[0], q);
}

#define PLACE(id, which, count)                                                                    \
    WH_PRIMITIVE(id, .inputs = 2, .attrs = (count), .variant = (which), .patterns = WH_0,          \
                 .outlines = WH_1, .infer = infer_place, .run = run_place)
PLACE(pattern_in_slice, SLICE, WH_ANY);
PLACE(pattern_in_diagonal, DIAGONAL, 3);

/* `part`, in the window's shape, as a sparse tensor in that of `x`. A dense part stores every
 * element. */
static wh_tensor *placed(const wh_call *window, wh_tensor *x, wh_tensor *part)
{
    part = wh_flatten(part && wh_is_sparse(part) ? wh_all_sparse(part) : part, 0, -1);
    if (!part)
        return NULL;
    wh_tensor *line = wh_is_sparse(part)
                          ? part->structure
                          : WH_MAP(pattern_nonzero, wh_full_like(part, wh_scalar_int(1), WH_BOOL));
    const wh_prim *place =
        window->variant == SLICE ? &wh_prim_pattern_in_slice : &wh_prim_pattern_in_diagonal;
    return wh_assemble(
        wh_apply(&(wh_op){place, WH_IN(line, wh_shape_view(x)), window->attr, window->attr_count}),
        wh_stored(part), x);
}

/* The entries of sparse `x` that are among `cleared` become 0, and `added` joins them. */
static wh_tensor *overwritten(wh_tensor *x, wh_tensor *cleared, wh_tensor *added)
{
    x = wh_all_sparse(x);
    if (!x || !cleared || !added)
        return NULL;
    wh_tensor *structure = wh_union_of(x->structure, added->structure);
    wh_tensor *gone = wh_project(wh_full_like(cleared->values, wh_scalar_int(1), WH_BOOL),
                                 cleared->structure, structure);
    wh_tensor *kept = WH_MAP(where, gone, wh_scalar_bool(false), wh_values_at(x, structure));
    return wh_assemble(structure, WH_MAP(add, kept, wh_values_at(added, structure)), x);
}

wh_tensor *wh_basic_scatter(wh_tensor *x, int count, const wh_subscript *items, wh_tensor *value)
{
    int64_t attr[MAX_ITEMS * ITEM_ATTRS];
    if (!x || !value || encode(count, items, attr))
        return NULL;
    wh_call window = {.attr = attr, .attr_count = count * ITEM_ATTRS, .variant = SLICE};
    bool clears = wh_is_zero(value);
    value = value->dtype == x->dtype && !(value->flags & WH_IS_NUMBER) ? value
                                                                       : wh_cast(value, x->dtype);
    wh_tensor *like = wh_is_sparse(x) ? window_of(&window, wh_shape_view(x)) : x;
    if (!like || !value)
        return NULL;
    if (!wh_is_sparse(x))
        return replace_window(&window, x, wh_without_leading_ones(wh_to_dense(value)));
    if (like->rank == 0 || (!clears && !wh_is_sparse(value))) {
        wh_tensor *added = placed(
            &window, x, wh_broadcast_like(wh_without_leading_ones(wh_to_dense(value)), like));
        return overwritten(x, added, added);
    }
    wh_tensor *inside = placed(&window, x, wh_sparse_slice(x, count, items));
    if (clears)
        return overwritten(x, inside, wh_full_like(inside, value, WH_AUTO));
    if (!wh_broadcast_like(wh_shape_view(value), like))
        return NULL;
    return overwritten(x, inside, placed(&window, x, wh_sparse_expand(wh_all_sparse(value), like)));
}

static wh_tensor *diagonal(wh_tensor *x, const wh_call *window)
{
    wh_tensor *like = window_of(window, wh_shape_view(x));
    if (!like || !wh_is_sparse(x))
        return like;
    wh_tensor *places = placed(window, x, like);
    return places ? wh_reshape_like(wh_values_at(x, places->structure), like, 0) : NULL;
}

wh_tensor *wh_diagonal(wh_tensor *x, int64_t offset, int64_t axis1, int64_t axis2)
{
    WH_OPERATION("diagonal", diagonal(x, &(wh_call){.attr = (int64_t[]){offset, axis1, axis2},
                                                    .attr_count = 3,
                                                    .variant = DIAGONAL}));
}

static wh_tensor *diagonal_scatter(wh_tensor *x, wh_tensor *y, const wh_call *window)
{
    y = wh_to_dense(y);
    if (!x || !wh_is_sparse(x))
        return replace_window(window, x, y);
    wh_tensor like = {0};
    if (wh_infer(&(wh_op){&wh_prim_diagonal_scatter, WH_IN(wh_shape_view(x), y), window->attr, 3},
                 &like))
        return NULL;
    wh_tensor *added = placed(window, x, y);
    return overwritten(x, added, added);
}

wh_tensor *wh_diagonal_scatter(wh_tensor *x, wh_tensor *y, int64_t offset, int64_t axis1,
                               int64_t axis2)
{
    WH_OPERATION("diagonal_scatter",
                 diagonal_scatter(x, y,
                                  &(wh_call){.attr = (int64_t[]){offset, axis1, axis2},
                                             .attr_count = 3,
                                             .variant = DIAGONAL}));
}
