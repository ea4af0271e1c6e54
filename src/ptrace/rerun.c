#include "ptrace/rerun.h"

#include "proc/thread.h"
#include "ptrace/call_repair.h"
#include "ptrace/hidden_call.h"

#include <sys/ptrace.h>

/* Without TRACESYSGOOD, pidprof's death at a system call stop would leave a real SIGTRAP. */
bool rerun_begin(struct stop *stop, enum rerun first_step)
{
	bool signal_waits = first_step == RERUN_REPLAY_ENTERING ? stop_signal_is_handled(stop) : stop->signal;
	bool begun = first_step != RERUN_NONE && !signal_waits && !stop->by_job_control &&
		     ptrace(PTRACE_SETOPTIONS, stop->tid, 0, PTRACE_O_TRACESYSGOOD) == 0 &&
		     ptrace(PTRACE_SYSCALL, stop->tid, 0, (long)stop->signal) == 0;
	stop->rerun = begun ? first_step : RERUN_NONE;
	stop->was_run_whole |= stop->rerun == RERUN_ENTERING;
	return begun;
}

bool rerun_take_stop(struct stop *stop, int status)
{
	enum rerun step = stop->rerun;
	uint64_t *result = &stop->state.registers.value[REGISTER_RESULT], known_result = *result;
	bool was_to_restart = stop_broke_wait(stop);
	struct system_call call = stop->state.call;
	if (!stop_read_registers(stop))
		return false;
	stop_note_cause(stop, status);
	if (!stop_is_replaying(stop))
		return !rerun_begin(stop, call_repair(stop));
	if (was_to_restart && stop_broke_wait(stop))
		*result = known_result;
	/* A signal may come before the thread has entered the call, and after the kernel has chosen to resume
	 * it. */
	if (step == RERUN_REPLAY_ENTERING && stop->state.call.kind == CALL_restart_syscall &&
	    call.kind != CALL_restart_syscall) {
		bool is_filtered = thread_has_filter(stop->tid);
		stop->state.call = is_filtered ? call : stop->state.call;
		hidden_call_rewind(stop, stop->state.call.number,
				   is_filtered ? ERESTARTNOHAND : ERESTART_RESTARTBLOCK);
	}
	if (step == RERUN_REPLAY_ENTERING)
		hidden_call_yield_to_handler(stop);
	return !rerun_begin(stop, step == RERUN_REPLAY_ENTERING && stop_broke_wait(stop) ? step : RERUN_NONE);
}

/* The call stays as it was known before the replay, since its result has taken the first argument's place. */
static void repair_replayed(struct stop *stop)
{
	if (!host_arch->read_regset(stop->tid, &stop->regset))
		return;
	stop->state.registers = host_arch->decode_regset(&stop->regset).registers;
	call_repair(stop);
}

/* At the call's end the thread is brought to an ordinary stop, from which the kernel can restart a call. */
void rerun_take_call_stop(struct stop *stop)
{
	static const enum rerun next[] = { [RERUN_ENTERING] = RERUN_INSIDE,
					   [RERUN_REPLAY_ENTERING] = RERUN_REPLAY_INSIDE,
					   [RERUN_REPLAY_INSIDE] = RERUN_REPLAY_LEAVING,
					   [RERUN_REPLAY_LEAVING] = RERUN_NONE };
	enum rerun step = stop->rerun;
	if (step == RERUN_REPLAY_ENTERING && call_must_avoid_restart_syscall(stop))
		hidden_call_enter_afresh(stop);
	if (step == RERUN_REPLAY_INSIDE)
		repair_replayed(stop);
	stop->rerun = next[step];
	if (step != RERUN_ENTERING)
		ptrace(PTRACE_INTERRUPT, stop->tid, 0, 0);
	ptrace(step == RERUN_ENTERING || step == RERUN_REPLAY_ENTERING ? PTRACE_SYSCALL : PTRACE_CONT,
	       stop->tid, 0, 0);
}
