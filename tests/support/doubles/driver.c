/* A double of CUDA's driver, with an sm_90 and an sm_80 device, or as many as DOUBLE_GPUS says.
 * DOUBLE_ARCHITECTURE replaces the first one's 90, and DOUBLE_DRIVER the version, 13000.
 *
 * A device address is no address of the host's. The block behind it starts as NaNs and ends at a
 * page that cannot be touched. Work is done at once, but counts as unfinished until a call waits
 * for it, which is what events and other streams see. A test can hold a wait open. */
#include "gpu.h"
#include "hold.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

WH_CUDA_FUNCTIONS(PROTOTYPE)

enum { CAPACITY = 64 << 20, ALIGNMENT = 256, MOST = 64 };
enum { NO_DEVICE = 100, INVALID_IMAGE = 200, NO_BINARY = 209, NOT_FOUND = 500, NO_RESOURCES = 701 };
enum { UNSUPPORTED_PTX_VERSION = 222 };

typedef struct block {
    struct block *next;
    wh_address address;
    char *mapping, *data;
    size_t size, mapped;
    bool busy; /* on another stream */
} block;

/* An event, or another stream: how much of the default stream's work comes before it. */
typedef struct {
    enum { DESTROYED, EVENT, STREAM } kind;
    const void *owner;
    long follows;
} marker;

typedef struct {
    int architecture;
    bool retained;
    long queued, finished; /* on the default stream */
    marker per_thread;
    size_t used;
    block *blocks;
} gpu;

/* It serves as the handle of its one kernel too. */
typedef struct {
    const gpu *owner;
    void *library;
    const kernel_entry *entry;
} module;

typedef struct {
    char function[MOST];
    long calls;
    int planned;
} record;

static gpu gpus[] = {{.architecture = 90}, {.architecture = 80}};
static int gpu_count;
static record records[MOST];
static _Thread_local gpu *contexts[MOST];
static _Thread_local int depth;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static void unlock(const int *unused)
{
    pthread_mutex_unlock(&lock);
}

#define LOCKED __attribute__((cleanup(unlock))) const int locked = pthread_mutex_lock(&lock)

void misuse(const char *function, const char *rule)
{
    fprintf(stderr, "misuse of %s: %s\n", function, rule);
    _exit(1);
}

__attribute__((destructor)) static void finish(void)
{
    REQUIRE(depth == 0, "each context that is pushed must be popped");
}

static record *record_of(const char *function)
{
    record *r = records;
    while (*r->function && strcmp(r->function, function) != 0)
        REQUIRE(++r != records + MOST, "the double has no room for another function");
    if (!*r->function)
        snprintf(r->function, sizeof r->function, "%s", function);
    return r;
}

int called(const char *function)
{
    LOCKED;
    record *r = record_of(function);
    int code = r->planned;
    r->calls++;
    r->planned = 0;
    return code;
}

long calls_of(const char *function)
{
    LOCKED;
    return record_of(function)->calls;
}

void fail_next(const char *function, int code)
{
    LOCKED;
    record_of(function)->planned = code;
}

void *current_context(void)
{
    return depth ? contexts[depth - 1] : NULL;
}

static gpu *current(const char *function)
{
    if (!depth)
        misuse(function, "a context must be current");
    return contexts[depth - 1];
}

int current_architecture(void)
{
    return current(__func__)->architecture;
}

