/* Reductions of a sparse tensor: of its dense form, and of its stored entries alone. Both group the
 * entries by the axes that stay, so they cost O(entries) whatever the shape. */
#include "engine/program.h"
#include "ops/pattern/steps.h"
#include "tensor/fused.h"

extern const wh_prim wh_prim_shared_slope;

enum { MASK, NONEMPTY };

/* The product of the sizes in a mask, as a float64 number, which cannot overflow. */
static wh_status infer_pattern_count(wh_call *call)
{
    const wh_tensor *structure = call->in[0];
    for (int d = 0; call->attr[NONEMPTY] && d < structure->rank; d++)
        if (call->attr[MASK] >> d & 1 && structure->shape[d] == 0)
            return wh_fail(WH_ERR_VALUE,
                           "sparse x of shape %s is empty along the reduced axes; use to_dense()",
                           WH_SHAPE(structure));
    call->out[0]->dtype = WH_FLOAT64;
    call->out[0]->flags |= WH_IS_NUMBER;
    return WH_OK;
}

static wh_tensor *compose_pattern_count(const wh_call *call)
{
    double count = 1;
    for (int d = 0; d < call->in[0]->rank; d++)
        count *= call->attr[MASK] >> d & 1 ? (double)call->in[0]->shape[d] : 1;
    return wh_scalar(count);
}

/* Saved: `pattern_count` | P | mask, nonempty | the product of those sizes, as a float64 number;
 * with `nonempty`, an error if it is 0 */
WH_PRIMITIVE(pattern_count, .inputs = 1, .attrs = 2, .patterns = WH_0, .infer = infer_pattern_count,
             .compose = compose_pattern_count);

static int64_t all_axes(const wh_tensor *x)
{
    return ((int64_t)1 << x->rank) - 1;
}

/* The dense axes in `mask`, as axes of the values. */
static int64_t value_axes(const wh_tensor *x, int64_t mask)
{
    return mask >> x->structure->rank << 1;
}

/* How many positions the sparse axes in `mask` span. With `nonempty`, zero is an error: the result
 * would be nonzero everywhere, and so could not be sparse. */
static wh_tensor *positions(wh_tensor *x, int64_t mask, bool nonempty)
{
    return WH_APPLY(pattern_count, WH_IN(x->structure), WH_ATTR(mask, nonempty));
}

/* The same for all the axes in `mask`. */
static wh_tensor *elements(wh_tensor *x, int64_t mask)
{
    wh_tensor *count = positions(x, mask, mask != all_axes(x));
    return value_axes(x, mask)
               ? WH_MAP(multiply, count, wh_axes_size(x->values, value_axes(x, mask)))
               : count;
}

static wh_tensor *reduce_dense(wh_tensor *values, int64_t mask, bool keepdim, wh_combiner how)
{
    int64_t axes[WH_MAX_RANK];
    int count = 0;
    for (int d = 0; d < WH_MAX_RANK; d++)
        if (mask >> d & 1)
            axes[count++] = d;
    return count ? (how == WH_SUM ? wh_sum : (how == WH_MAX ? wh_max : wh_min))(values, count, axes,
                                                                                keepdim)
                 : values;
}

static bool may_need_grad(const wh_tensor *values)
{
    return wh_requires_grad(values) || values->identity;
}

static wh_status infer_runs(wh_call *call)
{
    const wh_tensor *values = call->in[0];
    WH_TRY(wh_need_index(call->in[1], 1, "group"));
    WH_TRY(wh_need_index(call->in[2], 1, "first"));
    if (values->rank == 0 || !wh_may_equal(values->shape[0], call->in[1]->shape[0]))
        return wh_fail(WH_ERR_VALUE, "values of shape %s cannot be combined in these runs",
                       WH_SHAPE(values));
    wh_infer_same(call);
    call->out[0]->shape[0] = call->in[2]->shape[0];
    return WH_OK;
}

