#include "ops/shape/sizes.h"

#include "engine/program.h"
#include "ops/sparse/sparse.h"

wh_tensor *wh_meta_of(int rank, wh_tensor *const *sizes)
{
    if (wh_check_rank(rank))
        return NULL;
    wh_tensor *meta = wh_as_dtype(wh_scalar_int(0), WH_FLOAT32);
    wh_tensor *line = wh_insert_axes(meta, WH_AXIS(0));
    for (int d = 0; d < rank; d++)
        meta = wh_broadcast_with(
            meta, wh_insert_axes(wh_zero_rows(line, sizes[d]), (1 << rank) - 1 - (1 << d)));
    return meta;
}

enum { X, START, STOP, STEP };
enum { AXIS, FORM };
enum { NO_START = 1, NO_STOP = 2, ONE_POSITION = 4 };

/* Inside a program, a captured tensor may still change. */
static bool is_known(const wh_tensor *bound)
{
    return bound->storage && (bound->flags & WH_IS_NUMBER || !wh_current_program());
}

static wh_status read_bounds(const wh_call *call, wh_subscript *item)
{
    int64_t values[STEP + 1];
    for (int i = START; i <= STEP; i++) {
        WH_TRY(wh_fetch(call->in[i]));
        values[i] = wh_first_int(call->in[i]);
    }
    int64_t form = call->attr[FORM];
    int64_t size = call->in[X]->shape[call->attr[AXIS]];
    int64_t start = values[START];
    bool forward = values[STEP] > 0;
    if (form & ONE_POSITION) {
        if (start < -size || start >= size)
            return wh_fail_index(start, call->attr[AXIS], size);
        start += start < 0 ? size : 0;
        *item = (wh_subscript){WH_SLICE, start, start + 1, 1, NULL};
        return WH_OK;
    }
    if (values[STEP] == 0)
        return wh_fail(WH_ERR_VALUE, "a slice's step must not be 0");
    *item = (wh_subscript){WH_SLICE, form & NO_START ? (forward ? 0 : INT64_MAX) : start,
                           form & NO_STOP ? (forward ? INT64_MAX : INT64_MIN) : values[STOP],
                           values[STEP], NULL};
    return WH_OK;
}

static wh_status infer_slice_by(wh_call *call)
{
    int64_t axis = call->attr[AXIS];
    WH_TRY(wh_need_axis(call->in[X], axis));
    bool known = call->in[X]->shape[axis] >= 0;
    for (int i = START; i <= STEP; i++) {
        WH_TRY(wh_need_index(call->in[i], 0, "a subscript"));
        known &= is_known(call->in[i]);
    }
    wh_infer_same(call);
    int64_t *size = &call->out[0]->shape[axis];
    if (!known) {
        *size = call->attr[FORM] & ONE_POSITION ? 1 : WH_UNKNOWN;
        return WH_OK;
    }
    wh_subscript item = WH_WHOLE_AXIS;
    WH_TRY(read_bounds(call, &item));
    *size = wh_clamp_slice(*size, &item.start, item.stop, item.step);
    return WH_OK;
}

static wh_tensor *compose_slice_by(const wh_call *call)
{
    wh_subscript item = WH_WHOLE_AXIS;
    return read_bounds(call, &item) ? NULL
                                    : wh_slice_axis(call->in[X], (int)call->attr[AXIS], item);
}

extern const wh_prim wh_prim_slice_by;

static wh_tensor *positions_of(wh_tensor *const *in, int64_t axis, int64_t form)
{
    if (!in[X] || wh_need_axis(in[X], axis))
        return NULL;
    wh_tensor *all = wh_iota(wh_axes_size(wh_shape_view(in[X]), WH_AXIS(axis)), in[X]);
    return WH_APPLY(slice_by, WH_IN(all, in[START], in[STOP], in[STEP]), WH_ATTR(0, form));
}

static wh_tensor *slice_by_grad(const wh_call *call, wh_tensor *g, int arg)
{
    return wh_put(wh_zeros_view(call->in[arg], g->dtype),
                  positions_of(call->in, call->attr[AXIS], call->attr[FORM]), g,
                  (wh_addressing){.axis = call->attr[AXIS]}, WH_REPLACE);
}

/* Saved: `slice_by` | x, start, stop, step | axis, form | the slice of that axis. The form adds
 * 1 to omit start, 2 to omit stop, and 4 for just the position start, which must exist */
WH_PRIMITIVE(slice_by, .inputs = 4, .attrs = 2, .strided = WH_0, .view = true,
             .infer = infer_slice_by, .compose = compose_slice_by, .grads = WH_0,
             .saves = {WH_1 | WH_2 | WH_3}, .grad = slice_by_grad);

