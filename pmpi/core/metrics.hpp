#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "otf2writer/definition_log.hpp"
#include "pmpi/core/source.hpp"

namespace pmpi {

/// Numbers that belong to the rank and not to a call. Any thread records them, and they join the stream of thread 0 at
/// its next drain.
class Metrics final : public Feed {
public:
    enum class Kind : std::uint8_t { level, count };

    static constexpr std::size_t max_metrics = 1024;
    /// Between two drains. Past it, only the latest value of each metric is kept.
    static constexpr std::size_t max_waiting = 16384;

    explicit Metrics(otf2writer::DefinitionLog& log) : log_(log) {}

    /// The same name gives the same number. Throws std::invalid_argument.
    std::uint32_t define(std::string_view name, std::string_view unit, std::string_view description, Kind kind);
    /// The level from now on, or an amount to add to the count. False if that cost an earlier level its place.
    /// Throws std::invalid_argument.
    bool record(std::uint32_t metric, double value);

    std::span<const otf2writer::Record> read(const otf2writer::TickScale& now, bool last) override;

private:
    struct Metric {
        std::string name;
        std::string unit;
        Kind kind;
        std::uint32_t id;  // in the log
        double value = 0;
        bool left_out = false;  // `value` is not among those that wait
    };

    void append(Metric& metric, std::uint64_t time);

    otf2writer::DefinitionLog& log_;
    std::mutex mutex_;
    std::vector<Metric> metrics_;
    std::vector<otf2writer::Record> waiting_;
    std::vector<otf2writer::Record> given_;
};

}  // namespace pmpi
