#include "accel/content.h"

#include "accel/hash.h"
#include "base/lock.h"

enum { KEPT_RANGES = 256 };

static struct {
    wh_bits name;
    wh_index_range range;
    int64_t last_use; /* 0 for an empty slot */
} ranges[KEPT_RANGES];

static int64_t uses;

static void finish_facts(void *self)
{
    wh_object_release(((wh_buffer_facts *)self)->plans);
}

wh_buffer_facts *wh_facts_on(const wh_device *device, const wh_tensor *x)
{
    static _Atomic uint64_t made;
    wh_buffer *buffer = wh_storage_buffer(x->storage, device);
    if (!buffer || buffer->facts)
        return buffer ? buffer->facts : NULL;
    wh_buffer_facts *facts = wh_object_new(sizeof *facts, finish_facts);
    if (facts)
        facts->name.low = ++made;
    return buffer->facts = facts;
}

static wh_bits with_shape(wh_bits name, const wh_tensor *x)
{
    name = wh_hashed(name, (int64_t[]){x->dtype, x->rank}, 2 * sizeof(int64_t));
    return wh_hashed(name, x->shape, (size_t)x->rank * sizeof(int64_t));
}

static wh_bits with_layout(wh_bits name, const wh_tensor *x)
{
    name = wh_hashed(name, &x->offset, sizeof x->offset);
    return wh_hashed(name, x->strides, (size_t)x->rank * sizeof(int64_t));
}

static wh_status name_view(const wh_device *device, const wh_tensor *x, wh_bits *name)
{
    const wh_buffer_facts *facts = wh_facts_on(device, x);
    if (!facts)
        return wh_failure();
    *name = with_layout(wh_hashed(*name, &facts->name, sizeof facts->name), x);
    return WH_OK;
}

wh_status wh_name_tensor(const wh_device *device, const wh_tensor *x, wh_bits *name)
{
    *name = with_shape(*name, x);
    if (wh_elements(x) == 0)
        return WH_OK;
    if (!wh_is_immediate(x))
        return name_view(device, x, name);
    *name = wh_hashed(*name, wh_data(x), wh_dtype_size(x->dtype));
    return WH_OK;
}

static wh_status name_call(wh_kernel kernel, const wh_call *call, wh_bits *name)
{
    const int64_t how[] = {kernel, call->variant, call->compute, call->in_count, call->attr_count};
    *name = with_shape(wh_hashed((wh_bits){1, 2}, how, sizeof how), call->out[0]);
    *name = wh_hashed(*name, call->attr, (size_t)call->attr_count * sizeof(int64_t));
    for (int i = 0; i < call->in_count; i++)
        if (i == 0 && (kernel == WH_KERNEL_ravel || kernel == WH_KERNEL_last_writes))
            *name = with_shape(*name, call->in[0]);
        else
            WH_TRY(wh_name_tensor(call->place, call->in[i], name));
    return WH_OK;
}

static bool may_make_an_index(wh_kernel kernel, const wh_call *call)
{
    const wh_tensor *out = call->out ? call->out[0] : NULL;
    return out && out->dtype <= WH_INT64 && kernel <= WH_KERNEL_argsort &&
           kernel != WH_KERNEL_random && wh_elements(out) > 0 && !out->storage->external;
}

/* A write to a part, as a concatenation makes, leaves the rest of the buffer as it was. */
static wh_status name_rest(const wh_device *device, const wh_tensor *out, wh_bits *name)
{
    if (wh_is_contiguous(out) &&
        (size_t)wh_elements(out) * wh_dtype_size(out->dtype) == out->storage->bytes)
        return WH_OK;
    const wh_buffer *buffer = wh_storage_buffer(out->storage, device);
    if (!buffer)
        return wh_failure();
    if (!buffer->unwritten)
        return name_view(device, out, name);
    *name = with_layout(*name, out);
    return WH_OK;
}

wh_status wh_run_and_name(wh_status (*run)(const wh_call *), wh_kernel kernel, const wh_call *call)
{
    if (!may_make_an_index(kernel, call))
        return run(call);
    wh_bits name;
    WH_TRY(name_call(kernel, call, &name));
    WH_TRY(name_rest(call->place, call->out[0], &name));
    /* Allocated first, since nothing may fail after a write in place. */
    void *spare = wh_object_new(sizeof(wh_buffer_facts), finish_facts);
    wh_status status = spare ? run(call) : WH_ERR_MEMORY;
    wh_buffer *buffer = status ? NULL : wh_storage_find(call->out[0]->storage, call->place);
    if (buffer && !buffer->facts)
        buffer->facts = wh_object_retain(spare);
    if (buffer)
        ((wh_buffer_facts *)buffer->facts)->name = name;
    wh_object_release(spare);
    return status;
}

bool wh_recall_range(wh_bits name, wh_index_range *range)
{
    int at = 0;
    wh_lock(ranges);
    while (at < KEPT_RANGES && memcmp(&ranges[at].name, &name, sizeof name) != 0)
        at++;
    if (at < KEPT_RANGES) {
        *range = ranges[at].range;
        ranges[at].last_use = ++uses;
    }
    wh_unlock(ranges);
    return at < KEPT_RANGES;
}

void wh_remember_range(wh_bits name, wh_index_range range)
{
    int oldest = 0;
    wh_lock(ranges);
    for (int at = 1; at < KEPT_RANGES; at++)
        oldest = ranges[at].last_use < ranges[oldest].last_use ? at : oldest;
    ranges[oldest].name = name;
    ranges[oldest].range = range;
    ranges[oldest].last_use = ++uses;
    wh_unlock(ranges);
}

wh_status wh_begin_check(wh_kernel kernel, const wh_call *call, wh_check *check)
{
    WH_TRY(name_call(kernel, call, &check->name));
    check->has_passed = wh_recall_range(check->name, &(wh_index_range){0});
    if (!(check->flag = wh_scratch_on(call->place, WH_INT64, 1)))
        return wh_failure();
    return check->has_passed
               ? WH_OK
               : wh_copy_on(call->place, check->flag, WH_AROUND(WH_INT64, &(int64_t){0}));
}

wh_status wh_end_check(const wh_check *check, bool *failed)
{
    int64_t fault = 0;
    WH_TRY(check->has_passed ? WH_OK : wh_read_back(check->flag, &fault));
    *failed = fault != 0;
    if (!check->has_passed && !fault)
        wh_remember_range(check->name, (wh_index_range){0});
    return WH_OK;
}
