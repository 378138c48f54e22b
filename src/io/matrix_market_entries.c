/* The body, in two parallel passes over chunks of whole lines. The first counts each chunk's
 * entries, so memory is taken only for what the file holds, and the second parses them
 * straight into place. Each chunk keeps its first fault and the earliest is raised, so the
 * thread count changes nothing. */
#include "io/matrix_market.h"

#include "core/parallel.h"
#include "core/scope.h"
#include "core/tensor.h"
#include "io/number.h"

#include <math.h>

enum { CHUNK_BYTES = 64 << 10 };

typedef struct {
    wh_lines lines;
    int64_t first, count; /* of its entries */
    wh_fault fault;
} chunk;

typedef struct {
    wh_mm_file file;
    wh_dtype dtype;
    chunk *chunks;
    int64_t *rows, *cols; /* NULL while the body is only being checked */
    void *values;
} reader;

/* A line's fields. The loop over lines is compiled for each form, with these as constants. */
typedef struct {
    int indices, values;
} form;

typedef struct {
    int64_t index[2]; /* from 1 */
    wh_number value[2];
} entry;

WH_INLINE const char *skip_separator(const char *p, char separator)
{
    if (*p == separator)
        return wh_skip_blanks(p + 1);
    const char *next = wh_skip_blanks(p);
    if (separator == ' ')
        return next > p ? next : NULL;
    return *next == separator ? wh_skip_blanks(next + 1) : NULL;
}

/* Scans a line of nothing but right, unquoted fields, and returns the next. NULL leaves the
 * line to scan_any_line, which reads these alike. */
WH_INLINE const char *scan_plain_line(const wh_mm_file *file, form f, const char *p, entry *e)
{
    p = wh_skip_blanks(p);
    for (int i = 0; i < f.indices; i++) {
        const char *first = i ? skip_separator(p, file->separator) : p;
        if (!first)
            return NULL;
        uint64_t index = 0;
        p = wh_scan_digits(first, &index);
        if (p - first > WH_EXACT_DIGITS || index - 1 >= (uint64_t)file->shape[i])
            return NULL;
        e->index[i] = (int64_t)index;
    }
    for (int i = 0; i < f.values; i++) {
        const char *first = f.indices + i ? skip_separator(p, file->separator) : p;
        if (!first || file->separator == file->decimal_mark)
            return NULL;
        p = wh_scan_number(first, file->decimal_mark, &e->value[i]);
        if (!p)
            return NULL;
    }
    p = *p == '\n' ? p : wh_skip_blanks(p);
    return *p == '\n' ? p + 1 : NULL;
}

static bool scan_value(const wh_mm_file *file, wh_span field, wh_number *value, wh_fault *fault)
{
    if (wh_parse_number(field, file->decimal_mark, value))
        return true;
    char other = file->decimal_mark == '.' ? ',' : '.';
    if (!wh_parse_number(field, other, value))
        return wh_blame(fault, field.begin, "the value '%s' is not a number", wh_show(field).text);
    if (wh_may_be_grouped(field))
        return wh_blame(fault, field.begin,
                        "the value '%s' is ambiguous; write decimals after '%c', and nothing "
                        "between thousands",
                        wh_show(field).text, file->decimal_mark);
    return wh_blame(fault, field.begin,
                    "the value '%s' has the decimal mark '%c', others have '%c'",
                    wh_show(field).text, other, file->decimal_mark);
}

