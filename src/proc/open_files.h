/* Which processes have a file, pipe or socket open. The kernel has no index of that, so /proc is searched,
 * once. */
#pragma once

#include "base/table.h"
#include "proc/process.h"

struct open_file {
	pid_t pid; /* or the id of one of its threads */
	int descriptor;
};

struct file_facts {
	uint64_t device, inode; /* 0 if they cannot be read */
	uid_t owner;
	bool is_pipe;
};

/* One that the search has found. */
struct found_file {
	pid_t process;
	struct open_file file;
	/* Read when it is first asked for. */
	struct file_facts facts;
	int access;  /* O_RDONLY, O_WRONLY or O_RDWR; -1 if unknown */
	char *locks; /* its fdinfo file, from the first lock on */
};

typedef VEC(struct found_file) found_file_vec;

/* Start it zeroed. */
struct open_files {
	bool searched, ran_out_of_time;
	pid_vec hidden;                     /* processes whose descriptors may not be read */
	struct table has_hidden_descendant; /* a process -> bool */
	struct table epoll_sizes;           /* struct open_file -> size_t */
	struct table by_name;               /* the last part of a descriptor's link -> found_file_vec */
};

void open_files_deinit(struct open_files *files);

/* Those whose link ends as this one does, in order of process. For a path, that is only a first sieve. */
found_file_vec open_files_find(struct open_files *files, const char *link);

/*
 * Whether the search can have missed a process that has a pipe or socket of the process `pid`. One that
 * pidprof may not read could have made it, unless its maker was pidprof's own user, or could have inherited
 * it.
 */
bool open_files_may_miss(struct open_files *files, pid_t pid, uid_t maker);

/* The size of an epoll set of the process `pid`. Reading it locks the set, so each is read only once. */
must_check bool open_files_count_watched(struct open_files *files, pid_t pid, struct open_file set,
					 size_t *size);

/* The rest are about one descriptor. The texts are to be freed, and NULL if it cannot be read. */
char *open_file_link(struct open_file file);
char *open_file_info(struct open_file file);

struct file_facts open_file_facts(struct open_file file);

static inline bool file_facts_match(struct file_facts a, struct file_facts b)
{
	return a.inode && a.inode == b.inode && a.device == b.device;
}

/* Whether the two came from one call of open, and so share their locks. -1 if the kernel does not tell. */
int open_files_share_description(struct open_file a, struct open_file b);
