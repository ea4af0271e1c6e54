#include "base/program.h"

#include "base/alloc.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Takes over `files`. */
static bool spawn(char *const arguments[], posix_spawn_file_actions_t *files, short flags, pid_t *pid)
{
	sigset_t none;
	sigemptyset(&none);
	posix_spawnattr_t attributes;
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, (short)(flags | POSIX_SPAWN_SETSIGMASK));
	int cause = posix_spawnp(pid, arguments[0], files, &attributes, arguments, environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(files);
	errno = cause;
	return cause == 0;
}

bool program_start(char *const arguments[], int input, int output, pid_t *pid)
{
	posix_spawn_file_actions_t files;
	posix_spawn_file_actions_init(&files);
	if (input != INHERIT_FD)
		posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
	if (output != INHERIT_FD)
		posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
	return spawn(arguments, &files, 0, pid);
}

bool program_start_apart(char *const arguments[], int input, int output, const int *kept, size_t kept_count,
			 pid_t *pid)
{
	posix_spawn_file_actions_t files;
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
	/* Onto itself, this only clears close-on-exec. */
	for (size_t i = 0; i < kept_count; i++)
		posix_spawn_file_actions_adddup2(&files, kept[i], kept[i]);
	return spawn(arguments, &files, POSIX_SPAWN_SETPGROUP, pid);
}

int program_wait(pid_t pid)
{
	int status;
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return EXIT_FAILURE;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

bool program_on_path(const char *name)
{
	const char *variable = getenv("PATH");
	scoped_free char *directories = text_copy(variable ? variable : "/bin:/usr/bin");
	for (char *rest = directories, *directory; (directory = strsep(&rest, ":"));) {
		scoped_free char *path = text_format("%s/%s", *directory ? directory : ".", name);
		if (access(path, X_OK) == 0)
			return true;
	}
	return false;
}
