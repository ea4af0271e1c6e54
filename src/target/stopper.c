#include "target/stopper.h"

#include "base/clock.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

/* Volatile, because glibc declares ptrace a leaf and the compiler would drop the store before it. */
static _Thread_local struct stopper *volatile seizing;

enum stop_event stop_event_of(int code, int status)
{
	if (code == CLD_EXITED || code == CLD_KILLED || code == CLD_DUMPED)
		return EVENT_EXIT;
	if (code != CLD_TRAPPED)
		return EVENT_NONE;
	return status >> 8 ? EVENT_TRAP : EVENT_SIGNAL;
}

/*
 * WNOWAIT leaves a signal with its thread. Collecting the stop would erase the signal, and it would
 * be lost if pidprof were killed before passing it on.
 */
static bool peek(pid_t tid, siginfo_t *info)
{
	*info = (siginfo_t){ 0 };
	return waitid(P_PID, (id_t)tid, info, WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD) == 0;
}

/* Until its tracer has done this, a dead thread holds up exec and hides its exit from its parent. */
static void reap(const struct stopper *stopper, pid_t tid)
{
	if (tid != stopper->own_child)
		waitpid(tid, NULL, WNOHANG | __WALL);
}

void stopper_reap(const struct stopper *stopper)
{
	siginfo_t info;
	vec_each (stop, &stopper->traced)
		if (peek((*stop)->tid, &info) && stop_event_of(info.si_code, info.si_status) == EVENT_EXIT)
			reap(stopper, (*stop)->tid);
}

static sigset_t child_signal(void)
{
	sigset_t child;
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	return child;
}

void stopper_sleep(const struct stopper *stopper, int64_t limit_ns)
{
	sigset_t child = child_signal();
	struct timespec timeout = timespec_of(limit_ns);
	sigtimedwait(&child, NULL, &timeout);
	stopper_reap(stopper);
}

/*
 * An exec waits for its dead sibling threads to be reaped while holding the lock that PTRACE_SEIZE
 * needs. Reaping from the signal handler breaks that deadlock.
 */
static void reap_while_seizing(int signal)
{
	(void)signal;
	int cause = errno;
	if (seizing)
		stopper_reap(seizing);
	errno = cause;
}

void stopper_init(struct stopper *stopper, pid_t own_child)
{
	*stopper = (struct stopper){ .own_child = own_child };
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = reap_while_seizing, .sa_flags = SA_RESTART },
		  NULL);
}

void stopper_deinit(struct stopper *stopper)
{
	vec_each (stop, &stopper->traced)
		(*stop)->phase = STOP_NONE;
	vec_deinit(&stopper->traced);
}

static bool seize(struct stopper *stopper, pid_t tid)
{
	if (!stopper->traced.count)
		return ptrace(PTRACE_SEIZE, tid, 0, 0) == 0;
	sigset_t child = child_signal();
	seizing = stopper;
	pthread_sigmask(SIG_UNBLOCK, &child, NULL);
	bool seized = ptrace(PTRACE_SEIZE, tid, 0, 0) == 0;
	pthread_sigmask(SIG_BLOCK, &child, NULL);
	seizing = NULL;
	return seized;
}

enum stop_answer stopper_ask(struct stopper *stopper, struct stop *stop, pid_t pid, pid_t tid)
{
	if (!seize(stopper, tid))
		return errno == ESRCH ? STOP_NO_THREAD : STOP_REFUSED;
	/* If this fails the thread has died or changed its id, which polling finds out. */
	ptrace(PTRACE_INTERRUPT, tid, 0, 0);
	stop->phase = STOP_ASKED;
	stop->pid = pid;
	stop->tid = tid;
	vec_push(&stopper->traced, stop);
	return STOP_COMING;
}

void stopper_ask_again(const struct stop *stop)
{
	ptrace(PTRACE_INTERRUPT, stop->tid, 0, 0);
}

static void forget(struct stopper *stopper, struct stop *stop)
{
	stop->phase = STOP_NONE;
	vec_each (traced, &stopper->traced)
		if (*traced == stop)
			*traced = stopper->traced.items[--stopper->traced.count];
}

