#ifdef IS_REAL
#include "cpu/kernels/vector.inc"

#include "cpu/kernels/lanes.inc"

#include "cpu/kernels/power.inc"

typedef struct {
    const T *x, *g;
    T *y;
} FN(line);

/* One vector of a sweep, with `live` lanes, and the sum or the maximum after it. The powers of a
 * part of a vector are found again, which is quicker than storing them. */
WH_INLINE VEC FN(visit)(const sweep how, FN(line) l, int64_t at, int64_t live, const bool whole,
                        VEC so_far, VEC a, VEC b, VEC c)
{
    const bool reads_g = how >= PRODUCTS;
    const VEC x = whole ? FN(load)(l.x + at) : FN(load_part)(l.x + at, live);
    const VEC g = !reads_g ? x : whole ? FN(load)(l.g + at) : FN(load_part)(l.g + at, live);
    const MASK lanes = FN(first_lanes)(whole ? LANES : live);
    VEC y = {0};
    switch (how) {
    case LARGEST:
        return FN(choose)(whole ? x > so_far : lanes & (x > so_far), x, so_far);
    case POWERS:
    case KEPT_POWERS:
        y = FN(power)(whole ? x - a : FN(choose)(lanes, x - a, y - INFINITY));
        if (how == KEPT_POWERS && whole)
            *(UNALIGNED *)(l.y + at) = y;
        return so_far + y;
    case PRODUCTS:
        return so_far + g * x;
    case TERMS:
        return so_far + g;
    case GAPS:
        return so_far + FN(choose)(lanes, a - x, y);
    case WEIGHED_GAPS:
        return so_far + FN(choose)(g != 0, g * (a - x), y);
    case SCALE:
    case SCALE_LESS:
    case SCALE_LESS_G:
        y = (whole ? FN(load)(l.y + at) : FN(power)(FN(choose)(lanes, x - a, y - INFINITY))) * b;
        y = how == SCALE ? y : y - (how == SCALE_LESS ? c : c * g);
        break;
    case SHIFT:
        y = x - a - b;
        break;
    case SLOPES:
        y = x * (g - a);
        break;
    case SLOPES_OF_LOG:
        y = g - FN(power)(x) * a;
        break;
    }
    if (whole)
        *(UNALIGNED *)(l.y + at) = y;
    else
        FN(store_part)(l.y + at, y, live);
    return so_far;
}

/* The sweeps that compute most ask meanwhile for the rows that follow. */
WH_INLINE T FN(sweep_row)(const sweep how, FN(line) l, int64_t n, T a, T b, T c)
{
    const VEC as = a - (VEC){0}, bs = b - (VEC){0}, cs = c - (VEC){0};
    const int64_t ahead = wh_max64(n, AHEAD / (int64_t)sizeof(T));
    VEC lanes = (VEC){0} - (how == LARGEST ? INFINITY : 0);
    double sum = 0;
    int64_t k = 0;
    for (; k + LANES <= n; k += LANES) {
        if (how == POWERS || how == KEPT_POWERS || how >= SLOPES)
            __builtin_prefetch(l.x + k + ahead, 0, 2);
        if (how >= SLOPES || ((how == POWERS || how == KEPT_POWERS) && l.g != l.x))
            __builtin_prefetch(l.g + k + ahead, 0, 2);
        lanes = FN(visit)(how, l, k, LANES, true, lanes, as, bs, cs);
        if (how != LARGEST && __builtin_expect((k + LANES) % (RUN * LANES) == 0, 0)) {
            sum += FN(total)(lanes);
            lanes = (VEC){0};
        }
    }
    if (k < n)
        lanes = FN(visit)(how, l, k, n - k, false, lanes, as, bs, cs);
    return how == LARGEST ? FN(largest_lane)(lanes) : (T)(sum + FN(total)(lanes));
}

/* The class of line `i`, or -1 if it is left out. */
WH_INLINE int64_t FN(class_of)(const plan *p, int64_t i)
{
    const wh_tensor *index = p->call->in[1];
    int64_t picked = wh_index_at(wh_data(index), index->dtype == WH_INT64, i);
    return picked >= 0 && picked < p->length ? picked : -1;
}

