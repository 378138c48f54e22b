#ifdef IS_REAL
typedef double FN(doubles) __attribute__((vector_size(VECTOR_BYTES)));

WH_INLINE FN(doubles) FN(widened)(const T *x)
{
    FN(doubles) v;
#pragma GCC unroll 8
    for (int i = 0; i < VECTOR_BYTES / 8; i++)
        v[i] = x[i];
    return v;
}

WH_INLINE void FN(ask_for)(const T *x, const T *g, int64_t count, const bool with_g)
{
    for (int64_t k = 0; k < count; k += 64 / (int64_t)sizeof(T)) {
        __builtin_prefetch(x + k, 0, 2);
        if (with_g)
            __builtin_prefetch(g + k, 0, 2);
    }
}

/* Adds a run of `n` elements to the sums of one column, which are `apart`. */
WH_INLINE void FN(sum_run)(const T *x, const T *g, int64_t n, double center, double *sums,
                           int64_t apart, const bool with_g)
{
    enum { WIDTH = VECTOR_BYTES / 8 };
    FN(doubles) lanes[2][SUMS] = {{{0}}};
    int64_t k = 0;
    for (; k + 2 * WIDTH <= n; k += 2 * WIDTH)
#pragma GCC unroll 2
        for (int64_t i = 0; i < 2; i++) {
            if (i == 0)
                FN(ask_for)(x + k + AHEAD, g + k + AHEAD, 1, with_g);
            FN(doubles) d = FN(widened)(x + k + i * WIDTH) - center;
            lanes[i][SUM_D] += d;
            lanes[i][SUM_DD] += d * d;
            if (with_g) {
                lanes[i][SUM_G] += FN(widened)(g + k + i * WIDTH);
                lanes[i][SUM_GD] += FN(widened)(g + k + i * WIDTH) * d;
            }
        }
    double rest[SUMS] = {0};
    for (; k < n; k++) {
        double d = x[k] - center;
        rest[SUM_D] += d;
        rest[SUM_DD] += d * d;
        rest[SUM_G] += with_g ? g[k] : 0;
        rest[SUM_GD] += with_g ? g[k] * d : 0;
    }
#pragma GCC unroll 4
    for (int which = 0; which < SUM_G + 2 * with_g; which++) {
        FN(doubles) both = lanes[0][which] + lanes[1][which];
#pragma GCC unroll 8
        for (int i = 0; i < WIDTH; i++)
            rest[which] += both[i];
        sums[which * apart] += rest[which];
    }
}

/* Adds `count` columns of some lines to their sums. */
WH_INLINE void FN(sum_lines)(const T *x, const T *g, const int lines, int64_t count,
                             const T *center, double *sums, int64_t apart, const bool with_g)
{
    INDEPENDENT for (int64_t k = 0; k < count; k++)
    {
        double s[SUMS] = {0};
#pragma GCC unroll 4
        for (int i = 0; i < lines; i++) {
            double d = (double)x[i * apart + k] - center[k];
            s[SUM_D] += d;
            s[SUM_DD] += d * d;
            s[SUM_G] += with_g ? g[i * apart + k] : 0;
            s[SUM_GD] += with_g ? g[i * apart + k] * d : 0;
        }
#pragma GCC unroll 4
        for (int which = 0; which < SUM_G + 2 * with_g; which++)
            sums[which * apart + k] += s[which];
    }
}

WH_INLINE void FN(sum_tile)(const sample *s, tile t, double *sums, const bool with_g)
{
    const plan *p = s->p;
    const int64_t line = p->line, run = p->run;
    const T *x = wh_data(p->call->in[WH_NORM_X]);
    const T *g = with_g ? wh_data(p->call->in[WH_NORM_THIRD]) : x;
    const T *center = (const T *)s->coefficients + t.first;
    int64_t at = t.start;
    for (; run > 1 && at < t.stop; at += line)
        for (int64_t k = 0; k < t.count; k++)
            FN(sum_run)
    (x + at + k * run, g + at + k * run, run, center[k], sums + k, p->columns, with_g);
    for (; at + 3 * line + t.count <= t.stop; at += 4 * line)
        for (int64_t k = 0; k < t.count; k += 64) {
            const int64_t count = wh_min64(64, t.count - k),
                          next = at + wh_max64(4 * line, AHEAD) + k;
            for (int i = 0; i < 4; i++)
                FN(ask_for)(x + next + i * line, g + next + i * line, count, with_g);
            FN(sum_lines)(x + at + k, g + at + k, 4, count, center + k, sums + k, line, with_g);
        }
    for (; at < t.stop; at += line)
        FN(sum_lines)
    (x + at, g + at, 1, wh_min64(t.count, t.stop - at), center, sums, line, with_g);
}

