/* The CSC form of a symmetric pattern, such as a mesh or an undirected graph, is its CSR form. Only
 * `order` is new: it pairs each entry (i, j) with its mirror image (j, i). Going down the rows
 * meets the images in each other row from left to right, so a cursor for each row finds them. */
#include "base/alloc.h"
#include "base/parallel.h"
#include "base/sort.h"
#include "pattern/pattern.h"

typedef struct {
    const wh_csr *rows;
    int64_t parts;
    uint32_t *cursors; /* for each part and row */
    uint32_t *order;
    atomic_bool asymmetric;
} mirroring;

/* The first entry of `row` that is not left of `col`. */
static inline int64_t find(const wh_csr *r, int64_t row, int64_t col)
{
    const int32_t *cols = r->cols;
    int64_t at = r->starts[row];
    int64_t span = r->starts[row + 1] - at;
    if (span == 0 || cols[at] >= col)
        return at;
    if (cols[at + span - 1] < col)
        return at + span;
    for (; span > 1; span -= span / 2)
        at += cols[at + span / 2] < col ? span / 2 : 0;
    return at + 1;
}

static bool looks_symmetric(const wh_pattern *p, const wh_csr *r)
{
    enum { SAMPLES = 16 };
    const int32_t *cols = r->cols;
    for (int64_t k = 0, buffer = 0; k < p->nnz; k += p->nnz / SAMPLES + 1) {
        int64_t row = *wh_pattern_lines(p, false, k, k + 1, &buffer);
        int64_t image = find(r, cols[k], row);
        if (image == r->starts[(int64_t)cols[k] + 1] || cols[image] != row)
            return false;
    }
    return true;
}

/* Pairs each entry (i, j) with the next unused one of row j. A row that runs out shows
 * asymmetry. */
static void pair_parts(void *args, int64_t begin, int64_t end)
{
    mirroring *m = args;
    const wh_csr *r = m->rows;
    const int64_t *starts = r->starts;
    for (int64_t part = begin, lines = r->count; part < end; part++) {
        int64_t first_row = wh_csr_split(r, part, m->parts);
        uint32_t *cursors = m->cursors + part * lines;
        for (int64_t row = 0; row < lines; row++)
            cursors[row] = (uint32_t)(first_row ? find(r, row, first_row) : starts[row]);
        int64_t count = starts[wh_csr_split(r, part + 1, m->parts)] - starts[first_row];
        const int32_t *cols = (const int32_t *)r->cols + starts[first_row];
        uint32_t *images = m->order + starts[first_row];
        WH_IN_STRIPS(count, wh_take_places, cursors, cols, images, true);
        int64_t signs = 0;
        for (int64_t row = 0; row < lines; row++)
            signs |= starts[row + 1] - cursors[row];
        if (signs < 0)
            m->asymmetric = true;
    }
}

/* The pattern is symmetric if every pairing is mutual. */
static void check_pairs(void *args, int64_t begin, int64_t end)
{
    mirroring *m = args;
    const uint32_t *order = m->order;
    uint32_t wrong = 0;
#pragma GCC unroll 4
    for (int64_t k = begin; k < end; k++)
        wrong |= order[order[k]] ^ (uint32_t)k;
    if (wrong)
        m->asymmetric = true;
}

wh_status wh_csc_if_symmetric(wh_pattern *p, wh_csr **csc)
{
    *csc = NULL;
    if (!p->coalesced || !wh_suits_csr(p->rank, p->shape, p->nnz) || p->shape[0] != p->shape[1])
        return WH_OK;
    mirroring m = {wh_pattern_csr(p, false), .parts = wh_sorting_parts(p->nnz, p->shape[0])};
    if (!m.rows)
        return wh_failure();
    if (!looks_symmetric(p, m.rows))
        return WH_OK;
    wh_csr *r = wh_csr_share(m.rows);
    m.cursors = wh_alloc(p->shape[0], (size_t)m.parts * sizeof *m.cursors);
    if (r)
        r->order_map = wh_tensor_new(WH_INT32, 1, &p->nnz);
    bool ready = r && r->order_map && m.cursors;
    if (ready) {
        m.order = r->order = wh_data(r->order_map);
        wh_parallel_for(m.parts, 1, pair_parts, &m);
        if (!m.asymmetric)
            wh_parallel_for(p->nnz, WH_GRAIN, check_pairs, &m);
    }
    wh_free(m.cursors);
    if (ready && !m.asymmetric)
        *csc = r;
    else
        wh_object_release(r);
    return ready ? WH_OK : WH_ERR_MEMORY;
}
