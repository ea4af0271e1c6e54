/* Options that send each interval to a Pyroscope server. */
#include "cli/log.h"
#include "cli/options/options.h"
#include "push/curl.h"

enum { KEY_PUSH = LONG_ONLY, KEY_LABEL };

static void check_usage(const struct options *options)
{
	const struct push_options *push = &options->output.push;
	if (!push->url && (push->labels.items.count || push->labels.service))
		log_usage_error("--label is for pushed profiles; add --push URL, or leave it out");
	if (push->url && !options->timing.every_ns)
		log_usage_error("--push sends intervals; add --every, such as --every 15s");
	if (push->url && options->output.base)
		log_usage_error("a difference cannot be pushed; leave out --base, and compare in Pyroscope");
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct options *options = state->input;
	struct push_options *push = &options->output.push;
	struct error err;
	if (key == KEY_PUSH && push->url)
		log_usage_error("--push was given twice; name one server");
	if ((key == KEY_PUSH && !ingest_url_parse(argument, &push->url, &err)) ||
	    (key == KEY_LABEL && !push_labels_add(&push->labels, argument, &err)))
		log_usage_error("%s", err.text);
	if (key == ARGP_KEY_END)
		check_usage(options);
	return key == KEY_PUSH || key == KEY_LABEL ? 0 : ARGP_ERR_UNKNOWN;
}

const struct argp push_argp = {
	.options =
		(const struct argp_option[]){
			{ .name = "push",
			  .key = KEY_PUSH,
			  .arg = "URL",
			  .doc = "With --every, send each interval to this Pyroscope server. Credentials go "
				 "in PIDPROF_PUSH_TOKEN, PIDPROF_PUSH_USER and PIDPROF_PUSH_TENANT",
			  .group = GROUP_OUTPUT },
			{ .name = "label",
			  .key = KEY_LABEL,
			  .arg = "KEY=VALUE",
			  .doc = "A label for what is pushed; service_name names the service. Repeatable" },
			{ 0 },
		},
	.parser = parse,
};
