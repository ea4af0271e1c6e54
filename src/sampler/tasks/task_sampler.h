/*
 * Sampling suspended tasks, for --tasks. A round reads them all, which can take far longer than a tick may,
 * and stops nothing. So rounds are taken by the main thread, at ordinary priority, and share nothing with the
 * sampler.
 */
#pragma once

#include "proc/selection.h"
#include "profile/profile.h"

#include <sys/types.h>

struct task_sampler;

struct task_sampler *task_sampler_create(struct selection *selection, bool subprocesses, int rate_hz,
					 bool use_debuginfod);

/* It may be NULL. */
void task_sampler_destroy(struct task_sampler *sampler);

/* Takes a round if one is due. Returns the time of the next. */
int64_t task_sampler_run(struct task_sampler *sampler);

/* Would task_sampler_collect free files or memory? */
bool task_sampler_has_garbage(const struct task_sampler *sampler);

/* Adds the rounds since the last call, which stand for that much time. */
void task_sampler_collect(struct task_sampler *sampler, int64_t duration_ns, struct profile *profile);
