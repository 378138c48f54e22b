/* Random walks, uniform or as in node2vec (Grover and Leskovec, 2016). */
#include "base/parallel.h"
#include "engine/launch.h"
#include "ops/graph/sampling/sampling.h"
#include "ops/ops.h"

#include <math.h>

/* So many walks take each step together, and their cache misses overlap. */
enum { ABREAST = 64 };

typedef struct {
    const wh_csr *out;
    const wh_csr *sorted;   /* NULL if the walks are uniform */
    double back, near, far; /* the weights, of which the largest is 1 */
    uint64_t key;
    int64_t length;
    const int64_t *starts;
    int64_t *nodes;
} walks;

static double weight_of(const walks *w, int64_t previous, int64_t next)
{
    if (next == previous)
        return w->back;
    return wh_has_entry(w->sorted, previous, next) ? w->near : w->far;
}

/* Most bounds lie above or below both weights, and spare the search. */
static bool outweighs(const walks *w, int64_t previous, int64_t next, double bound)
{
    if (next != previous && (bound < w->near) == (bound < w->far))
        return bound < w->near;
    return bound < weight_of(w, previous, next);
}

/* By rejection, until that has cost as much as summing the weights will. */
static int64_t biased_step(const walks *w, wh_draws *draws, int64_t previous, int64_t node)
{
    const int32_t *targets = (const int32_t *)w->out->cols + w->out->starts[node];
    const int64_t degree = w->out->starts[node + 1] - w->out->starts[node];
    for (int64_t i = 0; i < degree; i++) {
        const int64_t next = targets[wh_draw_below(draws, degree)];
        if (outweighs(w, previous, next, wh_draw_fraction(draws)))
            return next;
    }
    double rest = 0;
    for (int64_t i = 0; i < degree; i++)
        rest += weight_of(w, previous, targets[i]);
    rest *= wh_draw_fraction(draws);
    for (int64_t i = 0; i < degree; i++)
        if ((rest -= weight_of(w, previous, targets[i])) < 0 || i == degree - 1)
            return targets[i];
    return node;
}

static void walk_abreast(const walks *w, int64_t first, int64_t count)
{
    const int64_t *starts = w->out->starts;
    const int32_t *targets = w->out->cols;
    const int64_t width = w->length + 1;
    int64_t *nodes = w->nodes + first * width;
    wh_draws draws[ABREAST];
    int64_t places[ABREAST];
    for (int64_t i = 0; i < count; i++) {
        draws[i] = wh_draws_of(w->key, (uint64_t)(first + i));
        nodes[i * width] = w->starts[first + i];
    }
    for (int64_t step = 0; step < w->length; step++, nodes++) {
        if (w->sorted && step > 0) {
            for (int64_t i = 0; i < count; i++)
                nodes[i * width + 1] =
                    biased_step(w, &draws[i], nodes[i * width - 1], nodes[i * width]);
            continue;
        }
        for (int64_t i = 0; i < count; i++) {
            const int64_t *span = starts + nodes[i * width];
            places[i] =
                span[1] > span[0] ? span[0] + wh_draw_below(&draws[i], span[1] - span[0]) : -1;
            __builtin_prefetch(targets + wh_max64(places[i], 0));
        }
        for (int64_t i = 0; i < count; i++)
            nodes[i * width + 1] = places[i] < 0 ? nodes[i * width] : targets[places[i]];
    }
}

static void walk(void *args, int64_t begin, int64_t end)
{
    for (int64_t first = begin; first < end; first += ABREAST)
        walk_abreast(args, first, wh_min64(ABREAST, end - first));
}

static wh_tensor *random_walk(wh_tensor *adjacency, wh_tensor *starts, int64_t length, double p,
                              double q)
{
    if (length < 0 || length == INT64_MAX)
        return wh_fail_null(WH_ERR_VALUE, "length must be a number of steps, not %" PRId64, length);
    if (!(p > 0 && q > 0 && isfinite(p + q)))
        return wh_fail_null(WH_ERR_VALUE, "p and q must be finite and above 0, not %g and %g", p,
                            q);
    wh_pattern *graph = wh_pattern_to_sample(adjacency, true);
    const double least = fmin(1, fmin(p, q));
    walks w = {.back = least / p, .near = least, .far = least / q, .length = length};
    if (!graph || !(starts = wh_checked_numbers(starts, 1, "starts", graph->shape[0], "nodes")) ||
        !(w.out = wh_pattern_csr(graph, true)) ||
        ((p != 1 || q != 1) && !(w.sorted = wh_sorted_rows(graph, true))))
        return NULL;
    wh_tensor *result =
        wh_adopt(wh_tensor_new(WH_INT64, 2, (int64_t[]){starts->shape[0], length + 1}));
    if (!result)
        return NULL;
    w.key = wh_key_for_stream(0);
    w.starts = wh_data(starts);
    w.nodes = wh_data(result);
    void *token = wh_begin_blocking(wh_elements(result));
    wh_parallel_for(starts->shape[0], ABREAST, walk, &w);
    wh_end_blocking(token);
    result->place = adjacency->values->place;
    return result;
}

wh_tensor *wh_random_walk(wh_tensor *adjacency, wh_tensor *starts, int64_t length, double p,
                          double q)
{
    WH_OPERATION("random_walk", random_walk(adjacency, starts, length, p, q));
}
