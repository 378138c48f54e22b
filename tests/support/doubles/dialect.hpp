/* As much of CUDA C++ as the kernels use, for the host's compiler. */
#include "kernel.h"

static const processor *running;

struct coordinates {
    unsigned x;
};

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __grid_constant__
#define __shared__ static /* one group runs at a time */
#define threadIdx (::coordinates{::running->thread})
#define blockIdx (::coordinates{::running->group})
#define __syncthreads() ::running->barrier()
#define __int_as_float(bits) __builtin_bit_cast(float, bits)
#define __umul64hi(a, b) ((unsigned long long)((unsigned __int128)(a) * (b) >> 64))

template <class T> static T __shfl_sync(unsigned mask, T value, unsigned lane)
{
    unsigned long long bits = 0;
    static_assert(sizeof value <= sizeof bits);
    __builtin_memcpy(&bits, &value, sizeof value);
    bits = running->shuffle(mask, bits, lane % WARP);
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

template <class T> static T __shfl_xor_sync(unsigned mask, T value, unsigned bits)
{
    unsigned own = running->thread % WARP;
    return __shfl_sync(mask, value, (own ^ bits) < WARP ? own ^ bits : own);
}

static inline int __popc(unsigned word)
{
    return word ? 1 + __popc(word & (word - 1)) : 0;
}

/* Threads change only at barriers and shuffles. */
static inline int atomicMin(int *place, int value)
{
    int old = *place;
    *place = value < old ? value : old;
    return old;
}

static inline void atomicAdd(int *place, int value)
{
    *place += value;
}

static inline void atomicOr(unsigned *place, unsigned value)
{
    *place |= value;
}

/* clang-format off */
#define OVERLOAD(name, parameters, arguments)                                                      \
    static inline float name parameters(float) { return __builtin_##name##f arguments; }           \
    static inline double name parameters(double) { return __builtin_##name arguments; }
#define OF_ONE(T) (T a)
#define OF_TWO(T) (T a, T b)
#define OF_THREE(T) (T a, T b, T c)
#define UNARY(name) OVERLOAD(name, OF_ONE, (a))
#define BINARY(name) OVERLOAD(name, OF_TWO, (a, b))
UNARY(sqrt) UNARY(exp) UNARY(expm1) UNARY(log) UNARY(log1p) UNARY(sin) UNARY(cos) UNARY(tan)
UNARY(asin) UNARY(atan) UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(atanh)
UNARY(fabs) UNARY(floor) UNARY(ceil) UNARY(rint) UNARY(erf)
/* The rest of C's, so that a new row of tensor/elementwise.h needs no line here. */
UNARY(acos) UNARY(acosh) UNARY(cbrt) UNARY(erfc) UNARY(exp2) UNARY(lgamma) UNARY(log10) UNARY(log2)
UNARY(logb) UNARY(round) UNARY(tgamma) UNARY(trunc) BINARY(fdim) BINARY(nextafter) BINARY(remainder)
BINARY(pow) BINARY(fmod) BINARY(hypot) BINARY(atan2) BINARY(copysign) BINARY(fmin) BINARY(fmax)
OVERLOAD(fma, OF_THREE, (a, b, c))
template <class T> static T sinpi(T turns) { return (T)sin(3.14159265358979323846 * turns); }
template <class T> static T cospi(T turns) { return (T)cos(3.14159265358979323846 * turns); }
/* clang-format on */

namespace doubles
{
template <class T> constexpr unsigned long long is_pointer = 0;
template <class T> constexpr unsigned long long is_pointer<T *> = 1;
template <int...> struct numbers {
};

template <auto kernel, class... P, int... i>
constexpr kernel_entry entry_of(void (*)(P...), numbers<i...>)
{
    return {sizeof...(P), (... | (is_pointer<P> << i)), [](const processor *on, void **given) {
                running = on;
                kernel(*(P *)given[i]...);
            }};
}

template <auto kernel, class... P> constexpr kernel_entry entry_of(void (*)(P...))
{
    return entry_of<kernel>(kernel, numbers<__integer_pack(sizeof...(P))...>());
}
} // namespace doubles

/* NVRTC's double puts a kernel in the namespace `text`, and this after it. */
#define EXPORT_ENTRY                                                                               \
    extern "C" const kernel_entry entry = doubles::entry_of<text::NAME>(text::NAME);
