/* Which processes have a file, pipe or socket open. The kernel has no index of that, so /proc is searched,
 * once. */
#pragma once

#include "base/table.h"
#include "proc/process.h"

struct open_file {
	pid_t pid;
	int descriptor;
};

typedef VEC(struct open_file) open_file_vec;

/* Start it zeroed. */
struct open_files {
	bool searched, ran_out_of_time;
	pid_vec hidden;           /* processes whose descriptors may not be read */
	struct table epoll_sizes; /* struct open_file -> size_t */
	struct table by_name;     /* the last part of a descriptor's link -> open_file_vec */
};

void open_files_deinit(struct open_files *files);

/* Those whose link ends as this one does, in order of process. For a path, that is only a first sieve. */
open_file_vec open_files_find(struct open_files *files, const char *link);

/* Whether the search has surely seen every descriptor that the process or its descendants have. */
bool open_files_cover_family(const struct open_files *files, pid_t pid);

/* The size of an epoll set of the process `pid`. Reading it locks the set, so each is read only once. */
must_check bool open_files_count_watched(struct open_files *files, pid_t pid, struct open_file set,
					 size_t *size);

/* The rest are about one descriptor. The texts are to be freed, and NULL if it cannot be read. */
char *open_file_link(struct open_file file);
char *open_file_info(struct open_file file);

/* O_RDONLY, O_WRONLY or O_RDWR; -1 if unknown. */
int open_file_access(struct open_file file);

bool open_file_is_pipe(struct open_file file);
bool open_files_are_same(struct open_file a, struct open_file b);
