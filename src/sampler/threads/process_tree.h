/* The processes being sampled: the selected ones and, if asked, their descendants. */
#pragma once

#include "proc/selection.h"
#include "sampler/threads/thread_table.h"

struct process_tree {
	struct stack_walker walker;
	struct sample_sink *sink;
	struct selection *selection;
	uint64_t additions; /* of the selection, when it was last listed */
	bool subprocesses;
	bool reads_every_process; /* at each tick, so that none is dormant */
	bool is_several;          /* more than one process is, or may come to be, selected */
	bool follows;             /* it waits for new ones, even with none left */
	bool is_new;              /* pidprof has just started the target, so all its CPU time counts */
	thread_table_vec processes;
	/* Those that are not dormant. Valid from process_tree_update until the tick has read them. */
	thread_table_vec awake;
	/* What the last process_tree_find_new has taken from the selection, with their descendants. */
	pid_vec arrivals;
	struct table refused;        /* PIDs that may not be sampled */
	struct table refused_before; /* the same before the last thorough search */
	struct error refusal;        /* why the first descendant was refused, or "" */
	int64_t searched_ns;
};

void process_tree_init(struct process_tree *tree, struct selection *selection, struct modules *modules,
		       struct sample_sink *sink, bool subprocesses, bool is_new);
void process_tree_deinit(struct process_tree *tree);

/* NULL if it is not being sampled. */
struct thread_table *process_tree_find(const struct process_tree *tree, pid_t pid);

/* Finds the processes and their threads afresh, as at an attach. */
void process_tree_begin(struct process_tree *tree, struct moment now);

/* After that: the CPU time so far does not count, unless the target is new. */
void process_tree_start_counting(struct process_tree *tree, struct moment now);

/* Before a tick: finds new and ended threads. */
void process_tree_update(struct process_tree *tree, struct batch *batch, struct moment now);
size_t process_tree_count_threads(const struct process_tree *tree);

/* After a tick: finds the threads and processes that have appeared. True if there are any. */
bool process_tree_find_new(struct process_tree *tree, struct moment now);

/* Adopts every descendant that there is now, if they are wanted. */
void process_tree_search(struct process_tree *tree, struct moment now);

/* After a tick: reports and drops the processes that have ended. */
void process_tree_sweep(struct process_tree *tree, struct batch *batch, struct moment now);

bool process_tree_is_alive(const struct process_tree *tree);

/* Gives the sink everything up to `now`. `window_ns` is as in struct thread_report. */
void process_tree_report(struct process_tree *tree, struct batch *batch, struct moment now,
			 int64_t window_ns);

/* Would process_tree_retire find anything? Costs a system call for each module. */
bool process_tree_has_garbage(struct process_tree *tree);

/* Gives a batch that has been reported the modules and the Python code that later batches do not need. */
void process_tree_retire(struct process_tree *tree, struct batch *batch, bool sampling);

/* Gives the next batch the stacks of the threads' current observations. */
void process_tree_carry_over(struct process_tree *tree, const struct batch *from, struct batch *to);
