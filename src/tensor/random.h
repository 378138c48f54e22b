/* Counter-based random numbers: each draw of a tensor takes a key, and element i depends only
 * on the key and i, so neither threads nor devices change the result. */
#ifndef WH_TENSOR_RANDOM_H
#define WH_TENSOR_RANDOM_H

#include "tensor/threefry.h"

uint64_t wh_next_random_key(void);

#endif
