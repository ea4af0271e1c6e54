/* Whose stack it is. */
#pragma once

#include "proc/process.h"
#include "profile/profile.h"

/* An id of 0 stands for several short-lived threads or processes of that name. It can be a table's key. */
struct identity {
	pid_t pid, tid;
	char process[NAME_BYTES], thread[NAME_BYTES];
};

struct identity identity_of(pid_t pid, const char *process, pid_t tid, const char *thread);

enum { IDENTITY_LABEL_LIMIT = 4 };

/* Returns how many labels it wrote. */
size_t identity_labels(const struct identity *identity, struct profile *profile, struct label *labels);
