"""The `bnspec` command. A command's module imports its machinery only when it runs, so that help is instant."""

import gc
import os

import click

from bnspec.cli import (
    check,
    compare,
    convert,
    decide,
    diff,
    elicit,
    init,
    predict,
    query,
    run,
    sample,
    schema,
    validate,
    watch,
)
from bnspec.cli.process import run_stoppably


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="bnspec", prog_name="bnspec")
def bnspec() -> None:
    """Discrete Bayesian networks as reviewed, tested text.

    A MODEL is a network file in any format, or a spec, which is then built.

    Exit status: 0 fine, 1 a check failed or the model drifted, 2 bad input.
    """


for _module in (
    run,
    watch,
    validate,
    check,
    query,
    decide,
    predict,
    sample,
    diff,
    compare,
    convert,
    init,
    elicit,
    schema,
):
    bnspec.add_command(_module.command)


def main() -> None:
    # Imports and large specs make many objects and few cycles. Collecting at the usual pace slows a short run.
    gc.set_threshold(500_000)
    # Our own threads fill the cores. Those of numpy and scipy would spin as they start, and wait on small products.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        run_stoppably(lambda: bnspec(prog_name="bnspec"))
    finally:
        gc.freeze()
