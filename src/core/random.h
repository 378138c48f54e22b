/* Counter-based random numbers: each draw of a tensor takes a key, and element i depends only
 * on the key and i, so neither threads nor devices change the result. */
#ifndef WH_CORE_RANDOM_H
#define WH_CORE_RANDOM_H

#include "core/threefry.h"

uint64_t wh_next_random_key(void);

#endif
