// The efficiencies and the sections in the reports.
#include <fmt/core.h>

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "analyzer/analyses/efficiency/efficiency.hpp"
#include "analyzer/core/profile/devices.hpp"
#include "analyzer/model/processes.hpp"

namespace analyzer {
namespace {

constexpr std::size_t most_sections_in_text = 3;

const Table<Efficiency> efficiency_table(
    "efficiency", "The run, in one row. Useful time is time outside MPI.",
    {{"parallel", &Efficiency::parallel, Unit::fraction, "Mean useful time over the length of the run"},
     {"load_balance", &Efficiency::load_balance, Unit::fraction, "Mean over largest useful time"},
     {"communication", &Efficiency::communication, Unit::fraction, "Largest useful time over the length of the run"},
     {"serialization", &Efficiency::serialization, Unit::fraction,
      "Largest useful time over the time on an ideal network"},
     {"transfer", &Efficiency::transfer, Unit::fraction, "Time on an ideal network over the length of the run"}});

const Table<DeviceUse::Efficiency> device_efficiency_table(
    "gpu_efficiency", "The GPUs of the run, in one row.",
    {{"device", &DeviceUse::Efficiency::parallel, Unit::fraction, "Mean time in kernels over the length of the run"},
     {"device_load_balance", &DeviceUse::Efficiency::load_balance, Unit::fraction, "Mean over largest time in kernels"},
     {"device_copies", &DeviceUse::Efficiency::copies, Unit::fraction,
      "Largest time in kernels over largest busy time"},
     {"device_orchestration", &DeviceUse::Efficiency::orchestration, Unit::fraction,
      "Largest busy time over the length of the run"}});

const Table<Section> sections_table(
    "sections", "Each named section, with all that it calls.",
    {{"section", &Section::name, Unit::text, "Its name"},
     {"count", &Section::visits, Unit::count, "Visits on all ranks"},
     {"time", &Section::mean, Unit::seconds, "Mean time of a rank"},
     {"max_time", &Section::most, Unit::seconds, "Time of the slowest rank"},
     {"waiting", &Section::waiting, Unit::seconds, "Mean waiting of a rank"},
     {"imbalance", &Section::imbalance, Unit::seconds, "The largest time without waiting, less the mean"},
     {"critical_path", &Section::on_path, Unit::seconds, "Time on the critical path"},
     {"speedup_bound", &Section::speedup_bound, Unit::other, "The speedup over one rank if nothing else took time"}});

void write_efficiency(Page& page, const Trace& trace, const Efficiency& efficiency) {
    const auto percent = [](double factor) { return percent_text(factor, 1); };
    // Processes without MPI do not share out one piece of work.
    if (efficiency.length > 0 && mpi_rank_count(trace.definitions) == trace.rank_count()) {
        page.line("  ", fmt::format("Parallel efficiency {} = load balance {} x serialization {} x transfer {}",
                                    percent(efficiency.parallel), percent(efficiency.load_balance),
                                    percent(efficiency.serialization), percent(efficiency.transfer)));
    }
    if (efficiency.sections.empty()) return;
    page.heading("Sections, with their time per rank");
    for (const Section& section : first_few(efficiency.sections, most_sections_in_text)) {
        page.line(fmt::format("  {:>8} {:>5}  ", time_text(section.mean),
                              percent_text(section.mean, seconds(efficiency.length))),
                  fmt::format("{}: imbalance {}, limits the speedup over one rank to {:.1f}", section.name,
                              time_text(section.imbalance), section.speedup_bound));
    }
}

void write_efficiency(JsonWriter& json, const Efficiency& efficiency, const DeviceUse& devices) {
    json.key("efficiency").object([&] {
        json.members(efficiency_table, efficiency);
        if (!devices.ranks.empty()) json.members(device_efficiency_table, devices.efficiency);
    });
    json.key("sections").rows_by_name(sections_table, efficiency.sections);
}

void write_efficiency(TableSink& sink, const Efficiency& efficiency, const DeviceUse& devices) {
    if (!devices.ranks.empty()) sink.write(device_efficiency_table, {devices.efficiency});
    sink.write(efficiency_table, {efficiency});
    sink.write(sections_table, efficiency.sections);
}

}  // namespace

void add_efficiency(Catalogue& all) {
    all.stages.add(measure_efficiency);
    all.add_text(write_efficiency);
    all.add_json(write_efficiency);
    all.add_tables({&efficiency_table, &device_efficiency_table, &sections_table}, write_efficiency);
}

}  // namespace analyzer