static bool has_simple_runs(const wh_call *call)
{
    const wh_tensor *values = call->in[0];
    if (values->rank > 1 || call->in[2]->dtype != WH_INT64)
        return false;
    return values->strides[0] == 0 ? values->dtype == WH_INT64 && call->variant == WH_SUM
                                   : values->dtype == WH_FLOAT32 || values->dtype == WH_FLOAT64;
}

static wh_tensor *compose_runs(const wh_call *call)
{
    return wh_combine_groups(call->in[0], &(wh_grouping){NULL, call->in[1], call->in[2]},
                             (wh_combiner)call->variant);
}

static wh_tensor *runs_grad(const wh_call *call, wh_tensor *g, int arg)
{
    g = wh_take(g, call->in[1], WH_ROWS);
    return call->variant == WH_SUM
               ? g
               : WH_MAP(where,
                        WH_MAP(equal, call->in[arg], wh_take(call->out[0], call->in[1], WH_ROWS)),
                        g, wh_scalar_int(0));
}

#define OF_RUNS(id, how, saved)                                                                    \
    WH_PRIMITIVE(id, .inputs = 3, .variant = (how), .uniform = WH_0, .strided = WH_1,              \
                 .infer = infer_runs, .kernel = WH_KERNEL_combine_runs,                            \
                 .accepts = has_simple_runs, .compose = compose_runs, .grads = WH_0,               \
                 .saves = {saved}, .grad = runs_grad)
/* Saved: `run_sums` `run_maxima` `run_minima` | values, group, first | | each group's values
 * combined, where the groups are runs that start at `first` */
OF_RUNS(run_sums, WH_SUM, WH_1);
OF_RUNS(run_maxima, WH_MAX, WH_0 | WH_1 | WH_OUT);
OF_RUNS(run_minima, WH_MIN, WH_0 | WH_1 | WH_OUT);

typedef struct {
    wh_grouping maps;
    bool runs;  /* each group's entries are adjacent */
    bool whole; /* there is one group, or none */
} grouping;

/* Groups the entries by the sparse axes outside `mask`. Without `keepdim`, the last of the reduced
 * axes stay, at size 1, where the result would have fewer than `least` sparse ones. */
static wh_status group(wh_tensor *x, int64_t mask, bool keepdim, int least, grouping *groups)
{
    int rank = x->structure->rank;
    int64_t axes[WH_MAX_RANK];
    int count = 0;
    int64_t kept = ~mask & all_axes(x->structure);
    *groups = (grouping){{x->structure, NULL, NULL}, (kept & (kept + 1)) == 0, kept == 0};
    for (int d = 0, spare = rank - least; d < rank; d++)
        if (!(mask >> d & 1))
            axes[count++] = d;
        else if (keepdim || spare-- <= 0)
            axes[count++] = -1;
    return mask & all_axes(x->structure) ? wh_regroup(x->structure, count, axes, &groups->maps)
                                         : WH_OK;
}

static wh_tensor *combined(wh_tensor *values, const grouping *groups, wh_combiner how)
{
    const wh_grouping *maps = &groups->maps;
    if (!maps->group || !values)
        return values;
    if (groups->whole && !wh_current_program() && values->shape[0] > 0 && values->strides[0] != 0 &&
        (how == WH_SUM || !may_need_grad(values)))
        return reduce_dense(values, WH_AXIS(0), true, how);
    if (!groups->runs)
        return wh_combine_groups(values, maps, how);
    return wh_apply(&(wh_op){how == WH_SUM   ? &wh_prim_run_sums
                             : how == WH_MAX ? &wh_prim_run_maxima
                                             : &wh_prim_run_minima,
                             WH_IN(values, maps->group, maps->first), WH_NO_ATTR});
}

/* The sum of 0-D `term` over each group's entries, to broadcast with `values`. */
static wh_tensor *group_totals(wh_tensor *term, const grouping *groups, const wh_tensor *values)
{
    if (!groups->maps.group || !values)
        return term;
    wh_tensor *totals = combined(wh_broadcast_like(wh_as_dtype(term, WH_INT64), groups->maps.group),
                                 groups, WH_SUM);
    return wh_insert_axes(totals, ((int64_t)1 << values->rank) - 2);
}

