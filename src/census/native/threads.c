#include "census/native/threads.h"

#include "space/bulk.h"

#include <linux/futex.h>

/*
 * Allocators get memory and take mutexes; a recent glibc's conditions wait with another operation. A garbage
 * collector may suspend a thread anywhere. CALL_OTHER stands for no call too.
 */
static bool may_be_allocator_call(const struct system_call *call)
{
	if (call->kind == CALL_futex)
		return ((int)call->arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAIT_BITSET;
	return call->kind == CALL_OTHER || call->kind == CALL_mmap || call->kind == CALL_madvise ||
	       call->kind == CALL_fallocate || call->kind == CALL_ftruncate ||
	       call->kind == CALL_rt_sigsuspend;
}

static struct thread_roots *add_thread(thread_roots_vec *threads, pid_t tid, const struct thread_state *state)
{
	struct thread_roots thread = { state->registers.value[REGISTER_SP], state->thread_pointer, .tid = tid,
				       .may_be_in_allocator = may_be_allocator_call(&state->call) };
	vec_push(&thread.registers, state->thread_pointer);
	for (int reg = 0; reg < REGISTER_LIMIT; reg++)
		if (register_known(&state->registers, reg))
			vec_push(&thread.registers, state->registers.value[reg]);
	vec_push(threads, thread);
	return &vec_last(threads);
}

/* Compilers move pairs of pointers through these. */
static void add_vectors(struct thread_roots *thread, const uint8_t *bytes, size_t size)
{
	for (size_t at = 0; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t))
		if (word_at(bytes + at))
			vec_push(&thread->registers, word_at(bytes + at));
}

void threads_of_core(const struct core *core, thread_roots_vec *threads)
{
	vec_each (each, &core->process.threads) {
		struct thread_roots *thread = add_thread(threads, each->tid, &each->state);
		uint8_t vectors[VECTOR_REGSET_LIMIT_BYTES];
		size_t size = MIN(each->vectors_size, sizeof vectors);
		if (core_file_read(&core->file, each->vectors_offset, vectors, size))
			add_vectors(thread, vectors, size);
	}
}

static void add_held(thread_roots_vec *threads, const struct stop *stop)
{
	uint8_t vectors[VECTOR_REGSET_LIMIT_BYTES];
	add_vectors(add_thread(threads, stop->tid, &stop->state), vectors, stop_read_vectors(stop, vectors));
}

void threads_of_hold(const struct hold *hold, thread_roots_vec *threads)
{
	vec_each (stop, &hold->stopper.traced)
		if ((*stop)->phase == STOP_HELD)
			add_held(threads, *stop);
}

struct glance {
	struct census_job *job;
	thread_roots_vec *threads;
};

static void glance_at_each(struct hold *hold, void *context)
{
	struct glance *glance = context;
	struct census_job *job = glance->job;
	scoped_vec pid_vec tids = { 0 };
	process_list_threads(job->process, &tids);
	vec_each (tid, &tids) {
		scoped(thread_files_deinit) struct thread_files files;
		thread_files_init(&files, job->process, *tid);
		struct thread_state state = { 0 };
		enum thread_activity activity = thread_locate(&files, &state.call, &state.registers);
		if (activity == THREAD_BLOCKED)
			add_thread(glance->threads, *tid, &state);
		struct stop *stop = activity == THREAD_RUNNABLE && !job->options->no_pause
					    ? hold_thread(hold, *tid)
					    : NULL;
		if (stop && stop->phase == STOP_HELD) {
			add_held(glance->threads, stop);
			capture_facts_add_pause(&job->profile->facts, stopper_release(&hold->stopper, stop));
		} else if (stop && stop->phase != STOP_NONE) {
			/* Were it to stop later, it would wait for all the others. */
			return;
		}
	}
}

void threads_of_running(struct census_job *job, thread_roots_vec *threads)
{
	scoped(holder_deinit) struct holder holder;
	holder_init(&holder, job->process);
	hold_process(&holder, HOLD_CHOSEN, glance_at_each, &(struct glance){ job, threads });
}

void threads_deinit(thread_roots_vec *threads)
{
	vec_each (thread, threads)
		vec_deinit(&thread->registers);
	vec_deinit(threads);
}
