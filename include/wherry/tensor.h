/* Tensors: ownership, creation and inspection.
 *
 * Arguments are borrowed. A returned tensor belongs to the caller, who releases
 * it, unless the thread has a scope open: then it belongs to the scope. A NULL
 * operand yields NULL and keeps the first error, so a chain needs one check. */
#ifndef WHERRY_TENSOR_H
#define WHERRY_TENSOR_H

#include "base.h"

typedef struct wh_tensor wh_tensor;

typedef enum wh_layout { WH_DENSE = 0, WH_COO = 1, WH_CSR = 2 } wh_layout;

/* Take and drop a reference of the caller's own, in or out of a scope. Both accept NULL. */
WH_API wh_tensor *wh_retain(wh_tensor *x);
WH_API void wh_release(wh_tensor *x);

typedef struct wh_scope {
    size_t mark_;
    const char *outer_;
} wh_scope;

/* Opens a scope, which collects the tensors that the library returns to this
 * thread. Scopes nest, and end in reverse order. */
WH_API wh_scope wh_scope_begin(void);

/* Releases what the scope collected. `result`, which may be NULL, outlives it:
 * it is returned to the enclosing scope, or to the caller if there is none. */
WH_API wh_tensor *wh_scope_end(wh_scope scope, wh_tensor *result);

/* A copy of row-major `data`. */
WH_API wh_tensor *wh_from_data(const void *data, wh_dtype dtype, int rank, const int64_t *shape);

/* Numbers to use as operands. They take the precision of the other operand: a float16 tensor times
 * wh_scalar(0.1) is float16. */
WH_API wh_tensor *wh_scalar(double value);
WH_API wh_tensor *wh_scalar_int(int64_t value);
WH_API wh_tensor *wh_scalar_bool(bool value);
WH_API wh_tensor *wh_scalar_complex(double real, double imag);

/* In the creation functions WH_AUTO means the dtype of `x`, else float32. */
WH_API wh_tensor *wh_zeros(wh_dtype dtype, int rank, const int64_t *shape);

/* `value` holds one element. */
WH_API wh_tensor *wh_full(wh_tensor *value, wh_dtype dtype, int rank, const int64_t *shape);

/* For sparse `x`, `value` must be the number 0. */
WH_API wh_tensor *wh_full_like(wh_tensor *x, wh_tensor *value, wh_dtype dtype);

/* start, start + step, ... short of `end`, each a tensor of one element.
 * WH_AUTO gives int64 if all three are integers. */
WH_API wh_tensor *wh_arange(wh_tensor *start, wh_tensor *end, wh_tensor *step, wh_dtype dtype);

/* `count` evenly spaced numbers from `start` to `stop` inclusive, and `base` to those powers. Each
 * is a tensor of one element. For an integer dtype wh_linspace truncates the ends first. */
WH_API wh_tensor *wh_linspace(wh_tensor *start, wh_tensor *stop, wh_tensor *count, wh_dtype dtype);
WH_API wh_tensor *wh_logspace(wh_tensor *start, wh_tensor *stop, wh_tensor *count, wh_tensor *base,
                              wh_dtype dtype);

/* Random numbers in [low, high), and normal ones. WH_AUTO gives wh_randint int64. */
WH_API wh_tensor *wh_uniform(double low, double high, wh_dtype dtype, int rank,
                             const int64_t *shape);
WH_API wh_tensor *wh_normal(double mean, double std, wh_dtype dtype, int rank,
                            const int64_t *shape);
WH_API wh_tensor *wh_randint(int64_t low, int64_t high, wh_dtype dtype, int rank,
                             const int64_t *shape);

/* Normal numbers, given that they lie in [a, b]. The bounds are values, and not counts of `std`. */
WH_API wh_tensor *wh_truncated_normal(double mean, double std, double a, double b, wh_dtype dtype,
                                      int rank, const int64_t *shape);

/* `gain` times a matrix whose rows, or columns if they are fewer, are orthonormal; each such matrix
 * is as likely. Cost: O(rows * columns * the smaller of them). */
WH_API wh_tensor *wh_random_orthogonal(int64_t rows, int64_t columns, double gain, wh_dtype dtype);

/* The numbers below `n` in random order; int64 for WH_AUTO. */
WH_API wh_tensor *wh_randperm(int64_t n, wh_dtype dtype);

/* 1 with probability `p` and otherwise 0, for each element and in its dtype. */
WH_API wh_tensor *wh_bernoulli(wh_tensor *p);

/* `count` int64 positions for a vector or for each row of a matrix, drawn in proportion to the
 * weights. Fails if one is negative or not finite, or if too few are positive. */
WH_API wh_tensor *wh_multinomial(wh_tensor *weights, int64_t count, bool replacement);

/* A differentiable copy. */
WH_API wh_tensor *wh_clone(wh_tensor *x);

/* A differentiable copy in another dtype. Floats saturate as integers, and NaN
 * becomes 0; a complex number loses its imaginary part. */
WH_API wh_tensor *wh_cast(wh_tensor *x, wh_dtype dtype);

/* Overwrites `x` with `source`, broadcast and cast; if sparse, both have the same entries. While
 * gradients are recorded, `x` must not be a leaf that requires one. */
WH_API wh_status wh_assign(wh_tensor *x, wh_tensor *source);

/* Gives `x` the value and the history of `result`, of its shape and dtype: the in-place form of any
 * operation. A sparse `x` takes the result's entries too, and so do the tensors that were detached
 * from it. That fails with WH_ERR_VALUE where a gradient or a program depends on the old entries.
 */
WH_API wh_status wh_replace(wh_tensor *x, wh_tensor *result);

WH_API wh_dtype wh_dtype_of(const wh_tensor *x);
WH_API wh_layout wh_layout_of(const wh_tensor *x);
WH_API int wh_rank(const wh_tensor *x);

/* Negative axes count from the end. -1 for a bad axis, or a size that a program
 * learns only when it runs. */
WH_API int64_t wh_size(const wh_tensor *x, int axis);

/* -1 if the count is not yet known or passes 2^63. */
WH_API int64_t wh_numel(const wh_tensor *x);

/* Copies dense `x`, row-major, into `data`, which holds exactly its `bytes`. */
WH_API wh_status wh_to_data(wh_tensor *x, void *data, size_t bytes);

/* The value of a real tensor of one element. */
WH_API wh_status wh_item(wh_tensor *x, double *value);

#endif
