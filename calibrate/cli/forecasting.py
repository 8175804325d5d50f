"""forecast, filter, verify, predictability and simulate."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import calibrate
from calibrate.cli.options import (
    PICTURES,
    Data,
    Events,
    Export,
    Guidance,
    Json,
    Lead,
    Leads,
    Plot,
    Report,
    with_data_flags,
)

_Table = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE.csv", help="Write the full table here.")
]
_Series = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write a .csv or .nc file.")
]


@with_data_flags
def forecast(
    export: Export,
    data: Data,
    guidance: Guidance = None,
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
    replicate: Annotated[
        str | None, Option(metavar="NAME", help="The series, if the data holds several.")
    ] = None,
    draws: Annotated[
        Path | None,
        Option(metavar="DRAWS.nc", help="Use these draws of the parameters, from `sample`."),
    ] = None,
    known_parameters: Annotated[
        bool, Option("--known-parameters", help="Leave out the uncertainty of the parameters.")
    ] = False,
    output: _Series = None,
    keep_members: Annotated[
        bool | None,
        Option(
            help="Write each member. By default, only one date's NetCDF does.", show_default=False
        ),
    ] = None,
    events: Events = None,
    probabilities: Annotated[
        bool | None,
        Option(help="Give those of events. By default, up to 100 starts do.", show_default=False),
    ] = None,
    plot: Plot = None,
    explain: Annotated[
        int | None, Option(metavar="LEAD", help="Show the most relevant past dates for a lead.")
    ] = None,
    **options: Any,
) -> None:
    """Forecast in real time from an export and a data file."""
    from calibrate import report
    from calibrate.api.forecasting import outlook_from
    from calibrate.api.probabilities import Chances
    from calibrate.cli.printing import note, say, show_table
    from calibrate.files import check_output
    from calibrate.forecast import Calibration
    from calibrate.io.forecasts import check_members_fit, csv_parts, write_forecasts
    from calibrate.report.text.model_tables import forecast_table
    from calibrate.report.text.probabilities import probabilities_table, weekly_phases_table
    from calibrate.report.text.relevance import Precedents

    calibration = Calibration.load(export)
    inputs = [export, data, *filter(None, [draws]), *(guidance or ())]
    check_output(output, inputs, [".csv", ".nc"], record=calibration.data.name)
    check_output(plot, inputs, PICTURES)
    dates = {"date": date, "first": first, "last": last}
    options["guidance"] = guidance
    outlook = outlook_from(
        calibration,
        data,
        options,
        members,
        replicate,
        draws,
        known_parameters,
        leads=leads,
        **dates,
    )
    record, start, single = outlook.record, int(outlook.starts[-1]), first is last is None
    check_output(output, outlook.known.sources, [".csv", ".nc"])
    chances = Chances.asked(outlook, probabilities, events, members)
    note(*outlook.notes, *chances.notes)
    netcdf = output is not None and output.suffix.lower() == ".nc"
    if keep_members is None:
        keep_members = single and netcdf
    if keep_members and (output or not single):
        size = len(outlook.starts), len(outlook.leads), outlook.calibration.ensemble.members
        check_members_fit(*size, len(record.columns), csv=not netcdf)
    chunks = outlook.forecasts(members=keep_members)
    if single:  # one ensemble serves the file, the table and the plot
        latest = outlook.latest
        chunks = iter([latest if keep_members else replace(latest, members=None)])
    chunks = map(chances.beside, chunks)
    if output:
        write_forecasts(chunks, output)
        note(f"Wrote {output}")
    elif not single:
        sys.stdout.writelines(csv_parts(chunks))
    note(*outlook.later_notes)
    if single:
        marks = ", with look-ahead" if latest.lookahead else ""
        if latest.synthetic:
            marks += ", on synthetic data"
        of = "" if replicate is None else f" of series {replicate}"
        say(f"Forecast{of} from {record.clock.label(start)} by strategy {latest.name}{marks}")
        show_table(forecast_table(latest))
        for title, build in (
            ("each event", probabilities_table),
            ("each MJO phase, or of a weak MJO, on a day of each week", weekly_phases_table),
        ):
            if (table := build(chances.beside(latest))).rows:
                say(f"Probability of {title}")
                show_table(table)
    if explain is not None:
        precedents = Precedents.of(calibration, outlook.known, start, explain)
        say(f"The most relevant past dates, and their outcome at lead {explain}")
        show_table(precedents.cases_table())
        show_table(precedents.fit_table())
    if plot:
        report.save_figure(report.forecast_figure(outlook), plot)
        note(f"Wrote {plot}")


@with_data_flags
def filter_states(
    export: Export,
    data: Data,
    guidance: Guidance = None,
    output: _Series = None,
    plot: Plot = None,
    **options: Any,
) -> None:
    """Estimate the states and innovations along a record."""
    from calibrate import report
    from calibrate.cli.printing import note, say, show_table
    from calibrate.files import check_output
    from calibrate.forecast import Calibration, track
    from calibrate.io.as_tuned import record_for
    from calibrate.io.records.write import write_record
    from calibrate.report.text import residuals
    from calibrate.report.text.model_tables import last_state_table

    calibration = Calibration.load(export)
    inputs = [export, data, *(guidance or ())]
    check_output(output, inputs, [".csv", ".nc"], record=calibration.data.name)
    check_output(plot, inputs, PICTURES)
    found = track(calibration, record_for(calibration, data, guidance, **options))
    check_output(output, found.record.sources, [".csv", ".nc"])
    note(*found.record.notes, *calibration.cautions)
    checked = residuals.residuals_of(found)
    marks = ", on synthetic data" if found.record.synthetic else ""
    say(f"Strategy {calibration.strategy}, by the {found.filter}{marks}")
    show_table(last_state_table(found))
    show_table(residuals.innovations_table(found, checked))
    say(*residuals.complaints(found, checked))
    if output:
        write_record(found.to_record(), output, found.marks)
        note(f"Wrote {output}. Its smoothed columns are look-ahead: they use later rows.")
    if plot:
        report.save_figure(report.filter_figure(found), plot)
        note(f"Wrote {plot}")
    if not (output or plot):
        note("For every row, and the smoothed states, give -o FILE.csv or --plot FILE.png.")


@with_data_flags
def verify(
    forecasts: Annotated[
        list[Path],
        Argument(metavar="FORECASTS...", help="CSV, NetCDF or S2S files, or folders of them."),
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
        int | None,
        Option(metavar="N", help="Steps until a value is known; by default, as in the files."),
    ] = None,
    targets: Annotated[
        str | None,
        Option(metavar="A,B", help="Score these columns, and let the baselines use the others."),
    ] = None,
    centring: Annotated[
        Literal["climatology", "none"] | None, Option(help="What anomalies are measured from.")
    ] = None,
    events: Events = None,
    events_output: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write the skill of each event here.")
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Verify anyone's forecasts against a record and baselines."""
    from calibrate.cli.printing import note, show_results
    from calibrate.files import check_output, csv_text, write_text

    check_output(output, [*forecasts, data], [".csv"])
    check_output(events_output, [*forecasts, data], [".csv"])
    if output and events_output and output.resolve() == events_output.resolve():
        raise calibrate.InputError(f"{output} is named for two tables. Give each its own file.")
    check_output(report, [*forecasts, data], [".html"])
    results = calibrate.verify(
        forecasts,
        data,
        training=training,
        lead=lead,
        strong=strong,
        lookahead=lookahead,
        delay=delay,
        targets=None if targets is None else [each.strip() for each in targets.split(",")],
        centring=centring,
        events=events,
        **options,
    )
    show_results(results, as_json=as_json, report=report)
    for path, table in (output, "skill"), (events_output, "events"):
        if path:
            write_text(path, csv_text(getattr(results, table)))
            note(f"Wrote {path}")


