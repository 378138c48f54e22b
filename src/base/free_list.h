/* Each thread keeps a few of the small blocks that it frees. An operation makes and drops more
 * records than malloc's own such lists hold. A block may go to any thread's list, and no list is
 * shared, so there is no lock for fork() to copy. */
#ifndef WH_BASE_FREE_LIST_H
#define WH_BASE_FREE_LIST_H

#include "base/util.h"

enum { WH_SPARE_CLASSES = 8, WH_SPARES_A_CLASS = 64 };

typedef struct wh_spare {
    struct wh_spare *next;
    int count; /* from here to the list's end */
} wh_spare;

/* The thread's list for each class of size; NULL until it keeps a block. */
extern WH_THREAD_LOCAL wh_spare **wh_spares;

/* Makes the lists, which are emptied when the thread exits. False if it cannot. */
bool wh_start_spares(void);

/* A block that was kept in this class, or NULL. */
static inline void *wh_take_spare(size_t size_class)
{
    wh_spare *block = wh_spares ? wh_spares[size_class] : NULL;
    if (block)
        wh_spares[size_class] = block->next;
    return block;
}

/* Keeps a block from malloc, unless there are enough. */
static inline bool wh_keep_spare(void *memory, size_t size_class)
{
    if (!wh_spares && !wh_start_spares())
        return false;
    wh_spare *next = wh_spares[size_class];
    int count = next ? next->count : 0;
    if (count == WH_SPARES_A_CLASS)
        return false;
    wh_spare *block = wh_spares[size_class] = memory;
    *block = (wh_spare){next, count + 1};
    return true;
}

#endif
