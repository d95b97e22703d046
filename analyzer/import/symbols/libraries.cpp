#include "analyzer/import/symbols/libraries.hpp"

#include <fnmatch.h>

namespace analyzer {
namespace {

using enum Library::Role;

constexpr const char* c_library = "@(libc|libpthread)@(.so|-2.)*";
constexpr std::string_view c_name = "the C library";
constexpr std::string_view whole_chunks =
    "Move large blocks of whole chunks at a time, since a part of a chunk costs as much as all of it. Compress less.";

/// The first row that matches counts.
constexpr Library libraries[] = {
    {.module = "lib?(scipy_)openblas*", .name = "OpenBLAS", .role = numerical, .threads = "OPENBLAS_NUM_THREADS"},
    {.module = "libmkl*", .name = "MKL", .role = numerical, .threads = "MKL_NUM_THREADS"},
    {.module = "libblis*", .name = "BLIS", .role = numerical, .threads = "BLIS_NUM_THREADS"},
    {.module = "@(libsci_|libarmpl|libessl|libnvpl_|libtatlas|libsatlas|libatlas)*",
     .name = "a tuned BLAS",
     .role = numerical,
     .threads = "OMP_NUM_THREADS"},
    // A tuned BLAS only passes through these functions, to its kernels.
    {.function = "[sdcz]@(gemm|symm|hemm|syrk|herk|syr2k|her2k|trmm|trsm)_",
     .name = "the reference BLAS",
     .role = numerical,
     .advice = "Use a tuned BLAS, such as OpenBLAS, BLIS or MKL. They are several times as fast.",
     .advice_is_for_own_code = true},
    {.function = "cblas_*", .name = "BLAS"},
    {.module = "lib@(blas|refblas|flexiblas)*", .name = "BLAS", .role = numerical},
    {.module = "liblapack*", .name = "LAPACK", .role = numerical},
    {.function = "fftw?([fl])_plan_*",
     .name = "FFTW's planner",
     .role = numerical,
     .does = "planning FFTs",
     .advice = "Plan each size once. In a short run, use FFTW_ESTIMATE or stored wisdom."},
    {.module = "libfftw3*", .name = "FFTW", .role = numerical},

    {.module = "@(libgomp|libomp|libiomp5|libnvomp)[.-]*",
     .name = "the OpenMP runtime",
     .role = openmp,
     .threads = "OMP_NUM_THREADS"},
    {.module = "@(libmpi|libmpich|libmpifort|libmpi_*|libmpirecord*|libopen-pal|libuc[pst]|libfabric|mca_*).so*",
     .name = "MPI",
     .role = mpi},
    {.module = "libhdf5*", .name = "HDF5", .does = "HDF5's own work", .advice = whole_chunks, .serves_io = true},
    {.module = "lib?(p)netcdf*",
     .name = "netCDF",
     .does = "netCDF's own work",
     .advice = whole_chunks,
     .serves_io = true},
    {.module = "lib@(cuda|cudart|cupti|OpenCL|pocl|nvidia-*).so*", .name = "the GPU's driver"},
    // CUDA's runtime is mostly linked statically.
    {.function = "@(cuda[A-Z]|cudart::|__cudart|libcudart_static_|__device_stub_)*", .name = "the GPU's driver"},
    {.path = "*-packages/cupy*", .name = "CuPy"},
    {.path = "*/mpi4py/*",
     .name = "mpi4py, outside MPI",
     .does = "pickling objects or checking arguments in mpi4py",
     .advice =
         "Send arrays with the upper-case methods, such as Send and Allgather, which do not pickle. Make fewer calls."},
    {.path = "*-packages/numpy/*", .name = "NumPy"},
    {.path = "*-packages/scipy/*", .name = "SciPy"},
    {.path = "*-packages/pandas/*", .name = "pandas"},
    {.path = "*-packages/xarray/*", .name = "xarray"},
    {.path = "*-packages/sklearn/*", .name = "scikit-learn"},
    {.path = "*-packages/matplotlib/*", .name = "Matplotlib"},
    {.path = "*-packages/h5py/*", .name = "h5py"},
    {.module = "?(lib)python[23]*", .name = "the Python interpreter", .interprets = true},
    {.path = "*-packages/*", .name = ""},  // any other package may be the application itself
    {.path = "<frozen importlib.*",
     .name = "Python's standard library",
     .does = "importing modules",
     .advice = "Import only what is needed, and start Python less often. On a shared file system, keep the packages "
               "on each node or in a container image.",
     .serves_io = true,
     .imports = true},
    {.path = "@(*/lib?(64)/python3*/*|<frozen *)", .name = "Python's standard library"},

    {.module = c_library,
     .function = "*printf*",
     .name = c_name,
     .does = "formatting numbers and text",
     .serves_io = true},
    {.module = c_library,
     .function = "*@(scanf|strto[dfl])*",
     .name = c_name,
     .does = "parsing numbers",
     .serves_io = true},
    {.module = c_library, .function = "*(_)mem@(cpy|move|set)*", .name = c_name, .does = "copying and filling memory"},
    {.module = c_library,
     .function = "?(__libc_)@([mc]alloc|realloc|?(c)free|?(posix_)memalign)",
     .name = c_name,
     .does = "allocating memory"},
    {.module = c_library,
     .function = "*(_)?(IO_|libc_)?([fp])@(read|write|open|close|flush|sync)?(64)",
     .name = c_name,
     .does = "file I/O",
     .serves_io = true},
    {.module = c_library, .name = c_name, .starts_threads = true},
    {.module = "@(libm|libmvec|libimf|libsvml)@(.so|-2.)*",
     .name = "the math library",
     .does = "mathematical functions"},
    {.module = "libgfortran*",
     .function = "_gfortran_@(st_|transfer_)*",
     .name = "Fortran's runtime",
     .does = "Fortran I/O",
     .serves_io = true},
    {.module = "@(libgfortran|libquadmath|libifcore)*", .name = "Fortran's runtime"},
    {.function = "std::*@(num_put|num_get|basic_filebuf|_M_insert<|_M_extract<)*",
     .name = "the C++ library",
     .does = "stream I/O",
     .serves_io = true},
    {.module = "@(libstdc++|libc++|libgcc_s)*", .name = "the C++ library"},
    {.function = "@(std|__gnu_cxx)::*", .name = "the C++ library"},
    {.path = "@(*/include/c++/*|*/lib/@(gcc|clang)/*/include/*|/usr/include/?(*/)bits/*)", .name = "a system header"},
    {.module = "@(ld-linux*|ld-2.*|linux-vdso*|\\[vdso\\])", .name = c_name},
    {.module = "lib@(jemalloc|tcmalloc)*", .name = "the allocator", .does = "allocating memory"},
    {.module = "lib@(z|zstd|lzma|bz2).so*",
     .name = "a compression library",
     .does = "compressing or expanding data",
     .advice = "Use a lower level of compression, a faster format such as zstd, or several threads for it.",
     .serves_io = true},
};

bool matches(const char* pattern, const char* text) {
    return !pattern || fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

}  // namespace

const Library* library_of(const std::string& module, const std::string& function, const std::string& file) {
    for (const Library& library : libraries) {
        if (matches(library.module, module.c_str() + (module.rfind('/') + 1)) &&
            matches(library.function, function.c_str()) &&
            (matches(library.path, module.c_str()) || matches(library.path, file.c_str())))
            return library.name.empty() ? nullptr : &library;
    }
    return nullptr;
}

bool is_openmp_runtime(const std::string& module) {
    const Library* library = library_of(module, "", "");
    return library && library->role == openmp;
}

}  // namespace analyzer
