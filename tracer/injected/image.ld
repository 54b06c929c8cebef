/* One run of position-independent, read-only bytes. */
ENTRY(trampoline)
SECTIONS {
	.text 0 : { KEEP(*(.text.start)) *(.text .text.*) *(.rodata .rodata.*) }
	.data : { *(.data .data.* .bss .bss.* .got .got.*) }
	/DISCARD/ : { *(.note .note.* .eh_frame .comment) }
}
ASSERT(SIZEOF(.data) == 0, "the injected code can have no writable data")
