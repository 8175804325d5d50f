"""The command line. Each command imports what it needs, so that `--help` is instant."""

import atexit
import errno
import gc
import os
import sys
from contextlib import AbstractContextManager

import typer

from calibrate.cli import forecasting, projects, sampling, tuning
from calibrate.errors import InputError
from calibrate.waiting import shown_by

app = typer.Typer(
    help="Tune low-order stochastic models against a record, and verify their forecasts.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    tuning.tune,
    tuning.compare,
    tuning.export,
    sampling.sample,
    forecasting.forecast,
    forecasting.verify,
    forecasting.predictability,
    forecasting.simulate,
    projects.init,
    projects.check,
):
    app.command()(command)
app.command("filter")(forecasting.filter_states)
app.command("list")(projects.catalogue)
app.callback(invoke_without_command=True)(projects.version)


def main() -> None:
    gc.set_threshold(100_000)  # imports and Optuna make many small objects, and little garbage
    bytes(31 << 20)  # Once it has freed so large a block, glibc keeps the memory of smaller arrays.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its threads would only spin.
    try:
        try:
            with shown_by(_activity):
                app(prog_name="calibrate")
        finally:
            _flush_output()
            atexit.register(gc.freeze)  # Collecting all that was imported would delay the exit.
    except InputError as error:
        _refuse(str(error))
    except OSError as error:
        _refuse(_described(error))
    except MemoryError:
        _refuse("There is not enough memory. Ask for fewer members, leads or starts.")


def _activity(text: str) -> AbstractContextManager[None]:
    from calibrate.cli.progress import display

    return display().activity(text)


def _flush_output() -> None:
    """Flush now, since a failure as Python exits would get no message of ours."""
    try:
        print(end="", flush=True)
    except OSError:
        sys.stdout = None  # or Python would try again
        raise


def _described(error: OSError) -> str:
    cause = f"{error.strerror or error}."
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        # What is printed may have been sent to a file, whose name only the shell knows.
        name = error.filename or "The command's output"
        return f"{name}: {cause} Free some space and run the command again."
    return f"{error.filename}: {cause}" if error.filename else cause


def _refuse(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)
