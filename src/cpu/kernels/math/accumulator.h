/* Consecutive arithmetic steps of a float32 chain, as orders to an accumulator of eight vector
 * registers. A step's result is then stored only if some step but the next reads it. Each order
 * rounds as its step does. */
#ifndef WH_CPU_ACCUMULATOR_H
#define WH_CPU_ACCUMULATOR_H

#include "cpu/kernels/plane.h"

enum { REGISTERS = 8, STRIP_BYTES = REGISTERS * VECTOR_BYTES };

typedef enum {
    NO_ORDER,
    LOAD,
    STORE,
    ADD,
    SUBTRACT,
    SUBTRACT_FROM,
    MULTIPLY,
    DIVIDE,
    DIVIDE_INTO,
    NEGATE,
    SQUARE,
    CUBE
} verb;

typedef struct {
    verb verb;
    int value; /* the block that it reads or writes */
} order;

/* `bytes` is whole strips. */
static void follow_orders(const order *first, const order *end, char *const *values, int64_t bytes)
{
#define EACH(name, statement)                                                                      \
    case name:                                                                                     \
        _Pragma("GCC unroll 8") for (int r = 0; r < REGISTERS; r++) statement;                     \
        break;
    for (int64_t at = 0; at < bytes; at += STRIP_BYTES) {
        vector_bits a[REGISTERS] = {{0}};
        for (const order *o = first; o != end; o++) {
            unaligned_bits *x = (unaligned_bits *)(values[o->value] + at);
            switch (o->verb) {
                EACH(LOAD, a[r] = x[r])
                EACH(STORE, x[r] = a[r])
                EACH(ADD, a[r] += x[r])
                EACH(SUBTRACT, a[r] -= x[r])
                EACH(SUBTRACT_FROM, a[r] = x[r] - a[r])
                EACH(MULTIPLY, a[r] *= x[r])
                EACH(DIVIDE, a[r] /= x[r])
                EACH(DIVIDE_INTO, a[r] = x[r] / a[r])
                EACH(NEGATE, a[r] = -a[r])
                EACH(SQUARE, a[r] *= a[r])
                EACH(CUBE, a[r] = a[r] * a[r] * a[r])
            default:
                __builtin_unreachable();
            }
        }
    }
#undef EACH
}

#endif
