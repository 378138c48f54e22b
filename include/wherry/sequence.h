/* Recurrences and dense attention. The operands are dense and share one real floating dtype; 16-bit
 * ones are computed in float32 and rounded once. Anything else fails with WH_ERR_TYPE. */
#ifndef WHERRY_SEQUENCE_H
#define WHERRY_SEQUENCE_H

#include "tensor.h"

/* With a = x weight_ih^T + bias_ih and b = h weight_hh^T + bias_hh, each cut into the gates: */
typedef enum wh_cell_kind {
    WH_CELL_TANH = 0, /* h = tanh(a + b) */
    WH_CELL_RELU = 1, /* h = relu(a + b) */
    WH_CELL_GRU = 2,  /* r, z = sigmoid(a + b); n = tanh(a + r b); h = z h + (1 - z) n */
    WH_CELL_LSTM = 3  /* gates i, f, g, o of a + b, with tanh for g and sigmoid for the others;
                         c = f c + i g; h = o tanh(c) */
} wh_cell_kind;

typedef struct wh_cell {
    wh_cell_kind kind;
    wh_tensor *weight_ih, *weight_hh; /* [gates * hidden, width of x; of h] */
    wh_tensor *bias_ih, *bias_hh;     /* [gates * hidden], or NULL */
    wh_tensor *weight_ho;             /* an LSTM's projection of h, [hidden, width of h], or NULL */
} wh_cell;

/* One step on `x`, [batch, width]. `h`, and an LSTM's `c`, are NULL for zeros, or broadcast to
 * [batch, their width]. The results are the new h, and the new c or NULL.
 * Fails with WH_ERR_VALUE if the shapes do not fit. */
WH_API wh_status wh_rnn_cell(const wh_cell *cell, wh_tensor *x, wh_tensor *h, wh_tensor *c,
                             wh_tensor *results[2]);

typedef struct wh_rnn_options {
    wh_tensor *lengths; /* integers [batch], or NULL; a step past its length keeps the state */
    bool reverse;       /* from the last step to the first */
    bool time_major;    /* `x` and the outputs are [steps, batch, width] */
    bool zero_padding;  /* such a step reads nothing and gives zeros, not the cell's output */
} wh_rnn_options;

/* The cell over all the steps of `x`, [batch, steps, width]. The results are each step's h, the
 * last h, and the last c or NULL. NULL options are all zero.
 * Cost: for each gate, one product for all the inputs and one at each step. A program holds each
 * step's operations, so it fails with WH_ERR_VALUE if the number of steps is unknown. */
WH_API wh_status wh_rnn(const wh_cell *cell, wh_tensor *x, wh_tensor *h, wh_tensor *c,
                        const wh_rnn_options *options, wh_tensor *results[3]);

typedef struct wh_attention_options {
    /* NULL, or it broadcasts to [batch, heads, queries, keys]. Floats are added to the scores, and
     * false or 0 leaves a key out. */
    wh_tensor *mask;
    bool finite;    /* bool and integer masks add (mask - 1) * 1e9, so that no row is NaN */
    bool causal;    /* query i sees the keys up to i */
    bool has_scale; /* otherwise the scale is 1 / sqrt(width) */
    double scale;
    double dropout; /* of the weights */
} wh_attention_options;

/* The results are weights value, and the weights, softmax(scale query key^T + mask). The operands
 * are [batch, heads, length, width]. `key` and `value` may have a batch of 1, and a divisor of the
 * query's heads, each of which then serves consecutive ones. NULL options are all zero.
 * Cost: O(queries * keys) memory for each head.
 * Fails with WH_ERR_VALUE if the shapes do not fit. */
WH_API wh_status wh_attention(wh_tensor *query, wh_tensor *key, wh_tensor *value,
                              const wh_attention_options *options, wh_tensor *results[2]);

/* What lines up between a sequence and its resampled form. */
typedef enum wh_alignment {
    WH_ALIGN_EDGES = 0,  /* the outer edges, with each element taken as a cell */
    WH_ALIGN_FIRST = 1,  /* the first elements */
    WH_ALIGN_CORNERS = 2 /* the first elements, and the last */
} wh_alignment;

/* Dense `x` at `size` positions along `axis`, by linear interpolation. They are `step` apart, or if
 * that is 0 they span the axis. A position beyond an end counts as that end.
 * Fails with WH_ERR_VALUE if the axis is empty or `size` is not positive. */
WH_API wh_tensor *wh_resample(wh_tensor *x, int64_t axis, int64_t size, wh_alignment alignment,
                              double step);

#endif
