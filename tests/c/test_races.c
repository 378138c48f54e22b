/* Threads that come at once to whatever the library builds on first use. ThreadSanitizer runs this
 * too, in `make test-threads`. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#define _POSIX_C_SOURCE 200809L

#include "fingerprint.h"

#include <pthread.h>

enum { CALLERS = 3, JOBS = 9, WIDTH = 8, TAPES = 200 };

static wh_tensor *shared, *features, *leaf, *tapes[TAPES];
static wh_function *function;
static uint64_t expected[JOBS];
static atomic_int callers_started, passes;
static pthread_barrier_t gate;

static void on_all_callers(void *(*caller)(void *))
{
    pthread_t threads[CALLERS];
    CHECK(pthread_barrier_init(&gate, NULL, CALLERS) == 0);
    for (int i = 0; i < CALLERS; i++)
        if (pthread_create(&threads[i], NULL, caller, NULL) != 0)
            abort();
    for (int i = 0; i < CALLERS; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&gate);
}

static wh_tensor *gradient_in(wh_tensor *y, wh_tensor *x)
{
    wh_tensor *grad = NULL;
    CHECK(wh_gradients(1, &y, NULL, 1, &x, 0, &grad) == WH_OK);
    return grad;
}

static wh_tensor *job(int number, wh_tensor *a)
{
    wh_tensor *y = NULL;
    switch (number) {
    case 0:
        return gradient_in(wh_square(wh_matmul(a, features)), features);
    case 1:
        return gradient_in(wh_matmul(wh_softmax(a, 1), features), a);
    case 2:
        return wh_to_csr(wh_add(a, transposed(a)));
    case 3:
        return wh_masked_matmul(features, transposed(features), a);
    case 4:
        return wh_sum(a, 1, (int64_t[]){0}, false);
    case 5:
        return wh_matmul(wh_index_select(a, INDEX(3, 1), 0), a);
    case 6:
        return wh_sum(wh_to_dense(a), 1, (int64_t[]){1}, false);
    case 7:
        return wh_to_coo(wh_reshape(a, 1, (int64_t[]){-1}), 1);
    default:
        CHECK(wh_function_run(function, 1, &a, 1, &y) == WH_OK);
        return y;
    }
}

/* A step is remembered the second time, and recalled the third. */
static void *take_jobs(void *unused)
{
    int self = callers_started++;
    pthread_barrier_wait(&gate);
    for (int i = 0; i < JOBS; i++) {
        int number = (i + self / CALLERS) % JOBS;
        wh_scope scope = wh_scope_begin();
        CHECK(fingerprint(0, job(number, shared)) == expected[number]);
        CHECK(wh_set_num_threads(1 + (self + i) % 3) == WH_OK);
        wh_scope_end(scope, NULL);
    }
    return unused;
}

static wh_tensor *fresh_matrix(int64_t size, int64_t entries, bool compressed)
{
    wh_seed(2);
    wh_tensor *a = scattered(size, entries);
    if (!compressed)
        return trainable(a);
    a = wh_to_csr(wh_add(a, transposed(a)));
    return trainable(wh_to_coo(
        wh_sparse_csr(wh_crows(a), wh_cols(a), wh_values(a), 2, (int64_t[]){size, size}), 2));
}

static void compile_function(int64_t size)
{
    wh_program *program = wh_program_new();
    wh_set_program(program);
    wh_tensor *a =
        wh_sparse_input("a", WH_COO, WH_FLOAT32, WH_INT64, 2, 2, (int64_t[]){size, size});
    wh_tensor *y = wh_tanh(wh_matmul(transposed(wh_square(a)), features));
    wh_set_program(NULL);
    function = wh_compile(program, 1, (const char *[]){"a"}, 1, &y, 0);
    wh_program_release(program);
}

static void share_matrices(int64_t size, int64_t entries, int rounds)
{
    features = trainable(wh_normal(0, 1, WH_AUTO, 2, (int64_t[]){size, WIDTH}));
    for (int compressed = 0; compressed < 2; compressed++) {
        compile_function(size);
        wh_tensor *own = fresh_matrix(size, entries, compressed);
        for (int number = 0; number < JOBS; number++)
            expected[number] = fingerprint(0, job(number, own));
        for (int round = 0; round < rounds; round++) {
            wh_function_release(function);
            compile_function(size);
            shared = fresh_matrix(size, entries, compressed);
            on_all_callers(take_jobs);
        }
        wh_function_release(function);
    }
}

static void small_matrices_are_shared(void)
{
    share_matrices(20, 60, JOBS);
}

/* These are large enough for the pool, and for the cache of blocks. */
static void large_matrices_are_shared(void)
{
    share_matrices(400, 20000, 1);
}

static void *add_to_leaf(void *unused)
{
    pthread_barrier_wait(&gate);
    for (int i = 0; i < 100; i++) {
        wh_scope scope = wh_scope_begin();
        CHECK(wh_backward(wh_matmul(leaf, features)) == WH_OK);
        CHECK(wh_nnz(grad_of(leaf)) == 2);
        wh_scope_end(scope, NULL);
    }
    return unused;
}

static void no_gradient_of_a_shared_leaf_is_lost(void)
{
    leaf =
        trainable(wh_sparse_coo(matrix(2, INDEX(1, 0, 0, 1)), FLOATS(5, 7), 2, (int64_t[]){2, 2}));
    features = matrix(2, FLOATS(1, 2));
    on_all_callers(add_to_leaf);
    CHECK(HOLDS(wh_values(grad_of(leaf)), CALLERS * 200, CALLERS * 100));
}

static void *walk_tapes(void *unused)
{
    for (int i = 0; i < TAPES; i++) {
        pthread_barrier_wait(&gate);
        if (wh_backward(tapes[i]) == WH_OK)
            passes++;
        else
            CHECK(failed_with(WH_ERR_STATE, "an earlier backward pass freed"));
    }
    return unused;
}

static void passes_over_one_tape_are_whole_or_refused(void)
{
    leaf = trainable(FLOATS(3));
    for (int i = 0; i < TAPES; i++)
        tapes[i] = wh_square(leaf);
    on_all_callers(walk_tapes);
    CHECK(passes >= TAPES && HOLDS(grad_of(leaf), 6 * passes));
}

static void *draw(void *unused)
{
    pthread_barrier_wait(&gate);
    for (int i = 0; i < 50; i++)
        wh_release(wh_uniform(0, 1, WH_AUTO, 1, (int64_t[]){4}));
    return unused;
}

static void each_draw_takes_its_own_place_in_the_sequence(void)
{
    wh_seed(3);
    for (int i = 0; i < CALLERS * 50; i++)
        wh_uniform(0, 1, WH_AUTO, 1, (int64_t[]){4});
    uint64_t next = fingerprint(0, wh_uniform(0, 1, WH_AUTO, 1, (int64_t[]){4}));
    wh_seed(3);
    on_all_callers(draw);
    CHECK(fingerprint(0, wh_uniform(0, 1, WH_AUTO, 1, (int64_t[]){4})) == next);
}

int main(void)
{
    on_all_callers(draw); /* the first use of the library */
    run(small_matrices_are_shared);
    run(large_matrices_are_shared);
    run(no_gradient_of_a_shared_leaf_is_lost);
    run(passes_over_one_tape_are_whole_or_refused);
    run(each_draw_takes_its_own_place_in_the_sequence);
    return failures != 0;
}
