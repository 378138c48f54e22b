#include "engine/launch.h"

#include "base/profile.h"
#include "cpu/cpu.h"
#include "engine/host_step.h"
#include "engine/lazy.h"
#include "engine/place.h"
#include "engine/tape.h"
#include "engine/transaction.h"
#include "tensor/device_lock.h"

#include <stdlib.h>

enum { MAX_PREPARED = 16 };

static atomic_bool always_compose;

bool wh_force_composition(bool forced)
{
    return atomic_exchange(&always_compose, forced);
}

__attribute__((constructor)) static void read_environment(void)
{
    const char *value = getenv("WHERRY_COMPOSE");
    always_compose = value && strcmp(value, "1") == 0;
}

static wh_status write_on_host(wh_storage *storage)
{
    if (storage->shared)
        return wh_fail(WH_ERR_VALUE,
                       "the CPU cannot write to memory that is shared on %s through DLPack; bring "
                       "the operands together with to()",
                       storage->shared->device->name);
    wh_storage_keep_only(storage, NULL);
    return WH_OK;
}

static wh_status launch_on_cpu(wh_kernel kernel, const wh_call *call)
{
    const wh_device *cpu = wh_cpu_device();
    if (!cpu)
        return wh_failure();
    for (int i = 0; i < call->in_count; i++)
        WH_TRY(wh_fetch(call->in[i]));
    for (int i = 0; call->writes && i < call->in_count; i++)
        if (wh_in_set(call->writes, i))
            WH_TRY(write_on_host(call->in[i]->storage));
    if (call->out && (call->out[0]->storage->buffers || call->out[0]->storage->facts)) {
        WH_TRY(wh_fetch(call->out[0]));
        WH_TRY(write_on_host(call->out[0]->storage));
    }
    return wh_is_deferring_writes() ? wh_defer_kernel(cpu->kernels[kernel], call)
                                    : cpu->kernels[kernel](call);
}

/* Uploads come first, since they can give up the lock only until the launch uses facts. A single
 * value is left on the host, for the kernel may take it as an argument. */
static wh_status bring_operands(const wh_call *call)
{
    for (int i = 0; i < call->in_count; i++)
        if (call->in[i]->storage && call->in[i]->storage->external)
            wh_storage_distrust(call->in[i]->storage, call->place);
    for (int i = 0; i < call->in_count; i++) {
        const wh_tensor *x = call->in[i];
        if (x->storage && wh_elements(x) > 0 &&
            !(wh_storage_is_on_host(x->storage) && wh_is_uniform(x)))
            WH_TRY(wh_storage_upload(x->storage, call->place));
    }
    return WH_OK;
}

static wh_status launch_on_accelerator(wh_kernel kernel, const wh_call *call)
{
    wh_guard guard;
    wh_lock_device(&guard, call->place);
    wh_lazy_mode *outer = wh_set_lazy_mode(NULL);
    wh_scope scope = wh_scope_begin();
    wh_status status = bring_operands(call);
    status = wh_leave(scope, status ? status : call->place->kernels[kernel](call));
    wh_set_lazy_mode(outer);
    wh_end_guard(&guard);
    return status ? status : call->place->limit_queue(call->place);
}

/* A broadcast axis counts once, and a pattern 32 bits an entry. A gather's table and a scatter's
 * base in place count only as far as they are addressed. */
static int64_t bytes_of(const wh_tensor *x)
{
    int64_t bytes = x->pattern ? 4 * x->nnz : x->storage ? (int64_t)wh_dtype_size(x->dtype) : 0;
    for (int d = 0; x->storage && d < x->rank; d++)
        bytes *= x->strides[d] ? x->shape[d] : wh_min64(x->shape[d], 1);
    return bytes;
}

