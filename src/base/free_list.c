#include "base/free_list.h"

#include "base/thread.h"

#include <stdlib.h>

WH_THREAD_LOCAL wh_free_block **wh_free_lists;

static void destroy_lists(void *lists)
{
    for (size_t size_class = 0; size_class < WH_FREE_LISTS; size_class++)
        for (void *block = NULL; (block = wh_free_list_pop(size_class));)
            free(block);
    wh_free_lists = NULL;
    free(lists);
}

bool wh_init_free_lists(void)
{
    static wh_thread_key key = {.finish = destroy_lists};
    wh_free_lists =
        (wh_free_block **)wh_thread_block(&key, WH_FREE_LISTS * sizeof(wh_free_block *));
    return wh_free_lists != NULL;
}
