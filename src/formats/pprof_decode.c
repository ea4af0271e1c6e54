/* From profile.proto to a profile. The bytes may come from anywhere: every index and sum is checked. */
#include "base/arena.h"
#include "base/clock.h"
#include "base/text.h"
#include "formats/pprof.h"
#include "profile.pb-c.h"
#include "profile/merge.h"
#include "profile/time_axis.h"

#include <inttypes.h>

/* A few bytes can stand for a large message, or for a stack of many inlined frames. */
#define UNPACKED_LIMIT_BYTES (UINT64_C(3) << 30)
enum { FRAME_LIMIT = 256 << 20, EXPANSION_LIMIT = 256 };

#define DAMAGED "; the file is damaged, so save or copy it again"

struct decoder {
	struct profile *profile;
	const Pprof__Profile *message;
	struct error *err;
	bool failed;
	id_vec texts, frames, samples;
	struct table mappings, functions, locations; /* the file's ids -> the profile's */
	VEC(struct frame_run) runs;                  /* by the order of locations */
	size_t frames_left;
	int64_t factors[COLUMN_LIMIT]; /* from the file's units to the profile's */
};

static void decoder_deinit(struct decoder *decoder)
{
	vec_deinit(&decoder->texts);
	vec_deinit(&decoder->frames);
	vec_deinit(&decoder->samples);
	vec_deinit(&decoder->runs);
	table_deinit(&decoder->mappings);
	table_deinit(&decoder->functions);
	table_deinit(&decoder->locations);
}

static uint32_t reject(struct decoder *decoder, const char *kind, uint64_t id, const char *fault)
{
	if (!decoder->failed)
		error_set(decoder->err, "%s %" PRIu64 " %s" DAMAGED, kind, id, fault);
	decoder->failed = true;
	return 0;
}

static uint32_t text_at(struct decoder *decoder, int64_t index)
{
	return (uint64_t)index < decoder->texts.count
		       ? decoder->texts.items[index]
		       : reject(decoder, "string", (uint64_t)index, "is referred to but missing");
}

static void define(struct decoder *decoder, struct table *table, const char *kind, uint64_t id, uint32_t ours)
{
	bool added;
	*(uint32_t *)table_put(table, &id, sizeof id, &added) = ours;
	if (!added || !id)
		reject(decoder, kind, id, id ? "is defined twice" : "has a reserved id");
}

static uint32_t look_up(struct decoder *decoder, const struct table *table, const char *kind, uint64_t id)
{
	uint32_t found = table_find(table, &id, sizeof id);
	return found != NO_ID ? *(uint32_t *)table_value(table, found)
			      : reject(decoder, kind, id, "is referred to but missing");
}

static uint32_t line_number(int64_t line)
{
	return line < 0 || line > INT32_MAX ? 0 : (uint32_t)line;
}

static void decode_mappings_and_functions(struct decoder *decoder)
{
	const Pprof__Profile *message = decoder->message;
	for (size_t i = 0; i < message->n_mapping; i++) {
		const Pprof__Mapping *in = message->mapping[i];
		struct profile_mapping mapping = { in->memory_start, in->memory_limit, in->file_offset,
						   text_at(decoder, in->filename),
						   text_at(decoder, in->build_id) };
		uint32_t id = profile_add_mapping(decoder->profile, mapping);
		define(decoder, &decoder->mappings, "mapping", in->id, id);
		if (!i)
			decoder->profile->program = id;
	}
	for (size_t i = 0; i < message->n_function; i++) {
		const Pprof__Function *in = message->function[i];
		struct function function = { text_at(decoder, in->name ? in->name : in->system_name),
					     text_at(decoder, in->filename), line_number(in->start_line) };
		if (function.name == NO_TEXT)
			function.name = profile_add_text(decoder->profile, "[unnamed]");
		define(decoder, &decoder->functions, "function", in->id,
		       profile_add_function(decoder->profile, function));
	}
}

