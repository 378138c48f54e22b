/* LIBSVM and SVMlight files, whose lines are "label qid:query id:value id:value # comment".
 * After the chunks are cut, one parallel pass counts each line's features by its colons, and
 * another parses them straight into compressed rows. */
#include "base/parallel.h"
#include "engine/launch.h"
#include "io/formats/entries.h"
#include "io/text/chunks.h"
#include "io/text/field.h"
#include "io/text/source.h"
#include "tensor/scope.h"
#include "wherry/wherry.h"

#include <stdlib.h>

/* A CSR matrix being built. The tensors belong to the open scope. */
typedef struct {
    wh_tensor *crows, *cols;
    int64_t *starts, *ids; /* their data */
    int64_t width;
} rows;

typedef struct {
    wh_libsvm_options options;
    wh_dtype dtype;
    bool needs_queries;

    wh_chunks chunks;
    rows features, classes;
    wh_tensor *values, *labels, *queries;
} reader;

/* The parts of a line, of which any may be empty. */
typedef struct {
    wh_span labels, query, features;
} sample;

static bool ends_word(char c)
{
    return wh_is_blank(c) || c == '\n' || c == '#';
}

static wh_span word_at(const char *p)
{
    wh_span word = {p, p};
    while (!ends_word(*word.end))
        word.end++;
    return word;
}

static sample split_sample(const char *line, const char *next_line)
{
    sample s = {.labels = word_at(wh_skip_blanks(line))};
    if (wh_holds(s.labels, ':'))
        s.labels.end = s.labels.begin;
    const char *p = wh_skip_blanks(s.labels.end);
    s.query = wh_match_word(p, "qid:") ? word_at(p) : (wh_span){p, p};
    const char *comment = memchr(p, '#', (size_t)(next_line - p));
    s.features = (wh_span){s.query.end, comment ? comment : next_line - 1};
    return s;
}

static int64_t count_of(wh_span span, char c)
{
    int64_t count = 0;
    for (const char *p = span.begin; p < span.end; p++)
        count += *p == c;
    return count;
}

static void count_chunks(void *args, int64_t begin, int64_t end)
{
    const reader *r = args;
    for (const wh_chunk *c = r->chunks.each + begin; c < r->chunks.each + end; c++) {
        const char *next = c->lines.begin;
        for (int64_t row = c->first; row < c->first + c->count; row++) {
            const char *line = wh_next_record(c->lines, next);
            next = wh_next_line(c->lines, line);
            sample s = split_sample(line, next);
            r->features.starts[row + 1] = count_of(s.features, ':');
            if (r->options.multilabel)
                r->classes.starts[row + 1] =
                    count_of(s.labels, ',') + (s.labels.begin < s.labels.end);
        }
    }
}

