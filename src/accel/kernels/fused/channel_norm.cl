/* Normalisation of [samples, outer, channels, inner] in groups of channels, or its gradients. A
 * team takes a part of the positions of one sample's group. It sums them, and then applies the
 * statistics; if there are several parts, in a second launch that merges their sums first.
 *
 * `first` and `second` get a batch's mean and variance, or move towards them. For the gradients
 * they get the terms of the weight's and the bias's, in rows that are `step` apart. */
enum { CENTER, SUM_D, SUM_DD, SUM_G, SUM_GD };

KERNEL(wh_channel_norm_arguments, BUFFER(out) BUFFER(first) BUFFER(second) BUFFER(parts) BUFFER(x)
                                      BUFFER(weight) BUFFER(third) BUFFER(mean) BUFFER(variance))
{
    WITH_TEAMS;
    const member m = member_of(p.teams);
    const bool exists = m.line < p.teams.lines;
    const int64_t row = quotient(m.line, p.groups);
    const int64_t group = m.line - row * p.groups.size;
    const int64_t sample = quotient(row, p.parts);
    const int64_t part = row - sample * p.parts.size;
    const int64_t begin = part * p.piece;
    const int64_t end = exists ? LESSER(begin + p.piece, p.length) : 0;
    const int64_t low = group * p.each;
    const int64_t channels = p.groups.size * p.each;
#define EACH_CHANNEL for (int64_t c = low; c < low + p.each; c++)
#define PLACE                                                                                      \
    (sample * p.length * channels + (quotient(k, p.inner) * (channels - 1) + c) * p.inner.size + k)
#define PART(number, what)                                                                         \
    AT(T, parts)[(what)*p.teams.lines + (sample * p.parts.size + (number)) * p.groups.size + group]

    sum all = {0, 0};
    EACH_CHANNEL
        SWEEP (k, begin, p.sums && p.measures ? end : 0)
            gain(&all, AT(const T, x)[PLACE]);
    T center = ACROSS(WH_SUM, all.value, p.sums && p.measures) / ((end - begin) * p.each);
    if (exists && !(p.sums && p.measures))
        center = p.measures ? PART(0, CENTER) : AT(const T, mean)[group];

    /* With d = x - center. A group of one channel leaves its weight out of g. */
    const bool needs_sums = p.measures || p.backward;
    sum d = {0, 0};
    sum dd = {0, 0};
    sum g = {0, 0};
    sum gd = {0, 0};
    EACH_CHANNEL
        SWEEP (k, begin, p.sums && needs_sums ? end : 0) {
            const int64_t at = PLACE;
            const T deviation = AT(const T, x)[at] - center;
            gain(&d, deviation);
            gain(&dd, deviation * deviation);
            if (p.backward) {
                const T pull = AT(const T, third)[at] * (p.each > 1 ? AT(const T, weight)[c] : 1);
                gain(&g, pull);
                gain(&gd, pull * deviation);
            }
        }
    SWEEP (k, 0, exists && !p.sums && needs_sums ? p.parts.size : 0) {
        const T count = LESSER(p.piece, p.length - k * p.piece) * p.each;
        const T apart = PART(k, CENTER) - center;
        gain(&d, PART(k, SUM_D) + count * apart);
        gain(&dd, PART(k, SUM_DD) + apart * (2 * PART(k, SUM_D) + count * apart));
        gain(&g, PART(k, SUM_G));
        gain(&gd, PART(k, SUM_GD) + apart * PART(k, SUM_G));
    }
    d.value = ACROSS(WH_SUM, d.value, p.measures);
    dd.value = ACROSS(WH_SUM, dd.value, p.measures);
    g.value = ACROSS(WH_SUM, g.value, p.backward);
    gd.value = ACROSS(WH_SUM, gd.value, p.backward);
    if (!p.applies && exists && m.way == 0) {
        PART(part, CENTER) = center;
        PART(part, SUM_D) = d.value;
        PART(part, SUM_DD) = dd.value;
        PART(part, SUM_G) = g.value;
        PART(part, SUM_GD) = gd.value;
    }

    const T count = p.length * p.each;
    const T rest = p.measures ? d.value / count : 0;
    T variance = dd.value / count - rest * rest;
    variance = exists && !p.measures ? AT(const T, variance)[group] : variance < 0 ? 0 : variance;
    const T factor = 1 / sqrt(variance + from_bits(p.epsilon));
    const T g_unit = (gd.value - rest * g.value) * factor;
    const bool leads = p.applies && exists && m.way == 0;
    if (leads && part == 0 && p.backward && p.each == 1) {
        AT(T, first)[sample * p.step + group] = g_unit;
        AT(T, second)[sample * p.step + group] = g.value;
    } else if (leads && part == 0 && p.remembers) {
        const T old = from_bits(p.momentum);
        const T fresh = from_bits(p.rest);
        AT(T, first)[group] = AT(T, first)[group] * old + (center + rest) * fresh;
        AT(T, second)[group] = AT(T, second)[group] * old + variance * fresh;
    } else if (leads && part == 0 && p.of_batch && !p.backward) {
        AT(T, first)[group] = center + rest;
        AT(T, second)[group] = variance;
    }

    const bool by_channel = p.backward && p.each > 1;
    int64_t c = low;
    do {
        sum of_weight = {0, 0};
        sum of_bias = {0, 0};
        SWEEP (k, begin, p.applies ? end : 0) {
            const int64_t at = PLACE;
            const T weight = AT(const T, weight)[c];
            const T deviation = AT(const T, x)[at] - center - rest;
            if (!p.backward) {
                AT(T, out)[at] = deviation * (factor * weight) + AT(const T, third)[c];
                continue;
            }
            const T pull = AT(const T, third)[at];
            const T shared_pull = p.measures ? (g.value + deviation * factor * g_unit) / count : 0;
            const T slope =
                by_channel ? pull * weight - shared_pull : (pull - shared_pull) * weight;
            AT(T, out)[at] = factor * slope;
            gain(&of_weight, pull * deviation * factor);
            gain(&of_bias, pull);
        }
        of_weight.value = ACROSS(WH_SUM, of_weight.value, by_channel);
        of_bias.value = ACROSS(WH_SUM, of_bias.value, by_channel);
        if (leads && by_channel) {
            AT(T, first)[row * p.step + c] = of_weight.value;
            AT(T, second)[row * p.step + c] = of_bias.value;
        }
    } while (++c < low + p.each);
}
