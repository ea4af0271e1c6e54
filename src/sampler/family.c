#include "sampler/family.h"

#include "base/clock.h"
#include "base/file.h"
#include "target/access.h"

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
	if (!access_open(&process, pid, &why)) {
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

void family_carry_over(struct family *family, const struct batch *from, struct batch *to)
{
	vec_each (roster, &family->rosters) {
		vec_each (thread, &(*roster)->threads) {
			uint32_t *stack = &(*thread)->tally.current.stack;
			if ((*thread)->tally.open)
				*stack = table_intern(&to->stacks, table_key(&from->stacks, *stack),
						      table_key_size(&from->stacks, *stack));
		}
	}
}
