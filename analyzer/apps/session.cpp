#include "analyzer/apps/session.hpp"

#include <fmt/core.h>
#include <malloc.h>
#include <sched.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <mutex>
#include <thread>

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "analyzer/analyses/sql/database.hpp"
#include "analyzer/core/logs/logs.hpp"
#include "analyzer/import/otf2/archive.hpp"
#include "analyzer/import/summary/job_summary.hpp"
#include "otf2writer/directory.hpp"
#include "otf2writer/recovery.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace analyzer::cli {

/// On a terminal, one line that is rewritten. With --verbose, a line for each phase and how long it took.
class ProgressLine {
public:
    explicit ProgressLine(bool verbose) : verbose_(verbose) {}
    ~ProgressLine() { clear(); }

    bool verbose() const { return verbose_; }

    void show(std::string_view phase, double done) {
        const std::lock_guard lock(mutex_);
        const Clock::time_point now = Clock::now();
        if (phase != phase_) {
            end_phase();
            phase_ = phase;
            phase_begin_ = now;
        } else if (now - shown_at_ < std::chrono::milliseconds(100)) {
            return;
        }
        if (verbose_ || !on_terminal_) return;
        std::fprintf(stderr, done > 0 ? "\rmpianalyze: %s, %.0f%%\033[K" : "\rmpianalyze: %s\033[K", phase_.c_str(),
                     100 * done);
        shown_at_ = now;
    }

    void clear() {
        const std::lock_guard lock(mutex_);
        if (!phase_.empty() && on_terminal_ && !verbose_) std::fputs("\r\033[K", stderr);
        end_phase();
        phase_.clear();
    }

private:
    using Clock = std::chrono::steady_clock;

    void end_phase() const {
        if (!verbose_ || phase_.empty()) return;
        std::fprintf(stderr, "mpianalyze: %8.3f s %s\n",
                     std::chrono::duration<double>(Clock::now() - phase_begin_).count(), phase_.c_str());
    }

    std::mutex mutex_;
    bool verbose_;
    bool on_terminal_ = isatty(STDERR_FILENO) != 0;
    std::string phase_;
    Clock::time_point phase_begin_;
    Clock::time_point shown_at_;
};

namespace {

constexpr std::uint64_t mebibyte = 1 << 20;
constexpr std::uint64_t least_memory = mebibyte;
/// What a thread needs for its buffers and sorting, with room to spare.
constexpr std::uint64_t memory_per_thread = 32 * mebibyte;
constexpr std::uint64_t least_memory_of_sql = 16 * mebibyte;

SyncMethod sync_method(const std::string& text) {
    const auto& names = sync_method_names;
    const auto* found = std::find(names.begin(), names.end(), support::lower_case(support::trim(text)));
    if (found != names.end()) return static_cast<SyncMethod>(found - names.begin());
    throw UsageError(fmt::format("--sync takes auto, hull, regression, recorded or none, not '{}'.{}", text,
                                 support::suggestion(text, names)));
}

PairSources pair_sources(const std::string& text) {
    const auto& names = pair_source_names;
    PairSources sources{};
    for (const std::string& word : support::split_list(support::lower_case(text))) {
        const auto* found = std::find(names.begin(), names.end(), word);
        if (found == names.end()) {
            throw UsageError(fmt::format("--sync-from takes messages, collectives, exchange or tcp, not '{}'.{}", word,
                                         support::suggestion(word, names)));
        }
        sources[found - names.begin()] = true;
    }
    if (sources == PairSources{})
        throw UsageError("--sync-from needs one or more of messages, collectives, exchange and tcp");
    return sources;
}

/// The TEXT of log:TEXT; empty for any other value.
std::string line_option(const Arguments& arguments, std::string_view name) {
    constexpr std::string_view prefix = "log:";
    const std::string text = arguments.value(name).value_or("");
    if (!support::lower_case(text).starts_with(prefix)) return {};
    if (text.size() == prefix.size()) throw UsageError(fmt::format("--{} log:TEXT needs some text of a line", name));
    return text.substr(prefix.size());
}

std::optional<Duration> time_option(const Arguments& arguments, std::string_view name) {
    const std::optional<std::string> text = arguments.value(name);
    if (!text || !line_option(arguments, name).empty()) return std::nullopt;
    const std::optional<Duration> time = support::parse_duration(*text);
    if (!time || *time < 0)
        throw UsageError(
            fmt::format("--{} takes a time from the start of the trace, such as 1.5s or 200ms, or log:TEXT, not '{}'",
                        name, *text));
    return time;
}

std::uint64_t memory_limit(const Arguments& arguments) {
    const std::optional<std::string> text = arguments.value("memory");
    if (!text) return 0;
    const std::optional<std::uint64_t> size = support::parse_size(*text);
    if (!size || *size < least_memory)
        throw UsageError("--memory takes a size of at least 1M, such as 256M or 1.5G, not '" + *text + "'");
    return *size;
}

std::size_t thread_count(const Arguments& arguments) {
    if (const std::optional<std::string> given = arguments.value("threads")) {
        const std::size_t count = parse_number<std::size_t>(*given).value_or(0);
        if (count == 0) throw UsageError("-j takes a number of threads, not '" + *given + "'");
        return count;
    }
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                               : std::max(1U, std::thread::hardware_concurrency());
}

/// Collective. How many processes of the team run on this machine.
std::size_t processes_here(Transport& transport) {
    std::array<char, 256> host{};
    gethostname(host.data(), host.size() - 1);
    const std::vector<Bytes> hosts = transport.all_gather(host.data());
    return std::count(hosts.begin(), hosts.end(), hosts[transport.process()]);
}

/// Unlike getrusage, this leaves out the peak of the process that started this one.
std::uint64_t peak_resident_bytes() {
    constexpr std::string_view label = "VmHWM:";
    const std::string status = support::read_if_present("/proc/self/status");
    const std::size_t found = status.find(label);
    return found == std::string::npos ? 0 : std::strtoull(status.c_str() + found + label.size(), nullptr, 10) << 10;
}

/// Buffers come and go for every rank, and fresh pages for each would cost more than the work done in them.
void keep_heap_pages() {
#ifdef M_MMAP_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 4 * mebibyte);
    mallopt(M_TRIM_THRESHOLD, 16 * mebibyte);
#endif
}

}  // namespace

