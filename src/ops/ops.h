/* What the families of operations offer each other. Every function here must be called inside a
 * scope, returns a tensor that belongs to it, and returns NULL for a NULL operand. */
#ifndef WH_OPS_OPS_H
#define WH_OPS_OPS_H

#include "engine/primitive.h"
#include "wherry/wherry.h"

/* Elementwise primitives mix any dtypes; only their public forms are stricter. */
#define WH_DECLARE_PRIMITIVE(name, ...) extern const wh_prim wh_prim_##name;
WH_FORMULAS(WH_DECLARE_PRIMITIVE)
extern const wh_prim wh_prim_sigmoid;
#define WH_MAP(id, ...) WH_APPLY(id, WH_IN(__VA_ARGS__), WH_NO_ATTR)

/* WH_OPERATION for an `expression` that fills the caller's `count` results and gives a status. */
#define WH_OPERATION_INTO(name, count, results, expression)                                        \
    WH_TRY(wh_need_list(count, results, "results"));                                               \
    memset(results, 0, (count) * sizeof(wh_tensor *));                                             \
    wh_scope operation_scope = wh_enter(name);                                                     \
    return wh_leave_with(operation_scope, (expression), count, results)

/* The dtype that the operands promote to. A 0-D tensor counts only if it is of a higher kind
 * than those with axes, and a number only if it is higher than both. */
wh_dtype wh_common_dtype(int count, wh_tensor *const *operands);

/* For shape rules: broadcasts all the operands into output 0. */
wh_status wh_infer_broadcast(wh_call *call);

/* These return `x` itself where there is nothing to do. */
wh_tensor *wh_as_dtype(wh_tensor *x, wh_dtype dtype);
wh_tensor *wh_conjugate(wh_tensor *x);
wh_tensor *wh_widen(wh_tensor *x);               /* to a floating compute dtype */
wh_tensor *wh_widen_half(wh_tensor *x);          /* ... if it is floating */
wh_tensor *wh_with_rank(wh_tensor *x, int rank); /* with leading axes of size 1 */

/* Whether `x` is the number 0. */
bool wh_is_zero(const wh_tensor *x);

/* Views with zero strides, which must never reach a user. */
wh_tensor *wh_broadcast(wh_tensor *x, int rank, const int64_t *shape);
wh_tensor *wh_broadcast_like(wh_tensor *x, wh_tensor *like);
wh_tensor *wh_zeros_view(wh_tensor *like, wh_dtype dtype);

/* A copy of `x`, of any layout, in the shape of `view`, which is its wh_shape_view broadcast. */
wh_tensor *wh_expanded(wh_tensor *x, wh_tensor *view);

/* Such views of zeros: like `like` but with `count` rows, a 0-D integer; and in the shape that `x`
 * and `other` broadcast to. wh_compose_zeros makes one for a primitive's output. */
wh_tensor *wh_zero_rows(wh_tensor *like, wh_tensor *count);
wh_tensor *wh_broadcast_with(wh_tensor *x, wh_tensor *other);
wh_tensor *wh_compose_zeros(const wh_call *call);

/* For shape rules: concatenates operand `i` to output 0 along the axis in attribute 0. */
wh_status wh_join_shapes(const wh_call *call, int i);

enum { WH_MAX_SUBSCRIPTS = 2 * WH_MAX_RANK + 1 };

#define WH_WHOLE_AXIS ((wh_subscript){WH_SLICE, 0, INT64_MAX, 1, NULL})
bool wh_is_whole_axis(const wh_subscript *item);

/* Python's slice arithmetic. Returns the length, and leaves the first position in `start`. */
int64_t wh_clamp_slice(int64_t size, int64_t *start, int64_t stop, int64_t step);

/* Checks basic subscripts, those without tensors, and counts the axes left to an ellipsis. */
wh_status wh_count_skipped(const wh_tensor *x, int count, const wh_subscript *items, int *skipped);

/* wh_slice and wh_slice_scatter for such subscripts. */
wh_tensor *wh_basic_slice(wh_tensor *x, int count, const wh_subscript *items);
wh_tensor *wh_basic_scatter(wh_tensor *x, int count, const wh_subscript *items, wh_tensor *value);

/* wh_slice_assign for them, on dense tensors and outside a program. */
wh_status wh_basic_assign(wh_tensor *x, int count, const wh_subscript *items, wh_tensor *value);

/* Whether `x` broadcasts to exactly `shape`, or may once unknown sizes are known. */
bool wh_broadcasts_to(const wh_tensor *x, int rank, const int64_t *shape);

/* `x` with its first `keep` axes, then the other axes of `like`. */
wh_tensor *wh_reshape_like(wh_tensor *x, wh_tensor *like, int keep);

/* An axis as a member of a `mask` of axes. */
#define WH_AXIS(axis) ((int64_t)1 << (axis))

/* Drop, or insert, the axes of size 1 whose bits are set. */
wh_tensor *wh_drop_axes(wh_tensor *x, int64_t mask);
wh_tensor *wh_insert_axes(wh_tensor *x, int64_t mask);
wh_tensor *wh_without_leading_ones(wh_tensor *x);

