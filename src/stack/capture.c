#include "stack/capture.h"

#include "base/clock.h"
#include "stack/interleave.h"

void resolver_init(struct resolver *resolver)
{
	*resolver = (struct resolver){ 0 };
	unwind_cache_init(&resolver->cache);
}

void resolver_deinit(struct resolver *resolver)
{
	unwind_cache_deinit(&resolver->cache);
	vec_deinit(&resolver->native.frames);
	vec_deinit(&resolver->raw);
}

void snapshot_deinit(struct snapshot *snapshot)
{
	stack_copy_deinit(&snapshot->stack);
	vec_deinit(&snapshot->python.frames);
}

void snapshot_copy(struct snapshot *snapshot, uint64_t thread_pointer, const struct system_call *call)
{
	struct span spans[STACK_PARTS];
	snapshot->stack.has_gap =
		copy_plan_spans(&snapshot->thread->plan, snapshot->registers.value[RSP], spans);
	stack_copy_take(&snapshot->stack, snapshot->thread->files.tid, spans);
	python_stack_take(python_subject_of(snapshot->thread), thread_pointer, call, &snapshot->python);
}

static void walk(struct snapshot *snapshot, struct resolver *resolver, bool live)
{
	snapshot->stack.live = live;
	snapshot->stack.window.bytes.count = 0;
	unwind(&resolver->cache, &snapshot->thread->table->code, &snapshot->registers, &snapshot->stack,
	       &resolver->native);
}

static bool passes_generated_code(const struct native_stack *native)
{
	for (size_t i = 0; i < native->regions.count; i++)
		if (native->regions.items[i]->module->kind == MODULE_GENERATED)
			return true;
	return false;
}

/* Two libraries without build ids can have the same first page, and then only the maps tell them apart. */
static bool passes_unsigned_library(const struct native_stack *native)
{
	for (size_t i = 0; i < native->regions.count; i++) {
		const struct module *module = native->regions.items[i]->module;
		if (module->code.inode && !module->is_program && !image_has_build_id(&module->image))
			return true;
	}
	return false;
}

/* A corrupt stack looks like a new library every time, so refreshes that find none are rationed. */
static void walk_current_code(struct snapshot *snapshot, struct resolver *resolver)
{
	enum { TIME_SHARE = 50 };
	struct thread_table *table = snapshot->thread->table;
	const struct native_stack *native = &resolver->native;
	pid_t tid = snapshot->thread->files.tid;
	walk(snapshot, resolver, false);
	int64_t due_ns = native->end == UNWIND_LEFT_CODE || passes_unsigned_library(native)
				 ? table->code_due_ns
			 : passes_generated_code(native) ? table->code_due_ns + SECOND
							 : NEVER;
	/* A sleeper's stack may stand for many ticks, and a walk fails when the code is not what it was. */
	if (snapshot->in_place || native->end != UNWIND_REACHED_ROOT)
		code_map_doubt(&table->code);
	if (code_map_confirm(&table->code, &native->regions, tid) &&
	    (due_ns == NEVER || clock_now() < due_ns))
		return;
	uint64_t version = table->code.version;
	int64_t began = clock_now();
	code_map_refresh(&table->code, tid);
	table->code_due_ns =
		began + (table->code.version == version ? TIME_SHARE * (clock_now() - began) : 0);
	walk(snapshot, resolver, false);
}

/* Fills resolver->raw. False if another snapshot would have better Python frames. */
static bool join_python(struct snapshot *snapshot, struct resolver *resolver)
{
	struct thread_table *table = snapshot->thread->table;
	struct python_subject subject = python_subject_of(snapshot->thread);
	struct python_stack *python = &snapshot->python;
	bool newly_found = python_process_update(table->pythons, &table->python, &table->code);
	const struct build *build = table->python.interpreter.build;
	python_stack_confirm(subject, python);
	interleave(&resolver->native, python, build, &table->pythons->store, &resolver->raw);
	python_thread_refresh_name(subject);
	subject.thread->search =
		!python->frames.count && !python->searched && count_eval_frames(&resolver->native, build);
	/* A thread that is stopped again and again may never get the CPU to finish linking its frame. */
	bool newly_broken = python->broken && !subject.thread->was_broken;
	subject.thread->was_broken = python->broken;
	return !newly_found && !newly_broken && !subject.thread->search;
}

/* The registers from an earlier stop in the same place spare the thread another. */
static bool try_remembered(struct snapshot *snapshot, struct resolver *resolver)
{
	const struct thread *thread = snapshot->thread;
	const uint64_t *then = thread->remembered.value, *now = snapshot->registers.value;
	if (then[RSP] != now[RSP] || then[RIP] != now[RIP])
		return false;
	if (thread->remembered_failed)
		return true;
	struct registers shown = snapshot->registers;
	snapshot->registers = thread->remembered;
	walk(snapshot, resolver, false);
	if (resolver->native.end == UNWIND_REACHED_ROOT)
		return true;
	snapshot->registers = shown;
	walk(snapshot, resolver, false);
	return false;
}

enum resolution snapshot_resolve(struct snapshot *snapshot, struct resolver *resolver)
{
	struct thread *thread = snapshot->thread;
	walk_current_code(snapshot, resolver);
	bool needs_stop = snapshot->in_place &&
			  (resolver->native.end == UNWIND_NEEDS_REGISTERS ||
			   resolver->native.end == UNWIND_SEARCHED_COPY) &&
			  !try_remembered(snapshot, resolver);
	bool joined = join_python(snapshot, resolver);
	bool left_copy =
		resolver->native.end == UNWIND_LEFT_COPY || resolver->native.end == UNWIND_SEARCHED_COPY;
	bool gap_harmed = snapshot->stack.has_gap &&
			  (resolver->native.end != UNWIND_REACHED_ROOT || !resolver->native.omitted);
	if (gap_harmed && copy_plan_close_gap(&thread->plan))
		return RESOLVED_TAKE_AGAIN;
	/* The thread has moved on, so this walk is good only for learning the stack's size. */
	if (left_copy)
		walk(snapshot, resolver, true);
	if ((copy_plan_learn(&thread->plan, &resolver->native) && left_copy) || !joined)
		return RESOLVED_TAKE_AGAIN;
	if (!snapshot->in_place && snapshot->observation.state > STATE_QUEUED) {
		thread->remembered = snapshot->registers;
		thread->remembered_failed = resolver->native.end != UNWIND_REACHED_ROOT;
	}
	return needs_stop && snapshot->may_stop ? RESOLVED_NEEDS_STOP : RESOLVED;
}
