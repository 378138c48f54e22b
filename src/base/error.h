/* The calling thread's error. Messages start with the operation that the user called,
 * which is the outermost named scope (scope.h). */
#ifndef WH_BASE_ERROR_H
#define WH_BASE_ERROR_H

#include "base/util.h"
#include "wherry/base.h"

void wh_set_error(wh_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3), cold));

/* Record a failure, as an expression for `return`. */
#define wh_fail(status, ...) (wh_set_error(status, __VA_ARGS__), (wh_status)(status))
#define wh_fail_null(status, ...) (wh_set_error(status, __VA_ARGS__), NULL)

/* Records WH_ERR_IO for `errno` on `path`; `action` is a verb such as "open". */
wh_status wh_fail_errno(const char *action, const char *path);

/* The `errno` behind the last WH_ERR_IO. */
int wh_error_errno(void);

/* The status to pass on for a NULL result or operand: the error that caused it, or a new
 * one if the NULL came from the caller. */
static inline wh_status wh_failure(void)
{
    wh_status status = wh_error_status();
    return status != WH_OK ? status : wh_fail(WH_ERR_VALUE, "an argument is NULL");
}

extern WH_THREAD_LOCAL const char *wh_operation_name;

static inline const char *wh_operation(void)
{
    return wh_operation_name;
}

/* Names the operation for later messages, and returns the previous name. */
static inline const char *wh_set_operation(const char *name)
{
    const char *previous = wh_operation_name;
    wh_operation_name = name;
    return previous;
}

#define WH_TRY(expression)                                                                         \
    do {                                                                                           \
        wh_status try_status = (expression);                                                       \
        if (try_status != WH_OK)                                                                   \
            return try_status;                                                                     \
    } while (0)

#endif
