// Notes that the thread has called vfork, and jumps to it. The child would overwrite the frame of a wrapper that called it.

.text
.globl mpirecord_vfork
.hidden mpirecord_vfork
.type mpirecord_vfork, %function
mpirecord_vfork:
    .cfi_startproc
#if defined(__x86_64__)
    endbr64
    mov mpirecord_libc_thread@gottpoff(%rip), %rax
    movb $1, %fs:(%rax)
    jmp *mpirecord_real_vfork(%rip)
#elif defined(__aarch64__)
    hint 34  // bti c
    mrs x16, tpidr_el0
    adrp x17, :gottprel:mpirecord_libc_thread
    ldr x17, [x17, :gottprel_lo12:mpirecord_libc_thread]
    mov w9, 1
    strb w9, [x16, x17]
    adrp x17, mpirecord_real_vfork
    ldr x16, [x17, :lo12:mpirecord_real_vfork]
    br x16
#endif
    .cfi_endproc
.size mpirecord_vfork, . - mpirecord_vfork

.section .note.GNU-stack, "", %progbits