@with_data_flags
def predictability(
    export: Export,
    data: Data,
    leads: Leads = None,
    output: _Table = None,
    **options: Any,
) -> None:
    """Measure the model's own predictability, which is not skill."""
    from calibrate.cli.printing import note, say, show_table
    from calibrate.files import check_output, csv_text, write_text
    from calibrate.report.text.model_tables import predictability_table

    calibration = calibrate.Calibration.load(export)
    check_output(output, [export, data], [".csv"], record=calibration.data.name)
    table = calibrate.predictability_table(calibration, data, leads=leads, **options)
    show_table(predictability_table(table))
    say(*calibration.cautions_for_model)
    if output:
        write_text(output, csv_text(table.reset_index().assign(**calibration.marks)))
        note(f"Wrote {output}")


def simulate(
    export: Export,
    steps: Annotated[int, Option(metavar="N", help="The length of the run.")],
    output: _Series = None,
    seed: Annotated[int | None, Option(metavar="N", min=0, help="By default the study's.")] = None,
    data: Annotated[
        Path | None, Option(metavar="FILE", help="A record to compare with, and for inputs.")
    ] = None,
    plot: Plot = None,
) -> None:
    """Draw a synthetic record from a free run of the model."""
    from calibrate import forecast, report
    from calibrate.cli.printing import note, say, show_table
    from calibrate.files import check_output
    from calibrate.io.as_tuned import record_for
    from calibrate.io.records.write import write_record
    from calibrate.report.text.model_tables import moments_table

    inputs = [export, data] if data else [export]
    calibration = calibrate.Calibration.load(export)
    check_output(output, inputs, [".csv", ".nc"], record=calibration.data.name)
    check_output(plot, inputs, PICTURES)
    record = record_for(calibration, data) if data else None
    run = forecast.simulate(calibration, steps, seed, record)
    show_table(moments_table(run, record))
    if series := list(record.series if record else calibration.series):
        say(f"The run is like series {series[0]}. For another, give --data with its rows alone.")
    say(*calibration.cautions_for_model)
    if output:
        write_record(run, output, calibration.marks)
        note(f"Wrote {output}")
    if plot:
        report.save_figure(report.climate_figure(calibration, record, run), plot)
        note(f"Wrote {plot}")
