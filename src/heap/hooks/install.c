#include "heap/hooks/install.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "heap/hooks/sole_hold.h"
#include "ptrace/remote_call.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>

#define OTHER_PIDPROF "another pidprof heap is attached to it; end that first"

/* How long to look for a thread whose wait a stop leaves as it is. */
#define CAREFUL_NS (250 * MILLISECOND)

enum { ATTEMPTS = 650 };

static const uint8_t stub_image[] = {
#include "stub.inc"
};

_Static_assert(sizeof stub_image <= offsetof(struct stub_code, real), "the stub has outgrown its pages");

/* A signal for the borrowed thread ends a hold, and the next one goes on from the same step. */
enum step {
	STEP_CREATE_FILE,
	STEP_MAP_CODE,
	STEP_MAP_PRIVATE,
	STEP_WIPE_ON_FORK,
	STEP_MAP_SHARED,
	STEP_CLOSE_FILE,
	STEP_DONE
};

struct installer {
	struct installation *installation;
	const struct allocator *allocator;
	void (*prepare)(struct stub_shared *shared, void *context);
	void *context;
	enum step step;
	int remote_fd;
	bool has_private, failed;
	struct error *err;
};

static bool is_stub_mapping(const struct mapping *mapping)
{
	return text_equal(mapping->path, STUB_FILE_PATH) && mapping_executable(mapping) && !mapping->offset;
}

static bool has_live_owner(const struct space *space, uint64_t base)
{
	uint64_t on = 0;
	uint32_t owner = 0;
	return space_read(space, base + offsetof(struct stub_area, private.on), &on, sizeof on) && on &&
	       space_read(space, base + offsetof(struct stub_area, shared.owner), &owner, sizeof owner) &&
	       owner & OWNER_ID_MASK;
}

static bool find_earlier_stub(struct installer *installer)
{
	struct installation *installation = installer->installation;
	scoped_maps maps;
	if (!space_read_maps(installation->space, &maps))
		return fail(installer->err, "it has exited");
	vec_each (mapping, &maps.mappings) {
		struct stub_code code;
		if (!is_stub_mapping(mapping))
			continue;
		if (has_live_owner(installation->space, mapping->start))
			return fail(installer->err, OTHER_PIDPROF);
		if (space_read(installation->space, mapping->start, &code, sizeof code) &&
		    memcmp(&code, &installation->code, sizeof code) == 0) {
			const struct mapping *private =
				vec_find_range(&maps.mappings, mapping->start + sizeof code);
			installation->base = mapping->start;
			installer->has_private = private && !private->inode;
		}
	}
	return true;
}

static bool is_our_file(pid_t tid, int fd)
{
	scoped_free char *link = text_format("/proc/%d/fd/%d", tid, fd);
	char path[sizeof STUB_FILE_PATH + 1] = "";
	return readlink(link, path, sizeof path - 1) > 0 && text_equal(path, STUB_FILE_PATH);
}

/* A pidprof that was killed while installing leaves one descriptor; low, since it took the first free one. */
static int find_stranded_file(pid_t tid)
{
	enum { SEARCH_LIMIT = 4096 };
	scoped_free char *path = text_format("/proc/%d/fd", tid);
	DIR *directory = opendir(path);
	int found = -1, looked = 0;
	for (const struct dirent *entry;
	     directory && found < 0 && looked++ < SEARCH_LIMIT && (entry = readdir(directory));)
		if (is_our_file(tid, (int)strtol(entry->d_name, NULL, 10)))
			found = (int)strtol(entry->d_name, NULL, 10);
	if (directory)
		closedir(directory);
	return found;
}

/* Sealed against shrinking, so that neither side can be made to fault on it. */
static bool fill_file(struct installer *installer, pid_t tid)
{
	struct installation *installation = installer->installation;
	scoped_free char *path = text_format("/proc/%d/fd/%d", tid, installer->remote_fd);
	scoped_fd fd =
		is_our_file(tid, installer->remote_fd) ? open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK) : -1;
	if (fd < 0 || ftruncate(fd, sizeof(struct stub_area)) ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) ||
	    pwrite(fd, &installation->code, sizeof installation->code, 0) != sizeof installation->code)
		return false;
	void *shared = mmap(NULL, sizeof(struct stub_shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd,
			    offsetof(struct stub_area, shared));
	if (shared == MAP_FAILED)
		return false;
	installation->shared = shared;
	installer->prepare(shared, installer->context);
	installation->shared->despite_seccomp = installer->allocator->despite_seccomp;
	installation->shared->attach_id = installation->attach_id;
	return true;
}

