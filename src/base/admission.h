/* Checks that a large block fits in the free memory, before it is mapped. Not thread-safe. */
#ifndef WH_BASE_ADMISSION_H
#define WH_BASE_ADMISSION_H

#include <stdbool.h>
#include <stddef.h>

/* Whether `bytes` more would fit. The system is asked again only once the blocks admitted since its
 * last answer use up an eighth of what it had left. */
bool wh_admit(size_t bytes);

/* The system counts a page as used only once it is written, so new blocks are tracked until
 * then. */
void wh_follow_block(void *base, size_t bytes);
void wh_forget_block(const void *base);

#endif
