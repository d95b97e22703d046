// For scripts/test-cuda: kernels on two streams, events, a graph and copies, in known numbers.
#include <mpi.h>

#include <cstdio>

__global__ void tiny() {}

__global__ void in_graph() {}

__global__ void spin(long long cycles) {
    for (const long long start = clock64(); clock64() - start < cycles;) {
    }
}

int main(int count, char** words) {
    constexpr int launches = 10000;
    MPI_Init(&count, &words);
    cudaStream_t first, second;
    cudaEvent_t event;
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    int* data = nullptr;
    int result = 0;
    cudaStreamCreate(&first);
    cudaStreamCreate(&second);
    cudaEventCreate(&event);
    cudaMalloc(&data, sizeof result);
    cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
    for (int node = 0; node < 3; ++node) in_graph<<<1, 1, 0, first>>>();
    cudaStreamEndCapture(first, &graph);
    cudaGraphInstantiate(&runnable, graph, 0);

    for (int step = 0; step < 10; ++step) {
        spin<<<1, 1, 0, first>>>(20'000'000);
        cudaEventRecord(event, first);
        cudaStreamWaitEvent(second, event, 0);
        spin<<<1, 1, 0, second>>>(10'000'000);
        cudaGraphLaunch(runnable, second);
        cudaStreamSynchronize(second);
        cudaMemcpy(&result, data, sizeof result, cudaMemcpyDeviceToHost);
    }

    tiny<<<1, 1>>>();
    const double start = MPI_Wtime();
    for (int launch = 0; launch < launches; ++launch) tiny<<<1, 1>>>();
    const cudaError_t status = cudaDeviceSynchronize();
    std::printf("%.2f us for a launch: %s\n", (MPI_Wtime() - start) / launches * 1e6, cudaGetErrorString(status));
    MPI_Finalize();
    return status == cudaSuccess ? 0 : 1;
}
