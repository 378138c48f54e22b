/* Includes the file TEMPLATE once for each compute dtype, with these defined:
 *   T      the element type;
 *   U      the type to do arithmetic in, which for integers wraps;
 *   ACC    the type of a long sum;
 *   M(f)   the math function f for T;
 *   FN(f)  a name of its own for this copy of f;
 *   one of IS_INTEGER, IS_REAL and IS_COMPLEX. */
#define FN(name) WH_PASTE(name##_, SUFFIX)

#define SUFFIX i64
#define T int64_t
#define U uint64_t
#define ACC uint64_t
#define M(name) name
#define IS_INTEGER
#include "cpu/kernels/one_dtype.inc"

#define SUFFIX f32
#define T float
#define U float
#define ACC double
#define M(name) name##f
#define IS_REAL
#include "cpu/kernels/one_dtype.inc"

#define SUFFIX f64
#define T double
#define U double
#define ACC double
#define M(name) name
#define IS_REAL
#include "cpu/kernels/one_dtype.inc"

#define SUFFIX c64
#define T float _Complex
#define U float _Complex
#define ACC double _Complex
#define M(name) c##name##f
#define IS_COMPLEX
#include "cpu/kernels/one_dtype.inc"

#define SUFFIX c128
#define T double _Complex
#define U double _Complex
#define ACC double _Complex
#define M(name) c##name
#define IS_COMPLEX
#include "cpu/kernels/one_dtype.inc"

#undef FN
#undef TEMPLATE
