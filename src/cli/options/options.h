/* The groups of options that commands share, as argp children. Bad usage exits at once. */
#pragma once

#include "base/vec.h"
#include "census/job.h"
#include "formats/format.h"
#include "proc/selection.h"
#include "profile/slice.h"
#include "push/labels.h"
#include "sampler/engine/choice.h"

#include <argp.h>
#include <sys/types.h>

struct target_options {
	struct process_choice choice;
	char **command; /* after "--" */
	const char *core, *root;
	bool subprocesses, debuginfod;
};

struct timing_options {
	int64_t duration_ns; /* or NEVER */
	int64_t every_ns;    /* or 0 */
	int keep;            /* sets of files; 0 for all */
};

struct sampling_options {
	int rate_hz;
	enum engine engine;
	bool stop_all, kernel_frames, one_instant, tasks;
};

struct push_options {
	char *url; /* or NULL */
	struct push_labels labels;
};

struct output_options {
	VEC(const char *) names;
	const char *format, *directory, *base, *policy;
	bool order_given;
	struct view_options view;
	struct report_options report;
	struct push_options push;
};

struct maps_options {
	bool allocators;
};

struct heap_options {
	int64_t interval;
	bool fixed_interval, despite_seccomp, no_hooks;
};

/* Each is 0 unless it is given. */
struct flight_options {
	int64_t last_ns;
	int64_t stall_ns, resident_bytes;
	double cpu_percent;
};

struct dump_options {
	bool locals;
};

struct options {
	struct target_options target;
	struct timing_options timing;
	struct sampling_options sampling;
	struct output_options output;
	struct census_options objects;
	struct maps_options maps;
	struct heap_options heap;
	struct dump_options dump;
	struct flight_options flight;
	struct time_range range;               /* for report */
	VEC(const char *) inputs, debug_paths; /* for report */
};

void options_init(struct options *options);
void options_deinit(struct options *options);

/* Each takes the whole struct options as its input. */
extern const struct argp target_argp, timing_argp, sampling_argp, kernel_argp, output_argp, view_argp,
	core_argp, root_argp, flight_argp, frames_argp, push_argp;

enum { GROUP_TARGET = 1, GROUP_CAPTURE, GROUP_COMMAND, GROUP_OUTPUT, GROUP_VIEW, GROUP_GRAPH };

/* Keys of options with no short form start here in each group. */
enum { LONG_ONLY = 0x100 };
