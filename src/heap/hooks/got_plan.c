#include "heap/hooks/got_plan.h"

#include <link.h>

void got_plan_init(struct got_plan *plan, struct allocator *allocator,
		   const struct installation *installation, struct space *space)
{
	*plan = (struct got_plan){ .allocator = allocator,
				   .installation = installation,
				   .space = space,
				   .basis.space = space,
				   .last_link.space = space,
				   .omissions = TABLE_OF(enum omission),
				   .unbound = TABLE_OF(uint64_t) };
}

void got_plan_deinit(struct got_plan *plan)
{
	vec_deinit(&plan->rewrites);
	table_deinit(&plan->paths);
	table_deinit(&plan->omissions);
	table_deinit(&plan->unbound);
	read_log_deinit(&plan->basis);
	read_log_deinit(&plan->last_link);
}

static const struct module_imports *imports_in(const struct got_plan *plan, const struct region *region)
{
	return imports_of(&plan->allocator->linker.imports, region->module);
}

static uint64_t entry_of(const struct got_plan *plan, enum hook hook)
{
	return plan->installation->base + plan->installation->code.entries[hook];
}

/* Inside the allocator, its own mappings would be counted twice, and so would one function that jumps to
 * another. */
static bool is_wanted(const struct got_plan *plan, const struct region *region, enum hook hook)
{
	bool at_home = region->module == plan->allocator->home;
	return plan->allocator->real[hook].address &&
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

static enum binding binding_of(const struct got_plan *plan, const struct region *region,
			       const struct import *import, uint64_t value)
{
	const struct region *target = space_find_region(plan->space, value);
	if (value == plan->allocator->real[import->hook].address)
		return BOUND_TO_REAL;
	if (value == entry_of(plan, import->hook))
		return BOUND_TO_STUB;
	/* Libraries such as libcurl and libxml2 call through variables that their user may set. */
	if (import->relocation == host_arch->relocation_absolute)
		return REASSIGNED;
	if (!target)
		return UNRELOCATED;
	/* A lazy GOT entry starts out as its word in the file, moved with the module. */
	uint64_t in_file;
	bool may_be_lazy = import->relocation == host_arch->relocation_jump_slot;
	if (may_be_lazy && target->module == region->module && target->bias == region->bias &&
	    (region->module->kind == MODULE_MEMORY
		     ? !imports_in(plan, region)->defines[import->name].address
		     : module_read(region->module, import->address, &in_file, sizeof in_file) &&
			       value == in_file + region->bias))
		return UNBOUND;
	/* The address that a program which is not PIE gives the function leads on through that program's
	 * GOT entry. */
	return target->module->is_program && !may_be_lazy ? THROUGH_PROGRAM : BOUND_ELSEWHERE;
}

static bool is_variable(const struct module *module, const struct import *import)
{
	const Elf64_Phdr *constant = image_segment(&module->image, PT_GNU_RELRO);
	return import->relocation == host_arch->relocation_absolute &&
	       !(constant && import->address - constant->p_vaddr < constant->p_memsz);
}

static void omit(struct got_plan *plan, const struct module *module, enum omission why)
{
	*(enum omission *)table_put(&plan->omissions, module->path, strlen(module->path), NULL) = why;
}

/* What planning one module needs. */
struct planner {
	struct got_plan *plan;
	const link_vec *links;
	const struct link *link;
	bool is_audited, has_scope;
	word_vec scope;
};

/* 0 if that is not certain. */
static uint64_t future_binding(struct planner *planner, const struct import *import)
{
	struct got_plan *plan = planner->plan;
	struct linker *linker = &plan->allocator->linker;
	if (!planner->has_scope && !planner->is_audited)
		link_read_scope(linker, planner->link, &plan->basis, &planner->scope);
	planner->has_scope = true;
	return linker_resolve(linker, planner->links, &planner->scope, import);
}

static void add_rewrite(struct planner *planner, const struct import *import, uint64_t from, uint64_t to)
{
	struct got_plan *plan = planner->plan;
	const struct module *module = planner->link->region->module;
	bool permanent = (size_t)(planner->link - planner->links->items) < plan->allocator->linker.permanent;
	vec_push(&plan->rewrites,
		 (struct rewrite){ import->hook, planner->link->bias + import->address, from, to,
				   table_intern(&plan->paths, module->path, strlen(module->path)), !permanent,
				   (!permanent && !plan->unload_lock.function) ||
					   is_variable(module, import) });
}

static void plan_restoring(struct planner *planner, const struct import *import, uint64_t value)
{
	struct got_plan *plan = planner->plan;
	uint64_t address = planner->link->bias + import->address;
	uint32_t id = table_find(&plan->unbound, &address, sizeof address);
	uint64_t lazy = id == NO_ID ? 0 : *(uint64_t *)table_value(&plan->unbound, id);
	add_rewrite(planner, import, value,
		    binding_of(plan, planner->link->region, import, lazy) == UNBOUND
			    ? lazy
			    : plan->allocator->real[import->hook].address);
}

/* False if the module must be left alone. A hook leads to exactly what the GOT entry does, or would. */
static bool plan_hooking(struct planner *planner, const struct import *import, uint64_t value,
			 enum binding binding)
{
	enum { UNBOUND_LIMIT = 1 << 16 };
	struct got_plan *plan = planner->plan;
	uint64_t address = planner->link->bias + import->address,
		 bound_to = binding == UNBOUND ? future_binding(planner, import) : value;
	if (bound_to == plan->allocator->real[import->hook].address) {
		if (binding == UNBOUND && table_count(&plan->unbound) < UNBOUND_LIMIT)
			*(uint64_t *)table_put(&plan->unbound, &address, sizeof address, NULL) = value;
		add_rewrite(planner, import, value, entry_of(plan, import->hook));
		return true;
	}
	if ((binding != UNBOUND && binding != BOUND_ELSEWHERE) || !hook_is_allocators(import->hook))
		return binding != UNRELOCATED;
	omit(plan, planner->link->region->module,
	     bound_to ? OMITTED_OTHER_ALLOCATOR : OMITTED_UNCERTAIN_BINDING);
	return false;
}

static bool is_in_place(struct got_plan *plan, const struct region *region)
{
	const struct image *image = &region->module->image;
	uint8_t signature[MIN_PAGE_BYTES];
	return read_log_read(&plan->basis, region->bias + image->base + image->signature_offset, signature,
			     image->signature_size) &&
	       memcmp(signature, image_signature(image), image->signature_size) == 0;
}

/* All of a module's GOT entries or none: with a free unseen, its blocks would look like a leak. */
static void plan_module(struct planner *planner)
{
	struct got_plan *plan = planner->plan;
	const struct region *region = planner->link->region;
	size_t first = plan->rewrites.count, count = imports_in(plan, region)->imports.count;
	bool whole = is_in_place(plan, region);
	for (size_t i = 0; i < count; i++) {
		struct import import = imports_in(plan, region)->imports.items[i];
		if (!is_wanted(plan, region, import.hook))
			continue;
		uint64_t value = read_log_word(&plan->basis, region->bias + import.address);
		enum binding binding = binding_of(plan, region, &import, value);
		if (!plan->restores)
			whole &= plan_hooking(planner, &import, value, binding);
		else if (binding == BOUND_TO_STUB)
			plan_restoring(planner, &import, value);
	}
	if (!whole)
		plan->rewrites.count = first;
}

static void plan_pymalloc(struct got_plan *plan)
{
	const struct pymalloc *pymalloc = &plan->allocator->pymalloc;
	if (!pymalloc->home.module || !is_in_place(plan, &pymalloc->home))
		return;
	uint64_t entries[HOOK_COUNT];
	for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
		entries[hook] = entry_of(plan, hook);
	scoped_vec pymalloc_pointer_vec pointers = { 0 };
	enum pymalloc_use use = pymalloc_find_pointers(pymalloc, entries, &plan->basis, &pointers);
	plan->pymalloc_replaced = use == PYMALLOC_REPLACED;
	vec_each (pointer, &pointers) {
		uint64_t to =
			plan->restores ? pymalloc_real(pymalloc, pointer->hook) : entries[pointer->hook];
		if (pointer->value != to && (plan->restores || use == PYMALLOC_IN_USE))
			vec_push(&plan->rewrites,
				 (struct rewrite){
					 pointer->hook, pointer->address, pointer->value, to,
					 table_intern(&plan->paths, PYMALLOC_PATH, strlen(PYMALLOC_PATH)),
					 .unloadable = true, .needs_all_held = true });
	}
}

static bool is_listed(const link_vec *links, const struct region *region)
{
	vec_each (link, links)
		if (link->region && link->region->module == region->module && link->bias == region->bias)
			return true;
	return false;
}

/* Notes the modules of other link namespaces, which have a libc each. True if one of them is an auditor. */
static bool examine_unlisted(struct got_plan *plan, const link_vec *links)
{
	bool audited = false, settled = read_log_holds(&plan->basis);
	vec_each (region, &plan->space->regions) {
		if (region->module->kind == MODULE_GENERATED || is_listed(links, region))
			continue;
		const struct module_imports *found = imports_in(plan, region);
		audited |= found->is_auditor;
		/* A library that is just being loaded is not listed either, but has no libc of its own. */
		if (settled && found->defines[HOOK_MALLOC].address)
			omit(plan, region->module, OMITTED_OTHER_NAMESPACE);
	}
	return audited;
}

static int compare_backwards(const void *left, const void *right)
{
	return compare_leading_words(right, left);
}

void got_plan_make(struct got_plan *plan)
{
	plan->rewrites.count = 0;
	table_deinit(&plan->paths);
	table_deinit(&plan->omissions);
	read_log_restart(&plan->basis);
	read_log_restart(&plan->last_link);
	scoped_vec link_vec links = { 0 };
	links_read(&plan->allocator->linker, &plan->basis, &links);
	if (links.count)
		read_log_word(&plan->last_link, vec_last(&links).address + offsetof(struct link_map, l_next));
	unload_lock_init(&plan->unload_lock, &plan->allocator->linker, plan->installation);
	bool audited = examine_unlisted(plan, &links);
	vec_each (link, &links) {
		struct planner planner = { plan, &links, link, .is_audited = audited };
		if (link->region)
			plan_module(&planner);
		vec_deinit(&planner.scope);
	}
	plan_pymalloc(plan);
	vec_sort(&plan->rewrites, plan->restores ? compare_backwards : compare_leading_words);
}
