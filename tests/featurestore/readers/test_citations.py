import csv
import io
import random

import pyarrow as pa
import pytest

from citehop.featurestore.readers.citations import parse_citations, split_citations
from citehop.schemas.errors import InputError

TITLE = "Drift, sorting and loss of shingle in winter"
STYLES = [
    "Müller, A.B., de Wit, C., {} (2011) Coast Letters, 12 (3), pp. 101-115",
    "Muller A.B., de Wit C., {}, Coast Letters, 12, 3, pp. 101-115, (2011)",
    "Muller A.B.; de Wit C., {}, Coast Letters, (2011)",
    "Müller, Anna B., {}, Coast Letters, 12, 3, pp. 101-115, (2011)",
    "Müller, A. B., & de Wit, C. (2011). {}. Coast Letters, 12(3), 101–115.",
    "[4] A. B. Müller and C. de Wit, “{},” Coast Lett., vol. 12, no. 3, pp. 101–115, 2011.",
    "Muller AB, de Wit C. {}. Coast Lett. 2011;12(3):101-15.",
    "Anna B. Müller and Cor de Wit. 2011. {}. In Proceedings of Coast 2011.",
    'Müller, Anna, et al. "{}." Coast Letters 12.3 (2011): 101-115.',
]
RECORD = ("P", TITLE, 2011, "10.1000/drift", "Müller, Anna; de Wit, Cor", "")


def table(rows):
    text = io.StringIO()
    csv.writer(text).writerows([("id", "title", "year", "doi", "authors", "references"), *rows])
    return text.getvalue()


def citing(texts):
    return [(f"C{i:02}", f"Citing {i}", 2020, "", "Reader, Ro", text) for i, text in enumerate(texts)]


@pytest.fixture
def cited(write, ingest):
    """The paper that each text is taken for, beside these records."""

    def found(texts, records=(RECORD,)):
        rows = ingest(write("p.csv", table([*records, *citing(texts)])), replace=True)
        papers = dict(rows("SELECT citing, cited FROM cites"))
        return [papers.get(f"C{i:02}") for i in range(len(texts))]

    return found


@pytest.mark.parametrize("style", STYLES)
def test_every_style_gives_surname_year_and_title(style):
    [parsed] = parse_citations(pa.array([style.format(TITLE)])).to_pylist()
    assert (parsed["surname"], parsed["year"], parsed["title"]) == ("muller", 2011, TITLE)


def test_a_cell_is_cut_between_references_only():
    texts = [style.format(title) for style in STYLES for title in (TITLE, "Shingle; a count of sorts")]
    texts += ["(2019)", "Old O., Mud, (1996), 10.1002/(SICI)1(1996)7:1<50::AID-X1>3.0.CO;2-#", "10.1000/bare"]
    texts += ["Ash, A., Mud (2019) Meeting on Coasts; Meeting on Dunes, pp. 1-9", "Ash A., Sand, Coasts, pp. 1-9"]
    texts += ["A report on the harbours, (2019)"]
    assert split_citations("; ".join(texts)) == split_citations("\n".join(texts)) == texts
    run_on = ["Ash, A., Mud (1984), CRC Press", "Birch, B., McKay, C., Sand (1996) Dunes, 2 (1), pp. 1-9"]
    assert split_citations("".join(run_on)) == run_on


def test_a_volume_without_pages_stays_with_its_reference():
    texts = ["Hale E. Waves on a beach. Coast Lett. 2011;12.", "Irwin F. Salt and sand. Dunes. 2012;3(1):5-9."]
    assert split_citations("; ".join(texts)) == split_citations("\n".join(texts)) == texts


def test_every_style_finds_the_record_and_without_it_the_others(cited):
    titles = (TITLE, TITLE.upper(), TITLE.replace("sorting", "sortnig"), TITLE.replace("Drift", "Drfit"))
    texts = [style.format(title) for style in STYLES for title in titles]
    texts.append(f"Muller A.B., {TITLE}, Proceedings of Coast, pp. 101-115")
    assert set(cited(texts)) == {"P"}
    assert len(set(cited(texts, records=()))) == 1


def test_a_title_is_found_without_initials_or_punctuation(cited):
    texts = [f"Mueller & de Wit (2011) {TITLE}. Coast", f"Muller A and de Wit C 2011 {TITLE} Coast Lett 12 101"]
    assert cited(texts) == ["P", "P"]


def test_a_doi_decides_and_names_a_work_outside(cited):
    texts = [
        "Other O., Words that differ from the title, (1999), https://doi.org/10.1000/DRIFT.",
        "Ash A., The mud of three rivers, Dunes, (1984), doi:10.1000/Mud",
        "Ash, A. (1984). The mud of three rivers. Dunes.",
    ]
    assert cited(texts) == ["P", "10.1000/mud", "10.1000/mud"]


