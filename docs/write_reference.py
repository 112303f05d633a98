"""Write reference/commands.md from each command's --help, and reference/python.md from docstrings.

Run `python docs/write_reference.py` after changing either. A test checks that they are current.
"""

import inspect
import re
import textwrap
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import click

from tallygram.cli import GROUPS, app
from tallygram.cli.examples import EXAMPLES

FOLDER = Path(__file__).parent / "reference"
NOTICE = "<!-- docs/write_reference.py writes this page. Change the source, and run it again. -->"

COMMANDS_INTRODUCTION = """\
This page has the same text as `tallygram COMMAND --help`. The exit status is 0 after success,
1 after bad input or a failure, and 2 after a mistake in the options."""

PYTHON_INTRODUCTION = """\
This page has the same text as `help()` shows for each name. For an introduction, read
[the guide to the Python API](../python.md).

The examples run in a folder with the bundled sample, `train.txt` and `test.txt`, whose paths are in
`tallygram.lab.SAMPLE_FILES`. They use their own module's names, and start from this model:

```py
import tallygram

model = tallygram.train("train.txt")
```"""

# Each public module, and the classes that only its calls' results belong to.
MODULES = {
    "tallygram": [
        "tallygram.api.corpora.CachedModel",
        "tallygram.model.search.paths.BestPath",
        "tallygram.comparison.Comparison",
        "tallygram.explanation.result.Explanation",
        "tallygram.api.overlap.Overlap",
    ],
    "tallygram.lab": [],
    "tallygram.sklearn": [],
    "tallygram.ctc": [],
    "tallygram.kenlm": [],
} | ({"tallygram.sklearn": []} if find_spec("tallygram.sklearn") else {})

# What Markdown would take for a tag, an emphasis or a link, and what reads better as code.
CODE = re.compile(r'`[^`]*`|"[^"\s]*[<_*][^"\s]*"|</?\w+>|\[\w+\]|(?<![\w-])--?[a-z][a-z-]*')


def prose(text):
    """Plain text as one line of Markdown."""
    return CODE.sub(lambda found: f"`{found[0].strip('`')}`", " ".join(text.split()))


def paragraphs(text):
    return [prose(part) for part in text.split("\n\n") if part.strip()]


def fenced(language, text):
    return f"```{language}\n{text}\n```"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def argument_usage(argument):
    name = argument.metavar or argument.name.upper() + "..." * (argument.nargs == -1)
    return name if argument.required or argument.metavar else f"[{name}]"


def option_row(option):
    value = "" if option.is_flag else f" {option.metavar or option.name.upper()}"
    meaning = prose(option.help or "") + " Required." * option.required
    if isinstance(option.type, click.Choice):
        meaning += f" One of {', '.join(f'`{choice}`' for choice in option.type.choices)}."
    return [f"`{', '.join(option.opts)}{value}`", meaning.replace("|", r"\|")]


def commands_page():
    commands = {name: app.get_command(None, name) for name in app.list_commands(None)}
    helps = {name: paragraphs(inspect.cleandoc(each.help)) for name, each in commands.items()}
    yield from ("# Commands", NOTICE, COMMANDS_INTRODUCTION)
    yield table(["Command", "Job"], [[f"[`{n}`](#{n})", text[0]] for n, text in helps.items()])
    for heading, names in GROUPS.items():
        yield f"## {heading}"
        for name in names:
            parameters = commands[name].params
            arguments = [argument_usage(p) for p in parameters if isinstance(p, click.Argument)]
            options = [p for p in parameters if isinstance(p, click.Option) and not p.hidden]
            yield f"### {name}"
            yield fenced("sh", " ".join(["tallygram", name, "[OPTIONS]", *arguments]))
            yield from helps[name]
            yield "For example:"
            yield fenced("sh", "\n".join(f"tallygram {name} {each}" for each in EXAMPLES[name]))
            yield table(["Option", "Meaning"], map(option_row, options))


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("tallygram")


