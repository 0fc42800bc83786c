import csv
import io
import random
import unicodedata

import openpyxl
import pytest

import fishervec as fv
from tests import samples

NAMES = ["a.jpg", "b.jpg", "c.jpg"]
SHAPES = {
    "one label": ([["label"], ["NA"], ["007"], ["été"]], ["NA", "007", "été"]),
    "lists": ([["labels"], ["None,été"], [""], ["été"]], [["None", "été"], [], ["été"]]),
    "flags": ([["été", "NA"], ["1", "1"], ["0", "0"], ["1", "0"]], [["NA", "été"], [], ["été"]]),
}
ARRANGEMENTS = {
    "plain": lambda rows: rows,
    "title": lambda rows: [["Labels of 2024, checked"], [], *rows],
    "title with no gap": lambda rows: [["Holiday"], *rows],
    "form": lambda rows: [["Name", "Ann"], ["Date", "2024"], [], ["x", *rows[0][1:]], *rows[1:]],
    "no extensions": lambda rows: [[row[0].removesuffix(".jpg"), *row[1:]] for row in rows],
    "empty rows": lambda rows: [[], rows[0], [""] * len(rows[0]), *rows[1:], [], []],
    "images last": lambda rows: [row[::-1] for row in rows],
    "index": lambda rows: [[str(n - 1) if n else "", *row] for n, row in enumerate(rows)],
    "remarks": lambda rows: [[*row, "ok" if n else "Remarks"] for n, row in enumerate(rows)],
    "margins": lambda rows: [["", *row, ""] for row in rows],
    "padding": lambda rows: [[f" {cell}\xa0" for cell in row] for row in rows],
    "joined": lambda rows: [*rows[:2], rows[0], *rows[2:]],
    "repeated row": lambda rows: [*rows, rows[1]],
    "macOS": lambda rows: [[unicodedata.normalize("NFD", cell) for cell in row] for row in rows],
}
DIALECTS = {
    "csv": ("utf-8", {"lineterminator": "\n"}),
    "excel.csv": ("utf-8-sig", {"delimiter": ";"}),
    "quoted.csv": ("utf-8", {"quoting": csv.QUOTE_ALL, "lineterminator": "\r"}),
    "tsv": ("utf-8", {"delimiter": "\t"}),
    "txt": ("utf-16", {"delimiter": "\t"}),
    "xlsx": None,
}


@pytest.fixture(autouse=True)
def images(tmp_path):
    samples.touch(tmp_path, *NAMES)


def rows_of(shape):
    return [[name, *row] for name, row in zip(["image", *NAMES], SHAPES[shape][0], strict=True)]


def write(folder, rows, dialect):
    path = folder / f"labels.{dialect}"
    if dialect == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        encoding, options = DIALECTS[dialect]
        csv.writer(text := io.StringIO(), **options).writerows(rows)
        path.write_bytes(text.getvalue().encode(encoding))
    return path


