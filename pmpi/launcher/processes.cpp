#include "pmpi/launcher/processes.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <thread>

#include "otf2writer/recovery.hpp"
#include "otf2writer/salvage.hpp"
#include "pmpi/base/start_notice.hpp"
#include "pmpi/core/guard.hpp"
#include "pmpi/core/storage.hpp"
#include "pmpi/job/job.hpp"
#include "pmpi/launcher/supervisor.hpp"
#include "pmpi/names/keeper_link.hpp"
#include "pmpi/processes/processes.hpp"
#include "pmpi/processes/recording.hpp"
#include "pmpi/summary/size_limit.hpp"
#include "support/own_descriptors.hpp"
#include "support/text.hpp"

namespace pmpi {
namespace {

using namespace std::chrono_literals;

/// The commands that one mpirun or srun has started. They record into the directory of the first, and the last to end
/// makes the trace.
class Siblings {
public:
    explicit Siblings(const std::string& output) {
        const std::string job = job_identity();
        for (const char* variable : {"SLURM_STEP_NUM_TASKS", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE"}) {
            const auto size = support::parse_number<std::uint64_t>(support::environment_variable(variable));
            if (size && !job.empty()) count_ = *size;
        }
        if (count_ > 1) store_ = store_in_directory(output, job + "-processes");
    }

    /// `prepare` is called with a new directory, before the others learn of it.
    otf2writer::Directory claim(const std::string& wanted,
                                const std::function<void(const otf2writer::Directory&)>& prepare) {
        constexpr auto patience = 10s;
        for (auto waited = 0ms; store_ && !is_first_rank() && waited < patience;) {
            if (std::string path = store_->get(key); !path.empty()) return {std::move(path)};
            const auto pause = 1ms + waited / 4;
            std::this_thread::sleep_for(pause);
            waited += pause;
        }
        const otf2writer::Directory directory = otf2writer::Directory::claim(wanted);
        prepare(directory);
        if (store_ && !(is_first_rank() && store_->put(key, directory.path))) store_.reset();
        return directory;
    }

    /// Each adds a byte to a file. Where appending is not atomic none may be last, and recovery makes the trace.
    bool is_last_to_end(const otf2writer::Directory& directory) {
        if (!store_) return true;
        const support::Descriptor ended =
            support::open_file(directory.journals() + "/ended", O_WRONLY | O_CREAT | O_APPEND);
        if (write(ended.get(), "", 1) != 1 || lseek(ended.get(), 0, SEEK_CUR) != static_cast<off_t>(count_))
            return false;
        store_->erase(key);
        return true;
    }

private:
    static constexpr const char* key = "directory";

    std::uint64_t count_ = 1;
    std::unique_ptr<KeyValueStore> store_;
};

void finish_trace(Recorder& recorder, const otf2writer::Directory& directory, const std::string& program) {
    try {
        if (SizeLimit::was_reached(directory.journals()))
            say("the recording reached its limit of size. From then on it is a summary, and lacks new programs without "
                "MPI.");
        otf2writer::finish_from_journals(directory);
        recorder.source<KeeperLink>().end_for_command(directory);
        say(std::string(directory.finished() == directory.summary() ? "summary" : "trace") +
            " written. Read it with: mpianalyze " + support::shell_word(directory.finished()));
    } catch (const otf2writer::NothingToSalvage&) {
        std::error_code ignored;
        std::filesystem::remove_all(directory.journals(), ignored);
        rmdir(directory.path.c_str());
        say("no trace: the recorder was not loaded into " + program + ", which may be linked statically.");
    }
}

}  // namespace

void record_processes(Recorder& recorder, const std::string& program, const std::function<void()>& become_command) {
    const otf2writer::Directory outer{support::environment_variable(recording_variable)};
    if (!outer.path.empty() && access(outer.journals().c_str(), F_OK) == 0) {
        if (is_first_rank())
            say(program + " is recorded as a part of " + outer.path + ", and has no trace of its own.");
        return;
    }

    Siblings siblings(recorder.output());
    otf2writer::Directory directory;
    std::optional<Supervisor> supervisor;
    try {
        support::keep_descriptors_aside();
        const std::string wanted =
            recorder.output().empty() ? default_directory(support::base_name(program)) : recorder.output();
        directory = siblings.claim(wanted, [&](const otf2writer::Directory& claimed) {
            fix_settings(claimed, recorder);
            recorder.source<KeeperLink>().begin_names(claimed);
        });
        // If the journals go to the node, one folder and one courier serve all the processes that come and go.
        recorder.storage().open(directory, job_of(directory));
        setenv(recording_variable, directory.path.c_str(), 1);
        for (const std::string& warning : recorder.take_warnings()) {
            if (is_first_rank()) say(warning);
        }
        supervisor.emplace(become_command);
    } catch (const std::runtime_error& failure) {
        if (is_first_rank()) say(std::string("no trace: ") + failure.what() + ". The job goes on.");
        setenv("MPIRECORD_PROCESSES", "", 1);
        return;
    }
    supervisor->wait();
    try {
        const bool all_have_ended = Supervisor::wait_for_orphans();
        recorder.storage().leave();
        if (!all_have_ended) {
            say("processes that " + program +
                " started are still running, and are still recorded. At any time, read the trace with: mpianalyze " +
                support::shell_word(directory.path));
        } else if (siblings.is_last_to_end(directory)) {
            finish_trace(recorder, directory, program);
        }
    } catch (const std::exception& failure) {
        say(std::string("the trace could not be finished: ") + failure.what() + ". Recover it with: mpianalyze " +
            support::shell_word(directory.path));
    }
    supervisor->end_as_command();
}

}  // namespace pmpi
