/* Writing. Values are widened to int64, float64 or complex128, so that they come back exactly in
 * those and in their own dtype. Runs of entries are printed in parallel, and written in order. */
#include "io/formats/matrix_market.h"

#include "base/alloc.h"
#include "base/parallel.h"
#include "engine/launch.h"
#include "tensor/scope.h"
#include "wherry/wherry.h"

enum { RUN_ENTRIES = 4096, ROUND_RUNS = 32, LONGEST_LINE = 4 * WH_PRINTED_BYTES };

typedef struct {
    bool is_array;
    wh_mm_field field;
    wh_mm_symmetry symmetry;
    int64_t shape[2], count;
    const int64_t *rows, *cols; /* NULL for an array, whose values go column by column */
    wh_dtype dtype;
    const void *values;

    int64_t first; /* the first entry of this round */
    char *text;    /* with equal room for each of its runs */
    int64_t run_bytes;
    char *ends[ROUND_RUNS];
} writer;

typedef struct {
    int64_t integer;
    double real, imaginary;
} value;

/* Zero for entry -1. */
static value value_at(const writer *w, int64_t k)
{
    const double *reals = w->values;
    if (k < 0)
        return (value){0};
    if (w->dtype == WH_INT64)
        return (value){.integer = ((const int64_t *)w->values)[k]};
    if (w->dtype == WH_FLOAT64)
        return (value){.real = reals[k]};
    return (value){.real = reals[2 * k], .imaginary = reals[2 * k + 1]};
}

static int64_t row_of(const writer *w, int64_t k)
{
    return w->is_array ? k % w->shape[0] : w->rows[k];
}

static int64_t col_of(const writer *w, int64_t k)
{
    return w->is_array ? k / w->shape[0] : w->cols[k];
}

static bool is_listed(const writer *w, int64_t k)
{
    return w->symmetry == WH_MM_GENERAL || row_of(w, k) >= wh_mm_top_row(w->symmetry, col_of(w, k));
}

/* The entry at a position, or -1. Coordinates are sorted when there is a symmetry. */
static int64_t find_entry(const writer *w, int64_t row, int64_t col)
{
    if (w->is_array)
        return col * w->shape[0] + row;
    int64_t low = 0;
    for (int64_t high = w->count; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (w->rows[middle] < row || (w->rows[middle] == row && w->cols[middle] < col))
            low = middle + 1;
        else
            high = middle;
    }
    return low < w->count && w->rows[low] == row && w->cols[low] == col ? low : -1;
}

