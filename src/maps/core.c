#include "maps/core.h"

#include "profile/columns.h"

enum { SIZE, DUMPED };

void profile_add_core_columns(struct profile *profile)
{
	profile_add_column(profile, COLUMN_SIZE, "bytes");
	profile->default_column = profile_add_column(profile, COLUMN_DUMPED, "bytes");
}

/*
 * The C library puts a thread's own data at the top of the stack that it maps for it. A stack pointer alone
 * would not do: a fiber's lies in the heap.
 */
static void find_stacks(const struct core *core, bool *is_stack)
{
	enum { THREAD_DATA_LIMIT_BYTES = 64 << 10 };
	vec_each (thread, &core->process.threads) {
		uint64_t sp = thread->state.registers.value[REGISTER_SP], own = thread->state.thread_pointer;
		const struct core_mapping *found = vec_find_range(&core->maps.mappings, sp);
		if (found && !*found->mapping.path && sp < own && own < found->mapping.end &&
		    found->mapping.end - own <= THREAD_DATA_LIMIT_BYTES)
			is_stack[found - core->maps.mappings.items] = true;
	}
}

void core_list_usages(const struct core *core, struct usages *usages, struct profile *profile)
{
	const struct core_process *process = &core->process;
	if (!process->from_kernel && process->threads.count)
		profile_add_note(profile, "gcore does not list anonymous memory that it leaves out, such as "
					  "what is marked MADV_DONTDUMP");
	scoped_free bool *is_stack = allocate(core->maps.mappings.count, sizeof *is_stack);
	find_stacks(core, is_stack);
	uint64_t total = 0;
	vec_each (each, &core->maps.mappings) {
		uint64_t size = each->mapping.end - each->mapping.start;
		/* No CPU has more addresses, and sums must not overflow. */
		if (size > (UINT64_C(1) << 57) - total) {
			profile_add_note(profile,
					 "the core file is damaged: impossibly large mappings are left out");
			continue;
		}
		total += size;
		struct usage usage = { .mapping = each->mapping,
				       .values = { [SIZE] = (int64_t)size, [DUMPED] = (int64_t)each->dumped },
				       .is_stack = is_stack[each - core->maps.mappings.items] };
		if (!process->file_note && !*usage.mapping.path && !usage.is_stack)
			usage.mapping.path = USAGE_UNKNOWN_PATH;
		vec_push(&usages->all, usage);
	}
}
