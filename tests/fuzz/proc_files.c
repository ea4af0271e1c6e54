/* Reads the input as each of the files in /proc: maps, smaps, status, stat, schedstat, sched and syscall. */
#include "fuzz.h"
#include "maps/smaps.h"
#include "proc/maps.h"
#include "proc/thread.h"

static struct input input;

/* The linker sends calls of file_read_text here. */
char *__wrap_file_read_text(int directory, const char *path, size_t limit);
char *__wrap_file_read_text(int directory, const char *path, size_t limit)
{
	(void)directory, (void)path, (void)limit;
	return memcpy(allocate(input.size + 1, 1), input.bytes, input.size);
}

static void read_maps(const struct process *process)
{
	scoped_maps maps;
	uint64_t end = 0;
	bool any = maps_read(&maps, process->pid);
	vec_each (mapping, &maps.mappings) {
		EXPECT(end <= mapping->start && mapping->start < mapping->end &&
		       !strchr(mapping->path, '\n'));
		end = mapping->end;
	}
	struct error err;
	scoped_profile profile;
	profile_init(&profile);
	profile_add_mapping_columns(&profile);
	scoped(usages_deinit) struct usages usages = { 0 };
	EXPECT(smaps_read(process, &usages, &err) == any);
	vec_each (usage, &usages.all)
		usage_add_to_profile(usage, 0, &profile);
}

static void read_thread_files(const struct process *process)
{
	scoped(thread_files_deinit) struct thread_files files;
	thread_files_init(&files, process, process->pid);
	for (int i = 0; i < THREAD_FILE_COUNT; i++)
		files.fds[i] = file_of(input.bytes, input.size);
	struct thread_stat stat;
	EXPECT(!thread_read_stat(&files, &stat) || memchr(stat.name, 0, sizeof stat.name));
	EXPECT(thread_read_schedstat(&files, &(struct schedstat){ 0 }) == (input.size > 0));
	EXPECT(!thread_read_sched(&files, &(struct sched_details){ 0 }) ||
	       memmem(input.bytes, input.size, "nr_involuntary_switches", 23));
	struct registers registers;
	EXPECT(thread_locate(&files, &(struct system_call){ 0 }, &registers) != THREAD_BLOCKED ||
	       register_known(&registers, REGISTER_PC));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	input = (struct input){ bytes, size };
	scoped(process_close) struct process process;
	EXPECT(process_open(&process, getpid()));
	struct status status;
	EXPECT(status_read(process.pid, &status) && !strchr(status.name, '\n'));
	read_maps(&process);
	read_thread_files(&process);
	return 0;
}
