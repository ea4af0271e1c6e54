#include "proc/name_match.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>

void list_own_ancestors(pid_vec *ancestors)
{
	enum { ANCESTOR_LIMIT = 64 };
	struct status status;
	for (pid_t pid = getppid(); pid > 0 && ancestors->count < ANCESTOR_LIMIT && status_read(pid, &status);
	     pid = status.parent)
		vec_push(ancestors, pid);
}

/* A process chooses its own name, so one that makes the pattern too costly simply does not match. */
static bool matches(const struct pattern *pattern, const char *text)
{
	bool found;
	return pattern_match(pattern, text, &found, &(struct error){ 0 }) && found;
}

static bool runs_pidprof_by_name(const char *command_line)
{
	const char *program = strstr(command_line, "pidprof ");
	return program && strstr(program, " --name");
}

bool process_matches_name(pid_t pid, const struct pattern *pattern, const pid_vec *own_ancestors)
{
	/* Java's class path comes before the name of its program. */
	enum { MATCHED_LINE_LIMIT = 32 << 10 };
	scoped_free char *path = text_format("/proc/%d/comm", pid);
	scoped_free char *name = file_read_text(AT_FDCWD, path, 2 * NAME_BYTES);
	if (!name || !*name)
		return false;
	name[strlen(name) - 1] = 0;
	if (matches(pattern, name))
		return true;
	if (pids_contain(own_ancestors, pid))
		return false;
	scoped_free char *line = process_command_line_up_to(pid, MATCHED_LINE_LIMIT);
	if (runs_pidprof_by_name(line))
		return false;
	if (matches(pattern, line))
		return true;
	/* The kernel cuts a name at 15 bytes, and the program's own has the rest. */
	line[strcspn(line, " ")] = 0;
	const char *program = path_base(line);
	return text_starts(program, name) && matches(pattern, program);
}
