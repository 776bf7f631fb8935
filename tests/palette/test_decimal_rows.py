import pytest

from glscluster.errors import InputError
from glscluster.palette.files import load_centres, load_palette

ROWS = [[120, 85, 56], [200, 210, 220]]


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "centres.csv").write_bytes(text.encode())
        return tmp_path / "centres.csv"

    return write


@pytest.mark.parametrize(
    "text",
    [
        "120,85,56\n200,210,220\n",
        "120;85;56\r\n200;210;220\r\n;;\r\n",
        "  120   85   56\n  200  210  220",
        "120\t85\t56\n\n200\t210\t220",
        '\ufeff"120","85","56",\n"200","210","220",',
        "[[120, 85, 56],\n [200, 210, 220]]",
        "1.200000e+02 8.500000e+01 5.600000e+01\n2.000000e+02 2.100000e+02 2.200000e+02",
        "120,0;85,0;56,0\n200,0;210,0;220,0",
        "# k-means\nRun 3\nr,g,b\n120,85,56\n200,210,220",
        "B02,B03,B04\n120,85,56\n200,210,220",
        ",0,1,2\n0,120,85,56\n1,200,210,220",
        "Cluster\tR\tG\tB\n1\t120\t85\t56\n2\t200\t210\t220",
        "120,085,056\n200,210,220",
    ],
)
def test_rows_as_people_save_them(write, text):
    assert load_centres(write(text)).tolist() == ROWS
    assert load_palette(write(text)).hex == ["#785538", "#c8d2dc"]


@pytest.mark.parametrize(
    "text",
    ["120,85,56,dry soil\n200,210,220,sky", "name;r;g;b\ndry soil;120;85;56\nsky;200;210;220"],
)
def test_a_row_may_have_a_name(write, text):
    palette = load_palette(write(text))
    assert (palette.centers.tolist(), palette.names) == (ROWS, ["dry soil", "sky"])


@pytest.mark.parametrize(
    "text, rows",
    [
        ("120,185,156\n200,210,220", [[120, 185, 156], [200, 210, 220]]),
        ("-21,5\t-27,25\n-7,9\t-20", [[-21.5, -27.25], [-7.9, -20]]),
        ("40\n200", [[40], [200]]),
        ("319,440,559,1200", [[319, 440, 559, 1200]]),
    ],
)
def test_values_of_any_size_and_number(write, text, rows):
    assert load_centres(write(text)).tolist() == rows


def test_rows_may_be_typed():
    assert load_centres("120,85,56;200,210,220.0").tolist() == ROWS
    assert load_centres("111,222,333").hex == ["#111111", "#222222", "#333333"]


@pytest.mark.parametrize("text", ["000\n333", "000000\n333333", "000000 1\n#333333 2", "#000\n333"])
def test_hex_colours_of_digits_alone_stay_hex(write, text):
    assert load_centres(write(text)).hex == ["#000000", "#333333"]


@pytest.mark.parametrize(
    "text, words",
    [
        ("120\n200", "line 1: '120' may be hex colours or decimal"),
        ("333,666,999", "hex colours or decimal"),
        ("1,234;2,500\n3,100;4", "1234 or 1.234"),
        ("class 1,120,85,56\nclass 2,200,210,220", "row's number"),
        ("0,1,2\n120,85,56", "header"),
        ("B,G,R,name\n56,85,120,sand", "line 1.*in that order"),
        ("120,85,56\n200,21", "line 2"),
        ("120,85,56\n200,2l0,220", "line 2"),
        ("120,85,56\n1.0e999,0,0", "line 2.*out of range"),
        ("ff8800\n12", "line 2"),
    ],
)
def test_what_is_unclear_names_its_line(write, text, words):
    with pytest.raises(InputError, match=words):
        load_centres(write(text))
