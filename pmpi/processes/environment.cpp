#include "pmpi/processes/environment.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "pmpi/core/clock.hpp"
#include "pmpi/processes/processes.hpp"
#include "support/text.hpp"

namespace pmpi {
namespace {

constexpr std::string_view start_mark = "MPIANALYZE_STARTED=";
constexpr std::string_view preloading = "LD_PRELOAD=";
constexpr std::string_view sanitizer_setting = "ASAN_OPTIONS=verify_asan_link_order=0";
constexpr std::string_view front_name = "libmpirecord.so";

struct KeptVariables {
    std::vector<char*> settings;  // ends with null
    std::string front;            // as LD_PRELOAD names it
};
KeptVariables& kept_variables = *new KeptVariables;

std::span<char* const> entries_of(char* const* environment) {
    std::size_t count = 0;
    while (environment != nullptr && environment[count] != nullptr) ++count;
    return {environment, count};
}

bool names_recording(std::string_view entry) {
    return entry.substr(0, entry.find('=')) == recording_variable;
}

bool is_setting(std::string_view entry) {
    return entry.starts_with("MPIRECORD_") || names_recording(entry);
}

bool preloads_front(std::string_view entry) {
    return entry.starts_with(preloading) && entry.find(front_name) != std::string_view::npos;
}

/// Memory of the calling thread, which the child of vfork leaves to its parent for the next time.
char* room_for_environment(std::size_t size) {
    [[gnu::tls_model("initial-exec")]] static constinit thread_local std::span<char> room;
    if (size <= room.size()) return room.data();
    if (!room.empty()) munmap(room.data(), room.size());
    void* const memory = mmap(nullptr, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    room = memory != MAP_FAILED ? std::span(static_cast<char*>(memory), 2 * size) : std::span<char>();
    return room.data();
}

char* put_text(char* to, std::string_view text) {
    return std::ranges::copy(text, to).out;
}

}  // namespace

std::optional<std::uint64_t> take_over_environment() {
    std::optional<std::uint64_t> start;
    const std::span<char* const> entries = entries_of(environ);
    char** kept = environ;
    bool is_appended = false;
    for (char* const entry : entries) {
        const std::string_view text = entry;
        if (is_setting(text)) kept_variables.settings.push_back(strdup(entry));
        if (preloads_front(text)) {
            const std::size_t name = text.find(front_name);
            const std::size_t begin = std::max(preloading.size(), text.find_last_of(": ", name) + 1);
            kept_variables.front = text.substr(begin, name + front_name.size() - begin);
        }
        const bool is_mark = text.starts_with(start_mark);
        if (is_mark) start = support::parse_number<std::uint64_t>(text.substr(start_mark.size()));
        is_appended =
            is_mark || (is_appended && (is_setting(text) || preloads_front(text) || text == sanitizer_setting));
        if (!is_appended) *kept++ = entry;
    }
    std::fill(kept, environ + entries.size(), nullptr);
    kept_variables.settings.push_back(nullptr);
    return start;
}

const char* const* recorders_environment() {
    return kept_variables.settings.data();
}

char* const* environment_for_next_program(char* const* given) noexcept {
    constexpr std::size_t own_entries = 4, room_for_own_text = 64;
    const int saved = errno;
    const std::span<char* const> entries = entries_of(given);
    std::string_view preloaded = preloading;  // the loader obeys the last
    for (const std::string_view entry : entries) preloaded = entry.starts_with(preloading) ? entry : preloaded;
    // After chroot, the loader would complain of a library that is not there.
    const bool is_reachable = preloads_front(preloaded) || access(kept_variables.front.c_str(), R_OK) == 0;
    const std::size_t list_size = (entries.size() + kept_variables.settings.size() + own_entries) * sizeof(char*);
    char* const room =
        room_for_environment(list_size + preloaded.size() + kept_variables.front.size() + room_for_own_text);
    errno = saved;
    if (!is_reachable || room == nullptr) return given;

    auto** next = reinterpret_cast<char**>(room);
    char* text = room + list_size;
    for (char* const entry : entries) {
        if (!std::string_view(entry).starts_with(start_mark)) *next++ = entry;
    }
    *next++ = text;
    text = std::to_chars(put_text(text, start_mark), text + room_for_own_text, read_clock()).ptr;
    *text++ = '\0';
    if (std::ranges::none_of(entries, names_recording))
        next = std::ranges::copy(entries_of(kept_variables.settings.data()), next).out;
    if (!preloads_front(preloaded)) {
        *next++ = text;
        text = put_text(put_text(text, preloading), kept_variables.front);
        *put_text(put_text(text, ":"), preloaded.substr(preloading.size())) = '\0';
        if (std::ranges::none_of(entries, [](std::string_view entry) { return entry.starts_with("ASAN_OPTIONS="); }))
            *next++ = const_cast<char*>(sanitizer_setting.data());
    }
    *next = nullptr;
    return reinterpret_cast<char**>(room);
}

}  // namespace pmpi
