// The GPUs in the reports.
#include <fmt/core.h>

#include <map>

#include "analyzer/analyses/catalogue/event_table.hpp"
#include "analyzer/analyses/gpu/gpu.hpp"
#include "analyzer/model/devices.hpp"
#include "analyzer/model/timeline.hpp"

namespace analyzer {
namespace {

constexpr std::size_t most_kernels_in_text = 4;
/// Kernels with less of their time on the critical path are hidden behind the host's work.
constexpr double hidden_share = 0.05;

DeviceTotals total_device_work(const Trace& trace, const Profile& profile, const DeviceUse& use) {
    DeviceTotals totals;
    if (!trace.definitions.has_devices()) return totals;
    std::map<std::pair<RegionKind, std::string_view>, DeviceTotal> named;
    const auto total_of = [&](PathId path) -> DeviceTotal& {
        const Region& region = trace.region_of(path);
        return named.try_emplace({region.kind, region.name}, DeviceTotal{region.name}).first->second;
    };
    for (const LaunchRow& row : use.launches) {
        DeviceTotal& total = total_of(row.path);
        total.count += row.count;
        total.bytes += row.bytes;
        total.time += row.time;
    }
    for (const ProfileRow& row : profile.rows) {
        if (trace.region_of(row.path).does == Does::on_device) total_of(row.path).on_path += row.on_path;
    }
    for (const auto& [key, total] : named) {
        const bool is_kernel = key.first == RegionKind::gpu_kernel;
        (is_kernel ? totals.kernels : totals.copies).push_back(total);
        DeviceTotal& all = is_kernel ? totals.all_kernels : totals.all_copies;
        all = {"", all.count + total.count, all.bytes + total.bytes, all.time + total.time,
               all.on_path + total.on_path};
    }
    sort_descending(totals.kernels, &DeviceTotal::time);
    sort_descending(totals.copies, &DeviceTotal::time);
    return totals;
}

struct DeviceRow {
    RankId rank;
    Duration busy, computing, idle;
};

std::vector<DeviceRow> device_rows(const DeviceUse& use, const CriticalPath& path) {
    std::vector<DeviceRow> rows;
    for (RankId id{}; number(id) < use.ranks.size(); id = RankId{number(id) + 1}) {
        const RankDevice& rank = use.ranks[id];
        rows.push_back(
            {id, rank.busy, rank.computing_in_run, rank.is_used ? path.interval.length() - rank.busy_in_run : 0});
    }
    return rows;
}

const Table<DeviceTotal> kernels_table("gpu_kernels", "Each kernel of a GPU, over all ranks.",
                                       {{"name", &DeviceTotal::name, Unit::text, "Its demangled name"},
                                        {"count", &DeviceTotal::count, Unit::count, "How often it ran"},
                                        {"time", &DeviceTotal::time, Unit::seconds, "Time on the devices"},
                                        {"on_path", &DeviceTotal::on_path, Unit::seconds,
                                         "Time on the critical path"}});

const Table<DeviceTotal> copies_table("gpu_copies", "The copies of GPUs in each direction, over all ranks.",
                                      {{"name", &DeviceTotal::name, Unit::text, "The direction"},
                                       {"count", &DeviceTotal::count, Unit::count, "Copies"},
                                       {"time", &DeviceTotal::time, Unit::seconds, "Time on the devices"},
                                       {"bytes", &DeviceTotal::bytes, Unit::bytes, "What they moved"},
                                       {"on_path", &DeviceTotal::on_path, Unit::seconds, "Time on the critical path"}});

const Table<DeviceRow> devices_table(
    "gpu_devices", "Each rank of a trace with GPUs. Its streams count as one device.",
    {{"rank", &DeviceRow::rank, Unit::id, rank_meaning},
     {"busy", &DeviceRow::busy, Unit::seconds, "Time with a kernel or a copy"},
     {"computing", &DeviceRow::computing, Unit::seconds, "Time with a kernel, between the start and the end of MPI"},
     {"idle", &DeviceRow::idle, Unit::seconds, "Time with neither, between the start and the end of MPI"}});

void write_gpu(Page& page, const DeviceUse& use, const DeviceTotals& totals, const CriticalPath& path) {
    const DeviceTotal& kernels = totals.all_kernels;
    const DeviceTotal& copies = totals.all_copies;
    if (kernels.count + copies.count == 0) return;
    const double whole = seconds(kernels.time + copies.time);
    const auto on_path = [&](const DeviceTotal& total) {
        return percent_text(seconds(total.on_path), seconds(path.interval.length())) + " of the critical path";
    };
    page.heading(
        fmt::format("On the GPUs: {} in {}", count_text(kernels.count, "kernel"), time_text(seconds(kernels.time))));
    Duration rest = kernels.time;
    for (const DeviceTotal& kernel : first_few(totals.kernels, most_kernels_in_text)) {
        page.line(time_and_percent(seconds(kernel.time), whole),
                  fmt::format("{}: {}, {}", kernel.name, count_text(kernel.count, "run"), on_path(kernel)));
        rest -= kernel.time;
    }
    if (totals.kernels.size() > most_kernels_in_text)
        page.line(time_and_percent(seconds(rest), whole),
                  count_text(totals.kernels.size() - most_kernels_in_text, "other kernel"));
    if (copies.count > 0)
        page.line(time_and_percent(seconds(copies.time), whole),
                  fmt::format("copies: {} with {}, {}", count_text(copies.count),
                              size_text(static_cast<double>(copies.bytes)), on_path(copies)));
    if (seconds(kernels.on_path) * static_cast<double>(use.ranks.size()) < hidden_share * seconds(kernels.time))
        page.line("  ", "The host hardly ever waits for these kernels, so faster ones would gain next to nothing.");
    const auto percent = [](double factor) { return percent_text(factor, 1); };
    page.line("  ", fmt::format("Device efficiency {} = load balance {} x copies {} x orchestration {}",
                                percent(use.efficiency.parallel), percent(use.efficiency.load_balance),
                                percent(use.efficiency.copies), percent(use.efficiency.orchestration)));
}

void write_gpu(JsonWriter& json, const DeviceUse& use, const DeviceTotals& totals, const CriticalPath& path) {
    if (use.ranks.empty()) return;
    const auto write_column = [&](Duration DeviceRow::*column) {
        Sum sum;
        for (const DeviceRow& row : device_rows(use, path)) sum.per_rank.add(row.*column);
        json.object([&] { write_sum(json, sum); });
    };
    json.key("gpu").object([&] {
        json.key("kernels").rows_by_name(kernels_table, totals.kernels);
        json.key("copies").object([&] {
            json.members(copies_table, totals.all_copies, 1);
            json.key("per_direction").rows_by_name(copies_table, totals.copies);
        });
        json.key("busy");
        write_column(&DeviceRow::busy);
        json.key("idle");
        write_column(&DeviceRow::idle);
    });
}

void write_gpu(TableSink& sink, const DeviceUse& use, const DeviceTotals& totals, const CriticalPath& path) {
    if (use.ranks.empty()) return;
    sink.write(kernels_table, totals.kernels);
    sink.write(copies_table, totals.copies);
    sink.write(devices_table, device_rows(use, path));
}

struct OperationRow {
    RankId rank;
    std::uint32_t thread;
    std::string_view name, kind, stream;
    Time begin, end;
    Duration time;
    std::uint64_t bytes;
    std::optional<Duration> launched;
    PathId path;
};

const EventTable<OperationRow> operations_table(
    "gpu_operations", "Each kernel and copy.",
    {{"rank", &OperationRow::rank, Unit::id, rank_meaning},
     {"thread", &OperationRow::thread, Unit::id, "Its stream's number among the rank's threads"},
     {"name", &OperationRow::name, Unit::text, "The kernel's name, or the copy's direction"},
     {"kind", &OperationRow::kind, Unit::text, "`kernel` or `copy`"},
     {"stream", &OperationRow::stream, Unit::text, "The name of its stream or queue"},
     {"begin", &OperationRow::begin, Unit::seconds, "When it began"},
     {"end", &OperationRow::end, Unit::seconds, "When it ended"},
     {"time", &OperationRow::time, Unit::seconds, "Its time on the device"},
     {"bytes", &OperationRow::bytes, Unit::bytes, "What a copy moved"},
     {"launched", &OperationRow::launched, Unit::seconds, "When the host entered the call that launched it"},
     {"path", &OperationRow::path, Unit::id, "The call path of that call"}});

OperationRow operation_row(const Trace& trace, const Rank& rank, const DeviceOperation& operation) {
    const Thread& stream = rank.threads[operation.place.thread];
    const Thread& host = rank.threads[operation.launch.thread];
    const Region& region = trace.region_of(stream.path_of(operation.place.step));
    const StringId name = trace.definitions.threads[stream.id].name;
    const Time start = trace.extent.begin;
    const Interval interval{stream.times.at(operation.place.step), stream.times.at(operation.place.step + 1)};
    const bool is_launched = operation.launch.exists();
    return {rank.id,
            operation.place.thread,
            region.name,
            region.kind == RegionKind::gpu_kernel ? "kernel" : "copy",
            name == none<StringId> ? std::string_view() : trace.definitions.strings[name],
            interval.begin - start,
            interval.end - start,
            interval.within(trace.window).length(),
            operation.bytes,
            is_launched ? std::optional(host.times.at(operation.launch.step) - start) : std::nullopt,
            is_launched ? host.path_of(operation.launch.step) : none<PathId>};
}

void write_operations(TableSink& sink, const Trace& trace) {
    if (!trace.definitions.has_devices()) return;
    write_events(sink, trace, operations_table, [&trace](const Rank& rank, Lanes<OperationRow>& lanes) {
        if (const DeviceWork* work = rank.parts.find<DeviceWork>()) {
            lanes.add(work->operations,
                      [&trace, &rank](const DeviceOperation& one) { return operation_row(trace, rank, one); });
        }
    });
}

}  // namespace

void add_gpu(Catalogue& all) {
    all.stages.add(total_device_work);
    all.add_pattern(Cause::threads, find_slow_kernels);
    all.add_pattern(Cause::threads, find_lone_copies);
    all.add_pattern(Cause::threads, find_launch_overhead);
    all.add_pattern(Cause::threads, find_starvation);
    all.add_text(write_gpu);
    all.add_json(write_gpu);
    all.add_tables({&kernels_table, &copies_table, &devices_table}, write_gpu);
    all.add_tables({&operations_table}, write_operations);
}

}  // namespace analyzer
