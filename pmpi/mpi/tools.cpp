// MPI_T, behind the interface that pmpi/mpit knows.
#include "pmpi/mpi/tool_access.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "otf2writer/library_variables.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/mpi/library.hpp"
#include "pmpi/mpit/doubtful_memory.hpp"
#include "pmpi/mpit/mpi_variables.hpp"
#include "support/text.hpp"

namespace pmpi {
namespace {

/// Has room for any number that a variable holds.
using ValueSlot = std::uint64_t;

/// Calls `use` with a zero of the C type. False if it is no type of number that is known here.
template <class Use>
bool with_number_type(MPI_Datatype type, Use use) {
    const auto is = [&](MPI_Datatype candidate, auto zero) { return type == candidate && (use(zero), true); };
    return is(MPI_INT, 0) || is(MPI_UNSIGNED, 0U) || is(MPI_LONG, 0L) || is(MPI_UNSIGNED_LONG, 0UL) ||
           is(MPI_LONG_LONG, 0LL) || is(MPI_UNSIGNED_LONG_LONG, 0ULL) || is(MPI_COUNT, MPI_Count{}) ||
           is(MPI_INT32_T, std::int32_t{}) || is(MPI_UINT32_T, std::uint32_t{}) || is(MPI_INT64_T, std::int64_t{}) ||
           is(MPI_UINT64_T, std::uint64_t{}) || is(MPI_DOUBLE, 0.0) || is(MPI_C_BOOL, std::uint8_t{});
}

/// Calls `use` with each of the `count` numbers that the library has packed into `slots`.
template <class Use>
bool each_number(MPI_Datatype type, const std::vector<ValueSlot>& slots, int count, Use use) {
    return with_number_type(type, [&](auto number) {
        for (int at = 0; at < count; ++at) {
            std::memcpy(&number, reinterpret_cast<const char*>(slots.data()) + at * sizeof number, sizeof number);
            use(number);
        }
    });
}

std::optional<ValueSlot> parse_number(MPI_Datatype type, std::string_view text) {
    if (type == MPI_C_BOOL && text != "0" && text != "1") return std::nullopt;
    std::optional<ValueSlot> slot;
    with_number_type(type, [&](auto number) {
        if (const auto parsed = support::parse_number<decltype(number)>(text))
            std::memcpy(&slot.emplace(), &*parsed, sizeof number);
    });
    return slot;
}

using Text = std::array<char, 1024>;

struct ControlInfo {
    Text name{};
    MPI_Datatype type = MPI_DATATYPE_NULL;
    int scope = MPI_T_SCOPE_READONLY;
};

/// Nothing for a variable that is gone, or that belongs to an object.
std::optional<ControlInfo> control_info(int index) {
    ControlInfo info;
    int length = info.name.size() - 1, no_description = 0, verbosity = 0, binding = 0;
    MPI_T_enum names = MPI_T_ENUM_NULL;
    const int result = real.T_cvar_get_info(index, info.name.data(), &length, &verbosity, &info.type, &names, nullptr,
                                            &no_description, &binding, &info.scope);
    return result == MPI_SUCCESS && binding == MPI_T_BIND_NO_OBJECT ? std::optional(info) : std::nullopt;
}

struct PerformanceInfo {
    Text name{};
    Text description{};
    MPI_Datatype type = MPI_DATATYPE_NULL;
    int variable_class = 0;
    int binding = 0;
    int continuous = 0;
};

std::optional<PerformanceInfo> performance_info(int index) {
    PerformanceInfo info;
    int name_length = info.name.size() - 1, description_length = name_length, verbosity = 0, read_only = 0, atomic = 0;
    MPI_T_enum names = MPI_T_ENUM_NULL;
    const int result = real.T_pvar_get_info(index, info.name.data(), &name_length, &verbosity, &info.variable_class,
                                            &info.type, &names, info.description.data(), &description_length,
                                            &info.binding, &read_only, &info.continuous, &atomic);
    return result == MPI_SUCCESS ? std::optional(info) : std::nullopt;
}

PerformanceVariable::Kind kind_of(int variable_class) {
    using enum PerformanceVariable::Kind;
    switch (variable_class) {
    case MPI_T_PVAR_CLASS_COUNTER:
    case MPI_T_PVAR_CLASS_AGGREGATE:
    case MPI_T_PVAR_CLASS_TIMER: return total;
    case MPI_T_PVAR_CLASS_STATE:
    case MPI_T_PVAR_CLASS_PERCENTAGE:
    case MPI_T_PVAR_CLASS_HIGHWATERMARK: return highest;
    case MPI_T_PVAR_CLASS_LOWWATERMARK: return lowest;
    default: return level;
    }
}

class ControlHandle {
public:
    explicit ControlHandle(int index) {
        if (real.T_cvar_handle_alloc(index, nullptr, &handle, &count) != MPI_SUCCESS) count = -1;
    }
    ControlHandle(const ControlHandle&) = delete;
    ControlHandle& operator=(const ControlHandle&) = delete;
    ~ControlHandle() {
        if (count >= 0) real.T_cvar_handle_free(&handle);
    }

