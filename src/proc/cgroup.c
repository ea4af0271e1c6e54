#include "proc/cgroup.h"

#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#define MEMBERS_FILE "cgroup.procs"

enum { MEMBERS_FILE_LIMIT = 4 << 20, DEPTH_LIMIT = 16, GROUP_LIMIT = 1 << 14 };

/* Takes over `group`. Whoever owns a group can make any number below it, so the walk is bounded. */
static void list_group(int group, int depth, int *groups_left, pid_vec *pids)
{
	scoped_free char *text = file_read_text(group, MEMBERS_FILE, MEMBERS_FILE_LIMIT);
	/* A process in an outer PID namespace is listed as 0. */
	for (char *at = text, *end; at; at = end == at ? NULL : end) {
		long pid = strtol(at, &end, 10);
		if (pid > 0 && pid <= INT32_MAX)
			vec_push(pids, (pid_t)pid);
	}
	struct stat status;
	bool is_leaf = fstat(group, &status) || status.st_nlink == 2;
	DIR *listing = is_leaf || depth == DEPTH_LIMIT ? NULL : fdopendir(group);
	if (!listing) {
		fd_release(&group);
		return;
	}
	for (const struct dirent *entry; *groups_left > 0 && (entry = readdir(listing));) {
		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
			continue;
		--*groups_left;
		int below = openat(group, entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (below >= 0)
			list_group(below, depth + 1, groups_left, pids);
	}
	closedir(listing);
}

bool cgroup_list_processes(const char *path, pid_vec *pids)
{
	/* Under version 1 each controller has a folder, and a template's units have a slice of their own. */
	static const char *const places[] = { "",
					      "/sys/fs/cgroup/",
					      "/sys/fs/cgroup/*/",
					      "/sys/fs/cgroup/system.slice/*.slice/",
					      "/sys/fs/cgroup/*/system.slice/",
					      "/sys/fs/cgroup/*/system.slice/*.slice/" };
	bool exists = false;
	/* Anyone may have left a folder with a unit's name in the current one. */
	bool is_directory = *path == '/' || *path == '.';
	for (size_t i = !is_directory; i < COUNT_OF(places) && !exists; i++) {
		scoped_free char *pattern = text_format("%s%s/" MEMBERS_FILE, places[i], path);
		glob_t found;
		/* systemd writes \x2d for a dash in a name. */
		exists = glob(pattern, GLOB_NOESCAPE | GLOB_NOSORT, NULL, &found) == 0;
		int groups_left = GROUP_LIMIT;
		for (size_t at = 0; exists && at < found.gl_pathc; at++) {
			*strrchr(found.gl_pathv[at], '/') = 0;
			int group = open(found.gl_pathv[at], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
			if (group >= 0)
				list_group(group, 0, &groups_left, pids);
		}
		globfree(&found);
	}
	return exists;
}
