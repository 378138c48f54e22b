/* Embedding bags. A sum or a mean is an SpMM of the bags' pattern with the table, so no tensor of
 * ids by width is made. A sparse gradient is the transposed product for the rows that were read. */
#include "ops/recommend/bags.h"
#include "tensor/fused.h"

#include <math.h>

static wh_status by_column(wh_tensor *bags, wh_tensor **results)
{
    return wh_apply_all(WH_OP(pattern_by_column, WH_IN(bags), WH_NO_ATTR), results);
}

/* A gradient of `table` that stores `rows` at the rising `ids`. */
static wh_tensor *sparse_rows(wh_tensor *table, wh_tensor *ids, wh_tensor *rows)
{
    return wh_coalesced(wh_assemble(WH_APPLY(pattern_points, WH_IN(table, ids), WH_ATTR(1)), rows,
                                    &(wh_tensor){.layout = WH_COO, .index_dtype = WH_INT64}));
}

static wh_status infer_sum(wh_call *call)
{
    if (call->in[0]->rank != 2 || call->in[2]->rank != 2)
        return wh_fail(WH_ERR_VALUE, "bags of shape %s and a table of shape %s must be matrices",
                       WH_SHAPE(call->in[0]), WH_SHAPE(call->in[2]));
    return wh_infer(WH_OP(spmm, call->in, 3, WH_ATTR(false)), call->out[0]);
}

static wh_tensor *compose_sum(const wh_call *call)
{
    return wh_pattern_times(call->in[0], call->in[1], call->in[2], false);
}

static wh_tensor *sum_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_tensor *read[WH_BY_COLUMN_RESULTS];
    if (arg == 1)
        return WH_MAP(sddmm, call->in[0], g, call->in[2]);
    if (by_column(call->in[0], read))
        return NULL;
    wh_tensor *values = wh_take(call->in[1], read[WH_BY_COLUMN_ENTRIES], WH_ROWS);
    return sparse_rows(call->in[2], read[WH_BY_COLUMN_IDS],
                       wh_pattern_times(read[WH_BY_COLUMN_PATTERN], values, g, false));
}

/* Saved: `bag_sum` | P, values, table | | `spmm`, with a gradient of sparse rows */
WH_PRIMITIVE(bag_sum, .inputs = 3, .patterns = WH_0, .infer = infer_sum, .compose = compose_sum,
             .grads = WH_1 | WH_2, .saves = {0, WH_2, WH_1}, .grad = sum_grad);

/* A 16-bit table is summed in float32, and only the rows that are read are converted. */
static wh_tensor *sum_of_halves(wh_tensor *bags, wh_tensor *values, wh_tensor *table, bool sparse)
{
    wh_tensor *read[WH_BY_COLUMN_RESULTS];
    if (by_column(bags, read))
        return NULL;
    wh_tensor *rows = wh_widen(wh_embedding(read[WH_BY_COLUMN_IDS], table, -1, sparse));
    values = wh_take(values, read[WH_BY_COLUMN_ENTRIES], WH_ROWS);
    return wh_as_dtype(wh_pattern_times(read[WH_BY_COLUMN_PATTERN], values, rows, true),
                       table->dtype);
}

static wh_status infer_max(wh_call *call)
{
    const wh_tensor *bags = call->in[0];
    const wh_tensor *table = call->in[1];
    if (bags->rank != 2 || table->rank != 2 || !wh_may_equal(bags->shape[1], table->shape[0]) ||
        wh_max64(table->shape[0], bags->nnz) > INT32_MAX ||
        wh_kind_of(table->dtype) != WH_KIND_FLOAT)
        return wh_fail(WH_ERR_VALUE, "bags of shape %s do not fit a %s table of shape %s",
                       WH_SHAPE(bags), wh_dtype_name(table->dtype), WH_SHAPE(table));
    const int64_t shape[] = {bags->shape[0], table->shape[1]};
    wh_tensor_set_shape(call->out[0], table->dtype, 2, shape);
    wh_tensor_set_shape(call->out[1], WH_INT32, 2, shape);
    return WH_OK;
}

static bool is_wide(const wh_call *call)
{
    return wh_compute_dtype(call->in[1]->dtype) == call->in[1]->dtype;
}

