/* Locks that fork() waits for, so that a child never inherits one that is taken. */
#ifndef WH_BASE_LOCK_H
#define WH_BASE_LOCK_H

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

#endif
