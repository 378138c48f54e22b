/* Messages as sparse products. A sum of neighbours' rows, plain or weighted, is an SpMM with the
 * matrix of the edges, and the gradient of the weights is an SDDMM; a maximum goes the same way.
 * That matrix's pattern is kept with the indices until either is written, and the backward pass
 * uses its transpose. */
#include "engine/facts.h"
#include "ops/geometric/message_passing.h"
#include "tensor/fused.h"

enum { FEWEST_FEATURES = 8, FEWEST_TERMS = 1 << 16 };

/* The matrix has a row for each of `rows.tensor`, and a column for each of `cols.tensor`. */
typedef struct {
    side rows, cols;
    wh_tensor *by_edge; /* the weights, or the shape of a result for each edge; NULL for neither */
    int64_t heads, width;
    bool samples; /* an SDDMM */
} product;

/* How many heads `x` has, if its features are those of `full` and then ones; otherwise 0. */
static int64_t heads_of(const wh_tensor *x, const wh_tensor *full)
{
    int d = 1;
    while (d < x->rank && x->shape[d] == full->shape[d])
        d++;
    return wh_extent(x, d, x->rank) == 1 ? wh_extent(x, 1, d) : 0;
}

static bool find_product(const wh_call *call, product *p)
{
    const side out = side_of(call, OUT);
    const side a = side_of(call, A);
    const side b = side_of(call, B);
    const int64_t op = call->attr[OP];
    if (call->attr[GATE_OP] != NO_GATE || (call->attr[HOW] != WH_SUM && op != COPY) ||
        (op != COPY && (op != WH_MESSAGE_MULTIPLY || out.by_edge + a.by_edge + b.by_edge != 1)))
        return false;
    if (op == COPY)
        *p = (product){.rows = out, .cols = a};
    else if (out.by_edge)
        *p = (product){a, b, out.tensor, .samples = true};
    else
        *p = (product){out, a.by_edge ? b : a, a.by_edge ? a.tensor : b.tensor, .samples = false};

    const wh_tensor *x = p->cols.tensor;
    const int64_t features = wh_extent(x, 1, x->rank);
    p->heads = p->by_edge ? heads_of(p->by_edge, x) : 1;
    p->width = p->heads > 0 ? features / p->heads : 0;
    return !p->rows.by_edge && !p->cols.by_edge && features >= FEWEST_FEATURES &&
           p->width > p->samples && heads_of(p->rows.tensor, x) == features;
}

bool wh_is_edge_product(const wh_call *call)
{
    product p;
    const int64_t edges = call->in[1]->shape[0];
    const wh_dtype dtype = wh_compute_dtype(call->out[0]->dtype);
    if (wh_kind_of(dtype) != WH_KIND_FLOAT || !find_product(call, &p))
        return false;
    const int64_t sizes[] = {p.rows.tensor->shape[0], p.cols.tensor->shape[0],
                             p.rows.tensor->shape[0]};
    const wh_tensor *other = p.samples ? p.rows.tensor : p.by_edge;
    return edges > FEWEST_TERMS / (p.heads * p.width) && wh_suits_csr(2, sizes, edges) &&
           wh_suits_csr(2, sizes + 1, edges) && wh_compute_dtype(p.cols.tensor->dtype) == dtype &&
           (!other || wh_compute_dtype(other->dtype) == dtype);
}

/* The pattern's entries are the edges in their order. With `swapped`, its rows are given by the
 * second index of the key. */
typedef struct {
    wh_fact fact;
    wh_pattern *pattern;
    bool swapped;
} edge_matrix;

static void finish_matrix(void *self)
{
    wh_object_release(((edge_matrix *)self)->pattern);
}

/* Copies an index to one axis of `p`, and is true if all of it is in range. */
static bool load_axis(wh_pattern *p, int axis, const wh_tensor *index)
{
    const void *from = wh_data(index);
    const bool wide = index->dtype == WH_INT64;
    const uint64_t size = (uint64_t)p->shape[axis];
    int64_t *restrict to = p->axes[axis];
    uint64_t outside = 0;
    for (int64_t k = 0, count = p->nnz; k < count; k++)
        outside |= (uint64_t)(to[k] = wh_index_at(from, wide, k)) >= size;
    return !outside;
}

/* Edges that are listed by either end need no sort. The pattern stays NULL if an index is out of
 * range. */
static wh_status build_matrix(const side *ends, edge_matrix *m)
{
    const wh_dtype dtype = wh_promote(ends[0].index->dtype, ends[1].index->dtype);
    const int64_t edges = ends[0].index->shape[0];
    const int64_t sizes[] = {ends[0].tensor->shape[0], ends[1].tensor->shape[0],
                             ends[0].tensor->shape[0]};
    wh_tensor *index[2];
    for (int i = 0; i < 2; i++) {
        index[i] = wh_as_dtype(ends[i].index, dtype);
        index[i] = index[i] && !wh_is_contiguous(index[i]) ? wh_clone(index[i]) : index[i];
        WH_TRY(index[i] ? wh_fetch(index[i]) : wh_failure());
    }
    for (int i = 0; i < 2; i++) {
        wh_csr *r = NULL;
        WH_TRY(wh_csr_from_coo(sizes + i, wh_data(index[i]), wh_data(index[1 - i]),
                               dtype == WH_INT64, edges, &r));
        if (r) {
            m->swapped = i;
            m->pattern = wh_pattern_from_csr(2, sizes + i, r, wh_csr_is_sorted(r));
            return m->pattern ? WH_OK : WH_ERR_MEMORY;
        }
    }
    wh_pattern *p = wh_pattern_new(2, sizes, edges);
    if (p && load_axis(p, 0, index[0]) && load_axis(p, 1, index[1]))
        m->pattern = wh_pattern_seal(wh_object_retain(p));
    wh_status status = p ? WH_OK : WH_ERR_MEMORY;
    wh_object_release(p);
    return status;
}

