/* Gather and scatter, the two primitives behind every operation that takes an index tensor. */
#include "ops/index/few.h"
#include "ops/sparse/index.h"

#define ATTRS_OF(at) WH_ATTR((at).axis, (at).along, (at).wrap)

static wh_addressing addressing_of(const wh_call *call)
{
    return (wh_addressing){call->attr[WH_ATTR_AXIS], call->attr[WH_ATTR_ALONG],
                           call->attr[WH_ATTR_WRAP]};
}

/* Sets the shape of what the index addresses in operand 0. */
static wh_status infer_addressed(const wh_call *call, wh_tensor *out)
{
    const wh_tensor *x = call->in[0];
    const wh_tensor *index = call->in[1];
    wh_addressing at = addressing_of(call);
    WH_TRY(wh_need_index(index, at.along ? x->rank : WH_ANY, "index"));
    WH_TRY(wh_need_axis(x, at.axis));
    if (at.along) {
        for (int d = 0; d < x->rank; d++)
            if (d != at.axis && !wh_may_equal(x->shape[d], index->shape[d]))
                return wh_fail(WH_ERR_VALUE,
                               "index of shape %s and x of shape %s differ on axis %d",
                               WH_SHAPE(index), WH_SHAPE(x), d);
        wh_tensor_set_shape(out, x->dtype, index->rank, index->shape);
        return WH_OK;
    }
    WH_TRY(wh_check_rank(x->rank - 1 + index->rank));
    wh_tensor_set_shape(out, x->dtype, (int)at.axis, x->shape);
    for (int d = 0; d < index->rank; d++)
        out->shape[out->rank++] = index->shape[d];
    for (int64_t d = at.axis + 1; d < x->rank; d++)
        out->shape[out->rank++] = x->shape[d];
    return WH_OK;
}

static wh_status infer_gather(wh_call *call)
{
    return infer_addressed(call, call->out[0]);
}

static wh_tensor *gather_grad(const wh_call *call, wh_tensor *g, int arg)
{
    return wh_put(wh_zeros_view(call->in[arg], g->dtype), call->in[1], g, addressing_of(call),
                  WH_SUM);
}

static wh_status add_gather_grad(const wh_call *call, wh_tensor *g, wh_tensor *total)
{
    return wh_put_in_place(total, call->in[1], g, addressing_of(call), WH_SUM);
}

WH_PRIVATE_PRIMITIVE(gather_packed, .inputs = 2, .attrs = WH_INDEX_ATTRS, .infer = infer_gather,
                     .kernel = WH_KERNEL_gather);

/* The CPU also reads whole rows where they lie, if each is contiguous. */
static bool is_packed(const wh_call *call)
{
    enum { NARROWEST_ROW = 4 };
    const wh_tensor *x = call->in[0];
    if (wh_is_contiguous(x))
        return true;
    wh_tensor row = {.rank = x->rank - 1};
    memcpy(row.shape, x->shape + 1, (size_t)row.rank * sizeof(int64_t));
    memcpy(row.strides, x->strides + 1, (size_t)row.rank * sizeof(int64_t));
    return call->attr[WH_ATTR_AXIS] == 0 && !call->attr[WH_ATTR_ALONG] && wh_is_contiguous(&row) &&
           wh_elements(&row) >= NARROWEST_ROW && wh_is_near(call->place);
}

/* A few elements of a strided tensor are read where they lie; for more, it is copied first. */
static wh_tensor *compose_gather(const wh_call *call)
{
    wh_addressing at = addressing_of(call);
    if (!wh_addresses_few(call->in[0], call->in[1], at))
        return WH_APPLY(gather_packed, call->in, 2, ATTRS_OF(at));
    wh_tensor *places = NULL;
    wh_tensor *all = wh_address_storage(call->in[0], call->in[1], at, &places);
    return WH_APPLY(gather_packed, WH_IN(all, places), ATTRS_OF(WH_ROWS));
}

/* Saved: `gather` | x, index | axis, along, wrap | NumPy's `take`, or with `along` its
 * `take_along_axis`; `wrap` allows negative indices */
WH_PRIMITIVE(gather, .inputs = 2, .attrs = WH_INDEX_ATTRS, .strided = WH_0, .infer = infer_gather,
             .kernel = WH_KERNEL_gather, .accepts = is_packed, .compose = compose_gather,
             .grads = WH_0, .saves = {WH_1}, .grad = gather_grad, .add_grad = add_gather_grad);

