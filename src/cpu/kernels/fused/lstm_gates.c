/* The primitives lstm_gates and, with a variant, lstm_gates_grad, which opens the gates again. The
 * elements of the state go in blocks, so that the exponential runs on whole vectors at any width.
 */
#ifndef TEMPLATE
#include "cpu/kernels/kernels.h"

/* The rows of a block. Those of the three sigmoids are adjacent. */
enum { INPUT, FORGET, OUTPUT, CANDIDATE, GATES };
enum { BLOCK = 256 };
static const int place_in_row[GATES] = {0, 1, 3, 2};

typedef struct {
    const void *in[4];
    void *out[2]; /* the second is NULL going forward */
    int64_t hidden, count;
    wh_block_formula *exp, *tanh;
} plan;

#define TEMPLATE "cpu/kernels/fused/lstm_gates.c"
#include "cpu/kernels/each_dtype.inc"

wh_status K(lstm_gates)(const wh_call *call)
{
    const wh_tensor *c = call->in[2];
    plan p = {.out = {wh_data(call->out[0]), call->variant ? wh_data(call->out[1]) : NULL},
              .hidden = c->shape[1],
              .count = wh_elements(c),
              .exp = K(formula)(WH_F_exp, c->dtype),
              .tanh = K(formula)(WH_F_tanh, c->dtype)};
    for (int i = 0; i < call->in_count; i++)
        p.in[i] = wh_data(call->in[i]);
    wh_parallel_for(p.count, WH_GRAIN / 8, c->dtype == WH_FLOAT32 ? blocks_f32 : blocks_f64, &p);
    return WH_OK;
}

#elif defined(IS_REAL)

/* Copies the sums of `n` elements' gates into a block; or `back`, a block to their gradient. */
WH_INLINE void FN(exchange)(const plan *p, int64_t at, int64_t n, T *restrict block, bool back)
{
    int64_t row = at / p->hidden;
    int64_t column = at % p->hidden;
    for (int64_t done = 0, run = 0; done < n; done += run, row++, column = 0) {
        run = wh_min64(n - done, p->hidden - column);
        for (int k = 0; k < GATES; k++) {
            int64_t first = (row * GATES + place_in_row[k]) * p->hidden + column;
            const T *a = (const T *)p->in[0] + first;
            const T *b = (const T *)p->in[1] + first;
            T *part = block + k * n + done;
            if (back)
                memcpy((T *)p->out[0] + first, part, (size_t)run * sizeof(T));
            for (int64_t j = 0; !back && j < run; j++)
                part[j] = k == CANDIDATE ? a[j] + b[j] : -(a[j] + b[j]);
        }
    }
}

WH_INLINE void FN(block)(const plan *p, int64_t at, int64_t n)
{
    T gates[GATES * BLOCK], slopes[GATES * BLOCK], memory[BLOCK], squashed[BLOCK];
    const T *old = (const T *)p->in[2] + at;
    const T *input = gates + INPUT * n;
    const T *forget = gates + FORGET * n;
    const T *output = gates + OUTPUT * n;
    T *candidate = gates + CANDIDATE * n;
    FN(exchange)(p, at, n, gates, false);
    p->exp(gates, gates, gates, gates, CANDIDATE * n);
    p->tanh(candidate, candidate, candidate, candidate, n);
    for (int64_t j = 0; j < CANDIDATE * n; j++)
        gates[j] = 1 / (1 + gates[j]);
    for (int64_t j = 0; j < n; j++)
        memory[j] = forget[j] * old[j] + input[j] * candidate[j];
    p->tanh(squashed, memory, memory, memory, n);
    if (!p->out[1]) {
        for (int64_t j = 0; j < n; j++)
            ((T *)p->out[0])[at + j] = output[j] * squashed[j];
        memcpy((T *)p->out[0] + p->count + at, memory, (size_t)n * sizeof(T));
        return;
    }
    const T *g = (const T *)p->in[3] + at;
    for (int64_t j = 0; j < n; j++)
        memory[j] = g[p->count + j] + g[j] * output[j] * (1 - squashed[j] * squashed[j]);
    for (int64_t j = 0; j < n; j++)
        slopes[INPUT * n + j] = memory[j] * candidate[j] * input[j] * (1 - input[j]);
    for (int64_t j = 0; j < n; j++)
        slopes[FORGET * n + j] = memory[j] * old[j] * forget[j] * (1 - forget[j]);
    for (int64_t j = 0; j < n; j++)
        slopes[OUTPUT * n + j] = g[j] * squashed[j] * output[j] * (1 - output[j]);
    for (int64_t j = 0; j < n; j++)
        slopes[CANDIDATE * n + j] = memory[j] * input[j] * (1 - candidate[j] * candidate[j]);
    for (int64_t j = 0; j < n; j++)
        ((T *)p->out[1])[at + j] = memory[j] * forget[j];
    FN(exchange)(p, at, n, slopes, true);
}

static void FN(blocks)(void *args, int64_t begin, int64_t end)
{
    for (int64_t at = begin; at < end; at += BLOCK)
        FN(block)(args, at, wh_min64(BLOCK, end - at));
}
#endif
