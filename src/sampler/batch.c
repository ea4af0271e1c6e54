#include "sampler/batch.h"

void batch_deinit(struct batch *batch)
{
	table_deinit(&batch->stacks);
	vec_deinit(&batch->retired);
	code_store_deinit(&batch->retired_code);
}

uint32_t batch_marker_stack(struct batch *batch, enum marker marker)
{
	code_address frame = raw_marker(marker);
	return table_intern(&batch->stacks, &frame, sizeof frame);
}

bool batch_stack_is_marker(const struct batch *batch, uint32_t stack)
{
	const code_address *frames = table_key(&batch->stacks, stack);
	return table_key_size(&batch->stacks, stack) == sizeof *frames && code_module(*frames) == RAW_MARKER;
}
