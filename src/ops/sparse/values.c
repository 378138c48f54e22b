/* Moving values between patterns and dense tensors. Each step is a gather or a scatter through a
 * map that is found at run time, and each one's gradient is another of them. */
#include "base/parallel.h"
#include "ops/pattern/steps.h"
#include "pattern/merge.h"

wh_status wh_check_entries(const wh_tensor *values, const wh_tensor *structure)
{
    if (values->rank > 0 && wh_may_equal(values->shape[0], structure->nnz))
        return WH_OK;
    return wh_fail(WH_ERR_VALUE, "values has shape %s, but the indices name %" PRId64 " entries",
                   WH_SHAPE(values), wh_max64(structure->nnz, WH_UNKNOWN));
}

/* Sets `whole` to the shape of the sparse tensor of these values and this pattern. */
static wh_status infer_whole(const wh_tensor *values, const wh_tensor *structure, wh_tensor *whole)
{
    WH_TRY(wh_check_entries(values, structure));
    WH_TRY(wh_check_rank(structure->rank + values->rank - 1));
    wh_tensor_set_shape(whole, values->dtype, structure->rank, structure->shape);
    for (int d = 1; d < values->rank; d++)
        whole->shape[whole->rank++] = values->shape[d];
    return WH_OK;
}

/* Sets `values` to the shape of what `structure` stores of a tensor like `whole`. */
static wh_status infer_values(const wh_tensor *whole, const wh_tensor *structure, wh_tensor *values)
{
    if (whole->rank < structure->rank ||
        !wh_shapes_may_equal(structure->rank, whole->shape, structure->shape))
        return wh_fail(WH_ERR_VALUE, "shape %s differs from the sparse axes %s", WH_SHAPE(whole),
                       WH_SHAPE(structure));
    wh_tensor_set_shape(values, whole->dtype, 1, &structure->nnz);
    for (int d = structure->rank; d < whole->rank; d++)
        values->shape[values->rank++] = whole->shape[d];
    return WH_OK;
}

/* Zeros for `count` entries like those of `values`. */
static wh_tensor *zero_entries(int64_t count, const wh_tensor *values)
{
    int64_t shape[WH_MAX_RANK];
    memcpy(shape, values->shape, sizeof shape);
    shape[0] = count;
    return wh_broadcast(wh_as_dtype(wh_scalar_int(0), values->dtype), values->rank, shape);
}

static wh_status infer_sample(wh_call *call)
{
    return infer_values(call->in[0], call->in[1], call->out[0]);
}

static wh_tensor *compose_sample(const wh_call *call)
{
    wh_pattern *p = call->in[1]->pattern;
    return wh_take(wh_flatten(call->in[0], 0, p->rank - 1), wh_pattern_offsets(p), WH_ROWS);
}

static wh_tensor *sample_grad(const wh_call *call, wh_tensor *g, int arg)
{
    return wh_densify(g, call->in[arg + 1]);
}

/* Saved: `sample`; `densify` | x, P; values, P | | x at the entries; the dense tensor */
WH_PRIMITIVE(sample, .inputs = 2, .strided = WH_0, .patterns = WH_1, .infer = infer_sample,
             .compose = compose_sample, .grads = WH_0, .grad = sample_grad);

static wh_status infer_densify(wh_call *call)
{
    wh_tensor *out = call->out[0];
    WH_TRY(infer_whole(call->in[0], call->in[1], out));
    return wh_check_dense_size(out->rank, out->shape);
}

static wh_tensor *compose_densify(const wh_call *call)
{
    wh_tensor *values = call->in[0];
    wh_pattern *p = call->in[1]->pattern;
    wh_tensor *zeros = zero_entries(wh_product(p->rank, p->shape), values);
    return wh_reshape_like(
        wh_put(zeros, wh_pattern_offsets(p), values, WH_ROWS, p->coalesced ? WH_REPLACE : WH_SUM),
        call->out[0], 0);
}

