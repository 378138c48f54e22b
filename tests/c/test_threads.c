/* Callers on several threads, and the library's own pool. */
#include "check.h"

#include <pthread.h>

enum { CALLERS = 4, ROUNDS = 5, NODES = 600, WIDTH = 32 };

static wh_tensor *adjacency, *features, *counter, *expected;

static wh_tensor *gradient(wh_tensor *sparse)
{
    wh_tensor *x = trainable(wh_clone(features));
    CHECK(wh_backward(wh_square(wh_matmul(sparse, x))) == WH_OK);
    return grad_of(x);
}

static bool same(wh_tensor *x, wh_tensor *y)
{
    return HOLDS(wh_all(wh_equal(x, y), 0, NULL, false), 1);
}

static void *caller(void *unused)
{
    CHECK(wh_error_status() == WH_OK && wh_is_grad_enabled());
    for (int round = 0; round < ROUNDS; round++) {
        wh_scope scope = wh_scope_begin();
        CHECK(same(gradient(adjacency), expected));
        CHECK(wh_backward(wh_neg(counter)) == WH_OK);
        CHECK(!wh_unsqueeze(features, 7) && failed_with(WH_ERR_INDEX, "axis 7"));
        wh_scope_end(scope, NULL);
    }
    return unused;
}

static wh_tensor *random_matrix(void)
{
    wh_seed(1);
    return wh_to_csr(wh_relu(wh_uniform(-9, 1, WH_AUTO, 2, (int64_t[]){NODES, NODES})));
}

/* The callers race to build the caches of a pattern that nothing has used. */
static void callers_share_tensors_but_not_errors_or_modes(void)
{
    features = wh_normal(0, 1, WH_AUTO, 2, (int64_t[]){NODES, WIDTH});
    counter = trainable(FLOATS(0));
    CHECK(wh_set_num_threads(1) == WH_OK);
    expected = gradient(random_matrix());
    CHECK(wh_set_num_threads(3) == WH_OK && wh_get_num_threads() == 3);
    adjacency = random_matrix();

    CHECK(!wh_cast(features, (wh_dtype)42));
    wh_set_grad_enabled(false);
    pthread_t threads[CALLERS];
    int started = 0;
    while (started < CALLERS && !pthread_create(&threads[started], NULL, caller, NULL))
        started++;
    CHECK(started == CALLERS);
    for (int i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    CHECK(!wh_set_grad_enabled(true) && failed_with(WH_ERR_TYPE, "42"));
    CHECK(HOLDS(grad_of(counter), -CALLERS * ROUNDS));
}

static void *make_many(void *made)
{
    wh_scope scope = wh_scope_begin();
    wh_tensor *sum = FLOATS(0);
    for (int i = 0; i < 1000; i++)
        sum = wh_add(sum, wh_scalar(1));
    *(wh_tensor **)made = wh_scope_end(scope, sum);
    return NULL;
}

static void a_tensor_outlives_the_thread_that_made_it(void)
{
    wh_tensor *made = NULL;
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, make_many, (void *)&made) && !pthread_join(thread, NULL));
    CHECK(HOLDS(made, 1000));
    wh_release(made);
}

int main(void)
{
    run(callers_share_tensors_but_not_errors_or_modes);
    run(a_tensor_outlives_the_thread_that_made_it);
    return failures != 0;
}
