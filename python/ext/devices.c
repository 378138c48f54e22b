/* Places. Each is two integers, a kind and an index. */
#include "binding.h"

#include "accel/devices.h"
#include "accel/drivers/cuda.h"
#include "accel/drivers/cuda_blas.h"
#include "engine/place.h"

/* Numbers that no device has become ones that are refused as such. */
static wh_place place_of(const argument *a)
{
    /* NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange) */
    return (wh_place){(wh_device_kind)wh_min64(wh_max64(INT(0), 0), INT16_MAX),
                      (int)wh_min64(wh_max64(INT(1), INT32_MIN), INT32_MAX)};
}

static PyObject *place_result(wh_place place)
{
    return Py_BuildValue("ii", (int)place.kind, place.index);
}

static PyObject *get_place(void)
{
    return wh_ambient_place() || wh_default_place() ? place_result(wh_get_place()) : raise_error();
}

static PyObject *use_place(const argument *a)
{
    const wh_device *place = INT(0) < 0 ? NULL : wh_device_at(place_of(a));
    if (INT(0) >= 0 && !place)
        return raise_error();
    const wh_device *previous = wh_set_ambient_place(place);
    return previous ? place_result(previous->place) : Py_BuildValue("ii", -1, 0);
}

static PyObject *has_float64(wh_place place)
{
    const wh_device *device = wh_device_at(place);
    return device ? PyBool_FromLong(!wh_is_accelerator(device) || device->has_float64)
                  : raise_error();
}

static PyObject *device_memory(wh_place place, bool release)
{
    const wh_device *device = wh_device_at(place);
    int64_t figures[3] = {0};
    if (!device)
        return raise_error();
    if (wh_is_accelerator(device) && release)
        wh_pool_release(device);
    if (wh_is_accelerator(device))
        wh_pool_stats(device, figures);
    return release ? Py_NewRef(Py_None)
                   : Py_BuildValue("LLL", (long long)figures[0], (long long)figures[1],
                                   (long long)figures[2]);
}

static PyObject *cuda_libraries(int index)
{
    const wh_device *device = wh_device_at((wh_place){WH_CUDA, index});
    char nvrtc[WH_CUDA_NOTE];
    char cublas[WH_CUDA_NOTE];
    if (!device)
        return raise_error();
    wh_cuda_libraries(device, nvrtc, cublas);
    return Py_BuildValue("NN", PyUnicode_DecodeFSDefault(nvrtc), PyUnicode_DecodeFSDefault(cublas));
}

/* clang-format off */
#define OPERATIONS(X) \
    X(device_count, "kind:i", PyLong_FromLong(wh_device_count((wh_device_kind)INT(0)))) \
    X(device_name, "kind:i index:i", text_result(wh_device_name(place_of(a)))) \
    X(suggest_cuda_folder, "folder:p", NOTHING(wh_suggest_cuda_folder(TEXT(0)))) \
    X(cuda_obstacle, "-> str", PyUnicode_DecodeFSDefault(wh_cuda_obstacle())) \
    X(cuda_libraries, "index:i -> tuple[str, str]", cuda_libraries((int)INT(0))) \
    X(cublas_products, "", PyLong_FromLongLong(wh_cublas_products())) \
    X(has_float64, "kind:i index:i -> bool", has_float64(place_of(a))) \
    X(set_place, "kind:i index:i", status_result(wh_set_place(place_of(a)))) \
    X(get_place, "-> tuple[int, int]", get_place()) \
    X(use_place, "kind:i index:i -> tuple[int, int]", use_place(a)) \
    X(place_of, "x:t -> tuple[int, int]", place_result(wh_place_of(TENSOR(0)))) \
    X(to_place, "x:t kind:i index:i", tensor_result(wh_to_place(TENSOR(0), place_of(a + 1)))) \
    X(move_to_place, "x:t kind:i index:i", status_result(wh_move_to_place(TENSOR(0), place_of(a + 1)))) \
    X(synchronize, "kind:i index:i -> None", status_result(wh_synchronize(place_of(a)))) \
    X(host_fallbacks, "", PyLong_FromLongLong(wh_host_fallbacks())) \
    X(device_memory, "kind:i index:i -> tuple[int, int, int]", device_memory(place_of(a), false)) \
    X(release_device_memory, "kind:i index:i -> None", device_memory(place_of(a), true))

OPERATIONS(DEFINE_CALL)
const operation device_operations[] = {OPERATIONS(TABLE_ENTRY) {NULL}};
/* clang-format on */
