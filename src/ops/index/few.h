/* Reading and writing a few elements of a large tensor at the cost of those, whatever its strides
 * and dtype, and whether or not the tape records. This serves eager mode on the CPU. */
#ifndef WH_OPS_INDEX_FEW_H
#define WH_OPS_INDEX_FEW_H

#include "ops/ops.h"

/* Whether going to `count` elements of `x` one by one beats a copy of it; and the same for those
 * that `index` addresses. */
bool wh_is_few_of(const wh_tensor *x, int64_t count);
bool wh_addresses_few(const wh_tensor *x, const wh_tensor *index, wh_addressing at);

/* Where the elements of `view` with these row-major `offsets` lie, counted from `origin` in its
 * storage. */
wh_tensor *wh_places_in(const wh_tensor *view, wh_tensor *offsets, int64_t origin);

/* The storage of `x` as a vector, off the tape; and the same with, in `*places`, where it has what
 * `index` addresses. */
wh_tensor *wh_whole_storage(const wh_tensor *x);
wh_tensor *wh_address_storage(wh_tensor *x, wh_tensor *index, wh_addressing at, wh_tensor **places);

/* For each item of `index`, the place on the axis of the last item that addresses the same elements
 * of `x`; or, if `whether`, if it is that one itself. `index` is 1-D unless `at.along` or
 * `whether`. So `index` on `x` and the result on wh_take(x, index) collide alike. */
wh_tensor *wh_last_repeats(wh_tensor *x, wh_tensor *index, wh_addressing at, bool whether);

/* The operation that wh_put applies. */
extern const wh_prim *const wh_scatters[];
#define WH_SCATTER(how, x, index, source, at)                                                      \
    (&(wh_op){wh_scatters[how], WH_IN(x, index, source), WH_ATTR((at).axis, (at).along, (at).wrap)})

/* wh_put_in_place on `flat`, which is dense `x` or a view of it in another shape. */
wh_status wh_update(wh_tensor *x, wh_tensor *flat, wh_tensor *index, wh_tensor *source,
                    wh_addressing at, wh_combiner how);

#endif
