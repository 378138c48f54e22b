/* The pattern steps that group, merge and reshape, and those that tie a pattern to a dense shape.
 */
#include "ops/pattern/steps.h"
#include "pattern/merge.h"
#include "pattern/pick.h"

/* A pattern on the axes that the attributes list, and `maps` maps. */
static wh_status infer_on_axes(wh_call *call, int maps)
{
    const wh_tensor *structure = call->in[0];
    int64_t shape[WH_MAX_RANK];
    WH_TRY(wh_check_rank(call->attr_count ? call->attr_count : -1));
    for (int d = 0; d < call->attr_count; d++) {
        if (call->attr[d] != -1)
            WH_TRY(wh_need_axis(structure, call->attr[d]));
        shape[d] = call->attr[d] < 0 ? 1 : structure->shape[call->attr[d]];
    }
    wh_infer_moved(call, call->attr_count, shape, maps);
    return WH_OK;
}

static wh_status infer_regroup(wh_call *call)
{
    WH_TRY(infer_on_axes(call, 2));
    call->out[1]->shape[0] = call->in[0]->nnz;
    return WH_OK;
}

wh_pattern *wh_pattern_on_axes(const wh_pattern *p, int rank, const int64_t *axes,
                               const int64_t *shape)
{
    wh_pattern *q = wh_pattern_new(rank, shape, p->nnz);
    if (!q)
        return NULL;
    size_t bytes = (size_t)p->nnz * sizeof(int64_t);
    for (int d = 0; d < rank; d++) {
        const int64_t *from = axes[d] < 0 ? memset(q->axes[d], 0, bytes)
                                          : wh_pattern_axis(p, (int)axes[d], 0, p->nnz, q->axes[d]);
        if (from != q->axes[d])
            memcpy(q->axes[d], from, bytes);
    }
    return wh_pattern_seal(q);
}

/* A matrix's entries by row or by column. Its line goes on axis `kept` of the result. */
static wh_status regroup_lines(const wh_call *call, int kept)
{
    wh_line_groups groups;
    WH_TRY(wh_group_by_line(call->in[0]->pattern, call->attr[kept], &groups));
    wh_pattern *q = wh_pattern_new(call->attr_count, call->out[0]->shape, groups.lines->shape[0]);
    for (int d = 0; q && d < q->rank; d++)
        if (d == kept)
            memcpy(q->axes[d], wh_data(groups.lines), (size_t)q->nnz * sizeof(int64_t));
        else
            memset(q->axes[d], 0, (size_t)q->nnz * sizeof(int64_t));
    if (q)
        q->coalesced = true;
    wh_tensor_share(call->out[1], groups.group);
    wh_tensor_share(call->out[2], groups.first);
    wh_release(groups.lines);
    wh_release(groups.group);
    wh_release(groups.first);
    return wh_pattern_bind(call->out[0], q);
}

/* All the entries are group 0, so both maps are one zero. */
static wh_status regroup_whole(const wh_call *call)
{
    wh_tensor *first = call->out[2];
    first->shape[0] = 1;
    WH_TRY(wh_tensor_allocate(first));
    *(int64_t *)wh_data(first) = 0;
    wh_tensor_share(call->out[1], first);
    call->out[1]->shape[0] = call->in[0]->nnz;
    call->out[1]->strides[0] = 0;
    wh_pattern *q = wh_pattern_new(call->attr_count, call->out[0]->shape, 1);
    for (int d = 0; q && d < q->rank; d++)
        q->axes[d][0] = 0;
    return wh_pattern_bind(call->out[0], wh_pattern_seal(q));
}

static wh_status run_regroup(const wh_call *call)
{
    const wh_pattern *p = call->in[0]->pattern;
    int count = 0;
    int kept = 0;
    for (int d = 0; d < call->attr_count; d++)
        if (call->attr[d] >= 0) {
            count++;
            kept = d;
        }
    if (count == 0 && p->nnz > 0)
        return regroup_whole(call);
    if (count == 1 && p->nnz > 0 && wh_is_sorted_matrix(p) &&
        wh_suits_csr(2, (int64_t[]){p->shape[call->attr[kept]], 0}, p->nnz))
        return regroup_lines(call, kept);
    wh_pattern *q =
        wh_pattern_on_axes(call->in[0]->pattern, call->attr_count, call->attr, call->out[0]->shape);
    const wh_groups *groups = q ? wh_pattern_groups(q) : NULL;
    wh_status status =
        groups
            ? wh_pattern_bind(call->out[0], wh_object_retain(q->coalesced ? q : groups->coalesced))
            : wh_failure();
    if (groups) {
        wh_tensor_share(call->out[1], groups->group);
        wh_tensor_share(call->out[2], groups->first);
    }
    wh_object_release(q);
    return status;
}

