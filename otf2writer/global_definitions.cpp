#include "otf2writer/global_definitions.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "otf2writer/archive.hpp"
#include "otf2writer/gpu_names.hpp"
#include "otf2writer/io_names.hpp"
#include "otf2writer/names.hpp"

namespace otf2writer {
namespace {

OTF2_AttributeValue string_value(std::uint32_t string) {
    OTF2_AttributeValue value{};
    value.stringRef = string;
    return value;
}

/// The time on rank 0's clock, as a reader computes it from the rank's offsets.
std::uint64_t corrected(std::uint64_t time, const std::vector<ClockOffset>& offsets) {
    if (offsets.empty()) return time;
    const ClockOffset& first = offsets.front();
    const ClockOffset& last = offsets.back();
    if (last.time == first.time) return time + first.offset;
    const double slope = static_cast<double>(last.offset - first.offset) / static_cast<double>(last.time - first.time);
    return time + first.offset + std::llrint(slope * static_cast<double>(static_cast<std::int64_t>(time - first.time)));
}

class CatalogWriter {
public:
    CatalogWriter(Catalog& catalog, OTF2_GlobalDefWriter* writer) : catalog_(catalog), writer_(writer) {}

    void write() {
        write_clock();
        write_paradigms();
        write_system();
        write_names();
        write_contexts();
        write_communicators();
        write_files();
        write_metrics();
        write_properties();
    }

private:
    template <class Function>
    void for_each(Kind kind, Function function) {
        for (std::uint32_t id = 0; id < catalog_.count(kind); ++id) function(id, catalog_.at(kind, id));
    }

    std::vector<Definition> sorted_by_numbers(Kind kind) {
        std::vector<Definition> list;
        for_each(kind, [&](std::uint32_t, Definition definition) { list.push_back(std::move(definition)); });
        std::sort(list.begin(), list.end(), [](const auto& a, const auto& b) { return a.numbers < b.numbers; });
        return list;
    }

    /// Also writes every string that is not written yet, since a definition must precede its first use.
    std::uint32_t string(std::string_view text) {
        const std::uint32_t id = catalog_.string(text);
        for (; strings_written_ < catalog_.count(Kind::string); ++strings_written_) {
            OTF2_GlobalDefWriter_WriteString(writer_, strings_written_,
                                             catalog_.at(Kind::string, strings_written_).text.c_str());
        }
        return id;
    }

