"""mpirecord --gpu: OpenCL on PoCL, CUDA on a stand-in for its driver and CUPTI, and NVTX."""
import json
import re
from pathlib import Path

import h5py
import pandas
import pytest

from harness import MPIANALYZE, analyze, launch, need, program, record, run

# The tests must hold on a busy machine, where preemption would be a true finding.
FLAGS = ["--gpu", "--kernel", "samples"]


@pytest.fixture(scope="module")
def pocl(tmp_path_factory):
    """One thread for each rank's device, and one cache of compiled kernels."""
    return {"POCL_CACHE_DIR": str(tmp_path_factory.mktemp("pocl")), "POCL_MAX_PTHREAD_COUNT": "1"}


def built(mpi, name):
    need(program(mpi, name).exists(), f"the headers for {name} were not found at build time")
    return program(mpi, name)


def operations():
    run(MPIANALYZE, "run", "--hdf5", "run.h5")
    with h5py.File("run.h5") as file:
        table = pandas.DataFrame(file["gpu_operations"][:])
    for text in ("name", "stream"):
        table[text] = table[text].str.decode("utf-8")
    return table.sort_values("begin")


def predict(*options):
    return json.loads(run(MPIANALYZE, "predict", "run", "--json", "-", *options).stdout)


def functions(finding):
    return [frame["function"] for frame in finding["stack"]]


def counts(report):
    return {name: kernel["count"] for name, kernel in report["gpu"]["kernels"].items()}


def test_a_slow_kernel_is_blamed_for_the_waiting_of_another_rank(mpi, pocl):
    record(mpi, 2, built(mpi, "opencl"), "slow", flags=FLAGS, env=pocl)
    report = analyze()
    assert report["complete"] and report["threads"] < 2 * 8
    assert counts(report) == {"heavy": 22, "light": 22, "last": 2}
    first = report["findings"][0]
    assert (first["kind"], first["ranks"]) == ("gpu_kernel", [1])
    assert functions(first)[:3] == ["heavy", "launch", "main"]
    assert next(iter(report["critical_path"]["per_region"])) == "heavy"
    same, faster = predict(), predict("--speedup", "heavy=2")
    assert same["predicted"] == same["measured"]
    on_path = report["gpu"]["kernels"]["heavy"]["on_path"]
    assert faster["measured"] - faster["predicted"] == pytest.approx(on_path / 2, 0.1)
    assert analyze("run", "-j", "1", "--memory", "64M")["gpu"] == report["gpu"]
    assert run("otf2-print", "--silent", "-Werror", "run/trace.otf2").stderr == ""


def test_a_starved_queue_names_the_hosts_code(pocl):
    record("openmpi", 2, built("openmpi", "opencl"), "starved", flags=FLAGS, env=pocl)
    first = analyze()["findings"][0]
    assert (first["kind"], first["variant"], functions(first)) == ("gpu_idle", "starved", ["prepare_input", "main"])


def test_a_needless_copy_names_its_call(pocl):
    record("openmpi", 2, built("openmpi", "opencl"), "copy", flags=FLAGS, env=pocl)
    report = analyze()
    first = report["findings"][0]
    assert first["kind"] == "gpu_copies"
    assert re.match(r"clEnqueueWriteBuffer at opencl.c:\d+ in upload_again", first["where"])
    assert report["gpu"]["copies"]["per_direction"]["copy to device"]["bytes"] == 2 * 10 * (64 << 20)


def test_the_path_follows_events_between_queues(pocl):
    record("openmpi", 1, built("openmpi", "opencl"), "events", flags=FLAGS, env={**pocl, "POCL_MAX_PTHREAD_COUNT": "2"})
    report, table = analyze(), operations()
    assert report["complete"] and counts(report) == {"heavy": 11, "light": 21, "last": 11}
    assert (table.begin >= table.launched).all()
    assert (table[table.name == "last"].begin.values >= table[table.name == "heavy"].end.values - 1e-5).all()
    # The host waits only for `last`, in another queue.
    heavy = report["gpu"]["kernels"]["heavy"]
    assert heavy["on_path"] > 0.5 * table[table.name == "heavy"].eval("end - begin")[1:].sum()
    listed = json.loads(run(MPIANALYZE, "events", "run", "--name", "heavy", "--format", "json").stdout)
    assert [event["table"] for event in listed] == ["gpu_operations"] * 11
    run(MPIANALYZE, "export", "run", "--perfetto", "run.json")
    events = json.loads(Path("run.json").read_text())["traceEvents"]
    assert "OpenCL[0:1]" in {event["args"]["name"] for event in events if event.get("name") == "thread_name"}
    for category, phase in (("gpu", "B"), ("launch", "s"), ("launch", "f")):
        assert sum((event.get("cat"), event["ph"]) == (category, phase) for event in events) == len(table)


def test_a_host_that_polls_an_event_waits_for_its_kernel(pocl):
    record("openmpi", 1, built("openmpi", "opencl"), "polled", flags=FLAGS, env=pocl)
    report = analyze()
    heavy = report["gpu"]["kernels"]["heavy"]
    assert heavy["on_path"] > 0.5 * heavy["time"] and report["events"] < 100_000