/* Saved: `pattern_regroup` | P | the kept axes, -1 for a new one | the pattern on those axes;
 * each old entry's new one; each new entry's first old one */
WH_PRIMITIVE(pattern_regroup, .inputs = 1, .attrs = WH_ANY, .extra_outputs = 2, .patterns = WH_0,
             .compressed = true, .infer = infer_regroup, .host = run_regroup);

static wh_status infer_transpose(wh_call *call)
{
    WH_TRY(wh_need_coalesced(call->in[0]));
    return infer_on_axes(call, 1);
}

static wh_status run_transpose(const wh_call *call)
{
    wh_pattern *p = call->in[0]->pattern;
    const wh_tensor *out = call->out[0];
    bool swaps = p->rank == 2 && wh_suits_csr(out->rank, out->shape, p->nnz) &&
                 call->attr[0] == 1 && call->attr[1] == 0;
    wh_pattern *q =
        swaps ? wh_pattern_transposed(p) : wh_pattern_on_axes(p, out->rank, call->attr, out->shape);
    const wh_tensor *source = q && swaps ? wh_pattern_csr(p, true)->order_map : NULL;
    const wh_duplicates *sorted = q && !source ? wh_pattern_duplicates(q) : NULL;
    wh_status status = source || sorted ? WH_OK : wh_failure();
    if (source || sorted) {
        wh_tensor_share(call->out[1], source ? source : sorted->first);
        status = wh_pattern_bind(call->out[0],
                                 wh_object_retain(sorted && !q->coalesced ? sorted->coalesced : q));
    }
    wh_object_release(q);
    return status;
}

/* Saved: `pattern_transpose` | P | the old axis for each new one | the pattern with its axes in
 * that order; its source map */
WH_PRIMITIVE(pattern_transpose, .inputs = 1, .attrs = WH_ANY, .extra_outputs = 1, .patterns = WH_0,
             .compressed = true, .infer = infer_transpose, .host = run_transpose);

wh_status wh_regroup(wh_tensor *structure, int count, const int64_t *axes, wh_grouping *grouping)
{
    wh_tensor *out[3];
    WH_TRY(wh_apply_all(WH_OP(pattern_regroup, WH_IN(structure), axes, count), out));
    *grouping = (wh_grouping){out[0], out[1], out[2]};
    return WH_OK;
}

wh_tensor *wh_combine_groups(wh_tensor *values, const wh_grouping *grouping, wh_combiner how)
{
    wh_tensor *start = how == WH_SUM
                           ? wh_zero_rows(values, wh_axes_size(grouping->first, WH_AXIS(0)))
                           : wh_take(wh_detach(values), grouping->first, WH_ROWS);
    return wh_put(start, grouping->group, values, WH_ROWS, how);
}

enum { UNION, INTERSECTION };

static wh_status infer_merge(wh_call *call)
{
    const wh_tensor *a = call->in[0];
    const wh_tensor *b = call->in[1];
    WH_TRY(wh_need_coalesced(a));
    WH_TRY(wh_need_coalesced(b));
    if (!wh_may_be_same_shape(a, b))
        return wh_fail(WH_ERR_VALUE, "sparse operands must have one shape, not %s and %s",
                       WH_SHAPE(a), WH_SHAPE(b));
    wh_infer_moved(call, a->rank, a->shape, 0);
    return WH_OK;
}

/* If the result has the same entries as an operand, that operand is reused with its caches. */
static wh_status run_merge(const wh_call *call)
{
    wh_pattern *a = call->in[0]->pattern;
    wh_pattern *b = call->in[1]->pattern;
    if (wh_same_pattern(a, b))
        return wh_pattern_bind(call->out[0], wh_object_retain(a));
    wh_pattern *q = NULL;
    wh_merge *merge = wh_merge_patterns(a, b, call->variant == UNION, &q);
    if (!merge)
        return wh_failure();
    if (!wh_pattern_attach(q, call->variant == UNION ? &wh_union_origin : &wh_intersection_origin,
                           merge)) {
        wh_object_release(q);
        return WH_ERR_MEMORY;
    }
    wh_pattern *same = q->nnz == a->nnz ? a : b;
    if (q->nnz != same->nnz)
        return wh_pattern_bind(call->out[0], q);
    wh_object_release(q);
    return wh_pattern_bind(call->out[0], wh_object_retain(same));
}

