/* Sizes and axes.
 *
 * While a program is being built a size may be unknown. It is then negative: WH_UNKNOWN
 * from a shape rule, which wh_apply replaces with a symbol of its own below that. Two
 * equal symbols are the same size at run time. */
#ifndef WH_TENSOR_SHAPE_H
#define WH_TENSOR_SHAPE_H

#include "base/util.h"
#include "wherry/base.h"

enum { WH_UNKNOWN = -1 };

int64_t wh_new_symbol(void);

/* Whether two sizes are equal, or may turn out to be. */
static inline bool wh_may_equal(int64_t a, int64_t b)
{
    return a == b || a < 0 || b < 0;
}

bool wh_shapes_may_equal(int rank, const int64_t *a, const int64_t *b);

/* The product of `count` sizes. With an unknown size it is that symbol if all the others are 1, 0
 * if one is 0, and else WH_UNKNOWN, as on overflow. wh_unusual_product is the slow path. */
int64_t wh_unusual_product(int count, const int64_t *sizes);

static inline int64_t wh_product(int count, const int64_t *sizes)
{
    int64_t product = 1;
    for (int d = 0; d < count; d++)
        if (sizes[d] < 0 || __builtin_mul_overflow(product, sizes[d], &product))
            return wh_unusual_product(count, sizes);
    return product;
}

/* Fail for a rank that is out of range, or a negative size. */
wh_status wh_check_rank(int64_t rank);
wh_status wh_check_shape(int rank, const int64_t *shape);

/* Refuses known sizes whose bytes could not be addressed, even if another size is 0. */
wh_status wh_check_dense_size(int rank, const int64_t *shape);

/* Normalises `*axis`, which may count from the end, to [0, rank). */
wh_status wh_wrap_axis(int64_t *axis, int rank, const char *name);

/* A bit for each of `axes`; every bit if `count` is 0. */
wh_status wh_axis_mask(int count, const int64_t *axes, int rank, int64_t *mask);

/* Widens `shape` to its broadcast with `other`. False, with no error set, if there is none. */
bool wh_broadcast_shape(int *rank, int64_t *shape, int other_rank, const int64_t *other);

/* "[2, 3]", for messages: wh_sizes_text(...).text lasts to the end of the statement. */
typedef struct {
    char text[WH_MAX_RANK * 22 + 8];
} wh_text;
wh_text wh_sizes_text(int rank, const int64_t *sizes);
wh_text wh_numbers_text(int count, const int64_t *numbers);

#endif
