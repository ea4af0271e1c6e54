#include "space/core.h"

#include "base/file.h"

#include <fcntl.h>
#include <inttypes.h>

void core_add_note(struct core *core, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	vec_push(&core->notes, text_format_list(format, arguments));
	va_end(arguments);
}

static void note_losses(struct core *core)
{
	bool truncated = core_file_is_truncated(&core->file);
	if (truncated)
		core_add_note(
			core,
			"the core file is truncated, with %" PRId64 " of its %" PRIu64
			" bytes, so what lay in the rest is missing; check ulimit -c and the free space",
			(int64_t)core->file.status.st_size, core->file.whole_bytes);
	if (core->file.damaged || (core->process.incomplete && !truncated))
		core_add_note(core, "the core file is damaged, so threads or mappings may be missing");
	if (!core->process.file_note)
		core_add_note(core, "the core file has no list of mapped files, so they have no names%s",
			      truncated || core->process.incomplete
				      ? ""
				      : "; the kernel drops a list over kernel.core_file_note_size_limit");
	if (core->maps.over_limit)
		core_add_note(core, "the core file has so many libraries that some are left out");
}

bool core_init(struct core *core, int fd, struct error *err)
{
	*core = (struct core){ 0 };
	if (!core_file_init(&core->file, fd, err))
		return false;
	core_process_init(&core->process, &core->file);
	core_maps_init(&core->maps, &core->file, &core->process);
	note_losses(core);
	return true;
}

bool core_open(struct core *core, const char *path, struct error *err)
{
	*core = (struct core){ .file.fd = -1 };
	struct stat status;
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return fail(err, "%s is %s", path,
			    S_ISDIR(status.st_mode) ? "a directory; give the core file itself"
						    : "not a regular file; save the core to one first");
	int fd = file_open_regular(AT_FDCWD, path);
	if (fd < 0)
		return fail(err, "cannot open %s: %s; check its name and who may read it", path,
			    strerror(errno));
	if (core_init(core, fd, err))
		return true;
	error_prefix(err, path);
	return false;
}

void core_deinit(struct core *core)
{
	vec_each (note, &core->notes)
		free(*note);
	vec_deinit(&core->notes);
	core_maps_deinit(&core->maps);
	core_process_deinit(&core->process);
	core_file_deinit(&core->file);
}
