// Sizes past which a trace is not read. docs/report.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>

namespace analyzer::limits {

inline constexpr std::size_t ranks = std::size_t{1} << 24;
inline constexpr std::size_t nesting = 100'000;
inline constexpr std::size_t call_paths_per_thread = 2'000'000;
inline constexpr std::uint64_t steps_per_thread = 4'000'000'000;
inline constexpr std::size_t open_requests_per_rank = 1'000'000;
inline constexpr std::size_t awaited_per_thread = 1024;

/// In nanoseconds: a time stays below 146 years, and a thread's run below 417 days.
inline constexpr std::int64_t time = std::int64_t{1} << 62;
inline constexpr std::int64_t run_length = std::int64_t{1} << 55;

enum class Limit : std::uint8_t {
    most_ranks,
    most_threads,
    deepest_nesting,
    most_call_paths,
    most_steps,
    last_time,
    longest_run,
    most_open_requests,
    largest_message,
};

/// Sentences for the user: the limit, what becomes of the data past it, and how to stay within it.
std::string explain(Limit limit);

/// A thread cannot be read any further. The message is that of `explain`.
class Exceeded : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

[[noreturn]] void throw_exceeded(Limit limit);

}  // namespace analyzer::limits
