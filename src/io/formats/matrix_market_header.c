/* The banner, and how the body spells its fields. */
#include "io/formats/matrix_market.h"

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

/* Lines above the banner are skipped as a title. */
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

static wh_status read_header(wh_mm_file *file)
{
    wh_source *source = &file->source;
    wh_fault fault;
    WH_TRY(seek_banner(source));
    if (!read_banner(file, source->at, &fault) || !choose_dtype(file, source->at, &fault))
        return wh_source_fail(source, &fault);
    WH_TRY(wh_mm_read_sizes(file));

    /* The body may differ from the size line, as when a table is pasted under a typed header. */
    if (source->at < source->block.end)
        file->spelling.separator =
            wh_find_separator(source->at, file->form.indices + file->form.values);
    file->has_semicolons |= file->spelling.separator == ';';
    file->mark_is_settled = file->form.values == 0;
    file->next[0] = wh_mm_top_row(file->symmetry, 0);
    return WH_OK;
}

static wh_status check_head(const wh_source *head, const void *unread)
{
    wh_mm_file file = *(const wh_mm_file *)unread;
    wh_entries entries;
    file.source = *head;
    WH_TRY(read_header(&file));
    return wh_mm_read_entries(&file, &entries);
}

wh_status wh_mm_open(wh_mm_file *file, const char *path, wh_dtype dtype, int64_t block_bytes)
{
    *file = (wh_mm_file){.source.file = -1, .dtype = dtype, .spelling = {' ', '.'}};
    if (dtype != WH_AUTO)
        WH_TRY(wh_check_dtype(dtype));
    WH_TRY(wh_source_open(&file->source, path, block_bytes, check_head, file));
    return read_header(file);
}

static bool find_mark(void *search, wh_lines text, bool is_last)
{
    return wh_find_decimal_mark(search, text, is_last);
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
    wh_status status = wh_source_look_ahead(source, find_mark, &search);
    file->spelling.decimal_mark = search.mark;
    file->mark_is_settled = true;
    return status;
}
