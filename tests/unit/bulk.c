#include "space/bulk.h"
#include "array_space.h"
#include "unit.h"

static bool wants_all(const struct mapping *mapping)
{
	return mapping;
}

TEST(a_copy_is_read_across_mappings_and_stays_as_it_was)
{
	enum { PAGE = MIN_PAGE_BYTES, START = 0x10000 };
	uint8_t pages[2][PAGE] = { { [PAGE - 1] = 1 }, { 2 } }, pair[2];
	const struct array_mapping mappings[] = { { ARRAY_DATA, START, pages[0], PAGE },
						  { ARRAY_DATA, START + PAGE, pages[1], PAGE } };
	scoped(modules_deinit) struct modules modules;
	modules_init(&modules);
	scoped(space_deinit) struct space space = space_of_arrays(mappings, COUNT_OF(mappings), &modules);
	scoped(bulk_deinit) struct bulk bulk;
	bulk_init(&bulk, &space, wants_all);
	assert_true(bulk_read_maps(&bulk) && bulk_reserve(&bulk, sizeof pages) &&
		    bulk_copy(&bulk, NULL, NULL));
	memset(pages, 0, sizeof pages);
	assert_true(bulk_read_uncached(&bulk, START + PAGE - 1, pair, sizeof pair));
	assert_memory_equal(pair, "\1\2", sizeof pair);
	assert_false(bulk_read_uncached(&bulk, START + sizeof pages - 1, pair, sizeof pair));
}