def test_works_that_are_alike_stay_apart(cited):
    texts = [
        f"Muller A., More on {TITLE.lower()}, Coast Letters, (2011)",
        f"Muller A., {TITLE} and in summer, Coast Letters, (2011)",
        f"Muller A., {TITLE}, Coast Letters, (2015)",
        f"Stranger S., {TITLE}, Coast Letters, (2011)",
        "Ash A., The mud of three rivers part I, Dunes, (1984)",
        "Ash A., The mud of three rivers part II, Dunes, (1984)",
        "Ash A., Editorial, Dunes, 3, pp. 5-6, (1984)",
        "Ash A., Editorial, Dunes, 4, pp. 7-8, (1984)",
        "Ash A., Design, synthesis, and tests of red dyes, Dunes, (1984)",
        "Ash A., Design, synthesis, and tests of blue salts, Dunes, (1984)",
        "World Coast Office (2019) Report on the shingle",
        "World Coast Office (2019) Advice for harbours",
    ]
    assert cited(texts) == texts


def test_a_subtitle_or_a_translation_may_be_missing(cited):
    records = [
        ("S", "Counting the waves by hand: a field guide", 2001, "", "Hale E.", ""),
        ("T", "Salt in the old harbours; [Le sel dans les vieux ports]", 2002, "", "Lund J.", ""),
    ]
    texts = ["Hale E., Counting the waves by hand, (2001)", "Lund J., Salt in the old harbours, Mer, (2002)"]
    assert cited(texts, records) == ["S", "T"]


def test_fragments_are_no_papers(cited, caplog):
    fragments = ["(2019)", "Liu X.", "Liu X., Wu Y., (2016)", "pp. 1-9", "London"]
    with caplog.at_level("INFO", "citehop"):
        assert cited([*fragments, *(style.format(TITLE) for style in STYLES[:3])]) == [None] * 5 + ["P"] * 3
    assert "5 references with neither a title nor a DOI" in caplog.text


def test_one_file_or_five_in_any_order(write, ingest):
    titles = (TITLE, "The mud of three rivers", "The mud of three rievrs")
    rows = [RECORD, *citing([style.format(title) for style in STYLES for title in titles])]
    whole = ingest(write("all.csv", table(rows)))("SELECT citing, cited FROM cites")
    assert len({cited for _, cited in whole}) == 2
    random.Random(0).shuffle(rows)
    rows.sort(key=lambda row: row == RECORD)  # it comes in the last batch, but in none before
    for batch in range(5):
        found = ingest(write(f"{batch}.csv", table(rows[batch * 6 : batch * 6 + 6])), replace=batch == 0)
    assert found("SELECT citing, cited FROM cites") == whole


def test_ids_of_several_words_stay_ids(write, ingest):
    text = "id,authors,references\nAsh and Birch 1984,a1,\nB,a2,Ash and Birch 1984; Cole and Dale 1990\n"
    assert ingest(write("p.csv", text))("SELECT cited FROM cites") == [("Ash and Birch 1984",), ("Cole and Dale 1990",)]


def test_references_that_are_not_understood_stop_the_ingest(write, ingest):
    with pytest.raises(InputError, match=r"references are not understood\. 60 of 60"):
        ingest(write("p.csv", table(citing(["Liu X., Wu Y., (2016); (2019)"] * 30))))


def test_a_count_of_references_is_no_reference(write, ingest, caplog):
    ingest(write("p.csv", table(citing(["35"] * 30))))
    assert "authors but no references in p.csv" in caplog.text


def test_notes_and_links_are_no_papers(cited):
    notes = ["Accessed 12 March 2019", "Available online: https://a.example (accessed on 3 May 2020)", "undefined"]
    notes += ["[No title available]", "https://a.example/b", "Retrieved from the web", "12-19"]
    assert cited([*notes, *(style.format(TITLE) for style in STYLES[:4])]) == [None] * 7 + ["P"] * 4


def test_references_with_full_names_are_cut_apart():
    texts = ["undefined", "Ash, Anna, Mud in rivers, Dunes", "van der Birch, Bo, Sand in bays, Dunes, 2, (1996)"]
    assert split_citations("; ".join(texts)) == texts


@pytest.mark.parametrize(
    "texts",
    [
        ["Ash A., Shifting dunes, Coast Lett., 4, pp. 5-32, (2001)", "Ash A., Shifting Dunes, Coast Letters, (2001)"],
        [
            "Ash A., Mud is all there is to see, Coast, 3, pp. 1-9, (2001)",
            "Ash A., Mud is all there is to see, 3, p. 58, (2001)",
        ],
        ["Ash, A., (2001), pp. 5-9. , The mud of three rivers", "Ash A.B.C, The mud of three rivers, (2001)"],
        ["Ash A., A reply to Birch (1995), Dunes, (2001)", "Ash, A., A reply to Birch (2001) Dunes"],
        [
            "Ash A., The mud of four rivers, (2001)",
            "Ash, A., The mud of four rivers (2001)",
            "Ash A., Xhe mud of four riverx, (2001)",
        ],
    ],
)
def test_spellings_of_a_work_outside_are_joined(cited, texts):
    others = ["Ash A., Waves on the last shore, (2001)", "Ash A., Under the oldest pier in the unit, (2001)"]
    found = cited([*texts, *others], records=())
    assert len(set(found[:-2])) == 1
    assert len(set(found) - {None}) == 3
