/* The call graph as a picture, drawn by Graphviz. */
#include "base/file.h"
#include "base/program.h"
#include "formats/format.h"

#include <sys/mman.h>

static bool draw(const struct report *report, const char *type, FILE *out, struct error *err)
{
	/* Both ends are files in memory, so that a full disk is reported by pidprof and not by dot. */
	scoped_fd source = memfd_create("graph", MFD_CLOEXEC);
	scoped_fd picture = memfd_create("picture", MFD_CLOEXEC);
	FILE *stream = source < 0 || picture < 0 ? NULL : fdopen(dup(source), "w");
	if (!stream)
		return fail(err, "cannot prepare the graph: %s; write a .dot file", strerror(errno));
	bool written = write_dot(report, stream, err);
	fclose(stream);
	if (!written)
		return false;

	scoped_free char *option = text_format("-T%s", type);
	pid_t dot;
	if (lseek(source, 0, SEEK_SET) ||
	    !program_start((char *[]){ (char[]){ "dot" }, option, NULL }, source, picture, &dot))
		return fail(err, "cannot run dot: %s; install graphviz, or write a .dot file",
			    strerror(errno));
	int status = program_wait(dot);
	scoped_vec byte_vec bytes = { 0 };
	if (status || lseek(picture, 0, SEEK_SET) || !fd_read_all(picture, INT32_MAX, &bytes))
		return fail(err,
			    "Graphviz's dot failed with status %d; write a .dot file and draw it elsewhere",
			    status);
	fwrite(bytes.items, 1, bytes.count, out);
	return true;
}

bool write_svg(const struct report *report, FILE *out, struct error *err)
{
	return draw(report, "svg", out, err);
}

bool write_png(const struct report *report, FILE *out, struct error *err)
{
	return draw(report, "png", out, err);
}

bool write_pdf(const struct report *report, FILE *out, struct error *err)
{
	return draw(report, "pdf", out, err);
}
