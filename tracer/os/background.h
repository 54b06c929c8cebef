/* Work for the core that the traced program leaves free. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Background Background;

/* One thread that runs `work` on what is pushed, in order. NULL if no thread can be started. */
Background *background_new(void (*work)(void *item));
void background_push(Background *background, void *item);
/* Waits for the work that has been pushed. */
void background_free(Background *background);

/* While the program waits for the controller, they should not compete for a core. */
void background_hold(bool is_held);
/* For `work` to call often, with no lock held. */
void background_yield(void);
