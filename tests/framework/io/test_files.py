import numpy as np
import pytest

from equallywrong import InputError, diagnose
from equallywrong.io.tables import checks, opening, read_observations, read_scores

CLEAN = "A,B\n-1.5,-2.25\n-0.75,-1.25\n-3.25,-0.5\n"
VALUES = [[-1.5, -2.25], [-0.75, -1.25], [-3.25, -0.5]]
BODY = CLEAN.removeprefix("A,B\n")
INDEXED = "7,-1.5,-2.25\n8,-0.75,-1.25\n9,-3.25,-0.5\n"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "t.csv").write_bytes(text.encode())
        return tmp_path / "t.csv"

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " ").replace(".", ","),
        CLEAN.replace("-", "−"),
        CLEAN.replace("\n", ",,\r\n,,,\r\n"),
        "\ufeff" + CLEAN,
        "# " + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Scores\nRun,2024,x\n\n" + CLEAN,
        '"A","B"\n"-1,5","-2,25"\n"-0,75","-1,25"\n"-3,25","-0,5"\n',
        ",A,B\n" + INDEXED,
        "A,B\n" + INDEXED,
        "case,A,B\n" + INDEXED + "Total,-5.5,-4\n",
    ],
)
def test_tables_as_people_save_them(saved, text):
    scores = read_scores(saved(text))
    assert scores.names == ("A", "B")
    assert scores.values.tolist() == VALUES
    assert scores.counts.tolist() == [1, 1, 1]
    assert scores.labels == (["7", "8", "9"] if INDEXED in text else None)
    np.testing.assert_allclose(scores.resolution, 0.01)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (BODY, ("model1", "model2")),
        (INDEXED, ("model1", "model2")),
        ("0,1\n" + BODY, ("0", "1")),
        (",0,1\n" + INDEXED, ("0", "1")),
        ("id,0.1,0.5\n" + INDEXED, ("0.1", "0.5")),
    ],
)
def test_headers_that_are_missing_or_numbers(saved, text, names):
    scores = read_scores(saved(text))
    assert (scores.names, scores.values.tolist()) == (names, VALUES)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        (CLEAN + "nan,-1\n", "line 5, column 'A': 'nan'"),
        ("NA,NA\n" + BODY, "line 1, column 1: 'NA'"),
        ("oops,-1\n" + BODY, "line 1, column 1: 'oops'"),
        ("A,B\n,-1\n" + BODY, "line 2, column 'A': the cell is empty"),
        ("A,B\n-1\n" + BODY, "line 2 has 1 cells"),
        ("A,B\noops\n" + BODY, "line 1 or line 2"),
        (CLEAN + "-1,-2,-3\n", "line 5 has 3 cells"),
        (CLEAN + "-1,inf\n", "line 5.*infinite"),
        (CLEAN + "-inf,-inf\n", "Every model"),
        (CLEAN + "-5.5,-4\n", "line 5 is the sum"),
        ("A\n-1.5\n-2.5\n", "two models"),
        ("A,B\n-1.5,-2.5\n", "fewer than two"),
        ("A,A\n" + BODY, "named 'A'"),
        ("A,B\nnats,nats\n" + BODY, "line 1 or line 2"),
        ("0.1,0.5\n" + BODY, "names or values"),
        ("A,-1,-2,-3\nB,-2,-1,-4\n", "transposed"),
        ("A,B,n\n-1.5,-2,3\n-1,-2.5,3\n-4,-1,1\n", "'n' holds counts"),
        ("A;B\n-1,5;-2,5\n-1.234;-2,5\n", "line 3.*decimal comma"),
        ("A\tB\n-1,500\t-2,250\n-900\t-1,250\n", "decimals or thousands"),
    ],
)
def test_refusals_name_the_file_and_the_cause(saved, text, cause):
    with pytest.raises(InputError, match=rf"t\.csv: .*{cause}"):
        read_scores(saved(text))


def test_one_model_may_be_impossible(saved):
    assert read_scores(saved(CLEAN + "-inf,-1\n")).values[-1].tolist() == [-np.inf, -1]


@pytest.mark.parametrize(
    ("column", "steps"),
    [
        (["-1.5", "-0.123456", "-12.345678"], [1e-6] * 3),
        (["-1.500000", "-2.000000", "-1.000000"], [1e-6] * 3),
        (["-1.5", "-0.123456", "-12.3456"], [1e-5, 1e-6, 1e-4]),
        (["-1.50e+00", "-1.23e-02", "-4.56e+01"], [1e-2, 1e-4, 1e-1]),
    ],
)
def test_resolution(saved, column, steps):
    scores = read_scores(saved("A,B\n" + "".join(f"{cell},-1\n" for cell in column)))
    np.testing.assert_allclose(scores.resolution[:, 0], steps)
    np.testing.assert_allclose(scores.resolution[:, 1], steps)


