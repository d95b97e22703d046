! The same calls through mpif.h (BINDING=0), use mpi (1) and use mpi_f08 (2).
program bindings
#if BINDING == 2
    use mpi_f08
#elif BINDING == 1
    use mpi
#endif
    implicit none
#if BINDING == 0
    include 'mpif.h'
#endif
#if BINDING == 2
    type(MPI_Datatype) :: absolute
    type(MPI_Request) :: request
#else
    integer :: absolute, request
#endif
    integer :: rank, error, i
    integer, volatile :: total, passed
    integer(MPI_ADDRESS_KIND) :: address(1)

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    total = rank + 1
    do i = 1, 3
        call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error) ! first site
        call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD, error) ! second site
    end do

    passed = 40 + rank
    call MPI_Get_address(passed, address(1), error)
    call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, absolute, error)
    call MPI_Type_commit(absolute, error)
    if (rank == 1) then
        call MPI_Isend(MPI_BOTTOM, 1, absolute, 0, 9, MPI_COMM_WORLD, request, error)
        call MPI_Wait(request, MPI_STATUS_IGNORE, error)
    else
        call MPI_Recv(MPI_BOTTOM, 1, absolute, 1, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
        print '(I0, 1X, I0)', total, passed
    end if
    call MPI_Type_free(absolute, error)
    call MPI_Finalize(error)
end program