/* Sets `*structure` to the matrix of the two ends or, with `*swapped`, to its transpose. */
static wh_status find_matrix(const side *ends, wh_tensor **structure, bool *swapped)
{
    static const char kind = 0;
    struct wh_fact_key keys[2] = {{.kind = &kind}, {.kind = &kind}};
    for (int i = 0; i < 2; i++) {
        WH_TRY(wh_content_of(ends[i].index, &keys[0].contents[i]));
        keys[1].contents[1 - i] = keys[0].contents[i];
        keys[0].numbers[i] = keys[1].numbers[1 - i] = ends[i].tensor->shape[0];
    }
    edge_matrix *m = wh_take_fact(ends[1].index, &keys[1]);
    const bool reversed = m != NULL;
    m = m ? m : wh_take_fact(ends[0].index, &keys[0]);
    if (!m && !(m = wh_object_new(sizeof *m, finish_matrix)))
        return WH_ERR_MEMORY;
    m->fact.key = keys[reversed];
    wh_status status = m->pattern ? WH_OK : build_matrix(ends, m);
    wh_pattern *pattern = wh_object_retain(m->pattern);
    *swapped = m->swapped != reversed;
    if (!pattern) {
        wh_object_release(m);
        return status;
    }
    wh_keep_fact(ends[reversed].index, &m->fact);
    *structure = wh_pattern_operand(pattern);
    wh_object_release(pattern);
    return *structure ? WH_OK : WH_ERR_MEMORY;
}

static wh_status infer_rows(wh_call *call)
{
    WH_TRY(wh_infer_same(&(wh_call){.in = call->in + call->in_count - 1, .out = call->out}));
    call->out[0]->shape[0] = call->in[0]->shape[call->attr[0]];
    return WH_OK;
}

/* `spmm` with what only the CPU's kernel takes: uniform values, and a second attribute for a
 * mean. */
WH_PRIVATE_PRIMITIVE(edge_spmm, .inputs = 3, .attrs = 2, .patterns = WH_0, .uniform = WH_1,
                     .infer = infer_rows, .kernel = WH_KERNEL_spmm);

WH_PRIVATE_PRIMITIVE(extreme_rows, .inputs = 2, .attrs = 2, .patterns = WH_0, .infer = infer_rows,
                     .kernel = WH_KERNEL_extreme_rows);

static wh_status count_edges(wh_pattern *pattern, bool transposed, wh_tensor *counts)
{
    const wh_csr *r = wh_pattern_csr(pattern, transposed);
    WH_TRY(r ? wh_tensor_allocate(counts) : wh_failure());
    for (int64_t row = 0, *to = wh_data(counts); row < r->count; row++)
        to[row] = r->starts[row + 1] - r->starts[row];
    return WH_OK;
}

/* `x` in its compute dtype, as [rows, heads] or [rows, heads, width]. */
static wh_tensor *by_heads(const product *p, wh_tensor *x, int rank)
{
    return wh_reshape(wh_widen(x), rank, (int64_t[]){x->shape[0], p->heads, p->width});
}

wh_status wh_edge_product(const wh_call *call, bool mean, wh_tensor **result)
{
    product p;
    wh_tensor *structure = NULL;
    bool swapped = false;
    if (find_product(call, &p))
        WH_TRY(find_matrix((side[]){p.rows, p.cols}, &structure, &swapped));
    if (!structure)
        return WH_OK;
    const wh_tensor *like = call->out[0];
    wh_tensor *x = by_heads(&p, p.cols.tensor, 3);
    if (p.samples) {
        wh_tensor *y = by_heads(&p, p.rows.tensor, 3);
        x = WH_MAP(sddmm, structure, swapped ? x : y, swapped ? y : x);
    } else if (call->attr[HOW] != WH_SUM) {
        x = WH_APPLY(extreme_rows, WH_IN(structure, wh_flatten(x, 1, -1)),
                     WH_ATTR(swapped, call->attr[HOW] == WH_MIN));
    } else {
        wh_tensor *values =
            p.by_edge ? by_heads(&p, p.by_edge, 2)
                      : wh_broadcast(wh_as_dtype(wh_scalar(1), wh_compute_dtype(like->dtype)), 1,
                                     &structure->nnz);
        x = WH_APPLY(edge_spmm, WH_IN(structure, values, x), WH_ATTR(swapped, mean));
    }
    *result = wh_as_dtype(wh_reshape(x, like->rank, like->shape), like->dtype);
    if (!*result)
        return wh_failure();
    return mean ? count_edges(structure->pattern, swapped, call->out[1]) : WH_OK;
}