/* Fills the operands, and returns the form. */
static int64_t encode(wh_tensor *x, wh_bounds b, wh_tensor **in)
{
    wh_tensor *const given[] = {x, b.start, b.stop, b.step};
    in[X] = x;
    for (int i = START; i <= STEP; i++)
        in[i] = !given[i]                                    ? wh_scalar_int(1)
                : wh_kind_of(given[i]->dtype) == WH_KIND_INT ? wh_as_dtype(given[i], WH_INT64)
                                                             : given[i];
    return (b.start ? 0 : NO_START) | (b.stop ? 0 : NO_STOP) | (b.step ? 0 : ONE_POSITION);
}

wh_tensor *wh_positions_by(wh_tensor *x, wh_bounds bounds)
{
    wh_tensor *in[STEP + 1];
    int64_t form = encode(x, bounds, in);
    return positions_of(in, bounds.axis, form);
}

wh_tensor *wh_slice_by(wh_tensor *x, wh_bounds bounds)
{
    if (x && wh_is_sparse(x))
        return wh_index_select(x, wh_positions_by(x, bounds), bounds.axis);
    wh_tensor *in[STEP + 1];
    int64_t form = encode(x, bounds, in);
    return WH_APPLY(slice_by, in, STEP + 1, WH_ATTR(bounds.axis, form));
}

/* pattern_coo or pattern_csr, with the shape of the last operand in place of the attributes. */
static const wh_prim *plain_step(const wh_call *call)
{
    return call->in_count == 2 ? &wh_prim_pattern_coo : &wh_prim_pattern_csr;
}

static wh_call plain_call(const wh_call *call)
{
    wh_call plain = *call;
    const wh_tensor *meta = call->in[--plain.in_count];
    plain.attr = meta->shape;
    plain.attr_count = (int)call->attr[0];
    return plain;
}

static wh_status infer_pattern_like(wh_call *call)
{
    const wh_tensor *meta = call->in[call->in_count - 1];
    const wh_tensor *listed = call->in[call->in_count - 2];
    int64_t rank = call->attr[0];
    bool csr = plain_step(call) == &wh_prim_pattern_csr;
    if (rank < 1 + csr || rank > (csr ? wh_min64(meta->rank, 3) : meta->rank))
        return wh_fail(WH_ERR_VALUE, "shape %s cannot have %" PRId64 " sparse axes as %s",
                       WH_SHAPE(meta), rank, csr ? "CSR" : "COO");
    wh_call plain = plain_call(call);
    if (wh_shape_is_known(meta))
        return plain_step(call)->infer(&plain);
    WH_TRY(wh_need_index(listed, csr ? 1 : 2, csr ? "cols" : "indices"));
    wh_infer_pattern(call, (int)rank, meta->shape, listed->shape[listed->rank - 1], false);
    return WH_OK;
}

static wh_status run_pattern_like(const wh_call *call)
{
    wh_call plain = plain_call(call);
    return plain_step(call)->host(&plain);
}

/* Saved: `pattern_coo_like`; `pattern_csr_like` | indices, like; crows, cols, like | sparse axes
 * | a checked pattern in the first sizes of `like` */
WH_PRIMITIVE(pattern_coo_like, .inputs = 2, .attrs = 1, .meta = WH_1, .infer = infer_pattern_like,
             .host = run_pattern_like);
WH_PRIMITIVE(pattern_csr_like, .inputs = 3, .attrs = 1, .meta = WH_2, .infer = infer_pattern_like,
             .host = run_pattern_like);

wh_tensor *wh_sparse_like(wh_tensor *crows, wh_tensor *indices, wh_tensor *values, wh_tensor *meta)
{
    if (!meta || !indices || wh_need_dense(values, "values"))
        return NULL;
    int64_t rank = meta->rank - (values->rank - 1);
    wh_tensor *structure =
        crows ? WH_APPLY(pattern_csr_like, WH_IN(crows, indices, meta), WH_ATTR(rank))
              : WH_APPLY(pattern_coo_like, WH_IN(indices, meta), WH_ATTR(rank));
    if (!structure)
        return NULL;
    if (!wh_shapes_may_equal(values->rank - 1, values->shape + 1, meta->shape + rank))
        return wh_fail_null(WH_ERR_VALUE, "values of shape %s does not fit shape %s",
                            WH_SHAPE(values), WH_SHAPE(meta));
    wh_tensor like = {.layout = crows ? WH_CSR : WH_COO,
                      .index_dtype = wh_promote(crows ? crows->dtype : WH_AUTO, indices->dtype)};
    wh_tensor *x = wh_with_values(wh_assemble(structure, values, &like), values);
    return x && wh_retain_grad(x) == WH_OK ? x : NULL;
}
