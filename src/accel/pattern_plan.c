#include "accel/pattern_plan.h"

#include "base/alloc.h"
#include "base/sort.h"

/* Teams that run side by side should have pieces of one length, long pieces should start first, and
 * neighbouring rows should stay near each other. So short pieces are sorted within windows. */
enum { LENGTH_BITS = 11, LONG_PIECE = 64, WINDOW = 2048, LATER_LENGTH = 256, MARGIN = 1 << 12 };

typedef struct {
    int32_t begin, end, target, unused;
} piece;

typedef struct {
    piece *items;
    int64_t count, capacity;
} pieces;

static wh_status check_size(const wh_pattern *p)
{
    int64_t blocks = wh_product(p->rank - 2, p->shape);
    for (int d = p->rank - 2; d < p->rank; d++) {
        int64_t lines = wh_product(2, (int64_t[]){blocks, p->shape[d]});
        if (lines < 0 || wh_max64(lines, p->nnz) > INT32_MAX - MARGIN)
            return wh_fail(WH_ERR_UNSUPPORTED,
                           "a device multiplies sparse matrices of under 2^31 rows, columns and "
                           "entries, not shape %s with %" PRId64,
                           WH_SHAPE(p), p->nnz);
    }
    return WH_OK;
}

static wh_status append(pieces *list, piece item)
{
    WH_TRY(wh_reserve(&list->items, &list->capacity, list->count + 1, sizeof item));
    list->items[list->count++] = item;
    return WH_OK;
}

/* Adds `whole` to `list` in pieces of at most `length`, and to `later` a piece that sums them. */
static wh_status add_row(wh_row_plan *plan, pieces *list, pieces *later, piece whole,
                         int64_t length)
{
    int64_t terms = whole.end - whole.begin;
    int64_t parts = wh_ceil_div(terms, length);
    if (parts <= 1)
        return append(list, whole);
    WH_TRY(append(later, (piece){(int32_t)plan->partials, (int32_t)(plan->partials + parts),
                                 whole.target, 0}));
    for (int64_t i = 0; i < parts; i++)
        WH_TRY(append(list, (piece){(int32_t)(whole.begin + terms * i / parts),
                                    (int32_t)(whole.begin + terms * (i + 1) / parts),
                                    ~(int32_t)plan->partials++, 0}));
    return WH_OK;
}

static wh_status cut_rows(wh_row_plan *plan, const wh_csr *rows, pieces *list, pieces *later)
{
    int64_t nnz = rows->starts[rows->count];
    int64_t length = wh_min64(256, wh_max64(32, nnz >> 14));
    for (int64_t row = 0; row < rows->count; row++)
        WH_TRY(add_row(
            plan, list, later,
            (piece){(int32_t)rows->starts[row], (int32_t)rows->starts[row + 1], (int32_t)row, 0},
            length));
    plan->first[++plan->passes] = list->count;
    for (int64_t done = 0; done < later->count; plan->first[++plan->passes] = list->count)
        for (int64_t end = later->count; done < end; done++)
            WH_TRY(add_row(plan, list, later, later->items[done], LATER_LENGTH));
    return WH_OK;
}

static wh_status arrange(wh_row_plan *plan, const pieces *list, wh_keyed *pairs)
{
    piece *sorted = wh_data(plan->pieces);
    for (int pass = 0; list->items && pass < plan->passes; pass++) {
        int64_t first = plan->first[pass];
        int64_t count = plan->first[pass + 1] - first;
        int64_t terms = 0;
        for (int64_t i = 0; i < count; i++) {
            int64_t length = list->items[first + i].end - list->items[first + i].begin;
            int64_t window = length >= LONG_PIECE ? 0 : 1 + i / WINDOW;
            pairs[i] =
                (wh_keyed){(uint64_t)(((window + 1) << LENGTH_BITS) - 1 - length), first + i};
            terms += length;
        }
        WH_TRY(wh_sort_keyed(pairs, count, LENGTH_BITS + wh_bits_below(count / WINDOW + 2)));
        for (int64_t i = 0; i < count; i++)
            sorted[first + i] = list->items[pairs[i].item];
        plan->terms[pass] = terms / wh_max64(count, 1);
    }
    return WH_OK;
}

