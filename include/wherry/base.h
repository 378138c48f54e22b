/* Errors, element types and process-wide settings.
 *
 * A function that fails returns NULL or a status other than WH_OK, and leaves a
 * message for the calling thread. The library never prints or aborts. */
#ifndef WHERRY_BASE_H
#define WHERRY_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define WH_LINKAGE extern "C"
#else
#define WH_LINKAGE extern
#endif

#if defined(__GNUC__) && !defined(WH_STATIC)
#define WH_API WH_LINKAGE __attribute__((visibility("default")))
#else
#define WH_API WH_LINKAGE
#endif

#define WH_VERSION "0.2.0"

/* The most axes that a tensor can have. */
#define WH_MAX_RANK 12

typedef enum wh_status {
    WH_OK = 0,
    WH_ERR_VALUE = 1,      /* a wrong shape, argument or file content */
    WH_ERR_TYPE = 2,       /* a wrong dtype or layout */
    WH_ERR_INDEX = 3,      /* an index or axis out of range */
    WH_ERR_MEMORY = 4,     /* out of memory */
    WH_ERR_STATE = 5,      /* a valid call at the wrong time */
    WH_ERR_IO = 6,         /* the system refused a file operation */
    WH_ERR_UNSUPPORTED = 7 /* meaningful, but not implemented */
} wh_status;

typedef enum wh_dtype {
    WH_AUTO = -1, /* as an argument: let the operation choose */
    WH_BOOL = 0,
    WH_UINT8 = 1,
    WH_INT8 = 2,
    WH_INT16 = 3,
    WH_INT32 = 4,
    WH_INT64 = 5,
    WH_FLOAT16 = 6,
    WH_BFLOAT16 = 7,
    WH_FLOAT32 = 8,
    WH_FLOAT64 = 9,
    WH_COMPLEX64 = 10,
    WH_COMPLEX128 = 11
} wh_dtype;

/* The calling thread's last failure. It stays until the next one, or until cleared. */
WH_API wh_status wh_error_status(void);
WH_API const char *wh_error_message(void);
WH_API void wh_error_clear(void);

/* "float32" and the like; "invalid" and 0 for a value that is no dtype. */
WH_API const char *wh_dtype_name(wh_dtype dtype);
WH_API size_t wh_dtype_size(wh_dtype dtype);

/* The threads that large operations use, the caller included. The default is
 * WHERRY_NUM_THREADS, else OMP_NUM_THREADS, else the cores that the process may
 * use. Results do not depend on it. */
WH_API wh_status wh_set_num_threads(int64_t count);
WH_API int wh_get_num_threads(void);

/* Restarts the process's random sequence. */
WH_API void wh_seed(uint64_t seed);

WH_API const char *wh_version(void);

/* The instruction set of the CPU kernels. NULL if WHERRY_ISA names one that this
 * processor or build lacks. */
WH_API const char *wh_isa(void);

/* The BLAS that serves large dense products, or "none". Loads it. */
WH_API const char *wh_blas(void);

#endif
