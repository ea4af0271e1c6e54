#include "symbols/perf_map.h"

#include "base/file.h"

enum { MAP_LIMIT_BYTES = 512 << 20, FUNCTION_LIMIT_BYTES = 16 << 20 };

void perf_map_read(struct perf_map *map, int fd)
{
	map->symbols.count = 0;
	if (!fd_read_all(fd, MAP_LIMIT_BYTES, &map->text))
		return;
	/* A last line with no newline is still being written. */
	for (char *line = (char *)map->text.items, *end; (end = strchr(line, '\n')); line = end + 1) {
		*end = 0;
		line[strcspn(line, "\r")] = 0;
		uint64_t start = strtoull(line, &line, 16), size = strtoull(line, &line, 16);
		if (start < start + size && size <= FUNCTION_LIMIT_BYTES && *line == ' ' && line[1]) {
			vec_push(&map->symbols, (struct perf_symbol){ start, start + size, line + 1 });
			map->longest = MAX(map->longest, size);
		}
	}
	vec_sort(&map->symbols, compare_leading_words);
}

void perf_map_refresh(struct perf_map *map, const struct module *generated)
{
	scoped_free char *path = text_format("/tmp/perf-%d.map", generated->owner.inner_pid);
	scoped_fd fd = file_open_regular(generated->root->fd, path);
	struct stat file;
	/* Anyone can write in /tmp, and a file older than the process was left by another with its PID. */
	if (fd < 0 || fstat(fd, &file) || (file.st_uid && file.st_uid != generated->owner.uid) ||
	    file.st_mtime + 1 < generated->owner.started || (size_t)file.st_size == map->text.count ||
	    file.st_size > MAP_LIMIT_BYTES)
		return;
	perf_map_read(map, fd);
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
