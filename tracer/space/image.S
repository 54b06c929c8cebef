/* The injected code, as bytes to copy into each address space. */
	.section .rodata
	.globl injected_image, injected_image_end
	.p2align 3
injected_image:
	.incbin "injected.bin"
injected_image_end:

	.section .note.GNU-stack, "", @progbits
