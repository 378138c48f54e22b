/* Building, running, training, saving and loading programs. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#define _POSIX_C_SOURCE 200809L

#include "check.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const NAMES[] = {"x"};

static wh_tensor *any_vector(void)
{
    return wh_input("x", WH_FLOAT32, 1, (int64_t[]){-1});
}

static wh_tensor *call(wh_function *function, wh_tensor *x)
{
    wh_tensor *y = NULL;
    wh_function_run(function, 1, &x, 1, &y);
    return y;
}

/* x * x + offset. The function outlives its program. */
static wh_function *parabola(wh_tensor *offset, unsigned flags)
{
    wh_program *program = wh_program_new();
    CHECK(wh_set_program(program) == NULL);
    wh_tensor *x = any_vector();
    wh_tensor *y = wh_add(wh_multiply(x, x), offset);
    CHECK(wh_size(y, 0) == -1);
    CHECK(wh_set_program(NULL) == program);
    wh_function *function = wh_compile(program, 1, NAMES, 1, &y, flags);
    wh_program_release(program);
    return function;
}

static void test_a_run_reads_its_input_and_its_held_tensors(void)
{
    for (unsigned flags = 0; flags <= WH_UNOPTIMIZED; flags++) {
        wh_tensor *offset = FLOATS(1);
        wh_function *function = parabola(offset, flags);
        CHECK(HOLDS(call(function, FLOATS(1, 2, 3)), 2, 5, 10));
        CHECK(wh_assign(offset, wh_scalar(10)) == WH_OK);
        wh_tensor *x = trainable(FLOATS(4));
        wh_tensor *y = call(function, x);
        CHECK(HOLDS(y, 26) && wh_backward(y) == WH_OK && HOLDS(grad_of(x), 8));
        wh_function_release(function);
    }
}

static void test_a_program_trains_and_its_clone_for_test_does_not(void)
{
    wh_tensor *weight = trainable(FLOATS(1, 1));
    wh_program *program = wh_program_new();
    wh_set_program(program);
    wh_tensor *y = wh_multiply(any_vector(), weight);
    wh_tensor *grad = NULL;
    CHECK(wh_gradients(1, &y, NULL, 1, &weight, 0, &grad) == WH_OK);
    CHECK(wh_sgd_step(weight, grad, wh_scalar(0.5), 0) == WH_OK);
    wh_set_program(NULL);
    wh_program *clone = wh_program_clone(program, true);
    wh_function *train = wh_compile(program, 1, NAMES, 1, &y, 0);
    wh_function *test = wh_compile(clone, 1, NAMES, 1, &y, 0);

    CHECK(HOLDS(weight, 1, 1));
    CHECK(HOLDS(call(train, FLOATS(1, 4)), 1, 4) && HOLDS(weight, 0.5, -1));
    CHECK(HOLDS(call(test, FLOATS(1, 4)), 0.5, -4) && HOLDS(weight, 0.5, -1));
    CHECK(wh_function_save(train, "unwritten", NULL) && failed_with(WH_ERR_VALUE, "updates"));
    wh_function_release(train);
    wh_function_release(test);
    wh_program_release(clone);
    wh_program_release(program);
}

static void *run_with_own_pattern(void *function)
{
    for (int i = 0; i < 200; i++) {
        wh_scope scope = wh_scope_begin();
        wh_tensor *x =
            wh_sparse_coo(matrix(1, INDEX(i % 2, i % 2)), FLOATS(1, 2), 1, (int64_t[]){2});
        CHECK(HOLDS(wh_to_dense(call(function, x)), i % 2 ? 0 : 9, i % 2 ? 9 : 0));
        wh_scope_end(scope, NULL);
    }
    return NULL;
}

static void test_threads_feed_one_function_different_patterns(void)
{
    wh_program *program = wh_program_new();
    wh_set_program(program);
    wh_tensor *y =
        wh_square(wh_sparse_input("x", WH_COO, WH_FLOAT32, WH_INT64, 1, 1, (int64_t[]){2}));
    wh_set_program(NULL);
    wh_function *function = wh_compile(program, 1, NAMES, 1, &y, 0);
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        CHECK(pthread_create(&threads[i], NULL, run_with_own_pattern, function) == 0);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    wh_function_release(function);
    wh_program_release(program);
}

static void test_a_function_comes_back_from_a_file(void)
{
    char path[] = "program-XXXXXX";
    CHECK(close(mkstemp(path)) == 0);
    CHECK(!wh_function_load(path) && failed_with(WH_ERR_VALUE, "not a Wherry program"));
    wh_function *function = parabola(FLOATS(1), 0);
    CHECK(wh_function_save(function, path, "a parabola") == WH_OK);
    wh_function_release(function);

    function = wh_function_load(path);
    CHECK(strcmp(wh_function_notes(function), "a parabola") == 0);
    CHECK(wh_function_input_count(function) == 1 && wh_function_output_count(function) == 1);
    CHECK(function && strcmp(wh_function_input_name(function, 0), "x") == 0);
    CHECK(wh_dtype_of(wh_function_input(function, 0)) == WH_FLOAT32);
    CHECK(!wh_function_input(function, 1) && !wh_function_input_name(function, -1));
    CHECK(HOLDS(call(function, FLOATS(2, 3)), 5, 10));
    wh_function_release(function);

    CHECK(truncate(path, 64) == 0);
    CHECK(!wh_function_load(path) && failed_with(WH_ERR_VALUE, "truncated"));
    CHECK(remove(path) == 0);
    CHECK(!call(wh_function_load(path), FLOATS(1)) && failed_with(WH_ERR_IO, path));
}

static void test_misuse_is_an_error(void)
{
    CHECK(!any_vector() && failed_with(WH_ERR_STATE, "none is being built"));
    wh_program *program = wh_program_new();
    wh_program *other = wh_program_new();
    wh_set_program(program);
    wh_tensor *y = wh_sin(any_vector());
    wh_set_program(NULL);
    CHECK(!wh_compile(program, 0, NULL, 1, &y, 0) && failed_with(WH_ERR_VALUE, "'x'"));
    CHECK(!wh_compile(program, 1, (const char *[]){"z"}, 1, &y, 0) &&
          failed_with(WH_ERR_VALUE, "no input 'z'"));
    CHECK(!wh_compile(other, 0, NULL, 1, &y, 0) && failed_with(WH_ERR_VALUE, "another program"));

    char start[8];
    CHECK(wh_program_text(program, start, sizeof start) == wh_program_text(program, NULL, 0));
    CHECK(strcmp(start, "program") == 0);
    wh_program_release(program);
    wh_program_release(other);

    wh_function *function = parabola(FLOATS(1), 0);
    CHECK(!call(function, INDEX(1)) && failed_with(WH_ERR_TYPE, "int64"));
    CHECK(!call(function, matrix(1, FLOATS(1))) && failed_with(WH_ERR_VALUE, "[1, 1]"));
    CHECK(wh_function_run(function, 0, NULL, 1, &y) && !y && failed_with(WH_ERR_VALUE, "1 inputs"));
    wh_function_release(function);
}

int main(void)
{
    run(test_a_run_reads_its_input_and_its_held_tensors);
    run(test_a_program_trains_and_its_clone_for_test_does_not);
    run(test_threads_feed_one_function_different_patterns);
    run(test_a_function_comes_back_from_a_file);
    run(test_misuse_is_an_error);
    return failures != 0;
}
