/* What the samplers of graphs share. */
#ifndef WH_OPS_GRAPH_SAMPLING_SAMPLING_H
#define WH_OPS_GRAPH_SAMPLING_SAMPLING_H

#include "base/hash_table.h"
#include "pattern/pattern.h"
#include "wherry/sampling.h"

/* Random numbers for one item of a call, such as a node or a walk, by SplitMix64 (Steele, Lea and
 * Flood, 2014). They depend on the call's key and the item's number alone. */
typedef struct {
    uint64_t state;
} wh_draws;

static inline uint64_t wh_draw_word(wh_draws *d)
{
    uint64_t word = d->state += 0x9e3779b97f4a7c15U;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9U;
    word = (word ^ word >> 27) * 0x94d049bb133111ebU;
    return word ^ word >> 31;
}

static inline wh_draws wh_draws_of(uint64_t key, uint64_t item)
{
    return (wh_draws){wh_draw_word(&(wh_draws){key + item * 0x9e3779b97f4a7c15U})};
}

static inline int64_t wh_draw_below(wh_draws *d, int64_t limit)
{
    return (int64_t)((__uint128_t)wh_draw_word(d) * (uint64_t)limit >> 64);
}

/* Strictly between 0 and 1. */
static inline double wh_draw_fraction(wh_draws *d)
{
    return ((double)(int64_t)(wh_draw_word(d) >> 12) + 0.5) * 0x1p-52;
}

/* The next key of the global sequence, changed for a stream. */
uint64_t wh_key_for_stream(uint64_t stream);

/* A set of numbers that are not negative: the slot that holds `number`, or else an empty one. */
static inline bool wh_is_number(const void *unused, int64_t held, const void *number)
{
    (void)unused;
    return held == *(const int64_t *)number;
}

static inline int64_t *wh_slot_in_set(const wh_hash_table *set, int64_t number)
{
    return wh_hash_find(set, wh_hash_word(0, (uint64_t)number), wh_is_number, NULL, &number);
}

static inline int64_t wh_pair(int64_t source, int64_t target)
{
    return source << 32 | target;
}

/* The pattern of a checked adjacency, whose indices fit int32; NULL after a failure. */
wh_pattern *wh_pattern_to_sample(wh_tensor *adjacency, bool square);

/* A new int64 copy, on the host, of integers that must be from 0 to below `limit`. */
wh_tensor *wh_checked_numbers(wh_tensor *x, int rank, const char *name, int64_t limit,
                              const char *things);

/* The rows of `p` or its transpose, with their columns sorted and distinct, and a search in them.
 */
const wh_csr *wh_sorted_rows(wh_pattern *p, bool transposed);

static inline bool wh_has_entry(const wh_csr *sorted, int64_t row, int64_t column)
{
    const int32_t *at = (const int32_t *)sorted->cols + sorted->starts[row];
    int64_t span = sorted->starts[row + 1] - sorted->starts[row];
    for (; span > 1; span -= span / 2)
        at += at[span / 2] <= column ? span / 2 : 0;
    return span == 1 && *at == column;
}

/* Some rows of an array that is no tensor, such as a mapped file, of which nothing else is read.
 * Its strides are in bytes, and it may have any alignment. */
wh_tensor *wh_rows_of_memory(const void *data, wh_dtype dtype, int rank, const int64_t *shape,
                             const int64_t *strides, wh_tensor *index);

#endif
