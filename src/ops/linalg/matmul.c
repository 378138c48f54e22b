/* The dense product, and the choice among the products by layout. */
#include "ops/sparse/sparse.h"

static wh_status infer_matmul(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    const wh_tensor *y = call->in[1];
    wh_tensor *out = call->out[0];
    WH_TRY(wh_need_same_dtype(x, "x", y, "y"));
    out->dtype = x->dtype;
    if (x->rank < 2 || y->rank < 2 || !wh_may_equal(x->shape[x->rank - 1], y->shape[y->rank - 2]) ||
        !wh_broadcast_shape(&out->rank, out->shape, x->rank - 2, x->shape) ||
        !wh_broadcast_shape(&out->rank, out->shape, y->rank - 2, y->shape))
        return wh_fail(WH_ERR_VALUE, "x of shape %s and y of shape %s cannot be multiplied",
                       WH_SHAPE(x), WH_SHAPE(y));
    out->shape[out->rank++] = x->shape[x->rank - 2];
    out->shape[out->rank++] = y->shape[y->rank - 1];
    return WH_OK;
}

static wh_tensor *matmul_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_tensor *adjoint = wh_matrix_transpose(wh_conjugate(call->in[!arg]));
    return arg == 0 ? wh_matmul(g, adjoint) : wh_matmul(adjoint, g);
}

/* Saved: `matmul` | x, y | | the product over the last two axes */
WH_PRIMITIVE(matmul, .inputs = 2, .strided = WH_ALL, .widened = WH_ALL, .infer = infer_matmul,
             .kernel = WH_KERNEL_gemm, .grads = WH_ALL, .saves = {WH_1, WH_0}, .grad = matmul_grad);

static wh_tensor *multiply_matrices(wh_tensor *x, wh_tensor *y)
{
    if (!x || !y)
        return NULL;
    if (wh_is_sparse(x) || wh_is_sparse(y))
        return wh_sparse_product(x, y);
    if (x->rank == 2 || y->rank > 2)
        return WH_APPLY(matmul, WH_IN(x, y), WH_NO_ATTR);

    /* One matrix for a whole batch is one tall product, whose gradient needs no sum. */
    int64_t shape[WH_MAX_RANK];
    memcpy(shape, x->shape, (size_t)x->rank * sizeof *shape);
    shape[x->rank - 1] = y->shape[1];
    if (wh_product(x->rank, shape) <= 0)
        return WH_APPLY(matmul, WH_IN(x, y), WH_NO_ATTR);
    return wh_reshape(multiply_matrices(wh_flatten(x, 0, -2), y), x->rank, shape);
}

static wh_tensor *matmul(wh_tensor *x, wh_tensor *y)
{
    if (wh_need_same_dtype(x, "x", y, "y"))
        return NULL;
    if (x->rank == 0 || y->rank == 0 ||
        !wh_may_equal(x->shape[x->rank - 1], y->shape[y->rank > 1 ? y->rank - 2 : 0]))
        return wh_fail_null(WH_ERR_VALUE, "x of shape %s and y of shape %s cannot be multiplied",
                            WH_SHAPE(x), WH_SHAPE(y));
    wh_tensor *out = multiply_matrices(x->rank == 1 ? wh_unsqueeze(x, 0) : x,
                                       y->rank == 1 ? wh_unsqueeze(y, 1) : y);
    int64_t vectors = (x->rank == 1) | (y->rank == 1) << 1;
    return out && vectors ? wh_drop_axes(out, vectors << (out->rank - 2)) : out;
}

wh_tensor *wh_matmul(wh_tensor *x, wh_tensor *y)
{
    WH_OPERATION("matmul", matmul(x, y));
}
