/* An optimizer's step in place, in one pass over the gradient, the parameter and its state, or over
 * some of their rows. It allocates nothing, so a transaction can defer it. */
#ifndef TEMPLATE
#include "cpu/kernels/independent.h"
#include "cpu/kernels/kernels.h"
#include "tensor/rules.h"

#include <float.h>
#include <math.h>

enum { PIECE = 512, PARTS = 64, ROWS_AHEAD = 8 };

typedef struct {
    wh_tensor *const *in;
    wh_descent how;
    char *state[3];
    wh_converter *widen, *narrow; /* NULL unless the parameter has 16 bits */
    int64_t width;                /* of a row, or 0 for a step of all the parameter */
    double corrections[2];        /* of the two moments' bias */
    /* Lamb first moves its state and sums the squares of the values and of the steps, in parts. */
    bool measures;
    int64_t part;
    double squares[PARTS][2];
} plan;

/* Fetches the start of the row that comes ROWS_AHEAD after the `i`-th, from `data`. */
WH_INLINE void fetch_later(const wh_tensor *rows, int64_t i, const char *data, int64_t row_bytes)
{
    i = wh_min64(i + ROWS_AHEAD, rows->shape[0] - 1);
    data += wh_index_at(wh_data(rows), rows->dtype == WH_INT64, i) * row_bytes;
    for (int64_t line = 0; line < wh_min64(row_bytes, PIECE); line += 64)
        __builtin_prefetch(data + line, 1);
}

#define TEMPLATE "cpu/kernels/fused/layers/descend.c"
#include "cpu/kernels/each_dtype.inc"

wh_status K(descend)(const wh_call *call)
{
    const wh_tensor *values = call->in[WH_DESCENT_VALUES];
    const wh_dtype compute = wh_compute_dtype(values->dtype);
    plan p = {.in = call->in};
    memcpy(&p.how, call->attr, sizeof p.how);
    for (int i = WH_DESCENT_STATE; i < call->in_count; i++) {
        if (call->in[i]->dtype != WH_INT64) {
            p.state[i - WH_DESCENT_STATE] = wh_data(call->in[i]);
            continue;
        }
        int64_t *steps = wh_data(call->in[i]);
        *steps = WH_WRAP(*steps, +, 1);
        for (int k = 0; k < 2; k++)
            p.corrections[k] = 1 / (1 - pow(p.how.settings[k], (double)*steps));
    }
    if (values->dtype != compute) {
        p.widen = K(converter)(compute, values->dtype);
        p.narrow = K(converter)(values->dtype, compute);
    }
    if (wh_is_index_dtype(call->in[WH_DESCENT_ROWS]->dtype))
        p.width = wh_extent(values, 1, values->rank);
    const int64_t count = wh_elements(call->in[WH_DESCENT_GRAD]);
    if (p.how.rule == WH_RULE_rowwise) {
        const int64_t width = wh_extent(values, 1, values->rank);
        wh_parallel_for(count / width, wh_grain(2 * width + 16),
                        compute == WH_FLOAT32 ? rowwise_f32 : rowwise_f64, &p);
        return WH_OK;
    }
    wh_task *task = compute == WH_FLOAT32 ? parts_f32 : parts_f64;
    p.part = PIECE * wh_max64(wh_ceil_div(count, (int64_t)PARTS * PIECE), WH_GRAIN / 2 / PIECE);
    if (p.how.rule == WH_RULE_lamb) {
        p.measures = true;
        wh_parallel_for(count, p.part, task, &p);
        p.measures = false;
        double size = 0, length = 0;
        for (int i = 0; i < PARTS; i++) {
            size += p.squares[i][0];
            length += p.squares[i][1];
        }
        p.how.rate *= size > 0 && length > 0 ? sqrt(size) / sqrt(length) : 1;
    }
    wh_parallel_for(count, p.part, task, &p);
    return WH_OK;
}

#elif defined(IS_REAL)
#include "cpu/kernels/vector.inc"

#include "cpu/kernels/lanes.inc"

/* A state that decays into the subnormal numbers would slow every later step. */
WH_INLINE T FN(normal)(T x)
{
    return M(fabs)(x) < (sizeof(T) == sizeof(float) ? (T)FLT_MIN : (T)DBL_MIN) ? 0 : x;
}

WH_INLINE T FN(larger)(T a, T b)
{
    return (a > b) | (a != a) ? a : b;
}

