#include "base/error.h"

#include "base/thread.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MESSAGE_BYTES = 1024 };

WH_THREAD_LOCAL const char *wh_operation_name;

static WH_THREAD_LOCAL struct {
    wh_status status;
    int system_error;
} state;

static char *message(void)
{
    static wh_thread_key key = {.finish = free};
    return wh_thread_block(&key, MESSAGE_BYTES);
}

void wh_set_error(wh_status status, const char *format, ...)
{
    /* An argument may be the previous message. */
    char text[MESSAGE_BYTES];
    int used = wh_operation() ? snprintf(text, sizeof text, "%.64s: ", wh_operation()) : 0;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text + used, sizeof text - (size_t)used, format, arguments);
    va_end(arguments);
    char *kept = message();
    if (kept)
        memcpy(kept, text, strlen(text) + 1);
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
    if (state.status == WH_OK)
        return "";
    const char *text = message();
    return text && *text ? text : "no memory to describe the error";
}

void wh_error_clear(void)
{
    state.status = WH_OK;
}

const char *wh_version(void)
{
    return WH_VERSION;
}
