/*
 * Proof that a live thread stayed blocked while the holders of locks were read. If all threads of a cycle
 * did, none of them can have released anything meanwhile, so the cycle was whole at one time.
 */
#pragma once

#include "snapshot/waits/inquiry.h"

/* Before any holder is read. Sets `was_in_call` and `totals` of each waiter. */
void stillness_begin(struct inquiry *inquiry);

/* Afterwards. */
bool stillness_holds(const struct waiter *waiter);
