#include "base/worker.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

bool worker_start(pthread_t *thread, void *(*body)(void *), void *argument, struct error *err)
{
	sigset_t blocked, before;
	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	int cause = pthread_create(thread, NULL, body, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return !cause ||
	       fail(err, "pidprof cannot start a thread: %s; raise ulimit -u or ulimit -v", strerror(cause));
}

void worker_join(pthread_t thread)
{
	struct timespec until = timespec_of(clock_read(CLOCK_REALTIME) + 200 * MILLISECOND);
	if (!pthread_timedjoin_np(thread, NULL, &until))
		return;
	pthread_setschedparam(thread, SCHED_OTHER, &(struct sched_param){ 0 });
	pthread_join(thread, NULL);
}

int worker_real_time_level(pid_t tid)
{
	struct sched_param param;
	return sched_getparam(tid, &param) == 0 ? param.sched_priority : 0;
}

bool worker_is_runnable(pid_t tid)
{
	char path[48], stat[64] = "";
	snprintf(path, sizeof path, "/proc/self/task/%d/stat", tid);
	scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
	const char *after_name = read(fd, stat, sizeof stat - 1) > 0 ? strrchr(stat, ')') : NULL;
	return after_name && text_starts(after_name, ") R");
}
