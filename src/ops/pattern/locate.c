/* Reading a few entries of a sparse tensor at their own cost. The values move by gathers, whose
 * gradients are added in place. */
#include "engine/program.h"
#include "ops/pattern/steps.h"
#include "pattern/pick.h"

static wh_status infer_locate(wh_call *call)
{
    WH_TRY(wh_need_coalesced(call->in[0]));
    if (!wh_may_be_same_shape(call->in[0], call->in[1]))
        return wh_fail(WH_ERR_VALUE, "points in shape %s cannot be found in shape %s",
                       WH_SHAPE(call->in[1]), WH_SHAPE(call->in[0]));
    for (int i = 0; i < 2; i++)
        wh_tensor_set_shape(call->out[i], WH_INT64, 1, (int64_t[]){WH_UNKNOWN});
    return WH_OK;
}

wh_status wh_locate_into(wh_pattern *p, const wh_pattern *points, wh_tensor *in_p,
                         wh_tensor *in_points)
{
    wh_tensor *maps[2];
    WH_TRY(wh_pattern_locate(p, points, maps));
    wh_tensor_share(in_p, maps[0]);
    wh_tensor_share(in_points, maps[1]);
    wh_release(maps[0]);
    wh_release(maps[1]);
    return WH_OK;
}

static wh_status run_locate(const wh_call *call)
{
    return wh_locate_into(call->in[0]->pattern, call->in[1]->pattern, call->out[0], call->out[1]);
}

/* Saved: `pattern_locate` | coalesced P, Q | | for each entry of Q whose position P stores, that
 * entry of P; and its own number */
WH_PRIMITIVE(pattern_locate, .inputs = 2, .extra_outputs = 1, .patterns = WH_ALL,
             .compressed = true, .unshared = true, .infer = infer_locate, .host = run_locate);

static wh_status infer_terms(wh_call *call)
{
    for (int i = 0; i < 3; i++)
        wh_tensor_set_shape(call->out[i], WH_INT64, 1, call->in[1]->shape);
    return WH_OK;
}

/* The first duplicate at `position` or after it. */
static int64_t first_duplicate(const wh_tensor *positions, int64_t position)
{
    int64_t low = 0;
    for (int64_t high = positions->shape[0]; low < high;) {
        int64_t middle = (low + high) / 2;
        if (wh_index_at(wh_data(positions), positions->dtype == WH_INT64, middle) < position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static wh_status run_terms(const wh_call *call)
{
    const wh_duplicates *repeats = wh_pattern_duplicates(call->in[0]->pattern);
    if (!repeats)
        return wh_failure();
    const wh_tensor *wanted = call->in[1];
    bool wide = repeats->first->dtype == WH_INT64;
    WH_TRY(wh_tensor_allocate(call->out[0]));
    int64_t *firsts = wh_data(call->out[0]);
    int64_t count = 0;
    for (int64_t k = 0; k < wanted->shape[0]; k++) {
        firsts[k] = wh_index_at(wh_data(wanted), wanted->dtype == WH_INT64, k);
        count += first_duplicate(repeats->positions, firsts[k] + 1) -
                 first_duplicate(repeats->positions, firsts[k]);
    }
    for (int i = 1; i < 3; i++) {
        call->out[i]->shape[0] = count;
        WH_TRY(wh_tensor_allocate(call->out[i]));
    }
    int64_t *later = wh_data(call->out[1]);
    int64_t *slots = wh_data(call->out[2]);
    for (int64_t k = 0, at = 0; k < wanted->shape[0]; k++) {
        for (int64_t i = first_duplicate(repeats->positions, firsts[k]);
             i < repeats->later->shape[0] &&
             wh_index_at(wh_data(repeats->positions), wide, i) == firsts[k];
             i++, at++) {
            later[at] = wh_index_at(wh_data(repeats->later), wide, i);
            slots[at] = k;
        }
        firsts[k] = wh_index_at(wh_data(repeats->first), wide, firsts[k]);
    }
    return WH_OK;
}

/* For some entries of a pattern's coalesced form: the first old entry of each, the duplicates, and
 * which of the wanted entries each of those adds to. */
WH_PRIVATE_PRIMITIVE(terms, .inputs = 2, .extra_outputs = 2, .patterns = WH_0, .compressed = true,
                     .infer = infer_terms, .host = run_terms);

wh_tensor *wh_coalesced_values(wh_tensor *x, wh_tensor *entries)
{
    enum { FEW = 32 };
    if (wh_is_coalesced(x) || wh_current_program() || entries->shape[0] > wh_nnz(x) / FEW)
        return wh_take(wh_values_of(wh_coalesced(x)), entries, WH_ROWS);
    wh_tensor *maps[3];
    if (wh_apply_all(WH_OP(terms, WH_IN(x->structure, entries), WH_NO_ATTR), maps))
        return NULL;
    wh_tensor *firsts = wh_take(x->values, maps[0], WH_ROWS);
    return maps[1]->shape[0] == 0
               ? firsts
               : wh_put(firsts, maps[2], wh_take(x->values, maps[1], WH_ROWS), WH_ROWS, WH_SUM);
}

wh_tensor *wh_elements_at(wh_tensor *x, wh_tensor *points, wh_tensor *like)
{
    wh_tensor *maps[2];
    if (!x || !points || !like)
        return NULL;
    if (x->structure->rank < x->rank)
        return wh_reshape_like(wh_values_at(x, points), like, 0);
    if (wh_apply_all(WH_OP(pattern_locate, WH_IN(wh_coalesced_pattern(x->structure, NULL), points),
                           WH_NO_ATTR),
                     maps))
        return NULL;
    wh_tensor *found = wh_coalesced_values(x, maps[0]);
    if (!wh_current_program() && maps[0]->shape[0] == points->nnz)
        return wh_reshape_like(found, like, 0);
    wh_tensor *zeros = wh_zero_rows(found, wh_axes_size(like, WH_AXIS(like->rank) - 1));
    return wh_reshape_like(wh_put(zeros, maps[1], found, WH_ROWS, WH_REPLACE), like, 0);
}
