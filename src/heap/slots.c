#include "heap/slots.h"

#include "base/clock.h"
#include "target/hold.h"
#include "target/memory.h"

#include <link.h>

#define SETTLING_NS (500 * MILLISECOND)

struct rewrite {
	uint64_t hook; /* first, to sort by: the releasing functions come before the allocating ones */
	uint64_t address, from, to;
	const struct region *region;
};

struct plan {
	const struct installation *installation;
	VEC(struct rewrite) rewrites;
	bool backwards;
};

void slots_init(struct slots *slots, const struct process *process, struct allocator *allocator,
		const struct installation *installation, struct code_map *code)
{
	*slots = (struct slots){ process, allocator, installation, code, .originals = TABLE_OF(uint64_t) };
}

void slots_deinit(struct slots *slots)
{
	vec_deinit(&slots->watched);
	table_deinit(&slots->originals);
	table_deinit(&slots->foreign);
}

static uint64_t hash_watched(const struct slots *slots, pid_t tid)
{
	scoped_free void *bytes = allocate(slots->watched.count, sizeof(struct link_map));
	return hash_bytes(bytes, memory_gather(tid, slots->watched.items, slots->watched.count, bytes));
}

static uint64_t hash_last_link(const struct slots *slots, pid_t tid)
{
	struct link_map link;
	return hash_bytes(&link, memory_read_some(tid, slots->last_link, &link, sizeof link));
}

/* Reading every slot each time costs 2% of a core. They seldom change but soon after a library is loaded. */
bool slots_changed(struct slots *slots, pid_t tid)
{
	int64_t now_ns = clock_now();
	if (now_ns - slots->planned_ns > SETTLING_NS && now_ns - slots->checked_ns < SETTLING_NS)
		return hash_last_link(slots, tid) != slots->last_link_hash;
	slots->checked_ns = now_ns;
	return hash_watched(slots, tid) != slots->watched_hash;
}

static uint64_t entry_of(const struct slots *slots, enum hook hook)
{
	return slots->installation->base + slots->installation->code.entries[hook];
}

/* Inside the allocator, its own mappings would be counted twice, and so would one function that jumps to
 * another. */
static bool is_wanted(const struct slots *slots, const struct region *region, enum hook hook)
{
	bool at_home = region->module == slots->allocator->home;
	return slots->allocator->real[hook].address &&
	       (!at_home || (!hook_is_mapping(hook) && hook <= HOOK_CALLOC));
}

enum binding {
	BOUND_TO_REAL,
	BOUND_TO_STUB,
	UNBOUND,
	THROUGH_PROGRAM,
	UNRELOCATED,
	BOUND_ELSEWHERE,
	REASSIGNED
};

static enum binding binding_of(const struct slots *slots, const struct region *region,
			       const struct import *import, uint64_t value)
{
	const struct region *target = code_map_find(slots->code, value);
	if (value == slots->allocator->real[import->hook].address)
		return BOUND_TO_REAL;
	if (value == entry_of(slots, import->hook))
		return BOUND_TO_STUB;
	/* Libraries such as libcurl and libxml2 call through variables that their user may set. */
	if (import->relocation == R_X86_64_64)
		return REASSIGNED;
	if (!target)
		return UNRELOCATED;
	struct function_place own =
		allocator_imports(slots->allocator, region->module)->defines[import->hook];
	bool may_be_lazy = import->relocation == R_X86_64_JUMP_SLOT;
	if (may_be_lazy && target->module == region->module && value != own.address + region->bias)
		return UNBOUND;
	/* The address that a program which is not PIE gives the function leads on through that program's
	 * slot. */
	return target->module->is_program && !may_be_lazy ? THROUGH_PROGRAM : BOUND_ELSEWHERE;
}

