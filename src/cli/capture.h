/* A target being sampled, and the profile that its samples go to. */
#pragma once

#include "cli/events.h"
#include "cli/target.h"
#include "sampler/counting/counter.h"
#include "sampler/sampler.h"
#include "sampler/tasks/task_sampler.h"

struct capture {
	struct target target;
	int events;
	/* Without --subprocesses: the target, and the CPU time of its descendants when the last batch ended.
	 */
	bool watches_descendants;
	struct process process;
	int64_t descendants_cpu_ns;
	struct table notes_logged;
	struct modules modules;
	struct stack_symbolizer symbolizer;
	struct counter counter;
	struct sampler *sampler;
	struct task_sampler *tasks; /* or NULL */
};

/* Opens or starts the target. Samples go to `sink`, or if that is NULL to the counter. Deinitialise the
 * capture even after a failure. */
must_check bool capture_open(struct capture *capture, const struct options *options, struct sample_sink *sink,
			     struct error *err);
/* May be called twice. */
void capture_deinit(struct capture *capture);
#define scoped_capture scoped(capture_deinit) struct capture

/* Waits for a signal or for `fd`, which may be -1. If `sampling`, it takes the rounds of tasks meanwhile, and
 * also wakes when the sampler is done. */
enum wake capture_wait_for(struct capture *capture, bool sampling, int fd, int64_t deadline_ns);

/* WAKE_END also when the sampler is done. Ctrl-Z is dealt with here. */
enum wake capture_wait(struct capture *capture, int64_t deadline_ns);

/* Stops sampling, and says why if the target ended it. */
void capture_stop(struct capture *capture, struct profile *profile);

/* Adds the samples since the last call. */
void capture_collect(struct capture *capture, struct profile *profile);

/* The same within an interval: CPU time that no sample has seen waits for a later call. */
void capture_collect_early(struct capture *capture, struct profile *profile);

/* That, but only if it lets files or memory be freed. Call it every GARBAGE_CHECK_NS. */
void capture_collect_garbage(struct capture *capture, struct profile *profile);

/* Adds and logs the notes on what a batch is missing, after any that the profile has had since `first`. */
void capture_note_omissions(struct capture *capture, const struct batch *batch, struct profile *profile,
			    size_t first);

/* Some formats have no place for notes, so those that tell what is missing are also logged, once each. */
void capture_log_notes(struct capture *capture, const struct profile *profile, size_t first);
