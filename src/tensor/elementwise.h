/* The table of elementwise operations. A row gives an operation its formula on every device, its
 * primitive, its gradient, its C function, its binding and its Python function:
 *
 *   X(name, flags, formulas, gradient, docstring)
 *
 * Formulas are expressions of the operands a, b and c, of the compute type T, in the C that every
 * device compiles. M(f) is the math function f for T, and truth is 0 or 1. The WH_FORMS_ macros
 * below say which kinds of number have a formula. Without one for integers, they become floats;
 * any other kind without one is refused. accel/kernels/shared/complex.cl has the complex formulas
 * again, since OpenCL C cannot write them with operators.
 *
 * Gradients are expressions of tensors: the operands a, b and c, the result y, and its gradient g.
 *   FLAT                           none
 *   SLOPE(a or y, derivative)      g times a derivative, in terms of the operand or the result
 *   GRAD(operands, (saved), rule)  for operand number `arg`. One set is saved, or one for each.
 * ops/math/elementwise_prims.c defines these, and the functions that they call. */
#ifndef WH_TENSOR_ELEMENTWISE_H
#define WH_TENSOR_ELEMENTWISE_H

enum {
    WH_KEEPS_ZERO = 1, /* f(0) = 0, so it takes a sparse tensor and keeps its pattern */
    WH_LINEAR = 2,     /* likewise, and duplicate entries need not be summed first */
    WH_COSTLY = 4,     /* worth sharing among threads at a smaller size */
    WH_NO_BOOL = 8,
    WH_TO_BOOL = 16, /* the dtype of the result */
    WH_TO_REAL = 32,
    WH_COMPARES = 64,      /* a 16-bit tensor meets a number as it would store that number */
    WH_READS_G_TWICE = 128 /* so the gradient rule may not overwrite g */
};

