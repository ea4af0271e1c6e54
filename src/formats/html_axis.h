/* The time axis as the HTML page holds it. page/axis.js reads it. */
#pragma once

#include "profile/view.h"

#include <stdio.h>

/* Writes a JSON object, or null if there is no axis. `place_of_row` tells where the page has each row. */
void html_put_axis(const struct view *view, const uint32_t *place_of_row, FILE *out);
