#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "pmpi/core/code_map.hpp"
#include "pmpi/stacks/interpreter.hpp"
#include "pmpi/stacks/memory.hpp"
#include "pmpi/stacks/unwind_table.hpp"

namespace pmpi {

/// A deeper stack keeps its innermost frames.
inline constexpr std::size_t max_stack_depth = 512;

/// A word of memory, and what it held.
struct Slot {
    std::uint64_t address;
    std::uint64_t value;

    bool operator==(const Slot&) const = default;
};

/// The registers of one frame.
struct Cursor {
    /// A saved register is read only if a frame is addressed by it. Most hold something else, which differs each time.
    struct Register {
        enum class Is : std::uint8_t { unknown, value, slot } is = Is::unknown;
        std::uint64_t number = 0;
    };

    std::uint64_t pc = 0;
    std::uint64_t stack_pointer = 0;
    Register frame_pointer{};
    Register base_register{};
    bool interrupted = false;              // `pc` is the next instruction, and not a return address
    std::span<const std::uint64_t> all{};  // by DWARF number, in a sampled frame
    std::uint64_t return_slot = 0;         // where `pc` was read, if it was

    std::uint64_t address() const { return interrupted ? pc : pc - 1; }
};

/// What is known of an instruction.
struct Instruction {
    const CodeMap::File* file = nullptr;
    std::optional<UnwindRow> row;
    bool is_own = false;  // it is the recorder's

    std::uint64_t function() const { return row ? row->function : 0; }
};

/// Goes from a frame to its caller's by the module's unwind table, whose rows it caches. Where there is none, as in
/// assembly and in generated code, it searches the stack for a return address from which the tables lead on.
///
/// It never asks the loader, and reads all code and tables through the kernel. Hold `mutex` while using it.
class Unwinder {
public:
    enum class Step : std::uint8_t {
        caller,      // the cursor has moved there
        outermost,   // the frame has no caller
        unreadable,  // the memory lacks a word
        lost,
    };

    /// One stack at one time.
    struct Walk {
        Memory& memory;
        std::uint64_t time;
        std::uint64_t search_end = UINT64_MAX;  // no search for a return address goes past this address
        std::vector<Slot>* loads = nullptr;     // gets the words that decided a step, in order
    };

    explicit Unwinder(CodeMap& code) : code_(code) {}

    std::mutex& mutex() { return mutex_; }

    Instruction instruction(std::uint64_t address, std::uint64_t time);
    /// `from` is the instruction at the cursor. Unless it finds the caller, neither the cursor nor `loads` changes.
    Step step(const Walk& walk, const Instruction& from, Cursor& cursor);
    /// If the address follows a call: the function that is called, or 0 if that is not known.
    std::optional<std::uint64_t> callee_before(std::uint64_t address);

    /// The process's stacks as they are from now on. Asking again forgets what has been read.
    Memory& live_stacks() {
        stacks_.forget();
        return stacks_;
    }

private:
    class Search;
    struct CachedRow {
        std::uint64_t address = 0;
        std::uint64_t base = 0;
        Instruction instruction;
    };
    static constexpr int row_index_bits = 12;

    Step follow(const Walk& walk, const UnwindRow& row, Cursor& cursor);
    Step judge(std::uint64_t time, const Cursor& caller);

    CodeMap& code_;
    std::mutex mutex_;
    std::uint32_t epoch_ = 0;
    ProcessMemory modules_{61};
    ProcessMemory stacks_{4};
    std::vector<CachedRow> rows_;
};

}  // namespace pmpi
