#include "cpu/blas.h"

#include "base/lock.h"
#include "base/util.h"

#include <dlfcn.h>
#include <limits.h>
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
    int (*get_threads)(void); /* NULL if its threads are never touched */
    void (*set_threads)(int);
    int most_callers, callers;
    int own_threads; /* its own thread count, to restore after the last caller */
    pthread_mutex_t lock;
    pthread_cond_t vacancy;
} blas = {.lock = PTHREAD_MUTEX_INITIALIZER, .vacancy = PTHREAD_COND_INITIALIZER};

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

/* OpenBLAS has a buffer for each of the threads that it was built for, which limits concurrent
 * callers. An OpenMP build keeps a thread count per caller, so its count is left alone, and it gets
 * one caller at a time. */
static void learn_threads(void *library, const char *config, bool is_private)
{
    enum { ON_OPENMP = 2 };
    int (*threading)(void) = (int (*)(void))find(library, "openblas_get_parallel");
    const char *most = strstr(config, "MAX_THREADS=");
    long count = most ? strtol(strchr(most, '=') + 1, NULL, 10) : INT_MAX;
    blas.most_callers = (int)wh_max64(1, wh_min64(count, INT_MAX));
    blas.set_threads = (void (*)(int))find(library, "openblas_set_num_threads");
    if (threading && threading() == ON_OPENMP)
        blas.most_callers = 1;
    else if (blas.set_threads && is_private)
        blas.set_threads(1);
    else if (blas.set_threads)
        blas.get_threads = (int (*)(void))find(library, "openblas_get_num_threads");
}

static bool try_library(const char *path, bool is_own)
{
    static const char *const names[] = {"cblas_sgemm", "cblas_dgemm", "cblas_cgemm", "cblas_zgemm"};
    bool is_private = is_own && *path && !wh_open_library(path, RTLD_NOW | RTLD_NOLOAD);
    void *library = *path ? wh_open_library(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    for (int i = 0; i < WH_COUNT(names); i++) {
        blas.gemm[i] = library ? find(library, names[i]) : NULL;
        if (!blas.gemm[i])
            return false;
    }
    const char *(*describe)(void) = (const char *(*)(void))find(library, "openblas_get_config");
    learn_threads(library, describe ? describe() : "", is_private);
    (void)snprintf(blas.description, sizeof blas.description, "%.127s",
                   describe ? describe() : path);
    return true;
}

static void open_blas(void)
{
    const char *forced = getenv("WHERRY_BLAS");
    if (forced && *forced) {
        if (strcmp(forced, "none") != 0)
            try_library(forced, false);
    } else if (!try_library(blas.suggested, true)) {
        try_library("libopenblas.so.0", false);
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

/* A BLAS that other libraries share is set to one thread only while we are calling it. */
static void begin_call(void)
{
    wh_delay_forks();
    pthread_mutex_lock(&blas.lock);
    while (blas.callers == blas.most_callers)
        pthread_cond_wait(&blas.vacancy, &blas.lock);
    if (blas.callers++ == 0 && blas.get_threads) {
        blas.own_threads = blas.get_threads();
        blas.set_threads(1);
    }
    pthread_mutex_unlock(&blas.lock);
}

static void end_call(void)
{
    pthread_mutex_lock(&blas.lock);
    if (--blas.callers == 0 && blas.get_threads)
        blas.set_threads(blas.own_threads);
    pthread_cond_signal(&blas.vacancy);
    pthread_mutex_unlock(&blas.lock);
    wh_allow_forks();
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
    begin_call();
    if (dtype == WH_FLOAT32)
        ((GEMM(float))gemm)(ROW_MAJOR, ta, tb, m, n, k, 1, a.data, a.step, b.data, b.step, 0, c,
                            c_step);
    else if (dtype == WH_FLOAT64)
        ((GEMM(double))gemm)(ROW_MAJOR, ta, tb, m, n, k, 1, a.data, a.step, b.data, b.step, 0, c,
                             c_step);
    else
        ((GEMM(const void *))gemm)(ROW_MAJOR, ta, tb, m, n, k, one, a.data, a.step, b.data, b.step,
                                   zero, c, c_step);
    end_call();
}
