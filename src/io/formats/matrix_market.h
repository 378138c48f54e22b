/* The stages of the Matrix Market reader: the header, the entries as listed, and their expansion
 * into the matrix. An entry's mirror is the entry across the diagonal. */
#ifndef WH_IO_FORMATS_MATRIX_MARKET_H
#define WH_IO_FORMATS_MATRIX_MARKET_H

#include "io/formats/entries.h"
#include "io/text/field.h"
#include "io/text/source.h"

/* These two hold `block_bytes` of the text at a time, and check every line as the whole reader
 * does. An entry that is listed with its mirror is noticed only by a read of one of their rows. */
enum { WH_MM_BLOCK_BYTES = 1 << 20 };

/* Rows [begin, end) of what wh_read_matrix_market gives, in its order. */
wh_tensor *wh_read_matrix_market_rows(const char *path, wh_dtype dtype, int64_t begin, int64_t end,
                                      int64_t block_bytes);

/* The number of entries in each row, as int64. */
wh_tensor *wh_count_matrix_market_rows(const char *path, int64_t shape[2], int64_t block_bytes);

/* Reads only the header, unless the entries are needed to tell which line holds the sizes. */
wh_status wh_matrix_market_shape(const char *path, int64_t shape[2]);

typedef enum { WH_MM_REAL, WH_MM_INTEGER, WH_MM_COMPLEX, WH_MM_PATTERN } wh_mm_field;
typedef enum { WH_MM_GENERAL, WH_MM_SYMMETRIC, WH_MM_SKEW, WH_MM_HERMITIAN } wh_mm_symmetry;

/* The words of the banner. */
typedef enum { WH_MM_OBJECT, WH_MM_FORMAT, WH_MM_FIELD, WH_MM_SYMMETRY, WH_MM_SLOTS } wh_mm_slot;

/* Converts a banner word to its value, and back. The format's value is true for "array". */
bool wh_mm_choose(wh_mm_slot slot, wh_span word, int *value, wh_fault *fault);
const char *wh_mm_word(wh_mm_slot slot, int value);

/* The array format lists each column from this row down. */
static inline int64_t wh_mm_top_row(wh_mm_symmetry symmetry, int64_t col)
{
    return symmetry == WH_MM_GENERAL ? 0 : col + (symmetry == WH_MM_SKEW);
}

typedef struct {
    wh_source source;
    wh_dtype dtype;

    bool is_array;
    wh_mm_field field;
    wh_mm_symmetry symmetry;
    int64_t shape[2];
    int64_t claimed; /* the header's entry count, which is not to be trusted */

    wh_form form; /* of each line of the body */
    wh_spelling spelling;
    bool has_semicolons, mark_is_settled;

    int64_t found;       /* the entries in the blocks so far */
    int64_t excess_line; /* the line of the first entry beyond `claimed` */
    int64_t next[2];     /* the position of an array's next entry */
} wh_mm_file;

/* Reads up to the first entry, and resolves WH_AUTO. Close the source after a failure too. */
wh_status wh_mm_open(wh_mm_file *file, const char *path, wh_dtype dtype, int64_t block_bytes);

/* Moves from the banner to the first entry, and takes the sizes on the way. */
wh_status wh_mm_read_sizes(wh_mm_file *file);

/* The dtype of the file's wh_entries. */
static inline wh_dtype wh_mm_wide_dtype(const wh_mm_file *file)
{
    if (file->dtype <= WH_INT64)
        return WH_INT64;
    return file->field == WH_MM_COMPLEX ? WH_COMPLEX128 : WH_FLOAT64;
}

/* Finds the decimal mark, if the block needs it, perhaps by reading ahead. */
wh_status wh_mm_settle_decimal_mark(wh_mm_file *file);

/* The entries that the block lists. Refuses a value that the dtype cannot hold. */
wh_status wh_mm_read_entries(wh_mm_file *file, wh_entries *entries);

/* Drops an array's zeros, and appends the entries that the symmetry implies. */
wh_status wh_mm_expand(const wh_mm_file *file, wh_entries *entries);

static inline bool wh_mm_is_kept(const wh_mm_file *file, const wh_entries *entries, int64_t k)
{
    if (!file->is_array)
        return true;
    uint64_t words[2] = {0, 0};
    if (file->field == WH_MM_COMPLEX)
        memcpy(words, entries->data + 16 * k, 16);
    else
        memcpy(words, entries->data + 8 * k, 8);
    return (words[0] | words[1]) << (file->dtype > WH_INT64) != 0; /* -0.0 is zero */
}

/* A file that lists an entry and its mirror too may mean their sum, or may be a full matrix under
 * the wrong banner. This sets `*first` to the first entry that follows its mirror, or to -1. Cost:
 * a sort, which only files that use both triangles pay. */
wh_status wh_mm_find_listed_mirror(const wh_mm_file *file, const wh_entries *entries,
                                   int64_t *first);
wh_status wh_mm_refuse_mirror(const wh_mm_file *file, const char *line, int64_t row, int64_t col);

#endif
