/* Consecutive steps of a float32 chain, as orders to an accumulator of vector registers. A
 * step's result is then stored only if some step but the next reads it, and the arithmetic overlaps
 * the traffic to memory. Each order gives the bits of its step's formula. */
#ifndef WH_CPU_ACCUMULATOR_H
#define WH_CPU_ACCUMULATOR_H

#include "cpu/kernels/math/exponential.h"

enum { REGISTERS = VECTOR_BYTES == 64 ? 16 : 8, STRIP_BYTES = REGISTERS * VECTOR_BYTES };

/* clang-format off */
typedef enum {
    NO_ORDER, LOAD, STORE,
    /* Of the accumulator alone: */
    NEGATE, SQUARE, CUBE, ABS, RELU, NOT_A_NUMBER, EXP, ERFC,
    /* and of one more operand: */
    ADD, SUBTRACT, SUBTRACT_FROM, MULTIPLY, DIVIDE, DIVIDE_INTO,
    LESS, LESS_EQUAL, GREATER, GREATER_EQUAL, EQUAL, OR,
    /* and of two more: */
    CLIP, WHERE, WHERE_POSITIVE,
    VERBS
} verb;
/* clang-format on */

static inline int operands_of(verb v)
{
    return v < ADD ? 1 : v < CLIP ? 2 : 3;
}

/* The verb for the same two operands in the other order, if there is one. */
static inline verb mirrored(verb v)
{
    static const verb mirrors[VERBS] = {[ADD] = ADD,           [SUBTRACT] = SUBTRACT_FROM,
                                        [MULTIPLY] = MULTIPLY, [DIVIDE] = DIVIDE_INTO,
                                        [LESS] = GREATER,      [LESS_EQUAL] = GREATER_EQUAL,
                                        [GREATER] = LESS,      [GREATER_EQUAL] = LESS_EQUAL,
                                        [EQUAL] = EQUAL,       [OR] = OR};
    return mirrors[v];
}

typedef struct {
    int value; /* its block */
    int moves; /* -1, or 0 for a number, whose first strip serves for all */
} address;

typedef struct {
    verb verb;
    address x, y;
} order;

WH_INLINE vector_bits truth(lane_mask holds)
{
    return (vector_bits)(holds & (lane_mask)SPLAT(1.F));
}

/* `bytes` is whole strips. */
static void follow_orders(const order *first, const order *end, char *const *values, int64_t bytes)
{
#define AT(where) ((unaligned_bits *)(values[(where).value] + (at & (where).moves)))
#define EVERY(count, name, statement)                                                              \
    case name:                                                                                     \
        _Pragma("GCC unroll 16") for (int r = 0; r < REGISTERS; r += (count)) statement;           \
        break;
#define EACH(name, statement) EVERY(1, name, statement)
    for (int64_t at = 0; at < bytes; at += STRIP_BYTES) {
        vector_bits a[REGISTERS] = {{0}};
        for (const order *o = first; o != end; o++) {
            unaligned_bits *x = AT(o->x);
            switch (o->verb) {
                EACH(LOAD, a[r] = x[r])
                EACH(STORE, x[r] = a[r])
                EACH(NEGATE, a[r] = -a[r])
                EACH(SQUARE, a[r] *= a[r])
                EACH(CUBE, a[r] = a[r] * a[r] * a[r])
                EACH(ABS, a[r] = magnitude(a[r]))
                EACH(RELU, a[r] = LARGER(SPLAT(0.F), a[r]))
                EACH(NOT_A_NUMBER, a[r] = truth(a[r] != a[r]))
                EVERY(GROUP, EXP, group_exp(a + r))
                EVERY(GROUP, ERFC, group_erfc(a + r))
                EACH(ADD, a[r] += x[r])
                EACH(SUBTRACT, a[r] -= x[r])
                EACH(SUBTRACT_FROM, a[r] = x[r] - a[r])
                EACH(MULTIPLY, a[r] *= x[r])
                EACH(DIVIDE, a[r] /= x[r])
                EACH(DIVIDE_INTO, a[r] = x[r] / a[r])
                EACH(LESS, a[r] = truth(a[r] < x[r]))
                EACH(LESS_EQUAL, a[r] = truth(a[r] <= x[r]))
                EACH(GREATER, a[r] = truth(a[r] > x[r]))
                EACH(GREATER_EQUAL, a[r] = truth(a[r] >= x[r]))
                EACH(EQUAL, a[r] = truth(a[r] == x[r]))
                EACH(OR, a[r] = truth((vector_bits)((lane_mask)a[r] | (lane_mask)x[r]) != 0))
                EACH(CLIP, a[r] = SMALLER(AT(o->y)[r], LARGER(x[r], a[r])))
                EACH(WHERE, a[r] = blend(a[r] != 0, x[r], AT(o->y)[r]))
                EACH(WHERE_POSITIVE, a[r] = blend(a[r] > 0, x[r], AT(o->y)[r]))
            default:
                __builtin_unreachable();
            }
        }
    }
#undef EACH
#undef EVERY
#undef AT
}

#endif