/* clang-format off */
#define WH_UNARY_OPS(X) \
    X(neg, WH_LINEAR | WH_NO_BOOL, INTEGERS_FLOATS(WH_WRAP(0, -, a), -a), \
      GRAD(WH_0, (0), MAP(neg, g)), "Return the negative of each element.") \
    X(abs, WH_KEEPS_ZERO | WH_TO_REAL, BY_KIND(a < 0 ? WH_WRAP(0, -, a) : a, M(fabs)(a), M(abs)(a)), \
      GRAD(WH_0, (WH_0), MUL(g, MAP(sign, a))), "Return the magnitude of each element.") \
    X(sign, WH_KEEPS_ZERO | WH_READS_G_TWICE, \
      BY_KIND((a > 0) - (a < 0), a > 0 ? 1 : (a < 0 ? -1 : a), a == 0 ? 0 : a / M(abs)(a)), \
      GRAD(WH_0, (WH_0), sign_slope(a, g)), "Return the sign of each element.") \
    X(square, WH_KEEPS_ZERO, INTEGERS_FLOATS(WH_WRAP(a, *, a), a * a), \
      GRAD(WH_0, (WH_0), MUL(MUL(g, CONJ(a)), wh_scalar_int(2))), "Return the square of each element.") \
    X(sqrt, WH_KEEPS_ZERO, FLOATS(M(sqrt)(a)), \
      SLOPE(y, DIV(wh_scalar(0.5), y)), "Return the square root of each element.") \
    X(rsqrt, 0, FLOATS(1 / M(sqrt)(a)), \
      SLOPE(y, MUL(MUL(wh_scalar(-0.5), y), MUL(y, y))), "Return 1 over the square root of each element.") \
    X(exp, WH_COSTLY, LIBM(exp), SLOPE(y, y), "Return the exponential of each element.") \
    X(expm1, WH_KEEPS_ZERO | WH_COSTLY, LIBM(expm1), \
      SLOPE(a, MAP(exp, a)), "Return exp(x) - 1 of each element.") \
    X(log, WH_COSTLY, LIBM(log), \
      GRAD(WH_0, (WH_0), DIV(g, CONJ(a))), "Return the natural logarithm of each element.") \
    X(log1p, WH_KEEPS_ZERO | WH_COSTLY, LIBM(log1p), \
      GRAD(WH_0, (WH_0), DIV(g, CONJ(ADD(ONE, wh_widen(a))))), "Return log(1 + x) of each element.") \
    X(log2, WH_COSTLY, REAL_LIBM(log2), \
      SLOPE(a, DIV(wh_scalar(M_LOG2E), a)), "Return the logarithm to base 2 of each element.") \
    X(log10, WH_COSTLY, REAL_LIBM(log10), \
      SLOPE(a, DIV(wh_scalar(M_LOG10E), a)), "Return the logarithm to base 10 of each element.") \
    X(sin, WH_KEEPS_ZERO | WH_COSTLY, LIBM(sin), SLOPE(a, MAP(cos, a)), "Return the sine of each element.") \
    X(cos, WH_COSTLY, LIBM(cos), SLOPE(a, MAP(neg, MAP(sin, a))), "Return the cosine of each element.") \
    X(tan, WH_KEEPS_ZERO | WH_COSTLY, LIBM(tan), \
      SLOPE(y, ADD(ONE, MUL(y, y))), "Return the tangent of each element.") \
    X(asin, WH_KEEPS_ZERO | WH_COSTLY, LIBM(asin), \
      SLOPE(a, MAP(rsqrt, one_minus_square(a))), "Return the arcsine of each element.") \
    X(acos, WH_COSTLY, REAL_LIBM(acos), \
      SLOPE(a, MAP(neg, MAP(rsqrt, one_minus_square(a)))), "Return the arccosine of each element.") \
    X(atan, WH_KEEPS_ZERO | WH_COSTLY, LIBM(atan), \
      SLOPE(a, DIV(ONE, ADD(ONE, MUL(a, a)))), "Return the arctangent of each element.") \
    X(sinh, WH_KEEPS_ZERO | WH_COSTLY, LIBM(sinh), \
      SLOPE(a, MAP(cosh, a)), "Return the hyperbolic sine of each element.") \
    X(cosh, WH_COSTLY, LIBM(cosh), SLOPE(a, MAP(sinh, a)), "Return the hyperbolic cosine of each element.") \
    X(tanh, WH_KEEPS_ZERO | WH_COSTLY, LIBM(tanh), \
      SLOPE(y, one_minus_square(y)), "Return the hyperbolic tangent of each element.") \
    X(asinh, WH_KEEPS_ZERO | WH_COSTLY, LIBM(asinh), \
      SLOPE(a, MAP(rsqrt, ADD(ONE, MUL(a, a)))), "Return the inverse hyperbolic sine of each element.") \
    X(acosh, WH_COSTLY, REAL_LIBM(acosh), \
      SLOPE(a, MUL(MAP(rsqrt, SUB(a, ONE)), MAP(rsqrt, ADD(a, ONE)))), \
      "Return the inverse hyperbolic cosine of each element.") \
    X(atanh, WH_KEEPS_ZERO | WH_COSTLY, LIBM(atanh), \
      SLOPE(a, DIV(ONE, one_minus_square(a))), "Return the inverse hyperbolic tangent of each element.") \
    X(erf, WH_KEEPS_ZERO | WH_COSTLY, REAL_LIBM(erf), \
      SLOPE(a, MUL(MAP(exp, MAP(neg, MUL(a, a))), wh_scalar(1.1283791670955126 /* 2 / sqrt(pi) */))), \
      "Return the error function of each element.") \
    X(floor, WH_KEEPS_ZERO, INTEGERS_REALS(a, M(floor)(a)), \
      GRAD(WH_0, (0), wh_zeros_view(g, a->dtype)), "Return the floor of each element.") \
    X(ceil, WH_KEEPS_ZERO, INTEGERS_REALS(a, M(ceil)(a)), \
      GRAD(WH_0, (0), wh_zeros_view(g, a->dtype)), "Return the ceiling of each element.") \
    X(trunc, WH_KEEPS_ZERO, INTEGERS_REALS(a, M(trunc)(a)), \
      GRAD(WH_0, (0), wh_zeros_view(g, a->dtype)), "Return each element rounded towards zero.") \
    X(conj, WH_KEEPS_ZERO, BY_KIND(a, a, conj(a)), \
      GRAD(WH_0, (0), CONJ(g)), "Return the complex conjugate of each element.") \
    X(imag, WH_KEEPS_ZERO | WH_TO_REAL, BY_KIND(0, 0, M(imag)(a)), \
      GRAD(WH_0, (0), MUL(g, wh_scalar_complex(0, 1))), "Return the imaginary part of each element.") \
    X(isnan, WH_KEEPS_ZERO | WH_TO_BOOL, INTEGERS_FLOATS(0, a != a), FLAT, "Return where `x` is NaN.") \
    X(isinf, WH_KEEPS_ZERO | WH_TO_BOOL, \
      BY_KIND(0, M(fabs)(a) == INFINITY, isinf(M(real)(a)) || isinf(M(imag)(a))), \
      FLAT, "Return where `x` is infinite.") \
    X(isfinite, WH_TO_BOOL, BY_KIND(1, M(fabs)(a) < INFINITY, isfinite(M(real)(a)) && isfinite(M(imag)(a))), \
      FLAT, "Return where `x` is finite.") \
    X(signbit, WH_TO_BOOL, INTEGERS_REALS(a < 0, M(copysign)((T)1, a) < 0), \
      FLAT, "Return where the sign bit of `x` is set, as it is in -0.0.") \
    X(logical_not, WH_TO_BOOL, ALL(a == 0), FLAT, "Return where `x` is zero.")

