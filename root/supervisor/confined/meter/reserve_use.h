/*
 * What all of one user's sandboxes have taken out of a volume's reserve. It outlasts them, so that
 * a user gets no more grace by making many sandboxes, or by restarting one.
 * For the meter's main thread alone.
 */
#pragma once

#include "root/supervisor/confined/meter/volume.h"

/* `growth` is negative for what was freed. Nobody is held to have taken more than is missing. */
void reserve_use_add(const struct volume *volume, enum supply supply, const char *owner,
                     int64_t growth);
uint64_t reserve_use_of(const struct volume *volume, enum supply supply, const char *owner);
