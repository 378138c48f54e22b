/* Two orders are tried: by patches grown breadth first, which suits meshes, and by communities,
 * which suits graphs. A simulated cache judges them. */
#include "pattern/tour.h"

#include "base/alloc.h"
#include "base/parallel.h"

enum {
    CACHED_BYTES = 8 << 20,
    CACHED_ROWS = 2048,
    LINE = 64,
    SEARCH_LINES = 32, /* the search takes as long as one thread's reading so many for each entry */
    MOST_THREADS = 8,  /* more do not read memory faster */
    PATCH = 1024,
    SWEEPS = 6,
    AHEAD = WH_CSR_PADDING / 2,
    WINDOW = 256,
    LENGTHS = 64
};

typedef struct {
    const int64_t *starts;
    const int32_t *cols;
    int32_t nodes;
    int32_t *marks; /* a word for each node, for any one step to use */
} graph;

static int32_t *cleared_marks(const graph *g)
{
    return memset(g->marks, 0, (size_t)g->nodes * sizeof *g->marks);
}

/* Row visits[i]. It fetches later rows among the first `count`. */
static inline int64_t visit(const graph *g, const int32_t *visits, int64_t i, int64_t count)
{
    __builtin_prefetch(g->starts + visits[wh_min64(i + AHEAD + AHEAD, count - 1)]);
    const int32_t *later = g->cols + g->starts[visits[wh_min64(i + AHEAD, count - 1)]];
    __builtin_prefetch(later);
    __builtin_prefetch((const char *)later + LINE);
    return visits[i];
}

/* The misses of a first-in, first-out cache of columns. A NULL `visits` is the stored order. */
static int64_t count_misses(const graph *g, const int32_t *visits)
{
    uint32_t *loaded = (uint32_t *)cleared_marks(g);
    uint32_t clock = CACHED_ROWS;
    for (int32_t i = 0; i < g->nodes; i++) {
        int64_t row = visits ? visit(g, visits, i, g->nodes) : i;
        for (int64_t k = g->starts[row], end = g->starts[row + 1]; k < end; k++) {
            uint32_t age = clock - loaded[g->cols[k]];
            uint32_t missed = age >= CACHED_ROWS;
            loaded[g->cols[k]] += age & -missed;
            clock += missed;
        }
    }
    return clock - CACHED_ROWS;
}

/* Grows patches breadth first, each from a node at the rim of an earlier one. Plain breadth-first
 * order would do for a plane, but the levels of a solid mesh outgrow the cache. Both lists need
 * room for one more than the nodes. */
static void list_patches(const graph *g, int32_t *visits, int32_t *rim)
{
    enum { UNSEEN, ON_RIM, LISTED };
    int32_t *state = cleared_marks(g);
    int64_t count = 0;
    int64_t full = 0;
    for (int64_t next = 0, root = 0, first = 0, last = 0; count < g->nodes; next++) {
        if (next == count) {
            while (first < last && state[rim[first]] == LISTED)
                first++;
            while (state[root] == LISTED)
                root++;
            full = count + PATCH;
            state[visits[count++] = first < last ? rim[first] : (int32_t)root] = LISTED;
        }
        const int64_t row = visit(g, visits, next, count);
        for (int64_t k = g->starts[row], end = g->starts[row + 1]; k < end; k++) {
            const int32_t node = visits[count] = rim[last] = g->cols[k];
            const int32_t was = state[node];
            const int32_t now = count < full || was == LISTED ? LISTED : ON_RIM;
            count += now == LISTED && was != LISTED;
            last += now == ON_RIM && was == UNSEEN;
            state[node] = now;
        }
    }
}

/* Its entries, and those of the present node that lead into it. */
typedef struct {
    int32_t size, links;
} community;

/* Moves `node` to the neighbouring community that raises the modularity most, and is true if that
 * is a new one. */
