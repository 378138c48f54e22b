#include "cpu/kernels/plane.h"

void K(stream_out)(char *to, const char *from, int64_t bytes)
{
    stream_bytes(to, from, bytes, from + FAR_AHEAD);
}