static struct system_call call_for(const struct installer *installer)
{
	uint64_t base = installer->installation->base, fd = (uint64_t)installer->remote_fd,
		 none = (uint64_t)-1;
	uint64_t private = offsetof(struct stub_area, private), shared = offsetof(struct stub_area, shared);
	switch (installer->step) {
	case STEP_CREATE_FILE:
		return (struct system_call){
			CALL_memfd_create, .arguments = { installer->allocator->padding + TRAMPOLINE_NAME_AT,
							  MFD_CLOEXEC | MFD_ALLOW_SEALING }
		};
	case STEP_MAP_CODE:
		return (struct system_call){ CALL_mmap,
					     .arguments = { 0, sizeof(struct stub_area),
							    PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0 } };
	case STEP_MAP_PRIVATE:
		return (struct system_call){
			CALL_mmap, .arguments = { base + private, shared - private, PROT_READ | PROT_WRITE,
						  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, none, 0 }
		};
	case STEP_WIPE_ON_FORK:
		return (struct system_call){ CALL_madvise, .arguments = { base + private, shared - private,
									  MADV_WIPEONFORK } };
	case STEP_MAP_SHARED:
		return (struct system_call){
			CALL_mmap, .arguments = { base + shared, sizeof(struct stub_shared),
						  PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, shared }
		};
	default:
		return (struct system_call){ CALL_close, .arguments = { fd } };
	}
}

/* The C library puts a thread's own data at the top of the stack that it maps for it. */
static bool is_on_own_stack(const struct space *space, const struct thread_state *state)
{
	scoped_maps maps;
	uint64_t sp = state->registers.value[REGISTER_SP];
	const struct mapping *stack =
		space_read_maps(space, &maps) ? vec_find_range(&maps.mappings, sp) : NULL;
	return stack && (text_equal(stack->path, "[stack]") ||
			 (sp < state->thread_pointer && state->thread_pointer < stack->end));
}

static bool make_call(struct hold *hold, struct installer *installer, const struct system_call *call,
		      int64_t *result)
{
	struct stop *stop = hold_borrow_thread(hold);
	/* The thread may have been given a seccomp filter since the process was examined. */
	if (stop && !allocator_check_thread(installer->allocator, stop->tid, installer->err)) {
		installer->failed = true;
		installer->step = STEP_DONE;
		return false;
	}
	return stop &&
	       (!host_arch->trampoline_needs_room ||
		is_on_own_stack(installer->installation->space, &stop->state)) &&
	       remote_call(hold, stop, installer->allocator->padding, call, result);
}

static void give_up(struct installer *installer, const char *cause)
{
	if (!installer->failed)
		error_set(installer->err, "it could not map the hooks: %s; use --no-hooks", cause);
	installer->failed = true;
	installer->step = installer->step > STEP_CREATE_FILE && installer->step < STEP_CLOSE_FILE
				  ? STEP_CLOSE_FILE
				  : STEP_DONE;
}

static bool take_step(struct hold *hold, struct installer *installer, pid_t tid)
{
	struct installation *installation = installer->installation;
	bool needless = (installer->step == STEP_MAP_CODE && installation->base) ||
			(installer->step == STEP_MAP_PRIVATE && installer->has_private);
	/* The target may have closed the descriptor meanwhile, and its number may be another file's. */
	if (installer->step > STEP_CREATE_FILE && !is_our_file(tid, installer->remote_fd)) {
		installer->step = STEP_DONE;
		give_up(installer, "it closed their descriptor");
		return true;
	}
	/* A pidprof that does not share our lock may have been quicker. */
	if (installer->step == STEP_MAP_SHARED && has_live_owner(installation->space, installation->base)) {
		error_set(installer->err, OTHER_PIDPROF);
		installer->failed = true;
		installer->step = STEP_CLOSE_FILE;
	}
	struct system_call call = call_for(installer);
	int64_t result = 0;
	if (!needless && !make_call(hold, installer, &call, &result))
		return false;
	if (result < 0) {
		give_up(installer, strerror((int)-result));
		return true;
	}
	if (installer->step == STEP_MAP_CODE && !needless)
		installation->base = (uint64_t)result;
	if (installer->step++ == STEP_CREATE_FILE) {
		installer->remote_fd = (int)result;
		if (!fill_file(installer, tid))
			give_up(installer, strerror(errno));
	}
	return true;
}

