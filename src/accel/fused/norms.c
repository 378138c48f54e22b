/* Normalisation of rows, and of groups of channels. */
#include "tensor/norms.h"
#include "accel/fused/teams.h"
#include "tensor/operands.h"

wh_status wh_accel_layer_norm(const wh_call *call)
{
    const wh_tensor *x = call->in[WH_NORM_X];
    const int64_t n = wh_size(x, -1);
    const int64_t rows = wh_elements(x) / n;
    wh_layer_norm_arguments l = {.teams = wh_teams_for(rows, n, 1),
                                 .rows = rows,
                                 .n = n,
                                 .epsilon = wh_bits_of_real(wh_real_attr(call->attr, 0), x->dtype),
                                 .centers = !(call->variant & WH_NORM_UNCENTERED),
                                 .backward = call->variant & WH_NORM_BACKWARD};
    const wh_tensor *extra = l.centers ? NULL : call->out[1];
    const bool backward = l.backward;
    if (backward) {
        l.teams.lines = wh_min64(
            rows, wh_max64(WH_FULL_DEVICE / 2 >> l.teams.ways, wh_ceil_div(rows, WH_PLAIN_TERMS)));
        if (!(extra = wh_scratch_on(call->place, x->dtype, l.teams.lines * 2 * n)))
            return wh_failure();
    }
    WH_TRY(WH_RUN(call->place, WH_VARIANT(layer_norm, x->dtype, 1), wh_threads_of(l.teams),
                  WH_BUFFERS(2, call->out[0], extra, x, call->in[WH_NORM_WEIGHT],
                             call->in_count > WH_NORM_THIRD ? call->in[WH_NORM_THIRD] : NULL),
                  l));
    return backward ? wh_total_parts(call->place, WH_TWO_SUMS, call->out[1], call->out[2], extra)
                    : WH_OK;
}

/* A group is cut into parts only if the device would be idle and the sweeps long. Outside a batch
 * they must be longer still, since the gradients then take a third launch. */
static wh_channel_norm_arguments lay_out(const wh_call *call)
{
    enum { MOST_PARTS = 128, BATCH_SWEEP = 32, SAMPLE_SWEEP = 256 };
    const wh_tensor *x = call->in[WH_NORM_X];
    const int axis = (int)call->attr[WH_NORM_AXIS];
    const bool of_batch = call->in_count > WH_NORM_MEAN;
    const int64_t samples = of_batch ? 1 : x->shape[0];
    const int64_t channels = x->shape[axis];
    const int64_t groups =
        of_batch || !call->attr[WH_NORM_GROUPS] ? channels : call->attr[WH_NORM_GROUPS];
    const int64_t inner = wh_extent(x, axis + 1, x->rank);
    const int64_t length = wh_elements(x) / (samples * channels);
    const int64_t beside = inner == 1 ? groups : 1;
    const int ways = wh_teams_for(samples * groups, length, beside).ways;
    const int64_t sweep = length * (channels / groups) >> ways;
    const int64_t wanted = wh_min64(sweep / (of_batch ? BATCH_SWEEP : SAMPLE_SWEEP),
                                    WH_FULL_DEVICE / (samples * groups));
    const int64_t piece = wh_ceil_div(length, wh_max64(1, wh_min64(8 * wanted, MOST_PARTS)));
    const int64_t parts = wh_ceil_div(length, piece);
    return (wh_channel_norm_arguments){
        .teams = wh_teams_for(samples * parts * groups, piece, beside),
        .groups = wh_divisor_of(groups),
        .parts = wh_divisor_of(parts),
        .inner = wh_divisor_of(inner),
        .each = channels / groups,
        .length = length,
        .piece = piece,
        .epsilon = wh_bits_of_real(wh_real_attr(call->attr, WH_NORM_EPSILON), x->dtype),
        .of_batch = of_batch,
        .remembers = call->variant == WH_NORM_REMEMBERS,
        .backward = call->variant == WH_NORM_BACKWARD};
}

/* `results` are the kernel's first three buffers. */
static wh_status normalize(const wh_call *call, wh_channel_norm_arguments c,
                           const wh_tensor *const *results)
{
    wh_tensor *const *in = call->in;
    const wh_dtype dtype = in[WH_NORM_X]->dtype;
    const bool twice = c.parts.size > 1 && (c.measures || c.backward);
    const wh_tensor *parts =
        twice ? wh_scratch_on(call->place, dtype, WH_PART_SUMS * c.teams.lines) : NULL;
    if (twice && !parts)
        return wh_failure();
    for (int launch = 0; launch <= twice; launch++) {
        c.sums = launch == 0;
        c.applies = launch == twice;
        WH_TRY(WH_RUN(call->place, WH_VARIANT(channel_norm, dtype, 1), wh_threads_of(c.teams),
                      WH_BUFFERS(4, results[0], results[1], results[2], parts, in[WH_NORM_X],
                                 in[WH_NORM_WEIGHT], in[WH_NORM_THIRD],
                                 c.measures ? NULL : in[WH_NORM_MEAN],
                                 c.measures ? NULL : in[WH_NORM_VARIANCE]),
                      c));
    }
    return WH_OK;
}

wh_status wh_accel_channel_norm(const wh_call *call)
{
    wh_tensor *const *in = call->in;
    wh_tensor *const *out = call->out;
    const wh_dtype dtype = in[WH_NORM_X]->dtype;
    WH_TRY(call->in_count > WH_NORM_MEASURES ? wh_fetch(in[WH_NORM_MEASURES]) : WH_OK);
    wh_channel_norm_arguments c = lay_out(call);
    c.measures = !c.of_batch || wh_first_int(in[WH_NORM_MEASURES]);
    if (c.remembers) {
        const double momentum = wh_real_attr(call->attr, WH_NORM_MOMENTUM);
        c.momentum = wh_bits_of_real(momentum, dtype);
        c.rest = wh_bits_of_real(1 - momentum, dtype);
        return normalize(
            call, c,
            (const wh_tensor *[]){in[WH_NORM_RESULT], in[WH_NORM_MEAN], in[WH_NORM_VARIANCE]});
    }
    if (!c.backward && !c.of_batch)
        return normalize(call, c, (const wh_tensor *[]){out[0], NULL, NULL});
    const int64_t rows = c.teams.lines / c.groups.size / (c.each == 1 ? c.parts.size : 1);
    if (rows == 1)
        return normalize(call, c, (const wh_tensor *const *)out);
    c.step = 2 * wh_elements(out[1]);
    const wh_tensor *terms = wh_scratch_on(call->place, dtype, rows * c.step);
    if (!terms)
        return wh_failure();
    const wh_tensor of_bias = wh_view_at(terms, c.step / 2);
    WH_TRY(normalize(call, c, (const wh_tensor *[]){out[0], terms, &of_bias}));
    return wh_total_parts(call->place, WH_TWO_SUMS, out[1], out[2], terms);
}