static uint32_t nameless_function(struct profile *profile, const struct frame *frame)
{
	const struct profile_mapping *mapping = profile_mapping(profile, frame->mapping);
	const char *module = path_base(profile_text(profile, mapping->path));
	scoped_free char *name = *module ? text_format("%s+0x%" PRIx64, module,
						       frame->address - mapping->start + mapping->offset)
					 : text_format("0x%" PRIx64, frame->address);
	return profile_add_function(profile, (struct function){ .name = profile_add_text(profile, name) });
}

static void decode_location(struct decoder *decoder, const Pprof__Location *in)
{
	struct frame frame = { .address = in->address };
	frame.mapping =
		in->mapping_id ? look_up(decoder, &decoder->mappings, "mapping", in->mapping_id) : NO_MAPPING;
	struct frame_run run = { (uint32_t)decoder->frames.count, (uint32_t)MAX(in->n_line, 1) };
	for (size_t i = run.count; i--; frame.inlined = true) {
		bool named = in->n_line && in->line[i]->function_id;
		frame.function =
			named ? look_up(decoder, &decoder->functions, "function", in->line[i]->function_id)
			      : nameless_function(decoder->profile, &frame);
		frame.line = in->n_line ? line_number(in->line[i]->line) : 0;
		vec_push(&decoder->frames, profile_add_frame(decoder->profile, frame));
	}
	define(decoder, &decoder->locations, "location", in->id, (uint32_t)decoder->runs.count);
	vec_push(&decoder->runs, run);
}

static void decode_stack(struct decoder *decoder, const Pprof__Sample *in, id_vec *stack)
{
	const Pprof__Profile *message = decoder->message;
	stack->count = 0;
	for (size_t i = in->n_location_id; i-- && !decoder->failed;) {
		/* Most writers number their locations in order, which saves the look-up. */
		uint64_t id = in->location_id[i];
		bool in_order = id - 1 < message->n_location && message->location[id - 1]->id == id;
		uint32_t index =
			in_order ? (uint32_t)id - 1 : look_up(decoder, &decoder->locations, "location", id);
		if (decoder->failed)
			return;
		struct frame_run run = decoder->runs.items[index];
		if (run.count > decoder->frames_left) {
			decoder->failed = !fail(decoder->err,
						"its stacks expand past the limit of %d frames, or %d for "
						"each byte of the file; split it, or filter it with pprof",
						FRAME_LIMIT, EXPANSION_LIMIT);
			return;
		}
		decoder->frames_left -= run.count;
		for (uint32_t at = run.first; at < run.first + run.count; at++)
			vec_push(stack, decoder->frames.items[at]);
	}
}

static void decode_samples(struct decoder *decoder)
{
	struct profile *profile = decoder->profile;
	scoped_vec id_vec stack = { 0 };
	scoped_vec VEC(struct label) labels = { 0 };
	int64_t sums[COLUMN_LIMIT] = { 0 };
	for (size_t i = 0; i < decoder->message->n_sample; i++) {
		const Pprof__Sample *in = decoder->message->sample[i];
		if (in->n_value != (size_t)profile->column_count)
			reject(decoder, "sample", i + 1, "has the wrong number of values");
		int64_t values[COLUMN_LIMIT] = { 0 };
		for (size_t column = 0; column < in->n_value && !decoder->failed; column++) {
			if (in->value[column] == INT64_MIN ||
			    llabs(in->value[column]) >
				    (VALUE_SUM_LIMIT - sums[column]) / decoder->factors[column])
				reject(decoder, "sample", i + 1, "has a value too large to add up");
			else
				values[column] = in->value[column] * decoder->factors[column];
			sums[column] += llabs(values[column]);
		}
		labels.count = 0;
		for (size_t at = 0; at < in->n_label; at++)
			vec_push(&labels,
				 (struct label){ text_at(decoder, in->label[at]->key),
						 text_at(decoder, in->label[at]->str), in->label[at]->num });
		decode_stack(decoder, in, &stack);
		if (decoder->failed)
			return;
		struct sample sample = { profile_add_stack(profile, stack.items, stack.count),
					 profile_add_labels(profile, labels.items, labels.count) };
		vec_push(&decoder->samples, profile_add_sample(profile, sample, values));
	}
}

