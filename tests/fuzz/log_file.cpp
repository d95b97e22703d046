// Any bytes as a log with time stamps.
#include "analyzer/import/logs/log_file.hpp"

#include <cstdlib>

#include "analyzer/import/logs/stamps.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    using namespace analyzer;
    // From 2001 to 2033, so that many stamps fall in it.
    constexpr LoggedRun run{{0, 1'000'000'000 * one_second}, 1'000'000'000 * one_second};
    std::string_view rest(data, size);
    const auto read = [&](std::span<char> buffer) {
        const std::size_t count = rest.copy(buffer.data(), 7);
        rest.remove_prefix(count);
        return count;
    };
    LogLines log;
    Anomalies anomalies;
    try {
        read_log(read, "fuzzed.log", LogLine::first_file, run, log, anomalies);
    } catch (const std::runtime_error&) {
        return 0;
    }
    LogText text(log);
    for (const LogLine& line : log.lines) {
        const std::string_view words = text(line);
        if (!run.extent.contains(line.time) || words.empty() || words.size() > longest_log_line ||
            words.find_first_of(std::string_view("\r\n\0", 3)) != std::string_view::npos)
            std::abort();
    }
    return 0;
}
