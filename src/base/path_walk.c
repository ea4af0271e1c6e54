#include "base/path_walk.h"

#include "base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

enum { LINK_LIMIT = 40 }; /* as in the kernel */

struct walk {
	struct path_end *end;
	enum path_goal goal;
	char *path;
	const char *rest; /* of the path */
	int links;
};

bool user_is_trusted(uid_t user)
{
	const char *sudo = geteuid() ? NULL : getenv("SUDO_UID");
	return !user || user == geteuid() || (sudo && user == strtoul(sudo, NULL, 10));
}

static bool could_be_planted(const struct path_end *end)
{
	struct stat directory, root;
	if (fstat(end->directory, &directory) || stat("/", &root))
		return true;
	/* A hard link to someone's symbolic link keeps its owner. */
	if (directory.st_mode & S_IWOTH)
		return !user_is_trusted(end->status.st_uid) || end->status.st_nlink > 1;
	/* In a user namespace the system's own links, such as /dev/fd, do not show as root's. */
	return !geteuid() && !user_is_trusted(end->status.st_uid) && end->status.st_uid != root.st_uid;
}

static bool refuse(struct path_end *end, const char *kind)
{
	return fail(
		&end->refusal,
		"%s is a %s that another user could have planted (its owner is uid %u); remove it, or write "
		"elsewhere",
		end->name, kind, end->status.st_uid);
}

static bool enter(struct path_end *end, int directory)
{
	fd_release(&end->directory);
	end->directory = directory;
	return directory >= 0;
}

/* Goes on along `start`, and then along what was left. */
static bool prepend(struct walk *walk, const char *start)
{
	char *path = text_format("%s%s", start, walk->rest);
	free(walk->path);
	walk->rest = walk->path = path;
	if (*path != '/' && walk->end->directory >= 0)
		return true;
	return enter(walk->end, open(*path == '/' ? "/" : ".", O_PATH | O_DIRECTORY | O_CLOEXEC));
}

static bool open_name(struct path_end *end, int flags)
{
	fd_release(&end->file);
	end->file = openat(end->directory, end->name, O_PATH | O_CLOEXEC | flags);
	return end->file >= 0 && fstat(end->file, &end->status) == 0;
}

static bool follow_link(struct walk *walk)
{
	struct path_end *end = walk->end;
	char text[PATH_MAX] = "";
	struct statfs system;
	if (++walk->links > LINK_LIMIT) {
		errno = ELOOP;
		return false;
	}
	if (readlinkat(end->file, "", text, sizeof text - 1) < 0 || fstatfs(end->file, &system))
		return false;
	if (system.f_type == PROC_SUPER_MAGIC) {
		/* Nobody can plant these, and only the kernel can follow one to a pipe or a deleted file. */
		if (!open_name(end, 0))
			return false;
		if (*walk->rest)
			return enter(end, fd_take(&end->file));
		if (!S_ISREG(end->status.st_mode) || !end->status.st_nlink)
			return true;
	} else if (could_be_planted(end)) {
		return refuse(end, "symbolic link");
	}
	return prepend(walk, text);
}

static bool step_into_directory(struct walk *walk)
{
	struct path_end *end = walk->end;
	/* O_DIRECTORY is what sets off an automount. */
	if (open_name(end, O_NOFOLLOW | O_DIRECTORY))
		return enter(end, fd_take(&end->file));
	if (errno == ENOENT && walk->goal == PATH_NEW_DIRECTORY && mkdirat(end->directory, end->name, 0777) &&
	    errno != EEXIST)
		return false;
	if (!open_name(end, O_NOFOLLOW))
		return false;
	if (S_ISLNK(end->status.st_mode))
		return follow_link(walk);
	errno = ENOTDIR;
	return S_ISDIR(end->status.st_mode) && enter(end, fd_take(&end->file));
}

static bool step_to_file(struct walk *walk)
{
	struct path_end *end = walk->end;
	if (!open_name(end, O_NOFOLLOW))
		return errno == ENOENT;
	if (S_ISLNK(end->status.st_mode))
		return follow_link(walk);
	/* Its owner could read the results, or keep pidprof waiting for ever. */
	return !S_ISFIFO(end->status.st_mode) || !could_be_planted(end) || refuse(end, "FIFO");
}

bool path_walk(struct path_end *end, const char *path, enum path_goal goal)
{
	*end = (struct path_end){ .directory = -1, .file = -1 };
	struct walk walk = { end, goal, .rest = goal == PATH_FILE || goal == PATH_NAME ? "" : "/" };
	bool going = prepend(&walk, path);
	while (going && *walk.rest) {
		fd_release(&end->file);
		free(end->name);
		end->name = NULL;
		walk.rest += strspn(walk.rest, "/");
		size_t length = strcspn(walk.rest, "/");
		if (!length)
			break;
		end->name = text_format("%.*s", (int)length, walk.rest);
		walk.rest += length;
		going = *walk.rest ? step_into_directory(&walk) : goal == PATH_NAME || step_to_file(&walk);
	}
	int cause = errno;
	free(walk.path);
	errno = cause;
	return going;
}

void path_end_deinit(struct path_end *end)
{
	fd_release(&end->directory);
	fd_release(&end->file);
	free(end->name);
	end->name = NULL;
}
