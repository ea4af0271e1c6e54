/* Preloaded into pidprof: once it has chosen a set's names and written one file, moves waiting/ into out/. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

int fsync(int fd)
{
	DIR *waiting = opendir("waiting");
	int out = open("out", O_RDONLY | O_DIRECTORY);
	for (const struct dirent *entry; (entry = readdir(waiting));)
		renameat(dirfd(waiting), entry->d_name, out, entry->d_name);
	closedir(waiting);
	close(out);
	return fdatasync(fd);
}
