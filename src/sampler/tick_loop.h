/* What the sampler's thread does: it sleeps until a tick or a probe is due, takes it, and fills batches. */
#pragma once

#include "sampler/engine/perf_source.h"
#include "sampler/options.h"
#include "sampler/scheduling/schedule.h"
#include "sampler/threads/process_tree.h"

struct tick_loop {
	struct sampler_options options;
	struct process_tree tree;
	struct tick_context context;
	struct perf_source perf;
	struct schedule schedule;
	int64_t deadline_ns, batch_start_ns, batch_start_cpu_ns, garbage_due_ns, clock_offset_ns;
	bool sampling;

	/* Other threads may read these. */
	_Atomic bool has_garbage;
	_Atomic int64_t elapsed_ns, ticks, samples;
};

/* Called after each waking, to do what another thread has asked. False to stop. */
typedef bool command_server(void *owner);

void tick_loop_init(struct tick_loop *loop, struct selection *selection, struct modules *modules,
		    struct sample_sink *sink, const struct sampler_options *options);
void tick_loop_deinit(struct tick_loop *loop);

/*
 * Call these three in order, on the one thread that is to trace the target. The first chooses the engine, the
 * second samples until the time is up, the target is gone or it is told to stop, and the third lets late
 * stops go until it is told to stop.
 */
void tick_loop_begin(struct tick_loop *loop);
void tick_loop_run(struct tick_loop *loop, command_server *serve, void *owner);
void tick_loop_end(struct tick_loop *loop, command_server *serve, void *owner);

/* See their namesakes in sampler.h. */
struct batch tick_loop_take(struct tick_loop *loop, bool early);
int64_t tick_loop_garbage_check_ns(const struct tick_loop *loop);
const char *tick_loop_notice(const struct tick_loop *loop);
