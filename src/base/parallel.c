/* A pool whose workers spin briefly and then sleep. The caller works too, and never waits
 * for a worker that has not joined. Each thread starts on its own share of the chunks,
 * which keeps data in the same core's cache from one operation to the next, and then takes
 * from the others' shares. One loop runs at a time; a second caller works alone. */
#include "base/parallel.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/system_limits.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_THREADS = 256, SPIN_NS = 100000, CHUNKS_PER_THREAD = 16, OPEN = 1 << 16 };

typedef struct {
    _Alignas(64) _Atomic int64_t next;
    int64_t end;
} share;

static struct {
    _Alignas(64) atomic_uint generation;
    atomic_int callers_core;
    atomic_int members; /* OPEN while workers may join, plus how many have */
    wh_task *task;
    void *args;
    int64_t count, grain;
    int threads;

    _Alignas(64) atomic_flag busy;
    atomic_int asked, wanted, sleepers; /* threads requested; allowed to run; asleep */
    int workers;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    share shares[MAX_THREADS];
} pool = {
    .busy = ATOMIC_FLAG_INIT, .lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void work(int self)
{
    for (int i = 0; i < pool.threads; i++) {
        share *s = &pool.shares[(self + i) % pool.threads];
        while (atomic_load_explicit(&s->next, memory_order_relaxed) < s->end) {
            int64_t chunk = atomic_fetch_add_explicit(&s->next, 1, memory_order_relaxed);
            if (chunk < s->end)
                pool.task(pool.args, chunk * pool.grain,
                          wh_min64((chunk + 1) * pool.grain, pool.count));
        }
    }
}

static void await_loop(int self, unsigned seen)
{
    int64_t deadline = wh_now_ns() + SPIN_NS;
    while (self < pool.wanted && wh_now_ns() < deadline)
        for (int i = 0; i < 32; i++) {
            if (pool.generation != seen)
                return;
            relax();
        }
    pthread_mutex_lock(&pool.lock);
    pool.sleepers++;
    while (pool.generation == seen)
        pthread_cond_wait(&pool.wake, &pool.lock);
    pool.sleepers--;
    pthread_mutex_unlock(&pool.lock);
}

/* Linux often wakes a worker on its caller's core, where the two would take turns while another
 * core idles. Ruling that core out for a moment moves the worker, and pins nothing. */
static void leave_callers_core(void)
{
#ifdef CPU_COUNT
    int core = pool.callers_core;
    cpu_set_t allowed;
    if (core < 0 || sched_getcpu() != core || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    cpu_set_t others = allowed;
    CPU_CLR(core, &others);
    if (CPU_COUNT(&others) >= pool.wanted - 1 && sched_setaffinity(0, sizeof others, &others) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
#endif
}

static void *worker(void *own_share)
{
    int self = (int)((share *)own_share - pool.shares);
    for (;;) {
        unsigned seen = pool.generation;
        leave_callers_core();
        int members = pool.members;
        while ((members & OPEN) &&
               !atomic_compare_exchange_weak(&pool.members, &members, members + 1)) {
        }
        if (members & OPEN) {
            if (self < pool.threads)
                work(self);
            pool.members--;
        }
        await_loop(self, seen);
    }
    return NULL;
}

/* A child of fork() has none of the workers. */
static void forget_workers(void)
{
    pool.workers = 0;
    pool.sleepers = 0;
    pool.members = 0;
    atomic_flag_clear(&pool.busy);
    pthread_mutex_init(&pool.lock, NULL);
    pthread_cond_init(&pool.wake, NULL);
}

/* Workers block every signal, so that Ctrl-C reaches the program's own threads. If the
 * system refuses a thread, the others take its share. */
static void start_workers(int count)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    while (pool.workers < count &&
           pthread_create(&thread, NULL, worker, &pool.shares[pool.workers + 1]) == 0) {
        pthread_detach(thread);
        pool.workers++;
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

static int64_t threads_from(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : 0;
}

/* The most cores in any caller's affinity mask so far, since one caller may be pinned to a single
 * core. A cgroup's quota caps it. */
static int usable_cores(void)
{
    static atomic_int most;
    int64_t count = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        count = CPU_COUNT(&allowed);
#endif
    most = (int)wh_max64(most, wh_min64(wh_max64(count, 1), MAX_THREADS));
    return (int)wh_min64(most, wh_cgroup_cores());
}

/* Threads beyond the cores would only take turns, and each would hold up the others. */
static void use_threads(int count)
{
    const char *unbounded = getenv("WHERRY_OVERSUBSCRIBE");
    int cores = usable_cores();
    pool.asked = count;
    pool.wanted = count < cores || (unbounded && strcmp(unbounded, "1") == 0) ? count : cores;
}

__attribute__((constructor)) static void configure(void)
{
    int64_t count = threads_from("WHERRY_NUM_THREADS");
    if (count <= 0)
        count = threads_from("OMP_NUM_THREADS");
    use_threads(count > 0 ? (int)wh_min64(count, MAX_THREADS) : usable_cores());
    pthread_atfork(NULL, NULL, forget_workers);
}

wh_status wh_set_num_threads(int64_t count)
{
    if (count < 1 || count > MAX_THREADS)
        return wh_fail(WH_ERR_VALUE, "set_num_threads: count must be from 1 to %d, not %" PRId64,
                       MAX_THREADS, count);
    use_threads((int)count);
    return WH_OK;
}

int wh_get_num_threads(void)
{
    return pool.asked;
}

int wh_running_threads(void)
{
    return pool.wanted;
}

void wh_parallel_for(int64_t count, int64_t grain, wh_task *task, void *args)
{
    int threads = pool.wanted;
    if (count <= grain || threads == 1 || atomic_flag_test_and_set(&pool.busy)) {
        if (count > 0)
            task(args, 0, count);
        return;
    }
    grain *= wh_ceil_div(count / grain, (int64_t)threads * CHUNKS_PER_THREAD);
    int64_t chunks = wh_ceil_div(count, grain);
    threads = (int)wh_min64(threads, chunks);
    if (pool.workers < threads - 1)
        start_workers(threads - 1);

#ifdef CPU_COUNT
    atomic_store_explicit(&pool.callers_core, sched_getcpu(), memory_order_relaxed);
#endif
    pool.task = task;
    pool.args = args;
    pool.count = count;
    pool.grain = grain;
    pool.threads = threads;
    for (int t = 0; t < threads; t++) {
        atomic_store_explicit(&pool.shares[t].next, chunks * t / threads, memory_order_relaxed);
        pool.shares[t].end = chunks * (t + 1) / threads;
    }
    pool.members = OPEN;
    pool.generation++;
    if (pool.sleepers) {
        pthread_mutex_lock(&pool.lock);
        pthread_cond_broadcast(&pool.wake);
        pthread_mutex_unlock(&pool.lock);
    }

    work(0);
    pool.members -= OPEN;
    for (int spins = 0; pool.members; spins += spins < 4096)
        if (spins < 4096)
            relax();
        else
            sched_yield();
    atomic_flag_clear(&pool.busy);
}