    void write_clock() {
        std::map<std::uint64_t, std::vector<ClockOffset>> offsets;
        for (const Definition& point : sorted_by_numbers(Kind::clock_offset)) {
            offsets[point.numbers[0]].push_back({point.numbers[1], static_cast<std::int64_t>(point.numbers[2])});
        }
        std::uint64_t first = UINT64_MAX;
        std::uint64_t last = 0;
        for_each(Kind::location, [&](std::uint32_t, const Definition& location) {
            if (location.numbers[2] == 0) return;
            first = std::min(first, corrected(location.numbers[3], offsets[location.numbers[0]]));
            last = std::max(last, corrected(location.numbers[4], offsets[location.numbers[0]]));
        });
        first = std::min(first, last);
        const Definition rank = catalog_.at(Kind::rank, 0);
        const std::uint64_t utc = rank.numbers[3] + first - corrected(rank.numbers[2], offsets[rank.numbers[0]]);
        OTF2_GlobalDefWriter_WriteClockProperties(writer_, 1'000'000'000, first, last - first, utc);
    }

    void write_paradigms() {
        OTF2_GlobalDefWriter_WriteParadigm(writer_, OTF2_PARADIGM_MPI, string("MPI"), OTF2_PARADIGM_CLASS_PROCESS);
        OTF2_GlobalDefWriter_WriteParadigmProperty(writer_, OTF2_PARADIGM_MPI,
                                                   OTF2_PARADIGM_PROPERTY_COMM_NAME_TEMPLATE, OTF2_TYPE_STRING,
                                                   string_value(string("Comm ${id}")));
        OTF2_GlobalDefWriter_WriteParadigmProperty(writer_, OTF2_PARADIGM_MPI,
                                                   OTF2_PARADIGM_PROPERTY_RMA_WIN_NAME_TEMPLATE, OTF2_TYPE_STRING,
                                                   string_value(string("Win ${id}")));
    }

    void write_system() {
        const std::uint32_t machine = string("machine");
        OTF2_GlobalDefWriter_WriteSystemTreeNode(writer_, 0, machine, machine, OTF2_UNDEFINED_SYSTEM_TREE_NODE);
        OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain(writer_, 0, OTF2_SYSTEM_TREE_DOMAIN_MACHINE);
        std::map<std::uint32_t, std::uint32_t> nodes;
        for (const Definition& rank : sorted_by_numbers(Kind::rank)) {
            const auto [node, is_new] = nodes.try_emplace(rank.references[0], nodes.size() + 1);
            if (is_new) {
                OTF2_GlobalDefWriter_WriteSystemTreeNode(writer_, node->second, node->first, string("node"), 0);
                OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain(writer_, node->second,
                                                               OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY);
            }
            const std::string name =
                (rank.text.empty() ? "MPI Rank" : rank.text) + " " + std::to_string(rank.numbers[0]);
            OTF2_GlobalDefWriter_WriteLocationGroup(writer_, rank.numbers[0], string(name),
                                                    OTF2_LOCATION_GROUP_TYPE_PROCESS, node->second,
                                                    OTF2_UNDEFINED_LOCATION_GROUP);
        }
        write_locations();
    }

    void write_locations() {
        const std::uint32_t stream_property = string(names::gpu::stream_property);
        std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint32_t> streams;
        for_each(Kind::property, [&](std::uint32_t, const Definition& property) {
            if (property.references[0] == stream_property && property.numbers.size() > 1)
                streams[{property.numbers[0], property.numbers[1]}] = property.references[1];
        });
        for (const Definition& definition : sorted_by_numbers(Kind::location)) {
            const Location location{static_cast<std::uint32_t>(definition.numbers[0]),
                                    static_cast<std::uint32_t>(definition.numbers[1])};
            if (const auto stream = streams.find({location.rank, location.thread}); stream != streams.end()) {
                OTF2_GlobalDefWriter_WriteLocation(writer_, location.id(), stream->second,
                                                   OTF2_LOCATION_TYPE_ACCELERATOR_STREAM, definition.numbers[2],
                                                   location.rank);
                continue;
            }
            const std::string name =
                location.thread == 0 ? "Master thread" : "Thread " + std::to_string(location.thread);
            OTF2_GlobalDefWriter_WriteLocation(writer_, location.id(), string(name), OTF2_LOCATION_TYPE_CPU_THREAD,
                                               definition.numbers[2], location.rank);
        }
    }

    void write_names() {
        const std::uint32_t program = string(names::source_file::program);
        for_each(Kind::region, [&](std::uint32_t id, const Definition& region) {
            const std::uint32_t canonical = region.references[region.references[2] == program ? 1 : 0];
            OTF2_GlobalDefWriter_WriteRegion(writer_, id, region.references[0], canonical, region.references[1],
                                             region.numbers[0], region.numbers[1], OTF2_REGION_FLAG_NONE,
                                             region.references[2], region.numbers.size() > 2 ? region.numbers[2] : 0,
                                             0);
        });
        for_each(Kind::attribute, [&](std::uint32_t id, const Definition& attribute) {
            OTF2_GlobalDefWriter_WriteAttribute(writer_, id, attribute.references[0], string(""), attribute.numbers[0]);
        });
        for_each(Kind::parameter, [&](std::uint32_t id, const Definition& parameter) {
            OTF2_GlobalDefWriter_WriteParameter(writer_, id, parameter.references[0], parameter.numbers[0]);
        });
    }

    void write_contexts() {
        std::map<std::pair<std::uint32_t, std::uint64_t>, std::uint32_t> lines;  // by file and number
        for_each(Kind::context, [&](std::uint32_t id, const Definition& context) {
            const auto& of = context.references;
            std::uint32_t line = OTF2_UNDEFINED_SOURCE_CODE_LOCATION;
            if (!context.numbers.empty()) {
                const std::uint32_t file = catalog_.at(Kind::region, of[0]).references[2];
                const auto [entry, is_new] = lines.try_emplace({file, context.numbers[0]}, lines.size());
                line = entry->second;
                if (is_new) OTF2_GlobalDefWriter_WriteSourceCodeLocation(writer_, line, file, context.numbers[0]);
            }
            OTF2_GlobalDefWriter_WriteCallingContext(writer_, id, of[0], line, of[1]);
            if (of[2] == no_id) return;
            OTF2_GlobalDefWriter_WriteCallingContextProperty(writer_, id, string(names::stack::code_address),
                                                             OTF2_TYPE_STRING, string_value(of[2]));
        });
    }

    /// Returns the group of each communicator that is a team of threads. These groups come after those of ranks.
    std::map<std::uint32_t, std::uint32_t> write_team_groups() {
        if (catalog_.count(Kind::team_member) == 0) return {};
        OTF2_GlobalDefWriter_WriteParadigm(writer_, OTF2_PARADIGM_OPENMP, string("OpenMP"),
                                           OTF2_PARADIGM_CLASS_THREAD_FORK_JOIN);
        std::vector<std::uint64_t> locations;
        std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint64_t> places;
        for (const Definition& location : sorted_by_numbers(Kind::location)) {
            places[{location.numbers[0], location.numbers[1]}] = locations.size();
            locations.push_back(location.numbers[1] << 32 | location.numbers[0]);
        }
        std::map<std::uint32_t, std::vector<std::uint64_t>> teams;
        for (const Definition& member : sorted_by_numbers(Kind::team_member)) {
            std::vector<std::uint64_t>& team = teams[member.references[0]];
            const auto place = places.find({member.numbers[1], member.numbers[2]});
            if (place != places.end() && std::find(team.begin(), team.end(), place->second) == team.end())
                team.push_back(place->second);
        }
        std::uint32_t id = first_group_id + catalog_.count(Kind::group);
        const auto write_group = [&](OTF2_GroupType type, const std::vector<std::uint64_t>& members) {
            OTF2_GlobalDefWriter_WriteGroup(writer_, id, string(""), type, OTF2_PARADIGM_OPENMP, OTF2_GROUP_FLAG_NONE,
                                            members.size(), members.data());
            return id++;
        };
        write_group(OTF2_GROUP_TYPE_COMM_LOCATIONS, locations);
        std::map<std::uint32_t, std::uint32_t> groups;
        for (const auto& [team, members] : teams) groups[team] = write_group(OTF2_GROUP_TYPE_COMM_GROUP, members);
        return groups;
    }

    void write_communicators() {
        const std::uint32_t unnamed = string("");
        std::vector<std::uint64_t> ranks(catalog_.count(Kind::rank));
        std::iota(ranks.begin(), ranks.end(), 0);
        OTF2_GlobalDefWriter_WriteGroup(writer_, 0, unnamed, OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_MPI,
                                        OTF2_GROUP_FLAG_NONE, ranks.size(), ranks.data());
        for_each(Kind::group, [&](std::uint32_t id, const Definition& group) {
            const OTF2_GroupType type = group.text.empty() ? OTF2_GROUP_TYPE_COMM_GROUP : OTF2_GROUP_TYPE_COMM_SELF;
            OTF2_GlobalDefWriter_WriteGroup(writer_, first_group_id + id, unnamed, type, OTF2_PARADIGM_MPI,
                                            OTF2_GROUP_FLAG_NONE, group.numbers.size(), group.numbers.data());
        });
        const std::map<std::uint32_t, std::uint32_t> team_groups = write_team_groups();
        for_each(Kind::communicator, [&](std::uint32_t id, const Definition& communicator) {
            const auto& of = communicator.references;
            // Only the predefined ones have a name, and only they come without a CommCreate.
            const OTF2_CommFlag flags = of[0] == unnamed ? OTF2_COMM_FLAG_CREATE_DESTROY_EVENTS : OTF2_COMM_FLAG_NONE;
            if (const auto team = team_groups.find(id); team != team_groups.end()) {
                OTF2_GlobalDefWriter_WriteComm(writer_, id, of[0], team->second, of[3], flags);
            } else if (of[2] == no_id) {
                OTF2_GlobalDefWriter_WriteComm(writer_, id, of[0], first_group_id + of[1], of[3], flags);
            } else {
                OTF2_GlobalDefWriter_WriteInterComm(writer_, id, of[0], first_group_id + of[1], first_group_id + of[2],
                                                    OTF2_UNDEFINED_COMM, flags);
            }
        });
        for_each(Kind::window, [&](std::uint32_t id, const Definition& window) {
            OTF2_GlobalDefWriter_WriteRmaWin(writer_, id, unnamed, window.references[0],
                                             OTF2_RMA_WIN_FLAG_CREATE_DESTROY_EVENTS);
        });
    }

    void write_files() {
        if (catalog_.count(Kind::io_handle) == 0) return;
        constexpr OTF2_IoParadigmRef mpi_io = 0, posix = 1;
        const std::uint32_t of_mpi = string("MPI-IO"), of_posix = string(names::io::posix);
        OTF2_GlobalDefWriter_WriteIoParadigm(writer_, mpi_io, of_mpi, of_mpi, OTF2_IO_PARADIGM_CLASS_PARALLEL,
                                             OTF2_IO_PARADIGM_FLAG_NONE, 0, nullptr, nullptr, nullptr);
        OTF2_GlobalDefWriter_WriteIoParadigm(writer_, posix, of_posix, of_posix, OTF2_IO_PARADIGM_CLASS_SERIAL,
                                             OTF2_IO_PARADIGM_FLAG_OS, 0, nullptr, nullptr, nullptr);
        for_each(Kind::file, [&](std::uint32_t id, const Definition& file) {
            OTF2_GlobalDefWriter_WriteIoRegularFile(writer_, id, file.references[0], 0);
        });
        for_each(Kind::io_handle, [&](std::uint32_t id, const Definition& handle) {
            OTF2_GlobalDefWriter_WriteIoHandle(writer_, id, string(""), handle.references[0],
                                               handle.references[1] == no_id ? posix : mpi_io, OTF2_IO_HANDLE_FLAG_NONE,
                                               handle.references[1], OTF2_UNDEFINED_IO_HANDLE);
        });
    }

    /// Each counter is a class of its own, so a thread may have any of them.
    void write_metrics() {
        for_each(Kind::metric, [&](std::uint32_t id, const Definition& metric) {
            OTF2_GlobalDefWriter_WriteMetricMember(writer_, id, metric.references[0], metric.references[1],
                                                   metric.numbers[0], metric.numbers[1], metric.numbers[2],
                                                   OTF2_BASE_DECIMAL, 0, metric.references[2]);
            // Only PAPI's are read as regions are entered and left.
            const OTF2_MetricOccurrence occurrence =
                metric.numbers[0] == OTF2_METRIC_TYPE_PAPI ? OTF2_METRIC_SYNCHRONOUS : OTF2_METRIC_ASYNCHRONOUS;
            OTF2_GlobalDefWriter_WriteMetricClass(writer_, id, 1, &id, occurrence, OTF2_RECORDER_KIND_CPU);
        });
    }

    /// OTF2's Python module refuses a second property of one name, so a rank's values for a name are joined.
    void write_properties() {
        constexpr std::size_t longest_value = 64 << 10;
        const std::uint32_t kernel = string(names::rank_property::kernel);
        const std::uint32_t warning = string(names::rank_property::warning);
        std::map<std::pair<std::uint64_t, std::uint32_t>, std::vector<std::uint32_t>> values;
        for_each(Kind::property, [&](std::uint32_t, const Definition& property) {
            if (property.numbers.size() > 1) return;  // a location's
            values[{property.numbers[0], property.references[0]}].push_back(property.references[1]);
        });
        for (auto& [key, strings] : values) {
            // Threads warn in any order, and ranks with the same warnings are to share a line of the report.
            if (key.second == warning) std::sort(strings.begin(), strings.end());
            std::string value;
            for (const std::uint32_t id : strings) {
                if (value.size() > longest_value) break;
                if (!value.empty()) value += key.second == kernel ? ',' : ' ';
                value += catalog_.at(Kind::string, id).text;
            }
            OTF2_GlobalDefWriter_WriteLocationGroupProperty(writer_, key.first, key.second, OTF2_TYPE_STRING,
                                                            string_value(string(value)));
        }
    }

    Catalog& catalog_;
    OTF2_GlobalDefWriter* writer_;
    std::uint32_t strings_written_ = 0;
};

}  // namespace

void write_catalog(Catalog& catalog, OTF2_GlobalDefWriter* writer) {
    CatalogWriter(catalog, writer).write();
}

}  // namespace otf2writer
