// The encoder against libotf2, byte for byte.
#include <gtest/gtest.h>
#include <otf2/otf2.h>

#include <random>
#include <set>

#include "memory_file.hpp"
#include "otf2writer/directory.hpp"
#include "support/file.hpp"

namespace otf2writer {
namespace {

/// Writes every event twice: through libotf2 and through EventFile.
class EncoderTest : public testing::Test {
protected:
    EncoderTest() {
        static constexpr OTF2_FlushCallbacks flush{
            [](void*, OTF2_FileType, OTF2_LocationRef, void*, bool) -> OTF2_FlushType { return OTF2_FLUSH; }, nullptr};
        OTF2_Archive_SetFlushCallbacks(archive_, &flush, nullptr);
        OTF2_Archive_SetSerialCollectiveCallbacks(archive_);
        OTF2_Archive_OpenEvtFiles(archive_);
        writer_ = OTF2_Archive_GetEvtWriter(archive_, 0);
    }

    /// Of every length, and the values that have a code of their own.
    std::uint64_t number() {
        const std::uint64_t choice = random_() % 70;
        return choice < 64 ? random_() >> choice : choice < 66 ? 0 : choice < 68 ? UINT32_MAX : UINT64_MAX;
    }

    Encoder& begin() { return ours_.begin(time_ += random_() % 2); }

    template <Type type, class Write, std::size_t... index>
    void write_both(Write write, std::index_sequence<index...> /*indices*/) {
        const Record record = make_record<type>(0, (static_cast<void>(index), number())...);
        begin().template plain<type>(record);
        ASSERT_EQ(write(writer_, nullptr, time_, field<type, index>(record)...), OTF2_SUCCESS);
        written_.insert(type);
    }

    template <Type type, class Write>
    void both(Write write) {
        write_both<type>(write, std::make_index_sequence<layout_of(type).fields.size()>());
    }

    void expect_same_bytes() {
        OTF2_Archive_CloseEvtWriter(archive_, writer_);
        OTF2_Archive_CloseEvtFiles(archive_);
        OTF2_Archive_Close(archive_);
        ours_.close();
        EXPECT_TRUE(file_.bytes == support::read_file(scratch_.directory().events({})));
    }

