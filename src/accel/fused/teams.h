/* What the kernels of layers share. */
#ifndef WH_ACCEL_FUSED_TEAMS_H
#define WH_ACCEL_FUSED_TEAMS_H

#include "accel/job.h"
#include "accel/kernels/fused/layers.h"

/* Teams for lines of about `length` elements, of which `inner` lie side by side. They are as large
 * as keeps their reads coalesced and the device busy. */
static inline wh_teams wh_teams_for(int64_t lines, int64_t length, int64_t inner)
{
    enum { SECTOR = 8, LONG_SWEEP = 64 };
    int64_t most = lines < WH_GROUP ? WH_GROUP : WH_GROUP >> wh_bits_below(wh_min64(inner, SECTOR));
    int64_t wanted = wh_max64(wh_max64(inner == 1 ? WH_TEAM : 1, length / LONG_SWEEP),
                              WH_FULL_DEVICE / wh_max64(lines, 1));
    return (wh_teams){lines, wh_bits_below(wh_min64(wh_min64(most, wanted), length / WH_EACH)),
                      inner > 1};
}

static inline int64_t wh_threads_of(wh_teams teams)
{
    return teams.lines << teams.ways;
}

/* Sums `parts`, which is [rows, 2, the elements of `first`], as kernels/fused/totals.cl says. */
static inline wh_status wh_total_parts(const wh_device *device, int what, const wh_tensor *first,
                                       const wh_tensor *second, const wh_tensor *parts)
{
    const int64_t n = wh_elements(first);
    const int64_t rows = wh_elements(parts) / (2 * n);
    wh_totals_arguments t = {wh_teams_for(n, rows, n), rows, what, 0};
    return WH_RUN(device, WH_VARIANT(totals, parts->dtype, 1), wh_threads_of(t.teams),
                  WH_BUFFERS(2, first, second, parts), t);
}

/* Runs kernels/fused/row_softmax.cl. Any tensor but `x` may be NULL. */
typedef struct {
    const wh_tensor *out, *slopes, *x, *g, *keep;
    bool normalizes;
    double kept_scale, factor;
} wh_row_softmax;

wh_status wh_run_row_softmax(const wh_device *device, wh_pattern *p, const wh_row_softmax *s);

#endif
