/* What the test programs share: they take the name of a case, check their own results, and abort if one is wrong. */
#ifndef CASES_H
#define CASES_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define CHECK(condition) ((condition) ? (void)0 : check_failed(#condition, __LINE__))
#define CASE(function) \
    { #function, function }
#define RUN_CASE(name, cases) run_case(name, cases, sizeof(cases) / sizeof(struct Case))

struct Case {
    const char* name;
    void (*run)(void);
};

static int rank, size;

static inline void check_failed(const char* condition, int line) {
    fprintf(stderr, "rank %d, line %d: not %s\n", rank, line, condition);
    abort();
}

static inline void run_case(const char* name, const struct Case* cases, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (strcmp(name, cases[i].name) == 0) {
            cases[i].run();
            return;
        }
    }
    CHECK(!"a known case");
}

static inline void learn_rank(void) {
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
}

#endif
