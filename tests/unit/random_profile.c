#include "random_profile.h"

#include "base/random.h"
#include "sampler/counting/counts.h"

static uint32_t random_frame(struct profile *profile, uint64_t *random, bool may_be_inlined, uint64_t address)
{
	uint32_t number = (uint32_t)random_below(random, 25);
	scoped_free char *name = text_format("function%u", number);
	struct function function = { .name = profile_add_text(profile, name), .start_line = number };
	function.file = profile_add_text(profile, "file.c");
	struct frame frame = { .address = address,
			       .line = (uint32_t)random_below(random, 3),
			       .inlined = may_be_inlined };
	frame.function = profile_add_function(profile, function);
	frame.mapping = profile_add_mapping(
		profile,
		(struct profile_mapping){ .end = 100, .path = profile_add_text(profile, "/bin/program") });
	return profile_add_frame(profile, frame);
}

void random_profile(struct profile *profile, uint64_t seed)
{
	time_profile_init(profile);
	profile->facts =
		(struct capture_facts){ .start_ns = 1, .duration_ns = 1000, .rate_hz = 100, .ticks = 5 };
	for (uint64_t left = 1 + random_below(&seed, 60); left--;) {
		uint32_t frames[12];
		size_t depth = 1 + random_below(&seed, COUNT_OF(frames));
		uint64_t address = 0;
		for (size_t i = 0; i < depth; i++) {
			bool inlined = i && !random_below(&seed, 4);
			address = inlined ? address : 1 + random_below(&seed, 50);
			frames[i] = random_frame(profile, &seed, inlined, address);
		}
		struct label label =
			profile_number_label(profile, LABEL_TID, 1 + (int64_t)random_below(&seed, 3));
		struct sample sample = { profile_add_stack(profile, frames, depth),
					 profile_add_labels(profile, &label, 1) };
		int64_t samples = 1 + (int64_t)random_below(&seed, 100);
		profile_add_sample(profile, sample,
				   (int64_t[]){ samples, samples * 3000, samples * 7000, 0 });
	}
}