/* What follows the sum of the powers, `b`, for the loss of row `i` or its gradient. */
WH_INLINE void FN(finish_loss)(const plan *p, FN(line) l, int64_t i, T a, T b)
{
    const int64_t n = p->length, picked = p->soft ? 0 : FN(class_of)(p, i);
    const T mass = p->soft ? FN(sweep_row)(TERMS, l, n, 0, 0, 0) : 1;
    const T rest = (T)(1 - p->smoothing), each = (T)(p->smoothing / (double)n);
    bool counted = picked >= 0 && mass != 0;
    for (int64_t k = 0; p->soft && !counted && k < n; k++)
        counted = l.g[k] != 0;
    if (p->what == WH_CLASS_LOSS) {
        T gaps = 0;
        if (counted && p->soft)
            gaps = FN(sweep_row)(WEIGHED_GAPS, l, n, a, 0, 0);
        else if (counted)
            gaps =
                rest * (a - l.x[picked]) + (each ? each * FN(sweep_row)(GAPS, l, n, a, 0, 0) : 0);
        ((T *)wh_data(p->call->out[0]))[i] = counted ? mass * M(log)(b) + gaps : 0;
        return;
    }
    const T g = ((const T *)wh_data(p->call->in[2]))[i];
    if (!counted) {
        memset(l.y, 0, (size_t)n * sizeof(T));
    } else if (p->soft) {
        FN(sweep_row)(SCALE_LESS_G, l, n, a, g * mass / b, g);
    } else {
        FN(sweep_row)(SCALE_LESS, l, n, a, g / b, g * each);
        l.y[picked] -= g * rest;
    }
}

/* Rows go through each sweep a few at a time, so that none waits for its own sum. */
static void FN(rows)(void *args, int64_t begin, int64_t end)
{
    enum { MOST = 16, BYTES = 1024 };
    const plan *p = args;
    const wh_call *call = p->call;
    const wh_softmax_variant what = p->what;
    const int64_t n = p->length, row_bytes = n * (int64_t)sizeof(T);
    const int64_t few = wh_min64(MOST, wh_ceil_div(BYTES, row_bytes));
    const bool slopes = what == WH_SOFTMAX_GRAD || what == WH_LOG_SOFTMAX_GRAD;
    const T *x = wh_data(call->in[0]), *g = wh_data(call->in[slopes || p->soft]);
    T *y = wh_data(call->out[0]);
    sink out;
    open_sink(&out, call->out[0]);
    for (int64_t first = begin; first < end; first += few) {
        const int64_t count = wh_min64(few, end - first);
        T *to = what == WH_CLASS_LOSS ? NULL : claim(&out, y + first * n, count * row_bytes);
        T a[MOST], b[MOST];
        FN(line) l[MOST];
        for (int64_t i = 0; i < count; i++) {
            l[i] = (FN(line)){x + (first + i) * n, g + (first + i) * n, to ? to + i * n : NULL};
            a[i] = what == WH_SOFTMAX_GRAD       ? FN(sweep_row)(PRODUCTS, l[i], n, 0, 0, 0)
                   : what == WH_LOG_SOFTMAX_GRAD ? FN(sweep_row)(TERMS, l[i], n, 0, 0, 0)
                                                 : FN(sweep_row)(LARGEST, l[i], n, 0, 0, 0);
        }
        for (int64_t i = 0; i < count; i++)
            b[i] = what == WH_SOFTMAX_GRAD       ? FN(sweep_row)(SLOPES, l[i], n, a[i], 0, 0)
                   : what == WH_LOG_SOFTMAX_GRAD ? FN(sweep_row)(SLOPES_OF_LOG, l[i], n, a[i], 0, 0)
                   : what == WH_DENSE_SOFTMAX || what == WH_CLASS_LOSS_GRAD
                       ? FN(sweep_row)(KEPT_POWERS, l[i], n, a[i], 0, 0)
                       : FN(sweep_row)(POWERS, l[i], n, a[i], 0, 0);
        for (int64_t i = 0; !slopes && i < count; i++)
            if (what == WH_DENSE_SOFTMAX)
                FN(sweep_row)(SCALE, l[i], n, a[i], 1 / b[i], 0);
            else if (what == WH_DENSE_LOG_SOFTMAX)
                FN(sweep_row)(SHIFT, l[i], n, a[i], M(log)(b[i]), 0);
            else
                FN(finish_loss)(p, l[i], first + i, a[i], b[i]);
    }
    close_sink(&out);
}

