#include "pmpi/mpit/variable_series.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace pmpi {

using Kind = PerformanceVariable::Kind;

VariableSeries::VariableSeries(ToolInterface& tools, PerformanceVariable variable)
    : tools_(&tools), variable_(std::move(variable)) {
    if (variable_.per_communicator) return;
    if (auto reading = tools.bind(variable_, 0)) readings_[0] = std::move(reading);
}

void VariableSeries::add_communicator(std::uint64_t handle) {
    if (!variable_.per_communicator) return;
    if (auto reading = tools_->bind(variable_, handle)) readings_[handle] = std::move(reading);
}

void VariableSeries::remove_communicator(std::uint64_t handle) {
    const auto reading = readings_.find(handle);
    if (!variable_.per_communicator || reading == readings_.end()) return;
    if (variable_.kind == Kind::total) {
        elements_.assign(1, of_freed_.value_or(0));
        reading->second->read(elements_);
        of_freed_ = combined();
    }
    readings_.erase(reading);
}

std::optional<double> VariableSeries::read() {
    elements_.clear();
    if (of_freed_) elements_.push_back(*of_freed_);
    for (const auto& [handle, reading] : readings_) reading->read(elements_);
    if (elements_.empty()) return std::nullopt;
    const double value = combined();
    return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

double VariableSeries::combined() const {
    if (variable_.kind == Kind::highest) return *std::max_element(elements_.begin(), elements_.end());
    if (variable_.kind == Kind::lowest) return *std::min_element(elements_.begin(), elements_.end());
    return std::accumulate(elements_.begin(), elements_.end(), 0.0);
}

}  // namespace pmpi
