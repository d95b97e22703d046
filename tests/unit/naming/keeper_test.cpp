#include "naming/keeper.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>

namespace naming {
namespace {

TEST(Keeper, AScriptThatEveryRankNamesIsWorkOnlyOnce) {
    const support::Descriptor file(memfd_create("names", 0));
    KeptNames kept;
    kept.with_source = true;
    Keeper keeper(file.get(), kept, {});
    keeper.note("/nowhere/script.py");
    EXPECT_TRUE(keeper.has_work(Progress::all));
    keeper.keep(Progress::all, [] { return false; });
    keeper.note("/nowhere/script.py");
    EXPECT_FALSE(keeper.has_work(Progress::all));
}

}  // namespace
}  // namespace naming