    MPI_T_cvar_handle handle{};
    int count = 0;
};

class BoundVariable final : public ToolInterface::Reading {
public:
    BoundVariable(MPI_T_pvar_session session, int index, const PerformanceInfo& info, MPI_Comm communicator)
        : session_(session), communicator_(communicator), type_(info.type) {
        void* object = info.binding == MPI_T_BIND_MPI_COMM ? &communicator_ : nullptr;
        allocated_ = real.T_pvar_handle_alloc(session, index, object, &handle_, &count_) == MPI_SUCCESS;
        running_ = allocated_ && (info.continuous != 0 || real.T_pvar_start(session, handle_) == MPI_SUCCESS);
        // Open MPI's software counters that are switched off give no count, and then write one value.
        slots_.resize(std::max(count_, 1));
    }
    BoundVariable(const BoundVariable&) = delete;
    BoundVariable& operator=(const BoundVariable&) = delete;
    ~BoundVariable() override {
        const ToolsInUse in_use;
        if (allocated_) real.T_pvar_handle_free(session_, &handle_);
    }

    bool running() const { return running_; }

    void read(std::vector<double>& values) override {
        const ToolsInUse in_use;
        if (real.T_pvar_read(session_, handle_, slots_.data()) != MPI_SUCCESS) return;
        each_number(type_, slots_, count_, [&](auto number) { values.push_back(static_cast<double>(number)); });
    }

private:
    MPI_T_pvar_session session_;
    MPI_Comm communicator_;
    MPI_Datatype type_;
    MPI_T_pvar_handle handle_{};
    int count_ = 0;
    bool allocated_ = false;
    bool running_ = false;
    std::vector<ValueSlot> slots_;
};

class Tools final : public ToolInterface {
public:
    bool open() override { return open_tools(); }

    void close() override {
        if (const ToolsInUse in_use; session_) real.T_pvar_session_free(&*session_);
        memory_.reset();
        close_tools();
    }

    std::vector<ControlVariable> control_variables() override {
        using enum ControlVariable::Scope;
        const ToolsInUse in_use;
        std::vector<ControlVariable> variables;
        int count = 0;
        real.T_cvar_get_num(&count);
        for (int index = 0; index < count; ++index) {
            const std::optional<ControlInfo> info = control_info(index);
            if (!info) continue;
            const bool fixed = info->scope == MPI_T_SCOPE_CONSTANT || info->scope == MPI_T_SCOPE_READONLY;
            const auto writers = info->scope == MPI_T_SCOPE_LOCAL ? each_rank : all_ranks;
            variables.push_back({index, info->name.data(), info->type == MPI_CHAR, fixed ? nobody : writers});
        }
        return variables;
    }

    std::optional<std::string> read(const ControlVariable& variable) override {
        const ToolsInUse in_use;
        const std::optional<ControlInfo> info = control_info(variable.index);
        const std::optional<std::size_t> room = info ? room_for(variable) : std::nullopt;
        if (!room) return std::nullopt;
        const ControlHandle control(variable.index);
        if (control.count <= 0) return std::nullopt;
        std::vector<ValueSlot> slots(variable.is_text ? (control.count + *room) / sizeof(ValueSlot) + 1
                                                      : control.count);
        if (real.T_cvar_read(control.handle, slots.data()) != MPI_SUCCESS) return std::nullopt;
        if (variable.is_text) return reinterpret_cast<const char*>(slots.data());
        std::string text;
        const bool known = each_number(info->type, slots, control.count, [&](auto number) {
            std::array<char, 32> digits{};
            if (!text.empty()) text += ',';
            text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
        });
        return known ? std::optional(text) : std::nullopt;
    }

    bool fits(const ControlVariable& variable, const std::string& value) override {
        const ToolsInUse in_use;
        const std::optional<ControlInfo> info = control_info(variable.index);
        return info && parse_number(info->type, value);
    }

    bool write(const ControlVariable& variable, const std::string& value) override {
        const ToolsInUse in_use;
        const std::optional<ControlInfo> info = control_info(variable.index);
        const std::optional<ValueSlot> slot = info ? parse_number(info->type, value) : std::nullopt;
        if (!slot || !room_for(variable)) return false;
        const ControlHandle control(variable.index);
        return control.count == 1 && real.T_cvar_write(control.handle, &*slot) == MPI_SUCCESS;
    }

