/* Compiles only if the library's declarations agree with the makers' headers. */
#include <string_view>
#include <type_traits>

#ifdef CHECK_CUDA
#include "cuda_api.h"

#include <cuda.h>
#include <nvrtc.h>

/* cuBLAS is read as C, since for C++ it adds overloads that the library does not export. */
#include <cuComplex.h>
#include <cuda_bf16.h>
#include <driver_types.h>
#undef __cplusplus
#include <cublas_v2.h>
#else
#define CL_TARGET_OPENCL_VERSION 120
#include "opencl_api.h"

#include <CL/cl.h>
#endif

template <class T> constexpr bool is_integer = std::is_integral_v<T> || std::is_enum_v<T>;

/* A void pointer stands for any handle or callback; other pointers must agree in their targets. */
template <class Own, class Real> constexpr bool agrees()
{
    if constexpr (!std::is_pointer_v<Own> || !std::is_pointer_v<Real>)
        return is_integer<Own> && is_integer<Real> && sizeof(Own) == sizeof(Real);
    else if constexpr (std::is_void_v<std::remove_pointer_t<Own>>)
        return true;
    else if constexpr (std::is_void_v<std::remove_pointer_t<Real>>)
        return false;
    else
        return agrees<std::remove_pointer_t<Own>, std::remove_pointer_t<Real>>();
}

template <class Own, class... Owns, class Real, class... Reals>
constexpr bool same_call(Own (*)(Owns...), Real (*)(Reals...))
{
    if constexpr (sizeof...(Owns) != sizeof...(Reals))
        return false;
    else
        return agrees<Own, Real>() && (agrees<Owns, Reals>() && ...);
}

/* The headers' macros turn a name into that of its current version. */
#define SPELLED(name) #name
#define FUNCTION(result, name, parameters)                                                         \
    static_assert(std::string_view(#name) == SPELLED(name), #name " is an old version");           \
    static_assert(same_call((result(*) parameters) nullptr, name), #name " is declared wrongly");
#define CONSTANT(name, value) static_assert((name) == (value), #name " has another value");

#ifdef CHECK_CUDA
WH_CUDA_FUNCTIONS(FUNCTION)
WH_NVRTC_FUNCTIONS(FUNCTION)
WH_CUBLAS_FUNCTIONS(FUNCTION)
WH_CUDA_CONSTANTS(CONSTANT)
#else
WH_OPENCL_FUNCTIONS(FUNCTION)
WH_OPENCL_CONSTANTS(CONSTANT)
#endif
