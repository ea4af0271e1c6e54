/* A flat image with no writable data, to be mapped anywhere. */
SECTIONS
{
	.text 0 : { area = .; KEEP(*(.entries)) *(.text*) *(.rodata*) }
	.data : { *(.data*) *(.bss*) *(.got*) }
	/DISCARD/ : { *(.note*) *(.comment) *(.eh_frame*) }
	ASSERT(SIZEOF(.data) == 0, "the stub must have no data of its own")
}
