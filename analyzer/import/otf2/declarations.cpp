#include "analyzer/import/otf2/declarations.hpp"

#include <tuple>

#include "analyzer/import/otf2/device_regions.hpp"
#include "analyzer/import/otf2/limits.hpp"
#include "otf2writer/handover_names.hpp"
#include "otf2writer/names.hpp"
#include "support/text.hpp"

namespace analyzer {
namespace {

namespace names = otf2writer::names;
using Ref = Declarations::Ref;

constexpr AnomalyKind no_clock_resolution{
    "no_clock_resolution", Severity::warning,
    "The trace does not give its timer's resolution, so nanoseconds are assumed."};
constexpr AnomalyKind locations_left_out{"locations_left_out", Severity::note,
                                         "Locations that belong to no rank, such as sensors of a node, were left out."};

/// `function` is in lower case, and lacks "mpi_".
CallRole role_of(std::string_view function) {
    using enum CallRole;
    static const std::vector<std::pair<CallRole, std::vector<std::string_view>>> roles{
        {init, {"init", "init_thread"}},
        {finalize, {"finalize"}},
        {blocking_send, {"send", "ssend"}},
        {wait, {"wait", "waitall", "waitany", "waitsome"}},
        {test, {"test", "testall", "testany", "testsome"}},
        {probe, {"probe", "mprobe"}},
        {immediate_probe, {"iprobe", "improbe"}},
        {window_post, {"win_post"}},
        {window_start, {"win_start"}},
        {window_complete, {"win_complete"}},
        {window_wait, {"win_wait"}},
        {window_test, {"win_test"}}};
    // Fortran's names end in an underscore, and those for large counts in "_c".
    while (function.ends_with('_')) function.remove_suffix(1);
    if (function.ends_with("_c")) function.remove_suffix(2);
    for (const auto& [role, functions] : roles) {
        if (std::ranges::count(functions, function) > 0) return role;
    }
    if (function.starts_with("neighbor_") || function.starts_with("ineighbor_")) return neighbourhood;
    if (function.starts_with("file_")) return file;
    for (const char* start : {"iall", "ibarrier", "ibcast", "iexscan", "igather", "ireduce", "iscan", "iscatter"}) {
        if (function.starts_with(start)) return nonblocking_collective;
    }
    return other;
}

Construct construct_of(OTF2_RegionRole role, std::string_view name) {
    switch (role) {
    case OTF2_REGION_ROLE_PARALLEL: return Construct::parallel;
    case OTF2_REGION_ROLE_BARRIER:
    case OTF2_REGION_ROLE_IMPLICIT_BARRIER: return Construct::barrier;
    case OTF2_REGION_ROLE_SINGLE_SBLOCK:
    case OTF2_REGION_ROLE_MASTER: return Construct::one_thread;
    case OTF2_REGION_ROLE_TASK:
    case OTF2_REGION_ROLE_TASK_UNTIED: return Construct::task;
    case OTF2_REGION_ROLE_TASK_WAIT: return Construct::task_wait;
    case OTF2_REGION_ROLE_CRITICAL:
    case OTF2_REGION_ROLE_ORDERED: return Construct::lock;
    case OTF2_REGION_ROLE_CRITICAL_SBLOCK:
    case OTF2_REGION_ROLE_ORDERED_SBLOCK: return Construct::locked;
    default:
        return name.starts_with("omp_set_lock") || name.starts_with("omp_set_nest_lock") ? Construct::lock
                                                                                         : Construct::other;
    }
}

Does what_it_does(const Region& region) {
    if (region.role == CallRole::init || region.role == CallRole::finalize) return Does::start_or_end;
    if (region.kind == RegionKind::mpi) return region.role == CallRole::file ? Does::file_io : Does::communicate;
    if (region.kind == RegionKind::file_call) return Does::file_io;
    if (region.kind == RegionKind::blocking) return Does::synchronize;
    if (region.kind == RegionKind::gpu_call) return Does::drive_device;
    if (region.kind == RegionKind::gpu_kernel || region.kind == RegionKind::gpu_copy) return Does::on_device;
    const bool waits = region.construct == Construct::barrier || region.construct == Construct::lock ||
                       region.construct == Construct::task_wait;
    return waits ? Does::wait_for_threads : Does::compute;
}

/// It adds to the definitions of earlier archives, if several are joined.
class Resolver {
public:
    Resolver(const Declarations& declared, Archive& archive, Definitions& definitions)
        : declared_(declared), archive_(archive), definitions_(definitions) {}

