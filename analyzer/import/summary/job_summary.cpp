#include "analyzer/import/summary/job_summary.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <unordered_map>

#include "otf2writer/directory.hpp"
#include "otf2writer/gpu_names.hpp"
#include "otf2writer/io_names.hpp"
#include "otf2writer/names.hpp"
#include "support/text.hpp"

namespace analyzer {
namespace {

namespace names = otf2writer::names;
using otf2writer::RankSummary;

using CallsByPlace = std::map<std::pair<std::uint64_t, std::uint64_t>, PathId>;  // a site and a stack

class CodeDefiner {
public:
    explicit CodeDefiner(SummaryCode& code) : code_(code), definitions_(code.trace.definitions) {
        for (const char* name : {"(program)", "(thread)", "(not recorded)", "(recorder)", "(idle)", "(waking threads)"})
            definitions_.regions.add({name, RegionKind::artificial});
        code.trace.paths.add({none<PathId>, program_region});
    }

    void add(const RankSummary& rank) {
        add_rank(rank);
        std::vector<StringId> places{none<StringId>};
        for (const RankSummary::Place& place : rank.places) places.push_back(string(rank.code_address(place)));
        std::vector<ContextId> frames{none<ContextId>};
        for (const RankSummary::Frame& frame : rank.frames) {
            const std::string_view function = rank.text(frame.function);
            const CallingContext context{frames[frame.caller],
                                         places[frame.place],
                                         string(function),
                                         frame.file == 0 ? none<StringId> : string(rank.text(frame.file)),
                                         static_cast<std::uint32_t>(frame.line),
                                         function == names::stack::truncated};
            frames.push_back(intern(definitions_.contexts, contexts_, context,
                                    {number(context.parent), number(context.address), number(context.function),
                                     number(context.file), context.line}));
        }

        SummaryCode::OfRank& ids = code_.ranks.emplace_back();
        for (const RankSummary::Sample& sample : rank.samples)
            ids.samples.push_back({frames[sample.stack], places[sample.place]});
        CallsByPlace by_place;
        for (const RankSummary::Call& call : rank.calls) {
            const RegionId called = region(rank, call);
            const StringId site = places[call.site];
            ids.calls.push_back(path({SummaryCode::root, called, none<RegionId>, site, frames[call.stack]}));
            ids.lead_ups.push_back(path({SummaryCode::root, program_region, called, site, frames[call.stack]}));
            if (call.site != 0) by_place.try_emplace({call.site, call.stack}, ids.calls.back());
        }
        add_files(rank, by_place);
    }

    void add_files(const RankSummary& rank, const CallsByPlace& calls) {
        std::vector<SummaryCode::FileIds>& files = code_.files.emplace_back();
        for (const RankSummary::FileUse& use : rank.files) {
            const auto call = use.leads != 0 ? calls.find({use.site, use.stack}) : calls.end();
            files.push_back({string(use.path == 0 ? other_files : rank.text(use.path)),
                             call == calls.end() ? none<PathId> : call->second});
        }
    }

    StringId string(std::string_view text) {
        const auto [entry, is_new] = strings_.try_emplace(std::string(text), definitions_.strings.next_id());
        if (is_new) definitions_.strings.add(entry->first);
        return entry->second;
    }

private:
    using Key = std::array<std::uint32_t, 5>;

    template <class Id, class Row>
    static Id intern(IdVector<Id, Row>& rows, std::map<Key, Id>& known, const Row& row, const Key& key) {
        const auto [entry, is_new] = known.try_emplace(key, rows.next_id());
        if (is_new) rows.add(row);
        return entry->second;
    }

    PathId path(const CallPath& row) {
        return intern(code_.trace.paths, paths_, row,
                      {number(row.region), number(row.leads_to), number(row.site), number(row.stack), 0});
    }

    RegionId region(const RankSummary& rank, const RankSummary::Call& call) {
        const std::string_view name = rank.text(call.name), library = rank.text(call.library);
        Region called{std::string(name), library == names::source_file::mpi ? RegionKind::mpi
                                         : library == names::io::posix      ? RegionKind::file_call
                                                                            : RegionKind::blocking};
        constexpr std::array does{Does::communicate, Does::file_io, Does::start_or_end, Does::synchronize,
                                  Does::synchronize};
        called.does = does.at(static_cast<std::size_t>(class_of(rank, call)));
        return intern(definitions_.regions, regions_, called, {number(string(name)), number(string(library)), 0, 0, 0});
    }

    void add_rank(const RankSummary& rank) {
        RankDefinition& defined = definitions_.ranks[static_cast<RankId>(rank.head.rank)];
        const auto [node, is_new] = nodes_.try_emplace(std::string(rank.text(rank.head.host)), nodes_.size());
        if (is_new) definitions_.nodes.push_back(node->first);
        defined.node = node->second;
        for (const RankSummary::Property& property : rank.properties)
            defined.properties.emplace_back(string(rank.text(property.name)), string(rank.text(property.value)));
        definitions_.sample_period =
            std::max(definitions_.sample_period, definitions_.sample_period_of(static_cast<RankId>(rank.head.rank)));
    }

