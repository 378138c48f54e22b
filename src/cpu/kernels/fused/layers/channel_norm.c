/* The primitives batch_norm and group_norm and, with a variant, their gradients. A sample is
 * [outer, channels, inner], and a batch is one sample with a group for each channel. One pass sums
 * in float64 and a second writes the result; where there are many samples, a thread makes both
 * while its sample is in the cache.
 *
 * Both passes see a sample as lines of columns, and each column has sums and coefficients of its
 * own. A column is a channel's run of `inner` elements or, if those are short, one element. */
#include "base/alloc.h"
#include "cpu/kernels/independent.h"
#include "cpu/kernels/sink.h"
#include "tensor/norms.h"
#include "tensor/operands.h"

#include <math.h>

/* With d = x - center: the sums of d, d d, g and g d. */
enum { SUM_D, SUM_DD, SUM_G, SUM_GD, SUMS };

/* The result is d SLOPE + SHIFT + g GAIN. */
enum { CENTER, SLOPE, SHIFT, GAIN, COEFFICIENTS };

enum {
    MOST_PARTS = 32,
    FEW_SAMPLES = 8,
    SHORTEST_LINE = 64,
    TILE_COLUMNS = 512,
    PIECE = 128,
    AHEAD = 2048
};

typedef struct {
    const wh_call *call;
    bool backward, measures;
    double epsilon;
    int64_t samples, size, channels, group; /* a sample's elements; a group's channels */
    int64_t run, spread,
        folds;             /* a column's elements; a channel's columns; a line's outer indices */
    int64_t columns, line; /* in a line: columns, and elements */
    int64_t part_lines, parts; /* each part of the lines has its own sums */
    int64_t block, blocks;     /* a tile is a block of columns in a part */
    int64_t chunk, chunks;     /* each chunk of samples has its own workspace */
    int64_t room;              /* of a workspace, in doubles */
    double *work;
} plan;

typedef struct {
    const plan *p;
    int64_t start;
    double *totals; /* the weight's and the bias's gradients, over the chunk so far */
    double *sums;   /* [parts, SUMS, columns] */
    void *coefficients;
} sample;

/* Elements [start, stop) of the tensor, in columns [first, first + count). */
typedef struct {
    int64_t start, stop, first, count;
} tile;

static tile tile_of(const sample *s, int64_t number)
{
    const plan *p = s->p;
    int64_t first = number % p->blocks * p->block, length = p->part_lines * p->line;
    int64_t start = number / p->blocks * length;
    return (tile){s->start + start + first * p->run, s->start + wh_min64(start + length, p->size),
                  first, wh_min64(p->block, p->columns - first)};
}

static void each_tile(sample *s, wh_task *task)
{
    const plan *p = s->p;
    if (p->chunks > 1)
        task(s, 0, p->parts * p->blocks);
    else
        wh_parallel_for(p->parts * p->blocks, wh_grain(p->size / (p->parts * p->blocks)), task, s);
}

#define TEMPLATE "cpu/kernels/fused/layers/channel_norm.inc"
#include "cpu/kernels/each_dtype.inc"

static void lay_out(plan *p, int64_t outer, int64_t inner)
{
    bool runs = inner > 4 && (inner >= 128 || outer < 16);
    p->run = runs ? inner : 1;
    p->spread = inner / p->run;
    int64_t width = p->channels * inner;
    p->folds = runs || width >= SHORTEST_LINE ? 1 : wh_min64(outer, 16);
    p->line = p->folds * width;
    p->columns = p->line / p->run;
    int64_t lines = wh_ceil_div(outer, p->folds);
    p->part_lines = wh_max64(wh_ceil_div(lines, MOST_PARTS), runs ? wh_grain(p->line) : 128);
    p->parts = wh_ceil_div(lines, p->part_lines);
    p->block = runs ? wh_grain(inner) : TILE_COLUMNS;
    p->blocks = wh_ceil_div(p->columns, p->block);
    p->chunk = p->samples < FEW_SAMPLES
                   ? p->samples
                   : wh_max64(wh_ceil_div(p->samples, MOST_PARTS), wh_grain(p->size));
    p->chunks = wh_ceil_div(p->samples, p->chunk);
    p->room = (2 * p->channels + (p->parts * SUMS + COEFFICIENTS) * p->columns + 7) / 8 * 8;
}

wh_status K(channel_norm)(const wh_call *call)
{
    const wh_tensor *x = call->in[WH_NORM_X];
    const int axis = (int)call->attr[WH_NORM_AXIS];
    const bool of_batch = call->in_count > WH_NORM_MEAN;
    const int64_t groups = of_batch ? 0 : call->attr[WH_NORM_GROUPS];
    plan p = {.call = call,
              .backward = call->variant,
              .measures = !of_batch || wh_first_int(call->in[WH_NORM_MEASURES]),
              .epsilon = wh_real_attr(call->attr, WH_NORM_EPSILON),
              .samples = of_batch ? 1 : x->shape[0],
              .channels = x->shape[axis],
              .group = groups ? x->shape[axis] / groups : 1};
    p.size = wh_elements(x) / p.samples;
    lay_out(&p, wh_extent(x, !of_batch, axis), wh_extent(x, axis + 1, x->rank));
    if (!(p.work = wh_alloc(p.chunks * p.room, sizeof(double))))
        return wh_failure();
    (x->dtype == WH_FLOAT32 ? normalize_f32 : normalize_f64)(&p);
    wh_free(p.work);
    return WH_OK;
}
