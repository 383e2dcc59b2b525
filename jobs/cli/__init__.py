"""The command line: a module per verb, each with a click `command` that calls the function in `citehop.jobs`.

These modules import nothing heavy, so that `--help` is quick.

## How commands behave

Results go to stdout. Progress, notes and warnings go to stderr: a bar for the stage that is running, and a line for
each stage that has ended. If stderr is a file, a long job writes a line every 30 seconds in place of the bar.

| exit status | meaning |
|---|---|
| 0 | Success, also with warnings |
| 1 | `verify` found a problem |
| 2 | Bad input, a full disk or too little memory. The message says what to do |
| 130 | Ctrl-C |

A refused command changes nothing. It keeps neither its data nor its `--config` and `--set`.
A step whose inputs and settings are unchanged does nothing.
"""

import gc as collector  # the module of the verb `gc` takes that name here
import io
import sys
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import click

from citehop.jobs.cli._interrupt import exit_on_interrupt
from citehop.jobs.cli._pandas import import_pandas_only_for_use
from citehop.schemas.errors import CitehopError
from citehop.schemas.terminal import printable
from citehop.schemas.wording import on_command_line

_BAD_INPUT = 2
_OBJECTS_PER_COLLECTION = 100_000


class _Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in iter_modules(__path__) if not module.name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in self.list_commands(ctx) else None

    def invoke(self, ctx: click.Context) -> Any:
        ctx.with_resource(on_command_line(ctx.args))
        try:
            return super().invoke(ctx)
        except CitehopError as error:
            click.echo(error, err=True)
            ctx.exit(_BAD_INPUT)
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            # A shell's * can bring any file's name into the message.
            raise click.UsageError(printable(error.format_message(), keep="\n"), error.ctx) from None
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            click.echo(printable(f"{error.filename}: {error.strerror}." if error.filename else error), err=True)
            ctx.exit(_BAD_INPUT)
        except MemoryError:
            click.echo("Out of memory. Try fewer --threads, or a smaller feature set.", err=True)
            ctx.exit(_BAD_INPUT)


@click.group(cls=_Verbs, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="citehop")
def main() -> None:
    """Predict which papers an author will want."""


def _write_any_text() -> None:
    """Files and pipes get UTF-8, which Windows would not give them. A terminal keeps its own encoding."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def launch() -> None:
    """The `citehop` command."""
    exit_on_interrupt()
    _write_any_text()
    import_pandas_only_for_use()
    # Collecting the libraries' many objects, while they load and again at exit, would be a seventh of a short command.
    collector.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        main()
    finally:
        collector.freeze()