    void resolve_regions() {
        std::map<std::tuple<std::string, RegionKind, std::string, std::uint32_t, StringId>, RegionId> known;
        for (std::uint32_t id = number(waking_region) + 1; id < definitions_.regions.size(); ++id) {
            const Region& region = definitions_.regions[RegionId{id}];
            known.try_emplace({region.name, region.kind, region.file, region.line, region.address}, RegionId{id});
        }
        if (definitions_.regions.empty()) add_own_regions();
        for (const auto& [ref, declared] : declared_.regions) {
            Region region = make_region(declared);
            region.does = what_it_does(region);
            definitions_.has_blocking_calls |= region.kind == RegionKind::blocking;
            definitions_.has_openmp |= region.construct != Construct::other;
            const auto [place, is_new] = known.try_emplace(
                {region.name, region.kind, region.file, region.line, region.address}, definitions_.regions.next_id());
            if (is_new) definitions_.regions.add(std::move(region));
            archive_.regions.define(ref, place->second);
        }
    }

    void resolve_names() {
        remember_names(definitions_.parameters);
        remember_names(definitions_.attributes);
        for (const auto& [ref, name] : declared_.parameter_names)
            archive_.parameters.define(ref, unique(definitions_.parameters, name));
        for (const auto& [ref, name] : declared_.attribute_names)
            archive_.attributes.define(ref, unique(definitions_.attributes, name));
        definitions_.sample_parameter = definitions_.parameter(names::parameter::sample);
    }

    void resolve_contexts() {
        for (const auto& [ref, context] : declared_.contexts) {
            const auto region = declared_.regions.find(context.region);
            if (region == declared_.regions.end()) continue;
            CallingContext frame{.function = archive_.strings[region->second.name],
                                 .is_cut = text(region->second.name) == names::stack::truncated};
            if (const auto found = declared_.source_lines.find(context.source_line);
                found != declared_.source_lines.end()) {
                frame.file = archive_.strings[found->second.file];
                frame.line = found->second.line;
            }
            archive_.contexts.define(ref, definitions_.contexts.add(frame));
            archive_.context_regions.define(ref, archive_.regions[context.region]);
        }
        for (const auto& [ref, context] : declared_.contexts) {
            if (const ContextId id = archive_.contexts[ref]; id != none<ContextId>)
                definitions_.contexts[id].parent = archive_.contexts[context.parent];
        }
        for (const auto& [ref, name, value] : declared_.context_properties) {
            if (const ContextId id = archive_.contexts[ref];
                id != none<ContextId> && text(name) == names::stack::code_address)
                definitions_.contexts[id].address = archive_.strings[value];
        }
        if (!definitions_.from_mpirecord && !definitions_.contexts.empty() &&
            definitions_.sample_parameter == none<ParameterId>)
            definitions_.sample_parameter = definitions_.parameters.add(std::string(names::parameter::sample));
    }