def members(cls):
    """The public methods and properties that Tallygram gives a class, the inherited ones last."""
    for owner in filter(is_ours, cls.__mro__):
        for name, member in vars(owner).items():
            member = getattr(member, "__func__", member)  # of a class method or a static one
            if name[0] != "_" and (inspect.isfunction(member) or isinstance(member, property)):
                yield name, member


def public_names(module_name):
    """Each function or class of a module, with its members. What has two names is listed once."""
    module = import_module(module_name)
    own = [n for n, thing in vars(module).items() if getattr(thing, "__module__", 0) == module_name]
    things = [getattr(module, name) for name in getattr(module, "__all__", own) if name[0] != "_"]
    for path in MODULES[module_name]:
        home, _, name = path.rpartition(".")
        things.append(getattr(import_module(home), name))

    def place(thing):
        """Functions, then classes, then errors. A subclass follows its base."""
        if not inspect.isclass(thing):
            return False, False, []
        lineage = [things.index(base) for base in reversed(thing.__mro__) if base in things]
        return True, issubclass(thing, Exception), lineage

    listed = set()
    for thing in sorted(dict.fromkeys(things), key=place):
        new = {}
        for name, member in members(thing) if inspect.isclass(thing) else ():
            if member not in listed:
                listed.add(member)
                new[name] = member
        yield thing, new


def sections(thing):
    """A NumPy-style docstring's sections by their headings. The opening text is under ""."""
    parts = re.split(r"(?m)^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(thing.__doc__ or ""))
    return dict(zip(["", *parts[1::2]], parts[::2], strict=True))


def entries(section):
    """The name, the type and the description of each entry, such as a parameter."""
    for head, description in re.findall(r"(?m)^(\S.*)\n?((?:    .*\n?)*)", section):
        name, _, kind = head.partition(" : ")
        yield name, kind, description


def arguments(call):
    return [p for p in inspect.signature(call).parameters.values() if p.name not in ("self", "cls")]


def signature(name, call):
    bare = inspect.Signature([p.replace(annotation=p.empty) for p in arguments(call)])
    return textwrap.fill(f"{name}{bare}", 80, subsequent_indent="    ", break_on_hyphens=False)


def described(name, thing):
    parts = sections(thing)
    if inspect.isfunction(thing) or "Parameters" in parts:
        yield fenced("py", signature(name, thing))
    yield from paragraphs(parts.pop(""))
    for heading, text in parts.items():
        if heading == "Returns":
            for kind, _, description in entries(text):
                yield f"**Returns** {prose(kind)}. {prose(description)}".strip()
        elif heading in ("Parameters", "Attributes"):
            yield f"**{heading}**"
            yield "\n".join(
                f"- `{name}`{f' (*{prose(kind)}*)' if kind else ''}: {prose(description)}"
                for name, kind, description in entries(text)
            )
        else:
            yield f"**{heading}**"
            for part in text.strip().split("\n\n"):
                yield fenced("pycon", part) if part.startswith(">>>") else prose(part)


def python_page():
    yield from ("# Python", NOTICE, PYTHON_INTRODUCTION)
    for module_name in MODULES:
        yield f"## {module_name}"
        yield from paragraphs(import_module(module_name).__doc__)
        prefix = "".join(f"{part}." for part in module_name.split(".")[1:])
        for thing, its_members in public_names(module_name):
            yield f"### {prefix}{thing.__name__}"
            yield from described(f"{module_name}.{thing.__name__}", thing)
            for name, member in its_members.items():
                yield f"#### {prefix}{thing.__name__}.{name}"
                yield from described(name, member)


def pages():
    made = {"commands.md": commands_page(), "python.md": python_page()}
    return {FOLDER / name: "\n\n".join(blocks) + "\n" for name, blocks in made.items()}


if __name__ == "__main__":
    for path, page in pages().items():
        path.write_text(page, "utf-8", newline="\n")
