/* The banner and the size line, and how the body spells its fields. */
#include "io/matrix_market.h"

typedef struct {
    const char *word;
    int value;
} choice;

/* One word of the banner. */
typedef struct {
    const char *name, *expected;
    choice choices[7];
} banner_word;

static const banner_word slots[WH_MM_SLOTS] = {
    {"object", "matrix", {{"matrix", 0}}},
    {"format", "coordinate or array", {{"coordinate", false}, {"array", true}}},
    {"field",
     "real, integer, complex or pattern",
     {{"real", WH_MM_REAL},
      {"double", WH_MM_REAL},
      {"integer", WH_MM_INTEGER},
      {"unsigned-integer", WH_MM_INTEGER},
      {"complex", WH_MM_COMPLEX},
      {"pattern", WH_MM_PATTERN}}},
    {"symmetry",
     "general, symmetric, skew-symmetric or hermitian",
     {{"general", WH_MM_GENERAL},
      {"symmetric", WH_MM_SYMMETRIC},
      {"skew-symmetric", WH_MM_SKEW},
      {"hermitian", WH_MM_HERMITIAN}}},
};

bool wh_mm_choose(wh_mm_slot slot, wh_span word, int *value, wh_fault *fault)
{
    const banner_word *s = &slots[slot];
    for (const choice *c = s->choices; c->word; c++)
        if (wh_is_word(word, c->word)) {
            *value = c->value;
            return true;
        }
    if (word.begin == word.end && *word.begin)
        return wh_blame(fault, word.begin, "the banner lacks the %s: %s", s->name, s->expected);
    return wh_blame(fault, word.begin, "the %s must be %s, not '%s'", s->name, s->expected,
                    wh_show(word).text);
}

const char *wh_mm_word(wh_mm_slot slot, int value)
{
    const choice *c = slots[slot].choices;
    while (c->value != value)
        c++;
    return c->word;
}

/* Whatever stands above the banner is a title. */
static wh_status seek_banner(wh_source *source)
{
    wh_excerpt first = wh_show_line(source->at);
    for (;;) {
        for (; source->at < source->block.end;
             source->at = wh_next_line(source->block, source->at)) {
            wh_span word = wh_next_word(source->at);
            if (wh_is_word(word, "%%matrixmarket") || wh_is_word(word, "%matrixmarket"))
                return WH_OK;
        }
        if (source->is_last)
            break;
        WH_TRY(wh_source_advance(source));
    }
    if (!*first.text && wh_source_line(source, source->at) == 1)
        return wh_fail_on_line(source->path, 1, "the file is empty");
    return wh_fail_on_line(source->path, 1,
                           "expected a banner such as '%%%%MatrixMarket matrix coordinate real "
                           "general', but found '%s'",
                           first.text);
}

static bool read_banner(wh_mm_file *file, const char *line, wh_fault *fault)
{
    int chosen[WH_MM_SLOTS];
    wh_span word = wh_next_word(line);
    for (int i = 0; i < WH_MM_SLOTS; i++) {
        word = wh_next_word(word.end);
        if (!wh_mm_choose((wh_mm_slot)i, word, &chosen[i], fault))
            return false;
    }
    word = wh_next_word(word.end);
    if (word.begin < word.end && *word.begin != '%' && *word.begin != '#')
        return wh_blame(fault, word.begin, "the banner has '%s' after the symmetry",
                        wh_show(word).text);
    file->is_array = chosen[WH_MM_FORMAT];
    file->field = (wh_mm_field)chosen[WH_MM_FIELD];
    file->symmetry = (wh_mm_symmetry)chosen[WH_MM_SYMMETRY];
    if (file->is_array && file->field == WH_MM_PATTERN)
        return wh_blame(fault, line, "an array file cannot have the field pattern");
    file->form.indices = file->is_array ? 0 : 2;
    file->form.values = (file->field != WH_MM_PATTERN) + (file->field == WH_MM_COMPLEX);
    return true;
}

static bool choose_dtype(wh_mm_file *file, const char *line, wh_fault *fault)
{
    static const wh_dtype natural[] = {[WH_MM_REAL] = WH_FLOAT64,
                                       [WH_MM_INTEGER] = WH_INT64,
                                       [WH_MM_COMPLEX] = WH_COMPLEX128,
                                       [WH_MM_PATTERN] = WH_FLOAT64};
    if (file->dtype == WH_AUTO)
        file->dtype = natural[file->field];
    if (file->field == WH_MM_COMPLEX && wh_kind_of(file->dtype) != WH_KIND_COMPLEX)
        return wh_blame(fault, line, "the file is complex, and %s would lose the imaginary parts",
                        wh_dtype_name(file->dtype));
    return true;
}

