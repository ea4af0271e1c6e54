/*
 * The one model: samples, each a stack and a set of labels with a value for every column.
 * Everything is interned, and referred to by id. All text in a profile is clean (see text_clean).
 */
#pragma once

#include "base/quantity.h"
#include "base/table.h"

enum { COLUMN_LIMIT = 16, NO_COLUMN = -1, NO_TEXT = 0, NO_MAPPING = 0 };

/* Frames that stand for no code. */
#define FRAME_TRUNCATED "[truncated]"
#define FRAME_OMITTED "[frames omitted]"
#define FRAME_UNSAMPLED "[unsampled]"
#define FRAME_HIDDEN "[hidden]"

#define LABEL_PID "pid"
#define LABEL_TID "tid"
#define LABEL_PROCESS "process"
#define LABEL_THREAD "thread"
#define LABEL_STATE "state"
#define LABEL_WAIT "wait"
#define LABEL_WAITS_FOR "waits_for"
#define LABEL_GIL "gil"
#define LABEL_COMPONENT "component"
#define LABEL_ALLOCATOR "allocator"
#define LABEL_TYPE "type" /* of an allocation */
#define LABEL_MAPPED_PATH "mapped_path"
#define LABEL_PERMISSIONS "permissions"
#define LABEL_BASE "pprof::base"

/* The paths of the mappings that Python's frames, Cython's and the kernel's are in. */
#define MAPPING_PYTHON "[python]"
#define MAPPING_CYTHON "[cython]"
#define MAPPING_KERNEL "[kernel]"
/* And those of frames that are a type, a part of the address space, or a part of an allocator's memory. */
#define MAPPING_TYPES "[types]"
#define MAPPING_MEMORY "[memory]"
#define MAPPING_ALLOCATORS "[allocators]"

/* A note that begins so follows the tables. */
#define CONCLUSION_PREFIX "In short: "

#define GIL_TEXT_HELD "holds the GIL"
#define GIL_TEXT_WANTED "waits for the GIL"

#define STATE_TEXT_RUNNING "running"
#define STATE_TEXT_QUEUED "waiting for CPU"
#define STATE_TEXT_SLEEPING "sleeping"
#define STATE_TEXT_UNINTERRUPTIBLE "uninterruptible"
#define STATE_TEXT_STOPPED "stopped"

struct profile_mapping {
	uint64_t start, end, offset;
	uint32_t path, build_id;
};

struct function {
	uint32_t name, file, start_line;
};

struct frame {
	uint64_t address;
	uint32_t mapping, function, line;
	uint32_t inlined; /* into the frame before it */
};

/* The frames of one address, which are several if calls were inlined, as part of a list of frame ids. */
struct frame_run {
	uint32_t first, count;
};

/* Its value is the text, or if there is none, the number. */
struct label {
	uint32_t key, text;
	int64_t number;
};

struct sample {
	uint32_t stack, labels;
};

struct column {
	uint32_t type, unit;
};

/* How the samples were taken. Zero is unknown. */
struct capture_facts {
	int64_t start_ns, duration_ns, rate_hz;
	int64_t ticks, missed_ticks;
	int64_t quiet_ticks;      /* at which no thread was read, since all were held or steady */
	int64_t longest_round_ns; /* that it took to read every thread once, where a tick was too short */
	int64_t pauses, pause_total_ns, pause_worst_ns;
	int64_t cpu_samples, lost_records;
	int64_t task_rounds, task_readings, torn_tasks; /* of --tasks */
	/* From the kernel's accounting, over `accounted_ns` of the duration. */
	int64_t accounted_ns, user_ns, system_ns, minor_faults, major_faults;
};

enum span_flags {
	SPAN_IS_WAIT = 1,
	SPAN_HIDES_WAIT = 2, /* the thread also waited, too briefly for a tick to see where */
	SPAN_IS_BLENDED = 4, /* it stands for several, among which was another wait */
	SPAN_IS_SPARSE = 8,  /* some of its ticks had no time to read the thread */
	SPAN_FLAGS = 15,
};

/* When a thread was as one sample has it. A CPU sample that fell between ticks has no wall time. */
struct time_span {
	int64_t start_us; /* since 1970 */
	uint32_t wall_us, cpu_us;
	uint32_t sample, flags;
};

/* The samples hold the exact totals. This only tells when those came about; see time_axis.h. */
struct time_axis {
	VEC(struct time_span) spans;
	int64_t resolution_us; /* 0 while every span is as it was sampled */
	size_t limit;          /* of spans; 0 for TIME_SPAN_LIMIT */
};

struct profile {
	struct table texts, mappings, functions, frames;
	struct table stacks; /* arrays of frame ids, outermost first */
	struct table label_sets;
	struct table samples; /* struct sample -> an int64_t for each column */
	struct column columns[COLUMN_LIMIT];
	int column_count, default_column;
	struct column period_type; /* for pprof; zero for the default column's */
	uint32_t command;
	uint32_t engine;  /* which took the CPU samples, and why */
	uint32_t program; /* the main executable's mapping */
	id_vec notes;     /* what a reader must know to judge the figures */
	struct capture_facts facts;
	struct time_axis axis;
};

