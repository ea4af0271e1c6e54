#include "space/space.h"

#define RECHECK_LIMIT_NS SECOND
#define NEW_REGION_NS (100 * MILLISECOND)

static void drop_regions(struct space *space, region_vec *regions)
{
	vec_each (region, regions)
		module_drop(space->modules, region->module);
	vec_deinit(regions);
}

struct space space_of_backend(struct space_backend *backend, struct modules *modules)
{
	return (struct space){ backend, backend->arch, backend->page_bytes, .modules = modules };
}

void space_deinit(struct space *space)
{
	drop_regions(space, &space->regions);
	if (space->generated)
		module_drop(space->modules, space->generated);
	if (space->backend)
		space->backend->destroy(space->backend);
}

/* Breakpoints and relocations change a few bytes of a copy; other code would differ in most. */
static bool holds_same_code(const struct space *space, const struct region *region, struct span segment)
{
	enum { COMPARED_BYTES = 1024, DIFFERENCE_LIMIT = COMPARED_BYTES / 4 };
	uint64_t start = MAX(region->start, segment.start), end = MIN(region->end, segment.end);
	uint8_t in_file[COMPARED_BYTES], in_memory[COMPARED_BYTES];
	uint64_t middle = start + (end - start) / 2 / MIN_PAGE_BYTES * MIN_PAGE_BYTES;
	size_t size = module_read_some(region->module, middle - region->bias, in_file, sizeof in_file);
	if (!space_read(space, middle, in_memory, size))
		return false;
	size_t differences = 0;
	for (size_t i = 0; i < size; i++)
		differences += in_file[i] != in_memory[i];
	return differences <= DIFFERENCE_LIMIT;
}

/* Its module is NULL for a library that was being unloaded, which must not pass for generated code. */
static struct region region_of(struct space *space, const struct maps *maps, const struct mapping *code)
{
	scoped(placement_deinit) struct placement placement;
	if (placement_find(&placement, space->backend, maps, code)) {
		struct region region = { code->start, code->end, placement.bias, .found_ns = clock_now() };
		region.module = modules_open(space->modules, space->backend, &placement);
		struct span segment = { placement.segment.start, placement.segment.end };
		if (region.module && (!placement.moved || holds_same_code(space, &region, segment)))
			return region;
	}
	if (placement.unloading)
		return (struct region){ 0 };
	if (!space->generated &&
	    (space->generated = modules_add_generated(space->modules, space->backend, maps)))
		module_hold(space->modules, space->generated);
	return (struct region){ code->start, code->end, .module = space->generated };
}

static uint64_t summary_of_modules(const struct space *space)
{
	uint64_t summary = 0;
	vec_each (region, &space->regions)
		if (region->module != space->generated)
			summary = (summary + region->start + region->module->id) * 0x9e3779b97f4a7c15U;
	return summary;
}

static const struct region *find_same(const region_vec *regions, const struct region *region)
{
	const struct region *found = region ? vec_find_range(regions, region->start) : NULL;
	return found && found->module == region->module && found->bias == region->bias &&
			       found->found_ns != NEVER
		       ? found
		       : NULL;
}

static void date_regions(struct space *space, const region_vec *before)
{
	const struct region *program = space_find_program(space);
	bool is_new_program = !before->count || (program && !find_same(before, program));
	vec_each (region, &space->regions) {
		const struct region *known = find_same(before, region);
		region->found_ns = is_new_program ? 0 : known ? known->found_ns : region->found_ns;
		space->found_ns = MAX(space->found_ns, region->found_ns);
	}
}

void space_refresh_modules(struct space *space)
{
	space_doubt_regions(space);
	scoped_maps maps;
	if (!space_read_maps(space, &maps))
		return;
	uint64_t before = summary_of_modules(space);
	region_vec old = space->regions;
	space->regions = (region_vec){ 0 };
	vec_each (mapping, &maps.mappings) {
		if (!mapping_executable(mapping) || mapping->start >> ADDRESS_BITS)
			continue;
		struct region region = region_of(space, &maps, mapping);
		if (region.module) {
			module_hold(space->modules, region.module);
			vec_push(&space->regions, region);
		}
	}
	date_regions(space, &old);
	drop_regions(space, &old);
	space->version += summary_of_modules(space) != before;
}

void space_drop_unloaded(struct space *space)
{
	enum { TIME_SHARE = 200 };
	int64_t began = clock_now();
	if (began < space->recheck_due_ns)
		return;
	/* A server may run for months with a library that an upgrade has deleted. */
	bool unloaded = false;
	vec_each (region, &space->regions)
		unloaded = unloaded || (region->module->deleted &&
					!module_still_mapped(region->module, space->backend,
							     (struct span){ region->start, region->end }));
	if (unloaded)
		space_refresh_modules(space);
	space->recheck_due_ns = began + MIN(TIME_SHARE * (clock_now() - began), RECHECK_LIMIT_NS);
}

const struct region *space_find_program(const struct space *space)
{
	const struct region *program = NULL;
	vec_each (region, &space->regions)
		if (region->module->is_program)
			program = region;
	return program;
}

bool space_has_regions(const struct space *space, const struct region_set *set)
{
	struct iovec ranges[REGION_SET_LIMIT];
	const struct image *images[REGION_SET_LIMIT];
	size_t count = 0, total = 0;
	for (size_t i = 0; i < set->count; i++) {
		const struct region *region = set->items[i];
		const struct image *image = &region->module->image;
		if (region->module->kind == MODULE_GENERATED)
			continue;
		images[count] = image;
		ranges[count++] = remote_range(region->bias + image->base + image->signature_offset,
					       image->signature_size);
		total += image->signature_size;
	}
	uint8_t signatures[REGION_SET_LIMIT * MIN_PAGE_BYTES];
	if (space_gather(space, ranges, count, signatures) != total)
		return false;
	const uint8_t *at = signatures;
	for (size_t i = 0; i < count; at += images[i++]->signature_size)
		if (memcmp(at, image_signature(images[i]), images[i]->signature_size) != 0)
			return false;
	return true;
}

void space_check_new_regions(struct space *space, int64_t now_ns)
{
	if (now_ns - space->found_ns > NEW_REGION_NS)
		return;
	struct region_set set = { 0 };
	vec_each (region, &space->regions)
		if (region->found_ns == NEVER || now_ns - region->found_ns <= NEW_REGION_NS)
			region_set_add(&set, region);
	/* As a rule one read clears them all. */
	bool has_all = set.count && space_has_regions(space, &set);
	vec_each (region, &space->regions) {
		if (!region_set_has(&set, region))
			continue;
		if (!has_all &&
		    !(set.count > 1 && space_has_regions(space, &(struct region_set){ { region }, 1 })))
			region->found_ns = NEVER;
		else if (region->found_ns == NEVER)
			space->found_ns = region->found_ns = clock_now();
	}
}

void space_note_returned_regions(struct space *space, const struct region_set *set)
{
	vec_each (region, &space->regions)
		if (region->found_ns == NEVER && region_set_has(set, region))
			space->found_ns = region->found_ns = clock_now();
}

bool space_confirm_regions(struct space *space, const struct region_set *set)
{
	struct region_set doubted = { 0 };
	for (size_t i = 0; i < set->count; i++)
		if (!region_set_has(&space->confirmed, set->items[i]))
			region_set_add(&doubted, set->items[i]);
	if (doubted.count && !space_has_regions(space, &doubted))
		return false;
	for (size_t i = 0; i < doubted.count; i++)
		region_set_add(&space->confirmed, doubted.items[i]);
	return true;
}
