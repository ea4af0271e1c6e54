#include "heap/allocation_stack.h"

#include "base/clock.h"

enum { THREAD_LIMIT = 4096, ATTEMPTS = 5, WORD = sizeof(uint64_t) };

void callers_init(struct callers *callers, struct process process, struct modules *modules)
{
	*callers = (struct callers){ .threads = TABLE_OF(struct thread) };
	pythons_init(&callers->pythons);
	resolver_init(&callers->resolver);
	struct roster *roster = callers->roster = roster_create(process, modules, &callers->pythons);
	code_map_refresh(&roster->code, process_live_thread(&roster->process));
	python_process_update(&callers->pythons, &roster->python, &roster->code);
}

static void forget_threads(struct callers *callers)
{
	for (uint32_t id = 0; id < table_count(&callers->threads); id++)
		python_thread_deinit(&((struct thread *)table_value(&callers->threads, id))->python);
	table_deinit(&callers->threads);
}

void callers_deinit(struct callers *callers)
{
	forget_threads(callers);
	snapshot_deinit(&callers->snapshot);
	resolver_deinit(&callers->resolver);
	roster_destroy(callers->roster);
	pythons_deinit(&callers->pythons);
}

module_vec callers_retire_modules(struct callers *callers)
{
	struct roster *roster = callers->roster;
	modules_find_deleted(roster->code.modules);
	code_map_drop_unloaded(&roster->code, &roster->process);
	python_process_update(&callers->pythons, &roster->python, &roster->code);
	module_vec retired = modules_retire(roster->code.modules, false);
	builds_forget(&callers->pythons.builds, &retired);
	sites_forget(&callers->resolver.sites, &retired);
	return retired;
}

/* The ledger has its own copy of what it needs. */
static void trim_code_store(struct callers *callers)
{
	if (!code_store_is_large(&callers->pythons.store))
		return;
	code_store_deinit(&callers->pythons.store);
	python_process_forget_code(&callers->roster->python);
}

static struct thread *thread_of(struct callers *callers, const struct mailbox_letter *letter)
{
	if (table_count(&callers->threads) > THREAD_LIMIT)
		forget_threads(callers);
	struct thread *thread =
		table_put(&callers->threads, (uint64_t[]){ letter->thread_pointer, letter->thread_id },
			  2 * sizeof(uint64_t), NULL);
	struct status status;
	/* Now and then, for its name. */
	if (clock_now() - thread->looked_ns > SECOND) {
		thread->roster = callers->roster;
		thread->looked_ns = clock_now();
		if (!thread->files.tid)
			thread->files.tid = process_thread_by_inner_id(&callers->roster->process,
								       (pid_t)letter->thread_id);
		if (status_read(thread->files.tid, &status))
			memcpy(thread->name, status.name, sizeof thread->name);
	}
	return thread->files.tid ? thread : NULL;
}

uint32_t callers_account(struct callers *callers, const struct allocator *allocator,
			 const struct mailbox_letter *letter, struct ledger *ledger)
{
	struct snapshot *snapshot = &callers->snapshot;
	snapshot->thread = letter->hook < HOOK_COUNT ? thread_of(callers, letter) : NULL;
	if (!snapshot->thread)
		return NO_ID;
	trim_code_store(callers);
	/* No tick watches for page faults here, so any library may have taken another's place. */
	code_map_doubt(&callers->roster->code);
	/* As if at the real function's first instruction. */
	snapshot->registers.known = 0;
	register_set(&snapshot->registers, RIP, allocator->real[letter->hook].address);
	register_set(&snapshot->registers, RSP, letter->frame + WORD);
	register_set(&snapshot->registers, RBP, letter->caller_frame);
	int attempts = 0;
	do
		snapshot_copy(snapshot, letter->thread_pointer, NULL);
	while (snapshot_resolve(snapshot, &callers->resolver) == RESOLVED_TAKE_AGAIN &&
	       ++attempts < ATTEMPTS);

	uint64_t caller = 0;
	if (stack_part_read(&snapshot->stack.parts[0], letter->frame + WORD, &caller) &&
	    allocator_contains(allocator, caller))
		return NO_ID;
	const word_vec *raw = &callers->resolver.raw;
	const struct thread *thread = snapshot->thread;
	size_t count = raw->count - (raw->count > 1 && code_module(vec_last(raw)) < MODULE_LIMIT);
	struct identity identity =
		identity_of(callers->roster->process.pid, callers->roster->name, thread->files.tid,
			    *thread->python.name ? thread->python.name : thread->name);
	return ledger_account(ledger, raw->items, count * sizeof *raw->items, identity,
			      hook_is_mapping(letter->hook) ? "" : NULL);
}
