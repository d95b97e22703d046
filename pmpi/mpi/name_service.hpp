#pragma once

#include <array>
#include <string>

#include "pmpi/job/handshake.hpp"
#include "pmpi/mpi/library.hpp"

namespace pmpi {

/// The launcher's key-value store, as MPI offers it for the names of ports. It needs MPI_Init.
class NameService final : public KeyValueStore {
public:
    explicit NameService(const std::string& job) : prefix_("mpirecord-" + job + "-") {
        // A name that is missing is an error, which MPI raises on one of these two.
        for (auto& [communicator, handler] : handlers_) {
            real.Comm_get_errhandler(communicator, &handler);
            real.Comm_set_errhandler(communicator, MPI_ERRORS_RETURN);
        }
    }
    NameService(const NameService&) = delete;
    NameService& operator=(const NameService&) = delete;
    ~NameService() override {
        for (auto& [communicator, handler] : handlers_) {
            real.Comm_set_errhandler(communicator, handler);
            real.Errhandler_free(&handler);
        }
    }

    bool put(const std::string& key, const std::string& value) override {
        return real.Publish_name((prefix_ + key).c_str(), MPI_INFO_NULL, value.c_str()) == MPI_SUCCESS;
    }
    std::string get(const std::string& key) override {
        std::array<char, MPI_MAX_PORT_NAME + 1> value{};
        const bool found = real.Lookup_name((prefix_ + key).c_str(), MPI_INFO_NULL, value.data()) == MPI_SUCCESS;
        return found ? value.data() : "";
    }
    void erase(const std::string& key) override { real.Unpublish_name((prefix_ + key).c_str(), MPI_INFO_NULL, "1"); }

private:
    std::string prefix_;
    std::array<std::pair<MPI_Comm, MPI_Errhandler>, 2> handlers_{{{MPI_COMM_WORLD, {}}, {MPI_COMM_SELF, {}}}};
};

}  // namespace pmpi