static wh_tensor *densify_grad(const wh_call *call, wh_tensor *g, int arg)
{
    return wh_sample(g, call->in[arg + 1]);
}

WH_PRIMITIVE(densify, .inputs = 2, .strided = WH_0, .patterns = WH_1, .infer = infer_densify,
             .compose = compose_densify, .grads = WH_0, .grad = densify_grad);

wh_status wh_check_view_size(int rank, const int64_t *shape)
{
    int64_t elements = 1;
    for (int d = 0; d < rank; d++)
        if (shape[d] > 0 && __builtin_mul_overflow(elements, shape[d], &elements))
            return wh_fail(WH_ERR_VALUE, "shape %s is too large: it has 2^63 elements or more",
                           wh_sizes_text(rank, shape).text);
    return WH_OK;
}

static wh_status infer_shape_view(wh_call *call)
{
    wh_tensor *out = call->out[0];
    WH_TRY(infer_whole(call->in[0], call->in[1], out));
    return wh_check_view_size(out->rank, out->shape);
}

/* Saved: `shape_view` | like (values), P | | zeros in the sparse tensor's shape */
WH_PRIMITIVE(shape_view, .inputs = 2, .meta = WH_0, .patterns = WH_1, .infer = infer_shape_view,
             .compose = wh_compose_zeros);

wh_tensor *wh_shape_view(wh_tensor *x)
{
    return x && wh_is_sparse(x) ? WH_MAP(shape_view, x->values, x->structure) : x;
}

wh_tensor *wh_sample(wh_tensor *dense, wh_tensor *structure)
{
    return WH_APPLY(sample, WH_IN(dense, structure), WH_NO_ATTR);
}

wh_tensor *wh_densify(wh_tensor *values, wh_tensor *structure)
{
    return WH_APPLY(densify, WH_IN(values, structure), WH_NO_ATTR);
}

static wh_status infer_coalesce(wh_call *call)
{
    const wh_tensor *structure = call->in[0];
    wh_infer_pattern(call, structure->rank, structure->shape, WH_UNKNOWN, true);
    wh_tensor_set_shape(call->out[1], WH_INT64, 1, &call->out[0]->nnz);
    return WH_OK;
}

static wh_status run_coalesce(const wh_call *call)
{
    wh_pattern *p = call->in[0]->pattern;
    const wh_duplicates *repeats = wh_pattern_duplicates(p);
    if (!repeats)
        return wh_failure();
    wh_tensor_share(call->out[1], repeats->first);
    return wh_pattern_bind(call->out[0], wh_object_retain(p->coalesced ? p : repeats->coalesced));
}

/* Saved: `pattern_coalesce` | P | | the sorted, unique pattern; for each of its entries, the
 * first such entry of P */
WH_PRIMITIVE(pattern_coalesce, .inputs = 1, .extra_outputs = 1, .patterns = WH_0,
             .compressed = true, .infer = infer_coalesce, .host = run_coalesce);

wh_tensor *wh_coalesced_pattern(wh_tensor *structure, wh_tensor **first)
{
    if (structure && structure->flags & WH_IS_COALESCED && !first)
        return structure;
    wh_tensor *out[2];
    wh_apply_all(WH_OP(pattern_coalesce, WH_IN(structure), WH_NO_ATTR), out);
    if (first)
        *first = out[1];
    return out[0];
}

static wh_status infer_rerank(wh_call *call)
{
    wh_tensor whole = {0};
    int64_t rank = call->attr[0];
    WH_TRY(infer_whole(call->in[1], call->in[0], &whole));
    if (rank < 1 || rank > whole.rank)
        return wh_fail(WH_ERR_VALUE, "sparse_dim must be from 1 to %d, not %" PRId64, whole.rank,
                       rank);
    wh_infer_pattern(call, (int)rank, whole.shape, WH_UNKNOWN, false);
    return WH_OK;
}

