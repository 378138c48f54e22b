/* Small macros and integer helpers. */
#ifndef WH_BASE_UTIL_H
#define WH_BASE_UTIL_H

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>

#define WH_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define WH_INLINE static inline __attribute__((always_inline))

/* A shared library reaches a thread-local variable by a call, unless it uses glibc's static TLS
 * reserve. All of a process's libraries share that, so these variables must stay few and small. */
#ifdef __GLIBC__
#define WH_THREAD_LOCAL __attribute__((tls_model("initial-exec"))) _Thread_local
#else
#define WH_THREAD_LOCAL _Thread_local
#endif

#define WH_PASTE_(a, b) a##b
#define WH_PASTE(a, b) WH_PASTE_(a, b)

static inline int64_t wh_min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t wh_max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* For a >= 0 and b > 0. */
static inline int64_t wh_ceil_div(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

/* The bits needed to write every number below `size`. */
static inline int wh_bits_below(int64_t size)
{
    return size <= 1 ? 0 : 64 - __builtin_clzll((uint64_t)size - 1);
}

/* Element `i` of an array of int64 (`wide`) or int32. */
static inline int64_t wh_index_at(const void *array, bool wide, int64_t i)
{
    return wide ? ((const int64_t *)array)[i] : ((const int32_t *)array)[i];
}

static inline void wh_index_put_at(void *array, bool wide, int64_t i, int64_t value)
{
    if (wide)
        ((int64_t *)array)[i] = value;
    else
        ((int32_t *)array)[i] = (int32_t)value;
}

#endif
