/* Wherry: sparse and gather/scatter tensors with gradients. This header includes all the others. */
#ifndef WHERRY_WHERRY_H
#define WHERRY_WHERRY_H

#include "arithmetic.h"
#include "autograd.h"
#include "base.h"
#include "device.h"
#include "geometric.h"
#include "graph.h"
#include "index.h"
#include "io.h"
#include "loss.h"
#include "nn.h"
#include "program.h"
#include "recommend.h"
#include "sampling.h"
#include "sequence.h"
#include "shape.h"
#include "sparse.h"
#include "tensor.h"

#endif
