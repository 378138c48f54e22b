/* A child of fork() computes, whatever the parent's other threads were doing. A child that hangs is
 * ended by an alarm. */
#include "../fingerprint.h"
#include "base/lock.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static wh_tensor *small, *large;
static uint64_t expected;
static atomic_bool stop, inside;

static uint64_t work(wh_tensor *a)
{
    wh_scope scope = wh_scope_begin();
    wh_tensor *y = wh_matmul(wh_add(a, transposed(a)),
                             wh_full(wh_scalar(1), WH_AUTO, 2, (int64_t[]){wh_size(a, 0), 16}));
    CHECK(wh_backward(y) == WH_OK);
    uint64_t hash = fingerprint(0, y);
    wh_scope_end(scope, NULL);
    return hash;
}

static bool child_computes(void)
{
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(inside || work(small) + work(large) != expected || failures);
    }
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static void linger(void)
{
    inside = true;
    nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
    inside = false;
}

static void *hold_lock(void *unused)
{
    wh_lock(small);
    linger();
    wh_unlock(small);
    return unused;
}

static void *stay_in_another_library(void *unused)
{
    wh_delay_forks();
    linger();
    wh_allow_forks();
    return unused;
}

static atomic_bool finished;

static void *run_and_stay(void *task)
{
    (*(void *(**)(void *))task)(NULL);
    finished = true;
    while (!stop)
        sched_yield();
    return NULL;
}

static void a_fork_waits_for(void *(*task)(void *))
{
    pthread_t thread;
    stop = finished = false;
    if (pthread_create(&thread, NULL, run_and_stay, (void *)&task) != 0)
        abort();
    while (!inside && !finished)
        sched_yield();
    CHECK(child_computes());
    stop = true;
    pthread_join(thread, NULL);
}

static void *keep_working(void *a)
{
    while (!stop)
        work(a);
    return NULL;
}

/* AddressSanitizer's own allocator is not safe in such a child. */
static void forks_come_in_the_midst_of_work(void)
{
#ifndef __SANITIZE_ADDRESS__
    pthread_t threads[2];
    stop = false;
    for (int i = 0; i < 2; i++)
        if (pthread_create(&threads[i], NULL, keep_working, i ? small : large) != 0)
            abort();
    for (int i = 0; i < 40 && !failures; i++)
        CHECK(child_computes());
    stop = true;
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
#else
    (void)keep_working;
#endif
}

/* Were it open to a worker, the signal would end the process. */
static void workers_leave_signals_to_the_program(void)
{
    sigset_t interrupt;
    int found = 0;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGTERM);
    CHECK(pthread_sigmask(SIG_BLOCK, &interrupt, NULL) == 0 && kill(getpid(), SIGTERM) == 0);
    work(large);
    CHECK(sigwait(&interrupt, &found) == 0 && found == SIGTERM);
    CHECK(pthread_sigmask(SIG_UNBLOCK, &interrupt, NULL) == 0);
}

int main(void)
{
    wh_scope scope = wh_scope_begin();
    CHECK(wh_set_num_threads(3) == WH_OK);
    small = trainable(scattered(4, 6));
    large = trainable(scattered(1000, 5000));
    expected = work(small) + work(large);
    workers_leave_signals_to_the_program();
    a_fork_waits_for(hold_lock);
    a_fork_waits_for(stay_in_another_library);
    forks_come_in_the_midst_of_work();
    wh_scope_end(scope, NULL);
    return failures != 0;
}