static int setting(const char *name, int otherwise)
{
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

static gpu *numbered(int device)
{
    REQUIRE(device >= 0 && device < gpu_count, "the device must exist, after cuInit");
    return &gpus[device];
}

static block *block_at(const char *function, wh_address address, size_t bytes)
{
    for (block *b = current(function)->blocks; b; b = b->next)
        if (address - b->address <= b->size && bytes <= b->size - (address - b->address))
            return b;
    misuse(function, "the bytes must lie in one block of the current context");
}

/* Each use of memory counts as work on the default stream. */
void *resolve(const char *function, wh_address address, size_t bytes)
{
    LOCKED;
    const block *b = block_at(function, address, bytes);
    if (b->busy)
        misuse(function, "another stream must have finished with the block");
    current(function)->queued++;
    return b->data + (address - b->address);
}

void use_on_another_stream(wh_address address)
{
    LOCKED;
    block_at(__func__, address, 0)->busy = true;
}

static void finish_queue(const char *function)
{
    LOCKED;
    current(function)->finished = current(function)->queued;
}

int cuInit(unsigned flags)
{
    REQUIRE(flags == 0, "the flags must be 0");
    gpu_count = setting("DOUBLE_GPUS", 2);
    gpus[0].architecture = setting("DOUBLE_ARCHITECTURE", 90);
    int code = called(__func__);
    return gpu_count ? code : NO_DEVICE;
}

int cuDriverGetVersion(int *version)
{
    *version = setting("DOUBLE_DRIVER", 13000);
    return 0;
}

int cuGetErrorString(int code, const char **text)
{
    *text = code == WH_CUDA_ERROR_OUT_OF_MEMORY ? "out of memory"
            : code == NO_DEVICE                 ? "the double has no GPU"
            : code == NO_RESOURCES              ? "the double lacks resources"
                                                : NULL;
    return !*text;
}

int cuDeviceGetCount(int *count)
{
    REQUIRE(gpu_count, "cuInit must have succeeded");
    *count = gpu_count;
    return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = (int)(numbered(ordinal) - gpus);
    return 0;
}

int cuDeviceGetName(char *name, int size, int device)
{
    snprintf(name, (size_t)size, "Double %d", numbered(device)->architecture);
    return 0;
}

int cuDeviceGetAttribute(int *value, int what, int device)
{
    bool major = what == WH_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
    REQUIRE(major || what == WH_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            "the double lacks this attribute");
    *value = major ? numbered(device)->architecture / 10 : numbered(device)->architecture % 10;
    return 0;
}

/* As on a real card, not all of it can be had. */
int cuDeviceTotalMem_v2(size_t *bytes, int device)
{
    numbered(device);
    *bytes = 2 * (size_t)CAPACITY;
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    LOCKED;
    numbered(device)->retained = true;
    *context = numbered(device);
    return 0;
}

int cuCtxPushCurrent_v2(void *context)
{
    LOCKED;
    REQUIRE((context == &gpus[0] || context == &gpus[1]) && ((gpu *)context)->retained,
            "the context must have been retained");
    REQUIRE(depth < MOST, "each context that is pushed must be popped");
    contexts[depth++] = context;
    return 0;
}

int cuCtxPopCurrent_v2(void **context)
{
    gpu *popped = current(__func__);
    depth--;
    if (context)
        *context = popped;
    return 0;
}

int cuStreamSynchronize(void *stream)
{
    REQUIRE(!stream, "the double runs only the default stream");
    stay_if_held(__func__, false);
    finish_queue(__func__);
    return called(__func__);
}

int cuCtxSynchronize(void)
{
    stay_if_held(__func__, false);
    LOCKED;
    int code = called(__func__);
    for (block *b = current(__func__)->blocks; b && !code; b = b->next)
        b->busy = false;
    finish_queue(__func__);
    return code;
}

/* Markers are never freed, so that the use of a destroyed one is seen. */
static marker *new_marker(int kind)
{
    marker *m = malloc(sizeof *m);
    REQUIRE(m, "the host is out of memory");
    *m = (marker){kind, current(__func__), 0};
    return m;
}

static marker *marker_of(const char *function, void *handle, int kind)
{
    marker *m = handle;
    if (kind == STREAM && handle == (void *)2)
        return &current(function)->per_thread;
    if ((size_t)handle <= 2 || (int)m->kind != kind || m->owner != current(function))
        misuse(function, "the handle must be a live one of the current context");
    return m;
}

void *new_stream(void)
{
    return new_marker(STREAM);
}

long lag_of(void *stream)
{
    LOCKED;
    return current(__func__)->queued - marker_of(__func__, stream, STREAM)->follows;
}

int cuEventCreate(void **event, unsigned flags)
{
    REQUIRE(flags == WH_CU_EVENT_DISABLE_TIMING, "the double has no clock");
    int code = called(__func__);
    *event = code ? NULL : new_marker(EVENT);
    return code;
}

int cuEventRecord(void *event, void *stream)
{
    LOCKED;
    REQUIRE(!stream, "the double runs only the default stream");
    marker_of(__func__, event, EVENT)->follows = current(__func__)->queued;
    return called(__func__);
}

int cuEventQuery(void *event)
{
    LOCKED;
    bool done = marker_of(__func__, event, EVENT)->follows <= current(__func__)->finished;
    return done ? 0 : WH_CUDA_ERROR_NOT_READY;
}

int cuEventDestroy_v2(void *event)
{
    marker_of(__func__, event, EVENT)->kind = DESTROYED;
    return called(__func__);
}

int cuStreamWaitEvent(void *stream, void *event, unsigned flags)
{
    LOCKED;
    REQUIRE(flags == 0, "the double captures no graphs");
    marker_of(__func__, stream, STREAM)->follows = marker_of(__func__, event, EVENT)->follows;
    return called(__func__);
}

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

int cuMemAlloc_v2(wh_address *address, size_t bytes)
{
    static wh_address next = 0x7abcULL << 48;
    LOCKED;
    gpu *g = current(__func__);
    REQUIRE(bytes > 0, "a block cannot be empty");
    if (called(__func__) || bytes > CAPACITY - g->used)
        return WH_CUDA_ERROR_OUT_OF_MEMORY;
    size_t page = (size_t)getpagesize();
    size_t open = round_up(bytes, page);
    char *mapping = mmap(NULL, open + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    block *b = malloc(sizeof *b);
    REQUIRE(b && mapping != MAP_FAILED && !mprotect(mapping + page, open, PROT_READ | PROT_WRITE),
            "the host is out of memory");
    memset(mapping + page, 0xff, open);
    char *data = mapping + page + open - round_up(bytes, ALIGNMENT);
    *b = (block){g->blocks, next, mapping, data, bytes, open + 2 * page, false};
    *address = next;
    next += 2 * (wh_address)CAPACITY;
    g->blocks = b;
    g->used += bytes;
    return 0;
}

int cuMemFree_v2(wh_address address)
{
    stay_if_held(__func__, false);
    LOCKED;
    gpu *g = current(__func__);
    block **link = &g->blocks;
    while (*link && (*link)->address != address)
        link = &(*link)->next;
    block *b = *link;
    REQUIRE(b, "the address must start a block of the current context");
    REQUIRE(!b->busy, "another stream must have finished with the block");
    *link = b->next;
    g->used -= b->size;
    munmap(b->mapping, b->mapped);
    free(b);
    return called(__func__);
}

static int copy(const char *function, char *to, const char *from, size_t bytes)
{
    if (to < from + bytes && from < to + bytes)
        misuse(function, "the two ranges must not overlap");
    stay_if_held(function, false);
    int code = called(function);
    if (code == 0)
        memcpy(to, from, bytes);
    stay_if_held(function, true);
    return code;
}

int cuMemcpyHtoD_v2(wh_address to, const void *from, size_t bytes)
{
    return copy(__func__, resolve(__func__, to, bytes), from, bytes);
}

int cuMemcpyDtoH_v2(void *to, wh_address from, size_t bytes)
{
    const char *data = resolve(__func__, from, bytes);
    finish_queue(__func__);
    return copy(__func__, to, data, bytes);
}

int cuMemcpyDtoDAsync_v2(wh_address to, wh_address from, size_t bytes, void *stream)
{
    REQUIRE(!stream, "the double has only the default stream");
    return copy(__func__, resolve(__func__, to, bytes), resolve(__func__, from, bytes), bytes);
}

int cuModuleLoadData(void **handle, const void *image)
{
    const gpu *g = current(__func__);
    const image_header *header = image;
    stay_if_held(__func__, false);
    int code = called(__func__);
    if (code || strcmp(header->magic, IMAGE_MAGIC) != 0)
        return code ? code : INVALID_IMAGE;
    if (header->architecture > g->architecture ||
        (!header->ptx_version && header->architecture / 10 != g->architecture / 10))
        return NO_BINARY;
    if (header->ptx_version > setting("DOUBLE_DRIVER", 13000))
        return UNSUPPORTED_PTX_VERSION;
    /* The file stays open, since the loader knows a library by its path. */
    int file = memfd_create("module", MFD_CLOEXEC);
    REQUIRE(write(file, header + 1, header->size) == (ssize_t)header->size, "the image is cut");
    char path[MOST];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    module *m = *handle = malloc(sizeof *m);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    REQUIRE(m && library, dlerror());
    *m = (module){g, library, dlsym(library, "entry")};
    return 0;
}

int cuModuleGetFunction(void **function, void *handle, const char *name)
{
    const module *m = *function = handle;
    REQUIRE(m->owner == current(__func__), "the module must be the current context's");
    return dlsym(m->library, name) ? 0 : NOT_FOUND;
}

int cuLaunchKernel(void *function, unsigned groups, unsigned groups_y, unsigned groups_z,
                   unsigned threads, unsigned threads_y, unsigned threads_z, unsigned shared,
                   void *stream, void **given, void **extra)
{
    LOCKED; /* there is one set of fibers */
    const module *m = function;
    REQUIRE(m->owner == current(__func__), "the kernel must be the current context's");
    REQUIRE(groups > 0 && groups <= INT_MAX, "a grid has 1 to 2^31 - 1 groups");
    REQUIRE(groups_y == 1 && groups_z == 1 && threads_y == 1 && threads_z == 1 && !shared &&
                !stream && !extra,
            "the double has only plain launches along one axis");
    void *parameters[MOST];
    void *pointers[MOST];
    for (int i = 0; i < m->entry->parameters; i++) {
        parameters[i] = given[i];
        if (m->entry->pointers >> i & 1) {
            wh_address address = 0;
            memcpy(&address, given[i], sizeof address);
            pointers[i] = address ? resolve(__func__, address, 0) : NULL;
            parameters[i] = &pointers[i];
        }
    }
    int code = called(__func__);
    if (code == 0)
        run_groups(m->entry, parameters, groups, threads);
    return code;
}

/* A function that the library comes to use, and the double lacks, is an error of the linker's. */
#define ADDRESS(result, name, parameters) (void (*)(void)) name,
void (*const every_function[])(void) = {WH_CUDA_FUNCTIONS(ADDRESS)};
