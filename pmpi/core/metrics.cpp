#include "pmpi/core/metrics.hpp"

#include <otf2/OTF2_Definitions.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <stdexcept>

#include "pmpi/core/clock.hpp"

namespace pmpi {

using otf2writer::Record;

std::uint32_t Metrics::define(std::string_view name, std::string_view unit, std::string_view description, Kind kind) {
    constexpr std::size_t longest_text = 1024;
    if (name.empty() || std::max(name.size(), unit.size()) > longest_text) {
        throw std::invalid_argument("a metric needs a name, and that and its unit may have 1024 bytes each");
    }
    const std::lock_guard lock(mutex_);
    for (std::uint32_t known = 0; known < metrics_.size(); ++known) {
        if (metrics_[known].name != name) continue;
        if (metrics_[known].kind == kind && metrics_[known].unit == unit) return known;
        throw std::invalid_argument("the metric " + std::string(name) + " exists with another kind or unit");
    }
    if (metrics_.size() == max_metrics) throw std::invalid_argument("a rank can have only 1024 metrics");
    const std::uint64_t how = kind == Kind::level ? OTF2_METRIC_ABSOLUTE_POINT : OTF2_METRIC_ACCUMULATED_START;
    const std::uint32_t id =
        log_.intern({otf2writer::Kind::metric,
                     {log_.string(name), log_.string(description.substr(0, longest_text)), log_.string(unit)},
                     {OTF2_METRIC_TYPE_USER, how, OTF2_TYPE_DOUBLE}});
    metrics_.push_back({std::string(name), std::string(unit), kind, id});
    // Readers take a count's rise from its first value.
    if (kind == Kind::count) append(metrics_.back(), read_clock());
    return metrics_.size() - 1;
}

bool Metrics::record(std::uint32_t metric, double value) {
    const std::lock_guard lock(mutex_);
    if (metric >= metrics_.size()) throw std::invalid_argument("no metric has the number " + std::to_string(metric));
    Metric& known = metrics_[metric];
    const bool counts = known.kind == Kind::count;
    const double next = counts ? known.value + value : value;
    if (!std::isfinite(next)) throw std::invalid_argument("a value of " + known.name + " is not a finite number");
    if (counts && value < 0) throw std::invalid_argument("the count " + known.name + " cannot fall");
    known.value = next;
    if (waiting_.size() >= max_waiting) return !std::exchange(known.left_out, true) || counts;
    append(known, read_clock());
    return true;
}

void Metrics::append(Metric& metric, std::uint64_t time) {
    metric.left_out = false;
    waiting_.push_back(otf2writer::make_record<otf2writer::Type::counter>(time, metric.id, OTF2_TYPE_DOUBLE,
                                                                          std::bit_cast<std::uint64_t>(metric.value)));
}

std::span<const Record> Metrics::read(const otf2writer::TickScale& now, bool /*last*/) {
    const std::lock_guard lock(mutex_);
    if (waiting_.empty()) return {};
    for (Metric& metric : metrics_) {
        if (metric.left_out) append(metric, now.time);
    }
    for (Record& record : waiting_) record.time = std::min(record.time, now.time);
    given_.swap(waiting_);
    waiting_.clear();
    return given_;
}

}  // namespace pmpi
