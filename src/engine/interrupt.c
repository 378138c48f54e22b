#include "engine/interrupt.h"

#include "engine/place.h"
#include "engine/program.h"
#include "engine/transaction.h"

static bool (*should_stop)(void);

void wh_set_interrupt_hook(bool (*hook)(void))
{
    should_stop = hook;
}

wh_status wh_check_interrupt(void)
{
    if (!should_stop || wh_current_program())
        return WH_OK;
    wh_transaction *transaction = wh_open_transaction;
    wh_open_transaction = NULL;
    int depth = wh_suspend_scopes();
    const char *operation = wh_set_operation(NULL);
    const wh_device *ambient = wh_set_ambient_place(NULL);
    bool stopped = should_stop();
    wh_set_ambient_place(ambient);
    wh_set_operation(operation);
    wh_resume_scopes(depth);
    wh_open_transaction = transaction;
    return stopped ? wh_fail(WH_ERR_STATE, "it was interrupted") : WH_OK;
}