static bool move_node(const graph *g, int32_t node, int32_t *labels, community *all)
{
    const int32_t *cols = g->cols + g->starts[node];
    const int64_t degree = g->starts[node + 1] - g->starts[node];
    const int64_t entries = g->starts[g->nodes];
    for (int64_t k = 0; k < degree; k++) {
        __builtin_prefetch(labels + cols[k + AHEAD + AHEAD]);
        __builtin_prefetch(all + labels[cols[k + AHEAD]]);
        all[labels[cols[k]]].links += cols[k] != node;
    }
    const int32_t old = labels[node];
    int32_t best = old;
    all[old].size -= (int32_t)degree;
    int64_t most = all[old].links * entries - degree * all[old].size;
    for (int64_t k = 0; k < degree; k++) {
        const int32_t label = labels[cols[k]];
        const int64_t gain = all[label].links * entries - degree * all[label].size;
        best ^= (best ^ label) & -(gain > most);
        most = wh_max64(gain, most);
    }
    for (int64_t k = 0; k < degree; k++)
        all[labels[cols[k]]].links = 0;
    all[labels[node] = best].size += (int32_t)degree;
    return best != old;
}

/* The first phase of the Louvain method (Blondel and others, 2008). */
static void find_communities(const graph *g, int32_t *labels, community *all)
{
    for (int32_t node = 0; node < g->nodes; node++) {
        labels[node] = node;
        all[node] = (community){(int32_t)(g->starts[node + 1] - g->starts[node]), 0};
    }
    for (int32_t sweep = 0, moves = g->nodes; sweep < SWEEPS && moves > g->nodes / 8; sweep++) {
        moves = 0;
        for (int32_t node = 0; node < g->nodes; node++)
            moves += move_node(g, node, labels, all);
    }
}

/* Regroups `visits` by label, the groups in the order of their first members. */
static void group_visits(const graph *g, const int32_t *visits, const int32_t *labels,
                         int32_t *grouped)
{
    int32_t *cursors = cleared_marks(g); /* minus a group's size, until it is placed */
    for (int32_t node = 0; node < g->nodes; node++)
        cursors[labels[node]]--;
    for (int32_t i = 0, end = 0; i < g->nodes; i++) {
        int32_t *cursor = &cursors[labels[visits[i]]];
        if (*cursor < 0) {
            int32_t size = -*cursor;
            *cursor = end;
            end += size;
        }
        grouped[(*cursor)++] = visits[i];
    }
}

/* The better order, in `work`, which has five arrays of one more than the nodes; or NULL. */
static const int32_t *search(const wh_csr *r, int32_t *work)
{
    const int64_t step = r->count + 1;
    const graph g = {r->starts, r->cols, (int32_t)r->count, work};
    int32_t *by_patch = work + step;
    int32_t *labels = work + 2 * step;
    int32_t *by_community = work + 3 * step;

    /* Any order misses each column once, and a miss in ten entries costs little. */
    const int64_t few = r->count + r->starts[r->count] / 10;
    const int64_t stored = count_misses(&g, NULL);
    if (stored <= few)
        return NULL;
    list_patches(&g, by_patch, labels);
    const int32_t *best = by_patch;
    int64_t least = count_misses(&g, best);
    if (least > few) {
        find_communities(&g, labels, (community *)by_community);
        group_visits(&g, by_patch, labels, by_community);
        int64_t misses = count_misses(&g, by_community);
        best = misses < least ? by_community : best;
        least = wh_min64(misses, least);
    }
    /* A row that is visited out of turn misses its values. */
    return least + r->count < stored - stored / 4 ? best : NULL;
}

static int64_t length_class(const wh_csr *r, int64_t row)
{
    return wh_min64(r->starts[row + 1] - r->starts[row], LENGTHS - 1);
}

