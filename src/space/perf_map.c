#include "space/perf_map.h"

bool perf_map_next(char **at, const char *end, struct perf_symbol *symbol)
{
	/* A last line with no newline is still being written. */
	for (char *newline; *at != end && (newline = memchr(*at, '\n', (size_t)(end - *at)));) {
		char *line = *at;
		*at = newline + 1;
		*newline = 0;
		line[strcspn(line, "\r")] = 0;
		uint64_t start = strtoull(line, &line, 16), size = strtoull(line, &line, 16);
		if (start < start + size && size <= 1U << PERF_SYMBOL_SIZE_BITS && *line == ' ' && line[1]) {
			*symbol = (struct perf_symbol){ start, start + size, line + 1 };
			return true;
		}
	}
	return false;
}

void perf_map_index(struct perf_map *map)
{
	if (!map->text.count)
		return;
	char *at = (char *)map->text.items, *end = at + map->text.count;
	for (struct perf_symbol symbol; perf_map_next(&at, end, &symbol);) {
		vec_push(&map->symbols, symbol);
		map->longest = MAX(map->longest, symbol.end - symbol.start);
	}
	vec_sort(&map->symbols, compare_leading_words);
}

const char *perf_map_find(const struct perf_map *map, uint64_t address)
{
	const char *latest = NULL;
	size_t at =
		count_at_most(map->symbols.items, map->symbols.count, sizeof *map->symbols.items, address);
	while (at-- && address - map->symbols.items[at].start < map->longest) {
		const struct perf_symbol *symbol = &map->symbols.items[at];
		if (address < symbol->end && (!latest || symbol->name > latest))
			latest = symbol->name;
	}
	return latest;
}

void perf_map_deinit(struct perf_map *map)
{
	vec_deinit(&map->symbols);
	vec_deinit(&map->text);
}
