/* Locks that fork() waits for, so that a child never inherits one that is taken. */
#ifndef WH_BASE_LOCK_H
#define WH_BASE_LOCK_H

#include <stdint.h>

/* Guards a few steps on `object`. Objects share locks, so the holder takes no other, and neither
 * allocates nor releases anything. */
void wh_lock(const void *object);
void wh_unlock(const void *object);

/* Bracket a call into another library, whose own locks a child could inherit: fork() waits
 * meanwhile. Any number of threads may be between the two at once. */
void wh_delay_forks(void);
void wh_allow_forks(void);

/* dlopen between those two. Threads that the library starts as it loads have all signals
 * blocked. */
void *wh_open_library(const char *path, int flags);

/* Lets an interpreter release its lock around long work on data. Between the two calls, no tensor
 * struct, tape or program that another thread can see is changed. Pairs may nest. */
void wh_set_blocking_hooks(void *(*before)(void), void (*after)(void *token));
void *wh_begin_blocking(int64_t work);
void wh_end_blocking(void *token);

#endif