static void FN(sum_tiles)(void *args, int64_t begin, int64_t end)
{
    const sample *s = args;
    const plan *p = s->p;
    for (int64_t number = begin; number < end; number++) {
        tile t = tile_of(s, number);
        double *sums = s->sums + number / p->blocks * SUMS * p->columns + t.first;
        for (int which = 0; which < SUMS; which++)
            memset(sums + which * p->columns, 0, (size_t)t.count * sizeof(double));
        p->backward ? FN(sum_tile)(s, t, sums, true) : FN(sum_tile)(s, t, sums, false);
    }
}

/* With a `step` of 0, the `n` elements share the coefficients at `c`. Given statistics leave x out
 * of its gradient, whatever it holds. */
WH_INLINE void FN(write)(const plan *p, sink *out, int64_t at, int64_t n, const T *restrict c,
                         const int step)
{
    const T *restrict x = (const T *)wh_data(p->call->in[WH_NORM_X]) + at;
    const T *restrict g =
        (const T *)wh_data(p->call->in[p->backward ? WH_NORM_THIRD : WH_NORM_X]) + at;
    T *restrict y = claim(out, (T *)wh_data(p->call->out[0]) + at, n * (int64_t)sizeof(T));
    const T *slope = c + SLOPE * p->columns, *shift = c + SHIFT * p->columns;
    const T *gain = c + GAIN * p->columns;
    FN(ask_for)(x + AHEAD, g + AHEAD, n, p->backward);
    if (!p->backward)
        INDEPENDENT for (int64_t k = 0; k < n; k++) y[k] =
            (x[k] - c[k * step]) * slope[k * step] + shift[k * step];
    else if (p->measures)
        INDEPENDENT for (int64_t k = 0; k < n; k++) y[k] =
            (x[k] - c[k * step]) * slope[k * step] + shift[k * step] + g[k] * gain[k * step];
    else
        INDEPENDENT for (int64_t k = 0; k < n; k++) y[k] = g[k] * gain[k * step];
}

/* A large sample is written from its end, which the sums have left in the cache. */
static void FN(write_tiles)(void *args, int64_t begin, int64_t end)
{
    const sample *s = args;
    const plan *p = s->p;
    sink out;
    open_sink(&out, p->call->out[0]);
    for (int64_t number = begin; number < end; number++) {
        tile t = tile_of(s, p->chunks > 1 ? number : p->parts * p->blocks - 1 - number);
        const T *c = (const T *)s->coefficients + t.first;
        for (int64_t at = t.start; at < t.stop; at += p->line)
            if (p->run == 1)
                FN(write)(p, &out, at, wh_min64(t.count, t.stop - at), c, 1);
            else
                for (int64_t k = 0; k < t.count; k++)
                    for (int64_t i = 0; i < p->run; i += PIECE)
                        FN(write)
        (p, &out, at + k * p->run + i, wh_min64(PIECE, p->run - i), c + k, 0);
    }
    close_sink(&out);
}

/* Brings each channel's sums together, at the start of their rows in the first part. */
static void FN(gather_sums)(const sample *s)
{
    const plan *p = s->p;
    const int64_t width = p->channels * p->spread;
    for (int which = 0; which < (p->backward ? SUMS : SUM_G); which++) {
        double *sums = s->sums + which * p->columns;
        for (int64_t part = 1; part < p->parts; part++)
            for (int64_t k = 0; k < p->columns; k++)
                sums[k] += sums[part * SUMS * p->columns + k];
        for (int64_t fold = 1; fold < p->folds; fold++)
            for (int64_t k = 0; k < width; k++)
                sums[k] += sums[fold * width + k];
        for (int64_t c = 0; p->spread > 1 && c < p->channels; c++) {
            double sum = 0;
            for (int64_t k = 0; k < p->spread; k++)
                sum += sums[c * p->spread + k];
            sums[c] = sum;
        }
    }
}

/* The reverse, for the first `count` coefficients: from the start of a row to all its columns. */
static void FN(spread_coefficients)(const sample *s, int count)
{
    const plan *p = s->p;
    const int64_t width = p->channels * p->spread;
    for (int which = 0; which < count; which++) {
        T *row = (T *)s->coefficients + which * p->columns;
        for (int64_t c = p->channels - 1; p->spread > 1 && c >= 0; c--) {
            const T value = row[c];
            for (int64_t k = 0; k < p->spread; k++)
                row[c * p->spread + k] = value;
        }
        for (int64_t fold = 1; fold < p->folds; fold++)
            memcpy(row + fold * width, row, (size_t)width * sizeof(T));
    }
}

/* Sums are taken about one of the group's own elements, so that its mean cannot swamp its spread.
 */
WH_INLINE T FN(origin)(const sample *s, int64_t first)
{
    const plan *p = s->p;
    return p->measures
               ? ((const T *)wh_data(p->call->in[WH_NORM_X]))[s->start + first * p->run * p->spread]
               : ((const T *)wh_data(p->call->in[WH_NORM_MEAN]))[first];
}