def read(folder, text, **options):
    (folder / "labels.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return fv.read_dataset(folder / "labels.csv", **options)


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_way_of_saving_gives_the_clean_result(shape, arrangement, tmp_path):
    for dialect in DIALECTS:
        table = write(tmp_path, ARRANGEMENTS[arrangement](rows_of(shape)), dialect)
        assert fv.read_dataset(table) == ([tmp_path / n for n in NAMES], SHAPES[shape][1]), dialect


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("a.jpg,x\nb.jpg,y\nc.jpg,x\n", ["x", "y", "x"]),
        ("a.jpg 3\nb.jpg 0\nc.jpg 12\n", ["3", "0", "12"]),
        ("a,x\nb.jpg,y\nc.jpg,z\n", ["x", "y", "z"]),
        ("0,1\na.jpg,1\nb.jpg,0\nc.jpg,1\n", ["1", "0", "1"]),
        ('"image" "label"\n"1" "a.jpg" "x"\n"2" "b.jpg" "y"\n"3" "c.jpg" "x"\n', ["x", "y", "x"]),
        ("All *.jpg\nimage,label,notes\na.jpg,x\nb.jpg,y,dim\nc.jpg,x\n", ["x", "y", "x"]),
        ("image,thumb,label\na,t/1.png,x\nb,t/2.png,y\nc,t/3.png,x\n", ["x", "y", "x"]),
        ("id,url,kind\na,//x/1.jpg,x\nb,//x/2.jpg,y\nc,//x/3.jpg,x\n", ["x", "y", "x"]),
        ("image,target,is_valid\na.jpg,1,0\nb.jpg,0,0\nc.jpg,1,1\n", ["1", "0", "1"]),
        ("image,label\na.jpg,[x]\nb.jpg,:)\nc.jpg,x (y)\n", ["[x]", ":)", "x (y)"]),
        ("image,cap,label\na.jpg,1,1\nb.jpg,0,0\nc.jpg,1,0\n", [["cap", "label"], [], ["cap"]]),
        ("image,label,label2\na.jpg,p,q\nb.jpg,p,\nc.jpg,q,\n", [["p", "q"], ["p"], ["q"]]),
        ('image;tags\na;c("x", "y")\nb;character(0)\nc;[np.str_("x")]\n', [["x", "y"], [], ["x"]]),
        ("image;tags\na.jpg;(1, 2)\nb.jpg;set()\nc.jpg;[1 3]\n", [["1", "2"], [], ["1", "3"]]),
        ("sep=;\nFILE;Class\na.jpg;x\nb.jpg;y\nc.jpg;x\n", ["x", "y", "x"]),
        ('image,labels\na.jpg,"sea, sky"\nb.jpg,\nc.jpg,sky\n', [["sea", "sky"], [], ["sky"]]),
        ("image,labels\na.jpg,x;y\nb.jpg,y|x\nc.jpg,\n", [["x", "y"], ["x", "y"], []]),
        ("image,labels\na.jpg,\"['a,b', 'c']\"\nb.jpg,[]\nc.jpg,[7]\n", [["a,b", "c"], [], ["7"]]),
        ("image,tag1,tag2\na.jpg,p,q\nb.jpg,,\nc.jpg,q,\n", [["p", "q"], [], ["q"]]),
        ("image,sea,sky\na.jpg,1.0,yes\nb.jpg,N,no\nc.jpg,0,TRUE\n", [["sea", "sky"], [], ["sky"]]),
        ("image,sea,sky\na.jpg,x,x\nb.jpg,,\nc.jpg,,X\n", [["sea", "sky"], [], ["sky"]]),
        ("image,sea,sky\na.jpg,1,1\nb.jpg,-1,-1\nc.jpg,-1,1\n", [["sea", "sky"], [], ["sky"]]),
        ("image,sea,sky\na.jpg,1,0\nb.jpg,0,1\nc.jpg,0,1\n", ["sea", "sky", "sky"]),
    ],
)
def test_tables(text, labels, tmp_path):
    if "thumb" in text:
        samples.touch(tmp_path, "t/1.png", "t/2.png", "t/3.png")
    assert read(tmp_path, text) == ([tmp_path / name for name in NAMES], labels)


@pytest.mark.parametrize(
    "name",
    [
        "2024/été 1.jpg",
        "2024\\été 1.jpg",
        "./2024/été 1",
        "été 1.jpg",
        "ÉTÉ\xa01",
        "C:\\Users\\me\\photos\\2024\\été 1.JPG",
    ],
)
def test_names_are_found_however_they_are_written(name, tmp_path):
    samples.touch(tmp_path, "photos/2024/été 1.jpg", "photos/2024/été 2.jpg")
    found = read(tmp_path, f"image,label\n{name},x\n", images=tmp_path / "photos")
    assert found == ([tmp_path / "photos/2024/été 1.jpg"], ["x"])


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    samples.touch(tmp_path, "0012.png", "0013.png", "0014.png")
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in [("id", "label"), (12, 7), (13, 7.0), (14, True)]:
        sheet.append(row)
    sheet["B2"].number_format = "000"
    book.save(tmp_path / "labels.xlsx")
    images, labels = fv.read_dataset(tmp_path / "labels.xlsx")
    assert ([path.stem for path in images], labels) == (
        ["0012", "0013", "0014"],
        ["007", "7", "TRUE"],
    )