    void resolve_counters() {
        for (const auto& [ref, trigger] : declared_.triggers)
            archive_.triggers.define(ref, definitions_.triggers.add({text(trigger.name), trigger.period}));
        std::map<std::string, CounterId> known;
        for (const Counter& counter : definitions_.counters) known.try_emplace(counter.name, CounterId(known.size()));
        for (const auto& [ref, members] : declared_.metric_classes) {
            archive_.metrics.find_or_add(ref, archive_.metric_classes.size());
            std::vector<Archive::MetricMember>& resolved = archive_.metric_classes.emplace_back();
            for (const Ref member : members) {
                const auto found = declared_.metric_members.find(member);
                if (found == declared_.metric_members.end()) {
                    resolved.push_back({none<CounterId>, 1});
                    continue;
                }
                const auto& [name, unit, mode, scale] = found->second;
                const auto [place, is_new] = known.try_emplace(text(name), definitions_.counters.next_id());
                if (is_new) definitions_.counters.add({text(name), text(unit), counter_mode(mode)});
                resolved.push_back({place->second, scale});
            }
        }
        for (const auto& [ref, metric_class] : declared_.metric_instances) {
            if (const std::uint32_t* index = archive_.metrics.find(metric_class))
                archive_.metrics.find_or_add(ref, std::uint32_t{*index});
        }
    }

    /// Returns how many locations belong to no rank.
    std::uint64_t resolve_ranks() {
        const std::vector<std::uint64_t> first_locations = first_location_of_each_rank();
        if (first_locations.empty()) refuse("it defines no process");
        if (first_rank_ + first_locations.size() > limits::ranks)
            refuse("it has too many ranks. " + limits::explain(limits::Limit::most_ranks));

        IdVector<RankId, std::vector<std::uint64_t>> locations(first_rank_);
        RefMap<RankId> rank_of_location;
        std::map<std::string, std::uint32_t> nodes;
        for (const std::string& node : definitions_.nodes) nodes.try_emplace(node, nodes.size());
        for (const std::uint64_t location : first_locations) {
            const auto found = declared_.locations.find(location);
            if (found == declared_.locations.end() || rank_of_location[location] != none<RankId>) {
                refuse("its ranks do not each have a location of their own");
            }
            const RankId rank = locations.add({location});
            rank_of_location.define(location, rank);
            rank_of_process_.define(found->second.process, rank);
            const auto [node, is_new] = nodes.try_emplace(node_of(found->second.process), nodes.size());
            if (is_new) definitions_.nodes.push_back(node->first);
            definitions_.ranks.add({.node = node->second});
        }
        // A device is a location group of its own, which names the process that drives it.
        for (const auto& [ref, process] : declared_.processes) {
            if (process.type == OTF2_LOCATION_GROUP_TYPE_ACCELERATOR)
                rank_of_process_.define(ref, rank_of_process_[process.creator]);
        }
        std::uint64_t left_out = 0;
        for (const auto& [ref, location] : declared_.locations) {
            if (rank_of_location[ref] != none<RankId>) continue;
            const RankId rank = rank_of_process_[location.process];
            if (rank == none<RankId>) {
                ++left_out;
            } else {
                locations[rank].push_back(ref);
            }
        }
        for (RankId rank{first_rank_}; number(rank) < locations.size(); rank = RankId{number(rank) + 1})
            add_threads(rank, locations[rank]);
        for (const auto& [process, name, value] : declared_.properties) {
            const RankId rank = rank_of_process_[process];
            const std::pair strings{archive_.strings[name], archive_.strings[value]};
            if (rank == none<RankId> || strings.first == none<StringId> || strings.second == none<StringId>) continue;
            definitions_.ranks[rank].properties.push_back(strings);
        }
        return left_out;
    }