/* Sums stay in their compute dtype until the end. */
static wh_tensor *terms_of(wh_tensor *x)
{
    return wh_as_dtype(x->values, wh_compute_dtype(x->dtype));
}

static wh_dtype result_dtype(const wh_tensor *x, wh_combiner how, bool mean)
{
    if (wh_kind_of(x->dtype) >= WH_KIND_FLOAT || how != WH_SUM)
        return x->dtype;
    return mean ? WH_FLOAT32 : WH_INT64;
}

/* `values`, and then an entry of zeros if coalesced `x` leaves any position unstored. */
static wh_tensor *with_gap(wh_tensor *values, wh_tensor *x)
{
    wh_tensor *gap =
        WH_MAP(less_than, wh_axes_size(x->values, WH_AXIS(0)), positions(x, all_axes(x), false));
    return wh_concat(
        2, (wh_tensor *[]){values, wh_zero_rows(x->values, wh_as_dtype(gap, WH_INT64))}, 0);
}

wh_tensor *wh_distinct_elements(wh_tensor *x)
{
    x = wh_coalesced(x);
    return x ? with_gap(x->values, x) : NULL;
}

/* Without a gradient, the values are reduced before they are copied. */
static wh_tensor *candidates(wh_tensor *x, wh_combiner how)
{
    bool first = !wh_current_program() && !may_need_grad(x->values) && wh_elements(x->values) > 0;
    return with_gap(first ? reduce_dense(x->values, WH_AXIS(0), true, how) : x->values, x);
}

static wh_tensor *as_count(wh_tensor *x)
{
    return wh_as_dtype(x, WH_INT64);
}

/* `distinct` has one block of zeros for all the unstored ones, which share a tie's gradient too. */
static wh_tensor *shared_with_unstored(wh_tensor *extreme, wh_tensor *distinct, wh_tensor *x)
{
    wh_tensor *counted = wh_sum(WH_MAP(equal, distinct, extreme), 0, NULL, false);
    wh_tensor *others =
        WH_MAP(subtract, elements(x, all_axes(x)), wh_axes_size(distinct, all_axes(distinct)));
    wh_tensor *share =
        WH_MAP(add, WH_MAP(divide, wh_as_dtype(others, wh_compute_dtype(x->dtype)), counted),
               wh_scalar_int(1));
    return WH_MAP(shared_slope, extreme,
                  WH_MAP(where, WH_MAP(equal, extreme, wh_scalar_int(0)), share, wh_scalar_int(1)));
}

static wh_tensor *reduce_whole(wh_tensor *x, bool keepdim, wh_combiner how, bool mean)
{
    /* Duplicates of a narrower dtype round or wrap when they are summed, so that comes first. */
    if (how != WH_SUM || x->dtype != wh_compute_dtype(x->dtype))
        x = wh_coalesced(x);
    wh_tensor *values = !x ? NULL : how == WH_SUM ? terms_of(x) : candidates(x, how);
    if (!values)
        return NULL;
    wh_tensor *result = reduce_dense(values, all_axes(values), false, how);
    if (how != WH_SUM && wh_kind_of(x->dtype) == WH_KIND_FLOAT && may_need_grad(x->values))
        result = shared_with_unstored(result, values, x);
    result = mean ? WH_MAP(divide, result, elements(x, all_axes(x))) : result;
    result = wh_as_dtype(result, result_dtype(x, how, mean));
    return keepdim ? wh_insert_axes(result, all_axes(x)) : result;
}

static wh_tensor *with_unstored_zeros(wh_tensor *extremes, wh_tensor *x, int64_t mask,
                                      const grouping *groups, wh_combiner how)
{
    wh_tensor *has_gap = WH_MAP(less_than, group_totals(wh_scalar_int(1), groups, extremes),
                                wh_as_dtype(positions(x, mask, true), WH_INT64));
    wh_tensor *zero = wh_scalar_bool(false);
    wh_tensor *beaten =
        how == WH_MAX ? WH_MAP(less_than, extremes, zero) : WH_MAP(greater_than, extremes, zero);
    return WH_MAP(where, WH_MAP(logical_and, has_gap, beaten), zero, extremes);
}

