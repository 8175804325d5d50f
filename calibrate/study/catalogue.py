"""Finding models, scores and studies, by bundled name or by path."""

import ast
import inspect
import os
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from types import FunctionType
from typing import Any, Literal, TypeAlias

from calibrate.errors import InputError, suggestion
from calibrate.fitting.problem import LIKELIHOOD, LoadedScore
from calibrate.fitting.vetting import LoadedModel
from calibrate.forecast import ModelFile
from calibrate.model import Equations, Model, locate_error
from calibrate.score import Score
from calibrate.study.hashing import inputs_digest, sha256
from calibrate.study.loading import running

Kind: TypeAlias = Literal["models", "scoring", "studies"]

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the catalogue inside the package, a checkout beside it.
_ROOT = _PACKAGE / "catalogue" if (_PACKAGE / "catalogue").is_dir() else _PACKAGE.parent
EXAMPLES = _ROOT / "studies"  # where the bundled studies that run offline keep their data
_NOUNS = {"models": "model", "scoring": "score", "studies": "study"}


@cache
def bundled(kind: Kind) -> dict[str, Path]:
    return {path.stem: path for path in sorted((_ROOT / kind).glob(f"*{_suffix(kind)}"))}


def summary(path: Path) -> str:
    """The first line of a plug-in's docstring, or of a study's opening comment."""
    text = path.read_text(encoding="utf-8")
    text = ast.get_docstring(ast.parse(text)) or "" if path.suffix == ".py" else text
    return text.partition("\n")[0].lstrip("# ")


def locate(kind: Kind, name: str, folder: Path) -> Path:
    """A name with a suffix is a path from `folder`, and one without is bundled."""
    if name in (known := bundled(kind)):
        return known[name]
    if Path(name).suffix.lower() != _suffix(kind):
        names = [*known, LIKELIHOOD] if kind == "scoring" else list(known)
        raise InputError(
            f"Unknown {_NOUNS[kind]} {name!r}. {suggestion(name, names)} "
            f"The path of your own file ends in {_suffix(kind)}."
        )
    if not os.path.isfile(path := folder / name):  # noqa: PTH113 - Path raises on a long name
        raise InputError(f"The {_NOUNS[kind]} file {path} does not exist. Check its path.")
    return path


def load_model(
    model: str | Model | LoadedModel, folder: Path = Path(), columns: Sequence[str] | None = None
) -> LoadedModel:
    """A file's `model` may be a function of the data's `columns`. Without data it is given two."""
    if isinstance(model, LoadedModel):
        return model
    if isinstance(model, Model):
        return LoadedModel("custom", model.equations(), model, None)
    if path := bundled("models").get(model):
        return _bundled_model(path, path.read_bytes(), tuple(columns or ()))
    path = locate("models", model, folder)
    return LoadedModel(path.name, *_model_in(path, columns), ModelFile.of(path))


@lru_cache(maxsize=32)
def _bundled_model(path: Path, source: bytes, columns: tuple[str, ...]) -> LoadedModel:
    """It reads nothing but its own source, so it need be traced only once."""
    return LoadedModel(path.stem, *_model_in(path, columns), None, bundled=True)


def _model_in(path: Path, columns: Sequence[str] | None) -> tuple[Equations, Model]:
    with running(path) as (namespace, _):
        if isinstance(build := namespace.get("model"), FunctionType):
            try:
                namespace["model"] = build(tuple(columns or ("x", "y")))
            except Exception as error:
                raise InputError(locate_error(error, build)) from error
        declared = _declared(namespace, "model", Model, path)
        return declared.equations(), declared


def load_score(score: str | Score, folder: Path = Path()) -> LoadedScore:
    if isinstance(score, Score):
        try:
            source = inspect.getsource(score.function)
        except (OSError, TypeError):
            source = ""
        name = getattr(score.function, "__name__", "custom")
        return LoadedScore(name, score, sha256(source), inputs_digest(score.function))
    path = locate("scoring", score, folder)
    with running(path) as (namespace, files):
        declared = _declared(namespace, "score", Score, path)
    if score in bundled("scoring"):
        return LoadedScore(score, declared)
    code = [ast.unparse(ast.parse(file.read_bytes())) for file in files]
    return LoadedScore(path.name, declared, sha256("".join(code)), inputs_digest(declared.function))


def _declared(namespace: dict[str, Any], name: str, kind: type, path: Path) -> Any:
    if not isinstance(namespace.get(name), kind):
        raise InputError(f"{path} must set {name} = {kind.__name__}(...).")
    return namespace[name]


def _suffix(kind: Kind) -> str:
    return ".toml" if kind == "studies" else ".py"
