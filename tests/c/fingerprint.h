/* A hash of tensors' bytes, for tests that want a result repeated bit for bit. */
#ifndef TESTS_FINGERPRINT_H
#define TESTS_FINGERPRINT_H

#include "check.h"

#include <stdlib.h>

static inline uint64_t mix_bytes(uint64_t hash, const unsigned char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * 0x100000001b3U + 1;
    return hash;
}

static inline uint64_t mix_dense(uint64_t hash, wh_tensor *x)
{
    size_t size = x ? (size_t)wh_numel(x) * wh_dtype_size(wh_dtype_of(x)) : 0;
    unsigned char *bytes = calloc(size + 1, 1);
    CHECK(bytes && wh_to_data(x, bytes, size) == WH_OK);
    hash = bytes ? mix_bytes(hash, bytes, size) : 0;
    free(bytes);
    return hash;
}

/* Needs an open scope. */
static inline uint64_t fingerprint(uint64_t hash, wh_tensor *x)
{
    if (wh_layout_of(x) == WH_DENSE)
        return mix_dense(hash, x);
    hash = wh_layout_of(x) == WH_COO ? mix_dense(hash, wh_indices(x))
                                     : mix_dense(mix_dense(hash, wh_crows(x)), wh_cols(x));
    return mix_dense(hash, wh_values(x));
}

/* A square COO matrix whose entries are in no order, with duplicates. */
static inline wh_tensor *scattered(int64_t size, int64_t entries)
{
    return wh_sparse_coo(wh_randint(0, size, WH_AUTO, 2, (int64_t[]){2, entries}),
                         wh_uniform(0, 1, WH_AUTO, 1, &entries), 2, (int64_t[]){size, size});
}

static inline wh_tensor *transposed(wh_tensor *x)
{
    return wh_transpose(x, 2, (int64_t[]){1, 0});
}

#endif