/* Each group's extreme, of the dense form or else of the stored entries. As in a dense tensor, all
 * the elements that tie share its gradient: combining groups gives each the whole, and reducing
 * dense axes shares it among their positions. */
static wh_tensor *group_extremes(wh_tensor *x, int64_t mask, bool keepdim, const grouping *groups,
                                 wh_combiner how, bool unstored)
{
    int64_t axes = value_axes(x, mask);
    wh_tensor *best = combined(x->values, groups, how);
    best = unstored && groups->maps.group ? with_unstored_zeros(best, x, mask, groups, how) : best;
    wh_tensor *result = reduce_dense(best, axes, keepdim, how);
    if (!groups->maps.group || wh_kind_of(x->dtype) != WH_KIND_FLOAT || !may_need_grad(x->values))
        return result;
    wh_tensor *zero = wh_scalar_int(0);
    wh_tensor *one = wh_scalar_int(1);
    wh_tensor *ties =
        combined(as_count(WH_MAP(equal, x->values, wh_take(best, groups->maps.group, WH_ROWS))),
                 groups, WH_SUM);
    if (unstored) {
        wh_tensor *gaps =
            WH_MAP(subtract, as_count(positions(x, mask, true)), group_totals(one, groups, best));
        ties = WH_MAP(add, ties, WH_MAP(where, WH_MAP(equal, best, zero), gaps, zero));
    }
    if (axes) {
        wh_tensor *wins = WH_MAP(equal, best, reduce_dense(best, axes, true, how));
        ties =
            WH_MAP(divide,
                   wh_as_dtype(reduce_dense(WH_MAP(where, wins, ties, zero), axes, keepdim, WH_SUM),
                               wh_compute_dtype(x->dtype)),
                   WH_MAP(maximum, reduce_dense(wins, axes, keepdim, WH_SUM), one));
    }
    return WH_MAP(shared_slope, result, WH_MAP(maximum, ties, one));
}

static wh_tensor *group_sums(wh_tensor *x, int64_t mask, bool keepdim, const grouping *groups)
{
    return combined(reduce_dense(terms_of(x), value_axes(x, mask), keepdim, WH_SUM), groups,
                    WH_SUM);
}

static wh_tensor *reduce_along(wh_tensor *x, int64_t mask, bool keepdim, wh_combiner how, bool mean)
{
    grouping groups;
    if (!x || group(x, mask, keepdim, 1, &groups))
        return NULL;
    wh_tensor *values = how == WH_SUM ? group_sums(x, mask, keepdim, &groups)
                                      : group_extremes(x, mask, keepdim, &groups, how, true);
    if (mean)
        values = WH_MAP(divide, values, elements(x, mask));
    wh_tensor *y =
        wh_assemble(groups.maps.structure, wh_as_dtype(values, result_dtype(x, how, mean)), x);
    int64_t sparse_axes = all_axes(x->structure);
    return !keepdim && (mask & sparse_axes) == sparse_axes ? wh_drop_axes(y, WH_AXIS(0)) : y;
}

bool wh_is_empty_along(const wh_tensor *x, int64_t mask)
{
    for (int d = 0; d < x->rank; d++)
        if (mask >> d & 1 && x->shape[d] == 0)
            return true;
    return false;
}

wh_tensor *wh_sparse_reduce(wh_tensor *x, int64_t mask, bool keepdim, wh_combiner how, bool mean)
{
    if (how != WH_SUM && wh_need_order(x))
        return NULL;
    return mask == all_axes(x) ? reduce_whole(x, keepdim, how, mean)
                               : reduce_along(wh_coalesced(x), mask, keepdim, how, mean);
}

wh_tensor *wh_sparse_all(wh_tensor *x, int64_t mask, bool keepdim)
{
    wh_tensor *truths = wh_cast(x, WH_BOOL);
    wh_tensor *counts = truths ? wh_sparse_reduce(truths, mask, keepdim, WH_SUM, false) : NULL;
    return wh_with_new_values(
        counts, WH_MAP(equal, wh_values_of(counts), wh_as_dtype(elements(x, mask), WH_INT64)));
}

