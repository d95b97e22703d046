#include "analyzer/analyses/plugins/plugins.hpp"

#include <exception>
#include <thread>

#include "analyzer/analyses/plugins/collector.hpp"
#include "analyzer/analyses/plugins/reader.hpp"

namespace analyzer::plugins {
namespace {

std::uint32_t kind_of(RegionKind kind) {
    switch (kind) {
    case RegionKind::mpi: return MPIANALYZE_REGION_MPI;
    case RegionKind::section: return MPIANALYZE_REGION_SECTION;
    case RegionKind::kernel: return MPIANALYZE_REGION_KERNEL;
    case RegionKind::openmp: return MPIANALYZE_REGION_OPENMP;
    default: return MPIANALYZE_REGION_OTHER;
    }
}

bool is_below(std::int32_t id, std::size_t count) {
    return id >= 0 && static_cast<std::size_t>(id) < count;
}

/// No exception passes through the plugin's frames, which are C, in either direction.
class Host : public mpianalyze_host {
public:
    Host(const Loaded& plugin, const Inputs& inputs, Reader& reader)
        : mpianalyze_host{},
          inputs_(inputs),
          trace_(inputs.trace),
          reader_(reader),
          arguments_(plugin.request),
          collector_(trace_, inputs.symbols, plugin.name) {
        name = plugin.name.c_str();
        describe_trace();
        offer_lookups();
        offer_records();
        offer_results();
    }

    Outcome run(decltype(&mpianalyze_plugin_start) start) {
        in_plugin([&] {
            if (const char* reason = start(this)) failure_ = failure_.value_or(reason);
        });
        if (own_failure_) std::rethrow_exception(own_failure_);
        if (failure_) return {std::nullopt, *failure_, std::move(warnings_)};
        for (const std::string& problem : arguments_.problems()) add_warning("T" + problem.substr(1));
        return {collector_.finish(), "", std::move(warnings_)};
    }

private:
    struct Path {
        mpianalyze_path shown;
        std::string description;
        SourceLocation source;
    };

    static Host& of(const mpianalyze_host* host) { return *static_cast<Host*>(const_cast<mpianalyze_host*>(host)); }

    template <class Work>
    void in_plugin(Work work) {
        try {
            work();
        } catch (const std::exception& error) {
            failure_ = std::string("it threw an exception: ") + error.what();
        } catch (...) {
            failure_ = "it threw an exception";
        }
    }

    /// Returns null, or why `work` was refused or has failed.
    template <class Work>
    const char* attempt(const char* function, Work work) noexcept {
        if (std::this_thread::get_id() != thread_) return "only the thread that runs `start` may call the host";
        try {
            try {
                if (own_failure_ || failure_) return "the analysis has failed";
                work();
                return nullptr;
            } catch (const std::invalid_argument& refusal) {
                reason_ = refusal.what();
                add_warning("The plugin " + std::string(name) + " was refused " + function + ": " + reason_ + ".");
                return reason_.c_str();
            }
        } catch (...) {
            own_failure_ = std::current_exception();
            return "the analysis has failed";
        }
    }

    /// What `find()` gives, or else the fallback.
    template <class Value, class Find>
    Value look_up(Value fallback, Find find) noexcept {
        attempt("a lookup", [&] { fallback = find(); });
        return fallback;
    }

    void add_warning(const std::string& sentence) {
        constexpr std::size_t most = 20;
        constexpr std::size_t longest = 1000;
        const std::string kept = sentence.substr(0, longest);
        const bool fits = warnings_.size() < most || warnings_.contains(kept);
        ++warnings_[fits ? kept : "The plugin " + std::string(name) + " has more warnings."];
    }

