/* Python's view of threads: their states, their names and the GIL. */
#pragma once

#include "arch/arch.h"
#include "base/table.h"
#include "proc/process.h"
#include "runtimes/python/reader.h"
#include "space/space.h"

enum gil { GIL_UNRELATED, GIL_HELD, GIL_WANTED };

/* A thread that has a CPU, or has been woken, no longer waits for the GIL. */
static inline uint8_t gil_when_runnable(uint8_t gil)
{
	return gil == GIL_HELD ? GIL_HELD : GIL_UNRELATED;
}

/* Goes through the thread states of all interpreters. Start it zeroed. */
struct thread_state_cursor {
	uint64_t interpreter, state;
	int interpreters, states;
};

must_check bool thread_state_next(struct reader *reader, struct thread_state_cursor *cursor);

/* The id that the thread with this pthread_t has in its own PID namespace, or 0. */
pid_t thread_id_of_handle(struct reader *reader, uint64_t handle);

struct listed_thread {
	uint64_t handle; /* its pthread_t */
	uint64_t state;  /* 0 if it has several */
};

/* Fills a table from the id that a thread has in its own PID namespace to a struct listed_thread. */
void threads_list_handles(struct reader *reader, struct table *handles);

/* Fills a table from a pthread_t to the thread's name in `threading`, of NAME_BYTES. */
void threads_list_names(struct reader *reader, const struct space *space, struct table *names);

/* The thread state that holds the GIL which `interpreter` uses, or 0. */
uint64_t gil_holder(struct reader *reader, uint64_t interpreter);

/* Tells one GIL from another. */
uint64_t gil_address(struct reader *reader, uint64_t interpreter);

bool gil_is_awaited_in(struct reader *reader, uint64_t interpreter, const struct system_call *call);
