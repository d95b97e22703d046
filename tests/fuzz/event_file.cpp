// Reads arbitrary bytes as a location's definition file and as its event file.
#include <fcntl.h>
#include <unistd.h>

#include <cstdint>
#include <string>

#include "analyzer/import/otf2/thread_reader.hpp"
#include "otf2writer/directory.hpp"
#include "otf2writer/names.hpp"
#include "support/file.hpp"

namespace {

using namespace analyzer;
namespace names = otf2writer::names;

/// Small ids name one thing of each kind that the reader treats in its own way.
struct Surroundings {
    Surroundings() {
        archive.stem = scratch.directory().path;
        archive.event_chunk_size = archive.definition_chunk_size = 512;
        definitions.ticks_per_second = 1'000'000'007;
        definitions.threads.add({});
        definitions.ranks.assign(2, {.threads = 1});
        for (const RegionKind kind :
             {RegionKind::function, RegionKind::kernel, RegionKind::section, RegionKind::artificial})
            add_region({"", kind});
        for (int role = 0; role <= static_cast<int>(CallRole::window_test); ++role)
            add_region(
                {.name = "", .kind = RegionKind::mpi, .role = static_cast<CallRole>(role), .does = Does::communicate});
        for (const auto name : {names::attribute::call_site, names::attribute::call_count, names::attribute::call_time,
                                names::attribute::peer, names::attribute::communicator}) {
            const AttributeId id = definitions.attributes.add(std::string(name));
            archive.attributes.define(number(id), id);
        }
        for (const auto name : {names::parameter::awaits, names::parameter::probed, names::parameter::lost}) {
            const ParameterId id = definitions.parameters.add(std::string(name));
            archive.parameters.define(number(id), id);
        }
        archive.strings.define(0, definitions.strings.add("collective"));
        archive.groups.define(0, definitions.groups.add(Group({RankId{1}, RankId{0}})));
        const CommId world = definitions.communicators.add({.name = "", .group = GroupId{0}});
        for (RefMap<CommId>* map : {&archive.communicators, &archive.windows, &archive.file_handles})
            map->define(0, world);
        archive.metrics[0] = 0;
        archive.metric_classes.push_back({{definitions.counters.add({}), 1}});
    }

    void add_region(const Region& region) {
        const RegionId id = definitions.regions.add(region);
        archive.regions.define(number(id), id);
    }

    void write(const char* extension, const std::string& records) const {
        const std::string path = archive.file_of(0, extension);
        const std::string bytes = std::string("\3\x42") + std::string(16, '\0') + records + "\2\1";
        unlink(path.c_str());
        support::write_at(support::open_file(path, O_WRONLY | O_CREAT).get(), bytes.data(), bytes.size(), 0);
    }

    otf2writer::Scratch scratch{otf2writer::temporary_directory() + "/fuzz-events-"};
    Archive archive;
    Definitions definitions;
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    static const Surroundings surroundings;
    if (size == 0) return 0;
    // The first byte says how much of the input is definitions.
    const std::string input(data + 1, data + size);
    const std::size_t split = std::min<std::size_t>(data[0], input.size());
    const std::string first_timestamp = "\5" + std::string(8, '\0');
    surroundings.write(".def", input.substr(0, split));
    surroundings.write(".evt", first_timestamp + input.substr(split));

    Rank rank;
    rank.threads.resize(1);
    const ReadPlan plan(surroundings.archive, surroundings.definitions, true);
    OperationTracker operations(surroundings.definitions, rank);
    TeamReader teams(rank);
    const SubjectReaders subjects = make_subject_readers(plan, rank);
    ThreadReader reader(plan, rank, 0, operations, teams, subjects);
    while (reader.read_until(latest_time)) {
    }
    const std::size_t paths = reader.finish().size();
    operations.finish();
    teams.finish();
    for (const auto& subject : subjects) subject->finish();

    // What the later stages rely on.
    const Thread& thread = rank.threads[0];
    Time last = earliest_time;
    for (const Time time : thread.times) {
        if (time < std::exchange(last, time)) __builtin_trap();
    }
    for (const Step step : thread.steps) {
        if (number(step.node()) >= paths) __builtin_trap();
    }
    for (const Column<Transfer>* transfers : {&rank.sends, &rank.receives}) {
        for (const Transfer& transfer : *transfers) {
            if (transfer.start >= thread.steps.size() ||
                (transfer.state == Transfer::message && number(transfer.peer) > 1))
                __builtin_trap();
        }
    }
    return 0;
}
