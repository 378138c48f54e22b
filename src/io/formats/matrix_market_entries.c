/* The entries of a block of the body. */
#include "io/formats/matrix_market.h"

#include "base/parallel.h"
#include "io/text/chunks.h"

typedef struct {
    wh_mm_file file;
    wh_chunk *chunks;
    wh_entries out; /* empty while the body is only being checked */
} reader;

static bool scan_any_line(const wh_mm_file *file, wh_form f, const char *line, wh_entry *e,
                          wh_fault *fault)
{
    static const char *const layouts[2][3] = {
        {"a row and a column", "a row, a column and a value",
         "a row, a column, a real part and an imaginary part"},
        {"nothing", "one value", "a real part and an imaginary part"}};
    wh_span fields[WH_MAX_FIELDS];
    int64_t count = wh_split_line(line, file->spelling.separator, fields, WH_MAX_FIELDS);
    if (count != f.indices + f.values)
        return wh_blame(fault, line, "expected %s, but found %" PRId64 " field%s: '%s'",
                        layouts[file->is_array][f.values], count, count == 1 ? "" : "s",
                        wh_show_line(line).text);
    for (int i = 0; i < f.indices; i++)
        if (!wh_read_count(fields[i], i ? "column index" : "row index", 1, file->shape[i],
                           &e->index[i], fault))
            return false;
    for (int i = 0; i < f.values; i++)
        if (!wh_read_value(fields[f.indices + i], file->spelling.decimal_mark, &e->value[i], fault))
            return false;
    return true;
}

static bool check_integer(const wh_number *number, const char *line, wh_fault *fault)
{
    if (number->exponent == -3 && wh_may_be_grouped(number->text))
        return wh_blame(fault, line, "the integer '%s' is ambiguous; write it in digits alone",
                        wh_show(number->text).text);
    if (!wh_is_whole(number))
        return wh_blame(fault, line, "the value '%s' is not an integer, as the banner says it is",
                        wh_show(number->text).text);
    return true;
}

WH_INLINE bool to_integer(const wh_mm_file *file, const wh_number *number, int64_t *value,
                          const char *line, wh_fault *fault)
{
    if (!wh_fit_integer(number, file->dtype, value, line, fault))
        return false;
    if (file->symmetry == WH_MM_SKEW &&
        (*value < -wh_dtype_max(file->dtype) || -*value < wh_dtype_min(file->dtype)))
        return wh_blame(fault, line, "the negative of %s, across the diagonal, does not fit %s",
                        wh_show(number->text).text, wh_dtype_name(file->dtype));
    return true;
}

static bool check_diagonal(const wh_mm_file *file, const wh_entry *e, const char *line,
                           wh_fault *fault)
{
    bool skew = file->symmetry == WH_MM_SKEW;
    for (int i = skew ? 0 : 1; i < WH_COUNT(e->value); i++)
        if (e->value[i].digits || e->value[i].kind != WH_FINITE)
            return wh_blame(fault, line, "the diagonal of a %s",
                            skew ? "skew-symmetric matrix must be zero"
                                 : "hermitian matrix must be real");
    return true;
}

WH_INLINE bool store(const reader *r, wh_form f, const wh_entry *e, int64_t k, const char *line,
                     wh_fault *fault)
{
    const wh_mm_file *file = &r->file;
    if (file->field == WH_MM_INTEGER && !wh_is_plain(&e->value[0]) &&
        !check_integer(&e->value[0], line, fault))
        return false;
    if (file->symmetry >= WH_MM_SKEW && e->index[0] == e->index[1] &&
        !check_diagonal(file, e, line, fault))
        return false;

    bool integral = file->dtype <= WH_INT64;
    int64_t integer = 1;
    double parts[2] = {1, 0};
    if (integral && !to_integer(file, &e->value[0], &integer, line, fault))
        return false;
    for (int i = 0; !integral && i < f.values; i++)
        if (!wh_fit_real(&e->value[i], file->dtype, &parts[i], line, fault))
            return false;
    if (!r->out.rows)
        return true;

    r->out.rows[k] = e->index[0] - 1;
    r->out.cols[k] = e->index[1] - 1;
    if (integral)
        ((int64_t *)r->out.data)[k] = integer;
    else if (f.values == 2)
        memcpy((double *)r->out.data + 2 * k, parts, sizeof parts);
    else
        ((double *)r->out.data)[k] = parts[0];
    return true;
}

