/* A core file's container: its ELF header, and the segments that hold memory and notes. */
#pragma once

#include "arch/arch.h"
#include "base/vec.h"

#include <sys/stat.h>

/* The kernel's own limit on mappings is 65,530, which some systems raise to about this. */
enum { CORE_MAPPING_LIMIT = 1 << 20 };

struct core_segment {
	uint64_t start, end;
	uint64_t offset;
	uint64_t dumped;  /* bytes that were written, from `start` on */
	uint64_t present; /* of those, the ones that the file still has */
	uint32_t flags;   /* PF_R and so on */
};

typedef VEC(struct core_segment) core_segment_vec;

struct core_file {
	int fd;
	struct stat status;
	const struct arch *arch;
	core_segment_vec memory; /* in order of address, with no overlap */
	core_segment_vec notes;  /* these have no addresses */
	uint64_t whole_bytes;    /* the size that its headers give it */
	bool damaged;            /* some segments made no sense, and were left out */
};

/* Takes over `fd`. Call core_file_deinit in any case. */
must_check bool core_file_init(struct core_file *file, int fd, struct error *err);
void core_file_deinit(struct core_file *file);

must_check bool core_file_read(const struct core_file *file, uint64_t offset, void *to, size_t size);

/* Reads memory up to the end of what one segment has. Returns the bytes read. */
size_t core_file_read_memory(const struct core_file *file, uint64_t address, void *to, size_t size);

static inline bool core_file_is_truncated(const struct core_file *file)
{
	return file->whole_bytes > (uint64_t)file->status.st_size;
}
