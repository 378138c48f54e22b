#include "accel/drivers/cuda_toolkit.h"

#include "base/lock.h"
#include "base/util.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Names one after another, up to an empty one. */
static char suggested[4 * PATH_MAX];

void wh_suggest_cuda_folder(const char *folder)
{
    char *end = suggested;
    for (; *end; end += strlen(end) + 1)
        if (strcmp(end, folder) == 0)
            return;
    if (strlen(folder) + 2 <= (size_t)(suggested + sizeof suggested - end))
        memcpy(end, folder, strlen(folder) + 1);
}

void *wh_open_beside(const char *path, const char *name)
{
    char other[PATH_MAX];
    const char *slash = strrchr(path, '/');
    if (!slash || snprintf(other, PATH_MAX, "%.*s/%s", (int)(slash - path), path, name) >= PATH_MAX)
        return NULL;
    return wh_open_library(other, RTLD_NOW | RTLD_LOCAL);
}

static void close_library(void *handle)
{
    wh_delay_forks();
    if (handle)
        dlclose(handle);
    wh_allow_forks();
}

typedef struct {
    wh_library *library;
    const char *name, *dependency;
    wh_library_judge *judge;
    wh_fit best_fit;
    int best_major;
    char best_path[PATH_MAX];
} search;

/* The loader serves a dependency with the first library of that name in the process, which may be
 * another release's. */
static bool is_served_by_another(void *own, const char *name)
{
    void *first = own ? wh_open_library(name, RTLD_NOW | RTLD_NOLOAD) : NULL;
    close_library(first);
    return first && first != own;
}

/* A candidate that fits less than `enough` is closed again, lest it hide others of its name. */
static wh_fit try_file(const search *s, const char *path, int major, wh_fit enough)
{
    wh_library *library = s->library;
    char needed[64] = "";
    if (s->dependency)
        (void)snprintf(needed, sizeof needed, "lib%s.so.%d", s->dependency, major);
    void *dependency = *needed ? wh_open_beside(path, needed) : NULL;
    bool mixed = is_served_by_another(dependency, needed);
    void *handle = mixed ? NULL : wh_open_library(path, RTLD_NOW | RTLD_LOCAL);
    struct link_map *map = NULL;
    (void)snprintf(library->path, PATH_MAX, "%s",
                   handle && dlinfo(handle, RTLD_DI_LINKMAP, (void *)&map) == 0 ? map->l_name
                                                                                : path);
    const char *fault = mixed ? "clashes with a release that is already loaded" : "does not load";
    wh_fit fit = handle ? s->judge(library, handle, &fault) : WH_FIT_NONE;
    if (!fit && !*library->refused && (handle || (strchr(path, '/') && access(path, F_OK) == 0)))
        (void)snprintf(library->refused, sizeof library->refused, " (%.240s %s)", library->path,
                       fault);
    if (fit < enough) {
        close_library(handle);
        close_library(dependency);
    }
    return fit;
}

/* True if the search is over. With both parts of the folder empty, it is the loader's path. */
static bool try_folder(search *s, const char *root, const char *below)
{
    if (!root || (!*root && *below))
        return false;
    for (int major = s->library->gpu.driver / 1000; major >= WH_OLDEST_CUDA; major--) {
        char path[PATH_MAX];
        if (snprintf(path, PATH_MAX, "%s%slib%s.so.%d", root, below, s->name, major) >= PATH_MAX)
            continue;
        wh_fit fit = try_file(s, path, major, WH_FIT_EXACT);
        if (fit == WH_FIT_EXACT)
            return true;
        if (fit > s->best_fit) {
            s->best_fit = fit;
            s->best_major = major;
            memcpy(s->best_path, path, strlen(path) + 1);
        }
    }
    return false;
}

bool wh_find_library(wh_library *library, const char *name, const char *dependency,
                     wh_library_judge *judge)
{
    search s = {.library = library, .name = name, .dependency = dependency, .judge = judge};
    const char *home = secure_getenv("CUDA_HOME");
    *library->refused = '\0';
    if (try_folder(&s, home, "/lib64/") || try_folder(&s, home, "/lib/"))
        return true;
    for (const char *folder = suggested; *folder; folder += strlen(folder) + 1)
        if (try_folder(&s, folder, "/"))
            return true;
    return try_folder(&s, secure_getenv("CONDA_PREFIX"), "/lib/") || try_folder(&s, "", "") ||
           try_folder(&s, "/usr/local/cuda", "/lib64/") ||
           (s.best_fit && try_file(&s, s.best_path, s.best_major, WH_FIT_POOR));
}
