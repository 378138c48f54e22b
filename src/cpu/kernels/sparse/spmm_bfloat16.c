/* Sparse times dense in bfloat16, read as it is stored and summed in float32. A word holds two
 * elements, which a shift and a mask turn into floats; their sums go back into one word, so no lane
 * ever moves. */
#include "cpu/kernels/sparse/spmm.h"

#define T float
#define FN(name) name
#include "cpu/kernels/vector.inc"

typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES)));

enum { SPAN = VECTOR_BYTES / 2, MAX_SPANS = 4, GROUP_ROWS = 16 };

/* wh_to_bfloat16, in the upper half of each word. */
WH_INLINE words narrowed(VEC v)
{
    words bits = (words)v;
    words is_nan = (words)((bits & 0x7fffffffU) > 0x7f800000U);
    return ((is_nan & (bits | 0x400000U)) | (~is_nan & (bits + 0x7fffU + (bits >> 16 & 1U)))) &
           0xffff0000U;
}

/* Adds entries [begin, end) times columns [first, first + length), in `spans` vectors, of which the
 * last may overlap another. */
WH_INLINE void add_entries(const plan *p, int64_t begin, int64_t end, int64_t first, int64_t length,
                           VEC (*sums)[2], const int spans)
{
    const int32_t *restrict cols = p->rows->cols;
    const uint16_t *restrict values = p->values;
    const uint16_t *restrict dense = (const uint16_t *)p->dense + first;
    const int64_t width = p->width;
    const bool prefetch = p->prefetch;
    const int64_t ahead = entries_ahead(p, end, (int64_t)spans * VECTOR_BYTES);
    for (int64_t k = begin; k < end; k++) {
        for (int line = 0; prefetch && line < spans * SPAN; line += 32)
            __builtin_prefetch(dense + cols[k + ahead] * width + line);
        T value = wh_from_bfloat16(values[entry_of(p, k, sizeof *values)]);
#pragma GCC unroll 8
        for (int s = 0; s < spans; s++) {
            words pairs;
            memcpy(&pairs,
                   dense + cols[k] * width + (s == spans - 1 ? length - SPAN : (int64_t)s * SPAN),
                   sizeof pairs);
            sums[s][0] += value * (VEC)(pairs << 16);
            sums[s][1] += value * (VEC)(pairs & 0xffff0000U);
        }
    }
}

/* A long row's pieces are added in double precision. */
WH_INLINE void sum_pieces(const plan *p, int64_t begin, int64_t end, int64_t first, int64_t length,
                          VEC (*sums)[2], const int spans)
{
    typedef double doubles __attribute__((vector_size(2 * VECTOR_BYTES)));
    doubles totals[2 * MAX_SPANS] = {{0}};
    for (; begin < end; begin += WH_SHORT_SUM) {
        VEC piece[MAX_SPANS][2] = {{{0}}};
        add_entries(p, begin, wh_min64(begin + WH_SHORT_SUM, end), first, length, piece, spans);
#pragma GCC unroll 8
        for (int i = 0; i < 2 * spans; i++)
            totals[i] += __builtin_convertvector(piece[i / 2][i % 2], doubles);
    }
#pragma GCC unroll 8
    for (int i = 0; i < 2 * spans; i++)
        sums[i / 2][i % 2] = __builtin_convertvector(totals[i], VEC);
}

WH_INLINE void tile(const plan *shared, int64_t begin, int64_t end, int64_t first, int64_t length,
                    const int spans)
{
    /* Local copies, so that the compiler knows the stores below do not alias them. */
    const wh_csr rows = {.cols = shared->rows->cols};
    plan own = *shared;
    own.rows = &rows;
    const plan *p = &own;
    const int64_t *restrict starts = shared->rows->starts;
    const int64_t width = p->width;
    for (int64_t row = begin; row < end; row++) {
        VEC sums[MAX_SPANS][2] = {{{0}}};
        if (__builtin_expect(starts[row + 1] - starts[row] > WH_SHORT_SUM, 0))
            sum_pieces(p, starts[row], starts[row + 1], first, length, sums, spans);
        else
            add_entries(p, starts[row], starts[row + 1], first, length, sums, spans);
#pragma GCC unroll 8
        for (int s = 0; s < spans; s++) {
            words pairs = narrowed(sums[s][0]) >> 16 | narrowed(sums[s][1]);
            uint16_t *to = (uint16_t *)p->out + target_of(shared->rows, row) * width + first +
                           (s == spans - 1 ? length - SPAN : (int64_t)s * SPAN);
            if (p->stream && spans * VECTOR_BYTES >= 64)
                stream((T *)to, (VEC)pairs);
            else
                memcpy(to, &pairs, sizeof pairs);
        }
    }
}

void K(spmm_bfloat16)(const plan *p, int64_t begin, int64_t end)
{
    const int64_t full = (int64_t)MAX_SPANS * SPAN;
    for (int64_t stop = 0; begin < end; begin = stop) {
        stop = p->width > full ? wh_min64(begin + GROUP_ROWS, end) : end;
        for (int64_t first = 0; first < p->width; first += full) {
            int64_t length = wh_min64(full, p->width - first);
            if (length > 3 * (int64_t)SPAN)
                tile(p, begin, stop, first, length, 4);
            else if (length > 2 * (int64_t)SPAN)
                tile(p, begin, stop, first, length, 3);
            else if (length > SPAN)
                tile(p, begin, stop, first, length, 2);
            else
                tile(p, begin, stop, first, length, 1);
        }
    }
}
