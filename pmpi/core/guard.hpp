// Keeps the recorder's troubles away from the program.
#pragma once

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <exception>
#include <string_view>

namespace pmpi {

enum class Mode : std::uint8_t { recording, paused, stopped };

/// For the whole process. Once stopped, it stays so.
extern std::atomic<Mode> mode;

/// While one lives, a write of this thread to a closed pipe or past the file size limit fails, and raises no signal.
class HarmlessWrites {
public:
    HarmlessWrites() noexcept;
    HarmlessWrites(const HarmlessWrites&) = delete;
    HarmlessWrites& operator=(const HarmlessWrites&) = delete;
    ~HarmlessWrites();

private:
    sigset_t mask_before_{};
};

/// Prints "mpirecord: SENTENCE" as one line on stderr, with a single write.
void say(std::string_view sentence) noexcept;

/// Ends the recording on this rank, and says why. The job goes on.
void give_up(std::string_view reason) noexcept;

/// Runs `work` so that the program sees neither an exception nor a changed errno. Returns whether it ran through.
template <class Work>
bool guarded(Work&& work) noexcept {
    const int saved = errno;
    bool done = false;
    try {
        work();
        done = true;
    } catch (const std::exception& failure) {
        give_up(failure.what());
    }
    errno = saved;
    return done;
}

}  // namespace pmpi
