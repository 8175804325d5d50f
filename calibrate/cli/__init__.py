"""The command line. Each command imports what it needs, so that `--help` is instant."""

import errno
import gc
import sys

import typer

from calibrate.cli import forecasting, projects, sampling, tuning
from calibrate.errors import InputError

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
    try:
        app(prog_name="calibrate")
    except InputError as error:
        _refuse(str(error))
    except OSError as error:
        cure = " Free some space and run the command again." if error.errno == errno.ENOSPC else ""
        _refuse(f"{error.filename or 'A file'}: {error.strerror or error}.{cure}")
    except MemoryError:
        _refuse("There is not enough memory. Ask for fewer members, leads or starts.")


def _refuse(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)
