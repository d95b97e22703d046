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
#include "pmpi/core/sites.hpp"
#include "pmpi/core/source.hpp"
#include "pmpi/core/worker_threads.hpp"

namespace pmpi {

class Storage;

/// One process's part of a recording: its definitions, its threads and its sources, none of which it knows by name.
///
/// It records into memory until somebody calls `attach`. After `close`, or after a kill, the directory holds journals,
/// which either the ranks together or recovery turn into a trace.
class Recorder {
public:
    static constexpr std::size_t max_locations = 4096;

    /// For the functions through which the program enters the recorder; all others are given it. Made at the first call
    /// and never destroyed, since a program can call MPI from its last destructor. Throws std::bad_alloc.
    static Recorder& get();
    /// Null before that, and in a child that was forked since.
    static Recorder* existing();
    /// Puts a new one in the place of one that has been closed, or of none, with these settings, and records again.
    static Recorder& renew(const char* const* environment);

    /// `installation` is the folder that holds bin and lib.
    Recorder(std::string installation, decltype(&all_sources) make);
    ~Recorder();

    std::vector<Option> options();
    /// Reads the settings from a null-terminated list of NAME=VALUE. What is not understood becomes a warning.
    void configure(const char* const* environment);

    std::span<const std::unique_ptr<Source>> sources() const { return sources_; }
    template <class Type>
    Type& source() {
        return static_cast<Type&>(*sources_[source_index<Type>]);
    }

    const std::string& installation() const { return installation_; }
    /// As the user gave it; empty for a name made of program, job and time.
    const std::string& output() const { return output_; }
    const Filter& filter() const { return filter_; }
    otf2writer::DefinitionLog& log() { return log_; }
    CodeMap& code() { return code_; }
    Sites& sites() { return sites_; }
    Metrics& metrics() { return *metrics_; }
    Storage& storage() { return *storage_; }
    Housekeeper& housekeeper() { return housekeeper_; }

    /// For the calling thread: the location that it was given as a worker, a free one, or a new one. Null past the
    /// limit.
    Thread* adopt();
    void release(Thread& thread);
    /// A location that no thread ever has, for a feed to fill. Null past the limit.
    Thread* add_device_location();
    /// All locations, by thread number. They last as long as the recorder.
    std::vector<Thread*> threads();

    /// Moves everything into the directory. The calling thread becomes thread 0. `job` tells this run from earlier
    /// ones that had the same directory. Throws std::system_error.
    void attach(const otf2writer::Directory& directory, std::uint32_t rank, std::uint32_t ranks, std::uint64_t job = 0);
    bool attached() const { return first_journal_ != nullptr; }
    const otf2writer::Directory& directory() const { return directory_; }
    std::uint32_t rank() const { return *rank_; }
    /// 0 if processes are recorded. `rank` is then a provisional number, which only names the journals.
    std::uint32_t ranks() const { return ranks_; }
    /// When the program began, if that was before its first event. Set it before then.
    std::optional<std::uint64_t> program_start;  // in ticks

    /// Stores a property of this rank.
    void note(std::string_view name, std::string_view value);
    /// Stores a warning, and keeps it to be printed. A repeated one is dropped.
    void warn(std::string sentence);
    /// The same for the hot path, with a flag that the caller keeps.
    [[gnu::cold]] void warn_once(std::atomic<bool>& warned, const char* sentence) noexcept;
    std::vector<std::string> take_warnings();
    /// Whether this rank is the first of the job to ask, and so is to tell the user of a trouble.
    bool may_speak() const noexcept;

    /// Leaves word for recovery that the process is about to end. Safe in a signal handler.
    void ending_early(otf2writer::Ending ending) noexcept;
    std::atomic<otf2writer::Ending> ending_at_exit = otf2writer::Ending::exited;

    /// Stops recording and ends all event files. Returns their `location` definitions, unless one is not whole.
    std::optional<std::vector<otf2writer::Definition>> close();

private:
    void begin_program(Thread& thread);
    void describe_rank();
    Thread* new_location(bool is_device);
    Thread* find_location(pid_t id);
    bool follow_workers();
    bool tick();

    std::string installation_;
    std::string output_;
    Filter filter_;
    otf2writer::DefinitionLog log_;
    CodeMap code_{log_};
    Sites sites_{log_, code_, filter_};
    std::shared_ptr<Metrics> metrics_ = std::make_shared<Metrics>(log_);
    std::unique_ptr<Storage> storage_;
    Housekeeper housekeeper_;
    otf2writer::Directory directory_;
    std::uint32_t ranks_ = 0;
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
    std::optional<std::uint32_t> rank_;
    std::vector<std::pair<std::string, std::string>> early_notes_;
    std::set<std::string> warned_;
    std::vector<std::string> unprinted_;

    std::vector<std::unique_ptr<Source>> sources_;
    std::atomic<std::size_t> attached_sources_ = 0;
};

/// What a source keeps for each location. Any thread may ask, and the result lasts as long as this object.
template <class State>
class PerLocation {
public:
    State& operator[](const Thread& thread) {
        const std::lock_guard lock(mutex_);
        return states_.try_emplace(&thread).first->second;
    }

private:
    std::mutex mutex_;
    std::map<const Thread*, State> states_;
};

}  // namespace pmpi