static void count_bytes(wh_kernel kernel, const wh_call *call)
{
    int64_t first = bytes_of(call->in[0]);
    int64_t result = call->out ? bytes_of(call->out[0]) : 0;
    if (kernel == WH_KERNEL_gather)
        first = wh_min64(first, result);
    if (kernel == WH_KERNEL_scatter && call->out && call->out[0]->storage == call->in[0]->storage)
        first = result = wh_min64(first, bytes_of(call->in[2]));
    for (int i = 1; i < call->in_count; i++)
        first += bytes_of(call->in[i]);
    wh_count_bytes(first + result);
}

wh_status wh_launch(wh_kernel kernel, const wh_call *call)
{
    int64_t work = call->out ? wh_elements(call->out[0]) : 0;
    for (int i = 0; i < call->in_count; i++) {
        const wh_tensor *x = call->in[i];
        WH_TRY(wh_storage_await(x->storage, false));
        work = wh_max64(work, x->pattern ? x->nnz : wh_elements(x));
    }
    if (call->out)
        WH_TRY(wh_storage_await(call->out[0]->storage, true));
    if (wh_is_profiling())
        count_bytes(kernel, call);
    bool remote = wh_is_accelerator(call->place);
    if (remote)
        WH_TRY(wh_flush_writes());
    void *token = wh_begin_blocking(!remote && wh_is_deferring_writes() ? 0 : work);
    wh_status status = remote ? launch_on_accelerator(kernel, call) : launch_on_cpu(kernel, call);
    wh_end_blocking(token);
    return status;
}

wh_status wh_copy_into(wh_tensor *target, wh_tensor *source)
{
    return wh_launch(
        WH_KERNEL_copy,
        &(wh_call){.in = &source, .in_count = 1, .out = &target, .place = target->place});
}

/* Gives the one output, which has a shape, its place and its data; or a pending storage. */
static wh_status produce(const wh_prim *prim, wh_kernel kernel, const wh_call *call)
{
    bool queued = false;
    call->out[0]->place = call->place;
    if (wh_lazy)
        WH_TRY(wh_lazy->offer(prim, kernel, call, wh_lazy, &queued));
    if (queued)
        return WH_OK;
    WH_TRY(wh_tensor_allocate(call->out[0]));
    return wh_launch(kernel, call);
}

/* An owned tensor in the shape of `like`, without data. */
static wh_tensor *blank_like(const wh_tensor *like, wh_dtype dtype)
{
    wh_tensor *x = wh_tensor_blank();
    if (x)
        wh_tensor_set_shape(x, dtype, like->rank, like->shape);
    return x;
}

/* The target may have its memory already. */
static wh_status convert_into(wh_tensor *target, wh_tensor *source)
{
    wh_kernel kernel = target->dtype == source->dtype ? WH_KERNEL_copy : WH_KERNEL_map;
    wh_call call = {.in = &source,
                    .in_count = 1,
                    .out = &target,
                    .variant = WH_F_cast,
                    .compute = wh_compute_dtype(source->dtype),
                    .place = target->place};
    return target->storage ? wh_launch(kernel, &call) : produce(NULL, kernel, &call);
}

wh_tensor *wh_converted(wh_tensor *x, wh_dtype dtype)
{
    wh_tensor *copy = blank_like(x, dtype);
    if (copy)
        copy->place = x->place || x->rank == 0 ? x->place : wh_ambient_place();
    if (copy && convert_into(copy, x) == WH_OK)
        return copy;
    wh_release(copy);
    return NULL;
}

static wh_dtype dtype_taken(const wh_prim *prim, const wh_tensor *x, int i)
{
    return wh_in_set(prim->widened, i) ? wh_compute_dtype(x->dtype) : x->dtype;
}

static bool is_ready(const wh_prim *prim, const wh_tensor *x, int i)
{
    /* A launch awaits every operand, so a pending shape-only one becomes a meta tensor first. */
    if (wh_in_set(prim->meta, i))
        return !(prim->kernel && x->storage && x->storage->pending);
    if (wh_in_set(prim->patterns, i))
        return true;
    return dtype_taken(prim, x, i) == x->dtype &&
           (wh_in_set(prim->strided, i) || wh_is_contiguous(x) ||
            (wh_in_set(prim->uniform, i) && wh_is_uniform(x)));
}

