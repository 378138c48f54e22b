/* The pattern steps of embedding bags. Neither costs anything for a row of the table that no bag
 * holds. Ids and offsets are copied first and the copy is checked. */
#include "ops/recommend/bags.h"

#include "base/alloc.h"
#include "base/sort.h"

enum { IDS, OFFSETS, TABLE };
enum { HAS_LAST, PADDING, VALUES };

static wh_status infer_bags(wh_call *call)
{
    const wh_tensor *ids = call->in[IDS];
    const wh_tensor *table = call->in[TABLE];
    const int64_t wanted = call->attr[VALUES];
    WH_TRY(wh_need_index(ids, WH_ANY, "input"));
    if (ids->rank != 1 && ids->rank != 2)
        return wh_fail(WH_ERR_VALUE, "input must be 1-D or 2-D, but has shape %s", WH_SHAPE(ids));
    if (table->rank != 2)
        return wh_fail(WH_ERR_VALUE, "weight must be 2-D, but has shape %s", WH_SHAPE(table));
    if (wh_kind_of(table->dtype) != WH_KIND_FLOAT)
        return wh_fail(WH_ERR_TYPE, "weight must be floating, not %s", wh_dtype_name(table->dtype));
    if ((uint64_t)wanted > WH_BAG_POSITIONS)
        return wh_fail(WH_ERR_VALUE, "a bag has no values of kind %" PRId64, wanted);
    int64_t bags = ids->shape[0];
    if (ids->rank == 1) {
        WH_TRY(wh_need_index(call->in[OFFSETS], 1, "offsets"));
        bags = call->in[OFFSETS]->shape[0];
        if (call->attr[HAS_LAST] && bags == 0)
            return wh_fail(WH_ERR_VALUE, "with include_last_offset, offsets must not be empty");
        bags = !call->attr[HAS_LAST] ? bags : bags < 0 ? WH_UNKNOWN : bags - 1;
    }
    const int64_t count = wh_shape_is_known(ids) ? wh_elements(ids) : WH_UNKNOWN;
    if (wh_max64(wh_max64(count, bags), table->shape[0]) > INT32_MAX)
        return wh_fail(WH_ERR_VALUE,
                       "input of shape %s, its %" PRId64
                       " bags and the rows of weight %s must each number fewer than 2^31",
                       WH_SHAPE(ids), bags, WH_SHAPE(table));
    const int64_t nnz = call->attr[PADDING] < 0 ? count : WH_UNKNOWN;
    wh_infer_pattern(call, 2, (int64_t[]){bags, table->shape[0]}, nnz, false);
    wh_tensor_set_shape(call->out[1],
                        wanted == WH_BAG_POSITIONS ? WH_INT32 : wh_compute_dtype(table->dtype), 1,
                        (int64_t[]){wanted == WH_BAG_NOTHING ? 0 : nnz});
    return WH_OK;
}

static wh_status load_starts(const wh_call *call, int64_t bags, int64_t *starts)
{
    const wh_tensor *ids = call->in[IDS];
    const wh_tensor *offsets = call->in[OFFSETS];
    const int64_t count = starts[bags] = wh_elements(ids);
    if (ids->rank == 2) {
        for (int64_t bag = 0, size = ids->shape[1]; bag < bags; bag++)
            starts[bag] = bag * size;
        return WH_OK;
    }
    const void *from = wh_data(offsets);
    const bool wide = offsets->dtype == WH_INT64;
    for (int64_t i = 0, before = 0, end = offsets->shape[0]; i < end; before = starts[i++]) {
        const int64_t start = starts[i] = wh_index_at(from, wide, i);
        if (i == 0 && start != 0)
            return wh_fail(WH_ERR_VALUE, "offsets[0] must be 0, not %" PRId64, start);
        if (start < before)
            return wh_fail(WH_ERR_VALUE,
                           "offsets must not fall, but offsets[%" PRId64 "] is %" PRId64
                           " after %" PRId64,
                           i, start, before);
        if (start > count)
            return wh_fail(WH_ERR_VALUE,
                           "offsets[%" PRId64 "] is %" PRId64 ", past the %" PRId64 " ids of input",
                           i, start, count);
    }
    if (starts[bags] != count)
        return wh_fail(WH_ERR_VALUE,
                       "with include_last_offset, offsets must end with the number of ids, %" PRId64
                       ", not %" PRId64,
                       count, starts[bags]);
    return starts[0] == 0
               ? WH_OK
               : wh_fail(WH_ERR_VALUE, "offsets is empty, but input has %" PRId64 " ids", count);
}

static wh_status name_bad_id(const wh_tensor *ids, int64_t rows)
{
    int64_t k = 0;
    int64_t id = 0;
    for (const int64_t count = wh_elements(ids); k < count; k++)
        if ((uint64_t)(id = wh_index_at(wh_data(ids), ids->dtype == WH_INT64, k)) >= (uint64_t)rows)
            break;
    const int64_t size = wh_size(ids, -1);
    return wh_fail(WH_ERR_INDEX, "input%s is %" PRId64 ", but weight has %" PRId64 " rows",
                   wh_sizes_text(ids->rank, (int64_t[]){k / size, k % size} + 2 - ids->rank).text,
                   id, rows);
}

