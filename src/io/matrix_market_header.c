/* The banner and the size line, and how the body spells its fields. */
#include "io/matrix_market.h"

#include "io/number.h"

typedef struct {
    const char *word;
    int value;
} choice;

/* One word of the banner. */
typedef struct {
    const char *name, *expected;
    choice choices[7];
} slot;

enum { OBJECT, FORMAT, FIELD, SYMMETRY, SLOTS };

static const slot slots[SLOTS] = {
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

static bool parts_words(char c)
{
    return wh_is_blank(c) || c == ',' || c == ';' || c == '"';
}

static wh_span next_word(const char *p)
{
    while (parts_words(*p))
        p++;
    wh_span word = {p, p};
    while (*word.end != '\n' && !parts_words(*word.end))
        word.end++;
    return word;
}

static bool is_word(wh_span span, const char *word)
{
    return wh_match_word(span.begin, word) == span.end;
}

static bool choose(wh_span word, const slot *s, int *value, wh_fault *fault)
{
    for (const choice *c = s->choices; c->word; c++)
        if (is_word(word, c->word)) {
            *value = c->value;
            return true;
        }
    if (word.begin == word.end)
        return wh_blame(fault, word.begin, "the banner lacks the %s: %s", s->name, s->expected);
    return wh_blame(fault, word.begin, "the %s must be %s, not '%s'", s->name, s->expected,
                    wh_show(word).text);
}

/* Whatever stands above the banner is a title. */
static bool find_banner(wh_mm_file *file, wh_fault *fault)
{
    wh_lines text = file->text;
    for (file->banner = text.begin; file->banner < text.end;
         file->banner = wh_next_line(text, file->banner)) {
        wh_span word = next_word(file->banner);
        if (is_word(word, "%%matrixmarket") || is_word(word, "%matrixmarket"))
            return true;
    }
    if (text.end - text.begin == 1)
        return wh_blame(fault, text.begin, "the file is empty");
    wh_span first = {text.begin, wh_next_line(text, text.begin) - 1};
    return wh_blame(fault, text.begin,
                    "expected a banner such as '%%%%MatrixMarket matrix coordinate real general', "
                    "but found '%s'",
                    wh_show(first).text);
}

static bool read_banner(wh_mm_file *file, wh_fault *fault)
{
    int chosen[SLOTS];
    wh_span word = next_word(file->banner);
    for (int i = 0; i < SLOTS; i++) {
        word = next_word(word.end);
        if (!choose(word, &slots[i], &chosen[i], fault))
            return false;
    }
    word = next_word(word.end);
    if (word.begin < word.end && *word.begin != '%' && *word.begin != '#')
        return wh_blame(fault, word.begin, "the banner has '%s' after the symmetry",
                        wh_show(word).text);
    file->is_array = chosen[FORMAT];
    file->field = (wh_mm_field)chosen[FIELD];
    file->symmetry = (wh_mm_symmetry)chosen[SYMMETRY];
    if (file->is_array && file->field == WH_MM_PATTERN)
        return wh_blame(fault, file->banner, "an array file cannot have the field pattern");
    file->index_fields = file->is_array ? 0 : 2;
    file->value_fields = (file->field != WH_MM_PATTERN) + (file->field == WH_MM_COMPLEX);
    return true;
}

bool wh_mm_read_count(wh_span field, const char *what, int64_t low, int64_t high, int64_t *value,
                      wh_fault *fault)
{
    wh_number number;
    if (wh_may_be_grouped(field))
        return wh_blame(fault, field.begin, "the %s '%s' is ambiguous; write it in digits alone",
                        what, wh_show(field).text);
    if (!(wh_parse_number(field, '.', &number) || wh_parse_number(field, ',', &number)) ||
        !wh_is_whole(&number))
        return wh_blame(fault, field.begin, "the %s '%s' is not an integer", what,
                        wh_show(field).text);
    if (!wh_number_to_int(&number, value) || *value < low || *value > high)
        return wh_blame(fault, field.begin,
                        "the %s %s is outside the range %" PRId64 " to %" PRId64, what,
                        wh_show(field).text, low, high);
    return true;
}

/* A symmetric array lists its lower triangle, and a skew one leaves out the diagonal too. */
static bool count_array_entries(wh_mm_file *file, wh_fault *fault)
{
    int64_t rows = file->shape[0];
    if (__builtin_mul_overflow(rows, file->shape[1], &file->claimed))
        return wh_blame(fault, file->size_line, "the array has more entries than a file can hold");
    if (file->symmetry != WH_MM_GENERAL)
        file->claimed = (file->claimed - rows) / 2 + (file->symmetry == WH_MM_SKEW ? 0 : rows);
    return true;
}

static bool read_sizes(wh_mm_file *file, wh_fault *fault)
{
    const char *line = wh_next_record(file->text, wh_next_line(file->text, file->banner));
    if (line == file->text.end)
        return wh_blame(fault, line - 1, "the file ends before its size line");
    file->size_line = line;
    file->body = (wh_lines){wh_next_line(file->text, line), file->text.end};

    int expected = file->is_array ? 2 : 3;
    wh_span fields[WH_MAX_FIELDS];
    file->separator = wh_find_separator(line, expected);
    if (wh_split_line(line, file->separator, fields, WH_MAX_FIELDS) != expected)
        return wh_blame(fault, line, "expected the numbers of %s, but found '%s'",
                        file->is_array ? "rows and columns" : "rows, columns and entries",
                        wh_show((wh_span){line, file->body.begin - 1}).text);
    if (!wh_mm_read_count(fields[0], "row count", 0, INT64_MAX, &file->shape[0], fault) ||
        !wh_mm_read_count(fields[1], "column count", 0, INT64_MAX, &file->shape[1], fault))
        return false;
    if (file->symmetry != WH_MM_GENERAL && file->shape[0] != file->shape[1])
        return wh_blame(fault, line,
                        "a matrix with a symmetry must be square, not %" PRId64 " by %" PRId64,
                        file->shape[0], file->shape[1]);
    if (file->is_array)
        return count_array_entries(file, fault);
    return wh_mm_read_count(fields[2], "entry count", 0, INT64_MAX, &file->claimed, fault);
}

/* The body may differ from the size line, as when a table is pasted under a typed header. */
static void find_spelling(wh_mm_file *file)
{
    bool semicolons = file->separator == ';';
    const char *first = wh_next_record(file->body, file->body.begin);
    if (first < file->body.end)
        file->separator = wh_find_separator(first, file->index_fields + file->value_fields);
    semicolons |= file->separator == ';';
    file->decimal_mark = '.';
    if (file->value_fields)
        file->decimal_mark = wh_find_decimal_mark(file->body, file->separator, semicolons);
}

bool wh_mm_read_header(wh_mm_file *file, wh_fault *fault)
{
    if (!find_banner(file, fault) || !read_banner(file, fault) || !read_sizes(file, fault))
        return false;
    find_spelling(file);
    return true;
}
