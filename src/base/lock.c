#include "base/lock.h"

#include "base/util.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum { LOCK_BITS = 6, LOCKS = 1 << LOCK_BITS, PAUSE_NS = 100000, MOST_PAUSES = 50000 };

static struct {
    _Alignas(64) atomic_bool taken;
} locks[LOCKS];

static atomic_int foreign_calls, forks;

static void *(*before_blocking)(void);
static void (*after_blocking)(void *token);
static WH_THREAD_LOCAL bool blocking;

static atomic_bool *lock_of(const void *object)
{
    return &locks[(uint64_t)(uintptr_t)object * 0x9e3779b97f4a7c15U >> (64 - LOCK_BITS)].taken;
}

static void take(atomic_bool *taken)
{
    while (atomic_exchange_explicit(taken, true, memory_order_acquire))
        sched_yield();
}

void wh_lock(const void *object)
{
    take(lock_of(object));
}

void wh_unlock(const void *object)
{
    atomic_store_explicit(lock_of(object), false, memory_order_release);
}

static void pause_briefly(void)
{
    nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
}

void wh_delay_forks(void)
{
    for (foreign_calls++; forks; foreign_calls++) {
        foreign_calls--;
        while (forks)
            pause_briefly();
    }
}

void wh_allow_forks(void)
{
    foreign_calls--;
}

void *wh_open_library(const char *path, int flags)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    wh_delay_forks();
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    void *library = dlopen(path, flags);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    wh_allow_forks();
    return library;
}

void wh_set_blocking_hooks(void *(*before)(void), void (*after)(void *token))
{
    before_blocking = before;
    after_blocking = after;
}

void *wh_begin_blocking(int64_t work)
{
    enum { BLOCKING_WORK = 1 << 16 };
    if (!before_blocking || work < BLOCKING_WORK || blocking)
        return NULL;
    void *token = before_blocking();
    blocking = token != NULL;
    return token;
}

void wh_end_blocking(void *token)
{
    if (!token)
        return;
    blocking = false;
    after_blocking(token);
}

/* The wait for other libraries ends after some seconds: before glibc 2.36, one that calls
 * pthread_atfork as it loads is itself waiting for this fork. */
static void before_fork(void)
{
    forks++;
    for (int pauses = 0; foreign_calls && pauses < MOST_PAUSES; pauses++)
        pause_briefly();
    for (int i = 0; i < LOCKS; i++)
        take(&locks[i].taken);
}

static void in_parent(void)
{
    for (int i = 0; i < LOCKS; i++)
        locks[i].taken = false;
    forks--;
}

static void in_child(void)
{
    in_parent();
    foreign_calls = forks = 0;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}
