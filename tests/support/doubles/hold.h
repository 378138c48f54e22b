/* Lets a test keep a thread inside a driver. A library includes this once. */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    char function[64];
    bool late;
    enum { FREE, PLANNED, HELD } state;
} hold = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

/* The next call of `function` stays until let_go: before its work, or after it if `late`. */
void hold_next(const char *function, bool late)
{
    pthread_mutex_lock(&hold.mutex);
    snprintf(hold.function, sizeof hold.function, "%s", function);
    hold.late = late;
    hold.state = PLANNED;
    pthread_mutex_unlock(&hold.mutex);
}

/* Returns once that call is there. */
void await_hold(void)
{
    pthread_mutex_lock(&hold.mutex);
    while (hold.state != HELD)
        pthread_cond_wait(&hold.changed, &hold.mutex);
    pthread_mutex_unlock(&hold.mutex);
}

void let_go(void)
{
    pthread_mutex_lock(&hold.mutex);
    hold.state = FREE;
    pthread_cond_broadcast(&hold.changed);
    pthread_mutex_unlock(&hold.mutex);
}

static void stay_if_held(const char *function, bool late)
{
    pthread_mutex_lock(&hold.mutex);
    if (hold.state == PLANNED && hold.late == late && strcmp(hold.function, function) == 0) {
        hold.state = HELD;
        pthread_cond_broadcast(&hold.changed);
        while (hold.state == HELD)
            pthread_cond_wait(&hold.changed, &hold.mutex);
    }
    pthread_mutex_unlock(&hold.mutex);
}
