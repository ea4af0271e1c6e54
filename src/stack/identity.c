#include "stack/identity.h"

#include "profile/columns.h"

#include <stdio.h>

struct identity identity_of(pid_t pid, const char *process, pid_t tid, const char *thread)
{
	struct identity identity = { .pid = pid, .tid = tid };
	snprintf(identity.process, sizeof identity.process, "%s", process);
	snprintf(identity.thread, sizeof identity.thread, "%s", thread);
	return identity;
}

size_t identity_labels(const struct identity *identity, struct profile *profile, struct label *labels)
{
	size_t count = 0;
	if (*identity->process)
		labels[count++] = profile_text_label(profile, LABEL_PROCESS, identity->process);
	if (*identity->thread)
		labels[count++] = profile_text_label(profile, LABEL_THREAD, identity->thread);
	if (identity->pid)
		labels[count++] = profile_number_label(profile, LABEL_PID, identity->pid);
	if (identity->tid)
		labels[count++] = profile_number_label(profile, LABEL_TID, identity->tid);
	return count;
}
