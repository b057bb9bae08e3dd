"""Files as people save them give the clean file's result, or a message that names the cause."""

import json
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest

from sweeplab import UsageError
from sweeplab.search.plan import Plan
from tests import samples


def prepared(path, *overrides):
    return Plan(None, [f"data.path={path}", "embeddings=none", *overrides], [], False).data


def assert_same(found, clean):
    assert found.spec == clean.spec
    for name in ("x", "y", "train", "val", "test"):
        np.testing.assert_array_equal(found.array(name), clean.array(name))


def chinese():
    rows = samples.reviews(80, labels=("差评", "好评"))
    dishes = ["味道很好，送餐很快", "太慢了，饭都凉了", "分量很足，下次还点", "包装不错"]
    return rows.assign(text=[f'{dishes[n % 4]}，第{n}次 "点" 了, 还行' for n in range(80)])


def write(text, encoding="utf-8"):
    Path("other.csv").write_bytes(text.encode(encoding))


UNTIDY = {
    "semicolons": lambda rows: write(rows.to_csv(index=False, sep=";")),
    "tabs": lambda rows: write(rows.to_csv(index=False, sep="\t")),
    "utf-16": lambda rows: write(rows.to_csv(index=False, sep="\t"), "utf-16"),
    "byte-order mark": lambda rows: write(rows.to_csv(index=False), "utf-8-sig"),
    "gb18030": lambda rows: write(rows.to_csv(index=False), "gb18030"),
    "crlf": lambda rows: write(rows.to_csv(index=False, lineterminator="\r\n")),
    "cr": lambda rows: write(rows.to_csv(index=False, lineterminator="\r")),
    "title": lambda rows: write("Export of March\n\n" + rows.to_csv(index=False)),
    "padded title": lambda rows: write(
        "Export" + "," * (rows.shape[1] - 1) + "\n" + rows.to_csv(index=False)
    ),
    "blank rows": lambda rows: write(
        rows.to_csv(index=False).replace("\n", "\n\n", 5) + "," * (rows.shape[1] - 1)
    ),
    "a line of spaces": lambda rows: write(rows.to_csv(index=False).replace("\n", "\n  \n", 3)),
    "upper-case header": lambda rows: write(rows.rename(columns=str.upper).to_csv(index=False)),
    "row numbers": lambda rows: write(rows.to_csv()),
    "decimal commas": lambda rows: write(rows.to_csv(index=False, sep=";", decimal=",")),
    "header repeated": lambda rows: write(
        rows[:9].to_csv(index=False) + rows[9:].to_csv(index=False)
    ),
}


@pytest.mark.parametrize("variant", UNTIDY)
@pytest.mark.parametrize("make", [chinese, samples.houses])
def test_untidy_files_give_the_clean_result(make, variant):
    make().to_csv("clean.csv", index=False)
    UNTIDY[variant](make())
    assert_same(prepared("other.csv"), prepared("clean.csv"))


