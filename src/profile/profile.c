#include "profile/profile.h"

#include "base/text.h"

void profile_init(struct profile *profile)
{
	*profile = (struct profile){ 0 };
	profile_add_text(profile, "");
	profile_add_mapping(profile, (struct profile_mapping){ 0 });
	profile_add_labels(profile, NULL, 0);
}

void profile_deinit(struct profile *profile)
{
	struct table *tables[] = { &profile->texts,  &profile->mappings, &profile->functions,
				   &profile->frames, &profile->stacks,   &profile->label_sets,
				   &profile->samples };
	for (size_t i = 0; i < COUNT_OF(tables); i++)
		table_deinit(tables[i]);
	vec_deinit(&profile->notes);
	vec_deinit(&profile->axis.spans);
}

int profile_add_column(struct profile *profile, const char *type, const char *unit)
{
	profile->columns[profile->column_count] =
		(struct column){ profile_add_text(profile, type), profile_add_text(profile, unit) };
	profile->samples.value_size += sizeof(int64_t);
	return profile->column_count++;
}

int profile_find_column(const struct profile *profile, const char *type)
{
	for (int column = 0; column < profile->column_count; column++)
		if (text_equal(profile_text(profile, profile->columns[column].type), type))
			return column;
	return NO_COLUMN;
}

enum unit profile_unit(const struct profile *profile, int column)
{
	const char *unit = profile_text(profile, profile->columns[column].unit);
	return text_equal(unit, "nanoseconds") ? UNIT_NANOSECONDS
	       : text_equal(unit, "bytes")     ? UNIT_BYTES
					       : UNIT_COUNT;
}

uint32_t profile_add_bytes(struct profile *profile, const char *bytes, size_t size)
{
	uint32_t id = table_find(&profile->texts, bytes, size);
	if (id != NO_ID)
		return id;
	scoped_free char *clean = text_clean(bytes, size);
	return table_intern(&profile->texts, clean, strlen(clean));
}

uint32_t profile_add_text(struct profile *profile, const char *text)
{
	return text ? profile_add_bytes(profile, text, strlen(text)) : NO_TEXT;
}

void profile_add_note(struct profile *profile, const char *format, ...)
{
	enum { NOTE_LIMIT = 64 };
	va_list arguments;
	va_start(arguments, format);
	scoped_free char *note = text_format_list(format, arguments);
	va_end(arguments);
	uint32_t id = profile_add_text(profile, note);
	vec_each (known, &profile->notes)
		if (*known == id)
			return;
	if (profile->notes.count < NOTE_LIMIT)
		vec_push(&profile->notes, id);
}

uint32_t profile_add_mapping(struct profile *profile, struct profile_mapping mapping)
{
	return table_intern(&profile->mappings, &mapping, sizeof mapping);
}

uint32_t profile_add_function(struct profile *profile, struct function function)
{
	return table_intern(&profile->functions, &function, sizeof function);
}

uint32_t profile_add_frame(struct profile *profile, struct frame frame)
{
	return table_intern(&profile->frames, &frame, sizeof frame);
}

uint32_t profile_copy_text(struct profile *to, const struct profile *from, uint32_t id)
{
	return profile_add_text(to, profile_text(from, id));
}

uint32_t profile_copy_frame(struct profile *to, const struct profile *from, uint32_t id, bool keeps_addresses)
{
	struct frame frame = *profile_frame(from, id);
	struct function function = *profile_function(from, frame.function);
	struct profile_mapping mapping = *profile_mapping(from, frame.mapping);
	if (!keeps_addresses)
		frame.address = mapping.start = mapping.end = mapping.offset = 0;
	function.name = profile_copy_text(to, from, function.name);
	function.file = profile_copy_text(to, from, function.file);
	mapping.path = profile_copy_text(to, from, mapping.path);
	mapping.build_id = profile_copy_text(to, from, mapping.build_id);
	frame.function = profile_add_function(to, function);
	frame.mapping = profile_add_mapping(to, mapping);
	return profile_add_frame(to, frame);
}

uint32_t profile_add_marker(struct profile *profile, const char *name)
{
	uint32_t function =
		profile_add_function(profile, (struct function){ .name = profile_add_text(profile, name) });
	return profile_add_frame(profile, (struct frame){ .function = function });
}