static bool scan_any_line(const wh_mm_file *file, form f, const char *line, entry *e,
                          wh_fault *fault)
{
    static const char *const layouts[2][3] = {
        {"a row and a column", "a row, a column and a value",
         "a row, a column, a real part and an imaginary part"},
        {"nothing", "one value", "a real part and an imaginary part"}};
    wh_span fields[WH_MAX_FIELDS];
    int64_t count = wh_split_line(line, file->separator, fields, WH_MAX_FIELDS);
    if (count != f.indices + f.values)
        return wh_blame(fault, line, "expected %s, but found %" PRId64 " field%s: '%s'",
                        layouts[file->is_array][f.values], count, count == 1 ? "" : "s",
                        wh_show((wh_span){line, wh_next_line(file->body, line) - 1}).text);
    for (int i = 0; i < f.indices; i++)
        if (!wh_mm_read_count(fields[i], i ? "column index" : "row index", 1, file->shape[i],
                              &e->index[i], fault))
            return false;
    for (int i = 0; i < f.values; i++)
        if (!scan_value(file, fields[f.indices + i], &e->value[i], fault))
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

WH_INLINE bool to_integer(const reader *r, const wh_number *number, int64_t *value,
                          const char *line, wh_fault *fault)
{
    static const int64_t highest[] = {
        [WH_BOOL] = 1,          [WH_UINT8] = UINT8_MAX, [WH_INT8] = INT8_MAX,
        [WH_INT16] = INT16_MAX, [WH_INT32] = INT32_MAX, [WH_INT64] = INT64_MAX};
    int64_t high = highest[r->dtype];
    int64_t low = r->dtype <= WH_UINT8 ? 0 : -high - 1;
    if (!wh_number_to_int(number, value) || *value < low || *value > high)
        return wh_blame(fault, line, "the value %s does not fit %s; ask for %s dtype",
                        wh_show(number->text).text, wh_dtype_name(r->dtype),
                        wh_is_whole(number) && r->dtype != WH_INT64 ? "a wider" : "a floating");
    if (r->file.symmetry == WH_MM_SKEW && (*value < -high || -*value < low))
        return wh_blame(fault, line, "the negative of %s, across the diagonal, does not fit %s",
                        wh_show(number->text).text, wh_dtype_name(r->dtype));
    return true;
}

WH_INLINE bool to_real(const reader *r, const wh_number *number, double *value, const char *line,
                       wh_fault *fault)
{
    /* The least magnitudes that round to infinity. */
    static const double overflow[] = {[WH_FLOAT16] = 0x1.ffep15,
                                      [WH_BFLOAT16] = 0x1.ffp127,
                                      [WH_FLOAT32] = INFINITY,
                                      [WH_FLOAT64] = INFINITY};
    wh_dtype part = wh_real_dtype(r->dtype);
    *value = part == WH_FLOAT32 ? (double)wh_number_to_float(number) : wh_number_to_double(number);
    if (fabs(*value) >= overflow[part] && number->kind == WH_FINITE)
        return wh_blame(fault, line, "the value %s does not fit %s", wh_show(number->text).text,
                        wh_dtype_name(r->dtype));
    return true;
}

static bool check_diagonal(const wh_mm_file *file, const entry *e, const char *line,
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

WH_INLINE bool store(const reader *r, form f, const entry *e, int64_t k, const char *line,
                     wh_fault *fault)
{
    const wh_mm_file *file = &r->file;
    if (file->field == WH_MM_INTEGER && !wh_is_plain(&e->value[0]) &&
        !check_integer(&e->value[0], line, fault))
        return false;
    if (file->symmetry >= WH_MM_SKEW && e->index[0] == e->index[1] &&
        !check_diagonal(file, e, line, fault))
        return false;

    bool integral = r->dtype <= WH_INT64;
    int64_t integer = 1;
    double parts[2] = {1, 0};
    if (integral && !to_integer(r, &e->value[0], &integer, line, fault))
        return false;
    for (int i = 0; !integral && i < f.values; i++)
        if (!to_real(r, &e->value[i], &parts[i], line, fault))
            return false;
    if (!r->rows)
        return true;

    r->rows[k] = e->index[0] - 1;
    r->cols[k] = e->index[1] - 1;
    if (integral)
        ((int64_t *)r->values)[k] = integer;
    else if (f.values == 2)
        memcpy((double *)r->values + 2 * k, parts, sizeof parts);
    else
        ((double *)r->values)[k] = parts[0];
    return true;
}

WH_INLINE void parse_chunk(const reader *r, form f, chunk *c)
{
    static const char one[] = "1";
    /* What no line overwrites: a pattern's value, and a place off the diagonal. */
    entry e = {.index = {2, 1}, .value = {{.text = {one, one + 1}, .digits = 1}}};
    const char *line = c->lines.begin;
    for (int64_t k = c->first; k < c->first + c->count;) {
        const char *next = scan_plain_line(&r->file, f, line, &e);
        if (!next) {
            const char *record = wh_next_record(c->lines, line);
            if (record != line) {
                line = record;
                continue;
            }
            if (!scan_any_line(&r->file, f, line, &e, &c->fault))
                return;
            next = wh_next_line(c->lines, line);
        }
        if (!f.indices && r->rows) {
            e.index[0] = r->rows[k] + 1;
            e.index[1] = r->cols[k] + 1;
        }
        if (!store(r, f, &e, k++, line, &c->fault))
            return;
        line = next;
    }
}

static void parse_chunks(void *args, int64_t begin, int64_t end)
{
    const reader *r = args;
    form f = {r->file.index_fields, r->file.value_fields};
    for (chunk *c = r->chunks + begin; c < r->chunks + end; c++) {
        if (f.values == 0)
            parse_chunk(r, (form){2, 0}, c);
        else if (f.values == 2)
            parse_chunk(r, (form){f.indices ? 2 : 0, 2}, c);
        else if (f.indices)
            parse_chunk(r, (form){2, 1}, c);
        else
            parse_chunk(r, (form){0, 1}, c);
    }
}

static void count_chunks(void *args, int64_t begin, int64_t end)
{
    chunk *chunks = args;
    for (int64_t i = begin; i < end; i++)
        chunks[i].count = wh_count_records(chunks[i].lines);
}

static int64_t cut_into_chunks(wh_lines body, chunk *chunks)
{
    int64_t count = 0;
    for (const char *p = body.begin; p < body.end; count++) {
        const char *end = wh_next_line(body, p + wh_min64(CHUNK_BYTES, body.end - p) - 1);
        chunks[count] = (chunk){.lines = {p, end}};
        p = end;
    }
    return count;
}

/* An array lists its columns in turn, each from the top of the part that it stores. */
static void place_array(const reader *r)
{
    const wh_mm_file *file = &r->file;
    for (int64_t col = 0, k = 0; k < file->claimed; col++) {
        int64_t top = file->symmetry == WH_MM_GENERAL ? 0 : col + (file->symmetry == WH_MM_SKEW);
        for (int64_t row = top; row < file->shape[0]; row++, k++) {
            r->rows[k] = row;
            r->cols[k] = col;
        }
    }
}

const char *wh_mm_find_entry(const wh_mm_file *file, int64_t k)
{
    const char *line = wh_next_record(file->body, file->body.begin);
    for (; k > 0 && line < file->body.end; k--)
        line = wh_next_record(file->body, wh_next_line(file->body, line));
    return line < file->body.end ? line : line - 1;
}

wh_status wh_mm_new_entries(int64_t count, wh_dtype dtype, wh_mm_entries *entries)
{
    entries->indices = wh_adopt(wh_tensor_new(WH_INT64, 2, (int64_t[]){2, count}));
    entries->values = entries->indices ? wh_adopt(wh_tensor_new(dtype, 1, &count)) : NULL;
    return entries->values ? WH_OK : wh_failure();
}

static wh_status allocate(reader *r, wh_mm_entries *entries)
{
    wh_dtype real = r->file.field == WH_MM_COMPLEX ? WH_COMPLEX128 : WH_FLOAT64;
    WH_TRY(wh_mm_new_entries(r->file.claimed, r->dtype <= WH_INT64 ? WH_INT64 : real, entries));
    r->rows = wh_data(entries->indices);
    r->cols = r->rows + r->file.claimed;
    r->values = wh_data(entries->values);
    if (r->file.is_array)
        place_array(r);
    return WH_OK;
}

static wh_status fail_count(const wh_mm_file *file, int64_t found)
{
    wh_fault fault;
    wh_set_fault(&fault, wh_mm_find_entry(file, file->claimed),
                 "too %s entries: the header promises %" PRId64 ", but the file holds %" PRId64,
                 found < file->claimed ? "few" : "many", file->claimed, found);
    return wh_fail_at(file->text, file->name, &fault);
}

wh_status wh_mm_read_entries(const wh_mm_file *file, wh_dtype dtype, wh_mm_entries *entries)
{
    reader r = {.file = *file, .dtype = dtype};
    r.chunks = wh_scratch((file->body.end - file->body.begin) / CHUNK_BYTES + 1, sizeof(chunk));
    if (!r.chunks)
        return wh_failure();
    int64_t chunks = cut_into_chunks(file->body, r.chunks);
    wh_parallel_for(chunks, 1, count_chunks, r.chunks);
    int64_t found = 0;
    for (int64_t i = 0; i < chunks; i++) {
        r.chunks[i].first = found;
        found += r.chunks[i].count;
    }

    /* A wrong count often comes from a wrong line, which is the more useful thing to name. */
    if (found == file->claimed)
        WH_TRY(allocate(&r, entries));
    wh_parallel_for(chunks, 1, parse_chunks, &r);
    for (int64_t i = 0; i < chunks; i++)
        if (r.chunks[i].fault.at)
            return wh_fail_at(file->text, file->name, &r.chunks[i].fault);
    return found == file->claimed ? WH_OK : fail_count(file, found);
}