/* Drops the last axes of `p`, or gives each entry every position of the added ones. */
static wh_pattern *reranked(wh_pattern *p, int rank, const int64_t *shape)
{
    if (wh_pattern_need_axes(p))
        return NULL;
    int64_t block = rank > p->rank ? wh_product(rank - p->rank, shape + p->rank) : 1;
    wh_pattern *q = wh_pattern_new(rank, shape, wh_product(2, (int64_t[]){p->nnz, block}));
    for (int64_t d = 0, period = block; q && q->nnz > 0 && d < rank; d++) {
        period /= d < p->rank ? 1 : shape[d];
        for (int64_t k = 0; k < q->nnz; k++)
            q->axes[d][k] = d < p->rank ? p->axes[d][k / block] : k / period % shape[d];
    }
    return wh_pattern_seal(q);
}

static wh_status run_rerank(const wh_call *call)
{
    wh_tensor *out = call->out[0];
    return wh_pattern_bind(out, reranked(call->in[0]->pattern, out->rank, out->shape));
}

/* Saved: `pattern_rerank` | P, like (its values) | sparse axes | the same blocks with that many
 * sparse axes */
WH_PRIMITIVE(pattern_rerank, .inputs = 2, .attrs = 1, .patterns = WH_0, .meta = WH_1,
             .infer = infer_rerank, .host = run_rerank);

static wh_status infer_project(wh_call *call)
{
    wh_tensor whole = {0};
    WH_TRY(infer_whole(call->in[0], call->in[1], &whole));
    return infer_values(&whole, call->in[2], call->out[0]);
}

static wh_status infer_match(wh_call *call)
{
    int64_t most = wh_min64(call->in[0]->nnz, call->in[1]->nnz);
    for (int i = 0; i < 2; i++)
        wh_tensor_set_shape(call->out[i], WH_INT64, 1, &most);
    return WH_OK;
}

/* The patterns that a merge relates, each as the set of the sides that it stores. */
enum {
    INTERSECTION = 1 << WH_IN_BOTH,
    FIRST = 1 << WH_IN_A | INTERSECTION,
    SECOND = 1 << WH_IN_B | INTERSECTION,
    UNION = FIRST | SECOND
};

typedef struct {
    const wh_merge *merge;
    int from, to;
    wh_tensor *const *maps; /* without data if every entry is shared */
} matching;

static int64_t entries_before(const wh_merge_mark *mark, int member)
{
    return member == FIRST    ? mark->a
           : member == SECOND ? mark->b
           : member == UNION  ? mark->either
                              : wh_shared_before(*mark);
}

WH_INLINE void list_shared(const matching *m, int64_t part, int member, void *map, const bool wide)
{
    const wh_merge_mark *mark = m->merge->marks + part;
    const uint8_t *sides = m->merge->sides + wh_part_offset(m->merge, part);
    int shared = m->from & m->to;
    for (int64_t i = entries_before(mark, member), k = entries_before(mark, shared),
                 stop = entries_before(mark + 1, shared);
         k < stop;) {
        /* In strips where they fit, for the reason given at WH_IN_STRIPS. */
        uint64_t held = *sides;
        int count = stop - k >= 8 ? 8 : 1;
        if (count == 8)
            for (int j = 1; j < 8; j++)
                held |= (uint64_t)sides[j] << 8 * j;
        sides += count;
        for (; count > 0; count--, held >>= 8) {
            wh_index_put_at(map, wide, k, i);
            k += shared >> (held & 3) & 1;
            i += member >> (held & 3) & 1;
        }
    }
}

static void match_parts(void *args, int64_t begin, int64_t end)
{
    const matching *m = args;
    for (int64_t part = begin; part < end; part++)
        for (int i = 0; i < 2; i++) {
            const wh_tensor *map = m->maps[i];
            if (map->storage && map->dtype == WH_INT64)
                list_shared(m, part, i ? m->to : m->from, wh_data(map), true);
            else if (map->storage)
                list_shared(m, part, i ? m->to : m->from, wh_data(map), false);
        }
}

