// Every function that libmpirecord.so exports is a jump through a slot, which the first call fills. A jump needs no
// prototype, so one library serves MPIs with different types, and it leaves the caller's return address in place.

#if defined(__x86_64__)

.macro JUMP slot
    endbr64
    lea \slot(%rip), %r11
    jmp *(%r11)
.endm

// No MPI function takes a floating-point argument.
.text
mpirecord_first_call:
    .cfi_startproc
    endbr64
    .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
    push %\register
    .cfi_adjust_cfa_offset 8
    .endr
    mov %r11, %rdi
    call mpirecord_fill_slot
    mov %rax, %r11
    .irp register, rax, r9, r8, rcx, rdx, rsi, rdi
    pop %\register
    .cfi_adjust_cfa_offset -8
    .endr
    jmp *%r11
    .cfi_endproc

#elif defined(__aarch64__)

.macro JUMP slot
    hint 34  // bti c
    adrp x17, \slot
    add x17, x17, :lo12:\slot
    ldr x16, [x17]
    br x16
.endm

.text
mpirecord_first_call:
    .cfi_startproc
    hint 34
    stp x29, x30, [sp, -80]!
    .cfi_def_cfa_offset 80
    .cfi_offset x29, -80
    .cfi_offset x30, -72
    mov x29, sp
    stp x0, x1, [sp, 16]
    stp x2, x3, [sp, 32]
    stp x4, x5, [sp, 48]
    stp x6, x7, [sp, 64]
    mov x0, x17
    bl mpirecord_fill_slot
    mov x16, x0
    ldp x0, x1, [sp, 16]
    ldp x2, x3, [sp, 32]
    ldp x4, x5, [sp, 48]
    ldp x6, x7, [sp, 64]
    ldp x29, x30, [sp], 80
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    br x16
    .cfi_endproc

#else
#error "libmpirecord.so is for x86-64 and AArch64"
#endif

.macro EXPORT name
    .section .rodata
.Lname_\name:
    .asciz "\name"
    .data
.Lslot_\name:
    .quad mpirecord_first_call, .Lname_\name, .Lentry_\name, 0
    .text
    .balign 16
    .globl \name
    .type \name, %function
\name:
.Lentry_\name:
    .cfi_startproc
    JUMP .Lslot_\name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro SHARE name
    .globl \name
    .hidden \name
.endm
SHARE mpirecord_first_call
SHARE mpirecord_mpi_slots
SHARE mpirecord_mpi_slots_end
SHARE mpirecord_spare_slots_end

.data
.balign 32
EXPORT __cyg_profile_func_enter
EXPORT __cyg_profile_func_exit
EXPORT mpirecord_section_begin
EXPORT mpirecord_section_end
EXPORT mpirecord_trigger
.data
mpirecord_mpi_slots:
#include "mpi_exports.inc"
.data
mpirecord_mpi_slots_end:

// For the functions of a newer library.
.macro SPARE
    .data
.Lspare\@:
    .quad mpirecord_first_call, 0, .Lspare_entry\@, 0
    .text
    .balign 16
.Lspare_entry\@:
    .cfi_startproc
    JUMP .Lspare\@
    .cfi_endproc
.endm
.rept 768
SPARE
.endr
.data
mpirecord_spare_slots_end:

.section .note.GNU-stack, "", %progbits
