/* Lines and fields of a table in text, as people and spreadsheets save it. Every line of a wh_lines
 * ends in '\n', and eight readable bytes follow the last one, so scanners need no bounds. Only
 * wh_decode_text uses the thread's error state; the rest may run on worker threads. */
#ifndef WH_IO_TEXT_TEXT_H
#define WH_IO_TEXT_TEXT_H

#include "io/bytes.h"

#include <string.h>

/* A span of whole lines. */
typedef wh_span wh_lines;

typedef enum { WH_UTF8, WH_UTF16_LITTLE, WH_UTF16_BIG } wh_encoding;

/* As the byte-order mark says. */
wh_encoding wh_encoding_of(const wh_bytes *start);

/* How many of the next `size` bytes of the file make whole lines; perhaps none. */
int64_t wh_cut_after_line(wh_encoding encoding, const char *data, int64_t size);

/* Turns `bytes`, the next lines of the file, into UTF-8 lines that point into them. Takes
 * byte-order marks, UTF-16, no-break spaces and any of the three line ends. */
wh_status wh_decode_text(wh_encoding encoding, bool is_first, wh_bytes *bytes, const char *name,
                         wh_lines *text);

static inline bool wh_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool wh_is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static inline const char *wh_skip_blanks(const char *p)
{
    while (wh_is_blank(*p))
        p++;
    return p;
}

static inline bool wh_holds(wh_span span, char c)
{
    return memchr(span.begin, c, (size_t)(span.end - span.begin)) != NULL;
}

/* The end of `word`, given in lower case, if the text at `p` starts with it in any case. */
const char *wh_match_word(const char *p, const char *word);

static inline bool wh_is_word(wh_span span, const char *word)
{
    return wh_match_word(span.begin, word) == span.end;
}

/* The start of the line after the one that holds `p`. */
const char *wh_next_line(wh_lines text, const char *p);

/* A record is a line that is neither a comment, which starts with % or #, nor a row of
 * empty fields. This finds the first from line `p` on, or gives `text.end`. */
const char *wh_next_record(wh_lines text, const char *p);
int64_t wh_count_records(wh_lines text);

static inline const char *wh_record_after(wh_lines text, const char *line)
{
    return wh_next_record(text, wh_next_line(text, line));
}

/* Record `k`, or `text.end` if there are too few. Cost: O(k). */
const char *wh_find_record(wh_lines text, int64_t k);

/* The first word from `p` on, between blanks, commas, semicolons or quotes; empty at the line's
 * end. */
wh_span wh_next_word(const char *p);

/* Cuts `line` at `separator`, which is ' ' for any run of blanks. Fields lose their outer
 * blanks and quotes; empty ones at the end, and a comment after a blank, are dropped.
 * Stores at most `capacity` fields, and returns how many there are. */
int64_t wh_split_line(const char *line, char separator, wh_span *fields, int capacity);

/* The same for fields of text, where a comment needs a blank after its mark too: "flat #5". */
int64_t wh_split_names(const char *line, char separator, wh_span *fields, int capacity);

/* The fields of a line that a reader can use; it may have more. */
enum { WH_MAX_FIELDS = 64 };

/* The separator that cuts `line` into `count` fields, at most WH_MAX_FIELDS, or else the
 * one that gives the most. */
char wh_find_separator(const char *line, int count);

/* What is wrong with a text, and where. `at` is NULL while nothing is. */
typedef struct {
    const char *at;
    char cause[247];
    bool is_provisional; /* later lines may show it to be no fault */
} wh_fault;

void wh_set_fault(wh_fault *fault, const char *at, const char *format, ...)
    __attribute__((format(printf, 3, 4), cold));

/* Records a fault, as an expression for `return`. */
#define wh_blame(fault, ...) (wh_set_fault(fault, __VA_ARGS__), false)

/* The start of `span` in printable ASCII: wh_show(...).text lasts to the end of the statement. */
typedef struct {
    char text[48];
} wh_excerpt;
wh_excerpt wh_show(wh_span span);
wh_excerpt wh_show_line(const char *line);

#endif
