/* Copying between any strides. The tensor is cut into tiles, each a box that has whole cache lines
 * of both sides. A tile is staged, which is to say put together in cache and then written out, if
 * it is transposed, or if the target is large and the source's runs cannot be streamed as they are.
 */
#include "cpu/kernels/plane.h"

enum { TILE_BYTES = 32 << 10, TRANSPOSED_BYTES = 256, FEW = 64 };

typedef struct {
    char *to;
    const char *from;
    int64_t size;
    int rank;
    wh_steps axes[WH_MAX_RANK];
} box;

typedef struct {
    box whole;
    int64_t sides[WH_MAX_RANK], tiles[WH_MAX_RANK]; /* on each axis */
    bool large, staged;
} plan;

/* An initializer would clear all the axes, which is felt by a small tile. */
static void begin_box(box *b, char *to, const char *from, int64_t size)
{
    b->to = to;
    b->from = from;
    b->size = size;
    b->rank = 0;
}

static void add_axis(box *b, wh_steps axis)
{
    if (axis.count == 1)
        return;
    if (b->rank > 0 && steps_merge(b->axes[b->rank - 1], axis))
        axis.count *= b->axes[--b->rank].count;
    b->axes[b->rank++] = axis;
}

/* The axes are put in the order of the target's memory, and merged where they can be. */
static void describe(box *b, const wh_tensor *target, const wh_tensor *source)
{
    wh_steps axes[WH_MAX_RANK];
    begin_box(b, wh_data(target), wh_data(source), (int64_t)wh_dtype_size(target->dtype));
    for (int d = 0, own = source->rank - target->rank; d < target->rank; d++, own++) {
        wh_steps axis = {target->shape[d], target->strides[d] * b->size,
                         own >= 0 && source->shape[own] != 1 ? source->strides[own] * b->size : 0};
        if (axis.to < 0) {
            b->to += (axis.count - 1) * axis.to;
            b->from += (axis.count - 1) * axis.from;
            axis = (wh_steps){axis.count, -axis.to, -axis.from};
        }
        int at = d;
        for (; at > 0 && axes[at - 1].to < axis.to; at--)
            axes[at] = axes[at - 1];
        axes[at] = axis;
    }
    for (int d = 0; d < target->rank; d++)
        add_axis(b, axes[d]);
}

/* The axis along which the source's elements are closest, if that is not the last; or -1. */
static int transposed_axis(const box *b)
{
    int found = -1;
    int64_t least = b->rank ? imaxabs(b->axes[b->rank - 1].from) : 0;
    for (int d = 0; d < b->rank - 1; d++)
        if (b->axes[d].from != 0 && imaxabs(b->axes[d].from) < least)
            least = imaxabs(b->axes[found = d].from);
    return found;
}

/* The axis that makes planes with the last, or -1. */
static int row_axis(const box *b)
{
    int found = transposed_axis(b);
    found = found < 0 ? b->rank - 2 : found;
    for (int d = b->rank - 2; d >= 0; d--)
        if (b->axes[found].count * b->axes[b->rank - 1].count < FEW &&
            b->axes[d].count > b->axes[found].count)
            found = d;
    return found;
}

static void copy_box(const box *b, bool fetched, bool streamed)
{
    const wh_steps one = {1, b->size, b->size};
    const int rows = row_axis(b);
    wh_plane plane = {b->to,
                      b->from,
                      b->size,
                      rows >= 0 ? b->axes[rows] : one,
                      b->rank ? b->axes[b->rank - 1] : one,
                      fetched,
                      streamed};
    int64_t at[WH_MAX_RANK] = {0};
    for (int d = 0; d >= 0;) {
        K(copy_plane)(&plane);
        for (d = b->rank - 2; d >= 0; d--) {
            if (d == rows)
                continue;
            int64_t steps = at[d] + 1 < b->axes[d].count ? 1 : -at[d];
            plane.to += steps * b->axes[d].to;
            plane.from += steps * b->axes[d].from;
            at[d] += steps;
            if (steps > 0)
                break;
        }
    }
}

