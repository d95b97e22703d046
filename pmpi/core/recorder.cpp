#include "pmpi/core/recorder.hpp"

#include <otf2/OTF2_Definitions.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>

#include "otf2writer/archive.hpp"
#include "otf2writer/salvage.hpp"
#include "pmpi/base/site.hpp"
#include "pmpi/core/storage.hpp"
#include "pmpi/core/thread.hpp"
#include "pmpi/core/thread_birth.hpp"
#include "support/text.hpp"

namespace pmpi {
namespace {

namespace property = otf2writer::names::rank_property;
using otf2writer::Ending;

std::string command_line() {
    constexpr std::size_t longest = 4096;
    std::string line;
    try {
        const std::string words = support::read_file("/proc/self/cmdline").substr(0, longest);
        for (std::size_t at = 0; at < words.size(); at += std::string_view(&words[at]).size() + 1) {
            line += (at == 0 ? "" : " ") + support::shell_word(&words[at]);
        }
    } catch (const std::runtime_error&) {
        line = program_invocation_name;
    }
    return line;
}

}  // namespace

Recorder::Recorder(std::string installation, decltype(&all_sources) make)
    : installation_(std::move(installation)), storage_(std::make_unique<Storage>(*this)), sources_(make(*this)) {}

Recorder::~Recorder() = default;

std::vector<Option> Recorder::options() {
    std::vector<Option> all{{"output", "DIR", "where the trace goes (also -o); default: program, job and time",
                             store_in(output_), false, absolute_path}};
    std::ranges::move(storage_->options(), std::back_inserter(all));
    for (const auto& source : sources_) std::ranges::move(source->options(), std::back_inserter(all));
    std::ranges::move(filter_.options(), std::back_inserter(all));
    return all;
}

void Recorder::configure(const char* const* environment) {
    if (const char* folder = site_summary()) {
        output_ = folder;
        read_environment(options(), std::array<const char*, 2>{"MPIRECORD_MODE=summary", nullptr}.data());
    }
    for (const std::string& problem : read_environment(options(), environment)) warn(problem);
}

/// Call it under `threads_mutex_`.
Thread* Recorder::new_location(bool is_device) {
    if (threads_.size() == max_locations) return nullptr;
    Thread* const thread = threads_.emplace_back(std::make_unique<Thread>(*this, is_device)).get();
    if (auto sink = storage_->make_sink()) thread->stream().add_sink(std::move(sink));
    for (const auto& source : sources_) source->add_location(*thread);
    if (assigning_) thread->assign(directory_, {*rank_, static_cast<std::uint32_t>(threads_.size() - 1)});
    return thread;
}

/// Call it under `threads_mutex_`.
Thread* Recorder::find_location(pid_t id) {
    Thread* thread = nullptr;
    const auto free = std::find_if(free_threads_.rbegin(), free_threads_.rend(), [](Thread* left) {
        const otf2writer::JournalImage& journal = left->image();
        return journal.head == 0 || journal.ring[(journal.head - 1) % journal.capacity].time < birth_of_thread;
    });
    if (free != free_threads_.rend()) {
        thread = *free;
        free_threads_.erase(std::next(free).base());
    } else {
        thread = new_location(false);
    }
    if (thread != nullptr) thread->give_to(id);
    return thread;
}

Thread* Recorder::add_device_location() {
    const std::lock_guard lock(threads_mutex_);
    return new_location(true);
}

Thread* Recorder::adopt() {
    Thread* thread = nullptr;
    {
        const std::lock_guard lock(threads_mutex_);
        const auto as_worker = workers_.extract(gettid());
        thread = as_worker ? as_worker.mapped() : find_location(gettid());
    }
    if (thread == nullptr) {
        note(property::loss, "More than " + std::to_string(max_locations) + " threads at once were not recorded.");
        return nullptr;
    }
    thread->make_room();
    if (gettid() == getpid()) begin_program(*thread);
    return thread;
}

void Recorder::begin_program(Thread& thread) {
    if (program_begun_.exchange(true)) return;
    const std::uint32_t name = log_.string(program_invocation_name);
    // Scalasca takes ProgramBegin for the Enter of this region.
    log_.region(program_invocation_short_name, program_invocation_name, otf2writer::names::source_file::program,
                OTF2_REGION_ROLE_ARTIFICIAL, OTF2_PARADIGM_MEASUREMENT_SYSTEM);
    thread.append<otf2writer::Type::program_begin>(program_start.value_or(read_ticks()), name);
}

void Recorder::release(Thread& thread) {
    thread.retire();
    const std::lock_guard lock(threads_mutex_);
    free_threads_.push_back(&thread);
}

/// Returns whether to look again soon.
bool Recorder::follow_workers() {
    if (mode == Mode::stopped || std::ranges::none_of(sources_, &Source::wants_workers)) return false;
    const WorkerThreads::Changes changes = worker_search_.look();
    for (const pid_t id : changes.ended) {
        std::unique_lock lock(threads_mutex_);
        const auto worker = workers_.extract(id);
        lock.unlock();
        if (worker) release(*worker.mapped());
    }
    for (const pid_t id : changes.working) {
        std::unique_lock lock(threads_mutex_);
        if (std::any_of(threads_.begin(), threads_.end(), [&](const auto& known) { return known->id() == id; }))
            continue;
        Thread* const thread = find_location(id);
        if (thread == nullptr) break;
        workers_[id] = thread;
        // Under the lock, since this moves the journal, which only an owner may do once there is one.
        thread->stream().make_room();
    }
    return worker_search_.expects_more();
}

bool Recorder::tick() {
    code_.refresh();
    bool again_soon = !attached() || follow_workers();
    for (Thread* thread : threads()) again_soon |= thread->stream().drain();
    for (const auto& source : sources().first(attached_sources_)) again_soon |= source->tick();
    log_.touch();
    storage_->tick();
    return again_soon;
}

std::vector<Thread*> Recorder::threads() {
    const std::lock_guard lock(threads_mutex_);
    std::vector<Thread*> list;
    list.reserve(threads_.size());
    for (const auto& thread : threads_) list.push_back(thread.get());
    return list;
}

void Recorder::attach(const otf2writer::Directory& directory, std::uint32_t rank, std::uint32_t ranks,
                      std::uint64_t job) {
    directory_ = directory;
    speaking_token_ = directory.speaking_token();
    {
        const std::lock_guard lock(notes_mutex_);
        rank_ = rank;
    }
    ranks_ = ranks;
    describe_rank();
    directory_.scratch = storage_->open(directory, job);
    log_.attach(directory_.definition_log(rank));
    worker_search_.look();
    housekeeper_.start([this] { return tick(); });

    Thread* const first = here.thread;
    if (first == nullptr) throw std::runtime_error("the thread that attached has no location");
    {
        const std::lock_guard lock(threads_mutex_);
        std::stable_partition(threads_.begin(), threads_.end(),
                              [&](const auto& thread) { return thread.get() == first; });
        for (std::uint32_t number = 0; number < threads_.size(); ++number) {
            threads_[number]->assign(directory_, {rank, number});
        }
        for (Thread* ended : free_threads_) ended->stream().make_room();
        assigning_ = true;
    }
    first->stream().add_feed(metrics_);
    first->make_room();
    first_journal_ = &first->image();
    for (const auto& source : sources_) {
        source->attach();
        ++attached_sources_;
    }
}

void Recorder::describe_rank() {
    log_.add({otf2writer::Kind::rank,
              {log_.string(host_name()), log_.string(otf2writer::boot_id())},
              {*rank_, ranks_, read_clock(), read_clock(CLOCK_REALTIME)}});
    for (const auto& [name, value] : std::exchange(early_notes_, {})) note(name, value);
    note(property::clock, clock_identity());
    note(property::command, command_line());
    if (const char* job = std::getenv("SLURM_JOB_ID")) note(property::job, job);
    if (const char* step = std::getenv("SLURM_STEP_ID")) note(property::step, step);
    std::string excluded;
    for (const std::string& item : filter_.excluded) excluded += (excluded.empty() ? "" : ",") + item;
    if (!excluded.empty()) note(property::excluded, excluded);
}

void Recorder::note(std::string_view name, std::string_view value) {
    const std::lock_guard lock(notes_mutex_);
    if (rank_) {
        log_.intern({otf2writer::Kind::property, {log_.string(name), log_.string(value)}, {*rank_}});
    } else {
        early_notes_.emplace_back(name, value);
    }
}

void Recorder::warn(std::string sentence) {
    if (!sentence.ends_with('.')) sentence += '.';
    constexpr std::size_t max_warnings = 64;
    {
        const std::lock_guard lock(notes_mutex_);
        if (warned_.size() == max_warnings || !warned_.insert(sentence).second) return;
        unprinted_.push_back(sentence);
    }
    note(property::warning, sentence);
}

void Recorder::warn_once(std::atomic<bool>& warned, const char* sentence) noexcept {
    if (!warned.exchange(true)) guarded([&] { warn(sentence); });
}

std::vector<std::string> Recorder::take_warnings() {
    const std::lock_guard lock(notes_mutex_);
    return std::exchange(unprinted_, {});
}

bool Recorder::may_speak() const noexcept {
    return speaking_token_.empty() || unlink(speaking_token_.c_str()) == 0;
}

void Recorder::ending_early(Ending ending) noexcept {
    otf2writer::JournalImage* journal = first_journal_;
    Ending before = Ending::unknown;
    if (journal != nullptr && std::atomic_ref(journal->ending).compare_exchange_strong(before, ending)) {
        housekeeper_.hurry();
    }
}

std::optional<std::vector<otf2writer::Definition>> Recorder::close() {
    housekeeper_.stop();
    bool whole = attached() && mode != Mode::stopped;
    if (otf2writer::JournalImage* journal = first_journal_) std::atomic_ref(journal->ending) = Ending::finalized;
    std::for_each(sources_.rbegin(), sources_.rend(), [](const auto& source) { source->end(); });
    {
        const std::lock_guard lock(threads_mutex_);
        assigning_ = false;
    }
    std::vector<otf2writer::Definition> locations;
    for (Thread* thread : whole ? threads() : std::vector<Thread*>()) {
        thread->stream().end(true);
        const auto file = thread->stream().result();
        const auto number = static_cast<std::uint32_t>(locations.size());
        whole &= file.has_value();
        if (whole) locations.push_back(otf2writer::location_definition({*rank_, number}, *file));
    }
    mode = Mode::stopped;
    if (const std::string warning = code_.sampling_warning(); !warning.empty()) note(property::warning, warning);
    if (!whole || log_.error() != 0) return std::nullopt;
    return locations;
}

}  // namespace pmpi
