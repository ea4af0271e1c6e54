/* Options that make record a flight recorder. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/log.h"
#include "cli/options/options.h"

enum { KEY_TRIGGER = LONG_ONLY, KEY_LAST };

static const char *value_after(const char *trigger, const char *kind)
{
	size_t length = strlen(kind);
	const char *rest =
		strncasecmp(trigger, kind, length) ? "" : trigger + length + strspn(trigger + length, " ");
	return *rest == '=' ? rest + 1 + strspn(rest + 1, " ") : NULL;
}

static void add_trigger(struct flight_options *flight, const char *trigger)
{
	enum { PERCENT_LIMIT = 1000000 };
	const char *stall = value_after(trigger, "stall"), *cpu = value_after(trigger, "cpu"),
		   *rss = value_after(trigger, "rss");
	struct error err;
	if (!stall && !cpu && !rss)
		log_usage_error("'%s' is no trigger; give stall=TIME, cpu=PERCENT or rss=SIZE", trigger);
	if ((stall && flight->stall_ns) || (cpu && flight->cpu_percent > 0) ||
	    (rss && flight->resident_bytes))
		log_usage_error("'%s' is a second trigger of its kind; give each kind once", trigger);
	if ((stall && !duration_parse(stall, &flight->stall_ns, &err)) ||
	    (rss && !size_parse(rss, 1 << 20, INT64_C(1) << 50, &flight->resident_bytes, &err)))
		log_usage_error("%s", err.text);
	if (cpu && !number_parse(cpu, "%", 1, PERCENT_LIMIT, &flight->cpu_percent))
		log_usage_error("'%s' is no CPU level; give a percentage of one core, such as cpu=150%%",
				cpu);
}

static void check_usage(struct options *options)
{
	enum { DEFAULT_LAST_SECONDS = 30, LEAST_TICKS = 3 };
	struct flight_options *flight = &options->flight;
	if (!flight->last_ns && (flight->stall_ns || flight->resident_bytes || flight->cpu_percent > 0))
		flight->last_ns = MAX(DEFAULT_LAST_SECONDS * SECOND, 2 * flight->stall_ns);
	if (flight->last_ns && options->timing.every_ns)
		log_usage_error("--every writes all of the time, and --trigger or --last only a part; give "
				"one or the other");
	if (flight->stall_ns > flight->last_ns)
		log_usage_error("such a stall would not fit in what is kept; give a longer --last");
	if (flight->stall_ns && flight->stall_ns < LEAST_TICKS * SECOND / options->sampling.rate_hz)
		log_usage_error("such a stall is under %d ticks, and cannot be seen; raise --rate",
				LEAST_TICKS);
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct options *options = state->input;
	struct error err;
	if (key == KEY_TRIGGER)
		add_trigger(&options->flight, argument);
	else if (key == ARGP_KEY_END)
		check_usage(options);
	else if (key != KEY_LAST)
		return ARGP_ERR_UNKNOWN;
	else if (!duration_parse(argument, &options->flight.last_ns, &err))
		log_usage_error("%s", err.text);
	return 0;
}

const struct argp flight_argp = {
	.options =
		(const struct argp_option[]){
			{ .name = "trigger",
			  .key = KEY_TRIGGER,
			  .arg = "KIND=VALUE",
			  .doc = "Write files only when stall=200ms, cpu=150% or rss=2G is met, or at "
				 "SIGUSR1. Repeatable",
			  .group = GROUP_CAPTURE },
			{ .name = "last",
			  .key = KEY_LAST,
			  .arg = "TIME",
			  .doc = "Keep only the latest TIME (with --trigger, the default is 30s or twice its "
				 "stall)" },
			{ 0 },
		},
	.parser = parse,
};
