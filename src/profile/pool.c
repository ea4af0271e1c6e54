#include "profile/pool.h"

#include "base/text.h"

static uint32_t copy_labels(struct profile *to, const struct profile *from, uint32_t id)
{
	size_t count, kept = 0;
	const struct label *labels = profile_labels(from, id, &count);
	scoped_free struct label *copies = allocate(count, sizeof *copies);
	for (size_t i = 0; i < count; i++) {
		const char *key = profile_text(from, labels[i].key);
		if (!text_equal(key, LABEL_PID) && !text_equal(key, LABEL_TID))
			copies[kept++] = (struct label){ profile_add_text(to, key),
							 profile_copy_text(to, from, labels[i].text),
							 labels[i].number };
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
			vec_push(&frames, profile_copy_frame(to, from, stack.items[i], false));
		profile_add_sample(to,
				   (struct sample){ profile_add_stack(to, frames.items, frames.count),
						    copy_labels(to, from, sample->labels) },
				   profile_values(from, id));
	}
}
