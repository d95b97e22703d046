#include "otf2writer/process_ranks.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "otf2writer/archive.hpp"
#include "otf2writer/definitions.hpp"
#include "otf2writer/names.hpp"
#include "otf2writer/process_names.hpp"
#include "support/text.hpp"

namespace otf2writer {
namespace {

template <class Numbers>
std::string spaced(const Numbers& numbers) {
    std::string text;
    for (const std::uint64_t number : numbers) text.append(text.empty() ? "" : " ").append(std::to_string(number));
    return text;
}

/// Empty if anything in it is no number.
std::vector<std::uint64_t> numbers_in(std::string_view text) {
    std::vector<std::uint64_t> numbers;
    for (const std::string& word : support::split_list(text)) {
        const auto number = support::parse_number<std::uint64_t>(word);
        if (!number) return {};
        numbers.push_back(*number);
    }
    return numbers;
}

/// The definitions of a log, up to the first that is damaged.
struct ParsedLog {
    explicit ParsedLog(std::string_view bytes) {
        while (std::optional<Definition> definition = deserialize(bytes)) {
            if (definition->kind == Kind::string) strings.push_back(definitions.size());
            definitions.push_back(std::move(*definition));
        }
    }

    std::string_view string(std::uint32_t id) const {
        return id < strings.size() ? std::string_view(definitions[strings[id]].text) : "";
    }
    std::string_view property(std::string_view name) const {
        for (const Definition& definition : definitions) {
            if (definition.kind == Kind::property && string(definition.references[0]) == name)
                return string(definition.references[1]);
        }
        return {};
    }
    const Definition* rank() const {
        const auto found = std::ranges::find(definitions, Kind::rank, &Definition::kind);
        return found != definitions.end() ? &*found : nullptr;
    }

    std::vector<Definition> definitions;
    std::vector<std::size_t> strings;  // their places among the definitions
};

struct ProgramRun {
    std::uint32_t number;
    std::uint32_t threads;
    std::string kernel;  // its boot id
    ProcessOrigin origin;
    std::uint64_t started;  // UTC
    std::optional<WorldPlace> world;
    std::string clock;
    std::string next;

