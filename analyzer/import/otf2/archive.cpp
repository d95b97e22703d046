#include "analyzer/import/otf2/archive.hpp"

#include <otf2/otf2.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <unordered_map>

#include "analyzer/import/otf2/declarations.hpp"
#include "analyzer/import/otf2/record_file.hpp"
#include "otf2writer/compact.hpp"
#include "otf2writer/names.hpp"
#include "support/file.hpp"

namespace analyzer {
namespace {

namespace fs = std::filesystem;
using Ref = Declarations::Ref;

constexpr AnomalyKind newer_format{"newer_format", Severity::warning,
                                   "A newer mpirecord made this trace, and parts of it may be misread."};

struct Reading {
    Archive& archive;
    Definitions& definitions;
    Declarations declared{};
    std::unordered_map<std::string, StringId> earlier_strings{};  // of the archives that this one joins

    StringId add_string(const char* text) {
        const auto known = earlier_strings.empty() ? earlier_strings.end() : earlier_strings.find(text);
        return known != earlier_strings.end() ? known->second : definitions.strings.add(text);
    }
};

/// Turns a lambda that takes (Reading&, fields...) into a callback of libotf2, which no exception may cross.
template <class Handler, class... Fields>
void on(OTF2_ErrorCode (*set)(OTF2_GlobalDefReaderCallbacks*, OTF2_CallbackCode (*)(void*, Fields...)),
        OTF2_GlobalDefReaderCallbacks* callbacks, Handler /*handler*/) {
    set(callbacks, [](void* reading, Fields... fields) -> OTF2_CallbackCode {
        try {
            Handler{}(*static_cast<Reading*>(reading), fields...);
            return OTF2_CALLBACK_SUCCESS;
        } catch (const std::bad_alloc&) {
            return OTF2_CALLBACK_INTERRUPT;
        }
    });
}

double scale_of(OTF2_Base base, std::int64_t exponent) {
    return std::pow(base == OTF2_BASE_BINARY ? 2.0 : 10.0,
                    static_cast<double>(std::clamp<std::int64_t>(exponent, -64, 64)));
}

void listen_for_code(OTF2_GlobalDefReaderCallbacks* callbacks) {
    on(OTF2_GlobalDefReaderCallbacks_SetStringCallback, callbacks,
       [](Reading& r, Ref self, const char* text) { r.archive.strings.define(self, r.add_string(text)); });
    on(OTF2_GlobalDefReaderCallbacks_SetRegionCallback, callbacks,
       [](Reading& r, Ref self, Ref name, Ref canonical, Ref description, auto role, auto paradigm, auto, Ref file,
          auto line, auto) {
           r.declared.regions.insert({self, {name, canonical, description, file, role, paradigm, line}});
       });
    on(OTF2_GlobalDefReaderCallbacks_SetCallingContextCallback, callbacks,
       [](Reading& r, Ref self, Ref region, Ref source_line, Ref parent) {
           r.declared.contexts.insert({self, {region, source_line, parent}});
       });
    on(OTF2_GlobalDefReaderCallbacks_SetCallingContextPropertyCallback, callbacks,
       [](Reading& r, Ref context, Ref name, OTF2_Type type, OTF2_AttributeValue value) {
           if (type == OTF2_TYPE_STRING) r.declared.context_properties.push_back({context, name, value.stringRef});
       });
    on(OTF2_GlobalDefReaderCallbacks_SetSourceCodeLocationCallback, callbacks,
       [](Reading& r, Ref self, Ref file, std::uint32_t line) {
           r.declared.source_lines.insert({self, {file, line}});
       });
    on(OTF2_GlobalDefReaderCallbacks_SetParameterCallback, callbacks,
       [](Reading& r, Ref self, Ref name, auto) { r.declared.parameter_names.emplace(self, name); });
    on(OTF2_GlobalDefReaderCallbacks_SetAttributeCallback, callbacks,
       [](Reading& r, Ref self, Ref name, auto...) { r.declared.attribute_names.emplace(self, name); });
}

void listen_for_processes(OTF2_GlobalDefReaderCallbacks* callbacks) {
    on(OTF2_GlobalDefReaderCallbacks_SetSystemTreeNodeCallback, callbacks,
       [](Reading& r, Ref self, Ref name, Ref, Ref parent) {
           r.declared.system_nodes.insert({self, {name, parent}});
       });
    on(OTF2_GlobalDefReaderCallbacks_SetSystemTreeNodeDomainCallback, callbacks,
       [](Reading& r, Ref node, auto domain) { r.declared.system_domains.emplace(node, domain); });
    on(OTF2_GlobalDefReaderCallbacks_SetLocationGroupCallback, callbacks,
       [](Reading& r, Ref self, Ref, auto type, Ref node, Ref creator) {
           r.declared.processes.insert({self, {type, node, creator}});
       });
    on(OTF2_GlobalDefReaderCallbacks_SetLocationCallback, callbacks,
       [](Reading& r, std::uint64_t self, Ref name, auto type, std::uint64_t events, Ref process) {
           r.declared.locations.insert({self, {type, process, name, events == OTF2_UNDEFINED_UINT64 ? 0 : events}});
       });
    on(OTF2_GlobalDefReaderCallbacks_SetLocationGroupPropertyCallback, callbacks,
       [](Reading& r, Ref process, Ref name, OTF2_Type type, OTF2_AttributeValue value) {
           if (type == OTF2_TYPE_STRING) r.declared.properties.push_back({process, name, value.stringRef});
       });
    on(OTF2_GlobalDefReaderCallbacks_SetGroupCallback, callbacks,
       [](Reading& r, Ref self, Ref, auto type, auto paradigm, auto flags, std::uint32_t count,
          const std::uint64_t* members) {
           r.declared.groups.push_back({self, type, paradigm, flags, {members, members + count}});
       });
    on(OTF2_GlobalDefReaderCallbacks_SetCommCallback, callbacks,
       [](Reading& r, Ref self, Ref name, Ref group, auto...) {
           r.declared.communicators.insert({self, {name, group, OTF2_UNDEFINED_GROUP}});
       });
    on(OTF2_GlobalDefReaderCallbacks_SetInterCommCallback, callbacks,
       [](Reading& r, Ref self, Ref name, Ref a, Ref b, auto...) {
           r.declared.communicators.insert({self, {name, a, b}});
       });
    on(OTF2_GlobalDefReaderCallbacks_SetRmaWinCallback, callbacks,
       [](Reading& r, Ref self, Ref, Ref communicator, auto) {
           r.declared.window_communicators.emplace(self, communicator);
       });
    on(OTF2_GlobalDefReaderCallbacks_SetIoHandleCallback, callbacks,
       [](Reading& r, Ref self, Ref, Ref file, auto paradigm, auto, Ref communicator, Ref) {
           r.declared.file_communicators.emplace(self, communicator);
           r.declared.io_handles.insert({self, {file, paradigm}});
       });
    on(OTF2_GlobalDefReaderCallbacks_SetIoRegularFileCallback, callbacks,
       [](Reading& r, Ref self, Ref name, Ref) { r.declared.file_names.emplace(self, name); });
    on(OTF2_GlobalDefReaderCallbacks_SetIoDirectoryCallback, callbacks,
       [](Reading& r, Ref self, Ref name, Ref) { r.declared.file_names.emplace(self, name); });
    on(OTF2_GlobalDefReaderCallbacks_SetIoParadigmCallback, callbacks,
       [](Reading& r, auto self, Ref identification, auto...) {
           r.declared.io_paradigm_names.emplace(self, identification);
       });
}

void listen_for_measures(OTF2_GlobalDefReaderCallbacks* callbacks) {
    on(OTF2_GlobalDefReaderCallbacks_SetClockPropertiesCallback, callbacks,
       [](Reading& r, std::uint64_t resolution, std::uint64_t start, std::uint64_t, std::uint64_t date) {
           r.definitions.ticks_per_second = resolution;
           r.archive.first_tick = start;
           if (resolution == 0 || date == 0 || date == OTF2_UNDEFINED_TIMESTAMP) return;
           const auto start_time = static_cast<std::uint64_t>(__uint128_t{start} * 1'000'000'000 / resolution);
           r.definitions.utc_offset = static_cast<Duration>(date - start_time);
       });
    on(OTF2_GlobalDefReaderCallbacks_SetMetricMemberCallback, callbacks,
       [](Reading& r, Ref self, Ref name, Ref, auto, auto mode, auto, auto base, auto exponent, Ref unit) {
           r.declared.metric_members.insert({self, {name, unit, mode, scale_of(base, exponent)}});
       });
    on(OTF2_GlobalDefReaderCallbacks_SetMetricClassCallback, callbacks,
       [](Reading& r, Ref self, std::uint8_t count, const Ref* members, auto...) {
           r.declared.metric_classes.emplace(self, std::vector<Ref>(members, members + count));
       });
    on(OTF2_GlobalDefReaderCallbacks_SetMetricInstanceCallback, callbacks,
       [](Reading& r, Ref self, Ref metric_class, auto...) {
           r.declared.metric_instances.emplace(self, metric_class);
       });
    on(OTF2_GlobalDefReaderCallbacks_SetInterruptGeneratorCallback, callbacks,
       [](Reading& r, Ref self, Ref name, auto mode, auto base, auto exponent, std::uint64_t period) {
           const double length = static_cast<double>(period) * scale_of(base, exponent);
           if (mode == OTF2_INTERRUPT_GENERATOR_MODE_COUNT) r.declared.triggers.insert({self, {name, length}});
           if (mode == OTF2_INTERRUPT_GENERATOR_MODE_TIME && length < 1000)
               r.definitions.sample_period = std::llround(length * 1e9);
       });
}

/// Makes sure that libotf2 will come to an end of the file, and stay inside it.
void check_definition_file(const std::string& path, std::uint64_t chunk_size) {
    constexpr std::uint8_t group_record = 18;
    try {
        RecordFile file(path, RecordFile::Kind::definitions, chunk_size);
        for (Record record; file.next(record);) {
            if (record.type != group_record) continue;
            record.fields.number();  // its id
            record.fields.number();  // its name
            record.fields.byte();    // its type, as OTF2 1.0 had it
            for (std::uint64_t members = record.fields.number(); members > 0; --members) record.fields.number();
        }
    } catch (const DamagedFile& damage) {
        throw std::runtime_error("cannot read the trace: " + path + " " + damage.what());
    }
}

/// libotf2 allocates for as many properties as the anchor claims, and reads past its end.
bool is_sound_anchor(const std::string& path) {
    constexpr std::size_t first_text = 46;
    constexpr std::uintmax_t largest = std::uintmax_t{1} << 20;
    if (fs::file_size(path) > largest) return false;
    const std::string bytes = support::read_file(path);
    if (bytes.size() <= first_text || bytes.compare(2, 4, "OTF2") != 0) return false;
    std::size_t at = first_text;
    for (int text = 0; text < 3; ++text) {  // machine, creator, description
        at = bytes.find('\0', at);
        if (at++ == std::string::npos) return false;
    }
    if (at + 4 > bytes.size()) return true;
    std::uint32_t properties = 0;
    std::memcpy(&properties, bytes.data() + at, sizeof properties);
    return (bytes[1] == little_endian_mark ? properties : __builtin_bswap32(properties)) <= bytes.size();
}

std::string take_string(char* text) {
    const std::unique_ptr<char, decltype(&std::free)> owner(text, &std::free);
    return text ? text : "";
}

void read_anchor(OTF2_Reader* reader, Archive& archive, Definitions& definitions, Anomalies& anomalies) {
    OTF2_FileSubstrate substrate = OTF2_SUBSTRATE_UNDEFINED;
    OTF2_Compression compression = OTF2_COMPRESSION_UNDEFINED;
    OTF2_Reader_GetFileSubstrate(reader, &substrate);
    OTF2_Reader_GetCompression(reader, &compression);
    if (substrate != OTF2_SUBSTRATE_POSIX || compression != OTF2_COMPRESSION_NONE) {
        throw std::runtime_error("cannot read " + definitions.anchor +
                                 ": only traces in plain files are supported, not SION or compressed ones");
    }
    OTF2_Reader_GetChunkSize(reader, &archive.event_chunk_size, &archive.definition_chunk_size);
    for (const std::uint64_t size : {archive.event_chunk_size, archive.definition_chunk_size}) {
        if (size < OTF2_CHUNK_SIZE_MIN || size > OTF2_CHUNK_SIZE_MAX)
            throw std::runtime_error("cannot read the trace: " + definitions.anchor + " is corrupted");
    }
    char* text = nullptr;
    if (OTF2_Reader_GetCreator(reader, &text) == OTF2_SUCCESS) definitions.creator = take_string(text);
    if (OTF2_Reader_GetProperty(reader, otf2writer::names::format_property, &text) == OTF2_SUCCESS) {
        definitions.from_mpirecord = true;
        if (std::strtol(take_string(text).c_str(), nullptr, 10) > otf2writer::names::format_version)
            anomalies.add(newer_format);
    }
}

std::vector<fs::path> anchors_in(const fs::path& directory) {
    std::vector<fs::path> anchors;
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(directory, ignored)) {
        const fs::path name = entry.path().filename();
        const bool is_anchor = name.extension() == ".otf2" || name == "trace.compact" || name == "trace.summary";
        if (is_anchor && entry.is_regular_file(ignored)) anchors.push_back(entry.path());
    }
    return anchors;
}

}  // namespace

std::string find_anchor(const std::string& path) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) throw std::runtime_error("cannot read " + path + ": " + error.message());
    if (fs::is_regular_file(status))
        return fs::is_symlink(path) && !fs::exists(fs::path(path).replace_extension(".def"))
                   ? fs::canonical(path).string()
                   : path;
    const fs::directory_iterator entries(path, error);
    if (error) throw std::runtime_error("cannot read " + path + ": " + error.message());

    std::vector<fs::path> anchors = anchors_in(path);
    if (anchors.empty()) {
        for (const fs::directory_entry& entry : entries) {
            for (fs::path& anchor : anchors_in(entry.path())) anchors.push_back(std::move(anchor));
        }
    }
    if (anchors.empty()) throw std::runtime_error(path + " holds no trace: there is no .otf2 file in it");
    std::sort(anchors.begin(), anchors.end());
    if (anchors.size() > 1)
        throw std::runtime_error(path + " holds several traces. Name one, such as " + anchors[0].string());
    return anchors[0];
}

