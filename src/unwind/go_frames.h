/* Rules for Go's code, from the frame sizes in its own table and from what its runtime does to SP. */
#pragma once

#include "space/elf_file.h"
#include "space/go_table.h"
#include "space/module.h"
#include "unwind/rule.h"

struct go_frames {
	bool opened;
	struct elf_file file;
	struct go_table table;
};

/* What a frame of Go's runtime means for the walk, beyond its rule. */
enum go_role {
	GO_NONE, /* it is not Go's */
	GO_ORDINARY,
	GO_INTERRUPTS,    /* a signal handler faked the call, so the caller's PC is no return address */
	GO_STARTS_THREAD, /* it has no caller in the new thread */
	GO_SCHEDULES,     /* it puts the goroutine aside, and finds the thread another */
	/* These have moved to the thread's system stack; see goroutine_step.h. */
	GO_ON_SYSTEM_STACK, /* the rule holds for the SP that the goroutine has saved */
	GO_GROWS_STACK,     /* the goroutine has saved the caller's registers */
	GO_CALLS_VDSO,      /* the rule leads back, from a register */
};

/* Leaves it ready to be opened again. */
void go_frames_deinit(struct go_frames *frames);

/* Opens the table at the first call. */
enum rule_status go_frames_rule(struct go_frames *frames, const struct module *module, uint64_t address,
				struct rule *rule, enum go_role *role);
