#include "heap/allocation_stack.h"

#include "base/clock.h"

enum { THREAD_LIMIT = 4096, ATTEMPTS = 5, WORD = sizeof(uint64_t) };

void allocation_stacks_init(struct allocation_stacks *stacks, struct process process, struct modules *modules)
{
	*stacks = (struct allocation_stacks){ .threads = TABLE_OF(struct thread) };
	pythons_init(&stacks->pythons);
	resolver_init(&stacks->resolver);
	struct thread_table *table = stacks->table = thread_table_create(process, modules, &stacks->pythons);
	code_map_refresh(&table->code, process_live_thread(&table->process));
	python_process_update(&stacks->pythons, &table->python, &table->code);
}

static void forget_threads(struct allocation_stacks *stacks)
{
	for (uint32_t id = 0; id < table_count(&stacks->threads); id++)
		python_thread_deinit(&((struct thread *)table_value(&stacks->threads, id))->python);
	table_deinit(&stacks->threads);
}

void allocation_stacks_deinit(struct allocation_stacks *stacks)
{
	forget_threads(stacks);
	snapshot_deinit(&stacks->snapshot);
	resolver_deinit(&stacks->resolver);
	thread_table_destroy(stacks->table);
	pythons_deinit(&stacks->pythons);
}

module_vec allocation_stacks_retire_modules(struct allocation_stacks *stacks)
{
	struct thread_table *table = stacks->table;
	modules_find_deleted(table->code.modules);
	code_map_drop_unloaded(&table->code, &table->process);
	python_process_update(&stacks->pythons, &table->python, &table->code);
	module_vec retired = modules_retire(table->code.modules, false);
	builds_forget(&stacks->pythons.builds, &retired);
	unwind_cache_forget(&stacks->resolver.cache, &retired);
	return retired;
}

/* The ledger has its own copy of what it needs. */
static void trim_code_store(struct allocation_stacks *stacks)
{
	if (!code_store_is_large(&stacks->pythons.store))
		return;
	code_store_deinit(&stacks->pythons.store);
	python_process_forget_code(&stacks->table->python);
}

static struct thread *thread_of(struct allocation_stacks *stacks, const struct mailbox_message *message)
{
	if (table_count(&stacks->threads) > THREAD_LIMIT)
		forget_threads(stacks);
	struct thread *thread =
		table_put(&stacks->threads, (uint64_t[]){ message->thread_pointer, message->thread_id },
			  2 * sizeof(uint64_t), NULL);
	struct status status;
	/* Now and then, for its name. */
	if (clock_now() - thread->sampled_ns > SECOND) {
		thread->table = stacks->table;
		thread->sampled_ns = clock_now();
		if (!thread->files.tid)
			thread->files.tid = process_thread_by_inner_id(&stacks->table->process,
								       (pid_t)message->thread_id);
		if (status_read(thread->files.tid, &status))
			memcpy(thread->name, status.name, sizeof thread->name);
	}
	return thread->files.tid ? thread : NULL;
}

uint32_t allocation_stacks_find_site(struct allocation_stacks *stacks, const struct allocator *allocator,
				     const struct mailbox_message *message,
				     struct allocation_table *allocations)
{
	struct snapshot *snapshot = &stacks->snapshot;
	snapshot->thread = message->hook < HOOK_COUNT ? thread_of(stacks, message) : NULL;
	if (!snapshot->thread)
		return NO_ID;
	trim_code_store(stacks);
	/* No tick watches for page faults here, so any library may have taken another's place. */
	code_map_doubt(&stacks->table->code);
	/* As if at the real function's first instruction. */
	snapshot->registers.known = 0;
	register_set(&snapshot->registers, RIP, allocator->real[message->hook].address);
	register_set(&snapshot->registers, RSP, message->frame + WORD);
	register_set(&snapshot->registers, RBP, message->caller_frame);
	int attempts = 0;
	do
		snapshot_copy(snapshot, message->thread_pointer, NULL);
	while (snapshot_resolve(snapshot, &stacks->resolver) == RESOLVED_TAKE_AGAIN && ++attempts < ATTEMPTS);

	uint64_t caller = 0;
	if (stack_part_read(&snapshot->stack.parts[0], message->frame + WORD, &caller) &&
	    allocator_contains(allocator, caller))
		return NO_ID;
	const word_vec *raw = &stacks->resolver.raw;
	const struct thread *thread = snapshot->thread;
	size_t count = raw->count - (raw->count > 1 && code_module(vec_last(raw)) < MODULE_LIMIT);
	struct identity identity =
		identity_of(stacks->table->process.pid, stacks->table->name, thread->files.tid,
			    *thread->python.name ? thread->python.name : thread->name);
	return allocation_table_site(allocations, raw->items, count * sizeof *raw->items, identity,
				     hook_is_mapping(message->hook) ? "" : NULL);
}
