#include "snapshot/waits/inquiry.h"

#include <stdarg.h>
#include <stdio.h>

const char *inquiry_text(struct inquiry *inquiry, const char *format, ...)
{
	char text[2 * PATH_MAX];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	return snapshot_text(inquiry->snapshot, text);
}

void inquiry_blame_process(struct inquiry *inquiry, struct snapshot_wait *wait, pid_t pid)
{
	struct status status;
	if (!status_read(pid, &status))
		return;
	wait->holder = pid;
	wait->holder_is_process = true;
	wait->holder_name = snapshot_text(inquiry->snapshot, status.name);
}

void inquiry_forget_process(struct inquiry *inquiry)
{
	table_deinit(&inquiry->by_inner_id);
	table_deinit(&inquiry->children_by_inner_id);
	if (inquiry->has_maps)
		maps_deinit(&inquiry->maps);
	inquiry->has_children = inquiry->has_maps = false;
}
