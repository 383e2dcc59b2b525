import pytest

from citehop.featurestore.namesakes import Namesakes


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Müller, Jürgen", "Juergen Mueller"),
        ("van Wijk, J.J.", "Jarke van Wijk"),
        ("Berg, Anna van der", "Anna Vanderberg"),
        ("de la Cruz, José María", "CRUZ JM"),
        ("O'Brien, Siobhán", "Siobhan OBrien"),
        ("García-López, Ana", "Ana Garcia"),
        ("Chen, Xiaoming", "Xiao-Ming Chen"),
        ("Ma, K.-L.", "Kwan-Liu Ma"),
        ("King, Martin L., Jr.", "Dr. Martin King (MIT) <m@mit.edu>"),
        ("Wang, Wei", "Wei Wang 0001"),
    ],
)
def test_spellings_of_one_name_meet(one, other):
    assert Namesakes([one]).of(other) == Namesakes([other]).of(one) == [1]


@pytest.mark.parametrize(
    ("stored", "given"),
    [
        ("Hale, Edward", "Ed Hale"),
        ("Groller, E.", "M. Eduard Gröller"),
        ("Garcia, Ana", "Ana García López"),
        ("Wang, Wei", "Wang Wei"),
        ("Hale, Ed", "Ed Hale1,2"),
        ("Hale, Ed", "Ed Hale, MIT"),
    ],
)
def test_less_likely_spellings_meet_only_loosely(stored, given):
    namesakes = Namesakes([stored])
    assert (namesakes.of(given), namesakes.of(given, loosely=True)) == ([], [1])


@pytest.mark.parametrize(
    ("stored", "given"),
    [
        ("Wang, Wei", "Wen Wang"),
        ("Smith, John A.", "John B. Smith"),
        ("Xu, Li", "Li Xue"),
        ("van Dam, Anna", "Anna van Loon"),
        ("Author 7", "Author 8"),
        ("Hale, Ed", ""),
        ("", "Hale"),
    ],
)
def test_different_people_stay_apart(stored, given):
    assert Namesakes([stored]).of(given, loosely=True) == []
