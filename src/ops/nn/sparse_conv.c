/* Convolution and pooling over the stored sites of a [batch, spatial..., channels] tensor.
 *
 * The pattern step writes a rule book: for each pair of an input site and a kernel position that
 * reaches an output site, the input and the output. A convolution then multiplies every site by
 * every kernel position's matrix in one product, gathers the pairs, and sums them by output. */
#include "ops/pattern/steps.h"

/* The attributes are the mode, then these for each spatial axis. */
enum { SIZE, STRIDE, BEFORE, AFTER, DILATION, PER_AXIS };
enum { PLAIN, SUBMANIFOLD, POOL, POOL_CEIL };

static const int64_t *window_of(const wh_call *call, int axis)
{
    return call->attr + 1 + (ptrdiff_t)(axis - 1) * PER_AXIS;
}

static wh_status infer_rules(wh_call *call)
{
    const wh_tensor *structure = call->in[0];
    WH_TRY(wh_need_coalesced(structure));
    if (structure->rank < 2 || call->attr_count != 1 + (structure->rank - 1) * PER_AXIS)
        return wh_fail(WH_ERR_VALUE, "the window does not fit the sparse axes %s",
                       WH_SHAPE(structure));
    wh_infer_moved(call, structure->rank, structure->shape, 3);
    int64_t positions = 1;
    for (int d = 1; d < structure->rank; d++) {
        const int64_t *w = window_of(call, d);
        for (int i = 0; i < PER_AXIS; i++)
            if (w[i] < (i != BEFORE && i != AFTER) || w[i] > INT32_MAX ||
                (i == SIZE && (positions *= w[i]) > INT32_MAX))
                return wh_fail(
                    WH_ERR_VALUE, "%s cannot be %" PRId64,
                    (const char *[]){"kernel_size", "stride", "padding", "padding", "dilation"}[i],
                    w[i]);
        if (call->attr[0] == SUBMANIFOLD)
            continue;
        int64_t room = wh_min64(structure->shape[d], INT64_MAX / 2) + w[BEFORE] + w[AFTER] -
                       (w[SIZE] - 1) * w[DILATION] - 1;
        if (structure->shape[d] >= 0 && (room < 0 || structure->shape[d] > INT64_MAX / 2))
            return wh_fail(WH_ERR_VALUE, "a kernel of size %" PRId64 " does not fit axis %d of %s",
                           w[SIZE], d, WH_SHAPE(structure));
        call->out[0]->shape[d] =
            structure->shape[d] < 0
                ? WH_UNKNOWN
                : (room + (call->attr[0] == POOL_CEIL ? w[STRIDE] - 1 : 0)) / w[STRIDE] + 1;
    }
    return WH_OK;
}

/* Puts in `site` the output that kernel `position` takes input entry `e` to, if there is one. */
static bool reaches(const wh_call *call, int64_t e, int64_t position, int64_t *site)
{
    const wh_pattern *p = call->in[0]->pattern;
    site[0] = p->axes[0][e];
    for (int d = p->rank - 1; d > 0; d--) {
        const int64_t *w = window_of(call, d);
        int64_t start = 0;
        if (__builtin_add_overflow(p->axes[d][e], w[BEFORE] - position % w[SIZE] * w[DILATION],
                                   &start) ||
            start < 0 || start % w[STRIDE] != 0)
            return false;
        site[d] = start / w[STRIDE];
        position /= w[SIZE];
        if (site[d] >= call->out[0]->shape[d])
            return false;
    }
    return true;
}

static int64_t find_site(const wh_pattern *p, const int64_t *site)
{
    for (int64_t low = 0, high = p->nnz; low < high;) {
        int64_t middle = (low + high) / 2;
        int d = 0;
        while (d < p->rank && p->axes[d][middle] == site[d])
            d++;
        if (d == p->rank)
            return middle;
        if (p->axes[d][middle] < site[d])
            low = middle + 1;
        else
            high = middle;
    }
    return -1;
}

/* Lists the pairs, or with a NULL `source` counts them. A submanifold's go to `targets` as
 * entries; the others go to `sites`. */
static int64_t list_pairs(const wh_call *call, int64_t *source, int64_t *targets, wh_pattern *sites)
{
    const wh_pattern *p = call->in[0]->pattern;
    int64_t positions = 1;
    for (int d = 1; d < p->rank; d++)
        positions *= window_of(call, d)[SIZE];
    int64_t count = 0;
    int64_t site[WH_MAX_RANK];
    for (int64_t e = 0; e < p->nnz; e++)
        for (int64_t position = 0; position < positions; position++) {
            int64_t target = 0;
            if (!reaches(call, e, position, site) ||
                (call->attr[0] == SUBMANIFOLD && (target = find_site(p, site)) < 0))
                continue;
            if (source)
                source[count] = call->attr[0] >= POOL ? e : e * positions + position;
            if (targets)
                targets[count] = target;
            for (int d = 0; sites && d < p->rank; d++)
                sites->axes[d][count] = site[d];
            count++;
        }
    return count;
}

