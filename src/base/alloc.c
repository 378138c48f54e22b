/* Small blocks come from malloc, through the thread's free lists. Large ones are mapped, and cached
 * when freed. The cache is trimmed so that the process never holds much more than its peak. Under
 * AddressSanitizer every block comes from malloc, so that it is checked. */
#include "base/alloc.h"

#include "base/admission.h"
#include "base/error.h"
#include "base/free_list.h"
#include "base/system_limits.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__SANITIZE_ADDRESS__)
#define UNDER_ASAN 1
#elif defined(__has_feature)
#define UNDER_ASAN __has_feature(address_sanitizer)
#else
#define UNDER_ASAN 0
#endif

enum {
    LINE = 64,
    ALIGNED_FROM = WH_FREE_LISTS * LINE,
    UNCLASSED = WH_FREE_LISTS,
    COUNTED = UNCLASSED + 1,
    LARGE = 32 << 10,
    HUGE_PAGE = 2 << 20,
    SLACK = 16 << 20,
    MOST_MAPPINGS = 8192,
    SLOTS = 256
};

/* Lies just below the address that the caller gets. */
typedef struct {
    void *base;
    size_t mapped; /* its bytes; or, if from malloc, its size class, UNCLASSED or COUNTED */
} header;

static struct {
    pthread_mutex_t lock;
    header idle[SLOTS]; /* oldest first */
    int count;
    size_t idle_bytes, live_bytes, high_water, peak, physical, usable;
    bool cannot_move; /* the system has refused to move a page */
} cache = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* A request below `ceiling` takes the fast path. Fault injection lowers it to 0, and so costs
 * nothing while it is off. */
static atomic_size_t ceiling;

static struct {
    _Atomic int64_t requests, bytes, blocks, first_refused, refusals;
} injection;

static void lock(void)
{
    pthread_mutex_lock(&cache.lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&cache.lock);
}

__attribute__((constructor)) static void start(void)
{
    long pages = sysconf(_SC_PHYS_PAGES);
    cache.physical = pages > 0 ? (size_t)pages * (size_t)sysconf(_SC_PAGESIZE) : SIZE_MAX / 4;
    cache.usable = (size_t)wh_min64((int64_t)cache.physical, wh_cgroup_memory_limit());
    ceiling = cache.physical;
    pthread_atfork(lock, unlock, unlock);
}

static header take_idle(int slot)
{
    header block = cache.idle[slot];
    cache.count--;
    memmove(&cache.idle[slot], &cache.idle[slot + 1], (size_t)(cache.count - slot) * sizeof block);
    cache.idle_bytes -= block.mapped;
    return block;
}

static void trim_to(size_t bytes, int count)
{
    while (cache.idle_bytes > bytes || cache.count > count) {
        header block = take_idle(0);
        munmap(block.base, block.mapped);
    }
}

