/* Following a process's allocations: a thread that installs the hooks, answers them, and removes them. */
#pragma once

#include "heap/ledger.h"

struct tracer;

/* Takes over `process`. Only reads. */
struct tracer *tracer_create(struct process process, struct modules *modules, uint64_t interval);
void tracer_destroy(struct tracer *tracer);

/* Only reads. The error says why the process must not be hooked. */
must_check bool tracer_examine(struct tracer *tracer, bool despite_seccomp, struct error *err);

must_check bool tracer_start(struct tracer *tracer, struct error *err);

/* Points the target's calls back at its allocator. Collect first: from here on no free is seen. */
void tracer_stop(struct tracer *tracer);

/* Becomes readable when the target exits or calls exec. */
int tracer_done_fd(const struct tracer *tracer);

/* Between these two the target is not touched, and does not wait for pidprof. */
void tracer_pause(struct tracer *tracer);
void tracer_resume(struct tracer *tracer);

int64_t tracer_samples(const struct tracer *tracer);

/* What is live now, and all that has been allocated. */
void tracer_collect(struct tracer *tracer, struct namer *namer, struct profile *profile);
