"""The MPI library's variables (MPI_T): stored, sampled, turned into advice, and written by plugins."""
import json
import re
import shutil
from contextlib import closing
from pathlib import Path

import h5py
import pytest

from browser import Browser, find_chromium
from harness import (BUILD, MPIANALYZE, MPIRECORD, MPIS, analyze, launcher, need, need_program, program, record,
                     report_text, run)

UNEXPECTED = "pml_ob1_unexpected_msgq_length"
POSTED = "pml_ob1_posted_recvq_length"
TCP = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
# A variable of each library, and what sets it.
KNOWN = {"openmpi": ("btl_vader_eager_limit", "OMPI_MCA_btl_vader_eager_limit"),
         "mpich": ("MPIR_CVAR_BCAST_SHORT_MSG_SIZE", "MPIR_CVAR_BCAST_SHORT_MSG_SIZE")}


def job(mpi, *case, flags=(), ranks=2, output="run", env=None, **options):
    """Records a case of variables.c. The environment may choose Open MPI's transport."""
    words = launcher(mpi, ranks)
    if mpi == "openmpi" and "OMPI_MCA_btl" in (env or {}):
        at = words.index("btl")
        del words[at - 1:at + 2]
    return run(*words, MPIRECORD, "-o", output, "--kernel", "none", *flags, program(mpi, "variables"), *case,
               env=env, **options)


def sampled(*case, variables=UNEXPECTED, output="run", **options):
    job("openmpi", *case, flags=["--mpit", variables], output=output, **options)
    return analyze(output)


def advice(report):
    """The environment that the findings ask for."""
    return {setting["environment"]: str(setting["value"])
            for finding in report["findings"] for setting in finding.get("settings", [])}


def queue_findings(report):
    return [finding for finding in report["findings"] if finding["kind"] == "unexpected_queue"]


@pytest.mark.parametrize("mpi", MPIS)
def test_compare_shows_the_setting_that_changed_and_no_other(mpi):
    name, variable = KNOWN[mpi]
    for output, value in (("old", "8192"), ("new", "16384")):
        Path("in-" + output).mkdir()
        job(mpi, "nothing", output=Path(output).resolve(), env={variable: value}, cwd="in-" + output)
    mpit = analyze("old")["mpit"]
    assert mpit["settings"][name] == 8192 and len(mpit["settings"]) > 300 and mpit["variables"] == {}
    changes = json.loads(run(MPIANALYZE, "compare", "old", "new", "--json", "-").stdout)["settings"]
    assert changes == [{"name": name, "old": 8192, "new": 16384}]
    assert f"{name}: from 8192 to 16384" in report_text("compare", "old", "new")
    assert "Settings" not in run(MPIANALYZE, "compare", "old", "old").stdout


@pytest.mark.parametrize("variable", ["MPIR_CVAR_CH4_NETMOD", "MPICH_CH4_NETMOD"])
def test_a_text_setting_of_mpich_is_stored_as_it_was_set(variable):
    job("mpich", "nothing", env={variable: "ucx"})
    assert analyze()["mpit"]["settings"]["MPIR_CVAR_CH4_NETMOD"] == "ucx"


def test_secrets_stay_out_and_long_text_does_no_harm():
    job("openmpi", "nothing", env={"OMPI_MCA_mca_base_env_list": "LICENCE=hunter2",
                                   "OMPI_MCA_orte_launch_agent": "orted --key hunter2",
                                   "OMPI_MCA_mpi_show_mca_params_file": "a b%41\n" * 2000})
    assert not [file for file in Path("run").rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()]
    settings = analyze()["mpit"]["settings"]
    assert settings["mca_base_env_list"] == "(hidden)"
    assert settings["mpi_show_mca_params_file"] == ("a b%41\n" * 2000)[:1024] + "..."


def test_a_killed_job_keeps_its_settings_and_samples():
    job("openmpi", "killed", flags=["--mpit", UNEXPECTED], status=None)
    report = analyze()
    assert not report["complete"] and report["mpit"]["settings"]["btl_vader_eager_limit"] == 4096
    assert report["mpit"]["variables"][UNEXPECTED]["last"] == 300