static void *map_pages(size_t bytes)
{
    size_t extra = bytes >= HUGE_PAGE ? HUGE_PAGE : 0;
    char *raw =
        mmap(NULL, bytes + extra, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (raw == MAP_FAILED)
        return NULL;
    if (!extra)
        return raw;
    size_t skip = -(uintptr_t)raw % HUGE_PAGE;
    if (skip)
        munmap(raw, skip);
    munmap(raw + skip + bytes, extra - skip);
#ifdef MADV_HUGEPAGE
    madvise(raw + skip, bytes, MADV_HUGEPAGE);
#endif
    return raw + skip;
}

/* Eight sizes to each doubling, or whole huge pages, so that similar requests share blocks. */
static size_t round_size(size_t bytes)
{
    size_t step = (size_t)1 << (wh_bits_below(wh_max64((int64_t)bytes, LARGE)) - 4);
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    step = step < page ? page : step > HUGE_PAGE ? HUGE_PAGE : step;
    return (bytes + step - 1) / step * step;
}

/* Moves the last huge page of an idle block to `to`. On failure, `to` may be left unmapped. */
static bool move_page(header *donor, char *to)
{
#ifdef MREMAP_FIXED
    char *from = (char *)donor->base + donor->mapped - HUGE_PAGE;
    if (mremap(from, HUGE_PAGE, HUGE_PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, to) == MAP_FAILED)
        return false;
    donor->mapped -= HUGE_PAGE;
    cache.idle_bytes -= HUGE_PAGE;
    return true;
#else
    return false;
#endif
}

/* Maps `bytes`, reusing the huge pages that idle blocks hold beyond `kept` bytes: moving a page
 * costs far less than clearing one. Each moved page becomes a mapping of its own, and a process may
 * have only so many. */
static void *map_recycling(size_t bytes, size_t kept)
{
    char *pages = map_pages(bytes);
    size_t filled = 0;
    bool few = !cache.cannot_move && cache.high_water / HUGE_PAGE < MOST_MAPPINGS;
    for (int slot = cache.count - 1; pages && few && slot >= 0; slot--) {
        header *donor = &cache.idle[slot];
        for (; donor->mapped && donor->mapped % HUGE_PAGE == 0 && cache.idle_bytes > kept &&
               filled + HUGE_PAGE <= bytes;
             filled += HUGE_PAGE)
            if (!move_page(donor, pages + filled)) {
                cache.cannot_move = true;
                munmap(pages, filled);
                munmap(pages + filled + HUGE_PAGE, bytes - filled - HUGE_PAGE);
                return NULL;
            }
        if (!donor->mapped)
            take_idle(slot);
    }
    return pages;
}

/* The system counts idle blocks as used, so they are unmapped before a request is refused. */
static bool make_room(size_t bytes)
{
    if (wh_admit(bytes))
        return true;
    trim_to(0, 0);
    return wh_admit(bytes);
}

static header take_large(size_t bytes)
{
    header block = {NULL, round_size(bytes)};
    lock();
    int best = -1;
    for (int slot = cache.count - 1; slot >= 0; slot--) {
        size_t size = cache.idle[slot].mapped;
        bool fits = size >= block.mapped && size <= block.mapped + block.mapped / 4;
        if (fits && (best < 0 || size < cache.idle[best].mapped))
            best = slot;
        if (size == block.mapped)
            break;
    }
    if (best >= 0) {
        block = take_idle(best);
    } else if (make_room(block.mapped)) {
        size_t live = cache.live_bytes + block.mapped;
        size_t most = live > cache.high_water ? live : cache.high_water;
        size_t slack = most / HUGE_PAGE < MOST_MAPPINGS ? SLACK : most / 4;
        block.base = map_recycling(block.mapped, most - live);
        trim_to(most + slack - live, SLOTS);
        if (!block.base) {
            trim_to(0, 0);
            block.base = map_pages(block.mapped);
        }
        wh_follow_block(block.base, block.mapped);
    }
    if (block.base) {
        cache.live_bytes += block.mapped;
        cache.high_water =
            cache.live_bytes > cache.high_water ? cache.live_bytes : cache.high_water;
        cache.peak = cache.live_bytes > cache.peak ? cache.live_bytes : cache.peak;
    }
    unlock();
    return block;
}

static __attribute__((noinline)) void cache_large(header block)
{
    lock();
    cache.live_bytes -= block.mapped;
    if (block.mapped >= HUGE_PAGE)
        wh_forget_block(block.base);
    trim_to(SIZE_MAX, SLOTS - 1);
    cache.idle[cache.count++] = block;
    cache.idle_bytes += block.mapped;
    trim_to(cache.usable / 8, SLOTS);
    unlock();
}

static void *aligned_in(header block)
{
    if (!block.base)
        return NULL;
    char *memory = (char *)block.base + (LINE - (uintptr_t)block.base % LINE);
    ((header *)memory)[-1] = block;
    return memory;
}

static __attribute__((noinline)) void *allocate_aligned(size_t bytes)
{
    return aligned_in(bytes >= LARGE ? take_large(bytes + LINE)
                                     : (header){malloc(bytes + LINE), UNCLASSED});
}

static bool has_room(size_t bytes)
{
    if (bytes < LARGE)
        return true;
    lock();
    bool fits = make_room(bytes);
    unlock();
    return fits;
}

static void *allocate_for_asan(size_t bytes)
{
    void *memory = has_room(bytes) ? malloc(bytes ? bytes : 1) : NULL;
    injection.blocks += memory != NULL;
    return memory;
}

static __attribute__((noinline)) void *allocate_counted(size_t bytes)
{
    int64_t past = injection.requests++ - injection.first_refused;
    if (bytes >= cache.physical || (past >= 0 && past < injection.refusals))
        return NULL;
    injection.bytes += (int64_t)bytes;
    if (UNDER_ASAN)
        return allocate_for_asan(bytes);
    void *memory = aligned_in((header){malloc(bytes + LINE), COUNTED});
    injection.blocks += memory != NULL;
    return memory;
}

static void *allocate(size_t bytes)
{
    if (bytes >= atomic_load_explicit(&ceiling, memory_order_relaxed))
        return allocate_counted(bytes);
    if (UNDER_ASAN)
        return allocate_for_asan(bytes);
    if (bytes >= ALIGNED_FROM)
        return allocate_aligned(bytes);
    size_t size_class = bytes / LINE;
    header *block = wh_free_list_pop(size_class);
    if (!block && !(block = malloc(sizeof(header) + (size_class + 1) * LINE)))
        return NULL;
    *block = (header){block, size_class};
    return block + 1;
}

void *wh_alloc(int64_t count, size_t size)
{
    size_t bytes = 0;
    bool possible = count >= 0 && !__builtin_mul_overflow((uint64_t)count, size, &bytes);
    void *memory = possible ? allocate(bytes) : NULL;
    if (!memory)
        wh_set_error(WH_ERR_MEMORY, "cannot allocate %.4g bytes", (double)count * (double)size);
    return memory;
}

void *wh_alloc_zero(int64_t count, size_t size)
{
    void *memory = wh_alloc(count, size);
    return memory ? memset(memory, 0, (size_t)count * size) : NULL;
}

void wh_free(void *memory)
{
    if (!memory)
        return;
    if (UNDER_ASAN) {
        injection.blocks--;
        free(memory);
        return;
    }
    header block = ((header *)memory)[-1];
    if (block.mapped < UNCLASSED && wh_free_list_push(block.base, block.mapped))
        return;
    if (block.mapped == COUNTED)
        injection.blocks--;
    if (block.mapped > COUNTED)
        cache_large(block);
    else
        free(block.base);
}

wh_status wh_reserve(void *array_address, int64_t *capacity, int64_t needed, size_t size)
{
    if (needed <= *capacity)
        return WH_OK;
    int64_t grown = wh_max64(wh_max64(needed, 8), *capacity + *capacity / 2);
    void *old = NULL;
    void *array = wh_alloc(grown, size);
    if (!array)
        return WH_ERR_MEMORY;
    memcpy(&old, array_address, sizeof old);
    if (old)
        memcpy(array, old, (size_t)*capacity * size);
    wh_free(old);
    memcpy(array_address, &array, sizeof array);
    *capacity = grown;
    return WH_OK;
}

wh_status wh_need_room(size_t bytes)
{
    return has_room(bytes)
               ? WH_OK
               : wh_fail(WH_ERR_MEMORY, "not enough memory for a copy of %zu bytes", bytes);
}

char *wh_copy_text(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = wh_alloc((int64_t)size, 1);
    return copy ? memcpy(copy, text, size) : NULL;
}

size_t wh_physical_bytes(void)
{
    return cache.usable;
}

void wh_begin_fault_injection(int64_t granted, int64_t refused)
{
    injection.requests = injection.bytes = 0;
    injection.first_refused = granted;
    injection.refusals = refused;
    ceiling = 0;
}

wh_alloc_counts wh_end_fault_injection(void)
{
    ceiling = cache.physical;
    return (wh_alloc_counts){injection.requests, injection.bytes, injection.blocks};
}

size_t wh_take_peak_bytes(void)
{
    lock();
    size_t peak = cache.peak;
    cache.peak = cache.live_bytes;
    unlock();
    return peak;
}