WH_INLINE bool is_inside(const wh_mm_file *file, const wh_entry *e)
{
    return (uint64_t)e->index[0] - 1 < (uint64_t)file->shape[0] &&
           (uint64_t)e->index[1] - 1 < (uint64_t)file->shape[1];
}

WH_INLINE void parse_chunk(const reader *r, wh_form f, wh_chunk *c)
{
    static const char one[] = "1";
    /* Defaults: a pattern file's value is 1, and an unknown position is off the diagonal. */
    wh_entry e = {.index = {2, 1}, .value = {{.text = {one, one + 1}, .digits = 1}}};
    const char *line = c->lines.begin;
    for (int64_t k = c->first; k < c->first + c->count;) {
        const char *next = wh_scan_plain_line(r->file.spelling, f, line, &e);
        if (!next || (f.indices && !is_inside(&r->file, &e))) {
            const char *record = wh_next_record(c->lines, line);
            if (record != line) {
                line = record;
                continue;
            }
            if (!scan_any_line(&r->file, f, line, &e, &c->fault))
                return;
            next = wh_next_line(c->lines, line);
        }
        if (!f.indices && r->out.rows) {
            e.index[0] = r->out.rows[k] + 1;
            e.index[1] = r->out.cols[k] + 1;
        }
        if (!store(r, f, &e, k++, line, &c->fault))
            return;
        line = next;
    }
}

static void parse_chunks(void *args, int64_t begin, int64_t end)
{
    const reader *r = args;
    wh_form f = r->file.form;
    for (wh_chunk *c = r->chunks + begin; c < r->chunks + end; c++) {
        if (f.values == 0)
            parse_chunk(r, (wh_form){2, 0}, c);
        else if (f.values == 2)
            parse_chunk(r, (wh_form){f.indices ? 2 : 0, 2}, c);
        else if (f.indices)
            parse_chunk(r, (wh_form){2, 1}, c);
        else
            parse_chunk(r, (wh_form){0, 1}, c);
    }
}

static void place_array(wh_mm_file *file, const wh_entries *entries)
{
    int64_t row = file->next[0];
    int64_t col = file->next[1];
    for (int64_t k = 0; k < entries->count; k++, row++) {
        if (row == file->shape[0])
            row = wh_mm_top_row(file->symmetry, ++col);
        entries->rows[k] = row;
        entries->cols[k] = col;
    }
    file->next[0] = row;
    file->next[1] = col;
}

wh_status wh_mm_read_entries(wh_mm_file *file, wh_entries *entries)
{
    const wh_source *source = &file->source;
    wh_chunks chunks;
    WH_TRY(wh_mm_settle_decimal_mark(file));
    WH_TRY(wh_cut_into_chunks(wh_source_rest(source), &chunks));
    int64_t room = file->claimed - file->found;
    if (room >= 0 && chunks.records > room)
        file->excess_line = wh_source_line(source, wh_find_record(wh_source_rest(source), room));
    file->found += chunks.records;

    /* A wrong count often comes from a wrong line, which is the more useful thing to name. */
    bool is_all = source->is_last && !wh_is_head(source);
    bool miscounted = is_all ? chunks.records != room : chunks.records > room;
    *entries = (wh_entries){0};
    if (!miscounted)
        WH_TRY(wh_entries_new(chunks.records, wh_mm_wide_dtype(file), entries));
    if (file->is_array)
        place_array(file, entries);
    wh_parallel_for(chunks.count, 1, parse_chunks, &(reader){*file, chunks.each, *entries});
    const wh_fault *fault = wh_first_fault(&chunks);
    if (fault)
        return wh_source_fail(source, fault);
    if (!miscounted || !source->is_last)
        return WH_OK;
    bool few = file->found < file->claimed;
    return wh_fail_on_line(
        source->path, few ? wh_source_line(source, source->block.end) : file->excess_line,
        "too %s entries: the header promises %" PRId64 ", but the file holds %s%" PRId64,
        few ? "few" : "many", file->claimed, is_all ? "" : "at least ", file->found);
}
