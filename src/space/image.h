/* An ELF image, as its headers describe it. Addresses are the link-time ones. */
#pragma once

#include "arch/arch.h"
#include "base/vec.h"
#include "proc/maps.h"

#include <elf.h>

enum { BUILD_ID_LIMIT = 64 };

struct image {
	uint8_t first_page[MIN_PAGE_BYTES];
	const struct arch *arch;
	VEC(Elf64_Phdr) segments;
	uint64_t base, entry;
	/* The part of the first page that tells this image from others: its build id, or else all. */
	size_t signature_offset, signature_size;
};

/* Reads all of a range of the image's file, from wherever `source` has it. */
typedef bool image_reader(const void *source, uint64_t offset, void *to, size_t size);

/* One whose source is a descriptor's address. */
image_reader image_read_file;

/*
 * Parses first_page, and reads the program headers if they lie beyond it, where patchelf and BOLT put them.
 * Fails for anything but a 64-bit ELF image for a CPU that pidprof knows.
 */
must_check bool image_parse(struct image *image, image_reader *read, const void *source);
void image_deinit(struct image *image);

const Elf64_Phdr *image_segment(const struct image *image, uint32_t type);

/* What was added to the image's addresses to load it so that `code` maps its code. */
must_check bool image_bias(const struct image *image, const struct mapping *code, uint64_t *bias);

/* The executable segment that `code` overlaps when the image is loaded with that bias, or NULL. */
const Elf64_Phdr *image_code_segment(const struct image *image, uint64_t bias, const struct mapping *code);

/* Where an address lies in the file, and how many bytes of its segment follow. */
must_check bool image_locate(const struct image *image, uint64_t address, uint64_t *offset, uint64_t *left);

/* Does the file have this image's signature? */
bool image_is_in_file(int fd, const struct image *image);

static inline bool image_has_build_id(const struct image *image)
{
	return image->signature_offset > 0;
}

static inline const uint8_t *image_signature(const struct image *image)
{
	return image->first_page + image->signature_offset;
}
