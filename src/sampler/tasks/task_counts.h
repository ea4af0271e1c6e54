/* The sums of the readings of suspended tasks, and the wall time that they become in a profile. */
#pragma once

#include "stack/identity.h"
#include "stack/symbolization.h"
#include "stack/task_list.h"

struct task_counts {
	struct table stacks, identities, states, notes;
	struct table rows;
	id_vec rows_of_round;
	int64_t rounds, readings, torn;
	int64_t weight_ns; /* of all rounds */
};

void task_counts_init(struct task_counts *counts);

/* Leaves them empty and usable. */
void task_counts_deinit(struct task_counts *counts);

/* One process's part of a round. */
void task_counts_add(struct task_counts *counts, pid_t pid, const char *process,
		     const struct task_list *list);

/* Says how much time the round that has just been added stands for. */
void task_counts_end_round(struct task_counts *counts, int64_t weight_ns);

/* Shares `duration_ns` among the rounds by their weights, and adds the rows to a time profile. */
void task_counts_symbolize(const struct task_counts *counts, int64_t duration_ns,
			   struct stack_symbolizer *symbolizer, struct profile *profile);
