#include "space/code_map.h"

#include "base/clock.h"
#include "base/text.h"
#include "proc/memory.h"

#define RECHECK_LIMIT_NS SECOND

static void drop_regions(struct code_map *map)
{
	vec_each (region, &map->regions)
		module_drop(map->modules, region->module);
	map->regions.count = 0;
}

void code_map_deinit(struct code_map *map)
{
	drop_regions(map);
	if (map->generated)
		module_drop(map->modules, map->generated);
	vec_deinit(&map->regions);
}

static const struct mapping *header_of(const struct maps *maps, const struct mapping *code)
{
	enum { SEGMENTS_BEFORE_CODE_LIMIT = 64 };
	if (!code->inode)
		return text_equal(code->path, "[vdso]") ? code : NULL;
	size_t index = (size_t)(code - maps->mappings.items);
	for (size_t back = 0; back <= MIN(index, SEGMENTS_BEFORE_CODE_LIMIT); back++) {
		const struct mapping *mapping = code - back;
		if (mapping->inode == code->inode && mapping->device == code->device && !mapping->offset)
			return mapping;
	}
	return NULL;
}

static uint64_t summary_of_modules(const struct code_map *map)
{
	uint64_t summary = 0;
	vec_each (region, &map->regions)
		if (region->module != map->generated)
			summary = (summary + region->start + region->module->id) * 0x9e3779b97f4a7c15U;
	return summary;
}

void code_map_refresh(struct code_map *map, pid_t tid)
{
	code_map_doubt(map);
	scoped_maps maps;
	if (!maps_read(&maps, tid))
		return;
	uint64_t before = summary_of_modules(map);
	drop_regions(map);
	vec_each (mapping, &maps.mappings) {
		if (!mapping_executable(mapping) || mapping->start >> ADDRESS_BITS)
			continue;
		struct region region = { .start = mapping->start, .end = mapping->end };
		const struct mapping *header = header_of(&maps, mapping);
		if (header)
			region.module = modules_open(map->modules, tid, header, mapping, &region.bias);
		/* A library that was being unloaded is not generated code: leave it unknown. */
		if (!region.module && !(header && !memory_read(tid, header->start, &(char){ 0 }, 1))) {
			if (!map->generated && (map->generated = modules_add_generated(map->modules, tid)))
				module_hold(map->modules, map->generated);
			region.module = map->generated;
			region.bias = 0;
		}
		if (region.module) {
			module_hold(map->modules, region.module);
			vec_push(&map->regions, region);
		}
	}
	map->version += summary_of_modules(map) != before;
}

void code_map_drop_unloaded(struct code_map *map, const struct process *process)
{
	enum { TIME_SHARE = 200 };
	int64_t began = clock_now();
	if (began < map->recheck_due_ns)
		return;
	/* A server may run for months with a library that an upgrade has deleted. */
	bool unloaded = false;
	vec_each (region, &map->regions)
		unloaded = unloaded ||
			   (region->module->deleted &&
			    !module_still_mapped(region->module, process->pid, region->start, region->end));
	if (unloaded)
		code_map_refresh(map, process_live_thread(process));
	map->recheck_due_ns = began + MIN(TIME_SHARE * (clock_now() - began), RECHECK_LIMIT_NS);
}

bool regions_current(const struct region_set *set, pid_t tid)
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
	uint8_t signatures[REGION_SET_LIMIT * PAGE_BYTES];
	if (memory_gather(tid, ranges, count, signatures) != total)
		return false;
	const uint8_t *at = signatures;
	for (size_t i = 0; i < count; at += images[i++]->signature_size)
		if (memcmp(at, image_signature(images[i]), images[i]->signature_size) != 0)
			return false;
	return true;
}

bool code_map_confirm(struct code_map *map, const struct region_set *set, pid_t tid)
{
	struct region_set doubted = { 0 };
	for (size_t i = 0; i < set->count; i++)
		if (!region_set_has(&map->confirmed, set->items[i]))
			region_set_add(&doubted, set->items[i]);
	if (doubted.count && !regions_current(&doubted, tid))
		return false;
	for (size_t i = 0; i < doubted.count; i++)
		region_set_add(&map->confirmed, doubted.items[i]);
	return true;
}
