#include "profile/pool.h"

#include "base/text.h"

static uint32_t copy_text(struct profile *to, const struct profile *from, uint32_t text)
{
	return profile_add_text(to, profile_text(from, text));
}

static uint32_t copy_frame(struct profile *to, const struct profile *from, uint32_t id)
{
	const struct frame *frame = profile_frame(from, id);
	const struct function *function = profile_function(from, frame->function);
	const struct profile_mapping *mapping = profile_mapping(from, frame->mapping);
	struct frame copy = { .line = frame->line, .inlined = frame->inlined };
	copy.function = profile_add_function(to, (struct function){ copy_text(to, from, function->name),
								    copy_text(to, from, function->file),
								    function->start_line });
	if (frame->mapping != NO_MAPPING)
		copy.mapping = profile_add_mapping(
			to, (struct profile_mapping){ .path = copy_text(to, from, mapping->path),
						      .build_id = copy_text(to, from, mapping->build_id) });
	return profile_add_frame(to, copy);
}

static uint32_t copy_labels(struct profile *to, const struct profile *from, uint32_t id)
{
	size_t count, kept = 0;
	const struct label *labels = profile_labels(from, id, &count);
	scoped_free struct label *copies = allocate(count, sizeof *copies);
	for (size_t i = 0; i < count; i++) {
		const char *key = profile_text(from, labels[i].key);
		if (!text_equal(key, LABEL_PID) && !text_equal(key, LABEL_TID))
			copies[kept++] =
				(struct label){ profile_add_text(to, key),
						copy_text(to, from, labels[i].text), labels[i].number };
	}
	return profile_add_labels(to, copies, kept);
}

void profile_pool(struct profile *to, const struct profile *from)
{
	for (uint32_t id = 0; id < profile_sample_count(from); id++) {
		const struct sample *sample = profile_sample(from, id);
		struct id_list stack = profile_stack(from, sample->stack);
		scoped_vec id_vec frames = { 0 };
		for (size_t i = 0; i < stack.count; i++)
			vec_push(&frames, copy_frame(to, from, stack.items[i]));
		profile_add_sample(to,
				   (struct sample){ profile_add_stack(to, frames.items, frames.count),
						    copy_labels(to, from, sample->labels) },
				   profile_values(from, id));
	}
}
