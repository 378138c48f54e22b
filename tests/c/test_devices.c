/* Choosing a device from C: the first OpenCL one, or the one that WHERRY_TEST_DEVICE names. */
#include "check.h"

#include <stdlib.h>

static const wh_place CPU = {WH_CPU, 0};
static wh_place device = {WH_OPENCL, 0};

#ifdef __SANITIZE_ADDRESS__
/* PoCL and its compiler keep memory until the process ends. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void)
{
    return "leak:libpocl\nleak:libLLVM\nleak:libclang\nleak:libOpenCL\nleak:libhwloc\n";
}
#endif

static bool same(wh_place a, wh_place b)
{
    return a.kind == b.kind && a.index == b.index;
}

static bool on_device(const wh_tensor *x)
{
    return x && same(wh_place_of(x), device);
}

static void new_tensors_go_to_the_chosen_place(void)
{
    CHECK(wh_device_name(device) && wh_set_place(device) == WH_OK && same(wh_get_place(), device));
    wh_tensor *x = wh_from_data((float[]){1, 2, 3}, WH_FLOAT32, 1, (int64_t[]){3});
    CHECK(wh_set_place(CPU) == WH_OK);
    wh_tensor *y = wh_multiply(x, wh_scalar(2));
    CHECK(on_device(x) && on_device(y) && !on_device(FLOATS(1)));
    CHECK(wh_synchronize(device) == WH_OK && HOLDS(wh_to_place(y, CPU), 2, 4, 6));
}

static void gradients_flow_back_through_a_copy(void)
{
    wh_tensor *x = trainable(matrix(3, FLOATS(1, 2, 3)));
    wh_tensor *a = wh_to_place(wh_to_csr(matrix(2, FLOATS(1, 0, 2, 0, 3, 0))), device);
    wh_tensor *y = wh_matmul(a, wh_to_place(x, device));
    CHECK(on_device(y) && HOLDS(wh_to_place(y, CPU), 7, 6) && wh_backward(y) == WH_OK);
    CHECK(!on_device(grad_of(x)) && HOLDS(grad_of(x), 1, 3, 2));

    CHECK(wh_move_to_place(x, device) == WH_OK && on_device(x) && on_device(grad_of(x)));
    int64_t fallbacks = wh_host_fallbacks();
    CHECK(wh_backward(wh_matmul(a, x)) == WH_OK && wh_host_fallbacks() == fallbacks);
    CHECK(HOLDS(wh_to_place(grad_of(x), CPU), 2, 6, 4));
}

static void a_function_runs_where_its_inputs_are(void)
{
    wh_program *program = wh_program_new();
    wh_set_program(program);
    wh_tensor *x = wh_input("x", WH_FLOAT32, 1, (int64_t[]){-1});
    wh_tensor *y = wh_add(wh_multiply(x, x), wh_scalar(1));
    wh_set_program(NULL);
    wh_function *function = wh_compile(program, 1, (const char *[]){"x"}, 1, &y, 0);
    wh_place places[] = {device, CPU};
    for (int i = 0; i < 2; i++) {
        x = wh_to_place(FLOATS(1, 2, 3), places[i]);
        CHECK(wh_function_run(function, 1, &x, 1, &y) == WH_OK);
        CHECK(same(wh_place_of(y), places[i]) && HOLDS(wh_to_place(y, CPU), 2, 5, 10));
    }
    wh_function_release(function);
    wh_program_release(program);
}

static void errors_leave_the_device_usable(void)
{
    wh_tensor *x = wh_to_place(FLOATS(1, 2), device);
    CHECK(!wh_add(x, FLOATS(1, 2)) && failed_with(WH_ERR_VALUE, "cpu"));
    CHECK(wh_scatter_(x, wh_to_place(INDEX(1, 2), device), wh_neg(x), true) == WH_ERR_INDEX);
    CHECK(failed_with(WH_ERR_INDEX, "index 2 is out of range"));
    CHECK(!wh_to_place(x, (wh_place){device.kind, 99}) && failed_with(WH_ERR_VALUE, "99"));
    CHECK(wh_set_place((wh_place){device.kind, -1}) == WH_ERR_VALUE && same(wh_get_place(), CPU));
    CHECK(!wh_to_place(NULL, device) && wh_move_to_place(NULL, device) != WH_OK);
    CHECK(HOLDS(wh_to_place(wh_add(x, x), CPU), 2, 4));
}

int main(void)
{
    const char *name = getenv("WHERRY_TEST_DEVICE");
    const char *number = name ? strchr(name, ':') : NULL;
    device.kind = name && strncmp(name, "gpu", 3) == 0 ? WH_CUDA : WH_OPENCL;
    device.index = number ? (int)strtol(number + 1, NULL, 10) : 0;
    if (device.index >= wh_device_count(device.kind)) {
        const char *ci = getenv("CI");
        puts("the device is missing, so nothing was tested");
        return ci && strcmp(ci, "true") == 0;
    }
    CHECK(wh_set_place(CPU) == WH_OK);
    run(new_tensors_go_to_the_chosen_place);
    run(gradients_flow_back_through_a_copy);
    run(a_function_runs_where_its_inputs_are);
    run(errors_leave_the_device_usable);
    return failures != 0;
}