/* `positions` may be NULL. */
static void drop_padding(wh_csr *r, int64_t padding, int32_t *positions)
{
    int32_t *cols = r->cols;
    int64_t kept = 0;
    for (int64_t bag = 0, k = 0; bag < r->count; r->starts[++bag] = kept)
        for (const int64_t end = r->starts[bag + 1]; k < end; k++) {
            const int32_t id = cols[kept] = cols[k];
            if (positions)
                positions[kept] = (int32_t)k;
            kept += id != padding;
        }
    memset(cols + kept, 0, WH_CSR_PADDING * sizeof *cols);
}

typedef struct {
    const int64_t *starts;
    const wh_tensor *values;
    bool shares;
} filling;

static void fill_values(void *args, int64_t begin, int64_t end)
{
    const filling *f = args;
    void *to = wh_data(f->values);
    const bool single = f->values->dtype == WH_FLOAT32;
    for (int64_t bag = begin, next = 0; bag < end; bag = next) {
        next = f->shares ? bag + 1 : end;
        const int64_t first = f->starts[bag];
        const int64_t stop = f->starts[next];
        const double value = f->shares ? 1 / (double)wh_max64(stop - first, 1) : 1;
        for (int64_t k = first; single && k < stop; k++)
            ((float *)to)[k] = (float)value;
        for (int64_t k = first; !single && k < stop; k++)
            ((double *)to)[k] = value;
    }
}

static wh_status run_bags(const wh_call *call)
{
    const wh_tensor *ids = call->in[IDS];
    const int64_t wanted = call->attr[VALUES];
    const int64_t shape[] = {call->out[0]->shape[0], call->out[0]->shape[1]};
    const int64_t count = wh_elements(ids);
    wh_tensor *values = call->out[1];
    values->shape[0] = wanted == WH_BAG_NOTHING ? 0 : count;
    WH_TRY(wh_tensor_allocate(values));

    int64_t *starts = wh_alloc(shape[0] + 1, sizeof *starts);
    wh_status status = starts ? load_starts(call, shape[0], starts) : WH_ERR_MEMORY;
    wh_tensor *flat = WH_AROUND(ids->dtype, wh_data(ids));
    flat->shape[0] = count;
    wh_csr *r = NULL;
    status = status ? status : wh_csr_from_arrays(shape, WH_AROUND(WH_INT64, starts), flat, &r);
    wh_free(starts);
    if (!r)
        return status ? status : name_bad_id(ids, shape[1]);

    if (call->attr[PADDING] >= 0 || wanted == WH_BAG_POSITIONS)
        drop_padding(r, call->attr[PADDING], wanted == WH_BAG_POSITIONS ? wh_data(values) : NULL);
    values->shape[0] = wh_min64(values->shape[0], r->starts[r->count]);
    if (wanted == WH_BAG_ONES || wanted == WH_BAG_SHARES)
        wh_parallel_for(r->count, wh_grain(count / (r->count + 1) / 4 + 1), fill_values,
                        &(filling){r->starts, values, wanted == WH_BAG_SHARES});
    return wh_pattern_bind(call->out[0], wh_pattern_from_csr(2, shape, r, false));
}

/* Saved: `pattern_bags` | ids, offsets (unread for 2-D ids), table | include_last_offset, the
 * padding id or -1, values (0 none, 1 ones, 2 one over the bag's size, 3 positions in ids) | the
 * pattern of bags by rows of the table; those values of its entries */
WH_PRIMITIVE(pattern_bags, .inputs = 3, .attrs = 3, .extra_outputs = 1, .meta = WH_2,
             .infer = infer_bags, .host = run_bags);

/* Entries are dealt into buckets by their columns' high bits. A word has the other bits in its high
 * half, and the entry's number in the low. */
typedef struct {
    const wh_pattern *p;
    int low_bits;
    int32_t *rows; /* of each entry */
    uint64_t *words, *scratch;
    int64_t *bounds, *firsts; /* of each bucket's words, and of its distinct columns */
    wh_csr *out;
    int32_t *ids, *entries;
} sorting;

static void deal(const void *args, int64_t begin, int64_t end, uint64_t *restrict buckets,
                 uint64_t *restrict words)
{
    const sorting *s = args;
    const int bits = s->low_bits;
    int64_t buffer[WH_PARTITION_BLOCK];
    const int64_t *lines = wh_pattern_lines(s->p, true, begin, end, buffer);
    for (int64_t k = 0; k < end - begin; k++)
        buckets[k] = (uint64_t)lines[k] >> bits;
    if (!words)
        return;
    for (int64_t k = 0; k < end - begin; k++)
        words[k] = ((uint64_t)lines[k] - (buckets[k] << bits)) << 32 | (uint64_t)(begin + k);
    lines = wh_pattern_lines(s->p, false, begin, end, buffer);
    for (int64_t k = 0; k < end - begin; k++)
        s->rows[begin + k] = (int32_t)lines[k];
}

