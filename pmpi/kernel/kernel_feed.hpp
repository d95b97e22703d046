#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernelbridge/thread_events.hpp"
#include "otf2writer/definition_log.hpp"
#include "otf2writer/record.hpp"
#include "pmpi/core/code_map.hpp"
#include "pmpi/core/constants.hpp"
#include "pmpi/core/source.hpp"
#include "pmpi/kernel/sample_follower.hpp"

namespace pmpi {

/// Turns one thread's kernel events into records for the merger.
class KernelFeed final : public Feed {
public:
    /// `stacks` is null if samples are to have none.
    KernelFeed(const kernelbridge::EventSettings& settings, pid_t thread, otf2writer::DefinitionLog& log, CodeMap& code,
               kernelbridge::StackReader* stacks);

    kernelbridge::ThreadEvents& events() { return source_; }
    /// Under the stream's lock. Does nothing unless samples have stacks. Throws std::system_error.
    void follow_samples(pid_t thread, std::shared_ptr<SampleObserver> observer);
    /// These poll readable when the feed is to be read.
    std::array<int, 2> descriptors() const {
        return {source_.descriptor(), follower_ ? follower_->descriptor() : source_.sample_descriptor()};
    }

    std::span<const otf2writer::Record> read(const otf2writer::TickScale& now, bool last) override;
    bool is_urgent() const override { return source_.wants_a_look(); }

private:
    void translate(const kernelbridge::Event& event);
    void add_stack(const kernelbridge::Event& sample);
    void add_note(std::string_view name, const kernelbridge::Event& event, std::string_view value_attribute = {});
    void add_attribute(std::string_view name, std::uint64_t time, std::uint64_t value);
    std::uint32_t region(kernelbridge::NameId name);
    std::uint32_t string(kernelbridge::NameId name);

    template <otf2writer::Type type, class... Values>
    void add(std::uint64_t time, Values... values) {
        otf2writer::fill<type>(records_.emplace_back(), time, values...);
    }

    kernelbridge::ThreadEvents source_;
    std::optional<SampleFollower> follower_;
    otf2writer::DefinitionLog& log_;
    CodeMap& code_;
    std::vector<kernelbridge::Event> events_;
    std::vector<otf2writer::Record> records_;
    Constants constants_{log_};
    std::vector<std::optional<std::uint32_t>> regions_;  // by NameId
    std::vector<std::optional<std::uint32_t>> strings_;
};

}  // namespace pmpi
