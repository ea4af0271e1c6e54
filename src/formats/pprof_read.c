#include "base/file.h"
#include "base/text.h"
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

bool pprof_read(struct profile *profile, const char *path, struct error *err)
{
	bool from_stream = text_equal(path, "-");
	gzFile file = from_stream ? gzdopen(dup(STDIN_FILENO), "r") : gzopen(path, "re");
	scoped_vec byte_vec bytes = { 0 };
	bool read = file ? inflate_all(file, &bytes, err)
			 : fail(err, "cannot open it: %s; check its name and permissions", strerror(errno));
	if (file)
		gzclose(file);
	if (read && pprof_decode(profile, bytes.items, bytes.count, err))
		return true;
	error_prefix(err, from_stream ? "standard input" : path);
	return false;
}