def test_the_label_column_is_asked_for_where_two_could_be(tmp_path):
    text = "image,animal,colour\na.jpg,cat,red\nb.jpg,dog,tan\n"
    with pytest.raises(fv.InputError, match=r"'animal', 'colour' hold the labels.*--label-column"):
        read(tmp_path, text)
    assert read(tmp_path, text, label_columns="Colour").labels == ["red", "tan"]
    assert read(tmp_path, text, label_columns=["colour", "animal"]).labels[0] == ["cat", "red"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("image,label\n", "no images"),
        ("image\na.jpg\nb.jpg\n", "no column of labels"),
        ("image,label\nd.jpg,x\n", r"line 2: there is no image .*d\.jpg.*--images"),
        ("image,label\nd.jpg,x\na.jpg,x\ne.jpg,y\n", r"d\.jpg\nline 4: .*e\.jpg"),
        ("z,x\nb,y\nc,x\n", "line 1: there is no image .*z"),
        ("who,sea,sun\r\r\nz,1,0\r\r\nb,0,0\r\r\nc,1,1\r\r\n", "line 3: there is no image .*z"),
        ('image\tlabel\na.jpg\t"big" cat\n', "line 2 .* check its quotes"),
        ('"image,label"\n"a.jpg,x"\n', "separate columns"),
        ("image,label,by\na.jpg,,me\nb.jpg,,you\n", "which of the columns"),
        ('image;label\na.jpg;{"choices": ["x", "y"]}\n', "line 2: .* is not a list"),
        ("image;label\na.jpg;[0, 1, 0]\n", "line 2: .* 0/1 column"),
        ("image;label\na.jpg;cup (red, big)\n", "line 2: .* is not a list"),
        ("id,mask,label\na,1/twin.jpg,x\nb,2/twin.jpg,y\n", "'id', 'mask' names the images"),
        ("image,label\na.jpg,x\n,y\n", "line 3 names no image"),
        ("image,label\ntwin.jpg,x\n", r"could be .*1/twin\.jpg or .*2/twin\.jpg"),
        ("image,label\na.jpg,x,y\n", "line 2 has 3 columns"),
        ('image,label\na.jpg,"x\nb.jpg,y\n', "line 2 .* check its quotes"),
        ("image,x,y\na.jpg,1,2\nb.jpg,0,1\n", "line 2: the column 'y' must hold 0 or 1"),
        ("image,x,y\na.jpg,1,\nb.jpg,0,1\n", "line 2: the column 'y' must hold 0 or 1"),
        ("image,x,x\na.jpg,1,0\n", "name of its own"),
        ("image,label\na.jpg,x\na,y\n", "line 3: a is listed again"),
        ("image,label\na.jpg,Sea\nb.jpg,sea\n", "'Sea' in line 2 and 'sea' in line 3"),
        (b"image,label\na.jpg,\xe9t\xe9\n", "line 2 .* encoding UTF-8"),
    ],
)
def test_bad_tables_say_why(text, message, tmp_path):
    samples.touch(tmp_path, "1/twin.jpg", "2/twin.jpg")
    with pytest.raises(fv.InputError, match=rf"labels\.csv: .*{message}"):
        read(tmp_path, text)


