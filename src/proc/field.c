#include "proc/field.h"

#include "arch/arch.h"
#include "base/file.h"

#include <fcntl.h>
#include <stdio.h>

bool proc_read_field(pid_t id, const char *name, const char *key, char *value, size_t size)
{
	char path[64], text[8192];
	snprintf(path, sizeof path, "/proc/%d/%s", id, name);
	scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof text - 1);
	if (length < 0 || length == sizeof text - 1)
		return false;
	text[length] = 0;
	const char *line = strstr(text, key), *rest = line ? line + strlen(key) : "";
	snprintf(value, size, "%.*s", (int)strcspn(rest, "\n"), rest);
	return true;
}

int64_t proc_parse_kib(const char *text)
{
	uint64_t kib = strtoull(text, NULL, 10);
	return kib > (UINT64_C(1) << ADDRESS_BITS) / 1024 ? 0 : (int64_t)kib * 1024;
}
