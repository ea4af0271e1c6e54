#include "base/lazy_copy.h"

#include "base/file.h"
#include "base/rlimits.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

/* Each chunk may become a mapping of its own, and the kernel allows a process about 65,000. */
enum { LEAST_CHUNK_BYTES = 64 << 10, CHUNK_LIMIT = 8192, HEADER_BYTES = 4096 };

/* The handler may take the lock, since no copy is touched while it is held. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct lazy_copy *copies;
static struct sigaction earlier_action;

/* Unlinking changes the ctime too, and cp -p puts the mtime back; a build id is in the header. */
static bool is_unchanged(const struct lazy_copy *copy)
{
	struct stat now;
	if (fstat(copy->fd, &now) || now.st_size != copy->file.st_size ||
	    !timespec_equal(now.st_mtim, copy->file.st_mtim))
		return false;
	char header[HEADER_BYTES];
	size_t size = MIN(sizeof header, copy->size);
	return timespec_equal(now.st_ctim, copy->file.st_ctim) ||
	       (pread(copy->fd, header, size, 0) == (ssize_t)size && memcmp(header, copy->bytes, size) == 0);
}

/* The kernel sets a file's times before it changes the contents, so the check comes after the read. */
static void read_chunk(struct lazy_copy *copy, size_t offset)
{
	char *chunk = copy->bytes + offset;
	size_t size = MIN(copy->chunk_bytes, copy->size - offset);
	if (mprotect(chunk, size, PROT_READ | PROT_WRITE))
		out_of_memory();
#ifdef MADV_POPULATE_WRITE
	/* Cheaper than a fault for each page. */
	madvise(chunk, size, MADV_POPULATE_WRITE);
#endif
	if (copy->torn ||
	    (pread(copy->fd, chunk, size, (off_t)offset) == (ssize_t)size && is_unchanged(copy)))
		return;
	memset(chunk, 0, size);
	copy->torn = true;
}

static void on_fault(int signal, siginfo_t *info, void *context)
{
	(void)context;
	int cause = errno;
	uintptr_t address = (uintptr_t)info->si_addr;
	struct lazy_copy *copy = NULL;
	if (info->si_code == SEGV_ACCERR) {
		pthread_mutex_lock(&lock);
		for (copy = copies; copy && address - (uintptr_t)copy->bytes >= copy->size;)
			copy = copy->next;
		pthread_mutex_unlock(&lock);
	}
	if (copy) {
		read_chunk(copy, (address - (uintptr_t)copy->bytes) / copy->chunk_bytes * copy->chunk_bytes);
	} else {
		/* A real fault comes again on return; a signal that was sent does not. */
		sigaction(signal, &earlier_action, NULL);
		if (info->si_code <= 0)
			raise(signal);
	}
	errno = cause;
}

void lazy_copy_prepare(void)
{
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO }, before;
	if (sigaction(SIGSEGV, &action, &before) == 0 && before.sa_sigaction != on_fault)
		earlier_action = before;
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGSEGV);
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

struct lazy_copy *lazy_copy_create(int fd)
{
	scoped_fd owned = fd;
	struct stat file;
	if (fd < 0 || fstat(fd, &file) || file.st_size <= 0)
		return NULL;
	size_t size = (size_t)file.st_size;
	char *bytes = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (bytes == MAP_FAILED || !address_space_has_room()) {
		if (bytes != MAP_FAILED)
			munmap(bytes, size);
		shortage_report(SHORTAGE_MEMORY);
		return NULL;
	}
	struct lazy_copy *copy = allocate(1, sizeof *copy);
	*copy = (struct lazy_copy){ .bytes = bytes,
				    .size = size,
				    .chunk_bytes = round_up(size / CHUNK_LIMIT + 1, LEAST_CHUNK_BYTES),
				    .fd = fd_take(&owned),
				    .file = file };
	read_chunk(copy, 0);
	if (size <= copy->chunk_bytes || fd >= fd_ceiling(FD_FOR_SAFETY)) {
		for (size_t offset = copy->chunk_bytes; offset < size; offset += copy->chunk_bytes)
			read_chunk(copy, offset);
		fd_release(&copy->fd);
	}
	pthread_mutex_lock(&lock);
	copy->next = copies;
	copies = copy;
	pthread_mutex_unlock(&lock);
	return copy;
}

void lazy_copy_destroy(struct lazy_copy *copy)
{
	if (!copy)
		return;
	pthread_mutex_lock(&lock);
	struct lazy_copy **link = &copies;
	while (*link != copy)
		link = &(*link)->next;
	*link = copy->next;
	pthread_mutex_unlock(&lock);
	munmap(copy->bytes, copy->size);
	fd_release(&copy->fd);
	free(copy);
}
