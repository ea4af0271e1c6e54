#include "space/core_process.h"

#include "base/table.h"

#include <elf.h>
#include <limits.h>
#include <signal.h>

enum {
	NOTE_LIMIT = 1 << 20,
	THREAD_LIMIT = 1 << 17,
	AUXV_LIMIT_BYTES = 4096,
	FILE_NOTE_LIMIT_BYTES = 128 << 20,
};

/* The kernel's elf_prstatus and elf_prpsinfo, which every 64-bit CPU lays out alike. */
struct status_note {
	int32_t signal_info[3];
	int16_t signal;
	uint64_t pending, blocked;
	int32_t tid, parent, group, session;
	int64_t times[8];
	/* The CPU's registers follow, and then one word. */
};

struct process_note {
	char state[4];
	uint64_t flags;
	uint32_t uid, gid;
	int32_t pid, parent, group, session;
	char name[16], arguments[80];
};

struct note {
	uint64_t offset;
	size_t size;
};

struct note_reader {
	const struct core_file *file;
	struct core_process *process;
	struct table tids;
	size_t count;
	bool thread_comes_first, has_gdb_note;
	int first_signal, described_signal;
};

static bool read_start(const struct note_reader *reader, struct note note, void *to, size_t size)
{
	return note.size >= size && core_file_read(reader->file, note.offset, to, size);
}

static bool read_thread(struct note_reader *reader, struct note note)
{
	struct core_process *process = reader->process;
	struct {
		struct status_note status;
		struct regset regset;
	} whole = { 0 };
	if (note.size <= sizeof whole.status || process->threads.count == THREAD_LIMIT ||
	    !read_start(reader, note, &whole, MIN(note.size, sizeof whole)) || whole.status.tid <= 0)
		return false;
	bool added;
	table_put(&reader->tids, &whole.status.tid, sizeof whole.status.tid, &added);
	if (!added)
		return false;
	if (reader->count == 1) {
		reader->thread_comes_first = true;
		reader->first_signal = whole.status.signal;
	}
	vec_push(&process->threads,
		 (struct core_thread){ whole.status.tid,
				       .state = reader->file->arch->decode_regset(&whole.regset) });
	return true;
}

static bool read_names(struct note_reader *reader, struct note note)
{
	struct core_process *process = reader->process;
	struct process_note names;
	if (!read_start(reader, note, &names, sizeof names))
		return false;
	process->pid = MAX(names.pid, 0);
	memcpy(process->name, names.name, sizeof names.name);
	memcpy(process->arguments, names.arguments, sizeof names.arguments);
	return true;
}

static bool read_auxv(struct note_reader *reader, struct note note)
{
	word_vec *auxv = &reader->process->auxv;
	auxv->count = 0;
	vec_extend(auxv, MIN(note.size, AUXV_LIMIT_BYTES) / sizeof *auxv->items);
	return read_start(reader, note, auxv->items, auxv->count * sizeof *auxv->items);
}

/* A count and the unit of offsets; a start, an end and an offset for each mapping; and then their paths. */
static bool parse_files(struct core_process *process, const char *bytes, size_t size)
{
	uint64_t head[2], entry[3];
	memcpy(head, bytes, sizeof head);
	uint64_t count = head[0], unit = head[1];
	if (count > CORE_MAPPING_LIMIT || count > (size - sizeof head) / sizeof entry)
		return false;
	size_t at = sizeof head + count * sizeof entry;
	for (size_t i = 0; i < count; i++) {
		memcpy(entry, bytes + sizeof head + i * sizeof entry, sizeof entry);
		size_t length = strnlen(bytes + at, size - at);
		if (length == size - at || !length || length > 2 * (size_t)PATH_MAX || entry[0] >= entry[1])
			return false;
		vec_push(&process->files,
			 (struct core_mapped_file){ entry[0], entry[1], entry[2] * unit, bytes + at });
		at += length + 1;
	}
	vec_sort(&process->files, compare_leading_words);
	return true;
}

