"""forecast, verify, predictability and simulate."""

import math
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

import calibrate
from calibrate.cli.options import (
    Columns,
    Data,
    DateFormat,
    Decimal,
    Export,
    Json,
    Lead,
    Leads,
    Missing,
    Names,
    Real,
    Rename,
    Report,
    Time,
    data_options,
)

if TYPE_CHECKING:
    from calibrate.forecast import Forecasts

_PHASE_MEMBERS = 10_000  # for probabilities that are right to the printed percent
_PICTURES = [".png", ".svg", ".pdf"]
_Table = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE.csv", help="Write the full table here.")
]
_Series = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write a .csv or .nc file.")
]
_Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw a .png, .svg or .pdf file.")]


def forecast(
    export: Export,
    data: Data,
    date: Annotated[
        str | None, Option(metavar="YYYY-MM-DD", help="The start; the latest by default.")
    ] = None,
    first: Annotated[
        str | None, Option("--from", metavar="YYYY-MM-DD", help="The first start of a range.")
    ] = None,
    last: Annotated[
        str | None, Option("--to", metavar="YYYY-MM-DD", help="The last start of a range.")
    ] = None,
    leads: Leads = None,
    members: Annotated[int | None, Option(metavar="N", help="The size of the ensemble.")] = None,
    output: _Series = None,
    keep_members: Annotated[
        bool | None,
        Option(
            help="Write each member. By default, only one date's NetCDF does.", show_default=False
        ),
    ] = None,
    plot: _Plot = None,
    explain: Annotated[
        int | None, Option(metavar="LEAD", help="Show the most relevant past dates for a lead.")
    ] = None,
    columns: Columns = None,
    names: Names = None,
    rename: Rename = None,
    time: Time = None,
    date_format: DateFormat = None,
    decimal: Decimal = None,
    missing: Missing = None,
    real: Real = None,
) -> None:
    """Forecast in real time from an export and a data file."""
    options = data_options(locals())
    from calibrate import verification
    from calibrate.cli import tables
    from calibrate.files import check_output
    from calibrate.forecast import Calibration, Outlook, record_for, with_members
    from calibrate.forecast.formats import csv_parts, write_forecasts

    calibration = with_members(Calibration.load(export), members)
    check_output(output, [export, data], [".csv", ".nc"], record=calibration.data.name)
    check_output(plot, [export, data], _PICTURES)
    record = record_for(calibration, data, **options)
    outlook = Outlook.of(calibration, record, date=date, first=first, last=last, leads=leads)
    single = first is None and last is None
    for text in outlook.notes:
        tables.note(text)
    if output:
        kept = single and output.suffix.lower() == ".nc" if keep_members is None else keep_members
        write_forecasts(outlook.forecasts(members=kept), output)
        tables.note(f"Wrote {output}")
    elif not single:
        sys.stdout.writelines(csv_parts(outlook.forecasts(members=bool(keep_members))))
    if single:
        _show_forecast(latest := outlook.latest())
        if record.is_mjo and record.clock.unit == "day" and latest.members is not None:
            many = with_members(outlook.calibration, members or _PHASE_MEMBERS)
            _show_phases(replace(outlook, calibration=many).latest())
    if explain is not None:
        training, start = calibration.training(record.clock), int(outlook.starts[-1])
        tables.show_explanation(
            verification.explain(
                outlook.record, training, start, explain, delay=calibration.data.delay
            ),
            record.columns,
        )
    if plot:
        from calibrate.report import forecast_figure, save_figure

        save_figure(forecast_figure(outlook), plot)
        tables.note(f"Wrote {plot}")


def verify(
    forecasts: Annotated[
        list[Path],
        Argument(metavar="FORECASTS...", help="CSV or NetCDF files, or folders of S2S text files."),
    ],
    data: Data,
    output: _Table = None,
    report: Report = None,
    training: Annotated[
        tuple[str, str] | None,
        Option(
            metavar="FIRST LAST",
            help="Fit the baselines here; by default, on all before the first start.",
        ),
    ] = None,
    lead: Lead = None,
    strong: Annotated[
        float, Option(metavar="AMPLITUDE", help="The threshold of a strong event.")
    ] = 1.0,
    lookahead: Annotated[
        bool | None, Option(help="Whether the index itself holds later days.", show_default=False)
    ] = None,
    delay: Annotated[
        int | None, Option(metavar="N", help="Steps after its date at which a value is known.")
    ] = None,
    centring: Annotated[
        Literal["climatology", "none"] | None, Option(help="What anomalies are measured from.")
    ] = None,
    as_json: Json = False,
    columns: Columns = None,
    names: Names = None,
    rename: Rename = None,
    time: Time = None,
    date_format: DateFormat = None,
    decimal: Decimal = None,
    missing: Missing = None,
    real: Real = None,
) -> None:
    """Verify anyone's forecasts against a record and baselines."""
    options = data_options(locals())
    from calibrate.cli.tables import note, present
    from calibrate.files import check_output, csv_text, write_text

    check_output(output, [*forecasts, data], [".csv"])
    check_output(report, [*forecasts, data], [".html"])
    results = calibrate.verify(
        forecasts,
        data,
        training=training,
        lead=lead,
        strong=strong,
        lookahead=lookahead,
        delay=delay,
        centring=centring,
        **options,
    )
    present(results, as_json=as_json, report=report)
    if output:
        write_text(output, csv_text(results.skill))
        note(f"Wrote {output}")