void say(std::string_view message) {
    std::fprintf(stderr, "mpianalyze: %s\n", support::printable(message).c_str());
}

std::vector<Option> Session::options() {
    return {
        {"sync", "METHOD", "how to synchronize clocks: auto (the default), hull, regression, recorded or none"},
        {"sync-from", "SOURCES",
         "what to synchronize by: any of messages, collectives, exchange and tcp (default: all)"},
        {"from", "TIME",
         "leave out what is earlier, counted from the first event: 1.5s, 200ms; or log:TEXT, the first line with it"},
        {"to", "TIME", "leave out what is later"},
        {"log", "FILE", "add the lines of a log that has time stamps", true},
        {"memory", "SIZE", "memory for each process, beyond which data goes to disk (default: half of what there is)"},
        {"spill-dir", "DIR", "where that data goes (default: TMPDIR, or /tmp)"},
        {"threads,j", "N", "threads for each process (default: one for each CPU)"},
        {"distributed", nullptr, "share the ranks among the processes that mpirun or srun started"},
        {"verbose,v", nullptr, "tell how long each phase takes, and how much memory was used"},
        {"help,h", nullptr, "show this text"},
        {"version", nullptr, "show the version"},
    };
}

Session::Session(const Arguments& arguments)
    : outputs_(arguments), spill_directory_(arguments.value("spill-dir").value_or(otf2writer::temporary_directory())) {
    settings_.clocks.method = sync_method(arguments.value("sync").value_or("auto"));
    if (const auto sources = arguments.value("sync-from")) settings_.clocks.sources = pair_sources(*sources);
    settings_.window = {time_option(arguments, "from"), time_option(arguments, "to"), line_option(arguments, "from"),
                        line_option(arguments, "to")};
    settings_.logs = arguments.values("log");
    for (const std::string& log : settings_.logs) outputs_.protect_file(log, "a log");
    if (settings_.window.to && *settings_.window.to <= settings_.window.from.value_or(0))
        throw UsageError("--to must be later than --from");
    std::uint64_t memory = memory_limit(arguments);
    std::size_t threads = thread_count(arguments);

    std::unique_ptr<Transport> transport =
        arguments.has("distributed") ? load_mpi_transport() : std::make_unique<Transport>();
    const std::size_t sharing = processes_here(*transport);
    if (memory == 0) memory = store::available_memory() / 2 / sharing;
    if (!arguments.has("threads") && sharing > 1)
        threads = std::min<std::size_t>(threads, std::thread::hardware_concurrency() / sharing);
    threads = std::max<std::size_t>(1, std::min(threads, memory / memory_per_thread));
    // The rest is for the threads' buffers, the definitions and the results.
    store::configure(memory / 8 * 7 - std::min(memory / 4, threads * memory_per_thread / 4), spill_directory_);
    sql::configure(std::max(least_memory_of_sql, memory / 16), spill_directory_);
    keep_heap_pages();
    team_ = std::make_unique<Team>(threads, std::move(transport));

    if (!team_->leads()) return;
    progress_ = std::make_unique<ProgressLine>(arguments.has("verbose"));
    settings_.progress = [line = progress_.get()](std::string_view phase, double done) { line->show(phase, done); };
}

Session::~Session() {
    if (!progress_ || !progress_->verbose()) return;
    clear_progress();
    say(fmt::format("peak resident size {} MiB, spilled {} MiB", peak_resident_bytes() / mebibyte,
                    store::spilled_bytes() / mebibyte));
}

void Session::clear_progress() const {
    if (progress_) progress_->clear();
}

