#include "push/curl.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/program.h"
#include "base/rlimits.h"
#include "base/text.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

#define ROUTE "/ingest"
#define STATUS_MARK "pidprof-status "

enum { OUTPUT_LIMIT_BYTES = 1 << 20, DEADLINE_CHECK_MS = 100, RETRY_AFTER_LIMIT_SECONDS = 3600 };

/* The user's .curlrc applies too. The headers and each status come back on curl's own output. */
static const char options[] = "silent\nshow-error\nfail\nfail-early\ngloboff\nnetrc-optional\n"
			      "connect-timeout = 10\nmax-time = 30\nrequest = POST\ndump-header = \"-\"\n"
			      "write-out = \"%{stderr}\\n" STATUS_MARK "%{http_code}\\n\"\n"
			      "header = \"Content-Type: application/octet-stream\"\nheader = \"Expect:\"\n";

/* No message quotes the URL, which may have a secret in it after all. */
bool ingest_url_parse(const char *text, char **url, struct error *err)
{
	scoped_free char *base = text_trimmed(text, strlen(text));
	scoped_free char *clean = text_clean(base, strlen(base));
	if (strncasecmp(base, "http://", strlen("http://")) != 0 &&
	    strncasecmp(base, "https://", strlen("https://")) != 0)
		return fail(err, "--push needs a URL that begins with http:// or https://");
	const char *host = strchr(base, '/') + 2;
	if (strchr(host, '@'))
		return fail(err, "a password in --push's URL would show in ps; set PIDPROF_PUSH_USER and "
				 "PIDPROF_PUSH_TOKEN instead");
	if (!*host || *host == '/' || strpbrk(host, "?# ") || !text_equal(clean, base))
		return fail(err, "--push needs the server's plain URL, such as http://localhost:4040; give "
				 "labels with --label");
	const char *port = memrchr(host, ':', strcspn(host, "/"));
	char *end = NULL;
	if (port && !memchr(port, ']', strcspn(port, "/")) &&
	    (strtoul(port + 1, &end, 10) - 1 >= UINT16_MAX || (*end && *end != '/')))
		return fail(err, "the port in --push's URL must be a number from 1 to 65535");
	while (text_ends(base, "/"))
		base[strlen(base) - 1] = 0;
	*url = text_format("%s%s", base, strchr(host, '/') && text_ends(host, ROUTE) ? "" : ROUTE);
	return true;
}

static void write_option(FILE *config, const char *name, const char *first, const char *joint,
			 const char *second)
{
	scoped_free char *value = text_format("%s%s%s", first, joint, second);
	fprintf(config, "%s = \"", name);
	for (const char *c = value; *c; c++)
		fprintf(config, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
	fputs("\"\n", config);
}

static void write_credentials(FILE *config, const struct credentials *credentials)
{
	const char *token = credentials->values[CREDENTIAL_TOKEN],
		   *user = credentials->values[CREDENTIAL_USER],
		   *tenant = credentials->values[CREDENTIAL_TENANT];
	if (user)
		write_option(config, "user", user, ":", token);
	else if (token)
		write_option(config, "header", "Authorization:",
			     strncasecmp(token, "Bearer ", strlen("Bearer ")) ? " Bearer " : " ", token);
	if (tenant)
		write_option(config, "header", "X-Scope-OrgID:", " ", tenant);
}

static int memory_file(const void *bytes, size_t size)
{
	scoped_fd fd = memfd_create("pidprof push", MFD_CLOEXEC);
	return fd >= 0 && pwrite(fd, bytes, size, 0) == (ssize_t)size ? fd_take(&fd) : -1;
}

struct bodies {
	int fds[CURL_BATCH_LIMIT];
	size_t count;
};

static void bodies_deinit(struct bodies *bodies)
{
	while (bodies->count)
		fd_release(&bodies->fds[--bodies->count]);
}

/* The options go in by standard input, where no other process can read them. Returns that file, or -1. */
static int prepare(const char *url, const struct credentials *credentials, const push_request_vec *requests,
		   struct bodies *bodies)
{
	scoped_free char *text = NULL;
	size_t size;
	FILE *config = open_memstream(&text, &size);
	if (!config)
		return -1;
	fputs(options, config);
	write_credentials(config, credentials);
	vec_each (request, requests) {
		if (bodies->count == CURL_BATCH_LIMIT ||
		    (bodies->count && bodies->fds[bodies->count - 1] >= fd_ceiling(FD_FOR_SAFETY)))
			break;
		int fd = memory_file(request->body, request->body_bytes);
		if (fd < 0)
			break;
		bodies->fds[bodies->count++] = fd;
		write_option(config, "url", url, "?", request->query);
		fprintf(config, "upload-file = /proc/self/fd/%d\noutput = /dev/null\n", fd);
	}
	return fclose(config) || !bodies->count ? -1 : memory_file(text, size);
}

/* To be freed. Stops at the end, the deadline or the limit. */
static char *read_output(int fd, const _Atomic int64_t *deadline_ns)
{
	byte_vec output = { 0 };
	for (ssize_t got = 1; got > 0 && output.count < OUTPUT_LIMIT_BYTES && clock_now() < *deadline_ns;) {
		if (poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, DEADLINE_CHECK_MS) <= 0)
			continue;
		vec_reserve(&output, output.count + BUFSIZ);
		got = read(fd, output.items + output.count, BUFSIZ);
		output.count += (size_t)MAX(got, 0);
	}
	vec_push(&output, 0);
	return (char *)output.items;
}

