/* The dense product, Adam's step and small eigenproblems. */
#include "accel/job.h"

/* Finds one stride for all the batch axes of `x`, broadcast to `out`. False if there is none, or if
 * the matrices are not in a layout that a BLAS accepts. */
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
    wh_tensor *contiguous = wh_contiguous_on(device, x);
    if (!contiguous || find_strides(contiguous, out, strides))
        return contiguous;
    int64_t shape[WH_MAX_RANK];
    for (int d = 0; d < out->rank; d++)
        shape[d] = d < out->rank - 2 ? out->shape[d] : wh_size(x, d - out->rank);
    wh_tensor *spread = wh_adopt(wh_tensor_new_on(device, x->dtype, out->rank, shape));
    return spread && !wh_copy_on(device, spread, contiguous) && find_strides(spread, out, strides)
               ? spread
               : NULL;
}

/* A batch of products, of which any operand may be a view into a larger tensor. */
typedef struct {
    const wh_device *device;
    wh_gemm_arguments g;
    int64_t batch;
    wh_tensor x, y;
} product;

/* The product over [begin, end) of the inner axis. */
static product narrowed(const product *p, int64_t begin, int64_t end)
{
    product part = {p->device, p->g, p->batch, wh_view_at(&p->x, begin * p->g.a[2]),
                    wh_view_at(&p->y, begin * p->g.b[1])};
    part.g.k = end - begin;
    return part;
}

static bool is_narrow(wh_dtype dtype)
{
    return wh_compute_dtype(dtype) != dtype;
}

/* Only a vendor's library takes 16 bits. Without it, those give WH_ERR_UNSUPPORTED and no message.
 */
static wh_status multiply_at_once(const product *p, const wh_tensor *out, int64_t offset)
{
    enum { SIDE = 16 };
    const wh_tensor to = wh_view_at(out, offset);
    wh_accelerator *a = wh_accelerator_of(p->device);
    if (a->driver->gemm && p->g.k) {
        wh_pointer pointers[3];
        WH_TRY(wh_find_pointers(p->device, WH_BUFFERS(1, &to, &p->x, &p->y), pointers));
        wh_status status = a->driver->gemm(a, p->x.dtype, out->dtype, p->batch, &p->g, pointers);
        if (status != WH_ERR_UNSUPPORTED)
            return status;
    }
    if (is_narrow(p->x.dtype))
        return WH_ERR_UNSUPPORTED;
    return WH_RUN(p->device, WH_VARIANT(gemm, out->dtype, 1),
                  p->batch * wh_ceil_div(p->g.m, SIDE) * wh_ceil_div(p->g.n, SIDE) * WH_GROUP,
                  WH_BUFFERS(1, &to, &p->x, &p->y), p->g);
}

/* Writes the products over each `length` of the inner axis to `pieces`, one after another. */
static wh_status multiply_pieces(const product *p, int64_t length, const wh_tensor *pieces)
{
    const int64_t size = p->batch * p->g.m * p->g.n;
    int64_t done = 0;
    if (p->batch == 1) {
        /* The whole pieces are one batch. */
        product all = narrowed(p, 0, length);
        all.batch = done = p->g.k / length;
        all.g.a[0] = length * p->g.a[2];
        all.g.b[0] = length * p->g.b[1];
        WH_TRY(multiply_at_once(&all, pieces, 0));
    }
    for (; done * length < p->g.k; done++) {
        product one = narrowed(p, done * length, wh_min64((done + 1) * length, p->g.k));
        WH_TRY(multiply_at_once(&one, pieces, done * size));
    }
    return WH_OK;
}

/* Between 16 bits and float32. */
static wh_status cast(const wh_device *device, const wh_tensor *to, const wh_tensor *from)
{
    return wh_accel_map(&(wh_call){.in = (wh_tensor **)&from,
                                   .in_count = 1,
                                   .out = (wh_tensor **)&to,
                                   .variant = WH_F_cast,
                                   .compute = WH_FLOAT32,
                                   .place = device});
}

static wh_status sum_pieces(const wh_device *device, wh_tensor *pieces, const wh_tensor *out,
                            int64_t offset)
{
    wh_tensor to = wh_view_at(out, offset);
    wh_tensor_set_shape(&to, out->dtype, 1, &pieces->shape[1]);
    wh_set_contiguous_strides(&to);
    wh_tensor *sums = is_narrow(to.dtype) ? wh_scratch_on(device, WH_FLOAT32, to.shape[0]) : &to;
    if (!sums)
        return wh_failure();
    WH_TRY(wh_column_sums_on(device, sums, pieces));
    return sums == &to ? WH_OK : cast(device, &to, sums);
}

