/*
 * The sampler: a thread of its own that takes the ticks, so that naming stacks and writing files never leave
 * a gap. It is the target's only tracer, and when it ends the kernel releases whatever it still holds.
 */
#pragma once

#include "proc/selection.h"
#include "sampler/options.h"
#include "sampler/sink.h"
#include "space/modules.h"

struct sampler_progress {
	int64_t elapsed_ns, ticks, samples;
};

struct sampler;

/* Blocks the sampler's signals in the calling thread. Call before any other thread exists. */
void sampler_block_signals(void);

/* The selection and the sink must outlive the sampler. */
struct sampler *sampler_create(struct selection *selection, struct modules *modules, struct sample_sink *sink,
			       const struct sampler_options *options);
void sampler_destroy(struct sampler *sampler);

/* A sampler that was stopped can be started again; the time between is left out. */
must_check bool sampler_start(struct sampler *sampler, struct error *err);
void sampler_stop(struct sampler *sampler);

/* Becomes readable when the time is up or there is nothing left to sample. */
int sampler_done_fd(const struct sampler *sampler);

/*
 * Ends the current batch, whether the sampler runs or not, after giving the sink all that belongs to it. Name
 * or copy its stacks before the next call, and then pass its retired modules to stack_symbolizer_release.
 */
struct batch sampler_take(struct sampler *sampler);

/* Ask this often whether modules or Python code are waiting to be freed, and if so take a batch early. */
int64_t sampler_garbage_check_ns(const struct sampler *sampler); /* longer at a low rate */
bool sampler_has_garbage(const struct sampler *sampler);
struct batch sampler_take_early(struct sampler *sampler);

struct sampler_progress sampler_progress(const struct sampler *sampler);

/* For a stopped sampler: why it had to give up the target, or "". */
const char *sampler_notice(const struct sampler *sampler);
bool sampler_target_exited(const struct sampler *sampler);
