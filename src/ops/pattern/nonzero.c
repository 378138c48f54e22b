/* The pattern of a dense tensor's nonzero elements. The tensor is read once, into a bit for each
 * element, so a write by another thread cannot make the count and the list disagree. */
#include "base/alloc.h"
#include "base/parallel.h"
#include "ops/sparse/sparse.h"

enum { WORD = 64, CHUNK = 1 << 15 };

typedef struct {
    const char *data;
    wh_dtype dtype;
    int64_t count;
    uint64_t *bits;
    int64_t *starts; /* each chunk's first entry */
    wh_pattern *pattern;
    wh_csr *rows; /* filled instead of `pattern`, for CSR */
    int64_t width;
} scan;

/* Sets a byte for each element that has one of the bits of `mask` in one of its `lanes` words. */
#define FLAG_ELEMENTS(type, lanes, mask)                                                           \
    for (int64_t i = 0; i < count; i++) {                                                          \
        type words[lanes];                                                                         \
        memcpy(words, from + i * (int64_t)sizeof words, sizeof words);                             \
        flags[i] = ((words[0] | words[(lanes)-1]) & (mask)) != 0;                                  \
    }

static void flag_elements(const char *restrict from, wh_dtype dtype, int64_t count,
                          uint8_t *restrict flags)
{
    bool has_sign_bit = wh_kind_of(dtype) >= WH_KIND_FLOAT;
    uint32_t mask = UINT32_MAX >> has_sign_bit;
    size_t size = wh_dtype_size(dtype);
    if (size == 1) {
        FLAG_ELEMENTS(uint8_t, 1, UINT8_MAX)
    } else if (size == 2) {
        FLAG_ELEMENTS(uint16_t, 1, (uint16_t)(mask >> 16))
    } else if (size == 4) {
        FLAG_ELEMENTS(uint32_t, 1, mask)
    } else if (dtype == WH_COMPLEX64) {
        FLAG_ELEMENTS(uint32_t, 2, mask)
    } else if (dtype == WH_COMPLEX128) {
        FLAG_ELEMENTS(uint64_t, 2, INT64_MAX)
    } else {
        /* In halves, since not every vector unit compares 64 bits. */
        for (int64_t i = 0; i < count; i++) {
            const uint32_t *halves = (const uint32_t *)from + 2 * i;
            flags[i] = (halves[0] | (halves[1] & mask)) != 0;
        }
    }
}

static void scan_chunks(void *args, int64_t begin, int64_t end)
{
    enum { BLOCK = 4 * WORD };
    const scan *s = args;
    int64_t size = (int64_t)wh_dtype_size(s->dtype);
    uint8_t flags[BLOCK];
    for (int64_t chunk = begin; chunk < end; chunk++) {
        int64_t found = 0;
        for (int64_t at = chunk * CHUNK, stop = wh_min64(at + CHUNK, s->count); at < stop;
             at += BLOCK) {
            int64_t count = wh_min64(BLOCK, stop - at);
            if (count < BLOCK)
                memset(flags, 0, sizeof flags);
            flag_elements(s->data + at * size, s->dtype, count, flags);
            /* One product gathers eight flags into a byte, and another adds up eight bytes. */
            uint8_t *bytes = (uint8_t *)(s->bits + at / WORD);
            uint64_t sums = 0;
            for (int64_t i = 0; i < BLOCK / 8; i++) {
                uint64_t eight = 0;
                memcpy(&eight, flags + 8 * i, sizeof eight);
                bytes[i] = (uint8_t)(eight * 0x0102040810204080 >> 56);
                sums += eight;
            }
            sums = (sums + (sums >> 8)) & 0x00ff00ff00ff00ff;
            found += (int64_t)(sums * 0x0001000100010001 >> 48);
        }
        s->starts[chunk + 1] = found;
    }
}

/* Moves a point `steps` places on in row-major order. */
static void advance(const wh_pattern *p, int64_t *at, int64_t steps)
{
    int d = p->rank - 1;
    for (at[d] += steps; d > 0 && at[d] >= p->shape[d]; d--) {
        at[d - 1] += at[d] / p->shape[d];
        at[d] %= p->shape[d];
    }
}

