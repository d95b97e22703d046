// The core with one source that it has never heard of, and no MPI.
#include <gtest/gtest.h>

#include "otf2writer/recovery.hpp"
#include "otf2writer/salvage.hpp"
#include "pmpi/core/constants.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/core/thread.hpp"

namespace pmpi {
namespace {

/// Marks each drain with a parameter.
class Beats final : public Feed {
public:
    explicit Beats(otf2writer::DefinitionLog& log) : constants_(log) {}

    std::span<const otf2writer::Record> read(const otf2writer::TickScale& now, bool /*last*/) override {
        record_ = otf2writer::make_record<otf2writer::Type::parameter_unsigned>(
            now.time, constants_.parameter("beat", OTF2_PARAMETER_TYPE_UINT64), ++count);
        return {&record_, 1};
    }

    std::uint64_t count = 0;

private:
    Constants constants_;
    otf2writer::Record record_{};
};

class Metronome final : public Source {
public:
    using Source::Source;

    std::vector<Option> options() override { return {{"tempo", "TEXT", "", store_in(tempo)}}; }
    void add_location(Thread& thread) override { thread.stream().add_feed(beats); }
    void start_thread(Thread& /*thread*/) override { steps += "start "; }
    void attach() override { steps += "attach "; }
    bool tick() override { return ticked = true; }
    void end() override { steps += "end"; }

    std::string tempo;
    std::string steps;
    std::atomic<bool> ticked = false;
    std::shared_ptr<Beats> beats = std::make_shared<Beats>(recorder_.log());
};

TEST(Source, IsConfiguredToldOfEachStepAndMergedWithoutMpi) {
    const otf2writer::Scratch scratch(otf2writer::temporary_directory() + "/source-");
    const auto directory = otf2writer::Directory::claim(scratch.directory().path + "/run");
    Recorder recorder("/", make_sources<Metronome>);
    const Metronome& metronome = recorder.source<Metronome>();
    recorder.configure(std::array<const char*, 2>{"MPIRECORD_TEMPO=largo"}.data());
    here.thread = recorder.adopt();
    recorder.attach(directory, 0, 1);
    while (!metronome.ticked) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    const auto locations = recorder.close();
    here.thread = nullptr;
    mode = Mode::recording;

    EXPECT_EQ(metronome.tempo, "largo");
    EXPECT_EQ(metronome.steps, "start attach end");
    ASSERT_TRUE(locations);
    EXPECT_EQ(locations->at(0).numbers[2], metronome.beats->count + 2);  // with ProgramBegin and ProgramEnd
    const otf2writer::Directory trace{scratch.directory().path + "/trace"};
    EXPECT_EQ(otf2writer::salvage(directory, trace, false), "");
    EXPECT_FALSE(otf2writer::needs_recovery(trace.path) || support::read_file(trace.anchor()).empty());
}

}  // namespace
}  // namespace pmpi
