#include "maps/smaps.h"

#include "base/file.h"
#include "base/text.h"
#include "proc/field.h"
#include "proc/pagemap.h"
#include "proc/thread.h"
#include "profile/columns.h"

#include <fcntl.h>

enum { SIZE, RESIDENT, PROPORTIONAL, SWAPPED, COMMITTED, VALUES };
enum { SMAPS_LIMIT_BYTES = 1 << 30, GUARD_LIMIT_BYTES = 64 << 10, KIB = 1024 };

_Static_assert((int)VALUES <= USAGE_VALUE_LIMIT, "a usage holds every column");

void profile_add_mapping_columns(struct profile *profile)
{
	profile_add_column(profile, COLUMN_SIZE, "bytes");
	profile->default_column = profile_add_column(profile, COLUMN_RESIDENT, "bytes");
	profile_add_column(profile, COLUMN_PROPORTIONAL, "bytes");
	profile_add_column(profile, COLUMN_SWAPPED, "bytes");
	profile_add_column(profile, COLUMN_COMMITTED, "bytes");
}

static void parse_smaps(char *text, struct usages *usages)
{
	__auto_type all = &usages->all;
	/* The kernel leaves hugetlb pages out of Rss and Pss. */
	static const struct {
		const char *key;
		unsigned values;
	} fields[] = {
		{ "Size:", 1 << SIZE },
		{ "Rss:", 1 << RESIDENT | 1 << COMMITTED },
		{ "Pss:", 1 << PROPORTIONAL },
		{ "Swap:", 1 << SWAPPED | 1 << COMMITTED },
		{ "Private_Hugetlb:", 1 << RESIDENT | 1 << PROPORTIONAL | 1 << COMMITTED },
		{ "Shared_Hugetlb:", 1 << RESIDENT | 1 << COMMITTED },
	};
	for (char *line; (line = strsep(&text, "\n"));) {
		struct usage usage = { 0 };
		if (mapping_parse(&usage.mapping, line))
			vec_push(all, usage);
		if (all->count && text_starts(line, "VmFlags:"))
			vec_last(all).no_huge_pages = strstr(line, " nh");
		for (size_t i = 0; all->count && i < COUNT_OF(fields); i++)
			for (int value = 0; text_starts(line, fields[i].key) && value < VALUES; value++)
				vec_last(all).values[value] +=
					fields[i].values >> value & 1
						? proc_parse_kib(line + strlen(fields[i].key))
						: 0;
	}
}

/* The kernel marks only the main thread's. A blocked thread shows where its own is; a running one's has a
 * guard page. */
static void find_stacks(const struct process *process, struct usages *usages)
{
	__auto_type all = &usages->all;
	scoped_vec pid_vec tids = { 0 };
	process_list_threads(process, &tids);
	vec_each (tid, &tids) {
		scoped(thread_files_deinit) struct thread_files files;
		thread_files_init(&files, process, *tid);
		struct registers registers;
		struct usage *usage =
			thread_locate(&files, &(struct system_call){ 0 }, &registers) == THREAD_BLOCKED
				? vec_find_range(all, registers.value[REGISTER_SP])
				: NULL;
		if (usage && !*usage->mapping.path &&
		    usage->mapping.end - registers.value[REGISTER_SP] < 256 * KIB)
			usage->is_stack = true;
	}
	for (size_t i = 1; i < all->count; i++) {
		const struct mapping *guard = &all->items[i - 1].mapping, *stack = &all->items[i].mapping;
		if (text_equal(guard->permissions, "---p") && !guard->inode &&
		    guard->end - guard->start <= GUARD_LIMIT_BYTES && guard->end == stack->start &&
		    !*stack->path && stack->permissions[1] == 'w')
			all->items[i - 1].is_stack = all->items[i].is_stack = true;
	}
}

/*
 * From glibc 2.42 a stack's guard is its own first page, so stacks that touch are one mapping. The mark that
 * MAP_STACK leaves keeps other memory out of it, and tells it from an allocator's guarded memory.
 */
static void find_stacks_with_inner_guards(const struct process *process, struct usages *usages)
{
	__auto_type all = &usages->all;
	scoped_fd pagemap = pagemap_open(process_live_thread(process));
	vec_each (usage, all)
		if (usage->no_huge_pages && !*usage->mapping.path && usage->mapping.permissions[1] == 'w')
			usage->is_stack |=
				pagemap_is_guard(pagemap, usage->mapping.start / (uint64_t)getpagesize(),
						 usage->values[SWAPPED]);
}

bool smaps_read(const struct process *process, struct usages *usages, struct error *err)
{
	scoped_free char *path = text_format("/proc/%d/smaps", process_live_thread(process));
	usages->text = file_read_text(AT_FDCWD, path, SMAPS_LIMIT_BYTES);
	parse_smaps(usages->text, usages);
	if (!usages->all.count)
		return fail(err, "cannot read the memory map of process %d; it may have exited",
			    process->pid);
	find_stacks(process, usages);
	find_stacks_with_inner_guards(process, usages);
	return true;
}