static wh_tensor *wrap_array(void *data, wh_dtype dtype, int64_t count)
{
    wh_tensor *x = wh_tensor_blank();
    if (x)
        x->storage = wh_storage_wrap(data, (size_t)count * wh_dtype_size(dtype));
    if (x && x->storage) {
        wh_tensor_set_shape(x, dtype, 1, &count);
        return x;
    }
    wh_release(x);
    return NULL;
}

static wh_status fill_rows(wh_row_plan *plan, const wh_csr *rows, int64_t nnz)
{
    plan->starts = wrap_array(rows->starts, WH_INT64, rows->count + 1);
    plan->cols = wrap_array(rows->cols, WH_INT32, nnz);
    plan->order = rows->order ? wrap_array(rows->order, WH_INT32, nnz) : NULL;
    if (!plan->starts || !plan->cols || (rows->order && !plan->order))
        return WH_ERR_MEMORY;
    pieces list = {NULL, 0, 0};
    pieces later = {NULL, 0, 0};
    wh_keyed *pairs = NULL;
    wh_status status = cut_rows(plan, rows, &list, &later);
    if (status == WH_OK) {
        plan->pieces = wh_tensor_new(WH_INT32, 2, (int64_t[]){list.count, 4});
        pairs = wh_alloc(list.count, sizeof *pairs);
        status = plan->pieces && pairs ? arrange(plan, &list, pairs) : WH_ERR_MEMORY;
    }
    wh_free(pairs);
    wh_free(list.items);
    wh_free(later.items);
    return status;
}

static void finish_rows(void *self)
{
    wh_row_plan *plan = self;
    wh_release(plan->starts);
    wh_release(plan->cols);
    wh_release(plan->order);
    wh_release(plan->pieces);
}

static void *build(wh_pattern *p, bool transposed)
{
    const wh_csr *rows = check_size(p) ? NULL : wh_pattern_csr(p, transposed);
    wh_row_plan *plan = rows ? wh_object_new(sizeof *plan, finish_rows) : NULL;
    if (plan && fill_rows(plan, rows, p->nnz) == WH_OK)
        return plan;
    wh_object_release(plan);
    return NULL;
}

static void *build_rows(wh_pattern *p)
{
    return build(p, false);
}

static void *build_columns(wh_pattern *p)
{
    return build(p, true);
}

const wh_row_plan *wh_row_plan_of(wh_pattern *p, bool transposed)
{
    static const wh_pattern_key keys[] = {{build_rows}, {build_columns}};
    return wh_pattern_cache(p, &keys[transposed]);
}

static wh_tensor *lines_of(const wh_pattern *p, bool columns)
{
    enum { BLOCK = 1024 };
    wh_tensor *x = wh_tensor_new(WH_INT32, 1, &p->nnz);
    int64_t buffer[BLOCK];
    for (int64_t begin = 0; x && begin < p->nnz; begin += BLOCK) {
        int64_t count = wh_min64(BLOCK, p->nnz - begin);
        const int64_t *lines = wh_pattern_lines(p, columns, begin, begin + count, buffer);
        int32_t *narrow = (int32_t *)wh_data(x) + begin;
        for (int64_t k = 0; k < count; k++)
            narrow[k] = (int32_t)lines[k];
    }
    return x;
}

static void finish_entries(void *self)
{
    wh_release(((wh_entry_plan *)self)->rows);
    wh_release(((wh_entry_plan *)self)->cols);
}

static void *build_entries(wh_pattern *p)
{
    wh_entry_plan *plan = check_size(p) ? NULL : wh_object_new(sizeof *plan, finish_entries);
    if (!plan)
        return NULL;
    plan->rows = lines_of(p, false);
    plan->cols = plan->rows ? lines_of(p, true) : NULL;
    if (plan->cols)
        return plan;
    wh_object_release(plan);
    return NULL;
}

const wh_entry_plan *wh_entry_plan_of(wh_pattern *p)
{
    static const wh_pattern_key key = {build_entries};
    return wh_pattern_cache(p, &key);
}
