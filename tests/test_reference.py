"""Every public name is in docs/reference.md, and has a docstring whose examples are true."""

import doctest
import inspect
import re
from contextlib import chdir
from functools import reduce
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import calibrate

ROOT = Path(__file__).parents[1]
LISTED = re.findall(r"^::: (\S+)", (ROOT / "docs/reference.md").read_text("utf-8"), re.MULTILINE)
WHOLLY_PUBLIC = "calibrate", "calibrate.measures", "calibrate.report"
ALIASES = ("calibrate.State",)
# What the package's own layers use of a public class. All else must be in the reference.
INTERNAL = {
    "Calibration": """along by_likelihood cautions_for_model data draws_needed dt ensemble
        equations errors filter floors forecaster format future_starts index_holds_future magnitudes
        effects own_scatter
        marks model_file scaling scatter seed start target_places targets_in training
        derivation effective_parameters estimates for_series interval per_series reported series
        owes_much_to_draws space with_effects tuned_with_lookahead vector versions""",
    "Model": "equations parts quantities ranges",
    "Posterior": "estimates",
    "Prediction": "",
    "Results": """fitted fold_cases folds likelihood outside record_of records scored strong
        targets track verified work_out""",
    "Score": "allowance",
    "verification.Comparison": "ensembles faults mismatches objections",
}
# The names and files that the examples of `calibrate` itself make, and whatever else compiles.
COSTLY = re.compile(r"\b(results|nile|calibration|posterior|tune|check|runs|json|data\.csv)\b")


def found(name):
    for module in *WHOLLY_PUBLIC, "calibrate.record", "calibrate.verification":
        import_module(module)
    parts = name.split(".")[1:]
    return reduce(
        lambda owner, part: vars(owner).get(part) or getattr(owner, part), parts, calibrate
    )


def docstring(name):
    return inspect.cleandoc(found(name).__doc__ or "")


def sections(name):
    parts = re.split(r"^(\w+)\n-+$", docstring(name), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def described(name, *titles):
    """The names that have an entry, with some words below it, in these sections."""
    text = "".join(sections(name).get(title, "") for title in titles)
    entries = re.findall(r"^([*\w][*\w., ]*?)(?: : .*)?\n    \S", text, re.MULTILINE)
    return {word.strip("*") for entry in entries for word in entry.split(", ")}


def examples(name):
    return doctest.DocTestParser().get_examples(docstring(name))


def test_the_reference_lists_every_exported_name_once():
    exported = {f"{each}.{name}" for each in WHOLLY_PUBLIC for name in found(each).__all__}
    assert exported - set(LISTED) == set()
    assert len(set(LISTED)) == len(LISTED)


def test_the_reference_lists_whatever_the_manual_and_the_catalogue_import():
    patterns = "README.md", "docs/*.md", "models/*.py", "scoring/*.py"
    text = "\n".join(path.read_text("utf-8") for each in patterns for path in ROOT.glob(each))
    imports = re.findall(r"^from (calibrate[\w.]*) import (\([^)]*\)|.*)", text, re.MULTILINE)
    taught = {f"{module}.{name}" for module, names in imports for name in re.findall(r"\w+", names)}
    assert len(taught) > 15
    assert taught - set(LISTED) == set()


@pytest.mark.parametrize("owner", INTERNAL)
def test_every_method_and_attribute_is_described_or_known_to_be_internal(owner):
    kind = found(name := f"calibrate.{owner}")
    ours = [each for each in kind.__mro__ if each.__name__ == kind.__name__]
    members = {name for each in ours for name in (*vars(each), *inspect.get_annotations(each))}
    members -= {"model_config", "model_post_init"}
    members = {each for each in members if each[0] != "_" and f"{name}.{each}" not in LISTED}
    assert members - described(name, "Parameters", "Attributes") == set(INTERNAL[owner].split())
    assert described(name, "Attributes") <= members


def test_every_docstring_gives_the_parameters_the_result_and_an_example():
    for name in LISTED:
        if inspect.ismodule(value := found(name)) or name in ALIASES:
            continue
        assert examples(name), name
        if inspect.isclass(value) and "Parameters" not in sections(name):
            assert described(name, "Attributes"), name
            continue
        signature = inspect.signature(getattr(value, "__func__", value))
        assert described(name, "Parameters") == set(signature.parameters) - {"self", "cls"}, name
        if not inspect.isclass(value) and signature.return_annotation is not None:
            assert described(name, "Returns"), name


class ShownOutput(doctest.OutputChecker):
    """An example that shows no output, such as one that draws a figure, need only run."""

    def check_output(self, want, got, optionflags):
        return not want or super().check_output(want, got, optionflags)


def run_examples(name, names):
    """Returns the names as the examples leave them."""
    test, faults = doctest.DocTest(examples(name), names, name, None, None, None), []
    runner = doctest.DocTestRunner(ShownOutput(), False, doctest.ELLIPSIS)
    runner.run(test, out=faults.append, clear_globs=False)
    assert not faults, "".join(faults)
    return test.globs


def imported(*modules):
    return {name: getattr(each, name) for each in map(found, modules) for name in each.__all__}


@pytest.fixture(scope="module")
def plain():
    names = imported(
        "calibrate.record", "calibrate", "calibrate.measures", "calibrate.verification"
    )
    return run_examples("calibrate.verification", names | {"calibrate": calibrate, "np": np})


@pytest.fixture(scope="module")
def tuned(plain, tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("examples")):
        return folder, run_examples("calibrate", plain)


SHOWN = [name for name in LISTED if name not in (*ALIASES, "calibrate", "calibrate.verification")]
SLOW = [name for name in SHOWN if any(COSTLY.search(each.source) for each in examples(name))]


@pytest.mark.parametrize("name", [name for name in SHOWN if name not in SLOW and examples(name)])
def test_examples_are_true(name, plain, tmp_path):
    with chdir(tmp_path):
        run_examples(name, plain)


@pytest.mark.slow
def test_examples_that_need_a_run_are_true(tuned):
    """They are one test, so that parallel workers do not each tune the demo."""
    folder, names = tuned
    faults = []
    with chdir(folder):
        for name in SLOW:
            try:
                run_examples(name, names)
            except AssertionError as fault:
                faults.append(str(fault))
    assert not faults, "\n".join(faults)


@pytest.mark.slow
def test_the_readme_shows_what_its_model_prints(tmp_path, capsys):
    readme = (ROOT / "README.md").read_text("utf-8")
    code, shown = re.search(r"(?s)```python\n(.*?)```\s*```text\n(.*?)```", readme).groups()
    (tmp_path / "studies").symlink_to(ROOT / "studies")
    with chdir(tmp_path):
        exec(code, {})
    assert capsys.readouterr().out == shown
