"""What guides a user: help, signatures, the log of a long run, and tables in pandas."""

import inspect
import logging
import runpy
import shlex
import sys
from dataclasses import fields
from pathlib import Path

import pytest

import genorisk
from genorisk.cli.parser import parse
from genorisk.cli.usage import COMMANDS
from genorisk.options.base import flag
from genorisk.runtime import parallel
from genorisk.runtime.parallel import stage_log, workers


@pytest.mark.parametrize("name", COMMANDS)
def test_help_opens_with_two_valid_examples_and_lists_every_option(name, capsys):
    command = COMMANDS[name]
    with pytest.raises(SystemExit):
        parse([name, "--help"])
    opening, options = capsys.readouterr().out.split("What most runs need:")
    examples = [shlex.split(line)[1:] for line in opening.splitlines() if line.startswith("  genorisk ")]
    assert len(examples) == 2
    for words in examples:
        given = vars(parse(words))
        command.options.of({item.name: given[item.name] for item in fields(command.options)})
    listed = [line.split()[0] for line in options.splitlines() if line.startswith("  --")]
    assert listed[: len(command.common) + 1] == ["--out", *map(flag, command.common)]
    assert sorted(listed[1:]) == sorted(flag(item.name) for item in fields(command.options))


@pytest.mark.parametrize("name", COMMANDS)
def test_functions_show_their_options(name):
    function = getattr(genorisk, name)
    parameters = inspect.signature(function).parameters
    for item in fields(COMMANDS[name].options):
        assert parameters[item.name].default == item.default
        assert f"{item.name}: {item.metadata['help']}" in function.__doc__


def test_the_signatures_for_editors_are_current():
    tool = runpy.run_path(str(Path(__file__).parents[1] / "tools/write_signatures.py"))
    assert tool["STUB"].read_text(encoding="utf-8") == tool["stub"](), "Run: python tools/write_signatures.py"


@pytest.mark.parametrize(
    ("quiet", "long", "between_repeats", "expected"),
    [
        (False, True, 1e9, ["Reading", "Fitting", "Writing"]),
        (False, True, 0, ["Reading", "Reading: 50%", "Fitting", "Fitting", "Writing"]),
        (False, False, 0, []),
        (True, False, 0, []),
    ],
)
def test_only_a_long_run_logs_its_stages(quiet, long, between_repeats, expected, caplog, monkeypatch):
    monkeypatch.setattr(stage_log, "SECONDS_OF_A_LONG_RUN", 1e6)
    monkeypatch.setattr(stage_log, "SECONDS_BETWEEN_REPEATS", between_repeats)
    with caplog.at_level(logging.INFO, "genorisk"), parallel.running(threads=1, quiet=quiet):
        list(parallel.track(range(2), "Reading"))
        assert not caplog.messages
        if long:
            workers._workers.get().log.release()
        for _ in range(2):
            list(parallel.imap(abs, [1], "Fitting"))
        parallel.announce("Writing")
    assert [line.split("] ")[1] for line in caplog.messages] == expected


def test_results_convert_to_pandas_or_say_what_to_install(cohort, monkeypatch):
    assert cohort.to_pandas().to_dict("list") == cohort.truth.to_dict(as_series=False)
    assert cohort.to_pandas("causal").shape == cohort.causal.shape
    with pytest.raises(genorisk.InputError, match="It has: truth, causal"):
        cohort.to_pandas("scores")
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="pip install pandas"):
        cohort.to_pandas()


def test_a_person_alone_is_shown_each_result_by_name(trained, cohort):
    person = cohort.truth.select("FID", "IID").head(1)
    result = genorisk.predict([trained.model, trained.model], cohort.prefix, keep=person)
    heading, *lines = result.summary().split("\n\n")[1].splitlines()
    assert heading == f"{person['IID'][0]}:"
    for row, line in zip(result.scores.to_dicts(), lines, strict=False):
        assert line.startswith(f"  {row['model']} (status): score {row['score']:.4g}, percentile ")
