#include <execinfo.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <random>

#include "otf2writer/catalog.hpp"
#include "otf2writer/record.hpp"
#include "pmpi/stacks/context_tree.hpp"
#include "pmpi/stacks/machine.hpp"
#include "pmpi/stacks/unwinder.hpp"
#include "unwind_tables.hpp"

namespace pmpi {
namespace {

using Instructions = std::vector<std::uint8_t>;
using Rule = UnwindRule::Kind;

TEST(UnwindTable, FollowsTheRowsOfAFunction) {
    // After 1 byte the frame is 16 deep. At 5 an epilogue makes it 8, and at 6 the function goes on.
    const Instructions code{0x41, 0x0e, 16, 0x44, 0x0a, 0x0e, 8, 0x41, 0x0b};
    for (const auto& [offset, depth] : {std::pair(0, 8), {1, 16}, {4, 16}, {5, 8}, {6, 16}, {255, 16}}) {
        const UnwindRow row = row_of(code, offset).value_or(UnwindRow());
        EXPECT_EQ(row.frame_address, (UnwindRule{Rule::sum, 7, 0, depth})) << offset;
        EXPECT_EQ(row.return_address, (UnwindRule{Rule::slot, UnwindRule::frame_address, 0, -8}));
    }
    EXPECT_FALSE(row_of(code, function_size));
    EXPECT_FALSE(row_of(code, -1));
}

TEST(UnwindTable, ReducesExpressions) {
    const auto frame_address = [](Instructions expression, std::uint64_t offset = 0) {
        expression.insert(expression.begin(), {0x0f, static_cast<std::uint8_t>(expression.size())});
        return row_of(expression, offset).value_or(UnwindRow()).frame_address;
    };
    EXPECT_EQ(frame_address({0x76, 0x78, 0x06}), (UnwindRule{Rule::slot, 6, 0, -8}));
    EXPECT_EQ(frame_address({0x77, 24, 0x06, 0x23, 8}), (UnwindRule{Rule::slot, 7, 8, 24}));
    EXPECT_EQ(frame_address({0x77, 0, 0x06, 0x06}).kind, Rule::unknown);
    EXPECT_EQ(frame_address({0x77, 0, 0x3f, 0x1a}).kind, Rule::unknown);
    if (machine::has_link_register) return;
    const Instructions stub{0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22};
    EXPECT_EQ(frame_address(stub, 0x16), (UnwindRule{Rule::sum, 7, 0, 8}));
    EXPECT_EQ(frame_address(stub, 0x1b), (UnwindRule{Rule::sum, 7, 0, 16}));
}

TEST(UnwindTable, RefusesDamage) {
    for (const Instructions& code : {Instructions{0x0b}, {0x0e}, {0x0f, 100}, {0x3f, 0}, Instructions(100, 0x0a)})
        EXPECT_FALSE(row_of(code, 0));
}

TEST(ProcessMemory, ReadsUpToAPageThatIsNotReadable) {
    const std::size_t page = getpagesize();
    const support::Mapping pages(2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    pages.data()[page - 8] = std::byte{42};
    mprotect(pages.data() + page, page, PROT_NONE);
    const auto edge = reinterpret_cast<std::uintptr_t>(pages.data()) + page;
    ProcessMemory memory(2);
    EXPECT_EQ(memory.load(edge - 8), 42);
    for (const std::uint64_t address : {edge - 4, edge, 0UL, UINT64_MAX - 3}) EXPECT_FALSE(memory.load(address));
}

class UnwinderTest : public testing::Test {
protected:
    /// The return addresses from the cursor on, and whether they reach the start.
    std::pair<std::vector<std::uint64_t>, bool> unwind(Cursor cursor, Memory& memory) {
        std::vector<std::uint64_t> addresses;
        Unwinder::Step step = Unwinder::Step::caller;
        while (step == Unwinder::Step::caller && addresses.size() < max_stack_depth) {
            addresses.push_back(cursor.pc);
            step = unwinder_.step({memory, 0}, unwinder_.instruction(cursor.address(), 0), cursor);
        }
        return {addresses, step == Unwinder::Step::outermost};
    }

    [[gnu::noinline]] void compare_with_backtrace() {
        std::array<void*, 64> theirs{};
        const int count = backtrace(theirs.data(), theirs.size());
        const auto [ours, complete] =
            unwind({reinterpret_cast<std::uintptr_t>(__builtin_return_address(0)),
                    reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa()),
                    {Cursor::Register::Is::slot, reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0))}},
                   unwinder_.live_stacks());
        EXPECT_TRUE(complete);
        ASSERT_TRUE(std::ssize(ours) > 5 && std::ssize(ours) < count);
        for (std::size_t back = 1; back <= ours.size(); ++back)
            EXPECT_EQ(ours[ours.size() - back], reinterpret_cast<std::uintptr_t>(theirs[count - back]));
        seen_ = ours;
    }