static void sort_buckets(void *args, int64_t begin, int64_t end)
{
    const sorting *s = args;
    for (int64_t bucket = begin; bucket < end; bucket++) {
        const int64_t count = s->bounds[bucket + 1] - s->bounds[bucket];
        uint64_t *words = s->words + s->bounds[bucket];
        wh_sort_words(words, s->scratch + s->bounds[bucket], count, 32, s->low_bits);
        int64_t distinct = count > 0;
        for (int64_t k = 1; k < count; k++)
            distinct += words[k] >> 32 != words[k - 1] >> 32;
        s->firsts[bucket + 1] = distinct;
    }
}

static void list_buckets(void *args, int64_t begin, int64_t end)
{
    const sorting s = *(const sorting *)args;
    int32_t *cols = s.out->cols;
    int64_t *starts = s.out->starts;
    for (int64_t bucket = begin; bucket < end; bucket++) {
        int64_t line = s.firsts[bucket] - 1;
        uint64_t before = UINT64_MAX;
        for (int64_t k = s.bounds[bucket], stop = s.bounds[bucket + 1]; k < stop; k++) {
            const uint64_t low = s.words[k] >> 32;
            const uint32_t entry = (uint32_t)s.words[k];
            line += low != before;
            before = low;
            s.entries[k] = (int32_t)entry;
            cols[k] = s.rows[entry];
            s.ids[line] = (int32_t)((uint64_t)bucket << s.low_bits | low);
            starts[line + 1] = k + 1;
        }
    }
}

static wh_status sort_by_column(sorting *s, int64_t buckets, wh_tensor *const *out)
{
    const int64_t nnz = s->p->nnz;
    const int64_t grain = wh_grain(4 * nnz / buckets);
    if (!(s->bounds = wh_alloc_zero(2 * (buckets + 1), sizeof *s->bounds)) ||
        !(s->rows = wh_alloc(nnz, sizeof *s->rows)) ||
        !(s->scratch = wh_alloc(nnz, sizeof *s->scratch)) ||
        !(s->words = wh_partition(nnz, buckets, deal, s, s->bounds)))
        return WH_ERR_MEMORY;
    s->firsts = s->bounds + buckets + 1;
    wh_parallel_for(buckets, grain, sort_buckets, s);
    for (int64_t bucket = 0; bucket < buckets; bucket++)
        s->firsts[bucket + 1] += s->firsts[bucket];

    const int64_t shape[] = {s->firsts[buckets], s->p->shape[0]};
    out[WH_BY_COLUMN_IDS]->shape[0] = shape[0];
    WH_TRY(wh_tensor_allocate(out[WH_BY_COLUMN_IDS]));
    WH_TRY(wh_tensor_allocate(out[WH_BY_COLUMN_ENTRIES]));
    s->out = wh_csr_new(shape[0]);
    WH_TRY(s->out ? wh_csr_reserve(s->out, nnz, shape[1]) : WH_ERR_MEMORY);
    s->ids = wh_data(out[WH_BY_COLUMN_IDS]);
    s->entries = wh_data(out[WH_BY_COLUMN_ENTRIES]);
    wh_parallel_for(buckets, grain, list_buckets, s);
    return wh_pattern_bind(out[WH_BY_COLUMN_PATTERN],
                           wh_pattern_from_csr(2, shape, wh_object_retain(s->out), false));
}

static wh_status run_by_column(const wh_call *call)
{
    enum { BUCKET_ENTRIES = 2048 };
    sorting s = {.p = call->in[0]->pattern};
    const int64_t most = wh_min64(s.p->nnz / BUCKET_ENTRIES + 1, 1 << WH_BUCKET_BITS);
    while (s.p->shape[1] >> s.low_bits >= most)
        s.low_bits++;
    wh_status status = sort_by_column(&s, (s.p->shape[1] >> s.low_bits) + 1, call->out);
    wh_free(s.bounds);
    wh_free(s.rows);
    wh_free(s.scratch);
    wh_free(s.words);
    wh_object_release(s.out);
    return status;
}

static wh_status infer_by_column(wh_call *call)
{
    const wh_tensor *p = call->in[0];
    if (p->rank != 2 || wh_max64(wh_max64(p->shape[0], p->shape[1]), p->nnz) > INT32_MAX)
        return wh_fail(WH_ERR_VALUE, "shape %s is not that of a matrix with 32-bit indices",
                       WH_SHAPE(p));
    wh_infer_pattern(call, 2, (int64_t[]){WH_UNKNOWN, p->shape[0]}, p->nnz, false);
    wh_tensor_set_shape(call->out[WH_BY_COLUMN_IDS], WH_INT32, 1, (int64_t[]){WH_UNKNOWN});
    wh_tensor_set_shape(call->out[WH_BY_COLUMN_ENTRIES], WH_INT32, 1, &p->nnz);
    return WH_OK;
}

/* Saved: `pattern_by_column` | P | | the transpose without its empty rows; the column of P that
 * each row is; the entry of P that each entry is */
WH_PRIMITIVE(pattern_by_column, .inputs = 1, .extra_outputs = 2, .patterns = WH_0,
             .compressed = true, .infer = infer_by_column, .host = run_by_column);
