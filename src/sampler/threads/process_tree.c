#include "sampler/threads/process_tree.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/rlimits.h"
#include "proc/access.h"

void family_init(struct family *family, struct process process, struct modules *modules, bool subprocesses,
		 bool newborn)
{
	*family = (struct family){ .modules = modules, .subprocesses = subprocesses, .newborn = newborn };
	pythons_init(&family->pythons);
	vec_push(&family->rosters, roster_create(process, modules, &family->pythons));
}

void family_deinit(struct family *family)
{
	vec_each (roster, &family->rosters)
		roster_destroy(*roster);
	vec_deinit(&family->rosters);
	pythons_deinit(&family->pythons);
	table_deinit(&family->refused);
}

static bool is_known(const struct family *family, pid_t pid)
{
	vec_each (roster, &family->rosters)
		if ((*roster)->process.pid == pid)
			return true;
	return pid == getpid() || table_find(&family->refused, &pid, sizeof pid) != NO_ID;
}

static void adopt(struct family *family, pid_t pid, bool newborn, struct moment now)
{
	struct process process;
	struct error why;
	bool opened = access_open(&process, pid, &why);
	struct status status;
	if (!opened && !*family->refusal.text && status_read(pid, &status) && status.has_memory)
		family->refusal = why;
	if (opened && process.tasks >= fd_ceiling(FD_NEEDED)) {
		shortage_report(SHORTAGE_PROCESSES);
		process_close(&process);
		opened = false;
	}
	if (!opened) {
		table_intern(&family->refused, &pid, sizeof pid);
		return;
	}
	struct roster *roster = roster_create(process, family->modules, &family->pythons);
	roster->first_tick = newborn ? now.tick : 0;
	roster_begin(roster, newborn, now);
	vec_push(&family->rosters, roster);
}

/* Only a thread that has run can have forked; a thorough search also finds adopted orphans. */
static void find_children(struct family *family, bool thorough, bool newborn, struct moment now)
{
	scoped_vec pid_vec children = { 0 };
	for (size_t i = 0; i < family->rosters.count; i++) {
		const struct roster *roster = family->rosters.items[i];
		children.count = 0;
		vec_each (each, thorough ? &roster->threads : &roster->warm) {
			struct thread *thread = *each;
			if (thorough || !thread->resting ||
			    !schedstat_equal(&thread->schedstat, &thread->at_search))
				process_list_children(&roster->process, thread->files.tid, &children);
			thread->at_search = thread->schedstat;
		}
		vec_each (child, &children)
			if (!is_known(family, *child))
				adopt(family, *child, newborn, now);
	}
}

void family_begin(struct family *family, struct moment now)
{
	vec_each (roster, &family->rosters)
		roster_begin(*roster, family->newborn, now);
	if (family->subprocesses)
		find_children(family, true, family->newborn, now);
	family->newborn = false;
	family->searched_ns = now.ns;
}

void family_update(struct family *family, struct batch *batch, struct moment now)
{
	vec_each (roster, &family->rosters)
		roster_update(*roster, batch, now);
}

size_t family_count_threads(const struct family *family)
{
	size_t threads = 0;
	vec_each (roster, &family->rosters)
		threads += (*roster)->threads.count;
	return threads;
}

bool family_find_newcomers(struct family *family, struct moment now)
{
	size_t before = family->rosters.count;
	bool found = false;
	vec_each (roster, &family->rosters)
		found |= roster_find_newcomers(*roster, now);
	if (family->subprocesses) {
		bool thorough = now.ns - family->searched_ns >= SECOND;
		if (thorough) {
			family->searched_ns = now.ns;
			table_deinit(&family->refused);
		}
		find_children(family, thorough, true, now);
	}
	return found || family->rosters.count > before;
}

void family_sweep(struct family *family, struct batch *batch, struct moment now)
{
	for (size_t i = family->rosters.count; i--;) {
		struct roster *roster = family->rosters.items[i];
		if (!(roster->abandoned || roster_has_exited(roster)) || roster_awaits_stop(roster))
			continue;
		if (roster->abandoned)
			table_intern(&family->refused, &roster->process.pid, sizeof(pid_t));
		batch->met_brief_process |=
			roster->first_tick && now.tick - roster->first_tick < SHORT_LIFE_TICKS;
		roster_flush(roster, batch, now, true);
		roster_destroy(roster);
		family->rosters.items[i] = family->rosters.items[--family->rosters.count];
	}
}

bool family_is_alive(const struct family *family)
{
	vec_each (roster, &family->rosters)
		if (!(*roster)->abandoned)
			return true;
	return false;
}

void family_flush(struct family *family, struct batch *batch, struct moment now)
{
	vec_each (roster, &family->rosters)
		roster_flush(*roster, batch, now, false);
}

bool family_has_garbage(struct family *family)
{
	modules_find_deleted(family->modules);
	vec_each (roster, &family->rosters)
		code_map_drop_unloaded(&(*roster)->code, &(*roster)->process);
	return modules_any_expired(family->modules) || code_store_is_large(&family->pythons.store);
}

/* A thread's last stack goes on into the next batch, though its library may have been unloaded since. */
static void each_carried_module(struct family *family, const struct batch *batch,
				void (*act)(struct modules *, const struct module *))
{
	scoped_free bool *done = allocate(table_count(&batch->stacks), sizeof *done);
	vec_each (roster, &family->rosters) {
		vec_each (thread, &(*roster)->threads) {
			uint32_t stack = (*thread)->tally.current.stack;
			if (!(*thread)->tally.open || done[stack])
				continue;
			done[stack] = true;
			const code_address *raw = table_key(&batch->stacks, stack);
			for (size_t i = 0; i < table_key_size(&batch->stacks, stack) / sizeof *raw; i++)
				if (code_module(raw[i]) < MODULE_LIMIT)
					act(family->modules, family->modules->items[code_module(raw[i])]);
		}
	}
}

void family_retire(struct family *family, struct batch *batch, bool sampling)
{
	if (sampling)
		each_carried_module(family, batch, module_hold);
	batch->retired = modules_retire(family->modules, !sampling);
	if (sampling)
		each_carried_module(family, batch, module_drop);
	/* So that no process is left with the build of a retired module. */
	vec_each (roster, &family->rosters)
		python_process_update(&family->pythons, &(*roster)->python, &(*roster)->code);
	builds_forget(&family->pythons.builds, &batch->retired);
	if (!code_store_is_large(&family->pythons.store))
		return;
	batch->retired_code = family->pythons.store;
	family->pythons.store = EMPTY_CODE_STORE;
	vec_each (roster, &family->rosters)
		python_process_forget_code(&(*roster)->python);
}

void family_carry_over(struct family *family, const struct batch *from, struct batch *to)
{
	bool new_store = table_count(&from->retired_code.codes);
	vec_each (roster, &family->rosters) {
		vec_each (thread, &(*roster)->threads) {
			uint32_t *stack = &(*thread)->tally.current.stack;
			if (!(*thread)->tally.open)
				continue;
			const code_address *raw = table_key(&from->stacks, *stack);
			size_t bytes = table_key_size(&from->stacks, *stack);
			*stack = new_store ? raw_stack_copy(&to->stacks, &family->pythons.store, raw, bytes)
					   : table_intern(&to->stacks, raw, bytes);
		}
	}
}
