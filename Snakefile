# One papermill job a run. `cvm study` starts this in a scratch folder inside the runs folder,
# with the pending runs in plan.json and each run's parameters in <run>.json.
import sys


configfile: "plan.json"


rule all:
    input:
        expand("{run}.done", run=config["runs"]),


for position, run_name in enumerate(config["runs"]):

    rule:
        name:
            f"train_{position}"
        input:
            f"{run_name}.json",
        output:
            touch(f"{run_name}.done"),
        # As a log, the executed notebook is kept when its run fails.
        log:
            f"../notebooks/{run_name}.ipynb",
        params:
            python=sys.executable,
            notebook=f"{workflow.basedir}/notebooks/train.ipynb",
            folder=f"{workflow.basedir}/notebooks",
            ended=f"{run_name}.ended",
        # The plan is in order, seed by seed across arms.
        priority: len(config["runs"]) - position
        # The kernel starts inside the study, where it finds any ideas.py, wherever runs are kept.
        # Kernels that start together can race for a port, so a job without a kernel is retried.
        shell:
            """
            trap 'touch {params.ended:q}' EXIT
            train() {{
                {params.python:q} -m papermill {params.notebook:q} {log:q} \
                    --parameters_file {input:q} --cwd {params.folder:q} --log-output --no-progress-bar
            }}
            train || {{ ! grep -q '"execution_count": 1' {log:q} && train; }}
            """
