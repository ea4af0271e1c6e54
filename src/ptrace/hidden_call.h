/*
 * Changing the call of a thread whose kernel has hidden it; see struct hidden_calls.
 *
 * Setting PC back repeats a call, but the kernel would then not end it with EINTR for a signal handler. So
 * the thread replays it: it enters the call with a request to stop pending, which breaks the call at once.
 * The kernel shows all at the stop for that call's end, where it is repaired as on any CPU.
 *
 * All of these are safe in a signal handler.
 */
#pragma once

#include "ptrace/stop.h"

/* Fills in the first argument of a call that has a result. False unless that is certain. */
bool hidden_call_find_argument(struct stop *stop);

/* Sets the thread back to enter its call as `number`. Until it has, it counts as having the ERESTART result
 * `code`. */
void hidden_call_rewind(struct stop *stop, int number, int code);

/* For a thread that has been set back. If a handler or job control comes first, ends the call as the kernel
 * would. */
void hidden_call_yield_to_handler(struct stop *stop);

/* For a thread that is entering restart_syscall: has it make the call that this would resume. */
void hidden_call_enter_afresh(const struct stop *stop);