/* Views with one axis moved, with the last two swapped, and of part of one axis. */
wh_tensor *wh_move_axis(wh_tensor *x, int from, int to);
wh_tensor *wh_matrix_transpose(wh_tensor *x);
wh_tensor *wh_slice_axis(wh_tensor *x, int axis, wh_subscript item);
wh_tensor *wh_narrow(wh_tensor *x, int axis, int64_t start, int64_t stop);
wh_tensor *wh_item_at(wh_tensor *x, int64_t position); /* x[position] */
wh_tensor *wh_flip_axis(wh_tensor *x, int axis);

/* Gives a view's output the memory of operand 0, `offset` elements in. */
void wh_share_storage(const wh_call *call, int64_t offset);

/* Sums `x` over the axes that broadcasting would add to `like`. */
wh_tensor *wh_sum_like(wh_tensor *x, wh_tensor *like);

/* The product of the sizes of the axes in `mask`, as a 0-D int64 tensor. */
wh_tensor *wh_axes_size(wh_tensor *x, int64_t mask);

/* A number as a 0-D tensor of its dtype, at the place of `like`. */
wh_tensor *wh_on_device_of(wh_tensor *number, const wh_tensor *like);

/* The int64 numbers below `end`, at the place of `like`. */
wh_tensor *wh_iota(wh_tensor *end, const wh_tensor *like);

/* How an index tensor addresses an axis; see WH_ATTR_AXIS. */
typedef struct {
    int64_t axis;
    bool along, wrap;
} wh_addressing;

#define WH_ROWS ((wh_addressing){.axis = 0})

/* `x`, like the `base` of wh_put, may be sparse. */
extern const wh_prim wh_prim_gather, wh_prim_scatter_add;
wh_tensor *wh_take(wh_tensor *x, wh_tensor *index, wh_addressing at);

/* A view of zeros in the shape that wh_take would give, and the row-major offsets that it would
 * read. */
wh_tensor *wh_addressed_like(wh_tensor *x, wh_tensor *index, wh_addressing at);
wh_tensor *wh_addressed_offsets(wh_tensor *x, wh_tensor *index, wh_addressing at);

/* For points [..., k] in the axes of `x` from `first` on: their checked offsets in those axes; and
 * also `x` with the axes merged. */
wh_tensor *wh_ravel(wh_tensor *x, wh_tensor *index, int first);
wh_status wh_address_points(wh_tensor *x, wh_tensor *index, int first, wh_tensor **flat,
                            wh_tensor **offsets);

/* The positions of the nonzero elements, [rank, count]. Nothing may write to them. */
wh_tensor *wh_true_indices(wh_tensor *x);

/* sums / counts. Integer sums give integers, rounded towards zero. */
wh_tensor *wh_divide_by_counts(wh_tensor *sums, wh_tensor *counts);

/* `base` with `source` scattered into it by `how`. `source`, of any layout, is 0-D or has the shape
 * that wh_take would give. */
wh_tensor *wh_put(wh_tensor *base, wh_tensor *index, wh_tensor *source, wh_addressing at,
                  wh_combiner how);
wh_status wh_put_in_place(wh_tensor *base, wh_tensor *index, wh_tensor *source, wh_addressing at,
                          wh_combiner how);

/* Refuses all but a dense int32 or int64 tensor, of `rank` axes unless that is WH_ANY. */
wh_status wh_need_index(const wh_tensor *index, int rank, const char *name);
wh_status wh_need_same_dtype(const wh_tensor *x, const char *x_name, const wh_tensor *y,
                             const char *y_name);
wh_status wh_need_one_element(const wh_tensor *x, const char *name);
wh_status wh_need_axis(const wh_tensor *x, int64_t axis);
wh_status wh_need_real(const wh_tensor *x, const char *name);
wh_status wh_need_order(const wh_tensor *x);
wh_status wh_need_list(int count, const void *items, const char *name);

/* A checked index of shape [n] or [n, 1], as [n]. */
wh_tensor *wh_index_vector(wh_tensor *index, const char *name);

/* `x`, if all of bool `holds` is true; otherwise it fails with `message`. In a program the check
 * runs with the result, and fails as an index out of range. */
wh_tensor *wh_checked(wh_tensor *x, wh_tensor *holds, const char *message);

/* True with probability 1 - p, in the shape of `like`. */
wh_tensor *wh_random_keep(wh_tensor *like, double p);

/* The same, and dropout with it, for a part of a larger tensor that starts at element `first`.
 * Ranks that each hold some rows then drop what one process would. Neither can be in a program. */
wh_tensor *wh_random_keep_from(wh_tensor *like, double p, int64_t first);
wh_tensor *wh_dropout_from(wh_tensor *x, double p, int64_t first);

wh_tensor *wh_random_normal_like(wh_tensor *like);

/* Draws in the shape of `like`, from the distribution that the numbers `a` and `b` set. */
wh_tensor *wh_draw_like(wh_tensor *like, wh_distribution which, wh_tensor *a, wh_tensor *b,
                        wh_dtype dtype);

#endif
