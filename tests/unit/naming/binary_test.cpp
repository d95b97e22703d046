// The test program reads its own debugging information.
#include "naming/binary.hpp"

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <link.h>

#include <filesystem>

#include "naming/unwind_table.hpp"

namespace sample {

std::uint64_t in_file(const void* address) {
    Dl_info info{};
    link_map* module = nullptr;
    dladdr1(address, &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP);
    return reinterpret_cast<std::uintptr_t>(address) - module->l_addr;
}

[[gnu::noinline]] std::uint64_t call_site() {
    return in_file(__builtin_return_address(0)) - 1;
}

constexpr std::uint32_t first_line = __LINE__;
struct Mesh {
    template <class T>
    [[gnu::always_inline]] static std::uint64_t refine(T /*level*/) {
        return call_site();
    }
};
namespace {
[[gnu::always_inline]] inline std::uint64_t step() {
    return Mesh::refine(1);
}
}  // namespace
[[gnu::noinline]] std::uint64_t solve() {
    return step();
}

}  // namespace sample

namespace naming {
namespace {

std::string own_program() {
    return std::filesystem::canonical("/proc/self/exe");
}

TEST(Binary, GivesInlinedFunctionsAsFramesWithTheirLines) {
    std::vector<std::pair<std::string, std::uint32_t>> found;
    for (const Frame& frame : Binary(own_program(), "").frames(sample::solve())) {
        EXPECT_TRUE(frame.file.ends_with("binary_test.cpp")) << frame.file;
        found.emplace_back(frame.function, frame.line - sample::first_line);
    }
    const decltype(found) expected{
        {"sample::Mesh::refine<int>", 4}, {"sample::(anonymous namespace)::step", 9}, {"sample::solve", 13}};
    EXPECT_EQ(found, expected);
}

TEST(Binary, SymbolsAndTheUnwindTableAgreeWhereAFunctionStarts) {
    const std::uint64_t start = sample::in_file(reinterpret_cast<const void*>(&sample::solve));
    EXPECT_EQ(Binary(own_program(), "").function_start(sample::solve()), start);
    const support::Mapping image = support::map_file(own_program());
    const support::ElfView elf(image.bytes());
    EXPECT_EQ(unwind_entry_start(elf, sample::solve()), start);
    EXPECT_EQ(unwind_entry_start(elf, 1), 0);
    EXPECT_EQ(unwind_entry_start(elf, UINT64_MAX), 0);
}

TEST(Binary, KnowsNothingOfAnotherBuild) {
    Binary other(own_program(), "00");
    EXPECT_EQ(other.state(), Binary::State::rebuilt);
    EXPECT_EQ(other.frames(sample::solve()), std::vector<Frame>(1));
    EXPECT_EQ(other.function_start(sample::solve()), 0);
}

}  // namespace
}  // namespace naming
