/* Stands in for an MPI library that the recorder has no back end for, with a call that uses every argument register. */
int PMPI_Init(int* argc, char*** argv) {
    return argc != 0 && argv != 0 ? 0 : 1;
}

int MPI_Init(int* argc, char*** argv) {
    return PMPI_Init(argc, argv);
}

long MPI_Sendrecv_replace(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
    return (((((((a * 10 + b) * 10 + c) * 10 + d) * 10 + e) * 10 + f) * 10 + g) * 10 + h) * 10 + i;
}
