#include "base/arena.h"
#include "base/clock.h"
#include "formats/format.h"
#include "formats/pprof.h"
#include "profile.pb-c.h"
#include "profile/time_axis.h"

#define ZLIB_CONST
#include <zlib.h>

struct encoder {
	const struct profile *profile;
	struct arena arena;
	Pprof__Profile message;
	struct table texts;     /* only those in use, so that a filtered profile tells nothing of the rest */
	struct table locations; /* a real frame and those inlined into it */
	struct table functions, mappings;
	uint32_t *location_of_frame; /* for a frame with nothing inlined into it */
};

static void encoder_deinit(struct encoder *encoder)
{
	arena_deinit(&encoder->arena);
	table_deinit(&encoder->texts);
	table_deinit(&encoder->locations);
	table_deinit(&encoder->functions);
	table_deinit(&encoder->mappings);
}

static int64_t add_text(struct encoder *encoder, const char *text)
{
	return table_intern(&encoder->texts, text, strlen(text));
}

static int64_t text_index(struct encoder *encoder, uint32_t text)
{
	return add_text(encoder, profile_text(encoder->profile, text));
}

static uint64_t id_in(struct table *table, uint32_t id)
{
	return table_intern(table, &id, sizeof id) + 1;
}

/* protobuf-c wants an array of pointers to initialised messages. */
static void *messages(struct encoder *encoder, const ProtobufCMessageDescriptor *type, size_t count)
{
	void **pointers = arena_allocate(&encoder->arena, count, sizeof *pointers);
	for (size_t i = 0; i < count; i++)
		protobuf_c_message_init(
			type, pointers[i] = arena_allocate(&encoder->arena, 1, type->sizeof_message));
	return pointers;
}

static uint64_t location_id(struct encoder *encoder, const uint32_t *frames, size_t count)
{
	uint32_t unknown = 0, *id = count == 1 ? &encoder->location_of_frame[frames[0]] : &unknown;
	if (!*id)
		*id = table_intern(&encoder->locations, frames, count * sizeof *frames) + 1;
	return *id;
}

static void encode_sample(struct encoder *encoder, uint32_t id, Pprof__Sample *out)
{
	const struct profile *profile = encoder->profile;
	const struct sample *sample = profile_sample(profile, id);
	struct id_list stack = profile_stack(profile, sample->stack);
	out->location_id = arena_allocate(&encoder->arena, stack.count, sizeof *out->location_id);
	for (size_t first = stack.count, end = stack.count; first--;) {
		if (first && profile_frame(profile, stack.items[first])->inlined)
			continue;
		out->location_id[out->n_location_id++] =
			location_id(encoder, stack.items + first, end - first);
		end = first;
	}
	out->n_value = (size_t)profile->column_count;
	out->value = (int64_t *)profile_values(profile, id);
	const struct label *labels = profile_labels(profile, sample->labels, &out->n_label);
	out->label = messages(encoder, &pprof__label__descriptor, out->n_label);
	for (size_t i = 0; i < out->n_label; i++) {
		out->label[i]->key = text_index(encoder, labels[i].key);
		out->label[i]->str = text_index(encoder, labels[i].text);
		out->label[i]->num = labels[i].number;
	}
}

static void encode_locations(struct encoder *encoder)
{
	Pprof__Profile *message = &encoder->message;
	message->n_location = table_count(&encoder->locations);
	message->location = messages(encoder, &pprof__location__descriptor, message->n_location);
	for (uint32_t id = 0; id < message->n_location; id++) {
		struct id_list frames = id_list_at(&encoder->locations, id);
		const struct frame *real = profile_frame(encoder->profile, frames.items[0]);
		Pprof__Location *out = message->location[id];
		out->id = id + 1;
		out->address = real->address;
		out->mapping_id = real->mapping == NO_MAPPING ? 0 : id_in(&encoder->mappings, real->mapping);
		out->n_line = frames.count;
		out->line = messages(encoder, &pprof__line__descriptor, frames.count);
		for (size_t i = 0; i < frames.count; i++) {
			const struct frame *frame =
				profile_frame(encoder->profile, frames.items[frames.count - 1 - i]);
			out->line[i]->function_id = id_in(&encoder->functions, frame->function);
			out->line[i]->line = frame->line;
		}
	}
}