    void describe_trace() {
        const Time start = trace_.extent.begin;
        const Interval critical = inputs_.critical_path.within(trace_.window);
        version = MPIANALYZE_PLUGIN_VERSION;
        ranks = static_cast<std::int32_t>(trace_.rank_count());
        regions = static_cast<std::int32_t>(trace_.definitions.regions.size());
        paths = static_cast<std::int32_t>(trace_.paths.size());
        complete = inputs_.complete ? 1 : 0;
        program = trace_.definitions.regions[program_region].name.c_str();
        begin = trace_.window.begin - start;
        end = trace_.window.end - start;
        critical_begin = critical.begin - start;
        critical_end = critical.end - start;
        for (const Region& one : trace_.definitions.regions) regions_.push_back({one.name.c_str(), kind_of(one.kind)});
    }

    const mpianalyze_path* find_path(std::int32_t given) {
        if (!is_below(given, trace_.paths.size())) return nullptr;
        const auto id = static_cast<PathId>(given);
        const auto [place, is_new] = paths_.try_emplace(id);
        Path& found = place->second;
        if (!is_new) return &found.shown;
        const CallPath& node = trace_.paths[id];
        found.description = inputs_.symbols.describe(id);
        found.source = inputs_.symbols.locate(id);
        found.shown = {static_cast<std::int32_t>(node.parent),
                       static_cast<std::int32_t>(node.region),
                       static_cast<std::int32_t>(node.leads_to),
                       found.source.line,
                       found.description.c_str(),
                       found.source.function.c_str(),
                       found.source.file.c_str()};
        return &found.shown;
    }

    PathId id_of(const mpianalyze_path* shown) const {
        if (shown == nullptr) return none<PathId>;
        for (const auto& [id, known] : paths_) {
            if (&known.shown == shown) return id;
        }
        throw std::invalid_argument("a finding's path must be one that the host gave");
    }

    void offer_lookups() {
        text_argument = [](const mpianalyze_host* host, const char* key, const char* fallback) {
            const char* found =
                of(host).look_up<const char*>(nullptr, [&] { return of(host).arguments_.text(key ? key : ""); });
            return found != nullptr ? found : fallback;
        };
        time_argument = [](const mpianalyze_host* host, const char* key, std::uint64_t fallback) {
            return of(host).look_up(fallback,
                                    [&] { return of(host).arguments_.time(key ? key : "").value_or(fallback); });
        };
        size_argument = [](const mpianalyze_host* host, const char* key, std::uint64_t fallback) {
            return of(host).look_up(fallback,
                                    [&] { return of(host).arguments_.size(key ? key : "").value_or(fallback); });
        };
        region = [](const mpianalyze_host* host, std::int32_t id) -> const mpianalyze_region* {
            return is_below(id, of(host).regions_.size()) ? &of(host).regions_[id] : nullptr;
        };
        path = [](const mpianalyze_host* host, std::int32_t id) {
            return of(host).look_up<const mpianalyze_path*>(nullptr, [&] { return of(host).find_path(id); });
        };
        node_of = [](const mpianalyze_host* host, std::int32_t rank) {
            const Definitions& all = of(host).trace_.definitions;
            return is_below(rank, all.ranks.size()) ? all.nodes[all.ranks[static_cast<RankId>(rank)].node].c_str()
                                                    : nullptr;
        };
        communicator_name = [](const mpianalyze_host* host, std::int32_t id) {
            const auto& all = of(host).trace_.definitions.communicators;
            return is_below(id, all.size()) ? all[static_cast<CommId>(id)].name.c_str() : nullptr;
        };
    }

    /// The first rank and the one past the last.
    std::pair<std::uint32_t, std::uint32_t> ranks_of(std::int32_t rank, bool has_callback) const {
        if (!has_callback) throw std::invalid_argument("there is no callback");
        if (rank == MPIANALYZE_ALL_RANKS) return {0, ranks};
        if (!is_below(rank, trace_.rank_count())) throw std::invalid_argument("the trace has no such rank");
        return {rank, rank + 1};
    }

    /// Returns whether to go on.
    template <class Record, class Callback>
    bool hand_over(const Record* record, Callback visit, void* state) {
        int verdict = 0;
        in_plugin([&] { verdict = visit(this, record, state); });
        return verdict == 0 && !failure_ && !own_failure_;
    }

