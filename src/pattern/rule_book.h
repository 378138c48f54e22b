/* The search for neighbours that sparse convolution and pooling share.
 *
 * A site is an entry of a coalesced pattern of shape [batch, spatial...]. A tap is a position in
 * the window, numbered in row-major order. On each spatial axis, tap k of the window of output o
 * reads input o * stride - before + k * dilation. */
#ifndef WH_PATTERN_RULE_BOOK_H
#define WH_PATTERN_RULE_BOOK_H

#include "pattern/pattern.h"

/* A window is these numbers for each spatial axis. None is above INT32_MAX, nor is the count of
 * taps or of sites. */
enum { WH_SIZE, WH_STRIDE, WH_BEFORE, WH_AFTER, WH_DILATION, WH_PER_AXIS };

static inline const int64_t *wh_window_axis(const int64_t *window, int axis)
{
    return window + (ptrdiff_t)(axis - 1) * WH_PER_AXIS;
}

/* The sites in `shape` whose windows hold a site of `inputs`, whose sizes are below 2^62. */
wh_pattern *wh_sites_reached(wh_pattern *inputs, const int64_t *window, const int64_t *shape);

/* Every pair of an input and an output that reads it, tap by tap. A tap only moves a site, so its
 * pairs increase strictly in both members, and one book serves both directions. */
typedef struct {
    wh_object object;
    int64_t taps;
    int64_t *starts;     /* each tap's first pair, and then the count of all */
    wh_tensor *sites[2]; /* int32: each pair's input, and its output */

    uint64_t inputs_serial;
    int64_t window[WH_MAX_RANK * WH_PER_AXIS];
    int64_t cached_bytes;
} wh_rule_book;

/* An owned book. `outputs` caches its last few, while all of them together take at most an eighth
 * of the machine's memory. Cost: O(taps * outputs + inputs * taps / the last axis's size). */
wh_rule_book *wh_rule_book_of(wh_pattern *inputs, wh_pattern *outputs, const int64_t *window);

/* Some pairs of one tap, which read the rows `sources` and write the rows `targets`. */
typedef struct {
    const int32_t *sources, *targets;
    int64_t count;
} wh_pairs;

/* A walk over blocks of targets, which are the inputs if `backwards`. `each` has an element for
 * each tap. The first starts the walk at target `begin`; the second moves on to the pairs whose
 * targets are from there to `end`. */
void wh_seek_pairs(const wh_rule_book *book, bool backwards, int64_t begin, wh_pairs *each);
void wh_next_pairs(const wh_rule_book *book, bool backwards, int64_t end, wh_pairs *each);

#endif