    void resolve_communicators() {
        std::map<Ref, const Declarations::Group*> groups;
        for (const Declarations::Group& group : declared_.groups) {
            if (group.type == OTF2_GROUP_TYPE_COMM_SELF) groups.emplace(group.ref, &group);
            if (group.type != OTF2_GROUP_TYPE_COMM_GROUP || !is_of_ranks(group)) continue;
            if (!groups.emplace(group.ref, &group).second) continue;
            std::vector<RankId> members;
            members.reserve(group.members.size());
            for (const std::uint64_t member : group.members)
                members.push_back(static_cast<RankId>(first_rank_ + member));
            archive_.groups.define(group.ref, definitions_.groups.add(Group(std::move(members))));
        }
        for (const auto& [ref, declared] : declared_.communicators) {
            const auto group = groups.find(declared.group);
            if (group == groups.end()) continue;
            Communicator communicator{text(declared.name), Communicator::Kind::messages,
                                      archive_.groups[declared.group]};
            communicator.world_ranks = (group->second->flags & OTF2_GROUP_FLAG_GLOBAL_MEMBERS) != 0;
            if (declared.other_group != OTF2_UNDEFINED_GROUP) {
                communicator.other_group = archive_.groups[declared.other_group];
                if (communicator.group == none<GroupId> || communicator.other_group == none<GroupId>) continue;
            }
            archive_.communicators.define(ref, definitions_.communicators.add(std::move(communicator)));
        }
        for (const auto& [ref, communicator] : declared_.window_communicators) {
            archive_.windows.define(ref, derive(communicator, Communicator::Kind::window));
        }
        // Each rank may have a handle of its own for a file that they opened together.
        std::map<Ref, CommId> files;
        for (const auto& [ref, communicator] : declared_.file_communicators) {
            if (!files.contains(communicator)) files[communicator] = derive(communicator, Communicator::Kind::files);
            archive_.file_handles.define(ref, files[communicator]);
        }
    }

    void resolve_files() {
        // A path may be defined more than once.
        std::map<std::string, StringId> paths;
        for (const auto& [ref, name] : declared_.file_names) {
            if (const std::string path = text(name); !path.empty())
                archive_.files.define(ref, paths.try_emplace(path, archive_.strings[name]).first->second);
        }
        for (const auto& [ref, handle] : declared_.io_handles) {
            const auto paradigm = declared_.io_paradigm_names.find(handle.paradigm);
            const bool of_mpi = paradigm != declared_.io_paradigm_names.end() && text(paradigm->second) == "MPI-IO";
            archive_.io_handles.find_or_add(ref, {archive_.files[handle.file], of_mpi});
        }
    }

private:
    void add_own_regions() {
        for (const char* name : {"(program)", "(thread)", "(not recorded)", "(recorder)", "(idle)", "(waking threads)"})
            definitions_.regions.add({name, RegionKind::artificial});
        definitions_.regions[unrecorded_region].does = Does::unknown;
        definitions_.regions[recorder_region].does = Does::record;
        definitions_.regions[idle_region].does = Does::idle;
    }

    [[noreturn]] void refuse(const std::string& reason) const {
        throw std::runtime_error("cannot analyze " + definitions_.anchor + ": " + reason);
    }

    std::string text(Ref ref) const {
        const StringId id = archive_.strings[ref];
        return id == none<StringId> ? "" : definitions_.strings[id];
    }

    void remember_names(const std::vector<std::string>& table) {
        for (std::uint32_t id = 0; id < table.size(); ++id) unique_names_.try_emplace({&table, table[id]}, id);
    }

    template <class Id>
    Id unique(IdVector<Id, std::string>& table, Ref name) {
        const auto [place, is_new] = unique_names_.try_emplace({&table, text(name)}, table.size());
        if (is_new) table.add(text(name));
        return static_cast<Id>(place->second);
    }

    static Counter::Mode counter_mode(OTF2_MetricMode mode) {
        if (mode == OTF2_METRIC_ACCUMULATED_START || mode == OTF2_METRIC_ACCUMULATED_POINT)
            return Counter::Mode::accumulated;
        return (mode & OTF2_METRIC_VALUE_MASK) == OTF2_METRIC_VALUE_ABSOLUTE ? Counter::Mode::absolute
                                                                             : Counter::Mode::relative;
    }

