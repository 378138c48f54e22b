#include "cpu/kernels/padded.h"

typedef struct {
    const char *from;
    char *to;
    int64_t rows, bytes, padded;
} plan;

/* Except in the last rows, whole vectors are read, and the excess is masked. */
static void pad_rows(void *args, int64_t begin, int64_t end)
{
    typedef char bytes __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
    const plan p = *(const plan *)args;
    const int64_t last = p.padded - VECTOR_BYTES;
    bytes kept = {0};
    memset(&kept, -1, (size_t)(p.bytes - last));
    for (int64_t row = begin; row < end; row++) {
        const char *from = p.from + row * p.bytes;
        char *to = p.to + row * p.padded;
        if ((p.rows - row) * p.bytes < p.padded) {
            memset(to, 0, (size_t)p.padded);
            memcpy(to, from, (size_t)p.bytes);
            continue;
        }
        for (int64_t at = 0; at < last; at += VECTOR_BYTES)
            *(bytes *)(to + at) = *(const bytes *)(from + at);
        *(bytes *)(to + last) = *(const bytes *)(from + last) & kept;
    }
}

wh_tensor *K(padded)(const wh_tensor *x)
{
    int64_t size = (int64_t)wh_dtype_size(x->dtype);
    plan p = {
        .from = wh_data(x), .rows = wh_extent(x, 0, x->rank - 1), .bytes = wh_size(x, -1) * size};
    p.padded = wh_ceil_div(p.bytes, VECTOR_BYTES) * VECTOR_BYTES;
    wh_tensor *out = wh_tensor_new(x->dtype, 2, (int64_t[]){p.rows, p.padded / size});
    if (out) {
        p.to = wh_data(out);
        wh_parallel_for(p.rows, wh_grain(p.padded / size), pad_rows, &p);
    }
    return out;
}