def test_numpy_files(tmp_path):
    values = np.array(VALUES)
    np.save(tmp_path / "a.npy", values)
    np.savez(tmp_path / "a.npz", Z=values[:, 0], A=values[:, 1])
    for name, names in [("a.npy", ("model1", "model2")), ("a.npz", ("Z", "A"))]:
        scores = read_scores(tmp_path / name)
        assert (scores.names, scores.values.tolist(), scores.resolution) == (names, VALUES, 0)
    for array, cause in [
        (values.T, "transposed"),
        (values.astype(object), "plain numbers"),
        (values[0], "shapes"),
        (values * [1, np.nan], "observation 1, 'model2' has nan"),
    ]:
        np.save(tmp_path / "a.npy", array)
        with pytest.raises(InputError, match=cause):
            read_scores(tmp_path / "a.npy")


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_LINES", "MAX_MODELS"])
def test_limits(saved, monkeypatch, limit):
    monkeypatch.setattr(checks if limit == "MAX_MODELS" else opening, limit, 1)
    with pytest.raises(InputError, match="past the limit"):
        read_scores(saved(CLEAN))


@pytest.mark.parametrize(
    ("text", "columns", "expected", "noticed"),
    [
        ("0\n1\n0\n1\n", None, [0, 1, 0, 1], False),
        ("x,y\n1,0.5\n2,1.5\n", None, [[1, 0.5], [2, 1.5]], False),
        ("x,y\n0,1\n0.5,1.5\n", None, [[0, 1], [0.5, 1.5]], False),
        ("y\n4\n\n6\n", None, [4, 6], True),
        ("y\n\n4\n6\n", None, [4, 6], True),
        ('y\n""\n4\n6\n', None, [4, 6], True),
        ("\n4\n6\n", None, [4, 6], True),
        ('y\n4\n6\n""\n', None, [4, 6], True),
        ("y\n4\n6\n\n", None, [4, 6], False),
        ("2023,2024\n4,5.5\n6,7.5\n", ["2023"], [4, 6], True),
        (",y\n0,4\n1,6\n", None, [4, 6], True),
        ('"y"\n"1" 4\n"2" 6\n', None, [4, 6], True),
        ("x,who,y,note\n1,a b,5,\n2,c,7,\n3,d,9,late\n", ["y", "x"], [[5, 1], [7, 2], [9, 3]], 0),
    ],
)
def test_observations(saved, text, columns, expected, noticed):
    values, notices, _ = read_observations(saved(text), columns)
    np.testing.assert_array_equal(values, np.array(expected), strict=True)
    assert bool(notices) == noticed


@pytest.mark.parametrize(
    ("text", "columns", "cause"),
    [
        ("y\n1,5\n2,25\n", None, "decimal marks or separators"),
        ("x,y\n,5\n1,2\n3,4\n", None, "line 2, column 'x': the cell is empty"),
        ("y,note\n1,ok\n2,ok\n", None, "column 'note'.*--columns"),
        ("y\n1\n-inf\n", None, "line 3"),
        ("height\n1\n2\n", ["heigth"], "Did you mean 'height'"),
    ],
)
def test_refused_observations(saved, text, columns, cause):
    with pytest.raises(InputError, match=cause):
        read_observations(saved(text), columns)


@pytest.mark.parametrize(
    ("last", "kept"),
    [
        ("Mean Street,-2.5,-0.75", True),
        ("Total Wine & More,-2.5,-0.75", True),
        ("Mean log-likelihood,-1.83,-1.33", False),
        ("Sum of rows,-5.5,-4", False),
        ("Total:,-9,-9", False),
        ("Total rows: 3", False),
    ],
)
def test_a_last_row_is_a_summary_only_if_it_sums_up(saved, last, kept):
    rows = "".join(f"No. {line}\n" for line in INDEXED.split())
    assert len(read_scores(saved(f"case,A,B\n{rows}{last}\n")).values) == 3 + kept


def test_named_columns_are_read_whatever_stands_beside_them(saved):
    text = "model,note,A,n,B\nx,a b,-1.5,3,-2.25\ny,,-0.75,4,-1.25\nz,c,-3.25,1,-0.5\n"
    scores = read_scores(saved(text), columns=["A", "B"])
    assert (scores.values.tolist(), scores.labels) == (VALUES, ["x", "y", "z"])


def test_small_types_count_as_the_values_they_become(tmp_path):
    table = np.full((13_000_000, 2), -1, np.int8)
    columns = {"a": table[:, 0], "b": table[:, 1]}
    np.save(tmp_path / "t.npy", table)
    np.savez_compressed(tmp_path / "t.npz", **columns)
    (tmp_path / "t.csv").write_text(("0," * 999 + "0\n") * 26_000)
    for data in (table, columns, *tmp_path.iterdir()):
        with pytest.raises(InputError, match="values is past the limit of 25,000,000"):
            diagnose(data)