/* Integers wrap, and a zero divisor of one sets `fault`. */
#define WH_BINARY_OPS(X) \
    X(add, 0, INTEGERS_FLOATS(WH_WRAP(a, +, b), a + b), GRAD(WH_ALL, (0), g), "Return `x + y`.") \
    X(subtract, WH_NO_BOOL, INTEGERS_FLOATS(WH_WRAP(a, -, b), a - b), \
      GRAD(WH_ALL, (0), arg == 0 ? g : MAP(neg, g)), "Return `x - y`.") \
    X(multiply, 0, INTEGERS_FLOATS(WH_WRAP(a, *, b), a * b), \
      GRAD(WH_ALL, (WH_1, WH_0), MUL(g, CONJ(arg == 0 ? b : a))), "Return `x * y`.") \
    X(divide, 0, FLOATS(a / b), \
      GRAD(WH_ALL, (WH_1, WH_1 | WH_OUT), arg == 0 ? DIV(g, CONJ(b)) : MAP(neg, MUL(g, CONJ(DIV(y, b))))), \
      "Return `x / y`; integers give float32.") \
    X(floor_divide, 0, INTEGERS_REALS(b == 0 ? (fault = true) : integer_quotient(a, b), real_quotient(a, b)), \
      FLAT, "Return `x // y`, rounded down.") \
    X(remainder, 0, INTEGERS_REALS(b == 0 ? (fault = true) : integer_remainder(a, b), real_remainder(a, b)), \
      GRAD(WH_ALL, (WH_ALL), arg == 0 ? g : MAP(neg, MUL(g, MAP(floor_divide, a, b)))), \
      "Return `x % y`, with the sign of `y`.") \
    X(maximum, WH_READS_G_TWICE, ORDERED((a > b) | IS_NAN(a) ? a : b), \
      GRAD(WH_ALL, (WH_ALL), winner_grad(call->in[arg], call->in[!arg], g)), \
      "Return the larger of `x` and `y`; NaN wins.") \
    X(minimum, WH_READS_G_TWICE, ORDERED((a < b) | IS_NAN(a) ? a : b), \
      GRAD(WH_ALL, (WH_ALL), winner_grad(call->in[!arg], call->in[arg], g)), \
      "Return the smaller of `x` and `y`; NaN wins.") \
    X(equal, WH_COMPARES | WH_TO_BOOL, ALL(a == b), FLAT, "Return `x == y`.") \
    X(not_equal, WH_COMPARES | WH_TO_BOOL, ALL(a != b), FLAT, "Return `x != y`.") \
    X(less_than, WH_COMPARES | WH_TO_BOOL, ORDERED(a < b), FLAT, "Return `x < y`.") \
    X(less_equal, WH_COMPARES | WH_TO_BOOL, ORDERED(a <= b), FLAT, "Return `x <= y`.") \
    X(greater_than, WH_COMPARES | WH_TO_BOOL, ORDERED(a > b), FLAT, "Return `x > y`.") \
    X(greater_equal, WH_COMPARES | WH_TO_BOOL, ORDERED(a >= b), FLAT, "Return `x >= y`.") \
    X(logical_and, WH_TO_BOOL, ALL((a != 0) & (b != 0)), FLAT, "Return where both are nonzero.") \
    X(logical_or, WH_TO_BOOL, ALL((a != 0) | (b != 0)), FLAT, "Return where either is nonzero.") \
    X(logical_xor, WH_TO_BOOL, ALL((a != 0) != (b != 0)), FLAT, "Return where just one is nonzero.") \
    X(bitwise_and, 0, INTEGERS(a & b), FLAT, "Return `x & y`.") \
    X(bitwise_or, 0, INTEGERS(a | b), FLAT, "Return `x | y`.") \
    X(bitwise_xor, 0, INTEGERS(a ^ b), FLAT, "Return `x ^ y`.")