/* The header has seconds or a date. */
static int64_t retry_after_ns(const char *value)
{
	struct tm date = { 0 };
	int64_t seconds = strptime(value, " %a, %d %b %Y %T", &date) ? timegm(&date) - time(NULL)
								     : strtoll(value, NULL, 10);
	return MIN(MAX(seconds, 0), RETRY_AFTER_LIMIT_SECONDS) * SECOND;
}

static struct curl_outcome interpret(char *output, size_t sent)
{
	static const char retry_after[] = "Retry-After:", message[] = "curl: ";
	struct curl_outcome outcome = { .why = { "the server gave no answer" } };
	for (const char *line; (line = strsep(&output, "\n"));) {
		if (strncasecmp(line, retry_after, strlen(retry_after)) == 0)
			outcome.retry_after_ns = retry_after_ns(line + strlen(retry_after));
		if (text_starts(line, message))
			error_set(&outcome.why, "%s", line);
		if (!text_starts(line, STATUS_MARK))
			continue;
		long status = strtol(line + strlen(STATUS_MARK), NULL, 10);
		if (status < 200 || status > 999)
			break;
		outcome.statuses[outcome.tried++] = (int)status;
		if (status >= 400 || outcome.tried == sent)
			return outcome;
	}
	outcome.tried++;
	return outcome;
}

struct curl_outcome curl_post(const char *url, const struct credentials *credentials,
			      const push_request_vec *requests, const _Atomic int64_t *deadline_ns)
{
	char *arguments[] = { (char[]){ "curl" }, (char[]){ "--config" }, (char[]){ "-" }, NULL };
	scoped(bodies_deinit) struct bodies bodies = { 0 };
	scoped_fd config = prepare(url, credentials, requests, &bodies);
	int ends[2] = { -1, -1 };
	pid_t curl;
	bool started = config >= 0 && pipe2(ends, O_CLOEXEC) == 0 &&
		       program_start_apart(arguments, config, ends[1], bodies.fds, bodies.count, &curl);
	scoped_fd from_curl = ends[0];
	fd_release(&ends[1]);
	if (!started) {
		struct curl_outcome outcome = { .tried = 1 };
		error_set(&outcome.why, "cannot run curl: %s", strerror(errno));
		return outcome;
	}
	size_t sent = bodies.count;
	bodies_deinit(&bodies);
	scoped_free char *output = read_output(from_curl, deadline_ns);
	kill(curl, SIGKILL);
	program_wait(curl);
	return interpret(output, sent);
}
