/* The sizes. Some collections put them in a comment, and the first entry may then look like a size
 * line. A size line that fits the entries always wins, since that is what the standard says. */
#include "io/formats/matrix_market.h"

enum { MOST_COMMENTS = 8 };

typedef struct {
    int64_t shape[2], entries;
    bool has_semicolons;
} sizes;

/* A symmetric array lists its lower triangle, and a skew one leaves out the diagonal too. */
static bool count_array_entries(wh_mm_symmetry symmetry, const char *line, sizes *s,
                                wh_fault *fault)
{
    int64_t rows = s->shape[0];
    if (__builtin_mul_overflow(rows, s->shape[1], &s->entries))
        return wh_blame(fault, line, "the array has more entries than a file can hold");
    if (symmetry != WH_MM_GENERAL)
        s->entries = (s->entries - rows) / 2 + (symmetry == WH_MM_SKEW ? 0 : rows);
    return true;
}

static bool parse_sizes(const wh_mm_file *file, const char *line, sizes *s, wh_fault *fault)
{
    if (line == file->source.block.end)
        return wh_blame(fault, line, "the file ends before its size line");
    int expected = file->is_array ? 2 : 3;
    wh_span fields[WH_MAX_FIELDS];
    char separator = wh_find_separator(line, expected);
    s->has_semicolons = separator == ';';
    if (wh_split_line(line, separator, fields, WH_MAX_FIELDS) != expected)
        return wh_blame(fault, line, "expected the numbers of %s, but found '%s'",
                        file->is_array ? "rows and columns" : "rows, columns and entries",
                        wh_show_line(line).text);
    if (!wh_read_count(fields[0], "row count", 0, INT64_MAX, &s->shape[0], fault) ||
        !wh_read_count(fields[1], "column count", 0, INT64_MAX, &s->shape[1], fault))
        return false;
    if (file->symmetry != WH_MM_GENERAL && s->shape[0] != s->shape[1])
        return wh_blame(fault, line,
                        "a matrix with a symmetry must be square, not %" PRId64 " by %" PRId64,
                        s->shape[0], s->shape[1]);
    if (file->is_array)
        return count_array_entries(file->symmetry, line, s, fault);
    return wh_read_count(fields[2], "entry count", 0, INT64_MAX, &s->entries, fault);
}

/* Moves to the first record, and keeps the sizes that the comments on the way could be. */
static wh_status read_comments(wh_mm_file *file, sizes *found, int *count)
{
    wh_source *source = &file->source;
    source->at = wh_next_line(source->block, source->at);
    for (;;) {
        const char *record = wh_next_record(source->block, source->at);
        for (; source->at < record; source->at = wh_next_line(source->block, source->at)) {
            const char *p = source->at + strspn(source->at, "%#,; \t");
            wh_fault ignored;
            if (*count < MOST_COMMENTS && wh_is_digit(*p))
                *count += parse_sizes(file, p, &found[*count], &ignored);
        }
        if (record < source->block.end || source->is_last)
            return WH_OK;
        WH_TRY(wh_source_advance(source));
    }
}

/* What the records say, the first one included. */
typedef struct {
    int64_t records;
    int64_t largest[2]; /* the largest indices after the first record */
    bool needs_largest;
} survey;

static bool add_to_survey(void *state, wh_lines text, bool is_last)
{
    survey *s = state;
    if (!s->needs_largest) {
        s->records += wh_count_records(text);
        return is_last;
    }
    for (const char *line = wh_next_record(text, text.begin); line < text.end;
         line = wh_record_after(text, line), s->records++) {
        wh_span word = {line, line};
        for (int i = 0; i < 2 && s->records; i++) {
            wh_number number;
            int64_t index = 0;
            word = wh_next_word(word.end);
            if (wh_is_number(word, &number) && wh_number_to_int(&number, &index))
                s->largest[i] = wh_max64(s->largest[i], index);
        }
    }
    return is_last;
}

/* Points `*chosen` at the comment whose entry count matches the file, if there is one, unless the
 * size line `stated`, which may be NULL, fits the entries. */
static wh_status choose(const wh_mm_file *file, const sizes *stated, const sizes *comments,
                        int count, const sizes **chosen)
{
    survey s = {0};
    for (int i = 0; stated && i < count; i++) {
        const sizes *c = &comments[i];
        /* A file that repeats its size line in a comment, and has lost an entry, is refused. */
        if (c->entries == stated->entries && memcmp(c->shape, stated->shape, sizeof c->shape) == 0)
            return WH_OK;
        s.needs_largest |= !file->is_array && c->entries - 1 == stated->entries;
    }
    if (wh_is_head(&file->source))
        return wh_source_fail(&file->source, &(wh_fault){file->source.at, .is_provisional = true});
    WH_TRY(wh_source_look_ahead(&file->source, add_to_survey, &s));
    if (stated && stated->entries == s.records - 1 && s.largest[0] <= stated->shape[0] &&
        s.largest[1] <= stated->shape[1])
        return WH_OK;
    for (int i = 0; i < count; i++)
        if (comments[i].entries == s.records)
            *chosen = &comments[i];
    return WH_OK;
}

wh_status wh_mm_read_sizes(wh_mm_file *file)
{
    wh_source *source = &file->source;
    sizes comments[MOST_COMMENTS];
    sizes line;
    int count = 0;
    wh_fault fault;
    WH_TRY(read_comments(file, comments, &count));
    const sizes *stated = parse_sizes(file, source->at, &line, &fault) ? &line : NULL;
    if (!stated && !count)
        return wh_source_fail(source, &fault);
    const sizes *chosen = stated ? stated : &comments[count - 1];
    if (count + (stated != NULL) > 1)
        WH_TRY(choose(file, stated, comments, count, &chosen));
    memcpy(file->shape, chosen->shape, sizeof file->shape);
    file->claimed = chosen->entries;
    file->has_semicolons = chosen->has_semicolons;
    if (chosen == stated)
        source->at = wh_next_line(source->block, source->at);
    return wh_source_seek_record(source);
}
