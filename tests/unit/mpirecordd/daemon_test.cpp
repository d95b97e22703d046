#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

#include "kernelbridge/daemon/access.hpp"
#include "kernelbridge/daemon/attribution.hpp"
#include "kernelbridge/daemon/options.hpp"

namespace kernelbridge::daemon {
namespace {

/// Task N has the global id N + 1000, as in a container. Times are milliseconds.
class Attributing : public testing::Test {
protected:
    static constexpr pid_t rank = 1;
    static constexpr pid_t idle = 0;
    static constexpr std::int64_t millisecond = 1'000'000;

    Attributing() { attribution.watch(rank, true, true); }

    static GlobalId global(pid_t id) { return static_cast<GlobalId>(id == idle ? 0 : id + 1000); }

    void add(int time, int cpu, pid_t current, decltype(NodeEvent::what) what) {
        attribution.add({time * millisecond, cpu, {current, current, global(current)}, std::move(what)}, observations);
    }
    void change(int time, int cpu, pid_t from, pid_t to, bool stays_ready = true) {
        add(time, cpu, from, NodeEvent::Switch{"", stays_ready, global(to)});
    }

    /// Such as "10-13 by 7 (0); ", with the value in brackets.
    std::string story(Kind kind) const {
        std::string text;
        for (const Observation& seen : observations) {
            if (seen.kind != kind) continue;
            text += std::to_string(seen.begin / millisecond) + "-" + std::to_string(seen.end / millisecond) + " by " +
                    std::to_string(seen.other.process) + " (" + std::to_string(seen.value) + "); ";
        }
        return text;
    }

