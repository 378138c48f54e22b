/* The CPU as a device. */
#ifndef WH_CPU_CPU_H
#define WH_CPU_CPU_H

#include "tensor/device.h"

/* The kernels of the best instruction set here, or of the one in WHERRY_ISA; NULL if that
 * cannot run. */
const wh_device *wh_cpu_device(void);

/* glibc's vector form of the math function `name` with `arity` arguments, or NULL. `abi` is the
 * instruction set's letter in the vector function ABI. */
void *wh_vector_function(char abi, int lanes, int arity, const char *name);

#endif