wh_tensor *wh_coordinates(wh_tensor *x, int axis)
{
    return x ? wh_slice(wh_exported(&wh_prim_pattern_indices, x, WH_INT64), 1,
                        &(wh_subscript){.kind = WH_AT, .start = axis})
             : NULL;
}

/* The position of the first extreme in each line along the last axis, which is kept. The entries of
 * a line are adjacent and sorted, so its first unstored position is the count of those whose
 * coordinate equals their index in the line. */
static wh_tensor *first_extremes(wh_tensor *x, wh_combiner how)
{
    grouping lines;
    int64_t mask = x ? (int64_t)1 << (x->rank - 1) : 0;
    if (!x || group(x, mask, true, 1, &lines))
        return NULL;
    wh_tensor *at = wh_coordinates(x, x->rank - 1);
    wh_tensor *ranks = WH_MAP(subtract, wh_iota(wh_axes_size(x->values, WH_AXIS(0)), x->values),
                              wh_take(lines.maps.first, lines.maps.group, WH_ROWS));
    wh_tensor *gap = combined(wh_as_dtype(WH_MAP(equal, at, ranks), WH_INT64), &lines, WH_SUM);
    wh_tensor *best = with_unstored_zeros(combined(x->values, &lines, how), x, mask, &lines, how);
    wh_tensor *wins =
        WH_MAP(logical_or, WH_MAP(equal, x->values, wh_take(best, lines.maps.group, WH_ROWS)),
               WH_MAP(isnan, x->values));
    wh_tensor *first = combined(WH_MAP(where, wins, at, wh_scalar_int(INT64_MAX)), &lines, WH_MIN);
    return wh_densify(WH_MAP(where, WH_MAP(logical_not, best), WH_MAP(minimum, first, gap), first),
                      lines.maps.structure);
}

wh_tensor *wh_sparse_position(wh_tensor *x, int axis, bool keepdim, wh_combiner how)
{
    if (wh_need_order(x))
        return NULL;
    int last = x->rank - 1;
    bool recording = wh_set_grad_enabled(false);
    wh_tensor *found = first_extremes(wh_move_axis(wh_all_sparse(x), axis, last), how);
    wh_set_grad_enabled(recording);
    found = wh_drop_axes(found, WH_AXIS(last));
    return keepdim ? wh_insert_axes(found, WH_AXIS(axis)) : found;
}

/* As in Paddle, the result keeps one sparse axis, and in CSR two. */
static wh_tensor *reduce_stored(wh_tensor *x, int count, const int64_t *axes, bool keepdim,
                                wh_combiner how, bool mean)
{
    int64_t mask = 0;
    grouping groups;
    if (!x || wh_axis_mask(count, axes, x->rank, &mask) || (how != WH_SUM && wh_need_order(x)))
        return NULL;
    x = wh_coalesced(x);
    if (!x || group(x, mask, keepdim, x->layout == WH_CSR ? 2 : 1, &groups))
        return NULL;
    wh_tensor *values = how == WH_SUM ? group_sums(x, mask, keepdim, &groups)
                                      : group_extremes(x, mask, keepdim, &groups, how, false);
    if (mean)
        values =
            WH_MAP(divide, values,
                   group_totals(wh_axes_size(x->values, value_axes(x, mask)), &groups, values));
    return wh_assemble(groups.maps.structure, wh_as_dtype(values, result_dtype(x, how, mean)), x);
}

#define OF_STORED(name, how, mean)                                                                 \
    wh_tensor *wh_sparse_##name(wh_tensor *x, int count, const int64_t *axes, bool keepdim)        \
    {                                                                                              \
        WH_OPERATION(#name, x && !wh_is_sparse(x)                                                  \
                                ? wh_##name(x, count, axes, keepdim)                               \
                                : reduce_stored(x, count, axes, keepdim, how, mean));              \
    }
OF_STORED(sum, WH_SUM, false)
OF_STORED(mean, WH_SUM, true)
OF_STORED(max, WH_MAX, false)
OF_STORED(min, WH_MIN, false)
