/* The arguments of the kernels of layers, as the host fills them and the device reads them. */
#ifndef WH_ACCEL_LAYERS_H
#define WH_ACCEL_LAYERS_H

#ifndef WH_ON_DEVICE
#include "accel/kernels/arguments.h"
#endif

/* 2^ways threads share each line. */
typedef struct {
    int64_t lines;
    int32_t ways, side_by_side;
} wh_teams;

typedef struct {
    wh_teams teams;
    wh_divisor inner;
    int64_t n;
    int32_t of_log, backward;
} wh_softmax_arguments;

typedef struct {
    wh_teams teams;
    wh_divisor inner;
    int64_t n, ignored;
    wh_bits each, rest; /* smoothing gives every class `each`, and the label's `rest` more */
    wh_bits g;
    int32_t g_step; /* from line to line; negative if `g` is given here */
    int32_t soft, wide, ignores, has_weight, has_unit, has_divisor, reduces, backward, unused;
} wh_class_loss_arguments;

enum { WH_TWO_SUMS, WH_LOSS_SUM, WH_LOSS_MEAN };

typedef struct {
    wh_teams teams;
    int64_t rows;
    int32_t what, unused;
} wh_totals_arguments;

typedef struct {
    wh_teams teams;
    wh_divisor inner;
    wh_bits kept_scale, factor; /* the second scales the gradient */
    int32_t has_order, has_keep, normalizes, backward;
} wh_row_softmax_arguments;

typedef struct {
    wh_teams teams;
    int64_t rows, n;
    wh_bits epsilon;
    int32_t centers, backward;
} wh_layer_norm_arguments;

/* The numbers that a part of a group leaves for the second launch. */
#define WH_PART_SUMS 5

typedef struct {
    wh_teams teams; /* the lines are [samples, parts, groups] */
    wh_divisor groups, parts, inner;
    int64_t each;          /* a group's channels */
    int64_t length, piece; /* the positions of a channel, and of a part */
    int64_t step;
    wh_bits epsilon, momentum, rest;
    int32_t of_batch, measures, remembers, backward, sums, applies;
} wh_channel_norm_arguments;

typedef struct {
    wh_teams teams; /* the lines are [edges, heads] */
    wh_divisor heads, width;
    wh_bits slope, factor;
    int32_t is_dot, has_shift, has_weight, unused;
} wh_edge_arguments;

#endif
