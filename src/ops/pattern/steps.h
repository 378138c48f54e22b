/* The primitives that make a pattern from patterns, and what their files share.
 *
 * Those that move entries have a second output, `source`: for each new entry, the old one whose
 * value it takes. They are given coalesced patterns, and their results are coalesced. */
#ifndef WH_OPS_PATTERN_STEPS_H
#define WH_OPS_PATTERN_STEPS_H

#include "ops/sparse/sparse.h"

extern const wh_prim wh_prim_pattern_reshape, wh_prim_pattern_slice, wh_prim_pattern_select,
    wh_prim_pattern_filter, wh_prim_pattern_concat, wh_prim_pattern_expand, wh_prim_pattern_union,
    wh_prim_pattern_intersection, wh_prim_pattern_offsets, wh_prim_pattern_points,
    wh_prim_pattern_transpose, wh_prim_pattern_broadcast, wh_prim_pattern_fold,
    wh_prim_pattern_join, wh_prim_pattern_append, wh_prim_pattern_locate;

extern const wh_prim wh_prim_project, wh_prim_project_sum;

/* For shape rules: output 0 is a coalesced pattern of unknown nnz, and each further output an int64
 * map of unknown length. */
void wh_infer_moved(const wh_call *call, int rank, const int64_t *shape, int maps);

/* Refuses a pattern that is not known to be coalesced. */
wh_status wh_need_coalesced(const wh_tensor *structure);

/* Sets entry `k` of `p` to the position at a row-major offset. */
static inline void wh_set_entry(wh_pattern *p, int64_t k, int64_t offset)
{
    for (int d = p->rank - 1; d > 0; d--) {
        p->axes[d][k] = offset % p->shape[d];
        offset /= p->shape[d];
    }
    p->axes[0][k] = offset;
}

/* The entries of `p` in `shape`, on the axes that `axes` lists, with -1 for one that is all 0. */
wh_pattern *wh_pattern_on_axes(const wh_pattern *p, int rank, const int64_t *axes,
                               const int64_t *shape);

/* Sparse `x` on the pattern that `op` makes from its coalesced one, with its values moved along. */
wh_tensor *wh_move_entries(wh_tensor *x, const wh_op *op);

/* The same for pattern_slice or pattern_select. With nothing to record, a matrix's rows are copied
 * with their values in one pass. */
wh_tensor *wh_pick_slices(wh_tensor *x, const wh_op *op);

/* The values of some `entries` of the coalesced form of `x`. If they are few, only they are summed.
 */
wh_tensor *wh_coalesced_values(wh_tensor *x, wh_tensor *entries);

/* The elements of sparse `x` at the entries of `points`, in the shape of `like`.
 * Cost: a search for each point, if `x` has no dense axis. */
wh_tensor *wh_elements_at(wh_tensor *x, wh_tensor *points, wh_tensor *like);

/* wh_pattern_locate, into the outputs of a host step. */
wh_status wh_locate_into(wh_pattern *p, const wh_pattern *points, wh_tensor *in_p,
                         wh_tensor *in_points);

/* Groups the entries that agree on `axes`, which lists the kept axes in their new order, with -1
 * for a new axis of size 1. */
typedef struct {
    wh_tensor *structure; /* one entry a group */
    wh_tensor *group;     /* the group of each old entry */
    wh_tensor *first;     /* the first old entry of each group */
} wh_grouping;

wh_status wh_regroup(wh_tensor *structure, int count, const int64_t *axes, wh_grouping *grouping);

/* A row for each group, with the values of its entries combined. */
wh_tensor *wh_combine_groups(wh_tensor *values, const wh_grouping *grouping, wh_combiner how);

#endif
