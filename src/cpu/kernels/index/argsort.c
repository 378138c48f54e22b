/* Stable sorting, by keys that order as unsigned numbers. */
#include "base/alloc.h"
#include "base/sort.h"
#include "cpu/kernels/kernels.h"

/* A sort key: an unsigned number that orders as the element does. */
static uint64_t key_of(wh_dtype dtype, const void *data, int64_t i)
{
    const uint64_t top = (uint64_t)1 << 63;
    if (dtype == WH_INT64)
        return (uint64_t)((const int64_t *)data)[i] ^ top;
    double value =
        (dtype == WH_FLOAT32 ? ((const float *)data)[i] : ((const double *)data)[i]) + 0.0;
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    if (value != value)
        return UINT64_MAX;
    return bits & top ? ~bits : bits | top;
}

/* Sorts `pairs` by the elements at first + item * step. */
static wh_status sort_by(const wh_call *call, wh_keyed *pairs, int64_t count, int64_t first,
                         int64_t step)
{
    const void *data = wh_data(call->in[0]);
    uint64_t least = UINT64_MAX;
    uint64_t most = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t key = pairs[i].key =
            key_of(call->in[0]->dtype, data, first + pairs[i].item * step);
        least = key < least ? key : least;
        most = key > most ? key : most;
    }
    for (int64_t i = 0; i < count; i++)
        pairs[i].key = call->attr[0] ? most - pairs[i].key : pairs[i].key - least;
    return most > least ? wh_sort_keyed(pairs, count, 64 - __builtin_clzll(most - least)) : WH_OK;
}

wh_status K(argsort)(const wh_call *call)
{
    const wh_tensor *out = call->out[0];
    int64_t count = wh_size(out, -1);
    int64_t columns = call->attr[1] ? call->in[0]->shape[1] : 1;
    wh_keyed *pairs = wh_alloc(count, sizeof *pairs);
    wh_status status = pairs ? WH_OK : WH_ERR_MEMORY;
    for (int64_t line = 0; status == WH_OK && line < wh_elements(out); line += count) {
        for (int64_t i = 0; i < count; i++)
            pairs[i].item = i;
        for (int64_t column = columns - 1; status == WH_OK && column >= 0; column--)
            status = sort_by(call, pairs, count, line + column, columns);
        int64_t *order = (int64_t *)wh_data(out) + line;
        for (int64_t i = 0; i < count; i++)
            order[i] = pairs[i].item;
    }
    wh_free(pairs);
    return status;
}