    std::uint64_t date_of_zero() const { return started - origin.start; }
};

std::optional<ProgramRun> describe_run(std::uint32_t number, const ParsedLog& log, const Directory::Listing& listing) {
    const Definition* rank = log.rank();
    const std::vector<std::uint64_t> origin = numbers_in(log.property(names::process_property::origin));
    if (rank == nullptr || origin.size() != 5) return std::nullopt;
    ProgramRun run{number,
                   1,
                   std::string(log.string(rank->references[1])),
                   {origin[0], origin[1], origin[2], origin[3], origin[4]},
                   rank->numbers[3] - rank->numbers[2] + origin[4],
                   std::nullopt,
                   std::string(log.property(names::rank_property::clock)),
                   std::string(log.property(names::process_property::next))};
    const auto after =
        std::upper_bound(listing.locations.begin(), listing.locations.end(), Location{number, UINT32_MAX});
    if (after != listing.locations.begin() && (after - 1)->rank == number) run.threads = (after - 1)->thread + 1;
    const std::vector<std::uint64_t> world = numbers_in(log.property(names::process_property::world));
    if (world.size() == 3 && world[1] < world[2] && world[2] <= max_ranks) run.world = {world[0], world[1], world[2]};
    return run;
}

struct RecordedProcess {
    std::vector<const ProgramRun*> runs;  // in order
    std::optional<WorldPlace> world;
    std::uint32_t rank = 0;
    std::uint32_t first_of_world = 0;
    const RecordedProcess* parent = nullptr;
};

/// In the order of their starts. A process that starts MPI again after an exec counts as another.
std::vector<RecordedProcess> group_into_processes(const std::vector<ProgramRun>& runs) {
    std::vector<RecordedProcess> processes;
    processes.reserve(runs.size());
    std::map<std::tuple<std::string_view, std::uint64_t, std::uint64_t>, RecordedProcess*> latest;  // by pid
    for (const ProgramRun& run : runs) {
        RecordedProcess*& process = latest[{run.kernel, run.origin.pid_namespace, run.origin.pid}];
        if (process == nullptr || process->runs[0]->origin.birth != run.origin.birth || (process->world && run.world)) {
            const auto parent = latest.find({run.kernel, run.origin.pid_namespace, run.origin.parent_pid});
            const RecordedProcess* known = parent != latest.end() ? parent->second : nullptr;
            process = &processes.emplace_back();
            process->parent = known;
        }
        process->runs.push_back(&run);
        if (run.world) process->world = run.world;
    }
    return processes;
}

/// Returns the number of ranks, with those of MPI jobs that left no journal.
std::uint32_t give_ranks(std::vector<RecordedProcess>& processes) {
    std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint64_t> firsts;  // by job and size
    for (const RecordedProcess& process : processes) {
        if (process.world) firsts[{process.world->job, process.world->ranks}];
    }
    std::uint64_t count = 0;
    for (auto& [job, first] : firsts) first = std::exchange(count, count + job.second);
    std::set<std::uint64_t> taken;
    for (RecordedProcess& process : processes) {
        const std::uint64_t first = process.world ? firsts[{process.world->job, process.world->ranks}] : 0;
        if (process.world && !taken.insert(first + process.world->rank).second) process.world.reset();
        process.first_of_world = first;
        process.rank = process.world ? first + process.world->rank : count++;
    }
    return std::min<std::uint64_t>(count, UINT32_MAX);
}

void place_process(const RecordedProcess& process, const ProgramRun& reference, std::uint32_t ranks,
                   std::vector<Placement>& placements) {
    namespace property = names::process_property;
    const std::size_t last = placements.size();
    std::vector<std::uint32_t> main_threads(process.runs.size());
    std::uint32_t threads = 0;
    for (std::size_t at = process.runs.size(); at-- > 0;) {
        main_threads[at] = std::exchange(threads, threads + process.runs[at]->threads);
        placements.push_back({process.runs[at]->number, process.rank, main_threads[at], process.first_of_world, ranks,
                              process.world.has_value()});
    }
    if (const ProgramRun& run = *process.runs.back(); run.clock != reference.clock && !process.world)
        placements[last].offset_by_date = {run.origin.start, run.date_of_zero() - reference.date_of_zero()};
    auto& properties = placements[last].properties;
    properties = {{property::pid, std::to_string(process.runs[0]->origin.pid)},
                  {property::started, std::to_string(process.runs[0]->started)},
                  {property::main_threads, spaced(main_threads)}};
    if (process.parent != nullptr) properties.emplace_back(property::parent, std::to_string(process.parent->rank));
    if (!process.world) properties.emplace_back(property::no_mpi, "1");
    if (const std::string& next = process.runs.back()->next; !next.empty())
        properties.emplace_back(names::rank_property::warning,
                                "A process went on as " + support::base_name(next) +
                                    ", which was not recorded. It may be static or setuid.");
}

/// Each is FROM,TO,SENT,RECEIVED.
std::string shift_clock_pairs(std::string_view text, std::uint32_t shift) {
    const std::vector<std::uint64_t> numbers = numbers_in(text);
    std::string shifted;
    for (std::size_t at = 0; at < numbers.size(); ++at) {
        if (at > 0) shifted += at % 4 == 0 ? ' ' : ',';
        shifted += std::to_string(numbers[at] + (at % 4 < 2 ? shift : 0));
    }
    return shifted;
}

/// Whether a program's property says something of the whole rank.
bool outlives_program(std::string_view name, bool is_last) {
    if (name == names::process_property::origin || name == names::process_property::world ||
        name == names::process_property::next)
        return false;
    return is_last || (name != names::process_property::program && name != names::rank_property::command &&
                       name != names::rank_property::clock);
}

}  // namespace

std::string ProcessOrigin::text() const {
    return spaced(std::array{pid_namespace, pid, birth, parent_pid, start});
}

std::string WorldPlace::text() const {
    return spaced(std::array{job, rank, ranks});
}

std::string Placement::renumber(std::string log) const {
    if (ranks == 0) return log;
    ParsedLog parsed(log);
    const bool is_last = first_thread == 0;
    for (Definition& definition : parsed.definitions) {
        std::vector<std::uint64_t>& numbers = definition.numbers;
        if (definition.kind == Kind::rank) {
            numbers[0] = rank;
            numbers[1] = ranks;
            if (!is_mpi_rank) definition.text = parsed.property(names::process_property::program);
        } else if (definition.kind == Kind::clock_offset) {
            numbers[0] = rank;
        } else if (definition.kind == Kind::team_member) {
            numbers[1] = rank;
            numbers[2] += first_thread;
        } else if (definition.kind == Kind::group) {
            for (std::uint64_t& member : numbers) member += first_of_world;
        } else if (definition.kind == Kind::property) {
            numbers[0] = rank;
            if (numbers.size() > 1) numbers[1] += first_thread;  // it is a location's
            const std::uint32_t value = definition.references[1];
            if (parsed.string(definition.references[0]) == names::rank_property::clock_pairs &&
                value < parsed.strings.size())
                parsed.definitions[parsed.strings[value]].text =
                    shift_clock_pairs(parsed.string(value), first_of_world);
        }
    }
    log.clear();
    for (const Definition& definition : parsed.definitions) {
        // The offsets of a later job lead to another clock than rank 0's.
        const bool dropped =
            (definition.kind == Kind::rank && !is_last) ||
            (definition.kind == Kind::clock_offset && first_of_world != 0) ||
            (definition.kind == Kind::property && !outlives_program(parsed.string(definition.references[0]), is_last));
        if (!dropped) serialize(definition, log);
    }
    if (offset_by_date) serialize({Kind::clock_offset, {}, {rank, offset_by_date->first, offset_by_date->second}}, log);
    return log;
}

std::vector<Placement> place_journals(const Directory::Listing& listing,
                                      const std::function<std::string(std::uint32_t)>& read_log) {
    std::vector<Placement> placements;
    std::vector<ProgramRun> runs;
    for (const std::uint32_t number : listing.ranks) {
        const ParsedLog log(read_log(number));
        if (runs.empty() && log.rank() != nullptr && log.rank()->numbers[1] != 0) break;
        if (std::optional<ProgramRun> run = describe_run(number, log, listing)) runs.push_back(std::move(*run));
    }
    if (runs.empty()) {
        for (const std::uint32_t rank : listing.ranks) placements.push_back({rank, rank});
        return placements;
    }
    std::ranges::stable_sort(runs, {}, &ProgramRun::started);
    std::vector<RecordedProcess> processes = group_into_processes(runs);
    const std::uint32_t ranks = give_ranks(processes);
    const ProgramRun& reference = *std::ranges::min_element(processes, {}, &RecordedProcess::rank)->runs.back();
    for (const RecordedProcess& process : processes) place_process(process, reference, ranks, placements);
    std::ranges::stable_sort(placements, {}, &Placement::rank);
    return placements;
}

}  // namespace otf2writer
