#include "accel/index_plan.h"

#include "accel/hash.h"

enum { SURVEY_GROUPS = 512, SURVEY_SHARE = 4 * WH_GROUP, KEPT_VIEWS = 8 };

static void forget_order(wh_index_plan *plan)
{
    wh_tensor **held[] = {&plan->keys, &plan->order, &plan->starts, &plan->last, &plan->named};
    for (int i = 0; i < WH_COUNT(held); i++) {
        wh_release(*held[i]);
        *held[i] = NULL;
    }
}

static void finish_plan(void *self)
{
    forget_order(self);
    wh_object_release(((wh_index_plan *)self)->next);
}

static wh_status survey(const wh_device *device, const wh_tensor *index, const int64_t *ignored,
                        wh_index_range *range)
{
    const int64_t count = wh_elements(index);
    const int64_t groups = wh_min64(SURVEY_GROUPS, wh_ceil_div(count, SURVEY_SHARE));
    wh_survey_arguments s = {count, groups * WH_GROUP, ignored ? *ignored : 0,
                             index->dtype == WH_INT64, ignored != NULL};
    wh_tensor *found = wh_scratch_on(device, WH_INT64, 3 * groups);
    int64_t maxima[SURVEY_GROUPS][3];
    WH_TRY(found ? WH_RUN(device, WH_VARIANT(survey, WH_AUTO, 1), s.stride,
                          WH_BUFFERS(1, found, index), s)
                 : wh_failure());
    WH_TRY(wh_read_back(found, maxima));
    *range = (wh_index_range){INT64_MAX, INT64_MIN, WH_INCREASING};
    for (int g = 0; g < groups; g++) {
        range->least = wh_min64(range->least, ~maxima[g][0]);
        range->most = wh_max64(range->most, maxima[g][1]);
        range->disorder = wh_max64(range->disorder, maxima[g][2]);
    }
    if (range->least < 0 && range->most >= 0)
        range->disorder = WH_UNSORTED;
    return WH_OK;
}

wh_status wh_range_of(const wh_device *device, const wh_tensor *index, const int64_t *ignored,
                      wh_index_range *range)
{
    if (wh_is_immediate(index) && wh_elements(index) == 1) {
        const int64_t value = wh_first_int(index);
        const bool counts = !ignored || value != *ignored;
        *range =
            (wh_index_range){counts ? value : INT64_MAX, counts ? value : INT64_MIN, WH_INCREASING};
        return WH_OK;
    }
    wh_bits name = wh_hashed((wh_bits){3, 4}, ignored, ignored ? sizeof *ignored : 0);
    WH_TRY(wh_name_tensor(device, index, &name));
    if (wh_recall_range(name, range))
        return WH_OK;
    WH_TRY(survey(device, index, ignored, range));
    wh_remember_range(name, *range);
    return WH_OK;
}

static wh_index_plan *find_plan(const wh_buffer_facts *facts, const wh_tensor *index)
{
    int passed = 0;
    for (wh_index_plan *plan = facts->plans; plan; plan = plan->next) {
        if (plan->offset == index->offset && plan->count == wh_elements(index))
            return plan;
        if (++passed == KEPT_VIEWS) {
            wh_object_release(plan->next);
            plan->next = NULL;
        }
    }
    return NULL;
}

static wh_index_plan *plan_of(const wh_device *device, const wh_tensor *index)
{
    wh_buffer_facts *facts = wh_facts_on(device, index);
    wh_index_plan *plan = facts ? find_plan(facts, index) : NULL;
    if (plan || !facts)
        return plan;
    wh_index_range range = facts->bounds;
    /* The read of the range may let other threads in. */
    if (!facts->is_bounded &&
        (wh_range_of(device, index, NULL, &range) || !(facts = wh_facts_on(device, index))))
        return NULL;
    if (!(plan = wh_object_new(sizeof *plan, finish_plan)))
        return NULL;
    plan->offset = index->offset;
    plan->count = wh_elements(index);
    plan->range = range;
    plan->next = facts->plans;
    return facts->plans = plan;
}