/// Where recovery may put its files. A temporary directory that cannot be made is not an error here, since the trace
/// of a job that has ended is recovered in place.
std::string Session::scratch_parent() {
    if (!temporary_) temporary_ = make_temporary_directory(spill_directory_);
    return temporary_ ? *temporary_ : spill_directory_;
}

std::string Session::resolve(const std::string& trace) {
    Bytes outcome;
    try {
        if (team_->leads() && otf2writer::needs_recovery(trace)) {
            outputs_.protect_trace(trace.ends_with(".otf2") ? trace : otf2writer::Directory{trace}.anchor());
            settings_.progress("recovering the trace", 0);
            const otf2writer::RecoveredTrace recovered = otf2writer::recover(trace, scratch_parent());
            scratches_.push_back(recovered.scratch);
            clear_progress();
            say(recovered.note);
            outcome = "+" + recovered.anchor;
        } else if (team_->leads()) {
            outcome = "+" + find_anchor(trace);
        }
        if (team_->leads()) outputs_.protect_trace(outcome.substr(1));
    } catch (const std::runtime_error& error) {
        outcome = std::string("-") + error.what();
    }
    outcome = team_->broadcast(outcome);
    if (outcome[0] == '-') throw SharedFailure(outcome.substr(1));
    refuse_summary(trace, outcome.substr(1));
    return outcome.substr(1);
}

void Session::refuse_summary(const std::string& trace, const std::string& anchor) const {
    if (!is_summary(anchor)) return;
    const char* needy = !accepts_summaries_         ? "this command needs them"
                        : settings_.window.is_set() ? "--from and --to need them"
                        : !settings_.logs.empty()   ? "--log needs them"
                                                    : nullptr;
    if (needy != nullptr) throw needs_events(trace, needy);
}

SharedFailure needs_events(const std::string& trace, std::string_view needy) {
    return SharedFailure(fmt::format(
        "{} is a summary, which keeps no events, and {}. Record with --mode trace or --mode compact.", trace, needy));
}

std::unique_ptr<Results> Session::analyze(const std::string& trace, const std::function<void(Results&)>& ask) {
    std::unique_ptr<Results> results = begin_analysis(*team_, resolve(trace), settings_);
    try {
        ask(*results);
    } catch (const UnreadableLog& error) {
        throw SharedFailure(error.what());
    } catch (const NoSuchLine& error) {
        throw UsageError(error.what());
    }
    clear_progress();
    Symbols& symbols = results->get<Symbols>();
    if (team_->leads() && outputs_.replaces_a_file()) {
        // The stages that would have found these source files need not have run.
        for (const CallPath& path : results->get<Trace>().paths) {
            if (path.site != none<StringId>) symbols.locate(path.site);
        }
    }
    for (const std::string& file : symbols.source_files()) outputs_.protect_file(file, "a source file");
    return results;
}

void Session::write_pieces(const std::string& path, const std::function<void(const Write&)>& produce) const {
    if (!team_->leads()) return produce([](std::string_view) {});
    clear_progress();
    const std::string failure = "cannot write " + (path == "-" ? "the report" : path);
    // NFS reports a full disk only when a descriptor is closed, so standard output is written through a copy.
    std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(
        path == "-" ? fdopen(dup(STDOUT_FILENO), "w") : std::fopen(path.c_str(), "we"), &std::fclose);
    if (!file && path == "-" && errno == EINVAL) errno = EBADF;  // it is not open for writing
    if (!file) support::throw_errno(failure);
    produce([&](std::string_view text) {
        if (std::fwrite(text.data(), 1, text.size(), file.get()) != text.size()) support::throw_errno(failure);
    });
    if (std::fclose(file.release()) != 0) support::throw_errno(failure);
}

std::vector<Option> with_page_options(std::vector<Option> options) {
    options.push_back({"html", "FILE", "also write a page for a browser; with -, in place of the text"});
    options.push_back({"source-map", "OLD=NEW", "look in NEW for the source files that were built in OLD", true});
    options.push_back({"no-source", nullptr, "leave the text of source files out of the page"});
    return options;
}

std::optional<html::Report> requested_page(const Arguments& arguments, std::size_t runs) {
    if (!arguments.has("html")) {
        if (arguments.has("source-map") || arguments.has("no-source"))
            throw UsageError("--source-map and --no-source go with --html FILE");
        return std::nullopt;
    }
    if (arguments.value("html") == arguments.value("json")) throw UsageError("--html and --json need different files");
    html::SourceSettings sources;
    sources.with_text = !arguments.has("no-source");
    for (const std::string& rule : arguments.values("source-map")) {
        const std::size_t sign = rule.find('=');
        if (sign == 0 || sign == std::string::npos)
            throw UsageError("--source-map takes two directories, as in /build/app=src, and not '" + rule + "'");
        sources.map.emplace_back(rule.substr(0, sign), sign + 1 == rule.size() ? "." : rule.substr(sign + 1));
    }
    return html::Report(std::move(sources), runs);
}

}  // namespace analyzer::cli
