#pragma once

#include <atomic>
#include <map>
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
#include "pmpi/core/metrics.hpp"
#include "pmpi/core/settings.hpp"
#include "pmpi/core/sites.hpp"
#include "pmpi/core/worker_threads.hpp"
#include "pmpi/probing/probes.hpp"
#include "pmpi/watch/publisher.hpp"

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
    Metrics& metrics() { return metrics_; }
    Housekeeper& housekeeper() { return housekeeper_; }
    Probes& probes() { return probes_; }
    Publisher& publisher() { return publisher_; }

    /// For the calling thread: the location that it was given as a worker, a free one, or a new one. Null past the
    /// limit.
    Thread* adopt();
    void release(Thread& thread);
    /// All locations, by thread number. They last as long as the process.
    std::vector<Thread*> threads();

    /// Records these kernel classes on all threads, from the housekeeper's next round on. Never waits.
    void switch_classes(const kernelbridge::Classes& classes);
    /// The user's settings, with the classes that are now wanted.
    kernelbridge::EventSettings kernel_settings();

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

    std::atomic<otf2writer::Ending> ending_at_exit = otf2writer::Ending::exited;

    /// Stops recording and ends all event files. Returns their `location` definitions, unless one is not whole.
    std::optional<std::vector<otf2writer::Definition>> close();

private:
    Recorder();
    void begin_program(Thread& thread);
    void describe_rank(std::uint32_t ranks);
    Thread* find_location(pid_t id);
    bool follow_workers();

    Settings settings_;
    otf2writer::DefinitionLog log_;
    CodeMap code_{log_};
    Sites sites_{log_, code_, settings_.filter};
    Metrics metrics_{log_};
    Housekeeper housekeeper_;
    Probes probes_{*this};
    Publisher publisher_;
    otf2writer::Directory directory_;
    std::string speaking_token_;
    std::atomic<otf2writer::JournalImage*> first_journal_ = nullptr;
    std::atomic<bool> program_begun_ = false;

    std::mutex threads_mutex_;
    std::vector<std::unique_ptr<Thread>> threads_;  // by thread number
    std::vector<Thread*> free_threads_;
    std::map<pid_t, Thread*> workers_;  // threads that have a location and have not called the recorder
    WorkerThreads worker_search_;
    bool assigning_ = false;  // new locations go straight into the directory

    std::mutex notes_mutex_;
    std::optional<kernelbridge::Classes> switched_classes_;
    std::optional<std::uint32_t> rank_;
    std::vector<std::pair<std::string, std::string>> early_notes_;
    std::set<std::string> warned_;
    std::vector<std::string> unprinted_;
};

}  // namespace pmpi