static bool can_reuse(const wh_prim *prim, const wh_call *call, const wh_tensor *donated)
{
    const wh_tensor *out = call->out[0];
    if (!donated || donated->dtype != out->dtype || !wh_same_shape(donated, out) ||
        !wh_is_contiguous(donated))
        return false;
    /* A single value on the host would be uploaded only to be overwritten. */
    if (wh_is_accelerator(call->place) && wh_elements(out) == 1 && !donated->storage->buffers)
        return false;
    bool offered = false;
    for (int i = 0; i < call->in_count; i++) {
        bool allowed = call->in[i] == donated && wh_in_set(prim->reuses, i);
        if (!allowed && wh_storages_overlap(donated->storage, call->in[i]->storage))
            return false;
        offered |= allowed;
    }
    return offered;
}

/* Output 0 may have its memory already. */
static wh_status compute(const wh_prim *prim, const wh_call *call)
{
    if (!call->out[0]->storage && !prim->extra_outputs)
        return produce(prim, prim->kernel, call);
    for (int i = 0; i <= prim->extra_outputs; i++) {
        call->out[i]->place = call->place;
        WH_TRY(call->out[i]->storage ? WH_OK : wh_tensor_allocate(call->out[i]));
    }
    return wh_launch(prim->kernel, call);
}

static wh_status run_kernel(const wh_prim *prim, const wh_call *call, const wh_tensor *donated)
{
    if (prim->writes)
        return wh_launch(prim->kernel, call);
    wh_tensor *out = call->out[0];
    out->place = call->place;
    if (can_reuse(prim, call, donated)) {
        out->storage = wh_object_retain(donated->storage);
        out->offset = donated->offset;
        wh_set_contiguous_strides(out);
    }
    if (!prim->widened || wh_compute_dtype(out->dtype) == out->dtype)
        return compute(prim, call);

    wh_tensor *outputs[WH_MAX_OUTPUTS] = {blank_like(out, wh_compute_dtype(out->dtype))};
    for (int i = 1; i <= prim->extra_outputs; i++)
        outputs[i] = call->out[i];
    wh_call wide = *call;
    wide.out = outputs;
    wh_status status = outputs[0] ? compute(prim, &wide) : wh_failure();
    if (status == WH_OK)
        status = convert_into(out, outputs[0]);
    wh_release(outputs[0]);
    return status;
}

/* Lazy mode is off inside a host step, which reads its results at once. */
static wh_status run_on_host(const wh_prim *prim, const wh_call *call)
{
    wh_lazy_mode *outer = wh_set_lazy_mode(NULL);
    wh_status status =
        outer ? outer->run_host_step(prim, call, outer) : wh_run_host_step(prim, call);
    wh_set_lazy_mode(outer);
    if (wh_is_profiling() && status == WH_OK)
        count_bytes(WH_KERNEL_NONE, call);
    return status;
}

static wh_status run_composed(const wh_prim *prim, const wh_call *call)
{
    wh_scope scope = wh_scope_begin();
    bool recording = wh_set_grad_enabled(false);
    wh_tensor *result = prim->compose(call);
    wh_set_grad_enabled(recording);
    if (!result)
        return wh_leave(scope, wh_failure());
    wh_tensor_share(call->out[0], result);
    return wh_leave(scope, WH_OK);
}

static wh_status run_ready(const wh_prim *prim, const wh_call *call, const wh_tensor *donated)
{
    if (prim->kernel != WH_KERNEL_NONE)
        return run_kernel(prim, call, donated);
    if (prim->host)
        return run_on_host(prim, call);
    WH_TRY(prim->compose ? run_composed(prim, call) : prim->run(call));
    for (int i = 0; call->place && i < wh_output_count(prim); i++)
        if (!(call->out[i]->flags & (WH_IS_NUMBER | WH_IS_PATTERN)))
            call->out[i]->place = call->place;
    return WH_OK;
}

