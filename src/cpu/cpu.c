#include "cpu/cpu.h"

#include "base/lock.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

const wh_device *wh_baseline_device(void);
const wh_device *wh_avx2_device(void);
const wh_device *wh_avx512_device(void);
const wh_device *wh_wide_device(void);

#define HAS(feature) __builtin_cpu_supports(#feature)
#define HAS_AVX2 (HAS(avx2) && HAS(fma) && HAS(bmi2))
#define HAS_AVX512 (HAS_AVX2 && HAS(avx512f) && HAS(avx512bw) && HAS(avx512dq) && HAS(avx512vl))

static const wh_device *chosen;
static char refused[32];

static void choose(void)
{
    const struct {
        const char *name;
        bool runs;
        const wh_device *(*open)(void);
    } best_first[] = {
#ifdef WH_HAS_AVX512
        {"avx512", HAS_AVX512, wh_avx512_device},
#endif
#ifdef WH_HAS_AVX2
        {"avx2", HAS_AVX2, wh_avx2_device},
#endif
        {"baseline", true, wh_baseline_device},
#ifdef WH_HAS_WIDE
        {"wide", HAS_AVX2, wh_wide_device}, /* for the tests, which ask for it by name */
#endif
    };
    const char *forced = getenv("WHERRY_ISA");
    for (int i = 0; i < WH_COUNT(best_first) && !chosen; i++)
        if (best_first[i].runs && (!forced || !*forced || strcmp(forced, best_first[i].name) == 0))
            chosen = best_first[i].open();
    if (!chosen)
        (void)snprintf(refused, sizeof refused, "%s", forced);
}

const wh_device *wh_cpu_device(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose);
    if (!chosen)
        wh_set_error(WH_ERR_VALUE,
                     "WHERRY_ISA is '%s', which cannot run here; unset it, or use baseline, or "
                     "avx2 or avx512 on a processor that has it",
                     refused);
    return chosen;
}

const char *wh_isa(void)
{
    const wh_device *cpu = wh_cpu_device();
    return cpu ? cpu->name : NULL;
}

/* Called only while the device is chosen, so by one thread. */
void *wh_vector_function(char abi, int lanes, int arity, const char *name)
{
    static void *library;
    if (!library)
        library = wh_open_library("libmvec.so.1", RTLD_LAZY | RTLD_LOCAL);
    char symbol[64];
    (void)snprintf(symbol, sizeof symbol, "_ZGV%cN%d%.*s_%s", abi, lanes, arity, "vv", name);
    return library ? dlsym(library, symbol) : NULL;
}
