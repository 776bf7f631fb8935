import pytest
from rich.cells import cell_len

from glscluster.reports.tables import Cell, Table
from glscluster.terminal.drawing import draw_tables


@pytest.mark.parametrize("width", [40, 61, 80, 200])
@pytest.mark.parametrize("columns", [3, 7, 25])
def test_no_number_is_cut_and_no_line_is_too_long(monkeypatch, capsys, width, columns):
    monkeypatch.setenv("COLUMNS", str(width))
    cells = [Cell(f"{n}123.456", f"{n}.789", best=n == 1) for n in range(columns)]
    names = [Cell("folder/" * 9 + "写真.png"), Cell("k-means")]
    headers = ["Image", "After", *(f"method-{n}" for n in range(columns))]
    draw_tables([Table("", headers, [names + cells], text_columns=2)])
    shown = capsys.readouterr().out
    assert all(cell.text in shown and cell.deviation in shown for cell in cells)
    assert "…" not in shown and "k-means" in shown
    assert max(map(cell_len, shown.splitlines())) <= width
