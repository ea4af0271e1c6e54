#include "stack/capture.h"

#include "base/clock.h"
#include "runtimes/python/tasks/running.h"
#include "stack/go_capture.h"
#include "stack/greenlet_root.h"
#include "stack/interleave.h"
#include "stack/raw_stack.h"

void stack_capture_deinit(struct stack_capture *capture)
{
	stack_copy_deinit(&capture->stack);
	vec_deinit(&capture->python.frames);
	vec_deinit(&capture->python.awaiters);
	python_locals_deinit(&capture->locals);
	vec_deinit(&capture->kernel);
}

static struct resting_thread resting_thread_of(const struct stack_capture *capture)
{
	/* Where the two differ, the handle is found by the thread's id, as for a blocked thread. */
	bool is_handle = !capture->thread->process->space.arch->pthread.below_thread_pointer_limit;
	struct resting_thread resting = { .handle = is_handle ? capture->thread_pointer : 0 };
	for (size_t i = 0; i < COPIED_PARTS; i++) {
		const struct stack_part *part = &capture->stack.parts[i];
		resting.stack[i] = (struct copied_part){ part->start, part->bytes.items, part->bytes.count };
	}
	return resting;
}

void stack_capture_copy(struct stack_capture *capture, uint64_t thread_pointer,
			const struct system_call *call)
{
	struct stack_thread *thread = capture->thread;
	struct space *space = &thread->process->space;
	capture->thread_pointer = thread_pointer;
	capture->waits = call;
	capture->call = call ? *call : (struct system_call){ .number = NO_SYSCALL };
	struct span spans[STACK_PARTS];
	capture->stack.has_gap = copy_plan_spans(&thread->plan, capture->registers.value[REGISTER_SP], spans);
	/* A function that calls nothing may keep the registers that it saves below the stack pointer. */
	spans[0].start -= space->arch->red_zone_bytes;
	struct copied_part fetched = python_stack_fetch_with(python_subject_of(thread), spans[0]);
	if (fetched.size)
		spans[0] = (struct span){ 0 };
	stack_copy_take(&capture->stack, space, spans);
	if (fetched.size)
		stack_part_fill(&capture->stack.parts[0], fetched.start, fetched.bytes, fetched.size);
	capture->stack.taken_ns = clock_now();
	space_check_new_regions(space, capture->stack.taken_ns);
	go_capture_copy(&thread->process->go, capture->registers.value[REGISTER_SP], &capture->stack);
	python_stack_take(python_subject_of(thread), resting_thread_of(capture), call, &capture->python);
	if (thread->process->walker->reads_awaiters)
		running_task_take(thread->process->event_loops, python_subject_of(thread), &capture->python);
	if (thread->process->walker->reads_locals)
		python_locals_take(python_subject_of(thread), &capture->python, &capture->locals);
}

static const struct native_stack *unwind_native(struct stack_capture *capture, bool may_read_target)
{
	struct stack_process *process = capture->thread->process;
	capture->stack.live = may_read_target || process->space.backend->is_core;
	capture->stack.window.bytes.count = 0;
	unwind(&process->walker->cache, &process->space, &capture->registers, &capture->stack,
	       &process->walker->native);
	capture->python.between_greenlets = greenlet_cut_stack(
		&process->python, &capture->python, capture->thread->plan.top, &process->walker->native);
	return &process->walker->native;
}

static bool passes_generated_code(const struct native_stack *native)
{
	for (size_t i = 0; i < native->regions.count; i++)
		if (native->regions.items[i]->module->kind == MODULE_GENERATED)
			return true;
	return false;
}

/* Two libraries without build ids can have the same first page, and then only the maps tell them apart. */
static bool passes_library_without_id(const struct native_stack *native)
{
	for (size_t i = 0; i < native->regions.count; i++) {
		const struct module *module = native->regions.items[i]->module;
		if (module->code.inode && !module->is_program && !image_has_build_id(&module->image))
			return true;
	}
	return false;
}

/*
 * Unwinds again, with fresh maps, if the process may have loaded other code. A corrupt stack looks like a new
 * library every time, so refreshes that find none are limited to a share of the time.
 */
static const struct native_stack *unwind_with_current_modules(struct stack_capture *capture)
{
	enum { TIME_SHARE = 50 };
	struct stack_process *process = capture->thread->process;
	struct space *space = &process->space;
	const struct native_stack *native = unwind_native(capture, false);
	int64_t due_ns = native->end == UNWIND_LEFT_CODE || passes_library_without_id(native)
				 ? process->refresh_due_ns
			 : passes_generated_code(native) ? process->refresh_due_ns + SECOND
							 : NEVER;
	/* A blocked thread's stack may count for many ticks; and stale modules are one reason for a walk to
	 * fail. */
	if (capture->source == REGISTERS_FROM_PROC || native->end != UNWIND_REACHED_ROOT)
		space_doubt_regions(space);
	bool is_in_place = space_confirm_regions(space, &native->regions);
	if (is_in_place && native->met_later_library) {
		space_note_returned_regions(space, &native->regions);
		return native;
	}
	if (is_in_place && (due_ns == NEVER || clock_now() < due_ns))
		return native;
	uint64_t version = space->version;
	int64_t began = clock_now();
	space_refresh_modules(space);
	process->refresh_due_ns =
		began + (space->version == version ? TIME_SHARE * (clock_now() - began) : 0);
	return unwind_native(capture, false);
}

