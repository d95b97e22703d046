#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "pmpi/job/peers.hpp"
#include "pmpi/mpit/tool_interface.hpp"

namespace pmpi {

class Recorder;

/// Reads and writes the MPI library's control variables for plugins. The caller holds the lock of the interface.
class Controls {
public:
    explicit Controls(Recorder& recorder) : recorder_(recorder) {}

    /// Before any read or write.
    void attach(ToolInterface& tools) { tools_ = &tools; }

    // These two throw std::invalid_argument with the reason.
    std::string read(std::string_view name);
    void write(std::string_view name, std::string_view value, bool from_start);

    /// Collective. Carries out the writes that ranks must agree on, if they do.
    void settle(Peers& peers) noexcept;

private:
    ControlVariable find(std::string_view name);
    std::int64_t try_writes();
    bool write_now(const ControlVariable& variable, const std::string& value);

    Recorder& recorder_;
    ToolInterface* tools_ = nullptr;
    std::map<std::string, ControlVariable, std::less<>> known_;
    std::map<std::string, std::string> unsettled_;
    bool settled_ = false;
    std::set<std::string> noted_writes_;
};

/// Puts the library's control variables, and the names of these performance variables, into the rank's properties.
void store_settings(Recorder& recorder, ToolInterface& tools, const std::vector<PerformanceVariable>& variables);

}  // namespace pmpi