static wh_tensor *filled(const wh_tensor *like, wh_tensor *number, wh_dtype dtype)
{
    return wh_clone(wh_broadcast(wh_as_dtype(number, dtype), like->rank, like->shape));
}

/* Entries [begin, end) raise their bags' `largest`; or, given `first`, claim it if they equal it.
 */
static wh_status compete(wh_tensor *table, wh_tensor *indices, int64_t begin, int64_t end,
                         wh_tensor *largest, wh_tensor *first)
{
    wh_tensor *block = wh_narrow(indices, 1, begin, end);
    wh_tensor *bags = wh_item_at(block, 0);
    wh_tensor *rows = wh_widen(wh_take(table, wh_item_at(block, 1), WH_ROWS));
    if (!first)
        return wh_put_in_place(largest, bags, rows, WH_ROWS, WH_MAX);
    wh_tensor *wins = WH_MAP(logical_or, WH_MAP(equal, rows, wh_take(largest, bags, WH_ROWS)),
                             WH_MAP(not_equal, rows, rows));
    wh_tensor *entries =
        WH_MAP(add, wh_iota(wh_scalar_int(end - begin), table), wh_scalar_int(begin));
    entries = WH_MAP(where, wins, wh_unsqueeze(entries, 1), wh_scalar_int(indices->shape[1]));
    return wh_put_in_place(first, bags, entries, WH_ROWS, WH_MIN);
}

static wh_tensor *compose_max(const wh_call *call)
{
    enum { BLOCK_ELEMENTS = 1 << 20 };
    wh_tensor *table = call->in[1];
    const wh_tensor *like = call->out[0];
    const int64_t nnz = call->in[0]->nnz;
    const int64_t block = BLOCK_ELEMENTS / (table->shape[1] + 1) + 1;
    wh_tensor *indices = WH_APPLY(pattern_indices, WH_IN(call->in[0]), WH_ATTR(WH_INT64));
    wh_tensor *largest = filled(like, wh_scalar(-INFINITY), wh_compute_dtype(like->dtype));
    wh_tensor *first = filled(like, wh_scalar_int(nnz), WH_INT64);
    if (!indices || !largest || !first)
        return NULL;
    for (int pass = 0; pass < 2; pass++)
        for (int64_t begin = 0; begin < nnz; begin += block) {
            wh_scope scope = wh_scope_begin();
            if (wh_leave(scope, compete(table, indices, begin, wh_min64(begin + block, nnz),
                                        largest, pass ? first : NULL)))
                return NULL;
        }
    wh_tensor *ids[] = {WH_MAP(add, wh_item_at(indices, 1), wh_scalar_int(1)),
                        wh_unsqueeze(wh_scalar_int(0), 0)};
    wh_tensor *winners = wh_as_dtype(wh_take(wh_concat(2, ids, 0), first, WH_ROWS), WH_INT32);
    if (!winners)
        return NULL;
    wh_tensor_share(call->out[1], winners);
    return wh_as_dtype(WH_MAP(where_positive, winners, largest, wh_scalar_int(0)), like->dtype);
}

/* An extra first row takes the gradients of empty bags. */
static wh_tensor *max_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_tensor *read[WH_BY_COLUMN_RESULTS] = {NULL};
    wh_tensor *table = call->in[arg];
    if (call->attr[0] && by_column(call->in[0], read))
        return NULL;
    wh_tensor *ids = read[WH_BY_COLUMN_IDS];
    wh_tensor *winners = ids ? wh_searchsorted(ids, call->out[1], false) : call->out[1];
    wh_tensor *count = WH_MAP(add, wh_axes_size(ids ? ids : table, WH_AXIS(0)), wh_scalar_int(1));
    wh_tensor *rows =
        wh_put(wh_zero_rows(g, count), winners, g, (wh_addressing){.along = true}, WH_SUM);
    rows = wh_narrow(rows, 0, 1, INT64_MAX);
    return ids ? sparse_rows(table, ids, rows) : rows;
}

/* Saved: `bag_max` | P, table | the gradient has sparse rows | for each row of P, the maximum of
 * the rows that it names, or 0; one more than the first that attains it, or 0 */
