// The HDF5 report: compressed tables of records. docs/outputs.md describes them.
#include <array>

#include "analyzer/match/messages.hpp"
#include "analyzer/plugins/report.hpp"
#include "analyzer/report/hdf5_table.hpp"
#include "analyzer/report/report.hpp"
#include "analyzer/store/sorter.hpp"

namespace analyzer {
namespace {

using namespace hdf5;

constexpr std::uint32_t schema = 1;

struct MessageRow {
    RankId sender;
    RankId receiver;
    CommId communicator;
    std::uint32_t tag;
    std::uint64_t bytes;
    Time send_enter, post_enter, receive_enter, receive_leave;
};

struct WaitOfThread {
    Wait wait;
    ThreadId thread;
    PathId path;
};

struct SegmentOfThread {
    Interval interval;
    ThreadId thread;
};

struct ValueOfThread {
    CounterValue value;
    ThreadId thread;
};

/// Collective. Brings what `produce(rank, post)` posts to the leader, in the order of the ranks.
template <class Row, class Produce>
void send_to_leader(const Trace& trace, Mail<Row>& mail, Produce produce) {
    each_rank(trace, [&](const Rank& rank) {
        Outbox outbox(mail, rank.id);
        produce(rank, [&](const Row& row) { outbox.post(0, row); });
        outbox.close();
    });
    mail.deliver();
}

/// The tables with a row for each event of some kind.
struct Details {
    explicit Details(const Trace& trace)
        : messages(trace.team, 1), waits(trace.team, 1), segments(trace.team, 1), values(trace.team, 1) {
        const MessageMatching matching(trace);
        send_to_leader(trace, messages, [&](const Rank& rank, const auto& post) {
            matching.each_message(rank, [&](const Message& m) {
                if (m.kind != Message::Kind::data || !trace.window.contains(m.send.enter)) return;
                post({m.sender, m.receiver, m.communicator, m.tag, m.bytes, m.send.enter, m.post.enter, m.receive.enter,
                      m.receive.leave});
            });
        });
        send_to_leader(trace, waits, [](const Rank& rank, const auto& post) {
            for (const Thread& thread : rank.threads) {
                for (const Wait& wait : thread.waits) post({wait, thread.id, thread.paths[wait.node]});
            }
        });
        send_to_leader(trace, segments, [](const Rank& rank, const auto& post) {
            for (const Thread& thread : rank.threads) {
                for (const Interval& interval : thread.critical_path) post({interval, thread.id});
            }
        });
        send_to_leader(trace, values, [&](const Rank& rank, const auto& post) {
            for (const Thread& thread : rank.threads) {
                for (const CounterValue& value : thread.counter_values) {
                    if (trace.window.contains(value.time)) post({value, thread.id});
                }
            }
        });
    }

