#include "proc/open_files.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "proc/field.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* An overloaded machine, where a process is most likely to seem hung, gives pidprof little of a CPU. */
#define SEARCH_CPU_LIMIT_NS (500 * MILLISECOND)
#define SEARCH_WALL_LIMIT_NS (5 * SECOND)

struct deadline {
	int64_t cpu_ns, wall_ns;
};

enum { INFO_LIMIT_BYTES = 16 << 20 };

/* The kernel keeps an epoll set locked while it prints it, for about a microsecond an entry. */
enum { EPOLL_DESCRIPTOR_LIMIT = 4096 };

void open_files_deinit(struct open_files *files)
{
	for (uint32_t id = 0; id < table_count(&files->by_name); id++) {
		found_file_vec *same = table_value(&files->by_name, id);
		vec_each (found, same)
			free(found->locks);
		vec_deinit(same);
	}
	table_deinit(&files->has_hidden_descendant);
	table_deinit(&files->by_name);
	table_deinit(&files->epoll_sizes);
	vec_deinit(&files->hidden);
}

/* False if it showed no descriptor. */
static bool search_thread(struct open_files *files, pid_t process, pid_t pid, struct deadline deadline)
{
	bool any = false;
	scoped_free char *path = text_format("/proc/%d/fd", pid);
	DIR *folder = opendir(path);
	bool hidden = !folder && errno != ENOENT;
	for (struct dirent *entry; folder && !hidden && (entry = readdir(folder));) {
		char link[PATH_MAX];
		files->ran_out_of_time = clock_read(CLOCK_THREAD_CPUTIME_ID) > deadline.cpu_ns ||
					 clock_now() > deadline.wall_ns;
		if (files->ran_out_of_time)
			break;
		ssize_t length = readlinkat(dirfd(folder), entry->d_name, link, sizeof link - 1);
		hidden = length < 0 && errno == EACCES;
		link[MAX(length, 0)] = 0;
		found_file_vec *same = length > 0 ? table_put(&files->by_name, path_base(link),
							      strlen(path_base(link)), NULL)
						  : NULL;
		if (same)
			vec_push(same,
				 (struct found_file){
					 process, .file = { pid, (int)strtol(entry->d_name, NULL, 10) } });
		any |= length > 0;
	}
	if (hidden)
		vec_push(&files->hidden, process);
	if (folder)
		closedir(folder);
	return any;
}

/* A main thread that has exited shows none, though the other threads go on using them. */
static void search_process(struct open_files *files, pid_t pid, struct deadline deadline)
{
	struct process process;
	if (search_thread(files, pid, pid, deadline) || !process_open(&process, pid))
		return;
	pid_t tid = process_live_thread(&process);
	process_close(&process);
	if (tid && tid != pid)
		search_thread(files, pid, tid, deadline);
}

static void describe(struct found_file *found)
{
	scoped_free char *info = open_file_info(found->file);
	const char *flags = info ? strstr(info, "flags:\t") : NULL,
		   *locks = info ? strstr(info, "\nlock:\t") : NULL;
	found->facts = open_file_facts(found->file);
	found->access = flags ? (int)strtol(flags + strlen("flags:\t"), NULL, 8) & O_ACCMODE : -1;
	found->locks = text_copy(locks ? locks : "");
}

static void search(struct open_files *files)
{
	struct deadline deadline = { clock_read(CLOCK_THREAD_CPUTIME_ID) + SEARCH_CPU_LIMIT_NS,
				     clock_now() + SEARCH_WALL_LIMIT_NS };
	files->searched = true;
	files->by_name = TABLE_OF(found_file_vec);
	DIR *folder = opendir("/proc");
	for (struct dirent *entry; folder && !files->ran_out_of_time && (entry = readdir(folder));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		if (pid > 0 && pid != getpid())
			search_process(files, pid, deadline);
	}
	if (folder)
		closedir(folder);
}

found_file_vec open_files_find(struct open_files *files, const char *link)
{
	if (!files->searched)
		search(files);
	uint32_t id = table_find(&files->by_name, path_base(link), strlen(path_base(link)));
	found_file_vec same =
		id == NO_ID ? (found_file_vec){ 0 } : *(found_file_vec *)table_value(&files->by_name, id);
	vec_each (found, &same)
		if (!found->locks)
			describe(found);
	return same;
}

static bool find_hidden_descendant(const struct open_files *files, pid_t pid)
{
	struct process process;
	scoped_vec pid_vec descendants = { 0 };
	if (!process_open(&process, pid))
		return true;
	process_list_descendants(&process, &descendants);
	process_close(&process);
	vec_each (descendant, &descendants)
		vec_each (hidden, &files->hidden)
			if (*hidden == *descendant)
				return true;
	return false;
}

bool open_files_may_miss(struct open_files *files, pid_t pid, uid_t maker)
{
	bool added;
	if (files->ran_out_of_time || !files->hidden.count || (maker != geteuid() && geteuid()))
		return files->ran_out_of_time || files->hidden.count;
	files->has_hidden_descendant.value_size = sizeof(bool);
	bool *known = table_put(&files->has_hidden_descendant, &pid, sizeof pid, &added);
	if (added)
		*known = find_hidden_descendant(files, pid);
	return *known;
}

/* From the size of the process's table of descriptors. */
static bool may_watch_very_many(pid_t tid)
{
	char size[16];
	return !proc_read_field(tid, "status", "\nFDSize:\t", size, sizeof size) ||
	       strtol(size, NULL, 10) > EPOLL_DESCRIPTOR_LIMIT;
}

bool open_files_count_watched(struct open_files *files, pid_t pid, struct open_file set, size_t *size)
{
	bool added;
	files->epoll_sizes.value_size = sizeof *size;
	size_t *known = table_put(&files->epoll_sizes, &(struct open_file){ pid, set.descriptor }, sizeof set,
				  &added);
	if (added) {
		scoped_free char *info = may_watch_very_many(set.pid) ? NULL : open_file_info(set);
		*known = info ? 0 : SIZE_MAX;
		for (const char *line = info; line && (line = strstr(line, "\ntfd:")); line++)
			++*known;
	}
	*size = *known;
	return *size != SIZE_MAX;
}

char *open_file_link(struct open_file file)
{
	char link[PATH_MAX];
	scoped_free char *path = text_format("/proc/%d/fd/%d", file.pid, file.descriptor);
	ssize_t length = readlink(path, link, sizeof link);
	return length > 0 ? text_format("%.*s", (int)length, link) : NULL;
}

char *open_file_info(struct open_file file)
{
	scoped_free char *path = text_format("/proc/%d/fdinfo/%d", file.pid, file.descriptor);
	return file_read_text(AT_FDCWD, path, INFO_LIMIT_BYTES);
}

/* From the kernel's cache: asking a file system that hangs, or that the target serves, would hang pidprof. */
struct file_facts open_file_facts(struct open_file file)
{
	struct statx status;
	scoped_free char *path = text_format("/proc/%d/fd/%d", file.pid, file.descriptor);
	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO | STATX_UID, &status))
		return (struct file_facts){ .owner = (uid_t)-1 };
	return (struct file_facts){ (uint64_t)status.stx_dev_major << 32 | status.stx_dev_minor,
				    status.stx_ino, status.stx_uid, S_ISFIFO(status.stx_mode) };
}

int open_files_share_description(struct open_file a, struct open_file b)
{
	long order = syscall(SYS_kcmp, a.pid, b.pid, KCMP_FILE, a.descriptor, b.descriptor);
	return order < 0 ? -1 : order == 0;
}
