#include "pmpi/job/job.hpp"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <ctime>

#include "otf2writer/catalog.hpp"
#include "otf2writer/process_names.hpp"
#include "otf2writer/process_ranks.hpp"
#include "pmpi/base/site.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/core/storage.hpp"
#include "pmpi/core/thread.hpp"
#include "pmpi/job/summary_file.hpp"
#include "pmpi/job/unification.hpp"
#include "pmpi/summary/summaries.hpp"
#include "support/text.hpp"

namespace pmpi {
namespace {

namespace names = otf2writer::names;

/// The same path on all ranks, or an empty one.
std::string agree_on_directory(Peers& peers, Recorder& recorder) {
    std::array<char, PATH_MAX> path{};
    try {
        if (peers.rank() == 0) {
            const std::string wanted =
                recorder.output().empty() ? default_directory(program_invocation_short_name) : recorder.output();
            recorder.source<Summaries>().limit().check_room(wanted, peers.size());
            otf2writer::Directory::claim(wanted).path.copy(path.data(), path.size() - 1);
        }
    } catch (const std::exception& failure) {
        say(std::string("no trace: ") + failure.what() +
            ". Choose another directory with -o or MPIRECORD_OUTPUT. The job goes on.");
    }
    peers.broadcast(path.data(), path.size());
    return path.data();
}

std::int64_t checksum_of(const std::string& text) {
    return static_cast<std::int64_t>(otf2writer::checksum(text.data(), text.size()));
}

/// Closes this rank's streams, and returns all its definitions unless something has failed.
std::optional<std::string> close_rank(Recorder& recorder) {
    std::optional<std::string> definitions;
    guarded([&] {
        const auto locations = recorder.close();
        if (!locations) return;
        // Recovery takes the ending from the journal, so this note is for the finished trace alone.
        otf2writer::DefinitionLog& log = recorder.log();
        const std::uint64_t rank = locations->front().numbers[0];
        const otf2writer::Definition ending{
            otf2writer::Kind::property,
            {log.string(names::rank_property::ending), log.string(names::ending::finalized)},
            {rank}};
        std::string bytes = log.contents();
        serialize(ending, bytes);
        for (const otf2writer::Definition& location : *locations) serialize(location, bytes);
        if (log.error() == 0) definitions = std::move(bytes);
    });
    return definitions;
}

}  // namespace

std::string default_directory(const std::string& program) {
    std::string name = "mpirecord-" + program;
    for (const char* variable : {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"}) {
        if (const char* job = std::getenv(variable)) name += "-" + std::string(job);
    }
    for (char& letter : name) letter = letter == '/' ? '_' : letter;
    const std::time_t now = std::time(nullptr);
    std::tm local{};
    std::array<char, 32> time{};
    std::strftime(time.data(), time.size(), "-%Y%m%d-%H%M%S", localtime_r(&now, &local));
    return name + time.data();
}

Job& Job::of(Recorder& recorder) {
    return recorder.source<Job>();
}

std::vector<Option> Job::options() {
    const auto take = [this](std::string_view value) {
        const std::string way = support::lower_case(value);
        const std::optional<bool> on = way == "auto" || way == "directory" ? true : support::parse_switch(way);
        if (on) handshake_ = !*on ? Way::off : way == "directory" ? Way::directory : Way::automatic;
        return on ? "" : "auto, directory or off";
    };
    return {{"handshake", "WAY", "how ranks learn that all are recorded: auto (the default), directory or off", take}};
}

bool Job::meet(std::uint32_t rank, std::uint32_t ranks,
               const std::function<std::unique_ptr<KeyValueStore>(const std::string& job)>& name_service,
               const std::function<bool()>& connect) {
    if (opts_out_of_site_summary()) {
        mode = Mode::stopped;
        return false;
    }
    if (ranks == 1 || handshake_ == Way::off) return connect();
    const std::string job = job_identity();
    Handshake::Stores stores;
    if (auto store = handshake_ == Way::automatic ? name_service(job) : nullptr) stores.push_back(std::move(store));
    if (!job.empty()) stores.push_back(store_in_directory(recorder_.output(), job));
    Handshake handshake(std::move(stores), rank, ranks);
    if (!handshake.run()) {
        mode = Mode::stopped;
        if (!handshake.complaint().empty()) say("no trace: " + handshake.complaint() + " The job goes on.");
        return false;
    }
    const bool connected = connect();
    handshake.tidy();
    return connected;
}

void Job::start(Peers& peers) {
    // A rank that is attached already belongs to a recording of processes. One that is not then stays out of it.
    if (!peers.all_agree(recorder_.directory().path.empty())) return start_among_processes(peers);
    directory_ = {agree_on_directory(peers, recorder_)};
    if (directory_.path.empty()) {
        mode = Mode::stopped;
        return;
    }
    guarded([&] { recorder_.note(names::process_property::pid, std::to_string(getpid())); });
    // Before kernel events are opened, which would make the exchange slower and so less exact.
    const std::string clock = clock_identity();
    clocks_.emplace(peers, otf2writer::checksum(clock.data(), clock.size()));
    exchange_clocks(peers);
    std::uint64_t job = read_clock(CLOCK_REALTIME);
    peers.broadcast(&job, sizeof job);
    std::uint64_t free_space = peers.rank() == 0 ? SizeLimit::free_space(directory_.path) : 0;
    peers.broadcast(&free_space, sizeof free_space);
    recorder_.source<Summaries>().limit().set_free_space(free_space);
    if (mode != Mode::stopped) guarded([&] { recorder_.attach(directory_, peers.rank(), peers.size(), job); });
    print_warnings(peers);
}

void Job::start_among_processes(Peers& peers) {
    if (!recorder_.attached()) mode = Mode::stopped;
    otf2writer::WorldPlace place{read_clock(CLOCK_REALTIME), peers.rank(), peers.size()};
    peers.broadcast(&place.job, sizeof place.job);
    guarded([&] { recorder_.note(names::process_property::world, place.text()); });
    among_processes_ = true;
    const std::string clock = clock_identity();
    clocks_.emplace(peers, otf2writer::checksum(clock.data(), clock.size()));
    exchange_clocks(peers);
}

void Job::exchange_clocks(Peers& peers) {
    const ClockExchange::Result result = clocks_->run(peers);
    guarded([&] {
        if (!result.pairs.empty()) recorder_.note(names::rank_property::clock_pairs, result.pairs);
        recorder_.log().add({otf2writer::Kind::clock_offset,
                             {},
                             {peers.rank(), read_clock(), static_cast<std::uint64_t>(result.offset)}});
    });
}

/// Collective. Ranks mostly have the same warnings, so only the first that has any prints them. It passes over those
/// that an earlier call printed, whichever rank had them then. All are in the trace.
void Job::print_warnings(Peers& peers) {
    std::vector<std::string> warnings;
    guarded([&] { warnings = recorder_.take_warnings(); });
    std::erase_if(warnings, [&](const std::string& warning) {
        return std::count(printed_.begin(), printed_.begin() + printed_count_, checksum_of(warning)) > 0;
    });
    const std::int64_t speaker = peers.minimum(warnings.empty() ? peers.size() : peers.rank());
    if (speaker == peers.size()) return;
    if (speaker != peers.rank()) warnings.clear();
    for (const std::string& warning : warnings) say(warning);
    for (std::size_t index = 0; printed_count_ < printed_.size(); ++index) {
        const std::int64_t told = peers.minimum(index < warnings.size() ? checksum_of(warnings[index]) : INT64_MAX);
        if (told == INT64_MAX) return;
        printed_[printed_count_++] = told;
    }
}

void Job::finish(Peers& peers, const std::function<void()>& when_all_are_here) {
    if (among_processes_) {
        peers.all_agree(true);
        when_all_are_here();
        exchange_clocks(peers);
        finished_ = true;
    }
    if (directory_.path.empty()) return;
    const bool unfiltered = peers.all_agree(recorder_.filter().excluded.empty());
    when_all_are_here();
    for (const auto& source : recorder_.sources()) guarded([&] { source->before_end(); });
    exchange_clocks(peers);
    const std::optional<std::string> definitions = close_rank(recorder_);
    print_warnings(peers);
    std::optional<std::string> failure = write_summary(peers, recorder_, definitions.has_value());
    const bool has_events = peers.all_agree(!recorder_.source<Summaries>().is_whole());
    if (has_events && !failure)
        failure = unify(peers, recorder_.directory(), recorder_.storage(), definitions, unfiltered);
    for (const auto& source : recorder_.sources()) guarded([&] { source->after_end(!failure); });
    guarded([&] { recorder_.storage().close(!failure); });

    const bool speaks = peers.minimum(failure && !failure->empty() ? peers.rank() : peers.size()) == peers.rank();
    if (speaks) say("the trace could not be finished: " + *failure + ". The journals are kept.");
    if (peers.rank() != 0) return;
    if (!failure) {
        say(std::string(has_events ? "trace" : "summary") + " written. Read it with: mpianalyze " +
            support::shell_word(directory_.finished()));
    } else if (access(directory_.journals().c_str(), F_OK) == 0) {
        say("the trace is incomplete. Recover it with: mpianalyze " + support::shell_word(directory_.path));
    } else {
        say("no trace: " + directory_.path + " was removed while the job ran.");
    }
}

void Job::note_abort(Recorder& recorder) noexcept {
    if (!recorder.attached()) return;
    recorder.ending_early(otf2writer::Ending::aborted);
    if (!recorder.may_speak()) return;
    guarded([&] {
        say("the job is aborting. Recover its trace with: mpianalyze " +
            support::shell_word(recorder.directory().path));
    });
}

}  // namespace pmpi