/* From the sums of the group that starts at channel `first` to its coefficients. */
WH_INLINE void FN(solve_group)(const sample *s, int64_t first, double share)
{
    const plan *p = s->p;
    const int64_t apart = p->columns, last = first + p->group;
    const T *weight = wh_data(p->call->in[WH_NORM_WEIGHT]);
    const double *sums = s->sums;
    T *c = s->coefficients;
    double means[SUMS] = {0};
    for (int64_t k = first; p->measures && k < last; k++) {
        means[SUM_D] += sums[SUM_D * apart + k];
        means[SUM_DD] += sums[SUM_DD * apart + k];
        means[SUM_G] += sums[SUM_G * apart + k] * weight[k];
        means[SUM_GD] += sums[SUM_GD * apart + k] * weight[k];
    }
    const double offset = means[SUM_D] * share, spread = means[SUM_DD] * share - offset * offset;
    const double variance = !p->measures
                                ? ((const T *)wh_data(p->call->in[WH_NORM_VARIANCE]))[first]
                            : spread < 0 ? 0
                                         : spread;
    const double factor = 1 / sqrt(variance + p->epsilon);
    const T origin = FN(origin)(s, first), center = (T)(origin + offset);
    const double rest = p->measures ? ((double)origin - center) + offset : 0;
    if (!p->backward) {
        const T *bias = wh_data(p->call->in[WH_NORM_THIRD]);
        INDEPENDENT for (int64_t k = first; k < last; k++)
        {
            c[CENTER * apart + k] = center;
            c[SLOPE * apart + k] = (T)factor * weight[k];
            c[SHIFT * apart + k] = bias[k] - (T)(rest * factor) * weight[k];
        }
        if (p->call->in_count > WH_NORM_MEAN) {
            ((T *)wh_data(p->call->out[1]))[first] = center;
            ((T *)wh_data(p->call->out[2]))[first] = (T)variance;
        }
        return;
    }
    const double slope = (offset * means[SUM_G] - means[SUM_GD]) * share * factor * factor * factor;
    INDEPENDENT for (int64_t k = first; k < last; k++)
    {
        s->totals[k] += (sums[SUM_GD * apart + k] - offset * sums[SUM_G * apart + k]) * factor;
        s->totals[p->channels + k] += sums[SUM_G * apart + k];
        c[CENTER * apart + k] = center;
        c[SLOPE * apart + k] = (T)slope;
        c[SHIFT * apart + k] = (T)(-means[SUM_G] * share * factor - rest * slope);
        c[GAIN * apart + k] = (T)factor * weight[k];
    }
}

static void FN(one_sample)(sample *s)
{
    const plan *p = s->p;
    if (p->measures || p->backward) {
        for (int64_t first = 0; first < p->channels; first += p->group) {
            const T origin = FN(origin)(s, first);
            for (int64_t k = 0; k < p->group; k++)
                ((T *)s->coefficients)[first + k] = origin;
        }
        FN(spread_coefficients)(s, 1);
        each_tile(s, FN(sum_tiles));
        FN(gather_sums)(s);
    }
    const double share = (double)p->channels / ((double)p->size * (double)p->group);
    for (int64_t first = 0; first < p->channels; first += p->group)
        FN(solve_group)(s, first, share);
    FN(spread_coefficients)(s, p->backward ? COEFFICIENTS : GAIN);
    each_tile(s, FN(write_tiles));
}

static void FN(chunks)(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    for (int64_t chunk = begin; chunk < end; chunk++) {
        sample s = {.p = p, .totals = p->work + chunk * p->room};
        s.sums = s.totals + 2 * p->channels;
        s.coefficients = s.sums + p->parts * SUMS * p->columns;
        memset(s.totals, 0, 2 * (size_t)p->channels * sizeof(double));
        for (int64_t i = chunk * p->chunk; i < wh_min64((chunk + 1) * p->chunk, p->samples); i++) {
            s.start = i * p->size;
            FN(one_sample)(&s);
        }
    }
}

static void FN(normalize)(plan *p)
{
    if (p->chunks > 1)
        wh_parallel_for(p->chunks, 1, FN(chunks), p);
    else
        FN(chunks)(p, 0, 1);
    for (int64_t chunk = 1; p->backward && chunk < p->chunks; chunk++)
        for (int64_t k = 0; k < 2 * p->channels; k++)
            p->work[k] += p->work[chunk * p->room + k];
    for (int which = 0; p->backward && which < 2; which++)
        for (int64_t k = 0; k < p->channels; k++)
            ((T *)wh_data(p->call->out[1 + which]))[k] = (T)p->work[which * p->channels + k];
}
#endif
