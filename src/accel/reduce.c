/* Reductions and running sums along the middle of [outer, n, inner]. A long middle is cut into
 * pieces by the shape alone, and their results are reduced again. */
#include "accel/job.h"

enum { FEW_TERMS = 16, SHORT_ENOUGH = 64, MOST_TERMS = 512, SCAN_PIECE = 64 };

typedef struct {
    int64_t outer, n, inner;
} lines;

static lines lines_of(const wh_tensor *x, int64_t first, int64_t end)
{
    return (lines){wh_extent(x, 0, first), wh_extent(x, first, end), wh_extent(x, end, x->rank)};
}

static wh_line_arguments cut(lines l, int64_t piece, int how)
{
    int64_t pieces = wh_max64(1, wh_ceil_div(l.n, piece));
    int64_t items = l.outer * pieces * l.inner;
    return (wh_line_arguments){.inner = wh_divisor_of(l.inner),
                               .pieces = wh_divisor_of(pieces),
                               .n = l.n,
                               .piece = piece,
                               .items = items,
                               .how = how};
}

/* Threads share a piece as far as that keeps their reads coalesced and the device busy. */
static int ways_for(lines l, int64_t piece, int64_t items)
{
    int64_t most = WH_GROUP >> (l.inner == 1 ? 0 : wh_bits_below(wh_min64(l.inner, WH_TEAM)));
    int64_t wanted =
        l.inner == 1 ? wh_max64(WH_TEAM, WH_FULL_DEVICE / items) : WH_FULL_DEVICE / items;
    return wh_bits_below(wh_min64(wh_min64(most, wanted), piece / WH_EACH));
}

static wh_status run_pieces(const wh_device *device, lines l, wh_line_arguments r, wh_dtype dtype,
                            wh_buffers buffers)
{
    r.ways = ways_for(l, r.piece, r.items);
    r.wants_values = buffers.tensors[0] != NULL;
    r.has_carried = buffers.tensors[3] != NULL;
    return WH_RUN(device, WH_VARIANT(reduce, dtype, 1), r.items << r.ways, buffers, r);
}

wh_status wh_accel_reduce(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    const wh_tensor *out = call->out[0];
    const wh_tensor *carried = NULL;
    bool positions = call->variant >= WH_ARGMAX;
    int64_t results = wh_elements(out);
    for (lines l = lines_of(x, call->attr[0], call->attr[1]); results > 0;) {
        int ways = ways_for(l, l.n, results);
        int64_t terms = wh_ceil_div(l.n, (int64_t)1 << ways);
        int64_t wanted = wh_min64(
            MOST_TERMS, wh_max64(FEW_TERMS, terms / wh_ceil_div(WH_FULL_DEVICE, results << ways)));
        if (terms <= wh_max64(wanted, SHORT_ENOUGH))
            return run_pieces(
                call->place, l, cut(l, wh_max64(l.n, 1), call->variant), x->dtype,
                WH_BUFFERS(2, positions ? NULL : out, positions ? out : NULL, x, carried));
        wh_line_arguments r = cut(l, wanted << ways, call->variant);
        wh_tensor *values = wh_scratch_on(call->place, x->dtype, r.items);
        wh_tensor *places =
            values && positions ? wh_scratch_on(call->place, WH_INT64, r.items) : NULL;
        if (!values || (positions && !places))
            return wh_failure();
        WH_TRY(run_pieces(call->place, l, r, x->dtype, WH_BUFFERS(2, values, places, x, carried)));
        x = values;
        carried = places;
        l.n = r.pieces.size;
    }
    return WH_OK;
}

wh_status wh_column_sums_on(const wh_device *device, wh_tensor *out, wh_tensor *x)
{
    return wh_accel_reduce(&(wh_call){.in = &x,
                                      .in_count = 1,
                                      .out = &out,
                                      .attr = (int64_t[]){0, 1},
                                      .variant = WH_SUM,
                                      .place = device});
}

static wh_status scan(const wh_device *device, lines l, const wh_tensor *out, const wh_tensor *x)
{
    wh_line_arguments s = cut(l, SCAN_PIECE, WH_SUM);
    wh_tensor *totals = NULL;
    if (s.pieces.size > 1) {
        totals = wh_scratch_on(device, x->dtype, s.items);
        WH_TRY(totals ? run_pieces(device, l, s, x->dtype, WH_BUFFERS(2, totals, NULL, x, NULL))
                      : wh_failure());
        WH_TRY(scan(device, (lines){l.outer, s.pieces.size, l.inner}, totals, totals));
    }
    return WH_RUN(device, WH_VARIANT(cumsum, x->dtype, 1), s.items, WH_BUFFERS(1, out, x, totals),
                  s);
}

wh_status wh_accel_cumsum(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    return wh_elements(x)
               ? scan(call->place, lines_of(x, call->attr[0], call->attr[0] + 1), call->out[0], x)
               : WH_OK;
}
