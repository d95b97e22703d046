#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernelbridge/thread_events.hpp"
#include "otf2writer/definition_log.hpp"
#include "otf2writer/record.hpp"
#include "pmpi/core/code_map.hpp"

namespace pmpi {

/// Turns one thread's kernel events into records for the merger. Used under its stream's lock.
class KernelFeed {
public:
    KernelFeed(const kernelbridge::EventSettings& settings, pid_t thread, otf2writer::DefinitionLog& log,
               CodeMap& code);

    kernelbridge::ThreadEvents& events() { return source_; }

    /// The records up to `until`, valid until the next call. `last` closes what is open.
    std::span<const otf2writer::Record> read(std::uint64_t until, bool last);

private:
    /// Ids by the address of the constant that holds the name.
    using Constants = std::vector<std::pair<const char*, std::uint32_t>>;

    void translate(const kernelbridge::Event& event);
    void add_note(std::string_view name, const kernelbridge::Event& event, std::string_view value_attribute = {});
    void add_attribute(std::string_view name, std::uint64_t time, std::uint64_t value);
    std::uint32_t constant(otf2writer::Kind kind, std::string_view name, std::uint64_t type);
    std::uint32_t region(kernelbridge::NameId name);
    std::uint32_t string(kernelbridge::NameId name);

    template <otf2writer::Type type, class... Values>
    void add(std::uint64_t time, Values... values) {
        otf2writer::fill<type>(records_.emplace_back(), time, values...);
    }

    kernelbridge::ThreadEvents source_;
    otf2writer::DefinitionLog& log_;
    CodeMap& code_;
    std::vector<kernelbridge::Event> events_;
    std::vector<otf2writer::Record> records_;
    Constants constants_;
    std::vector<std::optional<std::uint32_t>> regions_;  // by NameId
    std::vector<std::optional<std::uint32_t>> strings_;
};

}  // namespace pmpi