/* A thread that calls exec takes over the main thread's id, and is still traced under that. */
static void follow_vanished(struct stopper *stopper, struct stop *stop)
{
	if (stop->tid != stop->pid && ptrace(PTRACE_INTERRUPT, stop->pid, 0, 0) == 0) {
		bool followed = false;
		vec_each (other, &stopper->traced)
			followed |= (*other)->tid == stop->pid;
		if (!followed) {
			stop->tid = stop->pid;
			stop->phase = STOP_UNWANTED;
			return;
		}
	}
	forget(stopper, stop);
}

/*
 * Some calls answer a stop with EINTR. ERESTARTNOHAND makes the kernel repeat the call instead,
 * unless a signal handler runs, in which case EINTR is the true result.
 */
static void undo_eintr(struct stop *stop)
{
	struct system_call call = stop_call(stop);
	if ((int64_t)stop->user.rax != -EINTR || !syscall_is_repeatable(&call))
		return;
	stop->user.rax = (uint64_t)-ERESTARTNOHAND;
	ptrace(PTRACE_POKEUSER, stop->tid, offsetof(struct user, regs.rax), stop->user.rax);
}

void stop_note_cause(struct stop *stop, int status)
{
	bool by_signal = stop_event_of(CLD_TRAPPED, status) == EVENT_SIGNAL;
	stop->signal = by_signal ? status : 0;
	stop->by_job_control = !by_signal && (status & 0xff) != SIGTRAP;
}

/* True if the thread is now held. */
static bool advance(struct stopper *stopper, struct stop *stop)
{
	siginfo_t info;
	if (!peek(stop->tid, &info)) {
		follow_vanished(stopper, stop);
		return false;
	}
	enum stop_event event = stop_event_of(info.si_code, info.si_status);
	if (event == EVENT_EXIT) {
		reap(stopper, stop->tid);
		forget(stopper, stop);
		return false;
	}
	if (event == EVENT_NONE || ptrace(PTRACE_GETREGS, stop->tid, 0, &stop->user))
		return false;
	stop_note_cause(stop, info.si_status);
	undo_eintr(stop);
	if (stop->phase == STOP_UNWANTED) {
		stopper_release(stopper, stop);
		return false;
	}
	stop->phase = STOP_HELD;
	return true;
}

struct stop *stopper_poll(struct stopper *stopper)
{
	/* Backwards, because forgetting a stop moves the last one into its place. */
	for (size_t i = stopper->traced.count; i--;) {
		struct stop *stop = stopper->traced.items[i];
		if (stop->phase != STOP_HELD && advance(stopper, stop))
			return stop;
	}
	return NULL;
}

void stopper_release(struct stopper *stopper, struct stop *stop)
{
	if (ptrace(PTRACE_DETACH, stop->tid, 0, (long)stop->signal) == 0)
		forget(stopper, stop);
	else
		stop->phase = STOP_UNWANTED; /* killed while held: it still has to be reaped */
}

void stop_registers(const struct stop *stop, struct registers *registers)
{
	const struct user_regs_struct *u = &stop->user;
	*registers = (struct registers){
		.value = { u->rax, u->rdx, u->rcx, u->rbx, u->rsi, u->rdi, u->rbp, u->rsp, u->r8, u->r9,
			   u->r10, u->r11, u->r12, u->r13, u->r14, u->r15, u->rip },
		.known = (1U << REGISTER_COUNT) - 1,
	};
}

bool stop_broke_wait(const struct stop *stop)
{
	int64_t error = -(int64_t)stop->user.rax;
	return stop_syscall(stop) >= 0 && error >= ERESTARTSYS && error <= ERESTART_RESTARTBLOCK;
}

struct system_call stop_call(const struct stop *stop)
{
	const struct user_regs_struct *u = &stop->user;
	return (struct system_call){ stop_syscall(stop), { u->rdi, u->rsi, u->rdx, u->r10, u->r8, u->r9 } };
}
