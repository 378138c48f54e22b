/* Gather and scatter. No kernel here combines by atomics, so results repeat from run to run. */
#include "accel/index_plan.h"
#include "cpu/cpu.h"

enum { MOST_WINDOWS = 8, MOST_WINDOW_UPDATES = 1 << 14, DENSE_ENOUGH = 8 };

/* Moves whole slices in the largest units that their size and the addresses allow. */
static wh_status move(const wh_indexing *ix, wh_move_arguments m, const wh_tensor *out,
                      const wh_tensor *x, const wh_tensor *mask)
{
    int64_t size = (int64_t)wh_dtype_size(out->dtype);
    int64_t bytes =
        ix->at.along ? size : (ix->at.inner.size | out->offset | (x ? x->offset : 0)) * size | 16;
    int64_t unit = bytes & -bytes;
    for (int64_t filled = size; filled < unit; filled *= 2)
        memcpy((char *)&m.value + filled, &m.value, (size_t)filled);
    m.at = ix->at;
    m.at.total /= unit / size;
    m.at.inner = wh_divisor_of(m.at.inner.size / (unit / size));
    m.uniform = !x;
    m.masked = mask != NULL;
    return WH_RUN(ix->device, WH_VARIANT(move, WH_AUTO, (int)unit),
                  wh_streaming_threads(m.at.total), WH_BUFFERS(1, out, x, ix->index, mask), m);
}

wh_status wh_accel_gather(const wh_call *call)
{
    wh_indexing ix;
    WH_TRY(wh_begin_indexing(call, &ix));
    return move(&ix, (wh_move_arguments){.writes = false}, call->out[0], call->in[0], NULL);
}

/* A scatter's operands. Those passed by value in the kernel's arguments are NULL here. */
typedef struct {
    wh_indexing ix;
    wh_update update;
    const wh_tensor *out, *base, *source, *picks;
} scatter;

static wh_status copy_base(const wh_call *call)
{
    const wh_tensor *base = call->in[0];
    return base->storage == call->out[0]->storage ? WH_OK
                                                  : wh_copy_on(call->place, call->out[0], base);
}

/* Fills many slices in one pass, as where(named, value, base). */
static wh_status fill_named(const wh_call *call, const wh_indexing *ix)
{
    WH_TRY(wh_plan_named(ix));
    wh_tensor named = {.storage = ix->plan->named->storage};
    wh_tensor_set_shape(&named, WH_BOOL, call->out[0]->rank, call->out[0]->shape);
    named.strides[call->attr[WH_ATTR_AXIS]] = 1;
    const wh_tensor value = wh_view_at(call->in[2], 0);
    return wh_map_bits(ix->device, WH_F_where, call->out[0], 3,
                       (const wh_tensor *[]){&named, &value, call->in[0]});
}

static wh_status replace(const wh_call *call, const scatter *s)
{
    const wh_indexing *ix = &s->ix;
    bool uniform = wh_is_uniform(call->in[2]);
    if (uniform && !ix->at.along && call->in[0]->storage != s->out->storage &&
        ix->plan->count * DENSE_ENOUGH *
                (ix->at.inner.size == 1 && ix->outer > 1 ? DENSE_ENOUGH : 1) >=
            ix->slices)
        return fill_named(call, ix);
    bool may_collide = !uniform && !wh_is_distinct(ix);
    WH_TRY(may_collide ? wh_plan_last(ix) : WH_OK);
    WH_TRY(copy_base(call));
    return move(ix, (wh_move_arguments){.value = s->update.source, .writes = true}, s->out,
                s->source, may_collide ? ix->plan->last : NULL);
}

static bool fits_windows(const scatter *s, wh_window_arguments *w)
{
    const wh_addresses *at = &s->ix.at;
    int64_t window = WH_WINDOW_BYTES / (int64_t)wh_dtype_size(s->out->dtype);
    int64_t block = at->size * at->inner.size;
    int64_t updates = at->count.size * at->inner.size;
    int64_t blocks = wh_min64(window / block, (int64_t)WH_GROUP * WH_EACH / updates);
    *w = (wh_window_arguments){s->update, *at, wh_max64(blocks, 1), wh_ceil_div(block, window),
                               wh_elements(s->out)};
    return at->along && w->windows <= MOST_WINDOWS && updates <= MOST_WINDOW_UPDATES;
}