wh_tensor *wh_take(wh_tensor *x, wh_tensor *index, wh_addressing at)
{
    return x && wh_is_sparse(x) ? wh_sparse_take(x, index, at)
                                : WH_APPLY(gather, WH_IN(x, index), ATTRS_OF(at));
}

/* Saved: `addressed_like`; `addressed_offsets` | like, index | as `gather` | zeros in the shape
 * of that `gather`; the offsets that it reads */
WH_PRIMITIVE(addressed_like, .inputs = 2, .attrs = WH_INDEX_ATTRS, .meta = WH_ALL,
             .infer = infer_gather, .compose = wh_compose_zeros);

wh_tensor *wh_addressed_like(wh_tensor *x, wh_tensor *index, wh_addressing at)
{
    return WH_APPLY(addressed_like, WH_IN(x, index), ATTRS_OF(at));
}

static wh_status infer_addressed_offsets(wh_call *call)
{
    WH_TRY(infer_addressed(call, call->out[0]));
    call->out[0]->dtype = WH_INT64;
    return WH_OK;
}

static wh_status run_addressed_offsets(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    const wh_tensor *index = call->in[1];
    wh_addressing at = addressing_of(call);
    int64_t size = x->shape[at.axis];
    int64_t inner = wh_extent(x, at.axis + 1, x->rank);
    int64_t count = at.along ? index->shape[at.axis] : wh_elements(index);
    WH_TRY(wh_tensor_allocate(call->out[0]));
    const void *positions = wh_data(index);
    int64_t *offsets = wh_data(call->out[0]);
    for (int64_t k = 0, total = wh_elements(call->out[0]); k < total; k++) {
        int64_t position =
            wh_index_at(positions, index->dtype == WH_INT64, at.along ? k : k / inner % count);
        if (position < (at.wrap ? -size : 0) || position >= size)
            return wh_fail_index(position, at.axis, size);
        offsets[k] =
            (k / inner / count * size + (position < 0 ? position + size : position)) * inner +
            k % inner;
    }
    return WH_OK;
}

WH_PRIMITIVE(addressed_offsets, .inputs = 2, .attrs = WH_INDEX_ATTRS, .meta = WH_0,
             .infer = infer_addressed_offsets, .host = run_addressed_offsets);

wh_tensor *wh_addressed_offsets(wh_tensor *x, wh_tensor *index, wh_addressing at)
{
    return WH_APPLY(addressed_offsets, WH_IN(x, index), ATTRS_OF(at));
}

static wh_status infer_last_writes(wh_call *call)
{
    WH_TRY(infer_addressed(call, call->out[0]));
    wh_tensor_set_shape(call->out[0], WH_BOOL, call->in[1]->rank, call->in[1]->shape);
    return WH_OK;
}

/* The kernel has a mark for every place. */
static bool writes_many(const wh_call *call)
{
    return !wh_addresses_few(call->in[0], call->in[1], addressing_of(call));
}

static wh_tensor *compose_last_writes(const wh_call *call)
{
    return wh_last_repeats(call->in[0], call->in[1], addressing_of(call), true);
}

/* Saved: `last_writes` | like, index | axis, along, wrap | whether each index is the last for
 * its place */
WH_PRIMITIVE(last_writes, .inputs = 2, .attrs = WH_INDEX_ATTRS, .meta = WH_0,
             .infer = infer_last_writes, .kernel = WH_KERNEL_last_writes, .accepts = writes_many,
             .compose = compose_last_writes);

static wh_status infer_scatter(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    const wh_tensor *source = call->in[2];
    wh_tensor addressed = {0};
    WH_TRY(infer_addressed(call, &addressed));
    WH_TRY(wh_need_same_dtype(x, "x", source, "the update"));
    if (call->variant == WH_MAX || call->variant == WH_MIN)
        WH_TRY(wh_need_order(x));
    if (source->rank > 0 && !wh_may_be_same_shape(source, &addressed))
        return wh_fail(WH_ERR_VALUE, "the update has shape %s, but the index addresses shape %s",
                       WH_SHAPE(source), WH_SHAPE(&addressed));
    return wh_infer_same(call);
}

/* Of the writes to one position the last wins, and it alone gets the gradient. */
static wh_tensor *replace_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_tensor *index = call->in[1];
    wh_addressing at = addressing_of(call);
    if (arg == 0)
        return wh_put(g, index, wh_as_dtype(wh_scalar_int(0), g->dtype), at, WH_REPLACE);
    wh_tensor *last = WH_APPLY(last_writes, WH_IN(g, index), ATTRS_OF(at));
    int64_t trailing = at.along ? 0 : g->rank - at.axis - 1;
    last = wh_insert_axes(last, (((int64_t)1 << trailing) - 1) << index->rank);
    return WH_MAP(where, last, wh_take(g, index, at), wh_scalar_int(0));
}

