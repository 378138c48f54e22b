/* A stand-in for an OpenBLAS that another library shares. It computes nothing, and notes how it is
 * called. */
#include <stdatomic.h>
#include <time.h>

atomic_int threads = 5, callers, most_callers, most_threads;

const char *openblas_get_config(void)
{
    return "OpenBLAS stand-in MAX_THREADS=3";
}

int openblas_get_parallel(void)
{
    return 1;
}

int openblas_get_num_threads(void)
{
    return threads;
}

void openblas_set_num_threads(int count)
{
    threads = count;
}

static void raise_to(atomic_int *most, int count)
{
    for (int seen = *most; seen < count && !atomic_compare_exchange_weak(most, &seen, count);) {
    }
}

void cblas_sgemm(void)
{
    raise_to(&most_callers, ++callers);
    raise_to(&most_threads, threads);
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    callers--;
}

void cblas_dgemm(void) __attribute__((alias("cblas_sgemm")));
void cblas_cgemm(void) __attribute__((alias("cblas_sgemm")));
void cblas_zgemm(void) __attribute__((alias("cblas_sgemm")));
