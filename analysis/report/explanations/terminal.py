"""Explanations in a terminal."""

import sys
from collections.abc import Sequence
from dataclasses import replace

from rich.text import Text

from analysis.model.profiles import Explanation
from analysis.report import console
from analysis.report.explanations.tables import explanation_tables, readable
from analysis.report.studies.terminal import table_blocks


def show(explanations: Sequence[Explanation]) -> None:
    """Print each explanation's tables and findings, and after them its warnings to standard error."""
    width = console.width_of(sys.stdout)
    for number, explanation in enumerate(explanations):
        blocks = []
        for table in explanation_tables(explanation):
            # Long names get lines of their own, and a heading would then push the others off their columns.
            header = ["" if name == "function" else name for name in table.header]
            blocks += table_blocks(replace(table, header=header), width)
            blocks.append([line for finding in table.findings for line in console.wrap(Text(finding), width)])
        lines = [line for block in blocks if block for line in (Text(), *block)]
        console.print_lines(sys.stdout, lines if number else lines[1:])
        warnings = readable(explanation, explanation.warnings)
        console.print_lines(sys.stderr, list(map(console.warning, warnings)))
