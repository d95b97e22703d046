#include "support/plugin_file.hpp"

#include <gtest/gtest.h>

#include <random>

namespace support {
namespace {

using Requests = std::vector<PluginRequest>;

TEST(PluginRequests, AreSplitAsPeopleTypeThem) {
    EXPECT_EQ(parse_plugins(" , "), Requests());
    EXPECT_EQ(parse_plugins("memory, my folder/a.so : every = 1s:quiet:,"),
              (Requests{{"memory", {}}, {"my folder/a.so", {{"every", "1s"}, {"quiet", ""}}}}));
    EXPECT_EQ(parse_plugins("memory,every=1s:limit=2G,x=y/a.so"),
              (Requests{{"memory", {{"every", "1s"}, {"limit", "2G"}}}, {"x=y/a.so", {}}}));
    EXPECT_EQ(parse_plugins(R"(focus:probe=grid::operator=(int\, int):kernel=a\:b)"),
              (Requests{{"focus", {{"probe", "grid::operator=(int, int)"}, {"kernel", "a:b"}}}}));
}

TEST(PluginRequests, TellShippedFromFiles) {
    for (const char* file : {"a.so", "./a", "/b/a.so"}) {
        EXPECT_FALSE((PluginRequest{file, {}}.is_shipped()));
        EXPECT_EQ((PluginRequest{file, {}}.name()), "a");
    }
    EXPECT_TRUE((PluginRequest{"a", {}}.is_shipped()));
}

TEST(PluginRequests, ReadBackWhatTheyWrite) {
    std::mt19937 random(1);
    const auto word = [&](std::string_view letters) {
        std::string text(random() % 6, ' ');
        for (char& letter : text) letter = letters[random() % letters.size()];
        return text;
    };
    for (int round = 0; round < 1000; ++round) {
        const PluginRequest request{"/" + word("a:,\\="), {{word("a:,\\"), word("a:,\\=")}, {"k", word("a:,\\=")}}};
        ASSERT_EQ(parse_plugins(request.text() + "," + request.text()), Requests(2, request)) << request.text();
    }
}

TEST(PluginArguments, TakeTheLastValueAndNameWhatIsWrong) {
    PluginArguments arguments(parse_plugins("p:Every=1s:every=2ms:size=lots:other=1")[0]);
    EXPECT_EQ(arguments.time("every"), 2'000'000U);
    EXPECT_EQ(arguments.size("size"), std::nullopt);
    EXPECT_EQ(arguments.text("absent"), nullptr);
    EXPECT_EQ(arguments.problems(),
              (std::vector<std::string>{"the argument size of the plugin p is 'lots' and must be a number such as 100 "
                                        "or 2G. The default is used.",
                                        "the plugin p ignores the argument 'other'. It takes absent, every, size."}));
}

}  // namespace
}  // namespace support
