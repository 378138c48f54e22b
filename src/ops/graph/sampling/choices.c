/* Edges are drawn from the whole row, and refused if they are taken or excluded, which costs what
 * is drawn. If too many are refused, the rest come from a list of the edges that are left. Each way
 * draws the next edge in proportion to its weight among those, so the mixture does too. */
#include "ops/graph/sampling/choices.h"

#include "base/alloc.h"
#include "ops/ops.h"

#include <math.h>
#include <stdlib.h>

typedef struct wh_candidate {
    double key;
    int32_t place;
} candidate;

static void finish_weights(void *self)
{
    wh_free(((wh_edge_weights *)self)->weights);
}

static wh_status fill_weights(wh_edge_weights *w, const wh_csr *graph, const wh_tensor *given)
{
    const void *data = wh_data(given);
    for (int64_t row = 0; row < graph->count; row++) {
        double most = 0;
        for (int64_t k = graph->starts[row]; k < graph->starts[row + 1]; k++) {
            const int64_t edge = graph->order ? ((const int32_t *)graph->order)[k] : k;
            const int64_t at = edge * given->strides[0];
            w->weights[k] =
                given->dtype == WH_FLOAT32 ? ((const float *)data)[at] : ((const double *)data)[at];
            if (!(w->weights[k] >= 0) || isinf(w->weights[k]))
                return wh_fail(WH_ERR_VALUE,
                               "weights must be finite and not negative, but edge %" PRId64
                               " has %g",
                               edge, w->weights[k]);
            most = fmax(most, w->weights[k]);
        }
        double sum = 0;
        for (int64_t k = graph->starts[row]; k < graph->starts[row + 1]; k++) {
            w->weights[k] = w->weights[k] > 0 ? fmax(w->weights[k] / most, 0x1p-1000) : 0;
            w->sums[k] = sum += w->weights[k];
        }
    }
    return WH_OK;
}

wh_edge_weights *wh_take_edge_weights(wh_pattern *p, wh_tensor *weights)
{
    static const char kind = 0;
    struct wh_fact_key key = {.kind = &kind, .numbers = {(int64_t)p->serial}};
    if (wh_need_dense(weights, "weights") || wh_need_data(weights, "weights"))
        return NULL;
    if (weights->dtype != WH_FLOAT32 && weights->dtype != WH_FLOAT64)
        return wh_fail_null(WH_ERR_TYPE, "weights must be float32 or float64, not %s",
                            wh_dtype_name(weights->dtype));
    if (weights->rank != 1 || weights->shape[0] != p->nnz)
        return wh_fail_null(WH_ERR_VALUE, "weights must have shape [%" PRId64 "], not %s", p->nnz,
                            WH_SHAPE(weights));
    const wh_csr *graph = wh_pattern_csr(p, false);
    if (!graph || wh_fetch(weights) || wh_content_of(weights, &key.contents[0]))
        return NULL;
    wh_edge_weights *w = wh_take_fact(weights, &key);
    if (w || !(w = wh_object_new(sizeof *w, finish_weights)))
        return w;
    w->fact.key = key;
    if ((w->weights = wh_alloc(p->nnz, 2 * sizeof(double)))) {
        w->sums = w->weights + p->nnz;
        if (fill_weights(w, graph, weights) == WH_OK)
            return w;
    }
    wh_object_release(w);
    return NULL;
}

/* The first of `count` rising sums, `step` bytes apart, above a random fraction of the last. */
static int64_t draw_by_sums(wh_draws *draws, const void *sums, size_t step, int64_t count)
{
#define SUM(i) (*(const double *)((const char *)sums + (size_t)(i)*step))
    const double point = wh_draw_fraction(draws) * SUM(count - 1);
    int64_t at = 0;
    for (int64_t span = count; span > 1; span -= span / 2)
        at += SUM(at + span / 2 - 1) <= point ? span / 2 : 0;
    return at;
#undef SUM
}

static double weight_at(const wh_chooser *c, int64_t node, int64_t place)
{
    const int32_t *sources = c->graph->cols;
    if (c->excluded.slots && *wh_slot_in_set(&c->excluded, wh_pair(sources[place], node)) >= 0)
        return 0;
    return c->weights ? c->weights->weights[place] : 1;
}

static int by_key(const void *a, const void *b)
{
    const candidate *x = a;
    const candidate *y = b;
    return x->key != y->key ? (x->key > y->key) - (x->key < y->key) : x->place - y->place;
}

/* Chooses from a list whose keys are weights. */
static void choose_listed(const wh_chooser *c, wh_draws *draws, int64_t listed, int64_t count,
                          int32_t *chosen)
{
    candidate *list = c->candidates;
    if (c->replace && listed > 0) {
        for (int64_t i = 1; i < listed; i++)
            list[i].key += list[i - 1].key;
        for (int64_t i = 0; i < count; i++)
            chosen[i] = list[draw_by_sums(draws, &list->key, sizeof *list, listed)].place;
        return;
    }
    if (c->weights && listed > count) { /* the first of exponential clocks win */
        for (int64_t i = 0; i < listed; i++)
            list[i].key = -log(wh_draw_fraction(draws)) / list[i].key;
        qsort(list, (size_t)listed, sizeof *list, by_key);
    }
    for (int64_t i = 0; i < count; i++) {
        const int64_t at =
            i + (!c->weights && listed > count ? wh_draw_below(draws, listed - i) : 0);
        chosen[i] = i < listed ? list[at].place : -1;
        if (at != i)
            list[at] = list[i];
    }
}

wh_status wh_choose_edges(wh_chooser *c, wh_draws draws, int64_t node, int64_t count,
                          int32_t *chosen)
{
    const int64_t first = c->graph->starts[node];
    const int64_t degree = c->graph->starts[node + 1] - first;
    const int64_t tries = c->replace || degree > count + count / 2 ? 4 * count + 8 : 0;
    const int64_t room = tries && !c->replace ? count : 0;
    if (wh_reserve(&c->slots, &c->slot_capacity, wh_hash_slots(room), sizeof *c->slots) ||
        !c->slots)
        return WH_ERR_MEMORY;
    const wh_hash_table taken = wh_hash_table_in(c->slots, room);
    int64_t done = 0;
    for (int64_t i = 0; i < tries && done < count; i++) {
        const int64_t place = first + (c->weights ? draw_by_sums(&draws, c->weights->sums + first,
                                                                 sizeof(double), degree)
                                                  : wh_draw_below(&draws, degree));
        int64_t *slot = wh_slot_in_set(&taken, place);
        if (*slot < 0 && weight_at(c, node, place) > 0) {
            *slot = c->replace ? -1 : place;
            chosen[done++] = (int32_t)place;
        }
    }
    if (done == count)
        return WH_OK;
    WH_TRY(wh_reserve(&c->candidates, &c->candidate_capacity, degree, sizeof(candidate)));
    int64_t listed = 0;
    for (int64_t place = first; place < first + degree; place++) {
        const double weight = weight_at(c, node, place);
        if (weight > 0 && *wh_slot_in_set(&taken, place) < 0)
            c->candidates[listed++] = (candidate){weight, (int32_t)place};
    }
    choose_listed(c, &draws, listed, count - done, chosen + done);
    return WH_OK;
}