static bool read_files(struct note_reader *reader, struct note note)
{
	struct core_process *process = reader->process;
	if (process->file_note || note.size < 2 * sizeof(uint64_t) || note.size > FILE_NOTE_LIMIT_BYTES)
		return false;
	char *bytes = allocate(note.size, 1);
	if (read_start(reader, note, bytes, note.size) && parse_files(process, bytes, note.size)) {
		process->file_note = bytes;
		return true;
	}
	process->files.count = 0;
	free(bytes);
	return false;
}

static bool read_note(struct note_reader *reader, uint32_t type, struct note note)
{
	switch (type) {
	case NT_PRSTATUS:
		return read_thread(reader, note);
	case NT_PRPSINFO:
		return read_names(reader, note);
	case NT_AUXV:
		return read_auxv(reader, note);
	case NT_FILE:
		return read_files(reader, note);
	case NT_SIGINFO:
		return read_start(reader, note, &reader->described_signal, sizeof reader->described_signal);
	default:
		return true;
	}
}

/* Stops at the first note that it cannot use, so that damage costs little time. */
static bool read_segment(struct note_reader *reader, const struct core_segment *segment)
{
	for (uint64_t at = 0; at < segment->dumped;) {
		struct {
			Elf64_Nhdr header;
			char owner[sizeof "CORE"];
		} start = { 0 };
		if (++reader->count > NOTE_LIMIT || at + sizeof start.header > segment->present ||
		    !core_file_read(reader->file, segment->offset + at, &start,
				    MIN(sizeof start, segment->present - at)))
			return false;
		/* Zeros pad the end. */
		if (!start.header.n_namesz && !start.header.n_type)
			return true;
		at += sizeof start.header + round_up(start.header.n_namesz, 4);
		struct note note = { segment->offset + at, start.header.n_descsz };
		if (at + note.size > segment->present || (memcmp(start.owner, "CORE", sizeof "CORE") == 0 &&
							  !read_note(reader, start.header.n_type, note)))
			return false;
		if (start.header.n_type == reader->file->arch->vector_regset &&
		    reader->process->threads.count) {
			vec_last(&reader->process->threads).vectors_offset = note.offset;
			vec_last(&reader->process->threads).vectors_size = note.size;
		}
		if (reader->file->arch->thread_pointer_regset &&
		    start.header.n_type == reader->file->arch->thread_pointer_regset &&
		    reader->process->threads.count &&
		    !read_start(reader, note, &vec_last(&reader->process->threads).state.thread_pointer,
				sizeof(uint64_t)))
			return false;
		reader->has_gdb_note |= memcmp(start.owner, "GDB", sizeof "GDB") == 0;
		at += round_up(note.size, 4);
	}
	return true;
}

static bool dumps_core(int signal)
{
	static const int signals[] = { SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,
				       SIGFPE,  SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS };
	for (size_t i = 0; i < COUNT_OF(signals); i++)
		if (signals[i] == signal)
			return true;
	return false;
}

void core_process_init(struct core_process *process, const struct core_file *file)
{
	*process = (struct core_process){ 0 };
	struct note_reader reader = { file, process, .tids = TABLE_OF(char) };
	vec_each (segment, &file->notes)
		process->incomplete |= !read_segment(&reader, segment);
	table_deinit(&reader.tids);
	/*
	 * The kernel begins with the thread that took the signal. gdb begins with the process, and records
	 * whichever signal last stopped it, which a handler may yet have caught.
	 */
	process->from_kernel = reader.thread_comes_first && !reader.has_gdb_note;
	if (process->from_kernel && reader.first_signal == reader.described_signal &&
	    dumps_core(reader.first_signal))
		process->fatal_signal = reader.first_signal;
}

void core_process_deinit(struct core_process *process)
{
	vec_deinit(&process->threads);
	vec_deinit(&process->auxv);
	vec_deinit(&process->files);
	free(process->file_note);
}

uint64_t core_process_auxv(const struct core_process *process, uint64_t type)
{
	for (size_t i = 0; i + 1 < process->auxv.count; i += 2)
		if (process->auxv.items[i] == type)
			return process->auxv.items[i + 1];
	return 0;
}