def test_the_program_gets_the_same_answers(pocl):
    command = [built("openmpi", "opencl"), "answers"]
    plain = launch("openmpi", 1, *command, env=pocl)
    assert record("openmpi", 1, *command, flags=FLAGS, env=pocl).stdout == plain.stdout
    assert analyze()["gpu"]["copies"]["per_direction"]["copy to host"]["count"] == 2


def test_nothing_is_recorded_without_the_option(pocl):
    record("openmpi", 1, built("openmpi", "opencl"), env=pocl)
    assert "gpu" not in analyze()


def test_a_killed_job_keeps_its_opencl_kernels(pocl):
    record("openmpi", 1, built("openmpi", "opencl"), "killed", flags=FLAGS, env=pocl, status=None)
    assert counts(analyze()) == {"heavy": 1, "light": 11, "last": 1}


@pytest.mark.parametrize("flags", [["--mode", "compact"], ["--processes"]], ids=lambda flags: flags[-1])
def test_other_kinds_of_recording_keep_the_kernels(pocl, flags):
    record("openmpi", 1, built("openmpi", "opencl"), flags=FLAGS + flags, env=pocl)
    report = analyze()
    assert report["complete"] and counts(report) == {"heavy": 1, "light": 11, "last": 1}
    # PoCL's own locks and files are no part of the program. On a busy machine, any call may pass for a wait.
    assert {kind for kind, waited in report["waits"].items() if waited["total"] > 0} - {"wait_outside"} == {"gpu_wait"}


def test_a_summary_blames_the_call_that_waits_for_the_slow_kernel():
    record("openmpi", 2, built("openmpi", "cuda_driver"), flags=["--gpu", "--kernel", "none", "--mode", "summary"])
    first = analyze()["findings"][0]
    assert (first["kind"], first["ranks"]) == ("load_imbalance", [1])
    assert first["where"].startswith("cuStreamSynchronize at cuda_driver.c")


CUDA_COUNTS = {"solver::sweep<double>": 20, "reduce": 20, "node": 60}


def test_late_and_shuffled_cuda_records_are_put_in_order(mpi):
    record(mpi, 2, built(mpi, "cuda_driver"), flags=FLAGS)
    report, table = analyze(), operations()
    assert report["complete"] and counts(report) == {name: 2 * count for name, count in CUDA_COUNTS.items()}
    assert report["gpu"]["kernels"]["solver::sweep<double>"]["time"] == pytest.approx(20 * 0.035, 0.001)
    assert (report["gpu"]["copies"]["count"], report["gpu"]["copies"]["bytes"]) == (40, 40 << 20)
    assert (table.begin >= table.launched).all()
    assert {stream.split()[0] for stream in table.stream} == {"CUDA[0:7]", "CUDA[0:8]", "CUDA[0:9]"}
    first = report["findings"][0]
    assert (first["kind"], first["ranks"], functions(first)[0]) == ("gpu_kernel", [1], "solver::sweep<double>")
    assert re.search(r"launched by cuLaunchKernel at cuda_driver.c:\d+ in launch", first["where"])
    assert report["sections"]["step"]["count"] == 40


@pytest.mark.parametrize("case, kernel", [("polled", "solver::sweep<double>"), ("internal", "internal")])
def test_cuda_kernels_are_on_the_path_without_a_plain_launch_and_sync(case, kernel):
    record("openmpi", 1, built("openmpi", "cuda_driver"), case, flags=FLAGS)
    found = analyze()["gpu"]["kernels"][kernel]
    assert found["count"] == 20 and found["on_path"] > 0.2 * found["time"]


def test_lost_cuda_records_are_counted():
    record("openmpi", 1, built("openmpi", "cuda_driver"), "lossy", flags=FLAGS)
    report = analyze()
    assert not report["complete"] and counts(report) == CUDA_COUNTS
    assert {anomaly["kind"]: anomaly["count"] for anomaly in report["anomalies"]}["dropped_gpu_records"] == 20


def test_a_killed_job_keeps_what_cupti_had_delivered():
    record("openmpi", 1, built("openmpi", "cuda_driver"), "killed", flags=FLAGS, status=None)
    assert 80 <= sum(counts(analyze()).values()) <= 100


def test_the_job_goes_on_if_another_tool_has_cupti():
    job = record("openmpi", 1, built("openmpi", "cuda_driver"), flags=FLAGS, env={"STAND_IN_IS_TAKEN": "1"})
    assert "CUDA is not recorded: CUPTI says CUPTI_ERROR_MULTIPLE_SUBSCRIBERS" in job.stderr
    assert "gpu" not in analyze()


def test_nvtx_ranges_are_sections_without_a_gpu():
    record("openmpi", 1, built("openmpi", "cuda_driver"), "ranges", flags=FLAGS)
    sections = analyze()["sections"]
    assert set(sections) == {"registered", "größe ∑"}
    assert sections["registered"]["time"] >= sections["größe ∑"]["time"] + 0.02 >= 0.04
