/* Dying would leave traps that kill the program, so the controller goes on, only to let it go. */
#pragma once

#include <setjmp.h>

/* A crash on the main thread comes back here, and a second one is fatal. */
void crash_catch(sigjmp_buf *recovery);
/* Leaves crashes fatal again, once no program depends on us. */
void crash_stop_catching(void);

/* The signal of the crash, or 0. */
int crash_signal(void);
void crash_report(void);
