/* A list of integers: a column, one line, or any number of them between blanks. */
#include "base/alloc.h"
#include "engine/launch.h"
#include "io/formats/entries.h"
#include "io/text/field.h"
#include "io/text/source.h"
#include "tensor/scope.h"
#include "wherry/io.h"

typedef struct {
    int64_t *numbers;
    int64_t count, capacity, limit;
} list;

/* A # starts a comment even inside a word. */
static wh_span next_word(const char *p)
{
    wh_span word = wh_next_word(p);
    const char *mark = memchr(word.begin, '#', (size_t)(word.end - word.begin));
    return (wh_span){word.begin, mark ? mark : word.end};
}

/* From the start of the line's first word to the end of its last. */
static wh_span all_words(const char *line, int64_t *count)
{
    wh_span all = next_word(line);
    *count = 0;
    for (wh_span word = all; word.begin < word.end; word = next_word(word.end), ++*count)
        all.end = word.end;
    return all;
}

/* Several numbers on a line may be a table's row, or one number with a comma in it. */
static bool check_width(const char *line, bool is_alone, const char *heading, wh_fault *fault)
{
    int64_t count = 0;
    int64_t names = 0;
    wh_span words = all_words(line, &count);
    if (count < 2)
        return true;
    if (wh_may_be_grouped(words))
        return wh_blame(fault, line, "'%s' is ambiguous; write one number a line, in digits alone",
                        wh_show(words).text);
    if (heading)
        all_words(heading, &names);
    if (!is_alone && (wh_holds(words, ',') || wh_holds(words, ';') || names == count))
        return wh_blame(fault, line, "expected one column, but found '%s'",
                        wh_show_line(line).text);
    return true;
}

static wh_status read_lines(const wh_source *source, list *out)
{
    wh_lines text = source->block;
    const char *first = wh_next_record(text, text.begin);
    const char *heading = NULL;
    const char *line = first;
    for (; line < text.end && wh_is_heading(line); line = wh_record_after(text, line))
        heading = line;
    if (first == text.end)
        return wh_fail_on_line(source->path, 1, "the file is empty");
    if (line == text.end)
        line = first; /* to say what is wrong with it */
    bool is_alone = wh_record_after(text, line) == text.end;
    for (; line < text.end; line = wh_record_after(text, line)) {
        wh_fault fault;
        for (wh_span word = next_word(line); word.begin < word.end; word = next_word(word.end)) {
            WH_TRY(wh_reserve(&out->numbers, &out->capacity, out->count + 1, sizeof(int64_t)));
            if (!wh_read_count(word, "number", 0, out->limit - 1, &out->numbers[out->count++],
                               &fault))
                return wh_source_fail(source, &fault);
        }
        if (!check_width(line, is_alone, heading, &fault))
            return wh_source_fail(source, &fault);
    }
    return WH_OK;
}

static wh_status check_head(const wh_source *head, const void *limit)
{
    list found = {.limit = *(const int64_t *)limit};
    wh_status status = read_lines(head, &found);
    wh_free(found.numbers);
    return status;
}

static wh_tensor *read_list(const char *path, int64_t limit)
{
    if (limit < 0)
        return wh_fail_null(WH_ERR_VALUE, "limit must not be negative, but is %" PRId64, limit);
    wh_source source;
    list found = {.limit = limit};
    void *token = wh_begin_blocking(INT64_MAX);
    wh_status status = wh_source_open(&source, path, WH_WHOLE_FILE, check_head, &limit);
    if (status == WH_OK)
        status = read_lines(&source, &found);
    wh_source_close(&source);
    wh_end_blocking(token);
    wh_tensor *result = status ? NULL : wh_vector_of(found.numbers, WH_INT64, found.count);
    wh_free(found.numbers);
    return wh_placed(result);
}

wh_tensor *wh_read_index_list(const char *path, int64_t limit)
{
    WH_OPERATION("read_index_list", read_list(path, limit));
}
