// The call tree and the profile as tables.

#include "analyzer/analyses/catalogue/catalogue.hpp"

namespace analyzer {
namespace {

struct PathRow {
    PathId path, parent;
    std::string region, description, function, file;
    std::uint32_t line;
};

const Table<PathRow> call_paths_table("call_paths", "Each call path.",
                                      {
                                          {"path", &PathRow::path, Unit::id, "Its number"},
                                          {"parent", &PathRow::parent, Unit::id, "The path of its caller"},
                                          {"region", &PathRow::region, Unit::text, "Its innermost region"},
                                          {"description", &PathRow::description, Unit::text, "Its name in the report"},
                                          {"function", &PathRow::function, Unit::text,
                                           "The function of its call site, or its own"},
                                          {"file", &PathRow::file, Unit::text, "The source file of that place"},
                                          {"line", &PathRow::line, Unit::id, "The line there; 0 if it is not known"},
                                      });

struct ThreadProfileRow {
    RankId rank;
    std::uint32_t thread;
    PathId path;
    std::string_view region;
    std::uint64_t visits;
    Duration time, waiting, on_path, short_term, long_term;
};

const Table<ThreadProfileRow> profile_table(
    "profile", "Each thread and call path.",
    {
        {"rank", &ThreadProfileRow::rank, Unit::id, rank_meaning},
        {"thread", &ThreadProfileRow::thread, Unit::id, thread_meaning},
        {"path", &ThreadProfileRow::path, Unit::id, path_meaning},
        {"region", &ThreadProfileRow::region, Unit::text, "Its innermost region"},
        {"visits", &ThreadProfileRow::visits, Unit::count, "How often it was entered"},
        {"time", &ThreadProfileRow::time, Unit::seconds, "Time in it, without callees"},
        {"waiting", &ThreadProfileRow::waiting, Unit::seconds, "The part spent waiting"},
        {"on_path", &ThreadProfileRow::on_path, Unit::seconds, "The part on the critical path"},
        {"short_term_delay", &ThreadProfileRow::short_term, Unit::seconds, "The waiting that it caused directly"},
        {"long_term_delay", &ThreadProfileRow::long_term, Unit::seconds, "The waiting that this caused in turn"},
    });

void write_profile(TableSink& sink, const Trace& trace, Symbols& symbols, const Profile& profile) {
    if (!trace.team.leads()) return;
    std::vector<PathRow> paths;
    ThreadProfileRow widest{};
    for (PathId id{}; number(id) < trace.paths.size(); id = PathId{number(id) + 1}) {
        const SourceLocation place = symbols.locate(id);
        const std::string& region = trace.region_of(id).name;
        paths.push_back(
            {id, trace.paths[id].parent, region, symbols.describe(id), place.function, place.file, place.line});
        if (region.size() > widest.region.size()) widest.region = region;
    }
    sink.write(call_paths_table, paths);
    const auto each_row = [&](const auto& add) {
        for (const ProfileRow& row : profile.rows) {
            add({row.rank, trace.definitions.index_in_rank(row.thread), row.path, trace.region_of(row.path).name,
                 row.visits, row.time, row.waiting, row.on_path, row.delay.short_term, row.delay.long_term});
        }
    };
    sink.stream(profile_table, each_row, widest);
}

}  // namespace

void add_profile(Catalogue& all) {
    all.add_tables({&call_paths_table, &profile_table}, write_profile);
}

}  // namespace analyzer