    Attribution attribution;
    std::vector<Observation> observations;
};

TEST_F(Attributing, EachTaskIsChargedWithItsOwnTurn) {
    EXPECT_FALSE(attribution.global_ids());
    change(10, 0, rank, 7);
    change(11, 1, 5, 6);
    change(11, 0, 7, 8);
    change(20, 0, 8, rank);
    EXPECT_EQ(story(Kind::ran_instead), "10-11 by 7 (0); 11-20 by 8 (0); ");
    EXPECT_EQ(attribution.global_ids(), std::vector{global(rank)});
}

TEST_F(Attributing, AMigrationEndsTheWaitOnOneCpuAndStartsItOnAnother) {
    change(10, 0, rank, 7);
    add(14, 1, 8, NodeEvent::Migration{global(rank), 1});
    change(16, 1, 8, rank);
    change(30, 0, 7, idle);
    EXPECT_EQ(story(Kind::ran_instead), "14-16 by 8 (1); 10-14 by 7 (0); ");
}

TEST_F(Attributing, NobodyIsChargedUntilABlockedThreadIsWoken) {
    change(10, 0, rank, 7, false);
    add(50, 1, 9, NodeEvent::Waking{global(rank), 0, false});
    change(53, 0, 7, rank);
    change(60, 0, rank, idle, false);
    add(70, 1, 9, NodeEvent::Waking{global(rank), 0, true});
    change(71, 0, idle, rank);
    EXPECT_EQ(story(Kind::ran_instead), "50-53 by 7 (0); ");
    EXPECT_EQ(story(Kind::woken_by), "50-53 by 9 (0); 70-71 by 0 (0); ");
}

TEST_F(Attributing, MergedBlockRequestsCompleteTogetherAndOthersAreNotSeen) {
    add(10, 0, rank, NodeEvent::BlockRequest{false, 8, 100, 8, "write"});
    add(11, 0, rank, NodeEvent::BlockRequest{false, 8, 108, 2, "write"});
    add(11, 0, rank, NodeEvent::BlockRequest{false, 9, 100, 8, "write"});
    add(12, 0, 7, NodeEvent::BlockRequest{false, 8, 110, 8, "write"});
    add(20, 1, idle, NodeEvent::BlockRequest{true, 8, 100, 18, "write"});
    EXPECT_EQ(story(Kind::block_io), "10-20 by 0 (4096); 11-20 by 0 (1024); ");
}

TEST_F(Attributing, NothingIsToldOfAThreadThatWasForgotten) {
    change(10, 0, rank, 7);
    attribution.forget(rank);
    change(20, 0, 7, rank);
    EXPECT_TRUE(observations.empty());
}

TEST(Access, OnlySlurmsOwnControlGroupsNameAJob) {
    EXPECT_TRUE(names_job("0::/system.slice/slurmstepd.scope/job_42/step_0/user/task_0\n", "42"));
    EXPECT_TRUE(names_job("5:cpu:/\n4:freezer:/slurm/uid_1000/job_42/step_batch\n", "42"));
    EXPECT_FALSE(names_job("0::/system.slice/slurmstepd.scope/job_421/step_0\n", "42"));
    EXPECT_FALSE(names_job("0::/system.slice/slurmstepd.scope/job_7/step_0/job_42\n", "42"));
    EXPECT_FALSE(names_job("0::/user.slice/user-1000.slice/slurm/job_42\n", "42"));
}

TEST(Access, AStepsGroupIsFoundWhateverTheJobsIsCalled) {
    const std::string step = "/system.slice/node7_slurmstepd.scope/sEKNKTV3WPV500/step_batch";
    EXPECT_EQ(step_group("0::" + step + "/user/task_0/step_9\n"), step);
    EXPECT_EQ(step_group("0::/system.slice/slurmstepd.scope/system\n"), "");
    EXPECT_EQ(step_group("0::/user.slice/user-1000.slice" + step + "\n"), "");
}

TEST(Access, AThreadMustBeTheCallersAndHaveItsIdentity) {
    EXPECT_EQ(OwnThread({getpid(), getuid(), getgid()}, gettid()).id(), gettid());
    EXPECT_THROW(OwnThread({getpid(), getuid(), getgid()}, getppid()), Refusal);
    EXPECT_THROW(OwnThread({getpid(), getuid() + 1, getgid()}, gettid()), Refusal);
}

Options parse(const std::vector<std::string>& arguments) {
    return parse_options(arguments);
}

TEST(Options, ArgumentsOverrideTheFile) {
    const std::string path = testing::TempDir() + "mpirecordd-" + std::to_string(getpid()) + ".conf";
    std::ofstream(path) << "# site\nAllow = IRQ, block  # cheap\nshow-names=yes\nmax-threads = 9";
    const Options options = parse({"--max-threads=3", "--config", path, "--job", "12.0"});
    EXPECT_EQ(options.allowed.text(), "irq,block");
    EXPECT_TRUE(options.show_names);
    EXPECT_EQ(options.max_threads, 3U);
    EXPECT_EQ(options.socket, "/run/mpirecordd/job-12.0.sock");

    std::ofstream(path) << "alow = irq";
    EXPECT_THROW(parse({"--config", path}), std::invalid_argument);
    EXPECT_EQ(parse({"--config", path, "--stop"}).mode, Options::Mode::stop);
    unlink(path.c_str());
}

TEST(Options, TheFileIsReadAsEditorsSaveIt) {
    const std::string path = testing::TempDir() + "mpirecordd-" + std::to_string(getpid()) + ".conf";
    for (const char* text : {"# site\rallow = irq, block\rmax-threads = 9\r",
                             "\ufeff# site\r\nallow\u00a0=\u00a0irq,\u00a0block\r\nmax_threads = 9\r\n",
                             "allow = \"irq, block\"  # cheap\nmax-threads='9'"}) {
        std::ofstream(path) << text;
        const Options options = parse({"--config", path});
        EXPECT_EQ(options.allowed.text(), "irq,block") << text;
        EXPECT_EQ(options.max_threads, 9U) << text;
    }
    std::ofstream(path) << std::string("#\0 \0a\0", 6);
    EXPECT_THROW(parse({"--config", path}), std::invalid_argument);
    unlink(path.c_str());
}

TEST(Options, MistakesAreRejected) {
    for (const char* word :
         {"--job=../x", "--job=1./", "--job", "--user=-1", "--allow=irqs", "--show-names=maybe", "x"}) {
        EXPECT_THROW(parse({word}), std::invalid_argument) << word;
    }
    EXPECT_THROW(parse({"--detach", "no"}), std::invalid_argument);
    EXPECT_THROW(parse({"--show"}), std::invalid_argument);
    EXPECT_FALSE(parse({"--config=", "--show-names=no"}).show_names);
}

}  // namespace
}  // namespace kernelbridge::daemon
