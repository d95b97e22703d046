#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "otf2writer/definition_log.hpp"
#include "otf2writer/directory.hpp"
#include "otf2writer/journal.hpp"
#include "pmpi/core/code_map.hpp"
#include "pmpi/core/housekeeper.hpp"
#include "pmpi/core/settings.hpp"
#include "pmpi/core/sites.hpp"

namespace pmpi {

class Thread;

/// One process's part of a recording: its definitions and its threads. It knows nothing of MPI, since a program can
/// enter regions before it loads one. It is never destroyed, since a program can call MPI from its last destructor.
class Recorder {
public:
    static constexpr std::size_t max_locations = 4096;

    /// Made at the first call. Throws std::bad_alloc.
    static Recorder& get();
    /// Null before that, and in a child that was forked since.
    static Recorder* existing();

    const Settings& settings() const { return settings_; }
    otf2writer::DefinitionLog& log() { return log_; }
    CodeMap& code() { return code_; }
    Sites& sites() { return sites_; }
    Housekeeper& housekeeper() { return housekeeper_; }

    /// A free location, or a new one. Null past the limit.
    Thread* adopt();
    void release(Thread& thread);

    /// Moves everything into the directory. The calling thread becomes thread 0. Throws std::system_error.
    void attach(const otf2writer::Directory& directory, std::uint32_t rank, std::uint32_t ranks);
    bool attached() const { return first_journal_ != nullptr; }
    const otf2writer::Directory& directory() const { return directory_; }

    /// Stores a property of this rank.
    void note(std::string_view name, std::string_view value);
    /// Stores a warning, and keeps it to be printed. A repeated one is dropped.
    void warn(std::string sentence);
    std::vector<std::string> take_warnings();
    /// Whether this rank is the first of the job to ask, and so is to tell the user of a trouble.
    bool may_speak() const noexcept;

    /// Leaves word for recovery that the process is about to end. Safe in a signal handler.
    void ending_early(otf2writer::Ending ending) noexcept;

    /// Stops recording and ends all event files. Returns their `location` definitions, unless one is not whole.
    std::optional<std::vector<otf2writer::Definition>> close();

private:
    Recorder();
    void begin_program(Thread& thread);
    void describe_rank(std::uint32_t ranks);
    std::vector<Thread*> threads();

    Settings settings_;
    otf2writer::DefinitionLog log_;
    CodeMap code_{log_};
    Sites sites_{log_, code_, settings_.filter};
    Housekeeper housekeeper_;
    otf2writer::Directory directory_;
    std::string speaking_token_;
    std::atomic<otf2writer::JournalImage*> first_journal_ = nullptr;
    std::atomic<bool> program_begun_ = false;

    std::mutex threads_mutex_;
    std::vector<std::unique_ptr<Thread>> threads_;  // by thread number
    std::vector<Thread*> free_threads_;
    bool assigning_ = false;  // new locations go straight into the directory

    std::mutex notes_mutex_;
    std::optional<std::uint32_t> rank_;
    std::vector<std::pair<std::string, std::string>> early_notes_;
    std::set<std::string> warned_;
    std::vector<std::string> unprinted_;
};

}  // namespace pmpi
