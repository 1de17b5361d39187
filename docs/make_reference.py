"""Writes reference.md from the docstrings of the public names.

python docs/make_reference.py
"""

import inspect
import re
from functools import cached_property
from operator import attrgetter
from pathlib import Path

import hedgerow as hr

PAGE = Path(__file__).with_name("reference.md")
SECTIONS = {
    "Learners": "Learner Hedge FixedShare FTPL FollowTheLeader Exp3 Exp3S MLpol BOA RegretMatching Result",
    "Batches": "Batch BatchResult BatchCombination",
    "Forecasts": "Combiner Combination QuantileCombiner QuantileCombination Panel PanelResult PanelUpdate",
    "Simulations and games": "simulate Study environments play Match",
    "Hindsight and theory": "best_sequence be_the_leader best_convex theory",
    "Kernels": "kernels",
    "Saved state": "load from_state_dict",
}


def prose(docstring):
    """Markdown, with lists of arguments as bullets and without the examples."""
    text = re.sub(r"\n\n>>> .*(\n.+)*", "", docstring)
    text = re.sub(r"(?m)^(Args|Attributes):\n", "", text)
    text = re.sub(
        r"(?m)^    (\w+(?:, \w+)*): ", lambda names: f"- `{names[1].replace(', ', '`, `')}`: ", text
    )
    text = re.sub(r"(?m)^ {8}", "  ", text)
    # Outside code, an asterisk is a product.
    return re.sub(r"`[^`]*`|\*", lambda found: "\\*" if found[0] == "*" else found[0], text).strip()


def call(name, function):
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def members(kind, owners):
    """Its methods and properties. `owners` says where each docstring has been shown already."""
    shared = {}
    for name in dir(kind):
        member = inspect.getattr_static(kind, name)
        if name[0] == "_" or not (
            inspect.isfunction(member) or isinstance(member, property | cached_property)
        ):
            continue
        docstring = inspect.getdoc(member) or inspect.getdoc(getattr(kind, name))
        assert docstring, f"{kind.__name__}.{name} has no docstring"
        if (owner := owners.setdefault((name, docstring), kind)) is kind:
            yield f"**`{call(name, member) if inspect.isfunction(member) else name}`**: {prose(docstring)}"
        elif not issubclass(kind, owner):
            shared.setdefault(owner.__name__, []).append(f"`{name}`")
    for owner, names in shared.items():
        yield f"As on `{owner}`: {', '.join(names)}."


def entry(name, owners):
    thing = attrgetter(name)(hr)
    if inspect.ismodule(thing):
        yield f"### {name}\n\n{prose(inspect.getdoc(thing))}"
        for inner in sorted(thing.__all__, key=list(vars(thing)).index):
            yield from entry(f"{name}.{inner}", owners)
        return
    yield f"{'####' if '.' in name else '###'} {name}"
    is_class = inspect.isclass(thing)
    # Users build what can be saved or sampled. Every other class is a result.
    if not is_class or (not inspect.isabstract(thing) and {"save", "sample"} & {*dir(thing)}):
        yield f"`{call(f'hr.{name}', thing.__init__ if is_class else thing)}`"
    yield prose(inspect.getdoc(thing))
    if is_class:
        yield from members(thing, owners)


def page():
    owners, parts = (
        {},
        [
            "# Reference",
            "The public names of `import hedgerow as hr`, from their docstrings. "
            "The adapters are under [river and sktime](integrations.md).",
        ],
    )
    links = (f"[{title}](#{title.lower().replace(' ', '-')})" for title in SECTIONS)
    parts.append(" · ".join(links))
    for title, names in SECTIONS.items():
        parts += [f"## {title}", *(part for name in names.split() for part in entry(name, owners))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