    std::vector<PerformanceVariable> performance_variables() override {
        const ToolsInUse in_use;
        std::vector<PerformanceVariable> variables;
        int count = 0;
        real.T_pvar_get_num(&count);
        for (int index = 0; index < count; ++index) {
            const std::optional<PerformanceInfo> info = performance_info(index);
            if (!info || !is_alive(info->name.data())) continue;
            PerformanceVariable variable{index,
                                         info->name.data(),
                                         info->description.data(),
                                         kind_of(info->variable_class),
                                         info->binding == MPI_T_BIND_MPI_COMM,
                                         suits_any_thread(info->name.data())};
            if (!variable.per_communicator && info->binding != MPI_T_BIND_NO_OBJECT)
                variable.obstacle = "belongs to a window or another object that is no communicator";
            if (!with_number_type(info->type, [](auto /*zero*/) {})) variable.obstacle = "is not a number";
            variables.push_back(std::move(variable));
        }
        return variables;
    }

    std::unique_ptr<Reading> bind(const PerformanceVariable& variable, std::uint64_t communicator) override {
        const ToolsInUse in_use;
        if (!session_ && real.T_pvar_session_create(&session_.emplace()) != MPI_SUCCESS) session_.reset();
        const std::optional<PerformanceInfo> info = performance_info(variable.index);
        if (!session_ || !info) return nullptr;
        // The cast undoes `key_of`, whether a handle is an integer or a pointer.
        auto bound = std::make_unique<BoundVariable>(*session_, variable.index, *info, MPI_Comm(communicator));
        return bound->running() ? std::move(bound) : nullptr;
    }

private:
    /// The bytes that reading the variable needs beyond its count; nothing if reading would crash. Open MPI keeps some
    /// variables of components that it has unloaded, and copies text of any length after saying that it needs 2048
    /// bytes. So the place where it stores the value is looked at first.
    std::optional<std::size_t> room_for(const ControlVariable& variable) {
        if (locate_ == nullptr) return 0;
        if (!memory_) memory_.emplace();
        const void* place = nullptr;
        const char* text = nullptr;
        if (locate_(variable.index, &place, nullptr, nullptr) != 0 ||
            !memory_->copy(place, &text, variable.is_text ? sizeof text : 1))
            return std::nullopt;
        return variable.is_text && text != nullptr ? memory_->room_for(text) : 0;
    }

    /// Once the program has started MPI_T, Open MPI also offers the variables of networks that are not in use, and
    /// reading those crashes.
    bool is_alive(std::string_view name) {
        if (!name.starts_with("mtl_")) return true;
        const std::vector<ControlVariable> controls = control_variables();
        return std::any_of(controls.begin(), controls.end(),
                           [](const ControlVariable& control) { return control.name.starts_with("pml_cm_"); });
    }

    /// MPI_T's lock does not keep the rest of the library out. That does no harm where reading only loads integers.
    static bool suits_any_thread(std::string_view name) {
        int initialized = 0, level = MPI_THREAD_SINGLE;
        real.Initialized(&initialized);
        if (initialized != 0) real.Query_thread(&level);
        return level == MPI_THREAD_MULTIPLE || name.starts_with("pml_ob1_") || name.starts_with("mpool_");
    }

    std::optional<MPI_T_pvar_session> session_;
    std::optional<DoubtfulMemory> memory_;
    int (*locate_)(int index, const void* place, void* source,
                   void* file) = reinterpret_cast<decltype(locate_)>(find_real("mca_base_var_get_value"));
};

/// MPICH has the variables of all its devices, so they do not tell which one is built in. Such as "ch4:ucx".
std::string device_of_library() {
    std::string text(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
    int length = 0;
    real.Get_library_version(text.data(), &length);
    constexpr std::string_view label = "MPICH Device:";
    const std::size_t line = text.find(label);
    if (line == std::string::npos) return "";
    const std::size_t begin = std::min(text.find_first_not_of(" \t", line + label.size()), text.size());
    const std::string device = text.substr(begin, text.find_first_of(std::string_view("\n\0", 2), begin) - begin);
    // Only with UCX alone does it leave out its own shared memory, unless it is told otherwise.
    const bool chosen = text.find("-ch4-shmmods=") != std::string::npos;
    const bool shared_memory = chosen ? text.find("-ch4-shmmods=no") == std::string::npos : device != "ch4:ucx";
    return device.starts_with("ch4") && shared_memory ? device + " shm" : device;
}

}  // namespace

void start_variables(Recorder& recorder, std::uint32_t rank) {
    MpiVariables& variables = MpiVariables::of(recorder);
    if (variables.start(*new Tools, rank)) sample_around_calls(variables);
    if (const std::string device = rank == 0 ? device_of_library() : ""; !device.empty())
        recorder.note(otf2writer::names::mpit_property::device, device);
}

}  // namespace pmpi
