/* Which frames of a Python process each --frames mode shows. */
#pragma once

#include "profile/profile.h"

enum frame_mode { FRAMES_MIXED, FRAMES_PYTHON, FRAMES_NATIVE };

/* Stands for a stack of which the mode shows nothing. */
#define FRAME_NO_PYTHON "[no Python frames]"

struct frame_roles {
	uint8_t *roles; /* by frame; NULL if the profile has no Python */
};

void frame_roles_init(struct frame_roles *roles, const struct profile *profile);
void frame_roles_deinit(struct frame_roles *roles);

/* The frames to show, which may be none. `shown` is storage for them. */
struct id_list frames_shown(const struct frame_roles *roles, enum frame_mode mode, struct id_list stack,
			    id_vec *shown);

bool profile_has_python(const struct profile *profile);
/* Cython's frames count as Python's. */
bool frame_is_cython(const struct profile *profile, const struct frame *frame);
bool frame_is_python(const struct profile *profile, const struct frame *frame);