static wh_tensor *add_grad(const wh_call *call, wh_tensor *g, int arg)
{
    return arg == 0 ? g : wh_take(g, call->in[1], addressing_of(call));
}

static wh_tensor *extreme_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_tensor *best = add_grad(call, call->out[0], arg);
    return WH_MAP(where, WH_MAP(equal, call->in[arg], best), add_grad(call, g, arg),
                  wh_scalar_int(0));
}

/* A factor's derivative is the product of the others, with zeros handled separately. */
static wh_tensor *product_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_tensor *index = call->in[1];
    wh_addressing at = addressing_of(call);
    wh_tensor *one = wh_as_dtype(wh_scalar_int(1), g->dtype);
    if (arg == 0)
        return WH_MAP(
            multiply, g,
            wh_conjugate(wh_put(wh_broadcast_like(one, g), index, call->in[2], at, WH_PRODUCT)));
    wh_tensor *zero = WH_MAP(logical_not, call->in[2]);
    wh_tensor *factors = WH_MAP(where, zero, one, call->in[2]);
    wh_tensor *zeros =
        wh_take(wh_put(wh_zeros_view(g, WH_INT64), index, wh_as_dtype(zero, WH_INT64), at, WH_SUM),
                index, at);
    wh_tensor *all = wh_take(wh_put(call->in[0], index, factors, at, WH_PRODUCT), index, at);
    wh_tensor *others = wh_kind_of(g->dtype) < WH_KIND_FLOAT ? WH_MAP(floor_divide, all, factors)
                                                             : WH_MAP(divide, all, factors);
    return WH_MAP(where, WH_MAP(equal, zeros, zero),
                  WH_MAP(multiply, wh_take(g, index, at), wh_conjugate(others)), wh_scalar_int(0));
}

#define SCATTER(id, how, ...)                                                                      \
    WH_PRIMITIVE(id, .inputs = 3, .attrs = WH_INDEX_ATTRS, .uniform = WH_0 | WH_2, .reuses = WH_0, \
                 .infer = infer_scatter, .kernel = WH_KERNEL_scatter, .variant = (how),            \
                 .grads = WH_0 | WH_2, __VA_ARGS__)
/* Saved: `scatter`; `scatter_add` | x, index, update | axis, along, wrap | x with those places
 * replaced; added to */
SCATTER(scatter, WH_REPLACE, .saves = {WH_1, 0, WH_1}, .overwrites = true, .grad = replace_grad);
SCATTER(scatter_add, WH_SUM, .widened = WH_0 | WH_2, .saves = {0, 0, WH_1}, .grad = add_grad);

#define COMBINING(id, how, rule)                                                                   \
    SCATTER(id, how, .widened = WH_0 | WH_2, .saves = {WH_ALL | WH_OUT, 0, WH_ALL | WH_OUT},       \
            .grad = (rule))
/* Saved: `scatter_max` `scatter_min` `scatter_multiply` | x, index, update | as `scatter` | x
 * with the updates combined in */
COMBINING(scatter_max, WH_MAX, extreme_grad);
COMBINING(scatter_min, WH_MIN, extreme_grad);
COMBINING(scatter_multiply, WH_PRODUCT, product_grad);

const wh_prim *const wh_scatters[] = {[WH_SUM] = &wh_prim_scatter_add,
                                      [WH_MAX] = &wh_prim_scatter_max,
                                      [WH_MIN] = &wh_prim_scatter_min,
                                      [WH_PRODUCT] = &wh_prim_scatter_multiply,
                                      [WH_REPLACE] = &wh_prim_scatter};

wh_tensor *wh_put(wh_tensor *base, wh_tensor *index, wh_tensor *source, wh_addressing at,
                  wh_combiner how)
{
    if (base && wh_is_sparse(base))
        return wh_sparse_put(base, index, source, at, how);
    source = source && wh_is_sparse(source) ? wh_to_dense(source) : source;
    return wh_apply(WH_SCATTER(how, base, index, source, at));
}

wh_status wh_put_in_place(wh_tensor *base, wh_tensor *index, wh_tensor *source, wh_addressing at,
                          wh_combiner how)
{
    if (!base || !source)
        return wh_failure();
    if (wh_is_sparse(base) || wh_is_sparse(source))
        return wh_replace(base, wh_put(base, index, source, at, how));
    return wh_update(base, base, index, source, at, how);
}
