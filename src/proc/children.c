/* The part of process.h that finds a process's children and descendants. */
#include "proc/process.h"

#include "base/clock.h"
#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>

enum { CHILDREN_FILE_LIMIT = 4 << 20, DESCENDANT_LIMIT = 1 << 16 };

struct entry {
	pid_t pid, parent;
	ino_t inode; /* of /proc/PID: a process that reuses the id gets another */
};

typedef VEC(struct entry) entry_vec;

/* Every process's parent, for kernels built without CONFIG_PROC_CHILDREN. */
static struct {
	pthread_mutex_t lock;
	entry_vec entries; /* by pid */
	int64_t due_ns;
} parents = { .lock = PTHREAD_MUTEX_INITIALIZER };

static int compare_entries(const void *left, const void *right)
{
	return COMPARE(((const struct entry *)left)->pid, ((const struct entry *)right)->pid);
}

static const struct entry *find_entry(const entry_vec *entries, pid_t pid)
{
	return entries->count ? bsearch(&(struct entry){ .pid = pid }, entries->items, entries->count,
					sizeof *entries->items, compare_entries)
			      : NULL;
}

static void list_processes(entry_vec *entries)
{
	DIR *directory = opendir("/proc");
	if (!directory)
		return;
	for (const struct dirent *name; (name = readdir(directory));) {
		pid_t pid = (pid_t)strtol(name->d_name, NULL, 10);
		if (pid > 0)
			vec_push(entries, (struct entry){ .pid = pid, .inode = name->d_ino });
	}
	closedir(directory);
	vec_sort(entries, compare_entries);
}

/* A process changes parent only when the old one ends, so most need not be read again. */
static bool parent_is_unchanged(const struct entry *old, const entry_vec *now)
{
	const struct entry *parent = find_entry(now, old->parent),
			   *old_parent = find_entry(&parents.entries, old->parent);
	return !old->parent || (parent && old_parent && parent->inode == old_parent->inode);
}

static void refresh_parents(void)
{
	enum { TIME_SHARE = 20 }; /* so that a machine with many processes costs about 5% of a core */
	if (clock_now() < parents.due_ns)
		return;
	int64_t began_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
	entry_vec now = { 0 };
	list_processes(&now);
	vec_each (entry, &now) {
		const struct entry *old = find_entry(&parents.entries, entry->pid);
		struct status status;
		if (old && old->inode == entry->inode && parent_is_unchanged(old, &now))
			entry->parent = old->parent;
		else
			entry->parent = status_read(entry->pid, &status) ? status.parent : -1;
	}
	/* The first pass reads every process, which says nothing of what the next will cost. */
	if (parents.entries.count)
		parents.due_ns = clock_now() + TIME_SHARE * (clock_read(CLOCK_THREAD_CPUTIME_ID) - began_ns);
	vec_deinit(&parents.entries);
	parents.entries = now;
}

static void list_by_parent(pid_t parent, pid_vec *children)
{
	pthread_mutex_lock(&parents.lock);
	refresh_parents();
	vec_each (entry, &parents.entries)
		if (entry->parent == parent)
			vec_push(children, entry->pid);
	pthread_mutex_unlock(&parents.lock);
}

void process_list_children(const struct process *process, pid_t tid, pid_vec *children)
{
	char path[32];
	snprintf(path, sizeof path, "%d/children", tid);
	scoped_free char *text = file_read_text(process->tasks, path, CHILDREN_FILE_LIMIT);
	long child;
	for (char *at = text; at && (child = strtol(at, &at, 10)) > 0;)
		vec_push(children, (pid_t)child);
	if (text || errno != ENOENT || children->count)
		return;
	/* The file is also missing once the thread has ended. */
	snprintf(path, sizeof path, "%d", tid);
	if (faccessat(process->tasks, path, F_OK, 0) == 0)
		list_by_parent(process->pid, children);
}

void process_list_all_children(const struct process *process, pid_vec *descendants)
{
	scoped_vec pid_vec tids = { 0 };
	scoped_vec pid_vec children = { 0 };
	process_list_threads(process, &tids);
	vec_each (tid, &tids)
		process_list_children(process, *tid, &children);
	vec_each (child, &children)
		vec_push(descendants, *child);
}

void process_list_descendants(const struct process *process, pid_vec *descendants)
{
	process_list_all_children(process, descendants);
	for (size_t i = 0; i < MIN(descendants->count, DESCENDANT_LIMIT); i++) {
		struct process child;
		if (process_open(&child, descendants->items[i]))
			process_list_all_children(&child, descendants);
		process_close(&child);
	}
}