def test_a_short_peak_is_seen_in_every_output():
    need_program("otf2-print")
    report = sampled("peak", ranks=3, variables="PML_OB1_*")
    assert set(report["mpit"]["variables"]) == {UNEXPECTED, POSTED}
    queue = report["mpit"]["variables"][UNEXPECTED]
    # The message that ends a burst may wait in the queue too.
    assert (queue["min"], queue["last"], queue["max_rank"]) == (0, 0, 2) and queue["max"] in (600, 601)
    text = run(MPIANALYZE, "run", "--hdf5", "run.h5").stdout
    assert re.search(rf"{UNEXPECTED}: from 0 to 60[01] \(on rank 2\)", text)
    assert re.search(rf'METRIC .*"{UNEXPECTED}".* 60[01]', run("otf2-print", "-Werror", "run/trace.otf2").stdout)
    with h5py.File("run.h5") as file:
        assert file["mpit_variables"]["max"].max() == queue["max"]
        assert dict(file["mpit_settings"][:].tolist())[b"btl_vader_eager_limit"] == b"4096"


def test_the_page_shows_variables_and_changed_settings():
    need(find_chromium(), "chromium is not installed; scripts/install-deps installs it")
    for output, text in (("old", "plain"), ("new", "<img src=x>")):
        sampled("peak", output=output, env={"OMPI_MCA_mpi_show_mca_params_file": text})
    run(MPIANALYZE, "compare", "old", "new", "--html", "page.html")
    with closing(Browser()) as browser:
        browser.open("page.html")
        assert browser.rows(".settings") == [["mpi_show_mca_params_file", "plain", "<img src=x>"]]
        browser.click("header nav a", "MPI library")
        assert browser.rows(".variables") == [[UNEXPECTED, "0", "300 on rank 1", "0"]]
        browser.click(".settings input")
        browser.call("Input.insertText", text="vader_eager")
        assert browser.rows(".settings") == [["btl_vader_eager_limit", "4096"]]
        browser.click(".variables a")
        assert UNEXPECTED in browser.texts(".legend")[0]
        assert browser.problems == []


def test_a_peak_between_two_calls_is_seen():
    assert sampled("instant_peak")["mpit"]["variables"][UNEXPECTED]["max"] == 300


def test_a_peak_inside_one_long_call_is_seen():
    assert sampled("posted", variables=POSTED)["mpit"]["variables"][POSTED]["max"] == 50


def test_communicators_add_up_and_may_be_freed_anywhere():
    # With this, freed memory is overwritten.
    report = sampled("communicators", ranks=3, env={"MALLOC_PERTURB_": "165"})
    queue = report["mpit"]["variables"][UNEXPECTED]
    assert 400 <= queue["max"] <= 402 and queue["last"] == 0


@pytest.mark.parametrize("mpi", MPIS)
@pytest.mark.parametrize("case", ["tools_before", "tools_around", "tools_inside"])
def test_the_program_may_use_the_tool_interface_itself(mpi, case):
    job(mpi, case, flags=["--mpit", "all"])
    mpit = analyze()["mpit"]
    assert KNOWN[mpi][0] in mpit["settings"]
    assert mpi == "mpich" or mpit["variables"][UNEXPECTED]["max"] == 300


def test_variables_are_listed_and_a_wrong_name_gets_the_nearest():
    said = job("openmpi", "nothing", flags=["--mpit", "list,unexpected_msgq"]).stderr
    assert said.count(f"  {POSTED}: Number of") == 1
    assert said.count(f"matches 'unexpected_msgq'. The nearest is {UNEXPECTED}") == 1
    report = analyze()
    assert report["complete"] and POSTED in report["mpit"]["offered"] and report["mpit"]["variables"] == {}


def test_a_library_without_performance_variables_says_so():
    assert "offers no performance variables" in job("mpich", "nothing", flags=["--mpit", UNEXPECTED]).stderr
    report = analyze()
    assert report["mpit"]["offered"] == []
    assert any("offers no performance variables" in anomaly["message"] for anomaly in report["anomalies"])


@pytest.mark.parametrize("mpi, size, env, variable", [
    ("openmpi", 6000, {}, "OMPI_MCA_btl_vader_eager_limit"),
    ("openmpi", 2000, {}, "OMPI_MCA_btl_vader_flags"),
    ("openmpi", 70000, TCP, "OMPI_MCA_btl_tcp_eager_limit"),
    ("mpich", 12000, {}, "UCX_RNDV_THRESH")])
def test_following_the_advice_ends_the_wait_for_a_late_receiver(mpi, size, env, variable):
    job(mpi, "late", size, env=env)
    before = analyze()
    assert variable in advice(before)
    assert f"{variable}={advice(before)[variable]}" in " ".join(finding["advice"] for finding in before["findings"])
    job(mpi, "late", size, env={**env, **advice(before)}, output="after")
    after = analyze("after")
    assert after["waits"]["late_receiver"]["total"] < before["waits"]["late_receiver"]["total"] / 3
    assert advice(after) == {}


