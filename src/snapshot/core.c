#include "snapshot/core.h"

#include "space/core_space.h"
#include "space/core_title.h"
#include "space/thread_record.h"

#include <errno.h>
#include <inttypes.h>

enum { CAPTURE_ATTEMPTS = 3 };

/* For all threads together: a forged core can give each of 100,000 a million frames. */
enum { FRAME_BUDGET = 4 << 20 };
#define WALK_LIMIT_NS (20 * SECOND)

bool core_snapshot_open(struct core_snapshot *source, const char *path, const char *root,
			struct modules *modules, struct error *err)
{
	*source = (struct core_snapshot){ 0 };
	struct core *core = &source->core;
	if (!core_open(core, path, err))
		return false;
	if (!core->process.threads.count)
		return fail(err, "%s is %s, and has no thread's registers; get a whole copy", path,
			    core_file_is_truncated(&core->file) ? "truncated" : "damaged");
	struct space space;
	if (!space_open_core(&space, core, root, modules, err))
		return false;
	source->stacks = allocate(core->process.threads.count, sizeof *source->stacks);
	stack_walker_init(&source->walker, modules);
	stack_process_init(&source->process, &source->walker, space);
	return true;
}

void core_snapshot_deinit(struct core_snapshot *source)
{
	if (source->stacks) {
		for (size_t i = 0; i < source->core.process.threads.count; i++)
			stack_thread_deinit(&source->stacks[i]);
		stack_process_deinit(&source->process);
		stack_walker_deinit(&source->walker);
	}
	free(source->stacks);
	seen_threads_deinit(&source->threads);
	table_deinit(&source->raw_stacks);
	core_deinit(&source->core);
}

/* To be dumped, a blocked thread is woken as if by a signal, and its call's result shows that. */
static bool was_blocked(const struct registers *registers, const struct system_call *call)
{
	int64_t result = (int64_t)registers->value[REGISTER_RESULT];
	/* fork gives the last of these too, without having waited. */
	return call->number >= 0 && call->number <= INT16_MAX &&
	       (result == -EINTR || result == -ERESTARTSYS || result == -ERESTARTNOHAND ||
		result == -ERESTART_RESTARTBLOCK || (result == -ERESTARTNOINTR && call->kind == CALL_futex));
}

/*
 * The kernel writes the ids that the process knew. gcore writes those that it saw, perhaps from outside a
 * container, so the C library's record is asked.
 */
static pid_t inner_id_of(const struct core_snapshot *source, const struct core_thread *thread)
{
	const struct space *space = &source->process.space;
	uint64_t record = source->core.process.from_kernel
				  ? 0
				  : thread_record_find(space, thread->state.thread_pointer);
	return record ? thread_record_id(space, record) : thread->tid;
}

static struct thread_state state_of(const struct space *space, const struct core_thread *thread)
{
	struct thread_state state = thread->state;
	uint64_t pc = state.registers.value[REGISTER_PC], step = space->arch->syscall_instruction_bytes;
	uint8_t before[INSTRUCTION_LIMIT_BYTES] = { 0 }, at[INSTRUCTION_LIMIT_BYTES] = { 0 };
	if (space->arch->hidden_calls) {
		space_read_some(space, pc - step, before, step);
		space_read_some(space, pc, at, step);
		space->arch->hidden_calls->infer(&state, before, at);
	}
	return state;
}

/* A call through a null or stale pointer faults before the callee has a frame. Steps back to that call. */
static void leave_wild_call(struct core_snapshot *source, pid_t tid, struct registers *registers)
{
	const struct space *space = &source->process.space;
	uint64_t pc = registers->value[REGISTER_PC];
	const struct core_mapping *target = vec_find_range(&source->core.maps.mappings, pc);
	if (target && target->mapping.permissions[2] != '-')
		return;
	uint64_t back =
		arch_has_link_register(space->arch) ? registers->value[space->arch->link_register] : 0;
	space_read_some(space, registers->value[REGISTER_SP], &back, space->arch->call_push_bytes);
	uint8_t code[CALL_LIMIT_BYTES];
	bool was_called = space_find_region(space, back) &&
			  space_read(space, back - sizeof code, code, sizeof code) &&
			  space->arch->decode_ending_call(code).operation != OP_OTHER;
	core_add_note(&source->core, "thread %d jumped to 0x%" PRIx64 ", where there is no code%s", tid, pc,
		      was_called ? "; its stack begins at the last call" : "");
	if (!was_called)
		return;
	registers->value[REGISTER_PC] = back - 1;
	registers->value[REGISTER_SP] += space->arch->call_push_bytes;
}

