// Nanoseconds per MPI call to encode the events of `bench selfsend`, by libotf2 and by otf2writer. Nothing goes to
// disk, and no clock is read: this is the encoding alone.
#include <otf2/otf2.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <memory>
#include <vector>

#include "otf2writer/definitions.hpp"
#include "otf2writer/directory.hpp"
#include "otf2writer/merger.hpp"

namespace {

using otf2writer::make_record;
using otf2writer::Type;

constexpr std::uint64_t rounds = 1'000'000;
constexpr std::uint64_t start_time = std::uint64_t{1} << 42;

template <class Work>
double nanoseconds_per_call(Work work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / (3 * rounds);
}

/// With one chunk that is used again and again, which is libotf2's fastest setting.
double with_libotf2() {
    struct Pool {
        std::vector<char> chunk = std::vector<char>(OTF2_CHUNK_SIZE_MIN);
        bool lent = false;
    } pool;
    const OTF2_MemoryCallbacks memory{
        [](void* data, OTF2_FileType, OTF2_LocationRef, void**, std::uint64_t) -> void* {
            Pool& own = *static_cast<Pool*>(data);
            return std::exchange(own.lent, true) ? nullptr : own.chunk.data();
        },
        [](void* data, OTF2_FileType, OTF2_LocationRef, void**, bool) { static_cast<Pool*>(data)->lent = false; }};
    const OTF2_FlushCallbacks flush{
        [](void*, OTF2_FileType, OTF2_LocationRef, void*, bool) -> OTF2_FlushType { return OTF2_FLUSH; }, nullptr};
    const otf2writer::Scratch scratch(otf2writer::temporary_directory() + "/encoding-");
    OTF2_Archive* archive =
        OTF2_Archive_Open(scratch.directory().path.c_str(), "trace", OTF2_FILEMODE_WRITE, pool.chunk.size(),
                          pool.chunk.size(), OTF2_SUBSTRATE_NONE, OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(archive, &flush, nullptr);
    OTF2_Archive_SetMemoryCallbacks(archive, &memory, &pool);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_Archive_OpenEvtFiles(archive);
    OTF2_EvtWriter* writer = OTF2_Archive_GetEvtWriter(archive, 0);
    OTF2_AttributeList* site = OTF2_AttributeList_New();
    const double result = nanoseconds_per_call([&] {
        for (std::uint64_t round = 0, time = start_time; round < rounds; ++round) {
            for (std::uint32_t call = 1; call <= 3; ++call) {
                OTF2_AttributeList_AddStringRef(site, 0, 20 + call);
                OTF2_AttributeList_AddCallingContextRef(site, otf2writer::standard::call_stack, 40 + call);
                OTF2_EvtWriter_Enter(writer, site, ++time, call);
                if (call == 1) OTF2_EvtWriter_MpiIrecvRequest(writer, nullptr, time, round);
                if (call == 2) OTF2_EvtWriter_MpiSend(writer, nullptr, time, 0, 0, 0, 8);
                ++time;
                if (call == 3) OTF2_EvtWriter_MpiIrecv(writer, nullptr, time, 0, 0, 0, 8, round);
                OTF2_EvtWriter_Leave(writer, nullptr, time, call);
            }
        }
    });
    OTF2_AttributeList_Delete(site);
    OTF2_Archive_CloseEvtWriter(archive, writer);
    OTF2_Archive_CloseEvtFiles(archive);
    OTF2_Archive_Close(archive);
    return result;
}

/// This also reads the journal and converts its ticks.
double with_otf2writer() {
    constexpr std::uint64_t rounds_per_batch = 400;
    std::vector<otf2writer::Record> ring;
    for (std::uint64_t round = 0, time = 0; round < rounds_per_batch; ++round) {
        for (std::uint32_t call = 1; call <= 3; ++call) {
            ring.push_back(make_record<Type::enter>(++time, call, 20 + call, 40 + call));
            if (call == 1) ring.push_back(make_record<Type::irecv_request>(time, rounds + round));
            if (call == 2) ring.push_back(make_record<Type::send>(time, 0, 0, 0, 8));
            ++time;
            if (call == 3) ring.push_back(make_record<Type::irecv>(time, 0, 0, 0, 8, rounds + round));
            ring.push_back(make_record<Type::leave>(time));
        }
    }
    const std::uint64_t head = ring.size();
    ring.resize(std::bit_ceil(head));
    const auto chunk = std::make_unique<otf2writer::EventFile::Chunk>();
    return nanoseconds_per_call([&] {
        otf2writer::MergeState state;
        for (std::uint64_t batch = 1; batch <= rounds / rounds_per_batch; ++batch) {
            state.consumed = 0;
            otf2writer::Merger merger([](const void*, std::size_t, std::uint64_t) {}, *chunk, state);
            merger.merge(ring, head, {head, start_time + batch * head}, {});
            state = merger.state();
        }
    });
}

}  // namespace

int main() {
    double theirs = 1e9, ours = 1e9;
    for (int repeat = 0; repeat < 5; ++repeat) {
        theirs = std::min(theirs, with_libotf2());
        ours = std::min(ours, with_otf2writer());
    }
    std::printf("ENCODING %.1f %.1f\n", theirs, ours);
}