@pytest.mark.parametrize("mpi", MPIS)
@pytest.mark.parametrize("case", [("late", 1 << 20), ("late_synchronous", 12000)])
def test_no_setting_is_advised_for_sends_that_would_still_wait(mpi, case):
    job(mpi, *case)
    report = analyze()
    assert report["waits"]["late_receiver"]["total"] > 0.05 and advice(report) == {}


@pytest.mark.parametrize("case, env, variable", [
    (("flood", 2000), {}, "OMPI_MCA_btl_vader_eager_limit"),
    (("flood", 8), TCP, "OMPI_MCA_btl_tcp_eager_limit"),
    (("flood_of_reductions",), {}, "OMPI_MCA_coll_sync_barrier_before")])
def test_following_the_advice_bounds_a_growing_queue(case, env, variable):
    [finding] = queue_findings(sampled(*case, env=env))
    [setting] = finding["settings"]
    assert (finding["ranks"], setting["environment"]) == ([1], variable)
    after = sampled(*case, env={**env, variable: str(setting["value"])}, output="after")
    assert after["mpit"]["variables"][UNEXPECTED]["max"] <= 100 and not queue_findings(after)


def test_no_setting_is_made_up_for_tiny_messages_and_bursts_are_no_growth():
    [finding] = queue_findings(sampled("flood", 8))
    assert "settings" not in finding and "MPI_Ssend" in finding["advice"]
    assert finding["title"] in run(MPIANALYZE, "run").stdout
    assert not queue_findings(sampled("bursts", output="bursts"))


def tune(mpi, arguments, case="peak"):
    """What the plugin of tuner.c says on both ranks."""
    shutil.rmtree("run", ignore_errors=True)
    return job(mpi, case, flags=["--plugin", f"{BUILD}/programs/tuner.so:{arguments}"]).stderr


@pytest.mark.parametrize("mpi, name", [("openmpi", "btl_vader_memcpy_limit"), ("mpich", "MPIR_CVAR_REQUEST_POLL_FREQ")])
def test_a_plugin_writes_a_setting_of_its_own_rank_at_any_time(mpi, name):
    said = tune(mpi, f"name={name}:start=many:later=77")
    assert said.count("'many' is not a number") == said.count("ends with: 77") == 2
    assert analyze()["mpit"]["written"] == [{"name": name, "value": 77, "ranks": [0, 1]}]


@pytest.mark.parametrize("mpi, name", [("openmpi", "coll_libnbc_ibcast_algorithm"),
                                       ("mpich", "MPIR_CVAR_BCAST_INTRA_ALGORITHM")])
def test_a_common_setting_changes_on_all_ranks_at_the_start_or_not_at_all(mpi, name):
    said = tune(mpi, f"name={name}:start=1:later=2")
    assert said.count("must be equal on all ranks") == said.count("ends with: 1") == 2
    for disagreement in ("first=1", "first=1:start=2"):
        said = tune(mpi, f"name={name}:{disagreement}")
        assert said.count("ends with: 0") == 2 and f"{name} was left as it is" in said
        assert analyze()["mpit"]["written"] == []


def test_a_plugin_is_told_why_a_write_is_refused_and_reads_a_queue():
    assert "is read-only" in tune("openmpi", "name=btl_vader_eager_limit:start=8192")
    assert "relied on since MPI_Init" in tune("openmpi", "name=btl_vader_fbox_size:start=8192")
    assert "The nearest is btl_vader_fbox_max" in tune("openmpi", "name=btl_vader_fbox_mx:start=1")
    assert "rank 1 ends with: 50" in tune("openmpi", f"watch={POSTED}", "posted")


def test_the_polling_policy_acts_only_where_arrays_are_searched():
    job("mpich", "long_arrays", ranks=1, flags=["--plugin", "polling"])
    assert analyze()["mpit"]["written"] == [{"name": "MPIR_CVAR_REQUEST_POLL_FREQ", "value": 1024, "ranks": [0]}]
    job("mpich", "flood", flags=["--plugin", "polling:every=10ms"], output="other")
    assert analyze("other")["mpit"]["written"] == []
    said = record("openmpi", 1, program("openmpi", "variables"), "nothing", flags=["--plugin", "polling"]).stderr
    assert "it tunes MPICH" in said
