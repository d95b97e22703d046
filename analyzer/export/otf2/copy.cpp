// Writes a copy of a trace with synchronized times.
#include "analyzer/export/report.hpp"

#include <fmt/core.h>
#include <otf2/otf2.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <stdexcept>

#include "analyzer/core/clocks/domains.hpp"
#include "analyzer/import/otf2/location.hpp"
#include "otf2_records.hpp"
#include "otf2writer/compact.hpp"
#include "otf2writer/directory.hpp"
#include "otf2writer/names.hpp"

// A copy has to write the kinds of record that the original has.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace analyzer {
namespace {

namespace rank_property = otf2writer::names::rank_property;

template <auto Release>
struct Releaser {
    void operator()(auto* handle) const { Release(handle); }
};
template <class Handle, auto Release>
using Owned = std::unique_ptr<Handle, Releaser<Release>>;

/// Keeps the first error that libotf2 reports, which it would otherwise print. Some reach no return value.
class Errors {
public:
    Errors() : previous_(OTF2_Error_RegisterCallback(hear, this)) {}
    Errors(const Errors&) = delete;
    Errors& operator=(const Errors&) = delete;
    ~Errors() { OTF2_Error_RegisterCallback(previous_, nullptr); }

    void check(OTF2_ErrorCode code = OTF2_SUCCESS) const {
        if (first_ != OTF2_SUCCESS) code = first_;
        if (code != OTF2_SUCCESS) throw std::runtime_error(OTF2_Error_GetDescription(code));
    }
    template <class Handle>
    Handle* check(Handle* handle) const {
        check(handle != nullptr ? OTF2_SUCCESS : OTF2_ERROR_INVALID);
        return handle;
    }
    void forget() { first_ = OTF2_SUCCESS; }

private:
    static OTF2_ErrorCode hear(void* self, const char*, std::uint64_t, const char*, OTF2_ErrorCode code, const char*,
                               va_list) {
        OTF2_ErrorCode& first = static_cast<Errors*>(self)->first_;
        if (first == OTF2_SUCCESS && code > OTF2_SUCCESS) first = code;
        return code;
    }

    OTF2_ErrorCallback previous_;
    OTF2_ErrorCode first_ = OTF2_SUCCESS;
};

OTF2_CallbackCode outcome(OTF2_ErrorCode code) {
    return code == OTF2_SUCCESS ? OTF2_CALLBACK_SUCCESS : OTF2_CALLBACK_INTERRUPT;
}

struct EventCopy {
    const Timer& timer;
    const Correction& correction;
    Time lift;  // keeps times from going below zero
    ThreadId thread{};
    OTF2_EvtWriter* writer = nullptr;
    Time now = 0;
    Interval extent{latest_time, 0};
    std::uint64_t unknown = 0;

    /// Time that runs backwards stands still, as it does in the analysis.
    Time corrected(OTF2_TimeStamp ticks) const {
        try {
            return std::max(now, correction(thread, timer.nanoseconds(ticks)) + lift);
        } catch (const DamagedFile&) {
            return now;
        }
    }

