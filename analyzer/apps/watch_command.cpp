// mpianalyze watch DIR
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>
#include <thread>

#include "analyzer/apps/session.hpp"
#include "analyzer/apps/watch/follower.hpp"
#include "analyzer/apps/watch/terminal.hpp"
#include "analyzer/apps/watch/whereabouts.hpp"
#include "analyzer/core/profile/summary.hpp"

namespace analyzer::cli {
namespace {

using namespace std::chrono_literals;
using watch::Clock;
using watch::JobState;

constexpr Clock::duration refresh = 500ms;

class Watch {
public:
    Watch(const Arguments& arguments, Session& session)
        : session_(session),
          json_(arguments.value("json")),
          hang_after_(seconds(arguments.timeout("hang-after", static_cast<Duration>(watch::default_hang_after * 1e9)))),
          follower_(arguments.operands[0]) {}

    /// It takes more than one look to tell whether a rank is alive.
    void once() {
        const Clock::time_point deadline = Clock::now() + 5s;
        for (look(250ms); !follower_.is_settled() && Clock::now() < deadline; look(250ms))
            std::this_thread::sleep_until(next_);
        if (job_->state < JobState::running) {
            throw std::runtime_error((job_->alerts.empty() ? "" : job_->alerts[0].message + " ") + job_->explanation());
        }
        if (json_ != "-") session_.write("-", plain_text(*job_, SIZE_MAX, width()));
        if (json_) session_.write(*json_, last_json());
    }

    void until_over() {
        if (json_ != "-" && watch::Terminal::is_available()) {
            if (!on_terminal()) return;
        } else {
            in_lines();
        }
        if (json_ != "-") session_.write("-", plain_text(*job_, most_rows, width()));
        if (json_) write_json(last_json());
    }

private:
    static constexpr std::size_t most_rows = 32;

    static std::size_t width() { return watch::Terminal::is_available() ? watch::Terminal::size().width : SIZE_MAX; }

    /// A large job is read less often if need be, so that its file server has a rest.
    void look(Clock::duration interval) {
        const Clock::time_point begin = Clock::now();
        job_ = &follower_.look(begin);
        whereabouts_.locate(*job_);
        diagnose(*job_, hang_after_);
        next_ = std::max(begin + interval, Clock::now() + (Clock::now() - begin) / 2);
    }

    /// Returns whether the job is over, and not whether the user has had enough.
    bool on_terminal() {
        look(refresh);
        if (follower_.is_over()) return true;
        watch::Terminal terminal;
        for (watch::Screen screen; !follower_.is_over(); look(refresh)) {
            if (json_) write_json(json_of(*job_, nullptr));
            do {
                const auto [width, height] = watch::Terminal::size();
                terminal.show(screen.draw(*job_, width, height));
                for (const watch::Key key : terminal.wait(next_)) {
                    if (key == static_cast<watch::Key>('q') || key == static_cast<watch::Key>('Q')) return false;
                    screen.press(key);
                }
            } while (Clock::now() < next_);
        }
        return true;
    }

    void in_lines() {
        std::string last;
        for (look(750ms); !follower_.is_over(); look(750ms)) {
            if (json_) write_json(json_of(*job_, nullptr));
            std::string text = json_ == "-" ? "" : plain_text(*job_, most_rows);
            if (text != last) session_.write("-", text + "\n");
            last = std::move(text);
            std::this_thread::sleep_until(next_);
        }
    }

    /// Once there is a trace, it has the exact totals.
    std::string last_json() {
        const std::string anchor = otf2writer::Directory{job_->directory}.finished();
        const bool has_trace = job_->state >= JobState::ended && !anchor.empty();
        if (!has_trace) return json_of(*job_, nullptr);
        return json_of(*job_, session_.analyze(anchor, [](Results& some) { some.get<Summary>(); }).get());
    }

    /// A file is replaced in one step, so that its reader never finds half a document.
    void write_json(const std::string& text) const {
        struct stat status {};
        if (json_ == "-" || (lstat(json_->c_str(), &status) == 0 && !S_ISREG(status.st_mode))) {
            return session_.write(*json_, watch::on_one_line(text));
        }
        const std::string aside = *json_ + "." + std::to_string(getpid());
        try {
            session_.write(aside, text);
            otf2writer::move_file(aside, *json_);
        } catch (const std::system_error& error) {
            unlink(aside.c_str());
            throw std::system_error(error.code(), "cannot write " + *json_);
        }
    }

    Session& session_;
    std::optional<std::string> json_;
    double hang_after_;
    watch::Follower follower_;
    watch::Whereabouts whereabouts_{follower_};
    watch::Job* job_ = nullptr;
    Clock::time_point next_;
};

ExitStatus run_watch(const Arguments& arguments, Session& session) {
    if (arguments.has("distributed")) throw UsageError("watch runs in one process, without --distributed");
    session.outputs().protect_trace(otf2writer::Directory{arguments.operands[0]}.anchor());
    Watch watch(arguments, session);
    arguments.has("once") ? watch.once() : watch.until_over();
    return ExitStatus::success;
}

}  // namespace

Command watch_command() {
    return {"watch",
            "DIR [--once] [--json [FILE]]",
            "Show what each rank of a running job is doing, like top",
            1,
            1,
            {
                {"once", nullptr, "show the job once, and end"},
                {.name = "json",
                 .value_name = "FILE",
                 .help = "also write it as JSON; with - or without FILE, in place of the text",
                 .bare_value = "-"},
                {"hang-after", "TIME", "suspect a hang once all ranks have waited for this long (default: 3s)"},
            },
            run_watch};
}

}  // namespace analyzer::cli
