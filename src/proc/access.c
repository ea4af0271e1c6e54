#include "proc/access.h"

#include "base/file.h"
#include "base/text.h"
#include "proc/thread.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/stat.h>

enum { YAMA_DESCENDANTS = 1, YAMA_ADMIN, YAMA_NOBODY };
enum { READS_ANY_FILE = 1 << CAP_DAC_OVERRIDE | 1 << CAP_DAC_READ_SEARCH };

static char *user_name(uid_t uid)
{
	/* Not getpwuid, whose name services could hang on a sick machine. */
	FILE *users = fopen("/etc/passwd", "re");
	const struct passwd *user = NULL;
	while (users && (user = fgetpwent(users)) && user->pw_uid != uid)
		continue;
	char *name = user ? text_copy(user->pw_name) : text_format("uid %u", uid);
	if (users)
		fclose(users);
	return name;
}

void access_diagnose(const struct access_facts *facts, struct error *err)
{
	const struct status *target = &facts->target;
	bool capable = facts->own_capabilities >> CAP_SYS_PTRACE & 1;
	uid_t owner = target->effective_uid != facts->own_uid ? target->effective_uid
		      : target->real_uid != facts->own_uid    ? target->real_uid
							      : target->saved_uid;
	scoped_free char *owner_name = user_name(owner);
	if (facts->yama_scope >= YAMA_NOBODY)
		error_set(err, "kernel.yama.ptrace_scope is 3, which forbids all tracing; it can be lowered "
			       "only by a reboot");
	else if (capable && facts->files_owner != facts->own_uid &&
		 !(facts->own_capabilities & READS_ANY_FILE))
		error_set(
			err,
			"pidprof has CAP_SYS_PTRACE, but process %d's files in /proc belong to another user; "
			"add CAP_DAC_READ_SEARCH (--cap-add=DAC_READ_SEARCH), or run pidprof with sudo",
			facts->pid);
	else if (capable)
		error_set(err,
			  "access to process %d is denied despite CAP_SYS_PTRACE; check AppArmor or SELinux, "
			  "or run pidprof outside this user namespace",
			  facts->pid);
	else if (facts->own_uid == 0)
		error_set(err, "pidprof is root but lacks CAP_SYS_PTRACE, as is usual in a container; start "
			       "the container with --cap-add=SYS_PTRACE, or run pidprof on the host");
	else if (owner != facts->own_uid)
		error_set(err,
			  "process %d belongs to another user (%s); run pidprof as that user or with sudo",
			  facts->pid, owner_name);
	else if (facts->files_owner != facts->own_uid)
		error_set(err,
			  "process %d is not dumpable (it changed user, or asked not to be); run pidprof "
			  "with sudo",
			  facts->pid);
	else if (target->permitted_capabilities & ~facts->own_capabilities)
		error_set(err, "process %d has capabilities that pidprof lacks; run pidprof with sudo",
			  facts->pid);
	else if (facts->yama_scope >= YAMA_DESCENDANTS)
		error_set(err,
			  "kernel.yama.ptrace_scope is %d, which forbids attaching to process %d; run "
			  "pidprof with sudo%s",
			  facts->yama_scope, facts->pid,
			  facts->yama_scope == YAMA_ADMIN ? ""
							  : ", or start the program with pidprof -- COMMAND");
	else
		error_set(err,
			  "access to process %d is denied, by its group or a security module; run pidprof "
			  "with sudo",
			  facts->pid);
}

