#include "allocators/heaps.h"

#include "allocators/glibc/glibc.h"
#include "allocators/jemalloc/extents.h"
#include "allocators/jemalloc/jemalloc.h"
#include "allocators/mimalloc.h"
#include "allocators/pymalloc.h"
#include "base/text.h"
#include "space/dynamic.h"

bool mapping_may_hold_data(const struct mapping *mapping)
{
	const char *path = mapping->path;
	bool is_device = (text_starts(path, "/dev/") && !text_starts(path, "/dev/zero") &&
			  !text_starts(path, "/dev/shm/")) ||
			 text_starts(path, "/sys/") || text_starts(path, "anon_inode:") ||
			 text_starts(path, "[v");
	return mapping->permissions[0] != '-' && (mapping->permissions[1] == 'w' || !mapping->inode) &&
	       !is_device;
}

/* Pools and mapped chunks are on no list that can be found, but their headers begin a page. */
static void probe_pages(struct heap_walk *walk, struct glibc *glibc, int python)
{
	struct bulk *bulk = walk->bulk;
	struct pymalloc pymalloc = { walk, .version = python };
	scoped_vec span_vec unclaimed = { 0 };
	heap_walk_list_unclaimed(walk, &unclaimed);
	uint64_t at = 0, found_end = 0, page_bytes = bulk->space->page_bytes;
	vec_each (span, &unclaimed) {
		for (at = round_up(MAX(at, span->start), MIN_PAGE_BYTES);
		     at < span->end && heap_walk_step(walk);
		     at = round_up(MAX(at + 1, found_end), MIN_PAGE_BYTES)) {
			uint8_t head[POOL_HEADER_BYTES];
			/* One find is likely followed by another, whose header is all that is needed. */
			if (at != found_end)
				bulk_view(bulk, at, sizeof head);
			if (!bulk_read_uncached(bulk, at, head, sizeof head))
				continue;
			uint64_t end = python ? pymalloc_take_pool(&pymalloc, at, head) : 0;
			found_end = end || at % page_bytes ? end : glibc_take_mapping(glibc, at, head);
		}
	}
	pymalloc_end_arena(&pymalloc);
}

bool heaps_walk(struct heap_walk *walk, struct bulk *bulk, int python, struct heap_visitor *visitor)
{
	*walk = (struct heap_walk){ bulk, visitor, .bytes_in_all = spans_size(&bulk->committed) };
	bulk_forget_cache(bulk);
	jemalloc_walk(walk);
	if (python >= 313)
		mimalloc_walk(walk);
	scoped(glibc_deinit) struct glibc glibc;
	glibc_init(&glibc, walk);
	probe_pages(walk, &glibc, python);
	glibc_walk_arenas(&glibc);
	spans_normalize(&walk->claimed);
	return !walk->cancelled;
}

static bool always_go_on(struct heap_visitor *visitor, double done)
{
	(void)visitor, (void)done;
	return true;
}

bool heaps_any_known(struct bulk *bulk)
{
	struct heap_walk walk = { bulk, &(struct heap_visitor){ .may_go_on = always_go_on },
				  .bytes_in_all = spans_size(&bulk->committed) };
	scoped(glibc_arenas_deinit) struct glibc_arenas arenas;
	scoped(jemalloc_extents_deinit) struct jemalloc_extents extents = { 0 };
	glibc_arenas_find(&arenas, &walk);
	return arenas.all.count || jemalloc_extents_find(&extents, &walk);
}

static bool defines(const struct dynamic *dynamic, const char *name)
{
	vec_each (symbol, &dynamic->symbols)
		if (symbol->st_shndx != SHN_UNDEF && text_equal(dynamic_name(dynamic, symbol), name))
			return true;
	return false;
}

char *heaps_name_unknown(const struct heap_walk *walk)
{
	const char *found = NULL;
	vec_each (region, &walk->bulk->space->regions) {
		scoped(dynamic_deinit) struct dynamic dynamic;
		dynamic_init(&dynamic, region->module);
		bool is_glibc =
			defines(&dynamic, "gnu_get_libc_version") || defines(&dynamic, "_rtld_global");
		if (!defines(&dynamic, "malloc") || is_glibc ||
		    (walk->found[ALLOCATOR_JEMALLOC] && defines(&dynamic, "mallctl")))
			continue;
		/* Any other comes before the C library's. */
		bool is_musl = defines(&dynamic, "__dls3");
		if (!is_musl)
			return text_format("the allocator in %s", path_base(region->module->path));
		found = "musl's malloc";
	}
	if (walk->found[ALLOCATOR_JEMALLOC] || walk->found[ALLOCATOR_GLIBC])
		return NULL;
	return text_copy(found ? found : "whatever allocator is linked into the program");
}