/* Primitives whose public functions, if any, are written by hand. The last column counts operands. */
#define WH_OTHER_OPS(X) \
    X(relu, 0, ORDERED(a < 0 ? 0 : a), GRAD(WH_0, (WH_OUT), MAP(where_positive, y, g, ZERO)), 1) \
    X(relu6, WH_READS_G_TWICE, ORDERED(a < 0 ? 0 : (a > 6 ? 6 : a)), GRAD(WH_0, (WH_OUT), relu6_slope(y, g)), 1) \
    X(bitwise_not, 0, INTEGERS(~a), FLAT, 1) \
    X(round, 0, INTEGERS_REALS(a, M(rint)(a)), GRAD(WH_0, (0), wh_zeros_view(g, a->dtype)), 1) \
    X(erfc, WH_COSTLY, REAL_LIBM(erfc), \
      SLOPE(a, MUL(MAP(exp, MAP(neg, MUL(a, a))), wh_scalar(-M_2_SQRTPI))), 1) \
    X(atan2, WH_COSTLY, REALS(M(atan2)(a, b)), GRAD(WH_ALL, (WH_ALL), MUL(g, atan2_slope(a, b, arg))), 2) \
    X(hypot, WH_COSTLY, REALS(M(hypot)(a, b)), \
      GRAD(WH_ALL, (WH_0 | WH_OUT, WH_1 | WH_OUT), MUL(g, DIV(call->in[arg], y))), 2) \
    X(shift_left, 0, INTEGERS((uint64_t)b < 64 ? WH_WRAP(a, <<, b) : 0), FLAT, 2) \
    X(shift_right, 0, INTEGERS(a >> ((uint64_t)b < 64 ? b : 63)), FLAT, 2) \
    X(straight_through, 0, ORDERED(a), GRAD(WH_1, (0), g), 2) \
    X(leaky_relu, WH_READS_G_TWICE, REALS(a < 0 ? a * b : a), \
      GRAD(WH_0, (WH_0 | WH_1), leaky_grad(a, b, g)), 2) \
    X(pow, WH_COSTLY, BY_KIND(integer_power(a, b), M(pow)(a, b), complex_power(a, b)), \
      GRAD(WH_ALL, (WH_ALL), MUL(g, CONJ(pow_slope(a, b, arg)))), 2) \
    X(clip, 0, ORDERED((a < b ? b : a) > c ? c : (a < b ? b : a)), \
      GRAD(WH_ALL, (WH_ALL), MAP(where, clip_source(a, b, c, arg), g, ZERO)), 3) \
    X(limit, 0, ORDERED((a < b ? b : a) > c ? c : (a < b ? b : a)), \
      GRAD(WH_0, (WH_ALL), MAP(where, MAP(logical_or, MAP(less_equal, a, b), MAP(less_equal, c, a)), ZERO, g)), 3) \
    X(where, 0, ALL(a != 0 ? b : c), \
      GRAD(WH_1 | WH_2, (WH_0), arg == 1 ? MAP(where, a, g, ZERO) : MAP(where, a, ZERO, g)), 3) \
    X(where_positive, 0, ORDERED(a > 0 ? b : c), \
      GRAD(WH_1 | WH_2, (WH_0), arg == 1 ? MAP(where_positive, a, g, ZERO) : MAP(where_positive, a, ZERO, g)), 3) \
    X(keep_scaled, 0, FLOATS(a != 0 ? b * c : 0), GRAD(WH_1, (WH_0 | WH_2), MAP(keep_scaled, a, g, c)), 3)

