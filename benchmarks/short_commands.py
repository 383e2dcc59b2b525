"""Whole-process times of the commands that people wait for, on a store that `run` and `recommend` have filled."""

from statistics import median

from measure import arguments, citehop, show

if __name__ == "__main__":
    parser = arguments(__doc__, "a store")
    parser.add_argument("--author", type=int, default=17)
    parser.add_argument("--paper", type=int, default=4242, help="one that is in no stored pair with that author")
    parser.add_argument("--repeats", type=int, default=5)
    given = parser.parse_args()
    commands = {
        "sql": ["sql", f"SELECT paper, rc2_fwd FROM test.highorder WHERE author = {given.author}"],
        "status": ["status"],
        "recommend": ["recommend", given.author],
        "explain": ["explain", given.author, given.paper],
        "sql, any pair": ["sql", f"SELECT score('default', {given.author}, {given.paper})"],
    }
    rows = []
    for name, words in commands.items():
        _, *warm = (citehop(*words, "--store", given.data, "-q") for _ in range(given.repeats + 1))
        rows.append({"command": name, "median seconds": median(run.seconds for run in warm)})
    show(rows)
