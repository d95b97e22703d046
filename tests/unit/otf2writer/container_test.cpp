#include "otf2writer/container.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "otf2writer/event_file.hpp"
#include "otf2writer/mirror.hpp"

namespace otf2writer {
namespace {

std::size_t packed_size_after_round_trip(const std::vector<std::uint8_t>& chunk) {
    static Packer packer;
    static Unpacker unpacker;
    const PackedChunk& packed = packer.pack(chunk);
    std::vector<std::uint8_t> back(EventFile::chunk_size + Unpacker::slack);
    back.resize(unpacker.unpack(packed.outline, packed.times, back));
    EXPECT_TRUE(back == chunk);
    return packed.outline.size() + packed.times.size();
}

std::vector<std::uint8_t> calls_in_a_loop(std::mt19937_64& random, std::uint32_t sites) {
    std::vector<std::uint8_t> bytes(EventFile::chunk_size);
    Encoder encoder{bytes.data()};
    encoder.chunk_header();
    for (std::uint64_t call = 0, time = 1'000'000'000'000; call < 5000; ++call) {
        encoder.begin(time += 100 + random() % 16);
        encoder.string_and_context(0, call % sites, 7, call % sites);
        encoder.enter(3);
        encoder.plain<Type::irecv_request>(make_record<Type::irecv_request>(0, 2 * call));
        encoder.begin(time += 1000 + random() % 16);
        encoder.leave(3);
    }
    bytes.resize(encoder.cursor - bytes.data());
    return bytes;
}

TEST(Packing, ALoopCostsLittleMoreThanItsTimes) {
    std::mt19937_64 random(1);
    EXPECT_LT(packed_size_after_round_trip(calls_in_a_loop(random, 5)), 3 * 5000);
}

TEST(Packing, AnyBytesComeBack) {
    std::mt19937_64 random(2);
    packed_size_after_round_trip({});
    for (int turn = 0; turn < 40; ++turn) {
        // With 5,000 sites, there are more shapes than fit.
        std::vector<std::uint8_t> bytes = calls_in_a_loop(random, turn % 2 == 0 ? 3 : 5000);
        for (int change = 0; change < turn * turn; ++change) bytes[random() % bytes.size()] = 5 + random() % 251;
        bytes.resize(turn < 20 ? bytes.size() : random() % bytes.size());
        packed_size_after_round_trip(bytes);
    }
}

TEST(Container, BlocksAfterAStumpAreFound) {
    const Scratch scratch(temporary_directory() + "/container-");
    std::string bytes;
    append_block(bytes, {BlockKind::times, 1}, std::string(5000, 'a'));
    bytes.resize(100);
    for (const std::uint64_t subject : {2, 3}) append_block(bytes, {BlockKind::times, subject}, std::string(3000, 'b'));
    write_whole_file(scratch.directory().anchor(), bytes);

    const std::vector<BlockPlace> blocks =
        find_blocks(support::open_file(scratch.directory().anchor(), O_RDONLY).get());
    ASSERT_EQ(blocks.size(), 3U);
    ByteReader stump(bytes), sound(std::string_view(bytes).substr(blocks[1].offset));
    EXPECT_THROW(take_block(stump, blocks[0].label), DamagedBlock);
    EXPECT_EQ(take_block(sound, {BlockKind::times, 2}), std::string(3000, 'b'));
}

TEST(Mirror, StaysSmallAndSurvivesATornWrite) {
    const Scratch node(temporary_directory() + "/node-"), output(temporary_directory() + "/output-");
    const NodeFiles files{output.directory().path, NodeKey{1}};
    MirrorWriter writer({node.directory().path}, files);
    MirrorReader follower(files, BlockKind::journals);
    std::mt19937 random(3);
    std::string contents(100'000, 'x'), before;
    for (int round = 0; round < 60; ++round) {
        before = contents;
        std::generate(contents.begin() + 30'000, contents.end(), std::ref(random));
        std::ofstream(node.directory().path + "/file") << contents;
        writer.copy(false);
        ASSERT_TRUE(follower.read().files.at("file") == contents);
    }
    namespace fs = std::filesystem;
    EXPECT_LT(fs::file_size(files.mirror(0)) + fs::file_size(files.mirror(1)), 2'400'000U);

    // A new writer starts a generation, in the file that has the older one.
    const std::uintmax_t first_size = fs::file_size(files.mirror(0));
    std::ofstream(node.directory().path + "/file") << before;
    MirrorWriter({node.directory().path}, files).copy(true);
    EXPECT_TRUE(MirrorReader(files, BlockKind::journals).read().is_last);
    fs::resize_file(files.mirror(fs::file_size(files.mirror(0)) != first_size ? 0 : 1), 1000);
    EXPECT_TRUE(MirrorReader(files, BlockKind::journals).read().files.at("file") == contents);
}

}  // namespace
}  // namespace otf2writer