Archive open_archive(const std::string& anchor, Definitions& definitions, Anomalies& anomalies) {
    if (otf2writer::is_compact_anchor(anchor)) {
        // libotf2 reads definitions only from files.
        const otf2writer::Scratch plain(otf2writer::temporary_directory() + "/mpianalyze-");
        otf2writer::unpack_compact_anchor(anchor, plain.directory());
        Archive archive = open_archive(plain.directory().anchor(), definitions, anomalies);
        definitions.anchor = anchor;
        archive.stem = fs::path(anchor).replace_extension();
        archive.compact = std::make_shared<otf2writer::CompactArchive>(archive.stem);
        return archive;
    }
    // libotf2 would print each level of a failure.
    OTF2_Error_RegisterCallback(
        [](void*, const char*, std::uint64_t, const char*, OTF2_ErrorCode code, const char*, va_list) { return code; },
        nullptr);
    const std::unique_ptr<OTF2_Reader, decltype(&OTF2_Reader_Close)> reader(
        anchor.ends_with(".otf2") && is_sound_anchor(anchor) ? OTF2_Reader_Open(anchor.c_str()) : nullptr,
        &OTF2_Reader_Close);
    if (!reader) throw std::runtime_error(anchor + " is not an OTF2 anchor file, or is damaged");

    Archive archive;
    archive.stem = fs::path(anchor).replace_extension();
    definitions.anchor = anchor;
    read_anchor(reader.get(), archive, definitions, anomalies);
    const std::string path = archive.stem + ".def";
    check_definition_file(path, archive.definition_chunk_size);

    const std::unique_ptr<OTF2_GlobalDefReaderCallbacks, decltype(&OTF2_GlobalDefReaderCallbacks_Delete)> callbacks(
        OTF2_GlobalDefReaderCallbacks_New(), &OTF2_GlobalDefReaderCallbacks_Delete);
    listen_for_code(callbacks.get());
    listen_for_processes(callbacks.get());
    listen_for_measures(callbacks.get());
    Reading reading{archive, definitions};
    for (std::uint32_t id = 0; id < definitions.strings.size(); ++id)
        reading.earlier_strings.try_emplace(definitions.strings[StringId{id}], StringId{id});
    OTF2_Reader_SetSerialCollectiveCallbacks(reader.get());
    OTF2_GlobalDefReader* definition_reader = OTF2_Reader_GetGlobalDefReader(reader.get());
    std::uint64_t count = 0;
    if (!definition_reader ||
        OTF2_Reader_RegisterGlobalDefCallbacks(reader.get(), definition_reader, callbacks.get(), &reading) !=
            OTF2_SUCCESS ||
        OTF2_Reader_ReadGlobalDefinitions(reader.get(), definition_reader, fs::file_size(path), &count) !=
            OTF2_SUCCESS) {
        throw std::runtime_error("cannot read the trace: " + path + " is corrupted");
    }
    resolve(reading.declared, archive, definitions, anomalies);
    return archive;
}

}  // namespace analyzer
