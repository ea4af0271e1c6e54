/* What a core file's ELF notes say of the process: its threads, its start and its mapped files. */
#pragma once

#include "space/core_file.h"

struct core_thread {
	pid_t tid; /* as the file's writer saw it */
	struct thread_state state;
	uint64_t vectors_offset, vectors_size; /* in the file, of its vector registers */
};

struct core_mapped_file {
	uint64_t start, end, offset;
	const char *path;
};

struct core_process {
	pid_t pid;
	char name[16 + 1], arguments[80 + 1]; /* both cut short by the writer */
	VEC(struct core_thread) threads;
	bool from_kernel; /* and not from a debugger, after which the process may have lived on */
	int fatal_signal; /* that the first thread took, or 0 */
	word_vec auxv;
	VEC(struct core_mapped_file) files; /* in order of address */
	char *file_note;                    /* holds their paths; NULL if there is no list */
	bool incomplete;                    /* some notes could not be read */
};

/* Takes what there is. */
void core_process_init(struct core_process *process, const struct core_file *file);
void core_process_deinit(struct core_process *process);

/* An entry of the auxiliary vector, or 0. */
uint64_t core_process_auxv(const struct core_process *process, uint64_t type);
