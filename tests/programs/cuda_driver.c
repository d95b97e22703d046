// Drives the stand-in for CUDA, and has NVTX ranges. With "lossy" some records are lost; "killed" never ends MPI.
#include <cuda.h>
#include <mpi.h>
#include <nvtx3/nvToolsExt.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

__attribute__((noinline)) static CUresult launch(const char* kernel, unsigned microseconds, CUstream stream) {
    const volatile CUresult result =
        cuLaunchKernel((CUfunction)kernel, microseconds, 1, 1, 1, 1, 1, 0, stream, NULL, NULL);
    return result;
}

static void use_ranges(void) {
    nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
    nvtxEventAttributes_t attributes = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    attributes.message.registered = nvtxDomainRegisterStringA(domain, "registered");
    nvtxDomainRangePushEx(domain, &attributes);
    const nvtxRangeId_t range = nvtxRangeStartW(L"gr\u00f6\u00dfe \u2211");
    nvtxRangePop();  // of another domain, so it ends nothing
    usleep(20000);
    nvtxRangeEnd(range);
    usleep(20000);
    nvtxDomainRangePop(domain);
}

int main(int count, char** words) {
    const char* name = count > 1 ? words[1] : "";
    CUstream first = (CUstream)16, second = (CUstream)32;
    CUevent event = (CUevent)&count;
    int rank = 0;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(name, "ranges") == 0) {
        use_ranges();
        return MPI_Finalize();
    }
    cuInit(0);
    if (launch(NULL, 1, first) == CUDA_SUCCESS) return 1;
    for (int step = 0; step < 20; ++step) {
        nvtxRangePushA("step");
        launch("_ZN6solver5sweepIdEEvPT_", rank == 1 ? 30000 : 5000, first);
        cuEventRecord(event, first);
        cuStreamWaitEvent(second, event, 0);
        if (strcmp(name, "lossy") == 0) launch(step % 4 == 0 ? "_Z7untimedv" : "_Z7droppedv", 100, second);
        launch("_Z6reducev", 1000, second);
        cuGraphLaunch(NULL, second);
        if (strcmp(name, "internal") == 0) launch("_Z8internalv", 5000, second);
        while (strcmp(name, "polled") == 0 && cuStreamQuery(second) == CUDA_ERROR_NOT_READY) continue;
        cuStreamSynchronize(second);
        cuMemcpyDtoH(NULL, 0, 1 << 20);
        nvtxRangePop();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (strcmp(name, "killed") == 0) {
        sleep(2);
        raise(SIGKILL);
    }
    return MPI_Finalize();
}
