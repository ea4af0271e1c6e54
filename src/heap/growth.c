#include "heap/growth.h"

#include "profile/columns.h"

void growth_init(struct growth *growth, pid_t tid)
{
	*growth = (struct growth){ .allocations = EMPTY_ALLOCATION_TABLE };
	growth->older_bytes = growth->peak_bytes = process_anonymous_bytes(tid);
}

void growth_deinit(struct growth *growth)
{
	allocation_table_deinit(&growth->allocations);
}

void growth_add(struct growth *growth, pid_t tid, const running_stack_vec *stacks,
		const struct capture_facts *facts)
{
	if (facts->start_ns)
		capture_facts_add(&growth->facts, facts);
	int64_t cpu_ns = 0, rise = process_anonymous_bytes(tid) - growth->peak_bytes;
	vec_each (stack, stacks)
		cpu_ns += stack->cpu_ns;
	/* Only a new peak counts, or memory that is taken and given back would look like a leak.
	 * If no thread was seen running, the rise waits for the next that is. */
	if (rise <= 0 || !cpu_ns)
		return;
	growth->peak_bytes += rise;
	vec_each (stack, stacks) {
		uint32_t site = allocation_table_site(&growth->allocations, stack->raw, stack->bytes,
						      *stack->identity, NULL);
		*allocation_table_values(&growth->allocations, site) +=
			(double)rise * (double)stack->cpu_ns / (double)cpu_ns;
	}
}

void growth_collect(const struct growth *growth, struct stack_symbolizer *symbolizer, struct profile *profile)
{
	allocation_table_symbolize(&growth->allocations, symbolizer, profile);
	profile->facts = growth->facts;
	profile_add_note(profile, "growth of resident memory, given to the stacks that ran while it grew; "
				  "not allocations, and not what is still in use");
	profile_note_older_memory(profile, growth->older_bytes);
}

void profile_add_growth_columns(struct profile *profile)
{
	profile_add_column(profile, COLUMN_GROWTH, "bytes");
}
