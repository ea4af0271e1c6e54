#include "sampler/tasks/task_counts.h"

#include <math.h>

struct task_row {
	uint32_t identity, state, stack;
};

struct task_sums {
	int64_t readings, in_this_round;
	double weight_ns;
};

void task_counts_init(struct task_counts *counts)
{
	*counts = (struct task_counts){ .rows = TABLE_OF(struct task_sums) };
}

void task_counts_deinit(struct task_counts *counts)
{
	table_deinit(&counts->stacks);
	table_deinit(&counts->identities);
	table_deinit(&counts->states);
	table_deinit(&counts->notes);
	table_deinit(&counts->rows);
	vec_deinit(&counts->rows_of_round);
	task_counts_init(counts);
}

static uint32_t stack_under_root(struct task_counts *counts, const struct task_list *list,
				 const struct task *task, word_vec *raw)
{
	const code_address *frames = table_key(&list->stacks, task->stack);
	raw->count = 0;
	vec_push(raw, code_address_of(RAW_GROUP, (uintptr_t)task_words(task->kind)->several));
	for (size_t i = 0; i < table_key_size(&list->stacks, task->stack) / sizeof *frames; i++)
		vec_push(raw, frames[i]);
	return table_intern(&counts->stacks, raw->items, raw->count * sizeof *raw->items);
}

void task_counts_add(struct task_counts *counts, pid_t pid, const char *process, const struct task_list *list)
{
	scoped_vec word_vec raw = { 0 };
	const struct task *last = NULL;
	struct task_row row = { 0 };
	vec_each (task, &list->tasks) {
		if (task->on_thread)
			continue;
		if (!last || last->kind != task->kind) {
			struct identity identity =
				identity_of(pid, process, 0, task_words(task->kind)->several);
			row.identity = table_intern(&counts->identities, &identity, sizeof identity);
		}
		last = task;
		row.state = table_intern(&counts->states, task->state, strlen(task->state));
		row.stack = stack_under_root(counts, list, task, &raw);
		uint32_t id = table_intern(&counts->rows, &row, sizeof row);
		if (!((struct task_sums *)table_value(&counts->rows, id))->in_this_round++)
			vec_push(&counts->rows_of_round, id);
		counts->readings++;
	}
	counts->torn += (int64_t)list->torn;
	for (uint32_t id = 0; id < table_count(&list->notes); id++)
		table_intern(&counts->notes, table_key(&list->notes, id), table_key_size(&list->notes, id));
}

void task_counts_end_round(struct task_counts *counts, int64_t weight_ns)
{
	vec_each (id, &counts->rows_of_round) {
		struct task_sums *sums = table_value(&counts->rows, *id);
		sums->readings += sums->in_this_round;
		sums->weight_ns += (double)sums->in_this_round * (double)weight_ns;
		sums->in_this_round = 0;
	}
	counts->rows_of_round.count = 0;
	counts->rounds++;
	counts->weight_ns += weight_ns;
}

void task_counts_symbolize(const struct task_counts *counts, int64_t duration_ns,
			   struct stack_symbolizer *symbolizer, struct profile *profile)
{
	scoped(symbolization_deinit) struct symbolization symbolization;
	symbolization_init(&symbolization, symbolizer, profile);
	symbolization.mappings_may_overlap = true;
	for (uint32_t id = 0; id < table_count(&counts->rows); id++) {
		const struct task_row *row = table_key(&counts->rows, id);
		const struct task_sums *sums = table_value(&counts->rows, id);
		struct label labels[IDENTITY_LABEL_LIMIT + 1];
		size_t count =
			identity_labels(table_key(&counts->identities, row->identity), profile, labels);
		labels[count++] =
			profile_text_label(profile, LABEL_STATE, table_key(&counts->states, row->state));
		struct sample sample = { .stack = symbolize_stack(&symbolization, &counts->stacks,
								  row->stack) };
		sample.labels = profile_add_labels(profile, labels, count);
		int64_t wall_ns = llround(sums->weight_ns * (double)duration_ns / (double)counts->weight_ns);
		profile_add_sample(profile, sample, (int64_t[]){ sums->readings, 0, wall_ns, 0 });
	}
	for (uint32_t id = 0; id < table_count(&counts->notes); id++)
		profile_add_note(profile, "%s", (const char *)table_key(&counts->notes, id));
	profile->facts.task_readings += counts->readings;
	profile->facts.torn_tasks += counts->torn;
}
