! The imbalance of hybrid.c, in a loop that the compiler schedules itself.
program hybrid
    use, intrinsic :: iso_c_binding
    implicit none
    include 'mpif.h'
    interface
        integer(c_int) function usleep(microseconds) bind(c)
            import :: c_int
            integer(c_int), value :: microseconds
        end function
    end interface
    integer :: rank, provided, error, round, i, status
    integer(8) :: done(3), joined, rate
    double precision :: waited

    call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    waited = 0
    do round = 1, 5
        !$omp parallel do num_threads(3) private(status) ! line: imbalance
        do i = 1, 3
            status = usleep(merge(80000, 20000, i == 3))
            call system_clock(done(i))
        end do
        call system_clock(joined, rate)
        waited = waited + dble(sum(joined - done)) / dble(rate)
        call MPI_Barrier(MPI_COMM_WORLD, error)
    end do
    print '(a, i0, a, f8.6)', 'rank ', rank, ' waited ', waited
    call MPI_Finalize(error)
end program
