#ifndef WH_CPU_GENERATE_H
#define WH_CPU_GENERATE_H

#include "cpu/kernels/kernels.h"

/* The random words of dropout's mask for 512 elements, from `first`, a multiple of 512. */
void K(mask_words)(uint64_t key, int64_t first, uint32_t *words);

#endif