struct id_list {
	const uint32_t *items;
	size_t count;
};

void profile_init(struct profile *profile);
void profile_deinit(struct profile *profile);
#define scoped_profile scoped(profile_deinit) struct profile

/* Add every column before the first sample. */
int profile_add_column(struct profile *profile, const char *type, const char *unit);
int profile_find_column(const struct profile *profile, const char *type);
enum unit profile_unit(const struct profile *profile, int column);

uint32_t profile_add_bytes(struct profile *profile, const char *bytes, size_t size);
uint32_t profile_add_text(struct profile *profile, const char *text);
void profile_add_note(struct profile *profile, const char *format, ...) printf_like(2);
uint32_t profile_add_mapping(struct profile *profile, struct profile_mapping mapping);
uint32_t profile_add_function(struct profile *profile, struct function function);
uint32_t profile_add_frame(struct profile *profile, struct frame frame);

/* These add what has that id in `from`. Without `keeps_addresses`, a frame is the same in every process. */
uint32_t profile_copy_text(struct profile *to, const struct profile *from, uint32_t id);
uint32_t profile_copy_frame(struct profile *to, const struct profile *from, uint32_t id,
			    bool keeps_addresses);

/* A frame that is only a name. */
uint32_t profile_add_marker(struct profile *profile, const char *name);

/* A frame for something that is not code, in a mapping that says what. `distinct` keeps equal names apart. */
uint32_t profile_add_item(struct profile *profile, const char *mapping, const char *name, uint32_t distinct);

uint32_t profile_add_stack(struct profile *profile, const uint32_t *frames, size_t count);

/* Some sample has more than one frame. */
bool profile_has_callers(const struct profile *profile);

/* Sorts the labels. */
uint32_t profile_add_labels(struct profile *profile, struct label *labels, size_t count);
struct label profile_text_label(struct profile *profile, const char *key, const char *text);
struct label profile_number_label(struct profile *profile, const char *key, int64_t number);

/* Adds to the values of the sample with this stack and these labels, and returns its id. */
uint32_t profile_add_sample(struct profile *profile, struct sample sample, const int64_t *values);

/* "" and 0 where the set has no such label. */
const char *profile_label_text(const struct profile *profile, uint32_t labels, const char *key);
int64_t profile_label_number(const struct profile *profile, uint32_t labels, const char *key);

void capture_facts_add(struct capture_facts *to, const struct capture_facts *more);

static inline const char *profile_text(const struct profile *profile, uint32_t id)
{
	return table_key(&profile->texts, id);
}

static inline const struct profile_mapping *profile_mapping(const struct profile *profile, uint32_t id)
{
	return table_key(&profile->mappings, id);
}

static inline const struct function *profile_function(const struct profile *profile, uint32_t id)
{
	return table_key(&profile->functions, id);
}

static inline const struct frame *profile_frame(const struct profile *profile, uint32_t id)
{
	return table_key(&profile->frames, id);
}

static inline const char *profile_frame_name(const struct profile *profile, uint32_t frame)
{
	return profile_text(profile,
			    profile_function(profile, profile_frame(profile, frame)->function)->name);
}

static inline bool frame_is_marker(const struct profile *profile, uint32_t frame)
{
	return profile_frame(profile, frame)->mapping == NO_MAPPING &&
	       *profile_frame_name(profile, frame) == '[';
}

static inline struct id_list id_list_at(const struct table *table, uint32_t id)
{
	return (struct id_list){ table_key(table, id), table_key_size(table, id) / sizeof(uint32_t) };
}

static inline struct id_list profile_stack(const struct profile *profile, uint32_t id)
{
	return id_list_at(&profile->stacks, id);
}

static inline const struct label *profile_labels(const struct profile *profile, uint32_t id, size_t *count)
{
	*count = table_key_size(&profile->label_sets, id) / sizeof(struct label);
	return table_key(&profile->label_sets, id);
}

static inline uint32_t profile_sample_count(const struct profile *profile)
{
	return table_count(&profile->samples);
}

static inline const struct sample *profile_sample(const struct profile *profile, uint32_t id)
{
	return table_key(&profile->samples, id);
}

static inline const int64_t *profile_values(const struct profile *profile, uint32_t id)
{
	return table_value(&profile->samples, id);
}

static inline void values_add(int64_t *to, const int64_t *more, int count)
{
	for (int i = 0; i < count; i++)
		to[i] += more[i];
}

static inline void capture_facts_add_pause(struct capture_facts *facts, int64_t pause_ns)
{
	facts->pauses++;
	facts->pause_total_ns += pause_ns;
	facts->pause_worst_ns = MAX(facts->pause_worst_ns, pause_ns);
}

static inline bool profile_lists_types(const struct profile *profile)
{
	return table_find(&profile->texts, MAPPING_TYPES, strlen(MAPPING_TYPES)) != NO_ID;
}