/* Neither our kernel nor cuBLAS bounds the length of a running sum, so in single precision a long
 * inner axis is cut into pieces, whose products are then summed. If those would take too much
 * memory, the axis is first halved. For 16 bits the pieces are longer: the worst error of 2^13
 * additions in float32 is that of rounding to float16. */
static wh_status multiply(const product *p, const wh_tensor *out, int64_t offset)
{
    enum { MOST_ELEMENTS = 1 << 26, NARROW_SUM = 1 << 13 };
    const wh_dtype compute = wh_compute_dtype(p->x.dtype);
    const int64_t length = is_narrow(p->x.dtype) ? NARROW_SUM : WH_SHORT_SUM;
    if (!wh_sums_in_single(compute) || p->g.k <= length + length / 2)
        return multiply_at_once(p, out, offset);
    const int64_t size = p->batch * p->g.m * p->g.n;
    int64_t count = wh_ceil_div(p->g.k, length);
    const int64_t middle = count > MOST_ELEMENTS / size ? count / 2 * length : 0;
    count = middle ? 2 : count;

    wh_scope scope = wh_scope_begin();
    wh_tensor *pieces = wh_adopt(wh_tensor_new_on(p->device, compute, 2, (int64_t[]){count, size}));
    wh_status status = !pieces ? wh_failure() : middle ? WH_OK : multiply_pieces(p, length, pieces);
    for (int half = 0; middle && status == WH_OK && half < 2; half++) {
        product part = half ? narrowed(p, middle, p->g.k) : narrowed(p, 0, middle);
        status = multiply(&part, pieces, half * size);
    }
    return wh_leave(scope, status ? status : sum_pieces(p->device, pieces, out, offset));
}

static wh_status multiply_tensors(const wh_device *device, const wh_tensor *x, const wh_tensor *y,
                                  const wh_tensor *out)
{
    wh_gemm_arguments g = {.m = wh_size(out, -2), .n = wh_size(out, -1), .k = wh_size(x, -1)};
    if (g.k && (!(x = as_matrices(device, x, out, g.a)) || !(y = as_matrices(device, y, out, g.b))))
        return wh_failure();
    return multiply(
        &(product){device, g, wh_extent(out, 0, out->rank - 2), wh_view_at(x, 0), wh_view_at(y, 0)},
        out, 0);
}

static wh_status multiply_widened(const wh_call *call)
{
    const wh_tensor *narrow[] = {call->in[0], call->in[1], call->out[0]};
    wh_tensor *wide[3];
    for (int i = 0; i < 3; i++) {
        wide[i] =
            wh_adopt(wh_tensor_new_on(call->place, WH_FLOAT32, narrow[i]->rank, narrow[i]->shape));
        if (!wide[i])
            return wh_failure();
        WH_TRY(i < 2 ? cast(call->place, wide[i], narrow[i]) : WH_OK);
    }
    WH_TRY(multiply_tensors(call->place, wide[0], wide[1], wide[2]));
    return cast(call->place, call->out[0], wide[2]);
}

wh_status wh_accel_gemm(const wh_call *call)
{
    const wh_tensor *out = call->out[0];
    if (wh_elements(out) == 0)
        return WH_OK;
    wh_status status = multiply_tensors(call->place, call->in[0], call->in[1], out);
    return status == WH_ERR_UNSUPPORTED && is_narrow(out->dtype) ? multiply_widened(call) : status;
}

wh_status wh_accel_adam(const wh_call *call)
{
    wh_tensor *const *in = call->in;
    wh_adam_settings s;
    memcpy(&s, call->attr, sizeof s);
    wh_dtype real = wh_real_dtype(in[0]->dtype);
    wh_adam_arguments a = {wh_elements(in[0]) * (real == in[0]->dtype ? 1 : 2),
                           wh_bits_of_real(s.rate, real),
                           wh_bits_of_real(s.beta1, real),
                           wh_bits_of_real(s.beta2, real),
                           wh_bits_of_real(1 - s.beta1, real),
                           wh_bits_of_real(1 - s.beta2, real),
                           wh_bits_of_real(s.epsilon, real),
                           wh_bits_of_real(s.decay, real),
                           wh_bits_of_real(s.shrink, real)};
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
