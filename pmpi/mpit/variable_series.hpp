#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "pmpi/mpit/tool_interface.hpp"

namespace pmpi {

/// A performance variable as one number for the rank, over all its elements and all communicators.
class VariableSeries {
public:
    VariableSeries(ToolInterface& tools, PerformanceVariable variable);

    const PerformanceVariable& variable() const { return variable_; }

    /// These two do nothing for a variable of the whole rank.
    void add_communicator(std::uint64_t handle);
    void remove_communicator(std::uint64_t handle);

    /// Nothing if the library gives no finite value.
    std::optional<double> read();

private:
    double combined() const;

    ToolInterface* tools_;
    PerformanceVariable variable_;
    std::map<std::uint64_t, std::unique_ptr<ToolInterface::Reading>> readings_;
    std::optional<double> of_freed_;
    std::vector<double> elements_;
};

}  // namespace pmpi
