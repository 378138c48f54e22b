/* The search for a library of CUDA's toolkit. It looks in $CUDA_HOME, the suggested folders,
 * $CONDA_PREFIX, the loader's path and /usr/local/cuda, in that order, and in each for every major
 * version that the driver can run, newest first. */
#ifndef WH_ACCEL_CUDA_TOOLKIT_H
#define WH_ACCEL_CUDA_TOOLKIT_H

#include "wherry/base.h"

#include <limits.h>

/* Versions are written as the driver writes them: 12080 is 12.8. */
#define WH_CUDA_VERSION(major, minor) (1000 * (major) + 10 * (minor))

enum { WH_OLDEST_CUDA = 12, WH_OLDEST_ARCHITECTURE = 70 };

#define WH_CUDA_REMEDY                                                                             \
    "pip install nvidia-cuda-nvrtc-cu12 nvidia-cublas-cu12 (the extra 'wherry[cuda]'), "           \
    "or set CUDA_HOME to CUDA's toolkit"

typedef struct {
    int architecture; /* ten times the compute capability */
    int driver;       /* the driver's version */
} wh_gpu;

typedef enum { WH_FIT_NONE, WH_FIT_POOR, WH_FIT_FAIR, WH_FIT_EXACT } wh_fit;

typedef struct wh_library {
    wh_gpu gpu;
    char path[PATH_MAX];
    int version;
    char refused[320]; /* " (path reason)" for the first candidate that was unfit, or "" */
} wh_library;

/* Binds an opened candidate, whose path is in `library`. With WH_FIT_NONE it sets `fault`, a phrase
 * whose subject is the candidate. */
typedef wh_fit wh_library_judge(wh_library *library, void *handle, const char **fault);

/* Finds the first of the candidates for lib`name` that fit `library->gpu` best, and leaves it open
 * and judged last. A `dependency`, which may be NULL, is taken from the candidate's own folder. */
bool wh_find_library(wh_library *library, const char *name, const char *dependency,
                     wh_library_judge *judge);

/* Opens the file `name` in the folder of `path`, or returns NULL. */
void *wh_open_beside(const char *path, const char *name);

/* Adds a folder to the search, as Python does for NVIDIA's wheels. Call it before any search. */
void wh_suggest_cuda_folder(const char *folder);

#endif