/* Of the accelerators' kernels, only CUDA's dense product takes 16-bit floats, for cuBLAS. */
static bool takes_narrow(const wh_prim *prim, const wh_call *call)
{
    if (!wh_is_accelerator(call->place))
        return prim->takes_narrow && prim->takes_narrow(call);
    return prim->kernel == WH_KERNEL_gemm && call->place->place.kind == WH_CUDA &&
           wh_kind_of(call->in[0]->dtype) == WH_KIND_FLOAT;
}

/* Variadic primitives accept any strides and never get here, so MAX_PREPARED is enough. */
static wh_status run_prepared(const wh_prim *prim, const wh_call *call, const wh_tensor *donated)
{
    wh_prim narrow;
    if (takes_narrow(prim, call)) {
        narrow = *prim;
        narrow.widened = 0;
        prim = &narrow;
    }
    wh_tensor *in[MAX_PREPARED] = {NULL};
    bool prepared = true;
    for (int i = 0; i < call->in_count && prepared; i++) {
        wh_tensor *x = call->in[i];
        in[i] = is_ready(prim, x, i)       ? wh_retain(x)
                : wh_in_set(prim->meta, i) ? wh_tensor_meta(x)
                                           : wh_converted(x, dtype_taken(prim, x, i));
        prepared = in[i] != NULL;
    }
    wh_call ready = *call;
    ready.in = in;
    wh_status status = prepared ? run_ready(prim, &ready, donated) : wh_failure();
    for (int i = 0; i < call->in_count; i++)
        wh_release(in[i]);
    return status;
}

bool wh_uses_kernel(const wh_device *place, wh_kernel kernel)
{
    return !always_compose && (!wh_is_accelerator(place) || place->kernels[kernel]);
}

static bool falls_back(const wh_prim *prim, const wh_call *call)
{
    if (!prim->compose || (prim->kernel == WH_KERNEL_NONE && !prim->host))
        return false;
    return always_compose ||
           (wh_is_accelerator(call->place) && !call->place->kernels[prim->kernel]) ||
           (prim->accepts && !prim->accepts(call));
}

static wh_status run_placed(const wh_prim *prim, const wh_call *call, const wh_tensor *donated)
{
    bool ready = true;
    for (int i = 0; i < call->in_count; i++)
        ready &= is_ready(prim, call->in[i], i);
    const wh_device *outer = wh_set_ambient_place(prim->host ? NULL : call->place);
    wh_status status = ready ? run_ready(prim, call, donated) : run_prepared(prim, call, donated);
    wh_set_ambient_place(outer);
    return status;
}

static wh_status run_fallback(const wh_prim *prim, const wh_call *call)
{
    wh_prim composed = *prim;
    composed.kernel = WH_KERNEL_NONE;
    composed.host = NULL;
    composed.widened = 0;
    return run_placed(&composed, call, NULL);
}

wh_status wh_execute(const wh_prim *prim, wh_call *call, const wh_tensor *donated)
{
    for (int i = 0; i < call->in_count; i++) {
        const wh_tensor *x = call->in[i];
        if (x->identity)
            return wh_fail(
                WH_ERR_STATE,
                "an operand of shape %s is a variable of a program, but no program is being built",
                WH_SHAPE(x));
        if (!x->storage && !x->pattern && !wh_in_set(prim->meta, i))
            return wh_fail(WH_ERR_STATE, "operand %d of %s has no data", i, prim->name);
        if (prim->writes && wh_in_set(prim->writes, i)) {
            WH_TRY(wh_need_writable(x));
            WH_TRY(wh_storage_await(x->storage, true));
        }
    }
    call->writes = prim->writes;
    WH_TRY(wh_choose_place(prim, call));
    WH_TRY(falls_back(prim, call) ? run_fallback(prim, call) : run_placed(prim, call, donated));
    for (int i = 0; prim->writes && i < call->in_count; i++)
        if (wh_in_set(prim->writes, i))
            call->in[i]->storage->version++;
    return WH_OK;
}
