#include "accel/pattern_plan.h"

#include "accel/job.h"

enum { ROWS, COLUMNS, ENTRIES };
enum { MARGIN = 1 << 17 };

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

/* This and the following give tensors that the scope owns. */
static wh_tensor *wrap_array(void *data, wh_dtype dtype, int64_t count)
{
    wh_tensor *x = wh_adopt(wh_tensor_blank());
    if (!x || !(x->storage = wh_storage_wrap(data, (size_t)count * wh_dtype_size(dtype))))
        return NULL;
    wh_tensor_set_shape(x, dtype, 1, &count);
    wh_set_contiguous_strides(x);
    return x;
}

static wh_tensor *lines_of(const wh_pattern *p, bool columns)
{
    wh_tensor *x = wh_adopt(wh_tensor_new(WH_INT32, 1, &p->nnz));
    int64_t buffer[WH_PATTERN_BLOCK];
    for (int64_t begin = 0; x && begin < p->nnz; begin += WH_PATTERN_BLOCK) {
        int64_t count = wh_min64(WH_PATTERN_BLOCK, p->nnz - begin);
        const int64_t *lines = wh_pattern_lines(p, columns, begin, begin + count, buffer);
        int32_t *narrow = (int32_t *)wh_data(x) + begin;
        for (int64_t k = 0; k < count; k++)
            narrow[k] = (int32_t)lines[k];
    }
    return x;
}

static wh_status copy_rows(const wh_csr *r, int64_t nnz, wh_pattern_plan *plan)
{
    plan->rows = wrap_array(r->starts, WH_INT64, r->count + 1);
    plan->cols = wrap_array(r->cols, WH_INT32, nnz);
    plan->order = r->order ? wrap_array(r->order, WH_INT32, nnz) : NULL;
    return plan->rows && plan->cols && (plan->order || !r->order) ? WH_OK : wh_failure();
}

static wh_status find_entries(const wh_device *device, wh_pattern *p, wh_pattern_plan *plan)
{
    const wh_csr *r = p->csr;
    if (!r || r->order) {
        plan->rows = lines_of(p, false);
        plan->cols = lines_of(p, true);
        return plan->rows && plan->cols ? WH_OK : wh_failure();
    }
    const wh_pattern_plan *rows = wh_rows_on(device, p, false);
    if (!rows || !(plan->rows = wh_scratch_on(device, WH_INT32, p->nnz)))
        return wh_failure();
    plan->cols = rows->cols;
    wh_compress_arguments c = {.rows = r->count, .nnz = p->nnz, .expands = true};
    return WH_RUN(device, WH_VARIANT(compress, WH_AUTO, 1), p->nnz,
                  WH_BUFFERS(2, plan->rows, NULL, rows->rows, NULL, NULL), c);
}

static wh_status sort_entries(const wh_device *device, wh_pattern *p, bool transposed,
                              wh_pattern_plan *plan)
{
    const wh_pattern_plan *entries = wh_entries_on(device, p);
    if (!entries)
        return wh_failure();
    wh_tensor *keys = transposed ? entries->cols : entries->rows;
    wh_tensor *others = plan->cols = transposed ? entries->rows : entries->cols;
    wh_compress_arguments c = {.rows = wh_line_count(p->rank, p->shape, transposed),
                               .nnz = p->nnz,
                               .has_order = p->nnz > 1 && (transposed || !p->coalesced)};
    if (c.has_order) {
        WH_TRY(wh_sort_index(device, c.rows, &keys, &plan->order));
        plan->cols = wh_scratch_on(device, WH_INT32, p->nnz);
    }
    if (!plan->cols || !(plan->rows = wh_scratch_on(device, WH_INT64, c.rows + 1)))
        return wh_failure();
    return WH_RUN(
        device, WH_VARIANT(compress, WH_AUTO, 1), wh_max64(c.rows + 1, c.has_order ? c.nnz : 0),
        WH_BUFFERS(2, plan->rows, c.has_order ? plan->cols : NULL, keys, others, plan->order), c);
}

static void finish_plan(void *self)
{
    const wh_pattern_plan *plan = self;
    wh_release(plan->rows);
    wh_release(plan->cols);
    wh_release(plan->order);
}

static const wh_pattern_plan *plan_of(const wh_device *device, wh_pattern *p, int form)
{
    const wh_pattern_key *key = &wh_accelerator_of(device)->pattern_forms[form];
    wh_pattern_plan *plan = wh_pattern_find(p, key);
    if (plan || check_size(p))
        return plan;
    const wh_csr *ready = form == ROWS ? p->csr : p->csc;
    wh_pattern_plan made = {.rows = NULL};
    wh_scope scope = wh_scope_begin();
    wh_status status = form == ENTRIES ? find_entries(device, p, &made)
                       : ready         ? copy_rows(ready, p->nnz, &made)
                                       : sort_entries(device, p, form == COLUMNS, &made);
    plan = status ? NULL : wh_object_new(sizeof *plan, finish_plan);
    if (plan) {
        plan->rows = wh_retain(made.rows);
        plan->cols = wh_retain(made.cols);
        plan->order = wh_retain(made.order);
    }
    wh_leave(scope, WH_OK);
    return wh_pattern_attach(p, key, plan);
}

const wh_pattern_plan *wh_entries_on(const wh_device *device, wh_pattern *p)
{
    return plan_of(device, p, ENTRIES);
}

const wh_pattern_plan *wh_rows_on(const wh_device *device, wh_pattern *p, bool transposed)
{
    return plan_of(device, p, transposed ? COLUMNS : ROWS);
}
