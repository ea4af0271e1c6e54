#include "proc/stat_line.h"

#include "base/clock.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool stat_line_split(struct stat_line *line, const char *text)
{
	/* The name may hold anything, parentheses too; only the state and numbers follow it. */
	const char *open = strchr(text, '('), *close = strrchr(text, ')');
	if (!open || !close || close < open)
		return false;
	line->name = open + 1;
	line->name_size = (size_t)(close - line->name);
	int next = STAT_STATE;
	for (const char *at = close; *at && next <= STAT_POLICY; at++)
		if (*at == ' ')
			line->fields[next++] = at + 1;
	return next > STAT_POLICY;
}

uint64_t stat_line_number(const struct stat_line *line, enum stat_field field)
{
	return strtoull(line->fields[field], NULL, 10);
}

int64_t stat_line_ns(const struct stat_line *line, enum stat_field field)
{
	return (int64_t)(stat_line_number(line, field) * (uint64_t)(SECOND / sysconf(_SC_CLK_TCK)));
}
