#include "pmpi/python/interleave.hpp"

#include <gtest/gtest.h>

#include <string>

namespace pmpi::python {
namespace {

/// Frames are letters, innermost first: E is the evaluation loop, C its cold part, i the rest of the interpreter, and
/// any other is foreign. Python's lines come out as digits, one for each evaluation, and a cut as a question mark.
std::string interleaved(int minor, std::string_view native, std::size_t evaluations, bool complete = true,
                        bool shares_module = false) {
    constexpr Address interpreter = 0x1000;
    const Runtime runtime{.layout = *layout_of(minor),
                          .begin = interpreter,
                          .end = 2 * interpreter,
                          .shares_module = shares_module,
                          .evaluation_loop = interpreter + 'E'};
    std::vector<Frame> frames;
    std::vector<Address> anchors;
    Address top = 0x10000;
    for (const char letter : native) {
        const bool evaluates = letter == 'E' || letter == 'C';
        const Address address = letter + (evaluates || letter == 'i' ? interpreter : 0), size = evaluates ? 200 : 48;
        if (evaluates) anchors.push_back(top + 8);
        frames.push_back({address, address, top, top + size});
        top += size;
    }
    anchors.resize(evaluations, top + 8);
    PythonStack python;
    for (const Address anchor : anchors) {
        python.lines.push_back(python.lines.size() + 1);
        python.evaluations.push_back({python.lines.size(), minor >= 11 ? anchor : 0});
    }
    interleave(runtime, python, frames, complete);
    std::string text;
    for (const Frame& frame : frames)
        text += static_cast<char>(frame.interpreted != Frame::native ? '0' + frame.interpreted : frame.address & 0xffU);
    return complete ? text : text + '?';
}

TEST(Interleave, ReplacesTheInterpretersFramesAndKeepsTheOthers) {
    for (const int minor : {9, 11, 14}) {
        EXPECT_EQ(interleaved(minor, "iiEiici", 1), "1ci");
        EXPECT_EQ(interleaved(minor, "iinniEiqiEiici", 2), "iinn1q2ci");
        EXPECT_EQ(interleaved(minor, "niCiqiEiici", 2), "n1q2ci");
        EXPECT_EQ(interleaved(minor, "niCiici", 1), "n1ci");
    }
}

TEST(Interleave, CompletesANativeStackThatWasCutShort) {
    for (const int minor : {9, 11, 14}) {
        EXPECT_EQ(interleaved(minor, "nn", 2, false), "nn12");
        EXPECT_EQ(interleaved(minor, "niEiq", 3, false), "n1q23");
        EXPECT_EQ(interleaved(minor, "nn", 0, false), "nn?");
    }
}

TEST(Interleave, KeepsTheFramesOfAProgramThatIsLinkedWithPython) {
    EXPECT_EQ(interleaved(12, "niEiici", 1, true, true), "ni1iici");
}

}  // namespace
}  // namespace pmpi::python
