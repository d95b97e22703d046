// mpirecord_switch_stack(argument, function, top) calls function(argument) with the stack pointer at `top`.

.text
.globl mpirecord_switch_stack
.hidden mpirecord_switch_stack
.type mpirecord_switch_stack, %function
mpirecord_switch_stack:
    .cfi_startproc
#if defined(__x86_64__)
    endbr64
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register rbp
    mov %rdx, %rsp
    call *%rsi
    leave
    .cfi_def_cfa rsp, 8
#else
    hint 34  // bti c
    stp x29, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x29, sp
    .cfi_def_cfa_register x29
    mov sp, x2
    blr x1
    mov sp, x29
    ldp x29, x30, [sp], 16
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
#endif
    ret
    .cfi_endproc
.size mpirecord_switch_stack, . - mpirecord_switch_stack

.section .note.GNU-stack, "", %progbits