    Region make_region(const Declarations::Region& declared) const {
        Region region{text(declared.name), RegionKind::function, CallRole::other, text(declared.file), declared.line};
        const std::string lower = support::lower_case(region.name);
        // EZTrace and converted traces mark their MPI regions by name alone.
        const bool may_be_mpi = !definitions_.from_mpirecord && declared.paradigm != OTF2_PARADIGM_COMPILER &&
                                declared.paradigm != OTF2_PARADIGM_SAMPLING;
        const bool named_as_mpi =
            region.name.starts_with("MPI_") || (lower.starts_with("mpi_") && lower.ends_with('_'));
        if (declared.paradigm == OTF2_PARADIGM_MPI || region.file == names::source_file::mpi ||
            (may_be_mpi && named_as_mpi)) {
            region.kind = RegionKind::mpi;
            if (lower.starts_with("mpi_"))
                region.role = role_of(std::string_view(lower).substr(4, lower.find('(') - 4));
        } else if (region.file == names::source_file::kernel) {
            region.kind = RegionKind::kernel;
        } else if (region.file == names::handover::source_file && definitions_.from_mpirecord) {
            region.kind = RegionKind::blocking;
        } else if (declared.role == OTF2_REGION_ROLE_FILE_IO || declared.role == OTF2_REGION_ROLE_FILE_IO_METADATA) {
            region.kind = RegionKind::file_call;
        } else if (region.file == names::source_file::section) {
            region.kind = RegionKind::section;
        } else if (declared.paradigm == OTF2_PARADIGM_OPENMP) {
            region.kind = RegionKind::openmp;
            region.construct = construct_of(declared.role, region.name);
            if (names::CodeAddress::parse(text(declared.description)))
                region.address = archive_.strings[declared.description];
            return region;
        } else if (const std::optional<RegionKind> kind = device_kind_of(region, declared.paradigm, declared.role)) {
            region.kind = *kind;
            if (kind == RegionKind::gpu_kernel) region.name = kernel_name(region.name, text(declared.canonical_name));
        } else if (declared.role == OTF2_REGION_ROLE_ARTIFICIAL) {
            region.kind = RegionKind::artificial;
            if (region.file == names::source_file::program) return region;
        } else {
            if (names::CodeAddress::parse(text(declared.description)))
                region.address = archive_.strings[declared.description];
            return region;
        }
        region.file.clear();
        region.line = 0;
        return region;
    }

    std::vector<std::uint64_t> first_location_of_each_rank() const {
        for (const Declarations::Group& group : declared_.groups) {
            if (group.type == OTF2_GROUP_TYPE_COMM_LOCATIONS && group.paradigm == OTF2_PARADIGM_MPI &&
                !group.members.empty())
                return group.members;
        }
        std::map<Ref, std::uint64_t> first_of_process;
        for (const auto& [ref, location] : declared_.locations) {
            if (location.type == OTF2_LOCATION_TYPE_CPU_THREAD) first_of_process.emplace(location.process, ref);
        }
        if (first_of_process.empty()) {
            for (const auto& [ref, location] : declared_.locations) first_of_process.emplace(location.process, ref);
        }
        std::vector<std::uint64_t> locations;
        // Since OTF2 3.2, a trace may list the processes of its ranks.
        constexpr OTF2_GroupType of_location_groups = 7;
        for (const Declarations::Group& group : declared_.groups) {
            if (group.type != of_location_groups || group.paradigm != OTF2_PARADIGM_MPI || group.members.empty())
                continue;
            for (const std::uint64_t process : group.members) {
                const auto first = first_of_process.find(static_cast<Ref>(process));
                locations.push_back(first != first_of_process.end() ? first->second : OTF2_UNDEFINED_LOCATION);
            }
            return locations;
        }
        // Without MPI, each process counts as a rank.
        for (const auto& [process, location] : first_of_process) locations.push_back(location);
        return locations;
    }

    bool has_domain(Ref node, std::initializer_list<OTF2_SystemTreeDomain> domains) const {
        return std::ranges::any_of(domains, [&](OTF2_SystemTreeDomain domain) {
            return declared_.system_domains.contains({node, domain});
        });
    }