/* Saved: `pattern_union` `pattern_intersection` | P, P | | */
WH_PRIMITIVE(pattern_union, .inputs = 2, .patterns = WH_ALL, .variant = UNION, .compressed = true,
             .infer = infer_merge, .host = run_merge);
WH_PRIMITIVE(pattern_intersection, .inputs = 2, .patterns = WH_ALL, .variant = INTERSECTION,
             .compressed = true, .infer = infer_merge, .host = run_merge);

static wh_status infer_reshape(wh_call *call)
{
    const wh_tensor *structure = call->in[0];
    const wh_tensor *like = call->in[1];
    int64_t rank = call->attr[0];
    WH_TRY(wh_need_coalesced(structure));
    WH_TRY(wh_check_view_size(structure->rank, structure->shape));
    if (rank < 1 || rank > like->rank ||
        !wh_may_equal(wh_elements(structure), wh_extent(like, 0, rank)))
        return wh_fail(WH_ERR_VALUE, "sparse axes %s cannot take shape %s", WH_SHAPE(structure),
                       WH_SHAPE(like));
    wh_infer_pattern(call, (int)rank, like->shape, structure->nnz, true);
    return WH_OK;
}

static wh_status run_reshape(const wh_call *call)
{
    wh_pattern *p = call->in[0]->pattern;
    wh_tensor *out = call->out[0];
    return wh_pattern_bind(out, wh_same_shape(call->in[0], out)
                                    ? wh_object_retain(p)
                                    : wh_pattern_reshaped(p, out->rank, out->shape));
}

/* Saved: `pattern_reshape` | P, like | sparse axes | the same entries in the first sizes of
 * `like` */
WH_PRIMITIVE(pattern_reshape, .inputs = 2, .attrs = 1, .patterns = WH_0, .meta = WH_1,
             .compressed = true, .infer = infer_reshape, .host = run_reshape);

static wh_status infer_offsets(wh_call *call)
{
    const wh_tensor *structure = call->in[0];
    const wh_tensor *dense = call->in[1];
    for (int d = 0; d < structure->rank; d++)
        if (d >= dense->rank ||
            (dense->shape[d] != 1 && !wh_may_equal(dense->shape[d], structure->shape[d])))
            return wh_fail(WH_ERR_VALUE, "shape %s does not broadcast to the sparse axes %s",
                           WH_SHAPE(dense), WH_SHAPE(structure));
    wh_tensor_set_shape(call->out[0], WH_INT64, 1, &structure->nnz);
    return WH_OK;
}

static wh_status run_offsets(const wh_call *call)
{
    wh_tensor *map = wh_offsets_map(call->in[0]->pattern, call->in[1]->shape);
    if (!map)
        return wh_failure();
    wh_tensor_share(call->out[0], map);
    wh_release(map);
    return WH_OK;
}

/* Saved: `pattern_offsets` | P, like | | each entry's offset in `like`, which broadcasts */
WH_PRIMITIVE(pattern_offsets, .inputs = 2, .patterns = WH_0, .meta = WH_1, .compressed = true,
             .infer = infer_offsets, .host = run_offsets);

static wh_status infer_points(wh_call *call)
{
    const wh_tensor *like = call->in[0];
    WH_TRY(wh_need_index(call->in[1], WH_ANY, "index"));
    if (call->attr[0] < 1 || call->attr[0] > like->rank)
        return wh_fail(WH_ERR_VALUE, "shape %s has no %" PRId64 " axes to make sparse",
                       WH_SHAPE(like), call->attr[0]);
    wh_infer_pattern(call, (int)call->attr[0], like->shape, wh_elements(call->in[1]), false);
    return WH_OK;
}

static wh_status run_points(const wh_call *call)
{
    const wh_tensor *offsets = call->in[1];
    wh_tensor *out = call->out[0];
    int64_t size = wh_elements(out);
    wh_pattern *q = wh_pattern_new(out->rank, out->shape, out->nnz);
    for (int64_t k = 0; q && k < q->nnz; k++) {
        int64_t offset = wh_index_at(wh_data(offsets), offsets->dtype == WH_INT64, k);
        if (offset < 0 || offset >= size) {
            wh_object_release(q);
            return wh_fail_index(offset, 0, size);
        }
        wh_set_entry(q, k, offset);
    }
    return wh_pattern_bind(out, wh_pattern_seal(q));
}

/* Saved: `pattern_points` | like, offsets | sparse axes | an entry at each row-major offset */
WH_PRIMITIVE(pattern_points, .inputs = 2, .attrs = 1, .meta = WH_0, .infer = infer_points,
             .host = run_points);
