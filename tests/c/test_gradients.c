/* The tape. */
#include "check.h"

#include <pthread.h>

enum { STEPS = 100000, SMALL_STACK = 256 << 10 };

static void gradients_accumulate_until_cleared(void)
{
    wh_tensor *x = trainable(FLOATS(1, 2));
    wh_tensor *y = wh_square(x);
    wh_tensor *seed = FLOATS(10, 100);
    CHECK(wh_is_leaf(x) && !wh_is_leaf(y) && !grad_of(x));
    CHECK(wh_backward_from(1, &y, &seed, WH_RETAIN_GRAPH) == WH_OK && wh_backward(y) == WH_OK);
    CHECK(HOLDS(grad_of(x), 22, 404));
    CHECK(wh_backward(y) && failed_with(WH_ERR_STATE, "retain_graph"));
    CHECK(HOLDS(grad_of(x), 22, 404));
    wh_clear_grad(x, true);
    CHECK(HOLDS(grad_of(x), 0, 0));
    wh_clear_grad(x, false);
    CHECK(!grad_of(x));
}

static void a_gradient_has_a_gradient(void)
{
    wh_tensor *inputs[] = {trainable(FLOATS(2, 3)), trainable(FLOATS(1))};
    wh_tensor *cube = wh_multiply(wh_square(inputs[0]), inputs[0]);
    wh_tensor *first[2] = {NULL, NULL};
    wh_tensor *second = NULL;
    CHECK(wh_gradients(1, &cube, NULL, 2, inputs, WH_RETAIN_GRAPH | WH_CREATE_GRAPH, first) ==
          WH_OK);
    CHECK(HOLDS(first[0], 12, 27) && !first[1]);
    CHECK(wh_gradients(1, first, NULL, 1, inputs, 0, &second) == WH_OK);
    CHECK(HOLDS(second, 12, 18) && !grad_of(inputs[0]));
}

static void recording_can_be_turned_off(void)
{
    wh_tensor *x = trainable(FLOATS(1));
    CHECK(wh_set_grad_enabled(false) && !wh_requires_grad(wh_neg(x)));
    CHECK(!wh_set_grad_enabled(true) && wh_requires_grad(wh_neg(x)));
    CHECK(!wh_requires_grad(wh_detach(x)));
}

static void a_step_of_descent_moves_the_parameter(void)
{
    wh_tensor *x = trainable(FLOATS(4, 8));
    CHECK(wh_sgd_step(x, FLOATS(2, 2), wh_scalar(0.5), 0.25) == WH_OK && HOLDS(x, 2.5, 6));
}

static void master_weights_keep_steps_that_16_bits_lose(void)
{
    wh_tensor *x = wh_cast(FLOATS(256, 256), WH_BFLOAT16);
    wh_tensor *grad = wh_cast(FLOATS(1, 1), WH_BFLOAT16);
    wh_tensor *master = x;
    CHECK(wh_master_init(FLOATS(1), &master) == WH_OK && !master);
    CHECK(wh_sgd_step(x, grad, wh_scalar(0.25), 0) == WH_OK && HOLDS(x, 256, 256));
    CHECK(wh_master_init(x, &master) == WH_OK);
    for (int i = 0; i < 5; i++)
        CHECK(wh_sgd_step_mixed(x, master, grad, wh_scalar(0.25), 0) == WH_OK);
    CHECK(HOLDS(x, 255, 255) && HOLDS(master, 254.75, 254.75));

    CHECK(wh_assign(x, FLOATS(255, 8)) == WH_OK && wh_master_refresh(x, master) == WH_OK);
    CHECK(HOLDS(master, 254.75, 8));
    wh_adam_state state;
    CHECK(wh_adam_init(x, &state) == WH_OK);
    const wh_adam_options by_sign = {.beta1 = 0};
    CHECK(wh_adam_step_mixed(x, master, grad, wh_scalar(0.125), &state, &by_sign) == WH_OK);
    CHECK(HOLDS(x, 255, 7.875) && HOLDS(master, 254.625, 7.875));
    CHECK(wh_adam_step_mixed(x, grad, grad, wh_scalar(1), &state, &by_sign) == WH_ERR_VALUE);
    wh_release(state.moment1);
    wh_release(state.moment2);
    wh_release(state.steps);
    wh_release(master);
}

static wh_tensor *long_tape(wh_tensor *x)
{
    wh_tensor *y = wh_retain(x);
    for (int i = 0; i < STEPS; i++) {
        wh_tensor *next = i % 2 ? wh_add(y, x) : wh_abs(y);
        wh_release(y);
        y = next;
    }
    return y;
}

static void *a_long_tape_is_walked_and_freed_by_loops(void *unused)
{
    wh_tensor *x = trainable(FLOATS(1));
    wh_release(long_tape(x));
    wh_tensor *y = long_tape(x);
    CHECK(wh_backward(y) == WH_OK);
    wh_tensor *grad = grad_of(x);
    CHECK(HOLDS(grad, STEPS / 2.0 + 1));
    wh_release(grad);
    wh_release(y);
    wh_release(x);
    return unused;
}

int main(void)
{
    run(gradients_accumulate_until_cleared);
    run(a_gradient_has_a_gradient);
    run(recording_can_be_turned_off);
    run(a_step_of_descent_moves_the_parameter);
    run(master_weights_keep_steps_that_16_bits_lose);

    pthread_t thread;
    pthread_attr_t small;
    CHECK(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, SMALL_STACK));
    CHECK(!pthread_create(&thread, &small, a_long_tape_is_walked_and_freed_by_loops, NULL) &&
          !pthread_join(thread, NULL));
    pthread_attr_destroy(&small);
    return failures != 0;
}
