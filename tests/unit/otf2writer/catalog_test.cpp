#include "otf2writer/catalog.hpp"

#include <gtest/gtest.h>

#include "otf2writer/names.hpp"
#include "otf2writer/record.hpp"

namespace otf2writer {
namespace {

std::string bytes_of(const std::vector<Definition>& definitions) {
    std::string bytes;
    for (const Definition& definition : definitions) serialize(definition, bytes);
    return bytes;
}

Renumbering merge_all(Catalog& catalog, std::string_view bytes) {
    Renumbering renumbering = catalog.merge(bytes);
    EXPECT_TRUE(bytes.empty());
    return renumbering;
}

TEST(Catalog, UnifiesByContentWhateverTheLocalIds) {
    Catalog catalog;
    const Renumbering first = merge_all(catalog, bytes_of({{.text = ""},
                                                           {Kind::group, {}, {0, 1}},
                                                           {Kind::communicator, {0, 0, no_id, no_id}, {0}},
                                                           {Kind::communicator, {0, 0, no_id, 0}, {0}}}));
    const Renumbering second = merge_all(catalog, bytes_of({{.text = "other"},
                                                            {.text = ""},
                                                            {Kind::group, {}, {1}},
                                                            {Kind::group, {}, {0, 1}},
                                                            {Kind::communicator, {1, 0, no_id, no_id}, {0}},
                                                            {Kind::communicator, {1, 1, no_id, no_id}, {0}},
                                                            {Kind::communicator, {1, 1, no_id, 1}, {0}}}));
    EXPECT_EQ(first[Kind::communicator], (std::vector<std::uint32_t>{0, 1}));
    EXPECT_EQ(second[Kind::communicator], (std::vector<std::uint32_t>{2, 0, 1}));
    EXPECT_EQ(Renumbering::parse(second.serialized())[Kind::string], (std::vector<std::uint32_t>{1, 0}));
}

TEST(Catalog, KeepsWhatComesBeforeACutOrDamagedDefinition) {
    const std::string whole = bytes_of({{.text = "first"}, {.text = "second"}});
    const std::size_t boundary = bytes_of({{.text = "first"}}).size();
    for (std::size_t at = boundary; at < whole.size(); ++at) {
        std::string damaged = whole;
        damaged[at] ^= 0x10;
        for (std::string_view bytes : {std::string_view(whole).substr(0, at), std::string_view(damaged)}) {
            EXPECT_EQ(Catalog().merge(bytes)[Kind::string].size(), 1U) << at;
        }
    }
}

TEST(Catalog, RefusesAReferenceToNothing) {
    const std::string text = bytes_of({{Kind::file, {0}}});
    std::string_view bytes = text;
    EXPECT_TRUE(Catalog().merge(bytes)[Kind::file].empty());
    EXPECT_EQ(bytes, text);
}

TEST(CodeAddress, SurvivesAModuleWithItsOwnSeparators) {
    const auto code = names::CodeAddress::parse(names::CodeAddress{"/a+0x1#b/lib.so", 0x4f0, "ab12"}.text());
    ASSERT_TRUE(code);
    EXPECT_EQ(code->module, "/a+0x1#b/lib.so");
    EXPECT_EQ(code->address, 0x4f0U);
    EXPECT_EQ(code->build_id, "ab12");
    EXPECT_FALSE(names::CodeAddress::parse("main"));
}

}  // namespace
}  // namespace otf2writer
