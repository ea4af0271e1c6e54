/*
 * The CPU time between a request to stop and the stop.
 *
 * A thread stops only on its way out of the kernel, which a call such as fork or munmap can put off for many
 * milliseconds. Its stack cannot change meanwhile, so the kernel's count of its run time tells exactly what
 * that stack has used, and probes pass over it.
 *
 * That is fair only if a call on any CPU is soon noticed. While the sampler stays on one CPU it would miss
 * the others' calls whole, and nothing would make up for them. So then probes go on, and add to the request's
 * weight.
 */
#pragma once

#include "sampler/engine/tick_context.h"

/* As the request goes out. */
void late_stop_begin(const struct tick_context *context, struct thread *thread);

bool late_stop_is_probed(const struct thread *thread);
void late_stop_add_probe(struct thread *thread, const struct purpose *found, int64_t now_ns);

/* Has it worked on in the kernel since then, by the last reading of its run time? */
bool late_stop_has_worked(const struct thread *thread);

/* For a thread that has stopped. 0 if it was prompt, or if something else samples it meanwhile. */
int64_t late_stop_measure(struct thread *thread);

/* For a stop that was let go unread. Late ones are the likeliest to be, so their time cannot be dropped. */
void late_stop_note_dismissal(struct tick_context *context, struct thread *thread);

/* At a batch's end: a call that has long been under way is [unplaced] so far. */
void late_stops_settle(struct tick_context *context, struct moment now);
