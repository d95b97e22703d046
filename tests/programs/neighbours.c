/* usage: neighbours cart|graph|dist blocking|nonblocking|persistent ...
 * For each pair of words, four ranks in a line exchange with their neighbours. Rank 1 comes late, and the program
 * sleeps so that it is late however many cores there are. In the distributed graph, data flows only to higher ranks. */
#include <unistd.h>

#include "cases.h"

#if MPI_VERSION < 4
#define MPI_Neighbor_alltoall_init(...) CHECK(!"an MPI with persistent collectives")
#endif

static MPI_Comm make_line(const char* topology) {
    const int periodic = 0, ends[] = {1, 3, 5, 6}, edges[] = {1, 0, 2, 1, 3, 2};
    const int below = rank - 1, above = rank + 1, weight = 1;
    MPI_Comm line, copy;
    if (strcmp(topology, "cart") == 0) {
        MPI_Cart_create(WORLD, 1, &size, &periodic, 0, &line);
    } else if (strcmp(topology, "graph") == 0) {
        MPI_Graph_create(WORLD, size, ends, edges, 0, &line);
    } else {
        MPI_Dist_graph_create_adjacent(WORLD, below >= 0, &below, &weight, above < size, &above, &weight, MPI_INFO_NULL,
                                       0, &line);
    }
    MPI_Comm_dup(line, &copy);
    MPI_Comm_free(&line);
    return copy;
}

static void exchange(MPI_Comm line, const char* form) {
    const int own[2] = {rank, rank};
    int theirs[2] = {-1, -1};
    MPI_Request request = MPI_REQUEST_NULL;
    const int persistent = strcmp(form, "persistent") == 0;
    if (persistent) MPI_Neighbor_alltoall_init(own, 1, MPI_INT, theirs, 1, MPI_INT, line, MPI_INFO_NULL, &request);
    MPI_Barrier(WORLD);
    if (rank == 1) usleep(200000);
    if (persistent) {
        MPI_Start(&request);
    } else if (strcmp(form, "nonblocking") == 0) {
        MPI_Ineighbor_allgather(own, 1, MPI_INT, theirs, 1, MPI_INT, line, &request);
    } else {
        MPI_Neighbor_alltoall(own, 1, MPI_INT, theirs, 1, MPI_INT, line);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(rank == 0 || theirs[0] == rank - 1);
    if (persistent) MPI_Request_free(&request);
    MPI_Barrier(WORLD);
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    learn_rank();
    CHECK(size == 4);
    for (int at = 1; at + 1 < argc; at += 2) {
        MPI_Comm line = make_line(argv[at]);
        exchange(line, argv[at + 1]);
        MPI_Comm_free(&line);
    }
    return MPI_Finalize();
}