static bool begin(struct hold *hold, struct installer *installer, pid_t tid)
{
	if (!find_earlier_stub(installer) ||
	    !(hold_write(hold, installer->allocator->padding, host_arch->trampoline, TRAMPOLINE_BYTES) ||
	      fail(installer->err, "the kernel does not let pidprof write to its code; use --no-hooks"))) {
		installer->failed = true;
		installer->step = STEP_DONE;
		return false;
	}
	if (installer->remote_fd >= 0 && is_our_file(tid, installer->remote_fd) &&
	    !make_call(hold, installer,
		       &(struct system_call){ CALL_close, .arguments = { (uint64_t)installer->remote_fd } },
		       &(int64_t){ 0 }))
		return false;
	installer->remote_fd = -1;
	return true;
}

/* Every hold checks anew that the process is the one that was examined: it may have called exec. */
static void work(struct hold *hold, void *context)
{
	struct installer *installer = context;
	const struct stop *stop = hold_borrow_thread(hold);
	if (!stop)
		return;
	pid_t tid = stop->tid;
	const struct region *anchors = installer->allocator->anchors;
	if (!space_has_regions(installer->installation->space,
			       &(struct region_set){ { &anchors[0], &anchors[1] }, 2 })) {
		installer->step = STEP_DONE;
		give_up(installer, "it has started another program");
	}
	if (installer->step == STEP_CREATE_FILE && !begin(hold, installer, tid))
		return;
	while (installer->step != STEP_DONE)
		if (!take_step(hold, installer, tid))
			return;
	/* An earlier capture may have left countdowns of a far wider interval, which would hide the first
	 * allocations. */
	static const struct stub_private fresh = { .on = 1 };
	if (!installer->failed &&
	    !hold_write(hold, installer->installation->base + offsetof(struct stub_area, private), &fresh,
			sizeof fresh))
		give_up(installer, "their memory is not writable");
}

/* Only the process's owner and root can open this file, and a lock ends with its holder. */
static bool lock_process(struct installation *installation, const struct process *process, struct error *err)
{
	scoped_free char *path = text_format("/proc/%d/syscall", process->pid);
	installation->lock = open(path, O_RDONLY | O_CLOEXEC);
	return flock(installation->lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
	       fail(err, OTHER_PIDPROF);
}

/* The lock is not shared with a pidprof that sees another mount of /proc, as one in a container does. */
static bool is_sole_owner(const struct installation *installation)
{
	scoped_maps maps;
	if (!space_read_maps(installation->space, &maps))
		return true;
	vec_each (mapping, &maps.mappings)
		if (is_stub_mapping(mapping) && mapping->start != installation->base &&
		    has_live_owner(installation->space, mapping->start))
			return false;
	return stub_is_ours(installation);
}

bool stub_install(struct installation *installation, struct holder *holder, const struct allocator *allocator,
		  void (*prepare)(struct stub_shared *shared, void *context), void *context,
		  struct error *err)
{
	const struct process *process = holder->process;
	int64_t began_ns = clock_now();
	installation->space = allocator->linker.space;
	installation->attach_id = (uint64_t)began_ns;
	if (!lock_process(installation, process, err))
		return false;
	memcpy(&installation->code, stub_image, sizeof stub_image);
	for (int hook = 0; hook < HOOK_COUNT; hook++)
		installation->code.real[hook] = allocator->real[hook].address;
	struct installer installer = { installation,
				       allocator,
				       prepare,
				       context,
				       .remote_fd = find_stranded_file(process_live_thread(process)),
				       .err = err };
	for (int attempt = 0; installer.step != STEP_DONE; attempt++) {
		if (attempt == ATTEMPTS || process_has_exited(process))
			return fail(
				err,
				"none of its threads could be stopped safely; try again, or use --no-hooks");
		if (attempt)
			usleep(1000);
		holder->may_restart_timeout = clock_now() - began_ns > CAREFUL_NS;
		installation->pause_ns += hold_process_alone(holder, HOLD_RUNNING, work, &installer);
		if (*holder->failure.text)
			return fail(err, "%s", holder->failure.text);
	}
	holder->may_restart_timeout = false;
	return !installer.failed && (is_sole_owner(installation) || fail(err, OTHER_PIDPROF));
}

void installation_deinit(struct installation *installation)
{
	if (installation->shared)
		munmap(installation->shared, sizeof *installation->shared);
	installation->shared = NULL;
	fd_release(&installation->lock);
}

bool stub_is_present(const struct installation *installation)
{
	uint64_t entries[HOOK_COUNT];
	return space_read(installation->space, installation->base, entries, sizeof entries) &&
	       memcmp(entries, installation->code.entries, sizeof entries) == 0;
}

/* What cannot be read has exited or called exec, which is found out elsewhere. */
bool stub_is_ours(const struct installation *installation)
{
	uint64_t id;
	return !space_read(installation->space,
			   installation->base + offsetof(struct stub_area, shared.attach_id), &id,
			   sizeof id) ||
	       id == installation->attach_id || !stub_is_present(installation);
}