static wh_status run_rules(const wh_call *call)
{
    wh_tensor *const *out = call->out;
    bool submanifold = call->attr[0] == SUBMANIFOLD;
    int64_t count = out[1]->shape[0] = out[2]->shape[0] = list_pairs(call, NULL, NULL, NULL);
    WH_TRY(wh_tensor_allocate(out[1]));
    if (submanifold)
        WH_TRY(wh_tensor_allocate(out[2]));
    wh_pattern *sites = submanifold ? wh_object_retain(call->in[0]->pattern)
                                    : wh_pattern_new(out[0]->rank, out[0]->shape, count);
    if (!sites)
        return WH_ERR_MEMORY;
    list_pairs(call, wh_data(out[1]), submanifold ? wh_data(out[2]) : NULL,
               submanifold ? NULL : sites);
    if (!submanifold)
        wh_pattern_seal(sites);
    const wh_groups *groups = wh_pattern_groups(sites);
    wh_status status =
        groups ? wh_pattern_bind(out[0],
                                 wh_object_retain(sites->coalesced ? sites : groups->coalesced))
               : wh_failure();
    if (groups && !submanifold)
        wh_tensor_share(out[2], groups->group);
    if (groups)
        wh_tensor_share(out[3], groups->first);
    wh_object_release(sites);
    return status;
}

/* Saved: `pattern_rules` | P | mode (0 plain, 1 submanifold, 2 pool, 3 pool rounding up), then
 * size, stride, before, after, dilation for each spatial axis | the output sites; each pair's
 * source; its target; each site's first pair */
WH_PRIMITIVE(pattern_rules, .inputs = 1, .attrs = WH_ANY, .extra_outputs = 3, .patterns = WH_0,
             .infer = infer_rules, .host = run_rules);

/* `x` coalesced, with its channels alone dense. */
static wh_tensor *sites_of(wh_tensor *x, const wh_window *window)
{
    if (wh_need_sparse(x, "x"))
        return NULL;
    if (!window || x->rank < 3 || x->rank > 5)
        return wh_fail_null(
            WH_ERR_VALUE,
            "x must have shape [batch, 1 to 3 spatial axes, channels], not %s, and needs a window",
            WH_SHAPE(x));
    return wh_coalesced(wh_with_sparse_rank(x, x->rank - 1));
}

static wh_tensor *combine_pairs(wh_tensor *x, wh_tensor *rows, const wh_window *w, int64_t mode)
{
    int64_t attr[1 + 3 * PER_AXIS] = {mode};
    int spatial = x->rank - 2;
    for (int d = 0; d < spatial; d++) {
        int64_t *a = attr + 1 + (ptrdiff_t)d * PER_AXIS;
        memcpy(a,
               (int64_t[]){w->size[d], w->stride[d], w->padding[d][0], w->padding[d][1],
                           w->dilation[d]},
               PER_AXIS * sizeof *a);
        if (mode == SUBMANIFOLD) {
            a[STRIDE] = 1;
            a[BEFORE] = WH_WRAP(w->size[d] / 2, *, w->dilation[d]);
        }
    }
    wh_tensor *rules[4];
    if (!rows ||
        wh_apply_all(WH_OP(pattern_rules, WH_IN(x->structure), attr, 1 + spatial * PER_AXIS),
                     rules))
        return NULL;
    wh_grouping outputs = {rules[0], rules[2], rules[3]};
    return wh_assemble(rules[0],
                       wh_combine_groups(wh_take(rows, rules[1], WH_ROWS), &outputs,
                                         mode >= POOL ? WH_MAX : WH_SUM),
                       x);
}

static wh_tensor *convolve(wh_tensor *x, wh_tensor *weight, const wh_window *window,
                           bool submanifold)
{
    x = sites_of(x, window);
    if (!x || wh_need_dense(weight, "weight") || wh_need_same_dtype(x, "x", weight, "weight"))
        return NULL;
    int spatial = x->rank - 2;
    if (weight->rank != x->rank || wh_extent(weight, 0, spatial) <= 0 ||
        !wh_may_equal(weight->shape[spatial], x->shape[spatial + 1]))
        return wh_fail_null(WH_ERR_VALUE,
                            "weight of shape %s must be [known kernel sizes, input channels, "
                            "output channels] for x of shape %s",
                            WH_SHAPE(weight), WH_SHAPE(x));
    wh_window w = *window;
    memcpy(w.size, weight->shape, (size_t)spatial * sizeof(int64_t));
    wh_tensor *by_input = wh_move_axis(wh_flatten(wh_widen_half(weight), 0, spatial - 1), 1, 0);
    wh_tensor *products = wh_reshape_like(
        wh_matmul(wh_widen_half(x->values), wh_flatten(by_input, 1, 2)), by_input, 1);
    wh_tensor *y =
        combine_pairs(x, wh_flatten(products, 0, 1), &w, submanifold ? SUBMANIFOLD : PLAIN);
    return wh_with_new_values(y, wh_as_dtype(wh_values_of(y), x->dtype));
}

wh_tensor *wh_sparse_conv(wh_tensor *x, wh_tensor *weight, const wh_window *window,
                          bool submanifold)
{
    WH_OPERATION(submanifold ? "subm_conv" : "conv", convolve(x, weight, window, submanifold));
}

static wh_tensor *max_pool(wh_tensor *x, const wh_window *window, bool ceil_mode)
{
    x = sites_of(x, window);
    return x ? combine_pairs(x, x->values, window, ceil_mode ? POOL_CEIL : POOL) : NULL;
}

wh_tensor *wh_sparse_max_pool(wh_tensor *x, const wh_window *window, bool ceil_mode)
{
    WH_OPERATION("max_pool", max_pool(x, window, ceil_mode));
}
