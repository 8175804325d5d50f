"""One self-contained page: no script, and nothing to fetch."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

import matplotlib.style

import calibrate
from calibrate.errors import InputError
from calibrate.files import csv_text, write_text
from calibrate.forecast import Calibration
from calibrate.parallel import lean
from calibrate.report import contents
from calibrate.report.cells import Table, listed
from calibrate.report.colours import colours
from calibrate.report.glossary import Glossary
from calibrate.report.methods import methods_paragraph
from calibrate.report.numbers import figure_table
from calibrate.report.reasons import why_recommended
from calibrate.report.remarks import misfits
from calibrate.report.selection import opened
from calibrate.report.summary import SYNTHETIC
from calibrate.report.svg import drawings
from calibrate.report.templates import render
from calibrate.report.trust import on_spread
from calibrate.study.results import NotApplicable, Results
from calibrate.verification.baselines import BASELINES, REFERENCE

_STYLE = {"font.sans-serif": ["DejaVu Sans"]}  # matplotlib would copy its long list for each text


def write_report(results: Results | str | Path, path: str | Path) -> None:
    """Write the report as one HTML file, which opens offline.

    A part that cannot be drawn is replaced by a sentence that says why.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    path : str or Path
        The file to write. An existing one is replaced whole.

    Examples
    --------
    >>> report.write_report("runs/nile", "nile.html")
    """
    results = opened(results)
    answer, *details = (each for each in results.summary() if each != SYNTHETIC)
    cautions, paragraphs = _cautions(results), [" ".join(details)]
    if results.cases:
        paragraphs += map(" ".join, [why_recommended(results.comparison), on_spread(results)])
    glossary, numbers = Glossary(results), count(1)
    terms = glossary.new_in(answer, *cautions, *paragraphs)

    def section(title: str, parts: Iterable[contents.Part], introduction: str) -> dict[str, Any]:
        made = [each for part in parts if (each := _made(results, part, numbers))]
        new = glossary.new_in(introduction) if made else {}
        for each in made:
            each["terms"] = glossary.new_in(*_words(each))
        return {"title": title, "introduction": introduction, "terms": new, "parts": made}

    with _drawing():
        opening = section("", contents.opening(results), "")
        sections = [section(*each) for each in contents.sections(results)]
    page = render(
        "page.html",
        name=results.name,
        synthetic=results.synthetic,
        kind="forecast" if results.cases else "fit",
        answer=answer,
        cautions=cautions,
        paragraphs=list(filter(None, paragraphs)),
        terms=terms,
        opening=opening["parts"],
        sections=[each for each in sections if each["parts"]],
        methods=methods_paragraph(results),
        notes=[each for each in _notes(results) if each not in cautions],
        colours=colours(results),
    )
    write_text(Path(path), page)


@contextmanager
def _drawing() -> Iterator[None]:
    """Settings that last only while the page is drawn, whatever the user's own may be."""
    with (
        lean(collect_after=200_000),  # the usual collections take a fifth of a figure's time
        matplotlib.style.context(["default", _STYLE]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def _made(results: Results, part: contents.Part, numbers: Iterator[int]) -> dict[str, Any]:
    """What the template shows of a part, or nothing if it does not apply."""
    made: dict[str, Any] = {"title": part.title, "caption": part.caption, "folded": part.folded}
    try:
        content = part.make(results)
    except NotApplicable:
        return {}
    except InputError as error:
        return made | {"reason": str(error)}
    if isinstance(content, Table):
        table = content.shown_in("page").with_intervals_below()
        return made | {"table": table} if table.rows else {}
    return made | _figure(content, part.title, next(numbers))


def _figure(figure: Any, title: str, number: int) -> dict[str, Any]:
    table, drawn = figure_table(figure, digits=5), drawings(figure, f"f{number}")
    texts = [panel.get_title("left") for panel in figure.axes] + list(map(str, table))
    texts += table["Forecast"].tolist() if "Forecast" in table else []
    stem = re.sub(r"\W+", "-", title.lower()).strip("-")
    downloads = [
        ("the figure (SVG)", f"{stem}.svg", _address("image/svg+xml", drawn[0].file)),
        ("its numbers (CSV)", f"{stem}.csv", _address("text/csv", csv_text(table))),
    ]
    shown = {"heading": figure.heading, "notice": figure.notice, "drawings": drawn}
    return shown | {"downloads": downloads, "texts": texts}


def _address(kind: str, text: str) -> str:
    """With few characters escaped, this is a quarter shorter than base64."""
    return f"data:{kind};charset=utf-8," + quote(text, safe=" ,:;=/()'")


def _words(part: dict[str, Any]) -> list[str]:
    """All that a reader sees of a part."""
    words = [part.get(key, "") for key in ("title", "caption", "reason", "heading", "notice")]
    if table := part.get("table"):
        words += [table.note, *table.headings, *(cell for row in table.rows for cell in row.cells)]
        words += ["look-ahead" for row in table.rows if row.lookahead]
    return words + part.get("texts", [])


def _cautions(results: Results) -> list[str]:
    """What must not be missed about any forecast or fit, and about the recommended forecast."""
    if not results.cases:
        return [each for each in results.remarks if each not in results.notes]
    comparison = results.comparison
    name, cautions = comparison.recommended, [*comparison.faults, *misfits(results)]
    for each in comparison.differences:
        scores = {"horizon": each.horizon, "RMSE": each.rmse, "log score": each.log_score}
        worse = [score for score, found in scores.items() if found.verdict == "worse"]
        if worse and each.name == name and each.against in BASELINES:
            baseline = "plain " * (each.against == REFERENCE) + each.against
            cautions.append(f"The {baseline} is clearly better than {name} in {listed(worse)}.")
    return cautions


def _notes(results: Results) -> list[str]:
    origins = [_origin(each.calibration) for each in results.strategies.values()]
    notes = [
        *results.remarks,
        *dict.fromkeys(origins or [f"Data: {Path(results.record.source).name}."]),
    ]
    if comparison := results.comparison if results.cases else results.fold_comparison:
        notes.append(
            f"Intervals are from a bootstrap over blocks of {comparison.block} {comparison.step}s. "
            "They cover the choice of starts, not the uncertainty of the parameters."
        )
    return [*notes, f"Written by calibrate {calibrate.__version__}."]


def _origin(calibration: Calibration) -> str:
    data = calibration.data
    return (
        f"Data: {data.name}, {' to '.join(data.record)}, SHA-256 {data.sha256[:12]}. Training: "
        f"{' to '.join(data.training)}. Validation: {' to '.join(data.validation or ['none'])}. "
        f"Seed: {calibration.seed}."
    )