    SummaryCode& code_;
    Definitions& definitions_;
    std::unordered_map<std::string, StringId> strings_;
    std::map<std::string, std::uint32_t> nodes_;
    std::map<Key, ContextId> contexts_;
    std::map<Key, RegionId> regions_;
    std::map<Key, PathId> paths_;
};

/// Keeps what `measure_times` needs. Calls and files keep their rows, and so their references lead nowhere.
void drop_detail(RankSummary& rank) {
    rank.places = decltype(rank.places)();
    rank.frames = decltype(rank.frames)();
    rank.samples = decltype(rank.samples)();
    rank.files = decltype(rank.files)();
    rank.peers = decltype(rank.peers)();
}

/// Takes the MPI job with the most time as the ranks, and numbers it from 0.
void choose_job_among_processes(JobSummary& job) {
    const auto first_of = [](const RankSummary& rank) {
        const auto first = support::parse_number<std::uint64_t>(rank.property(names::rank_property::first_of_world));
        return first <= rank.head.rank ? first : std::nullopt;
    };
    std::map<std::uint64_t, double> times;
    for (const RankSummary& rank : job.ranks) {
        if (const auto first = first_of(rank)) times[*first] += static_cast<double>(rank.head.length);
    }
    job.has_mpi = !times.empty();
    if (times.empty()) return;
    const std::uint64_t first = std::ranges::max_element(times, {}, [](const auto& one) { return one.second; })->first;
    for (RankSummary& rank : std::exchange(job.ranks, {}))
        (first_of(rank) == first ? job.ranks : job.others).push_back(std::move(rank));
    std::uint64_t count = job.ranks.back().head.rank - first + 1;
    for (RankSummary& rank : job.ranks) {
        rank.head.rank -= first;
        rank.head.ranks = count;
        for (RankSummary::Peer& peer : rank.peers)
            peer.rank = peer.rank > first && peer.rank - first <= count ? peer.rank - first : 0;
    }
    for (RankSummary& other : job.others) other.head.rank = count++;
}

}  // namespace

bool is_summary(const std::string& anchor) {
    return anchor.ends_with(".summary") || anchor.ends_with(".rest");
}

std::string rest_of(const std::string& anchor) {
    const std::string rest = std::filesystem::path(anchor).replace_extension(".rest");
    return access(rest.c_str(), F_OK) == 0 ? rest : "";
}

JobSummary read_job_summary(const std::string& path, SummaryDetail detail) {
    JobSummary job;
    job.damaged = otf2writer::read_summary(path, [&](RankSummary rank) {
        const bool follows =
            job.ranks.empty() || (rank.head.ranks == job.rank_count() && rank.head.rank > job.ranks.back().head.rank);
        if (detail == SummaryDetail::times_only) drop_detail(rank);
        if (follows) job.ranks.push_back(std::move(rank));
    });
    if (job.ranks.empty()) throw std::runtime_error(path + " is damaged: the sums of no rank can be read");
    if (!job.ranks[0].property(names::rank_property::first_of_world).empty()) choose_job_among_processes(job);
    return job;
}

std::string_view program_of(const RankSummary& rank) {
    return rank.head.program == 0 ? "(program)" : rank.text(rank.head.program);
}

CallClass class_of(const RankSummary& rank, const RankSummary::Call& call) {
    const std::string_view name = rank.text(call.name), library = rank.text(call.library);
    if (library == names::io::posix) return CallClass::files;
    if (library == names::gpu::call_file) return CallClass::gpu;
    if (library != names::source_file::mpi) return CallClass::blocking;
    for (const char* frame :
         {"MPI_Init", "MPI_Init_thread", "MPI_Finalize", "MPI_Session_init", "MPI_Session_finalize"}) {
        if (name == frame) return CallClass::start_or_end;
    }
    return name.starts_with("MPI_File_") ? CallClass::files : CallClass::communication;
}

SummaryCode define_code(const JobSummary& job, const std::string& anchor) {
    // A summary is small, so each process of a team works it out alone.
    static const Team alone(1);
    SummaryCode code{{alone}};
    Definitions& definitions = code.trace.definitions;
    definitions.anchor = anchor;
    definitions.from_mpirecord = true;
    definitions.ranks.resize(job.rank_count());
    code.trace.ranks.resize(1);
    CodeDefiner definer(code);
    for (const RankSummary& rank : job.ranks) definer.add(rank);
    for (const RankSummary& other : job.others) definer.add_files(other, {});
    // A sample inside a call has the call's name for its address.
    for (const Region& region : definitions.regions) definer.string(region.name);
    definitions.regions[program_region].name = program_of(job.ranks[0]);
    return code;
}

}  // namespace analyzer
