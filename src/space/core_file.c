#include "space/core_file.h"

#include "base/file.h"

#include <elf.h>

enum { NOTE_SEGMENT_LIMIT = 16, HEADERS_AT_ONCE = 256 };

bool core_file_read(const struct core_file *file, uint64_t offset, void *to, size_t size)
{
	return offset <= INT64_MAX && pread(file->fd, to, size, (off_t)offset) == (ssize_t)size;
}

size_t core_file_read_memory(const struct core_file *file, uint64_t address, void *to, size_t size)
{
	const struct core_segment *segment = vec_find_range(&file->memory, address);
	if (!segment || address - segment->start >= segment->present)
		return 0;
	uint64_t into = address - segment->start;
	ssize_t got =
		pread(file->fd, to, MIN(size, segment->present - into), (off_t)(segment->offset + into));
	return (size_t)MAX(got, 0);
}

static bool check_unpacked(const unsigned char start[EI_NIDENT], struct error *err)
{
	static const struct {
		const char *magic, *program;
	} packers[] = { { "\x28\xb5\x2f\xfd", "zstd" },
			{ "\x04\x22\x4d\x18", "lz4" },
			{ "\xfd\x37\x7a\x58", "xz" },
			{ "\x1f\x8b", "gzip" } };
	static const char apport[] = "ProblemType:";
	for (size_t i = 0; i < COUNT_OF(packers); i++)
		if (memcmp(start, packers[i].magic, strlen(packers[i].magic)) == 0)
			return fail(err,
				    "it is compressed; unpack it with %s -dc FILE >core, or coredumpctl dump "
				    "-o core",
				    packers[i].program);
	return memcmp(start, apport, strlen(apport)) != 0 ||
	       fail(err, "it is an Apport report; take its CoreDump out with apport-unpack FILE DIR");
}

static bool read_header(struct core_file *file, Elf64_Ehdr *header, struct error *err)
{
	ssize_t got = pread(file->fd, header, sizeof *header, 0);
	if (got < 0)
		return fail(err, "cannot read it: %s", strerror(errno));
	if (!got)
		return fail(err, "it is empty; check ulimit -c and the free space where it was written");
	if (!check_unpacked(header->e_ident, err))
		return false;
	if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
		return fail(err, "it is not a core file; give one that the kernel or gcore wrote");
	if ((size_t)got < sizeof *header)
		return fail(err, "it is truncated within its header; get a whole copy");
	bool little_endian = header->e_ident[EI_DATA] == ELFDATA2LSB;
	if ((little_endian ? header->e_type : __builtin_bswap16(header->e_type)) != ET_CORE)
		return fail(err, "it is a program or library, not a core file; give the core file alone");
	if (header->e_ident[EI_CLASS] != ELFCLASS64)
		return fail(err, "it is from a 32-bit process, which pidprof cannot read; use gdb");
	if (!little_endian || !(file->arch = arch_of_elf_machine(header->e_machine)))
		return fail(err, "it is from another kind of CPU than x86-64 and arm64, which pidprof cannot "
				 "read; use gdb");
	if (header->e_ident[EI_OSABI] != ELFOSABI_NONE && header->e_ident[EI_OSABI] != ELFOSABI_GNU)
		return fail(err, "it is from another system than Linux; use that system's debugger");
	return header->e_phentsize == sizeof(Elf64_Phdr) ||
	       fail(err, "its header is damaged; get another copy");
}

/*
 * A count that does not fit the header is in the first section header, which the kernel writes last. If that
 * has been cut off, the notes tell it: they follow the table.
 */
static uint64_t count_segments(const struct core_file *file, const Elf64_Ehdr *header)
{
	Elf64_Shdr section;
	Elf64_Phdr first;
	if (header->e_phnum != PN_XNUM)
		return header->e_phnum;
	if (header->e_shoff && core_file_read(file, header->e_shoff, &section, sizeof section))
		return section.sh_info;
	if (core_file_read(file, header->e_phoff, &first, sizeof first) && first.p_type == PT_NOTE &&
	    first.p_offset > header->e_phoff)
		return (first.p_offset - header->e_phoff) / sizeof first;
	return PN_XNUM;
}

static void add_segment(struct core_file *file, const Elf64_Phdr *header)
{
	bool is_memory = header->p_type == PT_LOAD;
	if (is_memory ? !header->p_memsz : header->p_type != PT_NOTE)
		return;
	struct core_segment segment = { header->p_vaddr, header->p_vaddr + header->p_memsz, header->p_offset,
					header->p_filesz, .flags = header->p_flags };
	if (segment.offset > INT64_MAX || segment.dumped > INT64_MAX ||
	    (is_memory ? segment.end < segment.start || segment.dumped > header->p_memsz
		       : file->notes.count == NOTE_SEGMENT_LIMIT)) {
		file->damaged = true;
		return;
	}
	uint64_t size = (uint64_t)file->status.st_size;
	segment.present = MIN(segment.dumped, size - MIN(size, segment.offset));
	if (segment.dumped)
		file->whole_bytes = MAX(file->whole_bytes, segment.offset + segment.dumped);
	core_segment_vec *list = is_memory ? &file->memory : &file->notes;
	vec_push(list, segment);
}

/* Linux can write the segments in order of size, so that a truncated file loses the fewest. */
static void order_memory(struct core_file *file)
{
	vec_sort(&file->memory, compare_leading_words);
	size_t kept = 0;
	vec_each (segment, &file->memory)
		if (!kept || file->memory.items[kept - 1].end <= segment->start)
			file->memory.items[kept++] = *segment;
	file->damaged |= kept < file->memory.count;
	file->memory.count = kept;
}

bool core_file_init(struct core_file *file, int fd, struct error *err)
{
	*file = (struct core_file){ .fd = fd };
	Elf64_Ehdr header = { 0 };
	if (fstat(fd, &file->status))
		return fail(err, "cannot read it: %s", strerror(errno));
	if (!read_header(file, &header, err))
		return false;
	uint64_t count = count_segments(file, &header);
	if (count > CORE_MAPPING_LIMIT + NOTE_SEGMENT_LIMIT)
		return fail(err, "it claims more than %d segments, and may be damaged; use gdb",
			    CORE_MAPPING_LIMIT);
	for (uint64_t done = 0; done < count; done += HEADERS_AT_ONCE) {
		Elf64_Phdr headers[HEADERS_AT_ONCE];
		size_t part = MIN(count - done, HEADERS_AT_ONCE);
		if (!core_file_read(file, header.e_phoff + done * sizeof *headers, headers,
				    part * sizeof *headers))
			return fail(err, "it is truncated within its list of segments; get a whole copy");
		for (size_t i = 0; i < part; i++)
			add_segment(file, &headers[i]);
	}
	order_memory(file);
	return file->memory.count || fail(err, "it describes no memory; get another copy");
}

void core_file_deinit(struct core_file *file)
{
	fd_release(&file->fd);
	vec_deinit(&file->memory);
	vec_deinit(&file->notes);
}
