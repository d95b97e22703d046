// The MPI library underneath: its own functions, and what differs between the families.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <type_traits>

#include "otf2writer/names.hpp"
#include "pmpi/base/back_end.hpp"
#include "real_functions.hpp"

namespace pmpi {

/// `real.Send` is the library's PMPI_Send. The recorder makes its own calls through these too.
extern RealFunctions real;
/// Set before any wrapper runs.
extern FindReal find_real;

#ifdef OPEN_MPI
// Open MPI's predefined handles are addresses of its variables. They are looked up, and not linked to, since the
// program may have loaded the library outside the global scope.
template <std::size_t size>
struct SymbolName {
    constexpr SymbolName(const char (&name)[size]) { std::copy_n(name, size, text); }
    char text[size];
};

[[gnu::cold]] void* look_up_variable(const char* name) noexcept;

template <SymbolName name>
void* predefined_handle() {
    static constinit std::atomic<void*> known = nullptr;
    void* address = known.load(std::memory_order_relaxed);
    if (address == nullptr) [[unlikely]] {
        known = address = look_up_variable(name.text);
    }
    return address;
}

#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, variable) static_cast<type>(::pmpi::predefined_handle<#variable>())
#endif

/// A handle is an integer in MPICH and a pointer in Open MPI.
template <class Handle>
std::uint64_t key_of(Handle handle) {
    if constexpr (std::is_pointer_v<Handle>) {
        return reinterpret_cast<std::uintptr_t>(handle);
    } else {
        return static_cast<std::uint32_t>(handle);
    }
}

/// Asking MPI about a wrong handle could end a job that expects only an error code from its own call.
inline bool may_be_datatype(MPI_Datatype type) {
#ifdef MPICH_VERSION
    constexpr unsigned object_kind = 0x3c000000, storage = 0xc0000000;
    return (type & object_kind) == (MPI_DATATYPE_NULL & object_kind) && (type & storage) != 0;
#else
    return type != nullptr && type != MPI_DATATYPE_NULL;
#endif
}

struct Buffer {
    MPI_Count count;
    MPI_Datatype type;

    std::uint64_t bytes() const {
        MPI_Count size = 0;
        if (count <= 0 || !may_be_datatype(type)) return 0;
        if (type == MPI_DOUBLE) return count * sizeof(double);
        if (type == MPI_BYTE) return count;
        real.Type_size_x(type, &size);
        return static_cast<std::uint64_t>(size) * count;
    }
};

/// The fields are part of each family's ABI, and reading them saves a call on every receive. The standard's hides them.
inline std::uint64_t bytes_in(const MPI_Status& status) {
#ifdef MPICH_VERSION
    return std::uint64_t{static_cast<unsigned>(status.count_hi_and_cancelled) >> 1} << 32 |
           static_cast<unsigned>(status.count_lo);
#elif defined(OPEN_MPI)
    return status._ucount;
#else
    MPI_Count bytes = 0;
    real.Get_elements_x(&status, MPI_BYTE, &bytes);
    return std::max<MPI_Count>(0, bytes);
#endif
}

/// A truncated message has still been received.
inline bool has_received(int result) {
    int error_class = result;
    if (result == MPI_SUCCESS) [[likely]]
        return true;
    real.Error_class(result, &error_class);
    return error_class == MPI_ERR_TRUNCATE;
}

/// A rank or tag as the trace has it. Wildcards are negative in both families.
inline std::uint32_t or_any(int value) {
    return value < 0 ? otf2writer::names::attribute::any : value;
}

/// Stands in for a status that the program ignores.
class StatusSeen {
public:
    explicit StatusSeen(MPI_Status*& argument) : status_(argument == MPI_STATUS_IGNORE ? argument = &own_ : argument) {}

    /// MPICH rejects a null status, which is not its MPI_STATUS_IGNORE, so after a success there is one.
    const MPI_Status& operator*() const { return *status_; }
    const MPI_Status* operator->() const { return status_; }

private:
    MPI_Status own_;
    MPI_Status* status_;
};

}  // namespace pmpi
