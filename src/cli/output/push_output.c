#include "cli/output/push_output.h"

#include "base/program.h"
#include "cli/log.h"

bool push_output_open(struct push_output *push, const struct push_options *options, struct error *err)
{
	if (!options->url)
		return true;
	if (!program_on_path("curl"))
		return fail(err, "--push needs the curl program, which is not on PATH; install curl");
	push_series_init(&push->series, &options->labels);
	return credentials_take(&push->credentials, err) &&
	       (push->pusher = pusher_start(options->url, &push->credentials, log_message, err));
}

bool push_output_add(struct push_output *push, const struct profile *profile, const struct view_options *view,
		     struct error *err)
{
	scoped_vec push_request_vec requests = { 0 };
	bool split = push_series_split(&push->series, profile, view, &requests, err);
	pusher_add(push->pusher, &requests);
	return split;
}

bool push_output_close(struct push_output *push)
{
	bool arrived = !push->pusher || pusher_finish(push->pusher);
	push_series_deinit(&push->series);
	credentials_deinit(&push->credentials);
	*push = (struct push_output){ 0 };
	return arrived;
}
