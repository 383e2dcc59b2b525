"""Writes docs/reference from the source, with `make docs`. To change a page, change the text beside the code.

| text | stands in |
|---|---|
| an option | its `help` |
| a parameter of a function | `Args:` in the docstring; else the help of the command's option of that name |
| a setting, or a field of a result | the docstring under the field, the comment behind it, or `Field(description=)` |
| a kind of view | its module's docstring. Columns that fit a pattern there, such as `*_pop`, get no row of their own |
| a feature set | the comment above it in its recipe |
| a rule | a module's docstring, from its first `## Heading` on. `topics.py` says on which page it goes |

In a module's docstring, `{NAME}` stands for the value of that constant, `{NAME:%}` for it as a percentage, and
`{NAME.key}` for one entry of a dict. `[Heading]` links to that rule.
"""
