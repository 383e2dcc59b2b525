"""The page of the commands, from click's own description of them."""

import inspect
import re
from collections.abc import Iterator, Sequence

import click

import citehop
from citehop.jobs.cli import _lists, _options, main
from citehop.jobs.cli.ingest import inputs
from docs.generator import topics
from docs.generator.markdown import link, names, sentence, table
from docs.generator.source import docstring

# A command that has all the options of a group links to it. Of groups that overlap, the first counts.
_GROUPS = {
    "Input options": inputs,
    "Stacker options": _options.training,
    "Recommender options": _lists.training,
    "Decision options": _options.decision,
    "Declaration options": _options.config,
    "Layout options": _options.layout,
    "Executor options": _options.executor,
    "Resource options": _options.threads,
    "Store options": _options.store,
}


def commands() -> dict[str, tuple[str, click.Command]]:
    """By the name of its function in Python: the words of each command, and the command."""
    found, context = {}, click.Context(main)
    for name in main.list_commands(context):
        command = main.get_command(context, name)
        if isinstance(command, click.Group):
            found |= {f"{action}_{name}": (f"{name} {action}", own) for action, own in command.commands.items()}
        else:
            found[name] = (name, command)
    return found


def help_and_default(option: click.Option) -> tuple[str, str]:
    """An option that leaves its default to the job states it in its help."""
    text, stated = re.fullmatch(r"(?s)(.*?)\s*(?:\[default: (.*)\])?", option.help or "").groups()
    default = option.to_info_dict()["default"]
    if option.required:
        return text, "required"
    if stated:
        return text, stated if " " in stated or stated == "detected" else f"`{stated}`"
    if default in (None, False, ()):
        return text, ""
    if default is True:
        return text, f"`{option.opts[0]}`"
    return text, names(default if isinstance(default, tuple) else [default])


def blocks() -> Iterator[str]:
    yield from topics.rules("command-line.md")
    groups = {title: click.command()(group(lambda: None)).params for title, group in _GROUPS.items()}
    yield "## Commands"
    summaries = [(link(words), command.help.splitlines()[0]) for words, command in commands().values()]
    yield table(("command", "what it does"), summaries)
    for verb, (words, command) in commands().items():
        yield from _command(verb, words, command, groups)
    yield "## Shared options"
    for title, options in groups.items():
        yield f"### {title}"
        yield table(("option", "default", "meaning"), map(_option_row, options))


def _command(verb: str, words: str, command: click.Command, groups: dict[str, Sequence[click.Option]]) -> Iterator[str]:
    context = click.Context(command)
    arguments = [piece for own in command.params for piece in own.get_usage_pieces(context) if piece.strip("[.]")]
    yield f"### {words}"
    yield f"    citehop {' '.join([words, *arguments])} [OPTIONS]"
    yield inspect.cleandoc(command.help)
    rows = [_option_row(own) for own in command.params if isinstance(own, click.Option)]
    shared = []
    for title, options in groups.items():
        of_group = list(map(_option_row, options))
        if set(of_group) <= set(rows):
            rows = [row for row in rows if row not in of_group]
            shared.append(link(title))
    yield table(("option", "default", "meaning"), rows)
    yield f"It also takes: {' · '.join(shared)}" if shared else ""
    has_more = "\n\n" in docstring(getattr(citehop, verb)).prose
    in_python = link(verb, "python.md", f"`citehop.{verb}`")
    yield f"{in_python} is the same in Python{', and says more of what it does' if has_more else ''}."
    yield topics.rules_of(verb)


def _option_row(option: click.Option) -> tuple[str, str, str]:
    text, default = help_and_default(option)
    flags = [*option.opts, *option.secondary_opts]
    if isinstance(option.type, click.Choice):
        text += f" One of {names(option.type.choices)}." if text else ""
        flags[0] += " CHOICE"
    elif not option.is_flag:
        flags[0] += f" {option.metavar or option.type.name.split()[0].upper()}"
    if option.multiple and text:
        text += " May be repeated."
    return names(flags), default, sentence(text)