FORMATS = {
    "rows.jsonl": lambda rows, path: rows.to_json(path, orient="records", lines=True),
    "lines.json": lambda rows, path: rows.to_json(path, orient="records", lines=True),
    "rows.json": lambda rows, path: rows.to_json(path, orient="records"),
    "columns.json": lambda rows, path: rows.to_json(path),
    "wrapped.json": lambda rows, path: Path(path).write_text(
        json.dumps({"data": rows.to_dict("records")})
    ),
    "rows.parquet": lambda rows, path: rows.to_parquet(path),
    "rows.xlsx": lambda rows, path: rows.to_excel(path, index=False, startrow=2),
    "saved": lambda rows, path: datasets.Dataset.from_pandas(rows).save_to_disk(path),
    "no-header.txt": lambda rows, path: rows.to_csv(path, sep="\t", header=False, index=False),
    "评论 (1) [新].csv": lambda rows, path: rows.to_csv(path, index=False),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_clean_result(name):
    chinese().to_csv("clean.csv", index=False)
    FORMATS[name](chinese(), name)
    assert_same(prepared(name), prepared("clean.csv"))


@pytest.mark.parametrize("card", [True, False])
def test_a_folder_in_the_hubs_layout_with_hidden_test_labels(card):
    features = datasets.Features(
        text=datasets.Value("string"), label=datasets.ClassLabel(names=["neg", "pos"])
    )
    Path("set/data").mkdir(parents=True)
    if card:
        Path("set/README.md").write_text("# A data set")
    for seed, split in enumerate(["train", "validation", "test"]):
        rows = samples.reviews(100, seed, labels=(-1, -1) if split == "test" else (0, 1))
        datasets.Dataset.from_dict(rows.to_dict("list"), features).to_parquet(
            f"set/data/{split}-00000-of-00001.parquet"
        )
    data = prepared("set")
    assert data.spec.classes == ("neg", "pos")
    assert data.meta["rows"] == {"train": 90, "val": 100, "test": 10}
    assert "have no labels" in " ".join(data.meta["notes"])


def test_positions_are_not_mistaken_for_the_labels_of_a_first_row():
    samples.reviews(40, labels=(0, 1)).to_csv("rows.csv", index=False, header=False)
    data = prepared("rows.csv", "data.input=0", "data.target=1")
    assert (data.spec.classes, sum(data.meta["rows"].values())) == (("0", "1"), 40)


def test_texts_and_labels_stay_as_typed():
    texts = ["NA", "null", "007", "None", 'a "stray quote', "1e3"] + [
        f"plain text number {n}" for n in range(34)
    ]
    labels = ["NA", "007", "7", "null"] * 10
    Path("rows.tsv").write_text(
        "text\tlabel\n" + "".join(f"{t}\t{y}\n" for t, y in zip(texts, labels, strict=True))
    )
    data = prepared("rows.tsv")
    assert data.texts(np.arange(40)) == texts
    assert [data.spec.classes[y] for y in data.array("y")] == labels


@pytest.mark.parametrize(
    ("labels", "overrides", "classes"),
    [
        (["Spam", "Spam", " spam ", "HAM", "ham", "ham"], [], ("ham", "Spam")),
        (["café", "café", "cafe\u0301", "a b", "a b", "ａ\u00a0b"], [], ("a b", "café")),
        (["1", "1.0", "0", "10"], [], ("0", "1", "10")),
        (["1", "0"], ["data.labels=[差,好]"], ("差", "好")),
        (["1", "2"], ["data.labels={2:sport}"], ("1", "sport")),
    ],
)
def test_classes(labels, overrides, classes):
    samples.reviews(60).assign(label=labels * (60 // len(labels))).to_csv("rows.csv", index=False)
    assert prepared("rows.csv", *overrides).spec.classes == classes


def test_text_columns_are_joined_on_request():
    rows = pd.DataFrame(
        {
            "类别": ["a", "b"] * 20,
            "标题 (新)": samples.reviews(40).text,
            "body": samples.reviews(40, 1).text,
        }
    )
    rows.to_csv("rows.csv", index=False)
    with pytest.raises(UsageError, match=r"data.input=\[1,body\]"):
        prepared("rows.csv")
    data = prepared("rows.csv", "data.input=[标题 (新),body]")
    assert data.texts(np.arange(1)) == [f"{rows.iloc[0, 1]} {rows.body[0]}"]


def test_a_table_is_encoded_from_its_training_rows_without_ids():
    rows = samples.houses().assign(name=[f"Person {n}" for n in range(200)])
    rows.to_csv("rows.csv", index=False)
    data = prepared("rows.csv")
    assert (data.spec.kind, data.spec.task) == ("table", "regression")
    assert data.spec.shape == (5,)  # area; rooms and its gap flag; two towns
    assert "left out as IDs or names: id, name" in " ".join(data.meta["notes"])
    area = data.array("x")[data.array("train"), 0]
    assert (area.mean(), area.std()) == pytest.approx((0, 1), abs=1e-5)


@pytest.mark.parametrize(
    "spelling", ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y"]
)
def test_dates_in_any_spelling(spelling):
    dates = pd.date_range("2020-01-01", periods=200, freq="3D")
    samples.houses().assign(sold=dates).to_csv("clean.csv", index=False)
    samples.houses().assign(sold=dates.strftime(spelling)).to_csv("other.csv", index=False)
    assert_same(prepared("other.csv"), prepared("clean.csv"))


def test_a_workbook_with_notes_and_units():
    samples.houses().to_csv("clean.csv", index=False)
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"Read me": ["Prices", "of 2024"]}).to_excel(book, sheet_name="Notes")
        rows = samples.houses()
        rows.assign(area=rows.area.map("{} sqm".format)).to_excel(book, index=False)
    assert_same(prepared("book.xlsx"), prepared("clean.csv"))


def test_a_folder_of_photos_of_mixed_sizes_with_strays():
    samples.photos("photos")
    Path("photos/notes.docx").write_text("stray")
    Path("photos/dark/broken.jpg").write_text("not an image")
    data = prepared("photos")
    assert (data.spec.classes, data.spec.shape) == (("dark", "test"), (3, 13, 14))
    assert sum(data.meta["rows"].values()) == 40
    assert all(name in " ".join(data.meta["notes"]) for name in ("notes.docx", "broken.jpg"))


def test_a_folder_of_texts():
    for n, (text, label) in enumerate(samples.reviews(40).to_numpy()):
        Path("texts", label).mkdir(parents=True, exist_ok=True)
        Path("texts", label, f"{n}.txt").write_text(
            f"{text}, for £5", "cp1252" if n == 3 else "utf-8"
        )
    data = prepared("texts")
    assert (data.spec.kind, data.spec.classes, sum(data.meta["rows"].values())) == (
        "text",
        ("bad", "good"),
        40,
    )


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((6, 40), (6, 40)),
        ((40, 6), (6, 40)),
        ((9, 9), (1, 9, 9)),
        ((8, 8, 3), (3, 8, 8)),
        ((6, 6, 6), (1, 6, 6, 6)),
        ((30,), (1, 30)),
    ],
)
def test_the_channel_axis_of_arrays(shape, expected):
    assert prepared(samples.volumes("rows.npz", shape)).spec.shape == expected


