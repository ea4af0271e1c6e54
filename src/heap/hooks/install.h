/* Putting the stub in the target. It is never taken out, since a thread or a saved pointer may still lead to
 * it. */
#pragma once

#include "heap/hooks/allocator.h"
#include "ptrace/hold.h"

struct installation {
	const struct space *space;
	uint64_t base; /* of the struct stub_area in the target */
	struct stub_code code;
	struct stub_shared *shared; /* as pidprof maps it */
	uint64_t attach_id;
	int lock; /* keeps other pidprofs out until the GOT entries are restored */
	int64_t pause_ns;
};

#define NO_INSTALLATION ((struct installation){ .lock = -1 })

/*
 * Maps the stub, or finds one that an earlier pidprof left, and gives it fresh shared memory, which
 * `prepare` fills in. No GOT entry leads to it yet, unless that pidprof was killed.
 */
must_check bool stub_install(struct installation *installation, struct holder *holder,
			     const struct allocator *allocator,
			     void (*prepare)(struct stub_shared *shared, void *context), void *context,
			     struct error *err);
void installation_deinit(struct installation *installation);

/* False after an exec or exit. */
bool stub_is_present(const struct installation *installation);

/* False if another pidprof has given the stub its own shared memory since. */
bool stub_is_ours(const struct installation *installation);
