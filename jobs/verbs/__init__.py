"""One module per verb, holding the function of the same name.

## How functions behave

`import citehop` gives each command as a function, and `citehop.jobs` holds the same ones. `citehop.Store` is also
`citehop.featurestore.Store`, and `citehop.__version__` is the release.

They print nothing until you call `show_progress`. Notes and warnings are records of the logger `citehop`, and details
have the level `DEBUG`.

- A flag is a keyword with underscores: `--learning-rate 0.1` is `learning_rate=0.1`. `None` stands for the default.
- `--paper-column doi` is `columns={"paper": "doi"}`, `--no-header` is `header=False`, and `--two-kinds` is
  `one_kind=False`.
- For `--config` and `--set`, call `define` first. For `--memory`, use `memory_budget`.
- Wherever a function reads a table, give a file's name or a pandas, Arrow or Polars table. Anything else with Arrow's
  stream interface, such as a DuckDB relation, is read into memory first.
- A pandas index is read as a column if citehop knows its name, such as `time` or `doi`. Any other is left out.
- numpy's numbers serve as Python's, and `compare(["a", "b"])` is `compare("a", "b")`.
- Bad input raises a `CitehopError`, whose message names keywords and functions in place of flags and commands. A
  mistyped keyword or a value of the wrong kind raises one that is a `TypeError` too.
"""
