// The file of a summary: one block for each rank, which needs nothing from the others. docs/summaries.md describes it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace otf2writer {

/// The file starts with this line, which holds the version of the format.
inline constexpr std::string_view summary_heading = "mpirecord summary 1\n";

namespace names::rank_property {
/// Why the rank's events end early, and only a summary goes on.
inline constexpr std::string_view cut_short = "MPIRECORD::CUT_SHORT";
/// The CPUs that the batch system gave the rank.
inline constexpr std::string_view cores = "MPIRECORD::CORES";
/// In a summary of processes: the rank that the process's MPI job calls 0, or "none".
inline constexpr std::string_view first_of_world = "MPIRECORD::FIRST_OF_WORLD";
}  // namespace names::rank_property

/// Tables of numbers. Times are nanoseconds. A reference is the number of a row, counted from 1, or 0 for none. New
/// columns go at the end of a row and new tables at the end of `each_table`, where older readers pass over them.
struct RankSummary {
    using Number = std::uint64_t;
    using Text = Number;  // refers to `texts`

    struct Head {
        Number rank, ranks;
        Text program, host;
        Number utc;     // at the beginning
        Number length;  // of the time that is summed
        Number slot_length;
        Number paused, in_recorder;  // of the leading thread
        Number lost;                 // kernel records
        Number last_call;            // refers to `calls`
        Number inside_call;          // 1 if that had not returned
    };
    struct Property {
        Text name, value;
    };
    /// A code address.
    struct Place {
        Text module, build_id;
        Number address;
    };
    /// A calling context. It has a place, or else a function.
    struct Frame {
        Number caller;  // an earlier frame
        Number place;
        Text function, file;
        Number line;
    };
    struct Thread {
        Number leads;  // 1 for the thread that stands for the rank
        Number samples, preempted;
    };
    /// Calls of one function from one stack.
    struct Call {
        Text name, library;  // the latter as in names::source_file
        Number site, stack;
        Number leads;
        Number count, time, bytes, before, samples;
    };
    struct Sample {
        Number place, stack;
        Number leads;
        Number count, slots;
    };
    enum FileAction : Number { open, read, write, sync, close, lookup, change };
    struct FileUse {
        Text path;  // none for the files that found no room
        Number action;
        Number site, stack;
        Number leads;
        Number count, time, bytes;
        Number is_early;  // 1 if it came before MPI started
    };
    struct Peer {
        Number rank;  // plus 1; 0 for the ranks that found no room
        Number messages, bytes;
    };
    struct Size {
        Number width;  // of the size in bits
        Number messages, bytes;
    };
    /// Of the leading thread, and without the kernel's regions inside it.
    struct Kernel {
        Text name;
        Number in_call;
        Number count, time;
    };
    /// A named section, a kernel or a copy of a GPU, or a process that ran while the leading thread was ready to.
    struct Named {
        Text name;
        Number count, time;
    };
    struct Cpu {
        Number number;
    };
    /// What the leading thread did in one `slot_length`. The last slot ends with `length`.
    struct Slot {
        Number calls, bytes, in_calls, in_files, preempted;
    };

    Head head{};
    std::vector<std::string> texts;
    std::vector<Property> properties;
    std::vector<Place> places;
    std::vector<Frame> frames;
    std::vector<Thread> threads;
    std::vector<Call> calls;
    std::vector<Sample> samples;
    std::vector<FileUse> files;
    std::vector<Peer> peers;
    std::vector<Size> sizes;
    std::vector<Kernel> kernel;
    std::vector<Named> sections;
    std::vector<Named> rivals;
    std::vector<Cpu> cpus;
    std::vector<Slot> series;
    std::vector<Named> gpu_kernels;
    std::vector<Named> gpu_copies;

    /// In the order of the file.
    template <class Self, class Visit>
    static void each_table(Self& self, Visit visit) {
        visit(self.properties), visit(self.places), visit(self.frames), visit(self.threads), visit(self.calls);
        visit(self.samples), visit(self.files), visit(self.peers), visit(self.sizes), visit(self.kernel);
        visit(self.sections), visit(self.rivals), visit(self.cpus), visit(self.series);
        visit(self.gpu_kernels), visit(self.gpu_copies);
    }

    std::string_view text(Text id) const { return id == 0 ? std::string_view() : texts[id - 1]; }
    /// The first value, or an empty one.
    std::string_view property(std::string_view name) const;
    /// As names::CodeAddress writes it.
    std::string code_address(const Place& place) const;

    std::string serialized() const;
};

/// Calls `take` with each block that is whole, and whose references and ranks are valid. Returns how many were not.
/// Throws std::runtime_error, with a phrase such as "is damaged", if the bytes are no summary of a known version.
std::uint64_t parse_summary(std::string_view bytes, const std::function<void(RankSummary)>& take);

/// Reads the file, as the above. Throws std::runtime_error with one line for the user.
std::uint64_t read_summary(const std::string& path, const std::function<void(RankSummary)>& take);

}  // namespace otf2writer
