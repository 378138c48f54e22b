/* Whether a large block would fit in the memory that is left. One thread calls these at a time. */
#ifndef WH_BASE_ADMISSION_H
#define WH_BASE_ADMISSION_H

#include <stdbool.h>
#include <stddef.h>

/* The system is asked only when the blocks admitted since its last answer add up to a good part of
 * what it had then. */
bool wh_admit(size_t bytes);

/* The system does not count a page until it is written, so new blocks are followed until then. */
void wh_follow_block(void *base, size_t bytes);
void wh_forget_block(const void *base);

#endif
