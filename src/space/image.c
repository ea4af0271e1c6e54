#include "space/image.h"

#include <unistd.h>

/* The kernel runs no program that has more. */
enum { SEGMENT_LIMIT = (64 << 10) / sizeof(Elf64_Phdr) };

static void find_build_id(struct image *image, const Elf64_Phdr *notes)
{
	if (notes->p_offset > MIN_PAGE_BYTES)
		return;
	size_t end = notes->p_offset + MIN(notes->p_filesz, MIN_PAGE_BYTES - notes->p_offset);
	Elf64_Nhdr note;
	for (size_t at = notes->p_offset; at + sizeof note <= end;) {
		memcpy(&note, image->first_page + at, sizeof note);
		size_t name = at + sizeof note, value = name + round_up((size_t)note.n_namesz, 4);
		at = value + round_up((size_t)note.n_descsz, 4);
		if (at <= end && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
		    memcmp(image->first_page + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0 &&
		    note.n_descsz >= 2 && note.n_descsz <= BUILD_ID_LIMIT) {
			image->signature_offset = value;
			image->signature_size = note.n_descsz;
		}
	}
}

bool image_read_file(const void *source, uint64_t offset, void *to, size_t size)
{
	return pread(*(const int *)source, to, size, (off_t)offset) == (ssize_t)size;
}

bool image_parse(struct image *image, image_reader *read, const void *source)
{
	Elf64_Ehdr header;
	memcpy(&header, image->first_page, sizeof header);
	if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
	    !(image->arch = arch_of_elf_machine(header.e_machine)) || header.e_phnum > SEGMENT_LIMIT)
		return false;
	image->entry = header.e_entry;
	image->signature_offset = 0;
	image->signature_size = MIN_PAGE_BYTES;
	image->segments.count = 0;
	vec_extend(&image->segments, header.e_phnum);
	size_t size = header.e_phnum * sizeof(Elf64_Phdr);
	if (header.e_phoff <= MIN_PAGE_BYTES && header.e_phoff + size <= MIN_PAGE_BYTES)
		memcpy(image->segments.items, image->first_page + header.e_phoff, size);
	else if (!read(source, header.e_phoff, image->segments.items, size))
		return false;
	vec_each (segment, &image->segments)
		if (segment->p_type == PT_NOTE)
			find_build_id(image, segment);
	const Elf64_Phdr *first = image_segment(image, PT_LOAD);
	if (first)
		image->base = first->p_vaddr - first->p_offset;
	return first;
}

void image_deinit(struct image *image)
{
	vec_deinit(&image->segments);
}

const Elf64_Phdr *image_segment(const struct image *image, uint32_t type)
{
	vec_each (segment, &image->segments)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

bool image_bias(const struct image *image, const struct mapping *code, uint64_t *bias)
{
	/* lld packs several segments into one page of the file, so only the flag tells them apart. */
	vec_each (segment, &image->segments) {
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    segment->p_offset < code->offset + (code->end - code->start) &&
		    code->offset < segment->p_offset + segment->p_filesz) {
			*bias = code->start - code->offset + segment->p_offset - segment->p_vaddr;
			return true;
		}
	}
	return false;
}

const Elf64_Phdr *image_code_segment(const struct image *image, uint64_t bias, const struct mapping *code)
{
	vec_each (segment, &image->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    bias + segment->p_vaddr < code->end &&
		    code->start < bias + segment->p_vaddr + segment->p_filesz)
			return segment;
	return NULL;
}

bool image_locate(const struct image *image, uint64_t address, uint64_t *offset, uint64_t *left)
{
	vec_each (segment, &image->segments) {
		uint64_t into = address - segment->p_vaddr;
		if (segment->p_type == PT_LOAD && into < segment->p_filesz) {
			*offset = segment->p_offset + into;
			*left = segment->p_filesz - into;
			return true;
		}
	}
	return false;
}

bool image_is_in_file(int fd, const struct image *image)
{
	uint8_t page[MIN_PAGE_BYTES] = { 0 };
	return pread(fd, page, sizeof page, 0) > 0 &&
	       memcmp(page + image->signature_offset, image_signature(image), image->signature_size) == 0;
}
