from pathlib import Path

import pandas as pd
import pytest

import citehop
from citehop.featurestore import Store
from citehop.featurestore.directory import Directory
from citehop.featurestore.libraries import Libraries
from citehop.featurestore.spellings import Spellings
from citehop.schemas.errors import CitehopError, InputError

PAPERS = [
    (1, "10.1000/A", "Salt, waves and the erosion of coasts", 2001, "Hale, Ed; Irwin, Fay", "4"),
    (2, "10.1000/B", "Müller's bounds on sparse graphs", 2002, "Lund, Jo", "1;4"),
    (3, "", "Editorial", 2003, "Moss, Kay", "1;2"),
    (4, "", "Editorial", 2000, "Nash, Lee", ""),
    (5, "10.1000/E", "Rivers as trees of flow", 2004, "Hale, Ed", "1;2;3"),
]
OTHER = "A paper from quite another field"
LIBRARIES = {
    "a.bib": r"""@article{5, title={Saltwaves}, doi={10.1000/a}}
@article{l, author={Jo Lund}, title={M{\"u}ller's Bounds on Sprase Graphs}, year=2002}
@article{m, author={Moss, K.}, title={Editorial}, year=2003}
@book{x, author={Zed, Y.}, title={A paper from quite another field}}""",
    "a.ris": "TY  - JOUR\nTI  - Salt, Waves, and the Erosion of Coasts\nER  - \nTY  - JOUR\nDO  - 10.1000/b\nER  - \n"
    f"TY  - JOUR\nAU  - Moss, Kay\nTI  - Editorial\nPY  - 2003\nER  - \nTY  - JOUR\nTI  - {OTHER}\nER  - \n",
    "zotero.csv": '\ufeff"Key","Item Type","Publication Year","Author","Title","DOI"\n'
    '"K1","journalArticle","2001","Hale, Ed","Salt","10.1000/A"\n'
    '"K2","journalArticle","2002","Lund, Jo","Muller’s bounds on sparse graphs",""\n'
    f'"K3","journalArticle","2003","Moss, Kay","Editorial",""\n"5","book","","","{OTHER}",""\n',
    "dois.txt": f"# mine\nhttps://doi.org/10.1000/a, doi: 10.1000/B\n\n3\n{OTHER}\n",
    "titles.csv": f'Title\nSalt, waves and the erosion of coasts\n"Müller\'s bounds on sparse graphs"\n3\n{OTHER}\n',
    "notes.csv": f"doi;note\n10.1000/a;good\n10.1000/b;\n3;\n{OTHER};to read\n",
    "references": "[1] E. Hale and F. Irwin. Salt, waves and the erosion of coasts. J. Coasts, 2001.\n"
    "[2] Lund, J. (2002). Bounds. https://doi.org/10.1000/b\n"
    f"[3] Moss K., Editorial, (2003)\n[4] {OTHER}\n",
}


@pytest.fixture(scope="module")
def papers(tmp_path_factory):
    path = tmp_path_factory.mktemp("libraries") / "store"
    table = pd.DataFrame(PAPERS, columns=["id", "doi", "title", "year", "authors", "references"])
    citehop.ingest(table, store=path, text_model="none")
    return Store(path)


@pytest.fixture(scope="module")
def libraries(papers):
    return Libraries(Directory.of(papers, "paper"), Spellings(papers.files, papers.manifest.dataset, papers.ids))


@pytest.mark.parametrize("name", LIBRARIES)
def test_every_form_gives_the_same_papers(libraries, name, tmp_path):
    (tmp_path / name).write_text(LIBRARIES[name], "utf-8")
    library = libraries.read(tmp_path / name)
    assert (library.papers.tolist(), library.missing) == ([1, 2, 3], [OTHER])


def test_a_title_that_says_too_little_finds_nothing(libraries):
    table = pd.DataFrame({"title": ["Editorial", "Rivers as trees of flow"], "authors": "Zed, Y.", "year": 2003})
    library = libraries.read(table)
    assert (library.papers.tolist(), library.missing) == ([5], ["Editorial (2003)"])
    with pytest.raises(InputError, match="None of the entries"):
        libraries.read(pd.DataFrame({"title": ["Editorial"]}))


def test_the_command_names_what_it_lacks_and_spares_the_file(papers, libraries, cli, tmp_path):
    file = tmp_path / "a.bib"
    file.write_text(LIBRARIES["a.bib"])
    by_file = cli("recommend", "--like", file, "--format", "csv", "--store", papers.path)
    assert by_file.stdout == cli("recommend", "--like", 1, 2, 3, "--format", "csv", "--store", papers.path).stdout
    assert f"3 found, and 1 not in the data: '{OTHER}'" in by_file.stderr
    cli("recommend", "--like", file, "--out", file, "--store", papers.path, status=2)
    assert file.read_text() == LIBRARIES["a.bib"]
    assert "no such file" in cli("recommend", "--like", "gone.ris", "--store", papers.path, status=2).stderr
    # A loaded recommender gets its texts from other people.
    with pytest.raises(CitehopError, match=r"give a pathlib\.Path"):
        libraries.find(str(file))
    assert libraries.find([Path(file), "10.1000/e"]).tolist() == [1, 2, 3, 5]


def test_another_encoding_is_refused_with_advice_that_works(libraries, tmp_path):
    (tmp_path / "old.txt").write_text("Müller's bounds on sparse graphs", "cp1252")
    with pytest.raises(InputError, match=r"Save it as UTF-8\.$"):
        libraries.read(tmp_path / "old.txt")