WH_PRIMITIVE(bag_max, .inputs = 2, .attrs = 1, .extra_outputs = 1, .patterns = WH_0,
             .infer = infer_max, .kernel = WH_KERNEL_bag_max, .accepts = is_wide,
             .compose = compose_max, .grads = WH_1, .saves = {0, WH_OUT_1}, .grad = max_grad);

static wh_status check(const wh_tensor *input, const wh_tensor *weight,
                       const wh_embedding_bag_options *o)
{
    WH_TRY(wh_need_dense(input, "input"));
    WH_TRY(wh_need_dense(weight, "weight"));
    if (!o ||
        (o->mode != WH_SCATTER_ADD && o->mode != WH_SCATTER_MEAN && o->mode != WH_SCATTER_MAX))
        return wh_fail(WH_ERR_VALUE, "the options must ask for a sum, a mean or a maximum");
    WH_TRY(o->offsets ? wh_need_dense(o->offsets, "offsets") : WH_OK);
    if (input->rank == (o->offsets ? 2 : 1))
        return wh_fail(WH_ERR_VALUE, "input of shape %s %s", WH_SHAPE(input),
                       o->offsets ? "has a bag in each row, and takes no offsets"
                                  : "needs offsets");
    const wh_tensor *scales = o->per_sample_weights;
    if (!scales)
        return WH_OK;
    WH_TRY(wh_need_dense(scales, "per_sample_weights"));
    if (o->mode != WH_SCATTER_ADD)
        return wh_fail(WH_ERR_VALUE, "per_sample_weights need the mode 'sum', not '%s'",
                       o->mode == WH_SCATTER_MEAN ? "mean" : "max");
    if (!wh_may_be_same_shape(scales, input))
        return wh_fail(WH_ERR_VALUE, "per_sample_weights must have the shape of input, %s, not %s",
                       WH_SHAPE(input), WH_SHAPE(scales));
    return wh_need_same_dtype(scales, "per_sample_weights", weight, "weight");
}

/* The reshape makes a program count them when it runs. */
static wh_tensor *weights_of_ids(wh_tensor *scales, wh_tensor *input)
{
    return wh_flatten(wh_widen(wh_reshape_like(scales, input, 0)), 0, -1);
}

static wh_tensor *embedding_bag(wh_tensor *input, wh_tensor *weight,
                                const wh_embedding_bag_options *o)
{
    if (check(input, weight, o))
        return NULL;
    const int64_t padding = wh_max64(o->padding_index, -1);
    wh_bag_values wanted = o->mode == WH_SCATTER_ADD    ? WH_BAG_ONES
                           : o->mode == WH_SCATTER_MEAN ? WH_BAG_SHARES
                                                        : WH_BAG_NOTHING;
    if (o->per_sample_weights)
        wanted = padding < 0 ? WH_BAG_NOTHING : WH_BAG_POSITIONS;
    wh_tensor *made[2];
    if (wh_apply_all(WH_OP(pattern_bags, WH_IN(input, o->offsets ? o->offsets : input, weight),
                           WH_ATTR(o->include_last_offset, padding, wanted)),
                     made))
        return NULL;
    wh_tensor *bags = made[0];
    wh_tensor *values = made[1];
    if (o->mode == WH_SCATTER_MAX)
        return WH_APPLY(bag_max, WH_IN(bags, weight), WH_ATTR(o->sparse_grad));
    if (o->per_sample_weights) {
        wh_tensor *scales = weights_of_ids(o->per_sample_weights, input);
        values = padding < 0 ? scales : wh_take(scales, values, WH_ROWS);
    }
    if (wh_compute_dtype(weight->dtype) != weight->dtype)
        return sum_of_halves(bags, values, weight, o->sparse_grad);
    return o->sparse_grad ? WH_MAP(bag_sum, bags, values, weight)
                          : wh_pattern_times(bags, values, weight, false);
}

wh_tensor *wh_embedding_bag(wh_tensor *input, wh_tensor *weight,
                            const wh_embedding_bag_options *options)
{
    WH_OPERATION("embedding_bag", embedding_bag(input, weight, options));
}