static void add_kernel_frames(const struct stack_capture *capture, word_vec *raw)
{
	for (size_t i = capture->kernel.count; i--;)
		vec_push(raw, raw_kernel(capture->kernel.items[i]));
}

/* Fills the walker's `raw`. False if another copy would have better Python frames. */
static bool join_python(struct stack_capture *capture)
{
	struct stack_process *process = capture->thread->process;
	struct stack_walker *walker = process->walker;
	struct python_subject subject = python_subject_of(capture->thread);
	struct python_stack *python = &capture->python;
	bool newly_found = stack_process_find_runtimes(process);
	const struct build *build = process->python.interpreter.build;
	if (python->between_greenlets) {
		python->frames.count = 0;
		python->broken = false;
	}
	size_t evals = count_eval_frames(&walker->native, build);
	bool whole = walker->native.end == UNWIND_REACHED_ROOT && !walker->native.omitted;
	bool moved = python_stack_check_states(subject, resting_thread_of(capture), evals, whole, python);
	python_stack_confirm(subject, python);
	interleave(&walker->native, python, build, &walker->pythons.store, &walker->raw);
	add_kernel_frames(capture, &walker->raw);
	python_thread_refresh_name(subject);
	stack_process_find_event_loops(process);
	subject.thread->search = !python->frames.count && !python->searched && evals;
	/* A thread that is stopped again and again may never get the CPU to finish linking its frame. */
	bool newly_broken = python->broken && !subject.thread->was_broken;
	subject.thread->was_broken = python->broken;
	return !newly_found && !moved && !newly_broken && !subject.thread->search;
}

/* The registers from an earlier stop in the same place spare the thread another. False if a stop would help.
 */
static bool try_blocked_registers(struct stack_capture *capture)
{
	const struct stack_thread *thread = capture->thread;
	const uint64_t *then = thread->blocked_registers.value, *now = capture->registers.value;
	if (then[REGISTER_SP] != now[REGISTER_SP] || then[REGISTER_PC] != now[REGISTER_PC])
		return false;
	if (thread->blocked_registers_failed)
		return true;
	struct registers from_proc = capture->registers;
	capture->registers = thread->blocked_registers;
	/* With other arguments, it may be another caller that waits in the same place. */
	const struct arch *arch = thread->process->space.arch;
	bool doubts_link = arch_has_link_register(arch) &&
			   memcmp(capture->call.arguments, thread->blocked_call.arguments,
				  sizeof capture->call.arguments) != 0;
	if (doubts_link)
		capture->registers.known &= ~REGISTER_BIT(arch->link_register);
	if (unwind_native(capture, false)->end == UNWIND_REACHED_ROOT)
		return true;
	capture->registers = from_proc;
	unwind_native(capture, false);
	/* Stops at each of its waits could keep a timeout from ever firing; but the kernel resumes a futex's.
	 */
	return doubts_link && capture->call.kind != CALL_futex;
}

enum capture_advice stack_capture_unwind(struct stack_capture *capture)
{
	struct stack_thread *thread = capture->thread;
	const struct native_stack *native = unwind_with_current_modules(capture);
	bool needs_registers =
		capture->source == REGISTERS_FROM_PROC &&
		(native->end == UNWIND_NEEDS_REGISTERS || native->end == UNWIND_SEARCHED_COPY) &&
		!try_blocked_registers(capture);
	bool can_improve = !join_python(capture) || native->met_later_library;
	if (native->end == UNWIND_NEEDS_GOROUTINE &&
	    go_capture_learn(&thread->process->go, capture->registers.value[REGISTER_SP], &capture->stack))
		can_improve = true;
	bool left_copy = native->end == UNWIND_LEFT_COPY || native->end == UNWIND_SEARCHED_COPY;
	bool gap_harmed = capture->stack.has_gap && (native->end != UNWIND_REACHED_ROOT || !native->omitted);
	if (gap_harmed && copy_plan_close_gap(&thread->plan))
		return CAPTURE_TAKE_AGAIN;
	/* The thread has moved on, so this walk is good only for learning the stack's size. */
	if (left_copy)
		unwind_native(capture, true);
	if ((copy_plan_learn(&thread->plan, native, thread->process->space.arch) && left_copy) || can_improve)
		return CAPTURE_TAKE_AGAIN;
	if (capture->source == REGISTERS_OF_BLOCKED) {
		thread->blocked_registers = capture->registers;
		thread->blocked_call = capture->call;
		thread->blocked_registers_failed = native->end != UNWIND_REACHED_ROOT;
	}
	return needs_registers ? CAPTURE_NEEDS_REGISTERS : CAPTURE_IS_BEST;
}

void stack_capture_unwind_bytes(struct stack_capture *capture, const uint8_t *bytes, size_t size,
				const uint64_t *returns, size_t return_count)
{
	struct stack_process *process = capture->thread->process;
	struct stack_walker *walker = process->walker;
	/* The bytes are only borrowed: a walk reads few of them, and a copy would touch them all. */
	struct stack_copy own = capture->stack;
	capture->stack = (struct stack_copy){
		.parts = { { capture->registers.value[REGISTER_SP], { (uint8_t *)bytes, size, size } } },
		.space = &process->space,
		.chain = { capture->registers.value[REGISTER_FP], returns, return_count },
	};
	unwind_with_current_modules(capture);
	capture->stack = own;
	stack_process_find_runtimes(process);
	interleave(&walker->native, &(struct python_stack){ 0 }, NULL, NULL, &walker->raw);
	add_kernel_frames(capture, &walker->raw);
}