    OTF2_TimeStamp advance(OTF2_TimeStamp ticks) {
        now = corrected(ticks);
        extent = {std::min(extent.begin, now), std::max(extent.end, now)};
        return now;
    }
};

/// Whose clock a location goes by, and how many of its events can be read.
struct Source {
    ThreadId thread;
    std::uint64_t events;
};

struct Layout {
    std::map<OTF2_LocationRef, OTF2_LocationGroupRef> groups;
    std::map<OTF2_LocationGroupRef, OTF2_SystemTreeNodeRef> nodes;
};

struct DefinitionCopy {
    OTF2_GlobalDefWriter* writer;
    const Timer& timer;
    const EventCopy& events;
    const std::map<OTF2_LocationRef, std::uint64_t>& event_counts;
    bool keeps_raw_times;
    std::set<OTF2_StringRef> stale_properties{};
    OTF2_StringRef next_string = 0;
    std::uint64_t unknown = 0;
};

// A reader's callback takes the same fields as the writer's function for that kind of record.
template <auto Write>
struct Copy;

template <class... Fields, OTF2_ErrorCode (*Write)(OTF2_EvtWriter*, OTF2_AttributeList*, OTF2_TimeStamp, Fields...)>
struct Copy<Write> {
    static OTF2_CallbackCode record(OTF2_LocationRef, OTF2_TimeStamp time, std::uint64_t, void* data,
                                    OTF2_AttributeList* attributes, Fields... fields) {
        auto& copy = *static_cast<EventCopy*>(data);
        return outcome(Write(copy.writer, attributes, copy.advance(time), fields...));
    }
};

template <class... Fields, OTF2_ErrorCode (*Write)(OTF2_GlobalDefWriter*, Fields...)>
struct Copy<Write> {
    static OTF2_CallbackCode record(void* data, Fields... fields) {
        return outcome(Write(static_cast<DefinitionCopy*>(data)->writer, fields...));
    }
};

OTF2_CallbackCode copy_buffer_flush(OTF2_LocationRef, OTF2_TimeStamp time, std::uint64_t, void* data,
                                    OTF2_AttributeList* attributes, OTF2_TimeStamp stop) {
    auto& copy = *static_cast<EventCopy*>(data);
    const OTF2_TimeStamp start = copy.advance(time);
    return outcome(OTF2_EvtWriter_BufferFlush(copy.writer, attributes, start, copy.corrected(stop)));
}

OTF2_CallbackCode copy_clock_properties(void* data, std::uint64_t, std::uint64_t start, std::uint64_t,
                                        std::uint64_t date) {
    const auto& copy = *static_cast<DefinitionCopy*>(data);
    const Interval extent = copy.events.extent.length() < 0 ? Interval{} : copy.events.extent;
    try {
        if (date != OTF2_UNDEFINED_TIMESTAMP) date += extent.begin - copy.events.lift - copy.timer.nanoseconds(start);
    } catch (const DamagedFile&) {
        date = OTF2_UNDEFINED_TIMESTAMP;
    }
    return outcome(
        OTF2_GlobalDefWriter_WriteClockProperties(copy.writer, 1'000'000'000, extent.begin, extent.length(), date));
}

OTF2_CallbackCode copy_string(void* data, OTF2_StringRef self, const char* text) {
    auto& copy = *static_cast<DefinitionCopy*>(data);
    copy.next_string = std::max(copy.next_string, self + 1);
    if (!copy.keeps_raw_times && (text == rank_property::clock_pairs || text == synchronized_property))
        copy.stale_properties.insert(self);
    return outcome(OTF2_GlobalDefWriter_WriteString(copy.writer, self, text));
}

OTF2_CallbackCode copy_location(void* data, OTF2_LocationRef self, OTF2_StringRef name, OTF2_LocationType type,
                                std::uint64_t, OTF2_LocationGroupRef group) {
    auto& copy = *static_cast<DefinitionCopy*>(data);

    const auto count = copy.event_counts.find(self);
    return outcome(OTF2_GlobalDefWriter_WriteLocation(copy.writer, self, name, type,
                                                      count == copy.event_counts.end() ? 0 : count->second, group));
}

OTF2_CallbackCode copy_rank_property(void* data, OTF2_LocationGroupRef group, OTF2_StringRef name, OTF2_Type type,
                                     OTF2_AttributeValue value) {
    const auto& copy = *static_cast<DefinitionCopy*>(data);
    if (copy.stale_properties.contains(name)) return OTF2_CALLBACK_SUCCESS;
    return outcome(OTF2_GlobalDefWriter_WriteLocationGroupProperty(copy.writer, group, name, type, value));
}

class Exporter {
public:
    Exporter(const Trace& trace, const Clocks& clocks, Time lift, std::string original, const std::string& directory)
        : original_(std::move(original)),
          definitions_(trace.definitions),
          clocks_(clocks),
          timer_(definitions_.ticks_per_second),
          events_{timer_, clocks.correction, lift} {
        reader_.reset(errors_.check(OTF2_Reader_Open(original_.c_str())));
        errors_.check(OTF2_Reader_SetSerialCollectiveCallbacks(reader_.get()));

        std::uint64_t definition_chunk = 0;
        errors_.check(OTF2_Reader_GetChunkSize(reader_.get(), &event_chunk_, &definition_chunk));
        archive_.reset(errors_.check(OTF2_Archive_Open(directory.c_str(), otf2writer::names::archive,
                                                       OTF2_FILEMODE_WRITE, event_chunk_, definition_chunk,
                                                       OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE)));
        static constexpr OTF2_FlushCallbacks always{
            [](void*, OTF2_FileType, OTF2_LocationRef, void*, bool) -> OTF2_FlushType { return OTF2_FLUSH; }, nullptr};
        errors_.check(OTF2_Archive_SetFlushCallbacks(archive_.get(), &always, nullptr));
        errors_.check(OTF2_Archive_SetSerialCollectiveCallbacks(archive_.get()));
    }

    std::uint64_t write(const std::vector<std::uint64_t>& events_per_thread) {
        copy_anchor();
        read_layout();
        copy_events(events_per_thread);
        const std::uint64_t unknown_definitions = copy_definitions();
        errors_.check(OTF2_Archive_Close(archive_.release()));
        return events_.unknown + unknown_definitions;
    }

private:
    void copy_anchor() {
        const auto copy_text = [&](auto get, auto set) {
            char* text = nullptr;
            errors_.check(get(reader_.get(), &text));
            const Owned<char, std::free> owner(text);
            if (text != nullptr) errors_.check(set(archive_.get(), text));
        };
        copy_text(OTF2_Reader_GetCreator, OTF2_Archive_SetCreator);
        copy_text(OTF2_Reader_GetDescription, OTF2_Archive_SetDescription);
        copy_text(OTF2_Reader_GetMachineName, OTF2_Archive_SetMachineName);

        std::uint32_t count = 0;
        char** names = nullptr;
        errors_.check(OTF2_Reader_GetPropertyNames(reader_.get(), &count, &names));
        const Owned<char*, std::free> owner(names);
        for (const char* name : std::span(names, count)) {
            copy_text([&](OTF2_Reader* reader, char** value) { return OTF2_Reader_GetProperty(reader, name, value); },
                      [&](OTF2_Archive* archive, const char* value) {
                          return OTF2_Archive_SetProperty(archive, name, value, true);
                      });
        }
    }

    using DefinitionCallbacks = Owned<OTF2_GlobalDefReaderCallbacks, OTF2_GlobalDefReaderCallbacks_Delete>;

    void read_definitions(const DefinitionCallbacks& callbacks, void* data) {
        OTF2_GlobalDefReader* original = errors_.check(OTF2_Reader_GetGlobalDefReader(reader_.get()));
        std::uint64_t read = 0;
        errors_.check(OTF2_Reader_RegisterGlobalDefCallbacks(reader_.get(), original, callbacks.get(), data));
        errors_.check(OTF2_Reader_ReadAllGlobalDefinitions(reader_.get(), original, &read));
        errors_.check(OTF2_Reader_CloseGlobalDefReader(reader_.get(), original));
    }

    void read_layout() {
        const DefinitionCallbacks callbacks(errors_.check(OTF2_GlobalDefReaderCallbacks_New()));
        OTF2_GlobalDefReaderCallbacks_SetLocationCallback(
            callbacks.get(), [](void* data, OTF2_LocationRef self, OTF2_StringRef, OTF2_LocationType, std::uint64_t,
                                OTF2_LocationGroupRef group) {
                static_cast<Layout*>(data)->groups.emplace(self, group);
                return OTF2_CALLBACK_SUCCESS;
            });
        OTF2_GlobalDefReaderCallbacks_SetLocationGroupCallback(
            callbacks.get(), [](void* data, OTF2_LocationGroupRef self, OTF2_StringRef, OTF2_LocationGroupType,
                                OTF2_SystemTreeNodeRef node, OTF2_LocationGroupRef) {
                static_cast<Layout*>(data)->nodes.emplace(self, node);
                return OTF2_CALLBACK_SUCCESS;
            });
        read_definitions(callbacks, &layout_);
    }

    /// A location of no rank, such as a sensor, goes by the clock of a rank on its node.
    std::map<OTF2_LocationRef, Source> sources(const std::vector<std::uint64_t>& events_per_thread) {
        std::map<OTF2_LocationRef, Source> sources;
        std::map<OTF2_SystemTreeNodeRef, ThreadId> on_node;
        for (ThreadId thread{}; number(thread) < definitions_.threads.size(); thread = ThreadId{number(thread) + 1}) {
            const OTF2_LocationRef location = definitions_.threads[thread].location;
            sources.emplace(location, Source{thread, events_per_thread[number(thread)]});
            on_node.emplace(layout_.nodes[layout_.groups[location]], thread);
        }
        for (const auto& [location, group] : layout_.groups) {
            if (!sources.contains(location))
                sources.emplace(location, Source{on_node[layout_.nodes[group]], count_sound_events(location)});
        }
        return sources;
    }

    std::uint64_t count_sound_events(OTF2_LocationRef location) const {
        const std::filesystem::path folder = std::filesystem::path(original_).replace_extension();
        std::uint64_t count = 0;
        try {
            RecordFile file(folder / (std::to_string(location) + ".evt"), RecordFile::Kind::events, event_chunk_);
            for (Record record; file.next(record);)
                count += static_cast<EventType>(record.type) > EventType::attribute_list ? 1 : 0;
        } catch (const DamagedFile&) {
        }
        return count;
    }

    void copy_events(const std::vector<std::uint64_t>& events_per_thread) {
        const Owned<OTF2_EvtReaderCallbacks, OTF2_EvtReaderCallbacks_Delete> callbacks(
            errors_.check(OTF2_EvtReaderCallbacks_New()));
#define COPY(KIND) OTF2_EvtReaderCallbacks_Set##KIND##Callback(callbacks.get(), Copy<OTF2_EvtWriter_##KIND>::record);
        EACH_OTF2_EVENT(COPY)
#undef COPY
        OTF2_EvtReaderCallbacks_SetBufferFlushCallback(callbacks.get(), copy_buffer_flush);
        OTF2_EvtReaderCallbacks_SetUnknownCallback(
            callbacks.get(), [](OTF2_LocationRef, OTF2_TimeStamp, std::uint64_t, void* data, OTF2_AttributeList*) {
                ++static_cast<EventCopy*>(data)->unknown;
                return OTF2_CALLBACK_SUCCESS;
            });

        for (const auto& entry : layout_.groups) errors_.check(OTF2_Reader_SelectLocation(reader_.get(), entry.first));
        errors_.check(OTF2_Reader_OpenDefFiles(reader_.get()));
        errors_.check(OTF2_Reader_OpenEvtFiles(reader_.get()));
        errors_.check(OTF2_Archive_OpenEvtFiles(archive_.get()));
        errors_.check(OTF2_Archive_OpenDefFiles(archive_.get()));
        for (const auto& [location, source] : sources(events_per_thread)) {
            events_.thread = source.thread;
            events_.now = 0;

            events_.writer = errors_.check(OTF2_Archive_GetEvtWriter(archive_.get(), location));
            if (source.events > 0) read_location(location, source.events, callbacks.get());
            errors_.check(OTF2_EvtWriter_GetNumberOfEvents(events_.writer, &event_counts_[location]));
            errors_.check(OTF2_Archive_CloseEvtWriter(archive_.get(), events_.writer));
            // The events now have global ids, so the local definitions are empty. Readers still expect the file.
            errors_.check(OTF2_Archive_CloseDefWriter(
                archive_.get(), errors_.check(OTF2_Archive_GetDefWriter(archive_.get(), location))));
        }
        errors_.check(OTF2_Archive_CloseDefFiles(archive_.get()));
        errors_.check(OTF2_Archive_CloseEvtFiles(archive_.get()));
    }

    /// libotf2 does not notice damage, so it reads no more events than the analysis found to be sound.
    void read_location(OTF2_LocationRef location, std::uint64_t sound_events,
                       const OTF2_EvtReaderCallbacks* callbacks) {
        OTF2_Reader* reader = reader_.get();
        std::uint64_t read = 0;

        OTF2_DefReader* mappings = OTF2_Reader_GetDefReader(reader, location);
        errors_.forget();  // a location need not have any
        if (mappings != nullptr) {
            errors_.check(OTF2_Reader_ReadAllLocalDefinitions(reader, mappings, &read));
            errors_.check(OTF2_Reader_CloseDefReader(reader, mappings));
        }
        OTF2_EvtReader* events = errors_.check(OTF2_Reader_GetEvtReader(reader, location));
        errors_.check(OTF2_EvtReader_ApplyClockOffsets(events, false));
        errors_.check(OTF2_Reader_RegisterEvtCallbacks(reader, events, callbacks, &events_));
        errors_.check(OTF2_Reader_ReadLocalEvents(reader, events, sound_events, &read));
        errors_.check(OTF2_Reader_CloseEvtReader(reader, events));
    }

    std::uint64_t copy_definitions() {
        const DefinitionCallbacks callbacks(errors_.check(OTF2_GlobalDefReaderCallbacks_New()));
#define COPY(KIND) \
    OTF2_GlobalDefReaderCallbacks_Set##KIND##Callback(callbacks.get(), Copy<OTF2_GlobalDefWriter_Write##KIND>::record);
        EACH_OTF2_DEFINITION(COPY)
#undef COPY
        OTF2_GlobalDefReaderCallbacks_SetClockPropertiesCallback(callbacks.get(), copy_clock_properties);
        OTF2_GlobalDefReaderCallbacks_SetStringCallback(callbacks.get(), copy_string);
        OTF2_GlobalDefReaderCallbacks_SetLocationCallback(callbacks.get(), copy_location);
        OTF2_GlobalDefReaderCallbacks_SetLocationGroupPropertyCallback(callbacks.get(), copy_rank_property);
        OTF2_GlobalDefReaderCallbacks_SetUnknownCallback(callbacks.get(), [](void* data) {
            ++static_cast<DefinitionCopy*>(data)->unknown;
            return OTF2_CALLBACK_SUCCESS;
        });

        const bool keeps_raw_times = clocks_.method == "none";
        DefinitionCopy copy{errors_.check(OTF2_Archive_GetGlobalDefWriter(archive_.get())), timer_, events_,
                            event_counts_, keeps_raw_times};
        read_definitions(callbacks, &copy);
        if (!keeps_raw_times) mark_synchronized(copy);
        return copy.unknown;
    }

    /// Each rank keeps its clock and its bound, for the reports on the copy.
    void mark_synchronized(DefinitionCopy& copy) {
        const auto string = [&](const std::string& text) {
            errors_.check(OTF2_GlobalDefWriter_WriteString(copy.writer, copy.next_string, text.c_str()));
            return copy.next_string++;
        };
        const auto add_property = [&](RankId rank, OTF2_StringRef name, OTF2_StringRef text) {
            const OTF2_LocationGroupRef group =
                layout_.groups[definitions_.threads[definitions_.ranks[rank].first_thread].location];
            OTF2_AttributeValue value{};
            value.stringRef = text;
            errors_.check(
                OTF2_GlobalDefWriter_WriteLocationGroupProperty(copy.writer, group, name, OTF2_TYPE_STRING, value));
        };
        const OTF2_StringRef synchronized = string(std::string(synchronized_property));
        const OTF2_StringRef clock = string(std::string(rank_property::clock));
        for (const ClockDomain& domain : clocks_.domains) {
            const OTF2_StringRef bound = string(domain.bound ? std::to_string(*domain.bound) : "unbounded");
            const OTF2_StringRef name = string("clock of rank " + std::to_string(number(domain.ranks.front())));
            for (const RankId rank : domain.ranks) {
                add_property(rank, synchronized, bound);
                if (definitions_.property(rank, rank_property::clock).empty()) add_property(rank, clock, name);
            }
        }
    }

    Errors errors_;
    std::string original_;  // its anchor
    const Definitions& definitions_;
    const Clocks& clocks_;
    Timer timer_;
    EventCopy events_;
    Owned<OTF2_Reader, OTF2_Reader_Close> reader_;
    Owned<OTF2_Archive, OTF2_Archive_Close> archive_;
    std::uint64_t event_chunk_ = 0;
    Layout layout_;
    std::map<OTF2_LocationRef, std::uint64_t> event_counts_;
};

}  // namespace

std::uint64_t export_otf2(const Trace& trace, const Clocks& clocks, const std::string& directory) {
    struct Read {
        std::uint64_t events;
        Time first;
    };
    const auto threads = gather_rows<Read>(trace, [](const Rank& rank, std::vector<Read>& rows) {
        for (const Thread& thread : rank.threads) rows.push_back({thread.events, thread.extent().begin});
    });
    if (!trace.team.leads()) return 0;
    std::vector<std::uint64_t> events;
    Time lift = 0;
    for (const Read& thread : threads) {
        events.push_back(thread.events);
        lift = std::max(lift, -thread.first);
    }

    const otf2writer::Directory place{directory};
    const std::string parts[] = {place.anchor(), place.global_definitions(), place.locations()};
    std::error_code ignored;
    for (const std::string& part : {parts[0], parts[1], parts[2], place.journals(), place.compact_anchor()}) {
        if (std::filesystem::exists(std::filesystem::symlink_status(part, ignored))) {
            throw std::runtime_error(
                fmt::format("cannot export to {}: {} exists. Name another directory.", directory, part));
        }
    }
    otf2writer::make_directories(directory);
    try {
        const std::string& anchor = trace.definitions.anchor;
        std::optional<otf2writer::Scratch> plain;
        if (otf2writer::is_compact_anchor(anchor)) {
            otf2writer::unpack_compact_anchor(anchor, plain.emplace(directory + "/unpacked.").directory());
            otf2writer::CompactArchive(std::filesystem::path(anchor).replace_extension())
                .expand_into(plain->directory());
        }
        return Exporter(trace, clocks, lift, plain ? plain->directory().anchor() : anchor, directory).write(events);
    } catch (const std::runtime_error& error) {
        for (const std::string& part : parts) std::filesystem::remove_all(part, ignored);
        throw std::runtime_error("cannot export to " + directory + ": " + error.what());
    }
}

}  // namespace analyzer
