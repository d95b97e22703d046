#include "otf2writer/archive.hpp"

#include <otf2/otf2.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <stdexcept>

#include "otf2writer/global_definitions.hpp"
#include "otf2writer/names.hpp"

namespace otf2writer {
namespace {

/// OTF2 numbers groups in one row, and ours come after the group of all ranks' locations.
std::vector<std::uint32_t> otf2_ids(Kind kind, std::vector<std::uint32_t> ids) {
    if (kind == Kind::group) {
        for (std::uint32_t& id : ids) id += first_group_id;
    }
    return ids;
}

}  // namespace

/// Keeps libotf2's messages off the user's terminal. It reports some failed writes only in this way.
struct Archive::ErrorCapture {
    ErrorCapture() : previous(OTF2_Error_RegisterCallback(note, this)) {}
    ~ErrorCapture() { OTF2_Error_RegisterCallback(previous, nullptr); }

    static OTF2_ErrorCode note(void* self, const char* /*file*/, std::uint64_t /*line*/, const char* /*function*/,
                               OTF2_ErrorCode code, const char* /*format*/, va_list /*arguments*/) {
        OTF2_ErrorCode& first = static_cast<ErrorCapture*>(self)->first;
        if (first == OTF2_SUCCESS && code > OTF2_SUCCESS) first = code;
        return code;
    }

    void check(OTF2_ErrorCode result = OTF2_SUCCESS) const {
        if (first != OTF2_SUCCESS) result = first;
        if (result == OTF2_SUCCESS) return;
        // libotf2 describes this one as "Reserved".
        const char* reason = result == OTF2_ERROR_EDQUOT ? std::strerror(EDQUOT) : OTF2_Error_GetDescription(result);
        throw std::runtime_error(std::string("cannot write definitions: ") + reason);
    }

    template <class T>
    T* checked(T* handle) const {
        check(handle != nullptr ? OTF2_SUCCESS : OTF2_ERROR_INVALID);
        return handle;
    }

    OTF2_ErrorCallback previous;
    OTF2_ErrorCode first = OTF2_SUCCESS;
};

Definition location_definition(Location location, const EventFile::State& file) {
    return {Kind::location, {}, {location.rank, location.thread, file.events, file.first_time, file.last_time}};
}

std::vector<ClockOffset> clock_offsets(const Catalog& catalog, const Renumbering& own) {
    std::vector<ClockOffset> offsets;
    for (const std::uint32_t id : own[Kind::clock_offset]) {
        const Definition definition = catalog.at(Kind::clock_offset, id);
        if (!offsets.empty() && definition.numbers[1] <= offsets.back().time) continue;
        offsets.push_back({definition.numbers[1], static_cast<std::int64_t>(definition.numbers[2])});
    }
    // Readers interpolate, and ignore a single point.
    if (offsets.size() == 1) offsets.push_back({offsets[0].time + 1, offsets[0].offset});
    return offsets;
}

std::uint64_t definition_chunk_size(const Catalog& unified) {
    std::uint64_t longest_list = 0;
    for (std::size_t kind = 0; kind < kind_count; ++kind) {
        longest_list = std::max<std::uint64_t>(longest_list, unified.count(static_cast<Kind>(kind)));
    }
    constexpr std::uint64_t bytes_per_element = 12;
    return std::clamp<std::uint64_t>(std::bit_ceil(longest_list * bytes_per_element), OTF2_CHUNK_SIZE_MIN,
                                     OTF2_CHUNK_SIZE_MAX);
}

Archive::Archive(const Directory& directory, std::uint64_t chunk_size) : errors_(std::make_unique<ErrorCapture>()) {
    static constexpr OTF2_FlushCallbacks always_flush{
        [](void*, OTF2_FileType, OTF2_LocationRef, void*, bool) -> OTF2_FlushType { return OTF2_FLUSH; }, nullptr};
    archive_ = errors_->checked(OTF2_Archive_Open(directory.path.c_str(), names::archive, OTF2_FILEMODE_WRITE,
                                                  EventFile::chunk_size, chunk_size, OTF2_SUBSTRATE_POSIX,
                                                  OTF2_COMPRESSION_NONE));
    // A failure of these shows at the next check.
    OTF2_Archive_SetFlushCallbacks(archive_, &always_flush, nullptr);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive_);
    OTF2_Archive_OpenDefFiles(archive_);
}

Archive::~Archive() {
    if (archive_ != nullptr) OTF2_Archive_Close(archive_);
}

void Archive::write_local_definitions(Location location, const Renumbering& renumbering,
                                      std::span<const ClockOffset> offsets) {
    static constexpr std::array<std::pair<Kind, OTF2_MappingType>, 10> tables{{
        {Kind::string, OTF2_MAPPING_STRING},
        {Kind::attribute, OTF2_MAPPING_ATTRIBUTE},
        {Kind::parameter, OTF2_MAPPING_PARAMETER},
        {Kind::region, OTF2_MAPPING_REGION},
        {Kind::metric, OTF2_MAPPING_METRIC},
        {Kind::group, OTF2_MAPPING_GROUP},
        {Kind::communicator, OTF2_MAPPING_COMM},
        {Kind::window, OTF2_MAPPING_RMA_WIN},
        {Kind::io_handle, OTF2_MAPPING_IO_HANDLE},
        {Kind::context, OTF2_MAPPING_CALLING_CONTEXT},
    }};
    OTF2_DefWriter* writer = errors_->checked(OTF2_Archive_GetDefWriter(archive_, location.id()));
    for (const auto& [kind, type] : tables) {
        const std::vector<std::uint32_t> ids = otf2_ids(kind, renumbering[kind]);
        std::uint32_t expected = 0;
        if (std::all_of(ids.begin(), ids.end(), [&](std::uint32_t id) { return id == expected++; })) continue;
        // A dense table is the faster one to read.
        const std::unique_ptr<OTF2_IdMap, decltype(&OTF2_IdMap_Free)> map(
            errors_->checked(OTF2_IdMap_CreateFromUint32Array(ids.size(), ids.data(), false)), OTF2_IdMap_Free);
        errors_->check(OTF2_DefWriter_WriteMappingTable(writer, type, map.get()));
    }
    for (const ClockOffset& point : offsets) OTF2_DefWriter_WriteClockOffset(writer, point.time, point.offset, 0);
    errors_->check(OTF2_Archive_CloseDefWriter(archive_, writer));
}

void Archive::write_global_definitions(Catalog& unified, bool complete) {
    OTF2_Archive_SetCreator(archive_, names::creator);
    OTF2_Archive_SetProperty(archive_, names::format_property, std::to_string(names::format_version).c_str(), true);
    OTF2_Archive_SetBoolProperty(archive_, "OTF2::MPI_COMMUNICATION_COMPLETE", complete, true);
    OTF2_GlobalDefWriter* writer = errors_->checked(OTF2_Archive_GetGlobalDefWriter(archive_));
    write_catalog(unified, writer);
    errors_->check(OTF2_Archive_CloseGlobalDefWriter(archive_, writer));
}

void Archive::close() {
    OTF2_Archive_CloseDefFiles(archive_);
    errors_->check(OTF2_Archive_Close(std::exchange(archive_, nullptr)));
}

}  // namespace otf2writer