static bool same(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

static bool matches_mirror(const writer *w, int64_t k)
{
    int64_t mirror = find_entry(w, col_of(w, k), row_of(w, k));
    if (w->field == WH_MM_PATTERN)
        return mirror >= 0;
    value a = value_at(w, k);
    value b = value_at(w, mirror);
    if (w->symmetry == WH_MM_SYMMETRIC)
        return a.integer == b.integer && same(a.real, b.real) && same(a.imaginary, b.imaginary);
    if (w->symmetry == WH_MM_HERMITIAN)
        return mirror == k ? a.imaginary == 0
                           : same(a.real, b.real) && same(a.imaginary, -b.imaginary);
    if (mirror == k)
        return a.integer == 0 && a.real == 0 && a.imaginary == 0;
    return b.integer != INT64_MIN && a.integer == -b.integer && same(a.real, -b.real) &&
           same(a.imaginary, -b.imaginary);
}

/* Checks the symmetry and the field, and counts the entries that the file will list. */
static wh_status check_entries(const writer *w, int64_t *listed)
{
    for (int64_t k = 0; k < w->count; k++) {
        if (w->symmetry != WH_MM_GENERAL && !matches_mirror(w, k))
            return wh_fail(WH_ERR_VALUE,
                           "x is not %s, as x[%" PRId64 ", %" PRId64 "] and x[%" PRId64 ", %" PRId64
                           "] show",
                           wh_mm_word(WH_MM_SYMMETRY, (int)w->symmetry), row_of(w, k), col_of(w, k),
                           col_of(w, k), row_of(w, k));
        double real = w->field == WH_MM_INTEGER ? value_at(w, k).real : 0;
        if (!(real >= -0x1p63 && real < 0x1p63) || real != (double)(int64_t)real ||
            (real == -0x1p63 && w->symmetry == WH_MM_SKEW))
            return wh_fail(WH_ERR_VALUE,
                           "the field integer cannot hold x[%" PRId64 ", %" PRId64
                           "], which is %.17g",
                           row_of(w, k), col_of(w, k), real);
        *listed += is_listed(w, k);
    }
    return WH_OK;
}

static char *print_entry(const writer *w, int64_t k, char *p)
{
    for (int axis = 0; !w->is_array && axis < 2; axis++) {
        p = wh_print_integer(p, (axis ? w->cols : w->rows)[k] + 1);
        *p++ = ' ';
    }
    if (w->field != WH_MM_PATTERN) {
        value v = value_at(w, k);
        if (w->dtype == WH_INT64 || w->field == WH_MM_INTEGER)
            p = wh_print_integer(p, w->dtype == WH_INT64 ? v.integer : (int64_t)v.real);
        else
            p = wh_print_double(p, v.real);
        *p++ = ' ';
        if (w->field == WH_MM_COMPLEX)
            p = wh_print_double(p, v.imaginary) + 1;
    }
    p[-1] = '\n';
    return p;
}

static void print_runs(void *args, int64_t begin, int64_t end)
{
    writer *w = args;
    for (int64_t run = begin; run < end; run++) {
        char *p = w->text + run * w->run_bytes;
        int64_t first = w->first + run * RUN_ENTRIES;
        for (int64_t k = first; k < wh_min64(first + RUN_ENTRIES, w->count); k++)
            if (is_listed(w, k))
                p = print_entry(w, k, p);
        w->ends[run] = p;
    }
}

typedef struct {
    wh_replacement file;
    wh_zlib *deflater; /* or NULL */
    wh_bytes compressed;
} sink;

static wh_status put(sink *s, const char *begin, const char *end, bool is_last)
{
    if (!s->deflater)
        return wh_replacement_write(&s->file, begin, end - begin);
    s->compressed.size = 0;
    WH_TRY(wh_deflate(s->deflater, (wh_span){begin, end}, is_last, &s->compressed));
    return wh_replacement_write(&s->file, s->compressed.data, s->compressed.size);
}

static wh_status put_header(const writer *w, const char *comment, int64_t listed, sink *s)
{
    char *text = wh_scratch(3 * (int64_t)strlen(comment) + 2 * (int64_t)LONGEST_LINE, 1);
    if (!text)
        return wh_failure();
    char *p = stpcpy(text, "%%MatrixMarket");
    const int words[] = {0, w->is_array, (int)w->field, (int)w->symmetry};
    for (int slot = 0; slot < WH_MM_SLOTS; slot++)
        p = stpcpy(stpcpy(p, " "), wh_mm_word((wh_mm_slot)slot, words[slot]));
    while (*comment) {
        size_t length = strcspn(comment, "\r\n");
        p = mempcpy(stpcpy(p, "\n% "), comment, length);
        comment += length;
        comment += *comment == '\r';
        comment += *comment == '\n';
    }
    const int64_t sizes[] = {w->shape[0], w->shape[1], listed};
    for (int i = 0; i < (w->is_array ? 2 : 3); i++)
        p = wh_print_integer(stpcpy(p, i ? " " : "\n"), sizes[i]);
    *p++ = '\n';
    return put(s, text, p, w->count == 0);
}

static wh_status put_entries(writer *w, sink *s)
{
    int64_t left = wh_ceil_div(w->count, RUN_ENTRIES);
    w->run_bytes = wh_min64(w->count, RUN_ENTRIES) * LONGEST_LINE;
    if (!(w->text = wh_scratch(wh_min64(left, ROUND_RUNS), (size_t)w->run_bytes)))
        return wh_failure();
    for (; left > 0; w->first += (int64_t)ROUND_RUNS * RUN_ENTRIES) {
        int64_t runs = wh_min64(left, ROUND_RUNS);
        wh_parallel_for(runs, 1, print_runs, w);
        for (int64_t run = 0; run < runs; run++)
            WH_TRY(put(s, w->text + run * w->run_bytes, w->ends[run], --left == 0));
    }
    return WH_OK;
}

static wh_status write_file(writer *w, const char *path, const char *comment)
{
    int64_t listed = 0;
    sink s = {0};
    WH_TRY(check_entries(w, &listed));
    WH_TRY(wh_replacement_begin(&s.file, path));
    const char *suffix = strrchr(path, '.');
    const char *rest = suffix ? wh_match_word(suffix, ".gz") : NULL;
    wh_status status = rest && !*rest ? wh_zlib_open(&s.deflater, true, path) : WH_OK;
    if (status == WH_OK)
        status = put_header(w, comment, listed, &s);
    if (status == WH_OK)
        status = put_entries(w, &s);
    wh_zlib_close(s.deflater);
    wh_free(s.compressed.data);
    if (status == WH_OK)
        return wh_replacement_commit(&s.file);
    wh_replacement_abandon(&s.file);
    return status;
}

static wh_status choose(wh_mm_slot slot, const char *word, int *chosen)
{
    wh_fault fault;
    if (!word || wh_mm_choose(slot, (wh_span){word, word + strlen(word)}, chosen, &fault))
        return WH_OK;
    return wh_fail(WH_ERR_VALUE, "%s", fault.cause);
}

static wh_status choose_banner(writer *w, const wh_tensor *x, const wh_matrix_market_options *o)
{
    wh_kind kind = wh_kind_of(x->dtype);
    int field = kind == WH_KIND_COMPLEX ? WH_MM_COMPLEX
                : kind == WH_KIND_FLOAT ? WH_MM_REAL
                                        : WH_MM_INTEGER;
    int symmetry = WH_MM_GENERAL;
    WH_TRY(choose(WH_MM_FIELD, o->field, &field));
    WH_TRY(choose(WH_MM_SYMMETRY, o->symmetry, &symmetry));
    int is_array = !wh_is_sparse(x) && field != WH_MM_PATTERN;
    WH_TRY(choose(WH_MM_FORMAT, o->format, &is_array));
    *w = (writer){.is_array = is_array,
                  .field = (wh_mm_field)field,
                  .symmetry = (wh_mm_symmetry)symmetry,
                  .shape = {x->shape[0], x->shape[1]},
                  .dtype = kind == WH_KIND_COMPLEX ? WH_COMPLEX128
                           : kind == WH_KIND_FLOAT ? WH_FLOAT64
                                                   : WH_INT64};
    const char *field_word = wh_mm_word(WH_MM_FIELD, field);
    const char *symmetry_word = wh_mm_word(WH_MM_SYMMETRY, symmetry);
    if (kind == WH_KIND_COMPLEX && field != WH_MM_COMPLEX && field != WH_MM_PATTERN)
        return wh_fail(WH_ERR_VALUE, "x is %s, and the field %s would lose the imaginary parts",
                       wh_dtype_name(x->dtype), field_word);
    if (is_array && field == WH_MM_PATTERN)
        return wh_fail(WH_ERR_VALUE, "the format array cannot have the field pattern");
    if ((symmetry == WH_MM_HERMITIAN && field != WH_MM_COMPLEX) ||
        (symmetry == WH_MM_SKEW && field == WH_MM_PATTERN))
        return wh_fail(WH_ERR_VALUE, "the symmetry %s cannot have the field %s", symmetry_word,
                       field_word);
    if (symmetry != WH_MM_GENERAL && x->shape[0] != x->shape[1])
        return wh_fail(WH_ERR_VALUE, "x, of shape %s, is not square, so it cannot be %s",
                       WH_SHAPE(x), symmetry_word);
    return WH_OK;
}

/* A contiguous copy, which no other thread can change between the checks and the printing. */
static const void *snapshot(wh_tensor *x, wh_dtype dtype)
{
    x = x ? wh_adopt(wh_converted(x, dtype)) : NULL;
    return x && wh_fetch(x) == WH_OK ? wh_data(x) : NULL;
}

static wh_status gather(writer *w, wh_tensor *x)
{
    if (wh_place_of(x).kind != WH_CPU)
        x = wh_to_place(x, (wh_place){WH_CPU, 0});
    if (w->is_array) {
        x = wh_transpose(wh_to_dense(x), 2, (int64_t[]){1, 0});
        w->count = x ? wh_elements(x) : 0;
        w->values = snapshot(x, w->dtype);
        return w->values ? WH_OK : wh_failure();
    }
    if (x && (x->layout != WH_COO || wh_sparse_rank(x) != 2))
        x = wh_to_coo(x, 2);
    if (w->symmetry != WH_MM_GENERAL || w->field == WH_MM_PATTERN)
        x = wh_coalesce(x);
    if (!(w->rows = snapshot(wh_indices(x), WH_INT64)) ||
        !(w->values = snapshot(wh_values(x), w->dtype)))
        return wh_failure();
    w->count = wh_nnz(x);
    w->cols = w->rows + w->count;
    return WH_OK;
}

static wh_status write_matrix(const char *path, wh_tensor *x, const wh_matrix_market_options *o)
{
    if (!x)
        return wh_failure();
    if (!path)
        return wh_fail(WH_ERR_VALUE, "the path is NULL");
    if (wh_is_symbolic(x))
        return wh_fail(WH_ERR_STATE, "x is a variable of a program, and has no value; fetch it");
    if (x->rank != 2)
        return wh_fail(WH_ERR_VALUE, "x must be a matrix, but has shape %s", WH_SHAPE(x));
    writer w;
    WH_TRY(choose_banner(&w, x, o));
    wh_program *program = wh_set_program(NULL);
    bool recording = wh_is_grad_enabled();
    wh_set_grad_enabled(false);
    wh_status status = gather(&w, x);
    wh_set_grad_enabled(recording);
    wh_set_program(program);
    WH_TRY(status);
    void *token = wh_begin_blocking(INT64_MAX);
    status = write_file(&w, path, o->comment ? o->comment : "");
    wh_end_blocking(token);
    return status;
}

wh_status wh_write_matrix_market(const char *path, wh_tensor *x,
                                 const wh_matrix_market_options *options)
{
    static const wh_matrix_market_options defaults;
    WH_PROCEDURE("write_matrix_market", write_matrix(path, x, options ? options : &defaults));
}
