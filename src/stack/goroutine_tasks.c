#include "stack/goroutine_tasks.h"

#include "base/text.h"
#include "runtimes/go/goroutines.h"
#include "stack/interleave.h"

struct collector {
	struct stack_process *process;
	struct task_list *list;
};

/* Into the walker's `raw`. Returns whether the walk reached the root. */
static bool unwind_goroutine(struct stack_process *process, const struct goroutine *goroutine)
{
	struct stack_walker *walker = process->walker;
	struct registers registers = { 0 };
	register_set(&registers, REGISTER_PC, goroutine->pc);
	register_set(&registers, REGISTER_SP, goroutine->sp);
	if (goroutine->link && arch_has_link_register(process->space.arch))
		register_set(&registers, process->space.arch->link_register, goroutine->link);
	byte_vec borrowed = { (uint8_t *)goroutine->stack, goroutine->stack_bytes, goroutine->stack_bytes };
	struct stack_copy copy = { .parts = { { goroutine->sp, borrowed } }, .space = &process->space };
	unwind(&walker->cache, &process->space, &registers, &copy, &walker->native);
	interleave(&walker->native, &(struct python_stack){ 0 }, NULL, NULL, &walker->raw);
	return walker->native.end == UNWIND_REACHED_ROOT;
}

static bool add_goroutine(void *context, const struct goroutine *goroutine)
{
	struct collector *collector = context;
	struct task_list *list = collector->list;
	struct stack_walker *walker = collector->process->walker;
	if (!goroutine->state) {
		task_list_note(list,
			       "goroutines are left out if their status is one that Go 1.26 does not have");
		return true;
	}
	walker->raw.count = 0;
	/* The count of stops has one byte, so a change can escape it. Only a failure that repeats is real. */
	if (goroutine->stack_bytes && !unwind_goroutine(collector->process, goroutine) &&
	    !goroutine->is_cut && !goroutine->is_last_attempt)
		return false;
	vec_push(&list->tasks,
		 (struct task){ .kind = TASK_GOROUTINE,
				.id = goroutine->id,
				.state = task_list_text(list, goroutine->state),
				.stack = task_list_stack(list, walker->raw.items, walker->raw.count),
				.on_thread = goroutine->on_thread,
				.inner_tid = goroutine->inner_tid });
	return true;
}

static int compare_ids(const void *left, const void *right)
{
	return COMPARE(((const struct task *)left)->id, ((const struct task *)right)->id);
}

static void note_losses(struct task_list *list, struct goroutine_losses losses)
{
	list->torn += losses.torn;
	if (losses.unreadable)
		task_list_note(list, "some goroutines are left out, since their memory could not be read");
	if (losses.over_limit) {
		scoped_free char *note =
			text_format("goroutines are left out after the first %d", GOROUTINE_LIMIT);
		task_list_note(list, note);
	}
}

void goroutine_tasks_read(struct stack_process *process, struct task_list *list)
{
	struct go_process *go = &process->go;
	if (!go_process_update(go, &process->space)) {
		if (go->is_go && !go->is_loading) {
			scoped_free char *note =
				text_format("a Go program's goroutines are not shown: %s", go->refusal.text);
			task_list_note(list, note);
		}
		return;
	}
	size_t first = list->tasks.count;
	struct goroutine_losses losses;
	bool listed = goroutines_read(go, &process->space, add_goroutine,
				      &(struct collector){ process, list }, &losses);
	/* After an exit or an exec, what was read is not the runtime's. */
	if (!process->space.backend->is_core && !go_process_is_in_place(go, &process->space)) {
		list->tasks.count = first;
		return;
	}
	if (!listed)
		task_list_note(list, "a Go program's goroutines are not shown: their list could not be read");
	note_losses(list, losses);
	if (!go->layout.wait_reasons)
		task_list_note(
			list,
			"what goroutines wait for is not shown: the runtime's words for it were not found");
	if (list->tasks.count > first)
		qsort(list->tasks.items + first, list->tasks.count - first, sizeof *list->tasks.items,
		      compare_ids);
}
