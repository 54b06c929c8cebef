/* From a database back to a Profile. Every id is checked, as the file may be damaged. */
#pragma once

#include "store/read/database.h"

/* Adds all that the database holds to what the profile has. */
bool load_everything(Profile *profile, Database *database, GError **error);

/*
 * Adds the contexts and their names. If `only` is not NULL, it may leave out the contexts that
 * neither are of such a function nor lead to one.
 */
bool load_contexts(Profile *profile, Database *database, char **only, GError **error);
