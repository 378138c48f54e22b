/* The arguments of each kernel, as the host fills them and the device reads them. */
#ifndef WH_ACCEL_ARGUMENTS_H
#define WH_ACCEL_ARGUMENTS_H

#ifndef WH_ON_DEVICE
#include <stdint.h>
#endif

/* The threads of a work-group (a CUDA block); the most threads of a team, which exchange values (a
 * warp); and the items that each thread takes in the streaming kernels. */
#define WH_GROUP 256
#define WH_TEAM 32
#define WH_EACH 4

/* The most terms that a thread adds without Kahan's compensation. */
#define WH_PLAIN_TERMS 512

/* An element of up to 16 bytes. */
typedef struct {
    uint64_t low, high;
} wh_bits;

/* Divides by one multiplication (Granlund and Montgomery, 1994): 2^shift is the least power of two
 * that reaches `size`, and `magic` is 2^(63 + shift) / size, rounded up. */
typedef struct {
    int64_t size;
    uint64_t magic;
    int64_t shift;
} wh_divisor;

/* A team is 2^lanes threads across a row's vectors, times 2^ways along its terms. */
typedef struct {
    int64_t columns;
    int32_t lanes, ways;
} wh_team;

#define WH_MAP_OPERANDS 13 /* the result is the last */
#define WH_MAP_STEPS 16
#define WH_MAP_WORDS 76
enum { WH_CONTIGUOUS, WH_STRIDED, WH_IMMEDIATE };

/* What a specialised elementwise kernel has as constants. */
typedef struct {
    uint8_t input_count, step_count, rank;
    uint8_t dtypes[WH_MAP_OPERANDS], modes[WH_MAP_OPERANDS];
    uint8_t starts[WH_MAP_OPERANDS]; /* where its strides or its value start in `words` */
    uint8_t steps[WH_MAP_STEPS][5];  /* formula, result dtype, three operands */
} wh_map_form;

typedef struct {
    int64_t count;
    int64_t words[WH_MAP_WORDS]; /* first a divisor for each axis */
    wh_map_form form;
} wh_map_arguments;

/* [outer, n, inner], with n cut into pieces. */
typedef struct {
    wh_divisor inner, pieces;
    int64_t n, piece, items;
    int32_t how, ways; /* 2^ways threads share a piece */
    int32_t has_carried, wants_values;
} wh_line_arguments;

enum { WH_ARANGE = -1 }; /* arange, among the random distributions */

typedef struct {
    int64_t count;
    wh_bits a, b;
    uint64_t key;
    int32_t what, dtype;
} wh_generate_arguments;

/* How an index maps `total` elements of [outer, count, inner] into [outer, size, inner]. */
typedef struct {
    wh_divisor inner, count;
    int64_t total, size, wrap;
    int32_t wide, along;
} wh_addresses;

typedef struct {
    wh_addresses at;
    wh_bits value;
    int32_t writes, uniform, masked, unused;
} wh_move_arguments;

enum { WH_INCREASING, WH_SORTED, WH_UNSORTED };

typedef struct {
    int64_t count, stride, ignored;
    int32_t wide, ignores;
} wh_survey_arguments;

typedef struct {
    int64_t count;
    int64_t sizes[12];
    int32_t rank, wide;
} wh_ravel_arguments;

typedef struct {
    int64_t total, first, step;
    int32_t descending, has_order;
} wh_key_arguments;

typedef struct {
    wh_divisor line;
    int64_t total;
    int32_t run, fan; /* 2^fan sorted runs of 2^run become one */
    int32_t has_order, unused;
} wh_merge_arguments;

typedef struct {
    int64_t total, share, groups;
    int32_t shift, wide, has_order, counts, places, unused;
} wh_radix_arguments;

typedef struct {
    int64_t rows, nnz;
    int32_t expands, has_order;
} wh_compress_arguments;

typedef struct {
    int64_t count, size; /* with a negative size, marks the last of each run */
    int32_t has_order, unused;
} wh_runs_arguments;

/* A scatter's two uniform operands, where they are given by value. */
typedef struct {
    wh_bits base, source;
    int32_t how, base_given, source_given, unused;
} wh_update;

#define WH_CHUNK 128
enum { WH_BY_CHUNK, WH_BY_SLICE, WH_BY_RUN };

typedef struct {
    wh_update update;
    wh_team team;
    wh_divisor tiles, items;
    int64_t outer, size, count, chunks;
    int64_t picked_rows; /* of the source, if an index picks them; else 0 */
    int32_t mode, has_order, wide_picks, unused;
} wh_combine_arguments;

/* With as much again for window.cl's `claims`, this fits OpenCL's minimum local memory, 32 KiB. */
#define WH_WINDOW_BYTES 16368

typedef struct {
    wh_update update;
    wh_addresses at;
    int64_t blocks, windows; /* blocks per group, windows per block */
    int64_t total;           /* of the result */
} wh_window_arguments;

typedef struct {
    int64_t m, n, k;
    int64_t a[3], b[3]; /* strides of batch, row and column */
} wh_gemm_arguments;

#define WH_FAN_BITS 8
#define WH_FAN (1 << WH_FAN_BITS)

/* What an entry's value multiplies: the dense row, to which the entry's `shift` may be added; or,
 * of that plus the result's row of `own`, leaky_relu's slope or its value. */
enum { WH_DENSE_ROW, WH_SLOPE, WH_LEAKY };

typedef struct {
    wh_team team;
    wh_divisor width;
    int64_t rows, chunks, heads, addend_rows;
    int64_t items, groups; /* a tile of columns has `groups` groups */
    wh_bits slope;
    int32_t chunk;  /* a chunk has 2^chunk entries */
    int32_t span;   /* so has an item 2^span; with 0 the items are the rows */
    int32_t levels; /* of partial sums that earlier launches have made */
    int32_t message, transposed, has_order, has_shift, has_weight;
} wh_spmm_arguments;

typedef struct {
    wh_team team;
    wh_divisor heads;
    int64_t nnz;
} wh_sddmm_arguments;

typedef struct {
    int64_t count;
    int32_t target, has_order;
} wh_spgemm_arguments;

typedef struct {
    int64_t count;
    wh_bits rate, beta1, beta2, rest1, rest2, epsilon, decay, shrink;
} wh_adam_arguments;

typedef struct {
    int64_t count, n;
} wh_jacobi_arguments;

#endif
