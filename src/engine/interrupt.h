/* Letting an interpreter stop long work between two operations, as for Ctrl-C. */
#ifndef WH_ENGINE_INTERRUPT_H
#define WH_ENGINE_INTERRUPT_H

#include "wherry/base.h"

/* The hook may run the application's signal handlers, and returns whether to stop. */
void wh_set_interrupt_hook(bool (*hook)(void));

/* Fails if the hook asks to stop. The hook runs outside the caller's scopes and transaction. */
wh_status wh_check_interrupt(void);

#endif
