#include "heap/live_blocks.h"

#include "space/live.h"
#include "symbols/classes.h"

void live_blocks_init(struct live_blocks *blocks, const struct live *live, const uint32_t *sites,
		      const struct process *process, const struct space *space)
{
	*blocks = (struct live_blocks){ .live = live };
	vec_each (block, &live->blocks) {
		vec_push(&blocks->blocks, *block);
		vec_last(&blocks->blocks).site = sites[block->site];
	}
	if (!space)
		return;
	blocks->space = space_of_process(process, space->modules);
	vec_each (region, &space->regions)
		vec_push(&blocks->space.regions, *region);
}

void live_blocks_deinit(struct live_blocks *blocks)
{
	vec_deinit(&blocks->blocks);
	blocks->space.regions.count = 0;
	space_deinit(&blocks->space);
}

/* NULL if it has none. A block that is freed meanwhile may already be another object. */
static const char *class_of(const struct live_blocks *blocks, struct classes *classes,
			    const struct live_item *block)
{
	uint64_t head[CLASS_HEAD_BYTES / sizeof(uint64_t)] = { 0 }, size = block->end - block->start;
	size_t wanted = MIN(size, sizeof head);
	/* Reading a page that was never touched would make it count as committed. */
	scoped_vec span_vec committed = { 0 };
	return wanted >= sizeof *head &&
			       space_list_committed(&blocks->space,
						    (struct span){ block->start, block->start + wanted },
						    &committed) &&
			       spans_size(&committed) == wanted &&
			       space_read_bulk(&blocks->space, block->start, head, wanted) == wanted &&
			       live_has_block(blocks->live, block)
		       ? classes_of_block(classes, head, size)
		       : NULL;
}

double live_blocks_count(const struct live_blocks *blocks, struct symbolizer *symbolizer,
			 struct allocation_table *to)
{
	const struct space *space = blocks->space.backend ? &blocks->space : NULL;
	scoped(classes_deinit) struct classes classes;
	classes_init(&classes, &blocks->space, symbolizer);
	double variance = 0;
	vec_each (block, &blocks->blocks) {
		const char *class = space ? class_of(blocks, &classes, block) : NULL;
		uint32_t site = class ? allocation_table_typed_site(to, block->site, class) : block->site;
		variance += live_item_count(*block, block->weight, space, allocation_table_values(to, site));
	}
	return variance;
}