    /// A process may hang below a CPU, a socket or its parent process in the system tree. Its node is the nearest
    /// ancestor with shared memory, or else the nearest that is not marked as a part of a node.
    std::string node_of(Ref process) const {
        const auto found = declared_.processes.find(process);
        if (found == declared_.processes.end()) return "";
        constexpr int deepest_tree = 1000;  // a damaged one may have a cycle
        std::optional<Ref> name;
        auto node = declared_.system_nodes.find(found->second.node);
        for (int depth = 0; depth < deepest_tree && node != declared_.system_nodes.end(); ++depth) {
            const bool is_part = has_domain(
                node->first, {OTF2_SYSTEM_TREE_DOMAIN_NUMA, OTF2_SYSTEM_TREE_DOMAIN_SOCKET,
                              OTF2_SYSTEM_TREE_DOMAIN_CACHE, OTF2_SYSTEM_TREE_DOMAIN_CORE, OTF2_SYSTEM_TREE_DOMAIN_PU});
            if (has_domain(node->first, {OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY})) return text(node->second.name);
            if (!name && !is_part) name = node->second.name;
            node = declared_.system_nodes.find(node->second.parent);
        }
        return name ? text(*name) : "";
    }

    void add_threads(RankId rank, const std::vector<std::uint64_t>& locations) {
        if (locations.size() > most_threads_per_rank) {
            refuse("rank " + std::to_string(number(rank)) + " has too many threads. " +
                   limits::explain(limits::Limit::most_threads));
        }
        definitions_.ranks[rank].first_thread = definitions_.threads.next_id();
        definitions_.ranks[rank].threads = locations.size();
        for (const std::uint64_t location : locations) {
            const Declarations::Location& declared = declared_.locations.at(location);
            definitions_.threads.add({location, rank, declared.type == OTF2_LOCATION_TYPE_CPU_THREAD,
                                      archive_.strings[declared.name], declared.events,
                                      declared.type == OTF2_LOCATION_TYPE_ACCELERATOR_STREAM});
        }
    }

    /// The groups of other paradigms, such as thread teams, number other things.
    bool is_of_ranks(const Declarations::Group& group) const {
        if (group.paradigm != OTF2_PARADIGM_MPI && group.paradigm != OTF2_PARADIGM_UNKNOWN &&
            group.paradigm != OTF2_PARADIGM_NONE)
            return false;
        return std::ranges::all_of(
            group.members, [&](std::uint64_t member) { return member < definitions_.ranks.size() - first_rank_; });
    }

    CommId derive(Ref communicator, Communicator::Kind kind) {
        const CommId parent = archive_.communicators[communicator];
        if (parent == none<CommId>) return parent;
        Communicator derived = definitions_.communicators[parent];
        derived.kind = kind;
        return definitions_.communicators.add(std::move(derived));
    }

    const Declarations& declared_;
    Archive& archive_;
    Definitions& definitions_;
    const std::uint32_t first_rank_ = definitions_.ranks.size();
    RefMap<RankId> rank_of_process_;
    std::map<std::pair<const void*, std::string>, std::uint32_t> unique_names_;
};

}  // namespace

void resolve(const Declarations& declared, Archive& archive, Definitions& definitions, Anomalies& anomalies) {
    if (definitions.ticks_per_second == 0) {
        definitions.ticks_per_second = 1'000'000'000;
        anomalies.add(no_clock_resolution);
    }
    Resolver resolver(declared, archive, definitions);
    resolver.resolve_regions();
    resolver.resolve_names();
    resolver.resolve_contexts();
    resolver.resolve_counters();
    anomalies.add(locations_left_out, resolver.resolve_ranks());
    resolver.resolve_communicators();
    resolver.resolve_files();
    define_streams(definitions);
}

}  // namespace analyzer