    otf2writer::DefinitionLog log_;
    CodeMap code_{log_};
    Unwinder unwinder_{code_};
    std::vector<std::uint64_t> seen_;
};

TEST_F(UnwinderTest, AgreesWithTheCLibrary) {
    compare_with_backtrace();
}

TEST_F(UnwinderTest, EndsOnAnyStack) {
    compare_with_backtrace();
    std::mt19937_64 random(1);
    std::vector<std::uint64_t> stack(256);
    const auto bottom = reinterpret_cast<std::uintptr_t>(stack.data());
    const auto any_word = [&] {
        const std::array choices{random(), seen_[random() % seen_.size()], bottom + random() % stack.size() * 8};
        return choices[random() % choices.size()];
    };
    std::size_t deepest = 0;
    for (int round = 0; round < 100; ++round) {
        std::ranges::generate(stack, any_word);
        CopiedMemory memory(bottom, std::as_bytes(std::span(stack)));
        const Cursor cursor{any_word(), bottom, {Cursor::Register::Is::value, any_word()}, {}, round % 2 == 0, stack};
        deepest = std::max(deepest, unwind(cursor, memory).first.size());
    }
    EXPECT_GT(deepest, 2);
}

class ContextTreeTest : public testing::Test {
protected:
    /// Each letter is an interpreted function, the outermost first. Returns the stack as it was defined.
    std::string define(std::string_view letters, bool complete = true) {
        std::vector<Frame> frames;
        for (const char& letter : letters)
            frames.insert(frames.begin(), {.interpreted = tree_.define({"python", {&letter, 1}, "app.py", 3, 4})});
        std::uint32_t context = tree_.define(frames, complete, 0);
        const std::string bytes = log_.contents();
        std::string_view rest = bytes;
        catalog_.merge(rest);
        std::string names;
        while (context != otf2writer::no_id) {
            const otf2writer::Definition frame = catalog_.at(otf2writer::Kind::context, context);
            const otf2writer::Definition region = catalog_.at(otf2writer::Kind::region, frame.references[0]);
            names.insert(0, catalog_.at(otf2writer::Kind::string, region.references[0]).text);
            context = frame.references[1];
        }
        return names;
    }

    otf2writer::DefinitionLog log_;
    CodeMap code_{log_};
    ContextTree tree_{log_, code_, 32};
    otf2writer::Catalog catalog_;
};

TEST_F(ContextTreeTest, SharesCallersAndMarksWhatIsCutShort) {
    EXPECT_EQ(define("abb"), "abb");
    EXPECT_EQ(define("abc"), "abc");
    EXPECT_EQ(define("b", false), "[truncated]b");
    EXPECT_EQ(catalog_.count(otf2writer::Kind::context), 6);
    EXPECT_EQ(catalog_.at(otf2writer::Kind::context, 0).numbers, std::vector<std::uint64_t>{4});
    EXPECT_EQ(tree_.warning(), "");
}

TEST_F(ContextTreeTest, ShortensStacksAsItFills) {
    EXPECT_EQ(define("abbb"), "abbb");
    EXPECT_EQ(define("acdcdce"), "ace");
    EXPECT_EQ(define("abbb"), "abbb");
    EXPECT_EQ(define("bcdefghijklmnopq"), "bcdefghijklmnopq");
    EXPECT_EQ(define("cdefg"), "[truncated]efg");
    EXPECT_EQ(define("defgh"), "[truncated]fgh");
    EXPECT_EQ(define("efghi"), "[truncated]");
    EXPECT_LE(catalog_.count(otf2writer::Kind::context), 32);
    EXPECT_NE(tree_.warning(), "");
}

}  // namespace
}  // namespace pmpi
