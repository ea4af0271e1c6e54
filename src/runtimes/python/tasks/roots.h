/* Where a process's event loops keep their tasks, as found from the modules that it has imported. */
#pragma once

#include "runtimes/python/tasks/decoder.h"

struct weak_set {
	uint64_t set;     /* of weak references */
	uint64_t remover; /* the callback that each of them has */
};

/* From 3.14 tasks in C are in linked lists, at offsets that _asyncio publishes. Before, all are 0. */
struct task_lists {
	int task_node, interpreter_head, thread_head, thread_running_task;
};

/* Start it zeroed. */
struct task_roots {
	VEC(struct weak_set) weak_sets;
	word_vec current_tasks; /* dicts from a loop to the task that it is running */
	struct task_lists lists;
	word_vec unlisted_types; /* nothing lists their instances: greenlets and Tornado's runners */
	char unknown[100];       /* a library whose structures are not known, or "" */
};

/* Replaces them. */
void roots_find(struct task_decoder *decoder, struct task_roots *roots);
void roots_deinit(struct task_roots *roots);

/* Changes when a module is imported. */
uint64_t count_modules(struct reader *reader);