/* All of a module's slots or none: half of a pair could hand a block to the wrong allocator. */
static void plan_module(struct slots *slots, const struct region *region, pid_t tid, struct plan *plan)
{
	size_t first = plan->rewrites.count;
	bool foreign = false, ready = true;
	vec_each (import, &allocator_imports(slots->allocator, region->module)->imports) {
		uint64_t address = region->bias + import->address, value = 0;
		if (!is_wanted(slots, region, import->hook) ||
		    !memory_read(tid, address, &value, sizeof value))
			continue;
		vec_push(&slots->watched, remote_range(address, sizeof value));
		enum binding binding = binding_of(slots, region, import, value);
		foreign |= binding == BOUND_ELSEWHERE && !hook_is_mapping(import->hook);
		ready &= binding != UNRELOCATED;
		uint64_t *original = table_put(&slots->originals, &address, sizeof address, NULL);
		if (plan->backwards && binding == BOUND_TO_STUB) {
			bool was_lazy = *original && binding_of(slots, region, import, *original) == UNBOUND;
			vec_push(&plan->rewrites,
				 (struct rewrite){ import->hook, address, value,
						   was_lazy ? *original
							    : slots->allocator->real[import->hook].address,
						   region });
		} else if (!plan->backwards && (binding == BOUND_TO_REAL || binding == UNBOUND)) {
			vec_push(&plan->rewrites, (struct rewrite){ import->hook, address, *original = value,
								    entry_of(slots, import->hook), region });
		}
	}
	if (foreign)
		table_intern(&slots->foreign, region->module->path, strlen(region->module->path));
	if (!plan->backwards && (foreign || !ready))
		plan->rewrites.count = first;
}

/* The kernel's write need not be atomic, and a library may have gone since the plan was made. */
static void apply(struct hold *hold, void *context)
{
	struct plan *plan = context;
	pid_t tid = process_live_thread(hold->process);
	for (size_t i = 0; i < plan->rewrites.count && stub_is_present(plan->installation, tid); i++) {
		const struct rewrite *rewrite =
			&plan->rewrites.items[plan->backwards ? plan->rewrites.count - 1 - i : i];
		uint64_t value = 0;
		bool done = regions_current(&(struct region_set){ { rewrite->region }, 1 }, tid) &&
			    memory_read(tid, rewrite->address, &value, sizeof value) &&
			    value == rewrite->from &&
			    hold_write(hold, rewrite->address, &rewrite->to, sizeof rewrite->to);
		/* The rest may rely on this one; the next round plans anew. */
		if (!done)
			return;
	}
}

static void make_plan(struct slots *slots, pid_t tid, struct plan *plan)
{
	scoped_vec word_vec links = { 0 };
	allocator_list_links(slots->allocator, tid, &links);
	slots->last_link = links.count ? vec_last(&links) : 0;
	slots->last_link_hash = hash_last_link(slots, tid);
	slots->planned_ns = clock_now();
	slots->watched.count = plan->rewrites.count = 0;
	vec_each (link, &links)
		vec_push(&slots->watched, remote_range(*link, sizeof(struct link_map)));
	code_map_refresh(slots->code, tid);
	vec_each (region, &slots->code->regions)
		if (region == slots->code->regions.items || region[-1].module != region->module ||
		    region[-1].bias != region->bias)
			plan_module(slots, region, tid, plan);
	vec_sort(&plan->rewrites, compare_leading_words);
}

static void plan_deinit(struct plan *plan)
{
	vec_deinit(&plan->rewrites);
}

static int64_t rewrite_all(struct slots *slots, bool backwards)
{
	enum { ROUNDS = 4 };
	scoped(plan_deinit) struct plan plan = { .installation = slots->installation,
						 .backwards = backwards };
	pid_t tid = process_live_thread(slots->process);
	int64_t pause_ns = 0;
	/* The hash is of the state in which a plan found nothing left to do. */
	for (int round = 0; round < ROUNDS; round++) {
		size_t watched = slots->watched.count;
		uint64_t before = hash_watched(slots, tid);
		make_plan(slots, tid, &plan);
		slots->watched_hash = hash_watched(slots, tid);
		if (plan.rewrites.count)
			pause_ns += hold_process(slots->process, apply, &plan);
		else if (slots->watched_hash == before && watched == slots->watched.count)
			break;
	}
	return pause_ns;
}

int64_t slots_hook(struct slots *slots)
{
	return rewrite_all(slots, false);
}

int64_t slots_restore(struct slots *slots)
{
	return rewrite_all(slots, true);
}
