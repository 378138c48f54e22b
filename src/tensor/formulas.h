/* What each elementwise primitive computes, as plain expressions that any device can compile.
 *
 * The operands are a, b and c, of the compute type T. M(f) is the math function f for T.
 * A list names the formulas that exist for its kind of number. Truth is 0 or 1 in T. */
#ifndef WH_TENSOR_FORMULAS_H
#define WH_TENSOR_FORMULAS_H

/* clang-format off */
#define WH_FORMULAS_OF_ALL(X)                                                                      \
    X(CAST, a)                                                                                     \
    X(EQUAL, a == b)                                                                               \
    X(NOT_EQUAL, a != b)                                                                           \
    X(LOGICAL_NOT, a == 0)                                                                         \
    X(LOGICAL_AND, (a != 0) & (b != 0))                                                            \
    X(LOGICAL_OR, (a != 0) | (b != 0))                                                             \
    X(LOGICAL_XOR, (a != 0) != (b != 0))                                                           \
    X(WHERE, a != 0 ? b : c)

/* A NaN wins a maximum or a minimum, and passes through the activations. */
#define WH_FORMULAS_OF_ORDERED(X)                                                                  \
    X(LESS_THAN, a < b)                                                                            \
    X(LESS_EQUAL, a <= b)                                                                          \
    X(GREATER_THAN, a > b)                                                                         \
    X(GREATER_EQUAL, a >= b)                                                                       \
    X(MAXIMUM, (a > b) | IS_NAN(a) ? a : b)                                                         \
    X(MINIMUM, (a < b) | IS_NAN(a) ? a : b)                                                         \
    X(CLIP, (a < b ? b : a) > c ? c : (a < b ? b : a))                                             \
    X(SIGN, a > 0 ? 1 : (a < 0 ? -1 : a))                                                          \
    X(RELU, a < 0 ? 0 : a)                                                                         \
    X(WHERE_POSITIVE, a > 0 ? b : c)                                                               \
    X(CONJ, a)                                                                                     \
    X(IMAG, 0)

#define WH_FORMULAS_OF_FRACTIONS(X)                                                                \
    X(NEG, -a)                                                                                     \
    X(SQUARE, a * a)                                                                               \
    X(ADD, a + b)                                                                                  \
    X(SUBTRACT, a - b)                                                                             \
    X(MULTIPLY, a * b)                                                                             \
    X(DIVIDE, a / b)                                                                               \
    X(KEEP_SCALED, a != 0 ? b * c : 0)                                                             \
    X(SQRT, M(sqrt)(a))                                                                            \
    X(RSQRT, 1 / M(sqrt)(a))

/* The math library's functions of one argument, for real and complex numbers. */
#define WH_LIBRARY_FORMULAS(X)                                                                     \
    X(EXP, exp) X(EXPM1, expm1) X(LOG, log) X(LOG1P, log1p) X(SIN, sin) X(COS, cos) X(TAN, tan)    \
    X(ASIN, asin) X(ATAN, atan) X(SINH, sinh) X(COSH, cosh) X(TANH, tanh) X(ASINH, asinh)          \
    X(ATANH, atanh)

#define WH_FORMULAS_OF_REALS(X)                                                                    \
    X(ABS, M(fabs)(a))                                                                             \
    X(FLOOR, M(floor)(a))                                                                          \
    X(CEIL, M(ceil)(a))                                                                            \
    X(ISNAN, a != a)                                                                               \
    X(ISINF, M(fabs)(a) == INFINITY)                                                               \
    X(ISFINITE, M(fabs)(a) < INFINITY)                                                             \
    X(LEAKY_RELU, a < 0 ? a * b : a)                                                               \
    X(POW, M(pow)(a, b))                                                                           \
    X(REMAINDER, real_remainder(a, b))                                                             \
    X(FLOOR_DIVIDE, real_quotient(a, b))

#define WH_FORMULAS_OF_COMPLEXES(X)                                                                \
    X(ABS, M(abs)(a))                                                                              \
    X(SIGN, a == 0 ? 0 : a / M(abs)(a))                                                            \
    X(CONJ, conj(a))                                                                               \
    X(IMAG, M(imag)(a))                                                                            \
    X(ISNAN, a != a)                                                                               \
    X(ISINF, isinf(M(real)(a)) || isinf(M(imag)(a)))                                               \
    X(ISFINITE, isfinite(M(real)(a)) && isfinite(M(imag)(a)))                                      \
    X(POW, complex_power(a, b))

/* Integers wrap. A zero divisor sets `fault`. */
#define WH_WRAP(x, op, y) ((int64_t)((uint64_t)(x) op (uint64_t)(y)))
#define WH_FORMULAS_OF_INTEGERS(X)                                                                 \
    X(NEG, WH_WRAP(0, -, a))                                                                       \
    X(ABS, a < 0 ? WH_WRAP(0, -, a) : a)                                                           \
    X(SQUARE, WH_WRAP(a, *, a))                                                                    \
    X(ADD, WH_WRAP(a, +, b))                                                                       \
    X(SUBTRACT, WH_WRAP(a, -, b))                                                                  \
    X(MULTIPLY, WH_WRAP(a, *, b))                                                                  \
    X(POW, integer_power(a, b))                                                                    \
    X(REMAINDER, b == 0 ? (fault = true) : integer_remainder(a, b))                                \
    X(FLOOR_DIVIDE, b == 0 ? (fault = true) : integer_quotient(a, b))                              \
    X(FLOOR, a)                                                                                    \
    X(CEIL, a)                                                                                     \
    X(ISNAN, 0)                                                                                    \
    X(ISINF, 0)                                                                                    \
    X(ISFINITE, 1)                                                                                 \
    X(BITWISE_NOT, ~a)                                                                             \
    X(BITWISE_AND, a & b)                                                                          \
    X(BITWISE_OR, a | b)                                                                           \
    X(BITWISE_XOR, a ^ b)

#define WH_FORMULA_NAME(name, expression) WH_F_##name,
typedef enum {
    WH_F_NONE,
    WH_FORMULAS_OF_ALL(WH_FORMULA_NAME)
    WH_FORMULAS_OF_ORDERED(WH_FORMULA_NAME)
    WH_FORMULAS_OF_FRACTIONS(WH_FORMULA_NAME)
    WH_LIBRARY_FORMULAS(WH_FORMULA_NAME)
    WH_FORMULAS_OF_REALS(WH_FORMULA_NAME)
    WH_F_BITWISE_NOT, WH_F_BITWISE_AND, WH_F_BITWISE_OR, WH_F_BITWISE_XOR,
    WH_FORMULA_COUNT
} wh_formula;
/* clang-format on */

#endif
