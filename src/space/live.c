#include "space/live.h"

#include "base/file.h"
#include "base/text.h"
#include "proc/pagemap.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>

enum { THREAD_ATTEMPTS = 8 };

struct live {
	struct space_backend backend;
	const struct process *process;
	_Atomic pid_t tid; /* the main thread, until that exits and so loses its memory */
	int pagemap, mem;  /* opened when they are first needed */
};

static struct live *live_of(struct space_backend *backend)
{
	return (struct live *)backend;
}

static bool switch_thread(struct live *live)
{
	pid_t tid = process_live_thread(live->process);
	if (tid)
		live->tid = tid;
	return tid;
}

static size_t gather(struct space_backend *self, const struct iovec *ranges, size_t count, void *to)
{
	for (int attempt = 1;; attempt++) {
		errno = 0;
		size_t got = memory_gather(live_of(self)->tid, ranges, count, to);
		if (errno != ESRCH || attempt == THREAD_ATTEMPTS || !switch_thread(live_of(self)))
			return got;
	}
}

static void close_files(struct live *live)
{
	fd_release(&live->pagemap);
	fd_release(&live->mem);
}

static bool open_pagemap(struct live *live)
{
	return live->pagemap >= 0 || (live->pagemap = pagemap_open(live->tid)) >= 0;
}

/* /proc/PID/mem pins nothing. It serves only where it must: it is slower, and would read a device's memory.
 */
static size_t read_bulk(struct space_backend *self, uint64_t address, void *to, size_t size)
{
	struct live *live = live_of(self);
	size_t done = 0, step = PAGEMAP_SHARING_PAGES * self->page_bytes;
	for (size_t part = 0, got = 0; got == part && done < size; done += got) {
		uint64_t at = address + done;
		part = MIN(size - done, step - at % self->page_bytes);
		if (!open_pagemap(live) || !pagemap_any_copy_on_write(live->pagemap, self->page_bytes,
								      (struct span){ at, at + part })) {
			got = backend_read_some(self, at, (char *)to + done, part);
			continue;
		}
		if (live->mem < 0)
			live->mem = memory_open(live->tid);
		ssize_t result = pread(live->mem, (char *)to + done, part, (off_t)at);
		got = (size_t)MAX(result, 0);
	}
	return done;
}

static bool read_maps(struct space_backend *self, struct maps *maps)
{
	/* After an exec they would describe the old program. */
	close_files(live_of(self));
	for (int attempt = 1; !maps_read(maps, live_of(self)->tid); attempt++) {
		maps_deinit(maps);
		if (attempt == THREAD_ATTEMPTS || !switch_thread(live_of(self)))
			return false;
	}
	return true;
}

static bool list_committed(struct space_backend *self, struct span range, span_vec *parts)
{
	struct live *live = live_of(self);
	if (!open_pagemap(live))
		return false;
	pagemap_committed(live->pagemap, self->page_bytes, range, parts);
	return true;
}

static uint64_t list_resident(struct space_backend *self, struct span range, span_vec *parts)
{
	struct live *live = live_of(self);
	if (open_pagemap(live))
		return pagemap_resident(live->pagemap, self->page_bytes, range, parts);
	vec_push(parts, range);
	return 0;
}

static struct root *open_root(struct space_backend *self)
{
	return root_open(live_of(self)->tid);
}

static char *mapping_link(struct space_backend *self, struct span mapping)
{
	return text_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, live_of(self)->tid, mapping.start,
			   mapping.end);
}

static char *program_link(struct space_backend *self)
{
	return text_format("/proc/%d/exe", live_of(self)->tid);
}

/* Opening a link in map_files takes privilege; reading where it leads does not. */
static int open_mapped_file(struct space_backend *self, struct span mapping, bool is_program)
{
	scoped_free char *mapped = mapping_link(self, mapping);
	scoped_free char *program = program_link(self);
	int fd = file_open_regular(AT_FDCWD, mapped);
	return fd < 0 && is_program ? file_open_regular(AT_FDCWD, program) : fd;
}

static bool leads_to(const char *link, const char *path)
{
	char found[PATH_MAX] = "";
	return readlink(link, found, sizeof found - 1) > 0 && text_equal(found, path);
}

static bool is_program(struct space_backend *self, const char *path)
{
	scoped_free char *link = program_link(self);
	return leads_to(link, path);
}

static bool still_maps(struct space_backend *self, struct span mapping, const char *path)
{
	scoped_free char *link = mapping_link(self, mapping);
	return leads_to(link, path);
}

static bool read_owner(struct space_backend *self, struct code_owner *owner)
{
	pid_t pid = live_of(self)->process->pid;
	struct status thread, process;
	if (!status_read(live_of(self)->tid, &thread) || !status_read(pid, &process))
		return false;
	*owner = (struct code_owner){ process.inner_id, thread.effective_uid, process_start_time(pid) };
	return true;
}

static void destroy(struct space_backend *self)
{
	close_files(live_of(self));
	free(self);
}

struct space space_of_process(const struct process *process, struct modules *modules)
{
	struct live *live = allocate(1, sizeof *live);
	live->backend = (struct space_backend){
		host_arch,
		(size_t)getpagesize(),
		gather,
		read_maps,
		list_committed,
		open_root,
		open_mapped_file,
		is_program,
		still_maps,
		read_owner,
		destroy,
		.is_core = false,
		.read_bulk = read_bulk,
		.list_resident = list_resident,
	};
	live->process = process;
	live->tid = process->pid;
	live->pagemap = live->mem = -1;
	return space_of_backend(&live->backend, modules);
}

pid_t space_live_thread(const struct space *space)
{
	return live_of(space->backend)->tid;
}