uint32_t profile_add_item(struct profile *profile, const char *mapping, const char *name, uint32_t distinct)
{
	struct function function = { profile_add_text(profile, name), NO_TEXT, distinct };
	struct frame frame = { .function = profile_add_function(profile, function) };
	frame.mapping = profile_add_mapping(
		profile, (struct profile_mapping){ .path = profile_add_text(profile, mapping) });
	return profile_add_frame(profile, frame);
}

uint32_t profile_add_stack(struct profile *profile, const uint32_t *frames, size_t count)
{
	return table_intern(&profile->stacks, frames, count * sizeof *frames);
}

static int compare_labels(const void *left, const void *right)
{
	return memcmp(left, right, sizeof(struct label));
}

uint32_t profile_add_labels(struct profile *profile, struct label *labels, size_t count)
{
	if (count)
		qsort(labels, count, sizeof *labels, compare_labels);
	return table_intern(&profile->label_sets, labels, count * sizeof *labels);
}

struct label profile_text_label(struct profile *profile, const char *key, const char *text)
{
	uint32_t key_id = profile_add_text(profile, key);
	return (struct label){ .key = key_id, .text = profile_add_text(profile, text) };
}

struct label profile_number_label(struct profile *profile, const char *key, int64_t number)
{
	return (struct label){ .key = profile_add_text(profile, key), .number = number };
}

uint32_t profile_add_sample(struct profile *profile, struct sample sample, const int64_t *values)
{
	uint32_t id = table_intern(&profile->samples, &sample, sizeof sample);
	values_add(table_value(&profile->samples, id), values, profile->column_count);
	return id;
}

static struct label find_label(const struct profile *profile, uint32_t set, const char *key)
{
	size_t count;
	const struct label *labels = profile_labels(profile, set, &count);
	for (size_t i = 0; i < count; i++)
		if (text_equal(profile_text(profile, labels[i].key), key))
			return labels[i];
	return (struct label){ 0 };
}

const char *profile_label_text(const struct profile *profile, uint32_t labels, const char *key)
{
	return profile_text(profile, find_label(profile, labels, key).text);
}

int64_t profile_label_number(const struct profile *profile, uint32_t labels, const char *key)
{
	return find_label(profile, labels, key).number;
}

static void add_saturating(int64_t *to, int64_t more)
{
	*to += MIN(more, INT64_MAX - *to);
}

void capture_facts_add(struct capture_facts *to, const struct capture_facts *more)
{
	bool first = !to->duration_ns && !to->start_ns;
	if (!to->start_ns || (more->start_ns && more->start_ns < to->start_ns))
		to->start_ns = more->start_ns;
	to->rate_hz = first || to->rate_hz == more->rate_hz ? more->rate_hz : 0;
	add_saturating(&to->duration_ns, more->duration_ns);
	add_saturating(&to->ticks, more->ticks);
	add_saturating(&to->missed_ticks, more->missed_ticks);
	add_saturating(&to->quiet_ticks, more->quiet_ticks);
	add_saturating(&to->pauses, more->pauses);
	add_saturating(&to->pause_total_ns, more->pause_total_ns);
	add_saturating(&to->cpu_samples, more->cpu_samples);
	add_saturating(&to->lost_records, more->lost_records);
	add_saturating(&to->task_rounds, more->task_rounds);
	add_saturating(&to->task_readings, more->task_readings);
	add_saturating(&to->torn_tasks, more->torn_tasks);
	add_saturating(&to->accounted_ns, more->accounted_ns);
	add_saturating(&to->user_ns, more->user_ns);
	add_saturating(&to->system_ns, more->system_ns);
	add_saturating(&to->minor_faults, more->minor_faults);
	add_saturating(&to->major_faults, more->major_faults);
	to->pause_worst_ns = MAX(to->pause_worst_ns, more->pause_worst_ns);
	to->longest_round_ns = MAX(to->longest_round_ns, more->longest_round_ns);
}

bool profile_has_callers(const struct profile *profile)
{
	for (uint32_t id = 0; id < profile_sample_count(profile); id++)
		if (profile_stack(profile, profile_sample(profile, id)->stack).count > 1)
			return true;
	return false;
}