static void decode_axis(struct decoder *decoder, const Pprof__TimeAxis *in)
{
	const int64_t latest_us = VALUE_SUM_LIMIT / NS_IN_US;
	size_t count = in->n_gap_us;
	if (in->n_wall_us != count || in->n_cpu_us != count || in->n_sample != count ||
	    in->n_flags != count || count > TIME_SPAN_LIMIT || in->resolution_us < 0 ||
	    in->resolution_us > 2 * (int64_t)SPAN_LIMIT_US)
		reject(decoder, "the time axis of", count, "spans has lists of other lengths");
	decoder->profile->axis.resolution_us = in->resolution_us;
	int64_t end_us = 0;
	for (size_t i = 0; i < count && !decoder->failed; i++) {
		if (in->gap_us[i] < -end_us || in->gap_us[i] > latest_us - end_us ||
		    in->sample[i] >= decoder->samples.count || in->wall_us[i] > SPAN_LIMIT_US ||
		    in->cpu_us[i] > SPAN_LIMIT_US) {
			reject(decoder, "span", i + 1, "has an impossible time or sample");
			return;
		}
		struct time_span span = { end_us + in->gap_us[i], in->wall_us[i], in->cpu_us[i],
					  decoder->samples.items[in->sample[i]], in->flags[i] & SPAN_FLAGS };
		time_axis_add(decoder->profile, span);
		end_us = span_end_us(&span);
	}
}

/* Each spelling may also be in the plural. Returns the unit that pidprof keeps. */
static const char *own_unit(const char *unit, int64_t *factor)
{
	static const struct {
		const char *names[5], *own;
		int64_t factor;
	} units[] = {
		{ { "nanosecond", "ns", "nsec" }, "nanoseconds", 1 },
		{ { "microsecond", "us", "usec", "\xce\xbcs", "\xc2\xb5s" }, "nanoseconds", NS_IN_US },
		{ { "millisecond", "ms", "msec" }, "nanoseconds", MILLISECOND },
		{ { "second", "s", "sec" }, "nanoseconds", SECOND },
		{ { "minute", "min" }, "nanoseconds", 60 * SECOND },
		{ { "hour", "hr" }, "nanoseconds", 3600 * SECOND },
		{ { "byte", "b" }, "bytes", 1 },
		{ { "kilobyte", "kb", "kbyte", "kib" }, "bytes", 1 << 10 },
		{ { "megabyte", "mb", "mbyte", "mib" }, "bytes", 1 << 20 },
		{ { "gigabyte", "gb", "gbyte", "gib" }, "bytes", 1 << 30 },
	};
	for (size_t i = 0; i < COUNT_OF(units); i++) {
		for (size_t at = 0; at < COUNT_OF(units[i].names) && units[i].names[at]; at++) {
			size_t length = strlen(units[i].names[at]);
			if (strncasecmp(unit, units[i].names[at], length) == 0 &&
			    (!unit[length] || (length > 2 && strcasecmp(unit + length, "s") == 0))) {
				*factor = units[i].factor;
				return units[i].own;
			}
		}
	}
	*factor = 1;
	return unit;
}

static void decode_columns(struct decoder *decoder)
{
	const Pprof__Profile *message = decoder->message;
	struct profile *profile = decoder->profile;
	for (size_t i = 0; i < message->n_sample_type; i++) {
		const char *type = profile_text(profile, text_at(decoder, message->sample_type[i]->type));
		if (profile_find_column(profile, type) != NO_COLUMN)
			reject(decoder, "value type", i + 1, "is defined twice");
		const char *unit = profile_text(profile, text_at(decoder, message->sample_type[i]->unit));
		int column = profile_add_column(profile, type, own_unit(unit, &decoder->factors[i]));
		if (profile_unit(profile, column) == UNIT_COUNT && *unit && !text_equal(unit, "count"))
			profile_add_note(profile, "the figures for %s are in '%s'", type, unit);
	}
	int named = profile_find_column(
		profile, profile_text(profile, text_at(decoder, message->default_sample_type)));
	profile->default_column = named == NO_COLUMN ? profile->column_count - 1 : named;
}

static int64_t sane_fact(int64_t value)
{
	return value < 0 || value > VALUE_SUM_LIMIT ? 0 : value;
}

