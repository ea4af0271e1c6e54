#include "base/file.h"
#include "base/text.h"
#include "formats/folded_read.h"
#include "formats/pprof.h"

#include <fcntl.h>
#include <zlib.h>

static bool inflate_all(gzFile file, byte_vec *bytes, struct error *err)
{
	enum { CHUNK_BYTES = 1 << 20 };
	for (int got = 1; got > 0; bytes->count += (size_t)MAX(got, 0)) {
		if (bytes->count > PPROF_LIMIT_BYTES)
			return fail(err,
				    "it inflates past the limit of %d MiB; split it, or filter it with pprof",
				    PPROF_LIMIT_BYTES >> 20);
		vec_reserve(bytes, bytes->count + CHUNK_BYTES);
		got = gzread(file, bytes->items + bytes->count, CHUNK_BYTES);
	}
	int status;
	gzerror(file, &status);
	if (status == Z_ERRNO)
		return fail(err, "cannot read it: %s; give a .pb.gz file such as pidprof saves",
			    strerror(errno));
	if (status != Z_OK)
		return fail(err, "its compressed data is %s; save or copy it again",
			    status == Z_BUF_ERROR ? "truncated" : "corrupt");
	return bytes->count || fail(err, "the file is empty; give a .pb.gz file such as pidprof saves");
}

static bool starts_with(const byte_vec *bytes, const void *start, size_t size)
{
	return bytes->count >= size && memcmp(bytes->items, start, size) == 0;
}

/* What a file of gperftools' is a profile of, or NULL. A CPU profile begins with words of the target's size.
 */
static const char *legacy_kind(const byte_vec *bytes)
{
	static const uint64_t wide[] = { 0, 3, 0 };
	static const uint32_t narrow[] = { 0, 3, 0 };
	static const char heap[] = "heap profile: ";
	if (starts_with(bytes, wide, sizeof wide) || starts_with(bytes, narrow, sizeof narrow))
		return "CPU";
	return starts_with(bytes, heap, strlen(heap)) ? "heap" : NULL;
}

static bool decode_any(struct profile *profile, const byte_vec *bytes, struct error *err)
{
	const char *legacy = legacy_kind(bytes);
	if (legacy)
		return fail(err,
			    "it is a %s profile in gperftools' legacy format, which has no names; convert it "
			    "with: "
			    "go tool pprof -proto PROGRAM FILE > p.pb.gz",
			    legacy);
	if (starts_with(bytes, "\xff\xfe", 2) || starts_with(bytes, "\xfe\xff", 2))
		return fail(err,
			    "it is text in UTF-16; convert folded stacks with: iconv -f UTF-16 -t UTF-8");
	return folded_is_likely(bytes->items, bytes->count)
		       ? folded_decode(profile, bytes->items, bytes->count, err)
		       : pprof_decode(profile, bytes->items, bytes->count, err);
}

bool pprof_read(struct profile *profile, const char *path, struct error *err)
{
	bool from_stream = text_equal(path, "-");
	gzFile file = from_stream ? gzdopen(dup(STDIN_FILENO), "r") : gzopen(path, "re");
	scoped_vec byte_vec bytes = { 0 };
	bool read = file ? inflate_all(file, &bytes, err)
			 : fail(err, "cannot open it: %s; check its name and permissions", strerror(errno));
	if (file)
		gzclose(file);
	if (read && decode_any(profile, &bytes, err))
		return true;
	error_prefix(err, from_stream ? "standard input" : path);
	return false;
}