static uint32_t stack_of_marker(struct core_snapshot *source, enum marker marker)
{
	code_address raw = raw_marker(marker);
	return table_intern(&source->raw_stacks, &raw, sizeof raw);
}

static void walk_stack(struct core_snapshot *source, const struct thread_state *state,
		       struct stack_thread *stack, struct seen_thread *seen)
{
	scoped(stack_capture_deinit) struct stack_capture capture = { stack, state->registers,
								      .source = REGISTERS_OF_RUNNING };
	if (seen->fatal_signal)
		leave_wild_call(source, stack->tid, &capture.registers);
	bool blocked = seen->observation.state == STATE_SLEEPING;
	for (int attempt = 0; attempt < CAPTURE_ATTEMPTS; attempt++) {
		/* The unwinder reads the core itself, so a larger copy gains nothing. */
		stack->plan = (struct copy_plan){ 0 };
		stack_capture_copy(&capture, state->thread_pointer, blocked ? &state->call : NULL);
		if (stack_capture_unwind(&capture) != CAPTURE_TAKE_AGAIN)
			break;
	}
	const word_vec *raw = &source->walker.raw;
	seen->observation.stack =
		table_intern(&source->raw_stacks, raw->items, raw->count * sizeof *raw->items);
	seen->observation.gil = (uint8_t)capture.python.gil;
	seen_thread_note_capture(seen, &capture);
}

static void add_thread(struct core_snapshot *source, size_t index, bool within_budget)
{
	const struct core_process *process = &source->core.process;
	const struct core_thread *thread = &process->threads.items[index];
	const struct thread_state shown = state_of(&source->process.space, thread), *state = &shown;
	bool blocked = !state->in_32_bit_code && was_blocked(&state->registers, &state->call);
	struct seen_thread seen = {
		.observation = { .syscall = (int16_t)(blocked ? state->call.number : NO_SYSCALL),
				 .state = blocked ? STATE_SLEEPING : STATE_RUNNING },
		.inner_id = inner_id_of(source, thread),
		.fatal_signal = index ? 0 : process->fatal_signal,
	};
	/* A call that has a result may yet have been blocked, as a write is once a part has gone out. */
	if (!blocked && state->call.number >= 0 && !seen.fatal_signal)
		seen.observation.state = STATE_UNKNOWN;
	struct stack_thread *stack = &source->stacks[index];
	*stack = (struct stack_thread){ &source->process, thread->tid, .python.inner_id = seen.inner_id };
	if (within_budget && !state->in_32_bit_code)
		walk_stack(source, state, stack, &seen);
	else
		seen.observation.stack =
			stack_of_marker(source, within_budget ? MARKER_32_BIT : MARKER_TRUNCATED);
	/* A core has no thread's name, but the kernel names the process after its main thread. */
	const char *name = process->from_kernel && thread->tid == process->pid ? process->name : "";
	seen.identity = identity_of(process->pid, process->name, thread->tid, stack_thread_name(stack, name));
	vec_push(&source->threads, seen);
}

static void add_threads(struct core_snapshot *source)
{
	stack_process_refresh(&source->process);
	source->process.refresh_due_ns = NEVER - 2 * SECOND;
	int64_t deadline_ns = clock_now() + WALK_LIMIT_NS;
	size_t unread = 0, frames = 0;
	for (size_t i = 0; i < source->core.process.threads.count; i++) {
		unread += frames > FRAME_BUDGET || clock_now() > deadline_ns;
		add_thread(source, i, !unread);
		frames += unread ? 0 : source->walker.raw.count + source->walker.native.omitted;
	}
	if (unread)
		core_add_note(&source->core,
			      "the stacks are too much to read, so the last %zu threads have none", unread);
	const char *unsupported = source->walker.pythons.builds.unsupported.text;
	if (*unsupported)
		core_add_note(&source->core, "%s, so only native frames are shown", unsupported);
}

void core_snapshot_fill(struct core_snapshot *source, struct snapshot *snapshot,
			struct stack_symbolizer *symbolizer, enum frame_mode mode)
{
	add_threads(source);
	vec_each (note, &source->core.notes)
		profile_add_note(&snapshot->names, "%s", *note);
	snapshot_fill(snapshot, &source->threads, source->process.space.arch, &source->raw_stacks, symbolizer,
		      mode);
	scoped_free char *title = core_title(&source->core);
	snapshot->command = snapshot_text(snapshot, title);
	vec_each (process, &snapshot->processes)
		process->title = snapshot->command;
}
