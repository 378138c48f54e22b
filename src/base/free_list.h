/* Per-thread free lists of small blocks. An operation allocates and frees more records than
 * malloc's own thread cache holds. A block may go to any thread's list, and no list is shared, so
 * there is no lock for fork() to copy. */
#ifndef WH_BASE_FREE_LIST_H
#define WH_BASE_FREE_LIST_H

#include "base/util.h"

enum { WH_FREE_LISTS = 8, WH_FREE_LIST_LENGTH = 64 };

typedef struct wh_free_block {
    struct wh_free_block *next;
    int count; /* from here to the list's end */
} wh_free_block;

/* The thread's list for each size class; NULL until it first frees a block. */
extern WH_THREAD_LOCAL wh_free_block **wh_free_lists;

/* Makes the lists, which are emptied when the thread exits. False if it cannot. */
bool wh_init_free_lists(void);

/* NULL if the list is empty. */
static inline void *wh_free_list_pop(size_t size_class)
{
    wh_free_block *block = wh_free_lists ? wh_free_lists[size_class] : NULL;
    if (block)
        wh_free_lists[size_class] = block->next;
    return block;
}

/* Takes a block from malloc. False if the list is full. */
static inline bool wh_free_list_push(void *memory, size_t size_class)
{
    if (!wh_free_lists && !wh_init_free_lists())
        return false;
    wh_free_block *next = wh_free_lists[size_class];
    int count = next ? next->count : 0;
    if (count == WH_FREE_LIST_LENGTH)
        return false;
    wh_free_block *block = wh_free_lists[size_class] = memory;
    *block = (wh_free_block){next, count + 1};
    return true;
}

#endif
