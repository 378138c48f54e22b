/* The generator's state: the seed, and the number of draws since it was set. */
#ifndef WH_TENSOR_RANDOM_STATE_H
#define WH_TENSOR_RANDOM_STATE_H

#include <stdint.h>

void wh_get_random_state(uint64_t *seed, uint64_t *count);
void wh_set_random_state(uint64_t seed, uint64_t count);

#endif