static void encode_functions_and_mappings(struct encoder *encoder)
{
	Pprof__Profile *message = &encoder->message;
	message->n_function = table_count(&encoder->functions);
	message->function = messages(encoder, &pprof__function__descriptor, message->n_function);
	for (uint32_t id = 0; id < message->n_function; id++) {
		const struct function *function =
			profile_function(encoder->profile, id_list_at(&encoder->functions, id).items[0]);
		Pprof__Function *out = message->function[id];
		out->id = id + 1;
		out->name = text_index(encoder, function->name);
		out->filename = text_index(encoder, function->file);
		out->start_line = function->start_line;
	}
	message->n_mapping = table_count(&encoder->mappings);
	message->mapping = messages(encoder, &pprof__mapping__descriptor, message->n_mapping);
	for (uint32_t id = 0; id < message->n_mapping; id++) {
		const struct profile_mapping *mapping =
			profile_mapping(encoder->profile, id_list_at(&encoder->mappings, id).items[0]);
		Pprof__Mapping *out = message->mapping[id];
		out->id = id + 1;
		out->memory_start = mapping->start;
		out->memory_limit = mapping->end;
		out->file_offset = mapping->offset;
		out->filename = text_index(encoder, mapping->path);
		out->build_id = text_index(encoder, mapping->build_id);
		/* Otherwise pprof names the frames again, from whatever file has that path now. */
		out->has_functions = out->has_filenames = out->has_line_numbers = out->has_inline_frames =
			true;
	}
}

static void add_comment(struct encoder *encoder, const char *key, const char *value)
{
	scoped_free char *comment = text_format(COMMENT_PREFIX "%s=%s", key, value);
	encoder->message.comment[encoder->message.n_comment++] = add_text(encoder, comment);
}

static void encode_facts(struct encoder *encoder)
{
	const struct profile *profile = encoder->profile;
	Pprof__Profile *message = &encoder->message;
	message->n_sample_type = (size_t)profile->column_count;
	message->sample_type = messages(encoder, &pprof__value_type__descriptor, message->n_sample_type);
	for (int column = 0; column < profile->column_count; column++) {
		message->sample_type[column]->type = text_index(encoder, profile->columns[column].type);
		message->sample_type[column]->unit = text_index(encoder, profile->columns[column].unit);
	}
	message->default_sample_type = message->sample_type[profile->default_column]->type;
	message->period_type = message->sample_type[profile->default_column];
	if (profile->period_type.type) {
		message->period_type =
			*(Pprof__ValueType **)messages(encoder, &pprof__value_type__descriptor, 1);
		message->period_type->type = text_index(encoder, profile->period_type.type);
		message->period_type->unit = text_index(encoder, profile->period_type.unit);
	}
	message->period = profile->facts.rate_hz ? SECOND / profile->facts.rate_hz : 0;
	message->time_nanos = profile->facts.start_ns;
	message->duration_nanos = profile->facts.duration_ns;

	message->comment = arena_allocate(&encoder->arena, 3 + COUNT_OF(saved_facts) + profile->notes.count,
					  sizeof *message->comment);
	add_comment(encoder, "format", quantity_text(SAVED_FORMAT_VERSION, UNIT_COUNT).text);
	add_comment(encoder, "command", profile_text(profile, profile->command));
	if (profile->engine)
		add_comment(encoder, "engine", profile_text(profile, profile->engine));
	for (size_t i = 0; i < COUNT_OF(saved_facts); i++) {
		int64_t value = *(const int64_t *)((const char *)&profile->facts + saved_facts[i].offset);
		if (value)
			add_comment(encoder, saved_facts[i].key, quantity_text(value, UNIT_COUNT).text);
	}
	vec_each (note, &profile->notes)
		add_comment(encoder, "note", profile_text(profile, *note));
}

