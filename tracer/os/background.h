/* Work for the core that the traced program leaves free. */
#pragma once

#include <glib.h>

/* One thread that runs `work` on what is pushed, in order. NULL if no thread can be started. */
GThreadPool *background_new(GFunc work);
