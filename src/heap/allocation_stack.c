#include "heap/allocation_stack.h"

#include "base/clock.h"
#include "space/live.h"

enum { THREAD_LIMIT = 4096, ATTEMPTS = 5 };

struct allocating_thread {
	struct stack_thread stack;
	char name[NAME_BYTES];
	int64_t named_ns;
};

void allocation_stacks_init(struct allocation_stacks *stacks, const struct process *target,
			    struct modules *modules)
{
	*stacks = (struct allocation_stacks){ target, .threads = TABLE_OF(struct allocating_thread) };
	stack_walker_init(&stacks->walker, modules);
	stack_process_init(&stacks->process, &stacks->walker, space_of_process(target, modules));
	stack_process_refresh(&stacks->process);
}

static void forget_threads(struct allocation_stacks *stacks)
{
	for (uint32_t id = 0; id < table_count(&stacks->threads); id++)
		stack_thread_deinit(&((struct allocating_thread *)table_value(&stacks->threads, id))->stack);
	table_deinit(&stacks->threads);
}

void allocation_stacks_deinit(struct allocation_stacks *stacks)
{
	forget_threads(stacks);
	stack_capture_deinit(&stacks->capture);
	stack_process_deinit(&stacks->process);
	stack_walker_deinit(&stacks->walker);
}

module_vec allocation_stacks_retire_modules(struct allocation_stacks *stacks)
{
	modules_find_deleted(stacks->walker.modules);
	space_drop_unloaded(&stacks->process.space);
	stack_process_find_runtimes(&stacks->process);
	module_vec retired = modules_retire(stacks->walker.modules, false);
	stack_walker_forget(&stacks->walker, &retired);
	return retired;
}

/* The allocation table has its own copy of what it needs. */
static void trim_code_store(struct allocation_stacks *stacks)
{
	if (!code_store_is_large(&stacks->walker.pythons.store))
		return;
	code_store_deinit(&stacks->walker.pythons.store);
	python_process_forget_code(&stacks->process.python);
}

static struct allocating_thread *thread_of(struct allocation_stacks *stacks,
					   const struct mailbox_message *message)
{
	if (table_count(&stacks->threads) > THREAD_LIMIT)
		forget_threads(stacks);
	struct allocating_thread *thread =
		table_put(&stacks->threads, (uint64_t[]){ message->thread_pointer, message->thread_id },
			  2 * sizeof(uint64_t), NULL);
	struct status status;
	if (clock_now() - thread->named_ns > SECOND) {
		thread->stack.process = &stacks->process;
		thread->named_ns = clock_now();
		if (!thread->stack.tid)
			thread->stack.tid =
				process_thread_by_inner_id(stacks->target, (pid_t)message->thread_id);
		if (status_read(thread->stack.tid, &status))
			memcpy(thread->name, status.name, sizeof thread->name);
	}
	return thread->stack.tid ? thread : NULL;
}

/* The stub has no unwind tables, so a walk starts as if at the first instruction of the real function. */
static struct registers registers_at_entry(const struct arch *arch, uint64_t function,
					   const struct mailbox_message *message)
{
	struct registers registers = { 0 };
	register_set(&registers, REGISTER_PC, function);
	register_set(&registers, REGISTER_SP, message->caller_sp - arch->call_push_bytes);
	register_set(&registers, REGISTER_FP, message->caller_fp);
	if (arch_has_link_register(arch))
		register_set(&registers, arch->link_register, message->return_address);
	return registers;
}

uint32_t allocation_stacks_find_site(struct allocation_stacks *stacks, const struct allocator *allocator,
				     const struct mailbox_message *message,
				     struct allocation_table *allocations)
{
	struct allocating_thread *thread = message->hook < HOOK_COUNT ? thread_of(stacks, message) : NULL;
	if (!thread)
		return NO_ID;
	trim_code_store(stacks);
	/* No tick watches for page faults here, so any library may have taken another's place. */
	space_doubt_regions(&stacks->process.space);
	struct stack_capture *capture = &stacks->capture;
	capture->thread = &thread->stack;
	capture->source = REGISTERS_OF_RUNNING;
	capture->registers = registers_at_entry(stacks->process.space.arch,
						allocator->real[message->hook].address, message);
	int attempts = 0;
	do
		stack_capture_copy(capture, message->thread_pointer, NULL);
	while (stack_capture_unwind(capture) == CAPTURE_TAKE_AGAIN && ++attempts < ATTEMPTS);

	if (allocator_contains(allocator, message->return_address))
		return NO_ID;
	/* The real function's own frame is left out. */
	const word_vec *raw = &stacks->walker.raw;
	size_t count = raw->count - (raw->count > 1 && code_module(vec_last(raw)) < MODULE_LIMIT);
	struct identity identity = identity_of(stacks->target->pid, stacks->target->name, thread->stack.tid,
					       stack_thread_name(&thread->stack, thread->name));
	return allocation_table_site(allocations, raw->items, count * sizeof *raw->items, identity,
				     hook_is_mapping(message->hook) ? "" : NULL);
}
