#include "push/credentials.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <sys/stat.h>

enum { SECRET_LIMIT_BYTES = 16 << 10 };

static const char *const variables[] = { [CREDENTIAL_TOKEN] = "PIDPROF_PUSH_TOKEN",
					 [CREDENTIAL_USER] = "PIDPROF_PUSH_USER",
					 [CREDENTIAL_TENANT] = "PIDPROF_PUSH_TENANT" };

/* A line break would begin another header. */
static bool set_value(char **value, const char *text, size_t size, const char *source, struct error *err)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	size_t skipped = text_starts(text, byte_order_mark) ? strlen(byte_order_mark) : 0;
	scoped_free char *trimmed = text_trimmed(text + skipped, size - skipped);
	scoped_free char *clean = text_clean(trimmed, strlen(trimmed));
	if (!*trimmed && !memchr(text, 0, size))
		return fail(err, "%s is empty", source);
	if (memchr(text, 0, size) || !text_equal(clean, trimmed) || size > SECRET_LIMIT_BYTES)
		return fail(err, "%s must hold one line of UTF-8 text, of at most %d KiB", source,
			    SECRET_LIMIT_BYTES >> 10);
	free(*value);
	*value = text_copy(trimmed);
	return true;
}

/* It does not wait for a writer, as opening a FIFO otherwise would. */
static bool read_value(char **value, const char *path, struct error *err)
{
	scoped_fd fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	scoped_vec byte_vec bytes = { 0 };
	if (fd < 0 || fcntl(fd, F_SETFL, 0) || !fd_read_all(fd, SECRET_LIMIT_BYTES, &bytes))
		return fail(err, "cannot read %s: %s", path, strerror(errno));
	return set_value(value, (const char *)bytes.items, bytes.count, path, err);
}

static char *take_variable(const char *name)
{
	const char *value = getenv(name);
	char *copy = value && *value ? text_copy(value) : NULL;
	unsetenv(name);
	return copy;
}

bool credentials_take(struct credentials *credentials, struct error *err)
{
	*credentials = (struct credentials){ 0 };
	for (int i = 0; i < CREDENTIAL_COUNT; i++) {
		scoped_free char *file_variable = text_format("%s_FILE", variables[i]);
		scoped_free char *text = take_variable(variables[i]);
		const char *path = credentials->paths[i] = take_variable(file_variable);
		if (text && path)
			return fail(err, "both %s and %s are set; unset one", variables[i], file_variable);
		if (text && !set_value(&credentials->values[i], text, strlen(text), variables[i], err))
			return false;
		if (path && !read_value(&credentials->values[i], path, err)) {
			error_prefix(err, file_variable);
			return false;
		}
	}
	return !credentials->values[CREDENTIAL_USER] || credentials->values[CREDENTIAL_TOKEN] ||
	       fail(err, "%s needs a password; put it in %s", variables[CREDENTIAL_USER],
		    variables[CREDENTIAL_TOKEN]);
}

void credentials_deinit(struct credentials *credentials)
{
	for (int i = 0; i < CREDENTIAL_COUNT; i++) {
		free(credentials->values[i]);
		free(credentials->paths[i]);
	}
}

void credentials_refresh(struct credentials *credentials)
{
	/* A pipe or a terminal has nothing new, and reading it could take for ever. */
	struct stat status;
	for (int i = 0; i < CREDENTIAL_COUNT; i++)
		if (credentials->paths[i] && stat(credentials->paths[i], &status) == 0 &&
		    S_ISREG(status.st_mode))
			read_value(&credentials->values[i], credentials->paths[i], &(struct error){ 0 });
}