void access_explain(pid_t pid, pid_t tid, struct error *err)
{
	struct access_facts facts = { .pid = pid, .own_uid = geteuid() };
	scoped_free char *path = text_format("/proc/%d/syscall", tid);
	struct status self;
	struct stat file;
	if (!status_read(tid, &facts.target) || !status_read(getpid(), &self) || stat(path, &file)) {
		error_set(err, "process %d has exited", pid);
		return;
	}
	scoped_free char *scope = file_read_text(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", 16);
	facts.yama_scope = scope ? (int)strtol(scope, NULL, 10) : 0;
	facts.own_capabilities = self.effective_capabilities;
	facts.files_owner = file.st_uid;
	access_diagnose(&facts, err);
}

bool access_check_untraced(pid_t pid, pid_t tid, struct error *err)
{
	/* Another pidprof holds a thread only for an instant, so try a few times. */
	enum { ATTEMPTS = 8 };
	struct status target, tracer = { .name = "unknown" };
	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		if (!status_read(tid, &target) || !target.tracer)
			return true;
		usleep(300);
	}
	pid_t tracer_pid = status_read(target.tracer, &tracer) ? tracer.process : target.tracer;
	return fail(err, "process %d is already traced by %s (pid %d); detach that first", pid, tracer.name,
		    tracer_pid);
}

static bool check_alive(const struct process *process, pid_t *live, struct error *err)
{
	scoped(thread_files_deinit) struct thread_files files;
	thread_files_init(&files, process, process->pid);
	struct thread_stat stat;
	if (!thread_read_stat(&files, &stat))
		return fail(err, "process %d has exited", process->pid);
	*live = process_live_thread(process);
	if (!*live)
		*live = process->pid;
	if (!process_has_exited(process))
		return true;
	if (stat.kernel_worker)
		return fail(err, "%d (%s) is a kernel thread, with no user stack; use perf for the kernel",
			    process->pid, stat.name);
	return fail(err,
		    "process %d (%s) is a zombie: it has exited and its parent has not collected it; profile "
		    "the parent instead",
		    process->pid, stat.name);
}

/* Where accounting is switched off the file reads "0 0 0", though its reader has plainly had a CPU. */
static bool keeps_schedstat(void)
{
	scoped_free char *text = file_read_text(AT_FDCWD, "/proc/thread-self/schedstat", 128);
	const char *timeslices = text ? strrchr(text, ' ') : NULL;
	return timeslices && strtoll(timeslices, NULL, 10) > 0;
}

static bool check_readable(const struct process *process, pid_t tid, struct error *err)
{
	scoped(thread_files_deinit) struct thread_files files;
	thread_files_init(&files, process, tid);
	/* Reading this file takes the same permission as attaching does. */
	bool hidden =
		thread_locate(&files, &(struct system_call){ 0 }, &(struct registers){ 0 }) == THREAD_HIDDEN;
	/* The files of a thread that is exiting pass to root. */
	struct thread_stat stat;
	bool present = thread_read_stat(&files, &stat);
	if (hidden && present && !stat.exiting) {
		access_explain(process->pid, tid, err);
		return false;
	}
	if (ptrace(PTRACE_INTERRUPT, getpid(), 0, 0) && errno != ESRCH)
		return fail(err, "a seccomp filter forbids ptrace here; start the container with "
				 "--cap-add=SYS_PTRACE, or run pidprof on the host");
	if (!keeps_schedstat() || access("/proc/self/syscall", F_OK))
		return fail(err,
			    "/proc lacks the schedstat or syscall file, or keeps no counts in it; pidprof "
			    "needs a Linux kernel with CONFIG_SCHED_INFO");
	if (present && stat.is_32_bit)
		return fail(
			err,
			"process %d is a 32-bit program, and pidprof reads only 64-bit ones; use perf for it",
			process->pid);
	return true;
}

bool access_open(struct process *process, pid_t id, struct error *err)
{
	struct status status;
	if (!status_read(id, &status) || !process_open(process, status.process)) {
		if (kill(id, 0) && errno == EPERM)
			return fail(err,
				    "process %d belongs to another user and /proc hides it; run pidprof with "
				    "sudo",
				    id);
		return fail(err, "no such process: %d; look its PID up with ps or pgrep", id);
	}
	pid_t live;
	if (process->pid == getpid())
		error_set(err, "%d is pidprof's own PID; give that of another process", id);
	else if (check_alive(process, &live, err) && check_readable(process, live, err))
		return true;
	process_close(process);
	return false;
}

bool access_is_pidprof(const char *process_name)
{
	return text_equal(process_name, "pidprof") ||
	       strncmp(process_name, program_invocation_short_name, NAME_BYTES - 1) == 0;
}
