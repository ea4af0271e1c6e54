#include "perf/record.h"

#include <string.h>
#include <sys/param.h>

struct words {
	const uint64_t *at, *end;
	bool overran;
};

static const uint64_t *take(struct words *words, uint64_t count)
{
	const uint64_t *first = words->at;
	words->overran |= count > (uint64_t)(words->end - first);
	if (words->overran)
		return NULL;
	words->at += count;
	return first;
}

static uint64_t take_one(struct words *words)
{
	const uint64_t *word = take(words, 1);
	return word ? *word : 0;
}

static void take_ids_and_time(struct words *words, struct perf_record *record)
{
	uint64_t ids = take_one(words);
	record->pid = (pid_t)(uint32_t)ids;
	record->tid = (pid_t)(ids >> 32);
	record->time_ns = (int64_t)take_one(words);
}

uint64_t perf_register_mask(const struct arch *arch)
{
	uint64_t mask = 0;
	for (int reg = 0; reg < arch->register_count; reg++)
		mask |= UINT64_C(1) << arch->perf_numbers[reg];
	return mask;
}

static void take_registers(const struct arch *arch, struct words *words, struct registers *registers)
{
	uint64_t abi = take_one(words), mask = perf_register_mask(arch);
	const uint64_t *values = abi ? take(words, (uint64_t)arch->register_count) : NULL;
	for (int reg = 0; values && abi == PERF_SAMPLE_REGS_ABI_64 && reg < arch->register_count; reg++)
		register_set(
			registers, reg,
			values[__builtin_popcountll(mask & ((UINT64_C(1) << arch->perf_numbers[reg]) - 1))]);
}

/* Each part follows a word that names it, and begins with the PC. */
static void split_chain(const uint64_t *chain, size_t depth, struct perf_record *record)
{
	size_t user = 0;
	while (user < depth && chain[user] != (uint64_t)PERF_CONTEXT_USER)
		user++;
	if (user && *chain == (uint64_t)PERF_CONTEXT_KERNEL) {
		record->kernel_addresses = chain + 1;
		record->kernel_depth = user - 1;
	}
	if (user + 2 <= depth) {
		record->user_returns = chain + user + 2;
		record->user_depth = depth - user - 2;
	}
}

static void decode_sample(const struct arch *arch, bool has_chain, struct words *words,
			  struct perf_record *record)
{
	take_ids_and_time(words, record);
	uint64_t depth = has_chain ? take_one(words) : 0;
	const uint64_t *chain = take(words, depth);
	if (chain)
		split_chain(chain, depth, record);
	take_registers(arch, words, &record->registers);
	uint64_t room = take_one(words) / sizeof(uint64_t);
	record->stack = (const uint8_t *)take(words, room);
	uint64_t filled = room ? take_one(words) : 0;
	record->stack_bytes = MIN(filled, room * sizeof(uint64_t));
}

/* In every record but a sample, the ids and the time come last. */
static void take_trailer(struct words *words, struct perf_record *record)
{
	take(words, (uint64_t)(words->end - words->at) - 2);
	take_ids_and_time(words, record);
}

struct perf_record perf_record_decode(const struct arch *arch, bool has_chain, const uint64_t *record_words,
				      size_t size)
{
	struct perf_record record = { 0 };
	struct words words = { record_words, record_words + size / sizeof *record_words, false };
	struct perf_event_header header;
	memcpy(&header, &(uint64_t){ take_one(&words) }, sizeof header);
	if (header.type == PERF_RECORD_SAMPLE) {
		record.kind = RECORD_SAMPLE;
		decode_sample(arch, has_chain, &words, &record);
	} else if (header.type == PERF_RECORD_MMAP) {
		record.kind = RECORD_MAPPING;
		take(&words, 1);
		record.start = take_one(&words);
		record.end = record.start + take_one(&words);
		take_trailer(&words, &record);
	} else if (header.type == PERF_RECORD_COMM && header.misc & PERF_RECORD_MISC_COMM_EXEC) {
		record.kind = RECORD_MAPPING;
		record.end = UINT64_MAX;
		take_trailer(&words, &record);
	} else if (header.type == PERF_RECORD_FORK) {
		record.kind = RECORD_NEW_THREAD;
		record.pid = (pid_t)(uint32_t)take_one(&words);
	} else if (header.type == PERF_RECORD_LOST) {
		record.kind = RECORD_LOSS;
		take(&words, 1);
		record.lost = (int64_t)take_one(&words);
	}
	return words.overran ? (struct perf_record){ 0 } : record;
}