    template <RecordKind kind, class Record>
    static const char* each(const mpianalyze_host* host, std::int32_t rank,
                            int (*visit)(const mpianalyze_host*, const Record*, void*), void* state) {
        Host& self = of(host);
        return self.attempt("a reading", [&] {
            const auto [first, last] = self.ranks_of(rank, visit != nullptr);
            self.reader_.read(kind, first, last, [&](const void* record) {
                return self.hand_over(static_cast<const Record*>(record), visit, state);
            });
        });
    }

    void read_totals(std::int32_t rank, mpianalyze_total_callback visit, void* state) {
        const std::pair<std::uint32_t, std::uint32_t> wanted = ranks_of(rank, visit != nullptr);
        const std::vector<ProfileRow>& rows = inputs_.profile.rows;
        for (auto row =
                 std::ranges::partition_point(rows, [&](const ProfileRow& r) { return number(r.rank) < wanted.first; });
             row != rows.end() && number(row->rank) < wanted.second; ++row) {
            const mpianalyze_total total{row->visits,
                                         row->time,
                                         row->waiting,
                                         row->on_path,
                                         row->delay.total(),
                                         static_cast<std::int32_t>(row->rank),
                                         static_cast<std::int32_t>(trace_.definitions.index_in_rank(row->thread)),
                                         static_cast<std::int32_t>(row->path),
                                         static_cast<std::int32_t>(trace_.paths[row->path].region)};
            if (!hand_over(&total, visit, state)) return;
        }
    }

    void offer_records() {
        each_step = each<RecordKind::step, mpianalyze_step>;
        each_call = each<RecordKind::call, mpianalyze_call>;
        each_message = each<RecordKind::message, mpianalyze_message>;
        each_collective = each<RecordKind::collective, mpianalyze_collective>;
        each_wait = each<RecordKind::wait, mpianalyze_wait>;
        each_critical_step = each<RecordKind::critical_step, mpianalyze_step>;
        each_total = [](const mpianalyze_host* host, std::int32_t rank, mpianalyze_total_callback visit, void* state) {
            return of(host).attempt("a reading", [&] { of(host).read_totals(rank, visit, state); });
        };
    }

    void offer_results() {
        add_finding = [](const mpianalyze_host* host, const mpianalyze_finding* finding) {
            return of(host).attempt("a finding", [&] {
                if (finding == nullptr) throw std::invalid_argument("it is NULL");
                of(host).collector_.add_finding(*finding, of(host).id_of(finding->path));
            });
        };
        add_table = [](const mpianalyze_host* host, const char* table_name, const char* title,
                       const mpianalyze_column* columns, std::size_t count, std::uint32_t* table) {
            // Rows for a table that was refused must not land in another.
            if (table != nullptr) *table = UINT32_MAX;
            return of(host).attempt("a table", [&] {
                if (table == nullptr) throw std::invalid_argument("there is no place for its number");
                *table = of(host).collector_.add_table(table_name, title, columns, count);
            });
        };
        add_row = [](const mpianalyze_host* host, std::uint32_t table, const mpianalyze_value* values) {
            return of(host).attempt("a row", [&] { of(host).collector_.add_row(table, values); });
        };
        warn = [](const mpianalyze_host* host, const char* sentence) {
            of(host).attempt("a warning", [&] {
                of(host).add_warning("The plugin " + std::string(host->name) + " warns: " + (sentence ? sentence : ""));
            });
        };
    }

    const Inputs& inputs_;
    const Trace& trace_;
    Reader& reader_;
    support::PluginArguments arguments_;
    Collector collector_;
    std::thread::id thread_ = std::this_thread::get_id();
    std::vector<mpianalyze_region> regions_;
    std::map<PathId, Path> paths_;
    std::map<std::string, std::uint64_t> warnings_;
    std::string reason_;
    std::optional<std::string> failure_;  // the plugin's
    std::exception_ptr own_failure_;
};

}  // namespace

Outcome run_plugin(const Loaded& plugin, const Inputs& inputs, Reader& reader) {
    return Host(plugin, inputs, reader).run(reinterpret_cast<decltype(&mpianalyze_plugin_start)>(plugin.start));
}

}  // namespace analyzer::plugins