    Scratch scratch_{temporary_directory() + "/encoder-"};
    OTF2_Archive* archive_ =
        OTF2_Archive_Open(scratch_.directory().path.c_str(), "trace", OTF2_FILEMODE_WRITE, EventFile::chunk_size,
                          EventFile::chunk_size, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_EvtWriter* writer_ = nullptr;
    MemoryFile file_;
    EventFile ours_{file_.sink(), *file_.chunk, {}};
    std::mt19937_64 random_{1};
    std::uint64_t time_ = 1000;
    std::set<Type> written_;
};

TEST_F(EncoderTest, EmptyFile) {
    expect_same_bytes();
}

TEST_F(EncoderTest, EveryPlainRecord) {
    for (int round = 0; round < 200; ++round) {
        both<Type::parameter_string>(OTF2_EvtWriter_ParameterString);
        both<Type::parameter_unsigned>(OTF2_EvtWriter_ParameterUnsignedInt);
        both<Type::send>(OTF2_EvtWriter_MpiSend);
        both<Type::isend>(OTF2_EvtWriter_MpiIsend);
        both<Type::isend_complete>(OTF2_EvtWriter_MpiIsendComplete);
        both<Type::irecv_request>(OTF2_EvtWriter_MpiIrecvRequest);
        both<Type::recv>(OTF2_EvtWriter_MpiRecv);
        both<Type::irecv>(OTF2_EvtWriter_MpiIrecv);
        both<Type::cancelled>(OTF2_EvtWriter_MpiRequestCancelled);
        both<Type::collective_begin>(OTF2_EvtWriter_MpiCollectiveBegin);
        both<Type::collective_end>(OTF2_EvtWriter_MpiCollectiveEnd);
        both<Type::icollective_request>(OTF2_EvtWriter_NonBlockingCollectiveRequest);
        both<Type::icollective_end>(OTF2_EvtWriter_NonBlockingCollectiveComplete);
        both<Type::thread_fork>(OTF2_EvtWriter_ThreadFork);
        both<Type::thread_join>(OTF2_EvtWriter_ThreadJoin);
        both<Type::team_begin>(OTF2_EvtWriter_ThreadTeamBegin);
        both<Type::team_end>(OTF2_EvtWriter_ThreadTeamEnd);
        both<Type::acquire_lock>(OTF2_EvtWriter_ThreadAcquireLock);
        both<Type::release_lock>(OTF2_EvtWriter_ThreadReleaseLock);
        both<Type::comm_create>(OTF2_EvtWriter_CommCreate);
        both<Type::comm_destroy>(OTF2_EvtWriter_CommDestroy);
        both<Type::window_create>(OTF2_EvtWriter_RmaWinCreate);
        both<Type::window_destroy>(OTF2_EvtWriter_RmaWinDestroy);
        both<Type::rma_begin>(OTF2_EvtWriter_RmaCollectiveBegin);
        both<Type::rma_end>(OTF2_EvtWriter_RmaCollectiveEnd);
        both<Type::rma_group_sync>(OTF2_EvtWriter_RmaGroupSync);
        both<Type::rma_request_lock>(OTF2_EvtWriter_RmaRequestLock);
        both<Type::rma_acquire_lock>(OTF2_EvtWriter_RmaAcquireLock);
        both<Type::rma_release_lock>(OTF2_EvtWriter_RmaReleaseLock);
        both<Type::rma_sync>(OTF2_EvtWriter_RmaSync);
        both<Type::rma_put>(OTF2_EvtWriter_RmaPut);
        both<Type::rma_get>(OTF2_EvtWriter_RmaGet);
        both<Type::rma_atomic>(OTF2_EvtWriter_RmaAtomic);
        both<Type::rma_done>(OTF2_EvtWriter_RmaOpCompleteBlocking);
        both<Type::rma_request_done>(OTF2_EvtWriter_RmaOpCompleteNonBlocking);
        both<Type::io_open>(OTF2_EvtWriter_IoCreateHandle);
        both<Type::io_close>(OTF2_EvtWriter_IoDestroyHandle);
        both<Type::io_begin>(OTF2_EvtWriter_IoOperationBegin);
        both<Type::io_issued>(OTF2_EvtWriter_IoOperationIssued);
        both<Type::io_complete>(OTF2_EvtWriter_IoOperationComplete);
        both<Type::io_cancelled>(OTF2_EvtWriter_IoOperationCancelled);
    }
    expect_same_bytes();
    for (std::size_t type = 0; type < layouts.size(); ++type) {
        EXPECT_EQ(written_.contains(static_cast<Type>(type)), layouts[type].code != Layout::custom) << type;
    }
}

TEST_F(EncoderTest, RegionsAttributesAndTheRest) {
    OTF2_AttributeList* list = OTF2_AttributeList_New();
    for (int round = 0; round < 500; ++round) {
        const std::uint64_t wide = number();
        const auto narrow = static_cast<std::uint32_t>(number());
        const auto small = static_cast<std::uint8_t>(wide);

        Encoder& entering = begin();
        entering.string_attribute(3, narrow);
        entering.enter(narrow);
        OTF2_AttributeList_AddStringRef(list, 3, narrow);
        OTF2_EvtWriter_Enter(writer_, list, time_, narrow);

        Encoder& calling = begin();
        calling.string_and_context(0, narrow, 7, small);
        calling.enter(narrow);
        OTF2_AttributeList_AddStringRef(list, 0, narrow);
        OTF2_AttributeList_AddCallingContextRef(list, 7, small);
        OTF2_EvtWriter_Enter(writer_, list, time_, narrow);

        const std::array<Encoder::Attribute, 5> attributes{{{0, OTF2_TYPE_UINT8, small},
                                                            {1, OTF2_TYPE_UINT32, narrow},
                                                            {2, OTF2_TYPE_UINT64, wide},
                                                            {300, OTF2_TYPE_INT64, wide},
                                                            {4, OTF2_TYPE_COMM, narrow}}};
        Encoder& leaving = begin();
        leaving.attributes(attributes);
        leaving.leave(narrow);
        OTF2_AttributeList_AddUint8(list, 0, small);
        OTF2_AttributeList_AddUint32(list, 1, narrow);
        OTF2_AttributeList_AddUint64(list, 2, wide);
        OTF2_AttributeList_AddInt64(list, 300, static_cast<std::int64_t>(wide));
        OTF2_AttributeList_AddCommRef(list, 4, narrow);
        OTF2_EvtWriter_Leave(writer_, list, time_, narrow);

        const OTF2_Type type = OTF2_TYPE_UINT64;
        const OTF2_MetricValue value{.unsigned_int = wide};
        begin().counter(narrow, type, wide);
        OTF2_EvtWriter_Metric(writer_, nullptr, time_, narrow, 1, &type, &value);
        begin().parameter(narrow, static_cast<std::int64_t>(wide));
        OTF2_EvtWriter_ParameterInt(writer_, nullptr, time_, narrow, static_cast<std::int64_t>(wide));
        begin().flush(wide);
        OTF2_EvtWriter_BufferFlush(writer_, nullptr, time_, wide);
        begin().measurement(small);
        OTF2_EvtWriter_MeasurementOnOff(writer_, nullptr, time_, small);
        begin().program_begin(narrow);
        OTF2_EvtWriter_ProgramBegin(writer_, nullptr, time_, narrow, 0, nullptr);
        begin().program_end();
        OTF2_EvtWriter_ProgramEnd(writer_, nullptr, time_, OTF2_UNDEFINED_INT64);
    }
    OTF2_AttributeList_Delete(list);
    expect_same_bytes();
}

}  // namespace
}  // namespace otf2writer