/* Sorts each window of visits by length, so that the processor foresees where the rows end. */
static void list_targets(const wh_csr *r, const int32_t *visits, int32_t *targets)
{
    for (int64_t first = 0; first < r->count; first += WINDOW) {
        const int64_t end = wh_min64(first + WINDOW, r->count);
        int64_t cursors[LENGTHS + 1] = {first};
        for (int64_t i = first; i < end; i++)
            cursors[length_class(r, visits[i]) + 1]++;
        for (int length = 1; length < LENGTHS; length++)
            cursors[length] += cursors[length - 1];
        for (int64_t i = first; i < end; i++)
            targets[cursors[length_class(r, visits[i])]++] = visits[i];
    }
}

static void copy_rows(void *args, int64_t begin, int64_t end)
{
    const wh_csr *r = ((const wh_csr **)args)[0];
    const wh_csr *tour = ((const wh_csr **)args)[1];
    const graph g = {.starts = r->starts, .cols = r->cols};
    for (int64_t i = begin; i < end; i++)
        for (int64_t k = tour->starts[i], from = r->starts[visit(&g, tour->targets, i, end)];
             k < tour->starts[i + 1]; k++, from++) {
            ((int32_t *)tour->cols)[k] = ((const int32_t *)r->cols)[from];
            ((int32_t *)tour->order)[k] = r->order ? ((int32_t *)r->order)[from] : (int32_t)from;
        }
}

static wh_csr *rearranged(const wh_csr *r, const int32_t *visits)
{
    const int64_t nnz = r->starts[r->count];
    wh_csr *tour = wh_csr_new(r->count);
    if (!tour || wh_csr_reserve(tour, nnz, r->count) ||
        !(tour->targets = wh_alloc(r->count, sizeof *tour->targets)) ||
        !(tour->order_map = wh_tensor_new(WH_INT32, 1, &nnz))) {
        wh_object_release(tour);
        return NULL;
    }
    tour->order = wh_data(tour->order_map);
    tour->scattered = true;
    list_targets(r, visits, tour->targets);
    for (int64_t i = 0; i < r->count; i++) {
        const int64_t *row = r->starts + tour->targets[i];
        tour->starts[i + 1] = tour->starts[i] + row[1] - row[0];
    }
    wh_parallel_for(r->count, wh_grain(nnz / r->count + 1), copy_rows, (const wh_csr *[]){r, tour});
    return tour;
}

/* Counts a product's work, and is true for the one call that is to search. */
static bool is_due(wh_pattern *p, int64_t row_bytes)
{
    int64_t lines = atomic_fetch_add(&p->lines_read, wh_ceil_div(row_bytes, LINE));
    return lines >= SEARCH_LINES * wh_min64(wh_running_threads(), MOST_THREADS) &&
           !atomic_exchange(&p->searched, true);
}

static void try_again_later(wh_pattern *p)
{
    p->lines_read = 0;
    p->searched = false;
}

const wh_csr *wh_pattern_tour(wh_pattern *p, bool transposed, int64_t row_bytes)
{
    const wh_csr *r = wh_pattern_csr(p, transposed);
    if (!r || r->count <= 2 * (int64_t)CACHED_ROWS ||
        row_bytes <= wh_max64(LINE, CACHED_BYTES / r->count) || !r->scattered || r->wide ||
        r->count >= INT32_MAX || p->shape[p->rank - 2] != p->shape[p->rank - 1])
        return r;
    void *present = p->tours[transposed];
    if (present)
        return present;

    /* An order that is good for the rows is good for the columns. */
    const wh_csr *other = p->tours[!transposed];
    int32_t *work = NULL;
    if (!other && is_due(p, row_bytes) && !(work = wh_alloc(r->count + 1, 5 * sizeof *work)))
        try_again_later(p);
    const int32_t *visits = other ? other->targets : work ? search(r, work) : NULL;
    wh_csr *tour = visits ? rearranged(r, visits) : NULL;
    if (visits && !tour)
        try_again_later(p);
    wh_free(work);
    if (tour && !atomic_compare_exchange_strong(&p->tours[transposed], &present, tour)) {
        wh_object_release(tour);
        return present;
    }
    return tour ? tour : r;
}
