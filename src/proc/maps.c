#include "proc/maps.h"

#include "base/file.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

enum { MAPS_LIMIT_BYTES = 512 << 20 };

static bool take_number(char **at, int base, char separator, uint64_t *number)
{
	char *end;
	*number = strtoull(*at, &end, base);
	if (end == *at || *end != separator)
		return false;
	*at = end + 1;
	return true;
}

bool mapping_parse(struct mapping *mapping, char *line)
{
	enum { PERMISSIONS = sizeof mapping->permissions - 1 };
	*mapping = (struct mapping){ 0 };
	if (!take_number(&line, 16, '-', &mapping->start) || !take_number(&line, 16, ' ', &mapping->end) ||
	    strnlen(line, PERMISSIONS) < PERMISSIONS)
		return false;
	memcpy(mapping->permissions, line, PERMISSIONS);
	line += PERMISSIONS;
	uint64_t major, minor;
	if (!take_number(&line, 16, ' ', &mapping->offset) || !take_number(&line, 16, ':', &major) ||
	    !take_number(&line, 16, ' ', &minor))
		return false;
	mapping->device = makedev((unsigned)major, (unsigned)minor);
	mapping->inode = strtoull(line, &line, 10);
	mapping->path = line + strspn(line, " ");
	return mapping->start < mapping->end;
}

bool maps_read(struct maps *maps, pid_t tid)
{
	scoped_free char *path = text_format("/proc/%d/maps", tid);
	*maps = (struct maps){ .text = file_read_text(AT_FDCWD, path, MAPS_LIMIT_BYTES) };
	for (char *rest = maps->text, *line; (line = strsep(&rest, "\n"));) {
		struct mapping mapping;
		if (!mapping_parse(&mapping, line))
			continue;
		/* The file is read a page at a time while it changes; the later word is the truer. */
		while (maps->mappings.count && vec_last(&maps->mappings).end > mapping.start)
			maps->mappings.count--;
		vec_push(&maps->mappings, mapping);
	}
	return maps->mappings.count > 0;
}

void maps_deinit(struct maps *maps)
{
	vec_deinit(&maps->mappings);
	free(maps->text);
	maps->text = NULL;
}
