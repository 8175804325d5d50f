"""One self-contained page: no script, and nothing to fetch."""

import math
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import calibrate
from calibrate.files import write_text
from calibrate.forecast import Calibration
from calibrate.parallel import Workers, lean
from calibrate.report.figures.styles import colours
from calibrate.report.page import contents
from calibrate.report.page.parts import Rendered, render_part, slug
from calibrate.report.selection import opened
from calibrate.report.templates import render
from calibrate.report.text.glossary import Glossary
from calibrate.report.text.methods import methods_paragraph
from calibrate.report.text.reasons import why_recommended
from calibrate.report.text.remarks import needs_attention, remarks
from calibrate.report.text.trust import on_spread
from calibrate.report.text.verdict import verdict
from calibrate.study.results import Results
from calibrate.verification.summary import SYNTHETIC, answers
from calibrate.waiting import waiting


class _Shown(NamedTuple):
    """A section as the template shows it. It and each part come with the terms that are new."""

    title: str
    anchor: str
    introduction: str
    terms: dict[str, str]
    parts: list[tuple[Rendered, dict[str, str]]]


@waiting("writing the report")
def write_report(results: Results | str | Path, path: str | Path, jobs: int | None = None) -> None:
    """Write the report as one HTML file, which opens offline.

    A part that cannot be drawn is replaced by a sentence that says why.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    path : str or Path
        The file to write. An existing one is replaced whole.
    jobs : int, optional
        How many cores to draw on. By default it is all of them.

    Examples
    --------
    >>> report.write_report("runs/nile", "nile.html")
    """
    results, workers = opened(results), Workers(jobs)
    if not workers.can_fork:
        workers = Workers(1)  # Threads would share the figures' style.
    results.work_out(workers, "comparison", "events", "skill", "fold_comparison")
    sentences = [each for each in verdict(results) if each != SYNTHETIC]
    count = len(answers(results.comparison)) if results.cases else 1
    headlines, details = sentences[:count], sentences[count:]
    cautions = [each for each in needs_attention(results) if each not in results.notes]
    paragraphs = [" ".join(details)]
    if results.cases:
        paragraphs += map(" ".join, [why_recommended(results.comparison), on_spread(results)])
    glossary = Glossary(results)
    terms = glossary.new_in(*headlines, *cautions, *paragraphs)
    opening, *sections = _sections(results, glossary, workers)
    page = render(
        "page/page.html",
        name=results.name,
        synthetic=results.synthetic,
        kind="forecast" if results.cases else "fit",
        answers=headlines,
        cautions=cautions,
        paragraphs=list(filter(None, paragraphs)),
        terms=terms,
        opening=opening.parts,
        sections=[each for each in sections if each.parts],
        methods=methods_paragraph(results),
        notes=[each for each in _notes(results) if each not in cautions],
        colours=colours(results),
    )
    write_text(Path(path), page)


def _sections(results: Results, glossary: Glossary, workers: Workers) -> list[_Shown]:
    sections = contents.sections(results)
    parts = [part for section in sections for part in section.parts]

    def draw(number: int, *_: object) -> Rendered | None:
        with lean(collect_after=200_000):  # so that no collection falls within a figure
            return render_part(results, parts[number], f"f{number}")

    # The last sections run models, and so go first. A fit alone has too few figures to spread.
    seconds = math.inf if results.cases else 0
    rendered = reversed(workers.apart(draw, range(len(parts))[::-1], seconds))
    shown = []
    for title, own, introduction in sections:
        made = [each for each in islice(rendered, len(own)) if each is not None]
        terms = glossary.new_in(introduction) if made else {}
        explained = [(each, glossary.new_in(*each.words)) for each in made]
        shown.append(_Shown(title, slug(title), introduction, terms, explained))
    return shown


def _notes(results: Results) -> list[str]:
    origins = [_origin(each.calibration) for each in results.strategies.values()]
    notes = [
        *remarks(results),
        *dict.fromkeys(origins or [f"Data: {Path(results.record.source).name}."]),
    ]
    if comparison := results.comparison if results.cases else results.fold_comparison:
        notes.append(
            f"Intervals are from a bootstrap over blocks of at least {comparison.block} "
            f"{comparison.step}s. They cover the choice of starts, not the uncertainty of the "
            "parameters."
        )
    return [*notes, f"Written by calibrate {calibrate.__version__}."]


def _origin(calibration: Calibration) -> str:
    data = calibration.data
    return (
        f"Data: {data.name}, {' to '.join(data.record)}, SHA-256 {data.sha256[:12]}. Training: "
        f"{' to '.join(data.training)}. Validation: {' to '.join(data.validation or ['none'])}. "
        f"Seed: {calibration.seed}."
    )
