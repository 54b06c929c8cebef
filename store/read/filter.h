/* --hide and --only, as changes to a frozen profile, so that no report or export need know them. */
#pragma once

#include "store/profile.h"

/*
 * A frozen profile without the frames whose function, file or module matches. Their bytes and
 * samples go to the nearest caller that is left. That may be an inlined one, so every frame becomes
 * a context.
 */
Profile *filter_hide(const Profile *profile, char **globs);

/* Takes all weight from the contexts of the functions that do not match. */
void filter_only(Profile *profile, char **globs);
