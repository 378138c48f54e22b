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
    int64_t cell, from_row, to_row; /* in bytes */
    _Alignas(16) char constants[SHORT_ROW];
} plan;

/* Rows of the result whose sources follow one another, or with `from` NULL are all constants. With
 * `out` there is one; without, they have been claimed, and none is longer than the constants. */
typedef struct {
    sink *out;
    char *to;
    const char *from;
    int64_t count;
} rows;

/* Fills the next `cells` of each row, from position `source` or, if that is -1, with constants. */
WH_INLINE void put(const plan *p, rows *r, int64_t source, int64_t cells)
{
    const int64_t bytes = cells * p->cell, to_step = p->to_row;
    const int64_t step = source < 0 ? 0 : p->from_row;
    const char *from = source < 0 ? p->constants : r->from + source * p->cell;
    char *to = r->to;
    if (r->out)
        for (int64_t at = 0; at < bytes; at += SHORT_ROW) {
            int64_t count = wh_min64(SHORT_ROW, bytes - at);
            memcpy(claim(r->out, to + at, count), source < 0 ? from : from + at, (size_t)count);
        }
    else if (bytes == 4)
        for (int64_t i = 0, count = r->count; i < count; i++)
            memcpy(to + i * to_step, from + i * step, 4);
    else
        for (int64_t i = 0, count = r->count; i < count; i++)
            copy_bytes(to + i * to_step, from + i * step, bytes);
    r->to += bytes;
}

static void put_rows(const plan *p, rows r)
{
    const int64_t size = p->call->in[0]->shape[p->axis], first = -p->call->attr[1 + 2 * p->axis];
    const int64_t last = first + p->call->out[0]->shape[p->axis];
    for (int64_t at = first, cells = 0; at < last; at += cells) {
        const bool inside = r.from && at >= 0 && at < size;
        const int64_t source = r.from ? wh_padded_source(p->mode, at, size) : -1;
        cells = inside        ? wh_min64(size, last) - at
                : source >= 0 ? 1
                              : (r.from && at < 0 ? wh_min64(0, last) : last) - at;
        put(p, &r, source, cells);
    }
}

static void pad_rows(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    const wh_tensor *x = p->call->in[0], *y = p->call->out[0];
    const int64_t *widths = p->call->attr + 1;
    const int64_t most = p->to_row <= SHORT_ROW ? 2 * SHORT_ROW / p->to_row : 1, up = p->axis - 1;
    int64_t index[WH_MAX_RANK] = {0};
    for (int64_t d = up, rest = begin; d >= 0; rest /= y->shape[d--])
        index[d] = rest % y->shape[d];
    sink out;
    open_sink(&out, y);
    for (int64_t row = begin, count = 0; row < end; row += count) {
        int64_t source = 0, at = -1;
        for (int64_t d = 0; d <= up; d++) {
            at = index[d] - widths[2 * d];
            int64_t repeated = wh_padded_source(p->mode, at, x->shape[d]);
            source = repeated < 0 || source < 0 ? -1 : source * x->shape[d] + repeated;
        }
        count = at < 0 ? 1 : wh_min64(x->shape[up] - at, y->shape[up] - index[up]);
        count = wh_max64(wh_min64(count, wh_min64(most, end - row)), 1);
        rows r = {most == 1 ? &out : NULL, (char *)wh_data(y) + row * p->to_row,
                  source < 0 ? NULL : (const char *)wh_data(x) + source * p->from_row, count};
        if (r.from && !r.out)
            fetch_far(r.from + FAR_AHEAD, wh_min64(count * p->from_row, FAR_AHEAD));
        r.to = r.out ? r.to : claim(&out, r.to, count * p->to_row);
        put_rows(p, r);
        for (int64_t d = up, step = count; d >= 0 && (index[d] += step) == y->shape[d];
             d--, step = 1)
            index[d] = 0;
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
    p.from_row = call->in[0]->shape[p.axis] * p.cell;
    p.to_row = y->shape[p.axis] * p.cell;
    memcpy(p.constants, wh_data(call->in[1]), (size_t)size);
    for (int64_t filled = size; filled < SHORT_ROW; filled *= 2)
        memcpy(p.constants + filled, p.constants, (size_t)filled);
    wh_parallel_for(wh_extent(y, 0, p.axis), wh_grain(wh_extent(y, p.axis, y->rank) + ROW_COST),
                    pad_rows, &p);
    return WH_OK;
}
