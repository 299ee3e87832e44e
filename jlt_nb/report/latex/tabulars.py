"""Tables as LaTeX tabulars that fit a width. Text wraps and columns move down; nothing shrinks.

Lengths are in points. Widths are estimated for Times, which every venue uses.
"""

import itertools
import math
import unicodedata
from collections.abc import Collection, Iterator
from typing import NamedTuple

from jlt_nb.report.escaping import latex, tight
from jlt_nb.report.labels import MISSING
from jlt_nb.report.tables import Table

GAP = 4  # the least space between columns
WIDE_GAP = 11  # the space that is taken where there is room
RULE = 6  # the height of a rule, with its space
WIDEST_HEADING = 9.5  # ems; a longer heading wraps, and does not widen its column
LEAST_TEXT_SHARE = 0.3  # of the width, for the columns of text
MIDRULE = "\\midrule\n"
_EMS = {" .,:;'|ijlt/": 0.28, "()[]-frI": 0.35, "−±+=<>": 0.58, "mw&": 0.8, "MW%@": 0.95}


class Lines(NamedTuple):
    source: str
    height: float


FOOT = Lines("\\bottomrule\n\\end{tabular*}", 2 * RULE)


def joined(pieces: list[Lines]) -> Lines:
    return Lines("\n".join(piece.source for piece in pieces), sum(piece.height for piece in pieces))


def _ems(character: str) -> float:
    if unicodedata.east_asian_width(character) in "WF":
        return 1.15
    for characters, ems in _EMS.items():
        if character in characters:
            return ems
    return 0.72 if character.isupper() else 0.5


def length(text: str, size: float) -> float:
    return size * sum(map(_ems, tight(text)))


def height(text: str, width: float, size: float) -> float:
    lines = length(text, size) / width
    if lines <= 1:
        return 1.2 * size
    return 1.2 * size * math.ceil(1.15 * lines)  # a ragged edge wastes some of each line


