// What a rank learns from the environment in which it was started, and how it tells the mpirecord command that MPI was
// reached. Needs the C library alone.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>

namespace pmpi {

/// Holds the name of an abstract datagram socket. It is not a setting.
inline constexpr const char* start_notice_variable = "MPIRECORD_START_NOTICE";

inline sockaddr_un start_notice_address(const char* name) {
    sockaddr_un address{};
    address.sun_family = AF_UNIX;
    std::strncpy(address.sun_path + 1, name, sizeof address.sun_path - 2);
    return address;
}

inline void send_start_notice() {
    const char* name = std::getenv(start_notice_variable);
    if (name == nullptr) return;
    const sockaddr_un address = start_notice_address(name);
    const int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (sender < 0) return;
    sendto(sender, "", 1, MSG_NOSIGNAL, reinterpret_cast<const sockaddr*>(&address), sizeof address);
    close(sender);
}

/// Holds what was put at the end of LD_PRELOAD to run one program on libomp. It is not a setting.
inline constexpr const char* libomp_variable = "MPIANALYZE_PRELOADED_LIBOMP";

/// Where launchers put the rank. A process may inherit later ones from the job that started its launcher.
inline constexpr std::array rank_variables{"OMPI_COMM_WORLD_RANK", "PMIX_RANK",           "PMI_RANK",    "PALS_RANKID",
                                           "ALPS_APP_PE",          "MV2_COMM_WORLD_RANK", "SLURM_PROCID"};

/// As far as launchers tell before MPI has started: rank 0, or a process that is no rank.
inline bool is_first_rank() {
    for (const char* variable : rank_variables) {
        if (const char* rank = std::getenv(variable)) return std::strcmp(rank, "0") == 0;
    }
    return true;
}

}  // namespace pmpi
