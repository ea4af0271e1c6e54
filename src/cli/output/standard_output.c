#include "cli/output/standard_output.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A reader that has seen enough, as head does, is no failure. */
bool flush_standard_output(struct error *err)
{
	bool written = (fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE;
	clearerr(stdout);
	return written || fail(err, "cannot write to standard output: %s; write elsewhere", strerror(errno));
}

bool standard_output_is_unread(void)
{
	struct pollfd output = { .fd = STDOUT_FILENO };
	return poll(&output, 1, 0) > 0 && output.revents & (POLLERR | POLLHUP);
}
