/* A thread's or a task's stack, as the text of a snapshot shows it. */
#pragma once

#include "snapshot/snapshot.h"

#include <stdio.h>

void write_stack_text(const struct snapshot_stack *stack, FILE *out);

/* Adds words that are equal for stacks which look the same. */
void append_stack_key(const struct snapshot_stack *stack, word_vec *key);
