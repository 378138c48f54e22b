/* The dense product, Adam's step and small eigenproblems. */
#include "accel/job.h"

/* Finds one stride for all the batch axes of `x`, as it broadcasts to `out`, and asks that its
 * matrices lie as a BLAS takes them. */
static bool find_strides(const wh_tensor *x, const wh_tensor *out, int64_t strides[3])
{
    int64_t rows = wh_size(x, -2);
    int64_t columns = wh_size(x, -1);
    strides[0] = 0;
    strides[1] = x->strides[x->rank - 2];
    strides[2] = x->strides[x->rank - 1];
    int64_t below = 1;
    for (int d = out->rank - 3, own = x->rank - 3; d >= 0; below *= out->shape[d--], own--) {
        int64_t stride = own >= 0 && x->shape[own] != 1 ? x->strides[own] : 0;
        if (below == 1 && out->shape[d] != 1)
            strides[0] = stride;
        if (out->shape[d] != 1 && (stride != strides[0] * below || stride < 0))
            return false;
    }
    return ((strides[2] == 1 || columns == 1) && (strides[1] >= columns || rows == 1)) ||
           ((strides[1] == 1 || rows == 1) && (strides[2] >= rows || columns == 1));
}

static const wh_tensor *as_matrices(const wh_device *device, const wh_tensor *x,
                                    const wh_tensor *out, int64_t strides[3])
{
    if (find_strides(x, out, strides))
        return x;
    wh_tensor *packed = wh_packed_on(device, x);
    if (!packed || find_strides(packed, out, strides))
        return packed;
    int64_t shape[WH_MAX_RANK];
    for (int d = 0; d < out->rank; d++)
        shape[d] = d < out->rank - 2 ? out->shape[d] : wh_size(x, d - out->rank);
    wh_tensor *spread = wh_adopt(wh_tensor_new_on(device, x->dtype, out->rank, shape));
    return spread && !wh_copy_on(device, spread, packed) && find_strides(spread, out, strides)
               ? spread
               : NULL;
}

wh_status wh_accel_gemm(const wh_call *call)
{
    enum { SIDE = 16 };
    const wh_tensor *out = call->out[0];
    wh_gemm_arguments g = {
        .m = wh_size(out, -2), .n = wh_size(out, -1), .k = wh_size(call->in[0], -1)};
    if (wh_elements(out) == 0)
        return WH_OK;
    const wh_tensor *x = g.k ? as_matrices(call->place, call->in[0], out, g.a) : call->in[0];
    const wh_tensor *y = g.k && x ? as_matrices(call->place, call->in[1], out, g.b) : call->in[1];
    if (!x || !y)
        return wh_failure();
    int64_t batch = wh_extent(out, 0, out->rank - 2);
    wh_accelerator *a = wh_accelerator_of(call->place);
    if (a->driver->gemm && g.k) {
        wh_pointer pointers[3];
        WH_TRY(wh_find_pointers(call->place, WH_BUFFERS(1, out, x, y), pointers));
        wh_status status = a->driver->gemm(a, out->dtype, batch, &g, pointers);
        if (status != WH_ERR_UNSUPPORTED)
            return status;
    }
    return WH_RUN(call->place, WH_VARIANT(gemm, out->dtype, 1),
                  batch * wh_ceil_div(g.m, SIDE) * wh_ceil_div(g.n, SIDE) * WH_GROUP,
                  WH_BUFFERS(1, out, x, y), g);
}

wh_status wh_accel_adam(const wh_call *call)
{
    wh_tensor *const *in = call->in;
    const wh_adam_settings *s = call->settings;
    wh_dtype real = wh_real_dtype(in[0]->dtype);
    wh_adam_arguments a = {wh_elements(in[0]) * (real == in[0]->dtype ? 1 : 2),
                           wh_bits_of_real(s->rate, real),
                           wh_bits_of_real(s->beta1, real),
                           wh_bits_of_real(s->beta2, real),
                           wh_bits_of_real(1 - s->beta1, real),
                           wh_bits_of_real(1 - s->beta2, real),
                           wh_bits_of_real(s->epsilon, real),
                           wh_bits_of_real(s->decay, real),
                           wh_bits_of_real(s->shrink, real)};
    return WH_RUN(call->place, WH_VARIANT(adam, real, 1), a.count,
                  WH_BUFFERS(3, in[0], in[1], in[2], in[3]), a);
}

wh_status wh_accel_jacobi(const wh_call *call)
{
    const wh_tensor *matrices = call->in[0];
    wh_jacobi_arguments j = {wh_extent(matrices, 0, matrices->rank - 2), wh_size(matrices, -1)};
    return WH_RUN(call->place, WH_VARIANT(jacobi, WH_COMPLEX128, 1), j.count,
                  WH_BUFFERS(2, call->out[0], matrices), j);
}
