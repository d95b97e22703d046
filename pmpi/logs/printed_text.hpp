#pragma once

#include "pmpi/core/source.hpp"

namespace pmpi {

/// `--log`: keeps what the process writes to descriptors 1 and 2.
///
/// The bytes go into the thread's events, eight to a record, and the analyzer joins them into lines. As strings they
/// would be definitions, which rank 0 and every reader hold in memory.
class PrintedText final : public Source {
public:
    using Source::Source;

    /// Whether the environment asks for it, before there is a recorder to read that.
    static bool is_wanted();

    std::vector<Option> options() override;
    void attach() override { listen(); }
    /// Starts, if the option is set. It may come before `attach`. Call it under `guarded`, after libc::begin.
    void listen();

private:
    bool is_on_ = false;
};

}  // namespace pmpi
