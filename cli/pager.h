/* Colour and a pager for standard output, by git's conventions. */
#pragma once

#include "proto/field.h"

/* clang-format off */
#define COLOUR_OPTION                                                                              \
    { .name = "color", .choices = CHOICES("auto", "always", "never"), .fallback = "auto",          \
      .help = "always, never, or auto: on a terminal, without $NO_COLOR." }
#define PAGER_OPTIONS                                                                              \
    COLOUR_OPTION, { .name = "no-pager", .type = FIELD_FLAG, .help = "Do not use $PAGER or less." }
/* clang-format on */

/* The values are ANSI's. */
enum colour {
    COLOUR_NONE = 0,
    COLOUR_BOLD = 1,
    COLOUR_RED = 31,
    COLOUR_GREEN = 32,
    COLOUR_YELLOW = 33,
    COLOUR_CYAN = 36,
};

/* Call one of these first. The second also starts the pager, if the output is a terminal. */
void output_begin(const json_t *options);
void output_begin_paged(const json_t *options);
/* Waits until the pager is closed. Fails if anything could not be written. */
int output_end(struct error *err);

/* Whether a person reads the output, so that text from a sandbox must be made harmless. */
bool output_is_for_person(void);
/* Until the next call. It prints nothing while colour is off. */
void output_colour(enum colour colour);