static void decode_comment(struct decoder *decoder, const char *comment)
{
	struct profile *profile = decoder->profile;
	const char *value = strchr(comment, '=');
	if (!text_starts(comment, COMMENT_PREFIX) || !value) {
		profile_add_note(profile, "%s", comment);
		return;
	}
	value++;
	const char *key = comment + strlen(COMMENT_PREFIX);
	if (text_starts(key, "format=") && strtol(value, NULL, 10) > SAVED_FORMAT_VERSION)
		decoder->failed =
			!fail(decoder->err,
			      "it has format version %s, and this pidprof reads up to %d; use a newer one",
			      value, SAVED_FORMAT_VERSION);
	else if (text_starts(key, "command="))
		profile->command = profile_add_text(profile, value);
	else if (text_starts(key, "engine="))
		profile->engine = profile_add_text(profile, value);
	else if (text_starts(key, "note="))
		profile_add_note(profile, "%s", value);
	for (size_t i = 0; i < COUNT_OF(saved_facts); i++)
		if (text_starts(key, saved_facts[i].key) && key + strlen(saved_facts[i].key) + 1 == value)
			*(int64_t *)((char *)&profile->facts + saved_facts[i].offset) =
				sane_fact(strtoll(value, NULL, 10));
}

static bool decode(struct decoder *decoder)
{
	const Pprof__Profile *message = decoder->message;
	struct profile *profile = decoder->profile;
	if (message->n_sample_type > COLUMN_LIMIT)
		return fail(decoder->err, "it has %zu value types, past the limit of %d; read it with pprof",
			    message->n_sample_type, COLUMN_LIMIT);
	for (size_t i = 0; i < message->n_string_table; i++)
		vec_push(&decoder->texts,
			 profile_add_bytes(profile, (const char *)message->string_table[i].data,
					   MIN(message->string_table[i].len, TEXT_LIMIT_BYTES)));
	profile->facts.start_ns = sane_fact(message->time_nanos);
	profile->facts.duration_ns = sane_fact(message->duration_nanos);
	for (size_t i = 0; i < message->n_comment; i++)
		decode_comment(decoder, profile_text(profile, text_at(decoder, message->comment[i])));
	decode_columns(decoder);
	decode_mappings_and_functions(decoder);
	for (size_t i = 0; i < message->n_location && !decoder->failed; i++)
		decode_location(decoder, message->location[i]);
	decode_samples(decoder);
	if (message->time_axis && !decoder->failed)
		decode_axis(decoder, message->time_axis);
	return !decoder->failed;
}

struct budget {
	struct arena arena;
	bool exhausted;
};

static void *allocate_within(void *argument, size_t size)
{
	struct budget *budget = argument;
	budget->exhausted |= budget->arena.total + size > UNPACKED_LIMIT_BYTES;
	return budget->exhausted ? NULL : arena_allocate(&budget->arena, 1, size);
}

static void free_later(void *budget, void *block)
{
	(void)budget, (void)block;
}

bool pprof_decode(struct profile *profile, const uint8_t *bytes, size_t size, struct error *err)
{
	struct budget budget = { 0 };
	scoped(decoder_deinit) struct decoder decoder = {
		.profile = profile,
		.message = pprof__profile__unpack(
			&(ProtobufCAllocator){ allocate_within, free_later, &budget }, size, bytes),
		.err = err,
		.mappings = TABLE_OF(uint32_t),
		.functions = TABLE_OF(uint32_t),
		.locations = TABLE_OF(uint32_t),
		.frames_left = MIN(size * EXPANSION_LIMIT, FRAME_LIMIT),
	};
	const Pprof__Profile *message = decoder.message;
	bool decoded = false;
	if (budget.exhausted)
		error_set(err,
			  "it unpacks past the limit of %" PRIu64
			  " GiB of memory; split it, or filter it with pprof",
			  UNPACKED_LIMIT_BYTES >> 30);
	else if (!message || !message->n_sample_type || !message->n_string_table ||
		 message->string_table[0].len)
		error_set(err, "not a pprof profile, or one that is truncated or corrupt; give a .pb.gz file "
			       "such as pidprof saves");
	else
		decoded = decode(&decoder);
	arena_deinit(&budget.arena);
	return decoded;
}
