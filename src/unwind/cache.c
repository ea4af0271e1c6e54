#include "unwind/cache.h"

#include "arch/arch.h"
#include "space/fde_index.h"
#include "unwind/eh_frame.h"
#include "unwind/fiber.h"

/* A corrupt stack could otherwise make the cache grow without end. */
enum { ENTRY_LIMIT = 1 << 19 };

void unwind_cache_init(struct unwind_cache *cache)
{
	*cache = (struct unwind_cache){ .table = TABLE_OF(struct unwind_entry) };
}

static void module_frames_deinit(struct module_frames *frames)
{
	go_frames_deinit(&frames->go);
	debug_frame_deinit(&frames->debug);
}

void unwind_cache_deinit(struct unwind_cache *cache)
{
	table_deinit(&cache->table);
	vec_each (frames, &cache->modules)
		module_frames_deinit(frames);
	vec_deinit(&cache->modules);
}

static uint64_t function_at(const struct module *module, uint64_t address)
{
	struct fde_place place;
	return fde_index_find(module, address, &place) ? place.function : 0;
}

/* Is this return address in _start or clone? They have no caller, but musl has no table to say so. */
static bool is_start_code(const struct module *module, uint64_t address)
{
	enum { ENTRY_BYTES = 64, LOOK_BACK_BYTES = 8 };
	uint8_t before[LOOK_BACK_BYTES];
	return (module->image.entry && address - module->image.entry < ENTRY_BYTES) ||
	       (module_read(module, address - sizeof before, before, sizeof before) &&
		module->image.arch->is_outermost_call(before, sizeof before));
}

static enum unwind_entry_kind find_rule(struct unwind_cache *cache, const struct module *module,
					uint64_t address, struct unwind_entry *entry)
{
	uint64_t within = entry->exact ? address : address - 1;
	enum rule_status status = eh_frame_rule(module, within, &entry->rule);
	struct module_frames *frames = &cache->modules.items[module->id];
	if (status == RULE_NONE)
		status = go_frames_rule(&frames->go, module, within, &entry->rule, &entry->go_role);
	if (status == RULE_NONE)
		status = debug_frame_rule(&frames->debug, module, within, &entry->rule);
	entry->after_clone = entry->go_role == GO_STARTS_THREAD;
	if (status != RULE_NONE)
		return status == RULE_FOUND       ? ENTRY_TABLE
		       : status == RULE_IRREGULAR ? ENTRY_IRREGULAR
						  : ENTRY_OUTERMOST;
	if (entry->follows_call ? is_start_code(module, address) : address && address == module->image.entry)
		return ENTRY_OUTERMOST;
	uint8_t around[18];
	entry->after_clone = module_read(module, address - module->image.arch->syscall_instruction_bytes,
					 around, sizeof around) &&
			     module->image.arch->is_clone(around, sizeof around);
	bool walked = code_walk_to_return(module, address, &entry->rule) ||
		      (entry->exact && fiber_switch_rule(module, address, &entry->rule));
	return walked ? ENTRY_WALKED : ENTRY_UNDESCRIBED;
}

static void resolve(struct unwind_cache *cache, const struct module *module, uint64_t address,
		    bool returned_to, struct unwind_entry *entry)
{
	uint8_t before[CALL_LIMIT_BYTES] = { 0 }, code[SIGRETURN_LIMIT_BYTES] = { 0 };
	entry->exact = true;
	if (module->image.arch->is_sigreturn(code, module_read_some(module, address, code, sizeof code))) {
		entry->kind = ENTRY_SIGNAL;
		entry->rule = rule_of_signal_frame(module->image.arch);
		return;
	}
	if (returned_to && module_read(module, address - sizeof before, before, sizeof before)) {
		struct instruction call = module->image.arch->decode_ending_call(before);
		entry->follows_call = call.operation != OP_OTHER;
		entry->exact = !entry->follows_call;
		entry->callee = call.operation == OP_CALL ? address + (uint64_t)(int64_t)call.operand : 0;
	}
	entry->function = function_at(module, entry->exact ? address : address - 1);
	/* makecontext, Boost.Context and Go begin a new stack with a return address that no call has pushed.
	 */
	bool planted =
		returned_to && entry->exact &&
		((entry->function && address - entry->function <= 1) || fiber_is_exit(module, address) ||
		 module->image.arch->is_goroutine_exit(before, code));
	entry->kind = planted ? ENTRY_OUTERMOST : find_rule(cache, module, address, entry);
}

/* What was read from a file while it was being written over is dropped. */
static void resolve_if_intact(struct unwind_cache *cache, const struct module *module, uint64_t address,
			      bool returned_to, struct unwind_entry *entry)
{
	vec_extend(&cache->modules, module->id + 1);
	struct module_frames *frames = &cache->modules.items[module->id];
	if (module_intact(module)) {
		resolve(cache, module, address, returned_to, entry);
		entry->resolved = module_intact(module) && !elf_file_is_torn(&frames->go.file) &&
				  !elf_file_is_torn(&frames->debug.file);
	}
	if (entry->resolved)
		return;
	module_frames_deinit(frames);
	*entry = (struct unwind_entry){ .kind = ENTRY_UNREADABLE, .exact = !returned_to };
}

struct unwind_entry *unwind_cache_find(struct unwind_cache *cache, const struct module *module,
				       uint64_t address, bool returned_to)
{
	uint64_t key = code_address_of(module->id, address << 1 | returned_to);
	struct recent_entry *recent =
		&cache->recent[(key ^ key >> 10 ^ key >> ADDRESS_BITS) % COUNT_OF(cache->recent)];
	if (recent->entry && recent->key == key)
		return recent->entry;
	struct unwind_entry *entry = table_put(&cache->table, &key, sizeof key, NULL);
	if (!entry->resolved)
		resolve_if_intact(cache, module, address, returned_to, entry);
	if (entry->resolved)
		*recent = (struct recent_entry){ key, entry };
	return entry;
}

void unwind_cache_forget(struct unwind_cache *cache, const module_vec *retired)
{
	if (!retired->count)
		return;
	scoped_free bool *is_retired = allocate(MODULE_LIMIT, sizeof *is_retired);
	vec_each (module, retired) {
		is_retired[(*module)->id] = true;
		if ((*module)->id < cache->modules.count)
			module_frames_deinit(&cache->modules.items[(*module)->id]);
	}
	scoped_table before = cache->table;
	cache->table = TABLE_OF(struct unwind_entry);
	for (uint32_t id = 0; id < table_count(&before); id++) {
		const uint64_t *key = table_key(&before, id);
		if (!is_retired[code_module(*key)])
			memcpy(table_put(&cache->table, key, sizeof *key, NULL), table_value(&before, id),
			       sizeof(struct unwind_entry));
	}
	memset(cache->recent, 0, sizeof cache->recent);
}

void unwind_cache_trim(struct unwind_cache *cache)
{
	if (table_count(&cache->table) < ENTRY_LIMIT)
		return;
	table_deinit(&cache->table);
	memset(cache->recent, 0, sizeof cache->recent);
}

struct frame_depths unwind_entry_depths(struct unwind_entry *entry, const struct module *module,
					uint64_t address)
{
	static const struct frame_depths unknown = { -1, -1, -1 };
	if (!entry->depths_known) {
		entry->depths =
			entry->function ? code_walk_from_entry(module, entry->function, address) : unknown;
		entry->depths_known = module_intact(module);
	}
	return entry->depths_known ? entry->depths : unknown;
}
