! A module's procedure and an external one, each called a known number of times.
module physics
contains
    subroutine advance(x)
        real :: x
        x = x + 1
    end subroutine
end module

subroutine relax(x)
    real :: x
    x = x / 2
end subroutine

program probed
    use physics
    include 'mpif.h'
    real :: x = 0
    call MPI_Init(ierror)
    do i = 1, 30
        call advance(x)
        if (mod(i, 3) == 0) call relax(x)
    end do
    call MPI_Finalize(ierror)
end program
