/* Layer normalisation of rows or, unless `centers`, division by their root mean square. The second
 * mean takes out the rounding of the first. For the gradients a team takes several rows, and sums
 * their terms of the weight's and the bias's gradients in `extra`, [teams, 2, n]. */
KERNEL(wh_layer_norm_arguments, BUFFER(out) BUFFER(extra) BUFFER(x) BUFFER(weight) BUFFER(third))
{
    WITH_TEAMS;
    const member m = member_of(p.teams);
#define OF(name) AT(T, name)[row * p.n + k]
#define WEIGHT AT(const T, weight)[k]

    int64_t first = 0;
    do {
        const int64_t row = first + m.line;
        const int64_t n = m.line < p.teams.lines && row < p.rows ? p.n : 0;
        sum all = {0, 0};
        SWEEP (k, 0, p.centers ? n : 0)
            gain(&all, OF(x));
        const T center = ACROSS(WH_SUM, all.value, p.centers) / p.n;
        sum d = {0, 0};
        sum dd = {0, 0};
        sum g = {0, 0};
        sum gd = {0, 0};
        SWEEP (k, 0, n) {
            const T deviation = OF(x) - center;
            gain(&d, deviation);
            gain(&dd, deviation * deviation);
            if (p.backward) {
                gain(&g, OF(third) * WEIGHT);
                gain(&gd, OF(third) * WEIGHT * deviation);
            }
        }
        const T rest = ACROSS(WH_SUM, p.centers ? d.value : 0, p.centers) / p.n;
        const T variance = ACROSS(WH_SUM, dd.value, true) / p.n - rest * rest;
        const T factor = 1 / sqrt((variance < 0 ? 0 : variance) + from_bits(p.epsilon));
        const T pull = ACROSS(WH_SUM, p.centers ? g.value : 0, p.backward) / p.n;
        const T along = (ACROSS(WH_SUM, gd.value, p.backward) / p.n - rest * pull) * factor;

        SWEEP (k, 0, n) {
            const T unit = (OF(x) - center - rest) * factor;
            if (!p.backward) {
                OF(out) = p.centers ? unit * WEIGHT + AT(const T, third)[k] : unit * WEIGHT;
                continue;
            }
            GLOBAL T *terms = AT(T, extra) + 2 * m.line * p.n + k;
            OF(out) = (OF(third) * WEIGHT - pull - unit * along) * factor;
            terms[0] = (first ? terms[0] : 0) + OF(third) * unit;
            terms[p.n] = (first ? terms[p.n] : 0) + OF(third);
        }
        if (!p.backward && !p.centers && n && m.way == 0)
            AT(T, extra)[row] = factor;
        first += p.teams.lines;
    } while (first < p.rows);
}