static wh_status follow_merge(const wh_call *call, matching m)
{
    int64_t count = entries_before(m.merge->marks + m.merge->parts, m.from & m.to);
    m.maps = call->out;
    for (int i = 0; i < 2; i++) {
        int64_t nnz = call->in[i]->nnz;
        wh_tensor_set_shape(call->out[i], nnz > INT32_MAX ? WH_INT64 : WH_INT32, 1, &count);
        WH_TRY(count < nnz ? wh_tensor_allocate(call->out[i]) : WH_OK);
    }
    wh_parallel_for(m.merge->parts, 2, match_parts, &m);
    return WH_OK;
}

/* The merge that made `result` from `operand`, if one did, and what each of them is in it. */
static const wh_merge *origin_of(const wh_pattern *result, const wh_pattern *operand,
                                 int *result_is, int *operand_is)
{
    const wh_merge *merge = wh_pattern_find(result, &wh_union_origin);
    *result_is = merge ? UNION : INTERSECTION;
    merge = merge ? merge : wh_pattern_find(result, &wh_intersection_origin);
    if (!merge || (merge->serials[0] != operand->serial && merge->serials[1] != operand->serial))
        return NULL;
    *operand_is = merge->serials[0] == operand->serial ? FIRST : SECOND;
    return merge;
}

/* The map of a pattern whose entries are all shared may get only its length. */
static wh_status run_match(const wh_call *call)
{
    enum { FEW = 32 };
    wh_pattern *from = call->in[0]->pattern;
    wh_pattern *to = call->in[1]->pattern;
    matching m = {.merge = NULL};
    m.merge = origin_of(to, from, &m.to, &m.from);
    m.merge = m.merge ? m.merge : origin_of(from, to, &m.from, &m.to);
    if (m.merge)
        return follow_merge(call, m);
    if (wh_same_pattern(from, to))
        return WH_OK;
    if (to->nnz < from->nnz / FEW)
        return wh_locate_into(from, to, call->out[0], call->out[1]);
    if (from->nnz < to->nnz / FEW)
        return wh_locate_into(to, from, call->out[1], call->out[0]);
    wh_pattern *shared = NULL;
    wh_merge *merge = wh_merge_patterns(from, to, false, &shared);
    wh_status status =
        merge ? follow_merge(call, (matching){merge, FIRST, SECOND, NULL}) : wh_failure();
    wh_object_release(shared);
    wh_object_release(merge);
    return status;
}

/* The entries that two coalesced patterns share, as numbered in each. */
WH_PRIVATE_PRIMITIVE(match, .inputs = 2, .extra_outputs = 1, .patterns = WH_ALL, .compressed = true,
                     .infer = infer_match, .host = run_match);

wh_tensor *wh_pattern_operand(wh_pattern *p)
{
    wh_tensor *x = p ? wh_adopt(wh_tensor_blank()) : NULL;
    return x && wh_pattern_bind(x, wh_object_retain(p)) == WH_OK ? x : NULL;
}

static wh_tensor *project_sorted(wh_tensor *values, wh_pattern *from, wh_pattern *to)
{
    if (!values || from == to)
        return values;
    wh_tensor *maps[2];
    if (wh_apply_all(
            WH_OP(match, WH_IN(wh_pattern_operand(from), wh_pattern_operand(to)), WH_NO_ATTR),
            maps))
        return NULL;
    int64_t count = maps[0]->shape[0];
    values = count == from->nnz ? values : wh_take(values, maps[0], WH_ROWS);
    return !values || count == to->nnz
               ? values
               : wh_put(zero_entries(to->nnz, values), maps[1], values, WH_ROWS, WH_REPLACE);
}

