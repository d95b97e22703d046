#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace pmpi {

struct ControlVariable {
    /// Who may change it, by the library's word.
    enum class Scope : std::uint8_t { nobody, each_rank, all_ranks };

    int index = 0;
    std::string name;
    bool is_text = false;
    Scope scope = Scope::nobody;
};

struct PerformanceVariable {
    /// This decides how the elements of an array, and the values for several communicators, become one number.
    enum class Kind : std::uint8_t {
        level,    // their sum
        total,    // their sum, with that of the communicators that are gone
        highest,  // a high watermark, a percentage or a state
        lowest,
    };

    int index = 0;
    std::string name;
    std::string description{};
    Kind kind = Kind::level;
    bool per_communicator = false;
    bool any_thread = false;  // can be read while another thread is inside MPI
    std::string obstacle{};   // why it cannot be read, after "it"; empty if it can
};

/// The MPI library's tool information interface, MPI_T. Its user makes one call at a time, from any thread.
class ToolInterface {
public:
    /// A performance variable that is bound and started.
    class Reading {
    public:
        virtual ~Reading() = default;
        /// Appends the elements, or nothing if the library refuses.
        virtual void read(std::vector<double>& values) = 0;
    };

    virtual ~ToolInterface() = default;

    /// False if the library has no MPI_T that several threads may use. Comes first, and may be repeated.
    virtual bool open() = 0;
    virtual void close() = 0;

    virtual std::vector<ControlVariable> control_variables() = 0;
    /// Numbers are decimal, with commas between the elements of an array.
    virtual std::optional<std::string> read(const ControlVariable& variable) = 0;
    /// Whether `value` is a number that the variable can hold.
    virtual bool fits(const ControlVariable& variable, const std::string& value) = 0;
    /// False if the library refuses.
    virtual bool write(const ControlVariable& variable, const std::string& value) = 0;

    virtual std::vector<PerformanceVariable> performance_variables() = 0;
    /// Null if the library refuses. `communicator` is a handle, and is ignored for a variable of the whole rank.
    virtual std::unique_ptr<Reading> bind(const PerformanceVariable& variable, std::uint64_t communicator) = 0;
};

}  // namespace pmpi
