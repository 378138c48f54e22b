#include "core/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local struct {
    wh_status status;
    int system_error;
    const char *operation;
    char message[1024];
} state;

void wh_set_error(wh_status status, const char *format, ...)
{
    /* An argument may be the previous message. */
    char text[sizeof state.message];
    int used = state.operation ? snprintf(text, sizeof text, "%.64s: ", state.operation) : 0;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text + used, sizeof text - (size_t)used, format, arguments);
    va_end(arguments);
    memcpy(state.message, text, strlen(text) + 1);
    state.status = status;
    state.system_error = 0;
}

wh_status wh_fail_errno(const char *action, const char *path)
{
    int code = errno;
    wh_set_error(WH_ERR_IO, "cannot %s '%.800s': %s", action, path, strerror(code));
    state.system_error = code;
    return WH_ERR_IO;
}

int wh_error_errno(void)
{
    return state.system_error;
}

wh_status wh_error_status(void)
{
    return state.status;
}

const char *wh_error_message(void)
{
    return state.message;
}

void wh_error_clear(void)
{
    state.status = WH_OK;
    state.message[0] = '\0';
}

const char *wh_set_operation(const char *name)
{
    const char *previous = state.operation;
    state.operation = name;
    return previous;
}

const char *wh_operation(void)
{
    return state.operation;
}

const char *wh_version(void)
{
    return WH_VERSION;
}
