"""One self-contained page: no script, and nothing to fetch."""

import base64
import gc
import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.style
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import calibrate
from calibrate.errors import InputError
from calibrate.files import write_text
from calibrate.forecast import Calibration
from calibrate.report import contents
from calibrate.report.cells import Table, listed
from calibrate.report.colours import colours
from calibrate.report.remarks import misfits
from calibrate.report.summary import SYNTHETIC
from calibrate.study.results import NotApplicable, Results
from calibrate.verification.baselines import REFERENCE

# The browser sets the text, which is quicker and knows every script. The salt fixes the SVG's ids.
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "calibrate"}


def write_report(results: Results, path: str | Path) -> None:
    """Write the page. A part that cannot be drawn is replaced by a sentence that says why."""
    with _drawing():
        opening = _made(results, contents.opening(results))
        sections = {
            section.title: {"introduction": section.introduction, "parts": parts}
            for section in contents.sections(results)
            if (parts := _made(results, section.parts))
        }
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), autoescape=True, trim_blocks=True
    )
    answer, *details = (each for each in results.summary() if each != SYNTHETIC)
    cautions = _cautions(results)
    page = templates.get_template("page.html").render(
        name=results.name,
        synthetic=results.synthetic,
        kind="forecast" if results.cases else "fit",
        answer=answer,
        details=details,
        cautions=cautions,
        opening=opening,
        sections=sections,
        notes=[each for each in _notes(results) if each not in cautions],
        colours=colours(results),
    )
    write_text(Path(path), page)


@contextmanager
def _drawing() -> Iterator[None]:
    """Settings that last only while the page is drawn, whatever the user's own may be."""
    thresholds = gc.get_threshold()
    # Figures are so many small objects that the usual collections take a fifth of the time.
    gc.set_threshold(200_000)
    try:
        with (
            threadpool_limits(1),  # on these small matrices, BLAS threads only spin
            matplotlib.style.context(["default", _SVG]),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            yield
    finally:
        gc.set_threshold(*thresholds)


def _made(results: Results, parts: Iterable[contents.Part]) -> list[dict[str, Any]]:
    made = []
    for part in parts:
        try:
            content = part.make(results)
        except NotApplicable:
            continue
        except InputError as error:
            made.append(part._asdict() | {"reason": str(error)})
            continue
        if not isinstance(content, Table):
            made.append(part._asdict() | {"image": _encoded(content)})
        elif content.rows:
            made.append(part._asdict() | {"table": content.shown_in("page")})
    return made


def _encoded(figure: Figure) -> str:
    FigureCanvasSVG(figure).figure.set_dpi(72)  # so that each text is measured only once
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)  # with an engine, saving would draw everything twice
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return base64.b64encode(svg.getvalue()).decode()


def _cautions(results: Results) -> list[str]:
    """What must not be missed about any forecast or fit, and about the recommended forecast."""
    if not results.cases:
        return [each for each in results.remarks if each not in results.notes]
    comparison = results.comparison
    name, cautions = comparison.recommended, [*comparison.faults, *misfits(results)]
    for each in comparison.differences:
        scores = {"horizon": each.horizon, "RMSE": each.rmse, "log score": each.log_score}
        worse = [score for score, found in scores.items() if found.verdict == "worse"]
        if worse and (each.name, each.against) == (name, REFERENCE):
            cautions.append(
                f"The plain regression is clearly better than {name} in {listed(worse)}."
            )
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