static void list_points(void *args, int64_t begin, int64_t end)
{
    const scan *s = args;
    wh_pattern *p = s->pattern;
    int64_t at[WH_MAX_RANK] = {0};
    int64_t previous = 0;
    for (int64_t k = s->starts[begin], first = begin * CHUNK; k < s->starts[end]; first += WORD)
        for (uint64_t word = s->bits[first / WORD]; word; word &= word - 1, k++) {
            int64_t offset = first + __builtin_ctzll(word);
            advance(p, at, offset - previous);
            previous = offset;
            for (int d = 0; d < p->rank; d++)
                p->axes[d][k] = at[d];
        }
}

/* A task sets the end of each row that ends in its elements. */
static void list_rows(void *args, int64_t begin, int64_t end)
{
    const scan s = *(const scan *)args;
    int64_t *restrict ends = s.rows->starts + 1;
    int32_t *restrict cols = s.rows->cols;
    int64_t stop = wh_min64(end * CHUNK, s.count);
    int64_t row = begin * CHUNK / s.width;
    int64_t origin = row * s.width;
    int64_t k = s.starts[begin];
    for (int64_t first = begin * CHUNK; first < stop; first += WORD)
        for (uint64_t word = s.bits[(uint64_t)first / WORD]; word; word &= word - 1) {
            int64_t offset = first + __builtin_ctzll(word);
            for (; offset - origin >= s.width; origin += s.width)
                ends[row++] = k;
            cols[k++] = (int32_t)(offset - origin);
        }
    for (; stop - origin >= s.width; origin += s.width)
        ends[row++] = k;
}

static wh_pattern *list_entries(scan *s, const wh_tensor *x, int64_t chunks)
{
    int64_t nnz = s->starts[chunks];
    if (nnz > 0 && wh_suits_csr(x->rank, x->shape, nnz)) {
        s->width = x->shape[1];
        if (!(s->rows = wh_csr_new(x->shape[0])) || wh_csr_reserve(s->rows, nnz, s->width)) {
            wh_object_release(s->rows);
            return NULL;
        }
        wh_parallel_for(chunks, 2, list_rows, s);
        return wh_pattern_from_csr(2, x->shape, s->rows, true);
    }
    s->pattern = wh_pattern_new(x->rank, x->shape, nnz);
    if (s->pattern) {
        wh_parallel_for(chunks, 2, list_points, s);
        s->pattern->coalesced = true;
    }
    return s->pattern;
}

static wh_status infer_nonzero(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    if (x->rank < 1)
        return wh_fail(WH_ERR_TYPE, "the mask must have an axis, but has shape %s", WH_SHAPE(x));
    wh_infer_pattern(call, x->rank, x->shape, WH_UNKNOWN, true);
    return WH_OK;
}

static wh_status run_nonzero(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    scan s = {wh_data(x), x->dtype, .count = wh_elements(x)};
    int64_t chunks = wh_ceil_div(s.count, CHUNK);
    s.starts = wh_alloc_zero(chunks + 1, sizeof(int64_t));
    s.bits = wh_alloc(s.count / WORD + 4, sizeof *s.bits);
    wh_pattern *p = NULL;
    if (s.starts && s.bits) {
        wh_parallel_for(chunks, 2, scan_chunks, &s);
        for (int64_t chunk = 0; chunk < chunks; chunk++)
            s.starts[chunk + 1] += s.starts[chunk];
        p = list_entries(&s, x, chunks);
    }
    wh_free(s.starts);
    wh_free(s.bits);
    return wh_pattern_bind(call->out[0], p);
}

WH_PRIVATE_PRIMITIVE(pattern_of_mask, .inputs = 1, .infer = infer_nonzero, .host = run_nonzero);

/* A bool mask is cheaper to copy to the host than the values. */
static wh_tensor *compose_nonzero(const wh_call *call)
{
    return WH_MAP(pattern_of_mask,
                  call->in[0]->dtype == WH_BOOL ? call->in[0] : wh_cast(call->in[0], WH_BOOL));
}

/* Saved: `pattern_nonzero` | x | | the pattern of its nonzero elements */
WH_PRIMITIVE(pattern_nonzero, .inputs = 1, .infer = infer_nonzero, .host = run_nonzero,
             .compose = compose_nonzero);