/* Steps `n` values, whose state starts at element `at`. `flag` is the rule's last setting, or for
 * Lamb `measures`. */
WH_INLINE void FN(by_rule)(plan *p, const int rule, const bool flag, T *values, const T *grad,
                           int64_t at, int64_t n)
{
    const double *settings = p->how.settings;
    const T a = (T)settings[0], b = (T)settings[1], c = (T)settings[2], d = (T)settings[3];
    const T rest_a = (T)(1 - settings[0]), rest_b = (T)(1 - settings[1]);
    const T rate = (T)p->how.rate, decay = (T)p->how.decay, shrink = (T)p->how.shrink;
    const T first = (T)p->corrections[0], second = (T)p->corrections[1];
    T *s0 = (T *)p->state[0], *s1 = (T *)p->state[1], *s2 = (T *)p->state[2];
    T squares[2][PIECE + 2 * LANES];
    INDEPENDENT for (int64_t k = 0; k < n; k++)
    {
        const int64_t i = at + k;
        const T g = decay != 0 ? grad[k] + decay * values[k] : grad[k];
        T step = rate * g;
        if (rule == WH_RULE_momentum) {
            const T velocity = a * s0[i] + b * g;
            s0[i] = FN(normal)(velocity);
            step = rate * (flag ? b * g + a * velocity : velocity);
        } else if (rule == WH_RULE_adagrad) {
            s0[i] += g * g;
            step /= M(sqrt)(s0[i]) + a;
        } else if (rule == WH_RULE_rmsprop) {
            T spread = a * s1[i] + rest_a * (g * g);
            s1[i] = FN(normal)(spread);
            if (flag) {
                const T mean = a * s2[i] + rest_a * g;
                s2[i] = FN(normal)(mean);
                spread = FN(larger)(spread - mean * mean, 0);
            }
            step /= M(sqrt)(spread + b);
            const T carried = step + c * s0[i];
            step = c != 0 ? carried : step;
            s0[i] = FN(normal)(step);
        } else if (rule == WH_RULE_adadelta) {
            const T square = a * s0[i] + rest_a * (g * g);
            step = M(sqrt)((s1[i] + b) / (square + b)) * g;
            s0[i] = FN(normal)(square);
            s1[i] = FN(normal)(a * s1[i] + rest_a * (step * step));
            step *= rate;
        } else if (rule == WH_RULE_adamax) {
            s0[i] = FN(normal)(a * s0[i] + rest_a * g);
            s1[i] = FN(larger)(M(fabs)(g), b * s1[i] + c);
            step = rate * first * s0[i] / s1[i];
        } else if (rule != WH_RULE_sgd) {
            if (rule != WH_RULE_lamb || flag) {
                s0[i] = FN(normal)(a * s0[i] + rest_a * g);
                s1[i] = FN(normal)(b * s1[i] + rest_b * (g * g));
            }
            if (rule == WH_RULE_amsgrad)
                s2[i] = FN(larger)(s2[i], s1[i]);
            step = first * s0[i] / (M(sqrt)(second * (rule == WH_RULE_amsgrad ? s2 : s1)[i]) + c);
            step = rule == WH_RULE_lamb ? step + d * values[k] : step;
            if (rule == WH_RULE_lamb && flag) {
                squares[0][k] = values[k] * values[k];
                squares[1][k] = step * step;
                continue;
            }
            step *= rate;
        }
        values[k] = shrink * values[k] - step;
    }
    for (int i = 0; rule == WH_RULE_lamb && flag && i < 2; i++) {
        memset(squares[i] + n, 0, 2 * sizeof(VEC));
        p->squares[at / p->part][i] += FN(padded_sum)(squares[i], n);
    }
}

static void FN(piece)(plan *p, T *values, const T *grad, int64_t at, int64_t n)
{
    const double *settings = p->how.settings;
#define RULE(name, flag) FN(by_rule)(p, WH_RULE_##name, flag, values, grad, at, n)
    switch (p->how.rule) {
    case WH_RULE_sgd:
        RULE(sgd, false);
        break;
    case WH_RULE_momentum:
        settings[2] != 0 ? RULE(momentum, true) : RULE(momentum, false);
        break;
    case WH_RULE_adagrad:
        RULE(adagrad, false);
        break;
    case WH_RULE_rmsprop:
        settings[3] != 0 ? RULE(rmsprop, true) : RULE(rmsprop, false);
        break;
    case WH_RULE_adadelta:
        RULE(adadelta, false);
        break;
    case WH_RULE_adamax:
        RULE(adamax, false);
        break;
    case WH_RULE_adam:
        RULE(adam, false);
        break;
    case WH_RULE_amsgrad:
        RULE(amsgrad, false);
        break;
    default:
        p->measures ? RULE(lamb, true) : RULE(lamb, false);
    }
}

