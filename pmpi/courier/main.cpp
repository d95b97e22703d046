// mpirecord-courier STATION
//
// The first recorded process of a node starts it, if the journals are on the node's own storage. It outlives the job by
// a moment, to bring them over after a kill.
#include <csignal>
#include <cstdio>

#include "pmpi/courier/courier.hpp"
#include "support/orphan.hpp"

int main(int argc, char** argv) {
    if (argc != 2) {
        std::fputs("This program is run by mpirecord.\n", stderr);
        return 2;
    }
    // Slurm sends its first signal to every process of the job. The courier ends by itself when the others have.
    for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ})
        std::signal(signal, SIG_IGN);
    support::leave_parent(pmpi::courier_connection);
    try {
        pmpi::run_courier({argv[1]}, pmpi::courier_connection, true);
        return 0;
    } catch (const std::exception&) {
        return 1;  // nobody listens; the process that started it takes over, or else recovery does
    }
}