/* A symmetric array lists its lower triangle, and a skew one leaves out the diagonal too. */
static bool count_array_entries(wh_mm_file *file, const char *line, wh_fault *fault)
{
    int64_t rows = file->shape[0];
    if (__builtin_mul_overflow(rows, file->shape[1], &file->claimed))
        return wh_blame(fault, line, "the array has more entries than a file can hold");
    if (file->symmetry != WH_MM_GENERAL)
        file->claimed = (file->claimed - rows) / 2 + (file->symmetry == WH_MM_SKEW ? 0 : rows);
    return true;
}

static bool read_sizes(wh_mm_file *file, const char *line, wh_fault *fault)
{
    if (line == file->source.block.end)
        return wh_blame(fault, line, "the file ends before its size line");
    int expected = file->is_array ? 2 : 3;
    wh_span fields[WH_MAX_FIELDS];
    char separator = wh_find_separator(line, expected);
    file->has_semicolons = separator == ';';
    if (wh_split_line(line, separator, fields, WH_MAX_FIELDS) != expected)
        return wh_blame(fault, line, "expected the numbers of %s, but found '%s'",
                        file->is_array ? "rows and columns" : "rows, columns and entries",
                        wh_show_line(line).text);
    if (!wh_read_count(fields[0], "row count", 0, INT64_MAX, &file->shape[0], fault) ||
        !wh_read_count(fields[1], "column count", 0, INT64_MAX, &file->shape[1], fault))
        return false;
    if (file->symmetry != WH_MM_GENERAL && file->shape[0] != file->shape[1])
        return wh_blame(fault, line,
                        "a matrix with a symmetry must be square, not %" PRId64 " by %" PRId64,
                        file->shape[0], file->shape[1]);
    if (file->is_array)
        return count_array_entries(file, line, fault);
    return wh_read_count(fields[2], "entry count", 0, INT64_MAX, &file->claimed, fault);
}

static wh_status skip_to_next_record(wh_source *source)
{
    source->at = wh_next_line(source->block, source->at);
    return wh_source_seek_record(source);
}

wh_status wh_mm_open(wh_mm_file *file, const char *path, wh_dtype dtype, int64_t block_bytes)
{
    *file = (wh_mm_file){.source.file = -1, .dtype = dtype, .spelling = {' ', '.'}};
    wh_source *source = &file->source;
    wh_fault fault;
    if (dtype != WH_AUTO)
        WH_TRY(wh_check_dtype(dtype));
    WH_TRY(wh_source_open(source, path, block_bytes));
    WH_TRY(seek_banner(source));
    if (!read_banner(file, source->at, &fault) || !choose_dtype(file, source->at, &fault))
        return wh_source_fail(source, &fault);
    WH_TRY(skip_to_next_record(source));
    if (!read_sizes(file, source->at, &fault))
        return wh_source_fail(source, &fault);
    WH_TRY(skip_to_next_record(source));

    /* The body may differ from the size line, as when a table is pasted under a typed header. */
    if (source->at < source->block.end)
        file->spelling.separator =
            wh_find_separator(source->at, file->form.indices + file->form.values);
    file->has_semicolons |= file->spelling.separator == ';';
    file->mark_is_settled = file->form.values == 0;
    file->next[0] = wh_mm_top_row(file->symmetry, 0);
    return WH_OK;
}

/* Carries the search on from the line after the source's block, with a source of its own. */
static wh_status search_ahead(const wh_source *source, wh_mark_search *search, wh_source *ahead)
{
    int64_t searched = wh_source_line(source, source->block.end);
    WH_TRY(wh_source_open(ahead, source->path, source->block_bytes));
    while (!ahead->is_last) {
        WH_TRY(wh_source_advance(ahead));
        if (ahead->lines_before >= searched &&
            wh_find_decimal_mark(search, ahead->block, ahead->is_last))
            break;
    }
    return WH_OK;
}

wh_status wh_mm_settle_decimal_mark(wh_mm_file *file)
{
    const wh_source *source = &file->source;
    wh_lines text = wh_source_rest(source);
    char separator = file->spelling.separator;
    if (file->mark_is_settled || (!source->is_last && !wh_may_hold_marks(text, separator)))
        return WH_OK;
    wh_mark_search search = {.separator = separator,
                             .end_column = file->form.indices + file->form.values,
                             .comma_is_likely = file->has_semicolons,
                             .mark = '.'};
    wh_status status = WH_OK;
    if (!wh_find_decimal_mark(&search, text, source->is_last)) {
        wh_source ahead;
        status = search_ahead(source, &search, &ahead);
        wh_source_close(&ahead);
    }
    file->spelling.decimal_mark = search.mark;
    file->mark_is_settled = true;
    return status;
}
