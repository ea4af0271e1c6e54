/* An ELF image, as its first page describes it. Addresses are the link-time ones. */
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

/* Parses first_page. Fails for anything but a 64-bit ELF image for a CPU that pidprof knows. */
must_check bool image_parse(struct image *image);
void image_deinit(struct image *image);

const Elf64_Phdr *image_segment(const struct image *image, uint32_t type);

/* What was added to the image's addresses to load it so that `code` maps its code. */
must_check bool image_bias(const struct image *image, const struct mapping *code, uint64_t *bias);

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
