/* Copying all of a process's data and registers at one instant, with every thread held. */
#pragma once

#include "census/native/threads.h"
#include "space/bulk.h"

/* Says first how long that will take. Fails rather than harm a thread. SIGCHLD must be blocked. */
must_check bool freeze_process(struct census_job *job, struct bulk *bulk, thread_roots_vec *threads,
			       struct error *err);
