#include "engine/place.h"

#include "accel/devices.h"
#include "engine/program.h"
#include "engine/tape.h"

#include <stdlib.h>

static const wh_device *_Atomic chosen;
static atomic_int local_rank;
static WH_THREAD_LOCAL const wh_device *ambient;

const wh_device *wh_device_at(wh_place place)
{
    if (place.kind == WH_CPU && place.index == 0)
        return &wh_host;
    if (place.kind != WH_CUDA && place.kind != WH_OPENCL)
        return wh_fail_null(WH_ERR_VALUE, "there is no device %d of kind %d", place.index,
                            (int)place.kind);
    return wh_open_accelerator(place);
}

void wh_set_local_rank(int rank)
{
    local_rank = rank;
}

int wh_own_device(wh_device_kind kind)
{
    int rank = local_rank;
    int count = rank > 0 && kind != WH_CPU ? wh_device_count(kind) : 0;
    return count > 0 ? rank % count : 0;
}

static const wh_device *device_named(const char *name)
{
    static const char *const prefixes[] = {"cpu", "gpu", "xpu"};
    for (int kind = 0; kind < WH_COUNT(prefixes); kind++) {
        if (strncmp(name, prefixes[kind], 3) != 0)
            continue;
        char *end = (char *)name + 3;
        long index =
            *end == ':' && end[1] ? strtol(end + 1, &end, 10) : wh_own_device((wh_device_kind)kind);
        if (!*end && index >= 0 && index <= INT16_MAX)
            return wh_device_at((wh_place){(wh_device_kind)kind, (int)index});
    }
    return wh_fail_null(WH_ERR_VALUE, "WHERRY_DEVICE must be cpu, gpu[:n] or xpu[:n], not '%.40s'",
                        name);
}

const wh_device *wh_default_place(void)
{
    const wh_device *place = chosen;
    if (place)
        return place;
    const char *name = getenv("WHERRY_DEVICE");
    const wh_device *named = name && *name ? device_named(name) : &wh_host;
    return !named || atomic_compare_exchange_strong(&chosen, &place, named) ? named : place;
}

static wh_status set_place(wh_place place)
{
    const wh_device *device = wh_device_at(place);
    if (!device)
        return wh_failure();
    chosen = device;
    return WH_OK;
}

wh_status wh_set_place(wh_place place)
{
    WH_PROCEDURE("set_device", set_place(place));
}

wh_place wh_get_place(void)
{
    const wh_device *place = ambient ? ambient : wh_default_place();
    return (place ? place : &wh_host)->place;
}

wh_place wh_place_of(const wh_tensor *x)
{
    if (x && wh_is_symbolic(x))
        return wh_get_place();
    return (x && wh_tracked(x)->place ? wh_tracked(x)->place : &wh_host)->place;
}

wh_status wh_synchronize(wh_place place)
{
    wh_scope scope = wh_enter("synchronize");
    const wh_device *device = wh_device_at(place);
    return wh_leave(scope, !device                     ? wh_failure()
                           : wh_is_accelerator(device) ? wh_wait_for(device)
                                                       : WH_OK);
}

const char *wh_device_name(wh_place place)
{
    const wh_device *device = wh_device_at(place);
    return wh_is_accelerator(device) ? wh_model_of(device) : device ? device->name : NULL;
}

const wh_device *wh_ambient_place(void)
{
    return ambient;
}

const wh_device *wh_set_ambient_place(const wh_device *place)
{
    const wh_device *previous = ambient;
    ambient = place;
    return previous;
}

static wh_status refuse_mixed_places(const wh_tensor *a, const wh_tensor *b)
{
    return wh_fail(WH_ERR_VALUE,
                   "an operand of shape %s is on %s, but one of shape %s is on %s; bring them "
                   "together with to(), outside any traced function",
                   WH_SHAPE(a), a->place->name, WH_SHAPE(b), b->place->name);
}

/* In order of precedence: operands with data, shape-only operands, the ambient place if the result
 * has axes, and 0-D CPU tensors. */
wh_status wh_choose_place(const wh_prim *prim, wh_call *call)
{
    const wh_tensor *with_data = NULL;
    const wh_device *from_meta = NULL;
    const wh_device *from_scalar = NULL;
    for (int i = 0; i < call->in_count; i++) {
        const wh_tensor *x = call->in[i];
        if (!x->place)
            continue;
        if (wh_in_set(prim->meta, i))
            from_meta = from_meta ? from_meta : x->place;
        else if (x->rank == 0 && x->place == &wh_host && !wh_needs_grad(x) &&
                 !wh_in_set(prim->writes, i))
            from_scalar = x->place;
        else if (with_data && with_data->place != x->place)
            return refuse_mixed_places(with_data, x);
        else
            with_data = x;
    }
    call->place = with_data ? with_data->place : from_meta;
    if (!call->place && !prim->writes && call->out[0]->rank > 0 &&
        (from_scalar || prim->kernel || prim->compose))
        call->place = ambient;
    call->place = call->place ? call->place : from_scalar;
    return WH_OK;
}

wh_creation wh_begin_creation(const char *name)
{
    bool outermost = !wh_operation() && !ambient && !wh_current_program();
    wh_creation creation = {wh_enter(name), ambient, false};
    if (outermost)
        creation.failed = !(ambient = wh_default_place());
    return creation;
}

wh_tensor *wh_end_creation(wh_creation creation, wh_tensor *x)
{
    if (x && !wh_is_symbolic(x) && !wh_tracked(x)->place)
        wh_tracked(x)->place = ambient;
    ambient = creation.outer;
    return wh_scope_end(creation.scope, x);
}
