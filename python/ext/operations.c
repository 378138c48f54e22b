/* The operations on tensors. */
#include "binding.h"

#include "ops/math/formula.h"
#include "ops/nn/formula.h"
#include "tensor/elementwise.h"

#define UNARY(X, name) X(name, "x:t", tensor_result(wh_##name(TENSOR(0))))
#define BINARY(X, name) X(name, "x:v y:v -> Tensor", binary(wh_##name, #name, a))
#define REDUCTION(X, name)                                                                         \
    X(name, "x:t axis:l keepdim:b", tensor_result(wh_##name(TENSOR(0), LIST(1), INT(2))))

static PyObject *binary(wh_tensor *(*function)(wh_tensor *, wh_tensor *), const char *name,
                        const argument *a)
{
    if (a[0].made && a[1].made)
        return PyErr_Format(PyExc_TypeError, "%s: x or y must be a Tensor", name);
    return tensor_result(function(TENSOR(0), TENSOR(1)));
}

static PyObject *cross_entropy(const argument *a)
{
    wh_cross_entropy_options options = {.weight = TENSOR(2),
                                        .ignore = true,
                                        .ignore_index = INT(3),
                                        .reduction = (wh_reduction)INT(4),
                                        .soft_label = INT(5),
                                        .axis = INT(6),
                                        .probabilities = !INT(7),
                                        .label_smoothing = REAL(8)};
    return tensor_result(wh_cross_entropy(TENSOR(0), TENSOR(1), &options));
}

#define SEVERAL(name, count, ...)                                                                  \
    static PyObject *name(const argument *a)                                                       \
    {                                                                                              \
        wh_tensor *results[count];                                                                 \
        return tensors_result(wh_##name(__VA_ARGS__, results), count, results);                    \
    }
SEVERAL(unique, 4, TENSOR(0), INT(1))
SEVERAL(rms_norm, 2, TENSOR(0), LIST(1), TENSOR(2), REAL(3))
SEVERAL(unique_consecutive, 4, TENSOR(0), INT(1))
SEVERAL(pca_lowrank, 3, TENSOR(0), INT(1), INT(2), INT(3))
SEVERAL(sample_neighbors, 3, TENSOR(0), TENSOR(1), TENSOR(2), TENSOR(3), INT(4))
SEVERAL(reindex_graph, 3, TENSOR(0), TENSOR(1), TENSOR(2))

/* The first two arguments are a cell's kind and its five weights. */
static wh_cell cell_of(const argument *a)
{
    wh_tensor *w[5] = {0};
    for (int i = 0; i < 5 && i < a[1].count; i++)
        w[i] = ((wh_tensor **)a[1].items)[i];
    return (wh_cell){(wh_cell_kind)INT(0), w[0], w[1], w[2], w[3], w[4]};
}

SEVERAL(rnn_cell, 2, (wh_cell[]){cell_of(a)}, TENSOR(2), TENSOR(3), TENSOR(4))
SEVERAL(rnn, 3, (wh_cell[]){cell_of(a)}, TENSOR(2), TENSOR(3), TENSOR(4),
        &(wh_rnn_options){TENSOR(5), INT(6), INT(7), INT(8)})
SEVERAL(attention, 2, TENSOR(0), TENSOR(1), TENSOR(2),
        &(wh_attention_options){TENSOR(3), INT(4), INT(5), INT(6), REAL(7), REAL(8)})

static PyObject *quantile(const argument *a)
{
    Py_ssize_t count = PyTuple_Size(a[3].object);
    if (count < 0)
        return NULL;
    double *q = count <= INT_MAX ? PyMem_Calloc((size_t)count + 1, sizeof *q) : NULL;
    if (!q)
        return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++)
        q[i] = PyFloat_AsDouble(PyTuple_GetItem(a[3].object, i));
    PyObject *result = NULL;
    if (!PyErr_Occurred())
        result = tensor_result(wh_quantile(TENSOR(0), LIST(1), INT(2), (int)count, q,
                                           (wh_interpolation)INT(4), INT(5)));
    PyMem_Free(q);
    return result;
}

static PyObject *sparse_diags(const argument *a)
{
    if (a[0].count != a[1].count)
        return PyErr_Format(PyExc_ValueError, "diags: there are %d diagonals but %d offsets",
                            a[0].count, a[1].count);
    return tensor_result(wh_sparse_diags(LIST(0), a[1].items, INT(2), INT(3), (wh_layout)INT(4)));
}

static void copy_list(void *to, size_t size, const argument *list)
{
    if (list->count > 0)
        memcpy(to, list->items,
               (size_t)wh_min64((int64_t)size, list->count * (int64_t)sizeof(int64_t)));
}

static wh_window window_of(const argument *stride, const argument *padding)
{
    wh_window w = {.dilation = {1, 1, 1}};
    copy_list(w.stride, sizeof w.stride, stride);
    copy_list(w.padding, sizeof w.padding, padding);
    return w;
}

static PyObject *conv(const argument *a)
{
    wh_window w = window_of(&a[2], &a[3]);
    copy_list(w.dilation, sizeof w.dilation, &a[4]);
    return tensor_result(wh_sparse_conv(TENSOR(0), TENSOR(1), &w, INT(5)));
}

static PyObject *inverse_conv(const argument *a)
{
    wh_window w = window_of(&a[3], &a[4]);
    copy_list(w.dilation, sizeof w.dilation, &a[5]);
    return tensor_result(wh_sparse_inverse_conv(TENSOR(0), TENSOR(1), TENSOR(2), &w));
}

static wh_conv_options conv_options(const argument *a)
{
    wh_conv_options options = {
        .window = window_of(&a[3], &a[4]), .groups = INT(6), .channels_last = INT(7)};
    copy_list(options.window.dilation, sizeof options.window.dilation, &a[5]);
    return options;
}

static PyObject *dense_conv(const argument *a)
{
    wh_conv_options options = conv_options(a);
    return tensor_result(wh_conv(TENSOR(0), TENSOR(1), TENSOR(2), &options));
}

static PyObject *conv_transpose(const argument *a)
{
    wh_conv_options options = conv_options(a);
    copy_list(options.output_padding, sizeof options.output_padding, &a[8]);
    copy_list(options.output_size, sizeof options.output_size, &a[9]);
    return tensor_result(wh_conv_transpose(TENSOR(0), TENSOR(1), TENSOR(2), &options));
}

static PyObject *dense_pool(const argument *a, bool max)
{
    wh_pool_options options = {.window = window_of(&a[2], &a[3]),
                               .ceil_mode = INT(4),
                               .adaptive = INT(5),
                               .channels_last = INT(6),
                               .count_padding = !max && !INT(7),
                               .divisor = max ? 0 : REAL(8)};
    copy_list(options.window.size, sizeof options.window.size, &a[1]);
    wh_tensor *results[2];
    return max ? tensors_result(wh_max_pool(TENSOR(0), &options, results), 2, results)
               : tensor_result(wh_avg_pool(TENSOR(0), &options));
}

static PyObject *max_pool(const argument *a)
{
    wh_window w = window_of(&a[2], &a[3]);
    copy_list(w.size, sizeof w.size, &a[1]);
    return tensor_result(wh_sparse_max_pool(TENSOR(0), &w, INT(4)));
}

/* clang-format off */
#define OPERATIONS(X) \
    UNARY(X, deg2rad) UNARY(X, rad2deg) UNARY(X, real) UNARY(X, reciprocal) UNARY(X, sigmoid) \
    UNARY(X, bitwise_not) UNARY(X, relu) UNARY(X, relu6) \
    UNARY(X, clone) UNARY(X, detach) UNARY(X, to_csr) UNARY(X, to_dense) UNARY(X, coalesce) \
    UNARY(X, indices) UNARY(X, crows) UNARY(X, cols) UNARY(X, values) \
    BINARY(X, pow) BINARY(X, matmul) \
    REDUCTION(X, sum) REDUCTION(X, mean) REDUCTION(X, max) REDUCTION(X, min) \
    REDUCTION(X, any) REDUCTION(X, all) \
    REDUCTION(X, sparse_sum) REDUCTION(X, sparse_mean) REDUCTION(X, sparse_max) \
    REDUCTION(X, sparse_min) BINARY(X, sparse_add) BINARY(X, sparse_subtract) \
    BINARY(X, sparse_divide) BINARY(X, sparse_pow) \
    X(sparse_norm, "x:t p:f axis:l keepdim:b", tensor_result(wh_sparse_norm(TENSOR(0), REAL(1), LIST(2), INT(3)))) \
    X(sparse_full_like, "x:t fill_value:v dtype:d", tensor_result(wh_sparse_full_like(TENSOR(0), TENSOR(1), DTYPE(2)))) \
    X(allclose, "x:v y:v rtol:f atol:f equal_nan:b", tensor_result(wh_allclose(TENSOR(0), TENSOR(1), REAL(2), REAL(3), INT(4)))) \
    UNARY(X, frac) UNARY(X, sinc) UNARY(X, angle) UNARY(X, lgamma) UNARY(X, digamma) UNARY(X, erfinv) \
    BINARY(X, atan2) BINARY(X, hypot) BINARY(X, copysign) BINARY(X, logaddexp) BINARY(X, heaviside) \
    BINARY(X, fmax) BINARY(X, fmin) BINARY(X, bitwise_left_shift) \
    REDUCTION(X, prod) REDUCTION(X, logsumexp) \
    REDUCTION(X, nansum) REDUCTION(X, nanmean) \
    X(round, "x:t decimals:i", tensor_result(wh_round(TENSOR(0), INT(1)))) \
    X(stanh, "x:t scale_a:f scale_b:f", tensor_result(wh_stanh(TENSOR(0), REAL(1), REAL(2)))) \
    X(nan_to_num, "x:t nan:f posinf:f neginf:f", tensor_result(wh_nan_to_num(TENSOR(0), REAL(1), REAL(2), REAL(3)))) \
    X(logit, "x:t eps:f", tensor_result(wh_logit(TENSOR(0), REAL(1)))) \
    X(as_real, "x:t", tensor_result(wh_as_real(TENSOR(0)))) \
    X(complex, "real:v imag:v", tensor_result(wh_complex(TENSOR(0), TENSOR(1)))) \
    X(lerp, "x:t y:v weight:v", tensor_result(wh_lerp(TENSOR(0), TENSOR(1), TENSOR(2)))) \
    X(bitwise_right_shift, "x:v y:v is_arithmetic:b", tensor_result(wh_bitwise_right_shift(TENSOR(0), TENSOR(1), INT(2)))) \
    X(var, "x:t axis:l keepdim:b correction:f", tensor_result(wh_var(TENSOR(0), LIST(1), INT(2), REAL(3)))) \
    X(std, "x:t axis:l keepdim:b correction:f", tensor_result(wh_std(TENSOR(0), LIST(1), INT(2), REAL(3)))) \
    X(median, "x:t axis:l keepdim:b lower:b skip_nan:b", tensor_result(wh_median(TENSOR(0), LIST(1), INT(2), INT(3), INT(4)))) \
    X(argmedian, "x:t axis:i keepdim:b skip_nan:b", tensor_result(wh_argmedian(TENSOR(0), INT(1), INT(2), INT(3)))) \
    X(cumprod, "x:t axis:i", tensor_result(wh_cumprod(TENSOR(0), INT(1)))) \
    X(logcumsumexp, "x:t axis:i", tensor_result(wh_logcumsumexp(TENSOR(0), INT(1)))) \
    X(cumulative_argmax, "x:t axis:i", tensor_result(wh_cumulative_argmax(TENSOR(0), INT(1)))) \
    X(cumulative_argmin, "x:t axis:i", tensor_result(wh_cumulative_argmin(TENSOR(0), INT(1)))) \
    X(trapezoid_areas, "y:t dx:v axis:i", tensor_result(wh_trapezoid_areas(TENSOR(0), TENSOR(1), INT(2)))) \
    X(quantile, "x:t axis:l keepdim:b q:O interpolation:i skip_nan:b -> Tensor", quantile(a)) \
    X(triu, "x:t diagonal:i", tensor_result(wh_triu(TENSOR(0), INT(1)))) \
    X(tril, "x:t diagonal:i", tensor_result(wh_tril(TENSOR(0), INT(1)))) \
    X(argmax, "x:t axis:i keepdim:b", tensor_result(wh_argmax(TENSOR(0), INT(1), INT(2)))) \
    X(argmin, "x:t axis:i keepdim:b", tensor_result(wh_argmin(TENSOR(0), INT(1), INT(2)))) \
    X(clip, "x:t min:v max:v", tensor_result(wh_clip(TENSOR(0), TENSOR(1), TENSOR(2)))) \
    X(where, "condition:t x:v y:v", tensor_result(wh_where(TENSOR(0), TENSOR(1), TENSOR(2)))) \
    X(cast, "x:t dtype:d", tensor_result(wh_cast(TENSOR(0), DTYPE(1)))) \
    X(assign, "x:t value:v", status_result(wh_assign(TENSOR(0), TENSOR(1)))) \
    \
    X(full, "fill_value:v dtype:d shape:l", tensor_result(wh_full(TENSOR(0), DTYPE(1), LIST(2)))) \
    X(full_like, "x:t fill_value:v dtype:d", tensor_result(wh_full_like(TENSOR(0), TENSOR(1), DTYPE(2)))) \
    X(arange, "start:v end:v step:v dtype:d", tensor_result(wh_arange(TENSOR(0), TENSOR(1), TENSOR(2), DTYPE(3)))) \
    X(uniform, "min:f max:f dtype:d shape:l", tensor_result(wh_uniform(REAL(0), REAL(1), DTYPE(2), LIST(3)))) \
    X(truncated_normal, "mean:f std:f a:f b:f dtype:d shape:l", tensor_result(wh_truncated_normal(REAL(0), REAL(1), REAL(2), REAL(3), DTYPE(4), LIST(5)))) \
    X(random_orthogonal, "rows:i columns:i gain:f dtype:d", tensor_result(wh_random_orthogonal(INT(0), INT(1), REAL(2), DTYPE(3)))) \
    X(normal, "mean:f std:f dtype:d shape:l", tensor_result(wh_normal(REAL(0), REAL(1), DTYPE(2), LIST(3)))) \
    X(randint, "low:i high:i dtype:d shape:l", tensor_result(wh_randint(INT(0), INT(1), DTYPE(2), LIST(3)))) \
    \
    X(reshape, "x:t shape:l", tensor_result(wh_reshape(TENSOR(0), LIST(1)))) \
    X(flatten, "x:t start_axis:i stop_axis:i", tensor_result(wh_flatten(TENSOR(0), INT(1), INT(2)))) \
    X(transpose, "x:t perm:l", tensor_result(wh_transpose(TENSOR(0), LIST(1)))) \
    X(squeeze, "x:t axis:l", tensor_result(wh_squeeze(TENSOR(0), LIST(1)))) \
    X(unsqueeze, "x:t axis:i", tensor_result(wh_unsqueeze(TENSOR(0), INT(1)))) \
    X(expand, "x:t shape:l", tensor_result(wh_expand(TENSOR(0), LIST(1)))) \
    X(concat, "x:T axis:i", tensor_result(wh_concat(LIST(0), INT(1)))) \
    X(stack, "x:T axis:i", tensor_result(wh_stack(LIST(0), INT(1)))) \
    \
    X(getitem, "x:t index:s", tensor_result(wh_slice(TENSOR(0), LIST(1)))) \
    X(setitem, "x:t index:s value:v", status_result(wh_slice_assign(TENSOR(0), LIST(1), TENSOR(2)))) \
    X(diagonal, "x:t offset:i axis1:i axis2:i", tensor_result(wh_diagonal(TENSOR(0), INT(1), INT(2), INT(3)))) \
    X(diagonal_scatter, "x:t y:t offset:i axis1:i axis2:i", tensor_result(wh_diagonal_scatter(TENSOR(0), TENSOR(1), INT(2), INT(3), INT(4)))) \
    X(index_select, "x:t index:t axis:i", tensor_result(wh_index_select(TENSOR(0), TENSOR(1), INT(2)))) \
    X(index_fill, "x:t index:t axis:i value:v", tensor_result(wh_index_fill(TENSOR(0), TENSOR(1), INT(2), TENSOR(3)))) \
    X(index_fill_, "x:t index:t axis:i value:v", status_result(wh_index_fill_(TENSOR(0), TENSOR(1), INT(2), TENSOR(3)))) \
    X(index_sample, "x:t index:t", tensor_result(wh_index_sample(TENSOR(0), TENSOR(1)))) \
    \
    X(sparse_coo_tensor, "indices:t values:t shape:l", tensor_result(wh_sparse_coo(TENSOR(0), TENSOR(1), LIST(2)))) \
    X(sparse_csr_tensor, "crows:t cols:t values:t shape:l", tensor_result(wh_sparse_csr(TENSOR(0), TENSOR(1), TENSOR(2), LIST(3)))) \
    X(with_values, "x:t values:t", tensor_result(wh_with_values(TENSOR(0), TENSOR(1)))) \
    X(to_sparse_coo, "x:t sparse_dim:i", tensor_result(wh_to_coo(TENSOR(0), INT(1)))) \
    X(sparse_cast, "x:t index_dtype:d value_dtype:d", tensor_result(wh_sparse_cast(TENSOR(0), DTYPE(1), DTYPE(2)))) \
    X(mask_as, "x:t mask:t", tensor_result(wh_mask_as(TENSOR(0), TENSOR(1)))) \
    X(masked_matmul, "x:t y:t mask:t", tensor_result(wh_masked_matmul(TENSOR(0), TENSOR(1), TENSOR(2)))) \
    \
    X(replace, "x:t result:t", status_result(wh_replace(TENSOR(0), TENSOR(1)))) \
    X(randperm, "n:i dtype:d", tensor_result(wh_randperm(INT(0), DTYPE(1)))) \
    X(slice_scatter, "x:t index:s value:v", tensor_result(wh_slice_scatter(TENSOR(0), LIST(1), TENSOR(2)))) \
    X(gather, "x:t index:t axis:i", tensor_result(wh_gather(TENSOR(0), TENSOR(1), INT(2)))) \
    X(gather_nd, "x:t index:t", tensor_result(wh_gather_nd(TENSOR(0), TENSOR(1)))) \
    X(scatter, "x:t index:t updates:t overwrite:b", tensor_result(wh_scatter(TENSOR(0), TENSOR(1), TENSOR(2), INT(3)))) \
    X(scatter_, "x:t index:t updates:t overwrite:b", status_result(wh_scatter_(TENSOR(0), TENSOR(1), TENSOR(2), INT(3)))) \
    X(scatter_nd_add, "x:t index:t updates:t", tensor_result(wh_scatter_nd_add(TENSOR(0), TENSOR(1), TENSOR(2)))) \
    X(scatter_nd_add_, "x:t index:t updates:t", status_result(wh_scatter_nd_add_(TENSOR(0), TENSOR(1), TENSOR(2)))) \
    X(index_add, "x:t index:t axis:i value:t", tensor_result(wh_index_add(TENSOR(0), TENSOR(1), INT(2), TENSOR(3)))) \
    X(index_add_, "x:t index:t axis:i value:t", status_result(wh_index_add_(TENSOR(0), TENSOR(1), INT(2), TENSOR(3)))) \
    X(index_put, "x:t indices:T value:v accumulate:b", tensor_result(wh_index_put(TENSOR(0), LIST(1), TENSOR(2), INT(3)))) \
    X(index_put_, "x:t indices:T value:v accumulate:b", status_result(wh_index_put_(TENSOR(0), LIST(1), TENSOR(2), INT(3)))) \
    X(take_along_axis, "arr:t indices:t axis:i broadcast:b", tensor_result(wh_take_along_axis(TENSOR(0), TENSOR(1), INT(2), INT(3)))) \
    X(put_along_axis, "arr:t indices:t values:v axis:i reduce:i include_self:b broadcast:b", tensor_result(wh_put_along_axis(TENSOR(0), TENSOR(1), TENSOR(2), INT(3), INT(4), INT(5), INT(6)))) \
    X(put_along_axis_, "arr:t indices:t values:v axis:i reduce:i include_self:b broadcast:b", status_result(wh_put_along_axis_(TENSOR(0), TENSOR(1), TENSOR(2), INT(3), INT(4), INT(5), INT(6)))) \
    X(masked_fill, "x:t mask:t value:v", tensor_result(wh_masked_fill(TENSOR(0), TENSOR(1), TENSOR(2)))) \
    X(masked_select, "x:t mask:t", tensor_result(wh_masked_select(TENSOR(0), TENSOR(1)))) \
    X(diag_embed, "input:t offset:i dim1:i dim2:i padding_value:v", tensor_result(wh_diag_embed(TENSOR(0), INT(1), INT(2), INT(3), TENSOR(4)))) \
    UNARY(X, nonzero) UNARY(X, drop_zeros) UNARY(X, log_sigmoid) \
    \
    X(addmm, "input:t x:t y:t beta:f alpha:f", tensor_result(wh_addmm(TENSOR(0), TENSOR(1), TENSOR(2), REAL(3), REAL(4)))) \
    X(norm, "x:t p:f axis:l keepdim:b", tensor_result(wh_norm(TENSOR(0), REAL(1), LIST(2), INT(3)))) \
    X(cumsum, "x:t axis:i", tensor_result(wh_cumsum(TENSOR(0), INT(1)))) \
    X(argsort, "x:t axis:i descending:b", tensor_result(wh_argsort(TENSOR(0), INT(1), INT(2)))) \
    X(argtopk, "x:t k:i axis:i largest:b", tensor_result(wh_argtopk(TENSOR(0), INT(1), INT(2), INT(3)))) \
    X(bincount, "x:t weights:o minlength:i", tensor_result(wh_bincount(TENSOR(0), TENSOR(1), INT(2)))) \
    X(unique, "x:t axis:i -> list[Tensor]", unique(a)) \
    X(unique_consecutive, "x:t axis:i -> list[Tensor]", unique_consecutive(a)) \
    X(searchsorted, "sorted_sequence:t values:t right:b", tensor_result(wh_searchsorted(TENSOR(0), TENSOR(1), INT(2)))) \
    X(isin, "x:t test_x:t", tensor_result(wh_isin(TENSOR(0), TENSOR(1)))) \
    X(argmode, "x:t axis:i", tensor_result(wh_argmode(TENSOR(0), INT(1)))) \
    X(histogram, "input:t weight:o bins:i min:f max:f density:b", tensor_result(wh_histogram(TENSOR(0), TENSOR(1), INT(2), REAL(3), REAL(4), INT(5)))) \
    X(repeat_interleave, "x:t repeats:t axis:i", tensor_result(wh_repeat_interleave(TENSOR(0), TENSOR(1), INT(2)))) \
    X(shard_index, "input:t index_num:i nshards:i shard_id:i ignore_value:i", tensor_result(wh_shard_index(TENSOR(0), INT(1), INT(2), INT(3), INT(4)))) \
    X(isclose, "x:t y:v rtol:f atol:f equal_nan:b", tensor_result(wh_isclose(TENSOR(0), TENSOR(1), REAL(2), REAL(3), INT(4)))) \
    X(cross, "x:t y:t axis:i", tensor_result(wh_cross(TENSOR(0), TENSOR(1), INT(2)))) \
    X(cdist, "x:t y:t p:f by_product:b", tensor_result(wh_cdist(TENSOR(0), TENSOR(1), REAL(2), INT(3)))) \
    X(cov, "x:t fweights:o aweights:o ddof:b", tensor_result(wh_cov(TENSOR(0), TENSOR(1), TENSOR(2), INT(3)))) \
    X(linspace, "start:v stop:v num:v dtype:d", tensor_result(wh_linspace(TENSOR(0), TENSOR(1), TENSOR(2), DTYPE(3)))) \
    X(logspace, "start:v stop:v num:v base:v dtype:d", tensor_result(wh_logspace(TENSOR(0), TENSOR(1), TENSOR(2), TENSOR(3), DTYPE(4)))) \
    X(multinomial, "x:t num_samples:i replacement:b", tensor_result(wh_multinomial(TENSOR(0), INT(1), INT(2)))) \
    UNARY(X, bernoulli) UNARY(X, corrcoef) BINARY(X, trunc_divide) \
    X(pca_lowrank, "x:t q:i center:b niter:i -> list[Tensor]", pca_lowrank(a)) \
    X(spmm, "x:t y:t", tensor_result(wh_spmm(TENSOR(0), TENSOR(1)))) \
    X(sddmm, "x:t y:t mask:t", tensor_result(wh_sddmm(TENSOR(0), TENSOR(1), TENSOR(2)))) \
    X(sparse_eye, "num_rows:i num_columns:i dtype:d layout:i", tensor_result(wh_sparse_eye(INT(0), INT(1), DTYPE(2), INT(3)))) \
    X(sparse_diags, "diagonals:T offsets:l rows:i columns:i layout:i -> Tensor", sparse_diags(a)) \
    \
    X(send_u_recv, "x:t src_index:t dst_index:t reduce_op:i out_size:v", tensor_result(wh_send_u_recv(TENSOR(0), TENSOR(1), TENSOR(2), INT(3), TENSOR(4)))) \
    X(send_ue_recv, "x:t y:t src_index:t dst_index:t message_op:i reduce_op:i out_size:v", tensor_result(wh_send_ue_recv(TENSOR(0), TENSOR(1), TENSOR(2), TENSOR(3), INT(4), INT(5), TENSOR(6)))) \
    X(send_uv, "x:t y:t src_index:t dst_index:t message_op:i", tensor_result(wh_send_uv(TENSOR(0), TENSOR(1), TENSOR(2), TENSOR(3), INT(4)))) \
    X(segment_reduce, "data:t segment_ids:t mode:i", tensor_result(wh_segment_reduce(TENSOR(0), TENSOR(1), INT(2)))) \
    X(sample_neighbors, "row:t colptr:t input_nodes:t edge_weight:o sample_size:i -> list[Tensor]", sample_neighbors(a)) \
    X(reindex_graph, "x:t neighbors:t count:t -> list[Tensor]", reindex_graph(a)) \
    \
    X(elu, "x:t alpha:f", tensor_result(wh_elu(TENSOR(0), REAL(1)))) \
    UNARY(X, silu) UNARY(X, mish) UNARY(X, hardswish) UNARY(X, softsign) UNARY(X, tanhshrink) \
    X(celu, "x:t alpha:f", tensor_result(wh_celu(TENSOR(0), REAL(1)))) \
    X(selu, "x:t scale:f alpha:f", tensor_result(wh_selu(TENSOR(0), REAL(1), REAL(2)))) \
    X(gelu, "x:t approximate:b", tensor_result(wh_gelu(TENSOR(0), INT(1)))) \
    X(softshrink, "x:t threshold:f", tensor_result(wh_softshrink(TENSOR(0), REAL(1)))) \
    X(hardshrink, "x:t threshold:f", tensor_result(wh_hardshrink(TENSOR(0), REAL(1)))) \
    X(hardtanh, "x:t min:f max:f", tensor_result(wh_hardtanh(TENSOR(0), REAL(1), REAL(2)))) \
    X(thresholded_relu, "x:t threshold:f value:f", tensor_result(wh_thresholded_relu(TENSOR(0), REAL(1), REAL(2)))) \
    X(hardsigmoid, "x:t slope:f offset:f", tensor_result(wh_hardsigmoid(TENSOR(0), REAL(1), REAL(2)))) \
    X(softplus, "x:t beta:f threshold:f", tensor_result(wh_softplus(TENSOR(0), REAL(1), REAL(2)))) \
    X(prelu, "x:t weight:t axis:i", tensor_result(wh_prelu(TENSOR(0), TENSOR(1), INT(2)))) \
    X(rrelu, "x:t lower:f upper:f training:b", tensor_result(wh_rrelu(TENSOR(0), REAL(1), REAL(2), INT(3)))) \
    X(maxout, "x:t groups:i axis:i", tensor_result(wh_maxout(TENSOR(0), INT(1), INT(2)))) \
    X(glu, "x:t axis:i", tensor_result(wh_glu(TENSOR(0), INT(1)))) \
    X(swiglu, "x:t axis:i", tensor_result(wh_swiglu(TENSOR(0), INT(1)))) \
    X(gumbel_softmax, "x:t temperature:f hard:b axis:i", tensor_result(wh_gumbel_softmax(TENSOR(0), REAL(1), INT(2), INT(3)))) \
    X(normalize, "x:t p:f axis:i epsilon:f", tensor_result(wh_normalize(TENSOR(0), REAL(1), INT(2), REAL(3)))) \
    X(layer_norm, "x:t normalized_shape:l weight:o bias:o epsilon:f", tensor_result(wh_layer_norm(TENSOR(0), LIST(1), TENSOR(2), TENSOR(3), REAL(4)))) \
    X(embedding, "x:t weight:t padding_idx:i sparse:b", tensor_result(wh_embedding(TENSOR(0), TENSOR(1), INT(2), INT(3)))) \
    X(batch_norm, "x:t running_mean:t running_var:t weight:o bias:o axis:i training:b also_for_test:b momentum:f epsilon:f", tensor_result(wh_batch_norm(TENSOR(0), &(wh_batch_norm_options){TENSOR(1), TENSOR(2), TENSOR(3), TENSOR(4), INT(5), INT(6), REAL(8), REAL(9), INT(7)}))) \
    X(sparse_batch_norm, "x:t running_mean:t running_var:t weight:o bias:o axis:i training:b also_for_test:b momentum:f epsilon:f", tensor_result(wh_sparse_batch_norm(TENSOR(0), &(wh_batch_norm_options){TENSOR(1), TENSOR(2), TENSOR(3), TENSOR(4), INT(5), INT(6), REAL(8), REAL(9), INT(7)}))) \
    X(conv, "x:t weight:t bias:o stride:l padding:l dilation:l groups:i channels_last:b -> Tensor", dense_conv(a)) \
    X(conv_transpose, "x:t weight:t bias:o stride:l padding:l dilation:l groups:i channels_last:b output_padding:l output_size:l -> Tensor", conv_transpose(a)) \
    X(max_pool, "x:t kernel_size:l stride:l padding:l ceil_mode:b adaptive:b channels_last:b -> list[Tensor]", dense_pool(a, true)) \
    X(avg_pool, "x:t kernel_size:l stride:l padding:l ceil_mode:b adaptive:b channels_last:b exclusive:b divisor_override:f -> Tensor", dense_pool(a, false)) \
    X(sparse_conv, "x:t weight:t stride:l padding:l dilation:l submanifold:b -> Tensor", conv(a)) \
    X(sparse_inverse_conv, "x:t weight:t like:t stride:l padding:l dilation:l -> Tensor", inverse_conv(a)) \
    X(sparse_max_pool, "x:t kernel_size:l stride:l padding:l ceil_mode:b -> Tensor", max_pool(a)) \
    X(rnn_cell, "kind:i weights:T inputs:t h:o c:o -> list[Tensor]", rnn_cell(a)) \
    X(rnn, "kind:i weights:T inputs:t h:o c:o sequence_length:o reverse:b time_major:b zero_padding:b -> list[Tensor]", rnn(a)) \
    X(dense_attention, "query:t key:t value:t attn_mask:o finite:b is_causal:b has_scale:b scale:f dropout_p:f -> list[Tensor]", attention(a)) \
    X(attention, "query:t key:t value:t sparse_mask:t key_padding_mask:o attn_mask:o", tensor_result(wh_sparse_attention(TENSOR(0), TENSOR(1), TENSOR(2), TENSOR(3), TENSOR(4), TENSOR(5)))) \
    X(binary_cross_entropy_with_logits, "logit:t label:t pos_weight:o", tensor_result(wh_binary_cross_entropy_with_logits(TENSOR(0), TENSOR(1), TENSOR(2)))) \
    X(log_loss, "input:t label:t epsilon:f", tensor_result(wh_log_loss(TENSOR(0), TENSOR(1), REAL(2)))) \
    X(binary_cross_entropy, "input:t label:t weight:o reduction:i", tensor_result(wh_binary_cross_entropy(TENSOR(0), TENSOR(1), TENSOR(2), INT(3)))) \
    X(sigmoid_focal_loss, "logit:t label:t normalizer:o alpha:f gamma:f reduction:i", tensor_result(wh_sigmoid_focal_loss(TENSOR(0), TENSOR(1), TENSOR(2), REAL(3), REAL(4), INT(5)))) \
    X(error_loss, "name:n input:v label:v squared:b reduction:i", tensor_result(wh_error_loss(TEXT(0), TENSOR(1), TENSOR(2), INT(3), INT(4)))) \
    X(smooth_l1_loss, "input:t label:t delta:f is_huber:b reduction:i", tensor_result(wh_smooth_l1_loss(TENSOR(0), TENSOR(1), REAL(2), INT(3), INT(4)))) \
    X(kl_div, "input:t label:t log_target:b per_sample:b reduction:i", tensor_result(wh_kl_div(TENSOR(0), TENSOR(1), INT(2), INT(3), INT(4)))) \
    X(poisson_nll_loss, "input:t label:t log_input:b full:b epsilon:f reduction:i", tensor_result(wh_poisson_nll_loss(TENSOR(0), TENSOR(1), INT(2), INT(3), REAL(4), INT(5)))) \
    X(gaussian_nll_loss, "input:t label:t variance:t full:b epsilon:f reduction:i", tensor_result(wh_gaussian_nll_loss(TENSOR(0), TENSOR(1), TENSOR(2), INT(3), REAL(4), INT(5)))) \
    X(nll_loss, "input:t label:t weight:o ignore_index:i reduction:i", tensor_result(wh_nll_loss(TENSOR(0), TENSOR(1), TENSOR(2), INT(3), INT(4)))) \
    X(dice_loss, "input:t label:t epsilon:f", tensor_result(wh_dice_loss(TENSOR(0), TENSOR(1), REAL(2)))) \
    X(margin_ranking_loss, "input:t other:t label:t margin:f reduction:i", tensor_result(wh_margin_ranking_loss(TENSOR(0), TENSOR(1), TENSOR(2), REAL(3), INT(4)))) \
    X(hinge_embedding_loss, "input:t label:t margin:f reduction:i", tensor_result(wh_hinge_embedding_loss(TENSOR(0), TENSOR(1), REAL(2), INT(3)))) \
    X(cosine_embedding_loss, "input1:t input2:t label:t margin:f reduction:i", tensor_result(wh_cosine_embedding_loss(TENSOR(0), TENSOR(1), TENSOR(2), REAL(3), INT(4)))) \
    X(triplet_margin_loss, "positive:t negative:t between:o margin:f reduction:i", tensor_result(wh_triplet_margin_loss(TENSOR(0), TENSOR(1), TENSOR(2), REAL(3), INT(4)))) \
    X(soft_margin_loss, "input:t label:t reduction:i", tensor_result(wh_soft_margin_loss(TENSOR(0), TENSOR(1), INT(2)))) \
    X(multi_label_soft_margin_loss, "input:t label:t weight:o reduction:i", tensor_result(wh_multi_label_soft_margin_loss(TENSOR(0), TENSOR(1), TENSOR(2), INT(3)))) \
    X(multi_margin_loss, "input:t label:t weight:o p:f margin:f reduction:i", tensor_result(wh_multi_margin_loss(TENSOR(0), TENSOR(1), TENSOR(2), REAL(3), REAL(4), INT(5)))) \
    X(npair_loss, "anchor:t positive:t labels:t l2_reg:f", tensor_result(wh_npair_loss(TENSOR(0), TENSOR(1), TENSOR(2), REAL(3)))) \
    X(normal_log_prob, "value:t loc:t scale:t", tensor_result(wh_normal_log_prob(TENSOR(0), TENSOR(1), TENSOR(2)))) \
    X(normal_entropy, "scale:t", tensor_result(wh_normal_entropy(TENSOR(0)))) \
    X(normal_kl, "loc:t scale:t other_loc:t other_scale:t", tensor_result(wh_normal_kl(TENSOR(0), TENSOR(1), TENSOR(2), TENSOR(3)))) \
    X(resample, "x:t axis:i size:i alignment:i step:f", tensor_result(wh_resample(TENSOR(0), INT(1), INT(2), (wh_alignment)INT(3), REAL(4)))) \
    X(cosine_similarity, "x1:t x2:t axis:i eps:f", tensor_result(wh_cosine_similarity(TENSOR(0), TENSOR(1), INT(2), REAL(3)))) \
    X(pairwise_distance, "x:t y:t p:f epsilon:f keepdim:b", tensor_result(wh_pairwise_distance(TENSOR(0), TENSOR(1), REAL(2), REAL(3), INT(4)))) \
    X(bilinear, "x1:t x2:t weight:t bias:o", tensor_result(wh_bilinear(TENSOR(0), TENSOR(1), TENSOR(2), TENSOR(3)))) \
    X(one_hot, "x:t num_classes:o", tensor_result(wh_one_hot(TENSOR(0), TENSOR(1)))) \
    X(sequence_mask, "x:t maxlen:o dtype:d", tensor_result(wh_sequence_mask(TENSOR(0), TENSOR(1), DTYPE(2)))) \
    X(label_smooth, "label:t prior_dist:o epsilon:f", tensor_result(wh_label_smooth(TENSOR(0), TENSOR(1), REAL(2)))) \
    X(alpha_dropout, "x:t p:f channels:b", tensor_result(wh_alpha_dropout(TENSOR(0), REAL(1), INT(2)))) \
    X(group_norm, "x:t num_groups:i axis:i weight:o bias:o epsilon:f", tensor_result(wh_group_norm(TENSOR(0), INT(1), INT(2), TENSOR(3), TENSOR(4), REAL(5)))) \
    X(instance_norm, "x:t axis:i weight:o bias:o eps:f", tensor_result(wh_instance_norm(TENSOR(0), INT(1), TENSOR(2), TENSOR(3), REAL(4)))) \
    X(rms_norm, "input:t normalized_shape:l weight:o eps:f -> list[Tensor]", rms_norm(a)) \
    X(pad, "x:t pad:l mode:i value:v", tensor_result(wh_pad(TENSOR(0), LIST(1), INT(2), TENSOR(3)))) \
    X(weighted_binary_cross_entropy_with_logits, "logit:t label:t weight:v pos_weight:o", tensor_result(wh_weighted_binary_cross_entropy_with_logits(TENSOR(0), TENSOR(1), TENSOR(2), TENSOR(3)))) \
    X(leaky_relu, "x:t negative_slope:f", tensor_result(wh_leaky_relu(TENSOR(0), REAL(1)))) \
    X(dropout, "x:t p:f", tensor_result(wh_dropout(TENSOR(0), REAL(1)))) \
    X(dropout_along, "x:t p:f axis:l", tensor_result(wh_dropout_along(TENSOR(0), REAL(1), LIST(2)))) \
    X(softmax, "x:t axis:i", tensor_result(wh_softmax(TENSOR(0), INT(1)))) \
    X(log_softmax, "x:t axis:i", tensor_result(wh_log_softmax(TENSOR(0), INT(1)))) \
    X(cross_entropy, "input:t label:t weight:o ignore_index:i reduction:i soft_label:b axis:i use_softmax:b label_smoothing:f -> Tensor", cross_entropy(a))

#define UNARY_CALL(name, ...) UNARY(DEFINE_CALL, name)
#define BINARY_CALL(name, ...) BINARY(DEFINE_CALL, name)
#define UNARY_ENTRY(name, ...) UNARY(TABLE_ENTRY, name)
#define BINARY_ENTRY(name, ...) BINARY(TABLE_ENTRY, name)
WH_UNARY_OPS(UNARY_CALL) WH_BINARY_OPS(BINARY_CALL) OPERATIONS(DEFINE_CALL)
const operation tensor_operations[] = {
    WH_UNARY_OPS(UNARY_ENTRY) WH_BINARY_OPS(BINARY_ENTRY) OPERATIONS(TABLE_ENTRY) {0}};
/* clang-format on */
