/* The secrets of a push, from the environment or from files that it names. No message here quotes one. */
#pragma once

#include "base/error.h"

enum credential { CREDENTIAL_TOKEN, CREDENTIAL_USER, CREDENTIAL_TENANT, CREDENTIAL_COUNT };

struct credentials {
	char *values[CREDENTIAL_COUNT], *paths[CREDENTIAL_COUNT]; /* or NULL */
};

/* Removes the variables, so that no program inherits them. */
must_check bool credentials_take(struct credentials *credentials, struct error *err);
void credentials_deinit(struct credentials *credentials);

/* Reads the files again, since tokens are rotated. A value whose file fails stays as it was. */
void credentials_refresh(struct credentials *credentials);
