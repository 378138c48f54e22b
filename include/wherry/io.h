/* Files. */
#ifndef WHERRY_IO_H
#define WHERRY_IO_H

#include "tensor.h"

/* Reads a Matrix Market file, gzipped or not, as a COO tensor. WH_AUTO gives float64 for
 * a real or pattern file, int64 for an integer one and complex128 for a complex one. */
WH_API wh_tensor *wh_read_matrix_market(const char *path, wh_dtype dtype);

#endif