/* The first value at each position, plus its duplicates. */
static wh_tensor *summed(wh_tensor *values, const wh_duplicates *repeats)
{
    wh_tensor *firsts = wh_take(values, repeats->first, WH_ROWS);
    if (!firsts || repeats->later->shape[0] == 0)
        return firsts;
    wh_tensor *later = wh_take(values, repeats->later, WH_ROWS);
    wh_tensor *sums = NULL;
    wh_apply_owned(
        WH_OP(scatter_add, WH_IN(firsts, repeats->positions, later), WH_ATTR(0, false, false)),
        firsts, &sums);
    return wh_adopt(sums);
}

/* Whether it pays to scatter all the values, which reads and writes each row once. */
static bool repeats_wide_rows(const wh_tensor *values, const wh_duplicates *repeats)
{
    enum { WIDE_ROW = 32, RAREST = 8 };
    return (values->dtype == WH_FLOAT32 || values->dtype == WH_FLOAT64) &&
           wh_is_contiguous(values) && wh_extent(values, 1, values->rank) >= WIDE_ROW &&
           repeats->later->shape[0] > values->shape[0] / RAREST;
}

/* The sums start from -0, which changes no term. */
static wh_tensor *scattered(wh_tensor *values, const wh_groups *groups)
{
    if (!groups)
        return NULL;
    wh_tensor *start = wh_broadcast_like(wh_as_dtype(wh_scalar(-0.0), values->dtype),
                                         zero_entries(groups->coalesced->nnz, values));
    return wh_put(start, groups->group, values, WH_ROWS, WH_SUM);
}

static wh_tensor *project_same_rank(wh_tensor *values, wh_pattern *from, wh_pattern *to)
{
    const wh_duplicates *merged = from->coalesced ? NULL : wh_pattern_duplicates(from);
    const wh_groups *repeated = to->coalesced ? NULL : wh_pattern_groups(to);
    if (!values || (!from->coalesced && !merged) || (!to->coalesced && !repeated))
        return NULL;
    if (merged)
        values = repeats_wide_rows(values, merged) ? scattered(values, wh_pattern_groups(from))
                                                   : summed(values, merged);
    values = project_sorted(values, merged ? merged->coalesced : from,
                            repeated ? repeated->coalesced : to);
    return repeated ? wh_take(values, repeated->group, WH_ROWS) : values;
}

static wh_tensor *compose_project(const wh_call *call)
{
    wh_tensor *values = call->in[0];
    wh_pattern *from = call->in[1]->pattern;
    wh_pattern *to = call->in[2]->pattern;
    if (from->rank == to->rank)
        return project_same_rank(values, from, to);
    bool raise = from->rank < to->rank;
    wh_pattern *spread =
        raise ? reranked(from, to->rank, to->shape) : reranked(to, from->rank, from->shape);
    if (!spread)
        return NULL;
    values = raise ? project_same_rank(wh_flatten(values, 0, to->rank - from->rank), spread, to)
                   : wh_reshape_like(project_same_rank(values, from, spread), call->out[0], 0);
    wh_object_release(spread);
    return values;
}

static wh_tensor *project_grad(const wh_call *call, wh_tensor *g, int arg)
{
    return wh_project(g, call->in[arg + 2], call->in[arg + 1]);
}

/* Saved: `project` | values, from, to | | the sparse tensor on `from`, read at the entries of
 * `to` */
WH_PRIMITIVE(project, .inputs = 3, .strided = WH_0, .patterns = WH_1 | WH_2, .view = true,
             .infer = infer_project, .compose = compose_project, .grads = WH_0,
             .grad = project_grad);

wh_tensor *wh_project(wh_tensor *values, wh_tensor *from, wh_tensor *to)
{
    return WH_APPLY(project, WH_IN(values, from, to), WH_NO_ATTR);
}

wh_tensor *wh_values_at(wh_tensor *x, wh_tensor *structure)
{
    return x && wh_is_sparse(x) ? wh_project(x->values, x->structure, structure)
                                : wh_sample(x, structure);
}
