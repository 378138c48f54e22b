/* The primitive `pad`, in one pass. A row runs along the last padded axis, and each of its cells is
 * all that follows that axis. */
#include "cpu/kernels/plane.h"
#include "cpu/kernels/sink.h"
#include "tensor/padding.h"

enum { ROW_COST = 16, SHORT_ROW = 1024 };

typedef struct {
    const wh_call *call;
    wh_pad_mode mode;
    int axis;
    int64_t cell; /* in bytes */
    _Alignas(16) char constants[SHORT_ROW];
} plan;

/* Puts `bytes` at `to`, from `from` or, if it is NULL, of the constant. Returns their end. Without
 * `out`, the row has been claimed already, and is no longer than the constants. */
WH_INLINE char *put(const plan *p, sink *out, char *to, const char *from, int64_t bytes)
{
    if (!out)
        copy_bytes(to, from ? from : p->constants, bytes);
    for (int64_t at = 0; out && at < bytes; at += SHORT_ROW) {
        int64_t count = wh_min64(SHORT_ROW, bytes - at);
        memcpy(claim(out, to + at, count), from ? from + at : p->constants, (size_t)count);
    }
    return to + bytes;
}

/* Positions [begin, end) of a row, all outside the `size` cells at `from`. */
WH_INLINE char *put_border(const plan *p, sink *out, char *to, const char *from, int64_t size,
                           int64_t begin, int64_t end)
{
    if (p->mode == WH_PAD_CONSTANT)
        return put(p, out, to, NULL, wh_max64(end - begin, 0) * p->cell);
    for (int64_t at = begin; at < end; at++)
        to = put(p, out, to, from + wh_padded_source(p->mode, at, size) * p->cell, p->cell);
    return to;
}

/* The positions [first, last) of the row at `from`, or constants if that is NULL. */
WH_INLINE void put_row(const plan *p, sink *out, char *to, const char *from, int64_t size,
                       int64_t first, int64_t last)
{
    const int64_t kept = wh_min64(last, size) - wh_max64(first, 0);
    if (!from) {
        put(p, out, to, NULL, (last - first) * p->cell);
        return;
    }
    to = put_border(p, out, to, from, size, first, wh_min64(last, 0));
    if (kept > 0)
        to = put(p, out, to, from + wh_max64(first, 0) * p->cell, kept * p->cell);
    put_border(p, out, to, from, size, wh_max64(first, size), last);
}

static void pad_rows(void *args, int64_t begin, int64_t end)
{
    const plan *restrict p = args;
    const wh_tensor *x = p->call->in[0], *y = p->call->out[0];
    const int64_t *widths = p->call->attr + 1;
    const int64_t axis = p->axis, size = x->shape[axis], bytes = y->shape[axis] * p->cell;
    const int64_t first = -widths[2 * axis], last = first + y->shape[axis];
    const char *data = wh_data(x);
    char *to = (char *)wh_data(y) + begin * bytes;
    /* sources[d] is the row's offset in the axes before d, or -1; those after `stale` are old. */
    int64_t index[WH_MAX_RANK] = {0}, sources[WH_MAX_RANK] = {0}, stale = 0;
    for (int64_t d = axis - 1, rest = begin; d >= 0; rest /= y->shape[d--])
        index[d] = rest % y->shape[d];
    sink out;
    open_sink(&out, y);
    for (int64_t row = begin; row < end; row++, to += bytes) {
        for (int64_t d = stale; d < axis; d++) {
            int64_t at = wh_padded_source(p->mode, index[d] - widths[2 * d], x->shape[d]);
            sources[d + 1] = at < 0 || sources[d] < 0 ? -1 : sources[d] * x->shape[d] + at;
        }
        const char *from = sources[axis] < 0 ? NULL : data + sources[axis] * size * p->cell;
        if (from)
            fetch_far(from + FAR_AHEAD, wh_min64(size * p->cell, FAR_AHEAD));
        if (bytes <= SHORT_ROW)
            put_row(p, NULL, claim(&out, to, bytes), from, size, first, last);
        else
            put_row(p, &out, to, from, size, first, last);
        for (stale = axis - 1; stale > 0 && index[stale] + 1 == y->shape[stale]; stale--)
            index[stale] = 0;
        if (stale >= 0)
            index[stale]++;
    }
    close_sink(&out);
}

wh_status K(pad)(const wh_call *call)
{
    const wh_tensor *y = call->out[0];
    const int64_t size = (int64_t)wh_dtype_size(y->dtype);
    plan p = {.call = call, .mode = (wh_pad_mode)call->attr[0], .axis = y->rank - 1};
    while (p.axis > 0 && !call->attr[1 + 2 * p.axis] && !call->attr[2 + 2 * p.axis])
        p.axis--;
    p.cell = wh_extent(y, p.axis + 1, y->rank) * size;
    memcpy(p.constants, wh_data(call->in[1]), (size_t)size);
    for (int64_t filled = size; filled < SHORT_ROW; filled *= 2)
        memcpy(p.constants + filled, p.constants, (size_t)filled);
    wh_parallel_for(wh_extent(y, 0, p.axis), wh_grain(wh_extent(y, p.axis, y->rank) + ROW_COST),
                    pad_rows, &p);
    return WH_OK;
}
