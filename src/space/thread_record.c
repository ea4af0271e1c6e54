#include "space/thread_record.h"

static bool points_to(const struct space *space, uint64_t record, int field, int target)
{
	uint64_t word;
	return record && record % sizeof word == 0 &&
	       space_read(space, record + (uint64_t)field, &word, sizeof word) &&
	       word == record + (uint64_t)target;
}

bool thread_record_is_glibc(const struct space *space, uint64_t address)
{
	return points_to(space, address, space->arch->pthread.glibc_keys,
			 space->arch->pthread.glibc_first_keys);
}

/* On some CPUs glibc's begins alike. */
bool thread_record_is_musl(const struct space *space, uint64_t address)
{
	return points_to(space, address, 0, 0) && !thread_record_is_glibc(space, address);
}

static pid_t id_at(const struct space *space, uint64_t record, int offset)
{
	pid_t id;
	return space_read(space, record + (uint64_t)offset, &id, sizeof id) ? MAX(id, 0) : 0;
}

pid_t thread_record_id(const struct space *space, uint64_t address)
{
	const struct pthread_layout *at = &space->arch->pthread;
	if (thread_record_is_glibc(space, address))
		return id_at(space, address, at->glibc_id);
	if (!thread_record_is_musl(space, address))
		return 0;
	/* Before 1.2.2, that place always holds 0. */
	pid_t id = id_at(space, address, at->musl_id);
	return id ? id : id_at(space, address, at->old_musl_id);
}

/* Where the record ends at the thread pointer, its size differs between versions. It may hold empty lists,
 * which also point to themselves, so the id must be believable too. */
uint64_t thread_record_find(const struct space *space, uint64_t thread_pointer)
{
	bool (*const kinds[])(const struct space *, uint64_t) = { thread_record_is_glibc,
								  thread_record_is_musl };
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		for (int below = 0; below <= space->arch->pthread.below_thread_pointer_limit;
		     below += (int)sizeof(uint64_t)) {
			uint64_t record = thread_pointer - (uint64_t)below;
			if (kinds[i](space, record) &&
			    (uint32_t)thread_record_id(space, record) - 1 < THREAD_ID_LIMIT)
				return record;
		}
	return 0;
}