static void copy_tiles(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    const box *whole = &p->whole;
    _Alignas(LINE) char stage[TILE_BYTES];
    for (int64_t tile = begin; tile < end; tile++) {
        box in;
        box out;
        begin_box(&in, stage, whole->from, whole->size);
        begin_box(&out, whole->to, stage, whole->size);
        int64_t counts[WH_MAX_RANK];
        int64_t steps[WH_MAX_RANK]; /* in the stage */
        for (int64_t d = whole->rank - 1, rest = tile, step = whole->size; d >= 0; d--) {
            int64_t first = rest % p->tiles[d] * p->sides[d];
            rest /= p->tiles[d];
            counts[d] = wh_min64(p->sides[d], whole->axes[d].count - first);
            steps[d] = step;
            step *= counts[d];
            in.from += first * whole->axes[d].from;
            out.to += first * whole->axes[d].to;
        }
        for (int d = 0; d < whole->rank; d++) {
            const wh_steps *axis = &whole->axes[d];
            add_axis(&in, (wh_steps){counts[d], p->staged ? steps[d] : axis->to, axis->from});
            add_axis(&out, (wh_steps){counts[d], axis->to, steps[d]});
        }
        in.to = p->staged ? stage : out.to;
        copy_box(&in, p->large, p->large && !p->staged);
        if (p->staged)
            copy_box(&out, false, p->large);
    }
    if (p->large)
        end_streaming();
}

/* Gives a tile about `bytes`, with some of them along the axis `across` if there is one. */
static int64_t cut(plan *p, int across, int64_t bytes)
{
    const box *b = &p->whole;
    int64_t reserved = across < 0 ? 1 : wh_min64(b->axes[across].count, TRANSPOSED_BYTES / b->size);
    int64_t room = bytes / b->size / reserved;
    int64_t tiles = 1;
    for (int d = b->rank - 1; d >= 0; d--) {
        room *= d == across ? reserved : 1;
        p->sides[d] = wh_min64(b->axes[d].count, room);
        if (d == b->rank - 1 && room < b->axes[d].count && room * b->size >= LINE)
            p->sides[d] -= room % (LINE / b->size);
        room /= p->sides[d];
        p->tiles[d] = wh_ceil_div(b->axes[d].count, p->sides[d]);
        tiles *= p->tiles[d];
    }
    return tiles;
}

wh_status K(copy)(const wh_call *call)
{
    const int64_t count = wh_elements(call->out[0]);
    if (count == 0)
        return WH_OK;
    plan p;
    const box *b = &p.whole;
    describe(&p.whole, call->out[0], call->in[0]);
    if (count * b->size <= TILE_BYTES) {
        copy_box(b, false, false);
        return WH_OK;
    }
    const wh_steps last = b->axes[b->rank - 1];
    const int across = transposed_axis(b);
    int64_t steps = 0;
    bool packed = last.to == b->size;
    for (int d = 0; d < b->rank - 1; d++) {
        steps |= b->axes[d].to;
        packed &= b->axes[d].to == b->axes[d + 1].count * b->axes[d + 1].to;
    }
    bool direct = last.to == b->size && can_stream(b->to, last.count * b->size, steps);
    /* A broadcast source leaves the cache more room for the result. */
    int64_t distinct = 1;
    for (int d = 0; d < b->rank; d++)
        distinct *= b->axes[d].from ? b->axes[d].count : 1;
    p.large = (packed || direct) &&
              (distinct < count ? (count + distinct) / 4 : count) * b->size > STREAMED_BYTES;
    p.staged = across >= 0 || (p.large && !(direct && last.from == b->size));
    int64_t tiles = cut(&p, across, p.staged && across < 0 ? SMALL_TILE : TILE_BYTES);
    wh_parallel_for(tiles, wh_grain(count / tiles), copy_tiles, &p);
    return WH_OK;
}