    Mail<MessageRow> messages;
    Mail<WaitOfThread> waits;
    Mail<SegmentOfThread> segments;
    Mail<ValueOfThread> values;
};

void write_paths(hid_t file, const Analysis& analysis) {
    using enum Field::Type;
    const Trace& trace = analysis.trace;
    std::vector<std::string> regions, descriptions, functions, files;
    std::vector<std::uint32_t> lines;
    for (std::uint32_t id = 0; id < trace.paths.size(); ++id) {
        SourceLocation location = analysis.symbols.locate(PathId{id});
        regions.push_back(trace.region_of(PathId{id}).name);
        descriptions.push_back(analysis.symbols.describe(PathId{id}));
        functions.push_back(std::move(location.function));
        files.push_back(std::move(location.file));
        lines.push_back(location.line);
    }
    TableWriter paths(file, "call_paths",
                      {{"path", integer},
                       {"parent", integer},
                       text_field("region", regions),
                       text_field("description", descriptions),
                       text_field("function", functions),
                       text_field("file", files),
                       {"line", integer}});
    for (std::uint32_t id = 0; id < trace.paths.size(); ++id) {
        paths.add(id, trace.paths[PathId{id}].parent, regions[id], descriptions[id], functions[id], files[id],
                  lines[id]);
    }
    paths.close();

    TableWriter profile(file, "profile",
                        {{"rank", integer},
                         {"thread", integer},
                         {"path", integer},
                         text_field("region", regions),
                         {"visits", large_integer},
                         {"time", real},
                         {"waiting", real},
                         {"on_path", real},
                         {"short_term_delay", real},
                         {"long_term_delay", real}});
    for (const ProfileRow& row : analysis.results.profile.rows) {
        profile.add(row.rank, trace.definitions.index_in_rank(row.thread), row.path, regions[number(row.path)],
                    row.visits, seconds(row.time), seconds(row.waiting), seconds(row.on_path),
                    seconds(row.delay.short_term), seconds(row.delay.long_term));
    }
    profile.close();
}

void write_details(hid_t file, const Trace& trace, const Details& details) {
    using enum Field::Type;
    const Definitions& definitions = trace.definitions;
    const auto since_start = [&](Time time) { return seconds(time - trace.extent.begin); };

    TableWriter messages(file, "messages",
                         {{"sender", integer},
                          {"receiver", integer},
                          {"communicator", integer},
                          {"tag", integer},
                          {"bytes", large_integer},
                          {"send_enter", real},
                          {"post_enter", real},
                          {"receive_enter", real},
                          {"receive_leave", real}});
    details.messages.each(0, [&](const MessageRow& m) {
        messages.add(m.sender, m.receiver, m.communicator, m.tag, m.bytes, since_start(m.send_enter),
                     since_start(m.post_enter), since_start(m.receive_enter), since_start(m.receive_leave));
    });
    messages.close();

    std::vector<std::string_view> kinds(wait_kind_count);
    for (std::size_t kind = 0; kind < wait_kind_count; ++kind) kinds[kind] = describe(static_cast<WaitKind>(kind)).key;
    TableWriter waits(file, "waits",
                      {{"rank", integer},
                       {"thread", integer},
                       {"path", integer},
                       text_field("kind", kinds),
                       {"begin", real},
                       {"end", real},
                       {"time", real},
                       {"cause_rank", integer}});
    details.waits.each(0, [&](const WaitOfThread& row) {
        const Wait& wait = row.wait;
        waits.add(definitions.rank_of(row.thread), definitions.index_in_rank(row.thread), row.path,
                  describe(wait.kind).key, since_start(wait.begin), since_start(wait.end), seconds(wait.amount),
                  wait.cause == none<ThreadId> ? none<RankId> : definitions.rank_of(wait.cause));
    });
    waits.close();

    const auto earlier = [](const SegmentOfThread& a, const SegmentOfThread& b) {
        return a.interval.begin < b.interval.begin;
    };
    Sorter<SegmentOfThread, decltype(earlier)> sorter(earlier);
    details.segments.each(0, [&](const SegmentOfThread& row) { sorter.add(row); });
    TableWriter segments(file, "critical_path",
                         {{"rank", integer}, {"thread", integer}, {"begin", real}, {"end", real}});
    sorter.drain([&](const SegmentOfThread& row) {
        segments.add(definitions.rank_of(row.thread), definitions.index_in_rank(row.thread),
                     since_start(row.interval.begin), since_start(row.interval.end));
    });
    segments.close();
}

void write_probes(hid_t file, const std::vector<ProbeTotal>& probes) {
    using enum Field::Type;
    std::vector<std::string_view> names;
    names.reserve(probes.size());
    for (const ProbeTotal& probe : probes) names.emplace_back(probe.name);
    TableWriter table(file, "probes",
                      {text_field("function", names), {"rank", integer}, {"count", large_integer}, {"time", real}});
    for (const ProbeTotal& probe : probes) {
        for (std::uint32_t rank = 0; rank < probe.counts.size(); ++rank)
            table.add(probe.name, rank, probe.counts[RankId{rank}], seconds(probe.time.per_rank[RankId{rank}]));
    }
    table.close();
}

void write_counters(hid_t file, const Analysis& analysis, const Details& details) {
    using enum Field::Type;
    const Definitions& definitions = analysis.trace.definitions;
    std::vector<std::string_view> names, units;
    for (const Counter& counter : definitions.counters) {
        names.emplace_back(counter.name);
        units.emplace_back(counter.unit);
    }
    const std::array<std::string_view, 2> kinds{"count", "level"};
    TableWriter counters(file, "counters",
                         {{"counter", integer},
                          {"rank", integer},
                          text_field("name", names),
                          text_field("unit", units),
                          text_field("kind", kinds),
                          {"value", real}});
    for (std::uint32_t id = 0; id < names.size(); ++id) {
        const std::string_view kind = kinds[definitions.counters[CounterId{id}].mode == Counter::Mode::absolute];
        std::uint32_t rank = 0;
        for (const double value : analysis.results.profile.counters[CounterId{id}]) {
            counters.add(id, rank++, names[id], units[id], kind, value);
        }
    }
    counters.close();

    TableWriter values(file, "counter_values",
                       {{"counter", integer}, {"rank", integer}, {"thread", integer}, {"time", real}, {"value", real}});
    details.values.each(0, [&](const ValueOfThread& row) {
        values.add(row.value.counter, definitions.rank_of(row.thread), definitions.index_in_rank(row.thread),
                   seconds(row.value.time - analysis.trace.extent.begin), row.value.value);
    });
    values.close();
}

void write_library(hid_t file, const MpiLibrary& library) {
    using enum Field::Type;
    std::vector<std::string_view> names, values;
    for (const auto& [name, value] : library.settings) {
        names.emplace_back(name);
        values.emplace_back(value);
    }
    TableWriter settings(file, "mpit_settings", {text_field("name", names), text_field("value", values)});
    for (const auto& [name, value] : library.settings) settings.add(name, value);
    settings.close();

    names.clear();
    for (const SampledVariable& variable : library.variables) names.emplace_back(variable.name);
    TableWriter variables(file, "mpit_variables",
                          {text_field("name", names), {"rank", integer}, {"min", real}, {"max", real}, {"last", real}});
    for (const SampledVariable& variable : library.variables) {
        for (const auto& [rank, min, max, last] : variable.per_rank) variables.add(variable.name, rank, min, max, last);
    }
    variables.close();
}

void write_openmp(hid_t file, const Results& results) {
    using enum Field::Type;
    const OpenMp& openmp = results.threads.openmp;
    if (openmp.threads.empty()) return;
    TableWriter ranks(file, "openmp",
                      {{"rank", integer},
                       {"threads", integer},
                       {"barrier_wait", real},
                       {"lock_wait", real},
                       {"task_wait", real},
                       {"imbalance", real},
                       {"serial", real},
                       {"idle", real}});
    for (RankId rank{}; number(rank) < openmp.threads.size(); rank = RankId{number(rank) + 1}) {
        const auto waited = [&](WaitKind kind) { return seconds(results.summary.wait(kind).sum.per_rank[rank]); };
        ranks.add(rank, openmp.threads[rank], waited(WaitKind::omp_barrier), waited(WaitKind::omp_lock),
                  waited(WaitKind::omp_task), seconds(openmp.imbalance.per_rank[rank]),
                  seconds(openmp.serial.per_rank[rank]), seconds(openmp.idle.per_rank[rank]));
    }
    ranks.close();

    std::vector<std::string_view> names;
    names.reserve(openmp.regions.size());
    for (const ParallelRegion& region : openmp.regions) names.emplace_back(region.name);
    TableWriter regions(file, "parallel_regions",
                        {text_field("region", names),
                         {"visits", large_integer},
                         {"threads", integer},
                         {"time", real},
                         {"imbalance", real},
                         {"work", real},
                         {"barrier_wait", real},
                         {"lock_wait", real}});
    for (const ParallelRegion& region : openmp.regions) {
        regions.add(region.name, region.visits, region.threads, region.time, region.imbalance, region.work,
                    region.barrier_wait, region.lock_wait);
    }
    regions.close();
}

void write_table(hid_t parent, const plugins::ResultTable& table) {
    using Type = plugins::ResultTable::Type;
    std::vector<Field> fields;
    for (const auto& [name, type] : table.columns) {
        std::vector<std::string_view> texts;
        for (const auto& row : table.rows) {
            if (const auto* text = std::get_if<std::string>(&row[fields.size()])) texts.emplace_back(*text);
        }
        const bool is_whole = type == Type::integer || type == Type::bytes;
        fields.push_back(type == Type::text ? text_field(name.c_str(), texts)
                                            : Field{name.c_str(), is_whole ? Field::large_integer : Field::real});
    }
    TableWriter writer(parent, table.name.c_str(), std::move(fields));
    for (const auto& row : table.rows) writer.add_cells(row);
    writer.close();
}

void write_findings(hid_t file, const Results& results) {
    using enum plugins::ResultTable::Type;
    plugins::ResultTable table{"findings",
                               "",
                               {{"kind", text},
                                {"plugin", text},
                                {"title", text},
                                {"cost", time},
                                {"ranks", text},
                                {"where", text},
                                {"message", text},
                                {"advice", text}}};
    for (const auto& [finding, plugin] : plugins::all_findings(results)) {
        table.rows.push_back({std::string(finding->kind), std::string(plugin), std::string(finding->title),
                              finding->cost, finding->ranks.empty() ? std::string() : name_ranks(finding->ranks),
                              finding->where, finding->message, finding->advice});
    }
    write_table(file, table);
}

void write_plugins(hid_t file, const std::vector<plugins::Output>& outputs) {
    if (outputs.empty()) return;
    const Handle all(H5Gcreate2(file, "plugins", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    for (const plugins::Output& output : outputs) {
        const Handle group(H5Gcreate2(all, output.name.c_str(), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
        for (const plugins::ResultTable& table : output.tables) write_table(group, table);
    }
}

void write_anomalies(hid_t file, const std::vector<Anomaly>& anomalies) {
    std::vector<std::string_view> kinds, messages;
    for (const Anomaly& anomaly : anomalies) {
        kinds.emplace_back(anomaly.kind);
        messages.emplace_back(anomaly.message);
    }
    TableWriter table(file, "anomalies",
                      {text_field("kind", kinds), {"count", Field::large_integer}, text_field("message", messages)});
    for (const Anomaly& anomaly : anomalies) table.add(anomaly.kind, anomaly.count, anomaly.message);
    table.close();
}

void write_attributes(hid_t file, const Analysis& analysis) {
    const auto write_count = [&](const char* name, std::uint64_t count) {
        write_attribute(file, name, H5T_NATIVE_INT64, &count);
    };
    const double duration = seconds(analysis.trace.window.length());
    write_count("schema", schema);
    write_count("ranks", analysis.trace.rank_count());
    write_count("events", analysis.results.profile.events);
    write_count("complete", analysis.results.complete ? 1 : 0);
    write_attribute(file, "duration", H5T_NATIVE_DOUBLE, &duration);
}

}  // namespace

void write_hdf5_report(const Analysis& analysis, const std::string& path) {
    const Details details(analysis.trace);
    if (!analysis.trace.team.leads()) return;
    // The library's clean-up at exit crashes on a file that could not be closed.
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    try {
        errno = 0;
        Handle file(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
        errno = 0;
        write_attributes(file, analysis);
        write_paths(file, analysis);
        write_details(file, analysis.trace, details);
        write_counters(file, analysis, details);
        if (!analysis.results.probes.empty()) write_probes(file, analysis.results.probes);
        write_library(file, analysis.results.library);
        write_openmp(file, analysis.results);
        write_findings(file, analysis.results);
        write_plugins(file, analysis.results.plugins);
        write_anomalies(file, analysis.results.anomalies);
        file.close();
    } catch (const std::system_error& error) {
        throw std::runtime_error("cannot write " + path + ": " + error.code().message());
    }
}

}  // namespace analyzer