@pytest.mark.parametrize(
    ("rows", "overrides", "message"),
    [
        (samples.reviews().assign(label="good"), [], "only the class good"),
        (samples.reviews(), ["data.target=lable"], "Did you mean data.target=label"),
        (samples.reviews(), ["data.path="], "at least 1 character"),
        (samples.reviews().assign(label=""), [], "label is empty in every row"),
        (samples.reviews().head(0), [], "no rows"),
        (samples.houses().rename(columns={"target": "price"}), [], "data.target=price"),
        (
            samples.houses().assign(area=[f"1,{n:03}" for n in range(200)], target=[0, 1] * 100),
            [],
            "data.decimal",
        ),
        (samples.houses().assign(sold=["01/02/2024", "03/04/2024"] * 100), [], "data.day_first"),
        (samples.houses().assign(area=["big", *range(199)]), [], "'big' in row 2"),
        (
            samples.reviews(40).assign(text=["a b " * 600_000, *samples.reviews(39).text]),
            [],
            "limit is 2,000,000",
        ),
        (
            samples.reviews(10_002).assign(label=[f"c{n // 2}" for n in range(10_002)]),
            [],
            "limit is 5,000",
        ),
        (samples.reviews(), ["data.encoding=klingon"], "not a known encoding"),
        (chinese(), ["data.encoding=ascii"], "cannot be read as ascii"),
        (samples.reviews(), ["model=cnn"], "cnn cannot read text data. Use model=dnn|textcnn"),
    ],
)
def test_what_cannot_be_used_is_named(rows, overrides, message):
    rows.to_csv("rows.csv", index=False)
    with pytest.raises(UsageError) as error:
        prepared("rows.csv", *overrides)
    assert message in str(error.value)


def test_an_unquoted_comma_is_named_and_no_row_is_lost():
    lines = [f"a good film {n}{', really' * (n % 7 == 3)},{n % 2}\n" for n in range(60)]
    Path("rows.csv").write_text("text,label\n" + "".join(lines))
    with pytest.raises(UsageError, match="unquoted comma"):
        prepared("rows.csv")
    with pytest.raises(UsageError, match="Line: 5"):
        prepared("rows.csv", "data.separator=comma")


@pytest.mark.parametrize("variant", ["semicolons", "decimal commas"])
def test_a_given_separator_gives_the_clean_result(variant):
    for make in (chinese, samples.houses):
        make().to_csv("clean.csv", index=False)
        UNTIDY[variant](make())
        assert_same(prepared("other.csv", "data.separator=;"), prepared("clean.csv"))


def test_an_empty_file_and_an_unseen_label():
    Path("empty.csv").touch()
    with pytest.raises(UsageError, match="is empty"):
        prepared("empty.csv")
    samples.reviews().to_csv("train.csv", index=False)
    samples.reviews(20, labels=("bad", "so-so")).to_csv("test.csv", index=False)
    with pytest.raises(UsageError, match="never saw: so-so"):
        prepared("train.csv", "data.test_path=test.csv")


def test_the_cache_goes_by_content():
    import os

    samples.reviews().to_csv("rows.csv", index=False)
    first, stamp = prepared("rows.csv"), Path("rows.csv").stat()
    samples.reviews(labels=("sad", "glad")).to_csv("rows.csv", index=False)
    os.utime("rows.csv", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert (first.spec.classes, prepared("rows.csv").spec.classes) == (
        ("bad", "good"),
        ("glad", "sad"),
    )
