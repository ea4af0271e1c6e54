/* One raw stack from a native one and a Python one: each Python frame after the one that runs it. */
#pragma once

#include "runtimes/python/stacks.h"
#include "unwind/unwinder.h"

size_t count_eval_frames(const struct native_stack *native, const struct build *build);

/* `build` may be NULL if there are no Python frames. */
void interleave(const struct native_stack *native, const struct python_stack *python,
		const struct build *build, struct code_store *store, word_vec *raw);

/* Adds Python frames that have no native ones, as a suspended task's are. They are given innermost first. */
void append_python_frames(struct code_store *store, const struct python_frame *frames, size_t count,
			  word_vec *raw);