class Grid:
    """Tables that have the same columns, and so share a header.

    Args:
        tables: They are printed one below another.
        size: Of the font.
        room: The width that they may take.

    Attributes:
        fits: All columns fit side by side with no wrapping.
        blocks: The columns of each tabular. A grid that is too wide has several, and each of them
            repeats the columns of text.
    """

    def __init__(self, tables: list[Table], size: float, room: float) -> None:
        self.tables = tables
        self.size = size
        *above, self.names = tables[0].headers()
        self.groups = above[0] if above else [""] * len(self.names)
        columns = list(range(len(self.names)))
        self.texts = sorted({column for table in tables for column in table.text_columns})
        numbers = [column for column in columns if column not in self.texts]

        self.widths = [self._natural_width(column) for column in columns]
        self._widen_for_groups(columns)
        self.fits = self.width(columns) <= room
        self._narrow_texts(max(room - self.width(numbers), LEAST_TEXT_SHARE * room))
        self.blocks = self._blocks(numbers, room)

    def width(self, columns: list[int], gap: float = GAP) -> float:
        return sum(self.widths[column] + gap for column in columns)

    def _natural_width(self, column: int) -> float:
        entries = [entry for table in self.tables for entry in table.entries.iloc[:, column]]
        heading = min(length(self.names[column], self.size), WIDEST_HEADING * self.size)
        return max(1, heading, *(length(entry, self.size) for entry in entries))

    def _spans(self, columns: list[int]) -> Iterator[tuple[str, list[int]]]:
        """Each heading of the upper row, with the columns below it."""
        for group, below in itertools.groupby(columns, self.groups.__getitem__):
            yield group, list(below)

    def _widen_for_groups(self, columns: list[int]) -> None:
        """Make room, so that no word of an upper heading breaks."""
        for group, below in self._spans(columns):
            longest_word = max((length(word, self.size) for word in group.split()), default=0)
            needed = min(longest_word, WIDEST_HEADING * self.size) + GAP + 0.01
            self.widths[below[0]] += max(needed - self.width(below), 0)

    def _narrow_texts(self, room: float) -> None:
        """Share the room among the text columns. One that needs less leaves more for the rest."""
        for done, column in enumerate(sorted(self.texts, key=self.widths.__getitem__)):
            share = room / (len(self.texts) - done) - GAP - 0.01
            self.widths[column] = min(self.widths[column], share)
            room -= self.widths[column] + GAP

    def _blocks(self, numbers: list[int], room: float) -> list[list[int]]:
        """Columns under one heading stay together, unless they are too wide even alone."""
        units = []
        for group, below in self._spans(numbers):
            if group and self.width(self.texts + below) <= room:
                units.append(below)
            else:
                units += [[column] for column in below]
        blocks: list[list[int]] = [[]]
        for unit in units:
            if blocks[-1] and self.width(self.texts + blocks[-1] + unit) > room:
                blocks.append([])
            blocks[-1] += unit
        return [sorted(self.texts + block) for block in blocks]

    def tabulars(self, width: float, tallest: float, titled: bool) -> Iterator[Lines]:
        """Each block, cut where it would be taller than `tallest`, with its header repeated."""
        for columns in self.blocks:
            head = self._head(columns, width)
            body: list[Lines] = []
            for table in self.tables:
                title = self._title(table.title if titled else "", len(columns), width)
                rows = list(self._rows(table, columns))
                whole = joined([title, *rows]).height
                for position, row in enumerate(rows):
                    needed = row.height
                    if position == 0 and head.height + whole <= tallest:
                        needed = whole  # a table that fits on one page is not cut
                    if body and joined([head, *body]).height + needed > tallest:
                        yield joined([head, *body, FOOT])
                        body = []
                    if position == 0 or not body:
                        body += [title, row._replace(source=row.source.removeprefix(MIDRULE))]
                    else:
                        body.append(row)
            if body:
                yield joined([head, *body, FOOT])

    def _entry(self, text: str, width: float, side: str = r"\raggedright", font: str = "") -> str:
        source = latex(text, lambda word: length(word, self.size) > width)
        if font:
            source = f"{font}{{{source}}}"
        if length(text, self.size) <= width:
            return source
        return rf"\parbox[t]{{{width:.1f}pt}}{{{side}\strut {source}\strut}}"

    def _row(self, texts: list[str], columns: list[int], bold: Collection[int] = ()) -> Lines:
        entries = []
        for column in columns:
            side = r"\raggedright" if column in self.texts else r"\raggedleft"
            font = r"\textbf" if column in bold else ""
            entries.append(self._entry(texts[column], self.widths[column], side, font))
        tallest = max(height(texts[column], self.widths[column], self.size) for column in columns)
        return Lines(" & ".join(entries) + r" \\", tallest)

    def _rows(self, table: Table, columns: list[int]) -> Iterator[Lines]:
        numbers = [column for column in columns if column not in self.texts]
        needs_rule = False
        for position, texts in enumerate(table.entries.to_numpy().tolist()):
            if position in table.rules:
                needs_rule = True
            if len(self.blocks) > 1 and all(texts[column] == MISSING for column in numbers):
                continue  # its values are in another block
            bold = [column for column in columns if table.bold[position, column]]
            row = self._row(texts, columns, bold)
            if needs_rule:
                row = Lines(MIDRULE + row.source, row.height + RULE)
                needs_rule = False
            yield row

    def _head(self, columns: list[int], width: float) -> Lines:
        layout = "".join("l" if column in self.texts else "r" for column in columns)
        begin = rf"\begin{{tabular*}}{{{width:.1f}pt}}{{@{{\extracolsep{{\fill}}}}{layout}}}"
        pieces = [Lines(begin + "\n\\toprule", RULE)]
        if any(self.groups[column] for column in columns):
            pieces.append(self._upper_headings(columns))
        return joined([*pieces, self._row(self.names, columns)])

    def _upper_headings(self, columns: list[int]) -> Lines:
        headings = []
        rules = ""
        tallest = 0.0
        first = 1
        for group, below in self._spans(columns):
            room = self.width(below) - GAP
            heading = self._entry(group, room, r"\centering")
            headings.append(rf"\multicolumn{{{len(below)}}}{{c}}{{{heading}}}")
            if group:
                rules += rf"\cmidrule{{{first}-{first + len(below) - 1}}}"
            tallest = max(tallest, height(group, room, self.size))
            first += len(below)
        return Lines(" & ".join(headings) + r" \\ " + rules, tallest + RULE)

    def _title(self, title: str, columns: int, width: float) -> Lines:
        if not title:
            return Lines(r"\midrule", RULE)
        text = self._entry(title, width, font=r"\textit")
        # A box of no width, so that the title does not push the columns apart.
        source = rf"\multicolumn{{{columns}}}{{l}}{{\makebox[0pt][l]{{{text}}}}} \\"
        return Lines(MIDRULE + source, height(title, width, self.size) + RULE)
