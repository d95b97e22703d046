// What a rank did with files.
#pragma once

#include <array>
#include <string_view>

#include "analyzer/model/trace.hpp"

namespace analyzer {

enum class FileAction : std::uint8_t { open, close, read, write, sync, lookup, change, remove, rename, renamed_to };
inline constexpr std::array<std::string_view, 10> file_action_names{
    "open", "close", "read", "write", "sync", "lookup", "change", "remove", "rename", "renamed_to"};

/// One call, or several that the recorder summed. A rename is two operations, `rename` and then `renamed_to`.
struct FileOperation {
    enum class Layer : std::uint8_t {
        c_library,
        mpi,
        beneath_mpi,  // what MPI did for a call of MPI-IO, whose bytes and time are in that call's operation too
    };

    Time begin = 0;
    Time end = 0;
    /// Inside the calls. It is 0 for the second operation of a call, and beneath MPI.
    Duration time = 0;
    std::uint64_t bytes = 0;  // that were really moved; for an open, the file's size if that was asked
    std::uint32_t count = 1;
    StepIndex step = no_step;        // the call; `no_step` for sums
    StringId file = none<StringId>;  // its path, which in our own traces is absolute
    std::uint16_t thread = 0;        // in Rank::threads
    FileAction action = FileAction::open;
    Layer layer : 2 = Layer::c_library;
    bool is_early : 1 = false;  // a sum of calls before the first event
    bool is_collective : 1 = false;
    bool is_synchronous : 1 = false;  // an open with O_SYNC or O_DSYNC
};

/// A rank that used no file has none.
struct FileOperations : RankPart {
    Column<FileOperation> all;  // by their ends

    void retime(const Rank& rank, const CorrectedTime& corrected) override {
        all.update_all([&](FileOperation& operation) {
            operation.begin = corrected(rank.threads[operation.thread], operation.begin);
            operation.end = corrected(rank.threads[operation.thread], operation.end);
        });
    }
};

}  // namespace analyzer