/* The same for `width` lines side by side, with a number for each in `a`, `b` and `result`. */
WH_INLINE void FN(sweep_strip)(const sweep how, const plan *p, FN(line) l, int64_t width,
                               const T *a, const T *b, T *result)
{
    enum { MOST = STRIP_BYTES / VECTOR_BYTES, ROWS_AHEAD = 8 };
    const int64_t vectors = wh_ceil_div(width, LANES), whole = width / LANES, inner = p->inner;
    VEC lanes[MOST];
    double sums[MOST * LANES];
    for (int64_t first = 0; first < p->length; first += RUN) {
        for (int64_t v = 0; v < vectors; v++)
            lanes[v] = how != LARGEST ? (VEC){0} : first ? lanes[v] : (VEC){0} - INFINITY;
        for (int64_t at = first * inner; at < wh_min64(first + RUN, p->length) * inner;
             at += inner) {
            for (int64_t v = 0; v < whole; v++) {
                const int64_t k = v * LANES;
                if (how != SCALE)
                    __builtin_prefetch((how == TERMS ? l.g : l.x) + at + k + ROWS_AHEAD * inner);
                if (how == KEPT_POWERS || how == SCALE || how == SHIFT || how >= SLOPES)
                    __builtin_prefetch(l.y + at + k + ROWS_AHEAD * inner, 1);
                lanes[v] = FN(visit)(how, l, at + k, LANES, true, lanes[v], FN(load)(a + k),
                                     FN(load)(b + k), (VEC){0});
            }
            if (whole < vectors)
                lanes[whole] =
                    FN(visit)(how, l, at + whole * LANES, width % LANES, false, lanes[whole],
                              FN(load)(a + whole * LANES), FN(load)(b + whole * LANES), (VEC){0});
        }
        for (int64_t k = 0; result && k < vectors * LANES; k++) {
            sums[k] = (first && how != LARGEST ? sums[k] : 0) + ((const T *)lanes)[k];
            result[k] = (T)sums[k];
        }
    }
}

static void FN(strips)(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    const wh_call *call = p->call;
    const wh_softmax_variant what = p->what;
    const T *g = wh_data(call->in[call->in_count - 1]);
    T *y = wh_data(call->out[0]);
    T a[STRIP_BYTES / sizeof(T)] = {0}, b[STRIP_BYTES / sizeof(T)] = {0};
    for (int64_t strip = begin; strip < end; strip++) {
        const int64_t column = strip % p->strips * p->width, outer = strip / p->strips;
        const int64_t first = outer * p->inner + column, at = outer * p->length * p->inner + column;
        const int64_t width = wh_min64(p->width, p->inner - column);
        const FN(line)
            l = {(const T *)wh_data(call->in[0]) + at, what < WH_CLASS_LOSS ? g + at : NULL,
                 what == WH_CLASS_LOSS ? NULL : y + at};
        if (what == WH_SOFTMAX_GRAD) {
            FN(sweep_strip)(PRODUCTS, p, l, width, b, b, a);
            FN(sweep_strip)(SLOPES, p, l, width, a, b, NULL);
            continue;
        }
        if (what == WH_LOG_SOFTMAX_GRAD) {
            FN(sweep_strip)(TERMS, p, l, width, b, b, a);
            FN(sweep_strip)(SLOPES_OF_LOG, p, l, width, a, b, NULL);
            continue;
        }
        FN(sweep_strip)(LARGEST, p, l, width, b, b, a);
        if (what == WH_DENSE_SOFTMAX || what == WH_CLASS_LOSS_GRAD) {
            FN(sweep_strip)(KEPT_POWERS, p, l, width, a, a, b);
            for (int64_t k = 0; k < width; k++)
                b[k] = (what == WH_DENSE_SOFTMAX ? 1 : g[first + k]) / b[k];
            FN(sweep_strip)(SCALE, p, l, width, a, b, NULL);
        } else {
            FN(sweep_strip)(POWERS, p, l, width, a, a, b);
            K(formula)(WH_F_log, call->in[0]->dtype)(b, b, b, b, width);
            if (what == WH_DENSE_LOG_SOFTMAX)
                FN(sweep_strip)(SHIFT, p, l, width, a, b, NULL);
        }
        for (int64_t k = 0; what >= WH_CLASS_LOSS && k < width; k++) {
            const int64_t picked = FN(class_of)(p, first + k);
            if (what == WH_CLASS_LOSS)
                y[first + k] = picked < 0 ? 0 : b[k] - (l.x[picked * p->inner + k] - a[k]);
            else if (picked >= 0)
                l.y[picked * p->inner + k] -= g[first + k];
            else
                for (int64_t i = 0; i < p->length; i++)
                    l.y[i * p->inner + k] = 0;
        }
    }
}
#endif