static wh_status run_combine(const scatter *s, wh_combine_arguments c, int vector, int64_t items,
                             const wh_tensor *partial)
{
    const wh_index_plan *plan = s->ix.plan;
    int64_t tiles = wh_ceil_div(c.team.columns, (int64_t)1 << c.team.lanes);
    int64_t teams = c.outer * items * tiles;
    c.tiles = wh_divisor_of(tiles);
    c.items = wh_divisor_of(items);
    c.has_order = plan->order != NULL;
    c.picked_rows = s->picks ? s->source->shape[0] : 0;
    c.wide_picks = s->picks && s->picks->dtype == WH_INT64;
    return WH_RUN(s->ix.device, WH_VARIANT(combine, s->out->dtype, vector),
                  teams << (c.team.lanes + c.team.ways),
                  WH_BUFFERS(2, s->out, partial, s->base, s->source, plan->keys, plan->order,
                             plan->starts, s->picks),
                  c);
}

/* With few updates for the size of the result, the base is copied first, and each team takes a run
 * of equal keys instead of a slice. */
static wh_status combine_sorted(const wh_call *call, scatter s)
{
    const wh_indexing *ix = &s.ix;
    int64_t count = ix->plan->count;
    int64_t inner = ix->at.along ? 1 : ix->at.inner.size;
    bool by_slice = count * DENSE_ENOUGH >= ix->slices;
    WH_TRY(by_slice ? wh_plan_starts(ix) : wh_plan_keys(ix));
    wh_combine_arguments c = {.update = s.update,
                              .outer = ix->at.along ? 1 : ix->outer,
                              .size = ix->slices,
                              .count = count,
                              .mode = WH_BY_CHUNK};
    int vector = wh_vector_length(s.out->dtype, inner, WH_BUFFERS(0, s.out, s.base, s.source));
    wh_tensor *partial = NULL;
    if (count > 2 * (int64_t)WH_CHUNK && !wh_is_distinct(ix)) {
        c.chunks = count / WH_CHUNK;
        c.team = wh_team_for(inner / vector, WH_TEAM, WH_CHUNK);
        partial = wh_scratch_on(ix->device, s.out->dtype, c.outer * c.chunks * inner);
        WH_TRY(partial ? run_combine(&s, c, vector, c.chunks, partial) : wh_failure());
    }
    if (!by_slice) {
        WH_TRY(copy_base(call));
        s.base = s.out;
        c.update.base_given = false;
    }
    c.mode = by_slice ? WH_BY_SLICE : WH_BY_RUN;
    c.team = wh_team_for(inner / vector, WH_TEAM, count / ix->slices);
    return run_combine(&s, c, vector, by_slice ? ix->slices : count, partial);
}

/* Puts a uniform `x` in `bits`, and any other, as `count` contiguous elements, in `*operand`. */
static wh_status take_operand(const wh_device *device, const wh_tensor *x, int64_t count,
                              const wh_tensor **operand, wh_bits *bits)
{
    *operand = wh_is_immediate(x) ? NULL : x;
    if (!*operand)
        return wh_bits_of(x, x->dtype, bits);
    if (wh_elements(x) == count && wh_is_contiguous(x))
        return WH_OK;
    const wh_tensor value = wh_view_at(x, 0);
    *operand = wh_scratch_on(device, x->dtype, count);
    return *operand ? wh_copy_on(device, *operand, &value) : wh_failure();
}