def test_the_image_column_is_asked_for_where_two_could_be(tmp_path):
    samples.touch(tmp_path, "1.jpg", "2.jpg", "3.jpg")
    rows, meant = "1,3,x\n2,1.0,y\n3,2,x\n", [tmp_path / f"{n}.jpg" for n in (3, 1, 2)]
    assert read(tmp_path, "id,Photo no,label\n" + rows).images == meant
    with pytest.raises(fv.InputError, match=r"'id', 'isbn' names the images.*--image-column"):
        read(tmp_path, "id,isbn,label\n" + rows)
    assert read(tmp_path, "id,isbn,label\n" + rows, image_column="isbn").images == meant


def test_a_name_in_one_folder_is_not_taken_from_the_next(tmp_path):
    samples.touch(tmp_path, "train/1.jpg", "test/1.jpg")
    for folder in ("test", "old name"):
        found = read(tmp_path, f"image,label\n{folder}/1.jpg,x\n", images=tmp_path / "test")
        assert found.images == [tmp_path / "test/1.jpg"]
    with pytest.raises(fv.InputError, match="there is no image"):
        read(tmp_path, "image,label\ntrain/1.jpg,x\n", images=tmp_path / "test")


def test_merged_cells_count_for_each_row_and_formulas_need_values(tmp_path):
    book = openpyxl.Workbook()
    for row in [("image", "label"), ("a", "x"), ("b",), ("c", "y")]:
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.create_sheet("Example").append(["a.jpg", "z"])
    book.save(table := tmp_path / "labels.xlsx")
    assert fv.read_dataset(table).labels == ["x", "x", "y"]
    book.active["B4"] = "=B2"
    book.save(table)
    with pytest.raises(fv.InputError, match=r"formula in B4 .* has no value"):
        fv.read_dataset(table)


def test_labels_that_may_be_slips_are_pointed_out(tmp_path, caplog):
    read(tmp_path, "image,label\na.jpg,x\nb.jpg,\nc.jpg,y\n")
    assert "count as tags, because these lines have none: 3" in caplog.text
    read(tmp_path, "image,label\na.jpg,x\nb.jpg,x y\nc.jpg,y\n")
    assert "'x y' is read as one label" in caplog.text
    found = read(tmp_path, "image,label\na.jpg,AA\nb.jpg,Aa\n", label_columns="label")
    assert found.labels == ["AA", "Aa"]


def test_a_huge_table_is_refused_unread(tmp_path):
    with (tmp_path / "labels.csv").open("wb") as file:
        file.truncate(10**9)
    with pytest.raises(fv.InputError, match="limit of 250 MB"):
        fv.read_dataset(tmp_path / "labels.csv")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_mangled_table_is_read_or_refused_by_name(dialect, tmp_path):
    rng = random.Random(dialect)
    scraps = [
        *"\"',;\t|\n\r\0[]\\/. 01x",
        "",
        "-1",
        "..",
        "\ufeff",
        "a.jpg",
        "x" * 300,
        "['",
        "1e999",
    ]
    for _ in range(samples.FUZZ_ROUNDS * 3):
        rows = rng.choice(list(ARRANGEMENTS.values()))(rows_of(rng.choice(list(SHAPES))))
        data = bytearray((table := write(tmp_path, rows, dialect)).read_bytes())
        for _ in range(rng.randint(1, 4)):
            start = rng.randrange(len(data) + 1)
            scrap = rng.choice(scraps).encode() if rng.random() < 0.9 else rng.randbytes(2)
            data[start : start + rng.choice([0, 1, len(scrap), 9])] = scrap
        table.write_bytes(data)
        try:
            images, labels = fv.read_dataset(table)
        except fv.InputError as error:
            assert str(error).startswith(f"{table}: ")
        else:
            assert 0 < len(set(images)) == len(labels)
            assert all(image.is_file() for image in images)


@samples.needs_data
def test_both_published_miml_tables_agree():
    folder = samples.DATA / "miml"
    flags, lists = (
        fv.read_dataset(folder / f"miml_labels_{n}.csv", folder / "images") for n in (1, 2)
    )
    assert flags == lists
    assert len(flags.images) == 2000