wh_status wh_begin_indexing(const wh_call *call, wh_indexing *ix)
{
    const wh_tensor *x = call->in[0];
    const wh_tensor *index = call->in[1];
    int64_t axis = call->attr[WH_ATTR_AXIS];
    bool along = call->attr[WH_ATTR_ALONG];
    int64_t size = x->shape[axis];
    int64_t inner = wh_extent(x, axis + 1, x->rank);
    int64_t count = along ? index->shape[axis] : wh_elements(index);
    int64_t outer = wh_extent(x, 0, axis);
    int64_t total = outer * count * inner;
    wh_addresses at = {wh_divisor_of(inner),
                       wh_divisor_of(count),
                       total,
                       size,
                       call->attr[WH_ATTR_WRAP] ? size : 0,
                       index->dtype == WH_INT64,
                       along};
    *ix = (wh_indexing){call->place, index, NULL, at, at, outer, along ? wh_elements(x) : size};
    if (!along) {
        ix->keyed.inner = wh_divisor_of(1);
        ix->keyed.total = count;
    }
    if (wh_elements(index) == 0)
        return WH_OK;
    wh_index_plan *plan = ix->plan = plan_of(call->place, index);
    if (!plan)
        return wh_failure();
    if (plan->range.least < -at.wrap || plan->range.most >= size)
        return wh_fail_index(plan->range.most >= size ? plan->range.most : plan->range.least, axis,
                             size);
    return WH_OK;
}

bool wh_is_distinct(const wh_indexing *ix)
{
    return ix->at.count.size == 1 || ix->plan->range.disorder == WH_INCREASING;
}

static void use_addresses(const wh_indexing *ix)
{
    if (memcmp(&ix->plan->sorted_for, &ix->keyed, sizeof ix->keyed) != 0)
        forget_order(ix->plan);
    ix->plan->sorted_for = ix->keyed;
}

wh_status wh_plan_keys(const wh_indexing *ix)
{
    use_addresses(ix);
    if (ix->plan->keys)
        return WH_OK;
    int64_t count = ix->keyed.total;
    wh_tensor *keys = wh_scratch_on(ix->device, WH_INT64, count);
    wh_tensor *order = NULL;
    WH_TRY(keys ? WH_RUN(ix->device, WH_VARIANT(addresses, WH_AUTO, 1), count,
                         WH_BUFFERS(1, keys, ix->index), ix->keyed)
                : wh_failure());
    bool rows_sorted = ix->plan->range.disorder != WH_UNSORTED || ix->keyed.count.size == 1;
    if (!rows_sorted || ix->keyed.inner.size > 1)
        WH_TRY(wh_sort_index(ix->device, ix->slices, &keys, &order));
    ix->plan->keys = wh_retain(keys);
    ix->plan->order = wh_retain(order);
    return WH_OK;
}

static wh_status plan_runs(const wh_indexing *ix, wh_tensor **field, int64_t size)
{
    WH_TRY(wh_plan_keys(ix));
    if (*field)
        return WH_OK;
    const wh_index_plan *plan = ix->plan;
    wh_runs_arguments r = {plan->count, size, plan->order != NULL, 0};
    wh_tensor *out =
        wh_scratch_on(ix->device, size < 0 ? WH_BOOL : WH_INT64, size < 0 ? plan->count : size + 1);
    WH_TRY(out ? WH_RUN(ix->device, WH_VARIANT(runs, WH_AUTO, 1), out->shape[0],
                        WH_BUFFERS(1, out, plan->keys, plan->order), r)
               : wh_failure());
    *field = wh_retain(out);
    return WH_OK;
}

wh_status wh_plan_starts(const wh_indexing *ix)
{
    return plan_runs(ix, &ix->plan->starts, ix->slices);
}

wh_status wh_plan_last(const wh_indexing *ix)
{
    return plan_runs(ix, &ix->plan->last, -1);
}

wh_status wh_plan_named(const wh_indexing *ix)
{
    use_addresses(ix);
    if (ix->plan->named)
        return WH_OK;
    wh_tensor *named = wh_scratch_on(ix->device, WH_BOOL, ix->slices);
    wh_move_arguments m = {.at = ix->keyed, .value = {1, 0}, .writes = true, .uniform = true};
    WH_TRY(named ? wh_copy_on(ix->device, named, WH_AROUND(WH_BOOL, &(char){0})) : wh_failure());
    WH_TRY(WH_RUN(ix->device, WH_VARIANT(move, WH_AUTO, 1), wh_streaming_threads(m.at.total),
                  WH_BUFFERS(1, named, NULL, ix->index, NULL), m));
    ix->plan->named = wh_retain(named);
    return WH_OK;
}
