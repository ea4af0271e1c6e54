#include "unwind/cache.h"

#include "arch/instruction.h"
#include "space/fde_index.h"

/* A corrupt stack could otherwise make the cache grow without end. */
enum { SITE_LIMIT = 1 << 19 };

void sites_init(struct sites *sites)
{
	*sites = (struct sites){ .table = TABLE_OF(struct site), .eh_frame = eh_frame_create() };
}

void sites_deinit(struct sites *sites)
{
	table_deinit(&sites->table);
	eh_frame_destroy(sites->eh_frame);
	vec_each (frames, &sites->debug_frames)
		debug_frame_deinit(frames);
	vec_deinit(&sites->debug_frames);
}

static uint64_t function_at(const struct module *module, uint64_t address)
{
	struct fde_place place;
	return fde_index_find(module, address, &place) ? place.function : 0;
}

/* _start and clone, in a libc that has no tables for them. */
static bool is_start_code(const struct module *module, uint64_t address)
{
	enum { ENTRY_BYTES = 64, LOOK_BACK_BYTES = 8 };
	uint8_t before[LOOK_BACK_BYTES];
	return (module->image.entry && address - module->image.entry < ENTRY_BYTES) ||
	       (module_read(module, address - sizeof before, before, sizeof before) &&
		code_clears_frame_pointer(before, sizeof before));
}

static enum site_kind find_rule(struct sites *sites, const struct module *module, uint64_t address,
				struct site *site)
{
	uint64_t within = site->exact ? address : address - 1;
	enum rule_status status = eh_frame_rule(sites->eh_frame, module, within, &site->rule);
	if (status == RULE_NONE)
		status =
			debug_frame_rule(&sites->debug_frames.items[module->id], module, within, &site->rule);
	if (status != RULE_NONE)
		return status == RULE_FOUND       ? SITE_TABLE
		       : status == RULE_IRREGULAR ? SITE_IRREGULAR
						  : SITE_OUTERMOST;
	if (site->follows_call ? is_start_code(module, address) : address && address == module->image.entry)
		return SITE_OUTERMOST;
	uint8_t around[18];
	site->after_clone = module_read(module, address - 2, around, sizeof around) &&
			    code_is_after_clone(around, sizeof around);
	return code_walk_to_return(module, address, &site->rule) ? SITE_WALKED : SITE_UNDESCRIBED;
}

static void study(struct sites *sites, const struct module *module, uint64_t address, bool returned_to,
		  struct site *site)
{
	uint8_t before[CALL_LIMIT_BYTES] = { 0 }, code[SIGRETURN_LIMIT_BYTES] = { 0 };
	site->exact = true;
	if (code_is_sigreturn(code, module_read_some(module, address, code, sizeof code))) {
		site->kind = SITE_SIGNAL;
		site->rule = rule_of_signal_frame();
		return;
	}
	if (returned_to && module_read(module, address - sizeof before, before, sizeof before)) {
		struct instruction call = instruction_ending_call(before);
		site->follows_call = call.operation != OP_OTHER;
		site->exact = !site->follows_call;
		site->callee = call.operation == OP_CALL ? address + (uint64_t)(int64_t)call.operand : 0;
	}
	site->function = function_at(module, site->exact ? address : address - 1);
	/* makecontext and Go plant a trampoline as the return address at the bottom of a fiber's stack. */
	bool planted = returned_to && site->exact &&
		       ((site->function && address - site->function <= 1) ||
			code_is_goroutine_exit(before[sizeof before - 1], code));
	site->kind = planted ? SITE_OUTERMOST : find_rule(sites, module, address, site);
}

/* What was read from a file while it was being written over is dropped. */
static void study_if_intact(struct sites *sites, const struct module *module, uint64_t address,
			    bool returned_to, struct site *site)
{
	vec_extend(&sites->debug_frames, module->id + 1);
	struct debug_frame *frames = &sites->debug_frames.items[module->id];
	if (module_intact(module)) {
		study(sites, module, address, returned_to, site);
		site->studied = module_intact(module) && !elf_file_is_torn(&frames->file);
	}
	if (site->studied)
		return;
	debug_frame_deinit(frames);
	*site = (struct site){ .kind = SITE_UNREADABLE, .exact = !returned_to };
}

struct site *sites_find(struct sites *sites, const struct module *module, uint64_t address, bool returned_to)
{
	uint64_t key = code_address_of(module->id, address << 1 | returned_to);
	struct recent_site *recent =
		&sites->recent[(key ^ key >> 10 ^ key >> ADDRESS_BITS) % COUNT_OF(sites->recent)];
	if (recent->site && recent->key == key)
		return recent->site;
	struct site *site = table_put(&sites->table, &key, sizeof key, NULL);
	if (!site->studied)
		study_if_intact(sites, module, address, returned_to, site);
	if (site->studied)
		*recent = (struct recent_site){ key, site };
	return site;
}

void sites_forget(struct sites *sites, const module_vec *retired)
{
	if (!retired->count)
		return;
	scoped_free bool *is_retired = allocate(MODULE_LIMIT, sizeof *is_retired);
	vec_each (module, retired) {
		is_retired[(*module)->id] = true;
		if ((*module)->id < sites->debug_frames.count)
			debug_frame_deinit(&sites->debug_frames.items[(*module)->id]);
	}
	scoped_table before = sites->table;
	sites->table = TABLE_OF(struct site);
	for (uint32_t id = 0; id < table_count(&before); id++) {
		const uint64_t *key = table_key(&before, id);
		if (!is_retired[code_module(*key)])
			memcpy(table_put(&sites->table, key, sizeof *key, NULL), table_value(&before, id),
			       sizeof(struct site));
	}
	memset(sites->recent, 0, sizeof sites->recent);
}

void sites_trim(struct sites *sites)
{
	if (table_count(&sites->table) < SITE_LIMIT)
		return;
	table_deinit(&sites->table);
	memset(sites->recent, 0, sizeof sites->recent);
}

struct frame_depths site_depths(struct site *site, const struct module *module, uint64_t address)
{
	static const struct frame_depths unknown = { -1, -1 };
	if (!site->depths_known) {
		site->depths =
			site->function ? code_walk_from_entry(module, site->function, address) : unknown;
		site->depths_known = module_intact(module);
	}
	return site->depths_known ? site->depths : unknown;
}
