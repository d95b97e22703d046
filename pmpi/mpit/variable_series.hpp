#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <vector>

#include "pmpi/mpit/tool_interface.hpp"

namespace pmpi {

/// A performance variable as one number for the rank, over all its elements and all communicators.
class VariableSeries {
public:
    VariableSeries(ToolInterface& tools, PerformanceVariable variable)
        : tools_(&tools), variable_(std::move(variable)) {
        if (variable_.per_communicator) return;
        if (auto reading = tools.bind(variable_, 0)) readings_[0] = std::move(reading);
    }

    const PerformanceVariable& variable() const { return variable_; }

    /// This and `remove_communicator` do nothing for a variable of the whole rank.
    void add_communicator(std::uint64_t handle) {
        if (!variable_.per_communicator) return;
        if (auto reading = tools_->bind(variable_, handle)) readings_[handle] = std::move(reading);
    }

    void remove_communicator(std::uint64_t handle) {
        const auto reading = readings_.find(handle);
        if (!variable_.per_communicator || reading == readings_.end()) return;
        if (variable_.kind == Kind::total) {
            elements_.assign(1, of_freed_.value_or(0));
            reading->second->read(elements_);
            of_freed_ = combined();
        }
        readings_.erase(reading);
    }

    /// Nothing if the library gives no finite value.
    std::optional<double> read() {
        elements_.clear();
        if (of_freed_) elements_.push_back(*of_freed_);
        for (const auto& [handle, reading] : readings_) reading->read(elements_);
        if (elements_.empty()) return std::nullopt;
        const double value = combined();
        return std::isfinite(value) ? std::optional(value) : std::nullopt;
    }

private:
    using Kind = PerformanceVariable::Kind;

    double combined() const {
        if (variable_.kind == Kind::highest) return *std::max_element(elements_.begin(), elements_.end());
        if (variable_.kind == Kind::lowest) return *std::min_element(elements_.begin(), elements_.end());
        return std::accumulate(elements_.begin(), elements_.end(), 0.0);
    }

    ToolInterface* tools_;
    PerformanceVariable variable_;
    std::map<std::uint64_t, std::unique_ptr<ToolInterface::Reading>> readings_;
    std::optional<double> of_freed_;
    std::vector<double> elements_;
};

}  // namespace pmpi
