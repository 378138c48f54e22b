/* Checks for the C tests. A failed one is printed and counted, and the test goes on. */
#ifndef TESTS_CHECK_H
#define TESTS_CHECK_H

#include <wherry/wherry.h>

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

static atomic_int failures;

static inline void check(bool ok, const char *text, const char *file, int line)
{
    if (ok)
        return;
    failures++;
    fprintf(stderr, "%s:%d: %s (last error: %s)\n", file, line, text, wh_error_message());
}

#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)

/* Whether the last error is this one. Clears it. */
static inline bool failed_with(wh_status status, const char *text)
{
    bool same = wh_error_status() == status && strstr(wh_error_message(), text);
    if (same)
        wh_error_clear();
    return same;
}

/* Whether dense `x` holds exactly these numbers. */
static inline bool holds(wh_tensor *x, size_t count, const double *expected)
{
    double found[64];
    wh_scope scope = wh_scope_begin();
    bool same = count <= 64 && !wh_to_data(wh_cast(x, WH_FLOAT64), found, count * sizeof *found);
    wh_scope_end(scope, NULL);
    for (size_t i = 0; same && i < count; i++)
        same = found[i] == expected[i];
    return same;
}

static inline wh_tensor *vector(wh_dtype dtype, size_t count, const double *numbers)
{
    wh_scope scope = wh_scope_begin();
    wh_tensor *wide = wh_from_data(numbers, WH_FLOAT64, 1, (int64_t[]){(int64_t)count});
    return wh_scope_end(scope, wh_cast(wide, dtype));
}

static inline wh_tensor *matrix(int64_t rows, wh_tensor *x)
{
    return wh_reshape(x, 2, (int64_t[]){rows, -1});
}

static inline wh_tensor *trainable(wh_tensor *x)
{
    CHECK(wh_set_requires_grad(x, true) == WH_OK);
    return x;
}

static inline wh_tensor *grad_of(wh_tensor *x)
{
    wh_tensor *grad = NULL;
    CHECK(wh_get_grad(x, &grad) == WH_OK);
    return grad;
}

#define NUMBERS(...)                                                                               \
    sizeof((double[]){__VA_ARGS__}) / sizeof(double), (double[])                                   \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }
#define HOLDS(x, ...) holds(x, NUMBERS(__VA_ARGS__))
#define FLOATS(...) vector(WH_FLOAT32, NUMBERS(__VA_ARGS__))
#define INDEX(...) vector(WH_INT64, NUMBERS(__VA_ARGS__))

/* Runs a test inside a scope, so that it need release nothing. */
static inline void run(void (*test)(void))
{
    wh_scope scope = wh_scope_begin();
    wh_error_clear();
    test();
    wh_scope_end(scope, NULL);
}

#endif