/* `indexes` has each sample's place in the file, or NO_ID. */
static void encode_axis(struct encoder *encoder, const uint32_t *indexes)
{
	const struct time_axis *axis = &encoder->profile->axis;
	if (!axis->spans.count)
		return;
	Pprof__TimeAxis *out = *(Pprof__TimeAxis **)messages(encoder, &pprof__time_axis__descriptor, 1);
	uint32_t **lists[] = { &out->wall_us, &out->cpu_us, &out->sample, &out->flags };
	for (size_t i = 0; i < COUNT_OF(lists); i++)
		*lists[i] = arena_allocate(&encoder->arena, axis->spans.count, sizeof **lists[i]);
	out->gap_us = arena_allocate(&encoder->arena, axis->spans.count, sizeof *out->gap_us);
	out->resolution_us = axis->resolution_us;
	int64_t end_us = 0;
	size_t count = 0;
	vec_each (span, &axis->spans) {
		if (indexes[span->sample] == NO_ID)
			continue;
		out->gap_us[count] = span->start_us - end_us;
		out->wall_us[count] = span->wall_us;
		out->cpu_us[count] = span->cpu_us;
		out->sample[count] = indexes[span->sample];
		out->flags[count++] = span->flags;
		end_us = span_end_us(span);
	}
	out->n_gap_us = out->n_wall_us = out->n_cpu_us = out->n_sample = out->n_flags = count;
	encoder->message.time_axis = out;
}

void pprof_encode(const struct profile *profile, const bool *kept, byte_vec *bytes)
{
	scoped(encoder_deinit) struct encoder encoder = { .profile = profile,
							  .message = PPROF__PROFILE__INIT };
	Pprof__Profile *message = &encoder.message;
	encoder.location_of_frame =
		arena_allocate(&encoder.arena, table_count(&profile->frames), sizeof(uint32_t));
	add_text(&encoder, "");
	/* pprof takes the first mapping for the program. */
	if (profile->program != NO_MAPPING)
		id_in(&encoder.mappings, profile->program);
	encode_facts(&encoder);
	message->sample = messages(&encoder, &pprof__sample__descriptor, profile_sample_count(profile));
	uint32_t *indexes = arena_allocate(&encoder.arena, profile_sample_count(profile), sizeof *indexes);
	for (uint32_t id = 0; id < profile_sample_count(profile); id++) {
		indexes[id] = !kept || kept[id] ? (uint32_t)message->n_sample : NO_ID;
		if (indexes[id] != NO_ID)
			encode_sample(&encoder, id, message->sample[message->n_sample++]);
	}
	encode_axis(&encoder, indexes);
	encode_locations(&encoder);
	encode_functions_and_mappings(&encoder);
	message->n_string_table = table_count(&encoder.texts);
	message->string_table =
		arena_allocate(&encoder.arena, message->n_string_table, sizeof *message->string_table);
	for (uint32_t id = 0; id < message->n_string_table; id++)
		message->string_table[id] = (ProtobufCBinaryData){ table_key_size(&encoder.texts, id),
								   (uint8_t *)table_key(&encoder.texts, id) };
	vec_reserve(bytes, pprof__profile__get_packed_size(message));
	bytes->count = pprof__profile__pack(message, bytes->items);
}

static void encode_report(const struct report *report, byte_vec *bytes)
{
	if (report->to_save) {
		pprof_encode(report->to_save, NULL, bytes);
	} else if (report->view->hidden) {
		scoped_profile shown;
		view_to_profile(report->view, &shown);
		pprof_encode(&shown, NULL, bytes);
	} else {
		pprof_encode(report->view->profile, report->view->kept, bytes);
	}
}

bool write_pprof(const struct report *report, FILE *out, struct error *err)
{
	enum { GZIP_WINDOW = 15 + 16, MEMORY_LEVEL = 8, LEVEL = 4 };
	scoped_vec byte_vec bytes = { 0 };
	encode_report(report, &bytes);
	if (bytes.count > PPROF_LIMIT_BYTES)
		return fail(err, "the profile passes the limit of %d MiB; filter it, or capture with --every",
			    PPROF_LIMIT_BYTES >> 20);
	z_stream stream = { .next_in = bytes.items, .avail_in = (uInt)bytes.count };
	int status = deflateInit2(&stream, LEVEL, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
	while (status == Z_OK) {
		uint8_t chunk[1 << 16];
		stream.next_out = chunk;
		stream.avail_out = sizeof chunk;
		status = deflate(&stream, Z_FINISH);
		fwrite(chunk, 1, sizeof chunk - stream.avail_out, out);
	}
	deflateEnd(&stream);
	return status == Z_STREAM_END || fail(err, "cannot compress the profile: %s%s", zError(status),
					      status == Z_MEM_ERROR ? "; raise ulimit -v" : "");
}