#define WH_ELEMENTWISE_OPS(X) WH_UNARY_OPS(X) WH_BINARY_OPS(X) WH_OTHER_OPS(X)

/* A cast changes no value in the compute type: loading and storing do its work. */
#define WH_FORMULAS(X) X(cast, 0, ALL(a), FLAT, 1) WH_ELEMENTWISE_OPS(X)

#define WH_WRAP(x, op, y) ((int64_t)((uint64_t)(x) op (uint64_t)(y)))

/* A form and its text for integers, real numbers and complex numbers. The text of LIBM is the name
 * of a function of the math library. */
#define WH_FORMS_BY_KIND(i, r, c)      PLAIN, i, PLAIN, r, PLAIN, c
#define WH_FORMS_ALL(e)                PLAIN, e, PLAIN, e, PLAIN, e
#define WH_FORMS_INTEGERS_FLOATS(i, f) PLAIN, i, PLAIN, f, PLAIN, f
#define WH_FORMS_INTEGERS_REALS(i, r)  PLAIN, i, PLAIN, r, NONE, 0
#define WH_FORMS_ORDERED(e)            PLAIN, e, PLAIN, e, NONE, 0
#define WH_FORMS_INTEGERS(e)           PLAIN, e, NONE, 0, NONE, 0
#define WH_FORMS_FLOATS(e)             NONE, 0, PLAIN, e, PLAIN, e
#define WH_FORMS_REALS(e)              NONE, 0, PLAIN, e, NONE, 0
#define WH_FORMS_LIBM(f)               NONE, 0, LIBM, f, LIBM, f
#define WH_FORMS_REAL_LIBM(f)          NONE, 0, LIBM, f, NONE, 0

/* WH_FORM(WH_OF_REALS, USE, id, WH_FORMS_##formulas) is USE_PLAIN, USE_LIBM or USE_NONE(id, text).
 * OpenCL C has no variadic macros, and may define a function's name as a macro: so a row's `name`
 * is pasted into `id` before it is passed on. */
#define WH_FORM(kind, use, id, forms) kind(use, id, forms)
#define WH_OF_INTEGERS(use, id, form, text, f2, t2, f3, t3) use##_##form(id, text)
#define WH_OF_REALS(use, id, f1, t1, form, text, f3, t3) use##_##form(id, text)
#define WH_OF_COMPLEXES(use, id, f1, t1, f2, t2, form, text) use##_##form(id, text)

#define WH_FORMULA_NAME(name, flags, formulas, gradient, last) WH_F_##name,
typedef enum { WH_F_NONE, WH_FORMULAS(WH_FORMULA_NAME) WH_FORMULA_COUNT } wh_formula;
/* clang-format on */

#endif
