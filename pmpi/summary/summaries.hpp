#pragma once

#include <atomic>
#include <mutex>

#include "otf2writer/sums.hpp"
#include "pmpi/core/source.hpp"
#include "pmpi/summary/size_limit.hpp"

namespace pmpi {

/// Has the streams add up their events instead of keeping them: from the start with `--mode summary`, and otherwise
/// from when the recording reaches its limit.
class Summaries final : public Source {
public:
    explicit Summaries(Recorder& recorder) : Source(recorder), limit_(recorder) {}

    std::vector<Option> options() override { return {limit_.option()}; }
    void attach() override;
    void add_location(Thread& thread) override;
    bool tick() override;

    SizeLimit& limit() { return limit_; }
    /// Whether the recording keeps no events at all.
    bool is_whole() const;
    /// Once the recorder is closed: this rank's block of the summary. Empty if it has kept all its events.
    std::string block();

private:
    const otf2writer::Vocabulary* vocabulary_if_due();

    SizeLimit limit_;
    std::atomic<bool> attached_ = false;
    std::once_flag begun_;
    otf2writer::Vocabulary vocabulary_{};
};

}  // namespace pmpi