wh_status wh_accel_scatter(const wh_call *call)
{
    scatter s = {.update.how = call->variant, .out = call->out[0]};
    if (call->in_count > 3) {
        wh_indexing picked;
        WH_TRY(wh_begin_indexing(
            &(wh_call){.in = call->in + 2, .attr = call->attr, .place = call->place}, &picked));

        s.source = call->in[2];
        s.picks = call->in[3];
    }
    WH_TRY(wh_begin_indexing(call, &s.ix));
    if (s.ix.at.total == 0)
        return copy_base(call);
    if (!s.picks)
        WH_TRY(take_operand(call->place, call->in[2], s.ix.at.total, &s.source, &s.update.source));
    s.update.source_given = !s.source;
    if (call->variant == WH_REPLACE)
        return replace(call, &s);
    WH_TRY(take_operand(call->place, call->in[0], wh_elements(s.out), &s.base, &s.update.base));
    s.update.base_given = !s.base;
    wh_window_arguments w;
    if (!fits_windows(&s, &w))
        return combine_sorted(call, s);
    return WH_RUN(call->place, WH_VARIANT(window, s.out->dtype, 1),
                  wh_ceil_div(s.ix.outer, w.blocks) * w.windows * WH_GROUP,
                  WH_BUFFERS(1, s.out, s.base, s.source, s.ix.index), w);
}

wh_status wh_accel_last_writes(const wh_call *call)
{
    wh_indexing ix;
    WH_TRY(wh_begin_indexing(call, &ix));
    if (!ix.plan)
        return WH_OK;
    wh_tensor flat = {
        .storage = call->out[0]->storage, .rank = 1, .shape = {ix.plan->count}, .strides = {1}};
    if (wh_is_distinct(&ix))
        return wh_copy_on(call->place, &flat, WH_AROUND(WH_BOOL, &(char){1}));
    WH_TRY(wh_plan_last(&ix));
    return wh_copy_on(call->place, &flat, ix.plan->last);
}

/* Sets `*bounds` for the offsets, or `*failed`. Points of one axis are an index like any other, so
 * their offsets keep what is known of their order. */
static wh_status ravel(const wh_call *call, wh_index_range *bounds, bool *failed)
{
    const wh_tensor *points = call->in[1];
    wh_ravel_arguments r = {.count = wh_elements(call->out[0]),
                            .rank = (int)wh_size(points, -1),
                            .wide = points->dtype == WH_INT64};
    memcpy(r.sizes, call->in[0]->shape + call->attr[0], (size_t)r.rank * sizeof(int64_t));
    *bounds = (wh_index_range){0, wh_product(r.rank, r.sizes) - 1, WH_UNSORTED};
    wh_check check = {.has_passed = true};
    if (r.rank == 1) {
        wh_index_range range;
        WH_TRY(wh_range_of(call->place, points, NULL, &range));
        *bounds = range.least < 0 ? *bounds : range;
        if ((*failed = range.least < -r.sizes[0] || range.most >= r.sizes[0]))
            return WH_OK;
    } else {
        WH_TRY(wh_begin_check(WH_KERNEL_ravel, call, &check));
    }
    WH_TRY(WH_RUN(call->place, WH_VARIANT(ravel, WH_AUTO, 1), r.count,
                  WH_BUFFERS(2, call->out[0], check.flag, points), r));
    return wh_end_check(&check, failed);
}

wh_status wh_accel_ravel(const wh_call *call)
{
    wh_tensor *out = call->out[0];
    wh_index_range bounds;
    bool failed = false;
    if (wh_elements(out) == 0)
        return WH_OK;
    WH_TRY(ravel(call, &bounds, &failed));
    if (!failed) {
        wh_buffer_facts *facts = wh_facts_on(call->place, out);
        if (facts) {
            facts->is_bounded = true;
            facts->bounds = bounds;
        }
        return facts ? WH_OK : wh_failure();
    }
    /* The CPU's kernel finds the bad index, for the message. */
    const wh_device *cpu = wh_cpu_device();
    WH_TRY(!cpu || wh_fetch(call->in[1]) || wh_fetch(out) ? wh_failure()
                                                          : cpu->kernels[WH_KERNEL_ravel](call));
    return wh_fail(WH_ERR_INDEX, "index was out of range, and changed while it was read");
}