/* An element of the master weights counts only while it rounds to the parameter's. */
static void FN(narrow_piece)(plan *p, int64_t from, int64_t at, int64_t n)
{
    uint16_t *stored = (uint16_t *)wh_data(p->in[WH_DESCENT_VALUES]) + at, narrow[PIECE];
    const wh_tensor *master = p->in[WH_DESCENT_MASTER];
    T *precise = master->dtype == WH_FLOAT32 ? (T *)wh_data(master) + at : NULL;
    T values[PIECE], other[PIECE];
    p->widen(values, stored, n);
    if (precise) {
        p->narrow(narrow, precise, n);
        p->widen(other, narrow, n);
        for (int64_t k = 0; k < n; k++)
            precise[k] = other[k] == values[k] ? precise[k] : values[k];
    }
    p->widen(other, (const uint16_t *)wh_data(p->in[WH_DESCENT_GRAD]) + from, n);
    FN(piece)(p, precise ? precise : values, other, at, n);
    p->narrow(stored, precise ? precise : values, n);
}

/* Row-wise Adagrad, on some of the gradient's rows. */
static void FN(rowwise)(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    const wh_tensor *rows = p->in[WH_DESCENT_ROWS];
    const wh_tensor *table = p->in[WH_DESCENT_VALUES];
    const int64_t width = wh_extent(table, 1, table->rank);
    const T decay = (T)p->how.decay;
    const T *grad = (const T *)wh_data(p->in[WH_DESCENT_GRAD]) + begin * width;
    T *const all = wh_data(table);
    T *const moments = (T *)p->state[0];
    for (int64_t i = begin; i < end; i++, grad += width) {
        const int64_t row = p->width ? wh_index_at(wh_data(rows), rows->dtype == WH_INT64, i) : i;
        T *values = all + row * width;
        if (p->width) {
            fetch_later(rows, i, (const char *)all, width * (int64_t)sizeof(T));
            fetch_later(rows, i, p->state[0], sizeof(T));
        }
        double squares = 0;
        for (int64_t k = 0; k < width;) {
            VEC sum = {0};
            for (const int64_t stop = wh_min64(k + PIECE, width); k < stop; k += LANES) {
                VEC g = FN(load_part)(grad + k, wh_min64(stop - k, LANES));
                if (decay != 0)
                    g += decay * FN(load_part)(values + k, wh_min64(stop - k, LANES));
                sum += g * g;
            }
            squares += FN(total)(sum);
        }
        moments[row] += (T)(squares / (double)width);
        const T rate = (T)p->how.rate / (M(sqrt)(moments[row]) + (T)p->how.settings[0]);
        INDEPENDENT for (int64_t k = 0; k < width; k++)
        {
            values[k] -= rate * (decay != 0 ? grad[k] + decay * values[k] : grad[k]);
        }
    }
}

static void FN(parts)(void *args, int64_t begin, int64_t end)
{
    plan *p = args;
    const wh_tensor *rows = p->in[WH_DESCENT_ROWS];
    for (int64_t from = begin, n = 0; from < end; from += n) {
        int64_t at = from;
        n = wh_min64(PIECE, p->part - from % p->part);
        if (p->width) {
            at = wh_index_at(wh_data(rows), rows->dtype == WH_INT64, from / p->width) * p->width +
                 from % p->width;
            n = wh_min64(n, p->width - from % p->width);
            const wh_tensor *table = p->in[WH_DESCENT_VALUES];
            fetch_later(rows, from / p->width, wh_data(table),
                        p->width * (int64_t)wh_dtype_size(table->dtype));
            for (int i = 0; i < 3 && p->state[i]; i++)
                fetch_later(rows, from / p->width, p->state[i], p->width * (int64_t)sizeof(T));
        }
        n = wh_min64(n, end - from);
        if (p->widen && sizeof(T) == sizeof(float))
            FN(narrow_piece)(p, from, at, n);
        else
            FN(piece)
        (p, (T *)wh_data(p->in[WH_DESCENT_VALUES]) + at,
         (const T *)wh_data(p->in[WH_DESCENT_GRAD]) + from, at, n);
    }
}
#endif
