/* The lock or the file that a blocked thread's call is about. It travels at the end of the raw stack. */
#pragma once

#include "stack/capture.h"

/* Adds it to the walker's `raw`, if there is one. For a live thread whose capture has just been unwound. */
void wait_object_append(const struct stack_capture *capture);
