// What ran beside the ranks of a summary: other processes, and the kernels of GPUs.
#include <fmt/core.h>

#include "analyzer/analyses/summaries/summaries.hpp"
#include "analyzer/import/otf2/device_regions.hpp"

namespace analyzer {
namespace {

using otf2writer::RankSummary;

constexpr std::size_t most_programs_in_text = 5, most_kernels_in_text = 4;

struct ProgramTotal {
    std::string program;
    std::uint64_t processes = 0;
    double time = 0, blocking = 0, in_files = 0;
};
struct ProgramTotals {
    std::vector<ProgramTotal> list;
    double time = 0;
};

ProgramTotals total_summed_programs(const JobSummary& job) {
    std::map<std::string_view, ProgramTotal> by_name;
    for (const RankSummary& process : job.has_mpi ? job.others : job.ranks) {
        const RankTimes times = times_of(process, false);
        ProgramTotal& sum = by_name[program_of(process)];
        sum = {std::string(program_of(process)), sum.processes + 1, sum.time + times.length,
               sum.blocking + times.blocking, sum.in_files + times.in_files};
    }
    ProgramTotals totals;
    for (auto& [name, sum] : by_name) totals.time += totals.list.emplace_back(std::move(sum)).time;
    sort_descending(totals.list, &ProgramTotal::time);
    return totals;
}

struct SummedDeviceWork {
    std::string name;
    std::uint64_t count = 0;
    double time = 0;
};
struct SummedDevices {
    std::vector<SummedDeviceWork> kernels;
    SummedDeviceWork copies{"copies"};
};

SummedDevices total_summed_devices(const JobSummary& job) {
    SummedDevices devices;
    std::map<std::string, SummedDeviceWork> kernels;
    const auto add = [](SummedDeviceWork& sum, const RankSummary::Named& row) {
        sum.count += row.count;
        sum.time += static_cast<double>(row.time) / 1e9;
    };
    for (const RankSummary& rank : job.ranks) {
        for (const RankSummary::Named& row : rank.gpu_copies) add(devices.copies, row);
        for (const RankSummary::Named& row : rank.gpu_kernels) {
            const std::string name = kernel_name(std::string(rank.text(row.name)), "");
            add(kernels.try_emplace(name, SummedDeviceWork{name}).first->second, row);
        }
    }
    for (auto& [name, sum] : kernels) devices.kernels.push_back(std::move(sum));
    sort_descending(devices.kernels, &SummedDeviceWork::time);
    return devices;
}

const Table<ProgramTotal> summed_programs_table(
    "programs", "Each program of a summary of processes, beside its MPI job.",
    {{"program", &ProgramTotal::program, Unit::text, "Its name"},
     {"processes", &ProgramTotal::processes, Unit::count, "How many ran it"},
     {"time", &ProgramTotal::time, Unit::seconds, "Their time outside blocking calls"},
     {"blocking", &ProgramTotal::blocking, Unit::seconds,
      "Their time in calls that wait for a child, a pipe or the like"},
     {"in_files", &ProgramTotal::in_files, Unit::seconds, "Their time in calls on files"}});

const Table<SummedDeviceWork> summed_kernels_table(
    "gpu_kernels", "Each kernel, over all ranks.",
    {{"name", &SummedDeviceWork::name, Unit::text, "Its demangled name"},
     {"count", &SummedDeviceWork::count, Unit::count, "How often it ran"},
     {"time", &SummedDeviceWork::time, Unit::seconds, "Its time on the devices"}});

void write_summed_programs(Page& page, const JobSummary& job, const JobTimes& times, const ProgramTotals& programs,
                           const SummedDevices& devices) {
    if (!devices.kernels.empty()) {
        page.heading("On the GPUs, per rank");
        const auto write = [&](const SummedDeviceWork& one) {
            page.line(time_and_percent(one.time / job.divisor(), times.length),
                      fmt::format("{}, {} in all", one.name, count_text(one.count, "time")));
        };
        page.list(devices.kernels, most_kernels_in_text, write);
        if (devices.copies.count > 0) write(devices.copies);
    }
    if (programs.list.empty()) return;
    page.heading(
        fmt::format("{}, with their time outside blocking calls",
                    job.has_mpi ? "Other processes, which are in no figure above but those of files" : "Programs"));
    page.list(programs.list, most_programs_in_text, [&](const ProgramTotal& one) {
        page.line(time_and_percent(one.time, programs.time), one.program + ", in " + processes_text(one.processes));
    });
}

void write_summed_programs(JsonWriter& json, const ProgramTotals& programs, const SummedDevices& devices) {
    if (!programs.list.empty()) json.key("programs").rows(summed_programs_table, programs.list);
    if (devices.kernels.empty() && devices.copies.count == 0) return;
    json.key("gpu").object([&] {
        json.key("kernels").rows_by_name(summed_kernels_table, devices.kernels);
        json.key("copies").object([&] { json.members(summed_kernels_table, devices.copies, 1); });
    });
}

void write_summed_programs(TableSink& sink, const ProgramTotals& programs, const SummedDevices& devices) {
    sink.write(summed_programs_table, programs.list);
    sink.write(summed_kernels_table, devices.kernels);
}

}  // namespace

std::string processes_text(std::uint64_t count) {
    return count_text(count) + (count == 1 ? " process" : " processes");
}

void add_summary_programs(Catalogue& all) {
    all.stages.add(total_summed_programs);
    all.stages.add(total_summed_devices);
    all.add_text(write_summed_programs);
    all.add_json(write_summed_programs);
    all.add_tables({&summed_programs_table, &summed_kernels_table}, write_summed_programs);
}

}  // namespace analyzer
