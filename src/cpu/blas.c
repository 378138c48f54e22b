#include "cpu/blas.h"

#include "core/lock.h"
#include "core/util.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROW_MAJOR = 101, PLAIN = 111, TRANSPOSED = 112 };

#define GEMM(scalar)                                                                               \
    void (*)(int, int, int, int, int, int, scalar, const void *, int, const void *, int, scalar,   \
             void *, int)

static struct {
    void *gemm[4]; /* from float32 to complex128 */
    char suggested[4096];
    char description[128];
} blas;

void wh_suggest_blas(const char *path)
{
    (void)snprintf(blas.suggested, sizeof blas.suggested, "%s", path);
}

/* SciPy's build of OpenBLAS puts a prefix on every name. */
static void *find(void *library, const char *name)
{
    char prefixed[64];
    (void)snprintf(prefixed, sizeof prefixed, "scipy_%s", name);
    void *symbol = dlsym(library, prefixed);
    return symbol ? symbol : dlsym(library, name);
}

static bool try_library(const char *path)
{
    static const char *const names[] = {"cblas_sgemm", "cblas_dgemm", "cblas_cgemm", "cblas_zgemm"};
    void *library = *path ? wh_open_library(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    for (int i = 0; i < WH_COUNT(names); i++) {
        blas.gemm[i] = library ? find(library, names[i]) : NULL;
        if (!blas.gemm[i])
            return false;
    }
    void (*set_threads)(int) = (void (*)(int))find(library, "openblas_set_num_threads");
    const char *(*describe)(void) = (const char *(*)(void))find(library, "openblas_get_config");
    if (set_threads)
        set_threads(1);
    (void)snprintf(blas.description, sizeof blas.description, "%.127s",
                   describe ? describe() : path);
    return true;
}

static void open_blas(void)
{
    const char *forced = getenv("WHERRY_BLAS");
    if (forced && *forced) {
        if (strcmp(forced, "none") != 0)
            try_library(forced);
    } else if (!try_library(blas.suggested)) {
        try_library("libopenblas.so.0");
    }
}

bool wh_have_blas(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_blas);
    return blas.description[0] != '\0';
}

const char *wh_blas(void)
{
    return wh_have_blas() ? blas.description : "none";
}

void wh_blas_gemm(wh_dtype dtype, int m, int n, int k, wh_blas_matrix a, wh_blas_matrix b, void *c,
                  int c_step)
{
    static const float one_f[2] = {1, 0};
    static const double one_d[2] = {1, 0};
    static const double zero[2];
    void *gemm = blas.gemm[dtype - WH_FLOAT32];
    int ta = a.transposed ? TRANSPOSED : PLAIN;
    int tb = b.transposed ? TRANSPOSED : PLAIN;
    const void *one = dtype == WH_COMPLEX64 ? (const void *)one_f : (const void *)one_d;
    wh_delay_forks();
    if (dtype == WH_FLOAT32)
        ((GEMM(float))gemm)(ROW_MAJOR, ta, tb, m, n, k, 1, a.data, a.step, b.data, b.step, 0, c,
                            c_step);
    else if (dtype == WH_FLOAT64)
        ((GEMM(double))gemm)(ROW_MAJOR, ta, tb, m, n, k, 1, a.data, a.step, b.data, b.step, 0, c,
                             c_step);
    else
        ((GEMM(const void *))gemm)(ROW_MAJOR, ta, tb, m, n, k, one, a.data, a.step, b.data, b.step,
                                   zero, c, c_step);
    wh_allow_forks();
}
