#include "runtimes/python/machine_code.h"

#include "arch/arch.h"
#include "base/table.h"
#include "space/fde_index.h"

enum {
	FUNCTION_LIMIT_BYTES = 1 << 20,
	/* In every known build the collector has 1,700 bytes or more, and what leads to it 600 or fewer. */
	COLLECTOR_LEAST_BYTES = 1 << 10,
	COLLECTOR_MOST_BYTES = 32 << 10,
	VISIT_LIMIT = 96,
};

typedef VEC(struct instruction) instruction_vec;

/* The direct calls and jumps that leave the function. Their operands count from its start. */
static instruction_vec list_exits(const struct module *module, struct span function)
{
	instruction_vec exits = { 0 };
	size_t size = MIN(function.end - function.start, FUNCTION_LIMIT_BYTES);
	scoped_free uint8_t *code = allocate(size + 1, 1);
	size = module_read_some(module, function.start, code, size);
	for (size_t at = 0; at < size;) {
		struct instruction next = module->image.arch->decode(code + at, size - at);
		at += MAX(next.length, 1U);
		next.operand = (int32_t)((uint32_t)next.operand + (uint32_t)at);
		if ((next.operation == OP_CALL || next.operation == OP_JUMP || next.operation == OP_BRANCH) &&
		    (uint64_t)(int64_t)next.operand >= function.end - function.start)
			vec_push(&exits, next);
	}
	return exits;
}

static uint64_t target_of(struct span function, const struct instruction *exit)
{
	return function.start + (uint64_t)(int64_t)exit->operand;
}

/* Empty unless a function covers the address. */
static struct span function_around(const struct module *module, uint64_t address)
{
	struct fde_place place;
	if (!fde_index_find(module, address, &place))
		return (struct span){ 0 };
	struct span function = { place.function, fde_index_end(module, &place) };
	return address < function.end ? function : (struct span){ 0 };
}

/* The cold part has no symbol in a stripped build, but only it is ever jumped into the middle of. */
struct split_function split_function_at(const struct module *module, struct span hot)
{
	enum { TRIES = 32 };
	scoped_vec instruction_vec exits = list_exits(module, hot);
	for (size_t i = 0, tries = 0; i < exits.count && tries < TRIES; i++) {
		if (exits.items[i].operation == OP_CALL)
			continue;
		tries++;
		uint64_t target = target_of(hot, &exits.items[i]);
		struct span around = function_around(module, target);
		if (around.start && around.start != target)
			return (struct split_function){ hot, around };
	}
	return (struct split_function){ .hot = hot };
}

static void add_callees(const struct module *module, struct span function, struct table *callees)
{
	if (function.end - function.start > COLLECTOR_MOST_BYTES)
		return;
	scoped_vec instruction_vec exits = list_exits(module, function);
	vec_each (exit, &exits)
		table_intern(callees, &(uint64_t){ target_of(function, exit) }, sizeof(uint64_t));
}

static uint64_t address_in(const struct table *addresses, uint32_t id)
{
	return *(const uint64_t *)table_key(addresses, id);
}

static bool is_exported(const word_vec *exported, uint64_t address)
{
	size_t before = count_at_most(exported->items, exported->count, sizeof address, address);
	return before && exported->items[before - 1] == address;
}

/* The large private functions that the roots lead to through small ones, nearest first. */
static span_vec list_large_callees(const struct module *module, const uint64_t *roots, size_t root_count,
				   const word_vec *exported)
{
	span_vec large = { 0 };
	scoped_table queue = { 0 };
	for (size_t i = 0; i < root_count; i++)
		table_intern(&queue, &roots[i], sizeof *roots);
	uint32_t first_callee = table_count(&queue);
	for (uint32_t id = 0; id < MIN(table_count(&queue), VISIT_LIMIT); id++) {
		uint64_t address = address_in(&queue, id);
		struct span function = function_around(module, address);
		if (function.start != address || (id >= first_callee && is_exported(exported, address)))
			continue;
		if (id >= first_callee && function.end - function.start >= COLLECTOR_LEAST_BYTES)
			vec_push(&large, function);
		else
			add_callees(module, function, &queue);
	}
	return large;
}

/* Copies of one function call mostly the same others. */
static bool is_copy(const struct module *module, struct span candidate, const struct table *callees)
{
	enum { LEAST_SHARED = 3 };
	scoped_table own = { 0 };
	add_callees(module, candidate, &own);
	uint32_t shared = 0;
	for (uint32_t id = 0; id < table_count(&own); id++)
		shared += table_find(callees, table_key(&own, id), sizeof(uint64_t)) != NO_ID;
	return shared >= LEAST_SHARED && 2 * shared >= table_count(callees);
}

void collector_find(const struct module *module, uint64_t collect, const word_vec *triggers,
		    const word_vec *exported, struct split_function copies[COLLECTOR_COPIES])
{
	scoped_vec span_vec explicit = list_large_callees(module, &collect, 1, exported);
	if (!explicit.count)
		return;
	struct span first = explicit.items[0];
	copies[0] = split_function_at(module, first);
	scoped_table callees = { 0 };
	add_callees(module, first, &callees);
	scoped_vec span_vec automatic =
		list_large_callees(module, triggers->items, triggers->count, exported);
	size_t count = 1;
	vec_each (candidate, &automatic)
		if (count < COLLECTOR_COPIES && candidate->start != first.start &&
		    is_copy(module, *candidate, &callees))
			copies[count++] = split_function_at(module, *candidate);
}
