/* The stages of the Matrix Market reader: the header, the entries as the file lists them,
 * and the matrix that those stand for. */
#ifndef WH_IO_MATRIX_MARKET_H
#define WH_IO_MATRIX_MARKET_H

#include "io/text.h"
#include "wherry/tensor.h"

/* wh_read_matrix_market on a file's content, which it may change or replace. */
wh_tensor *wh_parse_matrix_market(wh_bytes *bytes, const char *name, wh_dtype dtype);

typedef enum { WH_MM_REAL, WH_MM_INTEGER, WH_MM_COMPLEX, WH_MM_PATTERN } wh_mm_field;
typedef enum { WH_MM_GENERAL, WH_MM_SYMMETRIC, WH_MM_SKEW, WH_MM_HERMITIAN } wh_mm_symmetry;

typedef struct {
    const char *name;
    wh_lines text, body;
    const char *banner, *size_line;

    bool is_array;
    wh_mm_field field;
    wh_mm_symmetry symmetry;
    int64_t shape[2];
    int64_t claimed; /* the entries that the header promises, which nothing may trust */

    int index_fields, value_fields; /* on each line of the body */
    char separator, decimal_mark;
} wh_mm_file;

/* Fills in the rest of `file` from its text. */
bool wh_mm_read_header(wh_mm_file *file, wh_fault *fault);

/* Reads a size or an index, which messages call `what`. */
bool wh_mm_read_count(wh_span field, const char *what, int64_t low, int64_t high, int64_t *value,
                      wh_fault *fault);

/* The tensors belong to the open scope. */
typedef struct {
    wh_tensor *indices; /* int64, [2, entries], from 0 */
    wh_tensor *values;  /* int64, float64 or complex128 */
} wh_mm_entries;

/* The entries that the body lists. Refuses a value that `dtype` cannot hold. */
wh_status wh_mm_read_entries(const wh_mm_file *file, wh_dtype dtype, wh_mm_entries *entries);

/* Drops an array's zeros, and appends the entries that the symmetry implies. */
wh_status wh_mm_expand(const wh_mm_file *file, wh_mm_entries *entries);

/* Where the body lists entry `k`, or its last byte if it has too few. Cost: O(k). */
const char *wh_mm_find_entry(const wh_mm_file *file, int64_t k);

wh_status wh_mm_new_entries(int64_t count, wh_dtype dtype, wh_mm_entries *entries);

#endif