static int compare_ids(const void *a, const void *b)
{
    int64_t x = *(const int64_t *)a;
    int64_t y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

static bool parse_classes(const rows *classes, int64_t row, wh_span text, wh_fault *fault)
{
    int64_t *ids = classes->ids + classes->starts[row];
    int64_t count = classes->starts[row + 1] - classes->starts[row];
    const char *p = text.begin;
    for (int64_t i = 0; i < count; i++) {
        const char *comma = memchr(p, ',', (size_t)(text.end - p));
        wh_span field = {p, comma ? comma : text.end};
        if (!wh_read_count(field, "class", 0, INT64_MAX - 1, &ids[i], fault))
            return false;
        p = field.end + 1;
    }
    if (count > 1)
        qsort(ids, (size_t)count, sizeof *ids, compare_ids);
    for (int64_t i = 1; i < count; i++)
        if (ids[i] == ids[i - 1])
            return wh_blame(fault, text.begin, "the class %" PRId64 " is listed twice", ids[i]);
    return true;
}

static bool parse_label(wh_span text, double *label, wh_fault *fault)
{
    wh_number number;
    if (text.begin == text.end)
        return wh_blame(fault, text.begin,
                        "the line has no label; if a sample may have none, pass multilabel=True");
    if (wh_parse_number(text, '.', &number))
        return wh_fit_real(&number, WH_FLOAT64, label, text.begin, fault);
    bool is_list = wh_is_digit(*text.begin) && wh_holds(text, ',') && !wh_holds(text, '.');
    return wh_blame(fault, text.begin, "the label '%s' is not a number%s", wh_show(text).text,
                    is_list ? "; write decimals after '.', or if these are several classes, pass "
                              "multilabel=True"
                            : "");
}

static bool parse_query(const reader *r, int64_t row, wh_span text, wh_fault *fault)
{
    int64_t unused = 0;
    if (text.begin == text.end)
        return !r->queries || wh_blame(fault, text.begin, "the line has no qid after its label");
    return wh_read_count((wh_span){text.begin + strlen("qid:"), text.end}, "qid", INT64_MIN,
                         INT64_MAX, r->queries ? (int64_t *)wh_data(r->queries) + row : &unused,
                         fault);
}

/* The slow path: an invalid feature, or one with an id such as +3. */
static bool scan_any_feature(const char *p, int64_t *id, wh_number *value, wh_fault *fault)
{
    wh_span word = word_at(p);
    const char *colon = memchr(p, ':', (size_t)(word.end - p));
    if (!colon || colon == p || colon + 1 == word.end)
        return wh_blame(fault, p, "expected a feature such as '3:0.5', but found '%s'",
                        wh_show(word).text);
    wh_span text = {colon + 1, word.end};
    return wh_read_count((wh_span){p, colon}, "feature id", 0, INT64_MAX - 1, id, fault) &&
           (wh_parse_number(text, '.', value) ||
            wh_blame(fault, p, "the value '%s' is not a number", wh_show(text).text));
}

WH_INLINE bool store_value(wh_dtype dtype, const wh_number *number, void *values, int64_t k,
                           wh_fault *fault)
{
    const char *at = number->text.begin;
    if (dtype <= WH_INT64)
        return wh_fit_integer(number, dtype, (int64_t *)values + k, at, fault);
    return wh_fit_real(number, dtype, (double *)values + k, at, fault);
}

/* Rows were sized by counting colons, and each stored feature uses one, so none can overflow. */
static bool parse_features(const reader *r, int64_t row, wh_span text, wh_fault *fault)
{
    void *values = wh_data(r->values);
    int64_t k = r->features.starts[row];
    int64_t previous = -1;
    for (const char *p = wh_skip_blanks(text.begin); p < text.end; k++) {
        uint64_t digits = 0;
        wh_number value;
        const char *colon = wh_scan_digits(p, &digits);
        int64_t id = (int64_t)digits;
        bool is_plain = *colon == ':' && colon > p && colon - p < WH_EXACT_DIGITS &&
                        wh_scan_number(colon + 1, '.', &value) && ends_word(*value.text.end);
        if (!is_plain && !scan_any_feature(p, &id, &value, fault))
            return false;
        if (id <= previous)
            return wh_blame(fault, p,
                            "the feature ids must ascend, but %" PRId64 " follows %" PRId64, id,
                            previous);
        if (!store_value(r->dtype, &value, values, k, fault))
            return false;
        r->features.ids[k] = previous = id;
        p = wh_skip_blanks(value.text.end);
    }
    return true;
}

static bool parse_sample(const reader *r, int64_t row, sample s, wh_fault *fault)
{
    bool has_labels = r->options.multilabel
                          ? parse_classes(&r->classes, row, s.labels, fault)
                          : parse_label(s.labels, (double *)wh_data(r->labels) + row, fault);
    return has_labels && parse_query(r, row, s.query, fault) &&
           parse_features(r, row, s.features, fault);
}

static void parse_chunks(void *args, int64_t begin, int64_t end)
{
    const reader *r = args;
    for (wh_chunk *c = r->chunks.each + begin; c < r->chunks.each + end; c++) {
        const char *next = c->lines.begin;
        for (int64_t row = c->first; row < c->first + c->count; row++) {
            const char *line = wh_next_record(c->lines, next);
            next = wh_next_line(c->lines, line);
            if (!parse_sample(r, row, split_sample(line, next), &c->fault))
                break;
        }
    }
}

static wh_status new_vector(wh_dtype dtype, int64_t count, wh_tensor **x)
{
    *x = wh_adopt(wh_tensor_new(dtype, 1, &count));
    return *x ? WH_OK : wh_failure();
}

static wh_status start_rows(rows *m, int64_t count)
{
    WH_TRY(new_vector(WH_INT64, count + 1, &m->crows));
    m->starts = wh_data(m->crows);
    memset(m->starts, 0, (size_t)(count + 1) * sizeof *m->starts);
    return WH_OK;
}

/* Turns the rows' lengths into their starts, and makes room for the ids. */
static wh_status make_room(rows *m, int64_t count)
{
    for (int64_t row = 0; row < count; row++)
        m->starts[row + 1] += m->starts[row];
    WH_TRY(new_vector(WH_INT64, m->starts[count], &m->cols));
    m->ids = wh_data(m->cols);
    return WH_OK;
}

/* Whether ids start at 0 or 1. scikit-learn says so in a comment above the samples; otherwise only
 * an id of 0 can tell. */
static int64_t find_first_id(const reader *r, wh_lines text)
{
    if (r->options.first_id != WH_FIRST_ID_AUTO)
        return r->options.first_id == WH_FIRST_ID_ONE;
    const char *first = wh_next_record(text, text.begin);
    for (const char *line = text.begin; line < first; line = wh_next_line(text, line))
        if (wh_match_word(line, "# column indices are zero-based"))
            return 0;
    const rows *m = &r->features;
    for (int64_t row = 0; row < r->chunks.records; row++)
        if (m->starts[row] < m->starts[row + 1] && m->ids[m->starts[row]] == 0)
            return 0;
    return 1;
}

/* Turns the ids into columns. `width` is 0 for as many as they need. */
static wh_status number_columns(const wh_source *source, rows *m, int64_t count, int64_t first_id,
                                int64_t width)
{
    m->width = width;
    for (int64_t row = 0; row < count; row++) {
        if (m->starts[row] == m->starts[row + 1])
            continue;
        int64_t lowest = m->ids[m->starts[row]];
        int64_t highest = m->ids[m->starts[row + 1] - 1];
        m->width = wh_max64(m->width, highest - first_id + 1);
        if (lowest >= first_id && (!width || m->width == width))
            continue;
        int64_t line = wh_source_line(source, wh_find_record(source->block, row));
        if (lowest < first_id)
            return wh_fail_on_line(source->path, line, "a feature id is 0, but first_id is 1");
        return wh_fail_on_line(source->path, line,
                               "the feature id %" PRId64
                               " is too large, since num_features is %" PRId64
                               " and the ids start at %" PRId64,
                               highest, width, first_id);
    }
    for (int64_t k = 0, end = first_id ? m->starts[count] : 0; k < end; k++)
        m->ids[k]--;
    return WH_OK;
}

static wh_status parse(reader *r, const wh_source *source)
{
    WH_TRY(wh_cut_into_chunks(source->block, &r->chunks));
    int64_t count = r->chunks.records;
    if (!count)
        return wh_fail_on_line(source->path, 1, "the file is empty");
    bool multilabel = r->options.multilabel;
    WH_TRY(start_rows(&r->features, count));
    WH_TRY(multilabel ? start_rows(&r->classes, count) : new_vector(WH_FLOAT64, count, &r->labels));
    if (r->needs_queries)
        WH_TRY(new_vector(WH_INT64, count, &r->queries));
    wh_parallel_for(r->chunks.count, 1, count_chunks, r);

    WH_TRY(make_room(&r->features, count));
    if (multilabel)
        WH_TRY(make_room(&r->classes, count));
    wh_dtype wide = r->dtype <= WH_INT64 ? WH_INT64 : WH_FLOAT64;
    WH_TRY(new_vector(wide, r->features.starts[count], &r->values));
    wh_parallel_for(r->chunks.count, 1, parse_chunks, r);
    const wh_fault *fault = wh_first_fault(&r->chunks);
    if (fault)
        return wh_source_fail(source, fault);

    if (multilabel)
        WH_TRY(number_columns(source, &r->classes, count, 0, 0));
    return number_columns(source, &r->features, count, find_first_id(r, source->block),
                          r->options.features);
}

static wh_status check_head(const wh_source *head, const void *unread)
{
    reader r = *(const reader *)unread;
    return parse(&r, head);
}

static wh_tensor *to_matrix(const reader *r, const rows *m, wh_tensor *values)
{
    if (wh_dtype_of(values) != r->dtype)
        values = wh_cast(values, r->dtype);
    int64_t shape[] = {r->chunks.records, m->width};
    return wh_placed(wh_sparse_csr(m->crows, m->cols, values, 2, shape));
}

static wh_tensor *classes_to_matrix(const reader *r)
{
    int64_t count = r->classes.starts[r->chunks.records];
    wh_tensor *ones = NULL;
    if (new_vector(WH_UINT8, count, &ones) != WH_OK)
        return NULL;
    if (count)
        memset(wh_data(ones), 1, (size_t)count);
    return to_matrix(r, &r->classes, ones);
}

/* The results are the features, the labels and the queries. */
static wh_status read_file(const char *path, reader *r, wh_tensor **results)
{
    WH_TRY(wh_check_dtype(r->dtype));
    if (r->options.features < 0)
        return wh_fail(WH_ERR_VALUE, "num_features must be positive, but is %" PRId64,
                       r->options.features);
    if ((unsigned)r->options.first_id > WH_FIRST_ID_ONE)
        return wh_fail(WH_ERR_VALUE, "first_id must be a wh_first_id, not %d",
                       (int)r->options.first_id);
    wh_source source;
    void *token = wh_begin_blocking(INT64_MAX);
    wh_status status = wh_source_open(&source, path, WH_WHOLE_FILE, check_head, r);
    if (status == WH_OK)
        status = parse(r, &source);
    wh_source_close(&source);
    wh_end_blocking(token);
    WH_TRY(status);
    results[0] = to_matrix(r, &r->features, r->values);
    if (results[0])
        results[1] = r->options.multilabel ? classes_to_matrix(r) : wh_placed(r->labels);
    if (results[1] && r->queries)
        results[2] = wh_placed(r->queries);
    return results[r->queries ? 2 : 1] ? WH_OK : wh_failure();
}

wh_tensor *wh_read_libsvm(const char *path, wh_dtype dtype, const wh_libsvm_options *options,
                          wh_tensor **labels, wh_tensor **queries)
{
    reader r = {.dtype = dtype == WH_AUTO ? WH_FLOAT64 : dtype, .needs_queries = queries != NULL};
    if (options)
        r.options = *options;
    wh_tensor *results[3] = {NULL, NULL, NULL};
    wh_scope scope = wh_enter("read_libsvm");
    wh_status status = read_file(path, &r, results);
    if (!labels)
        results[1] = NULL;
    wh_leave_with(scope, status, 3, results);
    if (labels)
        *labels = results[1];
    if (queries)
        *queries = results[2];
    return results[0];
}
