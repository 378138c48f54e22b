#include "base/free_list.h"

#include "base/thread.h"

#include <stdlib.h>

WH_THREAD_LOCAL wh_spare **wh_spares;

static void free_spares(void *lists)
{
    for (size_t size_class = 0; size_class < WH_SPARE_CLASSES; size_class++)
        for (void *block = NULL; (block = wh_take_spare(size_class));)
            free(block);
    wh_spares = NULL;
    free(lists);
}

bool wh_start_spares(void)
{
    static wh_thread_key key = {.finish = free_spares};
    wh_spares = (wh_spare **)wh_thread_block(&key, WH_SPARE_CLASSES * sizeof(wh_spare *));
    return wh_spares != NULL;
}
