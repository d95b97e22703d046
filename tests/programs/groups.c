/* Communicators, collectives, windows and files, on 4 ranks. */
#include "cases.h"

/* Rank 0 of the communicator sends to its rank 1, with the sender's world rank in the tag. */
static void greet(MPI_Comm communicator, int tag) {
    int own = 0, value = rank;
    MPI_Comm_rank(communicator, &own);
    if (own == 0) MPI_Send(&value, 1, MPI_INT, 1, tag, communicator);
    if (own == 1) MPI_Recv(&value, 1, MPI_INT, 0, tag, communicator, MPI_STATUS_IGNORE);
}

/* Messages by tag, in world ranks. 1 and 2: 3 to 2. 3: 0 to 2 and 1 to 3. 4: 0 to 3. 5: 1 to 3. 6: 2 to 0.
 * 7: each to itself. 8: 0 to 1. */
static void communicators(void) {
    MPI_Comm reversed, copy, half, inter, merged, some;
    MPI_Group world, pair;
    MPI_Request request;
    int value = rank;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    greet(reversed, 1);
    MPI_Comm_idup(reversed, &copy, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    greet(copy, 2);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&reversed);

    MPI_Comm_split(WORLD, rank % 2, rank, &half); /* gets a handle that was just freed */
    greet(half, 3);
    MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 99, &inter);
    if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 4, inter);
    if (rank == 3) MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 4, inter, MPI_STATUS_IGNORE);
    MPI_Bcast(&value, 1, MPI_INT, rank == 2 ? MPI_ROOT : rank == 0 ? MPI_PROC_NULL : 1, inter);
    CHECK(rank == 0 || value == 2);
    MPI_Intercomm_merge(inter, rank % 2 == 0, &merged);
    greet(merged, 5);

    MPI_Comm_dup(MPI_COMM_SELF, &copy);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, 7, 0, 7, copy, MPI_STATUS_IGNORE);

    /* Two communicators with one parent and one group, made in either order. */
    MPI_Comm_group(WORLD, &world);
    if (rank % 2 == 0) MPI_Comm_idup(WORLD, &copy, &request);
    MPI_Comm_create_group(WORLD, world, 0, &some);
    if (rank % 2 == 1) MPI_Comm_idup(WORLD, &copy, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    greet(some, 8);

    const int members[2] = {2, 0};
    MPI_Group_incl(world, 2, members, &pair);
    if (rank % 2 == 0) {
        MPI_Comm_create_group(WORLD, pair, 7, &some);
        greet(some, 6);
    }
}

static void collectives(void) {
    int own[8] = {rank, rank}, all[8] = {0};
    const int counts[4] = {1, 2, 1, 2}, places[4] = {0, 1, 3, 4};
    all[rank] = rank;
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, 1, MPI_INT, WORLD);
    CHECK(all[3] == 3);
    if (rank == 1) MPI_Gatherv(own, 2, MPI_INT, all, counts, places, MPI_INT, 1, WORLD);
    if (rank != 1) MPI_Gatherv(own, counts[rank], MPI_INT, NULL, NULL, NULL, MPI_DATATYPE_NULL, 1, WORLD);
    if (rank == 0) MPI_Scatter(all, 2, MPI_INT, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, 0, WORLD);
    if (rank != 0) MPI_Scatter(NULL, 0, MPI_DATATYPE_NULL, own, 2, MPI_INT, 0, WORLD);
    MPI_Bcast(own, 3, MPI_INT, 2, WORLD);
    MPI_Reduce(own, all, 2, MPI_INT, MPI_SUM, 3, WORLD);
    MPI_Scan(own, all, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Reduce_scatter(all, own, counts, MPI_INT, MPI_SUM, WORLD);

    MPI_Comm ring;
    MPI_Request request;
    const int periodic = 1;
    MPI_Cart_create(WORLD, 1, &size, &periodic, 0, &ring);
    MPI_Neighbor_alltoall(own, 3, MPI_INT, all, 3, MPI_INT, ring);
    MPI_Iallreduce(own, all, 2, MPI_INT, MPI_SUM, ring, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void windows(void) {
    const int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    int *memory = NULL, value = rank, old = 0;
    MPI_Win window;
    MPI_Group world, to, from;
    MPI_Request request;
    MPI_Win_allocate(4 * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &memory, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    CHECK(memory[0] == previous);

    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 1, &next, &to);
    MPI_Group_incl(world, 1, &previous, &from);
    MPI_Win_post(from, 0, window);
    MPI_Win_start(to, 0, window);
    MPI_Get(&value, 1, MPI_INT, next, 0, 1, MPI_INT, window);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
    CHECK(value == rank);

    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Fetch_and_op(&rank, &old, MPI_INT, 0, 1, MPI_REPLACE, window);
    MPI_Rput(&rank, 1, MPI_INT, 0, 2, 1, MPI_INT, window, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_unlock(0, window);
    MPI_Win_free(&window);
}

static void files(void) {
    const MPI_Offset place = rank * sizeof(double);
    double value = rank, values[10] = {0};
    MPI_File file;
    MPI_Request request;
    CHECK(MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file) == MPI_SUCCESS);
    MPI_File_write_at_all(file, place, &value, 1, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_read_at(file, 0, values, 10, MPI_DOUBLE, MPI_STATUS_IGNORE); /* ends after 4 */
    CHECK(values[3] == 3);
    MPI_File_iread_at(file, place, values, 1, MPI_DOUBLE, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_read_at_all_begin(file, 0, values, 2, MPI_DOUBLE);
    MPI_File_read_at_all_end(file, values, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

/* Each form of a read asks for 80 bytes of a file that has 24. */
static void short_reads(void) {
    char bytes[80] = {0};
    MPI_File file;
    MPI_Request request;
    MPI_Status status;
    int count = 0;
    CHECK(MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file) == MPI_SUCCESS);
    MPI_File_write_at(file, 0, bytes, 24, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_iread_at(file, 0, bytes, 80, MPI_CHAR, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_iread_at(file, 0, bytes, 80, MPI_CHAR, &request);
    MPI_Waitall(1, &request, &status);
    MPI_Get_count(&status, MPI_CHAR, &count);
    printf("%d ", count);
    MPI_File_read_at_all_begin(file, 0, bytes, 80, MPI_CHAR);
    MPI_File_read_at_all_end(file, bytes, &status);
    MPI_Get_count(&status, MPI_CHAR, &count);
    printf("%d\n", count);
    MPI_File_close(&file);
}

int main(int argc, char** argv) {
    static const struct Case cases[] = {CASE(communicators), CASE(collectives), CASE(windows), CASE(files),
                                        CASE(short_reads)};
    MPI_Init(&argc, &argv);
    learn_rank();
    RUN_CASE(argv[1], cases);
    return MPI_Finalize();
}