def predictability(
    export: Export,
    data: Data,
    leads: Leads = None,
    output: _Table = None,
    columns: Columns = None,
    names: Names = None,
    rename: Rename = None,
    time: Time = None,
    date_format: DateFormat = None,
    decimal: Decimal = None,
    missing: Missing = None,
    real: Real = None,
) -> None:
    """Measure the model's own predictability, which is not skill."""
    options = data_options(locals())
    from calibrate.cli import tables
    from calibrate.files import check_output, csv_text, write_text

    calibration = calibrate.Calibration.load(export)
    check_output(output, [export, data], [".csv"], record=calibration.data.name)
    table = calibrate.predictability_table(calibration, data, leads=leads, **options)
    shown = table.loc[_some_leads(len(table)), ~table.columns.str.startswith("weight_")]
    tables.show_table(
        ["lead", *(name.replace("_", "\n", 1).replace("_", " ") for name in shown)],
        shown.itertuples(),
        left=0,
    )
    tables.say(
        f"This is the model's own predictability ({table.attrs['method']}), not verified skill."
    )
    tables.say("Information is in nats. A variance ratio near 0 marks a predictable component.")
    for text in calibration.cautions_for_model:
        tables.say(text)
    if output:
        write_text(output, csv_text(table.reset_index().assign(**calibration.marks)))
        tables.note(f"Wrote {output}")


def simulate(
    export: Export,
    steps: Annotated[int, Option(metavar="N", help="The length of the run.")],
    output: _Series = None,
    seed: Annotated[int | None, Option(metavar="N", min=0, help="By default the study's.")] = None,
    data: Annotated[Path | None, Option(metavar="FILE", help="A record to compare with.")] = None,
    plot: _Plot = None,
) -> None:
    """Draw a synthetic record from a free run of the model."""
    from calibrate import forecast
    from calibrate.cli import tables
    from calibrate.data.write import write_record
    from calibrate.files import check_output

    inputs = [export, data] if data else [export]
    calibration = calibrate.Calibration.load(export)
    check_output(output, inputs, [".csv", ".nc"], record=calibration.data.name)
    check_output(plot, inputs, _PICTURES)
    record = forecast.record_for(calibration, data) if data else None
    run = forecast.simulate(calibration, steps, seed)
    rows = [
        (
            f"{name}, {label}",
            *(
                float(each)
                for each in (
                    values.mean(),
                    values.std(),
                    values.skew(),
                    values.kurt(),
                    values.corr(values.shift()),
                )
            ),
        )
        for label, source in (("synthetic", run), ("observed", record))
        if source
        for name, values in source.to_frame().items()
    ]
    tables.show_table(
        ["", "mean", "deviation", "skewness", "excess\nkurtosis", "lag-1\ncorrelation"],
        sorted(rows),
    )
    for text in calibration.cautions_for_model:
        tables.say(text)
    if output:
        write_record(run, output, calibration.marks)
        tables.note(f"Wrote {output}")
    if plot:
        from calibrate.report import climate_figure, save_figure

        save_figure(climate_figure(calibration, record, run), plot)
        tables.note(f"Wrote {plot}")


def _show_forecast(forecast: "Forecasts") -> None:
    from calibrate.cli import tables

    clock, start, mean = forecast.clock, int(forecast.starts[0]), forecast.mean[0]
    marks = ", with look-ahead" * forecast.lookahead + ", on synthetic data" * forecast.synthetic
    tables.say(f"Forecast from {clock.label(start)} by strategy {forecast.name}{marks}")
    columns = {}
    for index, name in enumerate(forecast.columns):
        parts = {name: mean[:, index]}
        if forecast.covariance is not None:
            parts["spread"] = forecast.covariance[0, :, index, index] ** 0.5
        # Three digits of the widest spread or, without one, of the mean's own range.
        size = max(parts["spread"]) if "spread" in parts else max(parts[name]) - min(parts[name])
        places = max(2 - math.floor(math.log10(size or 1)), 0)
        for heading, values in parts.items():
            columns[index, heading] = ["" if math.isnan(v) else f"{v:.{places}f}" for v in values]
    rows = [
        [lead, clock.label(start + lead), *(cells[lead - 1] for cells in columns.values())]
        for lead in _some_leads(len(forecast.leads))
    ]
    tables.show_table(["lead", "valid", *(heading for _, heading in columns)], rows, left=0)


def _show_phases(forecast: "Forecasts") -> None:
    from calibrate.cli import tables
    from calibrate.forecast import phase_probabilities

    shares = phase_probabilities(forecast)
    tables.say("Probability of each MJO phase, or of a weak MJO, on a day of each week")
    tables.show_table(["week", *shares], shares.map("{:.0%}".format).itertuples(), left=0)


def _some_leads(last: int) -> list[int]:
    every = 1 if last <= 20 else 5 * -(-last // 100)
    return sorted({1, *range(every, last, every), last})
