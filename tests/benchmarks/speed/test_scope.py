import argparse

import pytest

from benchmarks.speed import command, scope
from benchmarks.speed.scope import RowGroup, Table


def parse_scope(options):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    return scope.read_scope(parser.parse_args(options.split()))


def test_default_scope_adds_nothing_to_the_default_row():
    assert parse_scope("") == scope.ReportScope(set(), set())


def test_all_omits_nothing():
    report_scope = parse_scope("--all")
    assert (report_scope.omitted_baselines, report_scope.tables) == ([], set(Table))


def test_named_rows_and_tables_override_all():
    assert parse_scope("--all --rows export --tables stages") == scope.ReportScope({RowGroup.EXPORT}, {Table.STAGES})


@pytest.mark.parametrize("option", ["--ranges", "--calib"])
def test_int8_options_add_the_precision_rows(option):
    assert RowGroup.PRECISIONS in parse_scope(f"{option} path").row_groups


def test_unknown_row_lists_the_choices(capsys):
    with pytest.raises(SystemExit, match="2"):
        parse_scope("--rows eager,fast")
    assert "'eager,fast' must be one or more of default, precisions" in capsys.readouterr().err
