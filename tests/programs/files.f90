! Writes and reads a formatted, an unformatted and a direct file on each rank.
program files
    use mpi
    implicit none
    integer :: rank, error, i
    real(8) :: values(50000)
    character(32) :: suffix

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    write (suffix, '(i0)') rank
    call random_number(values)

    open (10, file='text.'//suffix)
    do i = 1, 5000
        write (10, '(i8, es24.16)') i, values(i)
    end do
    rewind (10)
    read (10, *) i, values(1)
    close (10)

    open (11, file='binary.'//suffix, form='unformatted')
    write (11) values
    write (11) values(1:10)
    rewind (11)
    read (11) values
    close (11)

    open (12, file='direct.'//suffix, access='direct', recl=80)
    do i = 100, 1, -1
        write (12, rec=i) values(i:i + 9)
    end do
    close (12)
    call MPI_Finalize(error)
end program
