/* What is kept of one process's event loops from one reading of tasks to the next. */
#pragma once

#include "runtimes/python/tasks/instances.h"
#include "runtimes/python/tasks/roots.h"

struct event_loops {
	struct task_decoder decoder;
	struct task_roots roots;
	uint64_t generation, space_version, module_count; /* when the roots were found */
	int64_t earliest_ns, due_ns;                      /* for finding them again */
	struct table history;                             /* see listing.c */
	page_plan count_pages;
	struct heap_blocks blocks;
	enum search_area part; /* that a listing searches; HEAP_REST leaves out asyncio's tasks too */
};

/* Makes it if it is NULL. */
struct event_loops *event_loops_get(struct event_loops **loops);

/* Makes it if it is NULL, and finds the roots again if that is due. The process must run Python. */
void event_loops_refresh(struct event_loops **loops, struct python_subject subject);

/* It may be NULL. */
void event_loops_destroy(struct event_loops *loops);
