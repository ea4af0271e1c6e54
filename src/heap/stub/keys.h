/* The addresses of the live samples. A hook clears one when its block is released. */
#pragma once

#include "hook.h"

static _Atomic word *find_key(word address)
{
	_Atomic word *keys = area.shared.keys[bucket_of(address)];
	for (int i = 0; address && area.private.on && i < BUCKET_KEYS; i++)
		if (keys[i] == address)
			return &keys[i];
	return NULL;
}

static void replace_key(_Atomic word *key, word old, word new)
{
	if (key)
		atomic_compare_exchange_strong(key, &old, new);
}

FAST bool may_be_sampled(word address)
{
	uint32_t bucket = bucket_of(address);
	word bits = atomic_load_explicit(&area.shared.occupied[bucket / 64], memory_order_relaxed);
	return __builtin_expect((bits & occupied_bit(bucket)) != 0, 0);
}
